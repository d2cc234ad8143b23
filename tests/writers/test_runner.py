"""python -m profconcat: the program cannot tell, and there is a dump however it ends."""

import json
import os
import re
import shutil
import signal
import subprocess
import zipfile

import pytest
from daemons import until
from native import BUILD, stacks
from pythons import ENV, each_python_fixture, end, python_fixture, read_stats  # noqa: F401

SLEEP = "<built-in method time.sleep>"
ENGINES = ["trace", "cprofile", "pyinstrument", "memray", "vmprof"]

SHOW_SURROUNDINGS = """
    import pickle, signal, sys, traceback
    print(traceback.format_stack())
    class Mine: pass
    pickle.dumps(Mine())
    print(sys.argv, sys.path, __name__, sys.modules["__main__"].__dict__ is globals())
    print(sorted(globals()), globals().get("__file__"), __package__, __spec__ and __spec__.name)
    print(getattr(__loader__, "__name__", type(__loader__)), __builtins__, __doc__)
    print(sys.getprofile(), sys.gettrace(), sys.excepthook, len(sys.meta_path), input())
    print([signal.getsignal(number) for number in signal.valid_signals()])
    print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
"""


def assert_as_under_python(python, *words):
    (python.folder / "prof.0").unlink(missing_ok=True)
    plain, ours = (
        python.run(*prefix, *words, status=None, stdin=b"typed\n")
        for prefix in ([], ["-m", "profconcat"])
    )
    assert (ours.stdout, ours.stderr) == (plain.stdout, plain.stderr)
    assert ours.returncode == plain.returncode
    assert (python.folder / "prof.0").read_bytes().endswith(b" final=1\n")
    return ours


def test_a_script_a_module_and_a_command_see_what_python_shows(each_python):
    each_python.write(SHOW_SURROUNDINGS, "tools/app.py")
    # Only Python 3.13 itself can show a command's lines in a stack.
    command = (
        (each_python.folder / "tools/app.py").read_text().replace("traceback.format_stack()", "")
    )
    for words in ["tools/app.py"], ["-m", "tools.app"], ["-c", command]:
        assert "typed" in assert_as_under_python(each_python, *words, "-o", "--help", "").stdout


def test_a_folder_a_zip_file_a_link_and_compiled_code_run(python, tmp_path):
    python.write(SHOW_SURROUNDINGS, "tools/__main__.py")
    with zipfile.ZipFile(tmp_path / "tools.zip", "w") as archive:
        archive.write(tmp_path / "tools/__main__.py", "__main__.py")
    (tmp_path / "link").symlink_to("tools/__main__.py")
    python.run("-m", "compileall", "-qb", "tools")
    for word in "tools", "tools.zip", "link", "tools/__main__.pyc", "-mtools":
        assert "typed" in assert_as_under_python(python, word).stdout


def test_tracebacks_and_exit_statuses_are_unchanged(each_python):
    each_python.write("""
        import os, sys
        def fail():
            try:
                {}["key"]
            finally:
                exec(sys.argv[1])
        print("before")
        fail()
    """)
    statuses = {"pass": 1, "sys.exit(7)": 7, "raise KeyboardInterrupt": -2, "os._exit(5)": 5}
    for ending, status in statuses.items():
        assert assert_as_under_python(each_python, "app.py", ending).returncode == status
        assert each_python.stats()["fail"].calls == 1
    assert "KeyError" in assert_as_under_python(each_python, "-m", "app", "pass").stderr
    each_python.write("def (")
    assert "SyntaxError" in assert_as_under_python(each_python, "app.py").stderr


def test_exit_handlers_hooks_and_late_threads_run_and_count(python):
    python.write("""
        import atexit, sys, threading, time, traceback
        def late():
            threading.main_thread().join()
            time.sleep(0.01)
        def farewell():
            print("farewell")
        atexit.register(farewell)
        sys.excepthook = lambda *error: print(traceback.format_exception(*error))
        threading.Thread(target=late).start()
        1 / 0
    """)
    assert_as_under_python(python, "app.py")
    assert python.stats()["farewell"].calls == python.stats()[SLEEP].callers["late"][0] == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a program"),
        (["-m"], "name a program"),
        (["-o"], "-o needs a value"),
        (["--often", "app.py"], "no option --often"),
        (["-u", "app.py"], "python's own go before -m profconcat"),
        (["--every", "soon", "app.py"], "--every takes seconds"),
        (["--every=-1", "app.py"], "time between dumps"),
        (["--every=nan", "--engine=cprofile", "app.py"], "time between dumps"),
        (["--engine", "perf", "app.py"], "no engine 'perf'"),
        (["absent.py"], "cannot open absent.py"),
    ],
)
def test_a_mistake_is_named_and_nothing_runs(python, tmp_path, words, message):
    python.write("print('ran')")
    done = python.run("-m", "profconcat", *words, status=2)
    assert message in done.stderr and "Traceback" not in done.stderr and not done.stdout
    assert os.listdir(tmp_path) == ["app.py"]


