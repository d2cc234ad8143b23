"""Reading and writing pstats dumps, with pstats itself as the oracle."""

import cProfile
import gzip
import json
import marshal
import pstats
import re
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import dumps
import pytest
from support import execute, tool

F, G, H = [("m.py", line, name) for line, name in enumerate("fgh", 1)]


@pytest.mark.parametrize("seed", range(5))
def test_merge_equals_stats_add(pc, tmp_path, seed):
    paths = dumps.write_job(tmp_path, 3 + 4 * seed, seed=seed)
    pc("prof.%d", "merged.prof")
    dumps.assert_merged(tmp_path / "merged.prof", paths)


def test_real_cprofile_dumps(pc, tmp_path):
    def fib(n):
        return n if n < 2 else fib(n - 1) + fib(n - 2)

    for rank in range(3):
        profiler = cProfile.Profile()
        profiler.runcall(lambda n: re.compile(f"(a|b){{{fib(n)}}}"), 8 + rank)
        profiler.dump_stats(tmp_path / f"prof.{rank}")
    pc("prof.%d", "merged.prof")
    dumps.assert_merged(tmp_path / "merged.prof", sorted(tmp_path.glob("prof.*")))


@pytest.mark.parametrize("version", range(marshal.version + 1))
def test_every_marshal_version(pc, tmp_path, version):
    stats = dumps.random_stats(version, functions=200)
    (tmp_path / "in").write_bytes(marshal.dumps(stats, version))
    pc("in", "out")
    dumps.assert_same_stats(dumps.load(tmp_path / "out"), stats)


def test_round_trip_is_stable(pc, tmp_path):
    dumps.write_job(tmp_path, 4)
    pc("prof.%d", "once")
    pc("once", "twice")
    assert (tmp_path / "once").read_bytes() == (tmp_path / "twice").read_bytes()


def test_objects_shared_through_references(pc, tmp_path):
    edge = (2**40, 1, 0.5, 0.5)
    callers = {F: edge, G: edge}
    row = (1, 2, 0.25, 0.5, callers)
    stats = {F: row, G: row, H: (3, 3, 1, 2, callers)}
    dumps.write(tmp_path / "in", stats)
    pc("in", "out")
    dumps.assert_same_stats(dumps.load(tmp_path / "out"), stats)


def test_callers_whose_bytes_repeat_their_rows(pc, tmp_path):
    """The two counts stand the other way round in a row, and a flagged count takes a slot."""

    def numbers(line):
        counts = [int(str(1000 + line)), int(str(2000 + line))]
        return (*counts, line % 8 + 0.5, line % 8 + 0.75)

    stats, held = {}, []
    for line in range(1, 400):
        own, callers = numbers(line), numbers(line)
        if line % 2:
            held += [*own[:2], *callers[:2]]  # marshal flags what has a second reference
        stats["m.py", line, "f"] = (*own, {("m.py", line % 399 + 1, "f"): callers})
        del own, callers
    for rank in range(4):  # four times 7.5 s is beyond 64 bits
        (tmp_path / f"prof.{rank}").write_bytes(marshal.dumps(stats))
    pc("prof.%d", "out", "--threads", 1)
    dumps.assert_merged(tmp_path / "out", sorted(tmp_path.glob("prof.*")))


def test_counts_beyond_64_bits_and_negative_times(pc, tmp_path):
    for rank in range(3):
        dumps.write(tmp_path / f"prof.{rank}", {F: (2**63, 2**63 + 1, -0.5, 1e9, {})})
    pc("prof.%d", "out")
    assert dumps.load(tmp_path / "out") == {F: (3 * 2**63, 3 * 2**63 + 3, -1.5, 3e9, {})}


def test_an_edge_that_one_dump_only_counts_has_no_time(pc, tmp_path):
    counted = dumps.write(tmp_path / "a", {F: (1, 1, 1.0, 1.0, {G: 4}), G: (1, 1, 1.0, 2.0, {})})
    timed = {G: (2, 1, 0.5, 0.75), F: (1, 1, 0.25, 0.25)}
    dumps.write(tmp_path / "b", {F: (1, 1, 1.0, 1.0, timed)})
    pc("a", "-o", "same")
    dumps.assert_merged(tmp_path / "same", [counted])
    pc("a", "b", "-o", "mixed.pcprof")
    pc("mixed.pcprof", "-o", "mixed")
    callers = dumps.load(tmp_path / "mixed")[F][4]
    assert (repr(callers[G]), callers[F]) == ("(6, 6, -0.0, -0.0)", timed[F])
    for name in ("mixed.pcprof", "mixed"):
        (subject,) = json.loads(pc("callers", "^f$", name, "--json").stdout)["functions"]
        rows = {row["name"]: (row["calls"], row["cumulative"]) for row in subject["callers"]}
        assert rows == {"g": (6, None), "f": (1, 0.25)}


