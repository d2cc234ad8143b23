"""The profilers that profconcat can drive, behind one interface."""

from __future__ import annotations

import functools
import importlib

from profconcat._errors import EngineMissingError
from profconcat.engines._engine import Engine

__all__ = ["NAMES", "Engine", "check_name", "create", "find"]

NAMES = ("trace", "cprofile", "pyinstrument", "memray", "vmprof")
_ALIASES = {"snakeviz": "cprofile"}


def check_name(name: str | None, other_choices: str) -> str:
    """Returns the name's usual spelling. The error lists NAMES and then `other_choices`."""
    spelled = str(name).lower()
    spelled = _ALIASES.get(spelled, spelled)
    if spelled not in (*NAMES, "sample", "none"):
        choices = ", ".join([*NAMES, other_choices])
        raise ValueError(f"there is no engine {name!r}; choose from {choices}")
    return spelled


@functools.cache  # an import takes a lock, which a forked child may find held for ever
def find(name: str | None) -> type[Engine]:
    """The class of the engine with that name. None and "none" give one that does nothing."""
    spelled = check_name(name, "None")
    if spelled == "none":
        return Engine
    if spelled == "sample":
        raise ValueError(
            "the sample engine profiles a whole program: python -m profconcat --engine sample"
        )
    try:
        engine: type[Engine] = importlib.import_module(f"{__name__}._{spelled}").ENGINE
    except ImportError as error:
        remedy = f"install it with `pip install {spelled}`"
        if spelled in ("trace", "cprofile"):
            remedy = "install profconcat for CPython with `pip install .` in its source tree"
        raise EngineMissingError(f"the engine {spelled} is missing ({error}); {remedy}") from error
    return engine


def create(name: str | None, threads: bool = True) -> Engine:
    """A new engine. `threads` asks for all threads, where the engine has that choice."""
    return find(name)(threads)
