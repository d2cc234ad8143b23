"""Inputs and readers for the tests of the report commands."""

import csv
import fcntl
import io
import json
import os
import pty
import struct
import subprocess
import termios

import dumps
import support

SLEEP = "<built-in method time.sleep>"
ALLREDUCE = "<method 'Allreduce' of 'mpi4py.MPI.Comm' objects>"


def ask(pc, *args, **options):
    """A report's JSON, which may hold no NaN or Infinity."""

    def refuse(word):
        raise ValueError(word)

    return json.loads(pc(*args, "--json", **options).stdout, parse_constant=refuse)


def ask_csv(pc, *args):
    return list(csv.DictReader(io.StringIO(pc(*args, "--csv").stdout)))


def by_name(rows):
    return {row["name"]: row for row in rows}


def key_of(row):
    return row["file"], row["line"], row["name"]


def write_traced(directory, ranks):
    """prof.N for each dict of seconds by name. A name in angle brackets is a built-in."""
    for rank, seconds in enumerate(ranks):
        keys = {name: ("~", 0, name) if name[0] == "<" else ("app.py", 1, name) for name in seconds}
        stats = {keys[name]: (1, 1, float(own), float(own), {}) for name, own in seconds.items()}
        dumps.write(directory / f"prof.{rank}", stats)
    return "prof.%d"


def write_sampled(directory, ranks):
    """folded.N for each dict of samples by stack."""
    for rank, samples in enumerate(ranks):
        lines = [f"{stack} {count}\n" for stack, count in samples.items() if count]
        (directory / f"folded.{rank}").write_text("".join(lines))
    return "folded.%d"


def on_terminal(command, cwd, columns, **variables):
    """What a command writes to a real terminal of that width."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    env = {key: value for key, value in os.environ.items() if key not in ("COLUMNS", "NO_COLOR")}
    env |= {"TERM": "xterm", "LC_ALL": "C.UTF-8", **variables}
    process = subprocess.Popen([support.BINARY, *command], cwd=cwd, stdout=theirs, env=env)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as screen:
        try:
            while chunk := screen.read(65536):
                shown += chunk
        except OSError:  # how a terminal says that its other end is closed
            pass
    assert process.wait() == 0
    return shown.decode().replace("\r\n", "\n")