def test_a_package_that_was_built_for_another_python_says_so(python, tmp_path):
    shutil.copytree(ENV["PYTHONPATH"], tmp_path / "other", ignore=shutil.ignore_patterns("*.so"))
    done = python.profile("print('ran')", env={"PYTHONPATH": "other"}, status=2)
    assert "Install profconcat for this Python" in done.stderr and "Traceback" not in done.stderr


def test_the_output_is_settled_at_the_start_and_failing_to_write_is_one_warning(python, tmp_path):
    python.profile("import os; os.chdir('/')", "-o", "deep/er/run")
    assert python.stats("deep/er/run.0")["<built-in method posix.chdir>"].calls == 1
    done = python.profile("import time; time.sleep(0.1)", "-oapp.py/prof.%d", "--every=0.01")
    assert done.stderr.count("cannot write its dump") == 1
    python.profile("pass", "--engine", "None")
    python.profile("pass", env={"PROFCONCAT_ENABLED": "0"})
    assert sorted(os.listdir(tmp_path)) == ["app.py", "deep"]


@pytest.fixture
def start(python):
    """start(source, *options) starts a program, and waits for its first line."""
    processes = []

    def start(source, *options):
        python.write(source)
        command = [python.path, "-u", "-m", "profconcat", *options, "app.py"]
        settings = {"cwd": python.folder, "env": {**os.environ, **ENV}, "stdout": subprocess.PIPE}
        processes.append(subprocess.Popen(command, stdin=subprocess.PIPE, **settings))
        assert processes[-1].stdout.readline()
        return processes[-1]

    yield start
    for process in processes:
        end(process)
        process.stdin.close()
        process.stdout.close()


def test_a_program_that_never_lets_go_of_the_gil_still_dumps(python, start):
    source = """
        import itertools
        def stuck():
            print()
            sum(itertools.repeat(0))
        stuck()
    """
    process = start(source, "--every", "0.05")
    name = "<built-in method builtins.sum>"
    until(lambda: name in python.stats() and python.stats()[name].own > 0.2)
    process.kill()
    process.wait()
    assert python.stats()["stuck"].cumulative > 0.2


BUSY = """
    import time
    def step():
        return bytearray(100_000)
    def busy(seconds):
        end = time.process_time() + seconds
        while time.process_time() < end:
            step()
    busy(0.1)
    print()
    busy(60)
"""


@pytest.mark.parametrize("engine", ENGINES)
def test_sigterm_leaves_a_dump_and_still_ends_the_program(pc, start, engine):
    process = start(BUSY, "--every", "0", "--engine", engine)
    process.terminate()
    assert process.wait(30) == -signal.SIGTERM
    report = pc("top", "prof.%d", "-n", "1000").stdout
    assert " busy " in report


def test_the_programs_own_handler_runs(python, start):
    process = start("""
        import signal, sys, time
        def handler(*_):
            sys.exit(9)
        signal.signal(signal.SIGTERM, handler)
        print()
        while True:
            time.sleep(0.01)
    """)
    process.terminate()
    assert process.wait(30) == 9
    assert python.stats()["handler"].calls == 1


def test_an_uncaught_exception_dumps_while_a_thread_holds_up_the_exit(python, start):
    source = """
        import threading
        threading.Thread(target=threading.Event().wait).start()
        def fail():
            print()
            1 / 0
        fail()
    """
    process = start(source, "--every=0")
    until(lambda: "fail" in python.stats())
    assert process.poll() is None


@pytest.mark.parametrize("engine", ENGINES)
def test_exec_comes_after_a_dump_and_the_new_program_is_left_alone(python, pc, tmp_path, engine):
    source = """
        import os, subprocess, sys, time
        BURN = "import time\\nwhile time.process_time() < 0.1 + start: bytearray(100_000)"
        def command():
            start = "import time; start = time.process_time()"
            return [sys.executable, "-c", f"{start}\\n{BURN}\\nprint('alive')"]
        def replace():
            exec(BURN, {"start": time.process_time()})
            subprocess.run(command(), preexec_fn=os.setsid, check=True)
            os.execv(sys.executable, command())
        replace()
    """
    assert python.profile(source, "--engine", engine, "--every=0.01").stdout == "alive\n" * 2
    assert " replace " in pc("top", "prof.0", "-n", "1000").stdout
    assert len(list(tmp_path.glob("prof.0.pid*"))) == 1  # of the worker


