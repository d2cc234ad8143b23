"""Which job and rank a writer takes, and that it destroys no other writer's dump."""

import os
import pty
import shlex
import signal
import subprocess
import sys

import pytest
import support
from native import BUILD, build_fixture, sampled, stacks, under  # noqa: F401
from probes import PROBE, end, probe_fixture  # noqa: F401
from pythons import ENV, python_fixture  # noqa: F401
from support import BINARY, execute

WRITE = f"{shlex.quote(str(PROBE))} start finish"
RUN = f"{shlex.quote(str(BINARY))} run"
SRUN = "SLURM_PROCID=5 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=8"


def shell(probe, script, *flags, env=None):
    """The last word keeps the shell from becoming the script's last command."""
    env = probe.environment({**ENV, "PROFCONCAT_MANIFESTS": "none", **(env or {})})
    return execute(["bash", "--norc", *flags, "-c", f"{script}\ntrue"], cwd=probe.folder, env=env)


def column(probe, field):
    return [probe.origin(name).get(field) for name in sorted(probe.files())]


@pytest.mark.parametrize(
    "script",
    [
        "seq 9 | xargs -P 4 -I@ {}",
        "seq 9 | xargs -P 4 -I@ sh -c '{}; true'",
        "for i in $(seq 9); do {} & done; wait",
        "for i in $(seq 9); do (timeout 60 {}; true) & done; wait",
        "for i in $(seq 9); do {}; done",
    ],
)
def test_the_commands_of_one_parent_are_the_ranks_of_one_job(probe, script):
    jobs = set()
    for _ in range(2):  # the second job replaces the first
        shell(probe, script.format(WRITE))
        assert sorted(probe.files()) == [f"prof.{rank}" for rank in range(9)]
        assert column(probe, "rank") == list("012345678")
        (job,) = set(column(probe, "job"))
        jobs.add(job)
    assert len(jobs) == 2


def test_another_output_is_another_job(probe):
    shell(probe, f"PROBE_OUTPUT=a {WRITE}; PROBE_OUTPUT=b {WRITE}")
    assert probe.files() == {"a.0", "b.0"} and len(set(column(probe, "job"))) == 2


def test_a_rerun_at_a_prompt_replaces_the_dump(probe):
    shell(probe, f"{WRITE}; timeout 60 {WRITE}; {WRITE}", "-i")
    assert probe.files() == {"prof.0"}
    master, terminal = pty.openpty()
    os.write(master, f"{WRITE}\n{WRITE}\nexit\n".encode())
    env = {**os.environ, **probe.environment()}
    first = probe.origin()["job"]
    subprocess.run(["sh"], stdin=terminal, cwd=probe.folder, env=env, timeout=60, check=True)
    os.close(master)
    os.close(terminal)
    assert probe.files() == {"prof.0"} and probe.origin()["job"] != first


@pytest.mark.parametrize("place", ["trailer", "beside"])
def test_a_running_process_keeps_its_dump_and_a_killed_one_does_not(probe, place):
    def dumps():
        return sorted(name for name in probe.files() if name.startswith("prof"))

    first = probe.start("start dump await_line", env={"PROFCONCAT_JOB": "a"}, place=place)
    before = (probe.folder / "prof.0").stat().st_ino
    probe.run("start dump finish", env={"PROFCONCAT_JOB": "b"}, place=place)
    assert len(dumps()) == 2 and (probe.folder / "prof.0").stat().st_ino == before
    first.send_signal(signal.SIGKILL)
    first.wait()
    probe.run("start finish", env={"PROFCONCAT_JOB": "c"}, place=place)
    assert len(dumps()) == 2 and (probe.folder / "prof.0").stat().st_ino != before


def test_a_job_that_ran_meanwhile_keeps_its_dump(probe):
    slow = probe.start("start await_line finish", env={"PROFCONCAT_JOB": "slow"})
    probe.run("start fork_and_wait finish", env={"PROFCONCAT_JOB": "quick"})
    end(slow)
    assert sorted(column(probe, "job")) == ["quick", "quick", "slow"]


def test_a_name_that_was_taken_after_a_removal_is_left_alone(probe):
    first = probe.start("start dump await_line finish", env={"PROFCONCAT_JOB": "a"})
    (probe.folder / "prof.0").unlink()
    probe.run("start finish", env={"PROFCONCAT_JOB": "b"})
    end(first)
    assert column(probe, "job") == ["b", "a"]


def test_the_programs_of_one_rank_all_count(probe, pc):
    shell(probe, f"export {SRUN} SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1; {WRITE}; {WRITE}")
    assert column(probe, "rank") == ["0", "0"]
    assert stacks(pc).total() == 2


def test_a_launch_without_an_id_replaces_the_one_before(probe):
    shell(probe, f"export PMI_RANK=1; {WRITE}; sleep 0.01; {WRITE}")
    assert probe.files() == {"prof.1"}


