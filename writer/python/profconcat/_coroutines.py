"""Profiles a coroutine or a generator only while it runs, and not what runs in its pauses."""

from __future__ import annotations

import sys
import types
from collections.abc import Awaitable, Generator
from typing import Any, TypeVar

from profconcat._profile import Profile
from profconcat._trace import call_unseen

_T = TypeVar("_T")


class Steps:
    """A context manager for one step: it profiles this thread, or all."""

    def __init__(self, profile: Profile, threads: bool = False) -> None:
        self._profile = profile
        self._threads = threads

    def __enter__(self) -> None:
        self._profile._open(self._threads)

    def __exit__(self, *exception: object) -> None:
        self._profile._close()


class _TaskSteps(Steps):
    """The steps of a coroutine, and until it ends, those of the asyncio tasks that it starts.

    The loop has this object's task factory only during a step, so other tasks never meet it.
    """

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self.has_ended = False
        self._asyncio: Any = sys.modules.get("asyncio")
        self._loop = self._asyncio and self._asyncio._get_running_loop()
        self._entered: list[Any] = []  # an eager task takes its first step inside another's

    def __enter__(self) -> None:
        factory = self._loop and call_unseen(self._loop.get_task_factory)
        self._entered.append((factory, not self.has_ended))
        if not self.has_ended:
            if self._loop:
                call_unseen(self._loop.set_task_factory, _TaskFactory(self, factory))
            super().__enter__()

    def __exit__(self, *exception: object) -> None:
        factory, is_profiled = self._entered.pop()
        if is_profiled:
            super().__exit__()
            if self._loop and isinstance(call_unseen(self._loop.get_task_factory), _TaskFactory):
                call_unseen(self._loop.set_task_factory, factory)


class _TaskFactory:
    def __init__(self, steps: _TaskSteps, factory: Any) -> None:
        self._steps = steps
        self._factory = factory

    def __call__(self, loop: Any, coroutine: Any, **options: Any) -> Any:
        if not self._steps._asyncio.iscoroutine(coroutine):
            raise TypeError(f"a coroutine was expected, got {coroutine!r}")

        async def child() -> Any:
            return await _awaited(coroutine, self._steps)

        wrapped: Any = child()
        wrapped.__qualname__ = getattr(coroutine, "__qualname__", wrapped.__qualname__)
        if self._factory:
            task = self._factory(loop, wrapped, **options)
        else:
            task = self._steps._asyncio.Task(wrapped, loop=loop, **options)
        task.add_done_callback(lambda _: coroutine.close())  # it may be cancelled before it starts
        return task


def stepped(steps: Any, step: Steps) -> Generator[Any, Any, Any]:
    """As `yield from steps`, with each step inside `step`."""
    resume, value = steps.send, None
    while True:
        try:
            with step:
                pause = resume(value)
        except StopIteration as end:
            return end.value
        try:
            resume, value = steps.send, (yield pause)
        except GeneratorExit:
            with step:
                steps.close()
            raise
        except BaseException as error:
            resume, value = steps.throw, error


@types.coroutine
def _awaited(awaitable: Any, step: Steps) -> Generator[Any, Any, Any]:
    steps = awaitable if hasattr(awaitable, "send") else awaitable.__await__()
    return (yield from stepped(steps, step))


async def profiled(profile: Profile, awaitable: Awaitable[_T], threads: bool) -> _T:
    """Awaits under the profile. Only an engine that resumes can leave out the pauses."""
    if threads or not profile._kind.resumable:
        with Steps(profile, threads):
            return await awaitable
    steps = _TaskSteps(profile)
    try:
        result: _T = await _awaited(awaitable, steps)
        return result
    finally:
        steps.has_ended = True
