"""Every prefix of a small file of each format, plain and compressed, is a rank of one merge."""

import gzip
import itertools
import json
import marshal
import re
from collections.abc import Callable
from dataclasses import dataclass

import caliper_files
import callgrind_files
import chrome_traces
import dumps
import memray_captures
import native
import pcprof
import perf_scripts
import pytest
import pythons
import sessions
import support
import tachyon_files
import vmprof_dumps
from compressions import FORMS, zstd
from pprof_messages import Message
from speedscope_files import document, evented, sampled

READ, CUT = 0, 1
SIGNATURE_SIZE = 100  # from here on, every format is known and can say that it is cut
ANY_RANK = b" rank=????"  # in an origin, so that each prefix is a rank of its own


@dataclass
class Specimen:
    data: bytes
    metric: str
    # Where the format cannot tell that a plain file of this size is cut; see docs/limits.md.
    looks_whole: Callable = lambda size: False
    # (end, value) of each record, where a cut file keeps exactly its whole ones.
    records: tuple = ()


def pstats_dump(version=4):
    return Specimen(marshal.dumps(dumps.random_stats(1, functions=8), version), "time")


def joined_pstats():
    first, second = (marshal.dumps(dumps.flat_stats(a=time)) for time in (1.0, 2.0))
    data = first + second
    return Specimen(
        data, "time", lambda size: size == len(first), ((len(first), 1), (len(data), 2))
    )


def pstats_with_regions():
    stats = marshal.dumps(dumps.flat_stats(a=1.0))
    lines = [b"\n#region\t3\tflops\tstep", b"\n#region\t4\tflops\tstep\tsolve"]
    data = stats + b"".join(lines) + b"\n#profconcat/1 counts=calls\n"
    first, second = (data.index(line) + len(line) + 1 for line in lines)
    return Specimen(data, "flops", lambda size: size <= len(stats) + 1, ((first, 3), (second, 4)))


def folded():
    data = b"main;solve (a.py:3) 120\nmain;read 45\nmain;solve (a.py:3);halo 6789\n"
    return Specimen(data, "samples", lambda size: re.search(rb" \d+\n?\Z", data[:size]))


def pprof():
    message = Message("cpu/nanoseconds").sample("main solve", 300).sample("main read:7", 5000)
    return Specimen(bytes(message), "cpu")


def pyinstrument():
    records = [[stack, n + 1] for n, (stack, _) in enumerate(sessions.random_records(3, count=4))]
    texts = [json.dumps(sessions.session(records[: n + 1])) for n in range(len(records))]
    ends = tuple((len(text) - len("]}"), n + 1) for n, text in enumerate(texts))
    return Specimen(texts[-1].encode(), "time", records=ends)


def speedscope():
    events = [("O", 0, 0), ("O", 1, 1), ("C", 3, 1), ("C", 7.25, 0)]
    file = document(sampled([[2], [0, 3]], [10, 20.5]), evented(events))
    return Specimen(json.dumps(file).encode(), "time")


def vmprof():
    dump = vmprof_dumps.Dump(6, vmprof_dumps.LINES | vmprof_dumps.MEMORY, word="l", address="L")
    samples = [dump.sample([(1, code) for code in stack]) for stack in ([16], [16, 32], [16, 48])]
    records = dump.records(samples, {code: f"py:f{code}:1:a.py" for code in (16, 32, 48)})
    ends = list(itertools.accumulate(map(len, records)))[len(dump.head()) :][: len(samples)]
    return Specimen(b"".join(records), "samples", records=tuple((end, 1) for end in ends))


def memray():
    capture = memray_captures.Capture()
    for depth in range(1, 4):
        capture.push(capture.code(f"f{depth}"))
        capture.event(memray_captures.MALLOC, depth << 12, 1000 * depth)
        capture.sample(1 << 20, depth)
    return Specimen(bytes(capture.data) + b"\1", "peak_bytes")


def perf(make=perf_scripts.sample, spare=0):
    """A sample is whole without its last `spare` bytes."""
    samples = [make(stack, 10**9 << at) for at, stack in enumerate(["main", "main f", "g"])]
    ends = list(itertools.accumulate(map(len, samples)))
    data = "".join(samples).encode()
    records = tuple((end - spare, 1 << at) for at, end in enumerate(ends))
    # Up to its first frame, a line that ends in a number is a folded stack.
    return Specimen(
        data, "cpu-clock", lambda size: {size, size + spare} & {*ends} or size < 60, records
    )


def caliper():
    data = caliper_files.profile().data()
    # A reference in the globals can lose its last digits, and still be one.
    return Specimen(data, "time", lambda size: b"__rec=globals" in data[:size])


def chrome(is_bare_list=False):
    """Events of 1, 2 and 4 s."""
    events = [chrome_traces.call("größe", 10**6 << at, 10**6 << at) for at in range(3)]
    data = (json.dumps(events) if is_bare_list else chrome_traces.trace(*events)).encode()
    ends = [found.end() for found in re.finditer(rb'"dur": \d+}', data)]
    # A bare list may lack its closing bracket.
    return Specimen(
        data,
        "time",
        lambda size: is_bare_list and data[:size].rstrip(b", ").endswith(b"}"),
        tuple((end, 1 << at) for at, end in enumerate(ends)),
    )


