"""Does a job on a thread of its own, and once more when the process ends."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable

from profconcat._errors import Error, warn
from profconcat._exclude_self import unseen
from profconcat._trace import hide_thread


class Background:
    """Runs `job` after each `wake`, at most once in `pause` seconds. The job returns whether it
    should run again unasked. If it fails, that is one warning, and it is tried again.
    In an exit handler that runs after ours no thread is left to wait for, so `wake` runs it."""

    def __init__(self, job: Callable[[], bool], what: str, pause: float) -> None:
        self._job = job
        self._what = what
        self._pause = pause
        self._pid = 0
        self._has_warned = self._is_due = self._has_ended = False

    def wake(self) -> None:
        if self._pid != os.getpid():  # a fork leaves the thread behind
            self._start()
        if self._has_ended and threading.current_thread() is threading.main_thread():
            self._has_ended = False  # an exit handler of the program's runs after ours
            self._end()
        elif not self._is_due:
            self._is_due = True
            self._signal()

    @unseen
    def _signal(self) -> None:
        self._woken.set()

    @unseen
    def _start(self) -> None:
        with _starting.setdefault(os.getpid(), threading.Lock()):
            if self._pid == os.getpid():
                return
            self._busy = threading.RLock()
            self._woken = threading.Event()
            self._is_due = self._has_ended = False
            if not self._pid:
                atexit.register(self._end)
            self._end_with_multiprocessing()
            self._pid = os.getpid()
            try:
                threading.Thread(target=self._serve, name="profconcat", daemon=True).start()
            except RuntimeError as error:
                warn(f"{self._what} must wait until the process ends: {error}")

    def _end_with_multiprocessing(self) -> None:
        """Its children skip atexit, and drop their finalizers just after the fork."""
        if util := sys.modules.get("multiprocessing.util"):
            util.Finalize(None, self._end, exitpriority=0)
            util.register_after_fork(self, lambda _: util.Finalize(None, self._end, exitpriority=0))

    def _serve(self) -> None:
        hide_thread()
        while self._woken.wait():
            time.sleep(self._pause)
            self._woken.clear()
            self._is_due = False
            again, failed = self._attempt()
            if failed:
                time.sleep(1)
            if again or failed:
                self._woken.set()

    def _attempt(self) -> tuple[bool, bool]:
        with self._busy:
            try:
                return not self._has_ended and self._job(), False
            except (Error, OSError, Warning) as error:
                if not self._has_warned:
                    self._has_warned = True
                    print(f"profconcat: warning: {self._what} failed: {error}", file=sys.stderr)
                return False, True

    @unseen
    def run_now(self) -> None:
        """Waits for a run that is under way, and runs the job in this thread."""
        if self._pid == os.getpid():
            self._attempt()

    def _end(self) -> None:
        if self._pid == os.getpid():
            with self._busy:
                self.run_now()
                self._has_ended = True


_starting: dict[int, threading.Lock] = {}
