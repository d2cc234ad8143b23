"""Simulates jobs whose ranks meet at a barrier, and writes the dumps that a writer would."""

import gzip
import random
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pcprof

NANOSECONDS = 10**9
WIDTH = NANOSECONDS // 10
LEVEL = 8
START = 1_700_000_000 * NANOSECONDS
PERIOD = NANOSECONDS // 100
METRICS = ["time", "calls", "blocked", "cpu", "ready"]
LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"
FILES = dict.fromkeys(["usleep", "nanosleep", "read", "pread", "poll"], LIBC) | {
    "MPI_Barrier": "",
    "GOMP_parallel": "/usr/lib/libgomp.so.1",
    "gomp_thread_start": "/usr/lib/libgomp.so.1",
    "progress": "/usr/lib/libpmix.so.2",
}
MAIN, WORKER = 1, 2

Segment = tuple[str, str, float]  # a call path, "cpu" or "blocked", and seconds


@dataclass
class Thread:
    process: int = 100
    thread: int = 100
    flags: int = MAIN
    now: int = START
    cells: Counter = field(default_factory=Counter)  # by interval, clock and path

    def spend(self, path: str, clock: str, seconds: float, with_core: float = 1) -> None:
        """CPU time takes longer for a thread that has only a share of a core."""
        shares = {"cpu": with_core, "ready": 1 - with_core} if clock == "cpu" else {clock: 1}
        end = self.now + round(seconds * NANOSECONDS / shares[clock])
        while self.now < end:
            interval = self.now // WIDTH
            length = min(end, (interval + 1) * WIDTH) - self.now
            for name, share in shares.items():
                self.cells[interval, name, path] += round(length * share)
            self.now += length

    def sample(self, rng: random.Random) -> None:
        """Divides each interval by ten samples, as a sampler that knows no clocks would."""
        intervals: dict[int, dict] = {}
        for key, value in self.cells.items():
            intervals.setdefault(key[0], {})[key] = value
        self.cells = Counter()
        for cells in intervals.values():
            count = round(sum(cells.values()) / PERIOD)
            for key in rng.choices(list(cells), list(cells.values()), k=count):
                self.cells[key] += PERIOD


def simulate(
    ranks: int,
    steps: int,
    segments: Callable[[int, int], Iterable[Segment]],
    wait: tuple[str, str] = ("main;MPI_Barrier", "cpu"),
    with_core: Callable[[int, int], float] = lambda rank, step: 1,
    skew: Callable[[int], float] = lambda rank: 0,
) -> list[list[Thread]]:
    """`segments(rank, step)` is what a rank does before it waits for the others."""
    offsets = [round(skew(rank) * NANOSECONDS) for rank in range(ranks)]
    threads = [Thread(now=START + offset) for offset in offsets]
    for step in range(steps):
        for rank, thread in enumerate(threads):
            share = with_core(rank, step)
            for segment in segments(rank, step):
                thread.spend(*segment, share)
        end = max(thread.now - offset for thread, offset in zip(threads, offsets))
        for thread, offset in zip(threads, offsets):
            thread.spend(*wait, (end + offset - thread.now) / NANOSECONDS + 1e-4)
    return [[thread] for thread in threads]


