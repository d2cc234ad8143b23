"""The native format, and the spread across ranks that it holds."""

import gzip
import random
from collections import defaultdict
from pathlib import Path

import dumps
import msgpack
import pcprof
import pytest

DATA = Path(__file__).parents[1] / "data"


def write_stacks(directory, *ranks):
    for rank, text in enumerate(ranks):
        (directory / f"prof.{rank}").write_text(text)


def write_mixed_job(directory, ranks):
    """Each rank has a pstats dump and sampled stacks; rank 4's are both empty."""
    rng = random.Random(3)
    dumps.write_job(directory, ranks, name="prof.{}.stats")
    for rank in range(ranks):
        stacks = [";".join(rng.choices("abcd", k=rng.randint(1, 4))) for _ in range(30)]
        text = "".join(f"{stack} {rng.randint(1, 5)}\n" for stack in stacks)
        (directory / f"prof.{rank}.stacks").write_text(text)
    for kind in ["stats", "stacks"]:
        (directory / f"prof.4.{kind}").write_text("")


def test_the_spread_of_functions_and_nodes(pc, tmp_path):
    write_stacks(tmp_path, "m;a 3\nm;b 1\n", "m;a 5\nm;b;a 2\n", "m;b 1\n", "")
    pc("prof.%d", "out.pcprof", status=3)
    profile = pcprof.Profile(tmp_path / "out.pcprof")
    assert profile.tree("samples") == {("m", "a"): 8, ("m", "b"): 2, ("m", "b", "a"): 2}
    assert profile.spread("samples") == {
        "m": ("0-2", 0, 0, 0, 0, 0),
        "a": ("0-1", 3, 0, 7, 1, 9 + 49),
        "b": ("0-2", 0, 1, 1, 0, 2),
    }
    nodes = profile.spread("samples", of_nodes=True)
    assert nodes["m", "b"] == ("0-2", 1, 0, 2, 1, 6)
    assert nodes["m", "b", "a"] == ("1", 2, 1, 2, 1, 4)
    assert [(row["rank"], row["state"]) for row in profile.rows] == [(0, 0), (1, 0), (2, 0), (3, 2)]


def test_a_ranks_files_are_summed_before_the_spread(pc, tmp_path):
    for name in ["n1.0.a", "n1.0.b", "n2.1.a"]:
        (tmp_path / name).write_text("f 2\n")
    pc("%h.%d.?", "out.pcprof")
    profile = pcprof.Profile(tmp_path / "out.pcprof")
    assert profile.spread("samples")["f"] == ("0-1", 2, 1, 4, 0, 20)
    hosts = [(profile.strings[row["host"]], row["files"]) for row in profile.rows]
    assert hosts == [("n1", 2), ("n2", 1)]


def test_a_functions_lines_are_joined_before_the_spread(pc, tmp_path):
    write_stacks(tmp_path, "f (a.py:3) 1\nf (a.py:4) 2\n", "f (a.py:4) 2\n")
    pc("--strip-lines", "prof.%d", "out.pcprof")
    profile = pcprof.Profile(tmp_path / "out.pcprof")
    assert profile.frames == [("a.py", 0, "f")]
    assert profile.spread("samples")["f"] == ("0-1", 2, 1, 3, 0, 13)


def test_rows_keep_all_self_values_or_their_64_largest(pc, tmp_path):
    write_stacks(tmp_path, "".join(f"f{i} {i}\n" for i in range(100)), "f1 1\n")
    pc("prof.%d", "all.pcprof")
    profile = pcprof.Profile(tmp_path / "all.pcprof")
    assert profile.own(profile.rows[0], "samples") == {(f"f{i}",): i for i in range(1, 100)}
    assert profile.own(profile.rows[1], "samples") == {("f1",): 1}
    for source in ["prof.%d", "all.pcprof"]:
        pc(source, "--per-rank", "top", "-o", "top.pcprof")
        profile = pcprof.Profile(tmp_path / "top.pcprof")
        assert profile.own(profile.rows[0], "samples") == {f"f{i}": i for i in range(36, 100)}


