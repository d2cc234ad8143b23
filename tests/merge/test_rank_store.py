"""Each rank's own values give the same exact answer by every route, wherever they are kept."""

import marshal
import os
import random
import resource
import subprocess
from pathlib import Path

import dumps
import pcprof
import pytest
import simulated_jobs
import vmprof_dumps
from daemons import (
    RUNS,
    serve_fixture,  # noqa: F401
    until,
)
from pages import view_fixture  # noqa: F401
from reports import ALLREDUCE, ask
from support import BINARY

RANKS = 12
SLOW = 7
ON_DISK = {"PROFCONCAT_STORE_MB": "0"}


def write_stats(folder, waits_in=ALLREDUCE):
    """Each rank has far more than 64 functions, and some that no other has."""
    for rank in range(RANKS):
        rng = random.Random(rank)
        times = {f"f{n}": rng.uniform(0.01, 0.02) for n in range(200) if rng.random() < 0.9}
        times |= {"solve": 9.0 if rank == SLOW else 3.0, waits_in: 0.0 if rank == SLOW else 6.0}
        dumps.write(folder / f"prof.{rank}", dumps.flat_stats(**times))


def write_unnamed_waiting(folder):
    write_stats(folder, waits_in="exchange")


def write_lines(folder):
    for rank in range(RANKS):
        extra = 400 * (rank == SLOW)
        stacks = [f"main (a.py:1);f{n} (a.py:{100 + n}) {20 + (rank + n) % 3}" for n in range(99)]
        stacks += [f"main (a.py:1);solve (a.py:{line}) {10 + extra}" for line in (20, 21)]
        stacks += [f"main (a.py:2);MPI_Barrier (mpi.c:1) {801 - 2 * extra}"]
        (folder / f"prof.{rank}").write_text("\n".join(stacks) + "\n")


def write_paths(folder):
    """`copy` works beneath `solve`, and waits beneath the barrier."""
    called = ["main", "solve", "copy", "MPI_Barrier", *(f"f{n}" for n in range(80))]
    names = {2 * n + 2: f"py:{name}:1:a.py" for n, name in enumerate(called)}
    for rank in range(RANKS):
        stacks = [[2, 4]] * (300 if rank == SLOW else 50) + [[2, 4, 6]] * (5 + rank)
        stacks += [[2, 8, 6]] * (1 if rank == SLOW else 250)
        stacks += [[2, code] for code in names if code > 8 and (code + rank) % 5]
        (folder / f"prof.{rank}").write_bytes(vmprof_dumps.Dump().of(stacks, names))


def write_clocks(folder):
    def segments(rank, step):
        return [("main;solve", "cpu", 0.3 if rank == SLOW else 0.1)]

    simulated_jobs.write(folder, simulated_jobs.simulate(RANKS, 8, segments))
    for path in folder.glob("sim.*"):
        path.rename(path.with_stem("prof"))


JOBS = [write_stats, write_unnamed_waiting, write_lines, write_paths, write_clocks]


@pytest.mark.parametrize("write", JOBS)
def test_every_route_gives_the_same_answer(pc, serve, tmp_path, write):
    write(tmp_path)
    pc("prof.%d", "-o", "whole.pcprof")
    pc("prof.%d", "--ranks", "0-4", "-o", "low.pcprof")
    pc("prof.%d", "--ranks", "5-11", "-o", "high.pcprof")
    daemon = serve("prof.%d")
    until(lambda: daemon.totals()["ranks"] == RANKS)
    answers = {report: ask(pc, report, "prof.%d") for report in ("imbalance", "ranks")}
    for report, expected in answers.items():
        assert expected["approximate"] is False
        assert ask(pc, report, "whole.pcprof") == expected
        assert ask(pc, report, "high.pcprof", "low.pcprof") == expected
        assert ask(pc, report, "prof.%d", env=ON_DISK) == expected
        assert ask(pc, report, "prof.%d", np=5) == expected
        assert daemon.get(f"{RUNS}/default/{report}").json() == expected
    finding = answers["imbalance"]["findings"][0]
    assert finding["name"] == "solve" and finding["ranks"] == str(SLOW)


@pytest.mark.parametrize(
    "words",
    ["-n all prof.%d", "--wait ^f1 prof.%d", "--metric calls prof.%d", "prof.%d ./again/prof.%d"],
)
def test_other_processes_send_what_the_options_need(pc, tmp_path, words):
    for folder in (tmp_path, tmp_path / "again"):
        write_stats(folder)
    expected = ask(pc, "imbalance", *words.split())
    assert ask(pc, "imbalance", *words.split(), np=4, env=ON_DISK) == expected


def test_a_function_of_two_lines_is_exact_among_700_ranks(pc, tmp_path):
    others = "".join(f"main (a.py:1);f{n} (a.py:{100 + n}) 50\n" for n in range(70))
    for rank in range(700):
        own = "".join(f"solve (a.py:{line}) {4001 if rank == 9 else 1}\n" for line in (20, 21))
        (tmp_path / f"prof.{rank}").write_text(others + own)
    pc("prof.%d", "-o", "job.pcprof")
    for source in ("prof.%d", "job.pcprof"):
        (finding,) = ask(pc, "imbalance", source)["findings"]
        assert finding["excess"] == pytest.approx(8000 * 699 / 700)


