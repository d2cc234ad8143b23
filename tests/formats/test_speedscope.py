"""speedscope files: from py-spy, pyinstrument and the viewer, and into the viewer."""

import gzip
import json
import random
import sys
import time
from collections import Counter

import dumps
import jsonschema
import pytest
import support
from pyinstrument import Profiler
from pyinstrument.renderers import SpeedscopeRenderer
from sessions import close_to, frame, merged, parse_folded, random_records, save, session
from speedscope_files import document, evented, sampled

SECONDS = {"seconds": 1, "milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}

PROGRAM = """
import threading, time

def spin():
    until = time.time() + 0.5
    while time.time() < until:
        sum(range(1000))

threading.Thread(target=spin, name="halo").start()
spin()
"""


def random_document(seed):
    rng = random.Random(seed)
    samples = [rng.choices(range(4), k=rng.randint(0, 4)) for _ in range(50)]
    events, stack, at = [], [], 0
    while len(events) < 80 or stack:
        at += rng.choice([0, rng.random()])
        if stack and (len(events) >= 80 or rng.random() < 0.5):
            events.append(("C", at, stack.pop()))
        else:
            stack.append(rng.randrange(4))
            events.append(("O", at, stack[-1]))
    return document(
        sampled(samples, [rng.uniform(1, 1000) for _ in samples], rng.choice(list(SECONDS))),
        evented(events, rng.choice(list(SECONDS))),
    )


def in_order(file, profile):
    """Each stack and its weight, by the rules of the format."""
    names = [frame["name"] for frame in file["shared"]["frames"]]
    pairs = list(zip(profile.get("samples", []), profile.get("weights", [])))
    stack, last = [], 0
    for event in profile.get("events", []):
        if stack:
            pairs.append((stack, event["at"] - last))
        stack = [*stack, event["frame"]] if event["type"] == "O" else stack[:-1]
        last = event["at"]
    scale = SECONDS.get(profile["unit"], 1)
    return [(";".join(names[i] for i in s), weight * scale) for s, weight in pairs if weight]


def stacks_of(file, profiles=None):
    stacks = Counter()
    for profile in profiles or file["profiles"]:
        for stack, weight in in_order(file, profile):
            stacks[stack] += weight
    return stacks


def exactly(path):
    """The stacks that are read from `path`, by way of an output that does not round."""
    return stacks_of(json.loads(support.run(path, "--format", "speedscope", "-o", "-").stdout))


@pytest.fixture(scope="session")
def release():
    support.tool("speedscope")
    return support.DEPS / "node" / "node_modules" / "speedscope" / "dist" / "release"


@pytest.fixture
def load(release):
    """Loads a file that speedscope's schema accepts."""
    schema = json.loads((release / "file-format-schema.json").read_text())

    def checked(path):
        file = json.loads(path.read_bytes())
        jsonschema.validate(file, schema)
        return file

    return checked


@pytest.mark.parametrize("name", ["sampled", "evented"])
def test_corpus(corpus, name):
    expected = parse_folded((corpus / "speedscope" / "expected" / f"{name}.folded").read_text())
    assert merged(corpus / "speedscope" / f"{name}.speedscope.json") == close_to(expected)


def test_fresh_from_py_spy(tmp_path):
    path = tmp_path / "spy.json"
    record = [support.tool("py-spy"), "record", "--idle", "-f", "speedscope", "-o", path]
    # Its status is a failure whenever the program ends first.
    support.execute([*record, "--", sys.executable, "-c", PROGRAM], status=None)
    expected = stacks_of(json.loads(path.read_text()))
    assert any("spin" in stack for stack in expected)
    assert merged(path) == close_to(expected)


def test_fresh_from_pyinstrument(tmp_path):
    def nap():
        time.sleep(0.03)

    with Profiler() as profiler:
        nap()
        json.dumps(list(range(50000)), indent=1)
    (tmp_path / "out.json").write_text(profiler.output(SpeedscopeRenderer()))
    expected = stacks_of(json.loads((tmp_path / "out.json").read_text()))
    assert any("nap" in stack for stack in expected)
    assert dict(exactly(tmp_path / "out.json")) == pytest.approx(dict(expected), abs=1e-12)


def test_the_viewer_imports_our_output_and_we_read_its_export(pc, tmp_path, release, browser):
    save(tmp_path / "in", session(random_records(1)))
    pc("in", "out.speedscope.json", "--metric", "samples")
    page = browser.new_page()
    page.goto((release / "index.html").as_uri())
    page.set_input_files("input[type=file]", tmp_path / "out.speedscope.json")
    page.get_by_text("samples (count)").first.wait_for()
    assert page.title().startswith("Program: main.py")
    with page.expect_download() as download:
        page.get_by_text("Export").click()
    download.value.save_as(tmp_path / "exported")
    page.close()
    for metric, scale in (("time", 1e-9), ("samples", 1)):
        expected = merged(tmp_path / "in", "--metric", metric, scale=scale)
        assert merged(tmp_path / "exported", "--metric", metric, scale=scale) == close_to(expected)


def shuffled(value, rng):
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return [shuffled(item, rng) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("seed", range(8))
def test_any_order_of_keys(pc, tmp_path, load, seed):
    file = random_document(seed)
    save(tmp_path / "plain", file)
    save(tmp_path / "shuffled", shuffled(file, random.Random(seed)), indent=seed or None)
    assert dict(exactly(tmp_path / "shuffled")) == pytest.approx(dict(stacks_of(file)), rel=1e-9)
    for name in ("plain", "shuffled"):
        pc(name, f"{name}.speedscope.json")
    output = tmp_path / "plain.speedscope.json"
    assert output.read_bytes() == (tmp_path / "shuffled.speedscope.json").read_bytes()
    assert dict(stacks_of(load(output))) == close_to(stacks_of(file))


def test_frames_match_by_content(tmp_path):
    first = document(sampled([[0, 1]], [1]))
    second = document(sampled([[3, 2]], [500], "milliseconds"))
    second["shared"]["frames"].reverse()
    paths = save(tmp_path / "a", first), save(tmp_path / "b", second)
    assert merged(*paths, frames="full") == close_to({"main (a.py:1);solve (a.py:1)": 1.5})


def test_events_in_nanoseconds_since_1970_are_exact(tmp_path):
    now = 1_800_000_000_000_000_000
    events = [("O", now, 0), ("C", now + 1, 0), ("O", now + 50, 1), ("C", now + 53, 1)]
    path = save(tmp_path / "in", document(evented(events, "nanoseconds")))
    assert merged(path, scale=1) == {"main": 1, "solve": 3}


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        (None, {"time (seconds)": 0.002, "samples (count)": 3, "bytes (bytes)": 5}),
        ("time:ms", {"time (seconds)": 0.005, "bytes (bytes)": 5}),
        ("heap:KiB", {"time (seconds)": 0.002, "heap (bytes)": 3 * 1024 + 5}),
        ("misses:lines", {"time (seconds)": 0.002, "misses (lines)": 3, "bytes (bytes)": 5}),
    ],
)
def test_units_become_metrics_that_read_back(pc, tmp_path, load, option, expected):
    units = {"milliseconds": 2, "none": 3, "bytes": 5}
    save(tmp_path / "in", document(*(sampled([[0]], [n], unit) for unit, n in units.items())))
    pc("in", "out.speedscope.json", *(["--input-metric", option] if option else []))
    pc("out.speedscope.json", "again.speedscope.json")
    file = load(tmp_path / "out.speedscope.json")
    assert {profile["name"]: profile["endValue"] for profile in file["profiles"]} == expected
    assert file["profiles"][file["activeProfileIndex"]]["name"] == "time (seconds)"
    assert load(tmp_path / "again.speedscope.json") == file


