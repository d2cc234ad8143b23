"""merge, load and tree, and the client."""

import contextlib
import json
import marshal
import os
import pickle
import pstats
import signal
import subprocess
from pathlib import Path

import profconcat
from checks import calls, caught_warnings, main, raises, work

SOLVE = ("/src/app.py", 1, "solve")


def dump(seconds):
    return marshal.dumps({SOLVE: (1, 1, seconds, seconds, {})})


def write_job(ranks):
    for rank in range(ranks):
        Path(f"prof.{rank}").write_bytes(dump(rank + 1.0))


def check_load_equals_pstats():
    write_job(3)
    ours, theirs = profconcat.load("prof.%d"), pstats.Stats("prof.0", "prof.1", "prof.2")
    assert type(ours) is pstats.Stats and ours.stats == theirs.stats
    assert (ours.total_calls, ours.total_tt) == (3, 6)
    ours.add("prof.0").sort_stats("time").print_stats()
    assert profconcat.load("prof.%d", ranks=range(1, 3)).total_tt == 5
    with caught_warnings():
        assert profconcat.load("prof.%d", ranks=[0, *range(2, 100000)]).total_tt == 4
        assert profconcat.load("prof.%d", ranks=[1, 2, *range(1000, 61000, 2)]).total_tt == 5
    moved = profconcat.load("prof.%d", map_path={"/src": "/new"})
    assert list(moved.stats) == [("/new/app.py", 1, "solve")]


def check_the_status_is_known_where_children_are_ignored():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with raises(profconcat.CommandError, "no file matches"):
        profconcat.merge("prof.%d", "sum.prof")
    write_job(2)
    assert profconcat.merge("prof.%d", "sum.prof") and profconcat.load("sum.prof").total_tt == 3
    with caught_warnings():
        assert not profconcat.merge("prof.%d", "part.prof", expect_ranks=3)


def check_merge_writes_each_output():
    write_job(2)
    assert profconcat.merge(["prof.0", Path("prof.1")], ["all.prof", Path("100%d.folded")])
    assert profconcat.merge(dump(4.0), "all.prof", append=True, strict=False)
    assert pstats.Stats("all.prof").total_tt == 7 and "solve" in Path("100%d.folded").read_text()


def check_odd_names_and_long_lists():
    odd = [
        "-o",
        "@list",
        "#1",
        "a*",
        "ab",
        "[x]",
        "%d",
        "top",
        "two\nlines",
        "end ",
        "b\\c",
        "\udcff",
    ]
    paths = [Path(name) for name in (*odd, *(f"{'x' * 200}{n}" for n in range(300)))]
    for path in paths:
        path.write_bytes(dump(1.0))
    assert [profconcat.load(path).total_tt for path in paths[: len(odd)]] == [1] * len(odd)
    assert profconcat.load(iter(paths)).total_tt == len(paths)


def check_partial_results_and_errors():
    write_job(3)
    Path("prof.1").write_bytes(dump(2.0)[:-9])
    with caught_warnings() as caught:
        assert profconcat.load("prof.%d").total_tt == 4
        assert profconcat.merge("prof.%d", "some") is False
    assert [warning.category for warning in caught] == [profconcat.PartialResultWarning] * 2
    assert "prof.1" in str(caught[0].message) and caught[0].filename == __file__
    with raises(profconcat.CommandError, "prof.1"):
        profconcat.merge("prof.%d", "none", strict=True)
    assert not os.path.exists("none")
    with raises(profconcat.CommandError, "absent.%d"):
        profconcat.tree("absent.%d")
    with raises(profconcat.CommandError, "--no-such"):
        profconcat.load("prof.0", no_such=True)
    with raises(ValueError, "no inputs"):
        profconcat.load([])
    os.environ["PROFCONCAT"] = "absent"
    with raises(profconcat.CommandNotFoundError, "PROFCONCAT is 'absent'"):
        profconcat.load("prof.0")


def check_a_tree():
    Path("stacks.0").write_text("main;solve 5\nmain;read 1\n")
    Path("stacks.1").write_text("main;solve 9\nmain 2\n")
    tree = profconcat.tree("stacks.%d")
    rows = [(node.name, node.depth, node.inclusive, node.self) for node in tree]
    assert rows == [("all", 0, 17, 0), ("main", 1, 17, 2), ("solve", 2, 14, 14), ("read", 2, 1, 1)]
    (solve,) = tree.find("solve")
    assert (solve.max, solve.max_rank, solve.parent.children[1].ranks) == (9, 1, "0")
    assert (tree.metric, tree.total, tree.ranks, tree.estimated) == ("samples", 17, 2, False)
    assert list(tree.root.walk()) == tree.nodes
    assert len(profconcat.tree("stacks.%d", ignore="read")) == 3


