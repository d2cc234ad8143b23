"""`where --attach` on real jobs that have no writer. Each program has a name of its own."""

import contextlib
import functools
import os
import signal
import subprocess
import time
from pathlib import Path

import hangs
import pytest
import support
from daemons import until
from hangs import await_state, frames_of, line_of
from reports import ask

GAP = ["--stuck-after", "0.2"]


@contextlib.contextmanager
def job_of(folder: Path, program: Path, mode: str):
    command = [*support.mpirun(3, "--bind-to", "none"), *hangs.bare(program), mode]
    with hangs.running(folder, command) as job:
        yield job, [hangs.pid_of(folder, rank) for rank in range(3)]


@contextlib.contextmanager
def waiter(folder: Path, *args: str):
    program = hangs.build(folder, "waiter.c", "-O1")
    process = subprocess.Popen([program, *args], cwd=folder)
    try:
        until((folder / "ready").exists)
        yield program.name, process
    finally:
        process.kill()
        process.wait()


def with_py_spy(pc):
    path = f"{Path(support.tool('py-spy')).parent}:{os.environ['PATH']}"
    return functools.partial(
        pc, env={"PATH": path, "RUST_LOG": "info"}
    )  # its log must not spoil its answer


def test_a_mutex_in_unoptimised_c_under_a_launcher(pc, tmp_path):
    """Such code needs the frame pointer, which the kernel does not tell of a blocked thread."""
    program = hangs.build(tmp_path, "hang.c", "-O0")
    with job_of(tmp_path, program, "mutex"):
        run = functools.partial(pc, np=2)
        answer = await_state(run, "stuck", "where", "--attach", program.name, *GAP)
    assert answer["suspects"] == "1"
    assert [group["ranks"] for group in answer["groups"]] == ["0,2", "1"]
    assert frames_of(answer, "1")["lock_twice"] == line_of("hang.c", "the second")
    assert frames_of(answer, "1")["main"] == line_of("hang.c", "lock_twice();")
    assert list(frames_of(answer, "0,2"))[-3:] == ["main", "agree", "MPI_Allreduce"]


def test_a_loop_is_not_stuck_until_it_is_stopped_and_the_job_runs_on(pc, tmp_path):
    program = hangs.build(tmp_path, "hang.c", "-O2")
    question = ["where", "--attach", program.name, *GAP]
    with job_of(tmp_path, program, "loop") as (job, pids):
        answer = await_state(pc, "held_up", *question)
        assert "Rank 1 is running while the others wait, in spin" in answer["verdict"]
        os.kill(pids[1], signal.SIGSTOP)
        answer = await_state(pc, "stuck", *question)
        assert "Rank 1 is stopped by a signal, in spin" in answer["verdict"]
        assert "\nState:\tT" in Path(f"/proc/{pids[1]}/status").read_text()
        os.kill(pids[1], signal.SIGCONT)
        (tmp_path / "go").touch()
        assert job.wait(60) == 0


def test_python_frames_come_from_py_spy(pc, tmp_path):
    script = hangs.build(tmp_path, "hang.py")
    question = ["where", "--attach", script.name, *GAP]
    with job_of(tmp_path, script, "receive"):
        answer = await_state(with_py_spy(pc), "stuck", *question)
        without = pc(*question, "--ranks", "1", env={"PATH": str(tmp_path)})
    assert answer["suspects"] == "1"
    assert list(frames_of(answer, "1"))[:3] == ["<module>", "main", "receive"]
    assert frames_of(answer, "1")["receive"] == line_of("hang.py", "comm.recv")
    assert "py-spy is not in the PATH" in without.stderr and "MPI_" in without.stdout


@pytest.mark.parametrize("source", ["hang.c", "hang.py"])
def test_a_job_that_is_nearly_always_in_mpi_makes_progress(pc, tmp_path, source):
    program = hangs.build(tmp_path, source, "-O2")
    with job_of(tmp_path, program, "progress") as (job, _):
        answer = await_state(
            with_py_spy(pc), "progressing", "where", "--attach", program.name, *GAP
        )
        assert answer["verdict"].startswith("The job is making progress.")
        (tmp_path / "go").touch()
        assert job.wait(60) == 0


def test_a_thread_that_only_wakes_to_sleep_again_does_not_run(pc, tmp_path):
    """It shares a core with a busy thread and has the lowest priority, so it is mostly ready."""
    with waiter(tmp_path) as (name, process):
        for thread in map(int, os.listdir(f"/proc/{process.pid}/task")):
            os.sched_setaffinity(thread, [min(os.sched_getaffinity(0))])
            if thread != process.pid:
                os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
        groups = ask(pc, "where", "--attach", name, "--stuck-after", "2")["groups"]
    running = [group for group in groups if not group["waiting"]]
    assert [group["frames"][0]["name"] for group in running] == ["main"]


def test_no_call_is_interrupted_even_if_profconcat_is_killed(pc, tmp_path):
    with waiter(tmp_path) as (name, process):
        question = ["where", "--attach", name, "--stuck-after", "0.001"]
        started = time.monotonic()
        groups = ask(pc, *question)["groups"]
        lasts = time.monotonic() - started
        assert sum(group["threads"] for group in groups) == 3
        for turn in range(25):
            looker = subprocess.Popen([support.BINARY, *question], stdout=subprocess.DEVNULL)
            time.sleep(lasts * turn / 25)
            looker.kill()
            looker.wait()
        (tmp_path / "go").touch()
        assert process.wait(60) == 0


def test_where_ptrace_is_not_allowed_the_remedy_is_named(tmp_path):
    without_privilege = [support.tool("setpriv"), "--bounding-set=-sys_ptrace"] * (not os.geteuid())
    with waiter(tmp_path, "undumpable") as (name, _):
        command = [*without_privilege, support.BINARY, "where", "--attach", name]
        error = support.execute(command, status=1).stderr
    assert "ptrace is not allowed" in error and "profconcat run" in error


def test_mistakes(pc):
    name = hangs.own_name()
    assert f"no process called '{name}'" in pc("where", "--attach", name, status=1).stderr
    assert "--attach or inputs" in pc("where", "--attach", name, "prof.0", status=2).stderr
    assert "needs no daemon" in pc("query", "where", "--attach", name, status=2).stderr
