"""`profconcat diff`."""

import csv
import json
import re

import dumps
import pytest
from call_trees import stats_of, write_folded


def diff(pc, *args, **options):
    return json.loads(pc("diff", "--json", *args, **options).stdout)


def changes(report):
    return [(row["name"], row["before"], row["after"]) for row in report["functions"]]


@pytest.fixture
def runs(tmp_path):
    write_folded(tmp_path / "old", {"m;slow": 500, "m;fast": 400, "m;gone": 98, "m;tiny": 2})
    write_folded(tmp_path / "new", {"m;slow": 600, "m;fast": 250, "m;fresh": 9, "m;tiny": 8})
    return "old", "new"


def test_largest_change_first(pc, runs):
    report = diff(pc, *runs)
    assert changes(report) == [
        ("fast", 400, 250),
        ("slow", 500, 600),
        ("gone", 98, 0),
        ("fresh", 0, 9),
        ("tiny", 2, 8),
        ("m", 0, 0),
    ]
    assert (report["change"], report["percent"]) == (-133, pytest.approx(-13.3))
    lines = pc("diff", *runs).stdout.splitlines()
    assert lines[0].startswith("Total samples went from 1,000 to 867 (-13.3%)")
    assert [line.split()[-1] for line in lines[3:]] == ["slow", "fresh", "tiny", "fast", "gone"]
    rows = list(csv.DictReader(pc("diff", "--csv", "-n2", *runs).stdout.splitlines()))
    assert [(row["name"], row["change"]) for row in rows] == [("fast", "-150"), ("slow", "100")]


def test_fail_above(pc, runs):
    assert "slow grew from 500 to 600" in pc("diff", "--fail-above=19", *runs, status=4).stderr
    assert not diff(pc, "--fail-above=20%", *runs)["regressed"]
    report = diff(pc, "--fail-above=20", "--noise-floor=0.7", *runs, status=4)
    assert [row["name"] for row in report["functions"] if row["regressed"]] == ["fresh"]
    assert "No function changed" in pc("diff", "--fail-above=0", "old", "old").stdout


def test_many_small_regressions_fail_together(pc, tmp_path):
    for name, count in (("old", 10), ("new", 12)):
        write_folded(tmp_path / name, {f"f{i}": count for i in range(100)})
    assert "the total grew" in pc("diff", "--fail-above=10", "old", "new", status=4).stderr


@pytest.mark.parametrize(
    "before, after, wanted",
    [
        ({"/v1/a.py:10": 1}, {"/srv/v2/a.py:15": 2}, [(1, 2)]),
        ({"a.py:10": 1, "a.py:20": 5}, {"a.py:20": 1, "a.py:30": 7}, [(1, 1), (5, 7)]),
        ({"a.py:10": 1, "a.py:20": 5}, {"a.py:20": 5}, [(1, 0), (5, 5)]),
        ({"a.py:10": 1, "a.py:20": 5}, {"a.py:22": 6}, [(6, 6)]),
        ({"/1/x/a.py:1": 1, "/1/y/a.py:1": 5}, {"/2/y/a.py:1": 6}, [(1, 0), (5, 6)]),
        ({"a.py:1": 1}, {"ba.py:1": 2}, [(0, 2), (1, 0)]),
        ({"/x/__init__.py:1": 1}, {"/y/__init__.py:1": 2}, [(0, 2), (1, 0)]),
    ],
)
def test_which_functions_match(pc, tmp_path, before, after, wanted):
    for name, places in (("old", before), ("new", after)):
        stats = {}
        for place, seconds in places.items():
            file, line = place.split(":")
            stats[file, int(line), "f"] = (1, 1, float(seconds), float(seconds), {})
        dumps.write(tmp_path / name, stats)
    assert sorted(row[1:] for row in changes(diff(pc, "old", "new"))) == wanted


def test_the_lines_that_a_sampler_hit_are_one_function(pc, tmp_path):
    hot = {"f (a.py:11)": 900, "f (a.py:11);f (a.py:12)": 99}
    write_folded(tmp_path / "old", {"f (a.py:10)": 1, **hot})
    write_folded(tmp_path / "new", {**hot, "f (a.py:13)": 1})
    (row,) = diff(pc, "old", "new", "--fail-above=5")["functions"]
    assert (row["line"], row["before"], row["after"], row["cumulative_after"]) == (11, *[1000] * 3)


