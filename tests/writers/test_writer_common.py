"""What both writers share, through programs/writer_probe.c. Each word is a step of that program."""

import gzip
import json
import os
import signal
import socket

import daemons
import dumps
import pytest
import support
from daemons import serve_fixture, until  # noqa: F401
from probes import end, probe_fixture  # noqa: F401
from support import run

KILLED = -signal.SIGTERM
RANK_3 = {"PMI_RANK": "3", "PMI_SIZE": "4"}


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("prof.%d", "prof.3"),
        ("a/b/%j.%04d.100%%", "a/b/77.0003.100%"),
        ("%h/out.prof", f"{socket.gethostname()}/out.prof.3"),
        ("r%d/prof", "r3/prof"),
        ("dumps/", "dumps/prof.3"),
    ],
)
def test_the_name_is_resolved_at_the_start(probe, pattern, name):
    env = {**RANK_3, "SLURM_JOB_ID": "77", "PROFCONCAT_MANIFESTS": "none"}
    assert probe.run("start leave_directory finish", output=pattern, env=env).stderr == ""
    assert probe.files() == {name}
    assert dumps.load(probe.folder / name) == dumps.flat_stats(work=1)
    assert {"rank": "3", "size": "4", "final": "1"}.items() <= probe.origin(name).items()


@pytest.mark.parametrize("place", ["trailer", "gzip", "beside"])
def test_each_place_of_the_origin_reaches_the_merge(probe, place):
    if place == "gzip":
        probe.body.write_bytes(run(probe.body, "-o", "-", "--format", "pcprof", text=False).stdout)
    for rank in range(2):
        env = {"PMI_RANK": str(rank), "PMI_SIZE": "2", "PROFCONCAT_JOB": "a b%"}
        probe.run("start fork_and_wait finish", place=place, env=env, output="out/p")
    if place == "gzip":
        dump = (probe.folder / "out/p.1").read_bytes()
        assert gzip.decompress(dump) == gzip.decompress(probe.body.read_bytes())
    done = run("ranks", "--json", "out/p.%d", cwd=probe.folder)
    found = [(r["rank"], r["job"], r["files"], r["final"]) for r in json.loads(done.stdout)["rows"]]
    assert found == [(0, "a b%", 2, True), (1, "a b%", 2, True)] and done.stderr == ""


def test_ranks_of_a_launch_agree_on_a_job_that_is_no_other_launchs(probe):
    env = {**support.MPI_ENV, "PBS_JOBID": "5.head", "PROFCONCAT_MANIFESTS": "none"}
    jobs = []
    for _ in range(2):
        probe.run("start finish", prefix=support.mpirun(2), env=env)
        jobs.append(probe.origin("prof.0")["job"])
        assert probe.origin("prof.1")["job"] == jobs[-1]
    assert jobs[0] != jobs[1] and jobs[0].startswith("5.head.")


def test_snapshots_fall_on_multiples_of_the_period(probe):
    process = probe.start("start await_line", every=0.5, instants=1, env=RANK_3)
    lateness = (float(process.stdout.readline()) % 0.5 for _ in range(40))
    assert any(late < 0.02 for late in lateness)
    until((probe.folder / "prof.3").exists)
    assert probe.origin("prof.3")["final"] == "0"


def test_the_first_dump_does_not_wait_for_the_period(probe):
    probe.start("start await_line", every=86400)
    until((probe.folder / "prof.0").exists)


@pytest.mark.parametrize("every", ["-1", "nan", "1e-9"])
def test_a_senseless_period_is_refused(probe, every):
    assert "time between dumps" in probe.run("start", every=every, status=2).stderr


@pytest.mark.parametrize(
    ("words", "status", "handled"),
    [
        ("start terminate", KILLED, 0),
        ("handle start terminate", 0, 1),
        ("handle_by_exit start terminate", 42, 0),
        ("start handle_by_exit terminate", 42, 0),
        ("handle_once start terminate terminate", KILLED, 1),
        ("start chain terminate", 0, 1),
        ("handle start chain terminate", 0, 2),
        ("start handle restore terminate", KILLED, 0),
    ],
)
def test_sigterm_dumps_and_then_does_what_it_would_have_done(probe, words, status, handled):
    def is_dumped():
        assert probe.run(words, status=status).stdout == "handled\n" * handled
        return (probe.folder / "prof.0").exists()

    until(is_dumped)  # on a busy machine the dump may miss its quarter of a second
    assert probe.origin()["final"] == "0"
    bare = words.replace("start ", "")
    assert probe.run(bare, status=status).stdout == "handled\n" * handled


