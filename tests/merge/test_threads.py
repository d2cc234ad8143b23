"""The threaded merge, the daemon under load and a writer's threads. These check totals in any
build; with PROFCONCAT_SANITIZE=thread any report of a race fails them too."""

import contextlib
import gzip
import json
import marshal
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import caliper_files
import call_trees
import callgrind_files
import chrome_traces
import dumps
import memray_captures
import perf_scripts
import pytest
import sessions
import simulated_jobs
import tachyon_files
import vmprof_dumps
from daemons import (
    RUNS,
    replace,
    serve_fixture,  # noqa: F401
    until,
)
from probes import probe_fixture  # noqa: F401

RANKS = 24
THREADS = (2, 3, 8)
VERSIONS = 12
MALLOC = 6


def write_pstats(path, rank):
    dumps.write(path, dumps.random_stats(rank, functions=200))


def write_folded(path, rank):
    call_trees.write_folded(path, call_trees.random_stacks(rank))


def write_gzipped(path, rank):
    write_folded(path, rank)
    path.write_bytes(gzip.compress(path.read_bytes()))


def write_pyinstrument(path, rank):
    sessions.save(path, sessions.session(sessions.random_records(rank)))


def write_vmprof(path, rank):
    rng = random.Random(rank)
    names = {code: f"py:f{code}:1:app.py" for code in range(2, 20, 2)}
    stacks = [rng.sample(sorted(names), rng.randint(1, 5)) for _ in range(80)]
    path.write_bytes(vmprof_dumps.Dump().of(stacks, names))


def write_memray(path, rank):
    capture = memray_captures.Capture()
    for depth in range(1, 20):
        capture.push(capture.code(f"f{(rank + depth) % 7}"))
        capture.event(MALLOC, 64 * depth, size=rank + depth)
        capture.sample(4096 * depth, 10 * depth)
    capture.save(path)


def write_chrome(path, rank):
    calls = [chrome_traces.call(f"f{(rank + n) % 7}", n, 40 - 2 * n, tid=n % 2) for n in range(19)]
    path.write_text(chrome_traces.trace(*calls, rank=rank, size=RANKS))


def write_perf(path, rank):
    samples = [perf_scripts.sample(f"main f{(rank + n) % 7}", time=100 + n) for n in range(20)]
    path.write_text("".join(samples))


def write_tachyon(path, rank):
    path.write_bytes(tachyon_files.simple().add(f"main:1 f{rank % 7}:2").data())


def write_callgrind(path, rank):
    path.write_text(callgrind_files.SIMPLE.replace("solve", f"solve{rank % 7}"))


def write_caliper(path, rank):
    path.write_bytes(caliper_files.trace(rank, RANKS).data())


def write_intervals(path, rank):
    thread = simulated_jobs.Thread()
    thread.spend(f"main;f{rank % 7}", "cpu", 1 + rank / 10)
    path.write_bytes(simulated_jobs.dump_of(rank, simulated_jobs.body_of([thread])))


WRITERS = [
    write_pstats,
    write_folded,
    write_gzipped,
    write_pyinstrument,
    write_vmprof,
    write_memray,
    write_chrome,
    write_perf,
    write_tachyon,
    write_callgrind,
    write_caliper,
    write_intervals,
]


def write_job(folder, write):
    paths = [folder / f"prof.{rank}" for rank in range(RANKS)]
    for rank, path in enumerate(paths):
        write(path, rank)
    return paths


def assert_threads_change_nothing(pc, *args):
    alone = pc(*args, "--threads", 1, text=False, status=None)
    assert alone.stdout, alone.stderr
    for threads in THREADS:
        done = pc(*args, "--threads", threads, text=False, status=alone.returncode)
        assert done.stdout == alone.stdout


@pytest.mark.parametrize("write", WRITERS)
def test_threads_read_each_format_alike(pc, tmp_path, write):
    write_job(tmp_path, write)
    assert_threads_change_nothing(pc, "prof.%d", "-o", "-", "--format", "pcprof")


def test_threads_share_the_temporary_file(pc, tmp_path, monkeypatch):
    monkeypatch.setenv("PROFCONCAT_STORE_MB", "0")
    write_job(tmp_path, write_pstats)
    assert_threads_change_nothing(
        pc, "prof.%d", "-o", "-", "--format", "pcprof", "--per-rank", "all"
    )


