"""Trees that are estimated from pstats agree with the measured cumulative times."""

import collections
import json
import sys

import dumps
import pytest
from call_trees import by_path, random_stacks, stats_of, tree
from support import execute


def assert_agrees(pc, source):
    functions = json.loads(pc("top", "--json", source).stdout)["functions"]
    report = tree(pc, source)
    inclusive, own, stack = collections.Counter(), collections.Counter(), []
    for node in report["nodes"][1:]:
        key = node["file"], node["line"], node["name"]
        stack[node["depth"] - 1 :] = [key]
        inclusive[key] += node["inclusive"] * (stack.count(key) == 1)
        own[key] += node["self"]
    for row in functions:
        key = row["file"], row["line"], row["name"]
        assert own[key] == pytest.approx(row["self"], rel=1e-9), key
        if row["cumulative"] > 0.01 * report["total"]:
            assert inclusive[key] == pytest.approx(row["cumulative"], rel=0.05), key
    assert report["nodes"][0]["inclusive"] == report["total"]


def test_job64(pc, job64):
    pc(job64 / "prof.%d", "-o", "job.pcprof")
    assert_agrees(pc, "job.pcprof")
    assert float(pc("total", "--focus=^spectrum$", "job.pcprof").stdout) == pytest.approx(192, 0.05)


@pytest.mark.parametrize("seed", range(3))
def test_random_cycles(pc, tmp_path, seed):
    assert_agrees(pc, dumps.write(tmp_path / "p", stats_of(random_stacks(seed))))


def test_layers_that_share_a_wrapper_are_nested_in_their_order(pc, tmp_path):
    path = [name for layer in range(20) for name in ("wrapper", f"layer{layer}")]
    stacks = {";".join(path[:end]): 10 for end in range(2, len(path) + 1, 2)}
    dumps.write(tmp_path / "p", stats_of(stacks))
    assert by_path(tree(pc, "p"))[";".join(path)]["self"] == pytest.approx(10, rel=0.05)


PROGRAMS = {
    "imports": "import asyncio, email.mime.text, http.server, unittest",
    "recursion, decorators and generators": """
def spin(n): sum(range(n))
def logged(f):
    def wrapper(*args): return f(*args)
    return wrapper
@logged
def fib(n): return spin(1) if n < 2 else (fib(n - 1), fib(n - 2))
@logged
def leaf(): [spin(1) for _ in range(40)]
@logged
def outer(): leaf(), fib(5)
def walk(n):
    if n: yield from walk(n - 1)
    yield leaf() if n == 2 else spin(1)
def even(n): return n and odd(n - 1)
def odd(n): return spin(1), n and even(n - 1)
fib(8), outer(), list(walk(9)), even(40), odd(7)
""",
}
# Each reading of this clock is one tick, so the dump does not depend on the machine's load.
PROFILE = """
import itertools, sys
profiler = __import__(sys.argv[1]).Profile(itertools.count(0.0).__next__)
profiler.runctx(sys.argv[2], {}, None).dump_stats("p")
"""


@pytest.mark.parametrize("module", ["cProfile", "profile"])  # the second has no times on edges
@pytest.mark.parametrize("name", PROGRAMS)
def test_real_programs(pc, tmp_path, name, module):
    execute([sys.executable, "-c", PROFILE, module, PROGRAMS[name]], cwd=tmp_path)
    assert_agrees(pc, "p")
    assert pc("tree", "p").stdout == pc("tree", "p").stdout