@pytest.mark.parametrize("options", [[], ["--per-rank", "all"], ["--per-rank", "top"]])
def test_partials_give_the_same_bytes_as_the_dumps(pc, tmp_path, options):
    write_mixed_job(tmp_path, 10)
    pc("prof.%d.*", "whole.pcprof", *options, status=3)
    for name, ranks in [("d", "0"), ("c", "1-4,9"), ("b", "5"), ("a", "6-8")]:
        pc("prof.%d.*", "--ranks", ranks, f"part-{name}.pcprof", *options, status=None)
    for np in [None, 3]:
        pc("part-*", "joined.pcprof", *options, np=np)
        assert (tmp_path / "joined.pcprof").read_bytes() == (tmp_path / "whole.pcprof").read_bytes()
    pc("whole.pcprof", "-o", "copy.pcprof")
    assert (tmp_path / "copy.pcprof").read_bytes() == (tmp_path / "whole.pcprof").read_bytes()


def test_selecting_ranks_needs_their_values(pc, tmp_path):
    write_mixed_job(tmp_path, 6)
    pc("prof.%d.*", "-o", "sums.pcprof", "-o", "sums.prof", status=3)
    pc("prof.%d.*", "--per-rank", "all", "all.pcprof", status=3)
    for merged in ["sums.pcprof", "sums.prof"]:
        assert "--per-rank all" in pc(merged, "--ranks", "1-2", "out", status=1).stderr
    options = ["--ranks", "1-2,5", "--strip-dirs", "--hide", "^b$", "--per-rank", "all"]
    pc("all.pcprof", *options, "later.pcprof")
    pc("prof.%d.*", *options, "direct.pcprof")
    assert (tmp_path / "later.pcprof").read_bytes() == (tmp_path / "direct.pcprof").read_bytes()


def test_rewriting_merged_data_loses_only_the_changed_spread(pc, tmp_path):
    write_stacks(tmp_path, "f (a/u.py:1) 1\ng (a/u.py:9) 5\n", "f (b/u.py:1) 2\nh 1\n")
    pc("prof.%d", "--per-rank", "top", "sums.pcprof")
    pc("sums.pcprof", "--strip-dirs", "stripped.pcprof")
    profile = pcprof.Profile(tmp_path / "stripped.pcprof")
    assert profile.tree("samples")["f",] == 3
    assert profile.spread("samples")["f"] is None
    assert profile.spread("samples")["g"] == ("0", 5, 0, 5, 0, 25)


def test_a_newer_version_is_refused_by_number(pc, tmp_path):
    body = msgpack.unpackb(gzip.decompress((DATA / "version1.pcprof").read_bytes()))
    body.update({"version": 7, **{f"later{i}": 0 for i in range(9)}})
    (tmp_path / "new.pcprof").write_bytes(gzip.compress(msgpack.packb(body)))
    assert "version 7 is newer" in pc("new.pcprof", "out", status=1).stderr


def test_damage_is_found_without_gzip_too(pc, tmp_path):
    body = gzip.decompress((DATA / "version1.pcprof").read_bytes())
    (tmp_path / "bad").write_bytes(body.replace(b"solve", b"salve"))
    assert "checksum" in pc("bad", "out", status=1).stderr


def test_a_format_says_what_it_cannot_hold(pc, tmp_path):
    write_stacks(tmp_path, "m;a 3\n")
    message = pc("prof.%d", "-o", "out.prof", "-o", "out.pcprof").stderr
    (line,) = [line for line in message.splitlines() if "cannot hold" in line]
    assert "out.prof" in line and "call paths" in line and ".pcprof" in line


def test_recursion_counts_once_in_pstats_from_a_tree(pc, tmp_path):
    write_stacks(tmp_path, "m;f;g;f 4\nm;f 1\n 2\n")
    pc("--input-metric", "time:ms", "prof.%d", "out.prof")
    stats = {key[2]: row[2:4] for key, row in dumps.load(tmp_path / "out.prof").items()}
    assert stats == {
        "m": (0, 0.005),
        "f": (0.005, 0.005),
        "g": (0, 0.004),
        "<no stack>": (0.002,) * 2,
    }


def own_values(profile, row):
    """A row's stats, trees and notes as cells by (kind, field, metric), from either version."""
    if "block" in row:
        return {(s.kind, s.field, s.metric): s.cells for s in pcprof.slices_of(row["block"])}
    values, found = row["values"] or {}, defaultdict(dict)
    for kind, key in [(pcprof.FRAMES, "functions"), (pcprof.EDGES, "edges")]:
        for at, calls, nested_calls, own, nested in pcprof.rows(values.get(key, b""), "dssss"):
            found[kind, 0, 0][at], found[kind, 0, 1][at] = own, calls * 10**9
            for metric, value in enumerate([nested, nested_calls * 10**9]):
                if value:
                    found[kind, 1, metric][at] = value
    tables = [(pcprof.NODES, *pair) for pair in enumerate(values.get("trees", []))]
    for kind, metric, table in [*tables, (pcprof.NOTES, 0, values.get("notes", b""))]:
        for at, value in pcprof.rows(table, "ds"):
            found[kind, 0, metric][at] = value
    return dict(found)


