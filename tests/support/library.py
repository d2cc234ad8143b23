"""Runs the programs in programs/library, which use the Python library as a user would."""

import pstats
import re
import sys

import pythons
import support

PROGRAMS = support.ROOT / "tests" / "programs" / "library"
ENV = {**pythons.ENV, "PROFCONCAT": str(support.BINARY)}


def checks(program):
    return re.findall(r"^def (check_\w+)", (PROGRAMS / f"{program}.py").read_text(), re.MULTILINE)


def calls(dump, name):
    return sum(row[1] for key, row in pstats.Stats(str(dump)).stats.items() if key[2] == name)


def run(folder, program, *args, python=sys.executable, prefix=(), flags=(), env=None, status=0):
    command = [*prefix, python, *flags, PROGRAMS / f"{program}.py", *args]
    return support.execute(command, cwd=folder, env={**ENV, **(env or {})}, status=status)
