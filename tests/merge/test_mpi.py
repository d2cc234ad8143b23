"""The reduction under a real mpirun, and the traps that launchers set."""

import os
import select
import signal
import subprocess
import time
from pathlib import Path

import dumps
import pytest
from support import BINARY, MPI_ENV, SHELL_RANK, execute, mpirun, open_once_read

# Seconds within which a healthy rank answers, even on a busy machine.
PATIENCE = "6"


@pytest.mark.parametrize("processes", [1, 2, 3, 7, 64])
def test_any_process_count_gives_the_same_bytes(pc, tmp_path, processes):
    paths = dumps.write_job(tmp_path, 20)
    pc("prof.%d", "-o", "alone.prof", "-o", "alone.pcprof")
    done = pc("prof.%d", "-o", "team.prof", "-o", "team.pcprof", np=processes)
    assert done.stderr.count("merged 20 ranks, 20 files") == 1
    dumps.assert_merged(tmp_path / "team.prof", paths)
    for kind in ["prof", "pcprof"]:
        assert (tmp_path / f"team.{kind}").read_bytes() == (tmp_path / f"alone.{kind}").read_bytes()


def test_a_message_of_many_chunks(pc, tmp_path):
    for rank in range(2):
        stats = dumps.flat_stats(**{f"f{rank}_{i}" + "x" * 5000: 1.0 for i in range(2000)})
        dumps.write(tmp_path / f"prof.{rank}", stats)
    pc("prof.%d", "out", np=2)
    dumps.assert_merged(tmp_path / "out", sorted(tmp_path.glob("prof.*")))


def on_nodes(directories, *args, status=0):
    """Two processes in each directory, which makes them a node of their own."""
    first, *others = [["-wdir", directory, BINARY, *args] for directory in directories]
    rest = [word for other in others for word in [":", "-n", "2", *other]]
    return execute([*mpirun(2), *first, *rest], env=MPI_ENV, status=status)


def test_private_and_shared_directories(tmp_path):
    nodes = [tmp_path / name for name in "abc"]
    paths = dumps.write_job(nodes[0], [0, 1], seed=1) + dumps.write_job(nodes[1], [1, 2], seed=2)
    paths += dumps.write_job(tmp_path / "shared", range(3, 10), seed=3)
    nodes[2].mkdir()
    expected = dumps.added(paths)
    out = tmp_path / "out"
    done = on_nodes(nodes, "--remove", "prof.%d", "../shared/prof.%d", out)
    assert "11 files" in done.stderr and "rank 1 more than once" in done.stderr
    dumps.assert_same_stats(dumps.load(out), expected)
    assert not [path for path in paths if path.exists()]


def test_one_path_on_several_private_disks(tmp_path):
    """Each process mounts a disk of its own at the same path, and has a dump of the same name."""
    isolate = ["unshare", "--mount"]
    if execute([*isolate, "true"], status=None).returncode:
        pytest.skip("mount namespaces need root")
    paths = dumps.write_job(tmp_path, 3, name="source.{}")
    (tmp_path / "scratch").mkdir()
    script = (
        f"mount -t tmpfs none scratch && cp source.{SHELL_RANK} scratch/prof.0 && "
        'exec "$0" scratch/prof.%d out'
    )
    execute([*mpirun(3), *isolate, "sh", "-c", script, BINARY], cwd=tmp_path, env=MPI_ENV)
    dumps.assert_merged(tmp_path / "out", paths)


def test_standard_input_reaches_rank_0(pc, tmp_path):
    first, second = dumps.write_job(tmp_path, 2)
    pc("-", "prof.1", "out", np=3, stdin=first.read_bytes())
    dumps.assert_merged(tmp_path / "out", [first, second])


def test_only_rank_0_speaks(pc, tmp_path):
    assert pc("--help", np=3).stdout.count("usage:") == 1
    assert pc("--nonsense", np=3, status=2).stderr.count("unknown option") == 1
    assert pc("prof.%d", "out", np=3, status=1).stderr.count("no file matches") == 1


