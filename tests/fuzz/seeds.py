"""Makes each target's first inputs with the tests' generators. They are the same on every run."""

import gzip
import json
import marshal
import struct
import tempfile
import zlib
from pathlib import Path

import caliper_files
import call_trees
import callgrind_files
import chrome_traces
import dumps
import memray_captures
import msgpack
import perf_scripts
import pprof_messages
import sessions
import simulated_jobs
import speedscope_files
import support
import tachyon_files
import vmprof_dumps
import vmprof_uploads
from memray_captures import number, signed, text
from pcprof import unpack
from vmprof_dumps import LINES, MEMORY, NATIVE, REAL_TIME, TAGGED

ORIGIN = (
    b"#profconcat/1 job=7.0 size=4 rank=1 host=n%201 pid=9 start=1700000000.5 seconds=2 final=1"
)
NAMES = {16: "py:<module>:1:app.py", 32: "py:f:3:app.py", 48: "py:g:9:app.py", 99: "n:c:0:-"}


def with_origin(data):
    """In gzip, with the origin as the header's comment."""
    packed = zlib.compress(data)[2:-4]
    sums = struct.pack("<II", zlib.crc32(data), len(data))
    return b"\x1f\x8b\x08\x10" + bytes(6) + ORIGIN + b"\0" + packed + sums


def written(name, files, *options):
    """The merge of `files` in the format `name`, without gzip."""
    with tempfile.TemporaryDirectory() as folder:
        for rank, data in enumerate(files):
            Path(folder, f"in.{rank}").write_bytes(data)
        words = ["in.%d", "-o", "-", "--format", name, *options]
        data = support.run(*words, cwd=folder, text=False).stdout
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def packed(*values):
    return b"".join(map(msgpack.packb, values))


# Profiles


def pstats():
    stats = dumps.random_stats(1, functions=6)
    files = [marshal.dumps(stats, version) for version in (1, 2, 4)]
    files.append(marshal.dumps({("é.py", 2**40, "f"): (1, 1, 2, 3, {("a.py", 1, "g"): 1})}))
    # Of a trace dump, but for the file's size at its end, which a body in no file has as 0.
    body = written("pcprof", folded()[:1])[:-8] + bytes(8)
    regions = b"\n#region\t0.25\twall:seconds\tstep\tsolve\n#region\t3\tcells:count\tstep"
    return [
        *files,
        files[2] + regions + b"\n" + ORIGIN + b"\n",
        files[3] + b"\n" + files[3],
        written("pstats", folded()[:1] * 2),
        files[2] + b"\n#pcprof\t%d\n" % len(body) + body + regions + b"\n" + ORIGIN + b"\n",
    ]


def vmprof():
    def dump(*settings, frame=lambda code: code, **more):
        maker = vmprof_dumps.Dump(*settings, **more)
        samples = [
            maker.sample(list(map(frame, stack)), at % 2, 100 + at, at * 10**6)
            for at, stack in enumerate([[16, 32], [16, 32, 48], [16, 99], [16, 64], [32]])
        ]
        return b"".join(maker.records(samples, NAMES))

    return [
        dump(6, MEMORY | NATIVE),
        dump(7, LINES | MEMORY | REAL_TIME, frame=lambda code: (3, code), word="l", address="L"),
        dump(4, TAGGED, frame=lambda code: (7 if code % 2 else 3, code), word="l"),
        dump(3),
        dump(2, frame=lambda code: (1, code), interpreter=b"pypy"),
        dump(0, interpreter=b"pypy"),
    ]


def pyinstrument():
    made = [sessions.session(sessions.random_records(seed, count=5)) for seed in (1, 2)]
    files = [json.dumps(session).encode() for session in made]
    return [*files, files[0] + files[1], written("pyinstrument", files)]


def folded():
    stacks = call_trees.random_stacks(1, count=8)
    plain = "".join(f"{stack} {count}\n" for stack, count in stacks.items()).encode()
    return [
        plain,
        b"\xef\xbb\xbfthread (0x7F): a;main (app.py:3);f (lib.py) 2.5\r\n 5\r\na;;b_[k]; 1\r\n",
        b"# austin: 3.6\n# mode: wall\n\nP4;T0:4;app.py:main:3;app.py:f:9 100\n",
        b"a;b 6 2\na;c 1 3\n",
        written("folded", pstats_of_ranks()),
    ]


def pprof():
    heap = pprof_messages.Message("alloc_objects/count", "alloc_space/bytes")
    heap.sample("main:3 f:9", 2, 4096, bytes=2048).sample("main:4", 1, -8, thread="a")
    files = [bytes(pprof_messages.simple()), bytes(heap)]
    # Several, since a file's hash picks its check.
    signed_files = [pprof_messages.signed(range(0, end, 2)) for end in range(20, 60, 2)]
    return [*files, written("pprof", [files[1]] * 2), written("pprof", vmprof()[:1]), *signed_files]


