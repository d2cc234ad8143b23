"""What follows the dict in a dump of the trace engine: call paths, clocks, threads and stacks."""

import json
import marshal
import os
import pstats
import re
import signal
import subprocess
from fractions import Fraction

import pcprof
import pytest
import support
from daemons import until
from pythons import (  # noqa: F401
    ENV,
    NEWEST,
    VERSIONS,
    Python,
    end,
    interpreter,
    python_fixture,
    to_try,
)

SLEEP = "<built-in method time.sleep>"
BODY = re.compile(rb"\n#pcprof\t(\d+)\n")
MAIN, WORKER, BLOCKED = 1, 2, 4
CLOCKS = "cpu", "blocked", "ready"


def split(path):
    """The bytes of a dump before its body, of the body, and after it."""
    data = path.read_bytes()
    found = BODY.search(data)
    body_end = found.end() + int(found[1])
    return data[: found.start()], data[found.end() : body_end], data[body_end:]


class Body(pcprof.Profile):
    def __init__(self, path):
        super().__init__(data=split(path)[1])
        (self.row,) = self.rows
        self.threads = {unit.name: unit for unit in self.units(self.row)}

    def of_thread(self, name, metric, interval=None):
        return self.own(self.row, metric, list(self.threads).index(name), interval)

    def stack(self, name):
        """(name, line) of each frame, the outermost first."""
        links = [None, *pcprof.rows(self.body["nodes"], "uu")]
        node, frames = self.threads[name].stack, []
        while node:
            gap, frame = links[node]
            frames.insert(0, (self.frames[frame][2], self.frames[frame][1]))
            node -= 1 + gap
        return frames


def beneath(values, name):
    return sum(value for path, value in values.items() if name in path)


def assert_stats_are_those_of_the_dicts(pc, folder):
    """By the dicts alone, and by way of the call paths."""
    expected = pstats.Stats(*map(str, folder.glob("prof.*"))).stats
    pc("--keep-addresses", "prof.%d", "direct.prof")
    pc("--keep-addresses", "prof.%d", "all.pcprof")
    pc("--keep-addresses", "all.pcprof", "indirect.prof")
    assert (folder / "direct.prof").read_bytes() == (folder / "indirect.prof").read_bytes()
    merged = marshal.loads((folder / "direct.prof").read_bytes())
    assert merged.keys() == expected.keys()
    for key, (*numbers, callers) in expected.items():
        assert merged[key][:4] == pytest.approx(numbers, abs=1e-12), key
        assert merged[key][4].keys() == callers.keys(), key
        for caller, edge in callers.items():
            assert merged[key][4][caller] == pytest.approx(edge, abs=1e-12), (key, caller)
    total = sum(row[2] for row in expected.values())
    tree = json.loads(pc("tree", "--json", "prof.%d").stdout)
    assert tree["total"] == pytest.approx(total) and not tree["estimated"]


def test_call_paths_are_true_and_count_once(python, pc, tmp_path):
    python.profile("""
        import os, threading, time
        def leaf(seconds): time.sleep(seconds)
        def shared(seconds): leaf(seconds)
        def slow(): shared(0.05)
        def quick(): [shared(0) for _ in range(7)]
        def even(n): return not n or odd(n - 1)
        def odd(n): return even(n - 1)
        slow(), quick(), even(6)
        threading.Thread(target=slow).start()
        os.fork() or (even(2), os._exit(0))
        os.wait()
    """)
    body = Body(tmp_path / "prof.0")
    calls = body.tree("calls")
    assert calls["<module>", "slow", "shared", "leaf"] == 1
    assert calls["<module>", "quick", "<listcomp>", "shared", "leaf"] == 7
    assert calls[("<module>", *["even", "odd"] * 3, "even")] == 1
    assert body.tree("time")["<module>", "slow", "shared", "leaf", SLEEP] >= 0.05
    (child,) = tmp_path.glob("prof.0.pid*")
    assert [unit.flags for unit in Body(child).threads.values()] == [MAIN | WORKER]
    assert_stats_are_those_of_the_dicts(pc, tmp_path)
    assert "call paths" not in pc("prof.%d", "plain.prof", "--remove").stderr
    assert not list(tmp_path.glob("prof.*"))


