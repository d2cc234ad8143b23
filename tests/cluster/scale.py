"""Measures what a merge costs as it grows: under SimGrid, and with strace on the real command."""

import json
import marshal
import re
from dataclasses import dataclass

import dumps
from support import BINARY, MPI_ENV, SHELL_RANK, execute, mpirun

SIMULATOR = BINARY.with_name("tests") / "cluster" / "simulation"
PER_NODE = 16
SETTINGS = [
    "smpi/privatization:no",
    "smpi/simulate-computation:no",
    "contexts/stack-size:512",
    "smpi/iprobe:0",
    "smpi/grow-injected-times:no",
    "network/model:CM02",
    "network/crosstraffic:0",
]
# SimGrid insists on this name, but fetches nothing.
DOCTYPE = '<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">'
HEAD = f'<?xml version="1.0"?>{DOCTYPE}<platform version="4.1">'


def signature(rank, ranks):
    facts = f"job=7 size={ranks} rank={rank} host=n{rank // PER_NODE} pid=1 start=1 seconds=1"
    return f"\n#profconcat/1 {facts} final=1\n".encode()


@dataclass
class Layout:
    """Where a job's dumps are, as seen from a node's own directory."""

    pattern: str
    cyclic: bool = False  # neighbouring ranks are on different nodes
    listed: bool = False  # the inputs are an @list and not the pattern
    signed: bool = False  # the dumps have origins, as those of profconcat's writers do

    def node(self, rank, ranks, per_node):
        return f"n{rank % (ranks // per_node) if self.cyclic else rank // per_node}"

    @property
    def is_shared(self):
        return self.pattern.startswith("../")

    def write(self, folder, ranks, per_node=PER_NODE, files=None, contents=None):
        """Returns the input's word, and the dumps by rank. They take turns at `contents`."""
        contents = contents or [marshal.dumps(dumps.random_stats(seed)) for seed in range(61)]
        homes = [folder / self.node(rank, ranks, per_node) for rank in range(ranks)]
        for home in set(homes):
            home.mkdir(parents=True)
        names = [self.pattern.replace("%d", str(rank)) for rank in range(files or ranks)]
        paths = [homes[rank % ranks] / name for rank, name in enumerate(names)]
        for rank, path in enumerate(paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            origin = signature(rank, ranks) if self.signed else b""
            path.write_bytes(contents[rank % len(contents)] + origin)
        (folder / "list").write_text("\n".join(names))
        return "@../list" if self.listed else self.pattern, paths


LAYOUTS = {
    "shared": Layout("../shared/prof.%d"),
    "origins": Layout("../shared/prof.%d", signed=True),
    "private": Layout("prof.%d", cyclic=True),
    "directories": Layout("../shared/%d/prof"),
    "list": Layout("../shared/prof.%d", listed=True),
}


@dataclass
class Cost:
    rounds: int
    messages: int  # the most that any rank receives
    bytes: int
    all_bytes: int
    root_heap: int
    leaf_bytes: int  # what the last node's leader receives
    stages: dict  # of `serve`: what rank 0 spent in each


def simulate(folder, layout, ranks, *words, per_node=PER_NODE, on_disk=False):
    """`words` are rank 0's arguments; see simulation/main.c.

    All ranks share one memory budget for their values, so it is either endless or, `on_disk`, 0.
    """
    nodes = ranks // per_node
    (folder / "platform.xml").write_text(
        f'{HEAD}<cluster id="c" prefix="n" suffix="" radical="0-{nodes - 1}" speed="1Gf" '
        f'core="{per_node}" bw="10GBps" lat="2us"/></platform>'
    )
    places = [layout.node(rank, ranks, per_node) for rank in range(ranks)]
    (folder / "hosts").write_text("\n".join(places))
    settings = [f"smpi/np:{ranks}", "smpi/hostfile:hosts", *SETTINGS]
    options = ["--log=root.thres:warning", *(f"--cfg={setting}" for setting in settings)]
    command = ["timeout", "900", SIMULATOR, *options, "platform.xml", *words]
    budget = {"PROFCONCAT_STORE_MB": "0" if on_disk else "1000000"}
    done = execute(command, cwd=folder, timeout=None, env=budget)
    *stages, meters = map(json.loads, done.stdout.splitlines())
    left = {rank: meter["left"] for rank, meter in enumerate(meters) if meter["left"]}
    assert on_disk or not left, f"a leak, or an allocator without a meter: {left}"
    keys = ("seconds", "messages", "bytes")
    spent = {
        after["stage"]: {key: after[key] - before.get(key, 0) for key in keys}
        for before, after in zip([{}, *stages], stages)
    }
    last_leader = nodes - 1 if layout.cyclic else ranks - per_node
    return Cost(
        *(max(meter[key] for meter in meters) for key in ("rounds", "messages", "bytes")),
        sum(meter["bytes"] for meter in meters),
        meters[0]["heap"],
        meters[last_leader]["bytes"],
        spent,
    )


def simulate_serve(folder, layout, ranks, contents=None, **options):
    """The last rank's dump changes. Returns the cost, and the dumps by rank."""
    word, paths = layout.write(folder, ranks, contents=contents)
    changed = folder / "changed"
    origin = signature(ranks - 1, ranks) if layout.signed else b""
    changed.write_bytes(marshal.dumps(dumps.random_stats(1000)) + origin)
    words = ["serve", "../served", word, changed, paths[-1]]
    return simulate(folder, layout, ranks, *words, **options), paths


def count_file_calls(folder, layout, files, *options, nodes=3, per_node=2):
    """How many system calls each process of a real merge makes on the job's files.

    Each node has a host name and a working directory of its own, which needs root.
    """
    word, _ = layout.write(folder, files, files // nodes)
    logs = folder.with_name(f"{folder.name}.strace")
    logs.mkdir()
    script = (
        f"node=n$(({SHELL_RANK} / {per_node})) && hostname $node && cd $node && "
        f'exec strace -ffy -e %file,%desc -o "{logs}/{SHELL_RANK}" "$@"'
    )
    command = ["unshare", "--uts", "sh", "-c", script, "-", BINARY, "--threads", "1", *options]
    execute(
        [*mpirun(nodes * per_node), *command, word, "-o", "out.pcprof"], cwd=folder, env=MPI_ENV
    )
    # The first path of a call is one of the job's, unless MPI gave another, absolute one.
    on_job = re.compile(rf'\w+\((?:\d+<{folder}|(?:AT_FDCWD<[^>]*>, )?"(?:{folder}|[^/"]))')
    calls = [0] * (nodes * per_node)
    for log in logs.iterdir():
        calls[int(log.stem)] += sum(map(bool, map(on_job.match, log.read_text().splitlines())))
    return calls
