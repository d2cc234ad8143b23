"""Folding the text of `perf script` beside inferno's collapser, and memory on a longer file."""

import gzip

from harness import BINARY, compare, least_peak, report, speedup, tool

SIZE = 100_000_000


def benchmark(work, corpus):
    texts = [path.read_bytes() for path in sorted((corpus / "perf").glob("rank*"))]
    texts += [
        gzip.decompress(path.read_bytes()) for path in sorted(corpus.glob("perf/dwarf/rank*"))
    ]
    text = b"".join(texts)
    size = (work / "long").write_bytes(text * (SIZE // len(text)))
    (work / "short").write_bytes(text * (SIZE // len(text) // 10))
    long, short = ([BINARY, work / name, "-o", work / "out.folded"] for name in ("long", "short"))
    ours, peer = compare(long, [tool("inferno-collapse-perf"), work / "long"])
    speedup(f"perf script, {size / 1e6:.0f} MB", ours, "inferno-collapse-perf", peer, 2)
    once, tenfold = least_peak(short), least_peak(long)
    figure = f"{tenfold:.1f} MB against {once:.1f} MB"
    report("perf script, ten times as long", figure, "no growth", tenfold <= once * 1.1)
