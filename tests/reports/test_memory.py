"""The reports of `profconcat memory`."""

import collections
import csv
import gzip
import json
import random
import xml.etree.ElementTree as ET

import msgpack
import pytest
from memray_captures import FREE, MALLOC, Capture, report

MIB = 1 << 20
REPORTS = ["stats", "table", "tree", "flame", "timeline"]
SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = b'</text><script>alert("x")</script>&\x1b[31m\xef\xbf\xbf\xff'


def make_rank(path, rank, samples=8, name="solve"):
    """Leaks 1 MiB in `load`, and holds more in `name` for a while: rank 2 most, and at 30 ms."""
    capture = Capture()
    main, load, solve = (
        capture.code(*each)
        for each in [("main", "job.py", 1), ("load", "job.py", 5), (name, "job.py", 9)]
    )
    capture.push(main)
    capture.push(load)
    capture.event(MALLOC, 64, MIB)
    capture.pop()
    capture.push(solve)
    for i in range(samples):
        capture.sample((40 + rank + (20 if i == 4 else 0)) * MIB, 10 * i)
        if i == 3:
            capture.event(MALLOC, 128, [2, 3, 10, 1][rank % 4] * MIB)
        if i == 4:
            capture.event(FREE, 128)
    return capture.save(path)


@pytest.fixture
def job(tmp_path):
    for rank in range(4):
        make_rank(tmp_path / f"node{rank // 2}.{rank}.bin", rank, samples=8 + rank)
    return tmp_path / "%h.%d.bin"


def series_capture(path, kib, stacks):
    """A sample's stack is that of the largest allocation since the sample before."""
    capture = Capture()
    codes = {name: capture.code(name) for name in "abcd"}
    for i, (resident, stack) in enumerate(zip(kib, stacks)):
        for name in stack:
            capture.push(codes[name])
        if stack:
            capture.event(MALLOC, 64, 8)
            capture.event(FREE, 64)
            capture.pop(len(stack))
        capture.sample(resident * 1024, i + 1)
    return capture.save(path)


def timeline(*args):
    return report("--report", "timeline", *args)


def test_stats_say_which_rank_peaked_highest_and_where(pc, job):
    text = pc("memory", job).stdout
    assert "Peak memory of 4 ranks: 20.0 MiB in 8 allocations" in text
    assert "rank 2 on node1, 11.0 MiB (2.20 x the mean) after 30.0 ms" in text
    assert "10.0 MiB of it is from solve (job.py:9)" in text
    stats = report(job)
    assert [(each["rank"], each["bytes"] / MIB) for each in stats["per_rank"]] == [
        (2, 11),
        (1, 4),
        (0, 3),
        (3, 2),
    ]
    assert stats["per_rank"][0]["max_resident_bytes"] == 62 * MIB
    assert [(line["name"], line["bytes"] / MIB) for line in stats["lines_by_bytes"]] == [
        ("solve", 16),
        ("load", 4),
    ]
    assert stats["all"]["allocators"] == [{"name": "malloc", "allocations": 8}]
    assert len(report("-n", "1", job)["per_rank"]) == 1


def test_histogram_across_ranks_is_that_of_all_their_sizes(corpus):
    from memray.reporters.stats import describe_histogram_databins, get_histogram_databins

    sizes = collections.Counter()
    for rank in range(4):
        answer = json.loads((corpus / "memray" / "expected" / f"rank{rank}.json").read_text())
        sizes.update(dict(answer["stats"]["allocation_count_by_size"]))
    ours = report(corpus / "memray" / "rank%d.bin")
    assert ours["all"]["histogram"] == describe_histogram_databins(
        get_histogram_databins(sizes, 10)
    )
    assert ours["total"] == 84_762_810
    assert report("--leaks", corpus / "memray" / "rank%d.bin")["total"] == 12_457_004


