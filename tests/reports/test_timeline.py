"""timeline, the windows of --from and --to, and the times that other profilers' formats give."""

import json
from xml.etree import ElementTree

import pytest
import sessions
import simulated_jobs
import speedscope_files
from daemons import RUNS, serve_fixture  # noqa: F401
from pytest import approx
from reports import ask, ask_csv, by_name, write_traced
from simulated_jobs import simulate


def segments(rank, step):
    """Ten steps of a second. Rank 1 works longer in the first four, and rank 0 then blocks."""
    yield "main;smooth;inner", "cpu", 1 if rank == 1 and step < 4 else 0.2
    yield "main;load;pread", "blocked", 0.8 * (rank == 0 and step >= 4)


@pytest.fixture(name="inputs")
def inputs_fixture(tmp_path):
    return simulated_jobs.write(tmp_path, simulate(3, 10, segments))


def sums(report, part):
    return [sum(row[part]) for row in report["rows"]]


def test_the_parts_of_each_interval(pc, inputs):
    report = ask(pc, "timeline", inputs)
    assert report["interval"] == 0.1 and report["intervals"][12] == {"from": 1.2, "to": 1.3}
    assert sums(report, "work") == approx([2, 5.2, 2], abs=1e-3)
    assert sums(report, "blocked") == approx([4.8, 0, 0], abs=1e-3)
    assert sums(report, "waiting") == approx([3.2, 4.8, 8], abs=2e-3)
    assert [row["work"][15] for row in report["rows"]] == [0, 0.1, 0]
    for part in "work", "blocked", "waiting":
        assert sums(report, part) == approx(
            [r[part] for r in ask(pc, "ranks", inputs)["rows"]], abs=1e-3
        )
    lines = ask_csv(pc, "timeline", inputs)
    assert [float(line["work"]) for line in lines] == [v for r in report["rows"] for v in r["work"]]
    assert (lines[12]["rank"], lines[12]["from"], lines[12]["to"]) == ("0", "1.2", "1.3")


def test_a_function_is_shown_with_what_it_calls(pc, inputs):
    report = ask(pc, "timeline", "smooth", inputs)
    assert report == ask(pc, "timeline", "--function=smooth", inputs)
    assert sums(report, "work") == approx([2, 5.2, 2], abs=1e-3) and not any(
        sums(report, "waiting")
    )
    assert sums(ask(pc, "timeline", "^lo.*$", inputs), "blocked") == approx([4.8, 0, 0], abs=1e-3)
    assert len(ask(pc, "timeline", "sim.0", "sim.[12]")["rows"]) == 3
    assert "no function matches 'absent'" in pc("timeline", "absent", inputs, status=2).stderr


@pytest.mark.parametrize("columns", [40, 80, 200])
def test_text_fits_the_terminal_and_shows_one_slow_rank_of_many(pc, tmp_path, columns):
    job = simulate(150, 4, lambda rank, _: [("main;f", "cpu", 0.5 if rank == 77 else 0.01)])
    text = pc(
        "timeline",
        simulated_jobs.write(tmp_path, job),
        env={"COLUMNS": str(columns), "LC_ALL": "C"},
    ).stdout
    lines = text.splitlines()
    assert max(map(len, lines)) <= columns and len(lines) < 40 and text.isascii()
    work = text[text.index("Work") : text.index("Waiting")].splitlines()
    assert [line.split()[0] for line in work if "####" in line] == ["75-92"]
    assert any(line.endswith("2.00 s #77") for line in work)


def test_the_picture_is_svg_with_a_strip_for_each_rank(pc, inputs, tmp_path):
    pc("timeline", "load|<&>", "-o", "out.svg", inputs)
    root = ElementTree.parse(tmp_path / "out.svg").getroot()
    assert "'load|<&>'" in "".join(root.itertext())
    strips = [path.get("d") for path in root.findall("{*}path[@class='blocked']")]
    assert [strip.count("V") > 1 for strip in strips] == [True, False, False]


def test_a_window_snaps_to_intervals_in_every_report(pc, inputs):
    window = ["--from", "1.03", "--to", "3.97", inputs]
    for report in "top", "tree", "total", "ranks", "imbalance", "timeline":
        answer = ask(pc, report, *window)
        assert (answer["from"], answer["to"], answer["total"]) == approx((1, 4, 9))
    assert "from 1.000 s to 4.000 s" in pc("top", *window).stdout
    for report in "total", "flame":
        assert "from 1.000 s to 4.000 s" in pc(report, *window).stderr
    inner = by_name(ask(pc, "top", *window)["functions"])["inner"]
    assert (inner["self"], inner["max"], inner["max_rank"]) == approx((4.2, 3, 1), abs=1e-3)
    assert ask(pc, "timeline", *window)["intervals"][0] == {"from": 1, "to": 1.1}
    assert [f["kind"] for f in ask(pc, "imbalance", *window)["findings"]] == ["work"]
    assert [f["kind"] for f in ask(pc, "imbalance", "--from=4", inputs)["findings"]] == ["blocked"]


def test_windows_add_up_and_survive_a_merge(pc, inputs):
    pc(inputs, "job.pcprof")
    halves = [
        ask(pc, "total", "--metric=cpu", cut, "job.pcprof")["total"]
        for cut in ("--to=5", "--from=5")
    ]
    assert sum(halves) == approx(ask(pc, "total", "--metric=cpu", inputs)["total"], abs=1e-9)
    assert ask(pc, "timeline", "job.pcprof") == ask(pc, "timeline", inputs)


