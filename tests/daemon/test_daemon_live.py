"""The daemon watching files, alone and under mpirun."""

import json
import marshal
import os
import random
import re
import signal
import subprocess
import time

import dumps
import origins
import pytest
from daemons import (
    RUNS,
    body,
    processes_under,
    replace,
    serve_fixture,  # noqa: F401
    until,
)
from support import SHELL_RANK

QUICK = ("--interval", "0.05")


def look(daemon):
    """Returns once a daemon that has no output has read its files as they are now."""
    daemon.call("POST", "/api/v1/dump", status=409)


def assert_same_as_batch(pc, folder, inputs, outputs):
    for output in outputs:
        pc(*inputs, "-o", f".batch-{output}", status=None)
        assert (folder / output).read_bytes() == (folder / f".batch-{output}").read_bytes(), output


def test_a_rewritten_dump_replaces_and_a_broken_or_lost_one_keeps_counting(serve, tmp_path):
    daemon = serve("later/prof.%d", *QUICK)
    assert daemon.totals()["ranks"] == 0
    (tmp_path / "later").mkdir()
    first, second = tmp_path / "later/prof.0", tmp_path / "later/prof.1"
    replace(first, body(a=1.0))
    replace(second, body(a=2.0, b=4.0))
    daemon.await_seconds(7)
    replace(second, body(a=8.0))
    daemon.await_seconds(9)
    assert daemon.totals()["functions"] == 1

    second.write_bytes(body(a=16.0)[:-9])
    first.unlink()
    until(lambda: "its last good version still counts" in daemon.log())
    assert daemon.totals()["seconds"] == 9
    second.write_bytes(body(a=16.0))
    daemon.await_seconds(17)

    epoch = daemon.totals()["epoch"]
    os.utime(second)
    look(daemon)
    assert daemon.totals()["epoch"] == epoch
    history = daemon.get(f"{RUNS}/default/history").json()["points"]
    assert [point["seconds"] for point in history][-3:] == [7, 9, 17]

    daemon.client("query", "clear")
    assert daemon.totals()["seconds"] == 16


@pytest.mark.parametrize("np", [None, 5])
def test_the_final_dump_is_that_of_a_batch_merge(serve, pc, tmp_path, np):
    rng = random.Random(5)
    inputs = ["prof.%d", "prof.%d.child*", "loose/"]
    outputs = ["out.prof", "out.pcprof", "out.folded"]
    (tmp_path / "loose").mkdir()
    daemon = serve(*inputs, *QUICK, *(f"-o{name}" for name in outputs), np=np)
    for step in range(400):
        name = rng.choice(["prof.{}"] * 6 + ["prof.{}.child1", "loose/run{}"])
        replace(tmp_path / name.format(rng.randrange(300)), marshal.dumps(dumps.random_stats(step)))
        if step % 50 == 0:
            daemon.client("query", "dump")
    (tmp_path / "prof.900").write_bytes(b"")
    (tmp_path / "prof.901").write_bytes(b"\0not a profile")
    (tmp_path / "prof.902").write_text("main;work 3\n")
    daemon.stop()
    assert_same_as_batch(pc, tmp_path, inputs, outputs)
    assert not daemon.file.exists()


def test_an_output_among_the_inputs_is_not_counted(serve, pc, tmp_path):
    dumps.write(tmp_path / "d/a.prof", dumps.flat_stats(a=1.0))
    daemon = serve("d/", "-o", "d/sum.prof", "--save-every", "0", *QUICK)
    until((tmp_path / "d/sum.prof").exists)
    daemon.client("query", "dump")
    assert daemon.totals()["seconds"] == 1
    dumps.write_job(tmp_path, 2)
    refused = pc("serve", "prof.%d", "-o", "prof.1", status=2, env={"HOME": str(tmp_path)})
    assert "both an input and the output" in refused.stderr


def test_a_renamed_file_counts_once(serve, tmp_path):
    replace(tmp_path / "prof.3.part", body(a=1.0))
    daemon = serve("prof.%d", "prof.%d.*", *QUICK)
    daemon.await_seconds(1)
    (tmp_path / "prof.3.part").rename(tmp_path / "prof.3")
    replace(tmp_path / "prof.4", body(a=2.0))
    look(daemon)
    assert (daemon.totals()["ranks"], daemon.totals()["seconds"]) == (2, 3)


