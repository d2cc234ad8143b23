"""RHEL 8's toolchain: GCC 8.5 with its libgcc, glibc 2.28, CMake 3.20 and a PCRE2 before 10.34.

Every program is linked to that glibc's own loader, so it also runs on those libraries.
"""

import os
import sys

import other_builds
import pytest
from support import BINARY, DEPS, execute, tool

TRIPLE = "x86_64-conda-linux-gnu"
COMPILER, LIBRARIES, MPI = DEPS / "gcc8", DEPS / "rhel8", DEPS / "mpich"
GLIBC = COMPILER / TRIPLE / "sysroot" / "lib64"
TARGETS = ["profconcat", "python_package", "list-origins", "injector", "weak_locks"]

# The suites, and the words that choose their tests.
SUITES = {
    "merge/test_outputs.py": "not progress and not kill",
    "merge/test_locks.py": "at_once",
    "merge/test_mpi.py": "same_bytes and not 64",
    "formats/test_pcprof.py": "not corpus and not job64",
    "reports/test_filters.py": "utf8 or focus or hide",
    "writers/test_run.py": "cxx or uncaught or deadlock or unloaded",
    "writers/test_run_mpi.py": "counted",
}


def write_compilers(folder):
    """cc and its kin, which link to the old libraries ahead of the system's."""
    folder.mkdir(parents=True, exist_ok=True)
    search = f"{GLIBC}:{COMPILER}/lib:{MPI}/lib"
    link = f"-Wl,--dynamic-linker={GLIBC}/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,{search}"
    for name, program in {"cc": "gcc", "gcc": "gcc", "g++": "g++"}.items():
        compiler = tool(f"{COMPILER}/bin/{TRIPLE}-{program}")
        (folder / name).write_text(f'#!/bin/sh\nexec {compiler} "$@" {link} -ldl\n')
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture(scope="module")
def env():
    programs = write_compilers(BINARY.parent / "platforms" / "rhel8-compilers")
    path = os.pathsep.join([str(programs), str(MPI / "bin"), os.environ["PATH"]])
    env = {"PATH": path, "MPICH_CC": "cc", "PROFCONCAT_MPIRUN": str(MPI / "bin" / "mpiexec")}
    options = {
        "CMAKE_C_COMPILER": programs / "cc",
        "CMAKE_PREFIX_PATH": LIBRARIES,
        "CMAKE_EXE_LINKER_FLAGS": "-Wl,--allow-shlib-undefined",
        "MPI_C_COMPILER": MPI / "bin" / "mpicc",
        "PROFCONCAT_PYTHON": sys.executable,
        "PROFCONCAT_TESTS": "ON",
        "PROFCONCAT_TEST_PYTHONS": "OFF",
    }
    folder = other_builds.build(
        "rhel8", options, *TARGETS, cmake=LIBRARIES / "bin" / "cmake", env=env
    )
    return {**env, "PROFCONCAT": str(folder / "profconcat")}


def test_the_command_runs_on_the_old_libraries(env):
    loaded = execute([env["PROFCONCAT"]], env={"LD_TRACE_LOADED_OBJECTS": "1"}).stdout
    assert f"{GLIBC}/libc.so.6" in loaded and f"{LIBRARIES}/lib/libpcre2-8" in loaded


@pytest.mark.parametrize("suite", SUITES)
def test_the_main_tests_pass(env, suite, tmp_path):
    other_builds.check_suite(suite, SUITES[suite], tmp_path, env)
