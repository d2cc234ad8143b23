"""Profile Python programs and MPI jobs, and add up what they wrote.

Every name is imported when it is first used, so that importing the package costs nearly nothing.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from profconcat._dataframe import dataframe
    from profconcat._errors import (
        CommandError,
        CommandNotFoundError,
        EngineBusyError,
        EngineMissingError,
        Error,
        PartialResultWarning,
        ProfconcatWarning,
    )
    from profconcat._merge import load, merge
    from profconcat._named_profiles import clear_profiles, get_profiles, profile, profile_ctx
    from profconcat._notebook import show
    from profconcat._profile import Profile
    from profconcat._profiler import Profiler
    from profconcat._regions import Region, region
    from profconcat._tree import Node, Tree, tree
    from profconcat.client import Client

__all__ = [
    "Client",
    "CommandError",
    "CommandNotFoundError",
    "EngineBusyError",
    "EngineMissingError",
    "Error",
    "Node",
    "PartialResultWarning",
    "ProfconcatWarning",
    "Profile",
    "Profiler",
    "Region",
    "Tree",
    "clear_profiles",
    "dataframe",
    "get_profiles",
    "load",
    "merge",
    "profile",
    "profile_ctx",
    "region",
    "show",
    "tree",
]

#: While this is false, blocks, decorators and middleware record nothing and write nothing.
enabled = os.environ.get("PROFCONCAT_ENABLED", "").lower() not in ("0", "false", "no", "off")

_importer = os.getpid()

_HOMES = {
    "_named_profiles": ("clear_profiles", "get_profiles", "profile", "profile_ctx"),
    "_merge": ("load", "merge"),
    "_errors": tuple(name for name in __all__ if name.endswith(("Error", "Warning"))),
    "_dataframe": ("dataframe",),
    "_notebook": ("show",),
    "_profile": ("Profile",),
    "_profiler": ("Profiler",),
    "_regions": ("Region", "region"),
    "_tree": ("Node", "Tree", "tree"),
    "client": ("Client",),
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(__import__(f"{__name__}.{home}", fromlist=names), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
