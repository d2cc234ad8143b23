"""libprofconcat, alone and under the sampler."""

import signal

import native
import pytest
import reports
from native import build_fixture, files, sampled, stacks, under  # noqa: F401
from support import BINARY, MPI_ENV, ROOT, execute, mpirun, tool

pytestmark = pytest.mark.statistical


@pytest.fixture
def program(build):
    return build("cc", "regions.c", *native.WITH_REGIONS)


@pytest.fixture(params=[[], [BINARY, "run"]], ids=["alone", "sampled"])
def play(request, program, tmp_path):
    def play(scenario, **options):
        return execute([*request.param, program, scenario], cwd=tmp_path, timeout=60, **options)

    return play


def test_regions_nest_and_carry_counters(pc, play, tmp_path):
    assert play("nested").stderr == ""
    assert files(tmp_path) == ["prof.0"]
    calls = {"solve": 1, "solve;kernel": 2, "solve;level 0": 2, "solve;level 1": 2}
    assert stacks(pc, "calls") == calls
    assert stacks(pc, "flops") == {"solve": 0.5, "solve;kernel": 2000}
    assert stacks(pc, "bytes:bytes") == {"solve;kernel": 128}
    assert stacks(pc, "read:bytes") == {"solve;level 0": 2048, "solve;level 1": 4096}
    wall = stacks(pc, "wall")
    assert wall["solve;kernel"] >= 0.2 and wall["solve;level 0"] >= 0.05
    assert wall["solve"] < wall["solve;kernel"]


def test_time_is_wall_time_alone_and_samples_beneath_regions_otherwise(pc, program, tmp_path):
    execute([program, "nested"], cwd=tmp_path, env={"PROFCONCAT_OUTPUT": "alone/%03d.pcprof"})
    assert stacks(pc, "time", "alone/000.pcprof") == stacks(pc, "wall", "alone/000.pcprof")
    pc("run", program, "nested")
    found = stacks(pc)
    assert found["solve;kernel;main;nested;kernel"] == sampled(0.2)
    assert found.total() == sampled(0.2)


def test_threads_are_summed_and_close_their_regions(pc, play):
    play("threads")
    assert stacks(pc, "calls") == {"task": 200000, "left open": 20}
    assert stacks(pc, "items") == {"task": 400000}


def test_a_counter_that_one_rank_used_is_zero_on_the_other(pc, play):
    for rank, scenario in enumerate(["nested", "threads"]):
        play(scenario, env={"PMI_RANK": str(rank), "PMI_SIZE": "2", "PROFCONCAT_JOB": "one"})
    report = reports.ask(pc, "top", "--metric=flops", "prof.%d")
    assert report["ranks"] == 2 and "unknown_ranks" not in report
    assert reports.by_name(report["functions"])["kernel"]["mean"] == 1000


def test_a_dump_includes_open_regions(pc, play):
    assert play("dumps", status=-signal.SIGKILL).stdout == "0\n"
    wall = stacks(pc, "wall")
    assert wall["open"] > 0 and wall["open;kernel"] >= 0.1


def test_a_dump_that_fails_says_so(play):
    done = play("dumps", status=-signal.SIGKILL, env={"PROFCONCAT_OUTPUT": "/dev/null/prof"})
    assert done.stdout == "-1\n" and len(done.stderr.splitlines()) == 1


def test_a_forked_child_counts_only_its_own(pc, play, tmp_path):
    play("forks")
    assert [stacks(pc, "items", name)["parent"] for name in files(tmp_path)] == [1, 10]
    assert stacks(pc, "calls") == {"parent": 1}


def test_children_that_fork_before_the_first_call_have_their_own_files(pc, play):
    play("forks_first")
    assert stacks(pc, "items").total() == 31


def test_a_program_that_survives_its_abort_dumps_again(pc, play):
    play("survives_abort")
    assert stacks(pc, "items").total() == 3


@pytest.mark.parametrize(
    "scenario, status", [("exits_at_once", 3), ("aborts", -signal.SIGABRT), ("execs", 0)]
)
def test_an_ending_that_runs_no_exit_handler_leaves_a_dump(pc, play, scenario, status):
    play(scenario, status=status)
    assert stacks(pc, "items").total() == 1


def test_mistakes_are_warnings(pc, play):
    warnings = play("mistakes", env={"PROFCONCAT_EVERY": "often"}).stderr
    assert len(warnings.splitlines()) == 4
    for words in "EVERY=often", "no open region", "'items' was given nan", "'huge' is left out":
        assert words in warnings
    assert stacks(pc, "items").total() == 3 and stacks(pc, "calls") == {"[unnamed]": 1}


def test_endless_names_are_cut_off_and_spoil_nothing(pc, play):
    warnings = play("floods").stderr
    assert "further ones are left out" in warnings and "too many names" in warnings
    assert stacks(pc, "items") == {"outer": 2}
    assert 20000 < reports.ask(pc, "top", "--metric", "calls", "prof.0")["total"] < 40000


def test_the_process_ends_with_its_last_thread(pc, play):
    play("main_leaves")
    assert stacks(pc, "flops") == {"kernel": 1000}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved."""
    folder = tmp_path_factory.mktemp("installed")
    execute(["cmake", "--install", native.BUILD, "--prefix", folder / "first"])
    return (folder / "first").rename(folder / "moved")


def test_pkg_config_and_the_reports_on_counters(pc, prefix, tmp_path):
    [package] = prefix.glob("**/profconcat.pc")
    env = {"PKG_CONFIG_PATH": str(package.parent)}
    flags = execute([tool("pkg-config"), "--cflags", "--libs", "profconcat"], env=env).stdout
    relax = native.compile_into(
        tmp_path / "relax", "mpicc", ROOT / "examples" / "relax.c", *flags.split()
    )
    execute(
        [*mpirun(2), prefix / "bin" / "profconcat", "run", relax, 10], cwd=tmp_path, env=MPI_ENV
    )
    assert stacks(pc, "flops") == {"step;sweep": 20 * 2e5, "step;heat;sweep": 30 * 2e5}
    assert under(stacks(pc, "mpi_bytes"), "exchange") == 20 * 8
    tree = pc("tree", "--metric", "flops", "--metric", "bytes", "prof.%d").stdout
    [heat] = [line for line in tree.splitlines() if line.endswith("heat")]
    assert "6,000,000" in heat and "45.8 MiB" in heat
    flame = pc("flame", "--metric", "flops", "--countname", "flops", "prof.%d").stdout
    assert "heat (6,000,000 flops, 60.00%)" in flame


def test_the_cmake_package_from_cxx(pc, prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(user CXX)\n"
        "find_package(profconcat 0.1 REQUIRED)\nadd_executable(user user.cpp)\n"
        "target_compile_options(user PRIVATE -Wall -Wextra -pedantic -Werror)\n"
        "target_link_libraries(user profconcat::profconcat)\n"
    )
    (tmp_path / "user.cpp").write_text(
        "#include <profconcat.h>\n"
        'int main() { try { PROFCONCAT_REGION("a"); throw 1; } catch (int) {}\n'
        '             PROFCONCAT_REGION("b"); PROFCONCAT_REGION("c"); }\n'
    )
    execute(["cmake", "-S", tmp_path, "-B", tmp_path / "b", f"-DCMAKE_PREFIX_PATH={prefix}"])
    execute(["cmake", "--build", tmp_path / "b"])
    execute([tmp_path / "b" / "user"], cwd=tmp_path)
    assert stacks(pc, "calls") == {"a": 1, "b": 1, "b;c": 1}
