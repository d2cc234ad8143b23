"""python -m profconcat under a real mpirun, with mpi4py 3 and 4 and every engine."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import support
from daemons import processes_under, serve_fixture, until  # noqa: F401
from pythons import ENV, Python, end, python_fixture  # noqa: F401

ENGINES = ["trace", "cprofile", "pyinstrument", "memray", "vmprof"]
MID_RUN = ["trace", "pyinstrument"]
SYSTEM_PYTHON = "/usr/bin/python3"


def launch(python, *words, ranks=2):
    return [
        *support.mpirun(ranks, "--bind-to", "none", limit=120),
        python.path,
        "-m",
        "profconcat",
        *words,
    ]


def run_job(python, *words, ranks=2, **options):
    env = {**support.MPI_ENV, **ENV}
    return support.execute(
        launch(python, *words, ranks=ranks), cwd=python.folder, env=env, **options
    )


@contextlib.contextmanager
def running_job(python, *words):
    env = {**os.environ, **support.MPI_ENV, **ENV}
    job = subprocess.Popen(
        launch(python, *words), cwd=python.folder, env=env, stdin=subprocess.DEVNULL
    )
    try:
        yield job
    finally:
        end(job)


@pytest.fixture(params=[3, 4])
def each_mpi4py(request, tmp_path):
    """The system's Python has Debian's mpi4py 3."""
    check = f"import mpi4py, profconcat._trace; assert mpi4py.__version__[0] == '{request.param}'"
    # That is linked to the system's MPI, which the launcher of conda-forge's cannot start.
    others = [] if os.environ.get("MPI4PY_LIBMPI") else [SYSTEM_PYTHON]
    for path in filter(os.path.exists, [sys.executable, *others]):
        if Python(tmp_path, path).run("-c", check, status=None).returncode == 0:
            return Python(tmp_path, path)
    return pytest.skip(f"no Python has mpi4py {request.param}; see ./bootstrap deps")


UNEVEN = """
    import time
    from mpi4py import MPI

    def toil():
        end = time.process_time() + 0.15
        while time.process_time() < end:
            for _ in range(100_000):
                pass

    comm = MPI.COMM_WORLD
    bound = comm.allreduce
    def wait_for_all():
        MPI.Request.Waitall([comm.Ibarrier()])
    for wait in comm.Barrier, lambda: bound(sendobj=1), wait_for_all:
        if comm.rank == 1:
            toil()
        wait()
"""


def assert_rank_0_waits_for_rank_1(pc):
    report = pc("imbalance", "prof.%d").stdout
    work, _, waiting = report.partition("Waiting")
    assert "toil" in work, report
    for call in "Barrier", "allreduce", "Waitall":
        assert call in waiting and call not in work.partition("Work,")[2], report


def test_time_in_mpi4py_is_waiting(each_mpi4py, pc):
    each_mpi4py.write(UNEVEN)
    run_job(each_mpi4py, "app.py")
    assert_rank_0_waits_for_rank_1(pc)
    assert each_mpi4py.stats()["<built-in method mpi4py.MPI.import>"].calls == 1
    barrier = each_mpi4py.stats()["<method 'Barrier' of 'mpi4py.MPI.Comm' objects>"]
    assert barrier.calls == barrier.callers["<module>"][0] == 1 and barrier.own > 0.05


@pytest.mark.parametrize("engine", ["cprofile", "pyinstrument", "vmprof"])
def test_other_engines_see_mpi4py_too(python, pc, engine):
    python.write(UNEVEN)
    run_job(python, "--engine", engine, "app.py")
    assert_rank_0_waits_for_rank_1(pc)


@pytest.mark.parametrize("engine", ["trace", "cprofile", "pyinstrument"])
def test_the_wait_for_a_rank_that_imports_mpi4py_late_is_waiting(python, pc, engine):
    python.write("""
        import os, time
        def prepare():
            while time.process_time() < 1:
                for _ in range(100_000):
                    pass
        if os.environ["OMPI_COMM_WORLD_RANK"] == "1":
            prepare()
        from mpi4py import MPI
    """)
    run_job(python, "--engine", engine, "app.py")
    report = json.loads(pc("imbalance", "prof.%d", "--json").stdout)
    assert (report["findings"][0]["name"], report["findings"][0]["ranks"]) == ("prepare", "1")
    assert "import" in report["waiting"][0]["name"]


def test_idle_threads_do_not_lengthen_the_run(python, pc):
    python.write(
        """
    import threading
    for _ in range(200):
        threading.Thread(target=threading.Event().wait, daemon=True).start()"""
        + UNEVEN
    )
    run_job(python, "app.py")
    report = json.loads(pc("imbalance", "prof.%d", "--json").stdout)
    span = max(
        float(re.search(rb" seconds=(\S+)", path.read_bytes())[1])
        for path in python.folder.glob("prof.?")
    )
    share = float(re.search(r"([\d.]+)% of the run", report["verdict"])[1]) / 100
    assert report["findings"][0]["ranks"] == "1"
    assert share >= 0.9 * report["findings"][0]["excess"] / span


@pytest.mark.parametrize("engine", ["trace", "cprofile"])
def test_mpi4py_looks_as_it_does_without(python, engine):
    python.write("""
        import ctypes, inspect, pickle
        from mpi4py import MPI
        class Mine(MPI.Intracomm):
            def Get_size(self):
                return super().Get_size() + 1
        comm = MPI.COMM_WORLD
        print(type(comm), type(MPI.Comm.Barrier), type(comm.Barrier), type(MPI.Wtime), type(MPI))
        print(inspect.signature(comm.send), pickle.loads(pickle.dumps(MPI.Wtime)) is MPI.Wtime)
        print(Mine(comm).Get_size(), comm.allreduce(sendobj=2, op=MPI.SUM), MPI._sizeof(comm))
        comm.send(None, dest="nobody")
    """)
    plain, ours = (
        python.run(*words, "app.py", env=support.MPI_ENV, status=1)
        for words in ([], ["-m", "profconcat", "--engine", engine])
    )
    assert (ours.stdout, ours.stderr) == (plain.stdout, plain.stderr)
    assert "TypeError" in ours.stderr


ABORTS = """
    import signal, sys
    from mpi4py import MPI
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # so that only the abort can cause a dump
    def give_up():
        eval(sys.argv[1])
    if MPI.COMM_WORLD.rank == 1:
        give_up()
    MPI.COMM_WORLD.Barrier()
