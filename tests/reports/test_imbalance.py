"""imbalance and ranks, on jobs whose imbalance is known."""

import random
import re
import statistics

import dumps
import pytest
from call_trees import stats_of
from pytest import approx
from reports import ALLREDUCE, SLEEP, ask, ask_csv, by_name, write_sampled, write_traced


def synchronised(work, wait=ALLREDUCE):
    """Makes each rank wait until the slowest is done."""
    end = max(sum(rank.values()) for rank in work)
    return [{**rank, wait: end - sum(rank.values()) + 0.1} for rank in work]


def findings(report):
    return [(found["name"], found["pattern"], found["ranks"]) for found in report["findings"]]


def test_job64(pc, job64):
    pc(job64 / "prof.%d", "job.pcprof")
    for source in job64 / "prof.%d", "job.pcprof":
        report = ask(pc, "imbalance", source)
        first = report["functions"][0]
        assert (first["name"], first["max_rank"]) == ("relax_boundary_cells", 37)
        assert findings(report)[0] == ("relax_boundary_cells", "outlier", "37")
        assert "'Test' of 'mpi4py.MPI.Request'" in report["waiting"][0]["name"]
        assert report["unequal_spans"] == ""
        assert not report["approximate"]
    text = pc("imbalance", "job.pcprof").stdout
    assert text.startswith("Rank 37 is slow: it spends 9.15 s in relax_boundary_cells")
    assert "Request.Test" in text.split("Waiting")[1]


def test_rows_are_those_of_top_with_their_excess(pc, tmp_path):
    dumps.write_job(tmp_path, 7)
    top = by_name(ask(pc, "top", "prof.%d")["functions"])
    rows = ask(pc, "imbalance", "prof.%d")["functions"]
    excesses = [row.pop("excess") for row in rows]
    assert by_name(rows) == top
    assert excesses == approx([row["max"] - row["mean"] for row in rows])
    assert excesses == sorted(excesses, reverse=True)
    assert len(ask(pc, "imbalance", "-n", 2, "prof.%d")["functions"]) == 2


@pytest.mark.parametrize(
    "extra, pattern, ranks",
    [
        (lambda rank: 8 * (rank == 11), "outlier", "11"),
        (lambda rank: 8 * (4 <= rank < 8), "group", "4-7"),
        (lambda rank: rank, "wide", "15"),
    ],
)
def test_patterns(pc, tmp_path, extra, pattern, ranks):
    rng = random.Random(1)
    work = [{"solve": 5 + extra(r) + rng.random() / 4, "io": 3 + rng.random()} for r in range(16)]
    inputs = write_traced(tmp_path, synchronised(work))
    report = ask(pc, "imbalance", inputs)
    assert findings(report) == [("solve", pattern, ranks)]
    assert not report["balanced"] and report["unequal_spans"] == ""
    assert [row["name"] for row in report["waiting"]] == [ALLREDUCE]
    assert [row["kind"] for row in ask_csv(pc, "imbalance", inputs)] == ["work", "work", "waiting"]
    assert pc("imbalance", inputs).stdout.startswith(report["verdict"] + "\n")


@pytest.mark.parametrize("ranks", [2, 3, 8, 100])
def test_noise_is_balanced(pc, tmp_path, ranks):
    rng = random.Random(ranks)
    work = [
        {"solve": rng.uniform(9.6, 10.4), "io": rng.uniform(1.8, 2.2), "gc": rng.expovariate(30)}
        for _ in range(ranks)
    ]
    traced = write_traced(tmp_path, synchronised(work))
    drawn = [rng.choices("abcd", [8, 4, 2, 1], k=200) for _ in range(ranks)]
    sampled = write_sampled(tmp_path, [{name: d.count(name) for name in "abcd"} for d in drawn])
    for inputs in traced, sampled:
        report = ask(pc, "imbalance", inputs)
        assert report["balanced"] and not report["findings"]
        assert report["verdict"].startswith("The job is balanced")