def test_a_tree_beyond_its_budget_keeps_the_heavy_paths_and_exact_functions(python, pc, tmp_path):
    python.profile("""
        import sys, time
        def left(depth): depth and (left(depth - 1), right(depth - 1))
        def right(depth): depth and (left(depth - 1), right(depth - 1))
        def descend(depth): depth and descend(depth - 1)
        def early(): time.sleep(0.03)
        def late(): time.sleep(0.03)
        sys.setrecursionlimit(5000)
        early(), left(15), descend(3000), late()
    """)
    body = Body(tmp_path / "prof.0")
    assert 100 < len(body.nodes) <= 32_768
    times = body.tree("time")
    assert times["<module>", "early", SLEEP] >= 0.03 <= times["<module>", "late", SLEEP]
    outermost = python.stats()["left"].callers["<module>"][3]
    assert beneath(times, "left") == pytest.approx(outermost, abs=1e-9)
    assert_stats_are_those_of_the_dicts(pc, tmp_path)
    focused = json.loads(pc("tree", "--json", "--focus", "left", "prof.0").stdout)
    assert focused["total"] == pytest.approx(outermost) and not focused["estimated"]

    (tmp_path / "other").write_bytes(marshal.dumps({("a.py", 1, "f"): (1, 1, 2.0, 2.0, {})}))
    alone = json.loads(pc("tree", "--json", "prof.0").stdout)
    mixed = json.loads(pc("tree", "--json", "--min=0", "prof.0", "other").stdout)
    assert mixed["total"] == pytest.approx(alone["total"] + 2) and mixed["estimated"]
    assert min(node["self"] for node in mixed["nodes"]) >= 0


def test_running_and_blocked_time_by_path_thread_and_interval(python, pc, tmp_path):
    python.profile("""
        import threading, time
        def compute(seconds):
            end = time.thread_time() + seconds
            while time.thread_time() < end:
                sum(range(100))
        def rest(seconds): time.sleep(seconds)
        def load(): rest(0.05), compute(0.03)
        threading.Thread(target=threading.Event().wait, name="standby", daemon=True).start()
        loader = threading.Thread(target=load, name="loader")
        loader.start(), loader.join()
        for _ in range(20):
            compute(0.005), rest(0.005)
        held = bytearray(b"1") * 50_000_000
        rest(0.35)
    """)
    body = Body(tmp_path / "prof.0")
    assert [unit.flags for unit in body.threads.values()] == [MAIN, 0, 0]
    cpu, blocked, ready = (body.of_thread("MainThread", metric) for metric in CLOCKS)
    for path, time in body.of_thread("MainThread", "time").items():
        assert time == cpu.get(path, 0) + blocked.get(path, 0) + ready.get(path, 0)
    assert 0.09 < beneath(cpu, "compute") < 0.12 and beneath(cpu, "rest") < 0.02
    assert beneath(blocked, "rest") > 0.35 and beneath(blocked, "compute") < 0.05
    assert 0.025 < beneath(body.of_thread("loader", "cpu"), "compute") < 0.04
    assert not body.of_thread("standby", "blocked") and body.of_thread("standby", "idle")

    level, _, count = body.axis(body.row)
    course = [body.of_thread("MainThread", "time", interval) for interval in range(count)]
    whole = sum(body.of_thread("MainThread", "time").values())
    assert sum(sum(cells.values()) for cells in course) == pytest.approx(whole, abs=1e-4)
    asleep = [at for at, cells in enumerate(course) if beneath(cells, "rest") > Fraction("0.08")]
    computing = [at for at, cells in enumerate(course) if beneath(cells, "compute")]
    assert level == 8 and asleep[-1] > computing[-1]
    assert re.search(r"\b(5[5-9]|[6-9]\d)\.\d MiB", pc("memory", "prof.0").stdout)


def test_ended_threads_are_bounded_and_all_count(python, pc, tmp_path):
    python.profile("""
        import threading, time
        def work(seconds): time.sleep(seconds)
        for number in range(200):
            thread = threading.Thread(target=work, args=[0 if number else 0.3], name=f"t{number}")
            thread.start(), thread.join()
    """)
    body = Body(tmp_path / "prof.0")
    assert len(body.threads) < 140 and {"t0", "other threads"} < body.threads.keys()
    assert body.tree("calls")["_bootstrap", "_bootstrap_inner", "run", "work"] == 200
    assert_stats_are_those_of_the_dicts(pc, tmp_path)


