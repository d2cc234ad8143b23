"""Files of callgrind and cachegrind, against callgrind_annotate and cg_annotate."""

import gzip
import random
import re
from collections import Counter

import callgrind_files
import expected
import pytest
import support
from callgrind_files import HEADER, SIMPLE
from reports import ask, by_name


def stacks(text, *options):
    return expected.stacks("-", *options, stdin=text.encode())


def top(pc, text, *options):
    return by_name(ask(pc, "top", "-n", "all", "-", *options, stdin=text.encode())["functions"])


@pytest.mark.parametrize("name", ["", "instr-cache"])
def test_a_real_job(corpus, tmp_path, name):
    folder = corpus / "callgrind" / name
    job, answers = expected.copy_job(folder, "*.gz", tmp_path), expected.load(folder)
    support.run(job, "--strict", "-o", tmp_path / "job.pcprof")
    for event, wanted in {"Ir": answers["self"], **answers.get("self_by_event", {})}.items():
        assert expected.by_name(tmp_path / "job.pcprof", "--metric", event) == wanted
    expected.assert_totals(answers, tmp_path / "job.pcprof")
    expected.assert_finds_the_slow_rank(answers, job)
    if not name:
        assert ask(support.run, "imbalance", job)["unequal_spans"] == ""
        expected.assert_same_for_any_processes(job)


def test_every_call_is_counted_once(corpus):
    path = corpus / "callgrind" / "callgrind.out.rank0.gz"
    counts = re.findall(rb"^calls=(\d+)", gzip.decompress(path.read_bytes()), re.M)
    assert expected.by_name(path, key="calls").total() == sum(map(int, counts))


# The real Valgrind


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return support.build_stencil(tmp_path_factory.mktemp("callgrind"))


def record(program, out, tool, options=""):
    words = [f"--tool={tool}", f"--{tool}-out-file={out}", *options.split()]
    support.execute([support.tool("valgrind"), *words, program])
    return out


def annotated(out, *options):
    words = [support.tool("callgrind_annotate"), "--threshold=100", "--show-percs=no", "--show=Ir"]
    return support.execute([*words, *options, out]).stdout


def costs_in(text):
    rows = re.findall(r"^ *([\d,]+) +\S*stencil\.c:(\S+)", text, re.M)
    return [(name, int(cost.replace(",", ""))) for cost, name in rows]


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--dump-instr=yes --collect-jumps=yes --cache-sim=yes --branch-sim=yes",
        "--compress-strings=no --compress-pos=no",
        "--dump-line=no --dump-instr=yes",
    ],
)
def test_costs_are_those_of_callgrind_annotate(pc, program, tmp_path, options):
    out = record(program, tmp_path / "out", "callgrind", options)
    rows = by_name(ask(pc, "top", "-n", "all", "--strict", out)["functions"])
    own = dict(costs_in(annotated(out, "--auto=no")))
    own["coarsen"] += own.pop("coarsen'2")
    inclusive = dict(costs_in(annotated(out, "--auto=no", "--inclusive=yes")))
    for name, calls in {"main": 1, "coarsen": 4, "relax": 5}.items():
        row = rows[name]
        assert (row["self"], row["cumulative"], row["calls"]) == (own[name], inclusive[name], calls)


def test_lines_are_those_of_callgrind_annotate(pc, program, tmp_path):
    out = record(program, tmp_path / "out", "callgrind")
    source = (support.ROOT / "tests/programs/stencil.c").read_text().splitlines()
    (function,) = ask(pc, "lines", "^relax$", out)["functions"]
    text = annotated(out, "--auto=yes")
    assert len(function["lines"]) >= 2
    for row in function["lines"]:
        line = re.escape(source[row["line"] - 1])
        assert re.search(rf"^ *{row['cumulative']:,} +{line}$", text, re.M), row


@pytest.mark.parametrize(
    "options", ["--separate-callers=3", "--combine-dumps=yes --dump-after=relax"]
)
def test_contexts_and_parts_add_up(program, tmp_path, options):
    plain = expected.by_name(record(program, tmp_path / "plain", "callgrind"))
    other = expected.by_name(record(program, tmp_path / "other", "callgrind", options), "--strict")
    assert all(other[name] == plain[name] > 0 for name in ("main", "coarsen", "relax"))


def test_cachegrind(pc, program, tmp_path):
    out = record(program, tmp_path / "out", "cachegrind")
    assert pc("total", out).stdout.strip() == re.search(r"summary: (\d+)", out.read_text())[1]
    assert stacks(callgrind_files.CACHEGRIND, "--metric", "I1mr") == {"main": 1}


# Paths


