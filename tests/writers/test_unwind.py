"""The sampler finds the callers of any code, and takes no lock to do so."""

import pytest
from native import build_fixture, stacks, under  # noqa: F401

FRAMES = ["-fomit-frame-pointer", "-fno-omit-frame-pointer"]


def paths_to(found, name):
    return {path for path in found if path.split(";")[-1] == name}


@pytest.mark.parametrize("frames", FRAMES)
def test_assembly_without_tables_has_its_true_callers(pc, build, frames):
    pc("run", "--rate=1000", build("cc", "stacks.c", frames), "no_tables")
    paths = paths_to(stacks(pc), "kernel")
    assert paths and paths <= {"main;no_tables;directly;kernel", "main;no_tables;by_pointer;kernel"}


def test_generated_code_has_its_callers(pc, build):
    pc("run", "--rate=1000", build("cc", "stacks.c", FRAMES[0]), "generated")
    assert paths_to(stacks(pc), "[unknown]") == {"main;generated;by_pointer;[unknown]"}


def test_a_signal_handler_stands_beneath_what_it_interrupted(pc, build):
    pc("run", "--rate=1000", build("cc", "stacks.c", FRAMES[0]), "in_handler")
    [path] = paths_to(stacks(pc), "heavy")
    assert path.startswith("main;in_handler;") and path.endswith(";handler;heavy")


def test_a_coroutines_stack_is_whole(pc, build):
    pc("run", "--rate=1000", build("cc", "stacks.c", FRAMES[0]), "in_coroutine")
    assert paths_to(stacks(pc), "heavy") == {"coroutine;heavy"}


def test_a_stack_that_cannot_be_read_is_labelled(pc, build):
    pc("run", "--rate=1000", build("cc", "stacks.c", FRAMES[0]), "no_stack")
    assert stacks(pc).most_common(1)[0][0] == "[broken stack];no_stack"


def test_a_guard_page_on_the_stack_does_no_harm(pc, build):
    no_tables = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", FRAMES[0]]
    pc("run", "--rate=1000", build("cc", "guarded.c", *no_tables))
    assert stacks(pc, "samples").total() > 0


def test_a_container_that_forbids_copying_memory_gets_the_same_stacks(pc, build):
    pc("run", "--rate=1000", build("cc", "stacks.c", FRAMES[0]), "confined")
    found = stacks(pc)
    assert under(found, "[broken stack]") > 0 and under(found, "kernel") > 0
    assert all(path.startswith("main;confined;") for path in paths_to(found, "kernel"))


@pytest.mark.parametrize(
    "scenario, function",
    [("wrong_tables", "spin_with_wrong_tables"), ("lost_frame_pointer", "spin_in_frame_pointer")],
)
def test_assembly_that_its_table_does_not_describe(pc, build, scenario, function):
    pc("run", "--rate=1000", build("cc", "serial.c"), scenario)
    assert paths_to(stacks(pc), function) == {f"main;{scenario};{function}"}


@pytest.mark.parametrize("frames", FRAMES)
def test_a_blocked_thread_is_unwound_without_its_frame_pointer(pc, build, frames):
    pc("run", build("cc", "stacks.c", frames), "blocks")
    assert stacks(pc, "blocked").most_common(1)[0][0].startswith("main;blocks;with_array;")


def test_openblas_kernels_land_beneath_their_caller(pc, build):
    pc("run", "--rate=1000", build("cc", "multiplies.c", "-l:libopenblas.so.0"))
    found = stacks(pc, "cpu")
    kernels = {path: value for path, value in found.items() if "_kernel" in path}
    beneath = sum(value for path, value in kernels.items() if path.startswith("main;solve;dgemm_;"))
    assert beneath > 0.95 * sum(kernels.values()) > 0
