"""vmprof dumps in, and vmprof's JSON tree out. vmprof's own reader is the oracle."""

import gzip
import itertools
import json
import random
import struct
import sys
from collections import Counter, defaultdict
from fractions import Fraction

import msgpack
import pcprof
import pytest
import support
import vmprof
from vmprof_dumps import LINES, MEMORY, REAL_TIME, START, TAGGED, Dump

MAIN, F, G = "py:<module>:1:app.py", "py:f:3:app.py", "py:g:9:app.py"
NAMES = {16: MAIN, 32: F, 48: G}
STACKS = [[16, 32], [16, 32, 32, 48], [16, 48], [16, 32]]
TAGS = {"code": 1, "blackhole": 2, "jitted": 3, "tracing": 4, "gc": 5, "asm": 6, "native": 7}
UNKNOWN = "<unknown code>"
ONE, SECOND = 10**9, 10**18


def table(blob, columns):
    """The rows of a .pcprof table. A column is u (unsigned), s (signed) or d (a difference)."""
    numbers, number, shift = [], 0, 0
    for byte in blob:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number)
            number = shift = 0
    parts = []
    for place, kind in enumerate(columns):
        part = numbers[place :: len(columns)]
        part = part if kind == "u" else [n >> 1 ^ -(n & 1) for n in part]
        parts.append(itertools.accumulate(part) if kind == "d" else part)
    return list(zip(*parts))