def test_a_sampled_file_does_not_blur_traced_ranks(pc, tmp_path):
    work = [{"solve": 9 if rank == 5 else 1} for rank in range(8)]
    traced = write_traced(tmp_path, synchronised(work))
    (tmp_path / "one.folded").write_text("main;solve 3\n")
    assert findings(ask(pc, "imbalance", traced, "one.folded"))[0] == ("solve", "outlier", "5")


def test_a_slow_host_is_found_though_no_function_stands_out(pc, tmp_path):
    work = [{f"f{i}": 1.4 if rank >= 6 else 1 for i in range(30)} for rank in range(8)]
    write_traced(tmp_path, synchronised(work))
    for rank in range(8):
        (tmp_path / f"prof.{rank}").rename(tmp_path / f"node{rank // 2}.{rank}")
    report = ask(pc, "imbalance", "%h.%d")
    assert findings(report) == [(None, "group", "6-7")]
    assert report["verdict"].startswith("Ranks 6-7 (on node3) are slow")


def test_phases_with_different_slow_ranks_do_not_cancel(pc, tmp_path):
    work = [{f"phase{i}": 5 if i == rank else 1 for i in range(4)} for rank in range(4)]
    report = ask(pc, "imbalance", write_traced(tmp_path, [{**w, ALLREDUCE: 12} for w in work]))
    assert findings(report) == [(f"phase{i}", "outlier", str(i)) for i in range(4)]


def test_unnamed_waiting_is_pointed_out(pc, tmp_path):
    work = [{"solve": 2 + rank} for rank in range(8)]
    job = synchronised(work, wait="exchange")
    job[0]["exchange"] += 0.1  # so that it has the larger excess
    inputs = write_traced(tmp_path, job)
    assert findings(ask(pc, "imbalance", inputs)) == [("solve", "wide", "7")]
    assert "the other ranks spend that time in exchange" in pc("imbalance", inputs).stdout
    assert "Little waiting" not in pc("imbalance", "--wait", "^exch", inputs).stdout


@pytest.mark.parametrize("as_stats", [False, True])
def test_the_advice_on_unnamed_waiting_keeps_the_slow_rank(pc, tmp_path, as_stats):
    job = [{"main": 900, "main;solve": 300} for _ in range(4)]
    job[2] = {"main": 1, "main;solve": 1199}
    inputs = "prof.%d" if as_stats else write_sampled(tmp_path, job)
    for rank, stacks in enumerate(job):
        dumps.write(tmp_path / f"prof.{rank}", stats_of(stacks))
    text = pc("imbalance", inputs).stdout
    assert text.startswith("Rank 2 stands out")
    advice = re.findall(r"--wait-self='(.*?)'", text)
    assert advice == ["main", "solve"]
    report = ask(pc, "imbalance", "--wait-self", advice[0], inputs)
    assert findings(report) == [("solve", "outlier", "2")]
    assert report["verdict"].startswith("Rank 2 is slow")
    assert [row["name"] for row in report["waiting"]] == ["main"]


@pytest.mark.parametrize("filler", [ALLREDUCE, "main"])
@pytest.mark.parametrize("cause", [SLEEP, "<method 'Write_at' of 'mpi4py.MPI.File' objects>"])
def test_a_rank_that_alone_is_held_up_is_the_finding(pc, tmp_path, cause, filler):
    work = [{"solve": 2, cause: 3 * (rank == 1)} for rank in range(4)]
    report = ask(pc, "imbalance", write_traced(tmp_path, synchronised(work, wait=filler)))
    assert findings(report) == [(cause, "outlier", "1")]
    assert report["verdict"].startswith("Rank 1 is held up") and not report["balanced"]
    assert "held up" not in pc("imbalance", "--wait=sleep|Write_at", "prof.%d").stdout


