"""The memray reader and exporter, with memray's own reader as the oracle."""

import json
import pstats
import random
import sys

import memray
import pytest
import support
from memray_captures import (
    CALLOC,
    FREE,
    MALLOC,
    MMAP,
    MUNMAP,
    NO_STACK,
    Capture,
    add_up,
    memray_stacks,
    our_stacks,
    record,
    report,
)

CORPUS = (
    "rank0 rank1 rank2 rank3 uncompressed native pymalloc killed tracker-api v11 v11-native v13"
)
AGGREGATED = {"aggregate": "uncompressed", "v11-aggregate": "v11", "v13-aggregate": "v13"}
SNAPSHOTS = {"high_watermark": False, "leaks": True}
EXPORTER = support.ROOT / "tools" / "profconcat-memray-export"

JOB = """
import ctypes, mmap, os, signal, threading, time
kept = []

def deep(n):
    return deep(n - 1) if n else kept.append(bytearray(70_000))

def work(size):
    block = bytearray(size)
    kept.append(bytearray(size // 10))

def punch_holes():
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    base = libc.mmap(None, ctypes.c_size_t(1 << 20), 3, 0x22, -1, ctypes.c_long(0))
    libc.munmap(ctypes.c_void_p(base + (1 << 18)), ctypes.c_size_t(1 << 16))

deep(600)
for size in (1 << 20, 3 << 20):
    thread = threading.Thread(target=work, args=(size,), name=f"worker {size}")
    thread.start()
    thread.join()
punch_holes()
with mmap.mmap(-1, 5 << 20):
    cells = [{"id": str(i)} for i in range(500)]
    time.sleep(0.05)
"""
KILL = "os.kill(os.getpid(), signal.SIGKILL)\n"


def expected(corpus, name):
    return json.loads((corpus / "memray" / "expected" / f"{name}.json").read_text())


def status_of(name):
    return 3 if name == "killed" else 0


def rows_by(rows, key):
    return add_up((key(row), row["bytes"], row["allocations"]) for row in rows)


def stack_of(row):
    return row["stack"] or NO_STACK


def thread_and_stack(row):
    name = f": {row['thread_name']}" if row["thread_name"] else ""
    return f"thread {row['tid']}{name};{stack_of(row)}"


def only_bytes(stacks):
    return {stack: size for stack, (size, _) in stacks.items()}


def assert_equals_memray(path, **options):
    for leaks in (False, True):
        assert our_stacks(path, leaks=leaks, **options) == memray_stacks(path, leaks)


@pytest.mark.parametrize("name", [*CORPUS.split(), *AGGREGATED])
def test_stacks_of_the_corpus(corpus, name):
    path, answer = corpus / "memray" / f"{name}.bin", expected(corpus, name)
    compared = only_bytes if name in AGGREGATED else dict
    for snapshot, leaks in SNAPSHOTS.items():
        merged = our_stacks(path, leaks=leaks, status=status_of(name))
        assert compared(merged) == compared(rows_by(answer[snapshot]["threads_merged"], stack_of))
        split = our_stacks(path, "--split-threads", leaks=leaks, status=status_of(name))
        assert compared(split) == compared(rows_by(answer[snapshot]["by_thread"], thread_and_stack))


@pytest.mark.parametrize("name", AGGREGATED)
def test_aggregated_counts_are_those_of_a_full_capture(corpus, name):
    """memray's reader undercounts where two stored totals share a stack."""
    for snapshot, leaks in SNAPSHOTS.items():
        ours = our_stacks(corpus / "memray" / f"{name}.bin", leaks=leaks)
        full = rows_by(expected(corpus, AGGREGATED[name])[snapshot]["threads_merged"], stack_of)
        split = next(stack for stack in full if stack.endswith("split_mapping (mesh.py:44)"))
        assert ours[split][1] == full[split][1] == 6
        shared = [stack for stack in full if ours.get(stack, [None])[0] == full[stack][0]]
        assert len(shared) > 8 and all(ours[stack] == full[stack] for stack in shared)


@pytest.mark.parametrize("name", CORPUS.split())
def test_statistics_of_the_corpus(corpus, name):
    from memray.reporters.stats import describe_histogram_databins, get_histogram_databins

    answer = expected(corpus, name)["stats"]
    ours = report(corpus / "memray" / f"{name}.bin", status=status_of(name))
    every = ours["all"]
    assert ours["total"] == answer["peak_memory_allocated"]
    assert every["allocations"] == answer["total_num_allocations"]
    assert every["bytes"] == answer["total_memory_allocated"]
    allocators = {row["name"].upper(): row["allocations"] for row in every["allocators"]}
    assert allocators == answer["allocation_count_by_allocator"]
    bins = get_histogram_databins(dict(answer["allocation_count_by_size"]), 10)
    assert every["histogram"] == describe_histogram_databins(bins)
    for theirs, mine, key in (("size", "bytes", "bytes"), ("count", "count", "allocations")):
        top, lines = answer[f"top_locations_by_{theirs}"], every[f"lines_by_{mine}"]
        assert [line[key] for line in lines[: len(top)]] == [value for _, value in top]
        by_place = {(line["name"], line["file"], line["line"]): line[key] for line in lines}
        by_place["<unknown>", "<unknown>", 0] = by_place.get((NO_STACK, "", 0))
        assert all(by_place[tuple(place)] == value for place, value in top)


