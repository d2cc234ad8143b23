"""An MPI job with one planted problem, for the tests of the verdict: planted.py PROBLEM [sockets].

With `sockets` the ranks meet through the loopback interface, so their waiting has no known name.
tests/programs/native/planted.c is its twin.
"""

import functools
import multiprocessing
import os
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

ROUNDS, TURN, LIGHT, HEAVY = 24, 6, 0.012, 0.07
PROBLEM = sys.argv[1]


def relax(seconds: float) -> None:
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        state = 1
        for _ in range(4000):
            state = state * 31 % 1009


def fetch_tile() -> None:
    time.sleep(HEAVY)


def meet(links: list[socket.socket]) -> None:
    for link in links:
        link.sendall(b".")
    for link in links:
        link.recv(1)


def is_heavy(turn: int, rank: int, size: int) -> bool:
    slow_ranks = {"work": 1, "moving": turn % size, "phase": 1 if turn == 2 else None}
    return slow_ranks.get(PROBLEM) == rank


def run_ranks() -> None:
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    wait: Callable[[], None] = world.Barrier
    if "sockets" in sys.argv:
        with socket.create_server(("127.0.0.1", 0)) as server:
            addresses = world.allgather(server.getsockname())
            links = [socket.create_connection(address) for address in addresses[: world.rank]]
            links += [server.accept()[0] for _ in addresses[world.rank + 1 :]]
        for link in links:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        wait = functools.partial(meet, links)
    if PROBLEM == "starved":
        os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[world.rank == world.size - 1]])
    with ThreadPoolExecutor(3) as threads:
        if PROBLEM == "threads":
            list(threads.map(relax, [0.1, 0.8, 0.1]))
            return
    for step in range(ROUNDS):
        relax(HEAVY if is_heavy(step // TURN, world.rank, world.size) else LIGHT)
        if PROBLEM in ("phase", "starved", "balanced"):
            relax(2 * LIGHT)
        if PROBLEM == "blocked" and world.rank == 1:
            fetch_tile()
        wait()


def run_workers() -> None:
    loads = [0.15, 0.9, 0.15] if PROBLEM == "workers" else [0.4] * 3
    workers = [multiprocessing.Process(target=relax, args=(load,)) for load in loads]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    (run_workers if PROBLEM.endswith("workers") else run_ranks)()