def test_split_threads_keys_them_by_name(tmp_path):
    for rank in range(2):
        names = [f'Thread {rank} "halo"', f'Process {rank} Thread 7 "MainThread"', "worker"]
        save(tmp_path / f"in.{rank}", document(*(sampled([[0]], [1], name=n) for n in names)))
    expected = {"halo;main": 2, "MainThread;main": 2, "worker;main": 2}
    assert merged(tmp_path / "in.%d", "--split-threads") == close_to(expected)


def test_timeline_keeps_the_order(pc, tmp_path, load):
    file = random_document(3)
    save(tmp_path / "in", file)
    pc("in", "out.speedscope.json", "--timeline")
    ours = load(tmp_path / "out.speedscope.json")
    expected = [pair for profile in file["profiles"] for pair in in_order(file, profile)]
    assert in_order(ours, ours["profiles"][0]) == [(s, pytest.approx(w)) for s, w in expected]


def test_an_earlier_merge_is_known_by_its_ranks(pc, tmp_path):
    paths = [save(tmp_path / f"in.{rank}", random_document(rank)) for rank in range(3)]
    pc("in.%d", "all.speedscope.json")
    assert merged(tmp_path) == merged(*paths)
    refusal = pc("all.speedscope.json", "out.folded", "--ranks", "1", status=1)
    assert "--per-rank all" in refusal.stderr


def test_tree_from_pstats_says_that_it_is_estimated(pc, tmp_path, load):
    stats = dumps.random_stats(1)
    dumps.write(tmp_path / "prof.0", stats)
    pc("prof.0", "out.speedscope.json")
    pc("out.speedscope.json", "again.speedscope.json")
    file = load(tmp_path / "out.speedscope.json")
    assert "estimated" in file["name"]
    assert load(tmp_path / "again.speedscope.json") == file
    seconds, calls = (sum(profile["weights"]) for profile in file["profiles"])
    assert seconds == pytest.approx(sum(row[2] for row in stats.values()))
    assert calls == pytest.approx(sum(row[1] for row in stats.values()))


