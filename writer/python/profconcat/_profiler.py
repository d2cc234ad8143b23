"""A profile that keeps itself in a file."""

from __future__ import annotations

import contextlib
import os
import re
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import profconcat
from profconcat._background import Background
from profconcat._exclude_self import unseen
from profconcat._profile import Profile
from profconcat._trace import call_unseen, expand, is_child_process, store
from profconcat.engines._engine import NO_CALLS

if TYPE_CHECKING:
    from profconcat._merge import Inputs, Location

#: The marker in a sum of pyinstrument's blocks, for which a merge would leave the file out.
_MERGED_SESSION = re.compile(rb'\A\{"profconcat": "[^"]*",\n')
#: For each name that this process has written to, the .pidN that it had to add, or "".
_suffixes: dict[str, str] = {}
os.register_at_fork(after_in_child=_suffixes.clear)
_starts: dict[int, _Span] = {}


class _Span:
    """The time since a profile was last empty. A merge takes the dumps of a process that have one
    start for versions of each other, so no two spans share a start."""

    def __init__(self) -> None:
        self._start_ms = _now_ms()
        self._elapsed_ms = -1

    def next_version(self) -> tuple[int, int]:
        """The start, and a length that is greater each time."""
        while _starts.setdefault(self._start_ms, self) is not self:
            self._start_ms += 1
        self._elapsed_ms = max(_now_ms() - self._start_ms, self._elapsed_ms + 1)
        return self._start_ms, self._elapsed_ms


class _File:
    def __init__(self) -> None:
        self.changes: int | None = None  # the profile's count when it was written; None if running
        self.written = -float("inf")
        self.is_held = False
        self.is_owed = False  # a save was asked for while it was held


