"""The trace engine on every Python: against cProfile, against known durations, and nested."""

import json
import marshal
import sys

import pytest
from pythons import Python, each_python_fixture, interpreter, python_fixture  # noqa: F401

SLEEP = "<built-in method time.sleep>"
MONOTONIC = "<built-in method time.monotonic>"

EVERY_KIND_OF_CALL = """
    import asyncio, cProfile, collections, functools, json, marshal, re
    from profconcat._trace import Tracer

    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    def even(n):
        return not n or odd(n - 1)

    def odd(n):
        return bool(n) and even(n - 1)

    def numbers():
        yield from range(3)
        yield len("abc")

    def fails():
        [].pop()

    async def task():
        await asyncio.sleep(0)

    class Stack(list):
        @property
        def top(self):
            return self[-1]

    def größe():
        fibonacci(9), even(7), sum(numbers())
        sorted([3, 1, 2], key=lambda n: abs(n))
        for _ in range(50):  # until the interpreter specialises
            stack = Stack()
            push = stack.append
            push(1), stack.append(2), list.append(stack, 3), stack.top, max(*stack)
            dict.fromkeys("ab"), str.maketrans("a", "b"), functools.partial(len, "")()
            collections.deque().appendleft(1), object.__new__(Stack.__mro__[-1])
            try:
                fails()
            except IndexError:
                pass
        step = task()
        for _ in step.__await__():
            pass
        re.sub("a", "b", json.dumps({"a": [1.5]}, sort_keys=True))

    größe()
    tracer, peer = Tracer(), cProfile.Profile()
    tracer.start(False)
    größe()
    tracer.stop()
    peer.runcall(größe)
    peer.dump_stats("peer")
    open("ours", "wb").write(tracer.dumps())
"""


def counts(path):
    return {
        key: (*row[:2], {caller: edge[:2] for caller, edge in row[4].items()})
        for key, row in marshal.loads(path.read_bytes()).items()
        if "_lsprof" not in key[2]
    }


def test_keys_and_counts_are_those_of_cprofile(each_python, tmp_path):
    each_python.write(EVERY_KIND_OF_CALL)
    each_python.run("app.py")
    assert len(counts(tmp_path / "peer")) > 25
    assert counts(tmp_path / "ours") == counts(tmp_path / "peer")


# The clock is read inside and outside each function, so the bounds hold on a busy machine too.
KNOWN_DURATIONS = """
    import collections, json, threading, time
    inside, outside = collections.Counter(), collections.Counter()

    def timed(function, *args):
        start = time.monotonic()
        seconds = function(*args)
        outside[function.__name__] += time.monotonic() - start
        inside[function.__name__] += seconds

    def rest():
        start = time.monotonic()
        time.sleep(0.05)
        return time.monotonic() - start

    def spin():
        start = time.monotonic()
        for _ in range(500_000):
            pass
        return time.monotonic() - start

    def descend(depth):
        start = time.monotonic()
        descend(depth - 1) if depth else timed(rest)
        return time.monotonic() - start

    def background():
        start = time.monotonic()
        for _ in range(6):
            time.sleep(0.03)
        return time.monotonic() - start

    def main():
        start = time.monotonic()
        thread = threading.Thread(target=timed, args=[background])
        thread.start()
        timed(rest), timed(spin), timed(descend, 3), timed(spin)
        thread.join()
        return time.monotonic() - start

    timed(main)
    print(json.dumps({name: [inside[name], outside[name]] for name in inside}))
"""


