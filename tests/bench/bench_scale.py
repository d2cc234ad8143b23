"""The figures of docs/scale.md: counts and simulated times, so a busy machine gives the same."""

import marshal
import os
import shutil
import sys
from pathlib import Path

from harness import job64

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cluster"))

import dumps
from scale import LAYOUTS, SIMULATOR, count_file_calls, simulate, simulate_serve

SIZES = (1024, 4096)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*headings):
    print()
    row(*headings)
    print("|---" * len(headings) + "|")


def megabytes(size):
    return f"{size / 1e6:.1f} MB"


def simulate_commands(work, name, layout, ranks, contents):
    folder = work / "job"
    word, _ = layout.write(folder, ranks, contents=contents)
    for command in ("merge", "imbalance"):
        cost = simulate(folder, layout, ranks, command, "../out.pcprof", word, on_disk=True)
        sizes = map(megabytes, (cost.bytes, cost.root_heap))
        row(name, command, f"{ranks:,}", cost.rounds, cost.messages, *sizes)
    shutil.rmtree(folder)


def simulate_daemons(work, contents):
    table("ranks", "first sum", "an idle interval", "one changed dump", "rank 0's peak heap")
    for ranks in SIZES:
        cost, _ = simulate_serve(work / "job", LAYOUTS["origins"], ranks, contents, on_disk=True)
        shutil.rmtree(work / "job")
        stages = [f"{s['seconds']:.1f} s, {s['bytes'] / 1e3:,.0f} kB" for s in cost.stages.values()]
        row(f"{ranks:,}", *stages, megabytes(cost.root_heap))


def trace_merges(work):
    table("dumps", "calls for each, by its reader", "and by rank 0", "the same with --remove")
    for name, layout in LAYOUTS.items():
        cells = []
        for options in ([], ["--remove"]):
            few, many = (
                count_file_calls(work / f"{name}{len(options)}-{files}", layout, files, *options)
                for files in (120, 720)
            )
            root, *_, reader = (after - before for before, after in zip(few, many))
            cells += [round(reader / 100), round((root - reader) / 600)]
        row(name, *cells[:2], f"{cells[2]} and {cells[3]}")


def benchmark(work, corpus):
    if not SIMULATOR.exists() or os.geteuid() != 0:
        print("scale is left out: it needs root and PROFCONCAT_CLUSTER=1", file=sys.stderr)
        return
    small = [marshal.dumps(dumps.random_stats(seed, functions=150)) for seed in range(61)]
    large = [path.read_bytes() for path in sorted(job64(work, corpus).glob("prof.*"))]
    table(
        "dumps", "command", "ranks", "rounds", "most messages", "most bytes", "rank 0's peak heap"
    )
    for ranks in SIZES:
        simulate_commands(work, "small", LAYOUTS["origins"], ranks, small)
    for ranks in (64, 512):
        simulate_commands(work, "large", LAYOUTS["shared"], ranks, large)
    simulate_daemons(work, small)
    trace_merges(work)
    print()
