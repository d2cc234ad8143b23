"""Writes text in the layout of `perf script`, and records a program with the real perf."""

import os
from pathlib import Path

import pytest
import support

LIBRARY = "/srv/app"


def sample(
    stack: str,
    period: int = 1000,
    event: str = "cpu-clock",
    time: float = 100.5,
    task: str = "app  4711",
) -> str:
    """`stack` has the functions, the outermost first."""
    frames = [
        f"\t{0x1100 + depth:16x} {name}+0x{depth:x} ({LIBRARY})\n"
        for depth, name in enumerate(stack.split())
    ]
    return f"{task} {time:12.6f}: {period:10} {event}: \n" + "".join(reversed(frames)) + "\n"


def flat_sample(name: str, period: int = 1000, time: float = 100.5) -> str:
    place = f"{0x7F85CE6BC0C0:16x} {name}+0x1f ({LIBRARY})"
    return f"{'app':>16}  4711 {time:12.6f}: {period:10} cpu-clock:  {place}\n"


def record(data: Path, options: str, *program: object) -> Path:
    """Without perf's cache of programs, which it would keep in the home directory."""
    perf = [support.tool("perf"), "record", "--quiet", "--no-buildid-cache", "--no-bpf-event"]
    # With --show-round-events perf does not sort its CPUs' buffers, and then misnames samples.
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    done = support.execute([*pinned, *perf, "-o", data, *options.split(), *program], status=None)
    if done.returncode and "perf_event_paranoid" in done.stderr:
        pytest.skip("the kernel does not let this user run perf")
    assert done.returncode == 0, done.stderr
    return data


def script(data: Path, *options: str) -> str:
    return support.execute([support.tool("perf"), "script", "-i", data, *options]).stdout
