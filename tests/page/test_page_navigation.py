"""Every row and search leads somewhere, and the page keeps what the reader has set."""

import call_trees
import dumps
import sessions
from daemons import body, replace, serve_fixture  # noqa: F401
from pages import (  # noqa: F401
    expect,
    forgive_network_errors,
    new_tab_fixture,
    offline,
    served,
    show_fixture,
    view_fixture,
    visit,
)

FUNCTIONS = '.table[aria-label="Functions"]'


def write_wide(folder, width=4000):
    """The calls `tiny` and `needle` are too light for a first answer of the server."""
    stacks = {f"main;wide;g{i % 50};h{i}": 1000 for i in range(width)}
    stacks |= {"main;tiny;needle": 2, "main;write_report": 1}
    return call_trees.write_folded(folder / "in", stacks)


def test_a_search_opens_the_call_tree_and_the_views_link_to_each_other(show, tmp_path):
    tab = show(write_wide(tmp_path)).click("Call tree")
    tab.page.get_by_label("Search").fill("needle")
    expect(tab.find(".match .name")).to_have_text(["needle"])
    assert tab.names("Call tree") == ["all", "main", "wide", "tiny", "needle"]
    assert tab.click("In the flame graph").selected() == "needle"
    tab.click("Callers, callees and lines")
    assert tab.names("Callers") == ["tiny"]
    assert tab.click("In the call tree").find(".match .name").text_content() == "needle"


@served
def test_smaller_calls_open_to_the_last(show, tmp_path):
    tab = show(write_wide(tmp_path)).click("Call tree").open_row("Call tree", "wide")
    tab.open_row("Call tree", "2 smaller calls")
    expect(tab.find(".name")).to_have_text(["all", "main", "wide", "tiny", "write_report"])
    assert "smaller" not in tab.table("Call tree").text_content()


@offline
def test_pruned_calls_say_that_they_are(show, tmp_path):
    tab = show(write_wide(tmp_path, 17_000)).click("Call tree").open_row("Call tree", "wide")
    expect(tab.table("Call tree")).to_contain_text("2 smaller calls, which this file left out")


@served
def test_each_of_3000_steps_has_its_row(show, tmp_path):
    top = [sessions.thread(), sessions.frame("main")]
    records = [[[*top, sessions.frame(name)], 1.0] for _ in range(3000) for name in ("a", "b")]
    tab = show(sessions.save(tmp_path / "s.0", sessions.session(records))).go("tree?timeline=0")
    tab.table("Call tree").press("End")
    tab.open_row("Call tree", "not loaded yet")
    expect(tab.table("Call tree")).to_have_attribute("aria-rowcount", "6003")


def test_a_search_finds_text_as_the_page_prints_it(show, tmp_path):
    stacks = {"main (/a/job.py:1);relax (/a/job.py:62)": 3, "main (/a/job.py:1);f (/a/b.py:6)": 1}
    tab = show(call_trees.write_folded(tmp_path / "in", stacks)).click("Functions")
    for text in "job.py:62", "relax ", "relax job.py:62":
        tab.page.get_by_label("Filter").fill(text)
        assert tab.settle().names("Functions") == ["relax"]
    expect(tab.go("flame?search=job.py:62+").page.get_by_role("status")).to_contain_text("75.0%")


@served
def test_enter_in_the_flame_graphs_search_changes_only_the_zoom(show, tmp_path):
    tab = show(call_trees.write_folded(tmp_path / "in", {"main;a;leaf": 3, "main;b": 1}))
    search = tab.go("flame?inverted=1").page.get_by_label("Search")
    search.fill("leaf")
    tab.press("Enter")
    expect(tab.find(".details .name")).to_have_text("leaf")
    steps, zoom = tab.page.evaluate("history.length"), tab.where()[2]["zoom"]
    tab.press("Enter", "Enter")
    search.fill("nothing")
    tab.press("Enter")
    expect(tab.page.get_by_role("status")).to_have_text("No match")
    assert tab.where()[2] == {"inverted": "1", "search": "nothing", "zoom": zoom}
    assert tab.page.evaluate("history.length") == steps


def test_the_token_form_takes_a_url_and_forgets_old_errors(serve, new_tab, tmp_path):
    (tmp_path / "token").write_text("a+lasting/token==")
    daemon = serve("--token-file", "token")
    tab = new_tab().open(daemon.url)
    tab.page.get_by_label("Token").fill("wrong")
    expect(tab.click("Unlock", "button").find(".banner")).to_contain_text("not the token")
    tab.page.get_by_label("Token").fill(daemon.client("query", "url").stdout)
    tab.press("Enter")
    expect(tab.page.get_by_text("No runs yet")).to_be_visible()
    daemon.stop()
    serve("--listen", f"127.0.0.1:{daemon.port}")
    expect(tab.find(".banner")).to_contain_text("needs a token")
    assert "not the token" not in tab.find(".banner").text_content()
    forgive_network_errors(tab)