@pytest.mark.parametrize("np", [None, 3])
def test_renamed_files_without_numbers_leave_no_trace(serve, pc, tmp_path, np):
    for number in range(12):
        dumps.write(tmp_path / f"d/a{number}.tmp", dumps.flat_stats(a=1.0 + number))
    daemon = serve("d/", "-o", "out.pcprof", "--interval", "1000", np=np)
    daemon.client("query", "dump")
    for number in range(12):
        (tmp_path / f"d/a{number}.tmp").rename(tmp_path / f"d/b{number}")
    daemon.stop()
    assert_same_as_batch(pc, tmp_path, ["d/"], ["out.pcprof"])


def test_a_file_of_another_kind_is_no_rank_until_it_becomes_a_profile(serve, pc, tmp_path):
    dumps.write_job(tmp_path / "d", 2)
    (tmp_path / "d/a").write_text("<!doctype html>\n")
    daemon = serve("d/", "-o", "out.pcprof", "--interval", "1000")
    for status in [3, 0]:
        daemon.client("query", "dump", status=None)
        pc("d/", "-o", "batch.pcprof", status=status)
        assert (tmp_path / "out.pcprof").read_bytes() == (tmp_path / "batch.pcprof").read_bytes()
        dumps.write(tmp_path / "d/a", dumps.flat_stats(a=1.0))


def test_a_file_that_is_finished_and_renamed_between_looks_counts_once(serve, pc, tmp_path):
    part = tmp_path / "prof.0.part"
    part.write_text("main;first 3\n")
    if subprocess.check_output(["stat", "-c", "%W", part]).strip() == b"0":
        pytest.skip("this file system keeps no birth times")
    inputs = ["prof.%d", "prof.%d.*"]
    daemon = serve(*inputs, "-o", "out.folded", "--interval", "1000")
    daemon.client("query", "dump")
    with part.open("a") as out:
        out.write("main;second 4\n")
    part.rename(tmp_path / "prof.0")
    daemon.stop()
    assert_same_as_batch(pc, tmp_path, inputs, ["out.folded"])


def test_a_stop_fails_if_a_process_could_not_finish_its_poll_cycle(serve, tmp_path):
    replace(tmp_path / "prof.0", body(b=1.0))
    daemon = serve("prof.%d", "-o", "out.prof", "--hide", "^(a|aa)+$", "--interval", "1000", np=2)
    daemon.await_seconds(1)
    (tmp_path / "prof.1").write_text("main;" + "a" * 200 + "! 3\n")  # the search gives up
    assert "out of date" in daemon.client("query", "stop", status=1).stderr
    assert daemon.process.wait(30) == 1


def test_a_rewrite_that_keeps_size_and_time_is_read(serve, tmp_path):
    def rewrite(seconds):
        (tmp_path / "prof.0").write_bytes(body(a=seconds))
        os.utime(tmp_path / "prof.0", (1000, 1000))

    rewrite(1.0)
    daemon = serve("prof.%d", *QUICK)
    daemon.await_seconds(1)
    time.sleep(0.2)  # a file that has only just changed is read again anyway
    look(daemon)
    rewrite(2.0)
    daemon.await_seconds(2)


def test_an_output_without_its_option_is_refused(pc, tmp_path):
    refused = pc("serve", "prof.%d", "merged.prof", status=2, env={"HOME": str(tmp_path)})
    assert "name the output with -o" in refused.stderr


def test_different_units_are_not_saved_as_one(serve, pc, tmp_path):
    (tmp_path / "samples.folded").write_text("main;work 3\n")
    pc("samples.folded", "-o", "samples.prof")
    replace(tmp_path / "prof.1", body(a=1.0))
    daemon = serve("samples.prof", "prof.%d", "-o", "out.prof", *QUICK)
    until(lambda: daemon.totals()["ranks"] == 2)
    assert "cannot be added" in daemon.get(f"{RUNS}/default/top", status=None).content.decode()
    assert "cannot be added to seconds" in daemon.client("query", "stop", status=1).stderr
    assert daemon.process.wait(30) == 1
    assert not (tmp_path / "out.prof").exists()


def test_a_rank_that_is_both_watched_and_uploaded_is_warned_of(serve, tmp_path):
    replace(tmp_path / "prof.0", body(a=1.0))
    daemon = serve("prof.%d", *QUICK)
    daemon.await_seconds(1)
    daemon.put("default", 1, body(a=1.0))
    assert "more than once" not in daemon.log()
    daemon.put("default", 0, body(a=1.0))
    assert "more than once" in daemon.log()