@pytest.mark.parametrize("sizes", [[], [0], [1], [0, 1], [4096, 4096]])
def test_few_sizes(pc, tmp_path, sizes):
    capture = Capture()
    for i, size in enumerate(sizes):
        capture.event(MALLOC, 64 * (i + 1), size)
    capture.sample(0, 1)
    path = capture.save(tmp_path / "job.bin")
    assert sum(row["count"] for row in report(path)["all"]["histogram"]) == len(sizes)
    for name in REPORTS:
        assert "nan" not in pc("memory", "--report", name, path).stdout.replace("isNaN", "").split()


@pytest.mark.parametrize("name", REPORTS[:4])
def test_a_sum_of_peaks_is_labelled(pc, job, name):
    peak, leaks, alone = (
        pc("memory", "--report", name, *flags, job).stdout
        for flags in ([], ["--leaks"], ["--ranks", "2"])
    )
    assert "upper bound" in peak and "20.0 MiB" in peak and "solve" in peak
    assert "upper bound" not in leaks and "4.00 MiB" in leaks and "load" in leaks
    assert "upper bound" not in alone and "11.0 MiB" in alone


@pytest.mark.parametrize("name", REPORTS[:3])
def test_json_labels_it_too(job, name):
    assert report("--report", name, job)["upper_bound"]
    assert not report("--report", name, "--leaks", job).get("upper_bound")


def test_a_rank_without_a_capture_is_not_counted(pc, tmp_path):
    make_rank(tmp_path / "0.bin", 0)
    (tmp_path / "1.bin").write_text("main;solve 5\n")
    text = pc("memory", "%d.bin").stdout
    assert "Peak memory of 1 rank: 3.00 MiB in 2 allocations\n" in text
    assert "leaves out 1 rank with no memray capture" in text


def test_stats_name_no_moment_that_never_was(pc, job, tmp_path):
    assert "Highest peak" not in pc("memory", "--focus", "nothing", job).stdout
    for name in ("fork.7.bin", "fork.7.bin.123"):
        make_rank(tmp_path / name, 0)
    assert "rank 7, 6.00 MiB summed over 2 files;" in pc("memory", "fork.%d.bin*").stdout
    assert report(tmp_path / "fork.%d.bin*")["per_rank"][0]["peak_seconds"] is None


def test_table(pc, job):
    rows = report("--report", "table", job)["rows"]
    assert [
        (row["name"], row["bytes"], row["min"], row["max"], row["max_rank"]) for row in rows
    ] == [
        ("solve", 16 * MIB, MIB, 10 * MIB, 2),
        ("load", 4 * MIB, MIB, MIB, 0),
    ]
    cells = list(csv.DictReader(pc("memory", "--report=table", "--csv", job).stdout.splitlines()))
    assert [row["stack"] for row in cells] == [";".join(row["stack"]) for row in rows]
    assert "1 more with 4.00 MiB" in pc("memory", "--report=table", "-n", "1", job).stdout
    assert [row["name"] for row in report("--report=table", "--ignore=solve", job)["rows"]] == [
        "load"
    ]


@pytest.mark.parametrize("name", REPORTS)
def test_the_same_from_a_merged_file(pc, job, name):
    pc(job, "-o", "job.pcprof")
    assert (
        pc("memory", "--report", name, "job.pcprof").stdout
        == pc("memory", "--report", name, job).stdout
    )


def test_the_same_under_mpirun(pc, job, tmp_path):
    make_rank(tmp_path / "node2.4.bin", 4, samples=3000)
    pc(job, "-o", "alone.pcprof")
    pc(job, "-o", "mpi.pcprof", np=3)
    assert (tmp_path / "mpi.pcprof").read_bytes() == (tmp_path / "alone.pcprof").read_bytes()
    words = ["memory", "--report", "timeline", "--json", "--ranks", "4", job]
    assert json.loads(pc(*words, np=2).stdout) == timeline("--ranks", "4", job)


