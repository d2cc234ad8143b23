"""The installed node epilogue and the follow-up script, called as schedulers call them."""

import contextlib
import fcntl
import marshal
import os
import pwd
import re
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dumps
import epilogues
import pytest
import pythons
import support
from daemons import serve_fixture, until  # noqa: F401
from epilogues import names_in

# As root the epilogue changes user, as it does on a cluster.
USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")


@pytest.fixture(scope="module")
def site():
    with epilogues.installed() as site:
        yield site


def give(path):
    os.chown(path, USER.pw_uid, USER.pw_gid, follow_symlinks=False)
    return path


def folder(path):
    if not path.exists():
        folder(path.parent)
        path.mkdir()
        give(path)
    return path


class Job:
    """What a killed job has left. Rank R called `work` 10**R times, so a total shows who counts."""

    def __init__(self, site, id):
        self.site, self.id = site, id
        self.root = Path(tempfile.mkdtemp(dir=site.folder))
        self.root.chmod(0o755)
        self.work = folder(self.root / "work")
        self.dumps = folder(self.work / f"profconcat-{id}" / "dumps")
        self.partials = self.dumps.with_name("partials") / f"{id}.0"  # of the first launch
        self.manifest = self.root / f"profconcat-{USER.pw_uid}" / id
        self.configure()

    def configure(self, **settings):
        self.site.configure(**{"MANIFESTS": self.root, **settings})

    def dump(self, path, rank, launch=None, final=0, start=1700000000):
        content = marshal.dumps({("app.py", 1, "work"): (10**rank, 10**rank, 1.0, 1.0, {})})
        if launch:
            origin = f"job={launch} size=8 rank={rank} host=h pid=1 start={start} seconds=1"
            content += f"\n#profconcat/1 {origin} final={final}\n".encode()
        folder(path.parent)
        path.write_bytes(content)
        return give(path)

    def list(self, *paths):
        folder(self.manifest.parent).chmod(0o700)
        with self.manifest.open("a") as manifest:
            manifest.writelines(f"{path}\n" for path in paths)
        give(self.manifest)

    def write(self, *ranks, launch="0", final=0, name="prof"):
        launch = f"{self.id}.{launch}"
        self.list(*(self.dump(self.dumps / f"{name}.{r}", r, launch, final) for r in ranks))

    def expect_other_profilers(self):
        self.partials = self.partials.with_name(f"{self.id}.other")

    def fetch_partials(self):
        """From a working directory whose name would need escapes."""
        (launch,) = (self.work / "profconcat-77" / "partials").iterdir()
        folder(self.partials.parent)
        launch.rename(self.partials)

    def call(self, *command, env=None):
        """Runs a hook with nothing in its environment but `env`, and returns what it logged."""
        settings = [f"{name}={value}" for name, value in (env or {}).items()]
        return support.execute(["env", "-i", *settings, *command], cwd="/").stderr

    def slurm(self, node="n1"):
        return {
            "SLURM_JOB_ID": self.id,
            "SLURM_JOB_UID": str(USER.pw_uid),
            "SLURM_JOB_GID": str(USER.pw_gid),
            "SLURM_JOB_WORK_DIR": str(self.work),
            "SLURMD_NODENAME": node,
        }

    def epilogue(self, node="n1"):
        return self.call(self.site.hooks / "slurm-epilog", env=self.slurm(node))

    def traced_epilogue(self, *options):
        trace = self.root / "trace"
        command = [support.tool("strace"), "-f", "-o", trace, *options]
        done = subprocess.run(
            [*command, self.site.hooks / "slurm-epilog"], env=self.slurm(), capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return trace.read_text()

    @contextlib.contextmanager
    def locked(self, node):
        lock = folder(self.partials) / f".{node}.pcprof.lock"
        with lock.open("w") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            yield give(lock)

    def follow_up(self, *args, status=0):
        script = self.site.examples / "follow-up.sbatch"
        env = {"PATH": f"{self.site.prefix}/bin:{os.environ['PATH']}"}
        return support.execute(
            ["bash", script, *(args or [self.id])], cwd=self.work, env=env, status=status
        )

    def calls(self, source=None):
        output = self.root / "sum.prof"
        support.run(source or self.partials, "-o", output, status=None)
        total = dumps.load(output)["app.py", 1, "work"][0]
        output.unlink()
        return total

    def ranks(self):
        rows = epilogues.report("ranks", "--expect-ranks", 0, self.partials)["rows"]
        return [row["rank"] for row in rows]


@pytest.fixture
def job(site):
    return Job(site, "77")


def is_awaited(lock):
    return re.search(f"-> FLOCK.*:{lock.stat().st_ino} ", Path("/proc/locks").read_text())


def programs_started(trace):
    calls = [line for line in trace.splitlines() if 'execve("' in line and "ENOENT" not in line]
    return [Path(line.split('"')[1]).name for line in calls]


def test_a_job_without_profiles_starts_next_to_nothing(job):
    started = programs_started(job.traced_epilogue("-e", "trace=execve"))
    assert started == ["slurm-epilog", "readlink", "epilogue", "readlink"]

    job.list()
    job.manifest.rename(job.manifest.with_name("76"))
    started = programs_started(job.traced_epilogue("-e", "trace=execve"))
    assert started[-1] == "save-dumps"
    assert job.site.log.read_text() == "" and not job.partials.exists()


def test_the_manifests_dumps_become_one_partial_and_count_once(job):
    job.write(1, 3)
    job.list(job.dumps / "never-written", job.dumps / "prof.1")
    job.dump(job.dumps / "prof.2", 2, "77.0")
    said = job.epilogue()
    assert len(said.splitlines()) == 1, said
    assert "job 77 on n1: added 2 ranks" in job.site.log.read_text()
    assert names_in(job.dumps) == ["prof.2"] and names_in(job.partials) == ["n1.pcprof"]
    assert (job.partials / "n1.pcprof").stat().st_uid == USER.pw_uid
    assert not job.manifest.exists()
    assert job.epilogue() == ""
    assert (job.calls(), job.ranks()) == (1010, [1, 3])

    job.write(4)
    job.epilogue()
    assert (job.calls(), job.ranks()) == (11010, [1, 3, 4])


def test_a_launch_that_ended_well_is_left_alone(job):
    job.write(0, 1, final=1)
    job.list(job.dump(job.dumps / "prof.1.pid9", 1, "77.0 child=1"))
    assert job.epilogue() == ""
    assert names_in(job.dumps) == ["prof.0", "prof.1", "prof.1.pid9"]
    assert not job.partials.parent.exists() and not job.manifest.exists()


def test_a_launch_that_ended_well_is_saved_from_a_disk_that_is_wiped(job):
    job.configure(WIPED=f"/nowhere:{job.dumps}/local/")
    job.write(0, 1, final=1, name="local/prof")
    job.write(2, final=1, launch="1", name="local-not/prof")
    job.epilogue()
    assert job.calls() == 11 and names_in(job.partials.parent) == ["77.0"]
    assert names_in(job.dumps / "local-not") == ["prof.2"]


def test_each_launch_that_was_cut_short_has_its_own_partial(job):
    job.write(0, name="first")
    job.write(1, name="first", final=1)
    job.write(0, 2, launch="0r1", name="again")
    job.write(0, launch="1", name="done", final=1)
    job.epilogue()
    assert names_in(job.partials.parent) == ["77.0", "77.0r1"]
    assert (job.calls(), job.calls(job.partials.with_name("77.0r1"))) == (11, 101)
    assert names_in(job.dumps) == ["done.0"]


def test_what_another_job_wrote_over_a_dump_is_left_alone(job):
    job.write(0, 1, 2, 3, 4, 5)
    origin = b"#profconcat/1" + (job.dumps / "prof.4").read_bytes().split(b"#profconcat/1")[1]
    job.dump(job.dumps / "prof.1", 1, "778.0")
    job.dump(job.dumps / "prof.2", 2)
    merged = job.root / "merged.pcprof"
    support.run(job.dumps / "prof.3", "-o", merged)
    give(merged.replace(job.dumps / "prof.3"))
    for name in ("prof.4", "prof.5"):  # with their origins beside them, as other engines' are
        job.dump(job.dumps / name, int(name[-1]))
        (job.dumps / f".{name}.origin").write_bytes(origin)
    os.utime(job.dumps / ".prof.5.origin", (1700000000, 1700000000))
    assert job.epilogue().count("no origin says that it is this job's") == 4
    assert job.calls() == 10001
    assert names_in(job.dumps) == [".prof.5.origin", "prof.1", "prof.2", "prof.3", "prof.5"]


def test_a_pattern_takes_no_dump_that_has_another_place(job):
    job.configure(PATTERN="%w/profconcat-%j/dumps/*")
    job.expect_other_profilers()
    support.run(job.dump(job.dumps / "prof.0", 0), "-o", job.dumps / "sum.pcprof")
    give(job.dumps / "sum.pcprof")
    job.dump(job.dumps / "prof.1", 1, "77.0", final=1)
    job.dump(job.dumps / "prof.2", 2, "78.0")
    job.epilogue()
    assert job.calls() == 1 and names_in(job.dumps) == ["prof.1", "prof.2", "sum.pcprof"]


def test_a_real_writers_rank_is_saved_with_its_child(job):
    job.work = folder(job.root / "50%done [1]")
    program = "import os\ndef work(): pass\nchild = os.fork()\nwork()\n"
    program += "if child: os.wait(); os.kill(os.getpid(), 15); __import__('signal').pause()\n"
    (job.work / "app.py").write_text(program)
    env = {"SLURM_JOB_ID": job.id, "PROFCONCAT_MANIFESTS": str(job.root), "PMI_RANK": "5"}
    env.update(PMI_SIZE="8", PYTHONPATH=str(support.BINARY.parent / "python"))
    support.execute(
        [sys.executable, "-m", "profconcat", "app.py"], cwd=job.work, env=env, status=-15
    )
    assert "added 1 rank, 2 files" in job.call(
        job.site.hooks / "epilogue", job.id, os.getuid(), "", job.work
    )
    assert names_in(job.work) == ["app.py", "profconcat-77"]
    job.fetch_partials()
    assert job.ranks() == [5]


def test_an_unreadable_dump_is_named_and_kept(job):
    job.write(0, 1)
    damaged = job.dumps / "prof.1"
    damaged.write_bytes(damaged.read_bytes().replace(b"work", b"w"))
    for _ in range(2):
        assert "prof.1" in job.epilogue()
        assert job.calls() == 1 and names_in(job.dumps) == ["prof.1"]


@pytest.mark.parametrize("found_by", ["manifest", "pattern", "both"])
def test_nodes_that_see_the_same_files_count_them_once(job, found_by):
    launch = "77.0" if found_by == "manifest" else None
    paths = [job.dump(job.dumps / f"prof.{rank}", rank, launch) for rank in range(8)]
    if found_by != "pattern":
        job.list(*paths[2:] if found_by == "both" else paths)
    if found_by != "manifest":
        job.expect_other_profilers()
        job.configure(PATTERN="%w/profconcat-%j/dumps/prof.%d")
    nodes = ["n1", "n2", "n3", "n4"]
    # The merges are held back and let go together, so that none is over before another starts.
    with ThreadPoolExecutor(len(nodes)) as pool, contextlib.ExitStack() as stack:
        locks = [stack.enter_context(job.locked(node)) for node in nodes]
        runs = [pool.submit(job.epilogue, node) for node in nodes]
        until(lambda: all(run.done() or is_awaited(lock) for run, lock in zip(runs, locks)))
    assert "failed" not in "".join(run.result() for run in runs)
    assert job.calls() == 11111111
    assert names_in(job.dumps) == []


STEPS = [("symlinkat", 1), ("rename", 1), ("rename", 2), ("unlink", 3), ("unlink", 4)]


def kill_at(job, call, number):
    calls = f"?{call},?{call}at,?{call}at2"
    trace = job.traced_epilogue(
        "-e", f"trace={calls}", "-e", f"inject={calls}:signal=KILL:when={number}"
    )
    assert "killed by SIGKILL" in trace


@pytest.mark.parametrize(("call", "number"), [*STEPS, ("unlink", 5), ("unlink", 6)])
def test_a_killed_epilogue_is_finished_by_the_next(job, call, number):
    job.write(0, 1, 2)
    kill_at(job, call, number)
    job.epilogue("n2")
    job.epilogue("n1")
    assert job.calls() == 111
    assert names_in(job.dumps) == [] and not job.manifest.exists()


@pytest.mark.parametrize(("call", "number"), STEPS)
def test_the_follow_up_counts_once_what_a_killed_epilogue_left(job, call, number):
    job.write(0, 1, 2)
    kill_at(job, call, number)
    job.follow_up(status=3)
    assert job.calls(job.dumps.with_name("job.pcprof")) == 111


def test_the_follow_up_adds_partials_and_dumps_and_keeps_a_finished_profile(job):
    assert "There is nothing" in job.follow_up(status=1).stderr
    job.write(0, 1, 2, 3)
    job.epilogue()
    job.write(4, 5, 6, 7)
    job.follow_up()
    report = job.dumps.with_name("report.html")
    report.unlink()
    (job.dumps / "prof.7").unlink()
    assert "there already" in job.follow_up().stdout
    assert job.calls(job.dumps.with_name("job.pcprof")) == 11111111
    assert "<html" in report.read_text()


def test_the_follow_up_keeps_the_journal_of_a_disk_that_it_does_not_see(job):
    job.write(0, 1, 2)
    kill_at(job, "unlink", 3)
    assert (job.partials / "n1.pcprof").exists() and list(job.dumps.glob("prof.*"))
    hidden = job.dumps.rename(job.root / "hidden")
    job.follow_up(status=3)
    hidden.rename(job.dumps)
    job.epilogue()
    assert job.calls() == 111


@pytest.mark.parametrize("second_epilogue", [False, True])
def test_the_follow_up_takes_one_attempt_of_a_requeued_job(job, second_epilogue):
    job.write(0, 1)
    job.epilogue()
    os.utime(job.partials / "n1.pcprof", (1700000000, 1700000000))
    job.write(0, 1, 2, launch="0r1")
    if second_epilogue:
        job.epilogue()
    assert "Left out profconcat-77/partials/77.0/" in job.follow_up(status=3).stderr
    assert job.calls(job.dumps.with_name("job.pcprof")) == 111
    job.follow_up("77", "77.0", status=3)
    assert job.calls(job.dumps.with_name("77.0.pcprof")) == 11


def test_the_follow_up_takes_the_launch_that_began_last(job):
    job.write(0, 1, 2, 3)
    for rank in 0, 1:
        job.dump(job.dumps / f"prof.{rank}", rank, "77.1", final=1, start=1700000000.5)
    job.epilogue()
    assert "Left out profconcat-77/partials/77.0/" in job.follow_up(status=3).stderr
    assert job.calls(job.dumps.with_name("job.pcprof")) == 11


@pytest.mark.parametrize("words", [["app.py"], ["-um", "app"], ["-u", "-m", "app"]])
def test_the_job_scripts_take_any_folder_and_pass_the_input_on(site, tmp_path, words):
    work = tmp_path / "run[1] *50%d"
    work.mkdir()
    env = {
        **support.MPI_ENV,
        **pythons.ENV,
        "PATH": f"{site.prefix}/bin:{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "PROFCONCAT_LAUNCHER": "mpirun",
        "PROFCONCAT_MANIFESTS": "none",
        "SLURM_JOB_ID": "5",
        "SLURM_JOB_NUM_NODES": "1",
        "OMPI_MCA_ras": "^slurm",
        "OMPI_MCA_plm": "^slurm",
    }
    script = ["timeout", "-k", "5", "240", "bash", site.examples / "profile.sbatch"]
    (work / "app.py").write_text("import sys; print(sys.stdin.read(), end='')")
    done = support.execute([*script, sys.executable, *words], cwd=work, env=env, stdin=b"deck\n")
    assert done.stdout == "deck\n"
    profile = work / "profconcat-5" / "job.pcprof"
    profile.unlink()
    dumps.write_job(profile.with_name("dumps"), 2)
    env["PROFCONCAT_SCRATCH"] = str(work)
    support.execute(["bash", site.examples / "follow-up.sbatch", "5"], cwd=work, env=env)
    assert profile.exists()


def test_the_follow_up_completes_its_own_profile_and_replaces_no_other(job):
    profile = job.dumps.with_name("job.pcprof")
    job.write(0, 1, 2, 3)
    job.follow_up(status=3)
    job.write(4, 5, 6)
    job.follow_up(status=3)
    assert job.calls(profile) == 1111111
    support.run(job.dumps / "prof.2", "-o", profile)
    assert "there already" in job.follow_up().stdout
    assert job.calls(profile) == 100


def test_the_time_limit_ends_a_merge_that_hangs(job):
    job.write(0, 1)
    job.configure(TIME_LIMIT=1)
    with job.locked("n1"):
        assert "at the limit of 1 s" in job.epilogue()
    assert not (job.partials / "n1.pcprof").exists()
    job.configure()
    job.epilogue()
    assert job.calls() == 11


def test_a_pattern_takes_other_profilers_dumps_with_their_ranks(site):
    job = Job(site, "77[3].server")
    job.configure(PATTERN=f"{job.work}/%u/%j/%h/cpu.%d", PARTIALS=f"{job.work}/%U/%j")
    job.partials = job.work / str(USER.pw_uid) / job.id / f"{job.id}.other"
    own, other = (job.work / USER.pw_name / id / "n1" for id in (job.id, "773.server"))
    for name, rank in [("cpu.2", 2), ("cpu.5", 5), ("cpu.old", 1)]:
        job.dump(own / name, rank)
    job.dump(other / "cpu.0", 0)
    job.epilogue()
    assert (job.calls(), job.ranks()) == (100100, [2, 5])
    assert names_in(own) == ["cpu.old"] and names_in(other) == ["cpu.0"]


def test_odd_names_stay_names(job):
    job.work = folder(job.root / "a b%d*$(touch x)'\"\\[1]")
    escaped = re.sub(r"[%*?[\\]", r"\\\g<0>", str(job.dump(job.work / "-p $x [0]", 0, "77.0")))
    job.list(escaped, job.dump(job.dumps / "é * $(touch x)]", 1, "77.0"))
    job.dump(job.dumps / "é other", 2)
    job.epilogue()
    job.fetch_partials()
    assert job.calls() == 11
    assert names_in(job.work) == ["profconcat-77"] and names_in(job.dumps) == ["é other"]


@needs_root
def test_root_opens_none_of_the_users_paths(job):
    job.write(0)
    trace = job.traced_epilogue("-e", "trace=%file,setresuid").splitlines()
    change = next(i for i, line in enumerate(trace) if f"setresuid({USER.pw_uid}," in line)
    before = [line for line in trace[:change] if str(job.root) in line and "execve(" not in line]
    assert before and all(f'"{job.manifest.parent}"' in line for line in before), before
    assert not any("open" in line.split("(")[0] for line in before)
    assert job.calls() == 1


@needs_root
def test_only_the_users_own_plain_files_are_taken(job):
    job.configure(PATTERN="%w/profconcat-%j/dumps/prof.%d")
    job.write(0)
    os.chown(job.dump(job.dumps / "prof.1", 1), 0, 0)
    (job.dumps / "prof.2").symlink_to(job.dump(job.work / "elsewhere", 2))
    os.mkfifo(job.dumps / "prof.3")
    job.list(give(job.dumps / "prof.3"), job.work, "relative", "@/etc/passwd", f"{job.work}/*")
    said = job.epilogue()
    assert all(f"prof.{rank}: left out" in said for rank in (1, 2, 3)), said
    assert job.calls() == 1
    assert names_in(job.dumps) == ["prof.1", "prof.2", "prof.3"]
    assert (job.work / "elsewhere").exists()


@needs_root
@pytest.mark.parametrize("link", ["partials", "partial", "manifests"])
def test_a_link_gains_nothing(job, link):
    private = job.root / "private"
    private.mkdir(mode=0o700)
    job.write(0)
    (private / "77").write_text(job.manifest.read_text())
    support.run(job.dumps / "prof.0", "-o", private / "n1.pcprof", status=None)
    before = {path: path.read_bytes() for path in private.iterdir()}
    if link == "partials":
        job.partials.parent.symlink_to(private)
    elif link == "partial":
        (folder(job.partials) / "n1.pcprof").symlink_to(private / "n1.pcprof")
    else:
        job.manifest.parent.rename(job.root / "moved")
        job.manifest.parent.symlink_to(private)
    said = job.epilogue()
    assert link == "manifests" or "Permission denied" in said
    assert {path: path.read_bytes() for path in private.iterdir()} == before
    assert (job.dumps / "prof.0").exists()


def test_a_manifest_behind_a_link_is_refused(job):
    job.write(0)
    job.manifest.parent.symlink_to(job.manifest.parent.rename(job.root / "moved"))
    assert "is a link" in job.epilogue()
    assert not job.partials.exists()


@needs_root
def test_a_user_that_the_node_does_not_know_needs_a_group(job):
    job.write(0)
    stranger = next(u for u in range(61100, 62000) if u not in {p.pw_uid for p in pwd.getpwall()})
    job.manifest.parent.rename(job.root / f"profconcat-{stranger}")
    support.execute(["chown", "-R", f"{stranger}:{stranger}", job.root])
    epilogue = job.site.hooks / "epilogue"
    assert "there is no user" in job.call(epilogue, job.id, stranger)
    job.call(epilogue, job.id, stranger, stranger, job.work)
    assert job.calls() == 1


def test_pushing_keeps_the_partial_until_a_daemon_has_it(job, serve):
    connection = job.work / "daemon.json"
    job.configure(PUSH=connection)
    job.write(0, 1)
    assert "no daemon is running" in job.epilogue()
    kept = (job.partials / "n1.pcprof").read_bytes()

    daemon = serve()
    connection.write_bytes(daemon.file.read_bytes())
    job.write(2)
    job.epilogue()
    assert names_in(job.partials) == []
    # As if it had been killed between sending and deleting.
    (job.partials / "n1.pcprof").write_bytes(kept)
    job.list()
    assert "1 already there" in job.epilogue()
    totals = daemon.totals("job-77.0")
    assert (totals["calls"], totals["ranks"]) == (111, 3)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"TIME_LIMIT": "0"}, "TIME_LIMIT must be a number"),
        ({"PARTIALS": "/shared/%u"}, "with %j in it"),
        ({"PATTERN": "'/tmp/prof.%d'"}, "PATTERN must be an absolute path"),
        ({"PATTERN": "/tmp/prof.%d"}, "with %j in it"),
        ({"WIPED": "/tmp:local"}, "WIPED must be absolute paths"),
        ({"PATERN": "/x"}, "there is no setting PATERN"),
        ({"export PUSH": "/x"}, "is not NAME=VALUE"),
    ],
)
def test_a_bad_setting_is_logged_and_touches_nothing(job, settings, complaint):
    job.write(0)
    job.configure(**settings)
    assert complaint in support.execute([job.site.hooks / "epilogue", "--check"], status=1).stderr
    job.epilogue()
    assert (
        complaint in job.site.log.read_text() and "epilogue.conf: line" in job.site.log.read_text()
    )
    assert names_in(job.dumps) == ["prof.0"]


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_settings_may_come_from_any_editor(job, line_end):
    job.write(0)
    text = f"\ufeff# ours\r\n\r\n  LOG = {job.site.log}\r\n\tMANIFESTS={job.root}  # ours\r\nPUSH="
    job.site.settings.write_bytes(text.replace("\r\n", line_end).encode())
    checked = support.execute([job.site.hooks / "epilogue", "--check"]).stdout
    assert f"\nMANIFESTS={job.root}\n" in checked
    job.epilogue()
    assert job.calls() == 1 and "added 1 rank" in job.site.log.read_text()