@pytest.mark.parametrize("engine", ["trace", "cprofile"])
@pytest.mark.parametrize("library", ["CDLL", "PyDLL"])  # without the GIL, and with it
def test_an_exit_from_c_comes_after_a_dump(python, engine, library):
    source = f"""
        import ctypes
        def stop():
            ctypes.{library}(None).exit(3)
        stop()
    """
    python.profile(source, "--engine", engine, "--every=0", status=3)
    assert python.stats()["stop"].calls == 1


def test_sigterm_ends_a_program_whose_engine_never_gets_the_gil(start):
    source = """
        import ctypes
        ctypes.PyDLL(None).system(b"echo; exec cat")
    """
    process = start(source, "--engine=cprofile")
    process.terminate()
    assert process.wait(30) == -signal.SIGTERM


def merged_stats(pc, tmp_path, pattern="prof.%d"):
    pc(pattern, "merged.prof")
    return read_stats(tmp_path / "merged.prof")


def test_forked_and_spawned_children_add_each_call_once(each_python, pc, tmp_path):
    source = """
        import multiprocessing, os, subprocess, time
        def work(*_):
            pass
        def main():
            work()
            child = os.fork()
            if not child:
                work(), time.sleep(0.05), os._exit(0)
            os.waitpid(child, 0)
            os.chdir("out")
            for method in "fork", "spawn", "forkserver":
                with multiprocessing.get_context(method).Pool(1) as pool:  # ends with SIGTERM
                    pool.map(work, range(10))
            subprocess.run(["true"])
        if __name__ == "__main__":
            main()
    """
    assert each_python.profile(source, "-o", "out/prof.%d").stderr == ""
    assert len(os.listdir(tmp_path / "out")) == 5
    stats = merged_stats(pc, tmp_path, "out/prof.%d")
    assert stats["work"].calls == 32
    assert stats[SLEEP].callers["main"][2] >= 0.05


def test_a_spawned_child_that_cannot_import_the_package_runs_all_the_same(python):
    done = python.profile("""
        import multiprocessing, os
        if __name__ == "__main__":
            del os.environ["PYTHONPATH"]
            multiprocessing.get_context("spawn").Process(target=print, args=["ran"]).start()
    """)
    assert done.stdout == "ran\n" and "runs unprofiled: No module named" in done.stderr


def test_a_fork_draws_pythons_warning_only_for_the_programs_own_threads(each_python):
    source = """
        import os, threading
        os.fork() or os._exit(0)
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        os.fork() or os._exit(0)
        os.wait(), os.wait()
    """
    ours = each_python.profile(source).stderr
    assert re.sub(r"pid=\d+", "", ours) == re.sub(r"pid=\d+", "", each_python.run("app.py").stderr)


@pytest.mark.parametrize("engine", ENGINES[1:])
def test_no_child_repeats_its_parents_work(python, pc, tmp_path, engine):
    source = """
        import os, time
        def burn():
            end = time.process_time() + 0.1
            while time.process_time() < end:
                bytearray(100_000)
        def before(): burn()
        def child(): burn()
        before()
        if not os.fork():
            child(), os._exit(0)
        os.wait()
    """
    errors = python.profile(source, "--engine", engine).stderr.splitlines()
    # memray says this of any interpreter that is not position-independent, such as Debian's.
    assert [line for line in errors if "Memray WARNING: Correcting symbol" not in line] == []
    assert "before" in pc("top", "prof.0", "-n", "1000").stdout
    children = [pc("top", path, "-n", "1000").stdout for path in tmp_path.glob("prof.0.pid*")]
    assert len(children) == 1
    assert all("child" in report and "before" not in report for report in children)


@pytest.mark.parametrize("engine", ["memray", "vmprof"])
def test_workers_that_exit_just_as_their_pool_ends_them_all_dump(python, tmp_path, engine):
    source = """
        import multiprocessing
        def work(_):
            return both.wait()
        both = multiprocessing.Barrier(2)
        for _ in range(4):
            with multiprocessing.get_context("fork").Pool(2) as pool:
                pool.map(work, range(2), 1)
    """
    python.profile(source, "--engine", engine)
    assert len(list(tmp_path.glob("prof.0.pid*"))) == 8