def contents(profile):
    """All that a file holds, with strings and notes in place of their ids."""
    body, text = profile.body, profile.strings
    notes = [(n, text[a], text[b], *rest) for n, a, b, *rest in pcprof.rows(body["notes"], "duusu")]

    def own(row):
        values = own_values(profile, row)
        cells = values.pop((pcprof.NOTES, 0, 0), {})
        return values, {notes[note]: value for note, value in cells.items()}

    rows = [
        {
            **{key: row[key] for key in ["rank", "state", "files", "totals"]},
            "place": (text[row["host"]], text[row["job"]]),
            "facts": {notes[note]: value for _, note, value in pcprof.rows(row["facts"], "uus")},
            "series": [(text[name], points) for name, points in row["series"]],
            "values": own(row),
        }
        for row in body["rows"]
    ]
    sums = {notes[note]: value for note, value in pcprof.rows(body["values"]["notes"], "ds")}
    return {
        **{key: body[key] for key in ["ranks", "edges", "nodes", "spreads"]},
        "rank_sets": profile.rank_sets,
        "metrics": profile.scales,
        "frames": profile.frames,
        "values": {**body["values"], "notes": sums},
        "rows": rows,
    }


def test_version_1_opens_whole(pc, tmp_path):
    """The file is never made again: it stands for what users have stored."""
    stored = pcprof.Profile(DATA / "version1.pcprof")
    assert stored.body["version"] == 1 and all(stored.body[key] for key in stored.body)
    pc(DATA / "version1.pcprof", "-o", "copy.pcprof", "-o", "copy.prof")
    copy = contents(pcprof.Profile(tmp_path / "copy.pcprof"))
    assert copy["values"]["notes"].pop((0, "process", "", -1, 2)) == 0  # it names no processes
    assert copy == contents(stored)
    pc(DATA / "version1.pcprof", "--ranks", "1", "--metric", "samples", "one.folded")
    assert (tmp_path / "one.folded").read_text() == "main (app.py:1);solve (app.py:20) 7\n"


@pytest.mark.parametrize("output", ["sum.prof", "sum.folded"])
def test_formats_without_units_never_add_unlike_things(pc, tmp_path, output):
    write_stacks(tmp_path, "m;a 3\n")
    dumps.write(tmp_path / "timed", dumps.flat_stats(a=1.0))
    for first, second in [("prof.0", "timed"), ("timed", "prof.0")]:
        pc(first, "-o", output)
        before = (tmp_path / output).read_bytes()
        assert ".pcprof" in pc("--append", second, output, status=1).stderr
        assert (tmp_path / output).read_bytes() == before
    pc("prof.0", "-o", "samples.prof")
    assert "samples:count" in pc("samples.prof", "timed", "out", status=1).stderr
    assert "no metric 'time'" in pc("total", "prof.0", "timed").stderr


def test_format_leaves_other_extensions_alone(pc, tmp_path):
    write_stacks(tmp_path, "m;a 3\n")
    pc("prof.0", "--format", "folded", "-o", "a.txt", "-o", "b.pcprof")
    assert (tmp_path / "a.txt").read_text() == "m;a 3\n"
    assert pcprof.Profile(tmp_path / "b.pcprof").tree("samples") == {("m", "a"): 3}


def test_ranks_that_were_kept_whole_can_still_be_taken_out(pc, tmp_path):
    for rank in range(3):
        dumps.write(tmp_path / f"prof.{rank}", dumps.flat_stats(a=2.0**rank))
    pc("prof.%d", "--ranks", "0-1", "--per-rank", "all", "all.pcprof")
    assert "--per-rank all" in pc("prof.%d", "--ranks", "2", "--append", "all.pcprof").stderr
    assert pc("total", "all.pcprof", "--ranks", "1").stdout == "2\n"


def test_corpus_inputs_of_one_kind_lack_no_metric(pc, corpus):
    for pattern in ["memray/rank%d.bin", "pprof/heap.rank%d.pb.gz"]:
        assert "no metric" not in pc("total", corpus / pattern).stderr
    assert "no metric" in pc("total", corpus / "pprof/*.rank0.pb.gz").stderr
