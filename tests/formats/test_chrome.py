"""Chrome traces: made up here, and as PyTorch and VizTracer recorded them."""

import gzip
import json
import random
from collections import Counter
from fractions import Fraction

import pcprof
import pytest
from chrome_traces import call, half, kernel, launch, stacks_by_instant, trace
from reports import ask, ask_csv, by_name

PARTS = ["device_compute", "device_communication", "device_memory", "device_idle"]


def nanoseconds(seconds):
    return round(seconds * 1e9)


def stacks(pc, *args, **options):
    """Nanoseconds by stack."""
    found = Counter()
    for stack in ask(pc, "stacks", "-n", "all", *args, **options)["stacks"]:
        found[";".join(frame["name"] for frame in stack["frames"])] += nanoseconds(stack["self"])
    return found


def read(pc, text, *args, **options):
    """Microseconds by stack."""
    found = stacks(pc, "-", *args, stdin=text.encode(), **options)
    return {stack: value / 1000 for stack, value in found.items()}


def functions(pc, *args, **options):
    return ask(pc, "top", "-n", "all", *args, **options)["functions"]


def ranks(pc, *args, **options):
    rows = ask(pc, "ranks", *args, **options)["rows"]
    return [(row["rank"], row["files"], nanoseconds(row["total"]) / 1000) for row in rows]


# Stacks


@pytest.mark.parametrize("seed", range(4))
def test_each_instant_belongs_to_the_calls_that_are_open(pc, seed):
    rng = random.Random(seed)
    spans = sorted({(rng.randrange(200), rng.randrange(40)) for _ in range(60)})
    events = [call(f"f{rng.randrange(6)}", *span, tid=rng.randrange(2)) for span in spans]
    rng.shuffle(events)
    text = json.dumps({"traceEvents": events}, indent=[None, 1, "\t", 0][seed])
    assert read(pc, text) == stacks_by_instant(events)
    calls = {row["name"]: row["calls"] for row in functions(pc, "-", stdin=text.encode())}
    assert calls == Counter(event["name"] for event in events)


def test_a_staircase_of_calls_keeps_its_self_times_in_a_small_tree(pc):
    text = trace(*(call(f"f{i}", i, 3000) for i in range(3000))).encode()
    rows = by_name(functions(pc, "-", stdin=text))
    own = {name: nanoseconds(row["self"]) for name, row in rows.items()}
    assert own == {f"f{i}": 1000 for i in range(2999)} | {"f2999": 3_000_000}
    assert ask(pc, "tree", "-n", "1", "-", stdin=text)["total"] == 0.005999
    assert pc("-", "-o", "-", "--format", "folded", stdin=text).stdout.count(";") < 200_000


def test_of_equal_calls_the_order_of_the_file_tells_the_caller(pc):
    main, outer, inner = call("main", 0, 9), call("outer", 2, 5), call("inner", 2, 5)
    expected = {"main": 4, "main;outer;inner": 5}
    assert read(pc, trace(main, outer, inner)) == read(pc, trace(inner, outer, main)) == expected


def test_begin_and_end_events_mix_with_complete_ones(pc):
    events = [half("E", 20), half("B", 0, "main"), half("B", 2, "a"), call("x", 3, 1)]
    events += [half("B", 5, "b"), half("E", 6, "a"), half("E", 9, "b"), half("i", 4, "mark")]
    events += [half("B", 1, "other", tid="io"), half("E", 3, tid="io"), half("C", 4, "counter")]
    expected = {"main": 13, "main;a": 2, "main;a;x": 1, "main;a;b": 1, "main;b": 3, "other": 2}
    listed = json.dumps(events)
    unclosed = listed[:-1]
    for text in (trace(*events), listed, unclosed, unclosed + ",\n", "\ufeff" + unclosed + ",]"):
        assert read(pc, text) == expected


def test_events_without_their_other_half(pc):
    events = [half("B", 0, "main"), call("f", 1, 4)]
    assert read(pc, trace(*events)) == {"main": 1, "main;f": 4}
    assert "1 unfinished call counted" in pc("top", "-", stdin=trace(*events).encode()).stderr
    assert "still open" in pc("top", "-", stdin=json.dumps(events)[:-1].encode(), status=3).stderr
    text = trace(half("E", 0), call("f", 1, 4), call("g", 2, -1)).encode()
    assert "left out 2 events" in pc("top", "-", stdin=text).stderr