def test_it_exits_0_whatever_goes_wrong(job):
    for hook in ("epilogue", "slurm-epilog", "pbs-epilogue", "flux-epilog"):
        assert "usage:" in job.call(job.site.hooks / hook)
    assert "usage:" in job.call(job.site.hooks / "epilogue", "../77", USER.pw_name)
    assert "no user" in job.call(job.site.hooks / "epilogue", "77", "no-such-user")
    job.write(0)
    job.configure(PARTIALS="/proc/nowhere/%j", LOG="/proc/nowhere/log")
    said = job.epilogue()
    assert "failed; what is not saved stays in place" in said and "nowhere/log" not in said
    assert (job.dumps / "prof.0").exists()


def test_the_log_is_bounded_text_and_may_be_syslog(job):
    job.list(*(folder(job.work / f"\x1b[2J{n}") for n in range(100)))
    job.epilogue()
    lines = job.site.log.read_text().splitlines()
    assert len(lines) == 41 and "60 more lines" in lines[-1] and "\x1b" not in lines[0]

    job.write(0)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(job.root / "syslog"))
        syslog.settimeout(30)
        job.configure(LOG=job.root / "syslog")
        job.epilogue()
        assert b"profconcat-epilogue: job 77 on n1: added 1 rank" in syslog.recv(4096)


