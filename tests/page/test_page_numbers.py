"""The page says what the command says, and shows as unknown what it does not know."""

import base64
import gzip
import json
import re
import shlex

import call_trees
import dumps
import memray_captures
import sessions
from daemons import RUNS, serve_fixture  # noqa: F401
from memray_captures import FREE, MALLOC
from pages import (  # noqa: F401
    BOX_HEIGHT,
    expect,
    is_blue,
    is_orange,
    new_tab_fixture,
    offline,
    served,
    show_fixture,
    view_fixture,
    visit,
)
from reports import ask

MIB = 1 << 20


def write_ranks(folder, ranks, stacks_of):
    for rank in ranks:
        call_trees.write_folded(folder / f"r.{rank}", stacks_of(rank))
    return "r.%d"


def test_the_memory_plot_names_the_stack_that_holds_the_memory(show, tmp_path):
    capture = memray_captures.Capture()
    small, large = capture.code("temporary"), capture.code("big_block")
    for step in range(2000):
        capture.push(large if step == 700 else small)
        capture.event(MALLOC, 4096 * (1 + (step == 700)), 120 * MIB if step == 700 else 8000)
        if step != 700:
            capture.event(FREE, 4096)
        capture.pop()
        capture.sample((10 + 120 * (step >= 700)) * MIB + step * 1024, 10 * step)
    tab = show(capture.save(tmp_path / "in.bin")).click("Memory")
    expect(tab.find(".stack b")).to_contain_text("132 MiB")
    assert tab.find(".stack div").all_text_contents() == ["big_block (job.py:1)"]


def test_a_killed_rank_is_told_on_every_screen(show, pc, corpus, tmp_path):
    for rank, name in enumerate(["rank0", "killed", "rank2"]):
        (tmp_path / f"m.{rank}").symlink_to(corpus / "memray" / f"{name}.bin")
    printed = " ".join(pc("memory", "--leaks", "m.%d", status=3).stdout.split())
    tab = show("m.%d", status=3)
    assert "Cut off: rank 1" in tab.notes()
    tab.go("memory?leaks=1&report=stats")
    cut, pools = tab.find(".warnings li").all_text_contents()[-2:]
    assert cut.startswith("Cut off: rank 1") and cut in printed and pools in printed
    ranks = tab.table("Ranks that hold most")
    assert ranks.locator(".head > div").all_text_contents()[1] == "The rank's total"
    assert tab.rows("Ranks that hold most")[0][0] == "(cut) 1"
    tab.click("Tree", "button")
    tab.table("Call tree").locator(".row:not([aria-expanded]):has(.name)").first.click()
    assert tab.settle().where()[2]["metric"] == "leaked_bytes:bytes"
    assert pools in tab.notes()


def test_choosing_a_rank_changes_all_of_memory_or_says_that_it_cannot(show, pc, corpus):
    captures = corpus / "memray" / "rank%d.bin"
    tab = show(captures).click("Memory").choose("Of", "rank 2")
    assert tab.page.get_by_text("Below are all ranks").is_visible() == tab.is_offline
    expected = ask(pc, "memory", "--ranks", "0-3" if tab.is_offline else "2", captures)
    total = f"{expected['total'] / MIB:.1f} MiB"
    assert tab.figures(".details")["Total"] == f"{total} (100.0%)"
    assert total in tab.click("Stats", "button").figures(".facts").values()
    assert tab.click("Table", "button").names("Stacks that hold memory")


@offline
def test_a_heap_profile_has_a_memory_view(show, corpus):
    tab = show(corpus / "pprof" / "heap.rank%d.pb.gz").click("Memory")
    in_use = tab.figures(".details")["Total"]
    assert "iB" in in_use and tab.page.get_by_text("No memory data").is_hidden()
    assert tab.choose("Memory", "ever allocated").figures(".details")["Total"] != in_use


def test_time_beneath_an_mpi_call_is_waiting(show, tmp_path):
    def stacks(rank):
        polling = "main;MPI_Allreduce;opal_progress;uct_mm_iface_progress"
        return {"main;solve": 1000} if rank == 1 else {"main;solve": 200, polling: 800}

    tab = show(write_ranks(tmp_path, range(4), stacks))
    assert tab.rows("Top functions")[0][0].split() == ["uct_mm_iface_progress", "waits"]
    tab.click("Ranks").find(".heat").press("Enter")
    assert tab.settle().where()[2] == {"rank": "1"}
    assert any(map(is_orange, tab.pixels(".heat", 30)))
    assert not any(is_orange(pixel) for y in (50, 70, 90) for pixel in tab.pixels(".heat", y))


