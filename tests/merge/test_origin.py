"""What the merge, the reports and the daemon make of the origin in a writer's dumps."""

import ctypes
import itertools
import json
import os
import re

import daemons
import dumps
import pytest
import support
from daemons import serve_fixture  # noqa: F401
from faults import injector_fixture  # noqa: F401
from origins import line, signed, write, write_beside, write_job
from support import run


def rows(folder, *args, **options):
    return json.loads(run("ranks", "--json", *args, cwd=folder, **options).stdout)["rows"]


def column(found, key):
    return [row[key] for row in found]


def names(folder):
    return sorted(os.listdir(folder))


@pytest.fixture
def two_jobs(tmp_path):
    """A job of 12 ranks, and over it a newer one of 4."""
    write_job(tmp_path, range(12), 100, job="7.0", size=12, start=1000)
    write_job(tmp_path, range(4), job="8.0")
    return tmp_path


def test_rank_host_and_job_come_from_inside(tmp_path):
    for name, rank in zip(("c", "a", "d.9", "b"), range(4)):
        write(tmp_path / "in" / name, rank, rank + 1, job="my%20job", final=rank % 2)
    found = rows(tmp_path, "in")
    assert column(found, "rank") == [0, 1, 2, 3]
    assert column(found, "total") == [1, 2, 3, 4]
    assert column(found, "host") == ["node0", "node0", "node1", "node1"]
    assert column(found, "final") == [False, True, False, True]
    assert {(row["job"], row["duration"]) for row in found} == {("my job", 1.5)}
    assert column(rows(tmp_path, "in", "--ranks", "2"), "total") == [3]
    assert column(rows(tmp_path, "-", stdin=signed(3)), "rank") == [3]


def test_info_tells_which_dumps_are_final_also_after_a_merge(tmp_path):
    write_job(tmp_path, [0, 1, 3])
    write_job(tmp_path, [2], final=0)
    done = run("prof.%d", "-o", "job.pcprof", "-o", "job.prof", cwd=tmp_path)
    assert len(done.stderr.splitlines()) == 1
    info = json.loads(run("info", "--json", "job.pcprof", cwd=tmp_path).stdout)
    assert (info["final"], info["not_final"], info["world_size"]) == ("0-1,3", "2", 4)
    assert re.search(r"not final +rank 2", run("info", "job.pcprof", cwd=tmp_path).stdout)
    assert re.search(r"2 +not final", run("ranks", "job.pcprof", cwd=tmp_path).stdout)


def test_plain_dumps_are_neither_final_nor_not(tmp_path):
    dumps.write_job(tmp_path, 2)
    assert column(rows(tmp_path, "prof.%d"), "final") == [None, None]


def test_the_world_size_is_expected(tmp_path):
    write_job(tmp_path, [0, 1])
    for inputs in (["prof.%d"], ["prof.0", "prof.1"]):
        assert "missing ranks 2-3" in run("total", *inputs, cwd=tmp_path, status=3).stderr
    run("total", "prof.%d", "--strict", cwd=tmp_path, status=1)
    for words in (["--expect-ranks", 2], ["--expect-ranks", 0], ["--ranks", 1]):
        assert run("total", "prof.%d", *words, cwd=tmp_path).stderr == ""
    assert run("total", "prof.1", cwd=tmp_path).stderr == ""


def test_an_older_job_is_named_left_out_and_never_removed(two_jobs):
    done = run("--remove", "prof.%d", "-o", "out.pcprof", cwd=two_jobs, status=3)
    assert "left out the older job '7.0' (ranks 4-11: prof.4 and 7 more)" in done.stderr
    assert "missing" not in done.stderr
    assert column(rows(two_jobs, "out.pcprof"), "total") == [1] * 4
    assert set(names(two_jobs)) == {"out.pcprof", *(f"prof.{n}" for n in range(4, 12))}


def test_one_stale_dump_in_the_middle_is_found(tmp_path):
    write_job(tmp_path, range(20), size=20)
    write_job(tmp_path, [9], job="old", size=20, start=1)
    done = run("prof.%d", "out.prof", cwd=tmp_path, status=3)
    assert "'old' (rank 9: prof.9)" in done.stderr and "missing rank 9" in done.stderr


