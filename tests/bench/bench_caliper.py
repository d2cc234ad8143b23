"""Merging Caliper's profiles of many ranks, beside a cali-query on PATH. Caliper has no package."""

import random
import shutil

from harness import BINARY, compare, report, speedup

# isort: split
from caliper_files import File

FILES, PATHS, DISTINCT = 256, 5000, 8
QUERY = "select path,sum(sum#sum#time.duration),sum(sum#rc.count) group by path format cali"


def profile(seed):
    """The same tree on every rank, with values of its own."""
    shape, values = random.Random(1), random.Random(seed)
    file, paths = File(FILES), ["main"]
    for slot in range(PATHS):
        time = f"{values.lognormvariate(-6, 2):.6g}"
        file.add(paths[-1], time=time, calls=values.randint(1, 999), slot=slot)
        paths.append(f"{shape.choice(paths)} region_{slot}")
    return file.data()


def benchmark(work, corpus):
    profiles = [profile(seed) for seed in range(DISTINCT)]
    paths = [work / f"rank{rank}.cali" for rank in range(FILES)]
    size = sum(path.write_bytes(profiles[rank % DISTINCT]) for rank, path in enumerate(paths))
    title = f"Caliper, {FILES} files of {PATHS:,} paths, {size / 1e6:.0f} MB"
    ours = [BINARY, work / "rank%d.cali", "-o", work / "out.folded"]
    if peer := shutil.which("cali-query"):
        timings = compare(ours, [peer, "-q", QUERY, "-o", work / "out.cali", *paths])
        speedup(title, timings[0], "cali-query", timings[1], 8)
    else:
        report(title, f"{compare(ours)[0]}; no ratio, since cali-query is not on PATH", "8 x")