def test_a_ranks_panel_has_that_ranks_own_differences(show, tmp_path):
    def stacks(rank):
        own = {f"main;own{rank}_{i}": 900 if rank < 7 else 50 - i for i in range(10)}
        return {"main;solve": 10_000} | own

    tab = show(write_ranks(tmp_path, range(8), stacks)).go("ranks?rank=7")
    assert tab.rows("The rank beside the mean")[:2] == [
        ["own7_0", "50", "6.25", "+43.8"],
        ["own7_1", "49", "6.13", "+42.9"],
    ]


def test_the_verdicts_link_has_the_verdicts_numbers_for_a_function_of_many_lines(show, pc, corpus):
    job = corpus / "folded" / "rank%d.folded"
    finding = ask(pc, "imbalance", job)["findings"][0]
    tab = show(job)
    verdict = tab.find(".verdict").text_content()
    tab.find(".links a", has_text=finding["name"]).first.click()
    figures = tab.settle().figures(".panel")
    assert tab.find(".panel h2").text_content() == finding["name"]
    assert figures["Max self"].split()[0] == re.search(r"(\d+) samples", verdict)[1]
    tab.open_row("Functions", finding["name"])
    assert tab.figures(".panel")["Max self"] != figures["Max self"]
    assert tab.click("See all its lines together").figures(".panel") == figures


@offline
def test_colour_by_imbalance_calls_nothing_balanced_that_it_does_not_know(show, tmp_path):
    for rank in range(4):
        stacks = {"main;step;kernel": 8} | ({"main;spectrum;kernel": 16} if rank == 0 else {})
        dumps.write(tmp_path / f"p.{rank}", call_trees.stats_of(stacks))
    tab = show("p.%d").go("flame?colour=imbalance")
    row = tab.pixels(".flame canvas", 2 * BOX_HEIGHT + 2)
    step, spectrum = (min(row[x : x + 14], key=sum) for x in (500, 1100))
    unknown = tab.find(".legend .swatch", has_text="not known").locator("i")
    assert unknown.evaluate("patch => patch.style.background") == f"rgb{step[:3]}"
    assert spectrum[0] - spectrum[2] > 100


def test_a_ranks_order_of_calls_has_no_class_of_another_rank(show, tmp_path):
    for rank, name in enumerate(["EdgeGrid", "Grid"]):
        top = [sessions.thread(), sessions.frame("main")]
        records = [[[*top, sessions.frame("relax", f"c{name}")], 5.0 - 4 * rank]]
        records.append([[*top, sessions.frame("save", "cWriter")], 1.0])
        sessions.save(tmp_path / f"s.{rank}", sessions.session(records))
    tab = show("s.%d").go("tree?timeline=1&search=Writer.save")
    assert tab.find(".match .name").all_text_contents() == ["save"]
    assert "EdgeGrid" not in tab.table("Call tree").text_content()
    tab.go("tree?timeline=1").open_row("Call tree", "relax")
    expect(tab.find(".panel h2")).to_have_text("relax")


def test_the_run_that_started_first_is_the_baseline(serve, new_tab):
    daemon = serve()
    for run, start, seconds in ("new", 2e9, 3.0), ("baseline", 1e9, 1.0), ("same", 15e8, 1.0):
        records = [[[sessions.thread(), sessions.frame("solve")], seconds]]
        daemon.put(run, 0, json.dumps(sessions.session(records, start_time=start)).encode())
    tab = visit(new_tab, daemon).click("Compare new", "checkbox")
    tab.click("Compare baseline", "checkbox").click("Compare", "button")
    assert tab.where() == ("new", "compare", {"base": "baseline"})
    assert [row[-1] for row in tab.rows("Changes")] == ["+200.0%"]
    expect(tab.open_row("Changes", "solve").find(".panel h2")).to_have_text("solve")
    assert tab.go("compare?base=baseline", "same").rows("Changes") == []
    expect(tab.table("Changes")).to_contain_text("No function has changed")


@offline
def test_the_bars_of_1024_ranks_agree_with_the_verdict(show, tmp_path):
    def stacks(rank):
        solve = 1000 if rank % 64 == 37 else 500 + rank % 7 * 5
        return {"main;solve": solve, "main;MPI_Barrier": 1001 - solve}

    present = [rank for rank in range(1024) if not 200 <= rank < 220]
    tab = show(write_ranks(tmp_path, present, stacks), status=None)
    marks = "".join(
        "x" if is_orange(pixel) else " " for pixel in tab.pixels(".chart.clickable", 140)
    )
    assert len(marks.split()) == 16
    waiting = float(re.search(r"waiting, ([\d.]+)%", tab.find(".legend").text_content())[1])
    top, bottom = 10, 148
    for margin, is_work in (-4, False), (4, True):
        row = tab.pixels(".chart.clickable", round(top + (bottom - top) * (waiting + margin) / 100))
        assert (sum(map(is_blue, row)) > 400) == is_work

    row = tab.click("Ranks").pixels(".heat", 30)[250:-14]
    gap = [x / len(row) for x, pixel in enumerate(row) if pixel == (255, 255, 255, 255)]
    assert gap and all(195 / 1024 < share < 225 / 1024 for share in gap)


