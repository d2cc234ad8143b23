"""profile_ctx, @profile and get_profiles."""

import asyncio
import cProfile
import inspect
import os
import re
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import profconcat
from checks import calls, caught_warnings, main, names, other_work, raises, work
from profconcat import get_profiles, profile, profile_ctx


def stats_of(name, engine="trace"):
    return get_profiles()[name, engine].stats()


def check_a_block_holds_its_own_calls_even_if_it_raises():
    for engine in ("trace", "cprofile"):
        work()
        with raises(KeyError), profile_ctx(engine=engine) as results:
            work()
            raise KeyError
        work()
        assert calls(results.stats(), "work") == 1
        others = names(results.stats()) - {"work", "<built-in method builtins.sum>"}
        assert all(engine == "cprofile" and "RLock" in name for name in others), others
    assert get_profiles() == {}


def check_a_name_gathers_blocks_and_calls():
    for engine, proper in (("trace", "trace"), ("snakeviz", "cprofile")):

        @profile("shared", engine=engine)
        def countdown(n, *, fail=False):
            """Its own words."""
            work()
            if fail:
                raise KeyError(n)
            return n and countdown(n - 1) + 1

        assert countdown(3) == 3
        with raises(KeyError):
            countdown(0, fail=True)
        with profile_ctx("shared", engine=engine):
            countdown(0)
        assert (countdown.__name__, countdown.__doc__) == ("countdown", "Its own words.")
        assert calls(stats_of("shared", proper), "work") == 6


def check_many_calls_under_cprofile_stay_few_dumps():
    profiled = profile("hot", engine="cprofile")(work)
    for _ in range(600):
        profiled()
    assert len(get_profiles()["hot", "cprofile"].parts()) < 300
    assert calls(stats_of("hot", "cprofile"), "work") == 600


def check_mistakes():
    async def stream():
        yield

    with raises(TypeError, "needs a name"):
        profile(work)
    with raises(TypeError, "async generator"):
        profile("stream")(stream)
    with raises(ValueError, "no engine 'perf'; choose from trace, cprofile"):
        profile_ctx(engine="perf")
    for engine in ("pyinstrument", "memray", "vmprof"):
        sys.modules[engine] = None
        with raises(profconcat.EngineMissingError, f"pip install {engine}"):
            profile("x", engine=engine)


def check_the_engine_none_does_nothing():
    with profile_ctx("none", engine=None) as results:
        assert sys.getprofile() is None
        assert profile("none", engine=None)(work)() == 45
    assert results.dumps() is None and get_profiles() == {}


def check_selection():
    for name in ("io.read", "io.write", "radio"):
        profile(name)(work)()
    profile("never called")(work)

    def chosen(**patterns):
        return [name for name, _ in get_profiles(**patterns)]

    assert chosen() == ["io.read", "io.write", "radio"]
    assert chosen(allow="io") == ["io.read", "io.write"]
    assert chosen(allow=["io", re.compile("r")], deny=".*write") == ["io.read", "radio"]
    assert chosen(allow=[]) == []
    profconcat.clear_profiles(deny="radio")
    assert chosen() == ["radio"]


def check_threads_and_pools_count_once():
    with ThreadPoolExecutor(3) as pool:
        pool.submit(work).result()  # one worker is older than the block
        with profile_ctx("all"), profile_ctx("own", threads=False):
            list(pool.map(lambda _: profile("all")(work)(), range(30)))
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()
            work()
        pool.submit(work).result()
    assert calls(stats_of("all"), "work") == 32
    assert calls(stats_of("own"), "work") == 1


def check_cprofile_warns_where_it_mixes_up_threads():
    profiled = profile("threaded", engine="cprofile")(work)
    with ThreadPoolExecutor(1) as pool, caught_warnings() as caught:
        profile("threaded", engine="cprofile")(lambda: pool.submit(profiled).result())()
    warned = ["overlap in threads" in str(warning.message) for warning in caught]
    assert warned == ([True] if sys.version_info >= (3, 12) else [])


