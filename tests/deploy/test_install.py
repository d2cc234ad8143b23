"""The plain CMake build with only the required libraries, and the Spack recipe that asks for it."""

import os
import re
import shutil
from types import SimpleNamespace

import dumps
import recipe
from support import DEPS, MPI_ENV, ROOT, execute, mpirun

OPTIONAL = {
    name: SimpleNamespace(header=header, library=library, loss=loss)
    for name, header, library, loss in re.findall(
        r'^profconcat_optional\((\S+) (\S+) (\S+)\s+"(.*)"',
        (ROOT / "cmake" / "Dependencies.cmake").read_text(),
        re.M,
    )
}
OPTIONAL["mpi"] = SimpleNamespace(header="mpi.h", library="mpi", loss="not under mpirun")


def test_the_recipe_has_a_variant_for_each_optional_part():
    package, variants = recipe.load()
    assert sorted(variants) == sorted([*OPTIONAL, "python"])
    assert package.git == ROOT.as_uri()
    assert package([f"+{name}" for name in variants]).cmake_args() == [
        "-DPROFCONCAT_WITHOUT:STRING=",
        "-DCMAKE_DISABLE_FIND_PACKAGE_Python3:BOOL=OFF",
    ]


def without_interpreters(folder):
    """An environment in which Python and Node fail."""
    folder.mkdir()
    for name in ("python", "python3", "node"):
        (folder / name).symlink_to(shutil.which("false"))
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


def test_a_minimal_build_installs_and_merges(tmp_path):
    build, prefix = tmp_path / "build", tmp_path / "prefix"
    package, variants = recipe.load()
    options = package([f"~{name}" for name in variants]).cmake_args()
    options += ["-Dsupcxx_LIBRARY=OFF", "-DCMAKE_BUILD_TYPE=None"]  # unoptimised builds faster
    env = without_interpreters(tmp_path / "absent")
    configured = execute(
        ["cmake", "-G", "Unix Makefiles", "-S", ROOT, "-B", build, *options], env=env
    )
    warnings = " ".join(configured.stderr.split())
    for loss in ["no Python package", *(part.loss for part in OPTIONAL.values())]:
        assert loss in warnings
    execute(["cmake", "--build", build, "--parallel", os.cpu_count()], env=env, timeout=900)
    execute(["cmake", "--install", build, "--prefix", prefix], env=env)

    # The libraries are on this machine, so show that the compiler and the linker did without.
    records = [*build.rglob("*.o.d"), *build.rglob("link.txt")]
    used = {word for record in records for word in record.read_text().split() if word[0] == "/"}
    own = {word for word in used if word.startswith(f"{ROOT}/") and not word.startswith(f"{DEPS}/")}
    outside = " ".join(used - own)
    assert "/zlib.h" in outside and "/libz." in outside
    for part in OPTIONAL.values():
        assert f"/{part.header}" not in outside and f"/lib{part.library}." not in outside
    shutil.rmtree(build)

    command = prefix / "bin" / "profconcat"
    paths = dumps.write_job(tmp_path, 3)
    done = execute([*mpirun(2), command, "prof.%d", "out"], cwd=tmp_path, env=MPI_ENV, status=1)
    assert done.stderr.count("built without MPI") == 1 and not (tmp_path / "out").exists()
    execute([command, "prof.%d", "out"], cwd=tmp_path)
    dumps.assert_merged(tmp_path / "out", paths)
    execute([command, "--focus", "func[0-9]+$", "prof.%d", "out"], cwd=tmp_path)
    (tmp_path / "packed").write_bytes(b"\x28\xb5\x2f\xfd")
    assert "without the zstd" in execute([command, "packed", "x"], cwd=tmp_path, status=1).stderr
    assert "microhttpd" in execute([command, "serve"], env={"HOME": str(tmp_path)}, status=1).stderr
    assert (prefix / "share/man/man1/profconcat-serve.1").exists()
