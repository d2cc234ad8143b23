"""Profiles that are collected under a name."""

from __future__ import annotations

import functools
import inspect
import re
import types
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, Union, cast

import profconcat
from profconcat import _coroutines
from profconcat._exclude_self import unseen
from profconcat._profile import Profile

_Function = TypeVar("_Function", bound=Callable[..., Any])
Patterns = Union[str, re.Pattern[str], Iterable[Union[str, re.Pattern[str]]], None]

_named: dict[tuple[str, str | None], Profile] = {}


def _under(name: str, engine: str | None) -> Profile:
    if known := _named.get((name, engine)):
        return known
    new = Profile(name, engine)
    return _named.setdefault((name, new.engine), new)


class _Block(_coroutines.Steps):
    def __enter__(self) -> Profile:  # type: ignore[override]
        super().__enter__()
        return self._profile


def profile_ctx(
    name: str | None = None, engine: str | None = "trace", *, threads: bool = True
) -> AbstractContextManager[Profile]:
    """Profiles a block, and gives its Profile: a new one, or the one collected under `name`."""
    return _Block(Profile(None, engine) if name is None else _under(name, engine), threads)


def profile(
    name: str, engine: str | None = "trace", *, threads: bool | None = None
) -> Callable[[_Function], _Function]:
    """Decorates a function, so that its calls are collected under `name`.

    By default a plain function is profiled with all threads, an async function with the tasks
    that it starts, and a generator by itself.
    """
    if not isinstance(name, str):
        raise TypeError('@profile needs a name, as in @profile("solve")')
    collected = _under(name, engine)

    @unseen
    def decorate(function: _Function) -> _Function:
        if isinstance(function, (staticmethod, classmethod)):
            return cast(_Function, type(function)(decorate(function.__func__)))
        if inspect.isasyncgenfunction(function):
            raise TypeError("@profile cannot wrap an async generator; decorate what consumes it")
        if collected.engine is None:
            return function
        wrap = _plain
        if inspect.iscoroutinefunction(function):
            wrap = _asynchronous
        elif inspect.isgeneratorfunction(function):
            wrap = _generator
        return cast(_Function, functools.wraps(function)(wrap(function, collected, threads)))

    return decorate


def _plain(function: Callable[..., Any], collected: Profile, threads: bool | None) -> Any:
    block = _coroutines.Steps(collected, threads is not False)

    def profiled(*args: Any, **kwargs: Any) -> Any:
        if not profconcat.enabled:
            return function(*args, **kwargs)
        with block:
            return function(*args, **kwargs)

    return profiled


def _asynchronous(function: Callable[..., Any], collected: Profile, threads: bool | None) -> Any:
    async def profiled(*args: Any, **kwargs: Any) -> Any:
        if not profconcat.enabled:
            return await function(*args, **kwargs)
        return await _coroutines.profiled(collected, function(*args, **kwargs), bool(threads))

    return profiled


def _generator(function: Callable[..., Any], collected: Profile, threads: bool | None) -> Any:
    step = _coroutines.Steps(collected, bool(threads))

    def profiled(*args: Any, **kwargs: Any) -> Any:
        steps = function(*args, **kwargs)
        if not profconcat.enabled:
            return (yield from steps)
        if not collected._kind.starts_slowly:
            return (yield from _coroutines.stepped(steps, step))
        with step:
            return (yield from steps)

    code = getattr(function, "__code__", None)
    is_awaitable = code and code.co_flags & inspect.CO_ITERABLE_COROUTINE
    return types.coroutine(profiled) if is_awaitable else profiled


def _listed(patterns: Patterns) -> list[str | re.Pattern[str]]:
    return [patterns] if isinstance(patterns, (str, re.Pattern)) else list(patterns or ())


def _matches(patterns: list[str | re.Pattern[str]], name: str) -> bool:
    return any(re.match(pattern, name) for pattern in patterns)


@unseen
def get_profiles(
    allow: Patterns = None, deny: Patterns = None
) -> dict[tuple[str, str | None], Profile]:
    """The named profiles that hold something, by (name, engine).

    `allow` and `deny` are each one or more patterns for `re.match` on the name; `deny` wins.
    """
    allowed, denied = _listed(allow), _listed(deny)
    return {
        (name, engine): collected
        for (name, engine), collected in _named.copy().items()
        if (allow is None or _matches(allowed, name)) and not _matches(denied, name)
        if collected.parts()
    }


def clear_profiles(allow: Patterns = None, deny: Patterns = None) -> None:
    """Empties the profiles that `get_profiles` would give."""
    for collected in get_profiles(allow, deny).values():
        collected.clear()
