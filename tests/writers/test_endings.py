"""Signals and exec lose no work, and the writers leave handlers, stacks and limits as they are."""

import resource
import signal
import sys

import pytest
from native import BUILD, build_fixture, files, sampled, stacks, under  # noqa: F401
from pythons import each_python_fixture, python_fixture, read_stats  # noqa: F401
from support import BINARY, execute

pytestmark = pytest.mark.statistical

NAMES = "HUP INT QUIT USR1 USR2 PIPE ALRM TERM XCPU XFSZ VTALRM PROF IO PWR RTMIN"
FATAL = [getattr(signal, f"SIG{name}") for name in NAMES.split()]
# How the library of handlers.c sets its handler, and whether the process then dies.
MANNERS = {
    "if_default": False,
    "chain": False,
    "ignore": False,
    "chain_or_die": True,
    "signal": True,
    "restore": True,
    "once": True,
}


@pytest.fixture(autouse=True)
def default_actions():
    """A shell's background job inherits SIGINT ignored, and nohup's SIGHUP. No core is wanted."""
    limits = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (0, limits[1]))
    ignored = [number for number in FATAL[:3] if signal.getsignal(number) == signal.SIG_IGN]
    for number in ignored:
        signal.signal(number, signal.SIG_DFL)
    yield
    for number in ignored:
        signal.signal(number, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, limits)


@pytest.fixture
def endings(build):
    return build("cc", "endings.c")


@pytest.fixture
def library(build):
    return build("cc", "handlers.c", "-shared", "-fPIC")


def is_final(path):
    return b" final=1" in path.read_bytes()


@pytest.mark.parametrize("number", FATAL)
def test_a_fatal_signal_comes_after_a_dump(pc, endings, tmp_path, number):
    pc("run", "--every=0", endings, "signals_itself", str(int(number)), status=-number)
    assert not is_final(tmp_path / "prof.0")


@pytest.mark.parametrize("script, status", [("exec {}", -12), ("{}; exit $?", 128 + 12)])
def test_the_dump_at_a_signal_has_the_work(pc, endings, script, status):
    command = script.format(f"'{endings}' works_and_signals {signal.SIGUSR2:d}")
    pc("run", "--every=0", "sh", "-c", command, status=status)
    assert under(stacks(pc), "before") == sampled(0.15)


def test_an_exit_does_not_overtake_a_fatal_signal(pc, endings):
    pc("run", "--every=0", endings, "exits_meanwhile", status=-signal.SIGHUP)


SIGNALS_ITSELF = """
    import ctypes, os, signal, sys
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    libraries = [ctypes.CDLL(path) for path in sys.argv[2:]]
    def end():
        os.kill(os.getpid(), int(sys.argv[1]))
    end()
    print("survived")
"""


@pytest.mark.parametrize("engine", ["trace", "cprofile"])
@pytest.mark.parametrize("name", ["HUP", "INT", "USR1", "USR2", "XCPU"])
def test_python_dumps_at_a_fatal_signal_and_goes_no_further(python, engine, name):
    number = int(getattr(signal, f"SIG{name}"))
    python.write(SIGNALS_ITSELF)
    words = "-u", "-m", "profconcat", "--every=0", "--engine", engine, "app.py", str(number)
    assert python.run(*words, status=-number).stdout == ""
    assert python.stats()["end"].calls == 1 and not is_final(python.folder / "prof.0")


