"""The text of `perf script`, against `perf report` and the flame graph tools."""

import re
from collections import Counter

import expected
import perf_scripts
import pprof_messages
import pytest
import support
from perf_scripts import flat_sample, sample
from reports import ask

NANOSECONDS = 1e9
SETS = ["", "dwarf", "flat", "two-events"]


def stacks(text, *options, **settings):
    return expected.stacks("-", *options, stdin=text.encode(), **settings)


def functions(pc, text, *options):
    rows = ask(pc, "top", "-", *options, stdin=text.encode())["functions"]
    return {(row["name"], row["file"]) for row in rows}


@pytest.mark.parametrize("name", SETS)
def test_a_real_job(corpus, tmp_path, name):
    folder = corpus / "perf" / name
    job, answers = expected.copy_job(folder, "rank*", tmp_path), expected.load(folder)
    assert expected.by_name(job, scale=NANOSECONDS) == answers.get(
        "self_innermost", answers["self"]
    )
    assert int(support.run("total", "--metric", "samples", job).stdout) == answers["samples"]
    expected.assert_totals(answers, job, scale=NANOSECONDS)
    if name != "flat":
        expected.assert_stacks(folder, job)
    expected.assert_finds_the_slow_rank(answers, job, *["blend"] * (name == "dwarf"))


def test_events_are_separate_metrics(corpus, tmp_path):
    folder = corpus / "perf" / "two-events"
    job = expected.copy_job(folder, "rank*", tmp_path)
    expected.assert_stacks(folder, job, "--metric", "page-faults", name="expected.page-faults")
    expected.assert_same_for_any_processes(job)


# The real perf


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("perf")
    program = support.build_stencil(folder)
    ways = {"flat": "", "stacks": "-g --sample-cpu", "dwarf": "--call-graph dwarf,2048"}
    return {
        name: perf_scripts.record(
            folder / name, f"-e cpu-clock:u -F 999 {options}", program, 5_000_000
        )
        for name, options in ways.items()
    }


def reported(data):
    """The summed periods of the program's own functions."""
    options = ["--stdio", "--no-children", "-g", "none", "-F", "period,sym", "--dsos", "stencil"]
    text = support.execute([support.tool("perf"), "report", "-i", data, *options]).stdout
    return {name: int(period) for period, name in re.findall(r"(\d+) +\[\.\] (\w+)", text)}


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--header --ns -F +pid,+misc",
        "--show-mmap-events --show-task-events --show-round-events",
        "-F +srcline",
        "-F +insn",
        "-F -time",
        "-F comm,tid,time,period,ip,sym",
    ],
)
@pytest.mark.parametrize("way", ["flat", "stacks"])
def test_any_choice_of_fields_reads_as_perf_report(pc, recordings, way, options):
    text = perf_scripts.script(recordings[way], *options.split()).encode()
    done = pc("-", "--strict", "--format", "folded", "--frames=name", "-o", "-", stdin=text)
    own = Counter()
    for line in done.stdout.splitlines():
        stack, period = line.rsplit(" ", 1)
        own[stack.rpartition(";")[2]] += int(period)
    wanted = reported(recordings[way])
    assert wanted["relax"] > 0 and {name: own[name] for name in wanted} == wanted


@pytest.mark.parametrize("fields", ["ip,sym", "comm,tid,ip,sym,dso", "comm,pid,time,event,ip,sym"])
def test_without_periods_samples_are_counted(recordings, fields):
    whole = stacks(perf_scripts.script(recordings["stacks"]), "--metric", "samples")
    bare = stacks(perf_scripts.script(recordings["stacks"], "-F", fields))
    ours = [stack for stack in whole if "[" not in stack]
    assert bare.total() == whole.total() and ours
    assert [bare[stack] for stack in ours] == [whole[stack] for stack in ours]


def test_an_inlined_function_is_a_frame_in_its_callers_file(pc, recordings):
    text = perf_scripts.script(recordings["dwarf"])
    assert any(stack.endswith("main;coarsen;relax;blend") for stack in stacks(text))
    files = dict(functions(pc, text))
    assert files["blend"] == files["relax"] == str(recordings["dwarf"].parent / "stencil")


def test_what_cannot_be_read_says_what_to_give(pc, recordings):
    assert (
        "give the text that `perf script` prints" in pc("top", recordings["flat"], status=1).stderr
    )
    text = perf_scripts.script(recordings["flat"], "-F", "comm,tid,time,event")
    assert "-F +ip,+sym,+dso" in pc("top", "-", stdin=text.encode(), status=1).stderr


# Text that the machine of the tests may not be able to record


@pytest.mark.parametrize(
    "task",
    ["a 1 b: 2  4711", "[ET_NET 0]  4711 [002]", "#1  4711/4712 ", ":-1    -1 [000]", "{x}     7"],
)
def test_a_command_may_be_anything(task):
    assert stacks(sample("main f", 30, task=task) * 2) == {"main;f": 60}


@pytest.mark.parametrize(
    ("place", "name", "file"),
    [
        ("ns::f<void (int)>::operator()+0x1 (/a/x.so)", "ns::f<void (int)>::operator()", "/a/x.so"),
        ("(anonymous namespace)::f(int)", "(anonymous namespace)::f(int)", ""),
        ("operator+ (/my dir/x (deleted))", "operator+", "/my dir/x (deleted)"),
        ("f+0x10 (/a/x.so+0x1234)", "f", "/a/x.so"),
        ("[unknown] (/a/libx.so.1)", "[libx.so.1]", "/a/libx.so.1"),
        ("[unknown] ([unknown])", "[unknown]", ""),
        ("LFoo;::run+0x4 (/tmp/perf-4711.map)", "LFoo;::run", "perf.map"),
    ],
)
def test_names(pc, place, name, file):
    text = f"app 1 5.000000: 1 cycles: \n\t{0xABC:16x} {place}\n\n"
    assert functions(pc, text) == {(name, file)}


