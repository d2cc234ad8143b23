"""Three hosts with private scratch disks and a shared directory, in batch and live."""

import contextlib
import json
import os
import subprocess
import sys

import dumps
import hangs
import pytest
from daemons import Daemon, body, replace, until
from hosts import NETWORK, NODES, hosts_fixture  # noqa: F401
from support import BINARY, execute, open_once_read

INPUTS = ["scratch/prof.%d", "shared/prof.%d"]


def write_mixed_job(hosts):
    """Ranks that only one node sees, rank 2 on two nodes, and ranks that all see."""
    paths = dumps.write_job(hosts.disk("node1"), [0], seed=1)
    paths += dumps.write_job(hosts.disk("node2"), [1, 2], seed=2)
    paths += dumps.write_job(hosts.disk("node3"), [2, 3, 4], seed=3)
    return paths + dumps.write_job(hosts.folder / "shared", range(5, 12), seed=4)


@pytest.mark.parametrize("per_node", [1, 2])
def test_each_file_counts_once(hosts, tmp_path, per_node):
    paths = write_mixed_job(hosts)
    done = hosts.run_on_all(*INPUTS, "-o", "out.prof", per_node=per_node)
    assert "13 files" in done.stderr and "rank 2 more than once" in done.stderr
    dumps.assert_merged(tmp_path / "out.prof", paths)


def test_remove_reaches_every_disk_and_spares_what_was_not_read(hosts, tmp_path):
    paths = write_mixed_job(hosts)
    expected = dumps.added(paths)
    broken = hosts.disk("node3") / "prof.1"  # node2 has a good file of that name
    broken.write_bytes(b"")
    done = hosts.run_on_all("--append", "--remove", *INPUTS, "-o", "out.prof", status=3)
    assert "scratch/prof.1 on node3 (rank 1): left out" in done.stderr
    dumps.assert_same_stats(dumps.load(tmp_path / "out.prof"), expected)
    assert [path for path in [*paths, broken] if path.exists()] == [broken]
    assert not (tmp_path / ".out.prof.journal").exists()


def test_a_list_and_directories_of_ranks_that_only_other_nodes_see(hosts, tmp_path):
    paths = dumps.write_job(hosts.disk("node2"), [0, 1], name="{}/prof", seed=1)
    paths += dumps.write_job(hosts.disk("node3"), [2], name="{}/prof", seed=2)
    paths += dumps.write_job(tmp_path / "shared", [3, 4], name="{}/prof", seed=3)
    (tmp_path / "shared" / "2").symlink_to("../scratch/2")  # leads somewhere only on node3
    names = ["scratch/0/prof", "scratch/1/prof", "shared/2/prof", "shared/3/prof", "shared/4/prof"]
    (tmp_path / "list").write_text("\n".join(names))
    for inputs in (["scratch/[01]/prof", "shared/%d/prof"], ["@list"]):
        assert "5 files" in hosts.run_on_all(*inputs, "-o", "out.prof", per_node=1).stderr
        dumps.assert_merged(tmp_path / "out.prof", paths)


@pytest.mark.parametrize("way", ["link", "dangling link", "link beneath", "mount"])
def test_a_private_directory_among_many_shared_ones(hosts, tmp_path, way):
    """So many directories are left to rank 0 alone, unless one could lead elsewhere."""
    job = tmp_path if way == "mount" else tmp_path / "job"  # no mount may stand in for the link
    paths = dumps.write_job(job, range(1, 30), name="rank{}/out/prof.1")
    paths += dumps.write_job(hosts.disk("node3"), [0], name="job/out/prof.1", seed=1)
    pattern = "job/rank%d/out/prof.1"
    if way == "link":
        (hosts.disk("node1") / "job" / "out").mkdir(parents=True)
    if way == "link beneath":
        (job / "rank0").mkdir()
        (job / "rank0" / "out").symlink_to("../../scratch/job/out")
    elif way == "mount":  # of the same device
        paths[-1] = dumps.write(hosts.disk("node3") / "out" / "prof.1", dumps.flat_stats(a=1.0))
        (hosts.disk("node1") / "out").mkdir()
        pattern = "[rs]*/out/prof.1"
    else:
        (job / "rank0").symlink_to("../scratch/job")
    hosts.run_on_all(pattern, "-o", "out.prof", per_node=1)
    dumps.assert_merged(tmp_path / "out.prof", paths)


