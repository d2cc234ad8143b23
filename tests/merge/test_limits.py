"""The limits of docs/limits.md, from both sides, in a process that has little memory."""

import gzip
import json
import marshal
import math
import random
import re
import shutil
import struct

import dumps
import memray_captures
import msgpack
import pcprof
import pytest
import sessions
import support
from compressions import lz4, zstd, zstd_run
from memray_captures import Capture
from pprof_messages import Message, field, varint
from speedscope_files import document, evented, sampled
from vmprof_dumps import Dump

MIB = 1 << 20
HUGE = 2**31 - 1


@pytest.fixture
def confined(tmp_path):
    """As `pc`, within `mib` of address space; under ASan, which needs terabytes, of one block."""

    def run(*args, mib=48, **options):
        if not support.SANITIZED:
            shell = ["sh", "-c", f'ulimit -v {mib * 1024} && exec "$@"', "sh"]
            return support.execute([*shell, support.BINARY, *args], cwd=tmp_path, **options)
        limit = f"max_allocation_size_mb={mib}:allocator_may_return_null=1"
        env = {"ASAN_OPTIONS": f"{limit}:log_path={tmp_path}/.asan:exitcode=99"}
        done = support.run(*args, cwd=tmp_path, env=env, **options)
        for log in tmp_path.glob(".asan.*"):
            assert all("failed to allocate" in line for line in log.read_text().splitlines())
        return done

    return run


@pytest.fixture
def refusal(confined, tmp_path):
    """Why some bytes are left out of a merge, whose total they must not touch."""

    def run(data, **options):
        (tmp_path / "good").write_text("main;solve 7\n")
        (tmp_path / "bad").write_bytes(data)
        done = confined("total", "--metric", "samples", "good", "bad", status=3, **options)
        assert done.stdout == "7\n"
        (cause,) = re.findall(r"warning: bad \(.*\): left out: (.*)", done.stderr)
        return cause

    return run


def as_json(value):
    return json.dumps(value).encode()


def native_body(stacks=b"a 1\n"):
    done = support.run("-", "-o", "-", "--format", "pcprof", stdin=stacks, text=False)
    return gzip.decompress(done.stdout)


# Memory


@pytest.mark.parametrize("mib", [48, 150, 170, 190])
def test_a_merge_needs_little_address_space(confined, tmp_path, mib):
    """With the larger limits, the heap's reserve just fits and leaves no room beside it."""
    paths = dumps.write_job(tmp_path, 16)
    (tmp_path / "prof.16").write_bytes(zstd_run(marshal.dumps({}), window_log=23))
    confined("--threads", "8", "prof.%d", "-o", "out.prof", "-o", "out.html", mib=mib)
    dumps.assert_merged(tmp_path / "out.prof", paths)


def test_memory_does_not_follow_the_size_of_a_file(confined, tmp_path):
    line = b"main;" + b"f" * 1016 + b" 1\n"
    (tmp_path / "in").write_bytes(gzip.compress(line * 1024) * 100)
    assert confined("total", "in").stdout == "102400\n"


def test_running_out_of_memory_names_the_file_and_writes_nothing(confined, tmp_path):
    head = native_up_to("summary_size") + msgpack.packb(200 * MIB)
    (tmp_path / "in").write_bytes(zstd_run(head, count=200 * MIB))
    assert "in: out of memory" in confined("in", "out", status=1).stderr
    assert not (tmp_path / "out").exists()


# Lengths and counts that no bytes stand behind


def native_up_to(key):
    body = native_body()
    return body[: body.index(msgpack.packb(key))] + msgpack.packb(key)


def memray_with(record):
    return bytes(Capture().data) + record