@pytest.mark.parametrize(
    ("upload", "dump"), [("submit-v2", "cpython-memory.prof"), ("submit-v1", "legacy/v3-*.prof")]
)
def test_windows_equal_the_viewer(corpus, upload, dump):
    directory = corpus / "vmprof"
    (path,) = directory.glob(dump)
    body = msgpack.unpackb((directory / "upload" / f"{upload}.msgpack").read_bytes(), raw=True)
    names = {}
    for key, name in msgpack.unpackb(gzip.decompress(body[b"addr_name_map"])).items():
        _, function, line, file = name.split(":", 3)
        names[int(key)] = f"{function} ({file}:{line})"
    for window in json.loads((directory / "upload" / f"{upload}.expected.json").read_text())[
        "windows"
    ]:
        ours = timeline(*(f"--{pair}" for pair in window["query"].split("&") if pair), path)
        theirs = window["reply"]
        assert {key: ours[key] for key in ("x", "mean", "max", "ntotal")} == {
            key: theirs[key] for key in ("x", "mean", "max", "ntotal")
        }
        assert ours["trace"] == [
            [rows, [names[id] for id in prefix], count, [names[id] for id in rest]]
            for rows, prefix, count, rest in theirs["trace"]
        ]


def resample(kib, stacks, start, end):
    """The slow and obvious way."""
    bins = min(100, end - start) - 1
    edges = [int(i * ((end - start) / bins) + start) for i in range(bins)] + [end]
    answer = {"x": edges[:-1], "mean": [], "max": [], "trace": []}
    for i in range(bins):
        rows = range(edges[i] + (i > 0), min(edges[i + 1] + 1, len(kib)))
        seen = collections.Counter(stacks[row] for row in rows if stacks[row] or row == rows[0])
        prefix = min(seen)
        while not all(stack.startswith(prefix) for stack in seen):
            prefix = prefix[:-1]
        stack, count = seen.most_common(1)[0]
        frames = [f"{name} (job.py:1)" for name in stack]
        answer["mean"].append(sum(kib[row] for row in rows) / len(rows))
        answer["max"].append(max(kib[row] for row in rows))
        answer["trace"].append([len(rows), frames[: len(prefix)], count, frames[len(prefix) :]])
    return answer


@pytest.mark.parametrize("length", [2, 3, 99, 100, 101, 108, 513, 2500])
def test_random_windows_are_exact(tmp_path, length):
    rng = random.Random(length)
    kib = [rng.randrange(1, 10**6) for _ in range(length)]
    stacks = rng.choices(["", "a", "ab", "abc", "abd", "c"], [1, 2, 5, 9, 9, 1], k=length)
    series_capture(tmp_path / "1.bin", kib, stacks)
    series_capture(tmp_path / "0.bin", [1], [""])
    start = rng.randrange(length - 1)
    for first, end in [(0, length), (start, rng.randint(start + 2, length))]:
        ours = timeline("--ranks", "1", "--x0", first + 0.7, "--x1", end + 0.2, tmp_path / "%d.bin")
        answer = resample(kib, stacks, first, end)
        assert {key: ours[key] for key in answer} == answer
        assert ours["exact"] and ours["ntotal"] == length
    assert timeline(tmp_path / "1.bin")["exact"]


@pytest.mark.parametrize(
    ("x0", "x1", "x"),
    [
        ("3", "3", []),
        ("5", "2", []),
        ("99", "nan", []),
        ("inf", "inf", []),
        ("-9", "-1", []),
        ("0", "0.5", []),
        ("3", "4", [3]),
        ("7", "1e300", [7]),
        ("-inf", "3", [0, 1]),
        ("nan", "3", [0, 1]),
    ],
)
def test_odd_windows_give_small_answers(pc, tmp_path, x0, x1, x):
    words = [f"--x0={x0}", f"--x1={x1}", make_rank(tmp_path / "job.bin", 0)]
    ours = timeline(*words)
    assert ours["x"] == x and ours["ntotal"] == 8
    assert len(ours["mean"]) == len(ours["max"]) == len(ours["trace"]) == len(x)
    assert ("holds none" in pc("memory", "--report=timeline", *words).stdout) == (not x)
    plot = pc("memory", "--report=timeline", "--svg", *words).stdout
    assert len(ET.fromstring(plot).findall(f"{SVG}polyline")) == (2 if x else 0)
    assert "nan" not in plot


