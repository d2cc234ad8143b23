"""cProfile.

Only one can run in a thread, and from Python 3.12 only one in the process. So engines that nest
share it, and each reports how the counters changed between its own start and stop.
"""

from __future__ import annotations

import cProfile
import marshal
import os
import threading
from collections.abc import Iterator
from typing import Any

from profconcat._errors import PACKAGE_FOLDER
from profconcat.engines._engine import HAS_MONITORING, Engine, on_hook, switching

_OWN_BUILT_IN = "<built-in method profconcat._trace."


class _Shared:
    def __init__(self) -> None:
        self.profiler = cProfile.Profile()
        self.users = 0


_running: dict[int, _Shared] = {}


def _forget_other_threads() -> None:
    """A fork has ended them, and new threads will get their ids."""
    for key in _running.keys() - {0, threading.get_ident()}:
        on_hook.pop(_running.pop(key).profiler, None)


os.register_at_fork(after_in_child=_forget_other_threads)


def _counters(entries: list[Any]) -> Iterator[tuple[Any, Any, Any]]:
    """Each function's and each edge's counters, with the callee and the caller or None."""
    for entry in entries:
        yield entry, entry.code, None
        for call in entry.calls or ():
            yield call, call.code, entry.code


def _key(code: Any) -> tuple[str, int, str]:
    """A function's key in pstats. cProfile has the name in place of a built-in function's code."""
    if isinstance(code, str):
        return "~", 0, code
    return code.co_filename, code.co_firstlineno, code.co_name


def _change(before: list[Any], after: list[Any]) -> dict[Any, Any]:
    """What happened between two readings, as the dict of pstats."""
    sums: dict[Any, tuple[int, int, float, float]] = {}
    for sign, entries in ((1, after), (-1, before)):
        for entry, callee, caller in _counters(entries):
            key = _key(callee), caller and _key(caller)
            calls, primitive, own, total = sums.get(key, (0, 0, 0.0, 0.0))
            sums[key] = (
                calls + sign * entry.callcount,
                primitive + sign * (entry.callcount - entry.reccallcount),
                own + sign * entry.inlinetime,
                total + sign * entry.totaltime,
            )
    stats: dict[Any, Any] = {
        callee: (primitive, calls, own, total, {})
        for (callee, caller), (calls, primitive, own, total) in sums.items()
        if calls and not caller
    }
    for (callee, caller), edge in sums.items():
        if edge[0] and callee in stats and caller in stats:
            stats[callee][4][caller] = edge
    return stats


def _drop_own_calls(stats: dict[Any, Any]) -> None:
    """Takes out this package's functions, unless they lead to the program's."""
    own = {key for key in stats if key[0].startswith(PACKAGE_FOLDER) or _OWN_BUILT_IN in key[2]}
    leading = [key for key in stats if key[0] != "~" and key not in own]
    seen = set(leading)
    while leading:
        callers = stats[leading.pop()][4].keys() - seen
        seen |= callers
        leading += callers
    for key in own - seen:
        del stats[key]
    for key in stats.keys() - seen:  # built-in functions, which the program may call as well
        primitive, calls, inline, total, callers = stats.pop(key)
        for edge in map(callers.pop, callers.keys() & (own - seen)):
            calls, primitive = calls - edge[0], primitive - edge[1]
            inline, total = max(inline - edge[2], 0.0), max(total - edge[3], 0.0)
        if calls > 0:
            stats[key] = primitive, calls, inline, total, callers


class CProfile(Engine):
    name = "cprofile"
    mixes_up_threads = HAS_MONITORING

    def __init__(self, threads: bool = True) -> None:
        super().__init__(threads)
        self._before: list[Any] = []
        self._after: list[Any] | None = None

    @classmethod
    def sees_all_threads(cls, asked: bool) -> bool:
        return HAS_MONITORING

    def start(self) -> None:
        self._key = 0 if HAS_MONITORING else threading.get_ident()
        with switching:
            shared = _running.get(self._key) or _Shared()
            self._before, self._after = shared.profiler.getstats(), None
            if not shared.users:
                self._enable(shared.profiler)
            shared.users += 1
            _running[self._key] = shared

    def _enable(self, profiler: cProfile.Profile) -> None:
        if not HAS_MONITORING:
            self._require_free_hook()
            on_hook[profiler] = self.name
        try:
            profiler.enable()
        except ValueError:
            raise self._busy("another user of sys.monitoring's profiler slot") from None

    def stop(self) -> None:
        with switching:
            shared = _running[self._key]
            shared.users -= 1
            if not shared.users:
                shared.profiler.disable()
                del _running[self._key]
                on_hook.pop(shared.profiler, None)
            self._after = shared.profiler.getstats()

    def dumps(self) -> bytes:
        if self._after is None:
            return b""
        stats = _change(self._before, self._after)
        _drop_own_calls(stats)
        return marshal.dumps(stats)


ENGINE = CProfile
