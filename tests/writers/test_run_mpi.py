"""`profconcat run` under mpirun."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import native
import pytest
import reports
from daemons import processes_under, serve_fixture, until  # noqa: F401
from native import build_fixture, files, sampled, stacks, under  # noqa: F401
from support import BINARY, MPI_ENV, mpirun, tool

pytestmark = pytest.mark.statistical

PATHS = {"main;paths;from_left;reduce": 75, "main;paths;from_right;reduce": 25}


@pytest.fixture
def parallel(build):
    return build("mpicc", "parallel.c", "-fno-optimize-sibling-calls")


@contextlib.contextmanager
def running(folder, *args):
    command = [*mpirun(3, limit=120), BINARY, "run", *args]
    with subprocess.Popen(command, cwd=folder, env={**os.environ, **MPI_ENV}) as job:
        try:
            yield job
        finally:
            job.terminate()


def test_calls_are_counted_at_their_place_in_the_tree(pc, parallel, tmp_path):
    assert pc("run", "--", parallel, "paths", np=3).stderr == ""
    assert files(tmp_path) == ["prof.0", "prof.1", "prof.2"]
    reductions = {f"{path};MPI_Allreduce": 3 * calls for path, calls in PATHS.items()}
    assert stacks(pc, "calls") == {"main;MPI_Init": 3, "main;MPI_Finalize": 3, **reductions}
    assert stacks(pc, "mpi_bytes") == {path: 80 * calls for path, calls in reductions.items()}
    waits = {path: time for path, time in stacks(pc).items() if ";MPI_" in path}
    assert waits == stacks(pc, "wall") and len(waits) == 4


def test_bytes_of_each_kind_of_call(pc, parallel):
    pc("run", parallel, "sizes", np=3)
    native.check_sizes(pc)


def test_large_counts_with_any_library(pc, parallel):
    pc("run", parallel, "large", np=2)
    assert under(stacks(pc, "mpi_bytes"), "MPI_Bcast") == 2 * 5 * 8


def test_a_call_that_an_error_handler_jumps_out_of_is_closed(pc, parallel):
    pc("run", parallel, "jumps", np=1)
    assert under(stacks(pc, "calls"), "MPI_Allreduce") == 100


def test_calls_by_countless_paths_all_count(pc, parallel):
    assert pc("run", parallel, "many_paths", np=1).stderr == ""
    found = stacks(pc, "calls")
    assert found["main;many_paths;with_array;probe;MPI_Iprobe"] == 40000
    assert under(found, "descend") > 10000
    assert under(found, "descend") + found["[many call paths];MPI_Iprobe"] == 2**15
    assert under(found, "MPI_Barrier") == 1


def test_all_fortran_bindings(pc, build):
    tool("gfortran")
    pc("run", build("mpif90", "bindings.f90", "-O0", *native.WITH_REGIONS), np=2)
    native.check_fortran_bindings(pc)


def test_an_mpi_library_that_a_plugin_loads_privately(pc):
    program = "from mpi4py import MPI; MPI.COMM_WORLD.Bcast(bytearray(100))"
    pc("run", sys.executable, "-c", program, np=2)
    assert under(stacks(pc, "mpi_bytes"), "MPI_Bcast") == 200


def test_imbalance_names_the_slow_ranks_function(pc, parallel):
    pc("run", parallel, "uneven", np=3)
    report = reports.ask(pc, "imbalance", "prof.%d")
    finding = report["findings"][0]
    assert (finding["name"], finding["ranks"]) == ("extra_work", "1")
    assert under(stacks(pc), "extra_work") == sampled(0.5)
    assert reports.by_name(report["waiting"])["MPI_Allreduce"]["self"] > 0.8
    assert not any(row["name"].startswith("MPI_") for row in report["functions"])
    rows = reports.by_name(reports.ask(pc, "top", "-n", "all", "prof.%d")["functions"])
    assert (rows["extra_work"]["calls"], rows["MPI_Allreduce"]["calls"]) == (0, 30)


def test_abort_dumps_first(pc, parallel):
    pc("run", "--every", "0", parallel, "aborts", np=3, status=9)
    assert under(stacks(pc, "calls", "prof.1"), "MPI_Allreduce") == 1
    assert "not final" in pc("ranks", "prof.1").stdout


def test_a_usage_error_is_told_once(pc):
    assert pc("run", "--rate", "x", "true", np=3, status=2).stderr.count("--rate") == 1


@pytest.mark.parametrize("is_pushed", [False, True])
def test_totals_grow_in_the_daemon_and_outlast_a_kill(pc, parallel, serve, tmp_path, is_pushed):
    daemon = serve() if is_pushed else serve("prof.%d", "--interval", "0.1")
    push = ["--push", daemon.file.name] if is_pushed else []

    def extra_work():
        done = daemon.client("query", "top", "--json", status=None)
        rows = reports.by_name(json.loads(done.stdout)["functions"]) if not done.returncode else {}
        return rows.get("extra_work", {}).get("self", 0)

    with running(tmp_path, "--every", "0.2", *push, "--", parallel, "endless") as job:
        first = until(extra_work, seconds=90, pause=0.2)
        until(lambda: extra_work() > first + 0.3 and len(files(tmp_path)) == 3, pause=0.2)
        for pid in processes_under(job.pid).values():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        assert job.wait(60) != 0
    pc("prof.%d", "-o", "job.pcprof")
    assert reports.ask(pc, "top", "job.pcprof")["ranks"] == 3
    assert under(stacks(pc, "time", "job.pcprof"), "extra_work") > first + 0.3


@pytest.mark.soak
def test_lammps(pc):
    lammps = [tool("lmp"), "-in", native.SOURCES / "melt.lammps", "-log", "none"]
    profiled = pc("run", "--", *lammps, np=2)
    assert "for 200 steps" in profiled.stdout and profiled.stderr == ""
    # On a busy machine the waits would dwarf the work, and building the lists can draw level.
    findings = reports.by_name(reports.ask(pc, "imbalance", "--metric=cpu", "prof.%d")["findings"])
    assert findings["LAMMPS_NS::PairLJCut::compute"]["ranks"] == "0"
    assert under(stacks(pc, "mpi_bytes"), "LAMMPS_NS::Verlet::run") > 0
