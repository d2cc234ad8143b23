"""Runs the built command as a user would, for the tests and the benchmarks."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("PROFCONCAT", ROOT / "build" / "profconcat")).resolve()
DEPS = Path(os.environ.get("PROFCONCAT_DEPS", ROOT / ".deps"))
SANITIZED = bool(os.environ.get("PROFCONCAT_SANITIZE"))
SOAK = bool(os.environ.get("PROFCONCAT_SOAK"))  # the machine is idle, and there is time
# The launcher of the MPI library that the command was built with.
MPIRUN = os.environ.get("PROFCONCAT_MPIRUN", "mpirun")
# A process's own rank, for a shell script under any of the launchers.
SHELL_RANK = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"

MPI_ENV = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_orte_execute_quiet": "1",
    # Open MPI 4.1 can hang when many ranks that it started from several threads exit at once.
    "OMPI_MCA_odls_base_max_threads": "1",
    "ASAN_OPTIONS": "detect_leaks=0",  # the MPI library leaks
}


def execute(command, *, cwd=None, status=0, env=None, stdin=None, text=True, timeout=300):
    """Runs a command and checks its exit status, unless `status` is None."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        input=stdin if stdin is not None else b"",
        capture_output=True,
        timeout=timeout,
    )
    done.stderr = done.stderr.decode(errors="replace")
    if text:
        done.stdout = done.stdout.decode()
    assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr, done.stderr
    assert status is None or done.returncode == status, (done.returncode, done.stderr)
    return done


def mpirun(processes, *options, limit=240):
    """The words that start a command under mpirun, within a time limit. Use with MPI_ENV."""
    return ["timeout", "-k", "5", str(limit), MPIRUN, *options, "-n", str(processes)]


def open_once_read(fifo, job):
    """Opens a FIFO for writing when the job opens it. A plain open would outwait a dead job."""
    while True:
        try:
            return os.fdopen(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK), "w")
        except OSError:
            assert job.poll() is None, f"the job ended before it opened {fifo}"
            time.sleep(0.02)


def run(*args, np=None, env=None, **options):
    """Runs profconcat, under mpirun if `np` is given."""
    if np is None:
        return execute([BINARY, *args], env=env, **options)
    return execute([*mpirun(np), BINARY, *args], env={**MPI_ENV, **(env or {})}, **options)


def tool(name):
    """The path of an outside program. Without it the test is skipped, which CI does not allow."""
    places = [DEPS / "bin", DEPS / "venv" / "bin", DEPS / "node" / "node_modules" / ".bin"]
    found = shutil.which(name, path=os.pathsep.join([*map(str, places), os.environ["PATH"]]))
    return found or pytest.skip(f"{name} is not installed; see ./bootstrap deps")


def unpack_job64(corpus, into):
    archive = execute(["zstd", "-dc", corpus / "pstats" / "job64.tar.zst"], text=False).stdout
    execute(["tar", "xf", "-"], cwd=into, stdin=archive)
    return into


def build_stencil(into):
    """The program that the tests give to profilers of native code."""
    source = ROOT / "tests" / "programs" / "stencil.c"
    execute(["cc", "-O1", "-g", "-fno-omit-frame-pointer", source, "-o", into / "stencil"])
    return into / "stencil"