def test_a_failure_on_another_rank_gives_one_message(pc, tmp_path):
    dumps.write_job(tmp_path, 4)
    pc("prof.%d", "--ranks", "2-3", "part")
    done = pc("prof.[01]", "part", "--ranks", "0-2", "out", np=3, status=1)
    assert done.stderr.count("profconcat:") == 1 and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "launcher",
    [
        {"PMI_RANK": "{}", "PMI_SIZE": "3"},
        {"SLURM_PROCID": "{}", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "3"},
    ],
)
def test_copies_that_all_believe_they_are_rank_0(pc, tmp_path, launcher):
    """A foreign launcher sets its variables, but the MPI library finds no peers."""
    dumps.write_job(tmp_path, 2)
    for rank in range(2):
        env = {**MPI_ENV, **{name: value.format(rank) for name, value in launcher.items()}}
        done = pc("--append", "prof.%d", "out", env=env, status=0 if rank else 1)
        assert ("each would act as rank 0" in done.stderr) == (rank == 0)
        assert not (tmp_path / "out").exists()
    pc("--no-mpi", "prof.%d", "out", env=env)
    assert (tmp_path / "out").exists()


def test_a_batch_script_and_an_epilogue_run_alone(tmp_path):
    paths = dumps.write_job(tmp_path, 2)
    bare = ["env", "-i", "SLURM_PROCID=0", "SLURM_NTASKS=4", BINARY, "prof.%d", "out"]
    execute(bare, cwd=tmp_path)
    dumps.assert_merged(tmp_path / "out", paths)


@pytest.mark.parametrize("processes", [None, 4])
def test_timeout_names_the_rank_whose_read_hangs(pc, tmp_path, processes):
    dumps.write_job(tmp_path, 3)
    os.mkfifo(tmp_path / "stuck")
    done = pc("--timeout", PATIENCE, "prof.%d", "stuck", "out", np=processes, status=1)
    assert done.stderr.count("MPI rank 0 stayed silent" if processes else "timed out") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("files", [8, 200], ids=["short requests", "long requests"])
def test_timeout_names_stopped_ranks(tmp_path, files):
    """Rank 0 waits for its list of inputs, so the test can stop ranks after MPI has started."""
    dumps.write_job(tmp_path, files)
    os.mkfifo(tmp_path / "list")
    script = f'echo $$ > pid.{SHELL_RANK} && exec "$0" --timeout {PATIENCE} @list out'
    command = [*mpirun(6), "sh", "-c", script, BINARY]
    env = {**os.environ, **MPI_ENV}
    with subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True) as job:
        with open_once_read(tmp_path / "list", job) as inputs:
            for rank in [3, 4]:  # one of them a child of rank 0, and the other not
                os.kill(int(Path(tmp_path, f"pid.{rank}").read_text()), signal.SIGSTOP)
            inputs.write("prof.%d\n")
        message = job.communicate(timeout=120)[1]
    assert job.returncode == 1 and message.count("MPI ranks 3-4 stayed silent") == 1
    assert not (tmp_path / "out").exists()


def test_timeout_names_a_rank_that_is_not_profconcat(tmp_path):
    dumps.write_job(tmp_path, 2)
    stranger = [BINARY.with_name("tests") / "mpi_idle", "wait"]
    command = [*mpirun(3), BINARY, "--timeout", PATIENCE, "prof.%d", "out"]
    command += [":", "-n", "1", *stranger]
    done = execute(command, cwd=tmp_path, env=MPI_ENV, status=1)
    assert done.stderr.count("MPI rank 3 stayed silent") == 1


