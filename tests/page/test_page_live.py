"""The page on a daemon: runs, live updates, the token, and an outage."""

import os
import re
import signal

import pytest
import sessions
from daemons import RUNS, body, processes_under, replace, serve_fixture  # noqa: F401
from pages import expect, forgive_network_errors, new_tab_fixture, view_fixture, visit  # noqa: F401
from vmprof_uploads import submission


def folded(stacks):
    return "".join(f"{stack} {count}\n" for stack, count in stacks.items()).encode()


def test_the_printed_url_opens_the_runs_which_filter_and_compare(serve, new_tab):
    daemon = serve()
    tab = new_tab().open(daemon.login_url())
    assert tab.page.url == f"{daemon.url}/#/"
    expect(tab.page.get_by_text("No runs yet")).to_be_visible()
    daemon.call("PUT", f"{RUNS}/old/ranks/0?project=solver", body(same=2.0, grows=1.0))
    daemon.call("PUT", f"{RUNS}/new%20%23%3F/ranks/0?project=solver", body(same=2.0, grows=6.0))
    daemon.put("other", 0, body(x=1.0))
    expect(tab.find(".rows .row")).to_have_count(3)
    tab.page.get_by_label("Filter").fill("solv")
    rows = [row[1:3] + row[4:] for row in tab.settle().rows("Runs")]
    assert rows == [
        ["new #?", "solver", "8.00 s", "", "grows"],
        ["old", "solver", "3.00 s", "", "same"],
    ]

    tab.click("Compare new #?", "checkbox").click("Compare old", "checkbox")
    tab.click("Compare", "button")
    assert tab.rows("Changes")[0] == ["grows app.py:1", "1.00 s", "6.00 s", "+5.00 s", "+500.0%"]
    row = tab.click("Flame graph").pixels(".flame canvas", 22)
    grows, same = (sum(r - b for r, _, b, _ in row[x : x + 14]) / 14 for x in (400, 1100))
    assert grows > 100 and abs(same) < 10
    assert tab.click_box(1, 0.3).figures(".details")["Change"] == "+500.0%"
    assert "mean of one rank" not in tab.find(".legend").text_content()
    daemon.put("old", 1, body(same=2.0))
    tab.page.reload()
    expect(tab.find(".legend")).to_contain_text("mean of one rank")
    tab.find(".run-tabs").get_by_text("other").click()
    assert tab.settle().where() == ("other", "flame", {})

    assert not tab.errors
    daemon.call("DELETE", f"{RUNS}/other")
    expect(tab.page.get_by_text("No such run")).to_be_visible()
    tab.page.close()
    # A request for the run may have been on its way.
    tab.errors[:] = [text for text in tab.errors if "status of 404" not in text]


def test_another_run_shows_nothing_of_the_last_and_the_watched_keeps_its_tab(serve, new_tab):
    daemon = serve("prof.%d")
    for number in range(7):
        daemon.put(f"run{number}", 0, body(a=1.0))
    tab = visit(new_tab, daemon, view="#/run6/flame")
    assert tab.find(".run-tabs a").all_text_contents()[:3] == ["All 8 runs", "default", "run6"]
    tab.page.route("**/run5/page/**", lambda route: None)
    with tab.page.expect_request("**/run5/page/**"):
        tab.find(".run-tabs").get_by_text("run5").click()
    assert tab.find("main *").count() == 0 and tab.page.get_by_label("Metric").is_hidden()


def test_the_urls_that_vmprof_clients_are_given(serve, new_tab):
    daemon = serve()
    path = daemon.call("POST", "/submit/", submission()).content.decode()
    (name,) = daemon.names()
    tab = visit(new_tab, daemon, path)
    assert tab.where()[:2] == (name, "flame") and tab.click_box(2, 0.1).selected() == "work"
    assert tab.figures(".details")["JIT"] == "66.7%"
    assert tab.open(f"{daemon.url}/1/mem/").where()[1] == "memory"
    expect(tab.find(".stack b")).to_contain_text("200 KiB")
    assert tab.open(f"{daemon.url}/#/{name}").where()[1] == "flame"


