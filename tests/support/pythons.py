"""Runs programs with the built Python package, on each interpreter that it was built for."""

import marshal
import subprocess
import sys
import textwrap

import pytest
import support

ENV = {"PYTHONPATH": str(support.BINARY.parent / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
VERSIONS = ("3.9", "3.10", "3.11", "3.12", "3.13")
NEWEST = ("3.14t", "3.15")


def to_try(*versions):
    """The sanitizers check only the command, not what runs inside Python. So a sanitized build
    needs just one of the versions."""
    return versions[-1:] if support.SANITIZED else versions


LONG_RUN = ("3.14", *NEWEST)  # for ./bootstrap platforms pythons


def interpreter(version):
    path = support.DEPS / "pythons" / f"python{version}"
    return path if path.exists() else pytest.skip(f"no Python {version}; see ./bootstrap deps")


class Python:
    """An interpreter, at work in one folder."""

    def __init__(self, folder, path=sys.executable):
        self.folder, self.path = folder, path

    def write(self, source, name="app.py"):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(source))

    def run(self, *words, env=None, **options):
        # A free-threaded Python would warn that the tracer turns the GIL on.
        gil = {"PYTHON_GIL": "1"} if str(self.path).endswith("t") else {}
        env = {**ENV, **gil, **(env or {})}
        return support.execute([self.path, *words], cwd=self.folder, env=env, **options)

    def profile(self, source, *options, **settings):
        """Runs a program under `python -m profconcat`."""
        self.write(source)
        return self.run("-m", "profconcat", *options, "app.py", **settings)

    def stats(self, name="prof.0"):
        return read_stats(self.folder / name)


@pytest.fixture(
    name="each_python",
    params=[
        *to_try(*VERSIONS),
        *(pytest.param(version, marks=pytest.mark.soak) for version in LONG_RUN),
    ],
)
def each_python_fixture(request, tmp_path):
    return Python(tmp_path, interpreter(request.param))


@pytest.fixture(name="newest_python", params=to_try(*NEWEST))
def newest_python_fixture(request, tmp_path):
    return Python(tmp_path, interpreter(request.param))


@pytest.fixture(name="python")
def python_fixture(tmp_path):
    """The interpreter of the tests, which has mpi4py and every engine."""
    return Python(tmp_path)


class Row:
    def __init__(self, primitive, calls, own, cumulative, callers):
        self.primitive, self.calls, self.own, self.cumulative = primitive, calls, own, cumulative
        self.callers = {key[2]: edge for key, edge in callers.items()}


def read_stats(path):
    """The rows of a pstats dump by function name; empty while there is no file."""
    stats = marshal.loads(path.read_bytes()) if path.exists() else {}
    return {key[2]: Row(*row) for key, row in stats.items()}


def end(process):
    """Ends a process of the test's own, if it still runs."""
    process.terminate()
    try:
        process.wait(20)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
