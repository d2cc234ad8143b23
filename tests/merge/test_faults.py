"""Whichever call fails, a merge is exact or says that it failed, and can then be run again."""

import gzip
import json
import marshal
import os
import random
import re
import shutil
import signal
from collections import Counter

import caliper_files
import callgrind_files
import chrome_traces
import dumps
import memray_captures
import perf_scripts
import pytest
import sessions
import tachyon_files
import vmprof_dumps
from compressions import lz4, zstd
from faults import (
    KINDS,
    Injector,
    injector_fixture,  # noqa: F401
)
from support import SANITIZED, run

CAUSES = {
    "allocation": "out of memory|Cannot allocate memory",
    "read": "Input/output error",
    "write": "No space left on device",
    "fsync": "Input/output error",
    "rename": "No space left on device",
    "open": "Too many open files in system",
    "unlink": "Input/output error",
    "lookup": "Stale file handle",
}
# A sanitized run costs several times as much, and leaks show without one.
ALLOCATION_STEP = 25 if SANITIZED and not os.environ.get("PROFCONCAT_EVERY_FAULT") else 1
READING = ("allocation", "read", "open", "lookup")
SOME_OR_ALL = [
    (["allocation"], 47) if SANITIZED else (READING, 7),
    pytest.param(READING, 1, marks=pytest.mark.soak),
]
HARMLESS = re.compile(r"\..*\.(lock|journal|tmp|origin)")


def stats(seed):
    main, work = ("a.py", 1, "main"), ("a.py", 2, f"work{seed % 2}")
    call = (2, 2, seed + 0.5, seed + 0.5)
    return marshal.dumps({main: (1, 1, 1.0, seed + 1.5, {}), work: (*call, {main: call})})


def origin(job, start, rank):
    fields = f"job={job} size=2 rank={rank} host=n pid=9 start={start} seconds=1 final=1"
    return f"#profconcat/1 {fields}\n".encode()


def contents(folder):
    """The link that names a lock's owner leads to no file."""
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".owner"}


def visible(files):
    return {name: files[name] for name in files if not HARMLESS.fullmatch(name)}


class Trial:
    """A command, the files that it starts from, and what it makes of them if nothing fails."""

    def __init__(self, tmp_path):
        self.start, self.folder = tmp_path / "start", tmp_path / "work"
        self.start.mkdir()
        self.injector = Injector(tmp_path / "orders")

    def give(self, files):
        for name, content in files.items():
            (self.start / name).write_bytes(content)

    def prepare(self, command):
        run(*command.split(), cwd=self.start)

    def rehearse(self, command, status=0):
        self.words, self.status = command.split(), status
        self.before = contents(self.start)
        self.reset()
        if not SANITIZED:
            self.injector.audit()
        self.run(status=status, env=self.injector.env)
        self.after, self.blocks_left = contents(self.folder), self.injector.blocks_left
        self.reset()

    def reset(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self.start, self.folder, symlinks=True)

    def run(self, **options):
        return run(*self.words, cwd=self.folder, **options)

    def check(self, kind):
        """Runs the command with the ordered fault. True if that failed and left no trace."""
        done = self.run(env=self.injector.env, status=None)
        assert self.injector.blocks_left == self.blocks_left, f"a leak after: {done.stderr}"
        now = contents(self.folder)
        said = re.search(f"(error|warning): .*({CAUSES[kind]})", done.stderr)
        if done.returncode == 1:
            assert said and "error: " in done.stderr, done.stderr
            kept = re.search(r"kept as \S*/(\.(\S+)\.old)", done.stderr)  # and cannot be put back
            back = {kept[2] if kept and name == kept[1] else name: now[name] for name in now}
            assert visible(back) == visible(self.before), done.stderr
            if now == self.before:  # so to run it again is the rehearsal
                return True
        elif visible(now).items() >= visible(self.after).items():
            assert done.returncode == self.status, done.stderr
        else:
            goes_on = kind in READING[1:] and not {"--append", "--remove"} & {*self.words}
            assert said and goes_on and done.returncode == 3, done.stderr
        has_journal = any(name.endswith(".journal") for name in now.keys() - self.after.keys())
        if done.returncode == 1 or visible(now) != visible(self.after) or has_journal:
            assert said, done.stderr
            self.run(status=None)
            assert visible(contents(self.folder)) == visible(self.after), done.stderr
        self.reset()
        return False

    def sweep(self, kinds=KINDS, step=ALLOCATION_STEP):
        for kind in kinds:
            is_many = kind == "allocation"
            for nth in self.injector.each_fault(kind, step=step if is_many else 1):
                try:
                    has_failed = self.check(kind)
                    # Once a lack of memory has ended the run, little depends on whether it lasts.
                    if self.injector.faults and not (is_many and has_failed and nth % 8 != 1):
                        self.injector.fail(kind, nth, lasting=True)
                        self.check(kind)
                except AssertionError as error:
                    raise AssertionError(f"{kind} {nth}") from error