@pytest.mark.parametrize("form", ["pcprof", "pprof", "speedscope"])
def test_threads_add_up_earlier_merges(pc, tmp_path, form):
    write_job(tmp_path, write_folded)
    for part in range(4):
        inputs = [f"prof.{rank}" for rank in range(part, RANKS, 4)]
        pc(*inputs, "-o", f"part.{part}", "--format", form)
    stacks = sum((Counter(call_trees.random_stacks(rank)) for rank in range(RANKS)), Counter())
    assert sessions.merged("part.*", "--threads", 4, cwd=tmp_path, scale=1) == stacks


def test_threads_give_what_pstats_gives_despite_bad_files(pc, tmp_path):
    empty, cut, *good = write_job(tmp_path, write_pstats)
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:900])
    said = pc("prof.%d", "-o", "sum.prof", "--threads", 8, "--timeout", 600, status=3).stderr
    assert empty.name in said and cut.name in said
    dumps.assert_merged(tmp_path / "sum.prof", good)


@pytest.mark.parametrize(
    ("write", "report"),
    [
        (write_pstats, "top --strip-dirs"),
        (write_pstats, "imbalance"),
        (write_pstats, "ranks"),
        (write_folded, "tree --focus f[1-4] --hide f7"),
        (write_pyinstrument, "flame"),
        (write_memray, "memory"),
    ],
)
def test_threads_give_the_same_reports(pc, tmp_path, write, report):
    write_job(tmp_path, write)
    assert_threads_change_nothing(pc, *report.split(), "prof.%d")


# The daemon. A rank's dump of version v has 15 v seconds, so no mix of two has such a total.

STEP = 15
VIEWS = [
    *("top", "top?strip-dirs&ranks=0-2,8", "top?format=text", "tree", "tree?focus=work", "ranks"),
    *("imbalance", "callers?function=work", "callees?function=main", "diff?base=base", "history"),
    *(f"profile?format={form}" for form in ("pstats", "folded", "svg", "html", "pprof")),
    "profile?per-rank=all",
    *(f"page/{topic}" for topic in ("summary", "balance", "heat", "tree", "outline", "functions")),
    *("page/tree?inverted", "page/tree?base=base", "page/search?search=w", "page/diff?base=base"),
]


def dump(rank, version):
    stacks = {"main": 1, "main;work": 2, f"main;work;f{rank % 5}": 4, f"main;v{version}": 8}
    return marshal.dumps(call_trees.stats_of({s: n * version for s, n in stacks.items()}))


def follow(daemon, run, listening):
    """The totals that a stream of events gives until it ends."""
    with contextlib.closing(daemon.connect()) as connection:
        connection.request("GET", f"{RUNS}/{run}/events", headers=daemon.authorization())
        stream = connection.getresponse()
        listening.release()
        return [json.loads(line[6:])["seconds"] for line in stream if line.startswith(b"data: ")]


def rewrite_files(folder, daemon, ranks):
    for version in range(2, VERSIONS + 1):
        for rank in ranks:
            replace(folder / f"prof.{rank}", dump(rank, version))
        daemon.call("POST", "/api/v1/dump")


def replace_ranks(daemon, run, ranks):
    for version in range(2, VERSIONS + 1):
        for rank in ranks:
            daemon.put(run, rank, dump(rank, version))


def add_profiles(daemon):
    for number in range(RANKS):
        key = {"Idempotency-Key": str(number)}
        daemon.call("POST", f"{RUNS}/added/profiles?project=all", dump(number, 1), headers=key)


def make_and_delete(daemon, merged):
    """The run gets several ranks at once, since `imbalance` refuses a single one."""
    for _ in range(1, VERSIONS):
        daemon.call("POST", f"{RUNS}/brief/profiles", merged)
        daemon.call("DELETE", f"{RUNS}/brief")


def ask(daemon, seed):
    rng = random.Random(seed)
    for view in rng.sample(VIEWS, len(VIEWS)):
        for run in ("default", "pushed"):
            daemon.get(f"{RUNS}/{run}/{view}")
            assert daemon.totals(run)["seconds"] % STEP == 0
        assert daemon.get(f"{RUNS}/brief/{view}", status=None).status in (200, 404)
        daemon.get(rng.choice([RUNS, "/metrics", "/api/v1/projects/all/top"]))


