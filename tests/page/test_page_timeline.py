"""The timeline, its window, and the findings that lead to it."""

import pytest
import simulated_jobs
from pages import (  # noqa: F401
    expect,
    is_blue,
    is_orange,
    new_tab_fixture,
    offline,
    served,
    show_fixture,
    view_fixture,
)
from reports import ask
from simulated_jobs import MAIN, START, WORKER, Thread, simulate
from vmprof_dumps import MEMORY, Dump

LEFT, RIGHT, TOP, BOTTOM = 72, 12, 10, 22  # the chart's margins


def work(is_slow, path="main;smooth", clock="cpu"):
    def segments(rank, step):
        yield "main;smooth", "cpu", 0.01
        yield path, clock, 0.09 * is_slow(rank, step)

    return segments


def moving_job():
    """Each of four ranks is slow for a quarter of the run."""
    return simulate(4, 40, work(lambda rank, step: step // 10 == rank))


def phase_job():
    """Rank 2 runs `refine` for about a second, from half a second on."""
    return simulate(4, 110, work(lambda rank, step: rank == 2 and 50 <= step < 60, "main;refine"))


def busy_quarters(tab, share):
    """Which quarters of the run are drawn as work, at this share of the chart's height."""
    height = tab.find(".timeline").bounding_box()["height"] - TOP - BOTTOM
    row = tab.pixels(".timeline", TOP + int(share * height))[LEFT:-RIGHT]
    return [i for i in range(4) if is_blue(row[int((i + 0.5) / 4 * len(row))])]


def drag(tab, start, end):
    box = tab.find(".timeline").bounding_box()
    left, width = box["x"] + LEFT, box["width"] - LEFT - RIGHT
    tab.page.mouse.move(left + start * width, box["y"] + 50)
    tab.page.mouse.down()
    tab.page.mouse.move(left + end * width, box["y"] + 50)
    tab.page.mouse.up()
    return tab.settle().where()[2]


def test_a_moving_imbalance_is_a_diagonal(show, tmp_path):
    tab = show(simulated_jobs.write(tmp_path, moving_job()))
    expect(tab.find(".verdict")).to_contain_text("The slow rank changes over time")
    tab.click("Timeline")
    assert [busy_quarters(tab, (rank + 0.5) / 4) for rank in range(4)] == [[0], [1], [2], [3]]
    tab.choose("Time in", "MPI_Barrier")
    assert "of" in tab.where()[2] and busy_quarters(tab, 0.125) == []
    tab.find(".timeline").click(position={"x": 200, "y": TOP + 5})
    expect(tab.find(".panel h2")).to_have_text("Rank 0")


@served
def test_one_slow_rank_of_4096_is_seen_to_move(show, tmp_path):
    job = simulate(5, 8, work(lambda rank, step: step // 2 == rank))
    bodies = [simulated_jobs.body_of(threads) for threads in job]
    slow = [500, 1500, 2500, 3500]
    for rank in range(4096):
        body = bodies[slow.index(rank) if rank in slow else 4]
        (tmp_path / f"sim.{rank}").write_bytes(simulated_jobs.dump_of(rank, body))
    tab = show("sim.%d").click("Timeline")
    assert [busy_quarters(tab, (rank // 32 + 0.4) / 128) for rank in slow] == [[0], [1], [2], [3]]
    assert busy_quarters(tab, 0.4 / 128) == []


def test_a_dragged_window_is_used_or_said_not_to_be(show, pc, tmp_path):
    job = simulated_jobs.write(tmp_path, phase_job())
    tab = show(job).click("Timeline")
    window = drag(tab, 0.85, 0.95)
    assert 1.5 < float(window["from"]) < float(window["to"]) <= 2.1
    tab.page.reload()
    tab.settle().click("Functions")
    assert ("whole run" in tab.find(".window").text_content()) == tab.is_offline
    assert ("refine" in tab.names("Functions")) == tab.is_offline
    if not tab.is_offline:
        total = ask(pc, "top", "--from", window["from"], "--to", window["to"], job)["total"]
        assert tab.click("Flame graph").figures(".details")["Total"].startswith(f"{total:.2f} s")
        for title in "Overview", "Call tree", "Ranks":
            assert tab.click(title).find(".notice *").count() == 0
    expect(tab.click("Memory").find(".window")).to_contain_text("shows the whole run")
    assert "refine" in tab.click("clear").click("Functions").names("Functions")


@offline
def test_resident_memory_is_beneath_the_timeline(show, tmp_path):
    dump = Dump(mode=MEMORY, period=10_000)
    samples = [dump.sample([0x10], kib=100)] * 100 + [dump.sample([0x10], kib=9000)] * 100
    for rank in range(2):
        records = dump.records(samples, {0x10: "py:f:1:app.py"})
        (tmp_path / f"vm.{rank}").write_bytes(b"".join(records))
    tab = show("vm.%d").click("Timeline")
    row = tab.pixels(".resident", 60)[LEFT:-RIGHT]
    rise = [x / len(row) for x, pixel in enumerate(row) if is_orange(pixel)]
    assert rise and all(0.44 < share < 0.56 for share in rise)


@offline
def test_resident_memory_allows_for_ranks_that_start_late(show, corpus):
    """These four captures were recorded one after another."""
    tab = show(corpus / "memray" / "rank%d.bin").click("Timeline")
    row = [pixel for y in range(14, 44, 6) for pixel in tab.pixels(".resident", y)[-200:]]
    assert any(map(is_orange, row))


@served
def test_a_finding_leads_to_its_rank_function_and_window(show, pc, tmp_path):
    job = simulated_jobs.write(tmp_path, phase_job())
    (finding,) = ask(pc, "imbalance", job)["findings"]
    tab = show(job)
    assert tab.click("refine").figures(".panel")["Max self"] == "900 ms (rank 2)"
    assert tab.click("Overview").click("Rank 2 beside the mean").where()[2] == {"rank": "2"}
    tab.click("Overview").find(".links a", has_text="From").click()
    _, view, window = tab.settle().where()
    assert view == "timeline"
    assert (float(window["from"]), float(window["to"])) == (finding["from"], finding["to"])


def team_job(flags):
    """The first of three threads or workers of rank 1 has five times the work of the others."""

    def member(rank, index):
        process = 100 + (index + 1) * bool(flags & WORKER)
        thread = Thread(process, process + index * (not flags), flags or MAIN * (index == 0))
        seconds = 1 if (rank, index) == (1, 0) else 0.2
        thread.spend("main;GOMP_parallel;smooth", "cpu", seconds)
        thread.spend("main;GOMP_parallel;poll", "blocked", 1.01 - seconds)
        return thread

    return [[member(rank, index) for index in range(3)] for rank in range(2)]


JOBS = {
    "blocked": lambda: simulate(
        4, 20, work(lambda rank, _: rank == 1, "main;load;pread", "blocked")
    ),
    "starved": lambda: simulate(
        4, 99, work(lambda *_: 0), with_core=lambda rank, _: 0.3 if rank == 1 else 1
    ),
    "threads": lambda: team_job(0),
    "workers": lambda: team_job(WORKER | MAIN),
}


@offline
@pytest.mark.parametrize("kind", JOBS)
def test_each_kind_of_finding_is_listed_and_marked(show, pc, tmp_path, kind):
    job = simulated_jobs.write(tmp_path, JOBS[kind]())
    report = ask(pc, "imbalance", job)
    tab = show(job)
    kinds = [finding["kind"] for finding in report["findings"]]
    assert kind in kinds and tab.find(".links .badge").all_text_contents() == kinds
    assert tab.find(".verdict").text_content() == report["verdict"]
    row = tab.pixels(".chart.clickable", 145)
    assert [is_orange(row[LEFT + 96 * rank + 40]) for rank in range(2)] == [False, True]


@pytest.mark.parametrize(
    "flags, name", [(0, "thread 0"), (WORKER | MAIN, "worker 0 (process 101)")]
)
def test_a_ranks_panel_has_its_threads_and_workers(show, tmp_path, flags, name):
    tab = show(simulated_jobs.write(tmp_path, team_job(flags))).go("ranks?rank=1")
    rows = tab.rows("Threads and workers")
    assert rows[0] == [name, "1.00 s", "smooth", "10.0 ms", "0 s"]
    assert [row[1] for row in rows[1:]] == ["200 ms"] * 2
    assert tab.go("ranks?rank=0").rows("Threads and workers")[0][1] == "200 ms"


@served
def test_the_workers_of_a_single_rank_are_shown(show, tmp_path):
    tab = show(simulated_jobs.write(tmp_path, team_job(WORKER | MAIN)[1:]))
    rows = tab.click("The workers of rank 0").rows("Threads and workers")
    assert [row[1] for row in rows] == ["1.00 s", "200 ms", "200 ms"]


def test_a_stuck_job_opens_with_its_stacks(show, pc, tmp_path):
    for rank in range(4):
        thread = Thread()
        path, clock = ("main;checkpoint", "blocked") if rank == 2 else ("main;MPI_Barrier", "cpu")
        thread.spend(path, clock, 20)
        body = simulated_jobs.body_of([thread])
        flags, node = MAIN | 4 * (rank == 2), 2
        unit = simulated_jobs.signed(100, 100) + simulated_jobs.unsigned(0, flags, node + 1)
        unit += simulated_jobs.signed(START, thread.now, -1, -1)
        body["rows"][0] |= {"units": unit}
        (tmp_path / f"sim.{rank}").write_bytes(simulated_jobs.dump_of(rank, body))
    tab = show("sim.%d", status=None)
    assert tab.find(".links .badge").first.text_content() == "stuck"
    tree = tab.find(".stacks").text_content()
    assert "checkpoint" in tree and "0-1,3" in tree
    assert set(tree.split()) <= set(pc("where", "sim.%d", status=None).stdout.split())
