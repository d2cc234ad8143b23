"""Builds programs as a user would, runs them under the sampler, and reads their profiles."""

import functools
from collections import Counter

import pytest
import reports
import support

SOURCES = support.ROOT / "tests" / "programs" / "native"
BUILD = support.BINARY.parent
WITH_REGIONS = [
    f"-I{support.ROOT}/writer/native",
    f"-L{BUILD}",
    f"-Wl,-rpath,{BUILD}",
    "-lprofconcat",
]


def compile_into(output, compiler, source, *flags, env=None):
    command = [support.tool(compiler), "-O2", "-g", "-D_GNU_SOURCE", "-pthread", SOURCES / source]
    support.execute([*command, *flags, "-o", output], cwd=output.parent, env=env)
    return output


@pytest.fixture(name="build", scope="module")
def build_fixture(tmp_path_factory):
    """build(compiler, source, *flags) gives the program's path, and compiles it once."""

    @functools.cache
    def build(compiler, source, *flags):
        return compile_into(tmp_path_factory.mktemp("native") / "program", compiler, source, *flags)

    return build


def stacks(pc, metric="time", *inputs):
    """Self values by call path, such as "main;solve"."""
    found = Counter()
    report = reports.ask(pc, "stacks", "-n", "100000", "--metric", metric, *(inputs or ["prof.%d"]))
    for stack in report["stacks"]:
        found[";".join(frame["name"] for frame in stack["frames"])] += stack["self"]
    return found


def under(found, name):
    """The sum of the paths that pass through a function."""
    return sum(value for path, value in found.items() if name in path.split(";"))


def sampled(seconds):
    """Equals the sampled time of so much work. On a busy machine the kernel's tick can miss a
    thread for many periods, so only a soak, for tests marked `statistical`, asks for accuracy."""
    if support.SOAK:
        return pytest.approx(seconds, rel=0.2, abs=0.07)
    return pytest.approx(seconds, abs=0.999 * seconds)


def files(folder):
    return sorted(path.name for path in folder.glob("prof*"))


def check_fortran_bindings(pc):
    """After bindings.f90 has run on two ranks."""

    def by_last_two(metric):
        found = stacks(pc, metric).items()
        return {tuple(path.split(";")[-2:]): value for path, value in found if ";" in path}

    assert by_last_two("calls") == {
        ("bindings", "MPI_Init"): 2,
        ("with_header", "MPI_Allreduce"): 2,
        ("with_module", "MPI_Allreduce"): 2,
        ("with_module", "MPI_Sendrecv"): 2,
        ("with_f08", "MPI_Allreduce"): 2,
        ("with_f08", "MPI_Barrier"): 2,
        ("bindings", "MPI_Finalize"): 2,
    }
    assert by_last_two("mpi_bytes") == {
        ("with_header", "MPI_Allreduce"): 2 * 2 * 8,
        ("with_module", "MPI_Allreduce"): 2 * 4 * 8,
        ("with_module", "MPI_Sendrecv"): 2 * 8,
        ("with_f08", "MPI_Allreduce"): 2 * 8 * 8,
    }
    assert under(stacks(pc, "calls"), "modern") == 2 * 3


def check_sizes(pc):
    """After the scenario `sizes` of parallel.c has run on three ranks."""
    for rank in range(3):
        found = stacks(pc, "mpi_bytes", f"prof.{rank}")
        expected = {
            "MPI_Isend": 5 * 24 * (rank < 2),
            "MPI_Sendrecv": 7 * 4 * (rank < 2),
            "MPI_Bcast": 9,
            "MPI_Gather": 2 * 4,
            "MPI_Scatterv": (rank + 1) * 4,
            "MPI_Allgatherv": (rank + 1) * 8,
            "MPI_Alltoall": 3 * 4 * 4,
            "MPI_Alltoallv": 3 * (rank + 1) * 4,
        }
        assert {name: under(found, name) for name in expected} == expected
        assert found.total() == sum(expected.values())
