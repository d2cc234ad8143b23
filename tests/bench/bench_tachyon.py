"""Folding a recording of Python's profiling.sampling beside its own `replay`."""

from harness import BINARY, compare, speedup
from pythons import interpreter
from support import execute


def benchmark(work, corpus):
    sampling = [interpreter("3.15"), "-m", "profiling.sampling"]
    program = [corpus / "tachyon" / "source" / "wordstats.py", "1000000"]
    record = ["run", "--binary", "-r", "20khz", "-o", "in.bin", *program]
    execute([*sampling, *record], cwd=work, env={"OMPI_COMM_WORLD_RANK": "0"})
    total = [BINARY, "total", "--metric", "samples", work / "in.bin"]
    samples = int(execute(total).stdout)
    ours, peer = compare(
        [BINARY, "in.bin", "-o", "ours.folded"],
        [*sampling, "replay", "--collapsed", "-o", "peer.txt", "in.bin"],
        cwd=work,
    )
    speedup(f"profiling.sampling, {samples:,} samples", ours, "its replay", peer, 20)