def test_unequal_jobs_compare_by_rank_also_under_mpirun(pc, tmp_path):
    for name, ranks, seconds in (("old", 2, 3), ("new", 5, 4)):
        for rank in range(ranks):
            dumps.write(tmp_path / f"{name}.{rank}", stats_of({"main;work": seconds}))
    report = diff(pc, "old.%d", "new.%d")
    assert report["per_rank"] and report["after"] == {"ranks": 5, "total": 4}
    assert changes(report)[0] == ("work", 3, 4)
    assert diff(pc, "old.%d", "new.%d", np=3) == report
    svg = pc("diff", "old.%d", "new.%d", "-o", "-").stdout
    assert "work (app.py:1) (3.00 s → 4.00 s, +33.3%; estimated)" in svg


def test_flame_graph(pc, runs, tmp_path):
    pc("diff", *runs, "-o", "d.svg", "--fail-above=1", status=4)
    svg = (tmp_path / "d.svg").read_text()
    found = re.findall(r'data-name="(\w+)".*?fill="#(\w\w)\w\w(\w\w)"', svg)
    is_red = {name: red > blue for name, red, blue in found if name not in ("all", "m")}
    assert is_red == {"slow": True, "fresh": True, "tiny": True, "fast": False, "gone": False}


def test_the_outputs_name_chooses_the_form_as_for_memory(pc, runs, tmp_path):
    for form in ("json", "csv"):
        pc("diff", *runs, "-o", f"d.{form}")
        assert (tmp_path / f"d.{form}").read_text() == pc("diff", *runs, f"--{form}").stdout
    pc("diff", *runs, "--json", "-o", "d.svg", status=2)
    pc("diff", *runs, "--inverted", "-o", "d.json", status=2)


def test_one_run_in_two_formats_is_no_change(pc, tmp_path):
    dumps.write_job(tmp_path, 5)
    pc("prof.%d", "-o", "job.pcprof", "-o", "job.prof")
    text = pc("diff", "job.prof", "job.pcprof").stdout
    assert "No function changed" in text and "(+0.0%)" in text


def test_a_deep_stack(pc, tmp_path):
    for name, count in (("old", 1), ("new", 2)):
        write_folded(tmp_path / name, {";".join(["f"] * 100_000): count})
    assert changes(diff(pc, "old", "new")) == [("f", 1, 2)]
    assert pc("diff", "old", "new", "-o", "-").stdout.count("data-name=") == 100_001


def test_mistakes(pc, runs, tmp_path):
    dumps.write_job(tmp_path, 1)
    assert "two inputs" in pc("diff", "old", status=2).stderr
    assert "before: the inputs have no metric" in pc("diff", "old", "prof.0", status=2).stderr
    pc("diff", *runs, "--fail-above=lots", status=2)
    pc("diff", *runs, "--inverted", status=2)
    pc("diff", *runs, "-o", "old", status=2)
    pc("diff", "old", "absent", status=1)


@pytest.mark.parametrize(
    "before, after, status", [(0, 2, 0), (3, 8, 0), (100, 120, 0), (0, 10, 4), (20, 50, 4)]
)
@pytest.mark.parametrize("milliseconds", [None, 10])
def test_sampling_noise_is_no_regression(pc, tmp_path, before, after, status, milliseconds):
    for name, count in ("old", before), ("new", after):
        samples = {"m;a": 11, "m;b": 7, "m;c": 3, "m": 1, "m;f": count}
        write_folded(tmp_path / name, {s: n * (milliseconds or 1) for s, n in samples.items()})
    options = ["--input-metric=time:ms"] if milliseconds else []
    pc("diff", "--fail-above=10", *options, "old", "new", status=status)


def test_traced_times_have_no_sampling_noise(pc, tmp_path):
    for name, seconds in ("old", 0.01), ("new", 0.02):
        dumps.write(tmp_path / name, dumps.flat_stats(f=seconds, a=0.01, b=0.02, c=0.03))
    pc("diff", "--fail-above=10", "old", "new", status=4)