def test_a_new_handler_for_one_signal_is_not_killed_for_calling_the_old(probe):
    assert probe.run("start chain_once terminate").stdout == "handled\n"


def test_sigterm_stays_ignored_and_never_waits_for_ever(probe):
    probe.run("ignore start terminate")
    probe.run("start get_stuck terminate", status=KILLED)
    probe.run("start fork_and_terminate")
    assert probe.files() == set()


def test_the_writers_threads_take_no_signal_and_keep_no_process_alive(probe):
    probe.run("start take_blocked_signal end_thread", push="nowhere.json")
    assert probe.origin()["final"] == "1"


def test_a_failing_write_warns_once_and_leaves_the_last_dump(probe):
    done = probe.run("start dump limit_files dump dump finish")
    assert len(done.stderr.splitlines()) == 1 and "File too large" in done.stderr
    assert probe.files() == {"prof.0"} and probe.origin()["final"] == "0"
    done = probe.run("start dump finish", output="prof.0/below")
    assert len(done.stderr.splitlines()) == 1 and "Not a directory" in done.stderr


def test_a_vanished_directory_is_made_again(probe):
    process = probe.start("start await_line dump finish", output="out/prof")
    (probe.folder / "out").rmdir()
    assert end(process) == []
    assert probe.origin("out/prof.0")["final"] == "1"


@pytest.mark.parametrize("pattern", ["prof", "[a] *%%d"])
def test_the_manifest_lists_each_dump_once(probe, pattern):
    env = {"SLURM_JOB_ID": "77", "PROFCONCAT_MANIFESTS": str(probe.folder)}
    probe.run("start dump fork_and_wait finish", output=f"out/{pattern}", env=env)
    manifest = probe.folder / f"profconcat-{os.getuid()}" / "77"
    assert len(manifest.read_text().splitlines()) == 2
    assert manifest.parent.stat().st_mode & 0o777 == 0o700
    done = run("--remove", "--job", "77", f"@{manifest}", "-o", probe.folder / "job.pcprof")
    assert "merged 1 rank, 2 files" in done.stderr and not os.listdir(probe.folder / "out")


@pytest.mark.parametrize("flaw", ["link", "mode"])
def test_a_manifest_folder_that_others_could_have_made_is_not_used(probe, flaw):
    folder = probe.folder / f"profconcat-{os.getuid()}"
    (probe.folder / "other").mkdir(0o700)
    if flaw == "link":
        folder.symlink_to("other")
    else:
        folder.mkdir()
        folder.chmod(0o777)
    env = {"SLURM_JOB_ID": "77", "PROFCONCAT_MANIFESTS": str(probe.folder)}
    assert probe.run("start dump finish", env=env).stderr.count("will not find") == 1
    assert probe.files() == {"prof.0"}


@pytest.mark.parametrize("place", ["trailer", "beside"])
def test_pushing_finds_a_daemon_that_starts_later_or_again(probe, serve, place):
    process = probe.start("start await_line finish", push=".daemon.json", every=0.2, place=place)
    assert "cannot push" in process.stderr.readline()
    for is_last in (False, True):
        daemon = serve()
        until(daemon.names)
        if is_last:
            assert end(process) == []
        ranks = f"{daemons.RUNS}/default/ranks"
        assert [(r["total"], r["final"]) for r in daemon.get(ranks).json()["rows"]] == [
            (1, is_last)
        ]
        daemon.stop()


def test_a_child_pushes_beside_its_rank(probe, serve):
    daemon = serve()
    probe.run("start dump fork_and_wait finish", push=daemon.file)
    daemon.await_seconds(2)
    assert daemon.totals()["ranks"] == 1


def test_pushes_go_on_counting_when_the_watched_file_cannot_be_written(probe, serve):
    daemon = serve("prof.%d", "--interval", 0.1)
    process = probe.start("start dump await_line limit_files finish", push=daemon.file)
    daemon.client("query", "dump", status=None)
    assert "File too large" in end(process)[0] and probe.origin()["final"] == "0"
    assert [r["final"] for r in daemon.get(f"{daemons.RUNS}/default/ranks").json()["rows"]] == [
        True
    ]


def test_a_frozen_daemon_holds_up_neither_dumps_nor_the_end(probe, serve):
    daemon = serve()
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        process = probe.start("start await_line finish", push=daemon.file, every=0.1)
        until(lambda: "prof.0" in probe.files() and float(probe.origin()["seconds"]) > 1)
        process.stdin.write("\n")
        process.stdin.flush()
        assert process.wait(20) == 0 and probe.origin()["final"] == "1"
    finally:
        daemon.process.send_signal(signal.SIGCONT)