def test_the_list_of_runs_sorts_searches_and_remembers(serve, new_tab):
    daemon = serve()
    long_name = "a-very-long-name-" * 7
    for name in ["Zeta", "after", long_name, *(f"nightly-{i}" for i in range(2, 42))]:
        daemon.put(name, 0, body(a=1.0))
    tab = visit(new_tab, daemon, view="#/?sort=Run")
    rows = tab.rows("Runs")
    assert [row[1] for row in rows[1:4]] == ["after", "nightly-2", "nightly-3"]
    expect(tab.page.get_by_text("To remove a run")).to_be_visible()
    clipped = tab.table("Runs").get_by_text(long_name)
    clipped.hover()
    expect(clipped).to_have_attribute("title", long_name)

    tab.scroll(".table", 2000).click("Compare Zeta", "checkbox")
    scrolled = tab.scroll_of(".table")
    tab.table("Runs").get_by_text("nightly-41").click()
    tab.settle().page.go_back()
    expect(tab.page.get_by_label("Compare Zeta")).to_be_checked()
    assert tab.scroll_of(".table") == scrolled > 0
    tab.page.get_by_label("Filter").fill(rows[1][3] + " ")
    assert "after" in [row[1] for row in tab.settle().rows("Runs")]


def write_many(folder):
    """Two ranks of 200 functions, which all call `leaf`."""
    for rank in range(2):
        stacks = {f"main;f{i}": 500 - i + rank for i in range(200)}
        stacks |= {f"main;f{i};leaf": 1 + i for i in range(200)}
        dumps.write(folder / f"p.{rank}", call_trees.stats_of(stacks))
    return "p.%d"


@offline
def test_opening_a_function_keeps_the_sort_and_starts_at_the_top(show, tmp_path):
    tab = show(write_many(tmp_path))
    for title in "Calls", "Min self", "Mean self", "On rank":
        first = tab.go(f"functions?sort=-{title}").names("Functions")[:5]
        assert tab.open_row("Functions", first[1]).names("Functions")[:5] == first
        expect(tab.find(f"{FUNCTIONS} [aria-sort]")).to_have_text(title)
    tab.go("functions?search=main").open_row("Functions", "main")
    tab.scroll('[aria-label="Callees"]', 900).scroll(".panel", 900)
    assert tab.scroll_of(".panel") > 0
    tab.page.get_by_label("Filter").fill("leaf")
    tab.settle().open_row("Functions", "leaf")
    assert tab.scroll_of(".panel") == 0 and tab.names("Callers")[0] == "f199"
    tab.go("functions").scroll(FUNCTIONS, 2000).page.get_by_label("Filter").fill("f1")
    assert tab.settle().scroll_of(FUNCTIONS) == 0


@offline
def test_tabs_and_escape_keep_what_was_set(show, tmp_path):
    tab = show(write_many(tmp_path)).go("flame?search=leaf&colour=imbalance").click_box(1, 0.5)
    flame = tab.where()
    tab.go("functions?search=f1&sort=Total").open_row("Functions", "f12")
    functions = tab.where()
    assert tab.click("Flame graph").where() == flame
    assert tab.click("Functions").where() == functions
    selected = tab.find(f"{FUNCTIONS} [aria-selected=true] .name").text_content()
    tab.page.get_by_label("Filter").focus()
    tab.press("Escape")
    assert tab.find(".panel").is_hidden() and tab.where()[2] == {"search": "f1", "sort": "Total"}
    expect(tab.find(f"{FUNCTIONS} [aria-selected=true] .name")).to_have_text(selected)


def test_a_live_update_keeps_the_selected_row_in_sight(serve, new_tab, tmp_path):
    seconds = {f"f{i}": 500.0 - i for i in range(200)}
    replace(tmp_path / "prof.0", body(**seconds))
    daemon = serve("prof.%d", "--interval", "0.05")
    daemon.await_seconds(sum(seconds.values()))
    tab = visit(new_tab, daemon, view="#/default/functions").open_row("Functions", "f3")
    replace(tmp_path / "prof.0", body(**seconds | {"f3": 7.0}))
    expect(tab.find(".panel .figures")).to_contain_text("7.00 s")
    expect(tab.find(f"{FUNCTIONS} [aria-selected=true]")).to_be_in_viewport()


@offline
def test_nothing_is_cut_in_a_narrow_window(show, tmp_path):
    tab = show(write_many(tmp_path))
    tab.page.set_viewport_size({"width": 960, "height": 700})
    faults = """(tables) => tables.filter((table) => table.offsetParent).flatMap((table) => [
      ...(table.scrollWidth > table.clientWidth ? [table.ariaLabel] : []),
      ...[...table.querySelectorAll(".number, .frame")]
        .filter((cell) => cell.scrollWidth > cell.clientWidth).map((cell) => cell.textContent),
    ])"""
    for view in "overview", "tree", "ranks?rank=1", "functions":
        assert tab.go(view).find(".table").evaluate_all(faults) == [], view
    assert tab.open_row("Functions", "leaf").find(".table").evaluate_all(faults) == []
