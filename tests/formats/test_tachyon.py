"""The binary output of Python's profiling.sampling, against its own `replay`."""

import struct
from collections import Counter

import expected
import folded_text
import pytest
import pythons
import support
import tachyon_files
from compressions import zstd
from reports import ask
from tachyon_files import POP_AND_PUSH, File, simple

SAMPLES = ("--metric", "samples")
SIMPLE = {"main;solve": 4, "main;solve;step": 1, "main;read": 1, "run": 2}
PROGRAM = """
import threading, time
def spin():
    end = time.monotonic() + 0.3
    while time.monotonic() < end:
        sum(size for size in range(100))
def größe(depth):
    return größe(depth - 1) if depth else spin()
worker = threading.Thread(target=spin)
worker.start()
größe(5)
worker.join()
"""


def stacks(data, *options):
    return expected.stacks("-", *options, stdin=data)


def with_lines(*inputs):
    return folded_text.parse(folded_text.fold(*inputs, "--strip-dirs", *SAMPLES).stdout)


@pytest.mark.parametrize("name", ["", "uncompressed", "threads-cpu"])
def test_a_real_job(corpus, tmp_path, name):
    folder = corpus / "tachyon" / name
    job, answers = expected.copy_job(folder, "rank*.bin", tmp_path), expected.load(folder)
    expected.assert_stacks(folder, job, *SAMPLES)
    expected.assert_totals(answers, job, scale=1e6 / answers["interval_us"])
    assert with_lines(job) == with_lines(folder / "replay")
    expected.assert_finds_the_slow_rank(answers, job)
    if name == "threads-cpu":
        expected.assert_same_for_any_processes(job)


@pytest.mark.parametrize(
    "options", ["--compression zstd -a --native --opcodes", "--compression none"]
)
def test_a_fresh_recording_reads_as_its_replay(tmp_path, options):
    (tmp_path / "app.py").write_text(PROGRAM)
    sampling = [pythons.interpreter("3.15"), "-m", "profiling.sampling"]
    record = ["run", "--binary", *options.split(), "-o", "out.bin", "app.py"]
    support.execute([*sampling, *record], cwd=tmp_path)
    support.execute([*sampling, "replay", "--collapsed", "-o", "out.txt", "out.bin"], cwd=tmp_path)
    ours = with_lines(tmp_path / "out.bin")
    assert ours and ours == with_lines(tmp_path / "out.txt")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compress", [None, zstd])
def test_every_kind_of_record_in_either_byte_order(order, compress):
    assert stacks(simple(order=order).data(compress), *SAMPLES) == SIMPLE


def test_samples_that_outgrow_the_window():
    file = File().add("main:1")
    for at in range(10_000):
        file.add(f"f{at % 7}:{at % 100}", POP_AND_PUSH, at > 0)
    wanted = Counter(f"main;f{at % 7}" for at in range(10_000)) + Counter(["main"])
    assert stacks(zstd(file.data(zstd)), *SAMPLES) == wanted


@pytest.mark.parametrize(
    ("mode", "metric"),
    [
        (0, "time"),
        (tachyon_files.WALL, "time"),
        (tachyon_files.CPU, "cpu"),
        (tachyon_files.GIL, "gil"),
    ],
)
def test_a_sample_weighs_the_interval_in_the_metric_of_the_mode(pc, mode, metric):
    data = simple(interval=250_000, mode=mode).data()
    assert pc("total", "-", stdin=data).stdout == "2\n"
    assert pc("total", "-", "--metric", metric, stdin=data).stdout == "2\n"


def test_lines(pc):
    data = File().add("main:1 f:7").repeat(2).add("main:1 f:8").data()
    (function,) = ask(pc, "lines", "^f$", "-", *SAMPLES, stdin=data)["functions"]
    assert {row["line"]: row["cumulative"] for row in function["lines"]} == {7: 3, 8: 1}


def test_threads_can_be_split_and_empty_stacks_do_not_count():
    data = simple().add("").add("", thread=3).data()
    wanted = {f"thread_{1 + (stack == 'run')};{stack}": count for stack, count in SIMPLE.items()}
    assert stacks(data, "--split-threads", *SAMPLES) == wanted
    assert stacks(data, *SAMPLES) == SIMPLE


def test_threads_and_times_of_a_long_run(pc, tmp_path):
    file = File(interval=10**6).add("main:1", elapsed=0).repeat(999).add("run:2", thread=2)
    pc("-", "out.pcprof", stdin=file.data())
    path = tmp_path / "out.pcprof"
    assert expected.by_unit(path, "time") == {(0, 1, "", 1): 1000, (0, 2, "", 0): 1}
    seconds = expected.by_second(path, "time")
    assert len(seconds) == 157 and seconds.total() == 1001  # intervals of 6.4 s
    assert (seconds[0], seconds[6], seconds[998]) == (8, 6, 1)


def changed(at, value, compress=None):
    data = simple().data(compress)
    return data[:at] + struct.pack("<I", value) + data[at + 4 :]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: changed(4, 2), "version 2 of"),
        (lambda: changed(28, 2), "samples do not end where its header says"),
        (lambda: changed(28, 2, zstd), "more samples than its header says"),
        (lambda: changed(28, 4), "repeats more often"),
        (lambda: changed(56, 9), "header is damaged"),
        (lambda: changed(64, 0, zstd), "damaged zstd data"),
        (lambda: File().add("a:1").add("b:1", POP_AND_PUSH, 2).data(), "sample 2 is damaged"),
        (lambda: File().record(1, b"\1\0\1\7", 1, 1).data(), "refers to frame 7"),
        (lambda: simple().data() * 2, "something was appended"),
        (lambda: bytes(64) + zstd(bytes(simple().samples)), "killed or still runs"),
    ],
    ids=range(10),
)
def test_damage_is_named(pc, make, words):
    assert words in pc("top", "-", stdin=make(), status=1).stderr