@pytest.mark.parametrize("launcher", ["", SRUN])
def test_the_tasks_of_an_array_keep_their_dumps(probe, launcher):
    task = f"{launcher} SLURM_ARRAY_JOB_ID=10 SLURM_JOB_ID=1$i sh -c '{WRITE}; true'"
    shell(probe, f"for i in 0 1 2; do {task} & done; wait; i=3; {task}")
    assert sorted(job.split(".")[0] for job in column(probe, "job")) == ["10", "11", "12", "13"]
    assert column(probe, "array") == ["10"] * 4
    assert column(probe, "rank") == list("5555" if launcher else "0123")


@pytest.mark.parametrize(
    ("outer", "inner", "name"),
    [
        (SRUN, "RANK=2 WORLD_SIZE=3", "prof.2"),
        ("RANK=2 WORLD_SIZE=3", SRUN, "prof.5"),
        ("RANK=2 WORLD_SIZE=3 TORCHELASTIC_RUN_ID=none", SRUN, "prof.5"),
    ],
)
def test_the_variables_that_were_set_later_give_the_rank(probe, outer, inner, name):
    shell(probe, f"""{outer} sh -c "{inner} sh -c '{WRITE}; true'; true" """)
    assert probe.files() == {name}


def test_a_merge_beneath_torchrun_starts_no_mpi(probe):
    shell(probe, WRITE)
    torchrun = "RANK=2 WORLD_SIZE=3 TORCHELASTIC_RUN_ID=none"
    shell(probe, f"{SRUN} sh -c '{torchrun} {BINARY} prof.0 -o job.pcprof; true'")
    assert "job.pcprof" in probe.files()


def test_mpirun_beats_a_stale_rank(probe):
    env = {**support.MPI_ENV, "RANK": "7", "WORLD_SIZE": "8", "TORCHELASTIC_RUN_ID": "none"}
    probe.run("start finish", prefix=support.mpirun(2), env=env)
    assert probe.files() == {"prof.0", "prof.1"}


def test_torchrun_on_two_nodes_gets_a_new_job_each_time(probe):
    launch = "WORLD_SIZE=2 GROUP_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none MASTER_PORT=29500"
    jobs = set()
    for first, second in ("01", "10", "01"):
        workers = f"RANK={first} {launch} {WRITE}; RANK={second} {launch} {WRITE}"
        shell(probe, f"sleep 0.02; sh -c '{workers}; true'")
        assert probe.files() == {"prof.0", "prof.1"}
        (job,) = set(column(probe, "job"))
        jobs.add(job)
    assert len(jobs) == 3


def test_children_count_under_the_rank_that_their_parent_claimed(probe, python, pc):
    python.write("""
        import multiprocessing, time
        def work():
            while time.process_time() < 0.2: pass
        if __name__ == "__main__":
            worker = multiprocessing.get_context("spawn").Process(target=work)
            worker.start()
            worker.join()
    """)
    both = f"{sys.executable} -m profconcat app.py & "
    both += f"{RUN} -o native.%d -- env bash -c '{sys.executable} app.py; true' & "
    shell(probe, f"{both * 2} wait")
    names = {name.partition(".pid")[0] for name in probe.files() if ".pid" in name}
    assert names == {"prof.0", "prof.1", "native.0", "native.1"}
    for pattern in ("prof.%d", "native.%d"):
        assert "merged 2 ranks" in pc(pattern, "-o", f"{pattern[0]}.pcprof").stderr


TWO_WRITERS = """
    import ctypes, sys, time
    library = ctypes.CDLL(sys.argv[1])
    start = time.perf_counter()
    library.work_on_two_threads()
    print(time.perf_counter() - start)
"""


@pytest.mark.parametrize("prefix", [(), (BINARY, "run")])
@pytest.mark.parametrize("engine", ["trace", "cprofile"])
def test_two_writers_count_each_second_once(python, pc, build, tmp_path, prefix, engine):
    flags = "-shared", "-fPIC", f"-I{support.ROOT}/writer/native", f"-L{BUILD}", "-lprofconcat"
    library = build("cc", "two_threads.c", *flags, f"-Wl,-rpath,{BUILD}")
    python.write(TWO_WRITERS)
    words = sys.executable, "-m", "profconcat", "--engine", engine, "app.py", library
    done = execute([*prefix, *words], cwd=tmp_path, env=ENV)
    assert done.stderr == ""
    time, wall = stacks(pc), stacks(pc, "wall")
    assert under(wall, "calling") >= 0.3 and under(time, "calling") == 0
    assert under(time, "helping") == (sampled(0.3) if prefix else under(wall, "helping"))
    assert under(time, "<module>") >= float(done.stdout)
    if prefix:
        assert under(stacks(pc, "cpu"), "calling") == sampled(0.3)


def test_a_second_copy_of_the_library_leaves_the_time_to_the_sampler(python, pc):
    python.write(f"""
        import ctypes, time
        library = ctypes.CDLL({str(BUILD / "libprofconcat.so")!r})
        library.profconcat_begin(b"spin")
        while time.process_time() < 0.3: pass
        library.profconcat_end()
    """)
    pc("run", sys.executable, "app.py")
    assert under(stacks(pc, "wall"), "spin") > 0.1
    assert stacks(pc).total() == pytest.approx(stacks(pc, "cpu").total())
