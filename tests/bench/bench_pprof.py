"""Merging Go CPU profiles beside `go tool pprof -proto`, and memory on repeated stacks."""

import gzip
import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness import BINARY, compare, least_peak, report, speedup, tool
from support import ROOT

FILES = 1024
RECORDED = 32
SAMPLE_FIELD = 2


def record(work):
    """The CPU profiles of RECORDED runs of a Go program."""
    source = ROOT / "tests" / "programs" / "indexer.go"
    subprocess.run([tool("go"), "build", "-o", "indexer", source], cwd=work, check=True)

    def run(rank):
        subprocess.run(["./indexer", str(rank), "1000"], cwd=work, check=True, capture_output=True)
        return (work / f"cpu.{rank}.pb.gz").read_bytes()

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(run, range(RECORDED)))


def take_varint(data, at):
    value = shift = 0
    while data[at] & 128:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def sample_fields(message):
    at = 0
    while at < len(message):
        start = at
        key, at = take_varint(message, at)
        value, at = take_varint(message, at)
        at += value if key & 7 else 0
        if key >> 3 == SAMPLE_FIELD:
            yield message[start:at]


def report_growth(work, name, head, stacks):
    """Reads 10 MB of `stacks`, over and over in one file, and then ten times as much."""
    commands = []
    for factor in (1, 10):
        path = work / f"{name}.{factor}"
        path.write_bytes(head + stacks * (10_000_000 // len(stacks) * factor))
        commands.append([BINARY, path, "--format", name, "-o", work / "out"])
    once, tenfold = map(least_peak, commands)
    report(
        f"{name}, the same stacks ten times over",
        f"{tenfold:.1f} MB against {once:.1f} MB",
        "no growth",
        tenfold <= once * 1.1,
    )


def benchmark(work, corpus):
    profiles = record(work)
    (work / "job").mkdir()
    paths = [work / "job" / f"{rank}.pb.gz" for rank in range(FILES)]
    size = sum(path.write_bytes(profiles[rank % RECORDED]) for rank, path in enumerate(paths))
    ours, peer = compare(
        [BINARY, work / "job" / "%d.pb.gz", "-o", work / "ours.pb.gz"],
        [tool("go"), "tool", "pprof", "-symbolize=none", "-proto", "-output=peer.pb.gz", *paths],
        cwd=work,
    )
    speedup(f"pprof, {FILES} files, {size / 1e6:.0f} MB", ours, "go tool pprof -proto", peer, 10)

    message = gzip.decompress(profiles[0])
    report_growth(work, "pprof", message, b"".join(sample_fields(message)))
    subprocess.run([BINARY, "-q", paths[0], "-o", work / "one.folded"], check=True)
    report_growth(work, "folded", b"", (work / "one.folded").read_bytes())
