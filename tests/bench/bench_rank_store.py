"""Exact answers about each rank, beside the plain merge of the same files.

Large ranks are job64's dumps, linked many times. Small ones have 100 functions.
"""

import json
import marshal
import os
import subprocess
import time
from pathlib import Path

from harness import BINARY, MPI_ENV, compare, job64, mpirun, report

import dumps  # isort: skip

SMALL = 100_000


def link(folder, originals, count):
    folder.mkdir()
    for rank in range(count):
        os.link(originals[rank % len(originals)], folder / f"prof.{rank}")
    return folder / "prof.%d"


def beside_plain(work, inputs, name, rows, **options):
    """Each row is a label, the command's words, a ratio or None, and megabytes."""
    commands = [[BINARY, *words, inputs] for _, words, *_ in rows]
    plain, *timings = compare([BINARY, "-o", "plain.prof", inputs], *commands, cwd=work, **options)
    for (label, _, most, megabytes), timing in zip(rows, timings):
        ratio = timing.seconds / plain.seconds
        target = (f"{most} x, " if most else "") + f"{megabytes} MB"
        met = timing.megabytes <= megabytes and ratio <= (most or ratio)
        report(f"{label}, {name}", f"{ratio:.2f} x the plain merge ({timing})", target, met)


def file_size(path, name, most):
    megabytes = path.stat().st_size / 1e6
    report(f"the size of {name}", f"{megabytes:.1f} MB", f"{most} MB", megabytes <= most)


def peak_of_daemon(work, words, use):
    """Starts `serve`, calls `use` with the options that reach it, and gives its peak in MB."""
    connection = work / "connection"
    reach = ["--connection-file", connection]
    with subprocess.Popen([BINARY, "serve", *reach, *words], stdout=subprocess.DEVNULL) as daemon:
        try:
            while not connection.exists():
                assert daemon.poll() is None
                time.sleep(0.05)
            use(reach)
            status = Path(f"/proc/{daemon.pid}/status").read_text()
        finally:
            daemon.terminate()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def quietly(*words):
    return subprocess.run([BINARY, *words], check=True, capture_output=True).stdout


def serve(work, inputs, name, most):
    def ask(reach):
        count = len(os.listdir(inputs.parent))
        while json.loads(quietly("query", *reach, "totals", "--json"))["ranks"] < count:
            time.sleep(0.5)
        quietly("query", *reach, "imbalance")

    peak = peak_of_daemon(work, [inputs], ask)
    report(f"`serve` and `imbalance`, {name}", f"{peak:.0f} MB", f"{most} MB", peak <= most)


def serve_store(work, dump):
    def push(reach):
        for run in range(400):
            quietly("push", *reach, "--run", f"run{run}", dump)

    peak = peak_of_daemon(work, ["--store", work / "store"], push)
    report("`serve --store`, 400 runs of one large dump", f"{peak:.0f} MB", "300 MB", peak <= 300)


def large(work, originals):
    inputs = link(work / "1024", originals, 1024)
    rows = [
        ("`imbalance`", ["imbalance"], 1.5, 64),
        ("`ranks`", ["ranks"], 1.5, 64),
        ("to `.pcprof`", ["-o", "1024.pcprof"], 2, 80),
        ("to `.html`", ["-o", "1024.html"], 2.5, 128),
        ("`--per-rank all`", ["--per-rank", "all", "-o", "all.pcprof"], 6, 200),
    ]
    beside_plain(work, inputs, "1,024 large", rows)
    file_size(work / "1024.pcprof", "that `.pcprof` file", 25)
    file_size(work / "all.pcprof", "that with `--per-rank all`", 150)
    serve(work, inputs, "1,024 large", 250)

    for count, megabytes in [(16384, 160), (4096, 128)]:
        inputs = link(work / str(count), originals, count)
        rows = [("`imbalance`", ["imbalance"], None, megabytes)]
        beside_plain(work, inputs, f"{count:,} large", rows, fewest=1)
    serve(work, inputs, "4,096 large", 400)
    quietly(inputs, "-o", work / "4096.pcprof")
    quietly(originals[0].with_name("prof.%d"), "-o", work / "64.pcprof")
    many, few = compare(*([BINARY, "top", work / f"{count}.pcprof"] for count in (4096, 64)))
    ratio = many.seconds / few.seconds
    figure = f"{ratio:.2f} x the time on one of 64 ({many})"
    report("`top` on a `.pcprof` file of 4,096 large", figure, "1.5 x", ratio <= 1.5)
    serve_store(work, originals[0])


def small(work):
    originals = [work / f"small.{seed}" for seed in range(61)]
    for seed, path in enumerate(originals):
        path.write_bytes(marshal.dumps(dumps.random_stats(seed, functions=150)))
    inputs = link(work / "small", originals, SMALL)
    rows = [
        ("`imbalance`", ["imbalance"], None, 200),
        ("to `.pcprof`", ["-o", "small.pcprof"], None, 200),
        ("to `.html`", ["-o", "small.html"], None, 200),
    ]
    beside_plain(work, inputs, f"{SMALL:,} small", rows, fewest=1)
    command = [*mpirun(4), BINARY, inputs, "-o", "team.pcprof"]
    (team,) = compare(command, cwd=work, env=MPI_ENV, fewest=1)
    assert (work / "team.pcprof").read_bytes() == (work / "small.pcprof").read_bytes()
    what = f"to `.pcprof` by 4 processes, {SMALL:,} small"
    report(what, f"{team}, in the largest process", "200 MB", team.megabytes <= 200)
    serve(work, inputs, f"{SMALL:,} small", 400)


def benchmark(work, corpus):
    large(work, sorted(job64(work, corpus).glob("prof.*")))
    small(work)