def test_the_page_has_the_same_numbers_from_dumps_and_from_their_file(pc, serve, view, tmp_path):
    write_stats(tmp_path)
    pc("prof.%d", "-o", "job.pcprof")
    servers = [serve("prof.%d", name="watcher"), view("job.pcprof")]
    until(lambda: servers[0].totals()["ranks"] == RANKS)
    for topic in ("balance", "heat"):
        live, stored = (server.get(f"{RUNS}/default/page/{topic}").json() for server in servers)
        assert live == stored


def test_a_file_of_the_largest_values_says_that_it_is_approximate(pc, tmp_path):
    write_stats(tmp_path)
    pc("prof.%d", "--per-rank", "top", "-o", "top.pcprof")
    pc("prof.%d", "-o", "self.pcprof")
    assert (tmp_path / "top.pcprof").stat().st_size < (tmp_path / "self.pcprof").stat().st_size
    answer = ask(pc, "imbalance", "top.pcprof")
    assert answer["approximate"] is True and answer["findings"][0]["name"] == "solve"


@pytest.mark.parametrize("np", [None, 3])
def test_the_temporary_file_changes_no_byte_and_leaves_nothing(pc, tmp_path, np):
    write_stats(tmp_path)
    (tmp_path / "scratch").mkdir()
    words = ["prof.%d", "--per-rank", "all", "-o"]
    pc(*words, "memory.pcprof")
    pc(*words, "disk.pcprof", np=np, env=ON_DISK | {"PROFCONCAT_TMPDIR": "scratch"})
    assert (tmp_path / "disk.pcprof").read_bytes() == (tmp_path / "memory.pcprof").read_bytes()
    assert not os.listdir(tmp_path / "scratch")


def test_a_full_disk_names_the_setting_and_loses_nothing(tmp_path):
    write_stats(tmp_path)
    before = sorted(os.listdir(tmp_path))
    done = subprocess.run(
        [BINARY, "--remove", "prof.%d", "-o", "job.pcprof"],
        cwd=tmp_path,
        env=os.environ | ON_DISK | {"PROFCONCAT_TMPDIR": "."},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1 and "set PROFCONCAT_TMPDIR" in done.stderr, done.stderr
    assert sorted(os.listdir(tmp_path)) == before


def test_bad_settings_are_named(pc, tmp_path):
    write_stats(tmp_path)
    said = pc("ranks", "prof.%d", env={"PROFCONCAT_STORE_MB": "1G"}, status=2).stderr
    assert "PROFCONCAT_STORE_MB=1G" in said
    said = pc("ranks", "prof.%d", env=ON_DISK | {"PROFCONCAT_TMPDIR": "absent"}, status=1).stderr
    assert "absent" in said and "PROFCONCAT_TMPDIR" in said


def temporary_files(pid):
    links = (os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir() if link.is_symlink())
    return [link for link in links if "/.profconcat-" in link]


def test_a_tmpdir_in_memory_is_passed_over(serve, tmp_path):
    write_stats(tmp_path)
    daemon = serve("prof.%d", env=ON_DISK | {"TMPDIR": "/dev/shm"})
    until(lambda: daemon.totals()["ranks"] == RANKS)
    (file,) = temporary_files(daemon.pid)
    assert file.endswith("(deleted)") and not file.startswith("/dev/shm")


def resident_megabytes(daemon):
    status = Path(f"/proc/{daemon.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def test_stored_runs_are_unloaded_and_come_back(serve):
    content = marshal.dumps(dumps.flat_stats(**{f"f{n}": 1.0 for n in range(5000)}))
    peaks = []
    for budget in ("1G", "1M"):
        options = {"name": budget, "env": {"ASAN_OPTIONS": "quarantine_size_mb=1"}}
        daemon = serve("--store", f"store{budget}", "--max-memory", budget, **options)
        for run in range(60):
            daemon.put(f"run{run}", 0, content)
        peaks.append(resident_megabytes(daemon))
        assert daemon.totals("run0")["seconds"] == 5000
    assert peaks[1] < peaks[0] - 40, peaks


def test_a_daemon_without_room_answers_503_with_the_cause(serve):
    daemon = serve(env=ON_DISK | {"PROFCONCAT_TMPDIR": "absent"})
    answer = daemon.put("job", 0, b"main 1\n", status=503)
    assert "PROFCONCAT_TMPDIR" in answer.json()["error"]


def test_long_sets_of_ranks_stay_right_as_copies_change(pc, tmp_path):
    """Profiles share such sets. `even` and `both` start with one, and then differ."""
    for rank in range(400):
        names = ["main"] + ["even", "both"] * (rank % 2 == 0) + ["both"] * (rank == 399)
        dumps.write(tmp_path / f"prof.{rank}", dumps.flat_stats(**dict.fromkeys(names, 1.0)))
    pc("prof.%d", "--threads", 3, "-o", "job.pcprof", "-o", "job.html")
    for metric in ("time", "calls"):
        spread = pcprof.Profile(tmp_path / "job.pcprof").spread(metric)
        even = ",".join(map(str, range(0, 400, 2)))
        assert (spread["even"][0], spread["both"][0]) == (even, even + "-399")