VMPROF = b"".join(Dump().head())
PPROF = bytes(Message("cpu/nanoseconds").sample("main", 1))
LONGEST = struct.pack("<I", HUGE)
FALSE_LENGTHS = {
    "pstats name": (lambda: b"{)\x03u" + LONGEST + b"abc", f"needs {HUGE} bytes, has 3"),
    "pstats tuple": (lambda: b"{(" + LONGEST, f"has {HUGE} items"),
    "pstats number": (lambda: b"{)\x03z\x01al" + LONGEST, "too large"),
    "pstats reference": (lambda: b"{)\x03r" + LONGEST, "a reference to nothing"),
    "pcprof array": (lambda: native_up_to("strings") + b"\xdd\xff\xff\xff\xff", "ends early"),
    "pcprof table": (lambda: native_up_to("frames") + b"\xc6\xff\xff\xff\xff", "ends early"),
    "pcprof rows": (lambda: native_up_to("rows") + b"\xdd\xff\xff\xff\xff", "ends early"),
    "pprof sample": (lambda: PPROF + b"\x12" + varint(2**62), "file ends in a sample"),
    "pprof string": (lambda: PPROF + b"\x32" + varint(HUGE), "file ends in a string"),
    "pprof index": (lambda: PPROF + field(14, HUGE), f"refers to string {HUGE}"),
    "speedscope index": (lambda: as_json(document(sampled([[HUGE]], [1]))), "there is no frame"),
    "vmprof depth": (lambda: VMPROF + b"\1" + Dump().words(1, HUGE), "impossible depth"),
    "vmprof name": (lambda: VMPROF + b"\2" + Dump().words(16, HUGE), "a name claims to have"),
    "memray table": (
        lambda: memray_with(b"\x0e\x01f\0g\0\x02" + memray_captures.number(HUGE)),
        "a line table is too long",
    ),
    "gzip size": (lambda: gzip.compress(b"a;b 1\n")[:-4] + LONGEST, "incorrect length check"),
    "zstd block": (lambda: zstd_run(b"")[:6] + b"\xf8\xff\xff", "zstd data"),
    "zstd blocks": (lambda: zstd_run(b"", window_log=23)[:6] + b"\4\0\0" * 20_000, "zstd data"),
    "LZ4 block": (lambda: lz4(b"")[:7] + LONGEST, "damaged LZ4 data"),
}


@pytest.mark.parametrize("name", FALSE_LENGTHS)
def test_a_false_length_allocates_nothing(refusal, name):
    make, cause = FALSE_LENGTHS[name]
    assert cause in refusal(make())


def memray_with_a_huge_id():
    capture = Capture()
    capture.codes = HUGE - 1
    capture.push(capture.code("f"))
    capture.event(memray_captures.MALLOC, 2**46, 2**40)
    return bytes(capture.data) + b"\1"


def session_with_huge_counts():
    return as_json(sessions.session([[[sessions.frame("f", line=HUGE)], 1]], sample_count=HUGE))


def stats_of_every_rank():
    return marshal.dumps(dumps.flat_stats(a=1.0)) + b"\n#profconcat/1 ranks=0-%d\n" % HUGE


@pytest.mark.parametrize(
    "make", [memray_with_a_huge_id, session_with_huge_counts, stats_of_every_rank]
)
def test_a_large_id_or_count_costs_no_memory(confined, tmp_path, make):
    (tmp_path / "in").write_bytes(make())
    confined("in", "-o", "out.pcprof", "-o", "out.html")
    for report in ("top", "tree", "info"):
        confined(report, "in")


def test_zstd_frames_with_the_largest_window_are_read(pc):
    lines = [b"main;f%d 1\n" % (number * 7919 % 5000) for number in range(40_000)]
    packed = zstd(b"".join(lines), "--long=31")
    assert packed[5] >> 3 == 31 - 10, "zstd no longer names the whole window for a pipe"
    assert pc("total", "-", stdin=packed * 2 + zstd(b"a 5\n") + packed).stdout == "120005\n"
    cut = pc("total", "-", stdin=packed + packed[:-9], status=3)
    assert "partial" in cut.stderr and 40_000 < int(cut.stdout) < 80_000