def check_async_functions_hold_their_own_tasks():
    async def repeat(function, times):
        for _ in range(times):
            function()
            await asyncio.sleep(0)

    @profile("first")
    async def first():
        await asyncio.gather(repeat(work, 3), repeat(work, 4))
        asyncio.ensure_future(repeat(work, 1)).cancel()
        return "done", asyncio.ensure_future(repeat(work, 50))

    @profile("second")
    async def second():
        await repeat(other_work, 5)
        raise KeyError

    async def both():
        (word, late), error = await asyncio.gather(first(), second(), return_exceptions=True)
        await late
        assert word == "done" and isinstance(error, KeyError)
        assert asyncio.get_running_loop().get_task_factory() is None

    assert inspect.iscoroutinefunction(first)
    asyncio.run(both())
    assert [calls(stats_of("first"), name) for name in ("work", "other_work")] == [7, 0]
    assert [calls(stats_of("second"), name) for name in ("work", "other_work")] == [0, 5]


def check_cancelling_reaches_an_async_function():
    for engine in ("trace", "cprofile"):

        @profile("waits", engine=engine)
        async def waits():
            try:
                await asyncio.sleep(600)
            except asyncio.CancelledError:
                return work()

        async def cancel(waits=waits):
            tasks = [asyncio.ensure_future(waits()) for _ in range(2)]
            await asyncio.sleep(0)
            for task in tasks:
                task.cancel()
            return await asyncio.gather(*tasks)

        assert asyncio.run(cancel()) == [45, 45]
        assert calls(stats_of("waits", engine), "work") == 2


def check_generators_and_methods():
    class Source:
        @profile("source")
        @staticmethod
        def echo():
            try:
                yield (yield work())
            finally:
                work()

    steps = Source().echo()
    assert (next(steps), other_work(), steps.send("hello")) == (45, 45, "hello")
    steps.close()
    assert [calls(stats_of("source"), name) for name in ("work", "other_work")] == [2, 0]


def check_the_switch():
    profiled = profile("switched")(work)
    profconcat.enabled = False
    with profile_ctx() as off:
        assert sys.getprofile() is None
        profiled()
        profconcat.enabled = True
        work()
    with profile_ctx() as on:
        profconcat.enabled = False
        with on:
            work()
        work()
    work()
    assert off.dumps() is None and get_profiles() == {}
    assert calls(on.stats(), "work") == 2


def check_importing_is_cheap_and_reads_the_switch():
    program = "import sys; old = {*sys.modules}; import profconcat as p; "
    program += "print(p.enabled, *sorted({*sys.modules} - old - {'__future__'}))"
    for value, expected in (("0", "False"), ("1", "True")):
        env = {**os.environ, "PROFCONCAT_ENABLED": value}
        output = subprocess.check_output([sys.executable, "-c", program], env=env, text=True)
        assert output.split() == [expected, "profconcat"]
    assert all(getattr(profconcat, name) for name in profconcat.__all__)


def check_a_foreign_profiler_goes_on():
    outer = cProfile.Profile()
    outer.enable()
    with caught_warnings() as caught, profile_ctx(engine="cprofile") as inner:
        work()
    other_work()
    outer.create_stats()
    assert [calls(outer, name) for name in ("work", "other_work")] == [1, 1]
    assert inner.dumps() is None
    assert ["not profiled" in str(warning.message) for warning in caught] == [True]
    assert caught[0].filename == __file__


def check_patterns_may_come_from_an_iterator():
    for name in "keep_a", "keep_b":
        profile(name)(work)()
    profconcat.clear_profiles(deny=iter(["keep"]))
    assert len(get_profiles()) == 2


def check_asyncio_takes_and_refuses_what_it_would_without_a_profile():
    @profile("old")
    @types.coroutine
    def old_style():
        yield
        return work()

    @profile("new")
    async def new_style():
        with raises(TypeError, "coroutine was expected"):
            await asyncio.create_task(work)
        return await old_style()

    assert asyncio.run(new_style()) == work()


main()
