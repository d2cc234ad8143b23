"""Starts jobs that hang, and waits until `where` has seen it."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import support
from daemons import until

PROGRAMS = support.ROOT / "tests" / "programs" / "hangs"
ENV = {
    **support.MPI_ENV,
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "PYTHONPATH": str(support.BINARY.parent / "python"),
}


def own_name() -> str:
    """A name that no other process on this machine has, so that --attach finds only the test's."""
    return f"hang{uuid.uuid4().hex[:8]}"


def build(folder: Path, source: str = "hang.c", *flags: str) -> Path:
    """A program or a script with a name of its own."""
    if source.endswith(".py"):
        return Path(shutil.copy(PROGRAMS / source, folder / f"{own_name()}.py"))
    program = folder / own_name()
    compiler = support.tool("mpicc" if source == "hang.c" else "cc")
    support.execute([compiler, "-g", "-pthread", *flags, PROGRAMS / source, "-o", program])
    return program


def bare(program: Path) -> list[Any]:
    return [sys.executable, program] if program.suffix == ".py" else [program]


def profiled(program: Path, *options: Any) -> list[Any]:
    if program.suffix == ".py":
        return [sys.executable, "-m", "profconcat", "--every", "0.2", *options, program]
    return [support.BINARY, "run", "--every", "0.2", *options, "--", program]


def line_of(source: str, text: str) -> int:
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def pid_of(folder: Path, rank: int) -> int:
    path = folder / f"ready.{rank}"
    return int(until(lambda: path.exists() and path.read_text(), f"rank {rank} to start", 120))


@contextlib.contextmanager
def running(folder: Path, command: Sequence[Any]) -> Iterator[subprocess.Popen[bytes]]:
    """`command` starts with support.mpirun's words, whose `timeout` passes a SIGTERM on."""
    folder.mkdir(exist_ok=True)
    with (folder / "log").open("w") as log:
        job = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env={**os.environ, **ENV},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        yield job
    finally:
        job.send_signal(signal.SIGTERM)
        job.wait(60)


def await_state(run: Callable[..., Any], state: str, *args: Any, **more: str) -> Any:
    """The first answer with this state and the keys in `more`. `run` runs profconcat."""
    answers = []

    def arrived() -> bool:
        done = run(*args, "--json", status=None)
        answers.append(json.loads(done.stdout) if done.returncode == 0 else {"error": done.stderr})
        return all(answers[-1].get(key) == value for key, value in {"state": state, **more}.items())

    try:
        until(arrived, seconds=90, pause=0.2)
    except AssertionError:
        raise AssertionError(f"never {state}: {answers[-1]}") from None
    return answers[-1]


def frames_of(answer: Any, ranks: str) -> dict[str, int]:
    """The line of each function in the first stack of exactly these ranks."""
    group = next(group for group in answer["groups"] if group["ranks"] == ranks)
    return {frame["name"]: frame["line"] for frame in group["frames"]}
