"""A user who has no root and cannot see the system's development packages.

They are removed in a mount namespace only. At one site the compiler and MPI remain; at the other,
nothing that could build a program does.
"""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from installations import Installation, copy_source, private_system
from other_builds import SECONDS
from support import ROOT, execute

USER = "61003"
# How this machine reaches its package indexes, and the options of the builds.
PASSED_ON = r"SSL_|.*_CA_BUNDLE|.*_CA_CERTS|PIP_(CERT|INDEX_URL)|(?i:.*_proxy)|PROFCONCAT_CMAKE"
TOOLS = ["libc6-dev", "libopenmpi-dev", "cmake", "make", "python3-venv"]


def hide_packages(enter, packages):
    listed = execute(["dpkg-query", "--listfiles", *packages], status=None).stdout.splitlines()
    files = [path for path in listed if path.startswith("/usr/") and not os.path.isdir(path)]
    files = [path for path in files if not path.endswith("/libz.so")]  # Debian's mpifort links it
    execute([*enter, "xargs", "-0", "rm", "-f"], stdin="\0".join(files).encode())


def library_packages():
    rows = [line.split("|") for path in ROOT.glob("setup/*.packages") for line in path.open()]
    return [row[2] for row in rows if row[1].startswith("header ")]


@dataclass
class User:
    become: list
    home: Path
    has_site_mpi: bool

    @property
    def libraries(self):
        return self.home / "checkout" / ".deps" / "libraries"

    def run(self, *command):
        settings = {name: value for name, value in os.environ.items() if re.match(PASSED_ON, name)}
        settings["CMAKE_ARGS"] = settings.get("PROFCONCAT_CMAKE", "")
        settings |= {"HOME": self.home, "PATH": f"{self.home}/bin:{os.defpath}"}
        login = [
            "env",
            "-i",
            "-C",
            self.home / "checkout",
            *map("{0[0]}={0[1]}".format, settings.items()),
        ]
        done = execute([*self.become, *login, *command], status=None, timeout=SECONDS)
        print(done.stdout, done.stderr)  # shown on a failure
        assert done.returncode == 0
        return done.stdout


@pytest.fixture(scope="module", params=["site", "bare"])
def user(request):
    # Not pytest's directory, which only its owner can enter.
    with (
        tempfile.TemporaryDirectory(prefix="pc-user-", dir="/tmp") as name,
        private_system() as enter,
    ):
        home = Path(name)
        copy_source(home / "checkout")
        (home / "bin").mkdir()
        execute(["cp", os.environ["PROFCONCAT_CONDA"], home / "bin"])
        execute(["chown", "-R", f"{USER}:{USER}", home])
        account = f"pc-user:x:{USER}:{USER}::{home}:/bin/bash\n"
        execute([*enter, "tee", "-a", "/etc/passwd"], stdin=account.encode())
        hide_packages(enter, library_packages())
        if request.param == "bare":
            hide_packages(enter, TOOLS)
            execute([*enter, "mount", "-t", "tmpfs", "tmpfs", "/usr/include"])
        become = [*enter, "setpriv", "--reuid", USER, "--regid", USER, "--clear-groups"]
        yield User(become, home, request.param == "site")


def test_the_demo_runs(user):
    assert "is slow" in user.run("./bootstrap", "demo")
    loaded = user.run("ldd", "build/profconcat")
    assert f"{user.libraries}/lib/libpcre2-8" in loaded
    assert (f"{user.libraries}/lib/libmpi." in loaded) != user.has_site_mpi


def test_the_installed_command_runs_the_job(user):
    """After the demo, by the manual's commands."""
    prefix = user.home / ".local"
    user.run(user.libraries / "bin/cmake", "--install", "build", "--prefix", prefix)
    user.run("rm", "-r", "build/python", "build/profconcat")
    path = os.defpath if user.has_site_mpi else f"{user.libraries}/bin:{os.defpath}"
    python = "/usr/bin/python3" if user.has_site_mpi else user.libraries / "bin/python"
    Installation(prefix, python, user.home, user.become, path).check_python_job()


def test_every_test_passes(user):
    assert "100% tests passed" in user.run("./bootstrap", "test")
