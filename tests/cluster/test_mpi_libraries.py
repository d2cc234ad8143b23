"""The same source with each MPI library. The other suites have used the system's already."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from installations import CMAKE_OPTIONS, cached_build_env, copy_source
from support import BINARY, DEPS, MPI_ENV, MPIRUN, ROOT, execute

LIBRARIES = {"openmpi5": "Open MPI v5", "mpich": "MPICH"}

# The libraries' mpicc would look for conda's own compiler.
COMPILERS = {"OMPI_CC": "cc", "MPICH_CC": "cc"}

TARGETS = ["profconcat", "python_package", "injector", "mpi_idle", "large_message"]

# The suites, and the words that choose their tests of MPI.
SUITES = {
    "merge/test_mpi.py": "not 64",
    "daemon/test_daemon_live.py": "launcher or stopped or nodes or batch_merge or could_not",
    "writers/test_run_mpi.py": "counted or jumps or plugin or abort or usage",
    "cluster/test_hosts.py": "each_file_counts_once",
}


@dataclass
class Build:
    command: Path
    launcher: str


@pytest.fixture(scope="module")
def build(request, tmp_path_factory):
    if request.param == "system":
        return Build(BINARY, MPIRUN)
    programs = DEPS / request.param / "bin"
    if not programs.exists():
        pytest.skip(f"{request.param} is not installed; see setup/hosts.sh")
    source = copy_source(tmp_path_factory.mktemp(request.param))
    folder, env = source / "build", {**COMPILERS, **cached_build_env(source)}
    options = {
        "MPI_C_COMPILER": programs / "mpicc",
        "MPIEXEC_EXECUTABLE": programs / "mpiexec",
        "PROFCONCAT_TEST_PYTHONS": "OFF",
        "PROFCONCAT_PYTHON": sys.executable,
        **{f"PROFCONCAT_{name}": "ON" for name in ["TESTS", "CLUSTER_TESTS"]},
    }
    definitions = [f"-D{name}={value}" for name, value in options.items()]
    execute(["cmake", "-S", source, "-B", folder, *definitions, *CMAKE_OPTIONS], env=env)
    words = ["--parallel", os.cpu_count(), "--target", *TARGETS]
    execute(["cmake", "--build", folder, *words], env=env, timeout=900)
    assert LIBRARIES[request.param] in execute([folder / "profconcat", "--version"]).stdout
    return Build(folder / "profconcat", str(programs / "mpiexec"))


@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("build", LIBRARIES, indirect=True)
def test_the_mpi_tests_pass(build, suite, tmp_path):
    programs = Path(build.launcher).parent
    env = {
        **COMPILERS,
        "PROFCONCAT": str(build.command),
        "PROFCONCAT_MPIRUN": build.launcher,
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        **dict.fromkeys(["MPI4PY_LIBMPI", "LD_RUN_PATH"], str(programs.with_name("lib"))),
        "OMPI_MCA_btl": "self,sm",  # Open MPI 5 complains of a machine's unusable interfaces
    }
    words = ["-q", f"--basetemp={tmp_path}/t", "-k", SUITES[suite], ROOT / "tests" / suite]
    done = execute(
        [sys.executable, "-B", "-m", "pytest", *words], env=env, status=None, timeout=900
    )
    assert done.returncode == 0 and re.search(r"\d+ passed", done.stdout), done.stdout


@pytest.mark.parametrize("build", ["system", *LIBRARIES], indirect=True)
def test_a_message_of_more_than_2_gib_arrives(build):
    program = build.command.with_name("tests") / "cluster" / "large_message"
    done = execute(["timeout", "-k", "5", "240", build.launcher, "-n", "2", program], env=MPI_ENV)
    size = 2**31 + 8 * 12345
    assert done.stdout.split() == ["reduction", str(size), "channel", str(size)]
