"""Every report and output, for every input format, through the command, the daemon and Python.

Each is run once with its default options, on a small and a large random job. Its wall and CPU time
are given as ratios to those of the plain merge of the same job, followed by its peak memory. For
the daemon and Python that is what the one call adds to their process. PROFCONCAT_BENCH_SEED chooses
other jobs, and PROFCONCAT_BENCH_FORMATS only some formats.
"""

import contextlib
import os
import re
import resource
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import random_jobs
from harness import BINARY, Timing, compare, first_run, report

from daemons import RUNS, Daemon, until  # isort: skip

MOST = 3  # times the plain merge, on a large job
SMALL_STACKS, SMALL_RANKS = 100, 4
LARGE_STACKS, LARGE_BYTES, FEWEST_RANKS, MOST_RANKS = 1500, 48 << 20, 64, 256
REPORTS = ["imbalance", "where", "timeline", "top", "stacks", "tree", "total", "flame", "memory"]
REPORTS += ["ranks", "info", "diff"]
REPORTS_OF_FUNCTION = ["callers", "callees", "lines", "source"]
FUNCTION = "^solve_1"
OUTPUTS = ["pstats", "pstats-py2", "pcprof", "folded", "pprof", "speedscope", "pyinstrument"]
OUTPUTS += ["vmprof-json", "svg", "html"]

# Each call is None if it does not apply to the job, as `memory` does to most.
Timings = Iterator[tuple[str, Timing | None]]


def through_command(job: Path) -> Timings:
    commands = {name: [name, job] for name in REPORTS} | {"diff": ["diff", job, job]}
    commands |= {name: [name, FUNCTION, job] for name in REPORTS_OF_FUNCTION}
    commands |= {name: [job, "--force", "--format", name, "-o", f"out.{name}"] for name in OUTPUTS}
    for name, words in commands.items():
        try:
            yield name, first_run([BINARY, *words], job.parents[1], None)
        except AssertionError:
            assert name not in OUTPUTS
            yield name, None


def megabytes(pid: int, field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 977


def cpu_seconds(pid: int) -> float:
    """Of a process, and of this one's finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.clock_gettime(~pid << 3 | 2) + children.ru_utime + children.ru_stime


def time_in_process(pid: int, call: Callable[[], bool]) -> Timing | None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
    before = time.perf_counter(), cpu_seconds(pid), megabytes(pid, "VmRSS")
    applies = call()
    after = time.perf_counter(), cpu_seconds(pid), megabytes(pid, "VmHWM")
    return Timing(*(max(b - a, 0) for a, b in zip(before, after))) if applies else None


def through_daemon(job: Path) -> Timings:
    paths = {name: name for name in REPORTS} | {"diff": "diff?base=default"}
    paths |= {name: f"{name}?function={FUNCTION}" for name in REPORTS_OF_FUNCTION}
    paths |= {name: f"profile?format={name}" for name in OUTPUTS}
    ranks = len(list(job.parent.iterdir()))
    with contextlib.closing(Daemon(job.parents[1], job, "--interval", 3600)) as daemon:
        daemon.await_start()
        until(lambda: daemon.totals()["ranks"] == ranks, seconds=300)

        def ask(path: str) -> bool:
            return daemon.get(f"{RUNS}/default/{path}", status=None).status == 200

        for name, path in paths.items():
            yield name, time_in_process(daemon.pid, partial(ask, path))


def through_python(job: Path) -> Timings:
    """Python has the other reports only through the daemon, and its outputs are the command's."""
    import pandas  # noqa: F401 (so that importing it is not timed)
    import profconcat

    calls = {
        "merge": partial(profconcat.merge, output=job.parents[1] / "out.prof", force=True),
        "load": profconcat.load,
        "tree": profconcat.tree,
    }
    for by in ("function", "rank", "interval"):
        calls[f"dataframe by {by}"] = partial(profconcat.dataframe, by=by)

    def ask(call: Callable[[str], object]) -> bool:
        with contextlib.suppress(profconcat.CommandError):
            call(str(job))
            return True
        return False

    for name, call in calls.items():
        yield name, time_in_process(os.getpid(), partial(ask, call))


ROUTES = {"command": through_command, "daemon": through_daemon, "Python": through_python}


def measure(title: str, job: Path, is_large: bool) -> list[tuple[float, str]]:
    """Prints a row for each route, and returns each ratio of wall times with its description."""
    plain = [BINARY, job, "--force", "-o", "out.prof"]
    (merge,) = compare(plain, cwd=job.parents[1], budget=0.3, most=9)
    report(f"{title}: the plain merge", f"{merge}; {merge.cpu_seconds:.3f} s of CPU time")
    ratios = []
    for route, timings in ROUTES.items():
        figures, worst = [], 0.0
        for name, timing in timings(job):
            if timing is None:
                continue
            wall, cpu = timing.seconds / merge.seconds, timing.cpu_seconds / merge.cpu_seconds
            figures.append(f"{name} {wall:.1f} x (CPU {cpu:.1f} x, {timing.megabytes:.0f} MB)")
            ratios.append((wall, f"{title}, {route}: {figures[-1]}"))
            worst = max(worst, wall)
        target = (f"at most {MOST} x", worst <= MOST) if is_large else ()
        report(f"{title}: {route}", ", ".join(figures), *target)
    return ratios


def benchmark(work: Path, _corpus: Path) -> None:
    sys.path.insert(0, str(BINARY.parent / "python"))
    os.environ["PATH"] = f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"
    seed = int(os.environ.get("PROFCONCAT_BENCH_SEED", "1"))
    wanted = os.environ.get("PROFCONCAT_BENCH_FORMATS", "").split()
    formats = [make for make in random_jobs.FORMATS if not wanted or make.__name__ in wanted]
    large_ratios = []
    for count in (SMALL_STACKS, LARGE_STACKS):
        is_large = count == LARGE_STACKS
        kinds = [random_jobs.random_stacks(seed, kind, count) for kind in range(random_jobs.KINDS)]
        for make in formats:
            dumps = [make(stacks) for stacks in kinds]
            ranks = min(max(LARGE_BYTES // len(dumps[0]), FEWEST_RANKS), MOST_RANKS)
            ranks = ranks if is_large else SMALL_RANKS
            job = random_jobs.write_job(work / f"{make.__name__}-{count}", dumps, ranks)
            title = f"{make.__name__}, {ranks} ranks of {count:,} stacks"
            ratios = measure(title, job, is_large)
            large_ratios += ratios if is_large else []
    above = sorted((entry for entry in large_ratios if entry[0] > MOST), reverse=True)
    figure = f"{len(above)} of {len(large_ratios)}"
    report(f"on large jobs, calls above {MOST} x the plain merge", figure, "none", not above)
    for _, description in above[:20]:
        report("among the worst", description)
