"""The verdict on real jobs with planted problems, through both writers."""

import contextlib
import os
import subprocess
import sys

import native
import pytest
import support
from native import build_fixture  # noqa: F401
from pythons import ENV, end
from reports import ask, by_name

PYTHON = [sys.executable, "-m", "profconcat", support.ROOT / "tests" / "programs" / "planted.py"]


@pytest.fixture(name="diagnose")
def diagnose_fixture(build, pc, tmp_path):
    def diagnose(language, problem, ranks, *words):
        command = PYTHON
        if language == "C":
            command = [support.BINARY, "run", "--", build("mpicc", "planted.c", "-fopenmp")]
        launcher = support.mpirun(ranks, "--bind-to", "none", limit=200) if ranks > 1 else []
        for old in tmp_path.glob("prof*"):
            old.unlink()
        env = {**support.MPI_ENV, **ENV}
        support.execute([*launcher, *command, problem, *words], cwd=tmp_path, env=env)
        report = ask(pc, "imbalance", "prof.%d")
        assert report["waiting_share"] == ask(pc, "ranks", "prof.%d")["waiting_share"]
        return report

    return diagnose


def first_finding(report):
    assert report["findings"], report["verdict"]
    return tuple(report["findings"][0][key] for key in ("kind", "name", "ranks"))


PROBLEMS = {
    "work": ("work", "relax", "1"),
    "phase": ("work", "relax", "1"),
    "blocked": ("blocked", "fetch_tile", "1"),
    "moving": ("moving", "relax", "0-3"),
    "threads": ("threads", "relax", "0-3"),
}


@pytest.mark.parametrize(
    "language, problem, words",
    [("C", "blocked", []), ("C", "threads", []), ("Python", "work", ["sockets"])],
)
def test_two_ranks(diagnose, language, problem, words):
    kind, name, ranks = PROBLEMS[problem]
    assert first_finding(diagnose(language, problem, 2, *words)) == (
        kind,
        name,
        ranks.replace("3", "1"),
    )


def test_the_workers_of_one_rank(diagnose):
    report = diagnose("Python", "workers", 1)
    assert first_finding(report) == ("workers", "relax", "0")
    assert report["findings"][0]["busiest"] == 1


@pytest.mark.soak
@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("language, words", [("C", []), ("Python", []), ("Python", ["sockets"])])
def test_four_ranks(diagnose, language, words, problem):
    report = diagnose(language, problem, 4, *words)
    assert first_finding(report) == PROBLEMS[problem], report["verdict"]
    if problem == "phase":
        assert 0.4 < report["findings"][0]["from"] < report["findings"][0]["to"]


@pytest.mark.soak
@pytest.mark.parametrize("language", ["C", "Python"])
def test_ranks_that_are_bound_to_one_core(diagnose, language):
    assert first_finding(diagnose(language, "starved", 3)) == ("starved", None, "0-1")


@contextlib.contextmanager
def busy_cores(count, prefix=()):
    command = [*prefix, sys.executable, "-c", "while True: pass"]
    loops = [subprocess.Popen(command) for _ in range(count)]
    try:
        yield
    finally:
        for loop in loops:
            end(loop)


def test_traced_workers_that_share_a_core_keep_their_cpu_time(pc, tmp_path):
    one_core = [support.tool("taskset"), "-c", str(min(os.sched_getaffinity(0)))]
    with busy_cores(3, one_core):
        support.execute([*one_core, *PYTHON, "even_workers"], cwd=tmp_path, env=ENV)
    relax = by_name(ask(pc, "top", "--metric=cpu", "prof.%d")["functions"])["relax"]
    assert relax["self"] == pytest.approx(3 * 0.4, rel=0.05)
    assert not ask(pc, "imbalance", "prof.%d")["findings"]


@pytest.mark.soak
@pytest.mark.parametrize("is_busy", [False, True])
@pytest.mark.parametrize(
    "job",
    [
        ("C", "balanced", 4),
        ("Python", "balanced", 4),
        ("Python", "balanced", 4, "sockets"),
        ("Python", "even_workers", 1),
    ],
    ids=str,
)
def test_twenty_runs_of_a_balanced_job_raise_no_alarm(diagnose, job, is_busy):
    with busy_cores(len(os.sched_getaffinity(0)) * is_busy):
        reports = [diagnose(*job) for _ in range(20)]
    assert [report["verdict"] for report in reports if report["findings"]] == []


@pytest.mark.soak
def test_lammps_with_and_without_its_load_balancer(pc):
    lammps = [support.tool("lmp"), "-in", native.SOURCES / "melt.lammps", "-log", "none"]
    pc("run", "--", *lammps, "-var", "steps", "600", np=2)
    assert first_finding(ask(pc, "imbalance", "prof.%d")) == (
        "work",
        "LAMMPS_NS::PairLJCut::compute",
        "0",
    )
    pc("run", "--", *lammps, "-var", "steps", "600", "-var", "balance", "yes", np=2)
    report = ask(pc, "imbalance", "prof.%d")
    assert report["balanced"], report["verdict"]
