"""Runs one engine under the process's writer, and again in each child process."""

from __future__ import annotations

import _thread
import atexit
import os
import sys

from profconcat import _children, _follow, _trace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

is_started = False

_ORIGIN = "PROFCONCAT_ORIGIN"
_TIMED_THREADS = {
    "cprofile": "all" if sys.version_info >= (3, 12) else "main",
    "pyinstrument": "main",
    "vmprof": "all",
}


class _Traced:
    """The default engine, which the writer reads without the GIL."""

    is_pstats = mid_run = True
    timed_threads = "all"

    def __init__(self) -> None:
        self.source = _trace.Tracer()
        self.start, self.stop = self.source.start, self.source.stop
        self.restart_in_child = self.source.clear


class _Other:
    """Any other engine."""

    def __init__(self, name: str) -> None:
        from profconcat import engines

        self._engine = engines.create(name)
        self._thread = 0  # that started it, while it runs
        self._stopping = _thread.RLock()
        self.is_pstats = self._engine.format == "pstats"
        self.mid_run = self._engine.mid_run
        self.timed_threads = _TIMED_THREADS.get(self._engine.name, "")
        _trace.show_mpi4py(_make_stand_in)

    def start(self) -> None:
        self._thread = _thread.get_ident()
        self._engine.start()

    def stop(self) -> None:
        """Another thread does this only as the process dies, and only if no dump comes without."""
        with (
            self._stopping
        ):  # a signal and the exit may race, and the loser must find the dump made
            if self._thread == _thread.get_ident() or (self._thread and not self.mid_run):
                self._thread = 0
                self._engine.stop()

    def source(self) -> bytes:
        return self._engine.dumps()

    def restart_in_child(self) -> None:
        """Where the engine cannot, the child has no dump, and so none with its parent's work."""
        from profconcat import Error, engines

        self._stopping = _thread.RLock()
        try:
            self.stop()
            self._engine = engines.create(self._engine.name)
            self.start()
        except (Error, OSError):
            self._engine, self._thread = engines.create(None), 0


def _make_stand_in(name: str) -> Callable[..., object]:
    """A Python function under the name of one of mpi4py's, for profilers that see no other kind."""

    def stand_in(function: Any, args: Any, keywords: Any) -> object:
        return function(*args, **keywords) if keywords else function(*args)

    code = stand_in.__code__.replace(co_name=name, co_filename="mpi4py/MPI.pyx", co_firstlineno=1)
    if sys.version_info >= (3, 11):
        code = code.replace(co_qualname=name)
    stand_in.__code__ = code
    return stand_in


def start(
    name: str,
    output: str,
    every: float,
    push: str,
    follows: bool,
    parent: str | None = None,
    is_rank: bool = False,
) -> None:
    """With the origin line of its `parent`, this process is a child of that rank, or with `is_rank`
    a rank of that job. `follows` says whether workers that are new interpreters are profiled."""
    global is_started
    is_started = True
    engine = _Traced() if name.lower() == "trace" else _Other(name)
    inherited = os.environ.get(_ORIGIN)
    if parent:
        os.environ[_ORIGIN] = parent
    origin = _trace.start_writer(
        engine.source,
        engine.stop,
        engine.is_pstats,
        os.fsencode(output),
        0 if every > 0 and not engine.mid_run else every,
        os.fsencode(push),
        parent is not None and not is_rank,
        engine.timed_threads,
    )
    if parent and inherited is None:
        del os.environ[_ORIGIN]
    elif parent and inherited is not None:
        os.environ[_ORIGIN] = inherited

    def resume_in_child() -> None:
        engine.restart_in_child()
        _trace.resume_writer()

    def dump_before_exec(program: str | bytes | int, *_: object) -> None:
        if isinstance(program, int) or os.access(program, os.X_OK):  # execvp tries all of PATH
            if not engine.mid_run:
                engine.stop()  # vmprof's timer would outlast the exec, and kill the new program
            _trace.dump_now()

    atexit.register(_trace.finish_writer)  # the first to register is the last to run
    _children.follow_forks(resume_in_child)
    _children.follow_spawns(name, output, every, push, follows, origin)
    if follows:
        _follow.follow(name, output, every, push, origin)
    _trace.listen("sys.excepthook", lambda *_: _trace.dump_now())  # threads may hold up the exit
    _trace.listen("os.exec", dump_before_exec)
    engine.start()
