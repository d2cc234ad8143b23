"""Finds the profconcat command.

Every rank of the sample engine imports this module, so it does without `shutil` and `re`, whose
imports take longer than the interpreter's own start.
"""

from __future__ import annotations

import os

from profconcat._errors import PACKAGE_FOLDER, CommandNotFoundError


def _search(name: str, folders: list[str]) -> str | None:
    paths = [name] if os.sep in name else [os.path.join(folder, name) for folder in folders]
    programs = (path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK))
    return next(map(os.path.abspath, programs), None)


def find() -> str:
    """$PROFCONCAT, else the command that was installed with the package, else the one on PATH."""
    if chosen := os.environ.get("PROFCONCAT"):
        if found := _search(chosen, os.get_exec_path()):
            return found
        raise CommandNotFoundError(f"PROFCONCAT is {chosen!r}, which is not a program")
    import sysconfig

    folders = [sysconfig.get_path("scripts"), *os.get_exec_path()]
    parts = PACKAGE_FOLDER.rsplit(os.sep, 5)  # PREFIX/lib/python3.11/site-packages/profconcat/
    if len(parts) == 6 and parts[1] in ("lib", "lib64") and parts[2].startswith("python"):
        folders.insert(0, parts[0] + "/bin")
    if found := _search("profconcat", folders):
        return found
    raise CommandNotFoundError(
        "the profconcat command is not on PATH; install it, or set PROFCONCAT to its path"
    )
