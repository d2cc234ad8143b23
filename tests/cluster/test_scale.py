"""A merge by thousands of ranks gives the serial bytes, and costs no more than it must."""

import json
import marshal
import math
import os
import re

import pcprof
import pytest
from scale import LAYOUTS, SIMULATOR, count_file_calls, simulate, simulate_serve
from support import execute, run


@pytest.fixture(name="simulator")
def simulator_fixture():
    if not SIMULATOR.exists():
        pytest.skip("SimGrid is not installed; see setup/hosts.packages")


def all_dumps(layout):
    """The pattern as one process sees it."""
    return layout.pattern.replace("../", "") if layout.is_shared else f"n*/{layout.pattern}"


def merge_and_compare(folder, layout, ranks):
    word, paths = layout.write(folder, ranks)
    run(all_dumps(layout), "-o", "serial.pcprof", cwd=folder)
    cost = simulate(folder, layout, ranks, "remove", "../team.pcprof", word)
    assert (folder / "team.pcprof").read_bytes() == (folder / "serial.pcprof").read_bytes()
    assert not any(path.exists() for path in paths)
    return cost


@pytest.mark.parametrize(
    ("name", "ranks"),
    [("origins", 1024), ("private", 1024), ("shared", 256), ("directories", 256), ("list", 256)],
)
def test_four_times_the_ranks(simulator, tmp_path, name, ranks):
    small, large = (
        merge_and_compare(tmp_path / str(count), LAYOUTS[name], count)
        for count in (ranks, 4 * ranks)
    )
    print(small, large, sep="\n")
    levels = math.log2(4 * ranks)
    assert large.rounds <= 14 * levels and large.messages <= 6 * levels + 8
    assert large.bytes < 4.1 * small.bytes and large.root_heap < 4.1 * small.root_heap
    assert large.all_bytes < 4.1 * small.all_bytes * levels / (levels - 2)
    assert large.leaf_bytes < 1.05 * small.leaf_bytes


def job_of(functions):
    """Dumps of that many functions, one of which is slow in every 61st."""
    contents = []
    for seed in range(61):
        times = {("a.py", n, f"f{n}"): (n + seed % 7) / 1e4 for n in range(functions)}
        times["a.py", 1, "f1"] += 100 * (seed == 60)
        times["~", 0, "<built-in method MPI_Barrier>"] = 100.0 * (seed != 60)
        contents.append(marshal.dumps({key: (1, 1, own, own, {}) for key, own in times.items()}))
    return contents


def test_rank_0_needs_no_room_for_the_ranks_values(simulator, tmp_path):
    layout, ranks = LAYOUTS["shared"], 4096
    word, _ = layout.write(tmp_path, ranks, contents=job_of(1000))
    merge = simulate(tmp_path, layout, ranks, "merge", "../out.pcprof", word, on_disk=True)
    report = simulate(tmp_path, layout, ranks, "imbalance", "../out.json", word, on_disk=True)
    print(merge, report, sep="\n")
    assert merge.root_heap < merge.bytes / 2 and report.bytes < merge.bytes / 5
    expected = json.loads(run("imbalance", "--json", all_dumps(layout), cwd=tmp_path).stdout)
    assert json.loads((tmp_path / "out.json").read_text()) == expected
    assert expected["findings"][0]["name"] == "f1"


@pytest.mark.parametrize("name", ["origins", "private"])
def test_the_daemons_tree(simulator, tmp_path, name):
    layout, ranks = LAYOUTS[name], 512
    cost, _ = simulate_serve(tmp_path, layout, ranks)
    print(cost)
    run(all_dumps(layout), "-o", "serial.pcprof", cwd=tmp_path)
    served = pcprof.Profile(data=(tmp_path / "served").read_bytes())
    assert served.body | {"file_size": 0} == pcprof.Profile(tmp_path / "serial.pcprof").body | {
        "file_size": 0
    }
    idle, change = cost.stages["idle"], cost.stages["change"]
    assert idle["messages"] <= 3 * math.log2(ranks) and idle["bytes"] < 100_000
    assert change["seconds"] < 3


def test_no_message_gets_past_the_meters(simulator):
    """As those of a collective call would."""
    symbols = execute(["nm", "--undefined-only", SIMULATOR]).stdout
    moves_data = set(re.findall(r"\bMPI_(\w+)", symbols)) - {
        *["Init", "Init_thread", "Finalize", "Abort", "Get_library_version"],
        *["Comm_rank", "Comm_size", "Comm_set_errhandler", "Iprobe", "Test", "Wait", "Cancel"],
    }
    assert moves_data == {"Isend", "Irecv"}


# System calls for each further dump: its reader's, and then those that only rank 0 makes.
@pytest.mark.parametrize(
    ("name", "reader", "root"),
    [
        ("shared", 5, 0),
        ("origins", 10, 0),
        ("private", 5, 0),
        ("list", 5, 1),
        ("directories", 5, 13),
    ],
)
def test_file_system_calls_follow_a_ranks_own_files(tmp_path, name, reader, root):
    if os.geteuid() != 0:
        pytest.skip("host names need root")
    few, many = (
        count_file_calls(tmp_path / str(files), LAYOUTS[name], files) for files in (60, 180)
    )
    growth = [after - before for before, after in zip(few, many)]
    slack = 10  # peeks are dealt out unevenly, and a longer listing takes more reads
    assert growth[0] <= 20 * reader + 120 * root + slack, growth
    assert all(20 * 3 <= calls <= 20 * reader + slack for calls in growth[1:]), growth


def test_each_process_removes_the_dumps_that_it_read(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("host names need root")
    few, many = (
        count_file_calls(tmp_path / str(files), LAYOUTS["origins"], files, "--remove")
        for files in (60, 180)
    )
    root, *others = (after - before for before, after in zip(few, many))
    assert root < 1.2 * min(others), (root, others)
