"""vmprof: samples by CPU time, from a signal."""

from __future__ import annotations

import gc
import os
import tempfile

import vmprof  # type: ignore[import-untyped]

from profconcat.engines._engine import Engine, switching


def _disable() -> None:
    """vmprof reads its file back. A code object that is collected meanwhile is written over it."""
    collects = gc.isenabled()
    gc.disable()
    try:
        vmprof.disable()
    finally:
        if collects:
            gc.enable()


class Vmprof(Engine):
    """It gives no dump mid-run, since it writes the names of functions only at the end."""

    name = "vmprof"
    format = "vmprof"
    starts_slowly = True
    _dump = b""

    def start(self) -> None:
        with switching:
            if vmprof.is_enabled():
                raise self._busy("another vmprof")
            self._descriptor, path = tempfile.mkstemp()
            os.unlink(path)
            self._pid = os.getpid()
            # Its native stacks come from libunwind, which can deadlock in a signal handler.
            vmprof.enable(self._descriptor, native=False)

    def stop(self) -> None:
        if self._pid != os.getpid():
            return  # in a forked child, vmprof has stopped and closed the descriptor
        with switching, open(self._descriptor, "rb") as file:
            _disable()
            file.seek(0)
            self._dump = file.read()

    def dumps(self) -> bytes:
        return self._dump


ENGINE = Vmprof
