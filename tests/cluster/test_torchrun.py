"""Both writers, and torch.profiler, under the real torchrun, on the loopback interface."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from pythons import ENV
from reports import ask, by_name
from support import BINARY, DEPS, MPI_ENV, ROOT, execute, mpirun

PROGRAMS = DEPS / "pytorch" / "bin"
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "PET_LOCAL_ADDR": "127.0.0.1", "OMP_NUM_THREADS": "1"}
WRITERS = {
    "python": ["-m", "profconcat", "app.py"],
    "native": ["--no-python", BINARY, "run", "--", PROGRAMS / "python", "app.py"],
}


@pytest.fixture
def torchrun(tmp_path):
    if not PROGRAMS.exists():
        pytest.skip("PyTorch is not installed; see setup/pytorch.sh")
    (tmp_path / "app.py").write_text("sum(range(100000))")

    def launch(*words, prefix=()):
        command = [*prefix, PROGRAMS / "torchrun", "--master-addr=127.0.0.1", *words]
        execute(command, cwd=tmp_path, env={**ENV, **MPI_ENV, **LOOPBACK}, timeout=240)

    return launch


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def only_job(pc, size):
    done = pc("ranks", "--json", "prof.%d")
    rows = json.loads(done.stdout)["rows"]
    assert [(row["rank"], row["files"]) for row in rows] == [(rank, 1) for rank in range(size)]
    assert done.stderr == ""
    (job,) = {row["job"] for row in rows}
    return job


@pytest.mark.parametrize("writer", WRITERS)
def test_each_worker_is_a_rank_also_beneath_mpirun(torchrun, pc, writer):
    words = "--nproc-per-node=3", f"--master-port={free_port()}", *WRITERS[writer]
    jobs = set()
    for prefix in ((), mpirun(1)):
        torchrun(*words, prefix=prefix)
        jobs.add(only_job(pc, 3))
    assert len(jobs) == 2


@pytest.mark.parametrize("writer", WRITERS)
def test_two_nodes_share_a_job_that_is_not_the_next_launchs(torchrun, pc, writer):
    words = "--nnodes=2", "--nproc-per-node=2", f"--master-port={free_port()}", *WRITERS[writer]
    jobs = set()
    for _ in range(2):
        with ThreadPoolExecutor() as nodes:
            list(nodes.map(lambda node: torchrun(f"--node-rank={node}", *words), range(2)))
        jobs.add(only_job(pc, 4))
    assert len(jobs) == 2


def test_an_mpirun_in_a_worker_has_its_own_ranks(torchrun, pc):
    inner = *mpirun(2), PROGRAMS / "python", *WRITERS["python"]
    torchrun(f"--master-port={free_port()}", "--no-python", *inner)
    only_job(pc, 2)


def test_fresh_traces_agree_with_pytorch_and_name_the_straggler(torchrun, pc, tmp_path):
    program = ROOT / "tests" / "cluster" / "programs" / "train.py"
    torchrun("--nproc-per-node=3", f"--master-port={free_port()}", program)
    for rank in range(3):
        expected = json.loads((tmp_path / f"operators.{rank}.json").read_text())
        rows = by_name(ask(pc, "top", "-n", "all", "--ranks", rank, "operators")["functions"])
        assert set(rows) == set(expected) and rows["ProfilerStep*"]["calls"] == 5
        for name in set(expected) - {"gloo:all_reduce"}:
            assert rows[name]["self"] * 1e6 == pytest.approx(expected[name], abs=1), name
    rows = ask(pc, "top", "-n", "all", "stacks")["functions"]
    assert min(row["self"] for row in rows) >= 0
    assert any(row["file"].endswith("linear.py") and row["name"] == "forward" for row in rows)
    for folder in ("operators", "stacks"):
        finding = ask(pc, "imbalance", folder)["findings"][0]
        assert finding["ranks"] == "1" and finding["name"].startswith("aten::")


@pytest.mark.parametrize("writer", WRITERS)
def test_ddp_names_the_rank_that_is_waited_for(torchrun, pc, tmp_path, writer):
    program = ROOT / "tests" / "cluster" / "programs" / "uneven_batches.py"
    (tmp_path / "app.py").write_text(program.read_text())
    torchrun("--nproc-per-node=2", f"--master-port={free_port()}", *WRITERS[writer])
    report, table = (ask(pc, name, "prof.%d") for name in ("imbalance", "ranks"))
    assert report["verdict"].startswith("Rank 1 is slow"), report["verdict"]
    assert report["waiting_share"] == table["waiting_share"]
    assert table["rows"][0]["waiting"] > 3 * table["rows"][1]["waiting"]
