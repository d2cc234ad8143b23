"""What `--engine sample` costs beside other profilers, and whether its shares are right."""

import json
import math
import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

from harness import BINARY, report, run_once, tool
from pythons import ENV
from support import execute

CALLS = """
import ast, difflib, inspect

def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

tree = ast.parse(inspect.getsource(difflib))
for _ in range({turns}):
    fibonacci(27)
    ast.unparse(tree)
"""

ARRAYS = """
import numpy

vector, matrix = numpy.random.rand(500_000), numpy.random.rand(400, 400)
for _ in range({turns} * 6):
    matrix @ matrix
    (vector * 2 + 1) ** 1.7
"""

# The turns are far shorter than the time between samples, and of no fixed length.
SHARES = """
import random, time

def burn(seconds):
    end = time.perf_counter() + seconds * random.uniform(0.5, 1.5)
    while time.perf_counter() < end:
        pass

def light(): burn(0.0001)
def middle(): burn(0.0003)
def heavy(): burn(0.0006)

while time.process_time() < 10:
    light(), middle(), heavy()
"""

SETTINGS = {**ENV, "PROFCONCAT": str(BINARY), "OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
SETTINGS["PYTHONDONTWRITEBYTECODE"] = ""  # an installed package has its bytecode, as the peers do
OURS = [sys.executable, "-m", "profconcat", "--engine", "sample"]
TURNS, PEERS_TURNS = 500, 50


def overhead(prefix, program, turns, work, core):
    """Both run at once on one core, so that the machine's drift falls on them alike."""
    (work / "app.py").write_text(program.format(turns=turns))
    pinned = [tool("taskset"), "-c", core]

    def cpu_seconds(command):
        return run_once([*command, "app.py"], work, SETTINGS, pinned)[1]

    with ThreadPoolExecutor(2) as pool:
        plain, profiled = pool.map(cpu_seconds, [[sys.executable], prefix])
    return 100 * (profiled / plain - 1), plain


def costs(what, program, work, core):
    """Returns the rows to report."""
    work.mkdir()
    rounds = sorted(overhead(OURS, program, TURNS, work, core) for _ in range(3))
    share = statistics.median(share for share, _ in rounds)
    figure = (
        f"{share:+.2f}% CPU time of {rounds[1][1]:.0f} s, start and dumps included "
        f"(3 rounds: {rounds[0][0]:+.2f}% to {rounds[-1][0]:+.2f}%)"
    )
    rows = [(f"`sample` on {what}", figure, "at most 1%", share <= 1)]
    peers = {
        "trace": [sys.executable, "-m", "profconcat"],
        "cProfile": [sys.executable, "-m", "cProfile", "-o", "peer"],
        "pyinstrument": [sys.executable, "-m", "pyinstrument", "-r", "session", "-o", "peer"],
        # A shell takes py-spy's status, which is 1 if the program ends during a sample.
        "py-spy --native": [
            *("sh", "-c", '"$@"; test -s peer', "sh"),
            *(tool("py-spy"), "record", "--native", "-o", "peer", "--", sys.executable),
        ],
    }
    for name, prefix in peers.items():
        (work / "peer").unlink(missing_ok=True)
        share, plain = overhead(prefix, program, PEERS_TURNS, work, core)
        rows.append((f"{name} on the same", f"{share:+.1f}% CPU time of {plain:.1f} s"))
    return rows


def shares(work):
    (work / "shares.py").write_text(SHARES)
    execute([*OURS, "-o", "shares", "shares.py"], cwd=work, env=SETTINGS)
    command = [BINARY, "top", "--json", "--metric=samples", "shares.0"]
    rows = json.loads(execute(command, cwd=work).stdout)["functions"]
    expected = {"light": 0.1, "middle": 0.3, "heavy": 0.6}
    counts = {row["name"]: row["cumulative"] for row in rows if row["name"] in expected}
    total = sum(counts.values())
    worst = max(
        abs(counts[name] / total - share) / math.sqrt(share * (1 - share) / total)
        for name, share in expected.items()
    )
    found = ", ".join(f"{counts[name] / total:.1%}" for name in expected)
    figure = f"{found} of {total:.0f} samples, at most {worst:.1f} standard errors off"
    report("`sample` on shares of 10%, 30% and 60%", figure, "3 standard errors", worst <= 3)


def benchmark(work, corpus):
    cores = sorted(os.sched_getaffinity(0))[-2:]
    with ThreadPoolExecutor(len(cores)) as pool:
        calls = pool.submit(costs, "call-heavy Python", CALLS, work / "calls", cores[0])
        arrays = pool.submit(costs, "a numpy job", ARRAYS, work / "arrays", cores[-1])
    for row in *calls.result(), *arrays.result():
        report(*row)
    shares(work)