def speedscope():
    sampled = speedscope_files.sampled([[0, 1], [0, 3, 3], []], [1, 2.5, 1e-3], "milliseconds")
    evented = speedscope_files.evented([("O", 0, 0), ("O", 1, 2), ("C", 2.5, 2), ("C", 3, 0)])
    made = [speedscope_files.document(*tracks) for tracks in ([sampled], [evented, sampled])]
    return [*(json.dumps(file).encode() for file in made), written("speedscope", pprof()[1:2])]


def chrome():
    call, half, kernel = chrome_traces.call, chrome_traces.half, chrome_traces.kernel
    torch = [
        call("ProfilerStep#1", 1.5, 900, "user_annotation"),
        call("net.py(3): forward", 1, 20.25, "python_function"),
        call("<built-in method mm of type object at 0x7f12>", 2, 9, "python_function"),
        call("gloo:all_reduce", 30, 500, "user_annotation", tid=8),
        chrome_traces.launch(3, 1),
        kernel("gemm", 5, 9, 1),
        kernel("ncclKernel", 7, 9, 2, stream=8),
        half("M", 0, "thread_name", args={"name": "thread 7 (python)"}),
    ]
    halves = [half("B", 0, "é"), call("f (a.py:1)", 1, 2, "fee", tid="io"), half("E", 4, "é")]
    files = [
        chrome_traces.trace(*torch, rank=1, size=2, baseTimeNanoseconds=17 * 10**17),
        chrome_traces.trace(*halves, rank=3, late=True, viztracer_metadata={"overflow": True}),
        json.dumps(halves, indent=1)[:-1] + ",",
    ]
    return [text.encode() for text in files]


def memray_events(**settings):
    capture = memray_captures.Capture(**settings)
    capture.push(capture.code("main", table=b"\x80\x00\xd8\x04\x05\xf0\x02\x00\x01\x01"), 4)
    capture.event(memray_captures.MALLOC, 4096, 100)
    capture.sample(1 << 20, 10)
    capture.thread(2, "worker")
    capture.push(capture.code("work", line=9))
    capture.event(memray_captures.MMAP, 1 << 20, 1 << 16)
    capture.event(memray_captures.MUNMAP, (1 << 20) + 4096, 4096)
    capture.object(8192)
    capture.event(memray_captures.FREE, 4096)
    capture.sample(1 << 21, 20)
    capture.pop()
    data = bytes(capture.data)
    return data[: capture.header_size], data[capture.header_size :] + b"\1"


def memray():
    header, events = memray_events()
    newer = memray_events(version=13)[0] + text("/lib") + text("") + text("/app") + text("")
    older = memray_events(version=11)[0]
    older = older[:11] + older[15:-1]  # without Python's version and the flag for objects
    old_code = text("main") + text("job.py")
    old_events = b"\3\2" + old_code + b"\2\4\0\x11\x10\x20\x0b\x7f\x05\x21\0\x09\x10"
    code = b"\x0e\1" + old_code + signed(1) + number(2) + b"\xe8\0"
    totals = b"\2" + struct.pack("<9Q", 1, 6, 0, 1, 0, 2, 1, 200, 100)
    totals += b"\1" + struct.pack("<3Q", memray_captures.START_MS + 10, 1 << 20, 200) + b"\x0f"
    old_tree = b"\4" + bytes(8) + old_code + bytes(5) + b"\3" + bytes(12)
    return [
        header + events,
        b"".join(memray_events(python=0x030A00F0)),
        b"".join(memray_events(python=0x030900F0, skip=1)),
        newer + events,
        older + old_events,
        header[:16] + b"\1" + header[17:] + code + b"\4\0\1\0\1\3\0\0" + totals,
        older[:12] + b"\1" + older[13:] + old_tree + totals,
    ]


def perf():
    stacks = perf_scripts.sample("main f [unknown]") + perf_scripts.sample("main", time=900)
    other = perf_scripts.sample("main g<(x)>", 3, "cycles:u", task="a b  7/8 [001] U")
    texts = [
        stacks + other,
        "# perf version : 6\n" + perf_scripts.flat_sample("f") + "  app.c:3\n insn: 0f\n",
        stacks.replace("1101 f+0x1 (/srv/app)", "1100 f (inlined)"),
        stacks.replace("100.500000:", "").replace("/srv/app", "/tmp/perf-7.map"),
        "app 7\n" + stacks.partition("\n")[2] + "a 1 1.5: PERF_RECORD_EXIT\n",
    ]
    return [text.encode() for text in texts]