@pytest.mark.soak
@pytest.mark.parametrize("attempt", range(3))
def test_a_busy_launcher_still_shows_the_reason_for_an_abort(tmp_path, attempt):
    """It wakes to find both the message and the abort. On one CPU the abort then mostly wins."""
    os.mkfifo(tmp_path / "list")
    os.mkfifo(tmp_path / "stuck")
    script = f'echo $$ $PPID > pids.{SHELL_RANK} && exec "$0" --timeout 3 @list out'
    one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    command = [*one_cpu, *mpirun(2), "sh", "-c", script, BINARY]
    env = {**os.environ, **MPI_ENV}
    with subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True) as job:
        inputs = open_once_read(tmp_path / "list", job)
        rank_0, launcher = map(int, (tmp_path / "pids.0").read_text().split())
        with Path(f"/proc/{rank_0}/fd/2").open("rb") as unforwarded:
            os.kill(launcher, signal.SIGSTOP)
            try:
                with inputs:
                    inputs.write("stuck\n")
                select.select([unforwarded], [], [], 10)
                time.sleep(0.2)
            finally:
                os.kill(launcher, signal.SIGCONT)
        message = job.communicate(timeout=120)[1]
    assert job.returncode == 1 and "MPI rank 0 stayed silent" in message


def on_private_disks(folder, *args, mounts=("rw", "rw"), place="scratch", status=0):
    """Process N sees the directory diskN at `place`, with its mount option; or with "-", not."""
    isolate = ["unshare", "--mount"]
    if execute([*isolate, "true"], status=None).returncode:
        pytest.skip("mount namespaces need root")
    (folder / place).mkdir(exist_ok=True)
    script = (
        f"option=$(echo {' '.join(mounts)} | cut -d ' ' -f $(({SHELL_RANK} + 1))) && "
        f'{{ [ $option = - ] || mount --bind -o $option disk{SHELL_RANK} {place}; }} && exec "$@"'
    )
    command = [*mpirun(len(mounts)), *isolate, "sh", "-c", script, "-", BINARY, *args]
    return execute(command, cwd=folder, env=MPI_ENV, status=status)


@pytest.mark.parametrize("stuck", [0, 1])
def test_a_file_that_cannot_be_removed_is_told_from_its_namesake(tmp_path, stuck):
    """It counts once, and so does a later file with its path on the other node."""
    mounts = ["ro" if node == stuck else "rw" for node in range(2)]
    words = ["--append", "--remove", "scratch/prof.%d", "-o", "out.prof"]
    for seconds, node in [(1.0, stuck), (10.0, 1 - stuck)]:
        (tmp_path / f"disk{1 - node}").mkdir(exist_ok=True)
        dumps.write(tmp_path / f"disk{node}" / "prof.0", dumps.flat_stats(a=seconds))
        assert "cannot remove" in on_private_disks(tmp_path, *words, mounts=mounts).stderr
    assert dumps.load(tmp_path / "out.prof")["app.py", 1, "a"][2] == 11


def test_an_earlier_merge_on_another_node_never_stands_in_for_removed_dumps(pc, tmp_path):
    (tmp_path / "disk0").mkdir()
    words = ["--append", "--remove", "scratch", "-o", "out.prof"]
    for rank in range(2):
        dumps.write(tmp_path / "disk1" / f"prof.{rank}", dumps.flat_stats(a=1.0))
    pc("disk1/prof.%d", "-o", "disk1/all.prof")
    on_private_disks(tmp_path, *words)
    dumps.write(tmp_path / "disk0" / "prof.2", dumps.flat_stats(a=10.0))
    on_private_disks(tmp_path, *words)
    assert dumps.load(tmp_path / "out.prof")["app.py", 1, "a"][2] == 12


def test_a_disk_that_only_another_node_mounts_among_many_shared_directories(tmp_path):
    paths = dumps.write_job(tmp_path, range(1, 30), name="job/{}/prof")
    paths += dumps.write_job(tmp_path / "disk1", [0], name="prof", seed=1)
    on_private_disks(tmp_path, "job/%d/prof", "out", mounts=["-", "rw"], place="job/0")
    dumps.assert_merged(tmp_path / "out", paths)
