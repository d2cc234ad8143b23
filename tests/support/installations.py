"""An installed profconcat, the job that each must be able to run, and a place to install a .deb."""

import contextlib
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import dumps
import support
from daemons import Daemon
from support import MPI_ENV, ROOT, execute, mpirun

CMAKE_OPTIONS = os.environ.get("PROFCONCAT_CMAKE", "").split()

PYTHON_JOB = """
import os
def relax_cells(): return sum(range(20000))
for _ in range(10 + int(os.environ["OMPI_COMM_WORLD_RANK"])): relax_cells()
"""

NATIVE_JOB = """
#include <mpi.h>
#include <profconcat.h>
#include <time.h>
static void spin_cells(void) {
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 5;)
        for (volatile int i = 0; i < 100000; i++) {}
}
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    profconcat_count("cells", 21);
    spin_cells();
    return MPI_Finalize();
}
"""


def copy_source(into):
    """A repository with the working tree's files, so that uncommitted work is tested too."""
    listed = execute(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT).stdout
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (into / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, into / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
        execute(["git", *words], cwd=into)
    return into


def cached_build_env(folder):
    """Lets ccache reuse the main build's objects, for a copy of the source under `folder` that is
    built in its own build/ with CMAKE_OPTIONS."""
    return {
        "CCACHE_BASEDIR": str(folder),
        "CMAKE_ARGS": " ".join(CMAKE_OPTIONS),  # for pip
        "SKBUILD_BUILD_DIR": "build",
        "TMPDIR": str(folder),  # where pip clones
    }


@dataclass
class Installation:
    prefix: Path
    python: Path
    home: Path
    enter: tuple = ()  # the words that start a command where the installation can be seen
    path: str = os.defpath

    @property
    def command(self):
        return self.prefix / "bin" / "profconcat"

    @property
    def start(self):
        """Nothing of the tests' environment, through which the build tree could be found."""
        settings = {"HOME": self.home, "PATH": self.path, **MPI_ENV}
        return [
            *self.enter,
            "env",
            "-i",
            "-C",
            self.home,
            *(f"{k}={v}" for k, v in settings.items()),
        ]

    def run(self, *words):
        return execute([*self.start, *words]).stdout

    def check(self, browser):
        self.check_python_job()
        self.check_native_job()
        self.check_page(browser)

    def check_python_job(self):
        (self.home / "job.py").write_text(PYTHON_JOB)
        self.run(*mpirun(3), self.python, "-m", "profconcat", "-o", "prof.%d", "job.py")
        self.run(*mpirun(2), self.command, "prof.%d", "merged.prof")
        merged = self.home / "merged.prof"
        dumps.assert_merged(merged, [self.home / f"prof.{rank}" for rank in range(3)])
        calls = {key[2]: row[1] for key, row in dumps.load(merged).items()}
        assert calls["relax_cells"] == 10 + 11 + 12

        self.run(self.python, "-c", "import profconcat; profconcat.merge('prof.%d', 'again.prof')")
        assert (self.home / "again.prof").read_bytes() == merged.read_bytes()

    def check_native_job(self):
        (self.home / "job.c").write_text(NATIVE_JOB)
        search = f"PKG_CONFIG_PATH={self.prefix}/lib/pkgconfig"
        flags = self.run("env", search, "pkg-config", "--cflags", "--libs", "profconcat").split()
        self.run("mpicc", "job.c", *flags, f"-Wl,-rpath,{self.prefix}/lib", "-o", "job")
        self.run(*mpirun(2), self.command, "run", "-o", "native.%d", "--", "./job")
        assert "spin_cells" in self.run(self.command, "top", "native.%d")
        assert self.run(self.command, "total", "--metric", "cells", "native.%d") == "42\n"

    def check_page(self, browser):
        connection = self.home / ".daemon.json"
        start = [*self.start, f"PROFCONCAT_CONNECTION_FILE={connection}"]
        with mock.patch.object(support, "BINARY", self.command):
            daemon = Daemon(self.home, "prof.%d", np=2, prefix=start)
        with contextlib.closing(daemon), contextlib.closing(browser.new_page()) as page:
            daemon.await_start()
            page.goto(execute([*start, self.command, "query", "url"]).stdout.strip())
            page.get_by_text("relax_cells").first.wait_for(timeout=60_000)
            execute([*start, self.command, "query", "stop"])
            assert daemon.process.wait(60) == 0, daemon.log()


# An empty /run also keeps a package's scripts from reaching this machine's systemd.
OVERLAYS = """
set -e
mount -t tmpfs tmpfs /run
for name in usr etc var; do
  layer=/run/.layers/$name
  mkdir -p $layer $layer.work
  mount -t overlay overlay -o lowerdir=/$name,upperdir=$layer,workdir=$layer.work /$name
done
echo ready
read -r _
"""


@contextlib.contextmanager
def private_system(*, network=False):
    """Gives the words that start a command where changes to /usr, /etc and /var stay private."""
    spaces = ["--mount", *(["--net"] if network else [])]
    with subprocess.Popen(
        ["unshare", *spaces, "--propagation", "private", "sh", "-c", OVERLAYS],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as holder:
        assert holder.stdout.readline() == b"ready\n"
        enter = ("nsenter", "--target", str(holder.pid), *spaces)
        if network:
            execute([*enter, "ip", "link", "set", "lo", "up"])
        yield enter
