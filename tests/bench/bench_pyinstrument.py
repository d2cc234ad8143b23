"""Merging pyinstrument sessions, beside Session.load and Session.combine."""

import json
import sys

from harness import BINARY, compare, least_peak, report, speedup

RANKS = 256
PEER = """
import functools, glob, sys
from pyinstrument.session import Session
functools.reduce(Session.combine, map(Session.load, glob.glob(sys.argv[1] + "/*")))
"""


def write_job(directory, corpus, ranks, repeats):
    """The corpus's four recorded ranks in turn, each with its records `repeats` times over."""
    texts = []
    for path in sorted((corpus / "pyinstrument").glob("rank?.pyisession")):
        session = json.loads(path.read_text())
        session["frame_records"] *= repeats
        texts.append(json.dumps(session))
    directory.mkdir()
    return sum(
        (directory / f"{rank}.pyisession").write_text(texts[rank % len(texts)])
        for rank in range(ranks)
    )


def merge(directory):
    return [BINARY, f"{directory}/%d.pyisession", "-o", f"{directory}.pyisession"]


def benchmark(work, corpus):
    size = write_job(work / "job", corpus, RANKS, 1)
    ours, peer = compare(merge(work / "job"), [sys.executable, "-c", PEER, work / "job"])
    what = f"pyinstrument, {RANKS} sessions, {size / 1e6:.0f} MB"
    speedup(what, ours, "Session.load and combine", peer, 4)
    share = ours.megabytes / peer.megabytes
    report(f"{what}: memory", f"{share:.3f} of the peer's", "0.1", share <= 0.1)

    write_job(work / "once", corpus, RANKS // 8, 1)
    write_job(work / "tenfold", corpus, RANKS // 8, 10)
    once, tenfold = least_peak(merge(work / "once")), least_peak(merge(work / "tenfold"))
    report(
        "pyinstrument, the same stacks ten times over",
        f"{tenfold:.1f} MB against {once:.1f} MB",
        "no growth",
        tenfold <= once * 1.1,
    )
