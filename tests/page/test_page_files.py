"""`-o report.html`, `profconcat view`, and the trees that the page is given."""

import base64
import collections
import filecmp
import gzip
import json
import re
import socket
import urllib.request

import call_trees
import dumps
import pytest
from daemons import RUNS, serve_fixture, until  # noqa: F401
from pages import expect, new_tab_fixture, view_fixture  # noqa: F401


def test_the_file_has_the_same_bytes_from_the_same_data(pc, serve, tmp_path):
    dumps.write_job(tmp_path, 6)
    pc("prof.%d", "-o", "alone.html")
    pc("prof.%d", "-o", "mpi.html", np=3)
    for ranks in ("0-1", "2-5"):
        pc("prof.%d", "--ranks", ranks, "--append", "-o", "sum.pcprof", "-o", "appended.html")
    pc("sum.pcprof", "-o", "again.html")
    daemon = serve("prof.%d", "-o", "daemon.html")
    daemon.client("query", "dump")
    (tmp_path / "fetched.html").write_bytes(
        daemon.get(f"{RUNS}/default/profile?format=html").content
    )
    for first, *others in (("alone", "mpi"), ("again", "appended", "daemon", "fetched")):
        for name in others:  # the second group has only what a .pcprof file keeps of each rank
            assert filecmp.cmp(tmp_path / f"{first}.html", tmp_path / f"{name}.html", False), name


def test_a_page_alone_is_no_reason_to_remove_the_dumps(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 2)
    assert "would lose data" in pc("prof.%d", "--remove", "-o", "r.html", status=2).stderr
    assert all(path.exists() for path in paths)


def test_a_small_file_gives_its_profile_back(pc, new_tab, tmp_path):
    dumps.write_job(tmp_path, 3)
    pc("prof.%d", "-o", "report.html", "-o", "job.pcprof", "--metric", "calls")
    tab = new_tab().open((tmp_path / "report.html").as_uri()).click("Download")
    expect(tab.page.get_by_label("Metric")).to_have_value("calls:count")
    with tab.page.expect_download() as download:
        tab.click("report.pcprof")
    assert download.value.path().read_bytes() == (tmp_path / "job.pcprof").read_bytes()


@pytest.mark.parametrize("np", [None, 3])
def test_view_prints_one_url_and_opens_another(view, new_tab, tmp_path, np):
    dumps.write_job(tmp_path, 5)
    script, opened = tmp_path / "browser", tmp_path / "opened"
    script.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    script.chmod(0o755)
    viewer = view("prof.%d", np=np, env={"BROWSER": str(script)})
    until(lambda: opened.exists() and opened.read_text().endswith("\n"))
    assert viewer.url.startswith("http://127.0.0.1:") and not viewer.file.exists()
    for url in (opened.read_text().strip(), viewer.printed):
        tab = new_tab().open(url)
        assert tab.figures(".facts")["Ranks"] == "5"
        tab.page.close()
    assert np or viewer.interrupt() == 0


def test_view_is_exact_for_a_large_job(pc, view, new_tab, tmp_path):
    for rank in range(300):
        dumps.write(
            tmp_path / f"p.{rank}", dumps.flat_stats(**{f"f{i}": 1.0 + i for i in range(70)})
        )
    pc("p.%d", "--per-rank", "top", "top.pcprof")
    for source, notes in (("p.%d", 0), ("top.pcprof", 1)):
        tab = new_tab().open(view(source).printed)
        assert "balanced" in tab.find(".verdict").text_content()
        assert tab.page.get_by_text("The others are unknown").count() == notes
        tab.page.close()


def test_view_fails_as_a_merge_does(pc, view, tmp_path):
    assert "no input was given" in pc("view", status=2).stderr
    assert "not a port" in pc("view", "--port", "70000", "x", status=2).stderr
    assert "nothing: no such file" in pc("view", "nothing", status=1).stderr
    dumps.write_job(tmp_path, 2)
    (tmp_path / "prof.2").write_bytes(b"")
    viewer = view("--no-open", "prof.%d")
    assert viewer.interrupt() == 3 and viewer.log().count("prof.2") == 1


def test_view_and_serve_take_an_address_alike(view, serve, tmp_path):
    dumps.write_job(tmp_path, 1)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    viewer = view("--listen", f"127.0.0.1:{port}", "prof.%d")
    assert f"//127.0.0.1:{port}/" in viewer.printed and viewer.interrupt() == 0
    daemon = serve("--port", port)
    assert daemon.url == f"http://127.0.0.1:{port}"
    daemon.client("query", "runs", "--no-mpi")