class Model:
    """What a .pcprof file holds. A stack is a tuple of vmprof's names without their language."""

    def __init__(self, path):
        body = pcprof.unpack(gzip.decompress(path.read_bytes()))
        text = [string.decode() for string in body["strings"]]
        self.frames = [(text[f], line, text[n]) for f, line, n in table(body["frames"], "dsu")]
        stacks = [()]
        for back, frame in table(body["nodes"], "uu"):
            file, line, name = self.frames[frame]
            label = name if name == UNKNOWN else f"{name}:{line}:{file or '-'}"
            stacks.append((*stacks[-1 - back], label))
        self.metrics = defaultdict(Counter)
        for (name, unit), tree in zip(table(body["metrics"], "uu"), body["values"]["trees"]):
            scale = SECOND if text[unit] == "seconds" else ONE
            for node, value in table(tree, "ds"):
                if value:
                    self.metrics[text[name]][stacks[node]] += Fraction(value, scale)
        self.samples = self.metrics["samples"]
        keys = table(body["notes"], "duusu")
        self.notes = defaultdict(Counter)
        for note, value in table(body["values"]["notes"], "ds"):
            node, name, detail, number, _ = keys[note]
            self.notes[text[name]][stacks[node], text[detail], number] += value
        self.series = {
            text[name]: [(at, v // ONE, stacks[node], n) for at, v, node, n in table(blob, "ssuu")]
            for name, blob in body["rows"][0]["series"]
        }

    def seconds(self, fact):
        value = self.notes[fact].get(((), "", 0))
        return value and Fraction(value, SECOND)

    def counts(self, note):
        """A Counter of (function, text or number), over all nodes."""
        found = Counter()
        for (stack, text, number), value in self.notes[note].items():
            found[stack[-1], text if note == "state" else number] += Fraction(value, ONE)
        return found

    def inclusive(self):
        found = Counter()
        for stack, count in self.samples.items():
            found.update(dict.fromkeys(stack, count))
        return found


def bare(name):
    return name if name == UNKNOWN else name.partition(":")[2]


def stack_of(*names):
    return tuple(map(bare, names))


def flat(tree):
    """{path: count and states} of an as_json tree: no ids, no order, same-named siblings joined."""
    found, todo = defaultdict(Counter), [((), tree)]
    for path, (name, _, count, meta, children) in todo:
        found[(*path, name)].update({"count": count, **meta})
        todo.extend(((*path, name), child) for child in children)
    return dict(found)


def nodes_of(answer):
    todo = [answer]
    for node in todo:
        todo.extend(node["children"])
    return todo


def as_json(answer):
    children = [as_json(child) for child in answer["children"]]
    return [answer["name"], "", answer["count"], answer.get("meta", {}), children]


def counted_in(answer, key):
    found = Counter()
    for node in nodes_of(answer):
        for number, count in node.get(key, {}).items():
            found[bare(node["name"]), number if key == "meta" else int(number)] += count
    return found


@pytest.fixture
def read(pc, tmp_path):
    """Merges paths, or the bytes of dumps, and gives the Model, with `tree` and `log` added."""

    def merge(*inputs, status=0, options=()):
        paths = list(inputs)
        for rank, dump in enumerate(inputs):
            if isinstance(dump, bytes):
                paths[rank] = tmp_path / f"prof.{rank}"
                paths[rank].write_bytes(dump)
        log = pc(*paths, *options, "--force", "-o", "out.pcprof", status=status).stderr
        model = Model(tmp_path / "out.pcprof")
        model.log = log
        model.json = pc(
            *paths, *options, "--format", "vmprof-json", "-o", "-", status=status
        ).stdout
        model.tree = json.loads(model.json)
        return model

    return merge


def refusal(pc, dump):
    return pc("-", "-o", "out.pcprof", stdin=dump, status=1).stderr


# The corpus

CORPUS_DUMPS = [
    *(
        f"cpython-{name}.prof"
        for name in ["plain", "lines", "memory", "native", "native-lines-memory", "realtime"]
    ),
    *(f"cpython-{name}.prof" for name in ["threads", "deep", "nosamples", "killed"]),
    *["cpython-cut-midrecord.prof", "cpython-plain.prof.gz", "pypy-jit.prof", "pypy-native.prof"],
    *["transcoded-32bit.prof", "transcoded-win64.prof"],
    *(f"legacy/v0-{name}.prof" for name in ["richards.cpython", "richards.pypy", "wsgi"]),
    *["legacy/v0-simple_nested.pypy.prof", "legacy/v1-cpython27.prof"],
    *["legacy/v3-cpython27-memory.prof", "legacy/v4-server-test.prof"],
    *(f"ranks/prof.{rank}" for rank in range(8)),
]


@pytest.mark.parametrize("name", CORPUS_DUMPS)
def test_corpus_answers(read, corpus, name):
    answer = json.loads((corpus / "vmprof" / f"{name}.expected.json").read_text())
    model = read(corpus / "vmprof" / name, status=0 if answer.get("has_trailer", True) else 3)
    period = Fraction(answer["period_us"], 10**6)
    assert model.samples.total() == answer["samples"]
    assert model.metrics["time"] == {stack: n * period for stack, n in model.samples.items()}
    assert model.seconds("period") == period
    if answer.get("end_us"):
        assert model.seconds("start") * 10**6 == answer["start_us"]
        assert model.seconds("duration") * 10**6 == answer["end_us"] - answer["start_us"]
    inclusive = model.inclusive()
    del inclusive[UNKNOWN]  # vmprof counts these by id
    assert inclusive == {
        bare(n): count for n, count in answer["top_by_name"].items() if n != UNKNOWN
    }
    if answer["tree"] is None:
        assert model.tree is None and "no samples" in model.log
        return
    assert flat(model.tree) == flat(as_json(answer["tree"]))
    shown = {bare(node["name"]) for node in nodes_of(answer["tree"])}
    lines = {key: count for key, count in model.counts("line").items() if key[0] in shown}
    assert lines == counted_in(answer["tree"], "lines")
    if answer["version"] == 0:
        assert model.counts("jitcode") == counted_in(answer["tree"], "jitcodes")


def test_corpus_ranks_merge_by_name(read, pc, corpus, tmp_path):
    ranks = corpus / "vmprof" / "ranks"
    answer = json.loads((ranks / "merged.expected.json").read_text())
    model = read(ranks / "prof.%d")
    assert flat(model.tree) == flat(as_json(answer["tree"]))
    folded = [line.rpartition(" ") for line in (ranks / "merged.folded").read_text().splitlines()]
    assert model.samples == {stack_of(*stack.split(";")): int(n) for stack, _, n in folded}
    pc(ranks / "prof.%d", "-o", "mpi.pcprof", np=3)
    assert (tmp_path / "mpi.pcprof").read_bytes() == (tmp_path / "out.pcprof").read_bytes()


def test_corpus_memory_rows_are_those_of_the_upload(read, corpus):
    upload = msgpack.unpackb((corpus / "vmprof/upload/submit-v1.msgpack").read_bytes(), raw=True)
    names = msgpack.unpackb(gzip.decompress(upload[b"addr_name_map"]))
    rows = msgpack.unpackb(gzip.decompress(upload[b"mem_profile"]))
    assert read(corpus / "vmprof/legacy/v3-cpython27-memory.prof").series["resident"] == [
        (i * upload[b"period"] * 1000, 1024 * kib, stack_of(*(names[str(c)] for c in codes)), 1)
        for i, (codes, kib) in enumerate(rows)
    ]


def test_corpus_cases_of_states_and_jitcodes(read, corpus):
    cases = json.loads((corpus / "vmprof" / "legacy" / "stats-cases.json").read_text())
    names = {int(code): name for code, name in cases["names"].items()}
    for case in cases["cases"]:
        stacks = [[(TAGS[kind.split(":")[0]], code) for kind, code in s] for s in case["stacks"]]
        model = read(Dump(mode=TAGGED).of(stacks, names))
        top = {int(code): count for code, count in case["top_profile"].items()}
        assert model.inclusive() == {bare(names[code]): top[code] for code in top if code < 100}
        if "tree" not in case:
            continue
        # That era had no `native` state, and its choice of the root is not today's.
        states = {key: count for key, count in model.counts("state").items() if key[1] != "native"}
        assert states == counted_in(case["tree"], "meta"), case["case"]
        assert model.counts("jitcode") == counted_in(case["tree"], "jitcodes"), case["case"]
        wanted = {path: node["count"] for path, node in flat(as_json(case["tree"])).items()}
        if case["case"].startswith("direct recursion"):
            assert model.samples == {stack_of(MAIN, F, F, G): 1, stack_of(MAIN, F, G, F): 1}
        elif not case["case"].startswith("first frame is dropped"):
            assert {path: node["count"] for path, node in flat(model.tree).items()} == wanted


# The real vmprof

PROGRAM = """
import sys, threading, time, zlib, vmprof

def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)

def größe(kept):
    kept.append(b"x" * 100000)
    return len(zlib.compress(repr(list(range(3000))).encode()))

def work():
    kept, stop = [], time.process_time() + 0.2
    while time.process_time() < stop:
        fib(15)
        größe(kept)

mode = sys.argv[1]
with open("fresh.prof", "w+b") as out:
    vmprof.enable(out.fileno(), 0.001, memory=mode == "memory", lines=mode == "lines",
                  native=mode == "native", real_time=mode == "real_time")
    worker = threading.Thread(target=work if mode == "threads" else None)
    worker.start()
    work()
    if mode == "killed":
        import os
        os.kill(os.getpid(), 9)
    worker.join()
    vmprof.disable()
"""


def assert_as_vmprof(model, path):
    stats = vmprof.read_profile(str(path))
    ours, theirs = flat(model.tree), flat(json.loads(stats.get_tree().as_json()))
    assert ours.keys() == theirs.keys()
    for node, numbers in theirs.items():
        assert dict(ours[node]) == pytest.approx(dict(numbers)), node
    stacks, lines = Counter(), Counter()
    for trace, weight, *_ in stats.profiles:
        codes = trace[::2] if stats.profile_lines else trace
        codes = [code for code in codes if not isinstance(code, vmprof.reader.AssemblerCode)]
        stack = stack_of(*(stats.adr_dict.get(code, UNKNOWN) for code in codes))
        stacks[stack] += weight
        for name, line in zip(stack, trace[1::2] if stats.profile_lines else []):
            lines[name, -line] += weight
    assert dict(model.samples) == pytest.approx(dict(stacks))
    assert dict(model.counts("line")) == pytest.approx(dict(lines))
    time = stats.expected_samples * model.seconds("period")
    assert model.metrics["time"].total() == pytest.approx(time)
    return stats


@pytest.mark.parametrize(
    "mode", ["plain", "lines", "memory", "native", "real_time", "threads", "killed"]
)
def test_fresh_dumps(read, tmp_path, mode):
    (tmp_path / "app.py").write_text(PROGRAM)
    killed = mode == "killed"
    support.execute([sys.executable, "app.py", mode], cwd=tmp_path, status=-9 if killed else 0)
    model = read(tmp_path / "fresh.prof", status=3 if killed else 0)
    stats = assert_as_vmprof(model, tmp_path / "fresh.prof")
    assert len(stats.profiles) > 5
    if mode == "memory":
        peak = max(kib for *_, kib in stats.profiles)
        assert max(value for _, value, _, _ in model.series["resident"]) == 1024 * peak > 0


PYPY_PROGRAM = """
import _vmprof, time

def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)

with open("fresh.prof", "w+b") as out:
    _vmprof.enable(out.fileno(), 0.001, False, False, False, False)
    stop = time.process_time() + 0.3
    while time.process_time() < stop:
        fib(22)
    _vmprof.disable()
"""


def test_a_fresh_pypy_dump(read, tmp_path):
    (tmp_path / "app.py").write_text(PYPY_PROGRAM)
    support.execute([support.tool("pypy3"), "app.py"], cwd=tmp_path)
    model = read(tmp_path / "fresh.prof")
    stats = assert_as_vmprof(model, tmp_path / "fresh.prof")
    assert stats.get_tree().cumulative_meta()["jit"] > 0


@pytest.mark.parametrize("seed", range(24))
def test_random_dumps_as_vmprof_reads_them(read, tmp_path, seed):
    rng = random.Random(seed)
    word, address = [("q", "Q"), ("l", "L"), ("l", "Q")][seed % 3]
    mode = [0, LINES, TAGGED, LINES | MEMORY][seed % 4] | rng.choice([0, REAL_TIME])
    dump = Dump(rng.choice([4, 6, 7, 7]), mode, rng.choice([990, 5000]), b"cpython", word, address)
    names = {16 * i: f"py:f{i}:{i}:m{i % 2}.py" for i in range(1, 6)} | {96: MAIN, 99: "n:c:0:-"}
    codes = [16, 32, 48, 64, 80, 99, 112, 128]  # the last two have no name
    # Trimming is tried only where one branch is clearly the heaviest: ties follow file order.
    stems = [[16], [32]] + [[16, 96]] * rng.choice([0, 8])

    def frame(code):
        if mode & TAGGED:
            return TAGS["native" if code % 2 else rng.choice(["code", "jitted"])], code
        return (rng.randrange(4), code) if mode & LINES else code

    samples, now = [], 0
    for _ in range(300):
        now += rng.choice([-5000, 100, 10**6, 4 * 10**6, 10**7, 3 * 10**9])
        stack = [*rng.choice(stems), *rng.choices(codes, k=rng.randrange(5))]
        samples.append(dump.sample(list(map(frame, stack)), rng.randrange(3), nanoseconds=now))
    model = read(b"".join(dump.records(samples, names)))
    assert_as_vmprof(model, tmp_path / "prof.0")


# Dumps made here


@pytest.mark.parametrize("version", range(1, 8))
def test_each_version(read, version):
    model = read(Dump(version, period=2500).of(STACKS, NAMES))
    assert model.samples == {stack_of(MAIN, F): 2, stack_of(MAIN, F, F, G): 1, stack_of(MAIN, G): 1}
    assert model.metrics["time"].total() == Fraction(1, 100)
    assert model.seconds("start") == (START if version >= 6 else None)
    assert ("resident" in model.series) == (version == 3)
    assert model.json == (
        f'["{MAIN}", "1", 4, {{}}, [["{F}", "2", 3, {{}}, [["{G}", "3", 1, {{}}, []]]], '
        f'["{G}", "3", 1, {{}}, []]]]\n'
    )


def test_machine_stacks_of_version_0(read):
    main, f, g = (0x7000_0000_0000_0000 + code for code in NAMES)
    stacks = [
        [0x400, main + 1, 0x410, f + 1, 0x420, 3, f, g, 2, 0x9000, 0x9010],
        [0x400, main + 1, 0x410, g + 1, 0x420],
        [0x400, main + 1, 0x410, 0x420],  # too short
        [4, main + 1, 0x410, 0x420, 0x430],  # marked as broken
        [0x400, 0x410, 0x420, 0x430, 0x440],
    ]
    dump = Dump(0, interpreter=b"pypy").of(stacks, {main: MAIN, f: F, g: G})
    model = read(dump + b"00400000-00540000 r-xp 00000000 08:01 32 /usr/bin/pypy\n")
    assert model.samples == {stack_of(MAIN, F, G): 1, stack_of(MAIN, G): 1}
    assert model.counts("jitcode") == {(bare(F), 0x9000): 1}
    assert model.counts("state") == {(bare(G), "jit"): 1}
    assert "ignored" not in model.log


def test_states_of_tagged_stacks(read):
    jitted = [(TAGS["code"], 16), (TAGS["asm"], 700), (TAGS["jitted"], 32)]
    minor, major = (TAGS["gc"], 2), (TAGS["gc"], 4)
    tracing, blackhole = (TAGS["tracing"], 6), (TAGS["blackhole"], 8)
    tails = [[minor, major, minor], [tracing, blackhole, minor], [blackhole], [tracing, (1, 48)]]
    dump = Dump(interpreter=b"pypy").of([jitted + t for t in tails], NAMES | {4: "gc:major"})
    model = read(dump)
    states = {"jit": 1, "gc:minor": 3, "gc:major": 1, "tracing": 1, "blackhole": 1}
    assert flat(model.tree)[MAIN, F] == {"count": 4, **states}
    assert model.counts("jitcode") == {(bare(F), 700): 4}


def test_files_merge_by_name_each_with_its_own_period(read):
    fast = Dump(period=1000).of([[16, 32]] * 3, NAMES)
    slow = Dump(period=10000).of([[32, 16], [32, 64]], {32: MAIN, 16: F, 64: F})
    for model in read(fast, slow), read(fast + slow), read(gzip.compress(slow + fast)):
        assert model.samples == {stack_of(MAIN, F): 5}
        assert model.metrics["time"] == {stack_of(MAIN, F): Fraction(23, 1000)}
        assert model.seconds("duration") == 5


def test_names_come_back_as_they_were(read, pc):
    names = {
        "py:f:12:C:\\app\\a:3:b.py": ("C:\\app\\a:3:b.py", 12, "f"),
        "n:std::sort<int>:7:algo.h": ("algo.h", 7, "std::sort<int>"),
        "n:memcpy:0:-": ("", 0, "memcpy"),
        "py:memmove:0:-": ("-", 0, "memmove"),
        'py:gr\u00f6\u00dfe"\n\U0001f600:-1:<string>': (
            "<string>",
            -1,
            'gr\u00f6\u00dfe"\n\U0001f600',
        ),
        "py:no line": ("", 0, "py:no line"),
        "php:f:3:a.php": ("", 0, "php:f:3:a.php"),
    }
    codes = {16 * (i + 1): name for i, name in enumerate(names)}
    model = read(Dump().of([list(codes)], codes))
    assert set(model.frames) == set(names.values())
    assert tuple(names) in flat(model.tree) and model.json.isascii()
    assert pc("out.pcprof", "--format", "vmprof-json", "-o", "-").stdout == model.json


def test_the_greatest_name_of_an_id_wins_wherever_it_stands(read):
    dump = Dump()
    named = [dump.name(16, name) for name in (F, "n:<native symbol 0x10>:0:-", G)]
    for first, *rest in itertools.permutations(named):
        records = dump.records([first, dump.sample([16]), *rest], {})
        assert read(b"".join(records)).tree[0] == G


def test_rewriting_paths_keeps_the_root_and_the_language(read):
    names = {16: "py:start:1:/lib/threading.py", 32: "py:run:1:/lib/runpy.py", 49: "n:c:5:/src/c.c"}
    model = read(Dump().of([[16], [32, 49], [32, 49]], names), options=["--strip-dirs"])
    assert ("py:start:1:threading.py", "py:run:1:runpy.py", "n:c:5:c.c") in flat(model.tree)


def test_nameless_frames_keep_their_depth_and_not_their_ids(read, tmp_path):
    merged = []
    for base in 0x1000, 0x7F0000:
        stacks = [[base + code for code in stack] for stack in STACKS]
        model = read(Dump().of(stacks, {})[:-25], status=3)
        merged.append((tmp_path / "out.pcprof").read_bytes())
    assert merged[0] == merged[1]
    assert "killed" in model.log
    assert model.samples == {(UNKNOWN,) * 2: 3, (UNKNOWN,) * 4: 1}
    assert {len(path): node["count"] for path, node in flat(model.tree).items()} == {
        1: 4,
        2: 4,
        3: 1,
    }


def test_memory_has_a_point_for_each_sample(read):
    dump = Dump(mode=MEMORY, period=990)
    samples = [dump.sample([16, 32], kib=7), dump.sample([], kib=9), dump.sample([16], kib=-1)]
    assert read(b"".join(dump.records(samples, NAMES))).series["resident"] == [
        (0, 7 * 1024, stack_of(MAIN, F), 1),
        (990_000, 9 * 1024, (), 1),
        (1_980_000, 0, stack_of(MAIN), 1),
    ]


def test_a_long_memory_series_is_bounded_and_keeps_its_peak(read):
    dump = Dump(mode=MEMORY)
    samples = [dump.sample([16, 32], kib=i % 100) for i in range(5000)]
    samples[3333] = dump.sample([16, 48], kib=500)
    points = read(b"".join(dump.records(samples, NAMES))).series["resident"]
    assert len(points) <= 512 and sum(count for *_, count in points) == 5000
    assert max(points, key=lambda point: point[1])[:3] == (3333 * 10**6, 512000, stack_of(MAIN, G))


def test_split_threads_numbers_them_as_they_appear(read):
    dump = Dump()
    samples = [dump.sample([16], thread) for thread in (900, 70, 900)]
    model = read(b"".join(dump.records(samples, NAMES)), options=["--split-threads"])
    assert model.samples == {("thread 1:0:-", bare(MAIN)): 2, ("thread 2:0:-", bare(MAIN)): 1}


def test_no_samples_is_said_and_is_no_failure(read):
    model = read(Dump().of([], NAMES))
    assert "prof.0: no samples" in model.log and model.tree is None


def test_the_deepest_stack(pc):
    dump = Dump().of([[32, 48] * 32768], NAMES)
    text = pc("-", "--format", "vmprof-json", "-o", "-", stdin=dump).stdout
    assert text.count(F) == 32768 and text.endswith("[" + "]]" * 65536 + "\n")


def test_other_formats_can_be_written_as_a_tree(pc):
    text = pc("-", "--format", "vmprof-json", "-o", "-", stdin=b"a;b 2\na;b;b 1\nc 1\n").stdout
    assert flat(json.loads(text)) == {
        ("a",): {"count": 4},
        ("a", "b"): {"count": 3},
        ("a", "c"): {"count": 1},
    }


def test_trimming_does_not_follow_the_stacks_of_another_metric(pc, tmp_path):
    (tmp_path / "dump").write_bytes(Dump().of([[32], [32]], NAMES))
    (tmp_path / "heap").write_text("f (app.py:3);<module> (lib.py:1) 64\n")
    flags = ["--input-metric", "heap:bytes", "--format", "vmprof-json", "-o", "-"]
    name, _, count, _, children = json.loads(pc("dump", "heap", *flags).stdout)
    assert (name, count, children) == (F, 2, [])


# Damage


def test_a_cut_dump_keeps_its_whole_names(pc):
    dump = Dump()
    records = dump.records([dump.sample(stack) for stack in STACKS], NAMES)
    cut = b"".join(records[:-1])[:-1]
    done = pc("-", "--format", "vmprof-json", "-o", "-", stdin=cut, status=3)
    assert [name for name in NAMES.values() if name in done.stdout] == [*NAMES.values()][:-1]


def test_a_cut_gzip_file_is_partial(read):
    rng = random.Random(0)
    packed = gzip.compress(Dump().of([[16, 2 * rng.getrandbits(40)] for _ in range(999)], NAMES))
    assert 400 < read(packed[: len(packed) // 2], status=3).samples.total() < 600


HEAD = b"".join(Dump().head())
BROKEN_RECORDS = {
    "no vmprof record starts with 0x00": bytes(4096),
    "impossible depth 1099511627776": b"\1" + Dump().words(1, 1 << 40),
    "the count 2, not 1": b"\1" + Dump().words(2, 0, 1),
    "a name claims to have": b"\2" + Dump().words(16, -1),
    "a header in the middle": Dump().head()[1],
}


@pytest.mark.parametrize("cause", BROKEN_RECORDS)
def test_a_broken_record_ends_the_dump(read, pc, cause):
    log = refusal(pc, HEAD + BROKEN_RECORDS[cause])
    assert cause in log and f"byte {len(HEAD)}:" in log
    model = read(HEAD + Dump().sample([16]) + BROKEN_RECORDS[cause], status=3)
    assert cause in model.log and model.samples.total() == 1


def test_refusals_name_their_cause(pc):
    assert "version 8" in refusal(pc, Dump(8).of(STACKS, NAMES))
    assert "big-endian" in refusal(pc, struct.pack(">5q", 0, 3, 0, 1000, 0))
    assert "header is damaged" in refusal(pc, Dump(period=-1).of(STACKS, NAMES))
    assert "unknown tag 9" in refusal(pc, Dump(mode=TAGGED).of([[(9, 16)]], NAMES))
    assert "impossible depth 1" in refusal(pc, Dump(mode=LINES).of([[16]], NAMES))
    for count in 1, 7:
        assert "gperftools" in refusal(
            pc, Dump().words(0, 3, 0, 10000, 0, count, 1, 0x400, 0, 1, 0)
        )


def test_what_follows_the_trailer_is_reported(read):
    model = read(Dump().of(STACKS, NAMES) + b"leftover", status=3)
    assert "ignored" in model.log and model.samples.total() == 4


def test_random_damage_never_crashes(pc, tmp_path):
    rng = random.Random(1)
    tagged = [[(1, 16), (6, 700), (3, 32), (5, 2)]] * 3
    machine = [[1, 0x7000 << 48, 3, 0x7001 << 48, 2, 9]] * 3
    seeds = [Dump(7, TAGGED | MEMORY | REAL_TIME).of(tagged, NAMES), Dump().of(STACKS, NAMES)]
    seeds.append(Dump(0, interpreter=b"pypy").of(machine, {0x7000 << 48: F}))
    for rank in range(900):
        damaged = bytearray(seeds[rank % 3])
        for _ in range(rng.randint(1, 3)):
            damaged[rng.randrange(24, len(damaged))] = rng.choice([0, 1, 2, 3, 6, 0x7F, 0x80, 0xFF])
        (tmp_path / f"prof.{rank}").write_bytes(damaged)
    pc("prof.%d", "-o", "out.pcprof", status=3)
    assert json.loads(pc("out.pcprof", "--format", "vmprof-json", "-o", "-").stdout)[2] > 0
