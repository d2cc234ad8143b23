"""`profconcat tree`, and the tree that is estimated from pstats."""

import collections
import json

import dumps
import pytest
import sessions
from call_trees import by_path, random_stacks, self_values, stats_of, tree, write_folded

SMALL = {"main": 1, "main;solve;step": 60, "main;solve": 9, "main;io;read": 28, "main;log": 2}


@pytest.fixture
def small(tmp_path):
    return write_folded(tmp_path / "small", SMALL)


def test_text(pc, small):
    assert pc("tree", "--min=5", small, env={"LC_ALL": "C"}).stdout.splitlines()[2:] == [
        "samples       %  function",
        "    100  100.0%  all",
        "    100  100.0%  `- main",
        "     69   69.0%    |- solve",
        "     60   60.0%    | `- step",
        "     28   28.0%    |- io",
        "     28   28.0%    | `- read",
        "      2    2.0%    `- [1 other]",
    ]
    own = pc("tree", "--self", small).stdout.splitlines()[3:]
    assert [line.split()[0] for line in own] == ["0", "1", "9", "60", "0", "28", "2"]
    names = pc("tree", "--names-only", "--depth=2", small, env={"LC_ALL": "C.UTF-8"}).stdout
    assert names.splitlines()[2:] == ["all", "└─ main", "  ├─ solve", "  ├─ io", "  └─ log"]


@pytest.mark.parametrize(
    "option, kept",
    [
        ("--min=28%", "main solve step io read"),
        ("--min=29", "main solve step"),
        ("--depth=2", "main solve io log"),
        ("-n3", "main solve"),
    ],
)
def test_what_is_left_out_stays_as_other(pc, small, option, kept):
    nodes = tree(pc, option, small)["nodes"]
    assert [node["name"] for node in nodes[1:]] == kept.split()
    assert sum(node["self"] + node["other"] for node in nodes) == 100


def test_all_stacks_and_their_ranks(pc, tmp_path):
    ranks = [random_stacks(seed) for seed in range(4)]
    total = collections.Counter()
    for rank, stacks in enumerate(ranks):
        write_folded(tmp_path / f"p.{rank}", {**stacks, **({"only": 1} if rank != 2 else {})})
        total.update(stacks)
    report = tree(pc, "p.%d")
    assert self_values(report) == {**total, "only": 3}
    assert by_path(report)["only"]["ranks"] == "0-1,3"
    assert "0-1,3" in pc("tree", "--show-all", "p.%d").stdout
    assert tree(pc, "p.%d", np=3) == report


def test_metrics_side_by_side(pc, tmp_path):
    dumps.write(tmp_path / "p", stats_of(SMALL))
    report = tree(pc, "--metric=time", "--metric=calls", "p")
    assert [metric["total"] for metric in report["metrics"]] == [100, 6]
    assert [value["inclusive"] for value in by_path(report)["main;solve"]["values"]] == [69, 2]
    assert "they have time" in pc("tree", "--metric=bytes", "p", status=2).stderr


def test_a_deep_stack_stays_linear(pc, tmp_path):
    depth = 100_000
    write_folded(tmp_path / "p", {";".join(f"f{i % 3}" for i in range(depth)): 1})
    assert tree(pc, "--hide=absent", "p")["nodes"][-1]["depth"] == depth
    text = pc("tree", "p").stdout
    assert text.count("\n") > depth and len(text) < 200 * depth


def test_text_fits_and_stays_text(pc, tmp_path):
    plain = b"main;work 1\n" * 20
    (tmp_path / "p").write_bytes(plain + b"a\x1b[31m\xff;" + b";".join([b"x" * 90] * 40) + b" 99\n")
    text = pc("tree", "p", env={"COLUMNS": "70"}).stdout
    assert "\x1b" not in text and max(map(len, text.splitlines())) <= 70
    assert tree(pc, "p")["nodes"][1]["name"] == "a\x1b[31m\\xff"


@pytest.mark.parametrize("option", ["--min=x", "--min=101%", "--min=-1", "--depth=0", "--csv"])
def test_bad_options(pc, small, option):
    pc("tree", option, small, status=2)


# The estimate


def test_a_tree_of_distinct_functions_comes_back_exactly(pc, tmp_path):
    dumps.write(tmp_path / "p", stats_of(SMALL))
    report = tree(pc, "p")
    assert self_values(report) == SMALL
    assert report["estimated"] and all(node["estimated"] for node in report["nodes"][1:])
    text = pc("tree", "p").stdout
    assert "estimated" in text and "~69.0 s" in text


def assert_keeps_self_times(pc, tmp_path, stats):
    dumps.write(tmp_path / "p", stats)
    nodes = tree(pc, "p")["nodes"]
    found = collections.Counter()
    for node in nodes[1:]:
        assert node["self"] >= 0
        found[node["file"], node["line"], node["name"]] += node["self"]
    assert +found == pytest.approx({key: row[2] for key, row in stats.items() if row[2]})
    return nodes


@pytest.mark.parametrize("seed", range(5))
def test_cycles_keep_self_times(pc, tmp_path, seed):
    assert_keeps_self_times(pc, tmp_path, stats_of(random_stacks(seed)))
    assert_keeps_self_times(pc, tmp_path, dumps.random_stats(seed))


def test_an_estimated_path_has_no_more_ranks_than_its_parent(pc, tmp_path):
    for rank, caller in enumerate("aab"):
        dumps.write(tmp_path / f"prof.{rank}", stats_of({f"main;{caller};shared": 1}))
    nodes = by_path(tree(pc, "prof.%d"))
    assert (nodes["main;a;shared"]["ranks"], nodes["main;b;shared"]["ranks"]) == ("0-1", "2")


