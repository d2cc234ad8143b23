"""The functions of a job's callgrind files beside callgrind_annotate, which reads one at a time."""

import gzip

from harness import BINARY, compare, speedup, tool


def benchmark(work, corpus):
    annotate = f'for file; do "{tool("callgrind_annotate")}" --auto=no "$file"; done'
    for name, what in {".": "one event", "instr-cache": "nine events by instruction"}.items():
        packed = sorted((corpus / "callgrind" / name).glob("*.gz"))
        paths = [work / path.stem for path in packed]
        size = sum(
            path.write_bytes(gzip.decompress(source.read_bytes()))
            for path, source in zip(paths, packed, strict=True)
        )
        ours, peer = compare([BINARY, "top", *paths], ["sh", "-ec", annotate, "sh", *paths])
        title = f"callgrind, {len(paths)} ranks, {what}, {size / 1e6:.0f} MB"
        speedup(title, ours, "callgrind_annotate", peer, 50)