def test_ranks_that_wait_for_others_are_not_blamed(pc, tmp_path):
    work = [{"solve": 5 * (rank > 0)} for rank in range(4)]
    report = ask(pc, "imbalance", write_traced(tmp_path, synchronised(work)))
    assert [name for name, *_ in findings(report)] == ["solve"]
    assert report["verdict"].endswith("next to no work on rank 0.")
    report = ask(
        pc, "imbalance", write_traced(tmp_path, synchronised(work[:2], SLEEP)), "--ranks=0-1"
    )
    assert findings(report) == [("solve", "outlier", "1")]


@pytest.mark.parametrize(
    "job, words",
    [
        ([{"ocean": 9, ALLREDUCE: 0.1}] * 4 + [{"air": 9, ALLREDUCE: 0.1}] * 4, "different func"),
        (synchronised([{"solve": 1.41}] * 2 + [{"solve": 1.26}] * 2), "enough to matter"),
        ([{"solve": 9}] * 4, "No MPI call shows"),
        ([{"solve": 2, ALLREDUCE: 8}] * 4, "moves from rank to rank"),
        ([{"solve": 0.01, ALLREDUCE: 8}] * 4, "no work to compare"),
    ],
)
def test_a_job_with_no_finding_is_told_what_that_means(pc, tmp_path, job, words):
    inputs = write_traced(tmp_path, job)
    assert ask(pc, "imbalance", inputs)["balanced"]
    assert words in pc("imbalance", inputs).stdout


def test_the_lines_of_a_function_are_judged_together(pc, tmp_path):
    work = [
        {f"solve (a.py:{line})": 300 if rank == 5 else 100 for line in range(10, 30)}
        for rank in range(8)
    ]
    inputs = write_sampled(tmp_path, [{**w, "MPI_Wait": 6000 - sum(w.values())} for w in work])
    report = ask(pc, "imbalance", inputs)
    assert findings(report) == [("solve", "outlier", "5")] and not report["approximate"]
    (row,) = report["functions"]
    assert [row[key] for key in ("line", "min", "max", "excess")] == [10, 2000, 6000, 3500]


WAITING = """
    MPI_Allreduce PMPI_Wait MPI_Type_commit mpi_allreduce_ mpi_waitall__ pmpi_barrier_ MPI_BARRIER
    mpi_irecv_f08_ ompi_bcast_f opal_progress MPIDI_CH3I_Progress nanosleep __GI___clock_nanosleep
    pthread_cond_wait@@GLIBC_2.3.2 __lll_lock_wait epoll_wait Request.Test Intracomm.allreduce
    mpi4py.MPI.Comm.Recv __pyx_pw_6mpi4py_3MPI_4Comm_91Barrier Win.Fence time.sleep lock.acquire
    GOMP_barrier gomp_team_barrier_wait_end __kmpc_barrier
    [await] sync.(*Mutex).Lock wait (/usr/lib/python3.12/threading.py:355)
    Barrier (src/mpi4py/MPI.src/Comm.pyx:1)
"""
WORKING = """
    wait test Test wait_for_input test_convergence latest await_result sleep_stage mpi_main
    mpi_setup_grid_ MPI_SETUP compute_barrier Request.parse Grid.Reduce Clock.acquire poll_sensors
    select_pivot sleep (zoo.py:3) mpi_allreduce (helpers.py:3) Request.Test (http.py:3)
    run (/usr/lib/python3.12/threading.py:1000)
"""


def test_names_in_samples(pc, tmp_path):
    waiting, working = (re.findall(r"\S+(?: \(\S+\))?", text) for text in (WAITING, WORKING))
    inputs = write_sampled(tmp_path, [dict.fromkeys(waiting + working, 1)] * 2)
    report = ask(pc, "imbalance", inputs)
    for key, names in ("waiting", waiting), ("functions", working):
        assert sorted(r["name"] for r in report[key]) == sorted(n.split(" (")[0] for n in names)