def test_a_graph_that_is_one_cycle(pc, tmp_path):
    keys = [("app.py", 1, f"f{i}") for i in range(5)]
    ring = {key: (1, 2, 1.0, 5.0, {keys[i - 1]: (2, 1, 1.0, 5.0)}) for i, key in enumerate(keys)}
    nodes = assert_keeps_self_times(pc, tmp_path, ring)
    assert [node["name"] for node in nodes[1:6]] == ["f0", "f1", "f2", "f3", "f4"]


def test_a_second_way_into_a_cycle_keeps_its_time(pc, tmp_path):
    stacks = {"main;load;run": 70, "main;load;run;late;load;run": 10, "main;lazy;late;load;run": 20}
    dumps.write(tmp_path / "p", stats_of(stacks))
    assert by_path(tree(pc, "p"))["main;lazy"]["inclusive"] == pytest.approx(20, rel=0.15)
    assert tree(pc, "--focus=lazy", "p")["total"] == pytest.approx(20, rel=0.15)


def test_a_billion_paths(pc, tmp_path):
    layers = [[("app.py", level, side) for side in "ab"] for level in range(30)]
    stats = {}
    for level, layer in enumerate(layers):
        callers = {key: (1, 1, 0.5, (30 - level) / 2) for key in layers[level - 1] if level}
        stats.update({key: (2, 2, 1.0, 30.0 - level, callers) for key in layer})
    nodes = assert_keeps_self_times(pc, tmp_path, stats)
    assert len(nodes) < 250_000
    assert [n["inclusive"] for n in nodes if n["depth"] == 1] == pytest.approx([30, 30], rel=0.05)


def test_modules_stand_under_import_and_not_beside_the_script(pc, tmp_path):
    stacks = {"exec;script;work": 70, "exec;script;import;exec;numpy": 20}
    dumps.write(tmp_path / "p", stats_of({**stacks, "exec;script;import;exec;json": 10}))
    assert by_path(tree(pc, "p"))["exec;script;import;exec;numpy"]["self"] == 20


# What the profilers themselves show


def flatten(node, children, depth=0):
    yield depth, node
    for child in children(node):
        yield from flatten(child, children, depth + 1)


@pytest.mark.parametrize(
    "session, view, options",
    [
        ("rank3", "default", []),
        ("cli", "default", []),
        ("rank3", "timeline", ["--timeline"]),
        ("rank3", "timeline.show_all", ["--timeline", "--show-all"]),
    ],
)
def test_pyinstrument_views(pc, corpus, session, view, options):
    folder = corpus / "pyinstrument"
    root = json.loads((folder / "expected" / f"{session}.{view}.json").read_text())["root_frame"]
    wanted = list(flatten(root, lambda n: [c for c in n["children"] if c["function"] != "[self]"]))
    nodes = tree(pc, *options, folder / f"{session}.pyisession")["nodes"]
    assert [(n["depth"], n["name"], n["class"]) for n in nodes] == [
        (depth, n["function"], n.get("class_name")) for depth, n in wanted
    ]
    assert [n["inclusive"] for n in nodes] == pytest.approx(
        [n["time"] for _, n in wanted], abs=1e-5
    )
    assert all("group_id" in theirs for ours, (_, theirs) in zip(nodes, wanted) if ours["folded"])


def test_library_frames_are_folded_and_a_timeline_is_of_one_rank(pc, corpus, small):
    sessions = corpus / "pyinstrument" / "rank%d.pyisession"
    usual, full = pc("tree", sessions).stdout, pc("tree", "--show-all", sessions).stdout
    assert "frames hidden] json" in usual and "_iterencode" not in usual
    assert "frames hidden" not in full and "_iterencode" in full
    assert "--ranks" in pc("tree", "--timeline", sessions, status=2).stderr
    nodes = tree(pc, "--timeline", "--show-all", "--ranks=1", "--focus=relax", sessions)["nodes"]
    assert [n["start"] for n in nodes] == sorted(n["start"] for n in nodes)
    assert "checkpoint" not in {n["name"] for n in nodes}
    assert "time order" in pc("tree", "--timeline", small, status=1).stderr


@pytest.mark.parametrize("dump", ["cpython-plain.prof", "pypy-jit.prof"])
def test_vmprof_tree(pc, corpus, dump):
    expected = json.loads((corpus / "vmprof" / f"{dump}.expected.json").read_text())
    options = ["--trim", "--collapse-recursion", "--metric=samples"]
    nodes = tree(pc, *options, corpus / "vmprof" / dump)["nodes"]
    wanted = flatten(expected["tree"], lambda node: node["children"])
    assert sorted((n["depth"], n["name"], n["inclusive"]) for n in nodes) == sorted(
        (depth, n["name"].split(":")[1], n["count"]) for depth, n in wanted
    )
    assert nodes[0]["states"] == expected["cumulative_meta"]


def test_summed_peaks_are_an_upper_bound(pc, corpus):
    captures = corpus / "memray" / "rank%d.bin"
    for command in (["tree"], ["flame"], ["diff", captures]):
        assert "upper bound" in pc(*command, captures, "--metric=peak_bytes").stdout
    assert "upper bound" not in pc("tree", captures, "--metric=peak_bytes", "--ranks=0").stdout


def test_a_path_joined_over_a_hidden_frame_says_where_its_spread_is(pc, tmp_path):
    top = [sessions.thread(), sessions.frame("main")]
    step, wrapper = sessions.frame("step"), sessions.frame("wrapper", "h1")
    records = [[[*top, step], 1.0], [[*top, wrapper, step], 1.0]]
    for rank in range(2):
        sessions.save(tmp_path / f"s.{rank}", sessions.session(records))
    assert "--show-all has it" in pc("tree", "s.%d").stdout
    assert "--show-all has it" not in pc("tree", "--show-all", "s.%d").stdout