def test_the_profile_module_run_as_a_script(pc, tmp_path):
    source = "def f(x=(1.5, 2j, 10**30, b'', ..., None)):\n    return x in {1, 2} or x[1:2]\nf()\n"
    (tmp_path / "app.py").write_text(source)
    execute([sys.executable, "-m", "profile", "-o", "in", "app.py"], cwd=tmp_path)
    pc("in", "-o", "out")

    def counts(path):
        rows = dumps.load(tmp_path / path).items()
        return {
            (*key[:2], key[2] if isinstance(key[2], str) else "<code object>"): row[:2]
            for key, row in rows
        }

    assert counts("out") == counts("in")


@pytest.mark.parametrize("option", [("--focus", "^g$"), ("--hide", "^h$")])
def test_filters_keep_what_is_known_and_unknown_in_a_cycle(pc, tmp_path, option):
    top, h = ("m.py", 7, "top"), ("m.py", 9, "h")
    stats = {
        top: (1, 1, 1.0, 9.0, {}),
        F: (2, 8, 4.0, 8.0, {top: (2, 2, 1.0, 8.0), G: (6, 3, 3.0, 5.0)}),
        G: (3, 6, 3.0, 6.0, {F: (6, 3, 3.0, 6.0)}),
        h: (1, 1, 1.0, 1.0, {G: (1, 1, 1.0, 1.0)}),
    }

    def filtered(change):
        changed = {
            key: (*row[:4], {by: change(edge) for by, edge in row[4].items()})
            for key, row in stats.items()
        }
        pc(dumps.write(tmp_path / "in", changed), *option, "-o", "out")
        return [edge for row in dumps.load(tmp_path / "out").values() for edge in row[4].values()]

    assert min(min(edge[:2]) for edge in filtered(lambda edge: edge)) > 0
    assert {edge[:2] for edge in filtered(lambda edge: (-1, -1, *edge[2:]))} == {(-1, -1)}
    assert {type(edge) for edge in filtered(lambda edge: edge[0])} == {int}


def test_unknown_call_counts_stay_unknown(pc, tmp_path):
    # Long enough for the fast path, which must not add to an unknown count either.
    known = {("m.py", line, "h"): (2, 3, 1.0, 1.0, {}) for line in range(50)}
    dumps.write(tmp_path / "a", {F: (5, 5, 1.0, 1.0, {G: (5, 5, 1.0, 1.0)}), **known})
    dumps.write(tmp_path / "b", {F: (-1, -1, 0.5, 0.5, {G: (-1, -1, 0.5, 0.5)})})
    for order in ("ab", "ba"):
        pc(*order, "-o", f"{order}.prof", "-o", f"{order}.pcprof", "--threads", 1)
    assert (tmp_path / "ab.prof").read_bytes() == (tmp_path / "ba.prof").read_bytes()
    pc("ba.pcprof", "-o", "again.prof")
    expected = {F: (-1, -1, 1.5, 1.5, {G: (-1, -1, 1.5, 1.5)}), **known}
    assert dumps.load(tmp_path / "again.prof") == expected
    rows = json.loads(pc("top", "ab.pcprof", "--json").stdout)["functions"]
    assert {row["name"]: row["calls"] for row in rows} == {"f": None, "h": 3}
    assert ",f,,,1.5," in pc("top", "ab.pcprof", "--csv").stdout
    assert " ? " in pc("top", "ab.pcprof").stdout
    assert pc("total", "ab.pcprof", "--metric", "calls").stdout == "155\n"
    assert "calls" in pc("total", "b", "--metric", "calls", status=None).stderr


def test_python_2_names_merge_with_python_3(pc, tmp_path):
    raw = {(b"caf\xc3\xa9/\xff.py", 1, b"f"): (1, 1, 1.0, 1.0, {})}
    key = ("café/\udcff.py", 1, "f")
    dumps.write(tmp_path / "two", raw)
    dumps.write(tmp_path / "three", {key: (1, 1, 1.0, 1.0, {})})
    pc("two", "three", "out")
    assert dumps.load(tmp_path / "out") == {key: (2, 2, 2.0, 2.0, {})}


