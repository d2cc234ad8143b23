"""Profiler."""

import atexit
import cProfile
import marshal
import multiprocessing
import os
import pstats
import socket
import subprocess
import sys
import threading
import time
import warnings
from pathlib import Path

import profconcat
from checks import calls, caught_warnings, main, names, other_work, raises, until, work
from profconcat import Profiler


def saved(path, name="work"):
    return calls(pstats.Stats(str(path)), name)


def record(profiler, times=1):
    with profiler:
        for _ in range(times):
            work()


def check_blocks_nest_and_overlap_in_threads():
    for threads in (True, False):
        profiler = Profiler("p", threads=threads)

        def repeat(profiler=profiler):
            for _ in range(200):
                with profiler:
                    record(profiler)
                    work()

        sys.setswitchinterval(1e-5)
        workers = [threading.Thread(target=repeat) for _ in range(4)]
        for worker in workers:
            worker.start()
        while any(worker.is_alive() for worker in workers):
            profiler.save(force=True)
        work()
        assert calls(profiler.stats(), "work") == 1600
        assert sys.getprofile() is None


def check_save_skips():
    profiler = Profiler("p", min_interval=600)
    assert not profiler.save(force=True) and not os.listdir()
    record(profiler)
    assert profiler.save() and os.listdir() == ["p.0.prof"]
    record(profiler)
    assert not profiler.save() and saved("p.0.prof") == 1
    assert profiler.save(location="elsewhere") and saved("elsewhere") == 2
    profiler.min_interval = 0
    assert profiler.save() and saved("p.0.prof") == 2
    assert not profiler.save() and profiler.save(force=True)
    with profiler:
        work()
        assert profiler.save() and saved(profiler.path()) == 3
    with raises(OSError, "elsewhere"):
        profiler.save(location="elsewhere/below")


def check_clear():
    for engine in ("trace", "cprofile"):
        profiler = Profiler(engine, engine, min_interval=0)
        record(profiler, 3)
        profiler.save()
        profiler.clear()
        assert profiler.load() is None
        assert profiler.save() and not profconcat.load(profiler.path()).stats
        record(profiler)
        assert profiler.save() and saved(profiler.path()) == 1


def check_aggregate():
    outside, twin, profiler = cProfile.Profile(), Profiler("twin"), Profiler("p")
    outside.runcall(work)
    outside.dump_stats("odd [name] 100%d.prof")
    record(twin, 10)
    with profiler:
        for source in (outside, pstats.Stats(outside), Path("odd [name] 100%d.prof"), twin):
            profiler.aggregate(source)
        work()
    Path("junk").write_bytes(b"\0junk")
    with raises(profconcat.CommandError, "junk"):
        profiler.aggregate("junk")
    with raises(TypeError, "int"):
        profiler.aggregate(7)
    assert profiler.save() and saved(profiler.path()) == 14


def check_hold_is_fresh_and_stable():
    profiler = Profiler("p", min_interval=600)
    with profiler.hold() as nothing:
        assert nothing is None and profiler.load() is None
    record(profiler)
    profiler.save()
    record(profiler)
    with profiler.hold() as path:
        record(profiler)
        assert not profiler.save(force=True)
        with profiler.hold() as second:
            assert (saved(path), saved(second)) == (2, 3)
    assert saved(path) == 3 and os.listdir() == ["p.0.prof"]
    content = profiler.load(location="copy/%n")
    assert content == Path("copy/p").read_bytes() and marshal.loads(content)


def check_the_template():
    profiler = Profiler("5%d", location="out/%n-%04d-%h-%p-%%")
    expected = Path(f"out/5%d-0000-{socket.gethostname()}-{os.getpid()}-%").absolute()
    os.chdir("..")
    record(profiler)
    assert profiler.save() and saved(expected) == 1
    os.chdir(expected.parent)
    expected.unlink()
    expected.parent.rmdir()
    assert Profiler("p", location=expected.with_name("%n")).path() == str(expected.with_name("p"))


def check_autosave_shows_open_calls_and_not_itself():
    profiler = Profiler("p", autosave=0.01)

    def long_call():
        for count in (1, 2):
            work()
            until(lambda n=count: os.path.exists("p.0.prof") and saved("p.0.prof") == n)
            assert saved("p.0.prof", "long_call") == 1

    with profiler:
        long_call()
    assert not any("threading" in key[0] for key in profiler.stats().stats), names(profiler.stats())


def end_with_an_error(location):
    record(Profiler("p", location=location, autosave=600))
    raise KeyError


def check_autosave_at_exit():
    def run(location):
        command = [sys.executable, __file__, "end_with_an_error", location]
        return subprocess.run(command, capture_output=True, text=True).stderr

    assert "KeyError" in run("last") and saved("last") == 1
    assert run("last/below").count("profconcat: warning: saving p failed") == 1


