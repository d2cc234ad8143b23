"""top, callers, callees, lines, stacks, total and info."""

import cProfile
import io
import json
import pstats
import re
import signal
import statistics
import subprocess
import unicodedata

import dumps
import pytest
import support
from pytest import approx
from reports import ask, ask_csv, by_name, key_of, on_terminal, write_sampled, write_traced

STACKS = {"main;fib;fib;fib;add": 5, "main;fib;add": 2, "main;add": 3, "main": 1}
LISTS = [["top"], ["callers", "."], ["callees", "."], ["stacks"], ["imbalance"], ["ranks"]]
COLOUR = re.compile("\x1b\\[\\d+m")


def printed(path, method, keys, *restrictions):
    """What pstats prints, less its list of files. Ties are in the order of profconcat's."""
    stats = pstats.Stats(str(path), stream=io.StringIO())
    stats.files = []
    stats.stats = dict(sorted(stats.stats.items(), key=lambda row: (-row[1][3], row[0])))
    getattr(stats.sort_stats(*keys), method)(*restrictions)
    return stats.stream.getvalue()


def test_every_sort_key_of_pstats(pc, tmp_path):
    path = dumps.write(tmp_path / "prof", dumps.random_stats(1))
    keys = [[key] for key in [*pstats.Stats().get_sort_arg_defs(), -1, 0, 1, 2]]
    for key in [*keys, ["file", "calls"], ["m", "na", "l"]]:
        ours = pc("top", "--pstats", "--sort", ",".join(map(str, key)), path).stdout
        assert ours == printed(path, "print_stats", key), key


@pytest.mark.parametrize(
    "restrictions", [[5], [0.33], ["mod[12]", 0.5], [0.5, r"\(func\d\)|'"], ["nothing"], [0], [1.0]]
)
def test_restrictions_of_pstats(pc, tmp_path, restrictions):
    path = dumps.write(tmp_path / "prof", dumps.random_stats(2))
    words = ["--pstats", "-s", "time", *(f"--restrict={what}" for what in restrictions)]
    assert pc("top", *words, path).stdout == printed(path, "print_stats", ["time"], *restrictions)
    for command in "callers", "callees":
        wanted = printed(path, f"print_{command}", ["time"], "func", *restrictions)
        assert pc(command, *words, "func", path).stdout == wanted


def assert_same_tables(pc, path):
    for command in ["top"], ["callers", ""], ["callees", ""]:
        method = "print_stats" if command == ["top"] else f"print_{command[0]}"
        ours = pc(*command, "--pstats", "--sort", "stdname", "--keep-addresses", path).stdout
        assert ours == printed(path, method, ["stdname"])


def test_pstats_text_of_a_real_run(pc, tmp_path):
    def größe(n):
        return len(sorted(range(n))) if n < 2 else größe(n - 1) + größe(n - 2)

    profiler = cProfile.Profile()
    profiler.runcall(größe, 9)
    profiler.dump_stats(tmp_path / "prof")
    assert_same_tables(pc, tmp_path / "prof")


@pytest.mark.parametrize("name", ["cprofile-3.13", "profile-3.11", "big-counts-3.11", "yappi-3.11"])
def test_pstats_text_of_other_producers(pc, corpus, name):
    assert_same_tables(pc, corpus / "pstats" / "versions" / f"{name}.prof")


def test_top_has_the_sums_and_the_spread(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 6)
    added, ranks = dumps.added(paths), [dumps.load(path) for path in paths]
    report = ask(pc, "top", "prof.%d")
    assert list(report) == ["ranks", "metric", "unit", "total", "functions"]
    assert (report["ranks"], report["metric"], report["unit"]) == (6, "time", "seconds")
    assert report["total"] == approx(sum(row[2] for row in added.values()))
    assert [key_of(r) for r in report["functions"]] == sorted(added, key=lambda k: -added[k][2])
    for row in report["functions"]:
        own = [rank.get(key_of(row), (0, 0, 0))[2] for rank in ranks]
        primitive, calls, self_time, cumulative, _ = added[key_of(row)]
        assert (row["calls"], row["primitive_calls"]) == (calls, primitive)
        assert [
            row[key] for key in ("self", "cumulative", "min", "mean", "max", "stddev")
        ] == approx(
            [self_time, cumulative, min(own), sum(own) / 6, max(own), statistics.pstdev(own)]
        )
        assert (row["min_rank"], row["max_rank"]) == (own.index(min(own)), own.index(max(own)))
    as_text = [{key: str(value) for key, value in row.items()} for row in report["functions"]]
    assert ask_csv(pc, "top", "prof.%d") == as_text
    busiest = ask(pc, "top", "--metric", "calls", "-n", 1, "prof.%d")["functions"][0]
    assert busiest["max"] == max(rank.get(key_of(busiest), (0, 0))[1] for rank in ranks)


