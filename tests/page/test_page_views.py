"""Every view of the page, both from `profconcat view` and as an offline file."""

import json
import marshal
import re

import call_trees
import dumps
import sessions
from pages import BOX_HEIGHT, expect, new_tab_fixture, show_fixture, view_fixture  # noqa: F401
from vmprof_dumps import MEMORY, Dump

VIEWS = [
    "Overview",
    "Flame graph",
    "Functions",
    "Call tree",
    "Ranks",
    "Timeline",
    "Memory",
    "Download",
]


def write_job(folder, ranks=8, slow=5):
    """Each rank has 1,000 samples. All wait for the slow one, which alone runs `fix`."""
    for rank in range(ranks):
        stacks = {"main;solve;kernel": 500, "main;solve": 100, "main;write;kernel": 100}
        stacks["main;solve;fix" if rank == slow else "main;MPI_Barrier"] = 300
        call_trees.write_folded(folder / f"r.{rank}", stacks)
    return "r.%d"


def test_the_overview_names_the_slow_rank_and_the_flawed_ones(show, tmp_path):
    write_job(tmp_path, 10)
    (tmp_path / "r.7").unlink()
    (tmp_path / "r.8").write_bytes(b"")
    tab = show("r.%d", status=3)
    assert tab.find(".verdict").text_content().startswith("Rank 5 is slow: it spends 300 samples")
    warnings = tab.find(".warnings li").all_text_contents()
    assert [line.split(" (")[0] for line in warnings] == ["Missing: rank 7", "Empty: rank 8"]
    assert tab.figures(".facts")["Total samples"] == "8,000"
    assert "waiting, 26.3%" in tab.find(".legend").text_content()
    assert tab.rows("Top functions")[0] == ["kernel", "4,80060.0%", "600", "600", "600", ""]

    tab.click("Rank 5 beside the mean")
    assert tab.rows("The rank beside the mean")[0] == ["fix", "300", "37.5", "+263"]
    assert tab.figures(".panel")["Work"] == "1,000 (mean 738, +35.6%)"
    tab.page.go_back()
    expect(tab.find(".verdict")).to_be_visible()


def test_one_slow_rank_of_many_is_plain_in_the_heat_map(show, tmp_path):
    tab = show(write_job(tmp_path, 700, slow=433)).click("Ranks")
    row = tab.pixels(".heat", 30)
    hot = [x for x, (red, _, blue, _) in enumerate(row) if red - blue > 150]
    assert 3 <= len(hot) <= 12 and hot[-1] - hot[0] < len(hot)
    tab.find(".heat").click(position={"x": hot[1], "y": 30})
    expect(tab.find(".panel h2")).to_have_text("Rank 433")
    tab.press("ArrowRight")
    assert tab.where()[2] == {"rank": "434"}


def test_the_flame_graph_zooms_searches_and_inverts(show, tmp_path):
    tab = show(write_job(tmp_path)).click("Flame graph").click_box(2, 0.3)
    assert tab.selected() == "solve"
    assert tab.figures(".details") == {
        "Total": "5,100 (63.8%)",
        "Self": "800 (10.0%)",
        "Min": "600 (rank 0)",
        "Mean": "638",
        "Max": "900 (rank 5)",
        "Ranks": "0-7",
    }
    tab.click_box(3, 4150 / 5100)
    assert (tab.selected(), tab.figures(".details")["Ranks"]) == ("fix", "5")
    tab.page.reload()
    assert tab.settle().selected() == "fix"
    tab.page.go_back()
    expect(tab.find(".details .name")).to_have_text("solve")

    tab.click("Reset zoom", "button")
    plain = tab.pixels(".flame canvas", 3 * BOX_HEIGHT + 2)[50]
    tab.press("/", *"KERN")
    expect(tab.page.get_by_role("status")).to_have_text("60.0% of all matched")
    assert tab.pixels(".flame canvas", 3 * BOX_HEIGHT + 2)[50] != plain

    tab.click("Inverted", "checkbox").click_box(1, 0.3).click_box(2, 0.95)
    assert (tab.selected(), tab.figures(".details")["Total"]) == ("write", "800 (10.0%)")


