"""What commit c3dc5ae wrote opens whole, can be added to, and mixes with today's files.

The files in tests/data/released are never made again, since they stand for what users have stored.
answers.json has the self times that the same commit printed for them.
"""

import json
import shutil

import dumps
import pcprof
import pytest
from daemons import (
    RUNS,
    body,
    serve_fixture,  # noqa: F401
)
from reports import ask
from support import ROOT

RELEASED = ROOT / "tests/data/released"
ANSWERS = json.loads((RELEASED / "answers.json").read_text())


@pytest.fixture(autouse=True)
def released_files(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)


def self_times(answer):
    return {row["name"]: row["self"] for row in answer["functions"]}


@pytest.mark.parametrize("source", ANSWERS)
def test_files_give_the_same_times_also_as_version_2(pc, tmp_path, source):
    pc(source, "-o", "new.pcprof")
    assert pcprof.Profile(tmp_path / "new.pcprof").body["version"] == 2
    for name in (source, "new.pcprof"):
        assert self_times(ask(pc, "top", "-n", "all", name)) == ANSWERS[source]


@pytest.mark.parametrize(
    ("source", "is_approximate"),
    [("trace.%d", False), ("traced.pcprof", True), ("largest.pcprof", True)],
)
def test_the_slow_rank_is_still_found(pc, source, is_approximate):
    answer = ask(pc, "imbalance", source)
    assert answer["findings"][0]["ranks"] == "1" and answer["approximate"] is is_approximate


def test_a_version_1_file_is_appended_to_and_mixed(pc, tmp_path):
    dumps.write(tmp_path / "late.3", dumps.flat_stats(solve=2.0))
    pc("late.%d", "-o", "late.pcprof")
    pc("late.pcprof", "largest.pcprof", "-o", "mixed.pcprof")
    pc("--append", "late.%d", "largest.pcprof")
    for name in ("mixed.pcprof", "largest.pcprof"):
        rows = pcprof.Profile(tmp_path / name).rows
        assert [row["detail"] for row in rows] == [pcprof.SOME] * 3 + [pcprof.SELF]
        times = self_times(ask(pc, "top", "-n", "all", name))
        assert times == ANSWERS["largest.pcprof"] | {"solve": 14}


def test_a_store_opens_and_takes_more(serve, tmp_path):
    sources = {"traced": "trace.%d", "native": "native.%d", "merged": "largest.pcprof"}
    (tmp_path / "store").mkdir()
    (tmp_path / "runs.sqlite").rename(tmp_path / "store/runs.sqlite")
    daemon = serve("--store", "store")
    assert sorted(daemon.names()) == sorted(sources)
    daemon.client("push", "--run", "traced", "trace.%d")  # which it has already
    daemon.put("merged", 3, body(solve=2.0))
    daemon.stop()
    daemon = serve("--store", "store")
    for run, source in sources.items():
        added = {"solve": 14} if run == "merged" else {}
        assert (
            self_times(daemon.get(f"{RUNS}/{run}/top?limit=all").json()) == ANSWERS[source] | added
        )
