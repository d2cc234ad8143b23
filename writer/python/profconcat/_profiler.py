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
from profconcat._trace import call_unseen, expand, origin
from profconcat.engines._engine import NO_CALLS

if TYPE_CHECKING:
    from profconcat._merge import Inputs, Location

_OF_A_CHILD = b" child=1\n"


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
        self._born = time.monotonic()
        self._files: dict[str, _File] = {}
        self._saving = threading.RLock()
        self._saver = Background(self._autosave, f"saving {name}", autosave) if autosave else None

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
            self._save(self.path(), force=False)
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
        template = self._template if location is None else _absolute(location)
        values = {"%n": str(self.name).replace("%", "%%"), "%p": str(os.getpid())}
        path = expand(re.sub("%.", lambda field: values.get(field[0], field[0]), template))
        is_child = _trailer(0).endswith(_OF_A_CHILD)
        has_own_name = not is_child or location or "%p" in re.findall("%.", template)
        return path if has_own_name else f"{path}.pid{os.getpid()}"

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
        super().clear()
        if self._files:
            self._wake()

    def save(self, force: bool = False, *, location: Location | None = None) -> bool:
        """Writes the file in one step, and says whether it did.

        Without `force` it skips when nothing has changed, and within `min_interval` of a write.
        """
        return profconcat.enabled and self._save_unless_soon(force, location)

    @unseen
    def _save_unless_soon(self, force: bool, location: Location | None) -> bool:
        path = self.path(location)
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
            dump = self.dumps()
            if dump is None and path not in self._files:
                return False
            self._write(path, dump)
            file.changes, file.written = changes, time.monotonic()
            self._files[path] = file
            return True

    def _write(self, path: str, dump: bytes | None) -> None:
        trailer = _trailer(time.monotonic() - self._born)
        if dump is None:  # what was cleared must not stay in the file
            _replace(path, NO_CALLS + trailer)
        else:
            _replace(path, dump + trailer if self._kind.format == "pstats" else dump)

    @contextlib.contextmanager
    def hold(self, *, location: Location | None = None) -> Iterator[str | None]:
        """Saves, and gives the path, or None if nothing was recorded. Saves wait for the block."""
        with contextlib.ExitStack() as release:
            yield call_unseen(self._hold, self.path(location), release)

    def _hold(self, path: str, release: contextlib.ExitStack) -> str | None:
        with self._saving:
            if not (profconcat.enabled and self.parts()):
                return None
            if path in self._files and self._files[path].is_held:
                copy = _aside(path)
                self._write(copy, self.dumps())
                release.callback(os.unlink, copy)
                return copy
            if not self._save(path, force=True):  # another thread has just cleared it
                return None
            self._files[path].is_held = True
            release.callback(self._release, path)
            return path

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


def _trailer(seconds: float) -> bytes:
    """`origin` knows a worker that imported the package itself, but not one forked since."""
    line = origin(seconds, False)
    is_known = os.getpid() == profconcat._importer or line.endswith(_OF_A_CHILD)
    return line if is_known else line[:-1] + _OF_A_CHILD


def _absolute(template: Location) -> str:
    """Resolved now, since the program may change its directory."""
    here = "" if os.path.isabs(template) else os.getcwd()  # which may be gone
    return os.path.join(here.replace("%", "%%"), template)


def _aside(path: str) -> str:
    """A new name beside `path` that no pattern catches."""
    return os.path.join(os.path.dirname(path), f".profconcat-{os.urandom(8).hex()}")


def _replace(path: str, content: bytes) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    aside = _aside(path)
    try:
        with open(aside, "xb") as file:
            file.write(content)
        os.replace(aside, path)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.unlink(aside)
        raise OSError(error.errno, error.strerror, path) from None