def test_the_default_metric_is_a_clock_and_only_its_samples_are_counted(pc):
    text = sample("a", 7, "cache-misses:u") * 3 + sample("main MPI_Wait poll", 900, "cycles:Pu")
    assert stacks(text) == {"main;MPI_Wait;poll": 900}
    assert stacks(text, "--metric", "cache-misses:u") == {"a": 21}
    assert stacks(text, "--metric", "samples").total() == 1


def test_cycles_in_mpi_are_waiting(pc, tmp_path):
    for rank, work in enumerate([100, 100, 400, 100]):
        text = sample("main solve", 10**6, "cycles:u") * work
        text += sample("main MPI_Barrier spin", 10**6, "cycles:u") * (400 - work)
        (tmp_path / f"perf.{rank}").write_text(text)
    expected.assert_finds_the_slow_rank({"slow_rank": 2, "slow_function": "solve"}, tmp_path)


@pytest.mark.parametrize("library", ["mca_btl_vader.so", "libgomp.so.1.0.0"])
def test_nameless_functions_of_a_runtime_are_waiting(pc, library):
    spin = sample("[unknown]", 3000).replace("/srv/app", f"/lib/{library}")
    (row,) = ask(pc, "ranks", "-", stdin=(spin + sample("solve", 1000)).encode())["rows"]
    assert row["waiting_share"] == 0.75


def test_a_tracepoint_counts_its_hits():
    header = "app  4711 [001]   459.285905: sched:sched_switch: prev_comm=a 1.5: ==> next_pid=0\n"
    text = header + sample("main schedule").partition("\n")[2] + header + "\n"
    assert stacks(text, "--metric", "sched:sched_switch") == {"main;schedule": 1, "[unknown]": 1}


def test_threads_and_workers_keep_their_values_and_last_names(pc, tmp_path):
    tasks = ["app  7/7 ", "app  7/8 ", "pool 1  7/8 ", "child  9/9 "]
    text = "".join(sample("f", 10**9, task=task) for task in tasks)
    pc("-", "out.pcprof", stdin=text.encode())
    main, worker = 1, 2
    assert expected.by_unit(tmp_path / "out.pcprof", "cpu-clock") == {
        (7, 7, "app", main): 1,
        (7, 8, "pool 1", 0): 2,
        (9, 9, "child", main | worker): 1,
    }


def test_the_main_thread_need_not_be_sampled_first(pc, tmp_path):
    text = sample("f", 10**9, task="pool  8") + sample("f", 2 * 10**9, task="app  7")
    pc("-", "out.pcprof", stdin=text.encode())
    found = expected.by_unit(tmp_path / "out.pcprof", "cpu-clock")
    assert found == {(7, 7, "app", 1): 2, (7, 8, "pool", 0): 1}


@pytest.mark.parametrize(("start", "first"), [(3332, 0), (1_800_000_000, 1_800_000_000)])
def test_times_count_from_the_first_sample_unless_they_are_dates(pc, tmp_path, start, first):
    text = sample("a", 10**9, time=start) + sample("b", 2 * 10**9, time=start + 2.05)
    pc("-", "out.pcprof", stdin=text.encode())
    assert expected.by_second(tmp_path / "out.pcprof", "cpu-clock") == {first: 1, first + 2: 2}


def test_threads_can_be_split():
    text = sample("main", 1) + sample("work", 2, task="pool  4712") + sample("main", 4)
    assert stacks(text, "--split-threads") == {"thread_1;main": 5, "thread_2;work": 2}


@pytest.mark.parametrize(
    "saved",
    [lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: text + "\n\n"],
    ids=["windows", "padded"],
)
def test_as_editors_save_it(saved):
    assert stacks(saved(sample("main f", 3) * 2), "--strict") == {"main;f": 6}
    assert stacks(saved(flat_sample("f", 3) * 2), "--strict") == {"f": 6}


def test_the_last_sample_without_a_stack_needs_no_line_end():
    assert stacks((flat_sample("f", 3) * 2).rstrip(), "--strict") == {"f": 6}


def test_a_pprof_file_whose_bytes_look_like_a_frame_stays_pprof(pc):
    message = pprof_messages.Message("cpu/nanoseconds").sample("\n\t0123456789abcdef\n", 5)
    assert "pprof" in pc("info", "-", stdin=bytes(message)).stdout


def test_other_text_is_skipped_and_reported(pc):
    text = sample("main", 3) + "Warning:\nProcessed 9 events and lost 1 chunks!\n" + sample("f", 4)
    done = pc("total", "--metric", "samples", "-", stdin=text.encode(), status=None)
    assert done.stdout == "2\n" and re.search(r"skipped 2 lines .*from line 4", done.stderr)


def test_lines_that_end_in_cr_alone_are_not_read_as_one_sample(pc):
    text = (flat_sample("f", 3) + flat_sample("g", 4)).replace("\n", "\r")
    assert "CR alone" in pc("top", "-", stdin=text.encode(), status=1).stderr


def test_a_cut_stack_is_left_out(pc):
    text = sample("main f", 3) + sample("main g", 4).rpartition("\t")[0]
    done = pc("-", "--format", "folded", "--frames=name", "-o", "-", stdin=text.encode(), status=3)
    assert done.stdout == "main;f 3\n" and "line 5: file ends in a sample" in done.stderr
