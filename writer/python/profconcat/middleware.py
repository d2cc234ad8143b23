"""WSGI, ASGI and Django middleware that adds the profiles of chosen requests to one file."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any

import profconcat
from profconcat import _command_path, _merge
from profconcat._background import Background
from profconcat._coroutines import Steps, profiled
from profconcat._exclude_self import unseen
from profconcat._profile import Profile
from profconcat._trace import call_unseen

__all__ = ["ASGIMiddleware", "DjangoMiddleware", "WSGIMiddleware"]


class _Appender(Profile):
    """A process's requests that are not in the file yet. The command appends them under a lock."""

    def __init__(self, output: _merge.Location, engine: str | None, strip_dirs: bool) -> None:
        super().__init__("a request", engine)
        self._output = os.path.abspath(output)
        self._strip_dirs = strip_dirs

    def append(self) -> bool:
        parts = self._take()
        if not parts:
            return False
        options = {"output": _merge.literal_output(self._output), "strip_dirs": self._strip_dirs}
        try:
            os.makedirs(os.path.dirname(self._output), exist_ok=True)
            _merge.run("merge", _merge.OneRank(parts), {**options, "append": True})
        except (profconcat.Error, OSError):
            for part in parts:
                self._add(part)
            raise
        return False


class _Middleware:
    def __init__(
        self,
        app: Callable[..., Any],
        output: _merge.Location = "requests.prof",
        match: str | re.Pattern[str] = "",
        *,
        engine: str | None = "trace",
        strip_dirs: bool = False,
        threads: bool = False,
        every: float = 0.0,
    ) -> None:
        self.app = app
        self._pattern = re.compile(match)
        self._threads = threads
        self._profile = _Appender(output, engine, strip_dirs)
        self._background = Background(self._profile.append, f"appending to {output}", every)
        if profconcat.enabled and self._profile.engine:
            _command_path.find()  # fail at start, not after the first request

    def _wants(self, name: str) -> bool:
        return bool(self._profile.engine and self._pattern.search(name))

    def flush(self) -> None:
        """Returns when this process's finished requests are in the file."""
        self._background.run_now()


class _Body:
    """A response that the application may still be making while the server reads it."""

    def __init__(self, chunks: Iterable[bytes], step: Steps, done: Callable[[], None]) -> None:
        self._chunks = chunks
        self._step = step
        self._done = done

    def __iter__(self) -> Iterator[bytes]:
        with self._step:
            chunks = iter(self._chunks)
        while True:
            with self._step:
                chunk = next(chunks, None)
            if chunk is None:
                return
            yield chunk

    def close(self) -> None:
        try:
            if hasattr(self._chunks, "close"):
                with self._step:
                    self._chunks.close()
        finally:
            self._done()


class WSGIMiddleware(_Middleware):
    """Profiles the requests in whose path `match` is found."""

    def __call__(
        self, environ: dict[str, Any], start_response: Callable[..., Any]
    ) -> Iterable[bytes]:
        app: Callable[..., Iterable[bytes]] = self.app
        if not (profconcat.enabled and self._wants(_path_of(environ))):
            return app(environ, start_response)
        step = Steps(self._profile, self._threads)
        try:
            with step:
                body = app(environ, start_response)
        finally:
            self._background.wake()
        # Servers know these two by their type, for Content-Length and sendfile.
        if type(body) in (list, tuple, environ.get("wsgi.file_wrapper")):
            return body
        return _Body(body, step, self._background.wake)


def _path_of(environ: dict[str, Any]) -> str:
    path: str = environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", "")
    return path.encode("latin-1", "replace").decode(errors="replace")


class ASGIMiddleware(_Middleware):
    """Profiles the HTTP requests and WebSockets in whose path `match` is found."""

    async def __call__(
        self,
        scope: Any,
        receive: Callable[[], Awaitable[Any]],
        send: Callable[[Any], Awaitable[None]],
    ) -> None:
        if scope["type"] == "lifespan":

            async def receive_and_flush() -> Any:
                message = await receive()
                if message["type"] == "lifespan.shutdown":
                    self.flush()  # servers may then end by a signal, with no exit handlers
                return message

            await self.app(scope, receive_and_flush, send)
        elif profconcat.enabled and self._wants(scope.get("path", "")):
            try:
                await profiled(self._profile, self.app(scope, receive, send), self._threads)
            finally:
                self._background.wake()
        else:
            await self.app(scope, receive, send)


class DjangoMiddleware(_Middleware):
    """Profiles the views in whose dotted name `match` is found.

    It goes last in MIDDLEWARE, and the setting PROFCONCAT is a dict of its arguments.
    """

    sync_capable = async_capable = True

    def __init__(self, get_response: Callable[..., Any]) -> None:
        from asgiref import sync
        from django.conf import settings  # type: ignore[import-untyped]

        super().__init__(get_response, **getattr(settings, "PROFCONCAT", {}))
        self._sync = sync
        self._is_async = sync.iscoroutinefunction(get_response)
        if self._is_async:
            sync.markcoroutinefunction(self)

    @unseen
    def _wanted_view(self, request: Any) -> Any:
        from django.urls import Resolver404, resolve  # type: ignore[import-untyped]

        try:
            view = resolve(request.path_info, getattr(request, "urlconf", None)).func
        except Resolver404:
            return None
        named = getattr(view, "view_class", view)
        while isinstance(named, functools.partial):
            named = named.func
        named = named if hasattr(named, "__name__") else type(named)
        return view if self._wants(f"{named.__module__}.{named.__name__}") else None

    def __call__(self, request: Any) -> Any:
        view = profconcat.enabled and self._wanted_view(request)
        if not view:
            return self.app(request)
        is_async_view = call_unseen(self._sync.iscoroutinefunction, view)
        if not self._is_async:
            # Under WSGI, Django runs an async view in a new thread.
            return self._respond(self.app, request, self._threads or is_async_view)
        if is_async_view:
            return self._await_response(request)
        # Django runs a plain view in the thread that waits for it, if there is one.
        respond = self._sync.sync_to_async(self._respond)
        return respond(self._sync.async_to_sync(self.app), request, self._threads)

    def _respond(self, app: Callable[..., Any], request: Any, threads: bool) -> Any:
        try:
            with Steps(self._profile, threads):
                return app(request)
        finally:
            self._background.wake()

    async def _await_response(self, request: Any) -> Any:
        try:
            return await profiled(self._profile, self.app(request), self._threads)
        finally:
            self._background.wake()