def test_times_and_callers_hold_beside_a_thread_and_many_dumps(each_python):
    bounds = json.loads(each_python.profile(KNOWN_DURATIONS, "--every", "0.01").stdout)
    stats = each_python.stats()
    assert set(bounds) == {"rest", "spin", "descend", "background", "main"}
    for name, (least, most) in bounds.items():
        assert least <= stats[name].cumulative <= most, name
    assert stats["spin"].own > 0.9 * bounds["spin"][0] - stats[MONOTONIC].own
    assert {name: edge[0] for name, edge in stats[SLEEP].callers.items()} == {
        "rest": 2,
        "background": 6,
    }
    assert stats[SLEEP].callers["rest"][2] >= 0.1
    assert (stats["descend"].calls, stats["descend"].primitive) == (4, 1)
    assert set(stats["timed"].callers) == {"<module>", "main", "descend", "run"}
    rows = marshal.loads((each_python.folder / "prof.0").read_bytes()).values()
    roots = sum(row[3] for row in rows if not row[4])
    assert sum(row[2] for row in rows) == pytest.approx(roots, abs=0.005)


def test_open_calls_show_and_do_not_change_the_totals(each_python):
    each_python.write("""
        import time
        from profconcat._trace import Tracer
        tracer = Tracer()

        def save(name):
            dump = tracer.dumps()
            with open(name, "wb") as file:
                file.write(dump)

        def descend(depth):
            time.sleep(0.02)
            descend(depth - 1) if depth else save("open")
            time.sleep(0.02)

        tracer.start()
        start = time.monotonic()
        descend(2)
        print(time.monotonic() - start)
        tracer.stop()
        save("closed")
    """)
    seconds = float(each_python.run("app.py").stdout)
    during, after = each_python.stats("open"), each_python.stats("closed")
    assert (during["descend"].calls, during["descend"].primitive, during[SLEEP].calls) == (3, 1, 3)
    assert (after["descend"].calls, after["descend"].primitive, after[SLEEP].calls) == (3, 1, 6)
    assert 0.06 <= during["descend"].cumulative <= after["descend"].cumulative - 0.06
    assert after["descend"].cumulative <= seconds


def test_each_call_of_every_thread_counts_once(each_python):
    each_python.write("""
        import _thread, concurrent.futures, threading
        from profconcat._trace import Tracer, call_unseen, hide_thread

        def work(*_): pass
        def secret(): pass

        def early():
            go.wait()
            work()

        def hidden():
            secret(), hide_thread(), secret()

        go, done = threading.Event(), threading.Event()
        threads = [threading.Thread(target=early)]
        threads[0].start()
        everywhere, here = Tracer(), Tracer()
        everywhere.start(), everywhere.start(False), here.start(False)
        go.set(), work(), call_unseen(secret)
        for target in [hidden] + [work] * 100:
            threads.append(threading.Thread(target=target))
            threads[-1].start(), threads[-1].join()
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(1000)))
        _thread.start_new_thread(lambda: (work(), done.set()), ())
        done.wait(), threads[0].join()
        here.stop(), everywhere.stop(), work(), everywhere.stop(), work()
        open("everywhere", "wb").write(everywhere.dumps())
        open("here", "wb").write(here.dumps())
    """)
    each_python.run("app.py")
    everywhere = each_python.stats("everywhere")
    assert everywhere["work"].calls == everywhere["work"].primitive == 1 + 1 + 100 + 1000 + 1 + 1
    assert not {"secret", "hidden"} & set(everywhere)
    assert each_python.stats("here")["work"].calls == 1


def test_code_that_the_program_has_dropped_is_freed_and_still_counted(each_python):
    done = each_python.profile("""
        import gc, weakref
        def run(number):
            code = compile(f"def made_{number % 7}(): pass\\nmade_{number % 7}()", "made", "exec")
            exec(code, {})
            return weakref.ref(code)
        references = list(map(run, range(7000)))
        gc.collect()  # a free-threaded Python frees code only then
        print(sum(made() is not None for made in references))
    """)
    assert int(done.stdout) < 1000
    stats = each_python.stats()
    assert [stats[f"made_{number}"].calls for number in range(7)] == [1000] * 7