def test_the_job_can_be_chosen(two_jobs):
    assert len(rows(two_jobs, "prof.%d", "--job", "all")) == 12
    assert len(rows(two_jobs, "prof.%d", "--job", "8.0")) == 4
    assert column(rows(two_jobs, "prof.%d", "--job", "7", status=3), "total") == [100] * 8
    done = run("total", "prof.%d", "--job", "8.", cwd=two_jobs, status=1)
    assert "no input is a dump of the job '8.'" in done.stderr
    run("total", "prof.%d", "--job", "", cwd=two_jobs, status=2)


def test_a_schedulers_id_selects_all_its_launches(tmp_path):
    for job in ("12.0", "12.1", "123.0"):
        write(tmp_path / f"{job}.prof", 0, job=job, size=1)
    assert column(rows(tmp_path, "*.prof", "--job", "12"), "job") == ["12.0", "12.1"]


def test_each_input_has_its_own_newest_job(tmp_path):
    write_job(tmp_path / "a", range(4), job="a", start=1)
    write_job(tmp_path / "b", range(4), job="b", start=2)
    assert "dumps of 2 jobs, and all are added" in run("total", "a", "b", cwd=tmp_path).stderr
    assert column(rows(tmp_path, "*/prof.%d", status=3), "job") == ["b"] * 4


def test_the_bytes_do_not_depend_on_the_processes(two_jobs):
    write(two_jobs / "prof.1.pid7", 1, job="8.0", pid=7, more=" child=1")
    run("prof.%d", "-o", "one.pcprof", "--threads", 1, cwd=two_jobs, status=3)
    run("prof.%d", "-o", "three.pcprof", cwd=two_jobs, np=3, status=3)
    assert (two_jobs / "one.pcprof").read_bytes() == (two_jobs / "three.pcprof").read_bytes()


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("p.{}", "p.%d"), ("p.{}.prof", "p.%d.prof"), ("r{}/p", "r%d/p"), ("p.{}.prof", "*.prof")],
)
def test_children_count_under_their_rank(tmp_path, name, pattern):
    for rank in range(2):
        write(tmp_path / name.format(rank), rank, size=2)
    for pid in (71, 72):
        path = tmp_path / f"{name.format(1)}.pid{pid}"
        write(path, 1, 10, size=2, pid=pid, final=0, more=" child=1")
    found = rows(tmp_path, pattern)
    assert [(row["files"], row["total"]) for row in found] == [(1, 1), (3, 21)]
    assert (found[1]["final"], found[1]["duration"]) == (True, 1.5)


def test_an_origin_file_is_used_and_removed_with_its_dump(tmp_path):
    for rank in range(12):
        write_beside(tmp_path / "in" / f"s.{11 - rank}", rank, rank + 1, size=12)
    write_beside(tmp_path / "in" / "s.12", 12, job="old", start=1)
    assert column(rows(tmp_path, "in/s.3"), "rank") == [8]
    run("--remove", "in", "-o", "out.pcprof", cwd=tmp_path, status=3)
    found = rows(tmp_path, "out.pcprof")
    assert column(found, "total") == list(range(1, 13)) and all(column(found, "final"))
    assert names(tmp_path / "in") == [".s.12.origin", "s.12"]


@pytest.mark.parametrize("field", ["rank=x", "rank=99999999999", "job=%4", "start=-1", "final=2"])
def test_a_damaged_origin_costs_no_data(tmp_path, field):
    write(tmp_path / "prof.5", 0, more=f" {field}")
    write_beside(tmp_path / "stacks.5", 0, more=f" {field}")
    for name in ("prof", "stacks"):
        done = run("ranks", "--json", f"{name}.%d", cwd=tmp_path)
        assert re.search(rf"{name}.5.*its origin has a bad {field.split('=')[0]}", done.stderr)
        assert [(r["rank"], r["total"]) for r in json.loads(done.stdout)["rows"]] == [(5, 1)]


def test_node_partials_raise_no_alarm_and_add_up_to_the_whole(tmp_path):
    write_job(tmp_path / "node0", [0, 1])
    write_job(tmp_path / "node1", [2, 3])
    (tmp_path / "parts").mkdir()
    run("node0", "node1", "-o", "whole.pcprof", cwd=tmp_path)

    def merge_node(node):
        manifest = "".join(f"{path}\n" for path in (tmp_path / node).iterdir()).encode()
        words = ["-q", "--append", "--remove", "--job", "new", "@-", "-o", f"parts/{node}.pcprof"]
        assert run(*words, cwd=tmp_path, stdin=manifest).stderr == ""
        assert names(tmp_path / node) == []

    merge_node("node0")
    assert "missing ranks 2-3" in run("parts", "-o", "job.pcprof", cwd=tmp_path, status=3).stderr
    merge_node("node1")
    assert run("-q", "parts", "-o", "job.pcprof", cwd=tmp_path).stderr == ""
    assert (tmp_path / "job.pcprof").read_bytes() == (tmp_path / "whole.pcprof").read_bytes()


