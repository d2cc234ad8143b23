"""Named parts of a program, with counters of its own. `python -m profconcat` writes them."""

from __future__ import annotations

from contextvars import ContextVar

from profconcat._sampled_regions import sampler
from profconcat._trace import Clock, add_to_counter

_NO_CONTROLS = dict.fromkeys(range(ord(" ")), " ")


def _field(name: str) -> str:
    """A name as it can stand in a line of the dump: see proto/pstats/regions.h."""
    if not isinstance(name, str) or not name:
        raise TypeError(f"a region or a counter needs a name, not {name!r}")
    if name.isprintable():
        return name
    return name.translate(_NO_CONTROLS).encode(errors="backslashreplace").decode()


class _Visit:
    """One stay in a region. Its own time runs while none inside it is open; tasks may open many."""

    __slots__ = ("clock", "is_open", "name", "outer", "outer_clock", "path", "was_shown")

    def __init__(self, name: str, outer: list[_Visit]) -> None:
        self.name: str = name
        self.path = "\t".join([*[visit.name for visit in outer], name])
        self.clock: Clock = Clock(f"wall:seconds\t{self.path}")
        self.outer_clock = outer[-1].clock if outer else None
        self.outer = outer
        self.is_open = True
        self.was_shown = False  # to the sampler


# Outermost first. Some may have closed, and in any order: tasks outlive the regions that they
# inherit, and generators take turns.
_visits: ContextVar[list[_Visit]] = ContextVar("profconcat.region")


class Region:
    """A context manager that lies inside whichever region its thread or task has open."""

    def __init__(self, name: str, counters: dict[str, float]) -> None:
        self._name = _field(name)
        self._counters = counters
        self._visit: _Visit | None = None

    def __enter__(self) -> Region:
        if self._visit:
            raise RuntimeError(f"the region {self._name!r} is open; call region() for each use")
        outer = [visit for visit in _visits.get(()) if visit.is_open]
        visit = _Visit(self._name, outer)
        for name, amount in self._counters.items():
            _count(visit, name, amount)
        add_to_counter(f"entries\t{visit.path}", 1)
        if visit.outer_clock:
            visit.outer_clock.pause()
        visit.clock.resume()
        _visits.set([*outer, visit])
        self._visit = visit
        if native := sampler():
            native.enter(visit)
        return self

    def __exit__(self, *_: object) -> None:
        visit, self._visit = self._visit, None
        if visit:
            visit.is_open = False
            visit.clock.pause()
            if visit.outer_clock:
                visit.outer_clock.resume()
            if native := sampler():
                native.leave(visit)

    def count(self, name: str, amount: float = 1) -> None:
        """Adds to a counter. `name` is a metric, and may end in a unit, as in "read:bytes"."""
        if not self._visit:
            raise RuntimeError(f"the region {self._name!r} is not open")
        _count(self._visit, name, amount)


def _count(visit: _Visit, name: str, amount: float) -> None:
    metric = _field(name)
    if metric.rpartition(":")[:2] == ("", ":"):
        raise ValueError(f"the counter {name!r} has a unit but no name")
    unit = ":bytes" if "bytes" in metric and ":" not in metric else ""
    add_to_counter(f"{metric}{unit}\t{visit.path}", amount)
    if native := sampler():
        native.count(visit, metric, amount)


def region(name: str, /, **counters: float) -> Region:
    """`with region("solve", flops=n) as solve:` times a block, and adds to its counters."""
    return Region(name, counters)
