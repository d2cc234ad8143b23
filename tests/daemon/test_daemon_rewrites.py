"""The time axis that the daemon gives to plain cProfile dumps that are rewritten."""

import cProfile
import marshal
import os
import time

import pytest
from daemons import serve_fixture  # noqa: F401
from pytest import approx
from reports import ALLREDUCE, ask, by_name

START = 1_700_000_000.0
PERIOD = 1.6  # the width of an interval, so that each version ends one


def stats_of(work, waiting):
    main, step, smooth = (("app.py", 1, name) for name in ("main", "step", "smooth"))
    total = work + waiting
    return {
        main: (1, 1, 0.0, total, {}),
        step: (1, 1, 0.0, total, {main: (1, 1, 0.0, total)}),
        smooth: (7, 7, work, work, {step: (7, 7, work, work)}),
        ("~", 0, ALLREDUCE): (7, 7, waiting, waiting, {main: (7, 7, waiting, waiting)}),
    }


def publish(daemon, versions, seconds):
    """Writes a dump for each rank, dated `seconds` into the job, and has the daemon read them."""
    for rank, stats in enumerate(versions):
        aside = daemon.folder / ".aside"
        aside.write_bytes(marshal.dumps(stats))
        os.utime(aside, (START + seconds, START + seconds))
        aside.rename(daemon.folder / f"prof.{rank}")
    daemon.call("POST", "/api/v1/dump", status=None)


def query(daemon, *words):
    return ask(daemon.client, "query", *words)


@pytest.mark.parametrize("np", [None, 3])
def test_a_moving_imbalance_shows_and_the_output_is_that_of_a_merge(serve, pc, tmp_path, np):
    daemon = serve("prof.%d", "-o", "out.pcprof", "--interval", "1000", np=np)
    work = [0.0] * 3
    for version in range(1, 16):
        slow = (version - 1) // 5
        work = [own + (1.5 if rank == slow else 0.1) for rank, own in enumerate(work)]
        elapsed = version * PERIOD
        publish(daemon, [stats_of(own, elapsed - own) for own in work], elapsed)
        if version == 1:
            assert "rewrites it" in daemon.client("query", "timeline", status=1).stderr

    timeline = query(daemon, "timeline")
    assert timeline["interval"] <= PERIOD and timeline["intervals"][-1]["to"] == approx(24, abs=2)
    for row in timeline["rows"]:
        assert (sum(row["work"]), sum(row["waiting"])) == approx((8.5, 15.5), abs=1e-3)
    under_step = query(daemon, "timeline", "^step$", "--ranks", "1")["rows"]
    assert under_step[0]["work"] == timeline["rows"][1]["work"]
    smooth = by_name(query(daemon, "top", "--from=8", "--to=16")["functions"])["smooth"]
    assert (smooth["max"], smooth["max_rank"]) == (approx(7.5, abs=0.01), 1)
    assert query(daemon, "tree", "--from=8")["estimated"]

    live, batch = query(daemon, "imbalance"), ask(pc, "imbalance", "prof.%d")
    assert [(f["kind"], f["name"]) for f in live["findings"]] == [("moving", "smooth")]
    assert not batch["findings"] and live["functions"] == batch["functions"]
    pc("prof.%d", "-o", "batch.pcprof")
    assert (tmp_path / "out.pcprof").read_bytes() == (tmp_path / "batch.pcprof").read_bytes()


def test_many_versions_keep_their_total_and_a_new_job_begins_anew(serve):
    daemon = serve("prof.%d", "--interval", "1000")
    for version in range(1, 101):
        stats = {("app.py", 1, f"f{i}"): (1, 1, version / 32, 1.0, {}) for i in range(32)}
        publish(daemon, [stats], version)
    (row,) = query(daemon, "timeline")["rows"]
    assert sum(row["work"]) == approx(100, abs=1e-3) and 50 <= len(row["work"]) <= 256
    assert "[remainder]" in by_name(query(daemon, "top", "-n", "all", "--from=50")["functions"])
    for seconds in 1.0, 2.0:
        publish(daemon, [stats_of(seconds, 0.0)], 500 + seconds)
    timeline = query(daemon, "timeline")
    assert sum(timeline["rows"][0]["work"]) == approx(2, abs=1e-3)
    assert timeline["intervals"][-1]["to"] < 4


def test_the_dumps_of_the_real_cprofile(serve, tmp_path):
    def first():
        time.sleep(0.2)

    def second():
        sum(range(1_000_000))

    daemon = serve("prof.%d", "--interval", "1000")
    profile = cProfile.Profile()
    for phase in first, first, second, second:
        profile.runcall(phase)
        profile.dump_stats(tmp_path / "prof.0")
        daemon.call("POST", "/api/v1/dump", status=409)
    (row,) = query(daemon, "timeline")["rows"]
    assert sum(row["work"]) + sum(row["waiting"]) == approx(daemon.totals()["seconds"], abs=1e-3)
    assert row["waiting"][0] > 0 and row["work"][-1] > 0
