"""The one build of the sampler, in programs of the other MPI libraries."""

import json
import platform

import native
import pytest
from support import BINARY, DEPS, MPI_ENV, execute, tool


@pytest.fixture(params=["mpich", "openmpi5"])
def profile(request, tmp_path):
    programs = DEPS / request.param / "bin"
    if not programs.exists():
        pytest.skip(f"{request.param} is not installed; see setup/hosts.sh")
    # The wrappers would look for conda's own compilers.
    env = {"OMPI_CC": "cc", "MPICH_CC": "cc", "OMPI_FC": tool("gfortran")}
    if request.param == "mpich":
        env["MPICH_FC"] = tool(f"{DEPS}/gfortran/bin/{platform.machine()}-conda-linux-gnu-gfortran")

    def profile(compiler, source, flags, ranks, *args):
        flags = [*flags, f"-Wl,--allow-shlib-undefined,-rpath,{programs.parent}/lib"]
        program = native.compile_into(tmp_path / "a", programs / compiler, source, *flags, env=env)
        launcher = ["timeout", "-k", "5", "120", programs / "mpiexec", "-n", ranks]
        execute([*launcher, BINARY, "run", program, *args], cwd=tmp_path, env=MPI_ENV)

    return profile


def test_c(pc, profile):
    profile("mpicc", "parallel.c", [], 3, "sizes")
    native.check_sizes(pc)


def test_large_counts(pc, profile):
    profile("mpicc", "parallel.c", [], 2, "large")
    assert native.under(native.stacks(pc, "mpi_bytes"), "MPI_Bcast") == 2 * 5 * 8


def test_fortran_calls_count_once(pc, profile):
    profile("mpif90", "bindings.f90", ["-O0", *native.WITH_REGIONS], 2)
    native.check_fortran_bindings(pc)


def test_mpichs_pmi_port_gives_each_rank_its_number(pc, tmp_path):
    launcher = ["timeout", "-k", "5", "120", tool(f"{DEPS}/mpich/bin/mpiexec"), "-pmi-port"]
    execute([*launcher, "-n", 3, BINARY, "run", "sleep", "0.1"], cwd=tmp_path)
    rows = json.loads(pc("ranks", "--json", "prof.%d").stdout)["rows"]
    assert [row["rank"] for row in rows] == [0, 1, 2] and len({row["job"] for row in rows}) == 1
