"""`where` on the dumps of real jobs that hang under mpirun, and the daemon's alerts."""

import contextlib
import functools
import os
import signal
import time

import hangs
import pytest
import support
from daemons import serve_fixture, until  # noqa: F401
from hangs import await_state, frames_of, line_of
from reports import ask, write_sampled

MODES = ["receive", "skip", "mutex", "loop", "stop", "progress"]


def launch(program, mode, *options):
    return [*support.mpirun(3, "--bind-to", "none"), *hangs.profiled(program, *options), mode]


@pytest.fixture(scope="module", params=["hang.c", "hang.py"])
def jobs(request, tmp_path_factory):
    """The source's name, and the last answer of `where` for each mode. The jobs run side by side,
    since each must hang for seconds."""
    work = tmp_path_factory.mktemp("hangs")
    program = hangs.build(work, request.param, "-O2")
    expected = {"loop": "held_up", "progress": "progressing"}
    answers = {}
    with contextlib.ExitStack() as stack:
        for mode in MODES:
            stack.enter_context(hangs.running(work / mode, launch(program, mode)))
        await_state(support.run, "held_up", "where", work / "stop" / "prof.%d")
        frozen = hangs.pid_of(work / "stop", 1)
        os.kill(frozen, signal.SIGSTOP)
        stack.callback(os.kill, frozen, signal.SIGCONT)
        for mode in MODES:
            question = ["where", work / mode / "prof.%d"]
            silent = "1" if mode == "stop" else ""
            state = expected.get(mode, "stuck")
            answers[mode] = await_state(support.run, state, *question, silent=silent, unknown="")
    return request.param, work, answers


def test_a_receive_that_nobody_sends_to(jobs):
    source, _, answers = jobs
    answer = answers["receive"]
    waiters, receiver = answer["groups"]
    assert (answer["suspects"], waiters["ranks"], receiver["ranks"]) == ("1", "0,2", "1")
    assert (receiver["peer"], receiver["tag"], receiver["waiting"]) == (0, 99, True)
    assert min(waiters["seconds"], receiver["seconds"]) >= 2
    line = line_of(source, "99")
    assert frames_of(answer, "1")["receive"] == line
    assert answer["verdict"].startswith("Ranks 0,2 have waited ")
    assert " in MPI_Allreduce (agree, " in answer["verdict"]
    assert f":{line}) for " in answer["verdict"] and "receiving from rank 0." in answer["verdict"]


def test_a_collective_that_one_rank_skips(jobs):
    source, _, answers = jobs
    assert answers["skip"]["suspects"] == "1"
    call = "MPI_Finalize" if source == "hang.c" else "MPI_Barrier"
    assert f"waiting in {call}" in answers["skip"]["verdict"]


def test_a_mutex(jobs):
    source, _, answers = jobs
    assert answers["mutex"]["suspects"] == "1"
    assert frames_of(answers["mutex"], "1")["lock_twice"] == line_of(source, "the second")
    assert "Rank 1 has been in lock_twice" in answers["mutex"]["verdict"]


def test_a_stopped_rank(jobs):
    answer = jobs[2]["stop"]
    assert answer["suspects"] == "1" and "Rank 1 has stopped dumping" in answer["verdict"]


def test_an_endless_loop_is_not_called_stuck(jobs):
    _, work, answers = jobs
    answer = answers["loop"]
    assert answer["suspects"] == "1" and "stuck" not in answer["verdict"]
    assert "Rank 1 is running while the others wait, in spin" in answer["verdict"]
    assert [group["waiting"] for group in answer["groups"]] == [True, False]
    findings = ask(support.run, "imbalance", work / "loop" / "prof.%d")["findings"]
    assert "stuck" not in [finding["kind"] for finding in findings]


def test_a_job_that_moves_is_called_so(jobs):
    answer = jobs[2]["progress"]
    assert (answer["verdict"], answer["suspects"]) == ("The job is making progress.", "")