def work_in_an_exit_handler():
    profiler = Profiler("p", autosave=600)
    atexit.register(record, profiler)
    record(profiler)


def check_autosave_of_a_block_in_an_exit_handler():
    subprocess.run([sys.executable, __file__, "work_in_an_exit_handler"], check=True)
    assert saved("p.0.prof") == 2


def check_a_forked_child_has_its_own_file_and_calls():
    warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside a thread
    profiler = Profiler("p", autosave=600)
    with profiler:
        work()
        child = multiprocessing.get_context("fork").Process(target=other_work)
        child.start()
        child.join()
    profiler.save()
    files = ["p.0.prof", f"p.0.prof.pid{child.pid}"]
    assert [[saved(file), saved(file, "other_work")] for file in files] == [[1, 0], [0, 1]]
    assert [b" child=1" in Path(file).read_bytes() for file in files] == [False, True]


WORKERS = """
import multiprocessing, os, sys
from checks import work

def record():
    from profconcat import Profiler
    with Profiler("p", location=sys.argv[2]) as profiler:
        work()
    profiler.save()

if __name__ == "__main__":
    for _ in range(2):
        worker = multiprocessing.get_context(sys.argv[1]).Process(target=record)
        worker.start()
        worker.join()
    record()
"""


def check_workers_that_make_their_own_profilers_are_one_job():
    Path("workers.py").write_text(WORKERS)
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    for method, name in (("fork", "%p"), ("fork", "%d"), ("spawn", "%d"), ("forkserver", "%d")):
        folder = method + name[1]
        subprocess.check_call([sys.executable, "workers.py", method, f"{folder}/{name}"], env=env)
        assert calls(profconcat.load(folder), "work") == 3
        children = [b" child=1" in path.read_bytes() for path in Path(folder).iterdir()]
        assert sorted(children) == [False, True, True]
    env["PROFCONCAT_JOB"] = "later"
    subprocess.check_call([sys.executable, "workers.py", "fork", "forkp/%p"], env=env)
    with caught_warnings() as caught:
        assert calls(profconcat.load("forkp"), "work") == 3
    assert "older job" in str(caught[0].message)


def save_twice(location, engine):
    profiler = Profiler("p", engine, location=location)
    for _ in range(2):
        record(profiler)
        assert profiler.save(force=True)
    assert saved(profiler.path()) == 2


def check_processes_without_a_launcher_keep_each_others_files():
    for location in ("ranks/p.%d", "plain/p"):
        command = [sys.executable, __file__, "save_twice", location, "trace"]
        for process in [subprocess.Popen(command) for _ in range(3)]:
            assert process.wait() == 0
        subprocess.check_call(command)
        folder = os.path.dirname(location)
        assert len(os.listdir(folder)) == 4
        assert calls(profconcat.load(folder), "work") == 8
    assert sorted(os.listdir("ranks")) == ["p.0", "p.1", "p.2", "p.3"]
    assert calls(profconcat.load("plain/p*"), "work") == 8
    subprocess.check_call(command, env={**os.environ, "PROFCONCAT_JOB": "later"})
    assert len(os.listdir("plain")) == 4


def check_a_process_may_rewrite_its_own_file():
    for times in (1, 2):
        profiler = Profiler("p")
        record(profiler, times)
        profiler.save()
    assert os.listdir() == ["p.0.prof"] and saved("p.0.prof") == 2


def check_different_profiles_of_a_process_add_up_and_versions_do_not():
    first, second = (Profiler(name, location="out/%n.%d") for name in "ab")
    record(first, 1)
    first.save(location="out/early")
    record(first, 1)
    record(second, 10)
    assert first.save() and second.save()
    assert calls(profconcat.load("out"), "work") == 12
    profconcat.merge("out", "sum.prof", append=True)
    first.clear()
    record(first, 100)
    first.save(force=True)
    profconcat.merge(Path(first.path()), "sum.prof", append=True)
    assert saved("sum.prof") == 112


def save_one_block_and_two(engine):
    for blocks in (1, 2):
        profiler = Profiler("p", engine, location=f"out/{blocks}")
        for _ in range(blocks):
            with profiler:
                bytearray(10**6)
                time.sleep(0.02)
            profiler.save(force=True)
        assert profiler.path().endswith(f"out/{blocks}")


def check_the_switch():
    profconcat.enabled = False
    profiler = Profiler("p", autosave=0.01)
    record(profiler)
    assert not profiler.save(force=True) and profiler.load() is None
    assert threading.active_count() == 1 and not os.listdir()


main()