def test_no_samples(pc, tmp_path, load):
    save(tmp_path / "in", document(sampled([], [])))
    assert "no samples" in pc("in", "out.speedscope.json").stderr
    assert load(tmp_path / "out.speedscope.json")["profiles"][0]["samples"] == []


def test_negative_values_are_left_out_with_a_warning(pc, tmp_path, load):
    save(tmp_path / "in", session([[["up"], 2], [["down"], -1]]))
    assert "negative values: left out 1 stack" in pc("in", "out.speedscope.json").stderr
    file = load(tmp_path / "out.speedscope.json")
    assert stacks_of(file, file["profiles"][:1]) == {"up": 2}


def test_cut_file(pc, tmp_path):
    events = [("O", 0, 0), ("O", 1, 1), ("C", 3, 1), ("C", 7.25, 0)]
    file = document(sampled([[2], [3]], [10, 20.5]), evented(events))
    text = json.dumps(file)
    for before, expected in [
        (".5", {"halo": 10}),
        (".25", {"halo": 10, "é𝄞": 20.5, "main": 1, "main;solve": 2}),
    ]:
        (tmp_path / "cut").write_text(text[: text.index(before)])
        assert merged(tmp_path / "cut", status=3) == close_to(expected)
    (tmp_path / "cut").write_text(json.dumps(file, sort_keys=True)[:-20])  # frames come last
    assert "file ends" in pc("cut", "out.pcprof", status=1).stderr
    save(tmp_path / "open", document(evented(events[:3])))
    assert merged(tmp_path / "open", status=3) == close_to({"main": 1, "main;solve": 2})


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (document(sampled([[4]], [1])), "there is no frame 4; the file lists 4 frames"),
        (document(sampled([[-1]], [1])), "there is no frame -1"),
        (document(sampled([[2**32]], [1])), "there is no frame 4294967296"),
        (document(sampled([[0.5]], [1])), "not a 64-bit integer"),
        (document(sampled([[0], [1]], [1])), "samples 2, weights 1"),
        (document(sampled([[0]], [1, 2])), "samples 1, weights 2"),
        (document(sampled([[0]], [-1])), "a weight is negative"),
        (document(sampled([[0]], [float("nan")])), "expected a finite number for a weight"),
        (document(sampled([[0]], [1e300])), "too large"),
        (document(sampled([[0]], [1e15])), "too large"),
        (document(sampled([[0]] * 2, [1e20] * 2, "none")), "too large"),
        (document(evented([("O", 2, 0), ("C", 1, 0)])), "earlier than the one before"),
        (document(evented([("O", 0, 0), ("C", 1, 1)])), "not the innermost open one"),
        (document(evented([("C", 0, 0)])), "not the innermost open one"),
        (document(evented([("X", 0, 0)])), "a `type` of O or C"),
        (document({**sampled([], []), "type": "other"}), "must have the type"),
        ({"profiles": []}, "it has no shared.frames"),
        ({"shared": {"frames": []}}, "it has no profiles"),
    ],
)
def test_broken_file(pc, tmp_path, file, cause):
    save(tmp_path / "in", file)
    assert cause in pc("in", "out.pcprof", status=1).stderr


def test_an_input_metric_may_have_a_colon_in_its_name(tmp_path):
    path = save(tmp_path / "in.json", document(sampled([[0]], [3], "none")))
    flags = ["--input-metric", "cycles:u:count", "--metric", "cycles:u"]
    assert merged(path, *flags, scale=1) == {"main": 3}


def test_frames_with_no_value_are_not_listed(pc, tmp_path):
    records = [[[frame("idle")], 0], [[frame("main"), frame("work")], 1]]
    records[0][0][0] += "\x01#0"  # it stands for no sample either
    save(tmp_path / "in", session(records))
    pc("in", "-o", "out.speedscope.json", "-o", "out.pb.gz")
    file = json.loads((tmp_path / "out.speedscope.json").read_text())
    assert [entry["name"] for entry in file["shared"]["frames"]] == ["main", "work"]
    assert stacks_of(file, file["profiles"][:1]) == {"main;work": 1}
    assert b"idle" not in gzip.decompress((tmp_path / "out.pb.gz").read_bytes())


def test_the_metric_shown_first_reads_back_as_the_default(pc, tmp_path):
    save(tmp_path / "in", document(sampled([[0]], [64], "bytes"), sampled([[1]], [3], "none")))
    for metric, stacks in [("bytes", {"main": 64}), ("samples", {"solve": 3})]:
        pc("in", "--metric", metric, "-o", "out.speedscope.json")
        assert merged(tmp_path / "out.speedscope.json", scale=1) == stacks


def test_a_unit_with_parentheses_reads_back(pc):
    pc("-", "--input-metric", "energy:J (est)", "-o", "out.speedscope.json", stdin=b"a;b 3\n")
    head = json.loads(pc("total", "--json", "out.speedscope.json").stdout)
    assert (head["metric"], head["unit"]) == ("energy", "J (est)")
