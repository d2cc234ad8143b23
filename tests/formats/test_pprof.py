"""pprof profiles: from Go's profilers and made by hand, and into `go tool pprof`."""

import gzip
import random
import re
from collections import Counter

import dumps
import pytest
import support
from folded_text import fold, parse
from pprof_messages import Message, field, integers, simple, varint

TYPES = {"cpu": ["samples", "cpu"], "heap": ["alloc_objects", "alloc_space", "inuse_space"]}


def go_pprof(*args):
    return support.execute([support.tool("go"), "tool", "pprof", *args])


def exactly(metric):
    unit = "ns" if metric in ("cpu", "time") else "bytes" if "space" in metric else "minimum"
    return [f"-sample_index={metric}", f"-unit={unit}", "-nodefraction=0", "-symbolize=none"]


def traces(paths, metric, *flags):
    """pprof's own view of some files, as folded stacks of names."""
    text = go_pprof("-traces", *exactly(metric), *flags, *paths).stdout
    stacks = Counter()
    for block in re.split(r"-+\+-+\n", text)[1:-1]:
        value, frames = re.search(r"^ *(-?\d+)\w*   (.*)", block, re.M | re.S).groups()
        names = [line.strip().removesuffix(" (inline)") for line in frames.splitlines()]
        stacks[";".join(name.replace(";", ":") for name in reversed(names))] += int(value)
    return +stacks


def flat_by_line(paths, metric):
    text = go_pprof("-top", "-lines", *exactly(metric), *paths).stdout
    lines = Counter()
    for flat, place in re.findall(r"^ *(\d+)\w* +\S+% +\S+% +\S+ +\S+%  (.* \S+:\d+)", text, re.M):
        lines[place] += int(flat)
    return +lines


def names(*args, **options):
    return parse(fold("--frames", "name", *args, **options).stdout)


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """A directory with the CPU and heap profiles of two ranks of a Go program."""
    directory = tmp_path_factory.mktemp("go")
    source = support.ROOT / "tests" / "programs" / "indexer.go"
    support.execute([support.tool("go"), "build", "-o", "indexer", source], cwd=directory)
    for rank in range(2):
        support.execute(["./indexer", rank, 400], cwd=directory)
    return directory


# Real files


@pytest.mark.parametrize(
    "name",
    [
        "cpu.cpu",
        "cpu.samples",
        "heap.alloc_objects",
        "heap.alloc_space",
        "heap.inuse_objects",
        "heap.inuse_space",
    ],
)
def test_corpus(pc, tmp_path, corpus, name):
    kind, metric = name.split(".")
    expected = parse((corpus / "pprof" / "expected" / f"{name}.folded").read_text())
    ranks = corpus / "pprof" / f"{kind}.rank%d.pb.gz"
    pc(ranks, "-o", "out.pb.gz")
    merged_by_go = corpus / "pprof" / "expected" / f"{kind}.merged.pb.gz"
    for source in (ranks, merged_by_go, tmp_path / "out.pb.gz"):
        assert names(source, "--metric", metric) == expected
    assert traces([tmp_path / "out.pb.gz"], metric) == expected


@pytest.mark.parametrize(
    ("labels", "milliseconds"),
    [(["phase=io"], 5080), (["rank=0", "rank=1"], 580), (["phase=solve", "rank=6"], 700)],
)
def test_corpus_labels(corpus, labels, milliseconds):
    flags = [f"--label={label}" for label in labels]
    stacks = names(corpus / "pprof" / "cpu.rank%d.pb.gz", *flags)
    assert sum(stacks.values()) == milliseconds * 10**6


@pytest.mark.parametrize(("kind", "metric"), [(k, m) for k in TYPES for m in TYPES[k]])
def test_fresh_from_go(pc, tmp_path, fresh, kind, metric):
    ranks = sorted(fresh.glob(f"{kind}.*"))
    expected = traces(ranks, metric)
    assert any("main.pack" in stack or "main.build" in stack for stack in expected)
    assert names(*ranks, "--metric", metric) == expected
    pc(*ranks, "-o", "out.pb.gz")
    assert traces([tmp_path / "out.pb.gz"], metric) == expected
    assert flat_by_line([tmp_path / "out.pb.gz"], metric) == flat_by_line(ranks, metric) != {}