def run_together(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        for job in [pool.submit(*job) for job in jobs]:
            job.result()


def start(serve, folder, *options):
    """A daemon that watches ranks 0 to 7, and has uploads of ranks 8 to 15."""
    for rank in range(8):
        replace(folder / f"prof.{rank}", dump(rank, 1))
    daemon = serve("prof.%d", "-o", "sum.prof", "--interval", 0.02, "--save-every", 0, *options)
    for rank in range(8, 16):
        for run in ("default", "pushed"):
            daemon.put(run, rank, dump(rank, 1))
    daemon.call("PUT", f"{RUNS}/base/ranks/0?project=all", dump(0, 1))
    daemon.await_seconds(16 * STEP)
    return daemon


def seconds_in(path):
    return sum(row[2] for row in dumps.load(path).values())


@pytest.mark.parametrize("options", [(), ("--store", "store")], ids=["memory", "store"])
def test_the_daemon_keeps_right_totals_under_load(pc, serve, tmp_path, monkeypatch, options):
    if options:  # runs are then unloaded all the time, and ranks' values are on the disk
        monkeypatch.setenv("PROFCONCAT_STORE_MB", "0")
        options = (*options, "--max-memory", "1K")
    daemon = start(serve, tmp_path, *options)
    merged = pc("prof.%d", "-o", "-", "--format", "pcprof", "--per-rank", "all", text=False).stdout
    final = {"default": 16 * VERSIONS * STEP, "pushed": 8 * VERSIONS * STEP}
    listening = threading.Semaphore(0)
    with ThreadPoolExecutor() as pool, contextlib.closing(daemon):
        streams = {run: pool.submit(follow, daemon, run, listening) for run in final}
        assert all(listening.acquire(timeout=120) for _ in streams)
        run_together(
            (rewrite_files, tmp_path, daemon, range(8)),
            *((replace_ranks, daemon, run, range(n, 16, 2)) for run in final for n in (8, 9)),
            *[(add_profiles, daemon)] * 2,
            (make_and_delete, daemon, merged),
            *((ask, daemon, seed) for seed in range(4)),
        )
        assert {run: daemon.totals(run)["seconds"] for run in final} == final
        assert daemon.totals("added")["seconds"] == RANKS * STEP
        daemon.stop()
    assert seconds_in(tmp_path / "sum.prof") == final["default"]
    for run, stream in streams.items():
        seen = stream.result()
        assert seen == sorted(seen) and seen[-1] == final[run]
        assert all(seconds % STEP == 0 for seconds in seen)


def test_clearing_under_load_leaves_the_files(serve, tmp_path):
    daemon = start(serve, tmp_path, "--store", "store")

    def clear():
        for rank in range(8, 16):
            daemon.put("default", rank, dump(rank, 1))
            daemon.call("DELETE", f"{RUNS}/default")

    def rewrite():
        for version in range(2, VERSIONS + 1):
            for rank in range(8):
                replace(tmp_path / f"prof.{rank}", dump(rank, version))
            assert daemon.call("POST", "/api/v1/dump", status=None).status in (200, 409)

    def ask_of_what_may_be_empty(views):
        for view in views:
            assert daemon.get(f"{RUNS}/default/{view}", status=None).status in (200, 400)

    run_together(
        (clear,), (rewrite,), *((ask_of_what_may_be_empty, v) for v in (VIEWS, VIEWS[::-1]))
    )
    daemon.stop()
    assert seconds_in(tmp_path / "sum.prof") == 8 * VERSIONS * STEP


def test_a_stop_under_load_saves_every_acknowledged_upload(serve, tmp_path):
    daemon = start(serve, tmp_path, "--store", "store")
    acknowledged = []

    def while_served(method, paths):
        with contextlib.suppress(ConnectionError):
            for path in paths:
                content = dump(0, 1) if method == "POST" else None
                status = daemon.call(method, f"{RUNS}/default/{path}", content, status=None).status
                assert status in (200, 503)
                if status != 200:
                    return
                if content:
                    acknowledged.append(path)

    def stop():
        until(lambda: len(acknowledged) > 20, seconds=120)
        daemon.stop()

    run_together(
        (stop,),
        *[(while_served, "POST", ["profiles"] * 500)] * 3,
        *[(while_served, "GET", VIEWS * 20)] * 2,
    )
    assert seconds_in(tmp_path / "sum.prof") == (16 + len(acknowledged)) * STEP


# What both writers share


@pytest.mark.parametrize("end", ["join_workers finish", "finish join_workers"])
def test_a_writer_ticks_dumps_and_pushes_at_once(probe, serve, end):
    """The probe checks at each dump that its intervals hold all the time of its threads."""
    daemon = serve()
    words = f"handle measure start start_workers terminate join_workers start_workers {end}"
    assert probe.run(words, every=0.02, push=daemon.file).stdout == "handled\n"
    assert probe.origin()["final"] == "1"
    daemon.await_seconds(1)