def test_a_long_zstd_window_reaches_the_start(pc):
    noise = random.Random(1).randbytes(5 * MIB).hex().encode()
    lines = b"".join(noise[at : at + 1024] + b" 1\n" for at in range(0, len(noise), 1024))
    packed = zstd(lines * 2, "--long=31", "-1")
    assert len(packed) < 0.6 * len(lines), "the second half does not refer to the first"
    assert pc("total", "-", stdin=packed).stdout == "20480\n"


def test_a_zstd_frame_that_a_crash_left_as_zeros_is_not_held(confined, tmp_path):
    with (tmp_path / "in").open("wb") as file:
        file.write(zstd_run(b"a;b 1\n", window_log=24)[:-3])
        file.truncate(100 * MIB)
    assert confined("total", "in", mib=80, status=3).stdout == "1\n"


def test_a_zstd_window_that_does_not_fit_is_a_lack_of_memory(confined, tmp_path):
    (tmp_path / "in").write_bytes(zstd_run(b"a;b 1\n", b"\n", 200 * MIB, window_log=31))
    assert "in: out of memory for the window" in confined("in", "out", status=1).stderr


def test_a_zstd_window_beyond_the_largest_is_refused(refusal):
    assert "requires too much memory" in refusal(
        zstd_run(b"a;b 1\n", b"\n", 3 << 30, window_log=32)
    )


def test_an_endless_list_is_refused(confined):
    assert "/dev/zero: not a list of inputs" in confined("total", "@/dev/zero", status=1).stderr


def test_a_list_has_a_size_limit(pc, tmp_path):
    (tmp_path / "list").write_bytes(zstd_run(b"prof.0\n", b"\n", 300 * MIB))
    assert (
        "list: a list of inputs may have at most 256 MiB" in pc("total", "@list", status=1).stderr
    )


# Records, depth and compression

LONG_RECORDS = {
    "folded": b"main;solve 1\n" * 6000 + b"main;",
    "pstats": b"{)\x03u" + LONGEST,
    "pprof": PPROF + b"\x32" + varint(HUGE),
    "pyinstrument": b'{"frame_records": [[["',
    "speedscope": b'{"shared": {"frames": [{"name": "',
    "memray": memray_with(b"\x0a"),
}


@pytest.mark.parametrize("name", LONG_RECORDS)
def test_an_endless_record_is_refused(refusal, name):
    bomb = zstd_run(LONG_RECORDS[name], b"x", 64 << 30)
    assert "longer than 64 MiB" in refusal(bomb, mib=256)


def test_a_long_name_is_kept(pc, tmp_path):
    (tmp_path / "in").write_bytes(zstd_run(b"main;solve 1\n" * 6000 + b"main;", b"x", MIB, b" 5\n"))
    pc("in", "-o", "out.pcprof", "-o", "out.prof")
    assert pcprof.Profile(tmp_path / "out.pcprof").tree("samples")["main", "x" * MIB] == 5
    assert "x" * MIB in {name for _, _, name in dumps.load(tmp_path / "out.prof")}


@pytest.mark.parametrize("outer", [bytes, gzip.compress, lambda data: lz4(zstd(data))])
def test_a_compression_bomb_is_refused(refusal, outer):
    assert "times their size" in refusal(outer(zstd_run(b"{)\x03?", count=64 << 30)))


def test_a_bomb_in_an_inner_layer_is_refused(refusal):
    skipped = b"\x50\x2a\x4d\x18\xff\xff\xff\xff"
    assert "times their size" in refusal(zstd_run(skipped, count=4 << 30))


def test_layers_of_compression(pc, refusal):
    three = gzip.compress(lz4(zstd(b"a;b 3\n")))
    assert pc("total", "-", stdin=three).stdout == "3\n"
    assert "more than 3 layers" in refusal(gzip.compress(three))


def test_zstd_that_starts_with_a_skippable_frame(pc):
    packed = zstd(b"a;b 3\n")
    as_pzstd = b"\x50\x2a\x4d\x18" + struct.pack("<II", 4, len(packed)) + packed
    assert pc("total", "-", stdin=as_pzstd * 2).stdout == "6\n"