def check_a_tree_has_all_that_the_json_has():
    for rank in range(3):
        lines = (f"main;f{i % 70};g{i} {i * (rank + 1) / 7}\n" for i in range(rank, 5000, rank + 1))
        Path(f"stacks.{rank}").write_text("".join(lines))
    write_job(2)
    cases = {
        "stacks.%d": ["--min=0.002%"],
        "prof.%d": ["--metric=time", "--metric=calls"],
    }
    for inputs, words in cases.items():
        command = [os.environ["PROFCONCAT"], "tree", "--json", "--show-all", inputs, *words]
        nodes = json.loads(subprocess.check_output(command))["nodes"]
        options = {"min": "0.002%"} if len(words) == 1 else {"metric": ["time", "calls"]}
        tree = profconcat.tree(inputs, **options)
        assert len(tree) == len(nodes)
        for node, fields in zip(tree, nodes):
            parent, fields["class_name"] = fields.pop("parent"), fields.pop("class")
            assert node.parent is (None if parent is None else tree.nodes[parent])
            assert parent is None or node in node.parent.children
            assert repr({key: getattr(node, key) for key in fields}) == repr(fields)
    tree.root.note = "mine"
    assert tree.nodes[0].note == "mine" and not hasattr(tree.root, "start")


def check_a_deep_tree():
    depth = 20_000
    stack = ";".join(f"f{level}" for level in range(depth))
    tree = pickle.loads(pickle.dumps(profconcat.tree(f"{stack} 1\n".encode())))
    *_, leaf = tree.root.walk()
    assert leaf.depth == depth and leaf.path() == tree.nodes and "f19999" in repr(leaf)


def in_a_rank():
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    profiler = profconcat.Profiler("rank")
    with profiler:
        for _ in range(world.rank + 1):
            work()
    profiler.save()
    world.Barrier()
    assert calls(profconcat.load("rank.%d.prof"), "work") == 6
    assert profconcat.tree("rank.%d.prof").find("work")[0].ranks == "0-2"
    assert profconcat.merge("rank.%d.prof", f"merged-by-{world.rank}")
    assert world.allreduce(1) == 3


def check_the_status_is_known_where_a_handler_reaps_children():
    def reap(*_):
        with contextlib.suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)

    signal.signal(signal.SIGCHLD, reap)
    for _ in range(10):
        with raises(profconcat.CommandError, "no file matches"):
            profconcat.merge("prof.%d", "sum.prof")


def ask_a_daemon(url, token):
    watched = profconcat.Client()
    write_job(2)
    watched.dump()
    assert watched.totals()["seconds"] == pstats.Stats("sum.prof").total_tt == 3
    assert watched.load().total_tt == 3 and watched.load(ranks=[1]).total_tt == 2
    assert watched.tree().find("solve")[0].inclusive == 3
    assert "solve" in str(watched.report("top", limit=1))
    assert "solve" in str(watched.report("callers", "^solve$"))

    file = os.environ.pop("PROFCONCAT_CONNECTION_FILE")
    pushed = profconcat.Client(url=url, token=token, run="a b?%d#é")
    for seconds in (1.0, 5.0):
        assert pushed.push(dump(seconds), rank=7, project="tests")
    pushed.push(dump(2.0))
    assert (pushed.totals()["seconds"], pushed.totals()["ranks"]) == (7, 2)
    assert pushed.report("totals", project="tests")["seconds"] == 7
    assert pushed.download("run.pcprof") and profconcat.load("run.pcprof").total_tt == 7
    with raises(ValueError, "cannot stand for 3"):
        pushed.push("run.pcprof", rank=3)
    assert pushed.run in [run["name"] for run in pushed.runs()]
    wide = {("app.py", line, "f"): (1, 1, 1.0, 1.0, {}) for line in range(2500)}
    pushed.push(marshal.dumps(wide))
    assert len(pushed.tree()) == 2000 and len(pushed.tree(limit=9999)) > 2500
    pushed.clear()
    with raises(profconcat.CommandError, pushed.run):
        pushed.totals()
    with raises(profconcat.CommandError, "token"):
        profconcat.Client(url=url, token="wrong").totals()
    profconcat.Client(file).stop()


main()
