"""Keeps the package's own work out of the profiles that it makes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from profconcat._trace import call_unseen

_Function = TypeVar("_Function", bound=Callable[..., Any])


def unseen(function: _Function) -> _Function:
    """Decorates a function that uses the standard library, which a profiler would record."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return call_unseen(lambda: function(*args, **kwargs))

    return cast(_Function, call)