def test_added_up_ranks_have_no_spread(pc, tmp_path):
    pc(write_traced(tmp_path, [{"a": 1}, {"a": 2}]), "merged.prof")
    (row,) = ask(pc, "top", "merged.prof")["functions"]
    assert (row["self"], row["max"], row["max_rank"]) == (3, None, None)
    assert not ask(pc, "info", "merged.prof")["per_rank"]


def test_top_as_text(pc, tmp_path):
    for rank, slow in enumerate([0.5, 1500.0]):
        stats = {
            ("/app/a/util.py", 3, "slow"): (1, 1200, slow, slow, {}),
            ("/app/b/util.py", 4, "quick"): (1, 1, 0.00125, 0.00125, {}),
            ("/app/b/__init__.py", 1, "<module>"): (1, 1, 2e-6, 2e-6, {}),
            ("/app/b/only.py", 5, "idle"): (1, 1, 0.0, 0.0, {}),
        }
        dumps.write(tmp_path / f"prof.{rank}", stats)
    rows = pc("top", "prof.%d").stdout.splitlines()[3:]
    assert rows[0].split()[:4] == ["2,400/2", "1,500", "s", "100.0%"]
    assert "2.50 ms" in rows[1] and "4.00 us" in rows[2]
    places = ["a/util.py:3", "b/util.py:4", "b/__init__.py:1", "only.py:5"]
    assert [row.split()[-1] for row in rows] == places
    assert len({row.index(place) for row, place in zip(rows, places)}) == 1
    assert "(3 more functions" in pc("top", "-n", 1, "prof.%d").stdout


def test_a_function_counts_once_per_stack(pc, tmp_path):
    inputs = write_sampled(tmp_path, [STACKS])

    def cumulative(rows):
        return {row["name"]: row["cumulative"] for row in rows}

    assert cumulative(ask(pc, "top", inputs)["functions"]) == {"main": 11, "fib": 7, "add": 10}
    (add,) = ask(pc, "callers", "^add$", inputs)["functions"]
    assert cumulative(add["callers"]) == {"fib": 7, "main": 3}
    (main,) = ask(pc, "callees", "^main$", inputs)["functions"]
    assert cumulative(main["callees"]) == {"fib": 7, "add": 3}
    report = ask(pc, "callees", "--all", "^(main|fib)$", inputs)
    main, fib = report["functions"]
    assert cumulative(main["callees"]) == {"fib": 7, "add": 10} and not report["estimated"]
    assert (fib["cumulative"], cumulative(fib["callees"])) == (7, {"add": 7, "fib": 5})
    rows = ask_csv(pc, "callers", "^add$", inputs)
    assert [(row["function_name"], row["name"]) for row in rows] == [
        ("add", "fib"),
        ("add", "main"),
    ]
    assert "No function matches" in pc("callers", "nothing", inputs).stdout


def test_stacks(pc, tmp_path):
    inputs = write_sampled(tmp_path, [STACKS])
    stacks = ask(pc, "stacks", inputs)["stacks"]
    listed = [(";".join(frame["name"] for frame in s["frames"]), s["self"]) for s in stacks]
    assert listed == sorted(STACKS.items(), key=lambda stack: -stack[1])
    lines = pc("stacks", "-n", 1, inputs).stdout.splitlines()
    assert [line.strip() for line in lines[2:8]] == ["5 (45.5%)", *listed[0][0].split(";")]
    assert len(ask_csv(pc, "stacks", inputs)) == 11


@pytest.mark.parametrize("command", [["stacks"], ["callees", "--all", "."]])
def test_paths_from_stats_are_called_estimated(pc, tmp_path, command):
    dumps.write_job(tmp_path, 1)
    assert ask(pc, *command, "prof.0")["estimated"]
    assert "estimated" in pc(*command, "prof.0").stdout


def vmprof_key(name):
    _, function, line, file = name.split(":", 3)
    return file, int(line), function


def nodes_of(tree):
    nodes = [tree]
    for node in nodes:
        nodes.extend(node["children"])
    return nodes


def test_answers_of_vmprof(pc, corpus):
    path = corpus / "vmprof" / "cpython-plain.prof"
    wanted = json.loads(path.with_suffix(".prof.expected.json").read_text())
    rows = ask(pc, "top", "--metric", "samples", path)["functions"]
    top = {vmprof_key(name): count for name, count in wanted["top_by_name"].items()}
    assert {key_of(row): row["cumulative"] for row in rows} == top
    beneath = wanted["function_profile"]
    name = vmprof_key(beneath["name"])[2]
    (row,) = ask(pc, "callees", "--all", "--metric", "samples", f"^{name}$", path)["functions"]
    keys = {address: vmprof_key(name) for name, address, _ in wanted["top_profile"]}
    assert row["cumulative"] == beneath["total"]
    assert {key_of(callee): callee["cumulative"] for callee in row["callees"]} == {
        keys[address]: count for address, count in beneath["result"]
    }


