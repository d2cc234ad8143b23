"""Carries the writer into the processes that a program forks or spawns."""

from __future__ import annotations

import os
import sys

from profconcat import _trace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_FORK_WARNING = r"This process .* is multi-threaded"
# The child may have another interpreter or environment, and must run all the same.
_START_IN_CHILD = """
try:
    from profconcat._writer import start
    start(*settings)
except Exception as error:
    import sys
    print(f"profconcat: warning: a child process runs unprofiled: {error}", file=sys.stderr)
"""


def follow_forks(resume: Callable[[], None]) -> None:
    """Has `resume` called in each forked child that goes on running Python."""

    def resume_unless_subprocess() -> None:
        forker = sys._getframe().f_back  # subprocess runs these hooks if it has a preexec_fn
        if not forker or forker.f_globals.get("__name__") != "subprocess":
            resume()

    os.register_at_fork(after_in_child=resume_unless_subprocess)
    if sys.version_info >= (3, 12):
        os.register_at_fork(before=lambda: _trace.call_unseen(_excuse_own_threads))


def _excuse_own_threads() -> None:
    """Python warns of a fork in a process with threads. Ours survive one, so alone they give no
    cause."""
    import re
    import warnings

    # Not by filterwarnings, after which every warning that was shown once would show again.
    rule = ("ignore", re.compile(_FORK_WARNING), DeprecationWarning, None, 0)
    filters: Any = warnings.filters
    if rule in filters:
        filters.remove(rule)
    if _count_other_threads() == 1:
        filters.insert(0, rule)


def _count_other_threads() -> int:
    count = 0
    try:
        for thread in os.listdir("/proc/self/task"):
            with open(f"/proc/self/task/{thread}/comm", "rb") as name:
                count += not name.read().startswith(b"profconcat")
    except OSError:
        return 0
    return count


def follow_spawns(*settings: object) -> None:
    """Has _writer.start called with `settings` in each process that multiprocessing spawns."""
    _trace.listen("import", _SpawnHook(settings).install_on_import)


class _SpawnHook:
    """Travels with multiprocessing's own settings, and starts the writer by being unpickled."""

    def __init__(self, settings: tuple[object, ...]) -> None:
        self._settings = settings
        self._is_installed = False

    def __reduce__(self) -> tuple[Callable[..., None], tuple[object, ...]]:
        return exec, (_START_IN_CHILD, {"settings": self._settings})

    def install_on_import(self, module: str, *_: object) -> None:
        if self._is_installed or not module.endswith(("popen_spawn_posix", "popen_forkserver")):
            return
        self._is_installed = True
        from multiprocessing import spawn

        prepare = spawn.get_preparation_data
        spawn.get_preparation_data = lambda name: {**prepare(name), "profconcat": self}
