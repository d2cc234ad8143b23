"""Writes the same random job in every input format."""

import json
import marshal
import os
import random
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import harness  # noqa: F401 (it finds the modules below)

# isort: split
import caliper_files
import call_trees
import callgrind_files
import chrome_traces
import memray_captures
import perf_scripts
import pprof_messages
import sessions
import simulated_jobs
import tachyon_files
import vmprof_dumps

Stacks = Counter[tuple[str, ...]]  # samples of 1 ms
KINDS = 4  # of rank; the other ranks repeat them


def random_stacks(seed: int, kind: int, count: int) -> Stacks:
    """Walks through a call graph that all kinds of rank share, and in which few calls are hot."""
    shape, rng = random.Random(seed), random.Random(seed * KINDS + kind)
    names = ["main", *(f"{shape.choice(['solve', 'pack', 'read'])}_{n}" for n in range(count))]
    callees = {name: shape.choices(names[1:], k=4) for name in names}
    stacks: Stacks = Counter()
    while len(stacks) < count:
        stack = ["main"]
        for pick in rng.choices(range(4), [75, 15, 7, 3], k=rng.randint(3, 20)):
            stack.append(callees[stack[-1]][pick])
        stacks[tuple(stack)] += min(int(rng.paretovariate(1.5)), 50)
    return stacks


def line_of(name: str) -> int:
    return int(name.partition("_")[2] or 0) + 1


def with_lines(stack: tuple[str, ...]) -> str:
    return " ".join(f"{name}:{line_of(name)}" for name in stack)


def numbered(stacks: Stacks) -> dict[str, int]:
    return {name: n for n, name in enumerate(sorted({name for stack in stacks for name in stack}))}


def function_stats(stacks: Stacks) -> dict:
    seconds = {";".join(stack): count / 1000 for stack, count in stacks.items()}
    return call_trees.stats_of(seconds, lambda name: ("app.py", line_of(name), name))


def pstats(stacks: Stacks) -> bytes:
    return marshal.dumps(function_stats(stacks))


def callgrind(stacks: Stacks) -> bytes:
    own: dict[str, list[str]] = {}
    stats = function_stats(stacks)
    for (_, line, name), row in stats.items():
        own[name] = [f"fn={name}", f"{line} {round(row[2] * 1e6)}"]
    for (_, line, name), row in stats.items():
        for (_, site, caller), edge in row[4].items():
            cost = round(edge[3] * 1e6)
            own[caller] += [f"cfn={name}", f"calls={edge[0]} {line}", f"{site} {cost}"]
    total = sum(stacks.values()) * 1000
    lines = [line for function in own.values() for line in function]
    return "\n".join([callgrind_files.HEADER, "events: Ir", *lines, f"totals: {total}\n"]).encode()


def folded(stacks: Stacks) -> bytes:
    def text(stack: tuple[str, ...]) -> str:
        return ";".join(f"{name} (app.py:{line_of(name)})" for name in stack)

    return "".join(f"{text(stack)} {count}\n" for stack, count in stacks.items()).encode()


def pprof(stacks: Stacks) -> bytes:
    message = pprof_messages.Message("samples/count", "cpu/nanoseconds")
    for stack, count in stacks.items():
        message.sample(with_lines(stack), count, count * 10**6)
    return bytes(message)


def speedscope(stacks: Stacks) -> bytes:
    ids = numbered(stacks)
    frames = [{"name": name, "file": "app.py", "line": line_of(name)} for name in ids]
    profile = {"type": "sampled", "unit": "milliseconds", "weights": list(stacks.values())}
    profile["samples"] = [[ids[name] for name in stack] for stack in stacks]
    return json.dumps({"shared": {"frames": frames}, "profiles": [profile]}).encode()


def pyinstrument(stacks: Stacks) -> bytes:
    records = [
        [[sessions.frame(name, line=line_of(name)) for name in stack], count / 1000]
        for stack, count in stacks.items()
    ]
    return json.dumps(sessions.session(records)).encode()


def vmprof(stacks: Stacks) -> bytes:
    codes = {name: 16 * (n + 1) for name, n in numbered(stacks).items()}
    names = {code: f"py:{name}:{line_of(name)}:app.py" for name, code in codes.items()}
    return vmprof_dumps.Dump().of([list(map(codes.get, s)) for s in stacks.elements()], names)


def tachyon(stacks: Stacks) -> bytes:
    file = tachyon_files.File()
    for stack, count in stacks.items():
        file.add(with_lines(stack))
        if count > 1:
            file.repeat(count - 1)
    return file.data()


def perf(stacks: Stacks) -> bytes:
    samples = [
        perf_scripts.sample(" ".join(stack), count * 10**6, time=100 + n / 500)
        for n, (stack, count) in enumerate(stacks.items())
    ]
    return "".join(samples).encode()


def caliper(stacks: Stacks) -> bytes:
    file = caliper_files.File(size=0)
    for stack, count in stacks.items():
        file.add(" ".join(stack), time=count / 1000, calls=count)
    return file.data()


def chrome(stacks: Stacks) -> bytes:
    spans: dict[tuple[str, ...], list[int]] = {}
    now = 0
    for stack, count in sorted(stacks.items()):
        for depth in range(1, len(stack) + 1):
            now += stack[:depth] not in spans
            spans.setdefault(stack[:depth], [now, now])
        now += count * 1000
        for depth in range(1, len(stack) + 1):
            spans[stack[:depth]][1] = now
    events = [chrome_traces.call(path[-1], ts, end - ts) for path, (ts, end) in spans.items()]
    return chrome_traces.trace(*events).encode()


def memray(stacks: Stacks) -> bytes:
    capture = memray_captures.Capture()
    codes = {name: capture.code(name, line=line_of(name)) for name in numbered(stacks)}
    for n, (stack, count) in enumerate(stacks.items(), 1):
        for name in stack:
            capture.push(codes[name])
        capture.event(memray_captures.MALLOC, n << 16, count << 10)
        capture.event(memray_captures.MALLOC, 8, 64)
        capture.event(memray_captures.FREE, 8)
        capture.sample(n << 12, n)
        for _ in stack:
            capture.pop()
    return bytes(capture.data) + b"\1"


def pcprof(stacks: Stacks) -> bytes:
    """With intervals, as a writer's dump has them."""
    thread = simulated_jobs.Thread()
    for stack, count in stacks.items():
        thread.spend(";".join(stack), "blocked" if "read" in stack[-1] else "cpu", count / 100)
    return simulated_jobs.dump_of(0, simulated_jobs.body_of([thread]))


Format = Callable[[Stacks], bytes]
FORMATS: list[Format] = [pstats, pcprof, folded, pprof, speedscope, pyinstrument, vmprof, memray]
FORMATS += [chrome, perf, tachyon, callgrind, caliper]


def write_job(folder: Path, dumps: list[bytes], ranks: int) -> Path:
    """Returns the job's pattern."""
    folder.mkdir()
    for rank in range(ranks):
        if rank < len(dumps):
            (folder / f"prof.{rank}").write_bytes(dumps[rank])
        else:
            os.link(folder / f"prof.{rank % len(dumps)}", folder / f"prof.{rank}")
    return folder / "prof.%d"
