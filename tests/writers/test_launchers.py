"""The variables that launchers set, and the claims that killed writers leave."""

import os
import shlex
import subprocess

import dumps
import pytest
import support
from probes import PROBE, probe_fixture  # noqa: F401
from support import execute

WRITE = f"{shlex.quote(str(PROBE))} start finish"
STEP = {"SLURM_JOB_ID": "9", "SLURM_PROCID": "0", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "4"}
PTY = {**STEP, "SLURM_PTY_PORT": "40001", "PROFCONCAT_MANIFESTS": "none"}
PLUGINS = {
    "none": {},
    "pmi2": {"PMI_RANK": "0", "PMI_SIZE": "4"},
    "pmix": {"PMIX_RANK": "0", "PMIX_NAMESPACE": "slurm.pmix.9.0"},
}


@pytest.mark.parametrize("plugin", PLUGINS)
def test_commands_in_the_shell_of_srun_pty_run_alone(pc, tmp_path, plugin):
    paths = dumps.write_job(tmp_path, 2)
    env = {**PTY, **PLUGINS[plugin]}
    assert pc("top", "prof.%d", env=env).stdout == pc("top", "prof.%d").stdout
    assert pc("--help", env=env).stderr == ""
    pc("prof.%d", "out", env=env)
    dumps.assert_merged(tmp_path / "out", paths)


def test_a_program_in_that_shell_is_no_rank_of_the_step(probe):
    probe.run("start finish", env=PTY)
    assert probe.origin()["size"] == "1" and probe.origin()["job"] != "9.0"


def test_mpirun_in_that_shell_is_a_launcher(probe):
    probe.run("start finish", prefix=support.mpirun(2), env={**support.MPI_ENV, **PTY})
    first, second = probe.origin("prof.0"), probe.origin("prof.1")
    assert first["job"] == second["job"] and first["size"] == "2"


def test_a_step_that_the_shell_starts_keeps_its_task_0(probe):
    step = ["bash", "-c", f"exec -a 'slurmstepd: [9.1]' bash -c \"{WRITE}; true\""]
    execute(step, cwd=probe.folder, env=probe.environment({**PTY, "SLURM_STEP_ID": "1"}))
    assert (probe.origin()["job"], probe.origin()["size"]) == ("9.1", "4")


def test_of_copies_that_cannot_reach_each_other_the_first_prints_a_report(pc, tmp_path):
    dumps.write_job(tmp_path, 2)
    first = pc("top", "prof.%d", env=STEP)
    assert first.stdout == pc("top", "prof.%d").stdout and "works alone" in first.stderr
    second = pc("top", "prof.%d", env={**STEP, "SLURM_PROCID": "1"})
    assert (second.stdout, second.stderr) == ("", "")
    assert "usage" in pc("--help", env=STEP).stdout.lower()


def test_each_launch_of_deepspeed_is_a_job(probe):
    launch = "WORLD_SIZE=2 MASTER_PORT=29500 CROSS_SIZE=1"
    jobs = set()
    for _ in range(2):
        script = f"RANK=0 {launch} {WRITE}; RANK=1 {launch} {WRITE}; true"
        execute(["sh", "-c", script], cwd=probe.folder, env=probe.environment())
        assert probe.files() == {"prof.0", "prof.1"}
        assert probe.origin("prof.0")["job"] == probe.origin("prof.1")["job"]
        jobs.add(probe.origin()["job"])
    assert len(jobs) == 2


def run_beneath(probe, program, command, env, arguments=()):
    """Runs a shell command as the child of a process that is named `program`."""
    script = shlex.join(["-c", f"{command}; true", *arguments])
    parent = ["bash", "-c", f"exec -a {program} bash {script}"]
    execute(parent, cwd=probe.folder, env=probe.environment(env))


@pytest.mark.parametrize(
    ("option", "nodes", "knows_scheduler"),
    [("-np", 2, False), ("-export", 2, True), ("-np", 1, True)],
)
def test_the_nodes_of_mpirun_rsh_agree_on_the_job(probe, option, nodes, knows_scheduler):
    launch = {"MV2_COMM_WORLD_SIZE": "2", "MPIRUN_ID": "77", "MPISPAWN_NNODES": str(nodes)}
    scheduler = {"PBS_JOBID": "9", "PROFCONCAT_MANIFESTS": "none"}
    first = {**launch, **scheduler, "MV2_COMM_WORLD_RANK": "0"}
    run_beneath(probe, "mpirun_rsh", WRITE, first, [option])
    second = {**launch, **(scheduler if knows_scheduler else {}), "MV2_COMM_WORLD_RANK": "1"}
    probe.run("start finish", env=second)
    assert probe.origin("prof.0")["job"] == probe.origin("prof.1")["job"]


JSRUN = "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 JSM_NAMESPACE_RANK=0 PMIX_RANK=0"
FLUX_TASK = "FLUX_TASK_RANK=3 FLUX_JOB_SIZE=4 PMI_RANK=3 PMI_SIZE=4"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"{JSRUN} {FLUX_TASK} {WRITE}", "prof.3"),
        (f"{FLUX_TASK} sh -c {shlex.quote(f'{JSRUN} {WRITE}; true')}", "prof.0"),
    ],
    ids=["flux_inside", "flux_outside"],
)
def test_of_flux_and_jsrun_the_inner_one_gives_the_rank(probe, command, name):
    run_beneath(probe, "flux-shell", command, {})
    assert probe.files() == {name}


def test_a_script_that_copies_the_rank_of_pals_keeps_its_launches_apart(probe):
    jobs = set()
    for launch in "ab":
        for rank in "01":
            copy = f"RANK={rank} WORLD_SIZE=2 MASTER_PORT=29500 {WRITE}"
            run_beneath(probe, "wrapper", copy, {"PALS_RANKID": rank, "PALS_APID": launch})
        assert probe.origin("prof.0")["job"] == probe.origin("prof.1")["job"]
        jobs.add(probe.origin()["job"])
    assert len(jobs) == 2


def leave_claim(probe):
    """Kills a writer between its claim and its first dump."""
    kill = ["-f", "-o", "/dev/null", "-e", "inject=/^rename:signal=KILL"]
    command = [support.tool("strace"), *kill, PROBE, "start", "finish"]
    subprocess.run(command, cwd=probe.folder, env={**os.environ, **probe.environment()}, timeout=60)
    claim = probe.folder / ".prof.0.claim"
    assert claim.is_symlink()
    return claim


def test_the_claim_of_a_dead_writer_is_broken_at_once(probe):
    claim = leave_claim(probe)
    assert probe.run("start finish", env={"PROFCONCAT_JOB": "next"}).stderr == ""
    assert probe.origin()["job"] == "next" and not claim.is_symlink()


def test_the_claim_of_another_host_stays_at_any_age(probe):
    claim = leave_claim(probe)
    owner = os.readlink(claim).rpartition(":")[0]
    claim.unlink()
    claim.symlink_to(f"{owner}:far")
    os.utime(claim, (0, 0), follow_symlinks=False)
    warning = probe.run("start finish").stderr
    assert str(claim) in warning and "on far" in warning
    assert claim.is_symlink() and len(list(probe.folder.glob("prof.0.pid*"))) == 1
