"""`--engine sample`, and Python under `profconcat run`."""

import os
import re
import subprocess
import sys

import pytest
import reports
import support
from daemons import until
from native import SOURCES, build_fixture, files, sampled, stacks, under  # noqa: F401
from pythons import ENV, NEWEST, VERSIONS, Python, end, interpreter, python_fixture, to_try  # noqa: F401

PROGRAMS = support.ROOT / "tests" / "programs" / "sampled"
SAMPLE = ["-m", "profconcat", "--engine", "sample", "--rate", "1000"]
COMMAND = {"PROFCONCAT": str(support.BINARY)}
BURN = """
import time
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))
"""


@pytest.fixture(params=to_try(*VERSIONS, *NEWEST))
def any_python(request):
    return interpreter(request.param)


def sample(python, source, *options, **settings):
    python.write(BURN + source)
    return python.run(*SAMPLE, *options, "app.py", env=COMMAND, **settings)


def has_path(found, pattern):
    return any(re.fullmatch(pattern, path) for path in found)


def lines_of(pc, function, *options):
    report = reports.ask(pc, "lines", *options, f"^{function}$", "prof.%d")
    [found] = report["functions"]
    return {row["line"]: row["cumulative"] for row in found["lines"]}


def line_with(text, path):
    return 1 + next(i for i, line in enumerate(path.read_text().splitlines()) if text in line)


@pytest.mark.statistical
def test_python_and_native_frames_stand_in_order(pc, build, any_python):
    program = PROGRAMS / "stacks.py"
    library = build("cc", "calls_back.c", "-shared", "-fPIC")
    assert pc("run", "--rate=1000", any_python, "-S", program, library).stderr == ""
    found = stacks(pc)
    assert has_path(found, "_bootstrap;_bootstrap_inner;run;in_thread;two_lines;burn(;.*)?")
    assert has_path(found, "<module>;through_c;.+;call_back;.+;called_back;.+;spin")
    for path in "größe;burn", "cells;__init__;burn", "first;burn", "other;burn":
        assert has_path(found, f"<module>;{path}(;.*)?")
    assert not any("_PyEval" in path or "Py_RunMain" in path for path in found)
    assert under(found, "two_lines") == sampled(0.2) and under(found, "spin") == sampled(0.08)
    assert under(stacks(pc, "blocked"), "sleeps") > 0.1

    light = line_with("# light", program)
    lines = lines_of(pc, "two_lines")
    assert lines.keys() <= {light, light + 2} and lines[light + 2] == sampled(0.15)
    [row] = reports.ask(pc, "top", "--restrict", r"\(two_lines\)", "prof.0")["functions"]
    assert (row["file"], row["line"]) == (str(program), light - 1)


def sample_restlessly(pc, python, seconds):
    command = [python, "-W", "ignore", PROGRAMS / "restless.py", seconds]
    done = pc("run", "--rate=10000", "--every=0.1", *command, timeout=60 + 20 * seconds)
    assert (done.stdout, done.stderr) == ("done\n", "")
    return stacks(pc, "samples", "prof.0")


def test_a_restless_program_is_undisturbed(pc):
    assert under(sample_restlessly(pc, sys.executable, 0.4), "<module>") > 0


@pytest.mark.soak
def test_an_hour_at_the_highest_rate(pc, any_python):
    """The hour is of CPU time, so a busy machine does not shorten it."""
    end = os.times().children_user + os.times().children_system + 3600 / len([*VERSIONS, *NEWEST])
    dropped = total = 0
    while os.times().children_user + os.times().children_system < end:
        found = sample_restlessly(pc, any_python, 3)
        dropped += under(found, "[unreadable Python stack]")
        total += found.total()
    print(f"{dropped} of {total} samples had no readable Python stack")
    assert dropped < 0.01 * total


@pytest.mark.parametrize("setting, rate", [("", 50), ("199.5", 200)])
def test_the_rate_without_the_option(pc, python, setting, rate):
    python.write(BURN + "burn(0.4)")
    python.run(*SAMPLE[:-2], "app.py", env={**COMMAND, "PROFCONCAT_RATE": setting})
    assert under(stacks(pc, "samples"), "burn") == pytest.approx(0.4 * rate, rel=0.3)


def test_the_program_runs_as_under_plain_python(pc, python):
    source = "import os, sys; burn(0.1)\n"
    source += "print(sys.argv, sys.flags.optimize, sys.warnoptions)\n"
    source += "print(os.getenv('PROFCONCAT_SAMPLE_ENGINE'))\n"
    python.write(BURN + source + "sys.exit(7)")
    plain = python.run("-Wignore", "-O", "app.py", "-o", "", status=7)
    words = ["-Wignore", "-Om", *SAMPLE[1:], "-o", "out.%d", "app.py", "-o", ""]
    ours = python.run(*words, env=COMMAND, status=7)
    assert (ours.stdout, ours.stderr) == (plain.stdout, "")
    assert "<module>;burn" in stacks(pc, "time", "out.0")


