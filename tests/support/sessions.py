"""What the tests of the JSON formats share: making sessions, and reading results back."""

import json
import random
from collections import Counter

import pytest
import support


def frame(name, *attributes, file="/app/main.py", line=1):
    return "\x01".join([f"{name}\0{file}\0{line}", *attributes])


def thread(name="MainThread", ident=140170716824832):
    return frame(name, file="<thread>", line=ident)


def session(records, **fields):
    """A session as pyinstrument 5 saves it."""
    return {
        "start_time": 1700000000.5,
        "duration": 2.0,
        "min_interval": 0.001,
        "max_interval": 0.001,
        "sample_count": len(records),
        "start_call_stack": [thread()],
        "target_description": "Program: main.py",
        "cpu_time": 1.0,
        "sys_path": ["/app"],
        "sys_prefixes": ["/env"],
        **fields,
        "frame_records": records,
    }


def random_records(seed, count=60):
    """Records whose stacks drift as a program's do, with every kind of attribute."""
    rng = random.Random(seed)
    stack = [thread(ident=2**46 + seed)]
    records = []
    for _ in range(count):
        del stack[rng.randint(1, len(stack)) :]
        for _ in range(rng.randint(0, 3)):
            marks = [f"c{rng.choice('AB')}", f"l{rng.randint(1, 4)}", "h1"]
            stack.append(frame(rng.choice("fgh"), *(m for m in marks if rng.random() < 0.6)))
        records.append([stack + ["[await]"] * (rng.random() < 0.2), rng.uniform(0.001, 0.1)])
    return records


def save(path, document, **options):
    path.write_text(json.dumps(document, **options))
    return path


def parse_folded(text, scale=1):
    stacks = Counter()
    for line in text.splitlines():
        stack, _, weight = line.rpartition(" ")
        stacks[stack] += float(weight) * scale
    return dict(stacks)


def merged(*args, frames="name", scale=1e-9, **options):
    """The self value of each stack, by way of folded output, which has times in nanoseconds."""
    done = support.run(*args, "-o", "-", "--format", "folded", "--frames", frames, **options)
    return parse_folded(done.stdout, scale)


def close_to(stacks):
    return pytest.approx(dict(stacks), rel=1e-9, abs=2e-9)
