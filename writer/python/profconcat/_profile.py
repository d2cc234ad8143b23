"""A profile that grows while blocks of code run under it."""

from __future__ import annotations

import os
import threading
import weakref
from typing import TYPE_CHECKING, TypeVar

import profconcat
from profconcat import engines
from profconcat._errors import EngineBusyError, Error, warn
from profconcat._exclude_self import unseen
from profconcat._trace import call_unseen
from profconcat.engines._engine import NO_CALLS

if TYPE_CHECKING:
    import pstats
    from collections.abc import Iterable

    from profconcat._merge import Location
    from profconcat._tree import Tree

_Self = TypeVar("_Self", bound="Profile")
_ALL_THREADS = 0
#: The formats that the command can write, so that several dumps can become one.
_SUMMABLE = ("pstats", "pyinstrument")
_MOST_PARTS = 256


class _Run:
    """The time from the first block's start to the last one's end, in one thread or in all."""

    def __init__(self, engine: engines.Engine | None) -> None:
        self.engine = engine  # None if it could not start
        self.thread = threading.get_ident()
        self.depth = 0
        self.is_wanted = True


class Profile:
    """A context manager that records its blocks. They may nest and overlap, in any threads."""

    def __init__(
        self, name: str | None = None, engine: str | None = "trace", *, threads: bool = True
    ) -> None:
        self._kind = call_unseen(engines.find, engine)
        self.name = name
        #: The engine's proper name, whichever alias was given.
        self.engine = None if self._kind is engines.Engine else self._kind.name
        self.threads = threads
        self._lock = threading.RLock()
        self._runs: dict[int, _Run] = {}
        self._resumed = self._kind() if self._kind.resumable else None
        self._parts: list[bytes] = []
        self._most_parts = _MOST_PARTS
        self._changes = 0
        _profiles.add(weakref.ref(self, _profiles.discard))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} engine={self.engine}>"

    def __enter__(self: _Self) -> _Self:
        if profconcat.enabled or self._runs:
            self._open(self.threads)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._runs:
            self._close()

    def _open(self, threads: bool) -> None:
        with self._lock:
            key = threading.get_ident()
            if key not in self._runs and self._kind.sees_all_threads(threads):
                key = _ALL_THREADS
            if key not in self._runs:
                self._runs[key] = _Run(self._start(threads))
            elif self._kind.mixes_up_threads and self._runs[key].thread != threading.get_ident():
                call_unseen(
                    warn, f"{self.engine} miscounts blocks that overlap in threads; use trace"
                )
            self._runs[key].depth += 1

    def _start(self, threads: bool) -> engines.Engine | None:
        if not profconcat.enabled:
            return None
        engine = self._resumed or call_unseen(self._kind)
        engine.threads = threads
        try:
            engine.start() if engine.resumable else call_unseen(engine.start)
        except EngineBusyError as error:
            call_unseen(warn, f"{self.name or 'a block'} is not profiled: {error}")
            return None
        return engine

    def _close(self) -> None:
        with self._lock:
            key = threading.get_ident() if threading.get_ident() in self._runs else _ALL_THREADS
            run = self._runs.get(key)
            if run is None:  # the switch was off when this block began
                return
            run.depth -= 1
            if run.depth:
                return
            del self._runs[key]
            if run.engine:
                self._stop(run.engine, run.is_wanted)
                self._changes += 1

    def _stop(self, engine: engines.Engine, is_wanted: bool) -> None:
        if engine.resumable:
            engine.stop()
            return
        call_unseen(engine.stop)
        if is_wanted:
            self._add(call_unseen(engine.dumps))

    def _add(self, dump: bytes) -> None:
        with self._lock:
            self._parts += _with_calls([dump])
            if len(self._parts) >= self._most_parts and self._kind.format in _SUMMABLE:
                try:
                    self._parts = [self._sum(self._parts)]
                except (Error, OSError):  # whoever asks for the result will get the error
                    self._most_parts *= 2

    @unseen
    def _sum(self, parts: list[bytes]) -> bytes:
        from profconcat import _merge

        format = self._kind.format if self._kind.format in _SUMMABLE else "pcprof"
        dump = _merge.converted(_merge.OneRank(parts), format, keep_addresses=True)
        return _merge.without_trailer(dump) if format == "pstats" else dump

    def _take(self) -> list[bytes]:
        """Hands over the dumps so far, and forgets them."""
        with self._lock:
            parts, self._parts = self._parts, []
            return _with_calls([*parts, self._resumed.take()]) if self._resumed else parts

    def clear(self) -> None:
        """Forgets everything so far. Only `trace` goes on recording the blocks that are open."""
        with self._lock:
            self._take()
            self._changes += 1
            for run in self._runs.values():
                run.is_wanted = False

    @unseen
    def parts(self) -> list[bytes]:
        """The engine's own dumps: with memray and vmprof, one for each outermost block."""
        with self._lock:
            running = [run.engine for run in self._runs.values() if run.is_wanted]
            live = [self._resumed] if self._resumed else running
            return self._parts + _with_calls(e.dumps() for e in live if e and e.mid_run)

    def dumps(self) -> bytes | None:
        """Everything so far as the content of one file, or None if nothing was recorded.

        It has the engine's format, but several blocks of memray or vmprof make a .pcprof file.
        """
        parts = self.parts()
        return self._sum(parts) if len(parts) > 1 else parts[0] if parts else None

    @unseen
    def stats(self, **options: object) -> pstats.Stats:
        """Everything so far, as `profconcat.load` gives it."""
        from profconcat import _merge

        dump = self.dumps() or NO_CALLS
        if self._kind.format == "pstats" and not options:
            return _merge.as_stats(dump)
        return _merge.load(dump, **options)

    @unseen
    def tree(self, **options: object) -> Tree:
        """Everything so far, as `profconcat.tree` gives it."""
        return profconcat.tree(self, **options)

    @unseen
    def write(self, output: Location | Iterable[Location], **options: object) -> None:
        """Writes everything so far in the format of each output's extension."""
        profconcat.merge(self, output, **options)

    def _after_fork(self) -> None:
        """The parent reports what happened before the fork, and the other threads are gone."""
        self._lock = threading.RLock()
        ours = (_ALL_THREADS, threading.get_ident())
        self._runs = {key: run for key, run in self._runs.items() if key in ours}
        self.clear()


def _with_calls(dumps: Iterable[bytes]) -> list[bytes]:
    return [dump for dump in dumps if len(dump) > len(NO_CALLS)]


# Not a WeakSet, whose callback is Python code that would show in profiles.
_profiles: set[weakref.ref[Profile]] = set()


@unseen
def _after_fork() -> None:
    for reference in list(_profiles):
        if profile := reference():
            profile._after_fork()


os.register_at_fork(after_in_child=_after_fork)