def test_depth_has_no_limit_of_its_own(confined, tmp_path):
    stack = ";".join(f"f{level % 1000}" for level in range(100_000))
    (tmp_path / "in").write_text(f"main;x 1\n{stack} 5\n")
    outputs = ["out.pcprof", "out.prof", "out.pb.gz", "out.speedscope.json", "out.pyisession"]
    confined("in", *(f"--output={name}" for name in [*outputs, "out.svg", "out.html"]), mib=256)
    for name in ["out.pcprof", "out.pb.gz", "out.speedscope.json"]:
        folded = confined(name, "-o", "-", "--format", "folded", mib=256).stdout
        assert folded == f"{stack} 5\nmain;x 1\n"


def staircase(depth):
    """A small speedscope file with a stack of each depth up to `depth`."""
    opened = [("O", time, 0) for time in range(depth)]
    closed = [("C", depth, 0)] * depth
    return as_json(document(evented(opened + closed)))


@pytest.mark.parametrize("extension", ["folded", "pb.gz", "speedscope.json", "pyisession"])
def test_stacks_too_deep_to_list_are_refused(confined, tmp_path, extension):
    (tmp_path / "in").write_bytes(staircase(14_142))
    done = confined("in", f"out.{extension}", status=1)
    assert "too deep to list: 14142 stacks have 100005153 frames" in done.stderr
    assert not (tmp_path / f"out.{extension}").exists()


def test_stacks_too_deep_to_list_are_still_a_tree(confined, tmp_path):
    (tmp_path / "in").write_bytes(staircase(30_000))
    confined("in", "out.pcprof")
    assert "too deep to list" in confined("stacks", "--json", "out.pcprof", status=1).stderr
    assert len(json.loads(confined("stacks", "--json", "-n", 2, "in").stdout)["stacks"]) == 2


def test_pprof_output_is_not_held_in_memory(confined, tmp_path):
    (tmp_path / "in").write_bytes(staircase(7000))
    confined("in", "out.pb.gz")
    assert confined("total", "out.pb.gz").stdout == confined("total", "in").stdout


def test_deep_json_is_skipped_without_recursion(confined, tmp_path):
    nest = b'{"extra": ' + b"[" * MIB + b"]" * MIB + b", "
    file = as_json(document(sampled([[0]], [2])))
    (tmp_path / "in").write_bytes(file[:-1] + b", " + nest[1:] + b'"more": 0}')
    assert confined("total", "in").stdout == "2\n"


# Ranks and metrics


def test_the_highest_rank(confined, tmp_path):
    for rank in (0, HUGE):
        (tmp_path / f"prof.{rank}").write_text("a;b 1\n")
    done = confined("prof.%d", "-o", "out.pcprof", "-o", "out.html")
    assert "missing" not in done.stderr  # such numbers are process ids
    assert pcprof.Profile(tmp_path / "out.pcprof").body["ranks"] == f"0,{HUGE}"
    for report in ("ranks", "imbalance", "tree"):
        confined(report, "out.pcprof")
    assert "is not a rank" in confined("total", "prof.%d", "--ranks", HUGE + 1, status=2).stderr


def test_a_rank_past_the_highest_is_not_passed_over(confined, tmp_path):
    for rank in (0, HUGE + 1, 2**64):
        (tmp_path / f"prof.{rank}").write_text("a;b 1\n")
    assert confined("total", "prof.%d").stdout == "3\n"


def test_too_many_metrics(pc, refusal, tmp_path):
    def with_types(numbers):
        return bytes(Message(*(f"m{n}/count" for n in numbers)).sample("main", *[1] * len(numbers)))

    assert "over 4096 sample types" in refusal(with_types(range(4097)))
    (tmp_path / "in").write_bytes(with_types(range(4096)))
    assert "at most 4096 metrics" in pc("in", "out.pcprof", status=1).stderr


# Values

