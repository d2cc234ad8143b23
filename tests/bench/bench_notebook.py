"""Reading profiles into Python: tables for pandas, and a large call tree."""

import os
import random
import sys

from harness import BINARY, compare, job64, report, speedup

ENV = {"PYTHONPATH": str(BINARY.parent / "python"), "PROFCONCAT": str(BINARY)}
RANKS, STACKS = 1024, 500_000
TABLE = "import profconcat, sys; profconcat.dataframe(sys.argv[1], by=sys.argv[2])"
TREE = "import profconcat, sys; profconcat.tree(sys.argv[1]).root.children"
OBJECTS = """
import json, os, subprocess, sys, types
command = [os.environ["PROFCONCAT"], "tree", "--json", "--show-all", sys.argv[1]]
output = subprocess.check_output(command)
rows = json.loads(output)["nodes"]
nodes = [types.SimpleNamespace(**row, children=[]) for row in rows]
for node in nodes[1:]:
    nodes[node.parent].children.append(node)
"""


def write_stacks(path):
    rng = random.Random(1)
    stacks = ["main"]
    while len(stacks) < STACKS:
        stacks.append(f"{rng.choice(stacks)};f{rng.randrange(5000)}")
    path.write_text("".join(f"{stack} {rng.randrange(1, 1000)}\n" for stack in stacks))
    return path


def benchmark(work, corpus):
    dumps = job64(work, corpus)
    for rank in range(64, RANKS):
        os.link(dumps / f"prof.{rank % 64}", dumps / f"prof.{rank}")
    for by in ("function", "rank"):
        (table,) = compare([sys.executable, "-c", TABLE, f"{dumps}/prof.%d", by], env=ENV)
        report(f"dataframe by {by}, job64 as {RANKS} ranks", str(table), "3 s", table.seconds < 3)

    stacks = write_stacks(work / "stacks.folded")
    ours, peer = compare(
        *([sys.executable, "-c", code, stacks] for code in (TREE, OBJECTS)), env=ENV
    )
    what = f"profconcat.tree of {STACKS} stacks"
    speedup(what, ours, "an object for each node of tree --json", peer, 5)
    share = ours.megabytes / peer.megabytes
    report(f"{what}: memory", f"{share:.3f} of the peer's", "0.2", share <= 0.2)