def tachyon():
    slow = tachyon_files.simple(interval=10**7, mode=tachyon_files.CPU).add("")
    return [tachyon_files.simple().data(), tachyon_files.simple(order=">").data(), slow.data()]


def callgrind():
    calls = {("a", "b"): 90000, ("b", "a"): 50000, ("b", "c"): 7, ("c", "c"): 3, ("d", "b"): 9}
    cyclic = callgrind_files.of_graph({"a": 40000, "b": 40002, "c": 7, "d": 0}, calls)
    return [text.encode() for text in (callgrind_files.SIMPLE, callgrind_files.CACHEGRIND, cyclic)]


def caliper():
    spot = caliper_files.File().add("main", inclusive=3).add("main a,b c", inclusive=1.5)
    files = [caliper_files.profile(), caliper_files.merged(), caliper_files.trace(rank=1), spot]
    return [file.data() for file in files]


def pstats_of_ranks():
    return [marshal.dumps(dumps.random_stats(rank, functions=4)) for rank in range(2)]


def dumps_with_intervals():
    """Two ranks of two threads. The second rank is slow."""

    def segments(rank, _step):
        return [("main;solve", "cpu", 0.1 + rank / 10), ("main;read", "blocked", 0.05)]

    files = []
    for rank, threads in enumerate(simulated_jobs.simulate(2, 2, segments)):
        worker = simulated_jobs.Thread(thread=101, flags=simulated_jobs.WORKER)
        worker.spend("gomp_thread_start;solve", "cpu", 0.2)
        files.append(simulated_jobs.dump_of(rank, simulated_jobs.body_of([*threads, worker])))
    return files


def pcprof():
    ranks = pstats_of_ranks()
    return [
        written("pcprof", ranks),
        written("pcprof", ranks[:1]) * 2,
        written("pcprof", ranks, "--per-rank", "all"),
        written("pcprof", vmprof()[:2]),
        written("pcprof", memray()[:1]),
        written("pcprof", pyinstrument()[:2]),
        written("pcprof", pprof()[1:2] * 2),
        written("pcprof", ranks, "--per-rank", "top"),
        written("pcprof", dumps_with_intervals()),
        written("pcprof", dumps_with_intervals()[:1]),
        gzip.decompress((support.ROOT / "tests" / "data" / "version1.pcprof").read_bytes()),
    ]


# The rest. The comment at the top of each target says how its input is laid out.


def wire():
    def source(owner):
        texts = ["p.0", "/d/p.0", "host", "7", "#profconcat/1 ranks=0-3", None]
        return [*texts, 0, 1, 0, 0, 0, 0, 2, 0, owner, 9]

    def candidate(record, fingerprint):
        texts = ["p.0", "/d/p.0", "host", "7", None, record]
        return [*texts, 0, 0, 2, 1, 1, 0, 1, 0, 0, 0, 5, 6, 7, *fingerprint]

    def listed(*rows):
        return bytes([0x90 + len(rows)]) + b"".join(packed(*row) for row in rows)

    sources = listed(source(0), source(1), source(2))
    directories = listed(["/d", "host", 5, 6, 7, 1, 0, 1], ["/e", "host", 5, 6, 8, 2, 1, 1])
    found = [candidate(ORIGIN, [None]), candidate("profconcat/1 ranks=0-3", [1.5] * 6)]
    probes = packed(*found[0], 0, 1, *found[1], 1, 2, None)
    listing = directories + listed(*found) + listed([1, 0, None], [0, 1, "denied"])
    receipts = listed([0, 0, 5, 6, 7, None, None], [1, 1, 5, 6, 7, "cut", "<1>"])
    job = packed(0, "time:us", "^f", None, "g|h", "pcprof", None, 7, 1, "0-3")
    job += packed(["out.%d"], ["k=v"], {"^halo$": 1}, {"/a": "/b"})
    body = written("pcprof", pstats_of_ranks())
    blocks = packed(*(row["block"] for row in unpack(body)["rows"]))
    summary = receipts + body[: body.rindex(blocks)] + packed(2, 1)
    fetched = packed(packed([0, 0, "", ""]) + summary, [0, 0, "", ""], 2) + blocks
    steps = [
        (listed([".", "/d", "host", 5, 6, 7, 1, 0, 1]), packed([1])),
        (packed(1, ["p.%d"], [0]) + directories, listing),
        (packed(1) + probes, probes),
        (job + sources + packed(0), fetched),
        (job + sources, packed(0, 2, 2, 0, 0, 1, "0-1", "1", 1, "cannot write", b"\2cut\0")),
        (packed("/d/p.0", "host", 5, 6, 7, 0, 0, 1), receipts),
    ]
    outcomes = [packed([0, 0, "", ""]), packed([0, 1, "cannot read", "2-3"])]
    messages = [(kind, order, outcomes[0] + result) for kind, (order, result) in enumerate(steps)]
    messages[3] = (3, *steps[3])  # it has two outcomes of its own
    messages.append((3, job + sources + packed(1, "0-1", ""), fetched))
    messages.append((2, steps[2][0], outcomes[1]))
    messages.append((1, steps[1][0], outcomes[0] + listing.replace(packed("/d"), packed(None))))
    orders = packed(1, 2, 3, 7, 0, b"known") + sources
    report = packed(2, 0, 0, 1, 0, 1, "cut", "", "1-2", "0-7")
    report += listed(["2", "4-7", 1700000000000, 1])
    messages.append((len(steps), orders, report + packed(3, b"detail", 1, listing) + b"sum"))
    ages_old = report.replace(packed(1700000000000), packed(2**64 - 1))
    messages.append((len(steps), orders, ages_old + packed(3, b"detail", 1, listing) + b"sum"))
    spare = bytes(16)  # for a count that has grown
    return [bytes([kind]) + packed(down) + up + spare for kind, down, up in messages]


