"""Caliper's files, against what cali-query says of the corpus."""

import json

import caliper_files
import expected
import pytest
from caliper_files import DOUBLE, NESTED, File, merged, profile, trace
from daemons import serve_fixture  # noqa: F401
from reports import ask

SECOND = 10**9


def stacks(file, *options):
    return expected.stacks("-", *options, stdin=file.data())


def totals(pc, *inputs, **settings):
    return {row["rank"]: row["total"] for row in ask(pc, "ranks", *inputs, **settings)["rows"]}


@pytest.mark.parametrize("name", ["", "trace", "merged"])
def test_a_real_job(corpus, tmp_path, name):
    folder = corpus / "caliper" / name
    job, answers = expected.copy_job(folder, "*.cali", tmp_path), expected.load(folder)
    assert expected.by_name(job, "--strict", scale=SECOND) == pytest.approx(answers["self"], abs=4)
    assert expected.by_name(job, key="calls") == answers.get("calls") or name == "merged"
    expected.assert_totals(answers, job, scale=SECOND)
    expected.assert_stacks(folder, job)
    expected.assert_finds_the_slow_rank(answers, job)
    if name == "trace":
        expected.assert_same_for_any_processes(job)


def test_a_profile_has_time_and_calls_in_its_regions(pc):
    assert stacks(profile()) == {
        "main": SECOND / 2,
        "main;solve": 2 * SECOND,
        "main;MPI_Wait": 15000,
    }
    assert stacks(profile(), "--metric", "calls").total() == 14
    assert "aggregate.slot" not in pc("info", "-", stdin=profile().data()).stdout


def test_escapes_in_names():
    name = "a,b=c\\d\ne"
    assert expected.by_name("-", stdin=File().add(name, time=1).data()) == {name: 1}


def test_a_merged_profile_has_each_rank(pc, tmp_path):
    (tmp_path / "job.cali").write_bytes(merged().data())
    assert totals(pc, "job.cali") == {0: 4, 1: 4, 2: 4, 3: 4}
    assert expected.by_name(tmp_path / "job.cali", "--ranks", "2-3") == {
        "solve": 5,
        "MPI_Barrier": 3,
    }
    expected.assert_finds_the_slow_rank({"slow_rank": 2, "slow_function": "solve"}, tmp_path)


def test_the_daemon_watches_a_merged_profile(serve, tmp_path):
    (tmp_path / "job.cali").write_bytes(merged().data())
    daemon = serve("*.cali")
    daemon.await_seconds(16)
    rows = json.loads(daemon.client("query", "ranks", "--json").stdout)["rows"]
    assert [(row["rank"], row["total"]) for row in rows] == [(rank, 4) for rank in range(4)]


def test_a_trace_fills_the_time_axis(pc, tmp_path):
    pc("-", "out.pcprof", stdin=trace(0, size=1).data())
    seconds = expected.by_second(tmp_path / "out.pcprof", "time")
    assert seconds == pytest.approx({0: 1, 1: 1, 2: 1})


def test_a_trace_names_its_rank(pc, tmp_path):
    for name, rank in {"a": 3, "b": 0, "c": 1}.items():
        (tmp_path / f"{name}.cali").write_bytes(trace(rank).data())
    assert totals(pc, ".", status=3) == {0: 3, 1: 3, 3: 3}
    assert "rank 2 is absent" in pc("imbalance", ".", status=3).stdout
    assert totals(pc, "-", stdin=trace(2).data()) == {2: 3}


def test_inclusive_values_become_self_values():
    file = File().add("main a b", inclusive=2).add("main", inclusive=5)
    file.add("main c", inclusive=1).add("main c d", inclusive=1.000001)
    wanted = {"main": 2 * SECOND, "main;a;b": 2 * SECOND, "main;c;d": 1000001000}
    assert stacks(file) == wanted


def test_inclusive_values_are_taken_apart_within_each_rank(pc):
    file = File()
    for rank in range(2):
        file.add("main", rank=rank, inclusive=5 + rank).add("main f", rank=rank, inclusive=2)
    assert totals(pc, "-", stdin=file.data()) == {0: 5, 1: 6}