def test_the_remainder_is_shown_as_such(pc, tmp_path):
    def segments(rank, step):
        return [("main;solve", "cpu", 0.6), ("main;solve;rare", "cpu", 0.3), ("tiny", "cpu", 0.1)]

    booked = {"main;solve;rare": "main;solve", "tiny": ""}
    inputs = simulated_jobs.write(tmp_path, simulate(1, 4, segments), booked)
    rows = by_name(ask(pc, "top", "--to=2", inputs)["functions"])
    assert (rows["solve"]["self"], rows["solve"]["cumulative"]) == approx((1.2, 1.8), abs=1e-3)
    assert rows["[remainder]"]["self"] == approx(0.8, abs=1e-3) and "rare" not in rows


def test_what_intervals_cannot_answer_is_refused(pc, inputs, tmp_path):
    assert "--from" in pc("callers", "f", "--from=1", inputs, status=2).stderr
    assert "no window" in pc("tree", "--timeline", "--from=1", inputs, status=2).stderr
    assert "outside the run" in pc("top", "--from=11", inputs, status=2).stderr
    assert "later than" in pc("top", "--from=2", "--to=1", inputs, status=2).stderr
    traced = write_traced(tmp_path, [{"f": 1}] * 2)
    for command in ["timeline"], ["top", "--from=1"]:
        assert "does not say when" in pc(*command, traced, status=1).stderr


def test_the_daemon_gives_windows_and_functions(serve, pc, inputs):
    daemon = serve(inputs)
    local = pc("timeline", "--json", "smooth", "--from=2", inputs).stdout
    assert daemon.client("query", "timeline", "--json", "smooth", "--from=2").stdout == local
    assert daemon.get(f"{RUNS}/default/timeline?function=smooth&from=2").content.decode() == local


# Other profilers


def test_pyinstrument_records_follow_each_other_from_the_start(pc, corpus):
    inputs = corpus / "pyinstrument" / "rank%d.pyisession"
    files = [
        json.loads(path.read_text()) for path in sorted(inputs.parent.glob("rank?.pyisession"))
    ]
    report = ask(pc, "timeline", inputs)
    first = min(file["start_time"] for file in files)
    for file, row in zip(files, report["rows"]):
        busy = [own for own, a, b in zip(report["intervals"], row["work"], row["waiting"]) if a + b]
        start, length = file["start_time"] - first, sum(time for _, time in file["frame_records"])
        assert (busy[0]["from"], busy[-1]["to"]) == approx(
            (start, start + length), abs=1.1 * report["interval"]
        )
        assert sum(row["work"]) + sum(row["waiting"]) == approx(length, abs=1e-3)
        assert row["blocked"] is None
    assert (
        "only for the whole run"
        in pc("top", "--from=0", "--metric=samples", inputs, status=1).stderr
    )


def test_a_merged_session_has_no_times(pc, tmp_path):
    sessions.save(tmp_path / "s.0", sessions.session(sessions.random_records(0)))
    pc("s.0", "out.pyisession")
    assert "does not say when" in pc("timeline", "out.pyisession", status=1).stderr


@pytest.mark.parametrize(
    "track",
    [
        speedscope_files.sampled([[0, 1], [0, 2], [0, 1]], [2000, 1000, 1000], "milliseconds"),
        speedscope_files.evented(
            [("O", 50, 1), ("C", 52, 1), ("O", 52, 2), ("C", 53, 2), ("O", 53, 1), ("C", 54, 1)]
        ),
    ],
)
def test_speedscope_keeps_the_order_of_its_samples(pc, tmp_path, track):
    (tmp_path / "s.json").write_text(json.dumps(speedscope_files.document(track)))
    rows = by_name(ask(pc, "top", "--from=1.5", "--to=3", "s.json")["functions"])
    assert (rows["solve"]["self"], rows["halo"]["self"]) == approx((0.5, 1), abs=0.01)


def test_the_processes_in_a_speedscope_file_are_workers(pc, tmp_path):
    tracks = [
        speedscope_files.sampled(
            [[0, function]], [seconds], name=f'Process {pid} Thread {pid} "MainThread"'
        )
        for pid, function, seconds in [(11, 2, 1), (10, 3, 0.5), (12, 1, 5), (13, 2, 1)]
    ]
    (tmp_path / "s.json").write_text(json.dumps(speedscope_files.document(*tracks)))
    (finding,) = ask(pc, "imbalance", "s.json")["findings"]
    assert (finding["kind"], finding["name"]) == ("workers", "solve")
    assert [member["process"] for member in finding["members"]] == [11, 12, 13]


def test_vmprof_intervals_hold_all_time_and_span_the_run(pc, corpus):
    checked = 0
    for path in sorted((corpus / "vmprof").glob("cpython-*.prof")):
        if any(word in path.name for word in ("cut", "killed", "nosamples")):
            continue
        whole, window = (
            by_name(ask(pc, "top", *cut, path)["functions"]) for cut in ([], ["--from=0"])
        )
        assert {n: r["self"] for n, r in window.items()} == approx(
            {n: r["self"] for n, r in whole.items()}
        )
        end = ask(pc, "timeline", path)["intervals"][-1]["to"]
        assert end == approx(ask(pc, "info", path)["duration"], rel=0.1), path.name
        checked += 1
    assert checked >= 3


@pytest.mark.parametrize("metric", ["peak_bytes", "leaked_bytes"])
def test_memray_growth_adds_up_to_what_is_held(pc, corpus, metric):
    inputs = corpus / "memray" / "rank%d.bin"
    report = ask(pc, "timeline", "--metric", metric, inputs)
    assert sums(report, "work") == [
        r["total"] for r in ask(pc, "ranks", "--metric", metric, inputs)["rows"]
    ]
    assert all(sum(map(bool, row["work"])) > 1 for row in report["rows"])