@pytest.mark.parametrize("name", [*CORPUS.split(), *AGGREGATED])
def test_samples_of_the_corpus(corpus, name):
    samples = expected(corpus, name)["memory_snapshots"]
    for column, series in ((1, "resident"), (2, "heap")):
        path = corpus / "memray" / f"{name}.bin"
        ours = report(path, "--report=timeline", "--series", series, status=status_of(name))
        kib = [sample[column] / 1024 for sample in samples]
        assert ours["ntotal"] == len(samples)
        assert ours["max"] == [max(kib[:2]), *kib[2:]]
        steps = [round((time - ours["seconds"][0]) * 1000) for time in ours["seconds"][1:]]
        assert steps == [sample[0] - samples[0][0] for sample in samples[2:]]


@pytest.mark.parametrize(
    "metric", ["peak_bytes", "peak_allocations", "leaked_bytes", "leaked_allocations"]
)
def test_sums_of_the_corpus(pc, corpus, metric):
    name = metric.replace("peak_", "high_watermark.").replace("leaked_", "leaks.")
    answer = (corpus / "memray" / "expected" / f"sum.{name}.folded").read_text()
    chosen = [] if metric == "peak_bytes" else ["--metric", metric]
    done = pc(corpus / "memray" / "rank%d.bin", "-o", "-", "--format", "folded", *chosen)
    assert sorted(done.stdout.splitlines()) == sorted(answer.splitlines())
    assert ("upper bound" in done.stderr) == metric.startswith("peak")


@pytest.mark.parametrize("flags", ["", "--no-compress", "--native", "--trace-python-allocators"])
def test_fresh_capture(tmp_path, flags):
    path = record(tmp_path, "job.bin", JOB, *flags.split())
    assert_equals_memray(path)
    assert report(path)["total"] == memray.FileReader(path).metadata.peak_memory > 5 << 20


def test_fresh_aggregated_capture(tmp_path):
    path = record(tmp_path, "job.bin", JOB, "--aggregate")
    for leaks in (False, True):
        assert only_bytes(our_stacks(path, leaks=leaks)) == only_bytes(memray_stacks(path, leaks))
    assert report(path)["all"] is None


def test_fresh_killed_capture_is_partial(pc, tmp_path):
    path = record(tmp_path, "job.bin", JOB + KILL, status=-9)
    assert_equals_memray(path, status=3)
    assert "cut off" in pc("memory", path, status=3).stderr
    assert not pc("memory", "--strict", path, status=1).stdout


def test_fresh_forked_captures(tmp_path):
    program = (
        "import os\nkept = bytearray(9000)\nif os.fork():\n    os.wait()\nmore = bytearray(7000)\n"
    )
    record(tmp_path, "job.bin", program, "--follow-fork")
    paths = list(tmp_path.glob("job.bin*"))
    assert len(paths) == 2
    for path in paths:
        assert_equals_memray(path)


def random_table(rng, python):
    if python < 0x030B0000:
        # For 3.9, memray takes a span of 128 or more for negative, and so names a wrong line.
        spans = [0, 2, 6, 126] if python < 0x030A0000 else [0, 2, 6, 250]
        pairs = [
            (rng.choice(spans), rng.choice([0, 1, 9, 128, 250])) for _ in range(rng.randrange(12))
        ]
        return bytes(byte for pair in pairs for byte in pair)
    source = "\n".join(
        rng.choice(["a = f(b,\n\n c)", "x = 1", "\n" * 70, "y = [1,\n2][z]"]) for _ in range(9)
    )
    return compile(source, "job.py", "exec").co_linetable


