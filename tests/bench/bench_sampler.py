"""What `profconcat run` and libprofconcat cost a program."""

import os
import statistics
from concurrent.futures import ThreadPoolExecutor

from harness import BINARY, MPI_ENV, compare, mpirun, report, run_once, tool

# isort: split
from native import SOURCES, WITH_REGIONS, compile_into
from support import execute

ROUNDS = 3


def report_overhead(what, command, work):
    """A virtual machine's speed drifts by more than 1% from one run to the next. So the program
    runs with and without the sampler at once, on one core, where the two take turns every few
    milliseconds. The CPU times are of the whole processes: start, all threads and dumps."""
    pinned = [tool("taskset"), "-c", max(os.sched_getaffinity(0))]

    def cpu_seconds(prefix):
        return run_once(command, work, MPI_ENV, [*pinned, *prefix])[1]

    with ThreadPoolExecutor(2) as pool:
        rounds = [tuple(pool.map(cpu_seconds, [[], [BINARY, "run"]])) for _ in range(ROUNDS)]
    shares = sorted(100 * (ours / plain - 1) for plain, ours in rounds)
    share = statistics.median(shares)
    figure = (
        f"{share:+.2f}% CPU time of {rounds[0][0]:.1f} s, start and dumps included "
        f"({ROUNDS} rounds: {shares[0]:+.2f}% to {shares[-1]:+.2f}%)"
    )
    report(f"the sampler at 100 Hz, {what}", figure, "at most 1%", share <= 1)


def report_day(work):
    """The intervals double again and again, so each half of the day is judged by its highest."""
    day = compile_into(work / "day", "mpicc", "day.c", "-rdynamic", *WITH_REGIONS)
    folder = work / "a day"
    folder.mkdir()
    command = [*mpirun(1), BINARY, "run", "--every", "0", day, 480]
    lines = execute(command, cwd=folder, env=MPI_ENV).stdout.splitlines()
    steps = [[float(word) for word in line.split()] for line in lines]
    for column, what, unit, scale in (1, "memory", "MB", 1e6), (2, "dump", "kB", 1e3):
        first = max(step[column] for step in steps if step[0] <= 12) / scale
        last = max(step[column] for step in steps if step[0] > 12) / scale
        figure = f"{first:.1f} {unit} in the first half, {last:.1f} {unit} in the second"
        what = f"a rank's {what} over a simulated day of 480 dumps and threads, 512 call paths"
        report(what, figure, "flat, within 10%", last <= 1.1 * first)


def benchmark(work, corpus):
    program = compile_into(work / "costs", "mpicc", "costs.c", *WITH_REGIONS)
    sampled = [BINARY, "run", "--", program]

    report_overhead("25 changing frames", [program, "deep"], work)
    lammps = [tool("lmp"), "-in", SOURCES / "melt.lammps", "-log", "none", "-var", "steps"]
    for steps in 1000, 3000:  # the start and the first dump weigh less in the longer run
        report_overhead(f"{steps:,} steps of LAMMPS", [*lammps, steps], work)
    report_day(work)

    plain, ours = compare([program, "nothing"], [*sampled, "nothing"], cwd=work, budget=0.5)
    figure = f"{1000 * (ours.seconds - plain.seconds):.1f} ms ({ours}; without {plain})"
    report("`run` on a program that does nothing", figure)

    def nanoseconds(*command):
        return map(float, execute(command, cwd=work, env=MPI_ENV).stdout.split())

    def beside(own, clocks):
        return f"{own:.0f} ns, {own / clocks:.2f} x two clock_gettime calls ({clocks:.0f} ns)"

    for how, command in ("alone", [program]), ("under `run`", sampled):
        region, counter, clocks = nanoseconds(*command, "regions")
        report(f"a region, {how}", beside(region, clocks), "under 100 ns", region < 100)
    report("adding to a counter", beside(counter, clocks))
    wrapped, bare = nanoseconds(*mpirun(1), *sampled, "calls")
    report("measuring an MPI call", beside(wrapped - bare, clocks))
