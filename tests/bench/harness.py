"""Times whole processes, with a warm cache, and reports each as a ratio to a peer in the same run.

A benchmark is a module bench_NAME.py with a function `benchmark(work, corpus)`, which gets a
scratch directory and the corpus, and calls `report`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from support import BINARY, MPI_ENV, mpirun, tool, unpack_job64

__all__ = [
    "BINARY",
    "MPI_ENV",
    "compare",
    "job64",
    "least_peak",
    "mpirun",
    "report",
    "speedup",
    "tool",
]


@dataclass
class Timing:
    seconds: float  # the median wall time
    cpu_seconds: float
    megabytes: float  # peak resident memory

    def __str__(self):
        return f"{self.seconds:.3f} s, {self.megabytes:.0f} MB"


def run_once(command, cwd, env, prefix=()):
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in (*prefix, *command)],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = status
        errors.seek(0)
        assert status == 0, (command, errors.read().decode(errors="replace"))
    return seconds, usage.ru_utime + usage.ru_stime


def first_run(command, cwd, env):
    """Through GNU time, since a child of this process would inherit its peak memory."""
    with tempfile.NamedTemporaryFile("r") as kibibytes:
        prefix = ["/usr/bin/time", "-f", "%M", "-o", kibibytes.name]
        return Timing(*run_once(command, cwd, env, prefix), int(kibibytes.read()) * 1024 / 1e6)


def compare(*commands, cwd=None, env=None, budget=3.0, fewest=3, most=41):
    """A Timing for each command. They take turns, so that noise falls on all alike.

    Each runs once to warm the cache and give its memory, then `fewest` to `most` times, as fits in
    about `budget` seconds. A command that takes over a minute is timed by its first run alone, so
    put it after one that reads the same files.
    """
    firsts = [first_run(command, cwd, env) for command in commands]
    runs = [[] for _ in commands]
    for turn in range(fewest):
        for command, first, own in zip(commands, firsts, runs):
            share = (turn + 1) / fewest
            slow = first.seconds > 60
            own.append((first.seconds, first.cpu_seconds) if slow else run_once(command, cwd, env))
            while len(own) < most * share and sum(wall for wall, _ in own) < budget * share:
                own.append(run_once(command, cwd, env))
    return [
        Timing(*map(statistics.median, zip(*own)), first.megabytes)
        for own, first in zip(runs, firsts)
    ]


def least_peak(command):
    """In MB. Where the heap happens to start can add a 2 MB huge page to any one run."""
    return min(first_run(command, None, None).megabytes for _ in range(5))


def report(what, figure, target="", met=None):
    """Prints one row. `met` says whether the target, if there is one, was reached."""
    verdict = "" if met is None else " (met)" if met else " (MISSED)"
    print(f"| {what} | {figure} | {target}{verdict} |", flush=True)


def speedup(what, ours, peer_name, peer, target):
    ratio = peer.seconds / ours.seconds
    figure = f"{ratio:.1f} x the speed of {peer_name} ({ours}; peer {peer})"
    report(what, figure, f"{target} x", ratio >= target)


def job64(work, corpus):
    directory = work / "job64"
    directory.mkdir()
    return unpack_job64(corpus, directory)