def random_capture(seed, events):
    """Few addresses, so that releases are missed and doubled, and mappings overlap."""
    rng = random.Random(seed)
    python = rng.choice([0x030900F0, 0x030A00F0, sys.hexversion])
    capture = Capture(python, skip=rng.randrange(3))
    codes = [
        capture.code(f"f{i}", line=rng.randrange(900, 999), table=random_table(rng, python))
        for i in range(4)
    ]
    depths, thread = {1: 0, 2: 0, 3: 0}, 1
    for step in range(events):
        address = rng.choice([8, 8, 1 << 20, 1 << 25]) * rng.randrange(1, 30)
        kind = rng.random()
        if kind < 0.15:
            capture.push(rng.choice(codes), rng.randrange(-2, 60))
            depths[thread] += 1
        elif kind < 0.25 and depths[thread]:
            count = rng.randint(1, min(depths[thread], 16))
            capture.pop(count)
            depths[thread] -= count
        elif kind < 0.28:
            capture.thread(thread := rng.choice(list(depths)))
        elif kind < 0.3:
            capture.sample(rng.randrange(1, 1 << 30), step + 1)
        elif kind < 0.32:
            capture.object(address)
        elif kind < 0.45:
            size = rng.choice([0, 1, 1, 9]) * rng.randrange(1, 9) << 8
            capture.event(rng.choice([MMAP, MUNMAP]), rng.randrange(1, 60) << 8, size)
        elif kind < 0.7:
            capture.event(rng.choice([MALLOC, CALLOC, 2]), address, rng.choice([0, 64, 64, 900]))
        else:
            capture.event(rng.choice([FREE, 1]), address)
    return capture


@pytest.mark.parametrize("seed", range(30))
def test_random_records(tmp_path, seed):
    assert_equals_memray(random_capture(seed, 600).save(tmp_path / "job.bin"))


def test_addresses_that_are_never_used_again(tmp_path):
    capture = Capture()
    codes = [capture.code("even"), capture.code("odd")]
    for i in range(1, 60_000):
        capture.push(codes[i % 2])
        capture.event(MALLOC, i << 12, 100 + i % 7)
        if i > 500 and i % 101:
            capture.event(FREE, (i - 500) << 12)
        capture.pop()
    assert_equals_memray(capture.save(tmp_path / "job.bin"))


def test_sizes_beyond_32_bits_and_a_deep_stack(tmp_path):
    capture = Capture()
    code = capture.code("f")
    for _ in range(100_000):
        capture.push(code)
    capture.event(MALLOC, 64, 1 << 40)
    stacks = our_stacks(capture.save(tmp_path / "job.bin"))
    assert stacks == {";".join(["f (job.py:1)"] * 100_000): (1 << 40, 1)}


def test_counts_of_sizes_stay_bounded(pc, tmp_path):
    sizes = []
    for count in (10_000, 40_000):
        capture = Capture()
        for i in range(count):
            capture.event(MALLOC, 64, 1_000_000 + i)
            capture.event(FREE, 64)
        pc(capture.save(tmp_path / "job.bin"), "-o", f"{count}.pcprof")
        sizes.append((tmp_path / f"{count}.pcprof").stat().st_size)
    every = report(tmp_path / "40000.pcprof")["all"]
    assert sizes[1] < 1.1 * sizes[0]
    assert every["sizes_rounded"]
    assert sum(row["count"] for row in every["histogram"]) == 40_000
    assert every["histogram"][-1]["max_bytes"] in (1_039_998, 1_039_999)


@pytest.mark.parametrize("padding", [0, 300], ids=["cut", "killed"])
def test_every_prefix(pc, tmp_path, padding):
    """Each prefix is one rank. It has all of its whole records, as memray's reader finds them."""
    capture = random_capture(5, 80)
    for size in range(capture.header_size, len(capture.data) + 1):
        (tmp_path / f"{size}.bin").write_bytes(capture.data[:size] + bytes(padding))
    ranks = report("--leaks", tmp_path / "%d.bin", status=3)["per_rank"]
    assert len(ranks) == len(capture.data) + 1 - capture.header_size
    assert {rank["state"] for rank in ranks} == {"cut"}
    assert len({rank["bytes"] for rank in ranks}) > 10
    for rank in ranks:
        if rank["rank"] > capture.header_size:  # memray drops the header's own last zeros
            theirs = memray_stacks(tmp_path / f"{rank['rank']}.bin", leaks=True).values()
            assert rank["bytes"] == sum(size for size, _ in theirs), rank


@pytest.mark.parametrize("name", ["v11", "v11-aggregate", "v13-aggregate", "native"])
def test_cut_and_damaged_real_captures(pc, corpus, tmp_path, name):
    packed = (corpus / "memray" / f"{name}.bin").read_bytes()
    data = support.execute([support.tool("zstd"), "-dc"], stdin=packed, text=False).stdout.rstrip(
        b"\0"
    )
    rng = random.Random(name)
    for i in range(100):
        (tmp_path / f"cut.{i}").write_bytes(
            rng.choice([data, packed[:-20]])[: rng.randrange(len(data))]
        )
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] = rng.randrange(256)
        (tmp_path / f"damaged.{i}").write_bytes(damaged)
    assert {rank["state"] for rank in report(tmp_path / "cut.%d", status=3)["per_rank"]} == {"cut"}
    assert "damaged memray capture" in pc("memory", "damaged.%d", status=3).stderr


