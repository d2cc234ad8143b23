"""pyinstrument sessions, with pyinstrument itself as producer, consumer and oracle."""

import functools
import gzip
import json
import marshal
import re
import sys
from collections import Counter

import dumps
import pytest
import support
from pyinstrument.session import Session
from sessions import close_to, frame, merged, parse_folded, random_records, save, session, thread

PROGRAM = """
import asyncio, json, time

class Grid:
    def relax(self):
        until = time.time() + 0.03
        while time.time() < until:
            json.dumps(list(range(100)), indent=1)

def hidden():
    __tracebackhide__ = True
    Grid().relax()

async def résidu():
    hidden()
    await asyncio.sleep(0.03)

async def main():
    with Profiler() as profiler:
        await résidu()
    profiler.last_session.save(sys.argv[1])

import sys
from pyinstrument import Profiler
asyncio.run(main())
"""


def combined(paths):
    return functools.reduce(Session.combine, map(Session.load, paths))


def amounts(loaded):
    """From pyinstrument's own tree: the time of each call path, and of each attribute on it."""
    found = Counter()
    waiting = [((), loaded.root_frame(trim_stem=False))]
    while waiting:
        path, node = waiting.pop()
        if node.identifier != "[root]":
            path += (node.function if node.file_path == "<thread>" else node.identifier,)
            found[path, None] += node.time
            for attribute, time in node.attributes.items():
                if attribute[0] in "clh" and attribute != "lNone":
                    found[path, attribute] += time
        waiting += [(path, child) for child in node.children]
    return {key: time for key, time in found.items() if time}


def assert_combined(output, inputs):
    ours, theirs = Session.load(output), combined(inputs)
    assert amounts(ours) == close_to(amounts(theirs))
    for field in ("start_time", "min_interval", "max_interval", "sample_count"):
        assert getattr(ours, field) == getattr(theirs, field), field
    assert (ours.duration, ours.cpu_time) == pytest.approx((theirs.duration, theirs.cpu_time))
    assert ours.target_description == theirs.target_description
    assert sorted(ours.sys_path) == sorted(set(theirs.sys_path))
    assert sorted(ours.sys_prefixes) == sorted(set(theirs.sys_prefixes))


def show(path, *options, env=None):
    command = [sys.executable, "-m", "pyinstrument", "--load", path, *options]
    return support.execute(command, env={"XDG_DATA_HOME": str(path.parent), **(env or {})}).stdout


def function(text):
    return re.split("[\0\1]", text)[0]


def self_times(records):
    stacks = Counter()
    for stack, time in records:
        stacks[";".join(map(function, stack))] += time
    return stacks


@pytest.fixture
def job(tmp_path):
    return [
        save(
            tmp_path / f"rank.{rank}",
            session(
                random_records(rank),
                start_time=1700000000.25 + (rank + 2) % 4,
                duration=rank + 0.1,
                cpu_time=rank / 3 or None,
                min_interval=0.001 * (rank + 1),
                max_interval=0.002 * (rank + 1),
                target_description=f"rank {rank}",
                sys_path=["/app", f"/extra{rank}"],
                sys_prefixes=[f"/env{rank % 2}"],
            ),
        )
        for rank in range(4)
    ]


@pytest.mark.parametrize("name", ["rank0", "rank1", "rank2", "rank3", "cli", "strict", "v4.6.2"])
def test_corpus_stacks(corpus, name):
    folder = corpus / "pyinstrument"
    expected = parse_folded((folder / "expected" / f"{name}.folded").read_text())
    ours = merged(folder / f"{name}.pyisession", frames="full")
    assert ours == close_to(expected)


def test_corpus_ranks_become_one_tree(pc, corpus, tmp_path):
    folder = corpus / "pyinstrument"
    pattern = folder / "rank%d.pyisession"
    expected = parse_folded((folder / "expected" / "combined.folded").read_text())
    assert merged(pattern, frames="full") == close_to(expected)
    pc(pattern, "all.pyisession")
    assert_combined(tmp_path / "all.pyisession", sorted(folder.glob("rank?.pyisession")))
    totals = json.loads((folder / "expected" / "combined.totals.json").read_text())
    ours = Session.load(tmp_path / "all.pyisession")
    assert ours.sys_path == totals["sys_path"]
    assert ours.start_call_stack[1:] == [f.split("\1")[0] for f in totals["start_call_stack"][1:]]