def test_a_search_leads_to_its_largest_match_in_the_same_colours(show, tmp_path):
    stacks = {"main (a.py:1);big (b.py:1)": 900, "main (a.py:1);fix (c.py:1)": 1}
    stacks |= {"main (a.py:1);via (c.py:5);fix (c.py:1)": 7}
    tab = show(call_trees.write_folded(tmp_path / "in", stacks)).click("Flame graph")
    modules = tab.find(".legend").text_content()
    tab.click("Functions").open_row("Functions", "fix").click("Find it in the flame graph")
    assert (tab.selected(), tab.figures(".details")["Total"]) == ("fix", "7 (0.8%)")
    tab.page.reload()
    assert tab.settle().find(".legend").text_content() == modules
    tab.page.get_by_label("Search").fill("bi")
    tab.press("Enter")
    assert tab.selected() == "big"


def test_keys_lead_into_a_view_and_back_keeps_its_scroll(show, tmp_path):
    stacks = {f"main;f{i}": 1000 - i for i in range(300)}
    tab = show(call_trees.write_folded(tmp_path / "in", stacks))
    tab.press("3", "ArrowDown", "End", "2", "ArrowDown")
    assert tab.selected() == "main"
    tab.page.go_back()
    expect(tab.table("Functions")).to_contain_text("f299")
    tab.press("/", *"f17", "ArrowDown", "Enter")
    expect(tab.find(".panel h2")).to_have_text("f17")


def test_a_search_marks_what_it_counts(show, tmp_path):
    (tmp_path / "in").write_text("\u0394T 3\n\u03b4t 1\n", encoding="utf-8")
    tab = show("in").go("flame?search=\u03b4T")
    expect(tab.page.get_by_role("status")).to_have_text("25.0% of all matched")
    assert tab.go("functions?search=\u03b4T").names("Functions") == ["\u03b4t"]


def test_the_flame_graph_by_keyboard_and_by_imbalance(show, tmp_path):
    tab = show(write_job(tmp_path), color_scheme="dark")
    tab.press("2")
    tab.choose("Colour", "by imbalance")
    row = tab.pixels(".flame canvas", 3 * BOX_HEIGHT + 2)
    kernel, fix = (row[int(len(row) * samples / 8000)] for samples in (2000, 4150))
    assert fix[0] - fix[2] > 100 > kernel[0] - kernel[2] and max(kernel[:3]) < 100
    tab.find(".flame").focus()
    tab.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert tab.selected() == "MPI_Barrier" and "zoom" in tab.where()[2]
    tab.press("Escape", "t")
    assert "zoom" not in tab.where()[2]
    assert min(tab.pixels(".flame canvas", 3 * BOX_HEIGHT + 2)[50][:3]) > 200


def test_estimated_paths_look_different_and_say_why(show, tmp_path):
    stats = call_trees.stats_of({"main;a;leaf": 3, "main;b;leaf": 1})
    tab = show(dumps.write(tmp_path / "prof", stats)).click("Flame graph")
    measured, estimated = (tab.pixels(".flame canvas", y)[300:330] for y in (4, BOX_HEIGHT + 4))
    assert len(set(measured)) == 1 < len(set(estimated))
    assert "pstats records" in tab.click_box(3, 0.9).find(".details .note").text_content()
    tab.choose("Metric", "calls")
    assert tab.where()[2]["metric"] == "calls:count" and tab.selected() == "leaf"
    assert not tab.figures(".details")["Total"].split(" (")[0].endswith("s")


