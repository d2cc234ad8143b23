"""The reports over time on 4,096 ranks of 256 intervals, against the plain merge of the dumps."""

import random
from collections import Counter
from pathlib import Path

from harness import BINARY, compare, report

import simulated_jobs  # isort: skip

RANKS, KINDS, INTERVALS, PATHS = 4096, 4, 256, 12


def thread_of(kind: int) -> simulated_jobs.Thread:
    """Each kind of rank is slow for a quarter of the run."""
    rng = random.Random(kind)
    cells: Counter = Counter()
    for index in range(INTERVALS):
        interval = simulated_jobs.START // simulated_jobs.WIDTH + index
        most = simulated_jobs.WIDTH // PATHS // (1 if index * KINDS // INTERVALS == kind else 4)
        work = {f"main;step;f{path}": rng.randrange(most // 2, most) for path in range(PATHS)}
        cells.update({(interval, "cpu", path): value for path, value in work.items()})
        cells[interval, "blocked", "main;MPI_Barrier"] = simulated_jobs.WIDTH - sum(work.values())
    return simulated_jobs.Thread(cells=cells)


def benchmark(work: Path, _corpus: Path) -> None:
    bodies = [simulated_jobs.body_of([thread_of(kind)]) for kind in range(KINDS)]
    for rank in range(RANKS):
        (work / f"prof.{rank}").write_bytes(simulated_jobs.dump_of(rank, bodies[rank % KINDS]))
    inputs = work / "prof.%d"
    names = "timeline", "imbalance"
    merge, *timings = compare(
        [BINARY, inputs, work / "merged.pcprof"], *([BINARY, name, inputs] for name in names)
    )
    for name, timing in zip(names, timings):
        ratio = timing.seconds / merge.seconds
        figure = f"{ratio:.2f} x the time of the merge ({timing}; merge {merge})"
        is_met = ratio <= 2 and timing.megabytes <= 200
        report(f"`{name}`, {RANKS:,} ranks of {INTERVALS} intervals", figure, "2 x, 200 MB", is_met)