@pytest.mark.parametrize("version", [6, 10, 14])
def test_other_versions_are_refused_by_number(pc, tmp_path, version):
    done = pc("memory", Capture(version=version).save(tmp_path / "job.bin"), status=1)
    assert f"version {version} " in done.stderr and EXPORTER.name in done.stderr


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (b"\x09", "unknown record type 9"),
        (b"\x10", "a thread leaves more frames than it entered"),
        (b"\x80\x63\x05", "unknown allocator 99"),
        (b"\x86" + b"\xff" * 8 + b"\x7f", "an allocation is impossibly large"),
        (b"\x86" + b"\xff" * 11, "a number has over 64 bits"),
        (b"\x0e\x01f\0g\0\x02" + b"\xff" * 5 + b"\x01", "a line table is too long"),
        (bytes(40), "zeros in place of a record"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(pc, tmp_path, damage, cause):
    capture = Capture()
    capture.event(MALLOC, 64, 10)
    offset = len(capture.data)
    capture.data += damage
    done = pc("memory", capture.save(tmp_path / "job.bin"), status=1)
    assert f"byte {offset}: damaged memray capture: {cause}" in done.stderr


def test_lines_that_hold_nothing_are_not_counted_as_functions(pc, tmp_path):
    capture = Capture()
    capture.push(capture.code("brief"))
    capture.event(MALLOC, 64, 10)
    capture.event(FREE, 64)
    capture.pop()
    capture.push(capture.code("main"))
    capture.push(capture.code("load"))
    capture.event(MALLOC, 64, 20)
    assert " 2 functions " in pc(capture.save(tmp_path / "job.bin"), "-o", "job.pcprof").stderr
    assert json.loads(pc("info", "--json", "job.pcprof").stdout)["functions"] == 2


def test_as_pstats(pc, tmp_path):
    path = random_capture(1, 300).save(tmp_path / "job.bin")
    pc(path, "out.prof")
    assert pstats.Stats(str(tmp_path / "out.prof")).total_tt == report(path)["total"] > 0


def export(*args, **options):
    return support.execute([sys.executable, EXPORTER, *args], **options)


def test_export_reads_like_its_capture(tmp_path):
    path, out = record(tmp_path, "job.bin", JOB), tmp_path / "out.bin"
    export(path, out)
    for flags in (["--leaks"], ["--split-threads"]):
        assert our_stacks(out, *flags) == our_stacks(path, *flags)
    assert any(stack.startswith("thread 2: worker") for stack in our_stacks(out, "--split-threads"))
    timelines = [report("--report", "timeline", each) for each in (path, out)]
    assert all(timelines[0][key] == timelines[1][key] for key in ("seconds", "mean", "max"))
    assert report(path, out)["total"] == 2 * report(path)["total"]


def test_export_names_native_frames(tmp_path):
    path, out = record(tmp_path, "job.bin", JOB, "--native"), tmp_path / "out.bin"
    export(path, out)
    ours = our_stacks(out)
    assert ours == memray_stacks(path, trace="hybrid_stack_trace") != our_stacks(path)
    export("--python-only", path, out)
    assert our_stacks(out) == our_stacks(path)


def test_export_of_a_killed_capture_stays_partial(tmp_path):
    path, out = record(tmp_path, "job.bin", JOB + KILL, status=-9), tmp_path / "out.bin"
    export(path, out, status=3)
    for leaks in (False, True):
        assert our_stacks(out, leaks=leaks, status=3) == memray_stacks(path, leaks)


def test_export_keeps_every_sample(tmp_path):
    capture = Capture()
    for i in range(10_002):
        capture.sample(9 << 20 if i == 5001 else 1 << 20, i + 1)
    export(capture.save(tmp_path / "job.bin"), tmp_path / "out.bin", status=None)
    ours = report("--report", "timeline", tmp_path / "out.bin", status=None)
    assert ours["ntotal"] == 10_002 and max(ours["max"]) == 9 << 10


def test_export_explains_failure(tmp_path):
    path = Capture(version=10).save(tmp_path / "job.bin")
    done = export(path, tmp_path / "out.bin", status=1)
    assert "cannot read" in done.stderr and "Traceback" not in done.stderr
    assert "would replace" in export(path, path, status=2).stderr
    assert [each.name for each in tmp_path.iterdir()] == ["job.bin"]


def test_a_capture_that_follows_another_is_not_lost(pc, tmp_path):
    path = record(tmp_path, "job.bin", JOB)
    alone = pc("total", path).stdout
    path.write_bytes(path.read_bytes() * 2)
    assert pc("total", path, status=3).stdout == alone
    assert "was ignored" in pc("--remove", path, "-o", "job.pcprof", status=3).stderr
    assert (tmp_path / ".job.bin.partial").exists()