def test_functions_sort_filter_and_open(show, tmp_path):
    for rank in range(2):
        stacks = {"main (a.py:1);solve (a.py:5);f (b.py:9)": 30 * (1 + rank)}
        stacks |= {"main (a.py:1);solve (a.py:6)": 10, "main (a.py:2);f (b.py:9)": 5}
        call_trees.write_folded(tmp_path / f"r.{rank}", stacks)
    tab = show("r.%d").click("Functions")
    assert tab.rows("Functions")[0] == ["f b.py:9", "10083.3%", "10083.3%", "35", "50", "65", "1"]
    assert tab.click("Function", "button").names("Functions")[:2] == ["f", "main"]
    tab.find(".head button", has_text="Function").click()
    assert tab.settle().names("Functions")[0] == "solve"
    tab.page.get_by_label("Filter").fill("B.PY")
    assert tab.settle().names("Functions") == ["f"]

    tab.open_row("Functions", "f")
    assert tab.rows("Callers") == [["solve a.py:5", "9090.0%"], ["main a.py:2", "1010.0%"]]
    assert tab.figures(".panel")["Max self"] == "65 (rank 1)"
    tab.find(".panel canvas").hover(position={"x": 100, "y": 100})
    expect(tab.find(".tip")).to_have_text("Rank 035")
    tab.open_row("Callers", "solve")
    assert tab.names("Callees") == ["f"]
    assert tab.rows("Lines") == [
        ["5", "9081.8%", "60", "1", "30"],
        ["6", "2018.2%", "10", "", "10"],
    ]


def test_the_call_tree_collapses_and_shows_all(show, tmp_path):
    stacks = {"main;big;inner": 9700, "main;mid;under": 290, "main;tiny": 10}
    tab = show(call_trees.write_folded(tmp_path / "in", stacks)).click("Call tree")
    assert tab.names("Call tree") == ["all", "main", "big", "inner", "mid"]
    assert tab.rows("Call tree")[-1][:2] == ["1 smaller call", "100.1%"]
    tab.open_row("Call tree", "big").press("ArrowDown", "ArrowRight")
    expect(tab.find(".name")).to_have_text(["all", "main", "big", "mid", "under"])
    assert tab.click("Show all", "checkbox").names("Call tree")[-1] == "tiny"
    assert tab.open_row("Call tree", "tiny").find(".panel h2").text_content() == "tiny"


def test_a_pyinstrument_rank_has_a_timeline(show, tmp_path):
    top = [sessions.thread(), sessions.frame("main")]
    hidden = sessions.frame("wrapper", "h1")
    for rank, order in enumerate(["aab", "bab"]):
        records = [[[*top, hidden, sessions.frame(name)], 1.0] for name in order]
        (tmp_path / f"s.{rank}").write_text(json.dumps(sessions.session(records)))
    tab = show("s.%d").click("Call tree")
    assert tab.names("Call tree") == ["MainThread", "main", "a", "b"]
    tab.choose("Order", "timeline of rank 1")
    assert tab.names("Call tree") == ["MainThread", "main", "b", "a", "b"]
    assert [row[2] for row in tab.rows("Call tree")[2:]] == ["0 s", "1.00 s", "2.00 s"]
    assert "wrapper" in tab.click("Show all", "checkbox").names("Call tree")


def test_jit_shares(show, corpus, pc):
    path = corpus / "vmprof" / "pypy-jit.prof"
    root = call_trees.tree(pc, path, "--metric", "samples")["nodes"][0]
    share = 100 * root["states"]["jit"] / root["inclusive"]
    assert show(path).click("Flame graph").figures(".details")["JIT"] == f"{share:.1f}%"


def test_memory_over_time_zooms_and_shows_stacks(show, corpus):
    tab = show(corpus / "vmprof" / "cpython-memory.prof").click("Memory")
    box = tab.find(".memory-plot canvas").bounding_box()
    left, right, y = box["x"] + 300, box["x"] + 400, box["y"] + 100
    tab.page.mouse.move(left, y)
    assert "main (heat.py:70)" in tab.find(".stack div").all_text_contents()
    tab.page.mouse.down()
    tab.page.mouse.move(right, y)
    tab.page.mouse.up()
    window = tab.settle().where()[2]
    assert 200 < int(window["x0"]) < int(window["x1"]) < 600
    tab.page.mouse.move(left, y)
    share = re.search(r"of (\d+) samples", tab.find(".running .note").text_content())
    samples = int(share[1]) if share else 1
    assert samples in (3, 4) if tab.is_offline else samples <= 2  # the server cut finer bins
    assert tab.click("Whole run", "button").where()[2] == {}