@pytest.fixture
def trial(tmp_path):
    return Trial(tmp_path)


def test_every_format_is_read(trial):
    capture = memray_captures.Capture()
    capture.push(capture.code("main"))
    capture.event(6, 4096, 100)
    capture.sample(1000, 10)
    capture.save(trial.start / "prof.3")
    trial.give(
        {
            "prof.0": gzip.compress(stats(0)),
            "prof.1": b"main;work 5\nmain 2\n",
            "prof.2": vmprof_dumps.Dump().of([[1, 2]], {1: "py:f:1:a.py", 2: "py:g:2:a.py"}),
            "prof.4": json.dumps(sessions.session(sessions.random_records(1, 3))).encode(),
        }
    )
    trial.prepare("prof.1 -o a.pb.gz -o b.speedscope.json")
    trial.rehearse("--threads 1 prof.%d a.pb.gz b.speedscope.json -o out.pcprof")
    trial.sweep(READING)


def test_chrome_traces_are_read(trial):
    call, half, kernel = chrome_traces.call, chrome_traces.half, chrome_traces.kernel
    events = [call("f", 0, 500), chrome_traces.launch(1, 1), kernel("k", 2, 1, 1)]
    events += [half("B", 0, "gloo:send", cat="cpu_op", tid="io"), half("E", 400, tid="io")]
    late = chrome_traces.trace(*events, rank=1, late=True, host_name="n")
    trial.give({"prof.0": late.encode()})
    trial.rehearse("--threads 1 prof.0 -o out.folded")
    trial.sweep(["allocation"])


def test_perf_tachyon_callgrind_and_caliper_are_read(trial):
    ranks = caliper_files.File(5).add("a,b c", inclusive=2, rank=3).add("a", inclusive=1, rank=4)
    inlined = perf_scripts.sample("main f").replace("1101 f+0x1 (/srv/app)", "1100 f (inlined)")
    trial.give(
        {
            "prof.0": (inlined + perf_scripts.sample("[unknown]", time=900)).encode(),
            "prof.1": tachyon_files.simple().data(zstd),
            "prof.2": callgrind_files.SIMPLE.encode(),
            "ranks.cali": ranks.data(),
        }
    )
    trial.rehearse("--threads 1 --split-threads prof.%d ranks.cali -o out.pcprof")
    trial.sweep(["allocation", "read"])


def test_every_compression_is_read(trial):
    trial.give({"prof.0": zstd(b"main 1\n", "--long=31") * 2, "prof.1": lz4(zstd(b"main;f 4\n"))})
    trial.rehearse("--threads 1 prof.%d -o out.folded")
    assert trial.after["out.folded"] == b"main 2\nmain;f 4\n"
    trial.sweep(["allocation", "read"])


@pytest.mark.parametrize("outputs", ["prof folded pb.gz speedscope.json pyisession svg", "html"])
def test_every_format_is_written(trial, outputs):
    names = [f"out.{extension}" for extension in outputs.split()]
    trial.give({"prof.0": b"main;work 5\n", names[0]: b"older"})
    trial.rehearse("prof.%d -o " + " -o ".join(names))
    trial.sweep(["allocation", "write"])