def test_band_covers_the_ranks_that_still_run(pc, job):
    band = timeline(job)
    assert band["x"] == list(range(10)) and band["running"] == [4] * 7 + [3, 2, 1]
    assert [band[key][3] / 1024 for key in ("min", "mean", "max")] == [60, 61.5, 63]
    assert band["min_rank"] == [0] * 7 + [1, 2, 3] and band["max_rank"] == [3] * 10
    assert [(each["rank"], len(each["max"])) for each in band["per_rank"]] == [
        (3, 10),
        (2, 9),
        (1, 8),
        (0, 7),
    ]
    assert max(timeline("--series", "heap", job)["max"]) == 11 * 1024
    rows = csv.DictReader(pc("memory", "--report=timeline", "--csv", job).stdout.splitlines())
    assert [float(row["mean"]) for row in rows] == band["mean"]


def paced_ranks(directory, paces):
    """For each (ms between samples, ms until it ends): 1 MiB, but 9 MiB after 600 up to 700 ms."""
    for rank, (pace, end) in enumerate(paces):
        capture = Capture()
        for ms in range(pace, end + 1, pace):
            capture.sample((9 if 600 < ms <= 700 else 1) * MIB, ms)
        capture.save(directory / f"{rank}.bin")
    return directory / "%d.bin"


def test_ranks_are_lined_up_by_time(tmp_path):
    job = paced_ranks(tmp_path, [(2, 800), (10, 1000), (50, 900)])
    band = timeline(job)
    assert (band["x_rank"], band["ntotal"]) == (1, 100)
    begins = [round(seconds * 1000) for seconds in band["seconds"]]
    assert begins == [10, *range(30, 1001, 10)]
    assert band["running"] == [3 if ms <= 800 else 2 if ms <= 900 else 1 for ms in begins]
    assert [ms for ms, kib in zip(begins, band["min"]) if kib > 1024] == [*range(650, 701, 10)]
    # The slowest rank keeps its value until its next sample.
    assert [ms for ms, kib in zip(begins, band["max"]) if kib > 1024] == [*range(610, 741, 10)]
    late = timeline("--x0", 85, job)["per_rank"]
    assert {each["rank"]: len(each["max"]) for each in late} == {0: 0, 1: 14, 2: 4}


def test_joined_samples_are_lined_up_by_time(tmp_path):
    band = timeline(paced_ranks(tmp_path, [(1, 2000), (3, 1800)]))
    assert not band["exact"] and band["seconds"] == sorted(set(band["seconds"]))
    for key in ("min", "max"):
        high = [seconds for seconds, kib in zip(band["seconds"], band[key]) if kib > 1024]
        assert (high[0], high[-1]) == pytest.approx((0.6, 0.7), abs=0.03)


def test_a_peak_before_the_longest_rank_is_sampled(pc, tmp_path):
    job = paced_ranks(tmp_path, [(10, 750), (800, 2400)])
    assert timeline(job)["max"] == [9 * 1024, 1024]
    assert "610 ms" in pc("memory", "--report=timeline", job).stdout