def test_an_appended_picture_is_drawn_from_its_sibling(tmp_path):
    write_job(tmp_path, range(4))
    for part in ("prof.[01]", "prof.[23]"):
        run("--append", part, "-o", "job.pcprof", "-o", "job.svg", cwd=tmp_path)
    run("prof.%d", "-o", "whole.svg", cwd=tmp_path)
    assert (tmp_path / "job.svg").read_text() == (tmp_path / "whole.svg").read_text()
    done = run("--append", "prof.0", "-o", "job.svg", cwd=tmp_path, status=1)
    assert "add a .pcprof output" in done.stderr


def test_plain_dumps_are_opened_once(tmp_path):
    dumps.write_job(tmp_path / "in", 30)
    trace = [support.tool("strace"), "-f", "-e", "trace=%file", "-o", "calls"]
    words = [support.BINARY, "in/prof.%d", "out.prof"]
    support.execute([*trace, *words], cwd=tmp_path, env={"ASAN_OPTIONS": "detect_leaks=0"})
    calls = (tmp_path / "calls").read_text()
    assert calls.count('prof.17"') == 1 and "in/.prof." not in calls  # no origin file is sought


# The daemon


@pytest.mark.parametrize("np", [None, 3])
def test_the_daemon_moves_on_to_a_new_job_under_the_same_names(tmp_path, serve, np):
    write_job(tmp_path, range(12), 100, job="old", size=12, start=1000)
    daemon = serve("prof.%d", "-o", "live.pcprof", "--interval", 0.1, np=np)
    daemon.await_seconds(1200)
    write_job(tmp_path, [2], final=0)
    daemon.await_seconds(1)
    write_job(tmp_path, range(4), 2)
    write(tmp_path / "prof.1.pid7", 1, pid=7, more=" child=1")
    daemon.stop()
    assert daemon.log().count("left out the older job 'old'") == 1
    run("prof.%d", "-o", "batch.pcprof", cwd=tmp_path, status=3)
    assert (tmp_path / "live.pcprof").read_bytes() == (tmp_path / "batch.pcprof").read_bytes()


def test_the_daemon_opens_only_the_dumps_that_have_changed(tmp_path, serve):
    old = {"job": "old", "size": 12, "start": 1000}
    write_job(tmp_path, range(12), 100, **old)
    daemon = serve("prof.%d", "--interval", 0.1)
    libc, in_open, more = ctypes.CDLL(None), 0x20, itertools.count(1)
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as openings:
        path = bytes(tmp_path / "prof.5")
        assert libc.inotify_add_watch(openings.fileno(), path, in_open) > 0

        def is_spared():
            for added in itertools.islice(more, 3):
                write_job(tmp_path, [2], 100 + added, **old)
                daemon.await_seconds(1200 + added)
            return not openings.read(4096)

        daemons.until(is_spared)
    write_job(tmp_path, [5], size=12)
    daemon.await_seconds(1)


def test_the_daemon_follows_origin_files_and_takes_a_job(tmp_path, serve):
    write_beside(tmp_path / "s.0", 1, final=0, job="old", start=1)
    write_beside(tmp_path / "s.1", 0)
    daemon = serve("s.%d", "--job", "old", "--interval", 0.1)

    def state():
        found = daemon.get(f"{daemons.RUNS}/default/ranks").json()["rows"]
        return [(row["rank"], row["total"], row["final"]) for row in found]

    daemon.client("query", "dump", status=None)
    assert state() == [(1, 1, False)]
    write_beside(tmp_path / "s.0", 1, 5, job="old", start=1)
    daemons.until(lambda: state() == [(1, 5, True)])