def test_sampled_with_traced_warns(pc, tmp_path):
    dumps.write(tmp_path / "sampled", {F: (1, 5, 0.1, 0.5, {G: 5}), ("__sampled__",): True})
    dumps.write(tmp_path / "traced", dumps.flat_stats(f=1.0))
    assert "warning" not in pc("sampled", "alone").stderr
    assert marshal.loads((tmp_path / "alone").read_bytes()).keys() == {F, ("__sampled__",)}
    pc("sampled", "-o", "kept.pcprof")
    pc("kept.pcprof", "-o", "back")
    assert marshal.loads((tmp_path / "back").read_bytes())["__sampled__",] is True
    assert "sampled and traced" in pc("sampled", "traced", "out").stderr
    assert ("__sampled__",) not in dumps.load(tmp_path / "out")
    assert "sampled and traced" in pc("alone", "traced", "again").stderr


def test_joined_and_compressed_dumps(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 6)
    data = [path.read_bytes() for path in paths]
    (tmp_path / "joined").write_bytes(data[0] + data[1])
    (tmp_path / "gzipped").write_bytes(gzip.compress(data[2]) + gzip.compress(data[3]))
    packed = execute([tool("zstd"), "-c"], stdin=data[4] + data[5], text=False).stdout
    (tmp_path / "zstd").write_bytes(packed)
    pc("joined", "gzipped", "zstd", "out")
    dumps.assert_merged(tmp_path / "out", paths)


def test_joined_merges_keep_both(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 4)
    pc("prof.%d", "--ranks", "0-1", "a")
    pc("prof.%d", "--ranks", "2-3", "b")
    pc("-", "out", stdin=(tmp_path / "a").read_bytes() + (tmp_path / "b").read_bytes())
    dumps.assert_merged(tmp_path / "out", paths)


def test_addresses_are_dropped_unless_kept(pc, tmp_path):
    paths = [
        dumps.write(
            tmp_path / f"prof.{n}", {("~", 0, f"<function f at 0x7f1{n}>"): (1, 1, 1, 1, {})}
        )
        for n in range(2)
    ]
    pc("prof.%d", "joined")
    assert dumps.load(tmp_path / "joined") == {("~", 0, "<function f>"): (2, 2, 2.0, 2.0, {})}
    pc("--keep-addresses", "prof.%d", "kept")
    dumps.assert_merged(tmp_path / "kept", paths)


def test_strip_dirs_sums_colliding_callers(pc, tmp_path):
    a, b = ("a/util.py", 1, "g"), ("b/util.py", 1, "g")
    callers = {a: (3, 3, 1.0, 1.0), b: (5, 5, 2.0, 2.0)}
    dumps.write(
        tmp_path / "in", {F: (8, 8, 3, 3, callers), a: (1, 1, 1, 2, {}), b: (1, 1, 1, 3, {})}
    )
    pc("--strip-dirs", "in", "out")
    util = ("util.py", 1, "g")
    assert dumps.load(tmp_path / "out") == {
        F: (8, 8, 3.0, 3.0, {util: (8, 8, 3.0, 3.0)}),
        util: (2, 2, 2.0, 5.0, {}),
    }


def test_path_prefixes_draw_a_hint_and_can_be_mapped(pc, tmp_path):
    for rank in range(2):
        stats = {(f"/tmp/n{rank}/app.py", i + 2, f"f{i}"): (1, 1, 1.0, 1.0, {}) for i in range(8)}
        dumps.write(tmp_path / f"prof.{rank}", stats)
    assert "--map-path" in pc("prof.%d", "apart").stderr
    done = pc(
        "--map-path=/tmp/n=/no",
        "--map-path",
        "/tmp/n0=/app",
        "--map-path=/tmp/n1=/app",
        "prof.%d",
        "joined",
    )
    assert "--map-path" not in done.stderr
    assert dumps.load(tmp_path / "joined")["/app/app.py", 2, "f0"][1] == 2


