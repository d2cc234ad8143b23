"""--focus, --ignore and --hide, on stacks against pprof and on pstats against known stacks."""

import collections
import json
import re

import dumps
import pytest
import support
from call_trees import by_path, random_stacks, self_values, stats_of, tree, write_folded

RULES = [
    ["--focus=f3"],
    ["--ignore=f[12]"],
    ["--hide=f[0-4]"],
    ["--focus=f1|f7", "--ignore=f2", "--hide=f1|f5"],
    [r"--focus=(?i)MOD\d+_2\.py$", "--hide=mod0_"],
]


def pprof_stacks(path, rules):
    command = [support.tool("go"), "tool", "pprof", "-traces", "-symbolize=none", *rules, path]
    stacks = collections.Counter()
    for block in re.split(r"-+\+-+\n", support.execute(command).stdout)[1:]:
        if block.strip():
            count, *names = block.split()
            stacks[";".join(reversed(names))] += int(count)
    return stacks


@pytest.mark.parametrize("rules", RULES)
def test_stacks_pass_as_in_pprof(pc, tmp_path, rules):
    stacks = {
        re.sub(r"f(\d)", lambda m: f"f{m[1]} (mod{int(m[1]) % 2}_{int(m[1]) % 3}.py:1)", stack): n
        for stack, n in random_stacks(1).items()
    }
    write_folded(tmp_path / "in", stacks)
    pc("in", "-o", "in.pb.gz")
    wanted = pprof_stacks(tmp_path / "in.pb.gz", rules)
    assert 0 < sum(wanted.values()) < sum(stacks.values())
    assert self_values(tree(pc, *rules, "in")) == wanted


def test_filters_run_before_the_spread(pc, tmp_path):
    write_folded(tmp_path / "p.0", {"main;a;x": 5, "main;b;x": 1})
    write_folded(tmp_path / "p.1", {"main;a;x": 1, "main;b;x": 7})
    node = by_path(tree(pc, "--hide=^[ab]$", "p.%d"))["main;x"]
    assert (node["min"], node["max"], node["max_rank"]) == (6, 8, 1)


def test_notes_follow_their_nodes(pc, corpus):
    dump = corpus / "vmprof" / "pypy-jit.prof"
    whole, kept, rest = (
        tree(pc, *rules, dump)["nodes"][0]["states"]["jit"]
        for rules in (["--hide=fib|step"], ["--focus=fib"], ["--ignore=fib"])
    )
    assert whole == kept + rest == tree(pc, dump)["nodes"][0]["states"]["jit"]


def top(pc, *args):
    report = json.loads(pc("top", "--json", *args).stdout)
    return report, {row["name"]: row for row in report["functions"]}


@pytest.mark.parametrize("seed", range(4))
def test_focus_on_stats_is_cumulative_time_and_ignore_the_rest(pc, tmp_path, seed):
    stats = stats_of(random_stacks(seed, recursive=False))
    dumps.write(tmp_path / "p", stats)
    total = sum(row[2] for row in stats.values())
    for name in ("f1", "f4", "f8"):
        cumulative = stats["app.py", 1, name][3]
        report, rows = top(pc, "--focus", name, "p")
        assert report["total"] == pytest.approx(cumulative)
        assert rows[name]["cumulative"] == pytest.approx(cumulative)
        assert rows[name]["calls"] == stats["app.py", 1, name][1]
        assert top(pc, "--ignore", name, "p")[0]["total"] == pytest.approx(total - cumulative)


def test_stats_are_exact_where_callers_tell_enough(pc, tmp_path):
    stacks = {"main": 1, "main;a": 2, "main;a;x": 4, "main;b": 8, "main;b;x": 16, "main;a;h;y": 32}
    dumps.write(tmp_path / "p", stats_of({**stacks, "main;a;h": 64}))
    report, rows = top(pc, "--focus=^a$", "--hide=^h$", "p")
    assert "estimated" not in report
    assert {name: (row["self"], row["cumulative"]) for name, row in rows.items()} == {
        "main": pytest.approx((0, 102)),
        "a": pytest.approx((66, 102)),
        "x": pytest.approx((4, 4)),
        "y": pytest.approx((32, 32)),
    }
    pc("--hide=^h$", "p", "-o", "out")
    assert [key[2] for key in dumps.load(tmp_path / "out")["app.py", 1, "y"][4]] == ["a"]


def test_a_guess_is_called_one(pc, tmp_path):
    dumps.write(tmp_path / "p", stats_of({"main;a;lib;x": 1, "main;b;lib;y": 3}))
    assert top(pc, "--focus=^a$", "p")[0]["estimated"] is True


def test_hiding_stats_keeps_the_total(pc, tmp_path):
    stacks = {f"main;{stack}": count for stack, count in random_stacks(5).items()}
    dumps.write(tmp_path / "p", stats_of(stacks))
    report, rows = top(pc, "--hide=f[2-6]", "p")
    assert report["total"] == sum(stacks.values())
    assert sorted(rows) == ["f0", "f1", "f7", "f8", "main"]


def test_bytes_do_not_depend_on_who_read_what(pc, tmp_path):
    dumps.write_job(tmp_path, 7)
    rules = ["--focus=func1", "--ignore=func2$", "--hide=mod3", "prof.%d", "-o"]
    pc(*rules, "a.pcprof", "--threads=1")
    pc(*rules, "b.pcprof", np=3)
    assert (tmp_path / "a.pcprof").read_bytes() == (tmp_path / "b.pcprof").read_bytes()
    assert top(pc, "a.pcprof")[0]["total"] > 0


def test_a_built_in_matches_as_reports_spell_it(pc, tmp_path):
    test = "<method 'Test' of 'mpi4py.MPI.Request' objects>"
    dumps.write(tmp_path / "prof", stats_of({"main": 1, f"main;{test}": 4}))
    assert "MPI.Request.Test" in pc("top", "prof").stdout
    assert pc("total", "prof", r"--focus=^MPI\.Request\.Test$").stdout == "4\n"
    assert pc("total", "prof", "--ignore=Request.Test").stdout == "1\n"
    assert pc("total", "prof", "--ignore=method 'Test'").stdout == "1\n"


def test_names_need_not_be_utf8(pc, tmp_path):
    (tmp_path / "p").write_bytes("main;ok 1\nmain;résidu 2\n".encode() + b"main;a\xffbad 4\n")
    assert tree(pc, "--focus=bad$", "p")["total"] == 4
    assert tree(pc, "--focus=ré", "p")["total"] == 2


def test_nothing_left_is_no_error(pc, tmp_path):
    write_folded(tmp_path / "p", {"a;b": 1})
    dumps.write_job(tmp_path, 1)
    for source in ("p", "prof.0"):
        assert tree(pc, "--focus=absent", source)["total"] == 0
        pc("flame", "--focus=absent", source)
        pc("diff", "--focus=absent", source, source)
    assert pc("--focus=absent", "p", "--format=folded", "-o", "-").stdout == ""


def test_a_bad_expression_is_a_usage_error(pc):
    assert "bad regular expression 'a('" in pc("tree", "--hide=a(", "p", status=2).stderr