@pytest.mark.parametrize("name", ["rank3", "cli"])
def test_corpus_session_is_shown_as_before(pc, corpus, tmp_path, name):
    folder = corpus / "pyinstrument"
    pc("--keep-arguments", folder / f"{name}.pyisession", "out.pyisession")

    def rounded(text):
        text = re.sub(r'"group_id": "[^"]*"', '"group_id": null', text)  # random in each run
        return json.loads(text, parse_float=lambda number: round(float(number), 5))

    expected = rounded((folder / "expected" / f"{name}.default.json").read_text())
    assert rounded(show(tmp_path / "out.pyisession", "-r", "json")) == expected


def test_corpus_session_of_release_4_becomes_loadable(pc, corpus, tmp_path):
    pc(corpus / "pyinstrument" / "v4.6.2.pyisession", "out.pyisession")
    assert "relax" in show(tmp_path / "out.pyisession")


def test_fresh_sessions(pc, tmp_path):
    (tmp_path / "app.py").write_text(PROGRAM)
    paths = [tmp_path / f"run.{rank}" for rank in range(2)]
    for path in paths:
        support.execute([sys.executable, "app.py", path], cwd=tmp_path)
    output = tmp_path / "out.pyisession"
    pc("run.%d", output)
    assert_combined(output, paths)
    text = show(output)
    assert "Grid.relax" in text and "[await]" in text and "résidu" in text
    assert "hidden  app.py" not in text and "[root]" not in text and "MainThread" not in text
    assert "hidden  app.py" in show(output, "--show-all")
    for renderer in ("html", "speedscope"):
        assert "relax" in show(output, "-r", renderer, "-o", "/dev/stdout")


def test_totals_and_marks_combine_as_in_pyinstrument(pc, job, tmp_path):
    pc("rank.%d", "out.pyisession")
    assert_combined(tmp_path / "out.pyisession", job)


def test_every_way_to_the_output_gives_the_same_bytes(pc, job, tmp_path):
    pc("rank.%d", "-o", "direct.pyisession", "-o", "all.pcprof")
    pc("all.pcprof", "native.pyisession")
    pc("direct.pyisession", "again.pyisession")
    pc("rank.%d", "mpi.pyisession", np=3)
    pc("rank.%d", "appended.pyisession", "--ranks", "0-1")
    pc("rank.%d", "appended.pyisession", "--ranks", "2-3", "--append")
    direct = (tmp_path / "direct.pyisession").read_text()
    for name in ("native", "mpi"):
        assert (tmp_path / f"{name}.pyisession").read_text() == direct, name
    for name in ("again", "appended"):
        path = tmp_path / f"{name}.pyisession"
        assert_combined(path, job)
        assert (
            path.read_text().partition("frame_records")[2] == direct.partition("frame_records")[2]
        )


def test_sample_counts_survive_the_output(pc, job):
    pc("rank.%d", "out.pyisession")
    records = [record for path in job for record in Session.load(path).frame_records]
    counts = self_times([stack, 1] for stack, _ in records)
    for source in ("rank.%d", "out.pyisession"):
        assert merged(job[0].parent / source, "--metric", "samples", scale=1) == counts


def test_an_earlier_merge_among_the_dumps_is_not_counted_twice(pc, job, tmp_path):
    pc(tmp_path, "all.pyisession")
    assert merged(tmp_path) == merged(*job)


def test_timeline_keeps_each_ranks_order(pc, job, tmp_path):
    pc("rank.%d", "all.pcprof", "--timeline")
    pc("all.pcprof", "out.pyisession")

    def runs(records):
        found = []
        for stack, time in records:
            names = list(map(function, stack))
            if not found or found[-1][0] != names:
                found.append([names, 0])
            found[-1][1] += time
        return [(names, pytest.approx(time)) for names, time in found]

    in_turn = [record for path in job for record in Session.load(path).frame_records]
    assert runs(Session.load(tmp_path / "out.pyisession").frame_records) == runs(in_turn)
    assert_combined(tmp_path / "out.pyisession", job)