"""


def test_a_rank_dumps_before_it_aborts(each_mpi4py):
    each_mpi4py.write(ABORTS)
    ways = {
        "called": ["app.py", "MPI.COMM_WORLD.Abort(1)"],
        "raised": ["-m", "mpi4py", "app.py", "1 / 0"],
    }
    for name, words in ways.items():
        run_job(each_mpi4py, "--every=0", "-o", name, *words, status=1)
        assert each_mpi4py.stats(f"{name}.1")["give_up"].calls == 1


def test_a_rank_dumps_before_a_fortran_extension_aborts(python, tmp_path):
    source = """
        subroutine quit() bind(c)
            use mpi
            integer :: error
            call MPI_Abort(MPI_COMM_WORLD, 5, error)
        end subroutine
    """
    python.write(source, "quit.f90")
    support.execute(
        [support.tool("mpifort"), "-shared", "-fPIC", "quit.f90", "-o", "quit.so"], cwd=tmp_path
    )
    python.write(ABORTS)
    call = "__import__('ctypes').CDLL('./quit.so').quit()"
    run_job(python, "--every=0", "app.py", call, status=5)
    assert python.stats("prof.1")["give_up"].calls == 1


def test_another_engine_dumps_before_an_abort(python):
    python.write(ABORTS)
    run_job(python, "--engine=cprofile", "app.py", "MPI.COMM_WORLD.Abort(6)", status=6)
    assert python.stats("prof.1")["give_up"].calls == 1


ENDLESS = """
    import pathlib, time
    from mpi4py import MPI

    def step():
        end = time.process_time() + 0.02
        while time.process_time() < end:
            bytearray(10**7)
        MPI.COMM_WORLD.Barrier()

    for _ in range(3):
        step()
    pathlib.Path(f"running.{MPI.COMM_WORLD.rank}").touch()
    while True:
        step(), time.sleep(0.02)
"""


def await_growth(daemon, run="default"):
    until(
        lambda: run in daemon.names() and daemon.totals(run)["ranks"] == 2,
        "both ranks",
        90,
    )
    for _ in range(2):
        earlier = daemon.totals(run)["seconds"]
        until(lambda: daemon.totals(run)["seconds"] > earlier, "larger totals")  # noqa: B023


@pytest.mark.parametrize("engine", ENGINES)
def test_a_job_is_watched_killed_and_merged(python, pc, serve, tmp_path, engine):
    """An engine that dumps mid-run survives SIGKILL. The others need SIGTERM and a moment."""
    python.write(ENDLESS)
    with running_job(
        python, "--engine", engine, "--every=0.2", "-o", "out/prof.%d", "app.py"
    ) as job:
        until(lambda: len(list(tmp_path.glob("running.*"))) == 2, "the job to run", 90)
        ranks = processes_under(job.pid).values()
        if engine in MID_RUN:
            await_growth(serve("out/prof.%d", "--interval=0.1"))
        else:
            # The launcher would kill the second rank as soon as the first has gone.
            (launcher,) = map(
                int, Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
            )
            os.kill(launcher, signal.SIGSTOP)
        try:
            for pid in ranks:
                os.kill(pid, signal.SIGKILL if engine in MID_RUN else signal.SIGTERM)
            until(lambda: len(list(tmp_path.glob("out/prof.?"))) == 2, "both dumps")
        finally:
            if engine not in MID_RUN:
                os.kill(launcher, signal.SIGCONT)
        assert job.wait(60)
    pc("out/prof.%d", "job.pcprof", np=2)
    report = pc("top", "job.pcprof", "-n", "10000").stdout
    assert "over 2 ranks" in report and " step " in report


def test_ranks_that_are_stuck_in_mpi_push_growing_dumps(python, serve):
    python.write("""
        from mpi4py import MPI
        MPI.COMM_WORLD.recv()
    """)
    daemon = serve()
    with running_job(python, "--every=0.2", "--push", daemon.file, "app.py"):
        name = "<method 'recv' of 'mpi4py.MPI.Comm' objects>"
        until(lambda: name in python.stats("prof.1"), "the ranks to be stuck", 90)
        await_growth(daemon)


def test_the_example_shows_its_slow_rank(python, pc):
    run_job(python, support.ROOT / "examples" / "heat.py", ranks=3)
    assert "Rank 2 is slow" in pc("imbalance", "prof.%d").stdout