@pytest.mark.parametrize("writer", ["run", "python"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
@pytest.mark.parametrize("manner", MANNERS)
def test_a_librarys_handler_does_what_it_does_unprofiled(
    python, endings, library, writer, number, manner
):
    python.write(SIGNALS_ITSELF)
    start, profiler, program = {
        "run": ([], [BINARY, "run"], [endings, "signals_itself"]),
        "python": ([python.path], ["-m", "profconcat"], ["app.py"]),
    }[writer]
    env = {"MANNER": manner, "SIGNAL": str(int(number)), "PYTHONPATH": str(BUILD / "python")}
    status = -number if MANNERS[manner] else 0
    plain, ours = (
        execute(
            [*start, *words, *program, env["SIGNAL"], library],
            cwd=python.folder,
            env=env,
            status=status,
        )
        for words in ([], profiler)
    )
    assert ours.stdout == plain.stdout and ("handled" in ours.stdout) == (manner != "ignore")
    assert is_final(python.folder / "prof.0") == (status == 0)


def test_every_python_hides_the_writers_handler(each_python, library):
    each_python.write(SIGNALS_ITSELF)
    env = {"MANNER": "chain_or_die", "SIGNAL": "15"}
    done = each_python.run("-m", "profconcat", "app.py", "15", library, env=env, status=-15)
    assert done.stdout == "handled\n" and each_python.stats()["end"].calls == 1


def test_a_blocked_signal_waits_for_the_program(python):
    source = """
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
        os.kill(os.getpid(), signal.SIGHUP)
        assert signal.sigwait([signal.SIGHUP]) == signal.SIGHUP
    """
    python.profile(source)


def test_three_writers_in_one_process_all_dump(python, tmp_path):
    python.write(f"""
        import ctypes, os
        os.environ["PROFCONCAT_OUTPUT"] = "regions.%d"
        ctypes.CDLL({str(BUILD / "libprofconcat.so")!r}).profconcat_begin(b"open")
        os.kill(os.getpid(), 1)
    """)
    words = sys.executable, "-m", "profconcat", "-o", "python", "app.py"
    env = {"PYTHONPATH": str(BUILD / "python")}
    execute([BINARY, "run", "-o", "native", *words], cwd=tmp_path, env=env, status=-1)
    assert {path.name.split(".")[0] for path in tmp_path.glob("[a-z]*.0*")} == {
        "regions",
        "python",
        "native",
    }


EXECS = ["execl", "execle", "execlp", "execv", "execve", "execvp", "execvpe", "fexecve", "execveat"]


@pytest.mark.parametrize("words", [*(["execs", how] for how in EXECS), ["child_execs", "execv"]])
def test_the_work_before_an_exec_counts_once(pc, endings, tmp_path, words):
    assert pc("run", "--every=0.05", endings, *words).stderr == ""
    found = stacks(pc)
    assert (under(found, "before"), under(found, "after")) == (sampled(0.15), sampled(0.15))
    assert all(is_final(tmp_path / name) for name in files(tmp_path))


@pytest.mark.parametrize("scenario", ["exec_fails", "spawns"])
def test_a_failed_exec_and_a_spawn_change_nothing(pc, endings, tmp_path, scenario):
    pc("run", "--every=0", endings, scenario)
    found = stacks(pc)
    assert (under(found, "before"), under(found, "after")) == (sampled(0.15), sampled(0.15))
    assert files(tmp_path) == ["prof.0"]


def test_the_dump_before_a_failed_exec_is_not_final(pc, endings, tmp_path):
    pc("run", "--every=0", endings, "exec_fails", "killed", status=-signal.SIGKILL)
    assert not is_final(tmp_path / "prof.0")


def test_a_python_program_that_restarts_itself_keeps_each_part(python, pc, tmp_path):
    python.profile("""
        import os, sys
        def work(): pass
        work()
        if len(sys.argv) < 3:
            os.execl(sys.executable, sys.executable, "-m", "profconcat", *sys.argv, "again")
    """)
    pc("prof.%d", "merged.prof")
    assert read_stats(tmp_path / "merged.prof")["work"].calls == 3


@pytest.mark.parametrize(
    "words", [["coroutines"], *(["own_signal_stack", size] for size in ("2048", "8192", "65536"))]
)
def test_samples_need_no_room_on_the_programs_stacks(pc, endings, words):
    pc("run", "--rate=1000", endings, *words)
    assert under(stacks(pc), "before") == sampled(0.3)


def test_recursion_goes_exactly_as_deep_as_under_python(each_python):
    each_python.write("""
        import atexit, sys
        def deepest(level=0):
            try:
                return deepest(level + 1)
            except RecursionError:
                return level
        def deepest_in_c():
            nested, low, high = [[]], 0, 20000
            for _ in range(high):
                nested.append([nested[-1]])
            while low < high - 1:
                middle = (low + high) // 2
                try:
                    nested[middle] == [nested[middle]]
                    low = middle
                except RecursionError:
                    high = middle
            return low
        print(sys.getrecursionlimit(), deepest(), sys.version_info >= (3, 12) and deepest_in_c())
        for limit in 3000, 12, 50:
            sys.setrecursionlimit(limit)
            print(sys.getrecursionlimit(), deepest())
        atexit.register(lambda: print(deepest()))
    """)
    for words in ["app.py"], ["-m", "app"], ["-c", "import app"]:
        assert each_python.run("-m", "profconcat", *words).stdout == each_python.run(*words).stdout