def test_names_in_stats(pc, tmp_path):
    waiting = {
        SLEEP,
        ALLREDUCE,
        "<time.sleep>",
        "<built-in function sleep>",
        "<built-in method Waitall>",
        "<built-in method waitall>",
        "<built-in method mpi4py.MPI.Finalize>",
        "<method 'acquire' of '_thread.lock' objects>",
        "<method 'poll' of 'select.epoll' objects>",
    }
    working = {
        "wait",
        "<built-in method _functools.reduce>",
        "<built-in function reduce>",
        "<method 'reduce' of 'numpy.ufunc' objects>",
        "<method 'send' of 'generator' objects>",
        "<built-in method posix.waitstatus_to_exitcode>",
    }
    report = ask(pc, "imbalance", write_traced(tmp_path, [dict.fromkeys(waiting | working, 1)] * 2))
    assert set(by_name(report["waiting"])) == waiting
    assert set(by_name(report["functions"])) == working


def test_stats_called_only_from_waiting_wait_too(pc, tmp_path):
    main, halo, spin, copy = (("a.py", 1, name) for name in ("main", "halo", "spin", "copy"))
    once = (1, 1, 1.0, 1.0)
    stats = {
        main: (*once, {}),
        halo: (*once, {main: once}),
        spin: (*once, {halo: once}),
        copy: (2, 2, 2.0, 2.0, {main: once, spin: once}),
    }
    for rank in range(2):
        dumps.write(tmp_path / f"prof.{rank}", stats)
    report = ask(pc, "imbalance", "--wait", "nothing", "--wait", "^halo$", "prof.%d")
    assert set(by_name(report["waiting"])) == {"halo", "spin"}


@pytest.mark.parametrize("merge", [None, ["--per-rank", "all"], []])
def test_a_function_that_both_works_and_waits(pc, tmp_path, merge):
    """memcpy is the same on all ranks, but only rank 2 runs it for itself."""
    own = [100, 100, 900, 100]
    job = [
        {
            "main;pack;memcpy": work,
            "main;MPI_Wait;progress;memcpy": 1000 - work,
            "main;MPI_Wait;sched_yield": 50,
        }
        for work in own
    ]
    inputs = write_sampled(tmp_path, job)
    if merge is not None:
        pc(*merge, inputs, "job.pcprof")
        inputs = "job.pcprof"
    report = ask(pc, "imbalance", inputs)
    assert findings(report) == [("memcpy", "outlier", "2")]
    work, (wait,) = report["functions"][0], report["waiting"]
    assert (work["self"], work["max"], work["mean"]) == approx((1200, 900, 300))
    assert work["stddev"] == approx(statistics.pstdev(own))
    assert (wait["name"], wait["self"], wait["min_rank"]) == ("MPI_Wait", 3000, 2)
    assert "progress" not in by_name(report["functions"])
    assert [r["waiting"] for r in ask(pc, "ranks", inputs)["rows"]] == approx([950, 950, 150, 950])


def test_waiting_of_random_trees_is_exact(pc, tmp_path):
    rng = random.Random(5)
    names = ["MPI_Recv", "usleep", *(f"f{i}" for i in range(90))]
    job = [
        {";".join(rng.choices(names, k=rng.randint(1, 9))): rng.randint(1, 99) for _ in range(300)}
        for _ in range(5)
    ]
    booked = [{} for _ in job]
    for stacks, accounts in zip(job, booked):
        for stack, count in stacks.items():
            frames = stack.split(";")
            owner = next((frame for frame in frames if frame in names[:2]), frames[-1])
            accounts[owner] = accounts.get(owner, 0) + count
    report = ask(pc, "imbalance", write_sampled(tmp_path, job))
    rows = report["functions"] + report["waiting"]
    assert sum(row["self"] for row in rows) == report["total"]
    for row in rows:
        values = [accounts.get(row["name"], 0) for accounts in booked]
        assert (row["self"], row["min"], row["max"]) == (sum(values), min(values), max(values))
        assert row["max_rank"] == values.index(max(values))


