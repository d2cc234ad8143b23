"""Merging and loading, by way of the command."""

from __future__ import annotations

import contextlib
import cProfile
import marshal
import os
import pstats
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol, Union, runtime_checkable

from profconcat import _subprocess
from profconcat.engines._engine import NO_CALLS

TRAILER = b"\n#profconcat/1 "
_MOST_ARGUMENTS = 100


@runtime_checkable
class Dumpable(Protocol):
    def dumps(self) -> bytes | None: ...


Location = Union[str, os.PathLike[str]]
Input = Union[Location, bytes, pstats.Stats, cProfile.Profile, Dumpable]
Inputs = Union[Input, Iterable[Input]]


def literal(path: Location) -> str:
    """The input that stands for this very file, whatever its name has in it."""
    return re.sub(r"[*?[\\]", r"\\\g<0>", literal_output(path))


def literal_output(path: Location) -> str:
    return os.path.join(".", path).replace("%", "%%")


def is_in_memory(inputs: Inputs) -> bool:
    return isinstance(inputs, bytes) or not isinstance(inputs, (os.PathLike, Iterable))


def content(source: object) -> bytes:
    """The dump of a profile that is in memory."""
    if isinstance(source, bytes):
        return source
    if isinstance(source, Dumpable):
        return source.dumps() or NO_CALLS
    if isinstance(source, cProfile.Profile):
        source.snapshot_stats()  # create_stats would stop whichever profiler is running
    elif hasattr(source, "create_stats"):
        source.create_stats()
    stats = getattr(source, "stats", None)
    if not isinstance(stats, dict):
        raise TypeError(f"a {type(source).__name__} is not a path, a pattern or a profile")
    return marshal.dumps(stats)


@contextlib.contextmanager
def _scratch() -> Iterator[Any]:
    """Gives a function that writes a temporary file and returns its path."""
    with contextlib.ExitStack() as stack:
        folders: list[str] = []

        def write(name: str, data: bytes) -> str:
            if not folders:
                folders.append(stack.enter_context(tempfile.TemporaryDirectory("", "profconcat-")))
            path = os.path.join(folders[0], name)
            with open(path, "wb") as file:
                file.write(data)
            return path

        yield write


class OneRank:
    """An input made of several dumps that count as one rank."""

    def __init__(self, dumps: Iterable[bytes], rank: int = 0) -> None:
        self.parts = list(dumps)
        self.rank = rank


@contextlib.contextmanager
def input_words(inputs: Inputs | OneRank) -> Iterator[list[str]]:
    """The command's words for the inputs, which are valid inside the block."""
    with _scratch() as write:
        if isinstance(inputs, OneRank):
            paths = [
                write(f"{inputs.rank}.{index}", part) for index, part in enumerate(inputs.parts)
            ]
            yield [literal(os.path.dirname(paths[0])) + "/%d.*"]
            return
        is_many = isinstance(inputs, Iterable) and not isinstance(inputs, (str, bytes))
        words = []
        for index, source in enumerate(inputs if is_many else [inputs]):  # type: ignore[arg-type]
            if isinstance(source, str):
                words.append("./" + source if source.startswith(("-", "#")) else source)
            elif isinstance(source, os.PathLike):
                words.append(literal(source))
            else:
                words.append(literal(write(f"input.{index}", content(source))))
        if not words:
            raise ValueError("there are no inputs")
        if len(words) > _MOST_ARGUMENTS:  # a command line has a limit, and a list file has none
            fits = re.compile(r"(?!@|https?://)[^\r\n]*\S").fullmatch
            listed = write("list", os.fsencode("\n".join(filter(fits, words))))
            words = ["@" + listed, *(word for word in words if not fits(word))]
        yield words


def run(
    command: str,
    inputs: Inputs | OneRank,
    options: Mapping[str, object],
    settings: Mapping[str, str] | None = None,
) -> tuple[bytes, bool]:
    """Runs a command that reads inputs. Inside a rank it must not start MPI a second time."""
    with input_words(inputs) as words:
        flags = _subprocess.flags({**options, "no_mpi": True, "quiet": True})
        return _subprocess.run([command, *flags, *words], settings)


def converted(inputs: Inputs | OneRank, format: str, **options: object) -> bytes:
    return run("merge", inputs, {**options, "format": format, "output": "-"})[0]


def without_trailer(dump: bytes) -> bytes:
    """A pstats dump that no longer says which ranks it is of."""
    head, found, tail = dump.rpartition(TRAILER)
    return head if found and b"\n" not in tail[:-1] else dump


def output_words(output: Location | Iterable[Location]) -> list[str]:
    outputs = [output] if isinstance(output, (str, os.PathLike)) else list(output)
    if not outputs or "-" in outputs:
        raise ValueError("the output must be one or more files")
    return [name if isinstance(name, str) else literal_output(name) for name in outputs]


def as_stats(dump: bytes) -> pstats.Stats:
    stats: Any = pstats.Stats()
    stats.stats = marshal.loads(dump)
    stats.stats.pop(("__sampled__",), None)  # a marker, not a function
    stats.get_top_level_stats()
    loaded: pstats.Stats = stats
    return loaded


def merge(inputs: Inputs, output: Location | Iterable[Location], **options: object) -> bool:
    """Adds up the inputs, and writes each output in the format of its extension.

    A str is an input as the command takes it, such as "prof.%d"; a Path is that very file; bytes
    and profile objects are dumps. `options` are the command's: strip_dirs=True, append=True.
    Returns False, after a PartialResultWarning, if some input was left out or only partly read.
    """
    return run("merge", inputs, {**options, "output": output_words(output)})[1]


def load(inputs: Inputs, **options: object) -> pstats.Stats:
    """The sum of the inputs, which are those of `merge` and may have any format."""
    return as_stats(converted(inputs, "pstats", **options))
