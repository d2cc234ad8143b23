"""The sample engine: starts this interpreter again under `profconcat run`, whose sampler reads
Python's frames."""

from __future__ import annotations

import os
import sys

from profconcat import _command_path
from profconcat._errors import CommandError

# Half that of `run`, since a sample that reads Python's frames costs about twice as much.
_RATE = "50"


def _interpreter_options() -> list[str]:
    """What stood between `python` and `-m profconcat`. Python 3.9 has no sys.orig_argv."""
    with open("/proc/self/cmdline", "rb") as file:
        words = [os.fsdecode(word) for word in file.read().split(b"\0")[:-1]]
    *options, module = words[1 : len(words) - len(sys.argv) + 1]
    if not module.startswith("-"):
        module = options.pop() + module
    letters = module.partition("m")[0]  # as in -um profconcat
    return options if letters == "-" else [*options, letters]


def become(options: dict[str, str], words: list[str]) -> None:
    """Replaces this process. `words` are those that would follow `python`."""
    command = [_command_path.find(), "run"]
    if not options["rate"] and not os.environ.get("PROFCONCAT_RATE"):
        options = {**options, "rate": _RATE}
    for name in ("output", "every", "rate", "push"):
        if options[name]:
            command.append(f"--{name}={options[name]}")
    separator = [] if words[0][:2] in ("-m", "-c") else ["--"]
    command += ["--", sys.executable, *_interpreter_options(), *separator, *words]
    mode = "no-follow" if "no-follow" in options else "follow"
    try:
        os.execve(command[0], command, {**os.environ, "PROFCONCAT_SAMPLE_ENGINE": mode})
    except OSError as error:
        raise CommandError(f"cannot run {command[0]}: {error.strerror}") from error
