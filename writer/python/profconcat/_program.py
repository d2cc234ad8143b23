"""Runs a script, a module or a command so that it cannot tell this from plain python."""

from __future__ import annotations

import builtins
import os
import runpy
import sys
from importlib import machinery
from types import ModuleType, TracebackType

from profconcat._trace import call_as_outermost


class Program:
    """Takes the words that would follow `python`."""

    def __init__(self, words: list[str]) -> None:
        self._main = ModuleType("__main__")
        vars(self._main).update(__builtins__=builtins, __loader__=machinery.BuiltinImporter)
        if sys.version_info < (3, 14):
            self._main.__annotations__ = {}
        self._source: str | bytes = ""
        self._file = "<string>"
        self._module = ""
        self._argv = words
        self._path: list[str] | None = None  # what comes before the standard library
        self._has_safe_path = sys.flags.isolated or getattr(sys.flags, "safe_path", False)
        flag, value = words[0][:2], words[0][2:]
        if flag not in ("-m", "-c"):
            self._take_script(words[0])
            return
        value, *args = [value, *words[1:]] if value else words[1:]
        self._argv = [flag, *args]
        if flag == "-m":
            self._module = value
        else:
            self._source, self._path = value, [] if self._has_safe_path else [""]

    def _take_script(self, name: str) -> None:
        self._file = name if os.path.isabs(name) else os.path.join(os.getcwd(), name)
        if _is_importable_from(self._file):
            self._module, self._path = "__main__", [self._file]
            return
        try:
            with open(name, "rb") as file:
                self._source = file.read()
        except OSError as error:
            raise ValueError(f"cannot open {name}: {error.strerror}") from None
        self._path = [] if self._has_safe_path else [os.path.dirname(os.path.realpath(name))]
        is_compiled = name.endswith(".pyc")
        loader = machinery.SourcelessFileLoader if is_compiled else machinery.SourceFileLoader
        vars(self._main).update(__file__=self._file, __loader__=loader("__main__", self._file))
        if sys.version_info < (3, 15):
            vars(self._main).update(__cached__=None)

    def run(self) -> None:
        sys.modules["__main__"] = self._main
        sys.argv[:] = self._argv
        if self._path is not None:
            sys.path[: 0 if self._has_safe_path else 1] = self._path
        try:
            if self._module:
                run = runpy._run_module_as_main  # type: ignore[attr-defined]
                call_as_outermost(run, self._module, self._path is None)
            else:
                self._run_source()
        except SystemExit:
            raise
        except BaseException:
            call_as_outermost(_hide_runner_in_traceback)
            raise

    def _run_source(self) -> None:
        if self._file.endswith(".pyc"):
            code = vars(self._main)["__loader__"].get_code("__main__")
        else:
            code = compile(self._source, self._file, "exec", dont_inherit=True)
        sys.audit("exec", code)
        try:
            call_as_outermost(code, vars(self._main))
        finally:
            if self._argv[0] != "-c":
                call_as_outermost(_flush_streams)


def _is_importable_from(path: str) -> bool:
    """Whether it is a directory or a zip file."""
    for hook in sys.path_hooks:
        try:
            return bool(hook(path))
        except ImportError:
            continue
    return False


def _flush_streams() -> None:
    """As python does after a script, so that its output comes before a traceback."""
    for name in ("stderr", "stdout"):
        try:
            getattr(sys, name).flush()
        except Exception:
            continue


def _hide_runner_in_traceback() -> None:
    """The interpreter goes on to report the exception and to choose the exit status."""
    program_hook = sys.excepthook

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        sys.excepthook = program_hook
        while trace and trace.tb_frame.f_code.co_filename != __file__:
            trace = trace.tb_next
        while trace and trace.tb_frame.f_code.co_filename == __file__:
            trace = trace.tb_next
        error.__traceback__ = sys.last_traceback = trace
        call_as_outermost(program_hook, kind, error, trace)

    sys.excepthook = report