@pytest.mark.parametrize("output", ["out.prof", "out.pcprof"])
@pytest.mark.parametrize("options", ["", "--append", "--remove", "--append --remove"])
def test_merge_append_and_remove(trial, options, output):
    trial.give(
        {"old": stats(9), "prof.0": stats(0), "prof.1": gzip.compress(stats(1)), "1": stats(1)}
    )
    trial.prepare(f"old -o {output}")
    trial.rehearse(f"--threads 2 {options} prof.* {output}")
    summed = ["prof.0", "1", *["old"] * ("--append" in options)]
    (trial.folder / "sum").write_bytes(trial.after[output])
    run("sum", "check", cwd=trial.folder)
    dumps.assert_merged(trial.folder / "check", [trial.start / name for name in summed])
    trial.reset()
    trial.sweep([kind for kind in KINDS if options or kind not in ("fsync", "unlink")])


@pytest.mark.parametrize(("nth", "status", "first"), [(2, 1, b"main 4\n"), (3, 3, b"main 5\n")])
def test_an_append_asks_for_a_retry_only_while_no_output_is_replaced(trial, nth, status, first):
    trial.give({"prof.0": b"main 1\n", "a.folded": b"main 4\n", "b.folded": b"main 4\n"})
    trial.rehearse("--append prof.0 -o a.folded -o b.folded")
    trial.injector.fail("rename", nth)  # each output's side file comes before it
    done = trial.run(env=trial.injector.env, status=status)
    assert ("a.folded is written" in done.stderr) == (status == 3)
    assert visible(contents(trial.folder)) == {**trial.before, "a.folded": first}


def test_what_is_left_out_stays_out(trial):
    trial.give({f"prof.{rank}": stats(rank) + b"\n" + origin("new", 2000, rank) for rank in (0, 1)})
    trial.prepare("prof.%d -o prof.all")
    trial.give({"prof.2": b"main 1\n", ".prof.2.origin": origin("old", 1000, 2)})
    trial.rehearse("--threads 1 --append --remove prof.* out.prof", status=3)
    assert sorted(visible(trial.after)) == ["out.prof", "prof.2", "prof.all"]
    trial.sweep(READING)


@pytest.mark.parametrize(("kinds", "step"), SOME_OR_ALL)
def test_no_fault_makes_a_file_count_twice(trial, kinds, step):
    """A directory with two jobs, two versions of a dump, a copy and an earlier merge."""
    trial.give({f"prof.{rank}": stats(rank) + b"\n" + origin("new", 2000, rank) for rank in (0, 1)})
    trial.prepare("prof.%d -o all.pcprof")
    earlier = origin("new", 2000, 0).replace(b"seconds=1 final=1", b"seconds=0.5 final=0")
    trial.give(
        {
            "prof.0.pid9": stats(5) + b"\n" + earlier,
            "prof.1.gz": gzip.compress((trial.start / "prof.1").read_bytes()),
            "prof.2": stats(7) + b"\n" + origin("old", 1000, 1),
        }
    )
    trial.rehearse("--threads 1 --explain --append . -o out.prof", status=3)
    (trial.folder / "sum").write_bytes(trial.after["out.prof"])
    dumps.assert_merged(trial.folder / "sum", [trial.start / "prof.0", trial.start / "prof.1"])
    trial.reset()
    trial.sweep(kinds, step)


@pytest.mark.parametrize(("kinds", "step"), SOME_OR_ALL)
def test_no_fault_makes_a_file_without_an_origin_count_twice(trial, kinds, step):
    trial.give({"prof.0": b"main;f 1\n", "prof.1": b"main;g 2\n"})
    trial.give({"prof.1.gz": gzip.compress(b"main;g 2\n"), "sum.folded": b"main;f 1\nmain;g 2\n"})
    trial.rehearse("--threads 1 --explain --append . -o out.folded")
    assert trial.after["out.folded"] == b"main;f 1\nmain;g 2\n"
    trial.sweep(kinds, step)