@served
def test_a_pstats_download_warns_of_a_metric_that_is_no_time(show, tmp_path):
    tab = show(dumps.write(tmp_path / "prof", dumps.flat_stats(f=1.0))).click("Download")
    warning = tab.page.get_by_text("as if it were seconds")
    assert warning.count() == 0
    tab.choose("Metric", "calls")
    assert warning.count() == 2


def test_the_offline_files_commands_can_be_pasted(pc, new_tab, tmp_path):
    name = "-it's a $job"
    pc(dumps.write(tmp_path / "prof", dumps.flat_stats(f=1.0)), "-o", f"./{name}.html")
    pc("prof", "-o", f"./{name}.pcprof")
    tab = new_tab().open((tmp_path / f"{name}.html").as_uri()).click("Download")
    commands = [shlex.split(text) for text in tab.find(".downloads code").all_text_contents()]
    assert f"./{name}.html" not in [command[-1] for command in commands]
    for command in commands[:2]:
        pc(*command[1:])
        assert (tmp_path / command[-1]).exists()


def test_values_that_were_not_kept_are_shown_as_unknown(show, pc, tmp_path):
    def stacks(rank):
        return {f"main;f{i}": 1000 + i for i in range(64)} | {"main;g": 5000 if rank == 3 else 9}

    pc(write_ranks(tmp_path, range(4), stacks), "--per-rank", "top", "top.pcprof")
    tab = show("top.pcprof").click("Ranks")
    expect(tab.find(".legend")).to_contain_text("not known")
    tab.find(".heat").hover(position={"x": 250 + 96 + 40, "y": 30})
    expect(tab.find(".tip")).to_contain_text("Rank 1gnot known")
    tab.find(".heat").hover(position={"x": 250 + 3 * 96 + 40, "y": 30})
    expect(tab.find(".tip")).to_contain_text("5,000: +3,743 against the mean")


def test_a_large_offline_file_details_the_findings_ranks_first(pc, new_tab, tmp_path):
    ranks, slow = 15_000, 14_990
    usual = {f"main;f{i}": 10**15 + i for i in range(36)}
    call_trees.write_folded(tmp_path / "usual", usual)
    call_trees.write_folded(tmp_path / f"r.{slow}", usual | {"main;fix": 10**17})
    for rank in set(range(ranks)) - {slow}:
        (tmp_path / f"r.{rank}").write_bytes((tmp_path / "usual").read_bytes())
    pc("r.%d", "-o", "report.html")
    page = (tmp_path / "report.html").read_text()

    def embedded(topic):
        packed = re.search(f'data-topic="{topic}"[^>]*>([^<]*)', page)[1]
        return gzip.decompress(base64.b64decode(packed))

    details = embedded("rank-details")
    detailed = [row["rank"] for row in json.loads(details)["rows"]]
    assert 9.9e6 < len(details) < 10.1e6 and detailed[:2] == [slow, 0]
    assert len(json.loads(embedded("heat"))["rows"]) == ranks
    tab = new_tab().open((tmp_path / "report.html").as_uri())
    expect(tab.find(".verdict")).to_contain_text(f"Rank {slow} is slow")
    expect(tab.go(f"ranks?rank={ranks - 1}").find(".panel")).to_contain_text("left out this rank")
    told = f"{len(detailed):,} of 15,000 ranks have their own details"
    expect(tab.click("Download").page.get_by_text(told)).to_be_visible()


def test_the_details_of_ranks_over_http(serve):
    daemon = serve()
    for rank in range(4):
        daemon.put("job", rank, f"solve 100\nfix {900 if rank == 2 else 4}\n".encode())

    def details(query):
        answer = daemon.get(f"{RUNS}/job/page/rank-details?{query}").json()
        names = [function["name"] for function in answer["functions"]]
        return [
            (row["rank"], {names[i]: own for i, own in row["values"]}) for row in answer["rows"]
        ]

    assert details("rank=3") == [(3, {"fix": 4, "solve": 100})]
    assert [rank for rank, _ in details("limit=2")] == [2, 0]