def test_labels_select_as_in_go(fresh):
    ranks = sorted(fresh.glob("cpu.*"))
    expected = traces(ranks, "cpu", "-tagfocus=phase=^pack$")
    assert names(*ranks, "--label", "phase=pack") == expected != {}


@pytest.mark.parametrize("kind", TYPES)
def test_header_is_as_in_gos_own_merge(pc, tmp_path, fresh, kind):
    def header(*paths):
        done = go_pprof("-raw", *paths)
        lines = done.stdout.replace("[dflt]", "").splitlines()
        facts = [line for line in lines if re.match("Period|Time|Duration", line)]
        return facts, lines[lines.index("Samples:") + 1]

    ranks = sorted(fresh.glob(f"{kind}.*"))
    pc(*ranks, "-o", "out.pprof")
    assert header(tmp_path / "out.pprof") == header(*ranks)
    assert go_pprof("-top", tmp_path / "out.pprof").stderr == ""


def test_same_bytes_however_it_is_merged(pc, tmp_path, fresh):
    ranks = [fresh / "cpu.%d.pb.gz", fresh / "heap.%d.pb.gz"]
    pc(*ranks, "-o", "one.pb.gz", "-o", "all.pcprof", "--threads", 1)
    pc(*reversed(ranks), "-o", "two.pb.gz", np=2)
    pc("all.pcprof", "-o", "again.pb.gz")
    assert len({path.read_bytes() for path in tmp_path.glob("*.pb.gz")}) == 1


# Reading


def test_any_order_of_fields():
    message = simple().sample("", 1).sample("main f", -1)
    message.fields += [field(99, b"later"), varint(98 << 3 | 1) + bytes(8), field(97, 1)]
    for seed in range(8):
        random.Random(seed).shuffle(message.fields)
        assert names("-", stdin=bytes(message)) == {"": 1, "main": 2, "main;f": 4}


def test_units_convert_and_the_union_is_kept(tmp_path):
    (tmp_path / "0").write_bytes(bytes(simple()))
    other = Message("cpu/milliseconds", "space/kilobytes").sample("main", 3, 2)
    (tmp_path / "1").write_bytes(gzip.compress(bytes(other)))
    assert names(tmp_path, "--metric", "cpu") == {"main": 3_000_002, "main;f": 5}
    assert names(tmp_path, "--metric", "space") == {"main": 2048}


def test_default_type_is_the_named_or_the_last():
    message = Message("b/count", "c/count", "a/count").sample("f", 1, 2, 3)
    assert names("-", stdin=bytes(message)) == {"f": 3}
    message.fields.append(field(14, message.text("c")))
    assert names("-", stdin=bytes(message)) == {"f": 2}


def test_addresses_do_not_depend_on_where_a_library_was_loaded(tmp_path):
    for rank, start in enumerate([0x7F00_0000_0000, 0x7E12_3400_0000]):
        message = Message("samples/count")
        message.fields += [
            field(3, integers(1, start, start + 0x9000, 0x2000, message.text("/lib/libm.so.6"))),
            field(4, integers(1, 1, start + 0x1AB)),
            field(4, integers(2, 0, 0x55)),
            field(2, field(1, bytes([1, 2])) + field(2, 1)),
        ]
        (tmp_path / str(rank)).write_bytes(bytes(message))
    assert names(tmp_path) == {"0x55;libm.so.6+0x21ab": 2}


@pytest.mark.parametrize(
    ("labels", "kept"),
    [
        (["size=16"], "fh"),
        (["size=16", "size=160"], "fgh"),
        (["size=16", "phase=io"], "f"),
        (["size=1"], ""),
        (["phase=i"], ""),
    ],
)
def test_labels(labels, kept):
    message = Message("samples/count").sample("f", 1, size=16, phase="io")
    message.sample("g", 1, size=160, phase="io").sample("h", 1, size=16).sample("f", 8)
    flags = [f"--label={label}" for label in labels]
    assert names("-", *flags, stdin=bytes(message)) == dict.fromkeys(kept, 1)


def test_a_label_that_no_sample_has_is_named():
    assert "the label 'phse'" in fold("-", "--label=phse=io", stdin=bytes(simple())).stderr


def test_a_label_value_that_no_sample_has_is_reported():
    message = bytes(Message("cpu/nanoseconds").sample("main", 5, phase="io"))
    assert "--label asks for" in fold("-", "--label", "phase=oi", stdin=message).stderr
    assert "--label" not in fold("-", "--label", "phase=io", stdin=message).stderr