def test_an_empty_dict_is_valid(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 1)
    dumps.write(tmp_path / "prof.1", {})
    assert "2 ranks" in pc("prof.%d", "out").stderr
    dumps.assert_merged(tmp_path / "out", paths)


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), 1e300, "text", None])
def test_impossible_values_are_refused(pc, tmp_path, bad):
    paths = dumps.write_job(tmp_path, 1)
    dumps.write(tmp_path / "prof.1", {**dumps.random_stats(7, 200), F: (1, 1, bad, 1.0, {})})
    assert re.search(r"prof\.1 \(rank 1\).*byte \d+", pc("prof.%d", "out", status=3).stderr)
    dumps.assert_merged(tmp_path / "out", paths)


def other_pythons():
    found = [*Path.home().glob(".pyenv/versions/*/bin/python")]
    return [tool("pypy3"), *found]


def test_other_pythons_load_the_output(pc, tmp_path):
    stats = {**dumps.random_stats(3), ("é\udcff" + "x" * 300, 2**40, "f"): (2**66, 2**66, 1, 1, {})}
    dumps.write(tmp_path / "in", stats)
    pc("in", "three")
    pc("--format", "pstats-py2", "in", "two")
    calls = sum(row[1] for row in stats.values())
    script = "import pstats, sys; print(pstats.Stats(sys.argv[1]).total_calls)"
    for python in other_pythons():
        is_two = execute([python, "-c", "import sys; print(sys.version[0])"]).stdout == "2\n"
        for name in ["two"] if is_two else ["two", "three"]:
            assert int(execute([python, "-c", script, tmp_path / name]).stdout) == calls


def test_gprof2dot_and_snakeviz_open_the_output(pc, tmp_path, browser):
    (tmp_path / "app.py").write_text("import json; json.dumps([1] * 999, indent=1)")
    for rank, module in enumerate(("cProfile", "cProfile", "profile")):
        execute([sys.executable, "-m", module, "-o", f"prof.{rank}", "app.py"], cwd=tmp_path)
    pc("prof.%d", "merged.prof")
    merged = tmp_path / "merged.prof"
    assert "dumps" in execute([tool("gprof2dot"), "-f", "pstats", merged]).stdout

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [tool("snakeviz"), "--server", "-H", "127.0.0.1", "-p", str(port), merged]
    url = f"http://127.0.0.1:{port}/snakeviz/{urllib.request.quote(str(merged), safe='')}"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 60
            while time.monotonic() < deadline:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            page = browser.new_page()
            page.route(lambda address: "127.0.0.1" not in address, lambda route: route.abort())
            page.goto(url)
            assert "(dumps)" in page.inner_text("#pstats-table")
        finally:
            server.terminate()


def without_marker(path):
    stats = marshal.loads(path.read_bytes())
    stats.pop(("__sampled__",), None)
    return stats


def test_corpus_versions(pc, tmp_path, corpus):
    versions = sorted((corpus / "pstats" / "versions").glob("*.prof"))
    calls = 0
    for path in versions:
        pc("--keep-addresses", path, "-o", "out")
        ours = without_marker(tmp_path / "out")
        calls += sum(row[1] for row in ours.values())
        if "2.7" not in path.name:  # which Python 3 cannot load
            dumps.assert_same_stats(ours, without_marker(path))
    pc(*versions, "all")
    assert pstats.Stats(str(tmp_path / "all")).total_calls == calls


def test_corpus_job64(pc, tmp_path, job64):
    pc("--keep-addresses", job64 / "prof.%d", "kept")
    dumps.assert_merged(tmp_path / "kept", [job64 / f"prof.{rank}" for rank in range(64)])
    done = pc(job64 / "prof.%d", "alone")
    assert re.fullmatch(r"profconcat: merged 64 ranks, 64 files, 8535 functions .*\n", done.stderr)
    pc(job64 / "prof.%d", "parallel", np=64)
    assert (tmp_path / "parallel").read_bytes() == (tmp_path / "alone").read_bytes()
    pc(job64 / "prof.%d", "job.pcprof")
    summary, each_rank = 1_000_000, 24_000
    assert (tmp_path / "job.pcprof").stat().st_size < summary + 64 * each_rank


@pytest.mark.parametrize(
    "rest, status", [(b"\nchecked\r\n\0\0", 0), (b"a;b 1\na;c 2\n", 3), (b"\x01\x02", 3)]
)
def test_only_a_remark_may_follow_a_whole_dump(pc, tmp_path, rest, status):
    (path,) = dumps.write_job(tmp_path, 1)
    done = pc("-", "out", stdin=path.read_bytes() + rest, status=status)
    assert "was ignored" in done.stderr
    dumps.assert_merged(tmp_path / "out", [path])