def unsigned(*numbers: int) -> bytes:
    out = bytearray()
    for number in numbers:
        while number >= 0x80:
            out.append(number & 0x7F | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def signed(*numbers: int) -> bytes:
    return unsigned(*(2 * number if number >= 0 else -2 * number - 1 for number in numbers))


def column(cells: dict[int, int]) -> bytes:
    ids = sorted(cells)
    return b"".join(signed(id - before, cells[id]) for before, id in zip([0, *ids], ids))


def block_of(slices: dict[tuple[int, int, int], Counter]) -> bytes:
    """A key has the unit and the interval plus one, or 0 for none, and the metric."""
    block = []
    for key, cells in sorted(slices.items()):
        ids = sorted(cells)
        gaps = (id - before - 1 for before, id in zip([-1, *ids], ids))
        body = unsigned(len(ids), 0, *gaps, *(cells[id] for id in ids))
        block.append(unsigned(3 * pcprof.NODES, *key, len(body)) + body)
    return b"".join(block)


def body_of(
    threads: list[Thread], booked: dict[str, str] | None = None, actual_period: int = PERIOD
) -> dict:
    """`booked` gives the ancestor to which a path is booked in the intervals."""
    threads = sorted(threads, key=lambda thread: (thread.process, thread.thread))
    keys = [key for thread in threads for key in thread.cells]
    first, last = min(keys)[0], max(keys)[0]
    shift = ((last - first) // 255).bit_length()
    stacks = {tuple(path.split(";")) for _, _, path in keys}
    paths = sorted({stack[:depth] for stack in stacks for depth in range(len(stack) + 1)})
    nodes = {";".join(path): node for node, path in enumerate(paths)}
    slices: dict[tuple[int, int, int], Counter] = {}
    for unit, thread in enumerate(threads, 1):
        for (interval, clock, path), value in thread.cells.items():
            timed = (interval >> shift) - (first >> shift) + 1
            for metric in (0, METRICS.index(clock)) if value else ():
                for key in (0, 0, metric), (unit, 0, metric), (unit, timed, metric):
                    node = nodes[(booked or {}).get(path, path) if key[1] else path]
                    slices.setdefault(key, Counter())[node] += value
    names = sorted({path[-1] for path in paths[1:]})
    files = [FILES.get(name, "/home/me/app.c") for name in names]
    strings = list(
        dict.fromkeys(
            ["", "seconds", "count", "start", "period", "actual_period", *METRICS, *names, *files]
        )
    )
    at = strings.index
    file_ids = [at(file) for file in files]
    trees = [{0: 0, **slices.get((0, 0, metric), {})} for metric in range(len(METRICS))]
    trees = [{node: value * 10**9 for node, value in tree.items()} for tree in trees]
    trees[1] = {}
    facts = {0: first * WIDTH * 10**9, 1: PERIOD * 10**9, 2: actual_period * 10**9}
    row = {"rank": 0, "state": 0, "host": 0, "job": 0, "files": 1, "detail": pcprof.SELF}
    row["totals"] = b"".join(
        unsigned(m, 0) + signed(sum(t.values())) for m, t in enumerate(trees) if t
    )
    row["facts"] = b"".join(unsigned(0, note) + signed(value) for note, value in facts.items())
    row |= {"series": [], "traits": 0}
    row["units"] = b"".join(signed(t.process, t.thread) + unsigned(0, t.flags, 0) for t in threads)
    row["axis"] = unsigned(LEVEL + shift, first >> shift, (last >> shift) - (first >> shift) + 1)
    row["block"] = block_of(slices)
    body = {"format": "profconcat", "version": 2, "ranks": "0", "summary_size": 0}
    body["strings"] = [text.encode() for text in strings]
    body["metrics"] = b"".join(
        unsigned(at(m), at("count" if m == "calls" else "seconds")) for m in METRICS
    )
    body["frames"] = b"".join(
        signed(file - before, 0) + unsigned(at(name))
        for before, file, name in zip([0, *file_ids], file_ids, names)
    )
    body["edges"] = b""
    body["nodes"] = b"".join(
        unsigned(node - 1 - nodes[";".join(path[:-1])], names.index(path[-1]))
        for node, path in enumerate(paths)
        if path
    )
    body["notes"] = unsigned(0, at("start"), 0, 0, 1, 0, at("period"), 0, 0, 2)
    body["notes"] += unsigned(0, at("actual_period"), 0, 0, 2)
    body["values"] = {"traits": 32, "functions": b"", "edges": b""}
    body["values"] |= {"trees": list(map(column, trees)), "notes": column(facts)}
    body |= {
        "rank_sets": [b""],
        "spreads": [[b"", b""]] * len(METRICS),
        "rows": [row],
        "file_size": 0,
    }
    return body


def dump_of(rank: int, body: dict) -> bytes:
    rows = [body["rows"][0] | {"rank": rank}]
    return gzip.compress(pcprof.pack(body | {"ranks": str(rank), "rows": rows}), 1)


def write(folder: Path, ranks: list[list[Thread]], booked: dict[str, str] | None = None) -> str:
    folder.mkdir(exist_ok=True)
    for rank, threads in enumerate(ranks):
        (folder / f"sim.{rank}").write_bytes(dump_of(rank, body_of(threads, booked)))
    return str(folder / "sim.%d")