def test_values_below_the_cut_off_are_kept_or_unknown(pc, tmp_path):
    inputs = write_traced(tmp_path, [{SLEEP: 0.5, **{f"f{i}": 1 for i in range(80)}}] * 3)
    pc(inputs, "job.pcprof")
    report = ask(pc, "ranks", "job.pcprof")
    assert not report["approximate"] and [row["waiting"] for row in report["rows"]] == [0.5] * 3
    pc(inputs, "--per-rank", "top", "top.pcprof")
    verdict = ask(pc, "imbalance", "top.pcprof")
    assert verdict["balanced"] and verdict["waiting_share"] is None
    assert "%" not in verdict["verdict"] and "??" in pc("imbalance", "top.pcprof").stdout
    report = ask(pc, "ranks", "top.pcprof")
    assert report["approximate"] and [row["waiting"] for row in report["rows"]] == [None] * 3


def test_unequal_spans_are_flagged(pc, tmp_path):
    inputs = write_traced(tmp_path, [{"solve": 4 if rank == 3 else 10} for rank in range(6)])
    assert ask(pc, "imbalance", inputs)["unequal_spans"] == "3"
    assert "unequal spans of time, from 4.00 s to 10.0 s" in pc("imbalance", inputs).stdout


def test_instructions_say_nothing_of_spans(pc, tmp_path):
    inputs = write_sampled(tmp_path, [{"solve": 4000 if rank else 9000} for rank in range(4)])
    assert ask(pc, "imbalance", "--input-metric=Ir:count", inputs)["unequal_spans"] == ""


def test_spans_are_durations_where_dumps_record_them(pc, corpus):
    inputs = corpus / "pyinstrument" / "rank%d.pyisession"
    spans = [row["duration"] for row in ask(pc, "ranks", inputs)["rows"]]
    usual = statistics.median_high(spans)
    odd = [str(rank) for rank, span in enumerate(spans) if abs(span - usual) > usual / 10]
    report = ask(pc, "imbalance", inputs)
    assert odd and report["unequal_spans"] == ",".join(odd)
    assert [row["name"] for row in report["waiting"]] == ["[await]"]


def test_input_without_ranks_is_refused(pc, tmp_path):
    pc(write_traced(tmp_path, [{"a": 1}, {"a": 2}]), "merged.prof")
    for command in ["imbalance", "merged.prof"], ["imbalance", "prof.0"], ["ranks", "merged.prof"]:
        done = pc(*command, status=1)
        assert f"`{command[0]}` needs the dumps of several" in done.stderr and not done.stdout
    assert ask(pc, "ranks", "prof.1")["rows"][0]["total"] == 2


def test_a_filter_on_added_up_ranks_gives_no_false_verdict(pc, tmp_path):
    inputs = write_sampled(tmp_path, [{"main;solve": 900}, {"main;solve": 100}])
    pc(inputs, "--per-rank", "top", "top.pcprof")
    assert "--per-rank all" in pc("imbalance", "--hide", "solve", "top.pcprof", status=1).stderr
    pc(inputs, "job.pcprof")
    hiding = ["imbalance", "--hide", "solve"]
    assert pc(*hiding, "job.pcprof").stdout == pc(*hiding, inputs).stdout


def test_ranks_follows_a_filter_on_a_merged_file(pc, tmp_path):
    pc(write_sampled(tmp_path, [{"solve": 9, "io": 5}, {"solve": 1, "io": 7}]), "job.pcprof")
    rows = ask(pc, "ranks", "--focus", "solve", "job.pcprof")["rows"]
    assert [row["total"] for row in rows] == [9, 1]