TIMED = {
    "pstats": lambda *times: marshal.dumps(
        dumps.flat_stats(**{f"f{n}": time for n, time in enumerate(times)})
    ),
    "pyinstrument": lambda *times: as_json(sessions.session([[["f"], time] for time in times])),
    "speedscope": lambda *times: as_json(document(sampled([[0]] * len(times), times))),
    "speedscope events": lambda *times: as_json(
        document(*(evented([("O", 0, 0), ("C", time, 0)]) for time in times))
    ),
}
# In seconds; 2^100 steps are 1.27e12.
BAD_TIMES = [[math.nan], [math.inf], [-math.inf], [1e300], [-1e300], [2e12], [1e12, 1e12]]


@pytest.mark.parametrize("name", TIMED)
def test_an_impossible_time_leaves_its_file_out(pc, tmp_path, name):
    for rank, times in enumerate([[0.25], *BAD_TIMES]):
        (tmp_path / f"prof.{rank}").write_bytes(TIMED[name](1.0, *times))
    done = pc("total", "prof.%d", status=3)
    assert done.stdout == "1.25\n"
    assert all(f"(rank {n + 1}): left out: " in done.stderr for n in range(len(BAD_TIMES)))


def memray_allocating(*sizes):
    capture = Capture()
    for n, size in enumerate(sizes):
        capture.event(memray_captures.MALLOC, n + 1 << 12, size)
    return bytes(capture.data) + b"\1"


def stats_with_calls(*counts):
    return marshal.dumps({("a.py", n, "f"): (c, c, 0.0, 0.0, {}) for n, c in enumerate(counts)})


def pprof_of(kind, *values):
    message = Message(kind)
    for value in values:
        message.sample("main", value)
    return bytes(message)


