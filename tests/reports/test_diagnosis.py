"""The kinds of finding, on simulated jobs whose problem is known."""

import random
import re

import pytest
import simulated_jobs
from pytest import approx
from reports import ask, write_sampled, write_traced
from simulated_jobs import MAIN, WORKER, Thread, simulate

NAMED = ("main;MPI_Barrier", "cpu")
NAMELESS = ("main;exchange;read", "blocked")


@pytest.fixture(name="diagnose")
def diagnose_fixture(pc, tmp_path):
    count = iter(range(10**6))

    def diagnose(job, *options, report="imbalance"):
        return ask(pc, report, *options, simulated_jobs.write(tmp_path / str(next(count)), job))

    return diagnose


def found(report):
    assert report["balanced"] == (not report["findings"])
    return [(finding["kind"], finding["name"], finding["ranks"]) for finding in report["findings"]]


def smooth(is_slow, slow=0.08):
    return lambda rank, step: [("main;smooth", "cpu", slow if is_slow(rank, step) else 0.01)]


def sampled(job, seed):
    rng = random.Random(seed)
    for threads in job:
        threads[0].sample(rng)
    return job


@pytest.mark.parametrize("wait", [NAMED, NAMELESS])
@pytest.mark.parametrize("ranks", [2, 4])
def test_a_slow_rank_is_found_whether_or_not_waiting_has_a_name(diagnose, wait, ranks):
    job = simulate(ranks, 60, smooth(lambda rank, step: rank == 1), wait)
    report = diagnose(job)
    assert found(report) == [("work", "smooth", "1")] and not report["caveats"]
    assert (report["findings"][0]["from"], report["findings"][0]["to"]) == (None, None)
    assert report["verdict"].startswith("Rank 1 is slow")
    assert ("mostly in read under exchange" in report["verdict"]) == (wait == NAMELESS)
    table = diagnose(job, report="ranks")
    assert table["waiting_share"] == report["waiting_share"]
    assert report["waiting_share"] == approx(7 / 8 * (ranks - 1) / ranks, abs=0.01)
    assert [row["waiting_share"] for row in table["rows"][:2]] == approx([7 / 8, 0], abs=0.01)


@pytest.mark.parametrize("steps, others", [(60, 0), (2000, 0.01)])
def test_a_phase_has_its_window_even_if_the_sums_hide_it(diagnose, steps, others):
    def segments(rank, step):
        yield "main;smooth", "cpu", 0.4 if rank == 2 and 20 <= step < 24 else 0.01
        yield "main;other", "cpu", others

    report = diagnose(simulate(4, steps, segments))
    assert found(report) == [("work", "smooth", "2")]
    start, finding = 20 * (0.01 + others), report["findings"][0]
    assert (finding["from"], finding["to"]) == approx((start, start + 1.6), abs=0.21)
    assert re.search(r"from \d+ ms to [\d.]+ s", report["verdict"])


def test_each_finding_has_a_window_of_its_own(diagnose):
    def segments(rank, step):
        yield "main;setup", "cpu", 0.1 * (rank == 0 and step < 15)
        yield "main;smooth", "cpu", 0.1 if rank == 3 and step >= 15 else 0.01

    report = diagnose(simulate(4, 50, segments))
    assert found(report) == [("work", "smooth", "3"), ("work", "setup", "0")]
    windows = [
        bound for finding in report["findings"] for bound in (finding["from"], finding["to"])
    ]
    assert windows == approx([1.65, 5.15, 0, 1.65], abs=0.11)