def test_ranks_shows_each_state(pc, tmp_path):
    inputs = write_traced(tmp_path, [{"a": 3, SLEEP: 1}, {"a": 1}, {"a": 4}])
    (tmp_path / "prof.1").write_bytes(b"")
    rows = ask(pc, "ranks", inputs, status=3)["rows"]
    assert [(r["rank"], r["state"], r["total"], r["waiting_share"]) for r in rows] == [
        (0, "read", 4, 0.25),
        (1, "empty", None, None),
        (2, "read", 4, 0),
    ]
    lines = pc("ranks", inputs, status=3).stdout.splitlines()
    assert " ".join(lines[3].split()) == "0 read 4.00 s 3.00 s 1.00 s 25.0%"
    assert ask(pc, "imbalance", inputs, status=3)["functions"][0]["mean"] == 3.5


# Ranks that are unknown or absent


def test_a_rank_without_the_metric_is_unknown(pc, tmp_path):
    write_traced(tmp_path, [{"f": 4}, {}, {"f": 4, "g": 0.1}, {"f": 4}])
    (tmp_path / "prof.1").write_text("main;f 900\n")
    assert "rank 1 has no metric 'time'" in pc("prof.%d", "job.pcprof").stderr
    for source in "prof.%d", "job.pcprof":
        top = ask(pc, "top", source)
        assert (top["metric"], top["ranks"], top["unknown_ranks"]) == ("time", 3, "1")
        rows = by_name(top["functions"])
        assert (rows["f"]["min"], rows["f"]["mean"], rows["f"]["stddev"]) == (4, 4, 0)
        report = ask(pc, "imbalance", source)
        assert report["balanced"] and "rank 1 has no metric 'time'" in report["verdict"]
        assert [row["total"] for row in ask(pc, "ranks", source)["rows"]] == [4, None, 4.1, 4]
    for command in "tree", "flame":
        assert "rank 1 has no metric" in pc(command, "job.pcprof").stdout
    assert "after, rank 1 has no metric" in pc("diff", "prof.0", "job.pcprof").stdout
    assert "only one rank has" in pc("imbalance", "--metric=samples", "job.pcprof", status=1).stderr


def test_the_minimum_is_never_on_an_unknown_rank(pc, tmp_path):
    write_traced(tmp_path, [{}, {"f": 1}, {"f": 1, "g": 1}])
    (tmp_path / "prof.0").write_text("main 9\n")
    row = by_name(ask(pc, "top", "prof.%d")["functions"])["g"]
    assert (row["min"], row["min_rank"], row["mean"]) == (0, 1, 0.5)


def test_a_rank_that_a_filter_empties_is_a_real_zero(pc, tmp_path):
    report = ask(pc, "top", "--focus=^f$", write_traced(tmp_path, [{"f": 4}, {"g": 4}]))
    assert "unknown_ranks" not in report and report["functions"][0]["mean"] == 2


def test_the_verdict_names_absent_ranks(pc, tmp_path):
    write_traced(tmp_path, [{"f": 1}] * 8)
    assert "absent" not in ask(pc, "imbalance", "prof.%d")["verdict"]
    (tmp_path / "prof.5").unlink()
    assert "rank 5 is absent" in ask(pc, "imbalance", "prof.%d")["verdict"]


@pytest.mark.parametrize(
    "directories, is_hinted", [(("/node1", "/node2"), True), (("/app", "/app"), False)]
)
def test_two_ranks_get_the_hint_about_path_prefixes(pc, tmp_path, directories, is_hinted):
    """Both ranks also run two copies of one library, which is no reason for the hint."""
    stacks = {f"main;lib{i}": 1 for i in range(60)} | {"main;a/copy": 30, "main;b/copy": 30}
    for rank, directory in enumerate(directories):
        files = {"main": f"{directory}/app.py", "a/copy": "/a/six.py", "b/copy": "/b/six.py"}
        keys = {name: (file, 5, name.split("/")[-1]) for name, file in files.items()}
        stats = stats_of(stacks, key=lambda name, keys=keys: keys.get(name, ("/lib.py", 1, name)))
        dumps.write(tmp_path / f"prof.{rank}", stats)
    assert ("--map-path" in pc("prof.%d", "out.pcprof").stderr) == is_hinted
