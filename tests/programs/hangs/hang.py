"""As hang.c, with mpi4py."""

import os
import sys
import threading
from pathlib import Path

from mpi4py import MPI

comm = MPI.COMM_WORLD


def receive() -> None:
    comm.recv(source=0, tag=99)


def lock_twice() -> None:
    lock = threading.Lock()
    lock.acquire()
    lock.acquire()  # the second


def spin() -> None:
    while not os.path.exists("go"):
        for _ in range(1_000_000):
            pass


def agree(vote: bool) -> int:
    return comm.allreduce(vote)


def main(mode: str) -> None:
    agree(False)
    Path(f"ready.{comm.rank}").write_text(f"{os.getpid()}\n")
    step = 1
    while mode == "progress" and not agree(step % 1024 == 0 and os.path.exists("go")):
        step += 1
    fault = mode if comm.rank == 1 else ""
    faults = {"receive": receive, "mutex": lock_twice, "loop": spin, "stop": spin}
    if fault in faults:
        faults[fault]()
    if fault == "skip":
        comm.Barrier()
    agree(False)


main(sys.argv[1])