def paths_of(subtree):
    paths = [()]
    for node in subtree["nodes"][1:]:
        paths.append((*paths[node["parent"]], subtree["frames"][node["frame"]]["name"]))
    return dict(zip(paths, subtree["nodes"]))


@pytest.mark.parametrize("inverted", [0, 1])
def test_a_pruned_tree_has_the_heaviest_nodes_beneath_any_zoom(serve, tmp_path, inverted):
    stacks = call_trees.random_stacks(3, count=300)
    expected = collections.Counter()
    for stack, count in stacks.items():
        frames = tuple(stack.split(";"))[:: -1 if inverted else 1]
        expected.update({frames[:depth]: count for depth in range(len(frames) + 1)})
    daemon = serve()
    daemon.put("job", 0, call_trees.write_folded(tmp_path / "in", stacks).read_bytes())

    def subtree(query):
        return json.loads(daemon.get(f"{RUNS}/job/page/tree?inverted={inverted}&{query}").content)

    whole = paths_of(subtree("limit=100000"))
    assert {path: node["value"] for path, node in whole.items()} == expected
    for focus in list(whole)[::15]:
        answer = subtree(f"limit=10&id={whole[focus]['id']}")
        nodes = paths_of(answer)
        assert list(nodes)[answer["focus"]] == focus
        beneath = [value for path, value in expected.items() if path[: len(focus)] == focus]
        shown = [node["value"] for node in answer["nodes"][answer["focus"] :]]
        assert shown == sorted(beneath, reverse=True)[:11]
        for path, node in nodes.items():
            left_out = [other for other in expected.keys() - nodes.keys() if other[:-1] == path]
            assert (node.get("more", 0), node["id"]) == (len(left_out), whole[path]["id"])


def test_a_tree_brings_the_modules_and_scores_that_colour_it(serve):
    daemon = serve()
    daemon.put("job", 0, b"f (a.py:1) 30\ng (b.py:1) 40\n")
    daemon.put("job", 1, b"f (a.py:1) 10\ng (b.py:1) 40\n")
    for rank in range(2):
        daemon.put("old", rank, b"f (a.py:1) 25\nh (c.py:1) 1\n")

    def scores(query):
        answer = daemon.get(f"{RUNS}/job/page/tree{query}").json()
        found = {path[0]: node["score"] for path, node in paths_of(answer).items() if path}
        return found, answer["modules"], answer["scale"][-1]["label"]

    assert scores("") == ({"f": 58, "g": 0}, ["b.py", "a.py"], "100% or more")
    changes = {"f": -30, "g": 100, "h": -100}
    assert scores("?base=old") == (changes, ["b.py", "a.py", "c.py"], "new or far more")


def test_the_hottest_functions_are_both_the_largest_and_the_most_uneven(serve):
    """Each rank spends most in a function of its own, but the job in the common one."""
    daemon = serve()
    for rank in range(60):
        stacks = f"common 50\nown{rank} {100 + rank}\n"
        stacks += "".join(f"even{i} 10\n" for i in range(60))
        daemon.put("job", rank, stacks.encode())
    heat = daemon.get(f"{RUNS}/job/page/heat").json()
    names = [function["name"] for function in heat["functions"]]
    assert len(set(names)) == 48 and {"common", "own59"} <= set(names)
    assert sum(name.startswith("even") for name in names) >= 9  # as the overview has ten


def test_wait_rules_reach_view_and_the_offline_file(view, pc, tmp_path):
    for rank, work in enumerate([1.0, 3.0]):
        dumps.write(tmp_path / f"prof.{rank}", dumps.flat_stats(work=work, halo=4 - work))

    def filed(name):
        page = (tmp_path / name).read_text()
        packed = re.search(r'data-topic="balance" data-metric="time:[^>]*>([^<]*)', page)[1]
        return json.loads(gzip.decompress(base64.b64decode(packed)))["rows"]

    def waiting(rows):
        return [row["waiting"] for row in rows]

    pc("prof.%d", "-o", "plain.html")
    assert waiting(filed("plain.html")) == [0, 0]
    pc("prof.%d", "--wait", "^halo$", "-o", "told.html")
    assert waiting(filed("told.html")) == [3, 1]
    pc("prof.%d", "--wait", "^halo$", "-o", "rank.%d.html", np=2)
    assert waiting(filed("rank.0.html") + filed("rank.1.html")) == [3, 1]
    viewer = view("prof.%d", "--wait-self", "^halo$")
    asked = viewer.printed.replace("/?", f"{RUNS}/default/page/balance?")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked) as answer:
        assert waiting(json.load(answer)["rows"]) == [3, 1]