@pytest.mark.parametrize("seed", range(8))
def test_no_peak_falls_between_bins(tmp_path, seed):
    rng = random.Random(seed)
    peaks = {}
    for rank in range(6):
        capture, ms = Capture(), 0
        kib = rng.sample(range(10**6), rng.choice([1, 2, 40, 150, 1500]))
        for resident in kib:
            ms += rng.choice([0, 0, 1, 10, 10, 3000 // len(kib)])
            capture.sample(resident * 1024, ms)
        capture.save(tmp_path / f"{rank}.bin")
        peaks[rank] = max(kib)
    band = timeline(tmp_path / "%d.bin")
    assert {each["rank"]: max(each["max"]) for each in band["per_rank"]} == peaks
    assert band["seconds"] == sorted(band["seconds"])
    assert band["running"] == sorted(band["running"], reverse=True) and band["running"][0] == 6


def test_the_rank_that_died_first_is_named(pc, job, tmp_path):
    assert "ut off" not in pc("memory", job).stdout + pc("memory", "--report=timeline", job).stdout
    for name in ("node0.1.bin", "node1.3.bin"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-1])
    for name in ("stats", "timeline"):
        text = pc("memory", "--report", name, job, status=3).stdout
        assert "2 ranks, first rank 1 on node0 after 80.0 ms, with 1.00 MiB allocated" in text
    words = ["memory", "--report=timeline", "--svg", job]
    plot = ET.fromstring(pc(*words, status=3).stdout)
    assert plot.find(f"{SVG}text[@class='cut']").text == "rank 1 on node0 cut off"
    assert "cut off" not in pc(*words, "--x1=5", status=3).stdout


def test_many_ranks_travel_bounded_and_keep_their_peaks(pc, tmp_path):
    rng = random.Random(1)
    for rank in range(2):
        kib = [rng.randrange(1000) for _ in range(30_000)]
        kib[12_345 + rank] = 5000 + rank
        series_capture(tmp_path / f"{rank}.bin", kib, [""] * len(kib))
    pc("%d.bin", "-o", "job.pcprof")
    assert (tmp_path / "job.pcprof").stat().st_size < 30_000
    for source in ("%d.bin", "job.pcprof"):
        band = timeline(tmp_path / source)
        assert not band["exact"] and band["ntotal"] == 30_000
        assert [max(each["max"]) for each in band["per_rank"]] == [5001, 5000]
        assert abs(band["x"][band["max"].index(5001)] - 12_345) < 400


def test_names_stay_text(pc, tmp_path):
    path = make_rank(tmp_path / "job.bin", 0, name=HOSTILE)
    for name in ("stats", "table", "tree", "timeline"):
        text = pc("memory", "--report", name, path).stdout
        assert "alert" in text and "\x1b" not in text
        assert "alert" in json.dumps(report("--report", name, path))
    plot = ET.fromstring(pc("memory", "--report=timeline", "--svg", path).stdout)
    assert not list(plot.iter(f"{SVG}script"))
    assert any('alert("x")' in title.text for title in plot.iter(f"{SVG}title"))


def test_plot_in_a_browser(pc, job, tmp_path, browser):
    assert not pc("memory", "--report", "timeline", "-o", "plot.svg", job).stdout
    page = browser.new_page()
    page.goto((tmp_path / "plot.svg").as_uri())
    assert page.locator("text.title").text_content() == "Resident memory of 4 ranks"
    assert page.locator("text.peak").text_content() == "peak 63.0 MiB, rank 3 on node1"
    band, mean, top, dot = (
        page.locator(each).bounding_box()
        for each in ("polygon", "polyline.mean", "polyline.max", "circle")
    )
    assert band["width"] > 800 and top["y"] < mean["y"]
    assert dot["y"] < band["y"] < dot["y"] + dot["height"]
    for text in page.locator("text").all():
        box = text.bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= 1000
    page.close()


@pytest.mark.parametrize(
    "words",
    [
        "--report pie",
        "--x0 3",
        "--series heap",
        "--svg",
        "--csv",
        "-o stats.svg",
        "--report timeline --x1 soon",
        "--report timeline --leaks",
        "--report timeline --series stack",
        "--report timeline --svg --json",
        "--report flame --json",
    ],
)
def test_mistakes(pc, job, words):
    assert "usage: profconcat memory" in pc("memory", *words.split(), job, status=2).stderr


@pytest.mark.parametrize("form", ["json", "csv"])
def test_a_file_name_chooses_the_form(pc, job, tmp_path, form):
    words = ["memory", "--report=table", job]
    pc(*words, "-o", f"out.{form}")
    assert (tmp_path / f"out.{form}").read_bytes().decode() == pc(*words, f"--{form}").stdout


def test_an_input_is_not_overwritten(pc, tmp_path):
    path = make_rank(tmp_path / "job.bin", 0)
    before = path.read_bytes()
    assert pc("memory", "-o", path, path, status=None).returncode in (1, 2)
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", REPORTS)
def test_inputs_without_memory(pc, name):
    done = pc("memory", "--report", name, "-", stdin=b"main;solve 5\n", status=1)
    assert "memray" in done.stderr and not done.stdout