@pytest.mark.parametrize(
    "command",
    [
        "prof.0 prof.1",
        "prof.0 -o prof.1",
        "prof.%d -o prof.1",
        "prof.%d -o link",
        "prof.0 rank.0 -o rank.0",
        "prof.0 -o rank.%d",
        "--remove prof.0 -o rank.%d",
        "flame prof.0 prof.1 -o link",
    ],
)
def test_no_fault_lets_a_file_be_overwritten(trial, command):
    trial.give({"prof.0": stats(0), "prof.1": stats(1), "rank.0": stats(2)})
    (trial.start / "link").symlink_to("prof.1")
    trial.rehearse(command, status=2)
    for kind in ("open", "lookup"):
        for lasting in (False, True):
            for nth in trial.injector.each_fault(kind, lasting=lasting):
                done = trial.run(env=trial.injector.env, status=None)
                assert done.returncode in (1, 2), (kind, nth, done.stderr)
                assert visible(contents(trial.folder)) == trial.before, (kind, nth)


def test_an_output_among_the_inputs_is_never_added_to_itself(trial):
    trial.give({"old": b"main 4\n", "a.folded": b"main 1\n", "b.folded": b"main;f 2\n"})
    trial.prepare("old -o sum.folded")
    trial.rehearse("--threads 1 --append --remove *.folded sum.folded")
    assert visible(trial.after) == {"old": b"main 4\n", "sum.folded": b"main 5\nmain;f 2\n"}
    trial.sweep(["open", "lookup"])


def test_a_partial_file_never_replaces_one_that_was_set_aside(trial):
    trial.give({"prof.0": gzip.compress(b"main 1\n" * 9)[:-4], ".prof.0.partial": b"older"})
    trial.rehearse("--threads 1 --append --remove prof.%d out.folded", status=3)
    assert trial.after[".prof.0.partial"] == b"older"
    for nth in trial.injector.each_fault("lookup"):
        trial.run(env=trial.injector.env, status=None)
        trial.run(status=None)
        assert visible(contents(trial.folder)) == visible(trial.after), nth
        trial.reset()


def test_no_fault_hides_a_folder_or_swaps_an_input(pc, injector, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "node1").symlink_to("elsewhere")
    (tmp_path / "node2").mkdir()
    names = ["node1/p", "node2/p", "a[1]", "b ", "a1", "b"]
    for bit, name in enumerate(names):
        (tmp_path / name).write_text(f"main {1 << bit}\n")
    (tmp_path / "list").write_text("b \n")
    for nth in injector.each_fault("lookup"):
        done = pc("total", "node*/p", "a[1]", "@list", env=injector.env, status=None)
        if done.returncode:
            assert CAUSES["lookup"] in done.stderr, nth
        assert done.returncode or done.stdout == "15\n", nth
        assert int(done.stdout or 0) <= 15, nth


def test_a_missing_rank_is_never_overlooked(trial):
    trial.give({"prof.0": b"main 1\n", "prof.2": b"main;f 1\n", "list": b"prof.%d\n"})
    trial.prepare("prof.0 -o out.folded")
    trial.rehearse("--threads 1 --append --expect-ranks 3 @list out.folded", status=3)
    trial.sweep(READING)


def test_outputs_for_each_rank_are_completed_by_a_second_run(trial):
    trial.give({"prof.0": stats(0), "prof.1": stats(1)})
    trial.prepare("prof.0 -o rank.1")
    trial.rehearse("--threads 1 --append --remove prof.%d rank.%d")
    for kind in KINDS:
        for nth in trial.injector.each_fault(
            kind, step=3 * ALLOCATION_STEP if kind == "allocation" else 1
        ):
            assert trial.run(env=trial.injector.env, status=None).returncode in (0, 1), (kind, nth)
            assert trial.injector.blocks_left == trial.blocks_left, (kind, nth)
            trial.run(status=None)
            assert visible(contents(trial.folder)) == trial.after, (kind, nth)
            trial.reset()