def test_a_zoomed_plot_shows_the_stack_of_that_moment_whatever_the_ranks_pace(show, tmp_path):
    names = {0x10: "py:early:1:app.py", 0x20: "py:late:5:app.py"}
    slow, fast = (Dump(mode=MEMORY, period=period) for period in (25_000, 5_000))
    samples = [slow.sample([0x10], kib=10)] * 120
    (tmp_path / "vm.0").write_bytes(b"".join(slow.records(samples, names)))
    samples = [fast.sample([0x10], kib=20)] * 150 + [fast.sample([0x20], kib=9000)] * 350
    (tmp_path / "vm.1").write_bytes(b"".join(fast.records(samples, names)))
    tab = show("vm.%d").go("memory?x0=50&x1=70")
    expect(tab.find(".running div")).to_have_text(["late (app.py:5)"])


def test_memory_at_the_peak_and_leaked_by_thread(show, corpus, pc):
    captures = corpus / "memray" / "rank%d.bin"
    tab = show(captures, "--split-threads").click("Memory")
    highest = tab.find(".stack b").text_content()
    frames = tab.find(".stack div").all_text_contents()
    tab.choose("Of", re.search(r"rank \d+", highest)[0])
    assert frames and frames == tab.find(".stack div").all_text_contents()
    tab.choose("Of", "all ranks")
    for moment, flags in (("at the peak", []), ("leaked", ["--leaks"])):
        expected = json.loads(pc("memory", "--json", *flags, captures).stdout)
        total = f"{expected['total'] / 2**20:.1f} MiB"
        tab.choose("Memory", moment).click("Flame graph", "button")
        assert tab.figures(".details")["Total"] == f"{total} (100.0%)"
        assert tab.is_offline or tab.figures(".details")["Ranks"] == "0-3"
        assert total in tab.click("Stats", "button").figures(".facts").values()
        largest = expected["lines_by_bytes"][0]["name"]
        assert tab.names("Lines that hold most")[0] == largest
        assert largest in tab.click("Table", "button").names("Stacks that hold memory")
    assert not any("thread " in name for name in tab.click("Tree", "button").names("Call tree"))
    assert tab.choose("Threads", "split").names("Call tree")[1].startswith("thread ")


def test_links_lead_to_the_very_line_and_function(show, tmp_path):
    for rank in range(6):
        stacks = {"solve (solver.py:10)": 5, "solve (solver.py:12)": 9000 if rank == 4 else 1000}
        stacks["setup (solver.py:5)"] = 5000
        stacks = {f"main (solver.py:1);{frame}": count for frame, count in stacks.items()}
        call_trees.write_folded(tmp_path / f"r.{rank}", stacks)
    tab = show("r.%d")
    tab.find(".links").get_by_text("solve").click()
    assert tab.settle().figures(".panel")["Max self"] == "9,005 (rank 4)"
    assert (
        tab.open_row("Functions", "solver.py:12").figures(".panel")["Max self"] == "9,000 (rank 4)"
    )
    assert tab.click("Find it in the flame graph").selected() == "solve"


def test_a_line_of_a_recursive_function_has_the_commands_share(show, pc, tmp_path):
    stack = [sessions.frame("walk", "l7")] * 9 + [sessions.frame("walk", "l9")]
    sessions.save(tmp_path / "in", sessions.session([(stack, 2.0)]))
    assert "100.0%" in pc("lines", "walk", "in").stdout
    tab = show("in").click("Functions").open_row("Functions", "walk")
    assert ["9", "2.00 s100.0%"] in tab.rows("Lines")


def test_values_below_the_cut_off_make_no_outlier_in_the_heat_map(show, pc, tmp_path):
    for rank in range(8):
        stacks = {f"main;f{i}": 1000 + i for i in range(64)}
        stacks["main;g"] = 1100 if rank == 3 else 990
        stacks["main;f63"] += 500 * (rank == 5)
        call_trees.write_folded(tmp_path / f"r.{rank}", stacks)
    pc("r.%d", "job.pcprof")
    tab = show("job.pcprof").click("Ranks")
    tab.find(".heat").press("Enter")
    assert tab.settle().where()[2] == {"rank": "5"}


