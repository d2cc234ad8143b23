"""The command line of `python -m profconcat`."""

from __future__ import annotations

import os
import sys

import profconcat
from profconcat import _program
from profconcat._errors import Error

USAGE = "usage: python -m profconcat [OPTIONS] (SCRIPT | -m MODULE | -c CODE) [ARGS]"
HELP = f"""{USAGE}

Runs a Python program and keeps its profile on the disk, one file for each rank.

  -o, --output PATTERN  the file (default prof.%d): %d is the rank, %h the host, %j the job
  --every SECONDS       the time between dumps (default 30); 0 dumps only at the end
  --engine NAME         trace (default), sample, cprofile, pyinstrument, memray, vmprof or none
  --rate HZ             for sample: samples in a second of CPU time (default 50)
  --push FILE           also send each dump to the daemon with this connection file
  --no-follow           leave out workers that subprocess, joblib and the like start
  -h, --help            show this

  mpirun -n 64 python -m profconcat -o 'prof.%d' app.py
  profconcat imbalance 'prof.%d'"""
DEFAULTS = {"output": "prof.%d", "every": "30", "engine": "trace", "push": "", "rate": ""}


def _parse(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """Our options, and the words that python would get. argparse cannot stop at -m as python
    does, and would import a dozen modules before the program could."""
    options = dict(DEFAULTS)
    while words and words[0].startswith("-") and words[0][:2] not in ("-m", "-c"):
        word, *words = words
        if word == "--":
            break
        if word in ("-h", "--help"):
            print(HELP)
            sys.exit()
        if word == "--no-follow":
            options["no-follow"] = "yes"
            continue
        if word.startswith("-o"):
            name, has_value, value = "output", word[2:], word[2:]
        else:
            name, has_value, value = word.removeprefix("--").partition("=")
        if name not in DEFAULTS:
            hint = "; python's own go before -m profconcat" if word[1:2].isalpha() else ""
            raise ValueError(f"there is no option {word}{hint}\n{USAGE}")
        if not has_value and words:
            value, *words = words
        if not value:
            raise ValueError(f"{word} needs a value")
        options[name] = value
    if words in ([], ["-m"], ["-c"]):
        raise ValueError(f"name a program to run\n{USAGE}")
    return options, words


def _start_writer(options: dict[str, str], words: list[str]) -> None:
    try:
        every = float(options["every"].removesuffix("s"))
    except ValueError:
        raise ValueError(f"--every takes seconds, not {options['every']!r}") from None
    is_sampled = options["engine"].lower() == "sample"
    if options["rate"] and not is_sampled:
        raise ValueError("--rate is for --engine sample")
    if options["engine"].lower() == "none" or not profconcat.enabled:
        return
    # A spawned child gets these too, and may start in another directory.
    output, push = options["output"], options["push"]
    if not os.path.isabs(output):
        output = os.path.join(os.getcwd().replace("%", "%%"), output)
    # -m has put the working directory first, where a random.py would stand in for the engine's.
    own_folder = [sys.path.pop(0)] if sys.path[:1] == [os.getcwd()] else []
    try:
        if is_sampled:
            from profconcat import _sample

            _sample.become(options, words)
        if options["engine"] != "trace":
            from profconcat import engines

            engines.check_name(options["engine"], "sample, none")
        from profconcat import _writer

        follows = "no-follow" not in options
        _writer.start(options["engine"], output, every, push and os.path.abspath(push), follows)
    finally:
        sys.path[:0] = own_folder
    sys.modules.pop("profile", None)  # cProfile's import; many a program has one of its own


def main() -> None:
    try:
        options, words = _parse(sys.argv[1:])
        program = _program.Program(words)
        _start_writer(options, words)
    except (ValueError, Error) as error:
        print(f"profconcat: {error}", file=sys.stderr)
        sys.exit(2)
    program.run()
