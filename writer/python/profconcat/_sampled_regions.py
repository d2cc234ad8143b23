"""Hands regions to the sampler, whose regions are one stack for each thread."""

from __future__ import annotations

import _thread
import functools
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from profconcat._regions import _Visit


class _Open(_thread._local):
    def __init__(self) -> None:
        self.visits: list[_Visit] = []


class Sampler:
    """Tasks and generators take turns in one thread, so it shows the regions that changed last."""

    def __init__(self) -> None:
        import ctypes

        library = ctypes.PyDLL(None)
        self._begin, self._end = library.profconcat_begin, library.profconcat_end
        self._count = library.profconcat_count
        self._count.argtypes = (ctypes.c_char_p, ctypes.c_double)
        self._open = _Open()

    def _show(self, wanted: list[_Visit]) -> None:
        shown = self._open.visits
        while shown != wanted[: len(shown)]:
            shown.pop()
            self._end()
        for visit in wanted[len(shown) :]:
            shown.append(visit)
            self._begin(visit.name.encode())
            if visit.was_shown:
                self._count(b"calls", -1)
            visit.was_shown = True

    def enter(self, visit: _Visit) -> None:
        self._show([*visit.outer, visit])

    def leave(self, visit: _Visit) -> None:
        shown = self._open.visits
        is_beneath_others = visit in shown[:-1]
        wanted = shown if is_beneath_others else visit.outer
        self._show([other for other in wanted if other.is_open])

    def count(self, visit: _Visit, name: str, amount: float) -> None:
        before = list(self._open.visits)
        self.enter(visit)
        self._count(name.encode(), amount)
        self._show(before)


@functools.cache
def sampler() -> Sampler | None:
    """None unless the sampler is preloaded. A Python engine beside it keeps the regions."""
    writer = sys.modules.get("profconcat._writer")
    if "PROFCONCAT_RUN_PID" not in os.environ or (writer and writer.is_started):
        return None
    try:
        return Sampler()
    except AttributeError:  # the variable was inherited, but not the library
        return None
