"""What ten times the size costs in each dimension, in CPU time and in memory."""

import marshal
import random

from harness import BINARY, compare, report

# isort: split
import chrome_traces
import simulated_jobs

# A little over ten, for sorting and for tables that outgrow the cache. A quadratic cost gives 100.
MOST = 20
COMMANDS = {
    "merge": ["-q", "-o", "out.prof"],
    "to .pcprof": ["-q", "-o", "out.pcprof"],
    "to .html": ["-q", "-o", "out.html"],
    "top": ["top"],
    "tree": ["tree"],
    "flame": ["flame"],
    "imbalance": ["imbalance"],
}


def stats(rng, functions):
    """Each function is called by two earlier ones."""
    keys = [(f"/app/mod{n % 97}.py", n, f"func{n}") for n in range(functions)]
    rows = {}
    for n, key in enumerate(keys):
        own = rng.random()
        callers = {keys[rng.randrange(n)]: (1, 1, own / 2, own) for _ in range(2 if n else 0)}
        rows[key] = (2, 2, own, 2 * own, callers)
    return marshal.dumps(rows)


def files(directory, count):
    """All belong to four ranks."""
    dump = stats(random.Random(0), 50)
    for n in range(count):
        (directory / f"prof.{n % 4}.{n}").write_bytes(dump)
    return "prof.%d.*"


def functions(directory, count):
    for rank in range(2):
        (directory / f"prof.{rank}").write_bytes(stats(random.Random(rank), count))
    return "prof.%d"


def depth(directory, count):
    """Ten stacks that branch off one, in which every other frame is a recursive call."""
    frames = [f"func{n if n % 2 else n % 10} (app.py:1)" for n in range(count)]
    for rank in range(2):
        lines = [f"{';'.join(frames[: count * n // 10])};leaf {n + rank}\n" for n in range(1, 11)]
        (directory / f"prof.{rank}").write_text("".join(lines))
    return "prof.%d"


def ranks(directory, count):
    """Each runs a random half of the functions, so that their sets of ranks all differ."""
    rng = random.Random(0)
    for rank in range(count):
        chosen = rng.sample(range(60), 30)
        lines = [f"main;step{n % 7};func{n} {rng.randint(1, 99)}\n" for n in chosen]
        (directory / f"prof.{rank}").write_text("".join(lines))
    return "prof.%d"


def unlike_ranks(directory, count):
    """Each has functions and call paths of its own, as under a frame that names its process."""
    for rank in range(count):
        lines = [f"main;process{rank};func{rank}_{n} {n + 1}\n" for n in range(10)]
        (directory / f"prof.{rank}").write_text("".join(lines))
    return "prof.%d"


def write_traces(directory, events):
    for rank in range(2):
        (directory / f"prof.{rank}").write_text(chrome_traces.trace(*events, rank=rank, size=2))
    return "prof.%d"


def step(start, length, **thread):
    """The events of one step, in microseconds: a call with nine calls in it."""
    inner = [(f"op{n}", start + 1 + n * (length // 10), length // 20) for n in range(9)]
    return [chrome_traces.call(*call, **thread) for call in [("step", start, length), *inner]]


def trace_events(directory, count):
    """The run is equally long."""
    length = 10**9 // count
    return write_traces(
        directory, [e for n in range(count // 10) for e in step(n * length, length)]
    )


def intervals(directory, count):
    """Of a tenth of a second each, on four threads. Beyond 256, neighbours are joined."""
    steps = [step(n * 10**5, 10**5, tid=thread) for n in range(count) for thread in range(4)]
    return write_traces(directory, [event for events in steps for event in events])


def write_units(directory, units):
    """Each works for 16 intervals, and the first for twice as long."""
    for unit in [*units, units[0]]:
        for n in range(8):
            unit.spend(f"main;task;func{n}", "cpu" if n else "blocked", 0.2)
    body = simulated_jobs.body_of(units)
    for rank in range(16):
        (directory / f"prof.{rank}").write_bytes(simulated_jobs.dump_of(rank, body))
    return "prof.%d"


def threads(directory, count):
    others = [simulated_jobs.Thread(thread=100 + n, flags=0) for n in range(1, count)]
    return write_units(directory, [simulated_jobs.Thread(), *others])


def workers(directory, count):
    flags = simulated_jobs.MAIN | simulated_jobs.WORKER
    units = [simulated_jobs.Thread(200 + n, 200 + n, flags) for n in range(count)]
    return write_units(directory, [*units, simulated_jobs.Thread()])


SMALLER = {files: 300, functions: 2000, depth: 5000, ranks: 300, unlike_ranks: 300}
SMALLER_WITH_TIMES = {intervals: 256, threads: 128, workers: 128, trace_events: 50_000}


def measure(work, make, count, commands):
    inputs = []
    for size in (count, 10 * count):
        directory = work / f"{make.__name__}-{size}"
        directory.mkdir()
        inputs.append(directory / make(directory, size))
    ratios, figures = [], []
    for name, words in commands.items():
        pair = [[BINARY, *words, "--threads=1", pattern] for pattern in inputs]
        small, large = compare(*pair, cwd=work, budget=0.1, fewest=1, most=9)
        ratios.append(large.cpu_seconds / small.cpu_seconds)
        figures.append(f"{name} {ratios[-1]:.1f} x ({large.megabytes:.0f} MB)")
    what = f"{10 * count:,} against {count:,}: {make.__name__.replace('_', ' ')}"
    report(what, ", ".join(figures), f"at most {MOST} x", max(ratios) <= MOST)


def benchmark(work, _corpus):
    for make, count in SMALLER.items():
        measure(work, make, count, COMMANDS)
    for make, count in SMALLER_WITH_TIMES.items():
        measure(work, make, count, COMMANDS | {"timeline": ["timeline"]})
