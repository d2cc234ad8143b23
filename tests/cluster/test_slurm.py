"""The job scripts and the epilogue under a real Slurm, with the real writers."""

import json
import sys
import time
from pathlib import Path

import dumps
import epilogues
import hangs
import pytest
import slurm_cluster
import support
from daemons import until
from epilogues import names_in
from slurm_cluster import NODES, USERS, make_folder

PROGRAMS = Path(__file__).with_name("programs")
RANKS = 4
BARRIERS = 50 * RANKS


@pytest.fixture(scope="module")
def cluster():
    with epilogues.installed() as site, slurm_cluster.running(site) as cluster:
        support.execute(["mpicc", PROGRAMS / "barriers.c", "-o", site.prefix / "bin" / "barriers"])
        hang = hangs.PROGRAMS / "hang.c"
        support.execute(["mpicc", "-g", hang, "-o", site.prefix / "bin" / "hang-in-slurm"])
        yield cluster


def barriers_in(top):
    return sum(row["calls"] for row in top["functions"] if row["name"] == "MPI_Barrier")


def files_in(folder):
    """Their names, but for the temporary file of a writer that was killed as it wrote."""
    return sorted(p.name for p in folder.rglob("*") if not p.is_dir() and p.suffix != ".tmp")


class Job:
    """profile.sbatch on both nodes."""

    def __init__(self, cluster, work, user, program, options, env):
        self.cluster, self.work, self.user = cluster, work, user
        shape = ["--nodes=2", f"--ntasks={RANKS}", "--ntasks-per-node=2", "--time=20"]
        self.id = cluster.submit(
            *shape,
            *options,
            cluster.site.examples / "profile.sbatch",
            *program,
            user=user,
            cwd=work,
            env={"PROFCONCAT_EVERY": 1, **env},
        )
        self.results = work / f"profconcat-{self.id}"

    def output(self):
        logs = [*self.work.glob(f"slurm-{self.id}.out"), self.cluster.site.log]
        return "".join(log.read_text() for log in logs)

    def run(self, *command, **options):
        return self.cluster.run(*command, user=self.user, cwd=self.work, **options)

    def await_barriers(self):
        """Asks the job's daemon from the head, until every rank has dumped them all."""

        def arrived():
            assert not self.cluster.has_ended(self.id), (
                self.output(),
                self.cluster.describe(self.id),
            )
            assert "error" not in self.output()
            done = self.run("profconcat", "query", "top", "-n", "100", "--json", status=None)
            return done.returncode == 0 and barriers_in(json.loads(done.stdout)) == BARRIERS

        until(arrived, "the live totals", 120, pause=0.3)

    def wait(self, state):
        assert self.cluster.wait(self.id)["JobState"] == state, self.output()

    def cancel(self):
        self.await_barriers()
        self.run("scancel", self.id)
        self.wait("CANCELLED")
        assert not (self.results / "job.pcprof").exists(), self.output()

    def left_on(self, node, folder):
        return files_in(self.cluster.on_disk_of(node, folder))

    def assert_whole(self, folder=None):
        profile = (folder or self.results) / "job.pcprof"
        assert profile.exists(), self.output()
        rows = epilogues.report("ranks", profile)["rows"]
        assert [(row["rank"], row["host"]) for row in rows] == [
            (rank, NODES[rank // 2]) for rank in range(RANKS)
        ]
        assert barriers_in(epilogues.report("top", "-n", "100", profile)) == BARRIERS
        assert "<html" in profile.with_name("report.html").read_text()


@pytest.fixture
def submit(cluster, request):
    """submit(*program) starts a job in a directory of its own. No test may drain a node."""
    jobs = []

    def start(*program, user="pc-owner", options=(), **env):
        work = make_folder(
            cluster.site.folder / "work" / request.node.name.replace("[", "-").rstrip("]"), user
        )
        jobs.append(Job(cluster, work, user, program, options, env))
        return jobs[-1]

    cluster.site.configure()
    yield start
    for job in jobs:
        cluster.run("scancel", job.id, status=None)
        cluster.wait(job.id)
    until(lambda: cluster.node_states() == ["idle", "idle"], "idle nodes", pause=0.2)


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_a_job_that_ends_well_merges_its_nodes_disks(cluster, submit, launcher):
    job = submit("barriers", "go", PROFCONCAT_LAUNCHER=launcher, PROFCONCAT_SCRATCH=cluster.local)
    job.await_barriers()
    (job.work / "go").touch()
    job.wait("COMPLETED")
    job.assert_whole()
    assert "warning" not in job.output() and "token" not in job.output()
    assert names_in(job.results) == ["job.pcprof", "report.html"]
    assert cluster.site.log.read_text() == ""
    for node in NODES:
        assert job.left_on(node, cluster.local / job.results.name) == []
        assert job.id not in job.left_on(node, Path("/var/tmp"))
    assert names_in(cluster.folder / "home" / job.user / ".profconcat") == []


def test_a_python_job_that_fails_keeps_its_status_and_its_profile(cluster, submit):
    program = "def step(): pass\nfor _ in range(25): step()\n"
    program += "from mpi4py import MPI\nMPI.COMM_WORLD.Barrier()\nraise SystemExit(7)\n"
    script = cluster.site.folder / "fails.py"
    script.write_text(program)
    # As root, since this Python may be where only root can read.
    python = [sys.executable, "-u", "-X", "utf8"]
    job = submit(*python, script, user="root", PYTHONPATH=support.BINARY.parent / "python")
    job.wait("FAILED")
    assert cluster.describe(job.id)["ExitCode"] == "7:0"
    support.run(job.results / "job.pcprof", "-o", job.work / "job.prof")
    assert dumps.load(job.work / "job.prof")[str(script), 1, "step"][0] == 25 * RANKS


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_a_job_merges_when_its_time_limit_is_near(cluster, submit, launcher):
    job = submit(
        "barriers", "never", PROFCONCAT_LAUNCHER=launcher, PROFCONCAT_SCRATCH=cluster.local
    )
    job.await_barriers()
    if launcher == "srun":
        cluster.run("scontrol", "update", f"JobId={job.id}", "TimeLimit=2")
    else:  # the same signal, without the wait of up to 30 s for Slurm's next look at the limits
        job.run("scancel", "--batch", "--signal=USR1", job.id)
    job.wait("FAILED")
    assert "The time limit is near" in job.output()
    job.assert_whole()
    assert not (job.results / "partials").exists()


def test_a_hung_job_is_seen_by_attaching_and_at_its_time_limit(submit):
    job = submit("hang-in-slurm", "mutex", OMPI_MCA_mpi_yield_when_idle=1)

    def profconcat(*args, **options):
        return job.run("profconcat", *args, **options)

    assert hangs.await_state(profconcat, "stuck", "query", "where", unknown="")["suspects"] == "1"
    step = ["srun", f"--jobid={job.id}", "--overlap", "--nodes=2", "--ntasks=2", "--mpi=pmix"]
    attach = ["--ntasks-per-node=1", "profconcat", "where", "--attach", "hang-in-slurm", "--json"]
    answer = json.loads(job.run(*step, *attach).stdout)
    assert (answer["state"], answer["suspects"]) == ("stuck", "1")
    assert answer["groups"][0]["ranks"] == "0,2-3"
    job.run("scancel", "--batch", "--signal=USR1", job.id)
    job.wait("FAILED")
    for text in job.output(), (job.results / "where.txt").read_text():
        assert "Rank 1 has been in lock_twice" in text


def test_a_program_that_will_not_stop_is_killed_in_time_for_the_merge(submit):
    job = submit("barriers", "never", "stubborn", PROFCONCAT_GRACE=1)
    job.await_barriers()
    job.run("scancel", "--batch", "--signal=USR1", job.id)
    job.wait("FAILED")
    job.assert_whole()


@pytest.mark.parametrize("disk", ["local", "shared"])
def test_the_epilogue_saves_a_cancelled_job(cluster, submit, disk):
    job = submit(
        "barriers", "never", **{"PROFCONCAT_SCRATCH": cluster.local} if disk == "local" else {}
    )
    job.cancel()
    partials = job.results / "partials" / f"{job.id}.0"
    assert names_in(partials) == ["n1.pcprof", "n2.pcprof"], job.output()
    assert {path.stat().st_uid for path in partials.iterdir()} == {USERS[job.user]}
    logged = cluster.site.log.read_text().splitlines()
    assert len(logged) == 2 and all("added 2 ranks" in line for line in logged), logged
    for node in NODES:
        assert job.left_on(node, cluster.local / job.results.name) == []
    assert files_in(job.results / "dumps") == []

    job.run("profconcat", partials, "-o", "job.pcprof", "-o", "report.html")
    job.assert_whole(job.work)


@pytest.mark.parametrize("epilogue", [False, True])
def test_a_follow_up_job_merges_what_a_killed_job_left(cluster, submit, epilogue):
    if not epilogue:
        cluster.site.configure(MANIFESTS="/nowhere")
    job = submit("barriers", "never")
    script = cluster.site.examples / "follow-up.sbatch"
    after = f"--dependency=afterany:{job.id}"
    follow_up = cluster.submit(after, script, job.id, user=job.user, cwd=job.work)
    job.await_barriers()
    assert cluster.describe(follow_up)["JobState"] == "PENDING"
    job.run("scancel", job.id)
    assert cluster.wait(follow_up)["JobState"] == "COMPLETED"
    assert (job.results / "partials").exists() == epilogue
    assert "main" in (job.results / "where.txt").read_text()
    job.assert_whole()


def test_the_dumps_of_launches_that_ended_well_stay(cluster, submit):
    work = make_folder(cluster.site.folder / "work" / "twice", "pc-owner")
    script = "for d in before after; do srun --mpi=pmix profconcat run -o $d/ -- barriers; done"
    job = cluster.submit("--nodes=2", "--ntasks=2", "--wrap", script, user="pc-owner", cwd=work)
    assert cluster.wait(job)["JobState"] == "COMPLETED"
    assert names_in(work) == ["after", "before", f"slurm-{job}.out"]
    assert files_in(work / "before") == files_in(work / "after") == ["prof.0", "prof.1"]


def test_a_requeued_job_counts_one_attempt(cluster, submit):
    job = submit("barriers", "never", options=["--requeue"])
    job.await_barriers()
    cluster.run("scontrol", "requeuehold", job.id)
    until(lambda: cluster.describe(job.id)["JobState"] == "PENDING", "the requeue", 120, pause=0.3)
    (job.work / f"slurm-{job.id}.out").unlink()  # Slurm calls the requeue an error
    time.sleep(2)  # slurmd refuses a start in the second in which it revoked the last one
    cluster.run("scontrol", "release", job.id)
    cluster.run("scontrol", "update", f"JobId={job.id}", "StartTime=now")
    job.cancel()
    assert names_in(job.results / "partials") == [f"{job.id}.0", f"{job.id}.0r1"]
    job.run("bash", cluster.site.examples / "follow-up.sbatch", job.id)
    job.assert_whole()


def test_the_follow_up_finds_each_task_of_an_array_in_its_scratch(cluster, submit):
    cluster.site.configure(MANIFESTS="/nowhere")
    scratch = make_folder(cluster.site.folder / "scratch", "pc-owner")
    options = ["--array=0-1", "--nodes=1", "--ntasks=1", "--ntasks-per-node=1"]
    job = submit("barriers", "never", options=options, PROFCONCAT_SCRATCH=scratch)
    until(lambda: len(list(scratch.glob("*/dumps/prof.0"))) == 2, "both dumps", 120, pause=0.3)
    job.run("scancel", job.id)
    until(lambda: not job.run("squeue", "--noheader").stdout, "their end", 120, pause=0.3)
    job.run("bash", cluster.site.examples / "follow-up.sbatch", job.id)
    profiles = [job.work / f"profconcat-{job.id}_{task}" / "job.pcprof" for task in (0, 1)]
    assert len({epilogues.report("ranks", path)["rows"][0]["job"] for path in profiles}) == 2


def test_no_node_is_drained_when_the_installation_is_gone(cluster):
    gone = cluster.site.hooks.rename(cluster.site.folder / "gone")
    try:
        cluster.wait(
            cluster.submit("--nodes=2", "--wrap", "true", "-o", "/dev/null", user="root", cwd="/")
        )
    finally:
        gone.rename(cluster.site.hooks)
    assert cluster.node_states() == ["idle", "idle"]


def test_links_in_a_jobs_directory_gain_nothing(cluster, submit):
    """One node's partial is a link to root's file, and both manifests name other users' dumps."""
    guarded = make_folder(cluster.site.folder / "guarded")
    secret = dumps.write(
        make_folder(guarded / "closed", "pc-other", 0o700) / "prof.8", dumps.flat_stats(secret=1.0)
    )
    public = dumps.write(guarded / "prof.9", dumps.flat_stats(public=1.0))
    support.run(public, "-o", guarded / "root.pcprof")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in guarded.rglob("*")}

    before = contents()
    job = submit("barriers", "never")
    job.await_barriers()
    partials = make_folder(
        make_folder(job.results / "partials", job.user) / f"{job.id}.0", job.user
    )
    job.run("ln", "-s", guarded / "root.pcprof", partials / "n1.pcprof")
    job.run("ln", "-s", secret, job.work / "prof.8")
    for node in NODES:
        manifest = cluster.on_disk_of(node, Path(f"/var/tmp/profconcat-{USERS[job.user]}/{job.id}"))
        with manifest.open("a") as lines:
            lines.write(f"{secret}\n{public}\n{job.work}/prof.8\n{guarded}\n")
    job.cancel()

    assert contents() == before
    assert "on n1: failed" in job.output() and f"{public}: left out" in job.output()
    assert files_in(job.results / "dumps") == ["prof.0", "prof.1"]
    saved = epilogues.report("top", "-n", "100", partials / "n2.pcprof")
    assert barriers_in(saved) == BARRIERS // 2
    assert not {"secret", "public"} & {row["name"] for row in saved["functions"]}
    assert {path.lstat().st_uid for path in job.work.rglob("*")} == {USERS[job.user]}


@pytest.mark.parametrize("plugin", ["none", "pmix"])
def test_the_shell_of_srun_pty_runs_commands_alone_and_steps_as_steps(cluster, plugin):
    work = make_folder(cluster.site.folder / "work" / f"pty-{plugin}", "pc-owner")
    typed = """
        srun --overlap --mpi=pmix -n 2 profconcat run -- barriers
        profconcat top -n 100 --json prof.%d >top.json 2>errors
        profconcat prof.%d job.pcprof
        srun --overlap --mpi=pmix -n 2 profconcat prof.%d team.pcprof
        for _ in 1 2; do profconcat run -o alone/ -- sleep 0.1; done
    """
    (work / "typed").write_text(typed)
    shell = f"srun -n 4 --mpi={plugin} --pty bash --norc"
    env = {**slurm_cluster.MPI_ENV, "TMPDIR": cluster.local}
    terminal = ["script", "-qec", shell, "/dev/null"]
    done = cluster.run(*terminal, stdin=b". ./typed; exit\n", user="pc-owner", cwd=work, env=env)
    assert (work / "errors").read_text() == "", done.stdout
    assert barriers_in(json.loads((work / "top.json").read_text())) == BARRIERS // 2
    assert (work / "job.pcprof").read_bytes() == (work / "team.pcprof").read_bytes()
    assert names_in(work / "alone") == ["prof.0"]


def test_the_epilogue_saves_every_component_of_a_heterogeneous_job(cluster):
    cluster.site.configure()
    work = make_folder(cluster.site.folder / "work" / "het", "pc-owner")
    program = f"profconcat run --every 1 -o {cluster.local}/het/ -- sleep 600"
    script = "#!/bin/sh\n#SBATCH -n 2 -w n1\n#SBATCH hetjob\n#SBATCH -n 2 -w n2\n"
    (work / "job.sh").write_text(f"{script}srun {program} : {program}\n")
    job = cluster.submit("job.sh", user="pc-owner", cwd=work)

    def left():
        return sorted(path.name for path in cluster.folder.glob("n?/local/het/prof.*"))

    until(lambda: len(left()) == 4, "all dumps", 120, pause=0.3)
    cluster.run("scancel", job)
    until(lambda: not cluster.run("squeue", "--noheader").stdout, "its end", 120, pause=0.3)
    rows = epilogues.report("ranks", work / f"profconcat-{job}" / "partials" / f"{job}.0")["rows"]
    assert [row["host"] for row in rows] == ["n1", "n1", "n2", "n2"]
    assert left() == [] and "failed" not in cluster.site.log.read_text()