STUCK = """\
import ctypes, threading
def wait():
    lock.acquire()
def hold_gil():
    print(flush=True)
    ctypes.PyDLL(None).getchar()
lock = threading.Lock()
lock.acquire()
threading.Thread(target=len, args=[""], name="ended").start()
threading.Thread(target=wait, name="waiter", daemon=True).start()
threading.Event().wait(0.02)
for _ in hold_gil():
    pass
"""


@pytest.mark.parametrize("version", to_try(*VERSIONS, *NEWEST))
def test_a_dump_that_is_not_final_says_where_each_thread_is(tmp_path, version):
    python = Python(tmp_path, interpreter(version))
    python.write(STUCK)
    command = [python.path, "-W", "ignore", "-m", "profconcat", "--every=0.05", "app.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    def has_waited():
        main = Body(dump).threads["MainThread"] if dump.exists() else None
        return (
            main and main.seen - main.since > 0.1e9 and Body(dump).stack("MainThread")[-1][1] == 6
        )

    dump = tmp_path / "prof.0"
    env = {**os.environ, **ENV, "PYTHON_TLBC": "0"}  # which a free-threaded Python needs for lines
    with subprocess.Popen(command, cwd=tmp_path, env=env, **pipes) as process:
        process.stdout.readline()
        until(has_waited)
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
    body = Body(dump)
    assert body.stack("MainThread") == [("<module>", 12), ("hold_gil", 6)]
    assert body.threads["MainThread"].flags == MAIN | BLOCKED
    assert body.stack("waiter")[-2:] == [
        ("wait", 3),
        ("<method 'acquire' of '_thread.lock' objects>", 0),
    ]
    assert body.threads["ended"].stack is None


def test_a_rank_in_mpi_names_its_peer_in_the_world_and_the_tag(python, tmp_path):
    python.write("""
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        backwards = world.Split(0, -world.rank)
        if world.rank == 0:
            backwards.recv(source=0, tag=7)
        elif world.rank == 1:
            world.Ssend(bytearray(1), 2, 9)
        world.Barrier()
    """)
    launcher = support.mpirun(3, "--bind-to", "none", limit=120)
    command = [*launcher, python.path, "-m", "profconcat", "--every=0.1", "app.py"]
    expected = [("recv", 6, 2, 7), ("Ssend", 8, 2, 9), ("Barrier", 9, -1, -1)]

    def place(path):
        body = Body(path)
        (*_, (_, line), (call, _)), main = (
            [(0, 0), *body.stack("MainThread")],
            body.threads["MainThread"],
        )
        return call.split("'")[1] if "'" in call else call, line, main.peer, main.tag

    env = {**os.environ, **support.MPI_ENV, **ENV}
    job = subprocess.Popen(command, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL)
    try:
        until(lambda: list(map(place, sorted(tmp_path.glob("prof.?")))) == expected)
    finally:
        end(job)


def test_a_cut_or_damaged_body_leaves_the_dict(python, pc, tmp_path):
    python.profile("def work(): pass\nwork()")
    head, body, tail = split(tmp_path / "prof.0")
    assert all(unit.stack is None for unit in Body(tmp_path / "prof.0").threads.values())
    start = head + b"\n#pcprof\t%d\n" % len(body)
    flipped = body[:100] + bytes([body[100] ^ 1]) + body[101:]
    for data, message in [
        (start + body[:50], "file ends in its call paths"),
        (start[:-2], "file ends in the size of its call paths"),
        (start + body, "file ends before its last line"),
        (start + flipped + tail, "its call paths are left out"),
        (head + b"\n#pcprof\tmany\n" + body + tail, "the size of its call paths is damaged"),
    ]:
        (tmp_path / "broken").write_bytes(data)
        done = pc("top", "broken", status=3)
        assert message in done.stderr and " work " in done.stdout
    (tmp_path / "broken").write_bytes(start + body[:-1])
    assert "file ends in its call paths" in pc("broken", "out.prof", status=3).stderr
    (tmp_path / "joined").write_bytes(head + tail + start + body + tail)  # the first has no body
    pc("joined", "out.pcprof"), pc("out.pcprof", "sum.prof")
    assert python.stats("sum.prof")["work"].calls == 2