def test_times_keep_all_their_digits(pc):
    text = """[{"ph": "X", "name": "a", "ts": 1712195495521207.001, "dur": 0.005},
    {"ph": "X", "name": "b", "ts": "1712195495521207.002", "dur": 2e-3, "args": {"x": NaN}}]"""
    assert read(pc, text) == {"a": 0.003, "a;b": 0.002}


def test_names(pc):
    builtin = "<built-in method acquire of _thread.lock object at 0x7f9f09eeb9c0>"
    text = trace(
        call("ProfilerStep#2", 0, 1, "user_annotation"),
        call("ProfilerStep#13", 1, 1, "user_annotation"),
        call("my (copy)/net.py(21): forward", 2, 1, "python_function"),
        call("größe (/a (b)/c.py:7)", 3, 1, "fee"),
        call('say "}" \\', 4, 1, "kernel", args={"name": ['"]', {"ph": "B"}]}),
        call(builtin, 5, 1, "python_function"),
        call("PyTorch Profiler (0)", 0, 9, "Trace", pid="Spans"),
    ).encode()
    found = {(row["file"], row["line"], row["name"]) for row in functions(pc, "-", stdin=text)}
    assert found == {
        ("", 0, "ProfilerStep*"),
        ("my (copy)/net.py", 21, "forward"),
        ("/a (b)/c.py", 7, "größe"),
        ("", 0, 'say "}" \\'),
        ("~", 0, "<built-in method acquire of _thread.lock object>"),
    }
    assert ask(pc, "ranks", "-", stdin=text)["rows"][0]["waiting"] == 1e-6


def test_split_threads(pc):
    name = half("M", 0, "thread_name", tid=8, args={"name": "thread 8 (pt_autograd_0)"})
    text = trace(call("f", 0, 1), call("f", 0, 2, tid=8), call("f", 0, 3, tid="io"), name)
    expected = {"thread 1;f": 1, "thread 2: io;f": 3, "thread 3: pt_autograd_0;f": 2}
    assert read(pc, text, "--split-threads") == expected