def test_uploads_replace_their_earlier_selves_also_in_the_store(serve):
    daemon = serve("--store", "store")
    daemon.put("default", 3, signed(3, 100, job="old", start=1))
    for seconds in (1, 2):
        daemon.put("default", 0, signed(0, seconds * 10, pid=7, more=" child=1"))
        assert daemon.put("default", 0, signed(0, seconds)).json()["replaced"] == (seconds == 2)
        daemon.put("default", 1, daemons.body(work=4), headers={"Profconcat-Origin": line(1)})
    daemon.put("default", 1, daemons.body(work=4), headers={"Profconcat-Origin": "x"}, status=400)
    assert "left out the older job 'old' (rank 3: the uploads)" in daemon.log()
    for options, totals in (([], [22, 4]), (["--job", "all"], [22, 4, 100]), (None, None)):
        daemon.stop()
        if totals:
            daemon = serve("--store", "store", *options)
            found = daemon.get(f"{daemons.RUNS}/default/ranks").json()["rows"]
            assert column(found, "total") == totals and found[1]["job"] == "new"


def test_a_pushed_dump_never_doubles_with_its_file(tmp_path, serve):
    write_job(tmp_path, range(6), 100, job="old", size=6, start=1)
    daemon = serve("prof.%d", "--interval", 0.1)
    daemon.await_seconds(600)
    for rank in (0, 1):
        assert not daemon.put("default", rank, signed(rank)).json()["also_watched"]
    assert daemon.totals()["seconds"] == 2
    write_job(tmp_path, [1, 2], 4)
    daemon.await_seconds(9)
    assert daemon.totals()["ranks"] == 3 and "more than once" not in daemon.log()


def test_uploads_take_over_from_files_that_have_fallen_behind(tmp_path, serve):
    write_job(tmp_path, [0, 1], age=10)
    write(tmp_path / "prof.1.pid7", 1, 100, pid=7, more=" child=1")
    daemon = serve("prof.%d", "-o", "live.pcprof", "--interval", 0.1)
    daemon.await_seconds(102)
    for rank in (0, 1):  # so far some of the data is only on the disk
        daemon.put("default", rank, signed(rank, 2, age=20))
        assert daemon.totals()["seconds"] == 102
    daemon.put("default", 1, signed(1, 200, pid=7, more=" child=1"))
    assert daemon.totals()["seconds"] == 204
    write_job(tmp_path, [0, 1], 3, age=30)
    daemon.await_seconds(106)
    daemon.put("default", 0, signed(0, 4, age=60))
    daemon.stop()
    assert column(rows(tmp_path, "live.pcprof"), "total") == [4, 202]


def test_push_sends_origins_and_children(tmp_path, serve):
    write_beside(tmp_path / "in" / "a", 1, 3, size=2)
    write_beside(tmp_path / "in" / "a.pid7", 1, 4, size=2, pid=7, more=" child=1")
    write_beside(tmp_path / "in" / "b", 0, 5, size=2, final=0)
    daemon = serve()
    daemon.client("push", "in")
    assert "0 added, 3 replaced" in daemon.client("push", "in").stderr
    assert daemon.get(f"{daemons.RUNS}/default/ranks").json()["rows"] == rows(tmp_path, "in")


@pytest.mark.parametrize("append", [[], ["--append"]])
def test_the_run_that_finishes_a_killed_remove_spares_the_older_job(two_jobs, injector, append):
    command = ["--remove", *append, "prof.%d", "out.pcprof"]
    injector.kill(["unlink"], 5)
    run(*command, cwd=two_jobs, env=injector.env, status=-9)
    assert (two_jobs / ".out.pcprof.journal").exists()
    assert "older job '7.0'" in run(*command, cwd=two_jobs, status=3).stderr
    assert column(rows(two_jobs, "out.pcprof"), "total") == [1] * 4
    assert len(list(two_jobs.glob("prof.*"))) == 8
    assert not (two_jobs / ".out.pcprof.journal").exists()


def test_an_older_job_can_be_asked_for_after_a_killed_remove(two_jobs, injector):
    injector.kill(["unlink"], 5)
    run("--remove", "prof.%d", "out.pcprof", cwd=two_jobs, env=injector.env, status=-9)
    run("--remove", "--job", "7.0", "prof.%d", "out.pcprof", cwd=two_jobs)
    assert column(rows(two_jobs, "out.pcprof"), "total") == [1] * 4 + [100] * 8


def test_a_dump_that_cannot_be_removed_does_not_let_the_older_job_in(two_jobs, injector):
    for _ in range(3):
        injector.fail("unlink", 1, lasting=True)
        run("--remove", "prof.%d", "out.pcprof", cwd=two_jobs, env=injector.env, status=3)
        assert column(rows(two_jobs, "out.pcprof"), "total") == [1] * 4