SPELLINGS = {
    "release 4": lambda s: json.dumps(
        {"frame_records": s["frame_records"], "start_time": 1, "program": "p", "cpu_time": None}
    ),
    "sorted keys": lambda s: json.dumps(s, sort_keys=True),
    "indented": lambda s: json.dumps(s, indent="\t").replace("\n", "\r\n") + "\r\n",
    "compact": lambda s: json.dumps(s, separators=(",", ":")),
    "byte-order mark": lambda s: "\ufeff \n" + json.dumps(s),
    "nulls": lambda s: json.dumps({**dict.fromkeys(s), "frame_records": s["frame_records"]}),
    "escaped slashes": lambda s: json.dumps(s).replace("/", "\\/"),
    "unknown keys": lambda s: '{"x": [{"a": true}, false, -1e3, "]"], ' + json.dumps(s)[1:],
    "deep nesting": lambda s: json.dumps(s)[:-1] + ', "x": ' + "[" * 10**5 + "]" * 10**5 + "}",
    "long first value": lambda s: json.dumps({"notes": "x" * 300000, **s}),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_json(tmp_path, spelling):
    records = random_records(7, count=1500)  # longer than the window of a stream
    (tmp_path / "in").write_bytes(SPELLINGS[spelling](session(records)).encode())
    assert merged(tmp_path / "in") == close_to(self_times(records))


def test_sessions_joined_by_cat(job):
    joined = gzip.compress(b"".join(path.read_bytes() for path in job))
    assert merged("-", stdin=joined) == merged(*job)


def test_names_stay_whole(pc, tmp_path):
    names = ['q"uote', "back\\", "tab\tnew\nline", "é𝄞", "[await]", "[self]", "[root]"]
    records = [[[thread(), *map(frame, names)], 1.0], [[thread(), frame("bad\udcff")], 2.0]]
    save(tmp_path / "in", session(records))
    pc("in", "out.pyisession")
    stacks = [stack[1:] for stack, _ in Session.load(tmp_path / "out.pyisession").frame_records]
    assert sorted(stacks) == [[frame("bad\\xff")], list(map(frame, names))]
    assert (tmp_path / "out.pyisession").read_bytes().isascii()
    assert "bad\\xff" in show(tmp_path / "out.pyisession")


def test_deep_stack(pc, tmp_path):
    stack = [thread()] + [frame("f", "l3")] * 100000
    save(tmp_path / "in", session([[stack, 1.0], [stack, 0.5]]))
    assert "100001 frames deep" in pc("in", "out.pyisession").stderr
    [(ours, time)] = Session.load(tmp_path / "out.pyisession").frame_records
    assert (len(ours), ours[1:-1], time) == (len(stack), stack[1:-1], 1.5)


def test_session_that_a_crash_padded_with_nuls(tmp_path):
    text = json.dumps(session([[["f"], 1.0], [["g"], 2.25]]))
    for before in ('g"', ", 2.25", "5]]"):
        (tmp_path / "cut").write_text(text[: text.rindex(before)].ljust(4096, "\0"))
        assert merged(tmp_path / "cut", status=3) == close_to({"f": 1})


def test_empty_session(pc, tmp_path):
    save(tmp_path / "in", session([]))
    assert "no samples" in pc("in", "out.pyisession").stderr
    assert "No samples were recorded" in show(tmp_path / "out.pyisession")


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ('[[["f"], NaN]]', "byte 27: expected a finite number for a record's time"),
        ('[[["f"], -Infinity]]', "expected a finite number"),
        ('[[["f"], 1e400]]', "a record's time is too large"),
        ('[[["f"], 1e12], [["f"], 1e12]]', "too large to be measurements"),
        ('[[["f"], "1"]]', "expected a finite number"),
        ('[[["f"], 01]]', "expected a comma"),
        ('[[["f"]]]', "not of the form [stack, seconds]"),
        ('[[["f"], 1, 2]]', "not of the form [stack, seconds]"),
        ('[[["f", 3], 1]]', "expected a string for a frame"),
        ('[[["f",], 1]]', "expected a string for a frame"),
        ('[[["f" "g"], 1]]', "expected a comma"),
        ('[[["f\\x"], 1]]', "an escape that JSON does not know"),
        ('[[["f\n"], 1]]', "a control character"),
        ('[[["f\\u0000a.py\\u0000x"], 1]]', "line is not a number"),
        ("null", "expected a list for frame_records"),
        ('[], "frame_records": []', "comes twice"),
    ],
)
def test_broken_session_adds_nothing(pc, job, tmp_path, records, cause):
    (tmp_path / "bad").write_text(f'{{"frame_records": {records}}}')
    assert cause in pc("bad", "out.pcprof", status=1).stderr
    assert merged(tmp_path / "bad", *job, status=3) == merged(*job)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n  "ranks": 4,\n  "total": 7\n}\n', "neither a pyinstrument session"),
        ('{"start_time": 1,\n"duration": 2\n}', "neither a pyinstrument session"),
        ("[\n1, 2\n]\n", "neither a pyinstrument session"),
        ("{}", "neither a pyinstrument session"),
        ('{"a": 1}\n{"a": 2}\n', "neither a pyinstrument session"),
    ],
)
def test_other_json_is_refused(pc, tmp_path, text, cause):
    (tmp_path / "in").write_text(text)
    assert cause in pc("in", "out.pcprof", status=1).stderr