def test_an_append_for_each_rank_asks_for_a_retry_only_while_none_is_written(trial):
    trial.give({f"{name}.{rank}": stats(rank) for name in ("prof", "rank") for rank in range(2)})
    trial.rehearse("--threads 1 --append prof.%d rank.%d")
    statuses = set()
    for kind in KINDS:
        if kind == "unlink":
            continue
        for nth in trial.injector.each_fault(
            kind, step=3 * ALLOCATION_STEP if kind == "allocation" else 1
        ):
            done = trial.run(env=trial.injector.env, status=None)
            statuses.add(done.returncode)
            assert trial.injector.blocks_left == trial.blocks_left, (kind, nth)
            now = visible(contents(trial.folder))
            assert (done.returncode == 1) == (now == trial.before), (kind, nth, done.stderr)
            if rest := re.search(r"(--ranks \S+) finishes the", done.stderr):
                run(*rest[1].split(), *trial.words, cwd=trial.folder)
            if done.returncode != 1 and "may be written" not in done.stderr:
                assert visible(contents(trial.folder)) == trial.after, (kind, nth, done.stderr)
            trial.reset()
    assert statuses == {0, 1, 3}


def test_the_temporary_file_of_the_rank_store(trial, monkeypatch):
    monkeypatch.setenv("PROFCONCAT_STORE_MB", "0")
    monkeypatch.setenv("PROFCONCAT_TMPDIR", ".")
    trial.give({"old": stats(9), "prof.0": stats(0), "prof.1": stats(1)})
    trial.prepare("old -o out.pcprof")
    trial.rehearse("--threads 1 --per-rank all --append --remove prof.* out.pcprof")
    trial.sweep(["allocation", "read", "write", "open"])


def phase_of_kill(before, now):
    inputs, left = ({name for name in files if name[:4] == "prof"} for files in (before, now))
    if now.get("out") != before.get("out"):
        return "ending" if not left else "published" if left == inputs else "removing"
    if now.get(".out.journal") != before.get(".out.journal"):
        return "journalled"
    if left != inputs:
        return "recovering"
    return "writing" if ".out.tmp" in now.keys() - before.keys() else "reading"


@pytest.mark.parametrize(
    ("kills", "phases_hit"), [(12, 1), pytest.param(200, 7, marks=pytest.mark.soak)]
)
@pytest.mark.parametrize("form", ["pstats", "pcprof"])
def test_random_kills_neither_lose_nor_double(tmp_path, monkeypatch, form, kills, phases_hit):
    """Kills also hit the runs that clear up after a kill, and new dumps take the names of old."""
    rng = random.Random(1)
    injector = Injector(tmp_path / "orders")
    folder = tmp_path / "job"
    monkeypatch.setenv("PROFCONCAT_STORE_MB", "0")
    words = ["--threads", "2", "--append", "--remove", "--format", form, "prof.%d", "out"]
    calls = {"read": 30, "open": 20, "write": 2, "fsync": 6, "rename": 2, "unlink": 11}
    phases = Counter()
    made = {}  # the one function of each dump, and that dump's file

    def merged():
        if not (folder / "out").exists():
            return set()
        run("--force", folder / "out", "-o", tmp_path / "seen.prof")
        found = dumps.load(tmp_path / "seen.prof")
        assert all(row[:4] == (1, 1, 1.0, 1.0) for row in found.values()), "counted twice"
        return {name for _, _, name in found}

    for turn in range(2000):
        for path in (folder / f"prof.{rank}" for rank in range(6)):
            if not path.exists():
                name = f"f{len(made)}"
                made[name] = dumps.write(path, dumps.flat_stats(**{name: 1.0}))
        before = contents(folder)
        kind = rng.choice([*calls])
        injector.kill(
            [kind], rng.randint(1, calls[kind]), delay=rng.choice([0, rng.random() / 3000])
        )
        done = run(*words, cwd=folder, env=injector.env, status=None)
        assert done.returncode in (0, -signal.SIGKILL), done.stderr
        if done.returncode:
            phases[phase_of_kill(before, contents(folder))] += 1
        for name in made.keys() - merged():
            assert dumps.load(made[name]) == dumps.flat_stats(**{name: 1.0}), "lost"
        is_last = phases.total() >= kills and len(phases) >= phases_hit
        if is_last or turn % 3 == 0:
            run(*words, cwd=folder, status=None)
            assert merged() == made.keys() and os.listdir(folder) == ["out"]
        if is_last:
            return
    pytest.fail(f"the kills hit only {phases}")