def test_a_signal_that_is_pending_at_the_first_call_of_a_builtin_is_not_lost(each_python):
    source = """
        import ctypes, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        class Interrupting:  # a subscript, after which the interpreter does not look for signals
            __getitem__ = staticmethod(getattr(ctypes.PyDLL(None), "raise"))
        try:
            Interrupting()[signal.SIGINT].conjugate()
            for _ in range(10):
                pass
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert each_python.profile(source).stdout == "interrupted\n"


def test_the_runner_and_its_thread_never_show(each_python):
    each_python.profile("import time; time.sleep(0.05)", "--every", "0.01")
    stats = each_python.stats()
    assert set(stats) >= {"<module>", SLEEP}
    rows = marshal.loads((each_python.folder / "prof.0").read_bytes())
    assert not [key for key in rows if "profconcat/_" in key[0] or "_trace" in key[2]]
    assert stats["<module>"].callers == {}


def test_other_profilers_inside_ours_and_ours_inside_them(each_python):
    each_python.write("""
        import cProfile, sys, threading
        from profconcat._trace import Tracer

        def work(): pass
        def tracing(frame, event, arg):
            events.append(event)
            return tracing

        def inside():
            work(); peer.enable(); len(""); work(); peer.disable(); work()
            assert sys.getprofile() is None
            hook = lambda frame, event, arg: seen.append(frame.f_code.co_name)
            sys.setprofile(hook)
            assert sys.getprofile() is hook
            work()
            sys.setprofile(None)

        peer, seen, events = cProfile.Profile(), [], []
        outer, inner = Tracer(), Tracer()
        outer.start()
        sys.settrace(tracing)
        inside()
        assert sys.gettrace() is tracing and "line" in events and "opcode" not in events
        sys.settrace(None)
        threading.setprofile(lambda *_: None)
        thread = threading.Thread(target=work)
        thread.start(), thread.join()
        inner.start(), work(), outer.stop(), work(), inner.stop()
        assert seen.count("work") == 2
        peer.dump_stats("peer")

        around, within = cProfile.Profile(), Tracer()
        around.enable()
        work(), within.start(), work(), within.stop(), work()
        around.dump_stats("around")
        for name in "outer", "inner", "within":
            open(name, "wb").write(globals()[name].dumps())
    """)
    each_python.run("app.py")
    calls = {"outer": 6, "inner": 2, "peer": 1, "around": 3, "within": 1}
    assert {name: each_python.stats(name)["work"].calls for name in calls} == calls
    outer = each_python.stats("outer")
    assert outer["work"].callers["inside"][0] == 4
    assert "inside" in outer["<built-in method builtins.len>"].callers


def test_pyinstrument_and_memray_inside_ours(python):
    done = python.profile("""
        import memray, pyinstrument, time
        def work():
            time.sleep(0.02)
        with pyinstrument.Profiler() as sampler:
            work()
        with memray.Tracker("capture"):
            work()
        work()
        print(sampler.output_text())
    """)
    assert " work " in done.stdout
    assert ("memray gets no stacks" in done.stderr) == (sys.version_info < (3, 12))
    assert python.stats()["work"].callers["<module>"][0] == 3


def test_a_tracer_refuses_to_run_without_the_gil(python):
    source = "import sys; sys._is_gil_enabled = lambda: False; import profconcat._trace"
    assert "ImportError: it needs the GIL" in python.run("-c", source, status=1).stderr


def test_a_second_interpreter_is_refused_and_the_first_goes_on(tmp_path):
    python = Python(tmp_path, interpreter("3.12"))
    done = python.profile("""
        import _xxsubinterpreters as interpreters
        def work(): pass
        second = interpreters.create(isolated=False)
        try:
            interpreters.run_string(second, "from profconcat._trace import *; Tracer().start()")
        except interpreters.RunFailedError as error:
            print(error)
        work()
    """)
    assert "another interpreter" in done.stdout and python.stats()["work"].calls == 1


def test_a_tracer_with_no_free_tool_number_says_so(tmp_path):
    python = Python(tmp_path, interpreter("3.12"))
    python.write("""
        import sys
        from profconcat._trace import Tracer
        for number in range(6):
            sys.monitoring.use_tool_id(number, "other")
        Tracer().start()
    """)
    assert "RuntimeError: other tools have taken" in python.run("app.py", status=1).stderr