TOO_LARGE = {
    "a count of calls": lambda: stats_with_calls(2**80),
    "a sum of calls": lambda: stats_with_calls(2**70, 2**70),
    "sizes that cancel": lambda: TIMED["pstats"](1e12, -1e12),
    "a folded sum": lambda: b"a;b %d\n" % 10**21 * 2,
    "a differential sum": lambda: b"a;b 1 %d\n" % 10**21 * 2,
    "a pprof value in its unit": lambda: pprof_of("cpu/seconds", 2**62),
    "a pprof sum": lambda: pprof_of("n/count", *[2**63 - 1] * 200),
    "a memray sum": lambda: memray_allocating(*[2**61] * 8),
    "a vmprof period": lambda: Dump(period=2**62).of([[16]], {}),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_too_large_values_leave_their_file_out(refusal, name):
    cause = refusal(TOO_LARGE[name]())
    assert re.search("large|cannot be a count|header is damaged", cause), cause


@pytest.mark.parametrize("count", ["nan", "inf", "-4", "1e400", str(10**22)])
def test_an_impossible_folded_count_is_a_skipped_line(pc, count):
    done = pc("total", "-", stdin=f"a;b 1\na;c 2\na;d {count}\na;e 4\n".encode(), status=3)
    assert done.stdout == "7\n" and "line 3" in done.stderr


@pytest.mark.parametrize("extension", ["pyisession", "speedscope.json", "folded", "pcprof"])
def test_a_count_beyond_64_bits_is_read_back(pc, extension):
    pc("-", "-o", f"out.{extension}", stdin=b"a;b %d\n" % 10**20)
    assert pc("total", "--metric", "samples", f"out.{extension}").stdout == f"{10**20}\n"


def test_negative_values_count_where_the_format_has_them(pc):
    assert pc("total", "-", stdin=TIMED["pstats"](3.0, -1.0)).stdout == "2\n"
    assert pc("total", "-", stdin=pprof_of("n/count", 3, -1)).stdout == "2\n"
    assert "negative" in pc("total", "-", stdin=TIMED["speedscope"](3, -1), status=1).stderr


NEARLY = 10**21  # of one dump's limit
FITTING = 2**112 // (NEARLY * 10**9)


def write_large_ranks(directory, count):
    for rank in range(count):
        (directory / f"prof.{rank}").write_text(f"a;b {NEARLY}\n")


def test_sums_and_squares_of_the_largest_values_are_exact(pc, tmp_path):
    write_large_ranks(tmp_path, 300)
    (tmp_path / "prof.300").write_text("a;b 1\n")
    pc("prof.%d", "out.pcprof")
    assert pc("total", "out.pcprof").stdout == f"{300 * NEARLY + 1}\n"
    spread = pcprof.Profile(tmp_path / "out.pcprof").spread("samples")["b"]
    assert spread[1:] == (1, 300, NEARLY, 0, 300 * NEARLY**2 + 1)


@pytest.mark.parametrize("np", [None, 3])
def test_a_sum_over_files_is_refused_at_its_limit(pc, tmp_path, np):
    write_large_ranks(tmp_path, FITTING + 1)
    assert "more than a profile can hold" in pc("prof.%d", "out", np=np, status=1).stderr
    assert not (tmp_path / "out").exists()
    (tmp_path / "prof.0").unlink()
    assert pc("total", "prof.%d", np=np).stdout == f"{FITTING * NEARLY}\n"


TOTAL_OF = {
    "sum.pcprof": lambda path: pcprof.Profile(path).tree("samples")["a", "b"],
    "sum.folded": lambda path: int(path.read_text().split()[-1]),
    "sum.prof": lambda path: sum(row[2] for row in dumps.load(path).values()),
    "sum.pb.gz": lambda path: int(support.run("total", path).stdout),
}


@pytest.mark.parametrize(
    ("name", "total"),
    [("sum.pcprof", 2**70), ("sum.folded", 2**66), ("sum.prof", 2**36), ("sum.pb.gz", 2**60)],
)
def test_appending_never_wraps_and_loses_nothing(pc, tmp_path, name, total):
    """The output is added to itself until that is refused."""
    output, copy = tmp_path / name, tmp_path / "copy"
    pc("-", "-o", name, stdin=b"a;b %d\n" % total)
    for _ in range(20):
        shutil.copy(output, copy)
        if pc("--append", "--remove", "copy", name, status=None).returncode:
            break
        total *= 2
        assert not copy.exists() and TOTAL_OF[name](output) == total
    assert output.read_bytes() == copy.read_bytes()
    assert pc("total", name).stdout == f"{total}\n"
    (tmp_path / "small").write_text("a;b 1\n")
    done = pc("--append", "--remove", "small", name, status=None)
    assert (tmp_path / "small").exists() == (done.returncode != 0)
    assert TOTAL_OF[name](output) == total + (done.returncode == 0)


def test_a_pcprof_file_past_the_limit_is_left_out(refusal):
    body = pcprof.unpack(native_body(b"a 1\nb 1\n"))
    cell = memray_captures.signed(1) + memray_captures.signed(2**123)
    body["values"]["trees"][-1] = cell * 2
    assert "too large" in refusal(pcprof.pack(body))


def test_writing_large_values(pc, tmp_path):
    (tmp_path / "calls").write_bytes(stats_with_calls(2**69))
    pc("calls", "out.prof")
    assert [row[1] for row in dumps.load(tmp_path / "out.prof").values()] == [2**69]
    (tmp_path / "count").write_text(f"a {2**62}\nb {2**62}\n")
    assert "pprof's 64 bits" in pc("count", "out.pb.gz", status=1).stderr
    (tmp_path / "time").write_bytes(TIMED["speedscope"](10**12))
    pc("time", "out.pb.gz")
    assert pc("total", "out.pb.gz").stdout == f"{10**12}\n"


@pytest.mark.parametrize(
    ("start", "advice"),
    [
        (b"\xfd7zXZ\0", "compressed with xz"),
        (b"BZh91AY&SY", "compressed with bzip2"),
        (b"\x02\x21\x4c\x18", "legacy format of LZ4"),
    ],
)
def test_a_compression_that_is_not_read_is_named(pc, start, advice):
    assert advice in pc("total", "-", stdin=start + bytes(20), status=1).stderr
