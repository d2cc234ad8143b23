"""Whichever call of a dump fails, the program goes on unharmed and its dump is whole or absent."""

import contextlib
import os
import resource
import select
import signal
import subprocess
import sys
from pathlib import Path

import native
import pytest
import pythons
from faults import injector_fixture  # noqa: F401
from native import build_fixture, files, stacks, under  # noqa: F401
from support import BINARY, SANITIZED, execute, tool

STATUS = 7
# A sanitized build's writers are the same, and their dumps take longer to check.
FILE_CALLS = ("write",) if SANITIZED else ("open", "read", "write", "rename", "lookup")
STEP = 149 if SANITIZED else 29
# The same as the scenario dumps_when_asked of regions.c.
SCRIPT = """
import os, threading
from profconcat._trace import dump_now
def counted(): pass
def later(depth): depth and later(depth - 1)
thread = threading.Thread(target=counted)
thread.start(), thread.join(), counted()
while os.write(1, b"ready\\n") and os.read(0, 1):
    later(40), dump_now()
os._exit(7)
"""


class Program:
    """Calls `counted` on two threads, and then enters new code and dumps at each request."""

    def __init__(self, command, folder, env, pc, empty_libdw):
        self.command, self.folder, self.pc = command, folder, pc
        self.env = {**os.environ, **pythons.ENV, **env}
        self.without_libdw = {"LD_LIBRARY_PATH": str(empty_libdw.parent)}

    @contextlib.contextmanager
    def running(self, kind=None):
        """`kind` is the call that will fail. libdw does not survive a failed allocation."""
        env = self.env | self.without_libdw if kind == "allocation" else self.env
        for path in self.folder.glob("*prof.*"):
            path.unlink()
        self.checked = {}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(self.command, cwd=self.folder, env=env, **pipes) as self.process:
            try:
                assert self.is_ready()
                yield
            finally:
                self.process.kill()

    def is_ready(self):
        assert select.select([self.process.stdout], [], [], 60)[0], "the program hangs"
        return self.process.stdout.readline() == b"ready\n"

    def dump(self):
        """False if the program has ended."""
        os.write(self.process.stdin.fileno(), b"d")
        return self.is_ready()

    def end(self):
        """Gives the warnings."""
        output, errors = self.process.communicate(timeout=60)
        assert (self.process.returncode, output) == (STATUS, b""), errors
        warnings = errors.decode().splitlines(keepends=True)
        assert all(w.startswith("profconcat: warning: ") and w[-1] == "\n" for w in warnings), (
            errors
        )
        return [warning for warning in warnings if "without names" not in warning]

    def has_new_dump(self):
        """Checks it too."""
        now = {name: (self.folder / name).read_bytes() for name in files(self.folder)}
        if now == self.checked:
            return False
        assert under(stacks(self.pc, "calls"), "counted") == 2
        self.checked = now
        return True


@pytest.fixture(scope="module")
def empty_libdw(tmp_path_factory):
    path = tmp_path_factory.mktemp("empty") / "libdw.so.1"
    execute([tool("cc"), "-shared", "-x", "c", "-", "-o", path])
    return path


@pytest.fixture(params=["native", "trace"])
def program(request, build, injector, tmp_path, pc, empty_libdw):
    if request.param == "native":
        regions = build("cc", "regions.c", *native.WITH_REGIONS)
        command = [BINARY, "run", "--every=0", regions, "dumps_when_asked"]
    else:
        command = [sys.executable, "-m", "profconcat", "--every=0", "-c", SCRIPT]
    return Program(command, tmp_path, injector.env, pc, empty_libdw)


@pytest.mark.parametrize("lasting", [False, True])
def test_dumps_that_fail_one_after_another_lose_nothing(program, injector, lasting):
    with program.running("allocation"):
        assert program.dump() and program.has_new_dump()
        for kind in (*FILE_CALLS, "allocation"):
            for nth in injector.each_fault(kind, lasting=lasting):
                assert program.dump(), (kind, nth, program.end())
                program.has_new_dump()
        assert any("cannot write its dump" in warning for warning in program.end())
    assert program.has_new_dump()


@pytest.mark.parametrize("step", [STEP, pytest.param(1, marks=pytest.mark.soak)])
def test_a_fault_in_the_first_dump_spares_the_next(program, injector, step):
    """Only the first dump claims the file's name and reads the program's symbols."""
    for kind in (*FILE_CALLS, "unlink", "allocation"):
        for nth in injector.each_fault(kind, step=step if kind == "allocation" else 1):
            injector.disarm()
            with program.running(kind):
                injector.fail(kind, nth)
                assert program.dump(), (kind, nth, program.end())
                injector.disarm()
                is_written = program.has_new_dump()
                assert program.end() or is_written, (kind, nth)
            assert program.has_new_dump(), (kind, nth)


@pytest.mark.parametrize("step", [STEP, pytest.param(1, marks=pytest.mark.soak)])
def test_a_lasting_fault_in_the_final_dump_is_told(program, injector, step):
    for kind in ("write", "allocation"):
        for nth in injector.each_fault(kind, step=step if kind == "allocation" else 1):
            injector.disarm()
            with program.running(kind):
                injector.fail(kind, nth, lasting=True)
                warnings = program.end()
            assert program.has_new_dump() or warnings, (kind, nth)


def test_a_kill_during_a_dump_leaves_a_whole_one(program, injector):
    for nth in injector.each_fault("open"):
        injector.disarm()
        with program.running():
            assert program.dump()
            injector.kill(["open", "write", "rename"], nth)
            assert program.dump() or program.process.wait() == -signal.SIGKILL
        assert program.has_new_dump(), nth


@pytest.mark.parametrize("program", ["native"], indirect=True)
def test_libdw_is_not_called_when_memory_is_short(program):
    with program.running():
        pid = program.process.pid
        size = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * resource.getpagesize()
        resource.prlimit(pid, resource.RLIMIT_AS, (size + (8 << 20),) * 2)
        assert program.dump() and program.has_new_dump()
        assert any("memory is short" in warning for warning in program.end())


def test_the_writers_thread_survives_without_memory(program, injector):
    """A signal's dump is the first thing that this thread does."""
    with program.running("allocation"):
        injector.fail("allocation", 1, lasting=True)
        program.process.terminate()
        assert program.process.wait(60) == -signal.SIGTERM
