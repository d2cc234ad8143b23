"""Makes call trees for tests, as folded stacks or as pstats, and reads the JSON of `tree`."""

import collections
import json
import random


def write_folded(path, stacks):
    """`stacks` maps "a;b" to a count."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{stack} {count}\n" for stack, count in stacks.items()))
    return path


def random_stacks(seed, recursive=True, count=60):
    rng = random.Random(seed)
    stacks = collections.Counter()
    for _ in range(count):
        depth = rng.randint(1, 6)
        picks = rng.choices(range(9), k=depth) if recursive else sorted(rng.sample(range(9), depth))
        stacks[";".join(f"f{pick}" for pick in picks)] += rng.randint(1, 99)
    return dict(stacks)


def stats_of(stacks, key=lambda name: ("app.py", 1, name)):
    """What cProfile would record if each node were called once and ran for its count in seconds."""
    inclusive = collections.Counter()
    for stack, seconds in stacks.items():
        names = tuple(stack.split(";"))
        for depth in range(1, len(names) + 1):
            inclusive[names[:depth]] += seconds
    rows = collections.defaultdict(lambda: [0, 0, 0.0, 0.0])
    for path, seconds in inclusive.items():
        edges = list(zip(path, path[1:]))
        for entry, earlier in [(path[-1], path[:-1]), *[(edge, edges[:-1]) for edge in edges[-1:]]]:
            outermost = entry not in earlier
            more = (1, outermost, stacks.get(";".join(path), 0), seconds * outermost)
            rows[entry] = [a + b for a, b in zip(rows[entry], more)]
    stats = {key(f): (r[1], r[0], *r[2:], {}) for f, r in rows.items() if isinstance(f, str)}
    for edge, row in rows.items():
        if isinstance(edge, tuple):
            stats[key(edge[1])][4][key(edge[0])] = tuple(row)
    return stats


def tree(pc, *args, **options):
    return json.loads(pc("tree", "--json", *args, **options).stdout)


def by_path(report):
    """The nodes beneath the first, by "a;b"."""
    paths = [""]
    for node in report["nodes"][1:]:
        paths.append(f"{paths[node['parent']]};{node['name']}".lstrip(";"))
    return dict(zip(paths[1:], report["nodes"][1:]))


def self_values(report):
    return {path: node["self"] for path, node in by_path(report).items() if node["self"]}