def test_queries_name_an_unreadable_file_until_it_is_mended(serve, tmp_path):
    replace(tmp_path / "prof.0", body(a=1.0))
    replace(tmp_path / "prof.1", b"\0junk")
    daemon = serve("prof.%d", "-o", "out.prof", "--interval", "1000", np=2)
    for word in ("dump", "totals", "top"):
        warning = daemon.client("query", word).stderr
        assert "1 unreadable file" in warning and "prof.1" in warning, word
    replace(tmp_path / "prof.1", body(a=1.0))
    assert daemon.client("query", "dump").stderr == ""


def test_a_hangup_saves(serve, tmp_path):
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    try:
        daemon = serve("prof.%d", "-o", "out.prof", "--interval", "1000")
    finally:
        signal.signal(signal.SIGHUP, before)
    replace(tmp_path / "prof.0", body(a=1.0))
    os.kill(daemon.pid, signal.SIGHUP)
    assert daemon.process.wait(30) == 0
    assert (tmp_path / "out.prof").exists() and not daemon.file.exists()


def test_a_launchers_signals_save_and_stop(serve, tmp_path):
    replace(tmp_path / "prof.1", body(a=1.0))
    daemon = serve("prof.%d", "-o", "out.prof", "--interval", "1000", np=2)
    ranks = processes_under(daemon.process.pid)
    replace(tmp_path / "prof.1", body(a=2.0))
    for pid in ranks.values():
        os.kill(pid, signal.SIGUSR1)
    daemon.await_seconds(2)
    replace(tmp_path / "prof.1", body(a=3.0))
    os.kill(ranks[1], signal.SIGTERM)
    assert daemon.process.wait(30) == 0
    assert dumps.load(tmp_path / "out.prof")["app.py", 1, "a"][2] == 3


def test_outputs_are_saved_on_signals(serve, tmp_path):
    def saved():
        return dumps.load(tmp_path / "out.prof")["app.py", 1, "a"][2]

    replace(tmp_path / "prof.0", body(a=1.0))
    daemon = serve("prof.%d", "-o", "out.prof", "--save-every", "1000", *QUICK)
    until((tmp_path / "out.prof").exists)
    replace(tmp_path / "prof.0", body(a=2.0))
    daemon.await_seconds(2)
    assert saved() == 1
    os.kill(daemon.pid, signal.SIGUSR1)
    until(lambda: saved() == 2)
    replace(tmp_path / "prof.0", body(a=3.0))
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0
    assert saved() == 3


def test_uploads_and_files_add_up_in_the_default_run(serve, tmp_path):
    replace(tmp_path / "prof.0", body(a=1.0))
    daemon = serve("prof.%d", "-o", "out.prof", "--interval", "1000")
    daemon.put("default", 1, body(a=2.0))
    daemon.await_seconds(3)
    assert daemon.get(f"{RUNS}/default/imbalance").json()["total"] == 3
    replace(tmp_path / "prof.0", body(a=4.0))
    daemon.stop()
    assert dumps.load(tmp_path / "out.prof")["app.py", 1, "a"][2] == 6


def test_a_failed_last_save_is_a_failure(serve, tmp_path):
    (tmp_path / "gone").mkdir()
    daemon = serve("prof.%d", "-o", "gone/out.prof", "--interval", "1000")
    (tmp_path / "gone").rmdir()
    replace(tmp_path / "prof.0", body(a=1.0))
    assert "gone" in daemon.client("query", "stop", status=1).stderr
    assert daemon.process.wait(30) == 1


def test_a_stopped_rank_is_stale_and_blocks_nothing(serve, tmp_path):
    for rank in range(4):
        replace(tmp_path / f"prof.{rank}", body(a=1.0))
    daemon = serve("prof.%d", "-o", "out.prof", "--timeout", "20", *QUICK, np=4)
    daemon.await_seconds(4)
    sleeper = processes_under(daemon.process.pid)[3]

    def staleness():
        totals = daemon.totals()
        return totals["stale_ranks"], totals["stale_dumps"], bool(totals["stale_since"])

    for last in (False, True):
        os.kill(sleeper, signal.SIGSTOP)
        try:
            until(lambda: staleness() == ([3], [3], True), "rank 3 to be stale")
            replace(tmp_path / "prof.2", body(a=10.0 + last))
            replace(tmp_path / "prof.3", body(a=100.0 + last))
            daemon.await_seconds(113 if last else 13)
            assert "stale ranks of the daemon: 3" in daemon.client("query", "imbalance").stderr
            if last:
                daemon.stop(status=1)
        finally:
            if daemon.process.poll() is None:
                os.kill(sleeper, signal.SIGCONT)
        if not last:
            daemon.await_seconds(112)
            until(lambda: daemon.totals()["stale_ranks"] == [])
    assert "MPI rank 3 did not finish" in daemon.log()
    assert dumps.load(tmp_path / "out.prof")["app.py", 1, "a"][2] == 113