@pytest.mark.parametrize("wait", [NAMED, NAMELESS])
@pytest.mark.parametrize("ranks, steps", [(2, 60), (4, 60), (4, 50), (16, 80)])
@pytest.mark.parametrize("skew", [0, 0.1])
def test_a_moving_imbalance_survives_sampling_and_skewed_clocks(diagnose, wait, ranks, steps, skew):
    segments = smooth(lambda rank, step: step // 5 % ranks == rank)
    job = simulate(ranks, steps, segments, wait, skew=lambda rank: skew * (rank % 2))
    report = diagnose(sampled(job, steps))
    assert found(report)[0][:2] == ("moving", "smooth") and len(found(report)) == 1
    assert report["findings"][0]["excess"] == approx(steps * 0.07 * (ranks - 1) / ranks, rel=0.3)
    assert report["verdict"].startswith("The slow rank changes over time")


@pytest.mark.parametrize("wait", [NAMED, NAMELESS])
@pytest.mark.parametrize("ranks, seconds", [(2, 0.06), (4, 0.06), (4, 1)])
@pytest.mark.parametrize("call", ["usleep;nanosleep", "pread"])
def test_blocked_time_is_blamed_on_the_programs_function(diagnose, wait, ranks, seconds, call):
    def segments(rank, step):
        yield f"main;load_block;{call}", "blocked", seconds * (rank == 1)
        yield "main;smooth", "cpu", seconds / 2

    job = simulate(ranks, round(3 / seconds), segments, wait)
    report = diagnose(job)
    assert found(report) == [("blocked", "load_block", "1")]
    assert report["findings"][0]["call"] == call.split(";")[0]
    rows = diagnose(job, report="ranks")["rows"]
    times = [row[key] for row in rows[:2] for key in ("blocked", "waiting")]
    assert times == approx([0, 3, 3, 0], abs=0.05)


def test_most_ranks_may_be_blocked_if_the_other_waits_by_name(diagnose):
    job = simulate(4, 40, lambda rank, _: [("main;load;pread", "blocked", 0.05 * (rank > 0))])
    assert found(diagnose(job))[0][:2] == ("blocked", "load")


def test_a_rank_that_polls_for_busy_ones_is_not_blamed(diagnose):
    def segments(rank, step):
        yield ("main;smooth", "cpu", 0.05) if rank else ("main;watch;usleep", "blocked", 0.05)

    report = diagnose(simulate(4, 40, segments))
    assert [kind for kind, *_ in found(report)] == ["work"]
    assert report["waiting_share"] == approx(0.25, abs=0.01)


def test_the_verdict_leads_with_what_costs_most(diagnose):
    def job(blocked):
        def segments(rank, step):
            yield "main;smooth", "cpu", 0.05 if rank == 2 and step % 2 else 0.01
            yield "main;load;pread", "blocked", blocked * (rank == 2 and step % 2)

        return simulate(4, 60, segments)

    assert [kind for kind, *_ in found(diagnose(job(0.1)))] == ["blocked", "work"]
    assert [kind for kind, *_ in found(diagnose(job(0.02)))] == ["work", "blocked"]


@pytest.mark.parametrize(
    "path, clock, words",
    [
        ("main;MPI_Barrier", "cpu", "Ranks wait for 90"),
        ("main;load;pread", "blocked", "Ranks are blocked for 89"),
    ],
)
def test_a_job_that_hardly_works_is_not_headlined_balanced(diagnose, path, clock, words):
    report = diagnose(simulate(4, 30, lambda *_: [("main;f", "cpu", 0.01), (path, clock, 0.09)]))
    assert not found(report) and "balanced" not in report["verdict"]
    assert report["verdict"].startswith(words)


@pytest.mark.parametrize("starved, ranks", [({0, 1}, "0-1"), ({3}, "3"), ({0, 1, 2}, "0-2")])
def test_ranks_that_alone_lack_a_core_are_starved(diagnose, starved, ranks):
    job = simulate(
        4, 100, smooth(lambda *_: False), with_core=lambda r, _: 0.5 if r in starved else 0.98
    )
    report = diagnose(job)
    assert found(report) == [("starved", None, ranks)]
    assert report["ready_share"] == approx(len(starved) / 8, abs=0.02)


def test_ranks_that_all_lack_cores_are_balanced_and_told_so(diagnose):
    report = diagnose(
        simulate(4, 100, smooth(lambda *_: False), with_core=lambda r, _: 0.3 + r / 10)
    )
    assert not found(report) and report["verdict"].startswith("The job is balanced")
    assert "no core for" in report["verdict"]


@pytest.mark.parametrize("wait", [NAMED, NAMELESS])
@pytest.mark.parametrize("ranks, length", [(2, 0.01), (4, 0.02), (4, 0.15), (3, 0.8), (32, 0.03)])
def test_balanced_jobs_raise_no_alarm(diagnose, wait, ranks, length):
    """They are sampled, work in bursts, have skewed clocks, and lose their cores by chance."""
    for seed in range(6):
        rng = random.Random(seed)

        def segments(rank, step, rng=rng):
            yield "main;smooth", "cpu", length * rng.uniform(0.98, 1.02)
            yield "main;load;pread", "blocked", length * (step % 8 == 0)

        def with_core(rank, step, rng=rng, is_busy=seed % 2):
            return rng.choice([0.33, 0.5, 0.66]) if is_busy else 1

        job = simulate(
            ranks, max(round(1.5 / length), 6), segments, wait, with_core, lambda r: 0.1 * (r % 2)
        )
        assert not found(diagnose(sampled(job, seed) if seed >= 2 else job)), seed


# Threads and workers


def team(paths, seconds, idle="", flags=0, lasts=2):
    """A unit for each path, which works for its seconds and then sleeps in `idle` or ends."""
    units = []
    for index, (path, own) in enumerate(zip(paths, seconds)):
        unit = (
            Thread(101 + index, 101 + index, flags | MAIN)
            if flags
            else Thread(100, 100 + index, int(not index))
        )
        unit.spend(path, "cpu", own)
        if idle:
            unit.spend(idle, "blocked", lasts - own)
        units.append(unit)
    return units


@pytest.mark.parametrize(
    "paths, seconds, idle",
    [
        (["main;GOMP_parallel;smooth", *["gomp_thread_start;smooth"] * 2], [2, 0.1, 0.1], ""),
        (
            ["main;GOMP_parallel;smooth", *["gomp_thread_start;f"] * 2],
            [2, 0, 0],
            "gomp_thread_start",
        ),
        (["main;task;smooth", "start;task;light", "start;task;light"], [2, 0.5, 0.5], ""),
    ],
)
@pytest.mark.parametrize("ranks", [1, 3])
def test_one_thread_that_does_the_work(diagnose, paths, seconds, idle, ranks):
    report = diagnose([team(paths, seconds, idle) for _ in range(ranks)])
    assert found(report) == [("threads", "smooth", "0" if ranks == 1 else "0-2")]
    finding = report["findings"][0]
    assert finding["busiest"] == 0 and [m["work"] for m in finding["members"]] == approx(seconds)
    assert finding["excess"] == approx(2 - sum(seconds) / 3)


def test_threads_with_other_roles_or_lifetimes_are_no_imbalance(diagnose):
    helpers = team(["main;smooth", "progress", "logger;format"], [2, 0.01, 0.1], "progress;poll")
    serial = team(["main;GOMP_parallel;smooth", "gomp_thread_start;smooth"], [1, 1])
    serial[0].spend("main;setup", "cpu", 1)
    short_lived = team(["main;task"], [2])
    for step in range(20):
        short_lived.append(Thread(100, 200 + step, 0, simulated_jobs.START + step * 10**8))
        short_lived[-1].spend("start;task", "cpu", 0.1)
    for threads in helpers, serial, short_lived:
        report = diagnose([threads] * 2)
        assert not found(report) and report["waiting_share"] == report["blocked_share"] == 0


@pytest.mark.parametrize("seconds, kinds", [([0.4, 2, 0.4], ["workers"]), ([1.9, 2, 1.8], [])])
def test_the_workers_of_one_rank_are_compared(pc, tmp_path, seconds, kinds):
    parent = Thread()
    parent.spend("main;join;read", "blocked", 2)
    workers = team(["main;task;light", "main;task;heavy", "main;task;light"], seconds, flags=WORKER)
    inputs = simulated_jobs.write(tmp_path, [[parent, *workers]])
    assert found(ask(pc, "imbalance", inputs)) == [(kind, "heavy", "0") for kind in kinds]
    assert re.search(r"2\.00 s +worker 1 \(process 102\) +heavy", pc("imbalance", inputs).stdout)


def test_workers_that_hardly_work_are_not_headlined_balanced(diagnose):
    workers = team(["main;task"] * 2, [0.1] * 2, "main;task;pread", WORKER)
    parent = Thread()
    parent.spend("main;join;read", "blocked", 2)
    verdict = diagnose([[parent, *workers]])["verdict"]
    assert verdict.startswith("Ranks are blocked for 95") and "balanced" not in verdict


def test_workers_that_follow_each_other_are_no_imbalance(diagnose):
    workers = team(["main;task"] * 2, [2, 0.3], flags=WORKER)
    workers[1].cells = {(at + 20, *rest): value for (at, *rest), value in workers[1].cells.items()}
    assert not found(diagnose([workers]))


def test_the_processes_of_py_spy_are_workers(pc, tmp_path):
    parent = 'process 700:"python pool.py"'
    stacks = {f"{parent};<module> (pool.py:3)": 30}
    for pid, name, count in (701, "light", 40), (702, "heavy", 400), (703, "light", 45):
        stacks[f'{parent};process {pid}:"python pool.py";task (pool.py:9);{name} (pool.py:5)'] = (
            count
        )
    stacks[f'{parent};process 704:"python -c track";main (resource_tracker.py:8)'] = 2
    write_sampled(tmp_path, [stacks])
    report = ask(pc, "imbalance", "folded.0")
    assert found(report) == [("workers", "heavy", "0")]
    assert [member["process"] for member in report["findings"][0]["members"]] == [701, 702, 703]
    write_sampled(tmp_path, [dict(list(stacks.items())[:2])])
    assert "prof.%d" not in pc("imbalance", "folded.0", status=1).stderr


# Jobs without clocks


def test_a_rank_with_less_work_is_not_called_slow(pc, corpus):
    report = ask(pc, "imbalance", corpus / "pprof" / "cpu.rank%d.pb.gz")
    assert not found(report) and not report["caveats"]


@pytest.mark.parametrize("folder", ["ops", "stacks"])
def test_traces_of_gloo_name_the_rank_that_is_waited_for(pc, corpus, folder):
    inputs = sorted((corpus / "torch" / folder).iterdir())
    report = ask(pc, "imbalance", *inputs)
    assert {ranks for _, _, ranks in found(report)} == {"2"}
    assert report["waiting_share"] == ask(pc, "ranks", *inputs)["waiting_share"] > 0.2


@pytest.mark.parametrize(
    "name, others, pattern",
    [
        ("<method 'run_backward' of 'torch._C._EngineBase' objects>", [], "run_backward"),
        ("step", ["step_size"], "step$"),
        ("step", ["step_size", "train_step"], "^step$"),
        ("app", [], "app$"),
    ],
)
def test_the_suggested_expression_is_the_shortest_that_works(pc, tmp_path, name, others, pattern):
    job = [{name: 9, "solve": 1, **dict.fromkeys(others, 0.1)} for _ in range(4)]
    job[2] |= {name: 0.1, "solve": 9.9}
    inputs = write_traced(tmp_path, job)
    assert re.search("--wait-self='(.*?)'", pc("imbalance", inputs).stdout)[1] == pattern
    assert [
        row["name"] for row in ask(pc, "imbalance", "--wait-self", pattern, inputs)["waiting"]
    ] == [name]


def test_top_lists_blocked_time_but_not_that_of_helpers_or_mpi(pc, tmp_path):
    def segments(rank, step):
        yield "main;load;usleep;nanosleep", "blocked", 0.1 * rank

    job = simulate(2, 10, segments, ("main;MPI_Barrier;poll", "blocked"))
    for threads in job:
        threads.append(Thread(100, 101, 0))
        threads[1].spend("progress;poll", "blocked", 1)
    inputs = simulated_jobs.write(tmp_path, job)
    rows = ask(pc, "top", inputs)["blocked"]
    assert [(row["name"], row["call"], row["blocked"]) for row in rows] == [("load", "usleep", 1)]
    assert re.search(r"1\.00 s +usleep +load +app\.c", pc("top", inputs).stdout)


@pytest.mark.parametrize("milliseconds, expected", [(10, [("work", "clock", "2")]), (60, [])])
def test_a_function_that_one_late_sample_explains_is_no_finding(
    pc, tmp_path, milliseconds, expected
):
    """The ranks work equally long, but one has 0.18 s of that in a function of its own."""

    def segments(rank, step):
        yield "main;clock" if rank == 2 and 20 <= step < 38 else "main;smooth", "cpu", 0.01

    for rank, threads in enumerate(simulate(4, 60, segments, NAMED)):
        body = simulated_jobs.body_of(threads, actual_period=milliseconds * 10**6)
        (tmp_path / f"sim.{rank}").write_bytes(simulated_jobs.dump_of(rank, body))
    assert found(ask(pc, "imbalance", "sim.%d")) == expected