def test_rendered_tree_is_refused(pc, job, tmp_path):
    (tmp_path / "in").write_text(show(job[0], "-r", "json"))
    assert "not a session" in pc("in", "out.pcprof", status=1).stderr


@pytest.mark.parametrize("stack", ["[unknown];f", "{closure};f", '["f"];g', "{};f", "[[f]]"])
def test_folded_stacks_in_brackets_are_not_json(stack):
    assert merged("-", stdin=f"{stack} 5\n".encode(), scale=1) == {stack: 5}


def test_tree_from_pstats_says_that_it_is_estimated(pc, tmp_path):
    stats = dumps.random_stats(1)
    dumps.write(tmp_path / "prof.0", stats)
    pc("prof.0", "out.pyisession")
    pc("out.pyisession", "again.pyisession")
    for name in ("out", "again"):
        assert show(tmp_path / f"{name}.pyisession").count("estimated") == 1
    records = Session.load(tmp_path / "out.pyisession").frame_records
    assert sum(time for _, time in records) == pytest.approx(sum(row[2] for row in stats.values()))


def test_values_that_are_not_time_keep_their_metric(pc, tmp_path):
    (tmp_path / "in").write_text("main;[await];f 5\nmain 2\n 3\n")
    pc("in", "out.pyisession", "--input-metric", "heap:bytes")
    assert "the times shown are heap: bytes" in show(tmp_path / "out.pyisession")
    ours = merged(tmp_path / "out.pyisession", "--metric", "heap:bytes", scale=1)
    assert ours == {"main;[await];f": 5, "main": 2, "": 3}


def test_a_counters_exact_paths_are_not_called_estimated(pc):
    stats = marshal.dumps({("app.py", 1, "f"): (1, 1, 1.0, 1.0, {})})
    dump = stats + b"\n#region\t5\titems:count\touter\tinner\n#profconcat/1 counts=calls\n"
    for metric, is_estimated in ("items", False), ("time", True):
        pc("-", "--metric", metric, "-o", "out.pyisession", stdin=dump)
        assert ("estimated" in pc("tree", "out.pyisession").stdout) == is_estimated


@pytest.mark.parametrize("output", ["out.pcprof", "out.pyisession", "out.speedscope.json"])
def test_arguments_are_kept_only_on_request(pc, tmp_path, output):
    command = "Program: app.py --password=x"
    (tmp_path / "in").write_text(
        json.dumps(session([[[frame("f")], 1]], target_description=command))
    )

    def written(*args):
        pc(*args, "-o", output, "--force")
        data = (tmp_path / output).read_bytes()
        return gzip.decompress(data) if output.endswith("pcprof") else data

    assert b"--password=x" in written("in", "--keep-arguments")
    pc("in", "--keep-arguments", "-o", "whole.pcprof")
    for source in ("in", "whole.pcprof"):
        assert b"app.py" in written(source) and b"password" not in written(source)
