"""Blocked and ready time, intervals, threads, memory and current stacks in native dumps.

A busy machine only adds ready time, so these tests bound what it cannot change."""

import os
import signal
import subprocess
import time
from collections import Counter

import native
import pcprof
import pytest
import reports
from daemons import until
from native import build_fixture, files, stacks, under  # noqa: F401
from support import BINARY, MPI_ENV, execute, mpirun

MAIN, WORKER, BLOCKED = 1, 2, 4
STATES = "cpu", "blocked", "ready"


@pytest.fixture
def program(build):
    return build("mpicc", "times.c", "-fno-optimize-sibling-calls", *native.WITH_REGIONS)


class Dump:
    def __init__(self, path):
        self.profile = pcprof.Profile(path)
        [self.row] = self.profile.rows
        self.units = self.profile.units(self.row)
        [self.main] = [i for i, unit in enumerate(self.units) if unit.flags & MAIN]

    def values(self, metric, unit, interval=None):
        if metric not in self.profile.metrics:
            return {}
        return self.profile.own(self.row, metric, unit, interval)

    def seconds(self, metric, unit, function=None, interval=None):
        found = self.values(metric, unit, interval).items()
        return sum(value for path, value in found if function is None or function in path)

    def total(self, metric):
        return sum(self.profile.tree(metric).values())

    def by_interval(self, metric, unit, function=None):
        _, _, count = self.profile.axis(self.row)
        return [self.seconds(metric, unit, function, at) for at in range(count)]

    def stack(self, unit):
        """(name, running line) from the outside in."""
        table = [None, *pcprof.rows(self.profile.body["nodes"], "uu")]
        node, frames = self.units[unit].stack, []
        while node:
            gap, frame = table[node]
            _, line, name = self.profile.frames[frame]
            frames.insert(0, (name, line))
            node -= 1 + gap
        return frames

    def seconds_there(self, unit):
        return (self.units[unit].seen - self.units[unit].since) / 1e9


def lines_marked(mark):
    lines = (native.SOURCES / "times.c").read_text().splitlines()
    return [number for number, line in enumerate(lines, 1) if f"/* line: {mark} */" in line]


def middle(values):
    """The mean index, weighted by the values."""
    return sum(at * value for at, value in enumerate(values)) / sum(values)


@pytest.mark.parametrize("every", ["0", "0.15"])
def test_blocked_time_has_its_place_and_its_interval(pc, program, tmp_path, every):
    assert pc("run", "--every", every, program, "blocks", np=2).stderr == ""
    waiter, sleeper = Dump(tmp_path / "prof.0"), Dump(tmp_path / "prof.1")
    blocked = stacks(pc, "blocked", "prof.1")
    assert under(blocked, "nap") == pytest.approx(0.6, abs=0.25)
    assert under(blocked, "await_file") == pytest.approx(0.4, abs=0.25)
    assert under(blocked, "compute") < 0.1 and under(stacks(pc, "time", "prof.1"), "nap") < 0.05
    phases = [("blocked", "nap"), ("cpu", "compute"), ("blocked", "await_file")]
    moments = [middle(sleeper.by_interval(metric, sleeper.main, name)) for metric, name in phases]
    assert moments == sorted(moments)
    assert sleeper.profile.axis(sleeper.row)[0] == 8  # 0.1 s

    pc("prof.%d", "-o", "job.pcprof")
    for inputs in "prof.%d", "job.pcprof":
        calls = stacks(pc, "calls", "--split-threads", inputs)
        assert calls["thread 1;main;blocks;MPI_Barrier"] == 2

    waited = waiter.seconds("time", waiter.main, "MPI_Barrier")
    states = sum(waiter.seconds(state, waiter.main, "MPI_Barrier") for state in STATES)
    assert waited > 1 and states == pytest.approx(waited, rel=0.1)

    for dump in waiter, sleeper:
        assert all(unit.stack is None for unit in dump.units)
        for metric in "time", *STATES:
            by_unit = [dump.seconds(metric, unit) for unit in range(len(dump.units))]
            assert sum(by_unit) == dump.total(metric)
            assert sum(dump.by_interval(metric, dump.main)) == by_unit[dump.main]
        helpers = set(range(len(dump.units))) - {dump.main}
        assert helpers and all(dump.seconds("idle", unit) > 0.5 for unit in helpers)
        assert dump.total("blocked") == dump.seconds("blocked", dump.main)


