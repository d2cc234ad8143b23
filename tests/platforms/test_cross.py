"""Cross builds for other processors, under qemu-user."""

import functools
from dataclasses import dataclass
from pathlib import Path

import dumps
import native
import other_builds
import pytest
from support import DEPS, execute, tool

# For each processor: its compiler's prefix, and the flags that its distributions build with.
PROCESSORS = {
    "aarch64": ("aarch64-linux-gnu", ["-mbranch-protection=standard"]),
    "ppc64le": ("powerpc64le-linux-gnu", []),
}


@dataclass
class Target:
    triple: str
    flags: list
    root: Path
    qemu: list
    folder: Path

    def run(self, *args, cwd):
        env = {"UCX_TLS": "self", "HWLOC_COMPONENTS": "-pci"}  # or MPICH probes this machine
        return execute([*self.qemu, self.folder / "profconcat", *args], cwd=cwd, env=env)

    def compile(self, source, folder, *flags):
        flags = [f"--sysroot={self.root}", *self.flags, *flags]
        return native.compile_into(folder / "program", f"{self.triple}-gcc", source, *flags)


@pytest.fixture(scope="module", params=PROCESSORS)
def target(request):
    name = request.param
    (triple, flags), root = PROCESSORS[name], DEPS / name
    options = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": name,
        "CMAKE_SYSROOT": root,
        "CMAKE_C_COMPILER": tool(f"{triple}-gcc"),
        "CMAKE_C_FLAGS": " ".join(flags),
        "CMAKE_FIND_ROOT_PATH_MODE_INCLUDE": "ONLY",
        "CMAKE_FIND_ROOT_PATH_MODE_LIBRARY": "ONLY",
        "CMAKE_DISABLE_FIND_PACKAGE_Python3": "ON",
        "PROFCONCAT_WITHOUT": "mpi;libdeflate",
    }
    folder = other_builds.build(name, options, "profconcat")
    return Target(triple, flags, root, [tool(f"qemu-{name}"), "-L", root], folder)


def test_a_merge_gives_the_same_bytes(target, pc, tmp_path):
    dumps.write_job(tmp_path, 20)
    for suffix in ("prof", "pcprof", "folded"):
        pc("prof.%d", "-o", f"here.{suffix}")
        target.run("prof.%d", "-o", f"there.{suffix}", cwd=tmp_path)
        here, there = (tmp_path / f"{place}.{suffix}" for place in ("here", "there"))
        assert here.read_bytes() == there.read_bytes()


@pytest.mark.parametrize("report", ["top", "tree", "imbalance"])
def test_a_report_is_the_same(target, pc, tmp_path, report):
    dumps.write_job(tmp_path, 20)
    there = target.run(report, "--json", "prof.%d", cwd=tmp_path)
    assert there.stdout == pc(report, "--json", "prof.%d").stdout


@pytest.fixture
def profile(target, tmp_path):
    """The kernel cannot start the program by itself, so `run` starts a second qemu."""
    return functools.partial(target.run, "run", "--", *target.qemu, cwd=tmp_path)


def test_mpi_calls_count_once_under_their_callers(target, profile, pc, tmp_path):
    headers = f"-I{target.root}/usr/include/{target.triple}/mpich"
    libraries = ["-l:libmpichfort.so.12", "-l:libmpich.so.12", "-Wl,--allow-shlib-undefined"]
    profile(target.compile("two_callers.c", tmp_path, headers, *libraries))
    found = native.stacks(pc, "calls")
    assert {path: calls for path, calls in found.items() if path.endswith("MPI_Barrier")} == {
        "main;first;exchange;MPI_Barrier": 100,
        "main;second;exchange;MPI_Barrier": 100,
        "main;in_fortran;MPI_Barrier": 100,
    }


def test_samples_have_whole_stacks(target, profile, pc, tmp_path):
    profile(target.compile("serial.c", tmp_path), "work")
    found = native.stacks(pc)
    assert found["main;work;heavy"] > 0
    assert all(path.startswith("main;work;heavy") for path in found if "heavy" in path)
    assert found["in_pthread"] > 0


def test_assembly_without_tables_has_its_callers(target, profile, pc, tmp_path):
    profile(target.compile("stacks.c", tmp_path), "no_tables")
    paths = {path for path in native.stacks(pc) if path.endswith("kernel")}
    assert paths and paths <= {"main;no_tables;directly;kernel", "main;no_tables;by_pointer;kernel"}