def written(name, looks_whole=lambda data, size: False):
    """What profconcat itself writes, out of any gzip."""
    stacks = b"main;solve 120\nmain;read 45\n"
    words = ["-", "--input-metric", "time:ms", "-o", "-", "--format", name]
    data = support.run(*words, stdin=stacks, text=False).stdout
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    return Specimen(data, "time", lambda size: looks_whole(data, size))


def ends_with_dict(data, size):
    return size <= data.rindex(b"#profconcat")


def is_between_fields(data, size):
    table = pcprof.Table(data)
    while table.at < size:
        key, value = table.unsigned(), table.unsigned()
        table.at += value * (key & 7 == 2)
    return table.at == size


SPECIMENS = {
    "pstats": pstats_dump,
    "pstats of Python 2": lambda: pstats_dump(version=2),
    "pstats, joined": joined_pstats,
    "pstats with regions": pstats_with_regions,
    "folded": folded,
    "pprof": pprof,
    "pyinstrument": pyinstrument,
    "speedscope": speedscope,
    "chrome": chrome,
    "chrome, a bare list": lambda: chrome(is_bare_list=True),
    "vmprof": vmprof,
    "memray": memray,
    "perf": perf,
    "perf without stacks": lambda: perf(perf_scripts.flat_sample, spare=1),
    "tachyon": lambda: Specimen(tachyon_files.simple().data(), "time"),
    "tachyon with zstd": lambda: Specimen(tachyon_files.simple().data(zstd), "time"),
    "caliper": caliper,
    "callgrind": lambda: Specimen(callgrind_files.SIMPLE.encode(), "Ir"),
    "own pstats": lambda: written("pstats", ends_with_dict),
    "own pcprof": lambda: written("pcprof"),
    "own pprof": lambda: written("pprof", is_between_fields),
    "own pyinstrument": lambda: written("pyinstrument"),
    "own speedscope": lambda: written("speedscope"),
}


def merge_prefixes(pc, directory, data, metric):
    """By size: the rank's state, its total and the warning about its file. The last is whole."""
    for size in range(len(data) + 1):
        (directory / f"cut.{size}").write_bytes(data.replace(ANY_RANK, b" rank=%04d" % size)[:size])
    log = pc("cut.%d", "out.pcprof", status=3).stderr
    warnings = {
        int(n): text for n, text in re.findall(r"warning: cut\.(\d+) \(rank \1\): (.*)", log)
    }
    profile = pcprof.Profile(directory / "out.pcprof")
    assert [row["rank"] for row in profile.rows] == list(range(len(data) + 1))
    return [
        (row["state"], profile.total(row, metric), warnings.get(row["rank"], ""))
        for row in profile.rows
    ]


def assert_prefixes_are_named_or_whole(pc, tmp_path, specimen, form, says_cut=True):
    data = FORMS[form](specimen.data)
    *prefixes, (state, whole, warning) = merge_prefixes(pc, tmp_path, data, specimen.metric)
    assert (state, warning) == (READ, "") and whole > 0
    for size, (state, total, warning) in enumerate(prefixes):
        where = (size, data[:size][-20:], warning)
        lacks_padding = total == whole and not data[size:].strip()
        if state == READ:
            assert form == "plain" and (specimen.looks_whole(size) or lacks_padding), where
        elif state == CUT:
            assert re.match(r"partial, only partly read: \w", warning), where
            assert total - whole < 1e-12, where  # a pstats dict rounds what its call paths hold
        else:
            assert re.match(r"left out: \w", warning) and total == 0, where
        if form == "plain" and says_cut and state != READ and size >= SIGNATURE_SIZE:
            assert re.search(r"byte \d+: |cut|file ends", warning), where
        if form == "plain" and specimen.records:
            assert total == sum(value for end, value in specimen.records if end <= size), where


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", SPECIMENS)
def test_a_prefix_is_named_or_has_everything(pc, tmp_path, name, form):
    assert_prefixes_are_named_or_whole(pc, tmp_path, SPECIMENS[name](), form, name != "folded")


def run_native_writer(folder):
    program = native.compile_into(folder / "program", "cc", "regions.c", *native.WITH_REGIONS)
    support.execute([program, "dumps_when_asked"], cwd=folder, status=7)


def run_trace_engine(folder):
    pythons.Python(folder).profile("""
        import _thread, time
        done = _thread.allocate_lock()
        done.acquire()
        _thread.start_new_thread(lambda: (time.sleep(0.25), done.release()), ())
        done.acquire()
    """)


@pytest.mark.parametrize("run_writer", [run_native_writer, run_trace_engine])
def test_a_prefix_of_a_writers_dump(pc, tmp_path, run_writer):
    run_writer(tmp_path)
    data = re.sub(rb" size=1 rank=0", b" size=0" + ANY_RANK, (tmp_path / "prof.0").read_bytes())
    dict_end = data.find(b"\n#pcprof")
    specimen = Specimen(data, "wall" if dict_end < 0 else "time", lambda size: size <= dict_end + 1)
    assert_prefixes_are_named_or_whole(pc, tmp_path, specimen, "plain")
    whole = pcprof.Profile(tmp_path / "out.pcprof")
    assert whole.axis(whole.rows[-1]) and len(whole.units(whole.rows[-1])) > 1