def test_the_bars_of_ranks_with_one_number_stay_apart(show, pc, tmp_path):
    for name, counts in ("a", (100, 100)), ("b", (100, 900)):
        for rank, count in enumerate(counts):
            call_trees.write_folded(tmp_path / f"{name}.{rank}", {"main;f": count})
        pc(f"{name}.%d", f"{name}.pcprof")
    tab = show("a.pcprof", "b.pcprof").click("Functions").open_row("Functions", "f")
    bars = tab.find(".panel canvas")
    box = bars.bounding_box()
    tips = []
    for share in 0.62, 0.85:
        bars.hover(position={"x": box["width"] * share, "y": box["height"] / 2})
        tips.append(tab.find(".tip").inner_text().split())
    assert tips == [["Rank", "1", "100"], ["Rank", "1", "900"]]


def test_names_are_only_ever_text(show, tmp_path):
    name = "</script><!--<img src=x>\"'&amp; __proto__"
    for rank in range(2):
        stats = {(f"{name}.py", 1, name): (1, 1, 1.0 + 9 * rank, 1.0 + 9 * rank, {})}
        (tmp_path / f"p.{rank}").write_bytes(marshal.dumps(stats))
    tab = show("p.%d")
    assert name in tab.find(".verdict").text_content()
    assert tab.click("Flame graph").click_box(1, 0.5).selected() == name
    assert tab.click("Callers, callees and lines").find(".panel h2").text_content() == name
    for title in VIEWS:
        assert tab.click(title).find("img, .notice *").count() == 0
    origin = tab.page.url.split("#")[0]
    assert all(url.startswith((origin, "data:")) for url in tab.requests)

    # The policy lets in no other style, as it would no other script.
    style = "Object.assign(document.createElement('style'), {textContent: '* {display: none}'})"
    tab.page.evaluate(f"document.head.append({style})")
    expect(tab.find("header")).to_be_visible()
    assert tab.errors and all("Content Security Policy" in text for text in tab.errors)
    tab.errors.clear()


def test_a_stack_100000_deep(show, tmp_path):
    stack = ";".join(f"f{depth % 50}" for depth in range(100_000))
    tab = show(call_trees.write_folded(tmp_path / "in", {stack: 5, "other": 1}))
    for title in VIEWS:
        assert tab.click(title).find(".notice *").count() == 0
    tab.click("Flame graph")
    for _ in range(2):
        tab.find(".flame").evaluate("flame => flame.scrollTo(0, 1e9)")
        tab.page.evaluate("() => new Promise(requestAnimationFrame)")
        tab.click_box(10, 0.1)
    assert tab.figures(".details")["Total"] == "5 (83.3%)"
    depth = tab.find(".flame").evaluate("flame => flame.scrollHeight") / BOX_HEIGHT
    assert depth < 1010 if tab.is_offline else depth > 1090  # the server went on from there
    assert tab.click("Inverted", "checkbox").click_box(1, 0.1).selected() == "f49"


def test_empty_and_error_states(show, tmp_path):
    tab = show(call_trees.write_folded(tmp_path / "in", {"main": 1}))
    expect(tab.click("Ranks").page.get_by_text("No ranks to compare")).to_be_visible()
    expect(tab.click("Memory").page.get_by_text("No memory data")).to_be_visible()
    expect(tab.go("functions?search=z").page.get_by_text("No function matches")).to_be_visible()
    assert tab.go("flame?zoom=gone&metric=none&colour=red").selected() == "all"
    assert tab.go("nonsense").where()[1] == "overview"


def test_job64(show, job64, tmp_path):
    tab = show(job64 / "prof.%d")
    assert tab.find(".verdict").text_content().startswith("Rank 37 is slow: it spends 9.15 s in")
    assert "against 2.06 ms on a typical rank" in tab.find(".verdict").text_content()
    assert tab.click("relax_boundary_cells").figures(".panel")["Max self"] == "9.15 s (rank 37)"
    for title in VIEWS:
        assert tab.click(title).find(".notice *").count() == 0
    if tab.is_offline:
        assert (tmp_path / "report.html").stat().st_size < 3_000_000
        expect(tab.page.get_by_text(re.compile(r"heaviest nodes of \d+,\d{3}"))).to_be_visible()
