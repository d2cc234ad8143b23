"""Runs the profconcat command, which does all reading and merging."""

from __future__ import annotations

import os
import re
import signal
import subprocess
from collections.abc import Iterable, Mapping, Sequence

from profconcat import _command_path
from profconcat._errors import CommandError, PartialResultWarning, ProfconcatWarning, warn

PARTIAL = 3
_SPANS_PER_OPTION = 4096
#: Where SIGCHLD is ignored or handled, a lost status reads as 0. So a shell has to tell it.
_TELL_STATUS = ("/bin/sh", "-c", '"$@"; echo $? >&2', "sh")


def _spans(ranks: Iterable[int]) -> list[str]:
    """As in 0-36,38-63, and in several parts if need be, since an argument's length has a limit."""
    chosen = set(ranks)
    firsts = sorted(rank for rank in chosen if rank - 1 not in chosen)
    lasts = sorted(rank for rank in chosen if rank + 1 not in chosen)
    spans = [f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts)]
    starts = range(0, len(spans) or 1, _SPANS_PER_OPTION)
    return [",".join(spans[start : start + _SPANS_PER_OPTION]) for start in starts]


def flags(options: Mapping[str, object]) -> list[str]:
    """Keyword arguments as long options. A list repeats its option; a dict gives KEY=VALUE."""
    words = []
    for name, value in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, Mapping):
            words += [f"{flag}={left}={right}" for left, right in value.items()]
        elif name == "ranks" and isinstance(value, (list, tuple, set, range)):
            words += [f"{flag}={part}" for part in _spans(value)]
        elif isinstance(value, (list, tuple)):
            words += [f"{flag}={item}" for item in value]
        elif value is not None and value is not False:
            words.append(f"{flag}={value}")
    return words


def run(words: Sequence[str], settings: Mapping[str, str] | None = None) -> tuple[bytes, bool]:
    """Returns the command's output, and whether every input went into it."""
    command = _command_path.find()
    prefix = _TELL_STATUS if signal.getsignal(signal.SIGCHLD) != signal.SIG_DFL else ()
    try:
        done = subprocess.run(
            [*prefix, command, *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**os.environ, **settings} if settings else None,
        )
    except OSError as error:
        raise CommandError(f"cannot run {command}: {error.strerror}") from error
    lines = done.stderr.decode(errors="replace").splitlines()
    status = done.returncode
    if prefix:
        status = int(lines.pop()) if lines and lines[-1].isdecimal() else 1
        status = 128 - status if status > 128 else status  # how a shell tells of a signal
    message = "\n".join(re.sub("^profconcat: ((error|warning): )?", "", line) for line in lines)
    if status < 0:
        raise CommandError(f"{command} was ended by signal {-status}\n{message}".strip(), status)
    if status not in (0, PARTIAL):
        raise CommandError(message or f"{command} failed with status {status}", status)
    if message or status:
        warn(message or "input was left out", PartialResultWarning if status else ProfconcatWarning)
    return done.stdout, not status
