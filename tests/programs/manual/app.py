"""A job with the functions and regions that the manual's examples name."""

import os
import time

import profconcat

RANK = int(os.environ.get("OMPI_COMM_WORLD_RANK", os.environ.get("PMI_RANK", "0")))


def stencil(cells):
    return [sum(range(cell)) for cell in range(cells)]


def exchange_halo():
    time.sleep(0.01 if RANK else 0.05)


def solve():
    with profconcat.region("solve", flops=1000):
        stencil(3000 if RANK else 1500)


with profconcat.region("step"):
    with profconcat.region("read", bytes=4096):
        exchange_halo()
    solve()