def test_shared_and_private_inputs_each_keep_their_newest_job(hosts, tmp_path):
    def write(path, job, start, rank):
        origin = f"job={job} size=1 rank={rank} host=h pid=1 start={start} seconds=1 final=1"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body(a=float(start)) + f"\n#profconcat/1 {origin}\n".encode())

    for rank in range(30):
        write(tmp_path / "shared" / str(rank) / "prof", *[("b", 20), ("a", 1)][rank == 22], rank)
    write(hosts.disk("node2") / "prof.40", "c", 300, 40)
    done = hosts.run_on_all("shared/%d/prof", "scratch/prof.%d", "-o", "out.prof", status=3)
    assert "left out the older job 'a' (rank 22" in done.stderr
    assert dumps.load(tmp_path / "out.prof")["app.py", 1, "a"][2] == 29 * 20 + 300


def test_a_node_that_is_cut_off_is_named(hosts, tmp_path):
    """Rank 0 waits for its list of inputs, so the cable is pulled after MPI has started."""
    paths = write_mixed_job(hosts)
    os.mkfifo(tmp_path / "list")
    command = [*hosts.mpirun(), BINARY, "--timeout", "5", "--remove", "@list", "-o", "out.prof"]
    log = tmp_path / "log"
    with log.open("w") as errors:
        job = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=errors)
    with open_once_read(tmp_path / "list", job) as inputs:
        hosts.set_cable("node3", plugged=False)
        inputs.write("\n".join(INPUTS))
    until(lambda: "stayed silent" in log.read_text(), "the message", seconds=60)
    hosts.set_cable("node3", plugged=True)  # mpirun ends only once it hears from every node
    assert job.wait(150) == 1
    assert log.read_text().count("profconcat:") == 1
    assert "MPI rank 4 on node3 stayed silent" in log.read_text()
    assert not (tmp_path / "out.prof").exists() and all(path.exists() for path in paths)


class ClusterDaemon(Daemon):
    """It runs on all nodes. Clients find it through the home directory, which all hosts share."""

    def __init__(self, hosts, *args):
        self.hosts = hosts
        words = [*args, "--listen", "cluster", "--interval", "0.2"]
        super().__init__(hosts.folder, *words, prefix=hosts.mpirun(limit=300))

    def client(self, *args, host="login", **options):
        return self.hosts.run(host, *args, env=self.env, **options)

    def totals(self, run="default", host="login"):
        return json.loads(self.client("query", "--json", "--run", run, "totals", host=host).stdout)


@pytest.fixture
def serve(hosts):
    with contextlib.ExitStack() as stack:
        yield lambda *args: stack.enter_context(
            contextlib.closing(ClusterDaemon(hosts, *args))
        ).await_start()


def test_each_file_counts_once_live(hosts, serve, tmp_path):
    daemon = serve(*INPUTS, "-o", "live.pcprof")
    assert daemon.url.startswith(f"http://{NETWORK}.1:")
    paths = write_mixed_job(hosts)
    seconds = sum(row[2] for row in dumps.added(paths).values())
    until(lambda: daemon.totals()["seconds"] == pytest.approx(seconds), "all files")
    dumps.write_job(hosts.disk("node3"), [2], seed=5)
    daemon.client("query", "dump", host="node2")
    hosts.run_on_all(*INPUTS, "-o", "batch.pcprof")
    assert (tmp_path / "live.pcprof").read_bytes() == (tmp_path / "batch.pcprof").read_bytes()
    top = hosts.run("login", "top", "batch.pcprof").stdout
    assert [daemon.client("query", "top", host=host).stdout for host in NODES] == [top] * 3
    daemon.stop()
    hosts.run("login", "live.pcprof", "-o", "live.prof")
    dumps.assert_merged(tmp_path / "live.prof", paths)