def test_the_torque_and_flux_hooks_pass_on_the_job_and_its_user(site):
    def saved_by(id, hook, *args, **env):
        job = Job(site, id)
        job.configure(PARTIALS=f"{job.work}/profconcat-%j/partials")
        job.write(0, 1)
        (job.root / "link").symlink_to(site.hooks / hook)
        job.call(job.root / "link", *args, env=env)
        return job.calls()

    # For a group without a name, id fails but prints its number.
    group = support.execute(["id", "-gn", USER.pw_name], status=None).stdout.strip()
    assert saved_by("77.server", "pbs-epilogue", "77.server", USER.pw_name, group, "name") == 11
    for id in ("ƒD2e73NP", "fD2e73NP", "457900556288"):
        assert (
            saved_by("fD2e73NP", "flux-epilog", FLUX_JOB_ID=id, FLUX_JOB_USERID=USER.pw_uid) == 11
        )


PBS_STAND_IN = """
from types import SimpleNamespace as Record
LOG_WARNING = 0
job = Record(id="77", euser={user!r}, Variable_List={{"PBS_O_WORKDIR": {work!r}}})
def event(): return Record(job=job, accept=lambda: print("accepted"))
def get_local_nodename(): return "n5"
def logmsg(level, text): print(text)
"""


def test_the_openpbs_hook_saves_and_always_accepts(job, tmp_path):
    def run_hook(prefix):
        text = (job.site.examples / "pbs-hook.py").read_text()
        (tmp_path / "hook.py").write_text(text.replace('"/usr/local/', f'"{prefix}/'))
        return support.execute([sys.executable, tmp_path / "hook.py"]).stdout

    (tmp_path / "pbs.py").write_text(PBS_STAND_IN.format(user=USER.pw_name, work=str(job.work)))
    job.write(0, 1)
    said = run_hook(tmp_path)
    assert "No such file" in said and said.endswith("accepted\n")
    assert run_hook(job.site.prefix) == "accepted\n"
    assert job.calls(job.partials / "n5.pcprof") == 11


def test_the_components_of_a_heterogeneous_job_save_the_leaders_dumps_once(job):
    job.write(0, 1)

    def end(component):
        env = {**job.slurm(), "SLURM_JOB_ID": job.id + component, "SLURM_HET_JOB_ID": job.id}
        job.call(job.site.hooks / "slurm-epilog", env=env)

    with ThreadPoolExecutor() as pool:  # they share a node
        list(pool.map(end, "12"))
    assert job.calls() == 11 and names_in(job.dumps) == []