REGIONS = """
    import asyncio, threading, time
    from profconcat import region

    def solve():
        with region("solve", flops=100) as solving:
            for _ in range(3):
                with region("read\\tin") as reading:
                    reading.count("bytes", 1024), reading.count("flops", 0.5)
                    time.sleep(0.01)
            solving.count("flops", 2**53 + 1)

    async def task():
        with region("task"):
            await asyncio.sleep(0.02)

    async def tasks():
        with region("tasks"):
            await asyncio.gather(task(), task(), task())

    thread = threading.Thread(target=solve)
    thread.start(), solve(), thread.join()
    asyncio.run(tasks())
    region("open").__enter__()
    time.sleep(0.02)
"""


@pytest.mark.parametrize("engine", ["trace", "cprofile"])
def test_regions_and_their_counters_are_metrics(python, pc, tmp_path, engine):
    python.profile(REGIONS, "--engine", engine)
    pc("prof.%d", "job.pcprof")
    assert stacks(pc, "flops", "job.pcprof") == {"solve": 2**54 + 202, "solve;read in": 3}
    assert stacks(pc, "bytes", "job.pcprof") == {"solve;read in": 6144}
    entries = {"solve": 2, "solve;read in": 6, "tasks": 1, "tasks;task": 3, "open": 1}
    assert stacks(pc, "entries", "job.pcprof") == entries
    wall = json.loads(pc("top", "prof.%d", "--metric", "wall", "--json").stdout)
    own = {row["name"]: row["self"] for row in wall["functions"]}
    assert own["read in"] >= 0.06 and own["task"] >= 0.06 and own["open"] >= 0.02
    assert own["tasks"] > 0
    assert "solve" in pc("tree", "prof.%d", "--metric", "flops", "--metric", "bytes").stdout
    functions = merged_stats(pc, tmp_path)
    assert "read in" not in functions and functions["task"].calls == python.stats()["task"].calls


@pytest.mark.parametrize("forks", [False, True])
def test_a_c_library_with_regions_replaces_no_dump(python, pc, tmp_path, forks):
    source = f"""
        import ctypes, os
        def count():
            library = ctypes.CDLL({str(BUILD / "libprofconcat.so")!r})
            library.profconcat_count(b"items", ctypes.c_double(5))
        count()
        if {forks}:
            os.wait() if os.fork() else count()
    """
    assert python.profile(source).stderr == ""
    assert stacks(pc, "items").total() == 5 * (1 + forks)
    assert merged_stats(pc, tmp_path)["count"].calls == 1 + forks


def test_a_child_spares_the_dump_of_an_earlier_one_with_its_id(python, pc, tmp_path):
    python.profile("""
        import os, time
        def work(): pass
        time.sleep(0.05)
        first = os.fork()
        if not first:
            os._exit(work() or 0)
        os.wait()
        # As an earlier child would have left them, for whichever id comes next.
        for pid in range(first + 1, first + 2000):
            os.link(f"prof.0.pid{first}", f"prof.0.pid{pid}")
        second = os.fork()
        if not second:
            os._exit(work() or 0)
        os.wait()
    """)
    assert len(list(tmp_path.glob("prof.0.pid*"))) == 2001
    assert merged_stats(pc, tmp_path)["work"].calls == 2  # the links are copies of one dump
    (later,) = tmp_path.glob("prof.0.pid1???????")
    assert f" pid={later.suffix[4:]} ".encode() in later.read_bytes()


def test_a_spawned_worker_spares_the_dump_of_an_earlier_one_with_its_id(python, pc, tmp_path):
    python.profile("""
        import multiprocessing, os
        def work(): pass
        def spawn():
            worker = multiprocessing.get_context("spawn").Process(target=work)
            worker.start()
            worker.join()
            return worker.pid
        if __name__ == "__main__":
            first = spawn()
            for pid in range(first + 1, first + 2000):
                os.link(f"prof.0.pid{first}", f"prof.0.pid{pid}")
            spawn()
    """)
    assert len(list(tmp_path.glob("prof.0.pid*"))) == 2001
    assert merged_stats(pc, tmp_path)["work"].calls == 2  # the links are copies of one dump


def test_another_threads_region_ends_in_a_forked_child(each_python, pc, tmp_path):
    each_python.profile("""
        import os, threading, time, profconcat
        is_open, may_close = threading.Event(), threading.Event()
        def hold():
            with profconcat.region("other"):
                is_open.set()
                may_close.wait()
        threading.Thread(target=hold).start()
        is_open.wait()
        with profconcat.region("own"):
            if not os.fork():
                time.sleep(0.05)
                os._exit(0)
        may_close.set()
        os.wait()
    """)
    (child,) = tmp_path.glob("prof.0.pid*")
    assert list(stacks(pc, "wall", child)) == ["own"]