def test_a_very_deep_stack(pc, tmp_path):
    pc("-", "-o", "out.pb.gz", stdin=bytes(Message("n/count").sample("f:2 g:3 " * 50_000, 1)))
    assert names(tmp_path / "out.pb.gz") == {";".join("fg" * 50_000): 1}


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (field(2, field(1, 9) + field(2, 1)), "location 9"),
        (field(2, field(2, 1) + field(2, 1)), "a sample has 2 values"),
        (field(2, b"\x0a\x05\x01"), "a sample is damaged"),
        (field(14, 500), "string 500"),
        (field(4, integers(9, 0, 0, integers(8))) + field(2, integers(9, 1)), "function 8"),
        (b"\x32" + varint(2**62), "file ends in a string"),
        (b"\x07" * 30, "not a protobuf field"),
        (bytes(simple()), "several profiles joined"),
    ],
    ids=range(8),
)
def test_damage_is_named(extra, cause):
    assert cause in fold("-", stdin=bytes(simple()) + extra, status=1).stderr


def test_random_damage_never_crashes(fresh, tmp_path):
    rng = random.Random(5)
    plain = gzip.decompress((fresh / "heap.0.pb.gz").read_bytes())
    for rank in range(300):
        content = bytearray(plain)
        content[rng.randrange(len(content))] = rng.randrange(256)
        (tmp_path / str(rank)).write_bytes(content)
    support.run(tmp_path, "--label=bytes=16", "-o", "-", "--format=pprof", status=3, text=False)


def test_gzip_members_padding_and_checksum():
    plain = bytes(simple())
    members = gzip.compress(plain[:20]) + gzip.compress(plain[20:])
    for content in (members, members + bytes(512), gzip.compress(plain) + bytes(2)):
        assert names("-", stdin=content) == {"main": 2, "main;f": 5}
    damaged = bytearray(gzip.compress(plain))
    damaged[-5] ^= 1
    assert "damaged gzip data" in fold("-", stdin=bytes(damaged), status=1).stderr


# Writing


def test_calls_keep_their_lines(pc, tmp_path):
    message = Message("cpu/nanoseconds").sample("main:9 f:20", 5).sample("main:3 g:31", 5)
    message.sample("main:3 g:30", 1).sample("main:4", 2).sample("main:9", 7)
    (tmp_path / "in").write_bytes(bytes(message))
    pc("in", "-o", "out.pb.gz")
    written, expected = (traces([tmp_path / name], "cpu", "-lines") for name in ("out.pb.gz", "in"))
    assert written == expected and len(written) == 5


def test_python_names_and_times_open_in_go(pc, tmp_path):
    text = "<module> (a.py:1);<lambda> (a.py:7) 1.5\n<module> (a.py:1);caf\xe9 (a.py:9) 2\n"
    pc("-", "--input-metric", "time:ms", "-o", "out.pb.gz", stdin=text.encode("latin-1"))
    assert traces([tmp_path / "out.pb.gz"], "time", "-symbolize=local") == {
        "<module>;<lambda>": 1_500_000,
        "<module>;caf\\xe9": 2_000_000,
    }


def test_centuries_take_a_coarser_unit(pc, tmp_path):
    pc("-", "--input-metric", "time:s", "-o", "out.pb.gz", stdin=b"a;b 20000000000\n")
    assert names(tmp_path / "out.pb.gz") == {"a;b": 2 * 10**19}
    done = pc("-", "-o", "out.pb.gz", stdin=b"a;b 20000000000000000000\n", status=1)
    assert "too large for pprof" in done.stderr


def test_negative_values_are_kept_or_reported(pc, tmp_path):
    pc("-", "-o", "out.pb.gz", stdin=bytes(simple().sample("main:2 g:3", -4)))
    assert re.search(r"-4ns +g\n", go_pprof("-traces", tmp_path / "out.pb.gz").stdout)
    assert "left out 1 stack" in fold(tmp_path / "out.pb.gz").stderr


@pytest.mark.parametrize("report", [["top"], ["tree"], ["stacks"], ["callees", "main"], ["flame"]])
def test_shares_are_of_the_total_without_signs(pc, report):
    message = Message("space/bytes").sample("main f", 1000).sample("main g", -990)
    shares = re.findall(r"[ (](-?[\d.]+)%", pc(*report, "-", stdin=bytes(message)).stdout)
    assert {"50.3", "50.25"} & set(shares) and all(0 <= float(share) <= 100 for share in shares)