def test_lines_and_jitcodes_of_vmprof(pc, corpus):
    path = corpus / "vmprof" / "cpython-lines.prof"
    tree = json.loads(path.with_suffix(".prof.expected.json").read_text())["tree"]
    (node,) = (node for node in nodes_of(tree) if ":stencil:" in node["name"])
    (row,) = ask(pc, "lines", "^stencil$", path)["functions"]
    assert {str(line["line"]): line["cumulative"] for line in row["lines"]} == node["lines"]
    jitted = corpus / "vmprof" / "pypy-jit.prof"
    code = ask(pc, "lines", ".", jitted)["functions"][0]["jitcodes"][0]
    assert re.search(f"{code['address']} +{code['samples']}\n", pc("lines", ".", jitted).stdout)


def test_lines_from_frames(pc, tmp_path):
    stacks = {"f (a.py:7)": 2, "f (a.py:9);g (a.py:20)": 5, "f (b.py:7)": 1}
    rows = ask_csv(pc, "lines", "^f$", write_sampled(tmp_path, [stacks]))
    assert [(row["function_file"], row["line"], row["cumulative"]) for row in rows] == [
        ("a.py", "7", "2"),
        ("a.py", "9", "5"),
        ("b.py", "7", "1"),
    ]
    inputs = write_traced(tmp_path, [{"f": 1}])
    assert "no values by line" in pc("lines", "f", inputs, status=1).stderr


def test_a_function_that_recurses_from_several_lines_counts_once(pc, tmp_path):
    stacks = {"f (a.py:9);f (a.py:8);f (a.py:7)": 6, "f (a.py:9)": 4}
    (row,) = ask(pc, "lines", "^f$", write_sampled(tmp_path, [stacks]))["functions"]
    assert (row["line"], row["self"], row["cumulative"], row["calls"]) == (9, 10, 10, 10)
    assert [line["cumulative"] for line in row["lines"]] == [6, 6, 10]


def test_total_and_info(pc, tmp_path):
    inputs = write_traced(tmp_path, [{"a": 0.1, "b": 1e-5}, {"a": 0.2}])
    assert pc("total", inputs).stdout == "0.30001\n"
    assert pc("total", "--metric", "calls", inputs).stdout == "3\n"
    assert pc("total", "--expect-ranks", 3, inputs, status=3).stdout == "0.30001\n"
    info = ask(pc, "info", inputs)
    assert (info["rank_set"], info["functions"], info["per_rank"]) == ("0-1", 2, True)
    assert info["formats"] == [{"name": "pstats", "files": 2}]
    assert by_name(info["metrics"])["calls"]["total"] == 3
    assert re.search(r"ranks +2 \(0-1\)", pc("info", inputs).stdout)


def test_a_sum_of_peaks_is_an_upper_bound(pc, corpus):
    inputs = corpus / "memray" / "rank%d.bin"
    for command in [*LISTS, ["total"], ["info"]]:
        done = pc(*command, inputs)
        assert "upper bound" in done.stdout + done.stderr, command
    assert ask(pc, "top", inputs)["upper_bound"]
    assert "upper_bound" not in ask(pc, "top", "--metric", "leaked_bytes", inputs)
    assert "upper_bound" not in ask(pc, "top", "--ranks", 0, inputs)


@pytest.mark.parametrize(
    "words, cause",
    [
        (["top", "--sort", "speed"], "no sort key; the keys are self"),
        (["top", "--sort", "c"], "ambiguous"),
        (["top", "--restrict", "("], "parenthesis"),
        (["top", "--restrict", "1.5"], "between 0.0 and 1.0"),
        (["top", "--metric", "joules"], "they have time (seconds), calls (count)"),
        (["top", "--json", "--csv"], "not both"),
        (["top", "--json", "--pstats"], "--pstats"),
        (["top", "-n", "x"], "whole number"),
        (["callers", "["], "]"),
        (["callers"], "and then an input"),
        (["callees", "--all", "--pstats", "a"], "--all"),
        (["imbalance", "--wait", "("], "parenthesis"),
    ],
)
def test_mistakes_name_their_cause(pc, tmp_path, words, cause):
    done = pc(*words, write_traced(tmp_path, [{"a": 1}] * 2), status=2)
    assert cause in done.stderr and not done.stdout