def test_numbers_need_not_be_ints_or_floats(each_python, pc):
    source = """
        import decimal, os, profconcat
        class Status:
            def __index__(self): return 3
        with profconcat.region("r", items=decimal.Decimal("0.75")):
            os._exit(Status())
    """
    each_python.profile(source, status=3)
    assert stacks(pc, "items") == {"r": 0.75}


@pytest.mark.parametrize("engine", ["cprofile", "pyinstrument"])
def test_the_programs_modules_and_the_engines_stay_apart(python, engine):
    for name in "profile.py", "random.py":
        python.write("raise SystemExit('from the working directory')", name)
    python.write("print('mine')", "src/profile.py")
    python.write("import profile", "src/app.py")
    assert python.run("-m", "profconcat", "--engine", engine, "src/app.py").stdout == "mine\n"


def test_a_counter_that_is_too_large_costs_nothing_else(python, pc, tmp_path):
    python.profile("""
        from profconcat import region
        with region("step", flops=5) as step:
            step.count("odd", 9e20), step.count("odd", 9e20), step.count("read:GiB", 2e12)
            step.count("cells", 7)
    """)
    (tmp_path / "twice").write_bytes((tmp_path / "prof.0").read_bytes() * 2)
    for metric, total in (("flops", 10), ("cells", 14), ("odd", 0), ("read", 0)):
        done = pc("total", "--metric", metric, "twice", status=3)
        assert int(done.stdout) == total and "the counter 'read' is too large" in done.stderr
    assert "__enter__" in pc("top", "-n", "all", "prof.0", status=3).stdout


def test_a_region_lies_only_inside_those_that_are_still_open(python, pc):
    python.profile("""
        import asyncio
        from profconcat import region

        def turns(name):
            for _ in range(50):
                with region(name):
                    yield

        async def tick(left):
            with region("tick"):
                following = left and asyncio.create_task(tick(left - 1))
            left and await following

        list(zip(turns("a"), turns("b")))
        asyncio.run(tick(49))
    """)
    expected = {"a": 1, "a;b": 50, "b;a": 49, "tick": 50}
    assert stacks(pc, "entries", "prof.0") == expected


def test_threads_that_share_a_region_leave_its_clock_right(each_python, pc):
    done = each_python.profile("""
        import contextvars, sys, threading, time
        from profconcat import region
        sys.setswitchinterval(1e-6)

        def work():
            for _ in range(5000):
                with region("inner"):
                    pass

        start = time.monotonic()
        with region("outer"):
            runs = [contextvars.copy_context().run for _ in range(4)]
            threads = [threading.Thread(target=run, args=[work]) for run in runs]
            [thread.start() for thread in threads], [thread.join() for thread in threads]
            time.sleep(0.02)
        print(time.monotonic() - start)
        time.sleep(0.2)
    """)
    wall = json.loads(pc("top", "prof.0", "--metric", "wall", "--json").stdout)
    own = {row["name"]: row["self"] for row in wall["functions"]}
    assert 0.02 <= own["outer"] <= float(done.stdout)


def test_damaged_and_cut_regions_are_named(python, pc, tmp_path):
    python.profile("import profconcat\nwith profconcat.region('r', flops=7): pass")
    whole = (tmp_path / "prof.0").read_bytes()
    (tmp_path / "cut").write_bytes(whole[: whole.index(b"\tentries")])
    assert "ends before its last line" in pc("cut", "out.prof", status=3).stderr
    for number in b"seven", b"1e40":
        (tmp_path / "bad").write_bytes(whole.replace(b"\t7\t", b"\t%s\t" % number))
        assert "region's line is damaged" in pc("bad", "-o", "out.prof", status=1).stderr


def test_misused_regions_raise_and_other_engines_warn(python):
    for call, error in {
        "region(3)": "TypeError",
        "region('r').count('flops')": "RuntimeError",
        "region('r', flops=float('nan')).__enter__()": "ValueError",
        "region('r', flops='many').__enter__()": "TypeError",
    }.items():
        assert error in python.run("-c", f"from profconcat import region; {call}", status=1).stderr
    source = "import profconcat\nwith profconcat.region('r'): pass"
    assert "regions are left out" in python.profile(source, "--engine", "pyinstrument").stderr
