"""Makes pstats dumps for tests, and compares merged ones with what pstats itself gives."""

import marshal
import math
import pstats
import random


def random_stats(seed, functions=30):
    """A stats dict like cProfile's, drawn from one pool of functions so that dumps overlap."""
    rng = random.Random(seed)
    pool = [(f"/app/pkg{i % 3}/mod{i % 7}.py", 10 + i, f"func{i}") for i in range(functions)]
    keys = rng.sample(pool, functions * 2 // 3)

    def numbers():
        calls = rng.randint(1, 10 ** rng.randint(1, 11))
        own = rng.random() * 10.0 ** rng.randint(-7, 2)
        return calls, rng.randint(1, calls), own, own + rng.random()

    stats = {}
    for key in keys:
        calls, primitive, own, cumulative = numbers()
        callers = {caller: numbers() for caller in rng.sample(keys, rng.randint(0, 3))}
        stats[key] = (primitive, calls, own, cumulative, callers)
    return stats


def flat_stats(**seconds):
    """One uncalled function for each keyword, with that self time."""
    return {("app.py", 1, name): (1, 1, time, time, {}) for name, time in seconds.items()}


def write(path, stats):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(marshal.dumps(stats))
    return path


def write_job(directory, ranks, name="prof.{}", seed=0):
    """A random dump for each rank; `ranks` is a count or the numbers."""
    numbers = range(ranks) if isinstance(ranks, int) else ranks
    return [write(directory / name.format(n), random_stats(seed * 100000 + n)) for n in numbers]


def load(path):
    return pstats.Stats(str(path)).stats


def added(paths):
    """The oracle: a loop of Stats.add."""
    total = pstats.Stats(str(paths[0]))
    for path in paths[1:]:
        total.add(str(path))
    return total.stats


def assert_same_numbers(ours, theirs, where):
    if isinstance(theirs, int):
        assert ours == theirs, where
        return
    assert ours[:2] == theirs[:2], where
    for mine, wanted in zip(ours[2:4], theirs[2:4]):
        assert math.isclose(mine, wanted, rel_tol=1e-9, abs_tol=1e-12), where


def assert_same_stats(ours, theirs):
    assert ours.keys() == theirs.keys()
    for key, row in theirs.items():
        assert_same_numbers(ours[key], row, key)
        assert ours[key][4].keys() == row[4].keys(), key
        for caller, edge in row[4].items():
            assert_same_numbers(ours[key][4][caller], edge, (caller, key))


def assert_merged(output, inputs):
    assert_same_stats(load(output), added(inputs))
