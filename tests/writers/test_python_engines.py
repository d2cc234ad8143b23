"""The library's engines, alone and in every pair, before and after sys.monitoring."""

import json
import signal

import library
import pytest
import pythons
import support

pytestmark = pytest.mark.statistical

# vmprof sees only the kernel's ticks, and may crash by chance, so its pairs are left to a soak.
ENGINES = ["trace", "cprofile", "pyinstrument", "memray"] + ["vmprof"] * support.SOAK
# Those that do not run inside each outer engine.
REFUSED = {
    "3.11": {
        "trace": ["memray"],
        "cprofile": ["pyinstrument", "memray"],
        "pyinstrument": ["cprofile", "memray"],
        "memray": ["trace", "cprofile", "pyinstrument", "memray"],
        "vmprof": ["vmprof"],
    },
    "3.12": {
        "trace": [],
        "cprofile": [],
        "pyinstrument": ["memray"],
        "memray": ["pyinstrument", "memray"],
        "vmprof": ["vmprof"],
    },
}


def run_engines(folder, *args, **options):
    """vmprof crashes if its signal comes just as Python enters a frame, so it gets a second try."""
    done = library.run(folder, "engines", *args, status=None, **options)
    uses_vmprof = "vmprof" in args or args[0] in ("nest", "beside")
    if uses_vmprof and done.returncode == -signal.SIGSEGV:
        return library.run(folder, "engines", *args, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(params=pythons.to_try("own", "3.12"))
def engines(request, tmp_path):
    """Runs engines.py in the tests' own Python, and in 3.12."""
    if request.param == "own":
        return lambda *args: run_engines(tmp_path, *args)
    packages = support.DEPS / "engines" / "python3.12"
    if not packages.is_dir():
        pytest.skip("the engines are not installed for Python 3.12; see ./bootstrap deps")
    env = {"PYTHONPATH": f"{library.ENV['PYTHONPATH']}:{packages}"}
    python = pythons.interpreter("3.12")
    return lambda *args: run_engines(tmp_path, *args, python=python, env=env)


@pytest.mark.parametrize("engine", sorted({*ENGINES, "vmprof"}))
def test_an_engine_records_its_blocks_in_its_own_format(engines, engine, pc):
    engines("alone", engine)
    format = "pstats" if engine in ("trace", "cprofile") else engine
    assert format in pc("info", "part.0").stdout


@pytest.mark.parametrize("outer", ENGINES)
def test_no_engine_stops_an_outer_one(engines, outer):
    has_monitoring, refused = json.loads(engines("nest", outer).stdout)
    assert refused == REFUSED["3.12" if has_monitoring else "3.11"][outer]


@pytest.mark.parametrize("outer", ENGINES)
def test_no_engine_stops_one_in_another_thread(engines, outer):
    engines("beside", outer)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_fork_inside_a_block_leaves_the_parent_its_profile(engines, engine):
    engines("fork", engine)


@pytest.mark.parametrize("engine", ["cprofile", pytest.param("vmprof", marks=pytest.mark.soak)])
def test_a_fork_beside_another_threads_block_leaves_the_engine_usable(engines, engine):
    engines("fork_beside", engine)


@pytest.mark.parametrize("engine", ["pyinstrument", "memray"])
def test_a_saved_sum_of_blocks_is_a_dump_and_no_earlier_merge(tmp_path, pc, engine):
    library.run(tmp_path, "profiler", "save_one_block_and_two", engine)
    parts = [float(pc("total", f"out/{name}").stdout) for name in ("1", "2")]
    assert min(parts) > 0 and float(pc("total", "out").stdout) == pytest.approx(sum(parts))


@pytest.mark.parametrize("engine", ["memray", pytest.param("vmprof", marks=pytest.mark.soak)])
def test_a_slow_engine_starts_once_for_a_generator(engines, engine):
    engines("generator", engine)


def test_blocks_leave_memray_run_its_stacks(tmp_path, pc):
    library.run(tmp_path, "engines", "nest", "none", flags=["-m", "memray", "run", "-o", "capture"])
    table = json.loads(pc("top", "--json", "-n", "9999", "capture").stdout)
    (row,) = (row for row in table["functions"] if row["name"] == "inside")
    assert row["cumulative"] >= len(ENGINES) << 20


def test_blocks_leave_the_runner_its_whole_profile(tmp_path):
    runner = ["-m", "profconcat", "-o", "prof.%d"]
    library.run(tmp_path, "engines", "nest", "none", flags=runner)
    assert library.calls(tmp_path / "prof.0", "inside") == len(ENGINES)