@pytest.mark.parametrize("kind", ["time", "inclusive"])
def test_values_from_before_mpi_started_belong_to_the_first_rank(pc, kind):
    file = File().add("setup", **{kind: 4})
    for rank in range(2):
        file.add("main", rank=rank, **{kind: 1})
    assert totals(pc, "-", stdin=file.data()) == {0: 5, 1: 1}


def test_a_file_of_several_ranks_need_not_begin_with_rank_0(pc, tmp_path):
    for name, ranks in {"a.cali": [0], "b.cali": [1], "c.cali": [2, 3]}.items():
        file = File()
        for rank in ranks:
            file.add("main", rank=rank, time=rank + 1)
        (tmp_path / name).write_bytes(file.data())
    assert totals(pc, ".") == {0: 1, 1: 2, 2: 3, 3: 4}
    assert totals(pc, ".", "--ranks=3") == {3: 4}


def test_a_metric_that_comes_twice_counts_once():
    assert stacks(File().add("main", inclusive=7, time=1, duration=SECOND)) == {"main": SECOND}


@pytest.mark.parametrize(
    ("attribute", "unit", "metric", "total"),
    [
        ("sum#ibw.bytes", "Byte", "ibw.bytes:bytes", "6"),
        ("scale#sum#time.duration.ns", "sec", "time:seconds", "6"),
        ("sum#time.duration.ns", "", "time:seconds", "0.000000006"),
        ("sum#time.duration", "", "time.duration:count", "6"),
        ("papi.PAPI_TOT_CYC", "", "papi.PAPI_TOT_CYC:count", "6"),
    ],
)
def test_metrics(pc, attribute, unit, metric, total):
    file = File()
    file.snapshot(file.path("main"), {file.attribute(attribute, DOUBLE, unit): 6})
    assert pc("total", "-", "--metric", metric, stdin=file.data()).stdout.strip() == total


@pytest.mark.parametrize(
    "attribute",
    [
        "max#time.duration",
        "sum#avg#x",
        "sum#bytes/time",
        "sum#time.inclusive.duration",
        "mpi.msg.tag",
    ],
)
def test_a_file_with_nothing_to_add_up_is_refused(pc, attribute):
    file = File()
    file.snapshot(file.path("main"), {file.attribute(attribute, DOUBLE, "sec"): 6})
    assert "no values that can be added up" in pc("top", "-", stdin=file.data(), status=1).stderr


def test_only_nested_attributes_make_frames_and_later_nodes_are_outside():
    file = File()
    time = file.attribute(*caliper_files.VALUES["time"])
    marked = file.node(file.attribute("iteration"), 7, *file.path("loop"))
    inner = file.node(file.attribute("function", properties=NESTED), "f", marked)
    series = file.node(file.attribute("spot.channel"), "timeseries")
    file.snapshot([inner, *file.path("main")], {time: 1}).snapshot([inner, series], {time: 5})
    assert stacks(file) == {"main;loop;f": SECOND}


def test_joined_files_and_as_editors_save_them():
    text = "\ufeff" + (profile().data() + File().add("other", time=1).data()).decode()
    saved = text.replace("\n", "\r\n").rstrip().encode()
    assert expected.stacks("-", "--strict", stdin=saved) == {**stacks(profile()), "other": SECOND}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("__rec=ctx,ref=999", "refers to node 999"),
        ("__rec=ctx,attr=3,data=1", "for an attribute that is none"),
        ("__rec=ctx,attr=8=8,data=1", "more attributes than values"),
        ("__rec=node,id=99999999999,attr=8,data=x", "the ids of its nodes reach"),
        ("some output", "not a record of Caliper's"),
    ],
)
def test_damage_is_named(pc, line, words):
    file = profile()
    file.lines.append(line)
    log = pc("top", "-", stdin=file.data(), status=1).stderr
    assert f"line {len(file.lines) - 3}: " in log and words in log
