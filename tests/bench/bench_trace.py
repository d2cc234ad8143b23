"""The trace engine against cProfile, over a simulated day, and in a job that is all barriers."""

import json
import statistics
import sys

from harness import MPI_ENV, compare, mpirun, report
from pythons import ENV, VERSIONS
from support import DEPS, ROOT, execute

CALLS = """
import ast, difflib, inspect

def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

def builtins(count):
    items = []
    for number in range(count):
        items.append(abs(number))
        items.pop()

fibonacci(28)
builtins(300_000)
tree = ast.parse(inspect.getsource(difflib))
for _ in range(10):
    ast.unparse(tree)
"""

# Dumps begin on whole seconds. So the halves of each second compare a job that dumps with one
# that does not, under the same noise. The imports give the dumps a real program's size.
BARRIERS = """
import argparse, asyncio, collections, decimal, email.parser, json, logging, time, unittest
from mpi4py import MPI

comm = MPI.COMM_WORLD
first = comm.bcast(int(time.time()) + 3)
halves = collections.Counter()
while comm.bcast(time.time() < first + 12):
    for _ in range(20):
        comm.Barrier()
        halves[int(time.time() * 2) - 2 * first] += 1
if comm.rank == 0:
    print(json.dumps([[halves[half], halves[half + 1]] for half in range(0, 24, 2)]))
"""
DEFAULT_PERIOD = 30

# Under fast_clock.c. It takes new call paths and starts threads for as long as it runs.
DAY = """
import random, sys, threading, time

def left(depth):
    return depth and random.choice([left, right])(depth - 1)

def right(depth):
    return depth and random.choice([left, right])(depth - 1)

end = time.monotonic() + float(sys.argv[1]) * 3600
while time.monotonic() < end:
    thread = threading.Thread(target=left, args=[40])
    thread.start()
    for _ in range(20):
        left(40)
    thread.join()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def against_cprofile(work, version, python):
    plain, ours, peer = compare(
        [python, "calls.py"],
        [python, "-m", "profconcat", "calls.py"],
        [python, "-m", "cProfile", "-o", "peer.prof", "calls.py"],
        cwd=work,
        env=ENV,
    )
    ratio = ours.seconds / peer.seconds
    figure = f"{ratio:.2f} x the time of cProfile ({ours}; peer {peer}; unprofiled {plain})"
    report(f"`trace` on a call-heavy program, Python {version}", figure, "at most 1 x", ratio <= 1)


def periodic_dumps(work):
    command = [*mpirun(16), sys.executable, "-m", "profconcat", "--every=1", "barriers.py"]
    seconds = json.loads(execute(command, cwd=work, env={**MPI_ENV, **ENV}).stdout)
    lost = statistics.median(0.5 * (1 - dumping / quiet) for dumping, quiet in seconds)
    share = lost / DEFAULT_PERIOD
    size = (work / "prof.0").stat().st_size
    figure = f"{share:.2%} (the job loses {lost * 1000:.0f} ms to 16 dumps of {size // 1000} kB)"
    report("a dump every 30 s in a 16-rank barrier loop", figure, "under 1%", share < 0.01)


def simulated_day(work):
    (work / "day.py").write_text(DAY)
    source = ROOT / "tests/programs/fast_clock.c"
    execute(["cc", "-O2", "-shared", "-fPIC", source, "-o", "fast_clock.so"], cwd=work)
    figures = []
    for hours in 3, 24:
        options = ["--every=0", f"--output=hours{hours}"]
        command = [sys.executable, "-m", "profconcat", *options, "day.py", str(hours)]
        done = execute(command, cwd=work, env={**ENV, "LD_PRELOAD": str(work / "fast_clock.so")})
        figures.append((int(done.stdout) / 1024, (work / f"hours{hours}.0").stat().st_size / 2**20))
    (memory, size), (late_memory, late_size) = figures
    figure = (
        f"{late_memory:.0f} MiB and a dump of {late_size:.1f} MiB"
        f" (after 3 hours {memory:.0f} and {size:.1f} MiB)"
    )
    # The tree is between half full and full, and there are 128 to 256 intervals.
    is_flat = late_memory < 1.25 * memory and late_size < 2 * size
    report("`trace` after a simulated day of new paths and threads", figure, "flat", is_flat)


def benchmark(work, corpus):
    (work / "calls.py").write_text(CALLS)
    (work / "barriers.py").write_text(BARRIERS)
    for version in VERSIONS:
        python = DEPS / "pythons" / f"python{version}"
        if python.exists():
            against_cprofile(work, version, python)
    simulated_day(work)
    periodic_dumps(work)