def test_a_live_run_keeps_zoom_scroll_and_selection(serve, new_tab, tmp_path):
    stacks = {f"main;small;f{i:03}": 500 - i for i in range(200)} | {"main;big": 200_000}
    daemon = serve("r.%d", "--interval", "0.05")
    tab = visit(new_tab, daemon)
    expect(tab.page.get_by_text("Nothing measured yet")).to_be_visible()

    def grow(more):
        stacks.update(more)
        replace(tmp_path / "r.0", folded(stacks))

    grow({})
    expect(tab.find(".facts")).to_contain_text("280,100")
    tab.click("Flame graph").click_box(2, 0.9).press("ArrowDown", "ArrowRight")
    address = tab.page.url
    grow({"aaa": 1, "main;small;f001": 9000})
    expect(tab.find(".details")).to_contain_text("9,000")
    assert (tab.selected(), tab.page.url) == ("f001", address)
    assert tab.click_box(2, 0.01).selected() == "small"

    table = tab.click("Functions").table("Functions")
    table.evaluate("table => table.scrollTo(0, 2800)")
    tab.open_row("Functions", "f110")
    scrolled = table.evaluate("table => table.scrollTop")
    grow({"main;other;f110": 1})
    expect(tab.table("Callers")).to_contain_text("other")
    assert table.evaluate("table => table.scrollTop") == scrolled > 2000
    expect(table.locator("[aria-selected=true] .name")).to_have_text("f110")
    expect(tab.click("Overview").page.get_by_label("Totals over time")).to_be_visible()


def test_detail_loads_on_zoom_and_search_sees_what_is_not_loaded(serve, new_tab):
    stacks = {f"main;wide;g{i // 100};h{i}": 100 for i in range(6000)}
    stacks |= {"main;narrow": 60_000, "main;narrow;a;needle": 66}
    stacks["main;wide"] = 1_000_000 - sum(stacks.values())
    daemon = serve()
    daemon.put("job", 0, folded(stacks))
    first = daemon.get(f"{RUNS}/job/page/tree").json()
    assert "needle" not in [frame["name"] for frame in first["frames"]]
    tab = visit(new_tab, daemon, view="#/job/flame?search=needle")
    expect(tab.page.get_by_role("status")).to_have_text("<0.1% of all matched")
    assert tab.click_box(2, 0.97).click_box(4, 0).selected() == "needle"

    tab.go("tree?all=1").open_row("Call tree", "wide").open_row("Call tree", "smaller call")
    tab.table("Call tree").get_by_text("a", exact=True).click()
    expect(tab.table("Call tree")).to_contain_text("needle")


def test_the_page_says_when_the_daemon_is_gone_and_recovers(serve, new_tab, tmp_path):
    (tmp_path / "token").write_text("a-lasting-token")
    options = ["--store", "store", "--token-file", "token"]
    daemon = serve(*options)
    daemon.put("job", 0, folded({"main;work": 10}))
    tab = visit(new_tab, daemon, view="#/job/flame").click_box(2, 0.5)
    daemon.kill()
    expect(tab.find(".banner")).to_contain_text("The daemon does not answer")
    assert tab.selected() == "work"
    daemon = serve(*options, "--listen", f"127.0.0.1:{daemon.port}")
    daemon.put("job", 1, folded({"main;work": 32}))
    expect(tab.find(".details")).to_contain_text("42 (100.0%)")
    expect(tab.find(".banner")).to_be_hidden()
    assert tab.selected() == "work"
    forgive_network_errors(tab)


def test_a_frozen_daemon_is_gone_and_what_it_said_stays(serve, new_tab):
    daemon = serve()
    daemon.put("job", 0, folded({"main;work": 10}))
    tab = visit(new_tab, daemon, view="#/job/overview")
    hurry = "window.usual = AbortSignal.timeout; AbortSignal.timeout = () => usual(200); 0"
    tab.page.evaluate(hurry)
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        tab.page.keyboard.press("2")  # its question hangs
        expect(tab.find(".banner")).to_contain_text("The daemon does not answer")
        tab.press("1")
        expect(tab.find(".facts")).to_contain_text("Total samples10")
        tab.page.evaluate("AbortSignal.timeout = usual; 0")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    expect(tab.find(".banner")).to_be_hidden()
    forgive_network_errors(tab)


def test_a_question_that_is_lost_is_asked_again(serve, new_tab):
    daemon = serve()
    daemon.put("job", 0, body(a=1.0))
    tab = visit(new_tab, daemon, view="#/job/overview")
    tab.page.route("**/page/functions?*", lambda route: route.abort(), times=1)
    expect(tab.click("Functions").table("Functions")).to_contain_text("app.py")
    forgive_network_errors(tab)


def test_only_the_runs_that_changed_are_asked_about_again(serve, new_tab):
    daemon = serve()
    daemon.put("job", 0, body(a=2.0))
    daemon.put("base", 0, body(a=1.0))
    tab = visit(new_tab, daemon, view="#/job/compare?base=base")
    tab.requests.clear()
    daemon.put("other", 0, body(a=1.0))
    expect(tab.find(".run-tabs")).to_contain_text("other")
    daemon.put("base", 0, body(a=7.0))
    expect(tab.table("Changes")).to_contain_text("7.00 s")
    assert [url.split("?")[0].split("/")[-1] for url in tab.requests if "/page/" in url] == ["diff"]