def test_threads_and_workers_that_share_a_core_are_apart_and_ready(pc, program, tmp_path):
    pc("run", program, "share_a_core")
    own, child = (Dump(tmp_path / name) for name in files(tmp_path))
    by_name = {unit.name: i for i, unit in enumerate(own.units)}
    for name, seconds in ("heavy", 0.3), ("light", 0.15):
        assert own.seconds("cpu", by_name[name]) == pytest.approx(seconds, abs=0.03)
        assert own.seconds("blocked", by_name[name]) < own.seconds("ready", by_name[name]) / 2
    assert own.seconds("ready", by_name["heavy"], "work_as") > 0.1
    assert own.seconds("blocked", own.main, "share_a_core") > 0.3
    assert [unit.flags for unit in own.units] == [MAIN, 0, 0]
    assert [unit.flags for unit in child.units] == [MAIN | WORKER]
    assert child.units[0].process != own.units[0].process
    assert child.seconds("cpu", child.main) == pytest.approx(0.2, abs=0.03)

    assert pc("prof.%d", "-o", "job.pcprof").stderr.count("warning") == 0
    pc("--split-threads", "prof.%d", "-o", "split.pcprof")
    split = stacks(pc, "cpu", "--split-threads", "prof.%d")
    assert split == stacks(pc, "cpu", "--split-threads", "job.pcprof")
    assert split == stacks(pc, "cpu", "--split-threads", "split.pcprof")
    assert split.total() == pytest.approx(stacks(pc, "cpu").total())
    for frame, seconds in ("2: heavy", 0.3), ("3: light", 0.15), ("1: worker 1", 0.2):
        assert under(split, f"thread {frame}") == pytest.approx(seconds, abs=0.03)


def test_threads_without_end_share_units_and_lose_no_time(pc, program, tmp_path):
    pc("run", program, "many_threads")
    assert len(Dump(tmp_path / "prof.0").units) == 64
    assert 0.2 <= under(stacks(pc, "cpu"), "work_briefly") < 0.6


def test_a_script_is_idle_and_leaves_memory_to_its_program(pc, program):
    pc("run", "sh", "-c", f"'{program}' grows; exit 0")
    blocked = stacks(pc, "blocked")
    assert under(blocked, "nap") > 0.6 and blocked.total() < 1.5 * under(blocked, "nap")
    memory = reports.ask(pc, "memory", "prof.%d")
    growth = [kib - memory["max"][0] for kib in memory["max"]]
    grown = [seconds for seconds, kib in zip(memory["seconds"], growth) if kib > 60 * 1024]
    assert max(growth) < 96 * 1024 and grown[0] > 0.25


def test_regions_alone_tell_running_from_blocked(program, tmp_path):
    execute([program, "with_regions"], cwd=tmp_path)
    dump = Dump(tmp_path / "prof.0")
    assert dump.seconds("blocked", dump.main, "load") == pytest.approx(0.4, abs=0.15)
    assert dump.seconds("cpu", dump.main, "solve") > dump.seconds("cpu", dump.main, "load")
    load, solve = (dump.by_interval("time", dump.main, name) for name in ("load", "solve"))
    assert middle(load) < middle(solve) and sum(load) >= 0.4