def test_mpi_calls_stand_beneath_their_own_lines(pc, python):
    python.write(
        """
        import threading
        from mpi4py import MPI
        def exchange(size):
            MPI.COMM_WORLD.Bcast(bytearray(size))
        def often():
            exchange(10)
        def seldom():
            exchange(1000)
        def turns():
            for turn in range(30):
                (often if turn % 3 else seldom)()
        turns()
        thread = threading.Thread(target=turns)
        thread.start()
        thread.join()
        """
    )
    command = [*support.mpirun(2, limit=60), python.path, *SAMPLE, "app.py"]
    support.execute(command, cwd=python.folder, env={**support.MPI_ENV, **ENV, **COMMAND})
    calls, sizes = stacks(pc, "calls"), stacks(pc, "mpi_bytes")
    assert (under(calls, "often"), under(calls, "seldom")) == (80, 40)
    assert (under(sizes, "often"), under(sizes, "seldom")) == (800, 40000)
    assert has_path(calls, "<module>;turns;often;exchange;.*MPI_Bcast")


def test_a_hung_job_is_shown_by_its_lines_and_mpi_calls(pc, python):
    python.write("""
        from mpi4py import MPI
        def fetch():
            MPI.COMM_WORLD.recv(source=0, tag=7)
        fetch() if MPI.COMM_WORLD.rank else MPI.COMM_WORLD.Barrier()
    """)
    command = [*support.mpirun(2, limit=120), python.path, *SAMPLE, "--every=0.2", "app.py"]
    env = {**os.environ, **support.MPI_ENV, **ENV, **COMMAND}

    def is_told():
        text = " ".join(pc("where", "prof.%d", status=None).stdout.split())
        return all(
            part in text for part in ("mpi4py.MPI.Comm.recv", "app.py:4", "receiving from rank 0")
        )

    job = subprocess.Popen(command, cwd=python.folder, env=env, stdin=subprocess.DEVNULL)
    try:
        until(is_told, seconds=90, pause=0.2)
    finally:
        end(job)


def test_regions_hold_their_samples_and_counters(pc, python):
    source = """
import profconcat
with profconcat.region("step", cells=5) as step:
    for _ in range(2):
        with profconcat.region("solve"):
            burn(0.05)
            step.count("cells", 2)
"""
    assert sample(python, source).stderr == ""
    assert "step;solve;<module>;burn" in stacks(pc)
    assert stacks(pc, "cells") == {"step": 9}
    assert stacks(pc, "calls") == {"step": 1, "step;solve": 2}


@pytest.mark.parametrize("options, count", [([], 2), (["--no-follow"], 1)])
def test_workers(python, options, count):
    source = """
import subprocess, sys
if len(sys.argv) > 1:
    burn(0.15)
else:
    subprocess.run([sys.executable, __file__, "worker"], check=True)
"""
    sample(python, source, *options)
    assert len(files(python.folder)) == count


def test_numpys_kernels_land_beneath_their_line(pc, python):
    source = """
import numpy
def solve(matrix):
    while time.thread_time() < 0.6:
        matrix @ matrix
solve(numpy.ones((400, 400)))
"""
    python.write(BURN + source)
    pc("run", "--rate=1000", python.path, "app.py", env={"OPENBLAS_NUM_THREADS": "1"})
    kernels = {path: value for path, value in stacks(pc).items() if "gemm_kernel" in path}
    beneath = sum(value for path, value in kernels.items() if path.startswith("<module>;solve;"))
    assert beneath > 0.95 * sum(kernels.values()) > 0
    lines = lines_of(pc, "solve")
    assert max(lines, key=lines.get) == line_with(" @ ", python.folder / "app.py")
    pc("prof.0", "-o", "out.pb.gz")
    [exported] = reports.ask(pc, "lines", "--metric=time", "^solve$", "out.pb.gz")["functions"]
    assert {row["line"]: row["cumulative"] for row in exported["lines"]} == pytest.approx(lines)


def test_a_c_program_that_embeds_python(pc, build):
    asked = "import sysconfig; print(*sysconfig.get_config_vars('LIBDIR', 'INSTSONAME'), sep='/')"
    library = support.execute(["/usr/bin/python3", "-c", asked]).stdout.strip()
    pc("run", "--rate=1000", build("cc", "embeds.c"), library, BURN + "burn(0.15)")
    assert "main;run_script;<module>;burn" in stacks(pc)


def test_an_unknown_interpreter_is_refused(pc, tmp_path):
    done = pc("run", "echo", "ran", env={"PROFCONCAT_SAMPLE_ENGINE": "follow"}, status=2)
    assert "CPython 3.9 to 3.15" in done.stderr and not done.stdout and not files(tmp_path)


def test_mistakes(python):
    assert "--rate is for --engine sample" in python.profile("", "--rate=5", status=2).stderr
    assert "more than 10000" in sample(python, "", "--rate=20000", status=2).stderr


@pytest.mark.parametrize("function, text", [("work", "    heavy();"), ("inlined", "BURN(0.15)")])
def test_native_code_has_its_running_lines(pc, build, function, text):
    pc("run", "--rate=1000", build("cc", "serial.c"), "work")
    lines = lines_of(pc, function)
    assert max(lines, key=lines.get) == line_with(text, SOURCES / "serial.c")