def test_every_event_has_paths_calls_and_lines(pc):
    assert stacks(SIMPLE, "--metric", "Dr") == {
        "main": 10,
        "main;copy": 10,
        "main;solve": 20,
        "main;solve;solve;copy": 30,
    }
    rows = top(pc, SIMPLE)
    assert {name: (row["file"], row["calls"], row["cumulative"]) for name, row in rows.items()} == {
        "main": ("app.c", 0, 1000),
        "solve": ("app.c", 8, 800),
        "copy": ("/lib/libc.so.6", 4, 400),
    }
    answer = ask(pc, "lines", "^main$", "-", "--metric", "Dr", stdin=SIMPLE.encode())
    assert answer["functions"][0]["lines"] == [
        {"line": 3, "cumulative": 10},
        {"line": 4, "cumulative": 60},
    ]
    assert "estimated" in pc("tree", "-", stdin=SIMPLE.encode()).stdout


def test_large_costs_are_split_in_proportion():
    own = {"a": 0, "b": 0, "shared": 0, "x": 2000, "y": 2000}
    calls = {("a", "shared"): 3000, ("b", "shared"): 1000}
    calls |= {("shared", "x"): 2000, ("shared", "y"): 2000}
    assert stacks(callgrind_files.of_graph(own, calls)) == {
        "a;shared;x": 1500,
        "a;shared;y": 1500,
        "b;shared;x": 500,
        "b;shared;y": 500,
    }


def test_cost_goes_round_a_cycle_before_it_leaves(pc):
    own = {"main": 0, "dispatch": 2, "outer": 1, "inner": 9000}
    calls = {("main", "dispatch"): 9003, ("dispatch", "outer"): 9002}
    calls |= {("outer", "dispatch"): 9001, ("dispatch", "inner"): 9000}
    rows = top(pc, callgrind_files.of_graph(own, calls))
    assert [rows[name]["cumulative"] for name in own] == [9003, 9003, 9002, 9000]


def random_graph(seed, has_cycles):
    """The graph of random stacks, whose costs span many orders of magnitude."""
    generator = random.Random(seed)
    own, calls = Counter(), Counter()
    for _ in range(400):
        numbers = generator.choices(range(60), k=generator.randint(1, 12))
        path = ["main", *(f"f{n}" for n in (numbers if has_cycles else sorted(set(numbers))))]
        cost = generator.randint(1, 10 ** generator.randint(1, 12))
        own.update({name: 0 for name in path})
        own[path[-1]] += cost
        for call in zip(path, path[1:], strict=False):
            calls[call] += cost
    return own, calls


@pytest.mark.parametrize("seed", range(3))
def test_without_cycles_every_call_keeps_its_cost(seed):
    own, calls = random_graph(seed, has_cycles=False)
    found = Counter()
    for stack, cost in stacks(callgrind_files.of_graph(own, calls)).items():
        path = stack.split(";")
        assert path[0] == "main"
        for call in zip(path, path[1:], strict=False):
            found[call] += cost
    assert found == calls


@pytest.mark.parametrize("seed", range(3))
def test_with_cycles_every_function_keeps_its_own_cost(seed):
    own, calls = random_graph(seed, has_cycles=True)
    found = Counter()
    for stack, cost in stacks(callgrind_files.of_graph(own, calls)).items():
        path = stack.split(";")
        assert path[0] == "main" and set(zip(path, path[1:], strict=False)) <= set(calls)
        found[path[-1]] += cost
    assert found == +own


# Text


def test_only_valgrinds_contexts_are_taken_off_names():
    names = "events: Ir\nfn=f<'a>'2'main\n1 1\nfn=<method 'sort' of 'list' objects>\n1 2\n"
    assert "f<'a>" in stacks(HEADER + names + "totals: 3\n")
    assert "<method 'sort' of 'list' objects>" in stacks(names)


def test_as_editors_save_it():
    saved = "\ufeff" + SIMPLE.replace("\n", "\r\n").rstrip()
    assert stacks(saved, "--strict") == stacks(SIMPLE)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("fn=(4)\n", "fn=(9)\n", "line 34: (9) has not been given a name"),
        ("0 400 40", "0 400 40 1", "line 45: the costs are not one whole number"),
        ("0 400 40", "0 -400", "line 45: the costs are not one whole number"),
        ("+4 +1 800 50\n", "", "line 16: no cost follows calls="),
        ("events: Ir Dr\n", "", 'a function comes before the line "events:"'),
        ("totals: 1000 70\n", "events: Ir\n", "parts have different events"),
        ("version: 1", "version: 2", "only version 1"),
    ],
)
def test_damage_is_named(pc, old, new, words):
    assert words in pc("top", "-", stdin=SIMPLE.replace(old, new).encode(), status=1).stderr


def test_lost_lines_are_noticed(pc):
    done = pc(
        "-", "-o", "out.pcprof", stdin=SIMPLE.replace("0x1200 9 150\n", "").encode(), status=3
    )
    assert "its costs do not add up to its totals" in done.stderr