class Profiler(Profile):
    """A Profile with a file.

    In `location`, %n is the name, %d the rank, %h the host, %j the job and %p the process id.
    `save` leaves at least `min_interval` seconds between two writes. With `autosave`, a thread
    saves at that interval, and the process saves as it ends.
    """

    def __init__(
        self,
        name: str,
        engine: str | None = "trace",
        *,
        location: Location = "%n.%d.prof",
        min_interval: float = 1.0,
        autosave: float | None = None,
        threads: bool = True,
    ) -> None:
        if autosave is not None and not autosave > 0:
            raise ValueError(f"autosave must be a positive number of seconds, not {autosave}")
        super().__init__(name, engine, threads=threads)
        self.min_interval = min_interval
        self._template = call_unseen(_absolute, location)
        self._span = call_unseen(_Span)
        self._file_lock: object = None
        self._files: dict[str, _File] = {}
        self._saving = threading.RLock()
        self._saver = Background(self._autosave, f"saving {name}", autosave) if autosave else None
        self.path()  # claims the rank, which forks then share

    def _open(self, threads: bool) -> None:
        if profconcat.enabled:
            self._wake()
        super()._open(threads)

    def _close(self) -> None:
        super()._close()
        if not self._runs and self._changes:
            self._wake()

    def _wake(self) -> None:
        if self._saver:
            self._saver.wake()

    def _autosave(self) -> bool:
        if profconcat.enabled:
            self._save(self._name(None), force=False)
        return bool(self._runs)

    def _after_fork(self) -> None:
        super()._after_fork()
        self._files = {}
        self._saving = threading.RLock()
        if self._runs:
            self._wake()

    @unseen
    def path(self, location: Location | None = None) -> str:
        """The file that a template stands for in this process; by default the profiler's own."""
        name = self._name(location)
        return name + _suffixes.get(name, f".pid{os.getpid()}" if self._needs_pid(name) else "")

    @unseen
    def _name(self, location: Location | None) -> str:
        """The path without .pidN."""
        template = self._template if location is None else _absolute(location)
        values = {"%n": str(self.name).replace("%", "%%"), "%p": str(os.getpid())}
        pattern = re.sub("%.", lambda field: values.get(field[0], field[0]), template)
        return expand(os.fsencode(pattern))

    def _needs_pid(self, name: str) -> bool:
        is_child = _is_fork() or is_child_process()
        return (
            is_child and name == self._name(None) and "%p" not in re.findall("%.", self._template)
        )

    @unseen
    def aggregate(self, source: Inputs) -> None:
        """Adds another profile, a cProfile.Profile, a pstats.Stats or a file."""
        from profconcat import _merge

        if self._kind.format != "pstats":
            raise ValueError(f"only trace and cprofile can aggregate, not {self.engine}")
        if profconcat.enabled:
            dump = _merge.without_trailer(_merge.converted(source, "pstats", keep_addresses=True))
            with self._lock:
                self._add(dump)
                self._changes += 1
            self._wake()

    def clear(self) -> None:
        with self._lock:
            super().clear()
            self._span = call_unseen(_Span)
        if self._files:
            self._wake()

    def save(self, force: bool = False, *, location: Location | None = None) -> bool:
        """Writes the file in one step, and says whether it did.

        Without `force` it skips when nothing has changed, and within `min_interval` of a write.
        """
        return profconcat.enabled and self._save_unless_soon(force, location)

    @unseen
    def _save_unless_soon(self, force: bool, location: Location | None) -> bool:
        path = self._name(location)
        with self._saving:
            last = self._files.get(path)
            if not force and last and time.monotonic() - last.written < self.min_interval:
                return False
            return self._save(path, force)

    def _save(self, path: str, force: bool) -> bool:
        with self._saving:
            file = self._files.get(path) or _File()
            changes = None if self._runs else self._changes
            if not force and changes is not None and changes == file.changes:
                return False
            if file.is_held:
                file.is_owed = True
                return False
            if not self._write(path, even_if_empty=path in self._files):
                return False
            file.changes, file.written = changes, time.monotonic()
            self._files[path] = file
            return True

    def _write(self, name: str, even_if_empty: bool) -> bool:
        """What was cleared must not stay in a file, so an empty profile may be written too."""
        span, dump = self._span, self.dumps()
        while span is not self._span:  # another thread has cleared it meanwhile
            span, dump = self._span, self.dumps()
        if dump is None and not even_if_empty:
            return False
        os.makedirs(os.path.dirname(name), exist_ok=True)
        _suffixes[name], lock = store(
            os.fsencode(name),
            _suffixes.get(name),
            _MERGED_SESSION.sub(b"{", dump or NO_CALLS, count=1),
            dump is None or self._kind.format == "pstats",
            self._needs_pid(name),
            _is_fork(),
            *span.next_version(),
        )
        if name == self._name(None):  # there may be any number of other locations
            self._file_lock = lock
        return True

    @contextlib.contextmanager
    def hold(self, *, location: Location | None = None) -> Iterator[str | None]:
        """Saves, and gives the path, or None if nothing was recorded. Saves wait for the block."""
        with contextlib.ExitStack() as release:
            yield call_unseen(self._hold, self._name(location), release)

    def _hold(self, path: str, release: contextlib.ExitStack) -> str | None:
        with self._saving:
            if not (profconcat.enabled and self.parts()):
                return None
            if path in self._files and self._files[path].is_held:
                copy = _aside(path)
                self._write(copy, even_if_empty=True)
                release.callback(_remove, copy)
                return copy
            if not self._save(path, force=True):  # another thread has just cleared it
                return None
            self._files[path].is_held = True
            release.callback(self._release, path)
            return path + _suffixes[path]

    @unseen
    def _release(self, path: str) -> None:
        with self._saving:
            file = self._files.get(path) or _File()
            is_owed, file.is_held, file.is_owed = file.is_owed, False, False
            if is_owed:
                self._save(path, force=True)

    @unseen
    def load(self, *, location: Location | None = None) -> bytes | None:
        """Saves, and gives the file's content, or None if nothing was recorded."""
        with self.hold(location=location) as path:
            if path is None:
                return None
            with open(path, "rb") as file:
                return file.read()


def _now_ms() -> int:
    return time.time_ns() // 1_000_000


def _is_fork() -> bool:
    """The extension may have been loaded only after the fork."""
    return os.getpid() != profconcat._importer


def _absolute(template: Location) -> str:
    """Resolved now, since the program may change its directory."""
    here = "" if os.path.isabs(template) else os.getcwd()  # which may be gone
    return os.path.join(here.replace("%", "%%"), template)


def _aside(path: str) -> str:
    """A new name beside `path` that no pattern catches."""
    return os.path.join(os.path.dirname(path), f".profconcat-{os.urandom(8).hex()}")


@unseen
def _remove(copy: str) -> None:
    _suffixes.pop(copy, None)
    os.unlink(copy)
    folder, name = os.path.split(copy)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(os.path.join(folder, f".{name}.origin"))