def test_each_nodes_own_files_and_shared_ones_count_once(serve, tmp_path):
    """Processes in different directories are different nodes."""
    for node, seconds in enumerate([1.0, 2.0, 4.0]):
        dumps.write(tmp_path / f"node{node}/prof.{node}", dumps.flat_stats(a=seconds))
    dumps.write(tmp_path / "shared/prof.7", dumps.flat_stats(a=8.0))
    script = 'cd node${OMPI_COMM_WORLD_RANK:-$PMI_RANK} && exec "$@"'
    inputs = ["prof.%d", tmp_path / "shared/prof.%d"]
    daemon = serve(*inputs, *QUICK, np=3, wrapper=["sh", "-c", script, "sh"])
    daemon.await_seconds(15)
    replace(tmp_path / "node2/prof.9", body(a=16.0))
    replace(tmp_path / "shared/prof.8", body(a=32.0))
    daemon.await_seconds(63)
    (tmp_path / "node1/prof.1").unlink()
    daemon.client("query", "clear")
    assert daemon.totals()["seconds"] == 61
    daemon.stop()


@pytest.mark.parametrize("np", [None, 3])
def test_query_prints_what_the_local_reports_print(serve, pc, job64, np):
    pattern = job64 / "prof.%d"
    daemon = serve(pattern, np=np)
    until(lambda: daemon.totals()["ranks"] == 64)
    for words in (
        ["top"],
        ["top", "--sort", "cumulative", "-n", "5", "--json"],
        ["tree", "--depth", "3"],
        ["imbalance"],
        ["top", "--ranks", "37", "--strip-dirs"],
        ["callers", "barrier|Barrier"],
    ):
        assert daemon.client("query", *words).stdout == pc(*words, pattern).stdout, words
    assert daemon.get(f"{RUNS}/default/ranks").json() == json.loads(
        pc("ranks", "--json", pattern).stdout
    )
    assert json.loads(daemon.client("query", "--json", "totals").stdout) == daemon.totals()


def test_settings_beside_the_dumps_are_no_ranks(serve, pc, tmp_path):
    folder = tmp_path / "d"
    folder.mkdir()
    replace(folder / "before.txt", b"steps 1000\n")
    daemon = serve("d")
    replace(folder / "prof.0", body(work=1))
    replace(folder / "after.txt", b"steps 1000\n")
    replace(folder / "prof.1", body(work=2))
    daemon.await_seconds(3)
    until(lambda: daemon.totals()["ranks"] == 2)
    until(lambda: "before.txt: left out" in daemon.log())
    look(daemon)
    assert daemon.log().count("before.txt: left out") == 1
    pc("d", "batch.pcprof", status=3)
    assert daemon.get(f"{RUNS}/default/profile").content == (tmp_path / "batch.pcprof").read_bytes()


def test_rank_0_does_not_open_the_dumps_that_others_read(serve, tmp_path):
    def write(seconds):
        origins.write_job(tmp_path, range(200), seconds, size=200, final=0)

    write(1)
    script = f'exec strace -f -e openat -o .calls.{SHELL_RANK} "$@"'
    unchecked = {"ASAN_OPTIONS": "detect_leaks=0"}  # the leak check needs ptrace itself
    daemon = serve("prof.%d", *QUICK, np=4, wrapper=["sh", "-c", script, "-"], env=unchecked)
    daemon.await_seconds(200)
    look(daemon)
    before = len((tmp_path / ".calls.0").read_text())
    write(2)
    daemon.await_seconds(400)
    opened = set(re.findall(r"prof\.\d+", (tmp_path / ".calls.0").read_text()[before:]))
    assert 50 <= len(opened) <= 60, opened
