"""Each engine by itself, and inside each other."""

import json
import os
import signal
import sys
import threading
import time
import warnings

import profconcat
from checks import calls, caught_warnings, main, names
from profconcat import engines, profile_ctx

PHASE_SECONDS = 0.08  # many ticks of the kernel, which are all that vmprof sees
INNER = [name for name in engines.NAMES if name != "vmprof" or os.environ.get("PROFCONCAT_SOAK")]
kept = []


def spin(seconds):
    """Shows in every engine: it calls, takes CPU time and keeps memory."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))
    kept.append(bytearray(1 << 20))


def before():
    spin(PHASE_SECONDS)


def inside():
    spin(PHASE_SECONDS)


def after():
    spin(PHASE_SECONDS)


def phases(profile):
    return sorted(names(profile.stats()) & {"before", "inside", "after"})


def nest(outer):
    """Prints which engines warned that they cannot run inside `outer`. The others must run."""
    refused = []
    for inner in INNER:
        with caught_warnings() as caught, profile_ctx(engine=outer) as outside:
            before()
            with profile_ctx(engine=inner) as within:
                inside()
            after()
        assert outer == "none" or phases(outside) == ["after", "before", "inside"], inner
        refusals = [w for w in caught if w.category is profconcat.ProfconcatWarning]
        assert phases(within) == ([] if refusals else ["inside"]), (inner, phases(within))
        assert sys.getprofile() is None
        refused += [inner] if refusals else []
    print(json.dumps([hasattr(sys, "monitoring"), refused]))


def beside(outer):
    """An engine that starts and stops in another thread must leave `outer` running too."""

    def block(inner):
        with profile_ctx(engine=inner):
            inside()

    for inner in INNER:
        with caught_warnings(), profile_ctx(engine=outer, threads=False) as outside:
            thread = threading.Thread(target=block, args=[inner])
            thread.start()
            thread.join()
            after()
        assert "after" in phases(outside), inner


def fork(name):
    with caught_warnings(), profile_ctx(engine=name) as profile:
        before()
        child = os.fork()
        if child:
            assert os.waitpid(child, 0)[1] == 0
        (after if child else inside)()
    if child:
        assert phases(profile) == ["after", "before"]
    else:
        assert phases(profile) == (["inside"] if name == "trace" else [])


def fork_beside(name):
    """A child can use an engine that another thread was starting, stopping or running."""
    engines.find(name)
    is_over = threading.Event()

    def repeat():
        while not is_over.is_set():
            with profile_ctx(engine=name):
                time.sleep(0.002)

    def in_child():
        with profile_ctx(engine=name) as profile:
            inside()
        found.append(bool(profile.parts()))

    warnings.simplefilter("ignore")  # of forking beside a thread
    other = threading.Thread(target=repeat, daemon=True)
    other.start()
    for _ in range(3):
        time.sleep(0.02)
        if not (child := os.fork()):
            signal.alarm(60)
            found = []
            in_child()
            thread = threading.Thread(target=in_child)
            thread.start()
            thread.join()
            os._exit(name == "cprofile" and found != [True, True])
        assert os.waitpid(child, 0)[1] == 0
    is_over.set()
    other.join()


def generator(name):
    @profconcat.profile("steps", engine=name)
    def steps():
        yield before()
        yield after()

    assert len(list(steps())) == 2
    (profile,) = profconcat.get_profiles().values()
    assert len(profile.parts()) == 1 and phases(profile) == ["after", "before"]


def alone(name):
    profile = profconcat.Profile(engine=name)
    with profile:
        before()
        assert phases(profile) == (["before"] if engines.find(name).mid_run else [])
    inside()
    with profile:
        after()
    assert phases(profile) == ["after", "before"]
    assert profile.tree().ranks == 1 and profile.tree().find("after")
    if engines.find(name).format == "pstats":
        assert calls(profile.stats(), "spin") == 2
    for index, part in enumerate(profile.parts()):
        with open(f"part.{index}", "wb") as file:
            file.write(part)


main()