def test_hostile_names_stay_text(pc, tmp_path):
    names = [
        "=cmd|' /C calc'!A0",
        " @SUM(1)",
        "+1",
        "-1",
        "\x1b[2J\x9b\n\r\t",
        '",\\',
        "\udcff\u202e",
    ]
    for rank in range(2):
        keys = [(name, 1, name) for name in names]
        own = (1, 1, 1.0 + 9 * rank, 10.0)
        dumps.write(tmp_path / f"prof.{rank}", {key: (*own, {keys[4]: own}) for key in keys})
    for command in [*LISTS, ["top", "--pstats"], ["callers", "--pstats", "."]]:
        text = pc(*command, "prof.%d").stdout
        assert all(c == "\n" or c.isprintable() for c in text), command
    for command in LISTS:
        ask(pc, *command, "prof.%d")
        for row in ask_csv(pc, *command, "prof.%d"):
            assert all(cell.isprintable() for cell in row.values()), command
            assert not any(cell.strip().startswith(tuple("=+-@")) for cell in row.values())
    listed = set(by_name(ask(pc, "top", "prof.%d")["functions"]))
    assert listed == {*names[:-1], "\\xff\u202e"}


def width_of(line):
    return sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in line)


def test_text_fits_a_terminal(tmp_path):
    columns = 50
    ranks = [{"計算" * 60: 1 + 9 * (rank == 3), "x" * 300: 2, "short": 1} for rank in range(20)]
    inputs = write_traced(tmp_path, ranks)
    for command in LISTS:
        shown = on_terminal([*command, inputs], tmp_path, columns)
        assert COLOUR.search(shown)
        assert max(map(width_of, COLOUR.sub("", shown).splitlines())) <= columns, command


def test_colour_and_width_follow_the_environment(pc, tmp_path):
    inputs = write_traced(tmp_path, [{"x" * 300: 1}, {"x" * 300: 2}])
    for variables in {"NO_COLOR": "1"}, {"TERM": "dumb"}:
        assert "\x1b" not in on_terminal(["top", inputs], tmp_path, 80, **variables)
    assert "\x1b" not in on_terminal(["top", "--json", inputs], tmp_path, 80)
    assert on_terminal(["imbalance", inputs], tmp_path, 80, LC_ALL="C").isascii()
    piped = pc("top", inputs, env={"COLUMNS": ""}).stdout
    assert "x" * 300 in piped and "\x1b" not in piped
    assert max(map(len, pc("top", inputs, env={"COLUMNS": "60"}).stdout.splitlines())) == 60


@pytest.mark.parametrize("words", [["top"], ["flame"], ["diff", "prof.0"]])
def test_a_closed_pipe_ends_quietly(tmp_path, words):
    inputs = write_traced(tmp_path, [{f"f{i}": 1 for i in range(5000)}])
    command = [support.BINARY, *words, *["--json"] * (words != ["flame"]), inputs]
    for restore_signals in True, False:  # Python, like some shells and launchers, ignores SIGPIPE
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(
            command, cwd=tmp_path, restore_signals=restore_signals, **pipes
        ) as top:
            top.stdout.close()
            assert top.stderr.read() == b""
        assert top.returncode in (0, -signal.SIGPIPE)


def test_a_very_deep_stack(pc, tmp_path):
    depth = 100_000
    stack = ";".join(f"f{i % 50_000} (a.py:1)" for i in range(depth))
    inputs = write_sampled(tmp_path, [{stack: 900}, {stack: 1, stack + ";MPI_Wait": 899}])
    assert len(ask(pc, "stacks", "-n", 1, inputs)["stacks"][0]["frames"]) == depth
    (row,) = ask(pc, "callees", "--all", "^f0$", inputs)["functions"]
    assert len(row["callees"]) == 50_001 and row["callees"][0]["cumulative"] == 1800
    assert ask(pc, "info", inputs)["depth"] == depth + 1
    for command in [*LISTS, ["lines", "."], ["total"]]:
        assert "1800" in pc(*command, inputs).stdout.replace(",", "")


def test_all_callees_of_very_many_functions(pc, tmp_path):
    count = 50_000
    inputs = write_sampled(tmp_path, [{f"f{i};g": 1 for i in range(count)}])
    assert pc("callees", "--all", "--csv", "^f", inputs).stdout.count("\n") == count + 1


def test_under_mpirun(pc, tmp_path):
    ranks = [{"main;" + "x" * 200: 100 * rank, "main;MPI_Wait;poll": 900} for rank in range(5)]
    inputs = write_sampled(tmp_path, ranks)
    assert pc("imbalance", inputs, np=3).stdout == pc("imbalance", inputs).stdout


def test_a_path_that_ends_in_another_has_a_label_of_its_own(pc):
    files = ["solver.py", "/lib/scipy/solver.py", "scipy/solver.py"]
    shown = pc("top", "-", stdin="".join(f"f ({file}:3) 5\n" for file in files).encode()).stdout
    assert sorted(re.findall(r"(\S+):3", shown)) == ["lib/scipy/solver.py", *sorted(files[::2])]