def test_a_branch_that_loads_late_does_not_undo_a_later_click(serve, new_tab):
    stacks = {f"main;wide;h{i}": 100 for i in range(4000)} | {"main;narrow;a": 99}
    daemon = serve()
    daemon.put("job", 0, folded(stacks))
    tab = visit(new_tab, daemon, view="#/job/tree")
    held = []
    tab.page.route("**/page/tree?*id=*", lambda route: held.append(route))
    with tab.page.expect_request("**/page/tree?*id=*"):
        tab.open_row("Call tree", "4,000 smaller calls")
    tab.open_row("Call tree", "main")
    expect(tab.find(".name")).to_have_text(["all", "main"])
    with tab.page.expect_request_finished(lambda request: "id=" in request.url):
        held[0].continue_()
    with tab.page.expect_request_finished(lambda request: "/runs?" in request.url):
        pass  # the page's next look at the daemon
    assert tab.names("Call tree") == ["all", "main"]


def test_without_the_token_the_page_asks_for_it(serve, new_tab):
    daemon = serve()
    daemon.put("job", 0, body(secret_name=1.0))
    tab = new_tab().open(f"{daemon.url}/#/job/functions")
    assert "secret_name" not in tab.page.content()
    tab.page.get_by_label("Token").fill("wrong-token")
    expect(tab.click("Unlock", "button").find(".banner")).to_contain_text("That is not the token")
    tab.page.get_by_label("Token").fill(daemon.token)
    tab.press("Enter")
    expect(tab.table("Functions")).to_contain_text("secret_name")
    forgive_network_errors(tab)


def test_the_overview_tells_of_stale_ranks(serve, new_tab, tmp_path):
    for rank in range(2):
        replace(tmp_path / f"prof.{rank}", body(a=1.0))
    daemon = serve("prof.%d", "--interval", "0.05", np=2)
    daemon.await_seconds(2)
    tab = visit(new_tab, daemon)
    sleeper = processes_under(daemon.process.pid)[1]
    os.kill(sleeper, signal.SIGSTOP)
    try:
        expect(tab.find(".warnings")).to_contain_text("Stale: rank 1 ")
    finally:
        os.kill(sleeper, signal.SIGCONT)
    expect(tab.find(".warnings")).to_be_hidden()
    tab.page.close()


def test_every_format_downloads_as_a_merge_writes_it(serve, new_tab, pc, tmp_path):
    for rank in range(2):
        replace(tmp_path / f"prof.{rank}", body(a=1.0 + rank, b=2.0))
    daemon = serve("prof.%d")
    daemon.await_seconds(7)
    tab = visit(new_tab, daemon).click("Download")
    refusal = pc("prof.%d", "-o", "out", "--format", "none", status=2).stderr
    pc("prof.%d", "-o", "sum.pcprof")
    formats = tab.find(".downloads b").all_text_contents()
    assert set(formats) == set(re.search(r"there are ([\w, -]+)", refusal)[1].split(", "))
    for name, link in zip(formats, tab.find(".downloads a").all(), strict=True):
        with tab.page.expect_download() as download:
            link.click()
        source = "sum.pcprof" if name == "html" else "prof.%d"  # a download has no second pass
        written = pc(source, "--format", name, "-o", "-", text=False).stdout
        assert download.value.path().read_bytes() == written, name


@pytest.mark.parametrize(
    ("question", "status"),
    [
        ("nothing", 404),
        ("tree?metric=none", 400),
        ("tree?limit=-1", 400),
        ("tree?base=none", 404),
        ("diff", 400),
        ("outline?rank=9", 400),
        ("memory-plot?x0=abc", 400),
        ("memory-stats", 400),
        ("rank-details?rank=1", 400),
        ("rank-details?rank=0x", 400),
        ("timeline", 400),
        ("timeline?of=zz", 400),
        ("tree?id=0.99999999999&inverted", 200),
        ("function?id=zz", 200),
    ],
)
def test_odd_questions_get_clear_answers(serve, question, status):
    daemon = serve()
    daemon.put("job", 0, body(a=1.0))
    answer = daemon.get(f"{RUNS}/job/page/{question}", status=status).json()
    assert ("error" in answer) == (status != 200)


def test_a_ranks_outline_has_that_ranks_total(view, new_tab, tmp_path):
    for rank in range(2):
        records = [[[sessions.thread(), sessions.frame("main")], 1.0 + rank]]
        sessions.save(tmp_path / f"s.{rank}", sessions.session(records))
    viewer = view("s.%d")
    get = new_tab().open(viewer.printed).page.request.get
    (run,) = get(viewer.url + RUNS).json()["runs"]
    assert get(f"{viewer.url}{RUNS}/{run['name']}/page/outline?rank=1").json()["total"] == 2