@pytest.mark.parametrize("unit", ["us", "\u00b5s", "\u03bcs", "Microseconds"])
def test_spellings_of_a_unit_of_time(pc, unit):
    message = Message(f"cpu/{unit}").sample("main", 1_500_000)
    assert pc("total", "-", "--metric", "cpu:seconds", stdin=bytes(message)).stdout == "1.5\n"


def test_samples_alone_are_weighted_by_their_period(pc, tmp_path):
    for rank, period in enumerate([10, 1]):
        message = Message("samples/count").sample("main", 100)
        kind = field(1, message.text("cpu")) + field(2, message.text("milliseconds"))
        message.fields += [field(11, kind), field(12, period)]
        (tmp_path / f"in.{rank}").write_bytes(bytes(message))
    pc("in.%d", "-o", "out.pb.gz")
    for name in ("in.%d", "out.pb.gz"):
        assert pc("total", name).stdout == "1.1\n"
        assert pc("total", name, "--metric", "samples").stdout == "200\n"


def test_an_earlier_merge_among_the_dumps_is_not_counted_again(pc, tmp_path):
    for rank in range(3):
        (tmp_path / f"cpu.{rank}.pprof").write_bytes(bytes(simple()))
    pc("cpu.%d.pprof", "-o", "all.pb.gz")
    (tmp_path / "copy.pb.gz").write_bytes((tmp_path / "all.pb.gz").read_bytes())
    assert names(tmp_path) == {"main": 6, "main;f": 15}
    assert "3 ranks" in pc("copy.pb.gz", "-o", "out.folded").stderr


def test_append(pc, tmp_path):
    for rank in range(2):
        (tmp_path / f"in.{rank}").write_bytes(bytes(simple()))
        pc(f"in.{rank}", "--append", "-o", "out.pb.gz")
    assert traces([tmp_path / "out.pb.gz"], "cpu") == {"main": 4, "main;f": 10}


def test_a_type_may_have_a_colon_in_its_name(pc, tmp_path):
    message = Message("cycles:u/count").sample("main", 5)
    message.fields.append(field(11, integers(message.text("cycles:u"), message.text("count"))))
    (tmp_path / "in").write_bytes(bytes(message))
    pc("in", "--metric", "cycles:u:count", "-o", "out.pb.gz")
    assert "PeriodType: cycles:u count" in go_pprof("-raw", tmp_path / "out.pb.gz").stdout


def test_estimated_paths_stay_marked(pc, tmp_path):
    dumps.write(tmp_path / "in.prof", dumps.random_stats(1))
    pc("in.prof", "-o", "out.pb.gz")
    assert "paths=estimated" in go_pprof("-comments", tmp_path / "out.pb.gz").stdout
    assert "estimated" in pc("top", "out.pb.gz").stdout


def test_rounded_fractions_are_reported(pc):
    assert "in 2 stacks" in pc("-", "-o", "out.pb.gz", stdin=b"a;b 0.4\na;c 2.5\na 1\n").stderr
    assert "fractions" not in pc("-", "-o", "whole.pb.gz", stdin=b"a;b 4.0\n").stderr


def test_a_huge_period_does_not_overflow():
    message = Message("samples/count", "cpu/nanoseconds")
    message.fields.append(field(12, 2**63 - 1))
    for _ in range(8):
        message.sample("main", 2**62, 1)
    assert names("-", "--metric", "samples", stdin=bytes(message)) == {"main": 2**65}


@pytest.mark.parametrize("output", ["out.folded", "out.pb.gz"])
def test_rounding_keeps_the_total_and_whole_values(pc, tmp_path, output):
    text = "".join(f"a;f{n} 0.25\na;f{n};whole 3\n" for n in range(100))
    pc("-", "--input-metric", "time:ns", "-o", output, stdin=text.encode())
    stacks = names(tmp_path / output)
    assert sum(stacks.values()) == 325
    assert all(stacks[f"a;f{n};whole"] == 3 for n in range(100))


def test_inlined_calls_cannot_unfold_without_bound():
    message = simple()
    calls = field(4, integers(message.location("f"), 1)) * 3000
    message.fields.append(field(4, field(1, 1) + calls))
    message.fields.append(field(2, field(1, b"\1" * 3000) + field(2, 1)))
    assert "inlined calls would unfold" in fold("-", stdin=bytes(message), status=1).stderr