def test_each_rank_of_a_hung_job_tells_where_it_is(program, tmp_path):
    places = [("receive", "MPI_Recv"), ("lock_twice",), ("spin",)]

    def stuck_dumps():
        if len(files(tmp_path)) < 3:
            return None
        dumps = [Dump(tmp_path / f"prof.{rank}") for rank in range(3)]
        for dump, names in zip(dumps, places):
            is_there = set(names) <= dict(dump.stack(dump.main)).keys()
            if not is_there or dump.seconds_there(dump.main) < 0.5:
                return None
        return dumps

    command = [*mpirun(3, limit=120), BINARY, "run", "--every", "0.2", program, "hangs"]
    started = time.monotonic()
    with subprocess.Popen(command, cwd=tmp_path, env={**os.environ, **MPI_ENV}) as job:
        try:
            receiver, locker, spinner = dumps = until(stuck_dumps, seconds=90, pause=0.1)
        finally:
            job.terminate()
    assert all(dump.seconds_there(dump.main) < time.monotonic() - started for dump in dumps)
    assert receiver.stack(receiver.main)[1:] == [
        ("hangs", *lines_marked("hangs")),
        ("receive", *lines_marked("receive")),
        ("MPI_Recv", 0),
    ]
    assert [dict(locker.stack(locker.main))["lock_twice"]] == lines_marked("lock")
    assert dict(spinner.stack(spinner.main))["spin"] in lines_marked("spin")
    units = [dump.units[dump.main] for dump in dumps]
    assert [(unit.peer, unit.tag) for unit in units] == [(2, 77), (-1, -1), (-1, -1)]
    assert [bool(unit.flags & BLOCKED) for unit in units] == [False, True, False]


def test_the_dump_at_a_signal_has_the_place_from_before_it(program, tmp_path):
    def is_locked():
        if not files(tmp_path):
            return False
        dump = Dump(tmp_path / "prof.0")
        return "lock_twice" in dict(dump.stack(dump.main)) and dump.seconds_there(dump.main) > 0.3

    command = [BINARY, "run", "--every", "0.1", program, "deadlocks"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        try:
            until(is_locked)
            signalled = time.time_ns()
        finally:
            process.send_signal(signal.SIGTERM)
    dump = Dump(tmp_path / "prof.0")
    assert dump.units[dump.main].seen > signalled - 10**7 and is_locked()


def test_the_dump_at_an_abort_has_its_place(pc, build, tmp_path):
    pc("run", "--every=0", build("cc", "serial.c"), "asserts", status=-signal.SIGABRT)
    dump = Dump(tmp_path / "prof.0")
    assert list(dict(dump.stack(dump.main))) == ["main", "asserts"]


def test_a_day_keeps_its_sums_in_a_bounded_dump(pc, build, tmp_path):
    day = build("mpicc", "day.c", "-rdynamic", *native.WITH_REGIONS)
    pc("run", "--every=0", day, "8", np=1)
    dump = Dump(tmp_path / "prof.0")
    level, _, count = dump.profile.axis(dump.row)
    assert 128 < count <= 256 and count * (390625 << level) / 1e9 == pytest.approx(86400, rel=0.02)
    cells, timed = Counter(), 0
    for part in pcprof.slices_of(dump.row["block"]):
        if part.interval is not None and dump.profile.metrics[part.metric] == "time":
            cells[part.interval] += len(part.cells)
            timed += sum(part.cells.values())
    assert max(cells.values()) <= 48 + 3 * len(dump.units)
    assert timed == dump.total("time") * 10**18
    assert under(stacks(pc, "calls"), "MPI_Barrier") == 8 * 2 * 256


def test_a_dump_says_how_long_its_stacks_really_stand_for(pc, build, tmp_path):
    """No kernel sends 10,000 signals a second from a timer of CPU time."""
    pc("run", "--rate=10000", build("cc", "serial.c"), "work")
    dump = pcprof.Profile(tmp_path / "prof.0")
    assert dump.fact(dump.rows[0], "period") == 10**14
    assert dump.fact(dump.rows[0], "actual_period") > 5 * 10**14