def topology():
    def nodes(**ranks):
        places = {bytes(16) + host.encode(): text for host, text in ranks.items()}
        return packed(packed([0, 0, "", ""], places))

    root = b"\0\6" + nodes(a="4", b="5") + nodes(host="2", a="3") + nodes(host="1")
    leader = b"\3\x0c" + packed(packed(5, 2, 4, 4, 5, ["3,6-8", "9-11"]))
    neighbour = b"\7\x0c" + packed(packed(7, 2, 4, 4, 5, ["3,6-8"]))
    return [root, leader, neighbour]


def pattern():
    return [
        b"prof.%d\nprof.17",
        b"%j-%h.%04d.*\n7.0-node1.0012.gz",
        b"*[!a-c]?%d_%d%%\\*\nxd\xc3\xa93_3%*",
        b".*.[[:digit:]]*o?\n.a.1.log",
    ]


def rankset():
    return [b"0-36,38-63\n5, 37 ,60-70", b"7,2147483647,3-4\n0-2147483646", b"\n1"]


def upload():
    def plain(value):
        return msgpack.packb(msgpack.unpackb(gzip.decompress(value)))

    fields = msgpack.unpackb(vmprof_uploads.submission())
    blobs = {key: plain(value) for key, value in fields.items() if isinstance(value, bytes)}
    node = [NAMES[16], "16", 5, {}, [[NAMES[32], "32", 3, {"jit": 2}, []]]]
    tree = json.dumps({"VM": "cpython", "argv": "app.py", "version": 2, "profiles": node})
    bodies = [
        (0, ORIGIN, pstats_of_ranks()[0]),
        (0, ORIGIN + b" child=1", folded()[0]),
        (0, b"", with_origin(pprof()[0])),
        (1, b"", written("pcprof", pstats_of_ranks())),
        (2, b"", msgpack.packb({**fields, **blobs})),
        (2, b"", msgpack.packb({**fields, **blobs, "version": 1})),
        (3, b"", vmprof()[0]),
        (4, b"", tree.encode()),
    ]
    return [bytes([kind]) + origin + b"\n" + body for kind, origin, body in bodies]


def side_file():
    connection = {"pid": 1, "url": "http://127.0.0.1:1", "token": "a", "job": None, "x": [{}]}
    claims = b"\x92" + packed("/d/p.1", "host", 5, 6, 7, 0, "/d/p.0", "host", 5, 6, 7, 2)
    hash_of_nothing = 0x2D06800538D394C2
    files = [
        (0, ORIGIN + b" child=1\n"),
        (1, b"profconcat/1 ranks=0-3,9 job=7.0 start=1.5 processes=3:10,5:11 paths=estimated"),
        (2, json.dumps(connection).encode()),
        (3, b'\xef\xbb\xbf# dumps\r\n"p.0" \r\n\r\np.%d\r\n'),
        (3, b"p.0\0p.1\0"),
        (4, packed(1, 99, 1) + claims + packed(hash_of_nothing, 0) + claims),
    ]
    return [bytes([kind]) + content for kind, content in files]


FORMATS = [pstats, vmprof, pyinstrument, folded, pprof, speedscope, chrome, memray]
FORMATS += [perf, tachyon, callgrind, caliper]
OTHERS = [pcprof, wire, topology, pattern, rankset, upload, side_file]
MAKERS = {maker.__name__: maker for maker in FORMATS + OTHERS}


def of(target):
    inputs = MAKERS[target]()
    return [*inputs, with_origin(inputs[0])] if MAKERS[target] in FORMATS else inputs