def test_the_dumps_of_a_killed_job_and_their_merge_say_the_same(jobs, pc):
    dumps = jobs[1] / "mutex" / "prof.%d"
    answer = ask(pc, "where", dumps)
    assert answer["suspects"] == "1" and answer["age"] > 0
    pc(dumps, "-o", "job.pcprof")
    assert {**ask(pc, "where", "job.pcprof", np=2), "age": 0} == {**answer, "age": 0}
    text = pc("where", dumps).stdout
    assert text.startswith(answer["verdict"]) and "The newest dump is" in text
    assert any(line.startswith("1 ") and "lock_twice" in line for line in text.splitlines())
    assert ask(pc, "where", "--stuck-after", "1000", dumps)["state"] == "progressing"
    finding = ask(pc, "imbalance", dumps)["findings"][0]
    assert (finding["kind"], finding["ranks"]) == ("stuck", "1")
    assert pc("imbalance", dumps).stdout.startswith(answer["verdict"])


def test_a_suspect_without_a_dump_has_no_function(jobs, pc):
    dumps = [jobs[1] / "mutex" / f"prof.{rank}" for rank in (0, 2)]
    finding = ask(pc, "imbalance", *dumps, status=None)["findings"][0]
    assert (finding["kind"], finding["ranks"], finding["name"]) == ("stuck", "1", None)


@pytest.mark.parametrize("jobs", ["hang.c"], indirect=True)
def test_idle_helpers_are_hidden_unless_asked_for(jobs, pc):
    dumps = jobs[1] / "mutex" / "prof.%d"
    assert "idle helper thread" in pc("where", dumps).stdout
    groups = ask(pc, "where", "--all-threads", dumps)["groups"]
    assert groups[:2] == ask(pc, "where", dumps)["groups"]
    assert groups[2:] and all(group["helper"] for group in groups[2:])


def test_the_daemon_raises_the_alarm_once_and_drops_it(serve, pc, tmp_path):
    daemon = serve()
    program = hangs.build(tmp_path, "hang.c", "-O2")

    def gauges():
        lines = daemon.get("/metrics").content.decode().splitlines()
        return {
            k: float(v) for k, v in (x.split() for x in lines if x.startswith("profconcat_stuck"))
        }

    with hangs.running(tmp_path, launch(program, "loop", "--push", daemon.file)) as job:
        ask_daemon = functools.partial(await_state, daemon.client)
        ask_daemon("held_up", "query", "where")
        assert daemon.totals()["stuck"] is None and gauges()["profconcat_stuck"] == 0
        os.kill(hangs.pid_of(tmp_path, 1), signal.SIGSTOP)
        try:
            ask_daemon("stuck", "query", "where", silent="1")
            logged = daemon.log().count("is stuck")
            time.sleep(0.5)  # more dumps come
            assert daemon.totals()["stuck"]["suspects"] == "1"
            assert "The job is stuck." in daemon.client("query", "totals").stdout
            until(lambda: gauges()["profconcat_stuck_runs"] == 1)
            assert gauges()["profconcat_stuck"] == 1 and gauges()["profconcat_stuck_seconds"] >= 2
            assert daemon.log().count("is stuck") == logged >= 1
        finally:
            os.kill(hangs.pid_of(tmp_path, 1), signal.SIGCONT)
        (tmp_path / "go").touch()
        assert job.wait(60) == 0
    assert "has finished" in pc("where", "prof.%d").stdout
    until(lambda: daemon.totals()["stuck"] is None)
    assert not any(gauges().values()) and "has moved on" in daemon.log()


def test_inputs_without_stacks_are_called_so(pc, tmp_path):
    job = write_sampled(tmp_path, [{"main;solve": 3}])
    answer = ask(pc, "where", job)
    assert (answer["state"], answer["groups"], answer["age"]) == ("unknown", [], None)
    assert "no current stacks" in pc("where", job).stdout