def test_other_hosts_push_their_own_files(hosts, serve):
    daemon = serve()
    for rank, node in enumerate(NODES):
        replace(hosts.disk(node) / f"prof.{rank}", body(a=2.0**rank))
        replace(hosts.disk(node) / "whole", body(a=8.0 * (1 + rank)))
        for _ in range(2):
            daemon.client("push", "scratch/prof.%d", "scratch/whole", host=node)
    assert daemon.totals()["seconds"] == 7 + 6 * 8
    daemon.stop()


@pytest.mark.parametrize("writer", ["python", "native"])
def test_writers_push_from_their_own_hosts(hosts, serve, tmp_path, writer):
    """The daemon watches nothing, and so knows only what it is sent."""
    (tmp_path / "app.py").write_text("import time\nwhile time.process_time() < 0.5:\n    pass\n")
    daemon = serve()
    options = ["-o", "scratch/prof.%d", "--push", daemon.file]
    words = {
        "python": [
            "env",
            f"PYTHONPATH={BINARY.parent}/python",
            sys.executable,
            "-m",
            "profconcat",
            *options,
        ],
        "native": [BINARY, "run", *options, "--", sys.executable],
    }
    execute([*hosts.mpirun(per_node=1), *words[writer], "app.py"])
    assert [(hosts.disk(node) / f"prof.{n}").exists() for n, node in enumerate(NODES)] == [True] * 3
    ranks = daemon.client("query", "ranks", "--json").stdout
    assert [row["host"] for row in json.loads(ranks)["rows"]] == NODES
    assert ranks == hosts.run_on_all("ranks", "--json", "scratch/prof.%d").stdout
    daemon.stop()


def test_a_node_that_is_cut_off_is_stale(hosts, serve, tmp_path):
    def write(rank, seconds):
        replace(hosts.disk(NODES[rank]) / f"prof.{rank}", body(a=seconds))

    for rank in range(3):
        write(rank, 1.0)
    daemon = serve("scratch/prof.%d", "-o", "out.prof")
    daemon.await_seconds(3)
    hosts.set_cable("node3", plugged=False)
    write(1, 10.0)
    write(2, 100.0)
    until(lambda: daemon.totals()["stale_ranks"] == [4, 5], "node3 to be stale")
    assert daemon.totals()["stale_dumps"] == [2]
    daemon.await_seconds(12)
    hosts.set_cable("node3", plugged=True)
    daemon.await_seconds(111)
    until(lambda: daemon.totals()["stale_ranks"] == [], "node3 to be back")

    hosts.set_cable("node3", plugged=False)
    until(lambda: daemon.totals()["stale_ranks"] == [4, 5], "node3 to be stale again")
    daemon.client("query", "stop")
    until(lambda: "did not finish" in daemon.log(), "the message")
    hosts.set_cable("node3", plugged=True)
    assert daemon.process.wait(150) == 1
    assert "MPI ranks 4-5 on node3 did not finish" in daemon.log()
    assert dumps.load(tmp_path / "out.prof")["app.py", 1, "a"][2] == 111


def test_a_deadlock_across_the_hosts(hosts, tmp_path):
    program = hangs.build(tmp_path, "hang.c", "-O2")
    command = [*hosts.mpirun(1), *hangs.profiled(program, "-o", "scratch/prof.%d"), "receive"]
    with (tmp_path / "log").open("w") as log:  # it ends with the hosts
        job = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def on_all(*args, **options):
        return hosts.run_on_all(*args, per_node=1, **options)

    answer = hangs.await_state(on_all, "stuck", "where", "scratch/prof.%d", silent="", unknown="")
    assert answer["suspects"] == "1" and "receiving from rank 0" in answer["verdict"]
    answer = hangs.await_state(on_all, "stuck", "where", "--attach", program.name)
    assert [(group["ranks"], group["threads"]) for group in answer["groups"]] == [
        ("0,2", 2),
        ("1", 1),
    ]
    hosts.close()
    job.wait(60)