def test_events_may_be_larger_than_the_window(pc):
    events = [call("f", 2 * i, 1, args={"stack": "\\" * (i**4 // 9)}) for i in range(0, 36, 5)]
    events += [call("g" * (i % 40 + 1), 100 + i, 1) for i in range(4000)]
    assert read(pc, trace(*events)) == {"f": 8} | {"g" * n: 100 for n in range(1, 41)}


def test_a_pause_beside_a_collective_is_blocked_time(pc):
    text = trace(
        call("ProfilerStep#1", 0, 9000, "user_annotation"),
        call("aten::mm", 1000, 2000),
        call("gloo:all_reduce", 2000, 5000, "user_annotation", tid=8),
    )
    assert read(pc, text)["ProfilerStep*"] == 7000
    assert read(pc, text, "--metric=blocked") == {"ProfilerStep*": 4000, "gloo:all_reduce": 5000}


# Threads and time


def stored(pc, tmp_path, text):
    pc("-", "job.pcprof", stdin=text.encode())
    profile = pcprof.Profile(tmp_path / "job.pcprof")
    return profile, profile.rows[0]


@pytest.mark.parametrize("base", [0, 1_700_000_000 * 10**9])
def test_events_fill_the_time_axis(pc, tmp_path, base):
    events = [call("f", 5e6, 25e6), call("g", 5.15e6, 0.1e6), kernel("k", 5.3e6, 10)]
    profile, row = stored(pc, tmp_path, trace(*events, baseTimeNanoseconds=base))
    assert profile.axis(row) == (8, base // 10**8 + 50 if base else 0, 250)
    tenth = Fraction(1, 10)
    halves = {("f",): tenth / 2, ("f", "g"): tenth / 2}
    whole = {("f",): tenth}
    assert [profile.own(row, "time", 0, at) for at in range(4)] == [whole, halves, halves, whole]
    assert profile.own(row, "device", None, 3) == {("k",): Fraction(1, 10**5)}


def test_threads_and_workers_are_units(pc, tmp_path):
    main, worker = 1, 2
    events = [call("io", 0, 1, tid=9), call("f", 1, 9), call("g", 2, 3, pid=20, tid=21)]
    events += [half("M", 0, "thread_name", tid=9, args={"name": "loader"})]
    profile, row = stored(pc, tmp_path, trace(*events))
    units = [unit[:4] for unit in profile.units(row)]
    assert units == [(7, 7, "", main), (7, 9, "loader", 0), (20, 21, "", main | worker)]
    assert profile.own(row, "time", 2) == {("g",): Fraction(3, 10**6)}


# Devices


def test_kernels_stand_beneath_their_operators(pc, tmp_path):
    nccl = "ncclDevKernel_AllReduce(ncclDevComm*)"
    text = trace(
        kernel("gemm", 100, 30, 1),
        kernel("gemm", 110, 10, 9, stream=9),
        kernel(nccl, 120, 40, 2, stream=8),
        kernel("Memcpy DtoH", 155, 10, 3, cat="gpu_memcpy"),
        kernel("gemm", 190, 10, 1),
        kernel("forward", 100, 100, cat="gpu_user_annotation"),
        kernel("Stream Sync", 100, 100, 4, cat="cuda_sync"),
        call("aten::mm", 0, 10),
        call("nccl:all_reduce", 10, 10),
        *(launch(ts, correlation) for ts, correlation in [(2, 1), (12, 2), (22, 3)]),
    )
    device = {"aten::mm;gemm": 40, "gemm": 10, f"nccl:all_reduce;{nccl}": 40, "Memcpy DtoH": 10}
    assert read(pc, text, "--metric=device") == device
    assert sum(read(pc, text).values()) == 21
    (tmp_path / "t.0").write_text(text)
    (tmp_path / "t.1").write_text(trace(call("aten::mm", 0, 10)))
    pc("t.%d", "job.pcprof")
    for source in ("t.%d", "job.pcprof"):
        rows = ask(pc, "ranks", source)["rows"]
        assert [[row[part] for part in PARTS] for row in rows] == [
            [40e-6, 30e-6, 5e-6, 25e-6],
            [None] * 4,
        ]
    assert float(ask_csv(pc, "ranks", "t.%d")[0]["device_idle"]) == 25e-6
    assert "40.0 us  40.0%" in pc("ranks", "t.%d").stdout
    assert "device" not in pc("ranks", "--csv", "t.1").stdout


@pytest.mark.parametrize("slow", ["device", "time", None])
def test_a_gpu_job_is_slow_on_a_host_or_on_a_device(pc, tmp_path, slow):
    gemm = f"gemm<{'float, ' * 50}int>(int)"
    for rank in range(4):
        loads, computes = (
            60e3 if (rank, slow) == (2, part) else 20e3 for part in ("time", "device")
        )
        text = trace(
            call("load", 0, loads),
            call("cudaDeviceSynchronize", loads, 100e3 - loads, "cuda_runtime"),
            kernel(gemm, loads, computes),
            kernel("ncclDevKernel_AllReduce(x)", loads + computes, 100e3 - loads - computes),
        )
        (tmp_path / f"t.{rank}").write_text(text)
    answer = ask(pc, "imbalance", "t.%d")
    expected = {"device": [(gemm, "2")], "time": [("load", "2")], None: []}[slow]
    assert [(row["name"], row["ranks"]) for row in answer["findings"]] == expected
    assert answer["metric"] == (slow or "time")
    assert ("in gemm<...>, against" in answer["verdict"]) == (slow == "device")
    assert ask(pc, "imbalance", "--metric=time", "t.%d")["metric"] == "time"


# Ranks


def test_programs_that_viztracer_combined_are_ranks(pc):
    def process(pid, name):
        label = half("M", 0, "process_name", pid=pid, args={"name": name})
        return label, call("f", 0, pid, "fee", pid=pid, tid=pid)

    combined = trace(*process(5, "MainProcess"), *process(3, "MainProcess"))
    assert ranks(pc, "-", stdin=combined.encode()) == [(0, 1, 5), (1, 1, 3)]
    assert read(pc, combined, "--split-threads") == {"thread 1;f": 8}
    family = trace(*process(5, "MainProcess"), *process(3, "ForkPoolWorker-1"))
    assert ranks(pc, "-", stdin=family.encode()) == [(0, 1, 8)]


@pytest.mark.parametrize("late", [False, True])
def test_the_rank_comes_from_the_file(pc, tmp_path, late):
    (tmp_path / "traces").mkdir()
    order = random.Random(1).sample(range(12), 12)
    for number, rank in enumerate(order):
        padding = {"x": "." * (1_200_000 if number < 2 else 0)}
        text = trace(call("f", 0, rank + 1, args=padding), rank=rank, size=12, late=late).encode()
        (tmp_path / f"traces/t.{number}").write_bytes(gzip.compress(text) if number % 2 else text)
    expected = [(rank, 1, rank + 1) for rank in range(12)]
    assert ranks(pc, "traces") == ranks(pc, "traces/t.%d") == expected
    assert ranks(pc, "traces", "--ranks=5") == [(5, 1, 6)]
    assert ranks(pc, "-", stdin=text) == [expected[rank]]
    assert f"t.0: used as rank {order[0]}, as recorded" in pc("top", "--explain", "traces").stderr
    assert pc("top", "traces/t.3").stderr == ""
    pc("traces", "one.pcprof")
    pc("traces", "three.pcprof", np=3)
    assert (tmp_path / "one.pcprof").read_bytes() == (tmp_path / "three.pcprof").read_bytes()
    (tmp_path / f"traces/t.{order.index(11)}").unlink()
    assert "missing rank 11" in pc("top", "traces", status=3).stderr


def test_the_traces_of_one_rank_add_up(pc, tmp_path):
    for number, rank in enumerate([1, 0, 1]):
        text = trace(call("f", 10 * number, 2), rank=rank, size=2, late=True, host_name="n1")
        (tmp_path / f"t.{number}").write_text(text)
    assert ranks(pc, ".") == [(0, 1, 2), (1, 2, 4)]
    assert [row["host"] for row in ask(pc, "ranks", ".")["rows"]] == ["n1", "n1"]


def test_what_names_no_rank(pc, tmp_path):
    inside = call("f", 0, 1, args={"x": 1, "distributedInfo": {"rank": 9}})
    (tmp_path / "t.0").write_text(trace(inside))
    (tmp_path / "t.1").write_text(trace(call("f", 0, 2), rank=0, size=1))
    (tmp_path / "t.2").write_text(trace(call("f", 0, 3), distributedInfo={"rank": None}))
    (tmp_path / "t.9").write_text(trace(call("f", 0, 4), distributedInfo={"rank": "3"}))
    assert ranks(pc, "t.%d") == [(0, 1, 1), (1, 1, 2), (2, 1, 3), (3, 1, 4)]


# Bad input


def test_a_cut_trace_keeps_its_whole_events(pc):
    first = trace(call("f", 0, 1, args={"a": [1, "x\\"]}))[:-2]
    whole = first + ', {"ph": "X", "name": "g\\n", "ts": 12, "dur": 10, "args": {"a": [true]}}]}'
    for end in range(len(first), len(whole) - 2, 3):
        assert read(pc, whole[:end], status=3) == {"f": 1}
    assert read(pc, whole[:-9] + "\0" * 99, status=3) == {"f": 1}
    assert "file ends" in pc("top", "-", stdin=first[:-5].encode(), status=1).stderr


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ('{"ph": "X", "dur": 1}', "byte 17: an event has no `ts`"),
        ('{"ph": "X", "ts": "soon", "dur": 1}', "`ts` is not a number"),
        ('{"ph": "X", "ts": 1, "dur": 1e30}', "`dur` is too large"),
        ('{"ph": "X" "ts": 1}', "expected a comma or }"),
        ("5", "expected an object for an event"),
    ],
)
def test_bad_events(pc, tmp_path, events, cause):
    (tmp_path / "bad.json").write_text(f'{{"traceEvents": [{events}]}}')
    message = pc("top", "bad.json", status=1).stderr
    assert "bad.json" in message and cause in message


# The corpus


@pytest.mark.parametrize("kind", ["ops", "stacks"])
def test_operators_agree_with_key_averages(pc, corpus, kind):
    for rank in range(3):
        expected = json.loads((corpus / f"torch/{kind}.key_averages.{rank}.json").read_text())
        rows = by_name(functions(pc, corpus / "torch" / kind, "--ranks", str(rank)))
        names = [name for name in expected if kind == "ops" or name.startswith("aten::")]
        assert min(row["self"] for row in rows.values()) >= 0
        assert kind == "stacks" or set(rows) == set(names)
        for name in set(names) - {"gloo:all_reduce"}:
            assert rows[name]["self"] * 1e6 == pytest.approx(expected[name]["self_us"], abs=1)
        step = expected["ProfilerStep*"]
        assert rows["ProfilerStep*"]["calls"] == step["calls"]
        assert rows["ProfilerStep*"]["cumulative"] * 1e6 == pytest.approx(step["total_us"], abs=1)


@pytest.mark.parametrize("kind", ["ops", "stacks"])
def test_the_straggler_is_named(pc, corpus, kind):
    findings = ask(pc, "imbalance", corpus / "torch" / kind)["findings"]
    assert findings[0]["name"] == "aten::mm" and {row["ranks"] for row in findings} == {"2"}


@pytest.mark.parametrize("folder", [".", "own-file", "combined"])
def test_viztracer_agrees_with_its_own_tree(pc, corpus, folder):
    folder = corpus / "chrome" / "viztracer" / folder
    files = [*folder.glob("rank*"), *folder.glob("combined.json")]
    lines = (line.rsplit(" ", 1) for line in (folder / "expected.folded").read_text().splitlines())
    assert stacks(pc, *files) == {stack: int(value) for stack, value in lines}
    expected = json.loads((folder / "expected.json").read_text())
    calls = Counter()
    for row in functions(pc, *files):
        calls[row["name"]] += row["calls"]
    assert calls == expected["calls"]
    finding = ask(pc, "imbalance", *files)["findings"][0]
    assert (finding["name"], finding["ranks"]) == ("score_pairs", "3")


PUBLIC = "amd_trace cpu_only critical_path/alexnet df_index_resolver nccl_parser_config"
PUBLIC += " ns_resolution_trace rank_unavailable trace_file_list trace_filter"


@pytest.mark.parametrize("name", PUBLIC.split())
def test_public_traces_agree_with_the_exact_sums_and_with_hta(pc, corpus, name):
    public = corpus / "chrome" / "public"
    expected = json.loads((public / "expected" / f"{name.split('/')[-1]}.json").read_text())
    pc(public / name, "job.pcprof", "--expect-ranks=0")
    rows = ask(pc, "ranks", "job.pcprof", "--expect-ranks=0")["rows"]
    files = expected["files"].values()
    assert [row["rank"] for row in rows] == sorted(file["rank"] or 0 for file in files)
    exact = {key: round(time * 1000) for key, time in expected["exact"]["kernels"].items() if time}
    if not exact:
        assert "device_idle" not in rows[0]
        return
    kernels = functions(pc, "job.pcprof", "--metric=device", "--expect-ranks=0")
    assert {row["name"]: nanoseconds(row["self"]) for row in kernels if row["self"]} == exact
    hta = expected["hta_all_steps"]
    # HTA shortens each event with fractional times by up to 2 us, and counts cuda_sync as busy.
    slack = 2 * hta["device_events"] if hta["total"] < expected["exact"]["total"] else 0.001
    for row in rows:
        theirs = hta["temporal_breakdown"][str(row["rank"])]
        compute, communication, memory, idle = (row[part] * 1e6 for part in PARTS)
        waits = hta["kernels"].get("Stream Wait Event", 0)
        assert compute == pytest.approx(theirs["compute_time(us)"], abs=slack + waits)
        if "cuda_sync" not in hta["total_by_cat"]:
            assert idle == pytest.approx(theirs["idle_time(us)"], abs=slack)
            assert communication + memory == pytest.approx(
                theirs["non_compute_time(us)"], abs=slack
            )
