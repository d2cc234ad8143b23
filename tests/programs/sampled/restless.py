"""Keeps the interpreter changing its frames for so many seconds, and then ends in mid-work."""

import asyncio
import gc
import importlib
import os
import sys
import threading
import time


def numbers(depth):
    yield depth
    if depth:
        yield from numbers(depth - 1)


def generators():
    for _ in range(30):
        assert sum(numbers(30)) == 465
        next(numbers(3))


def fail(depth):
    try:
        return fail(depth - 1) if depth else 1 // depth
    finally:
        depth += 1


def exceptions():
    for depth in (*range(40), 600):
        try:
            fail(depth)
        except ZeroDivisionError:
            continue


async def task(depth):
    await asyncio.sleep(0)
    if depth:
        await asyncio.gather(task(depth - 1), task(depth - 1))


def coroutines():
    asyncio.run(task(5))


def imports():
    for name in "colorsys", "fractions", "textwrap":
        sys.modules.pop(name, None)
        importlib.import_module(name)
    for number in range(50):
        exec(
            f"def made_{number}(): return sorted(range(200), key=lambda x: -x)\nmade_{number}()", {}
        )


class Cycle:
    def __init__(self):
        self.own = self

    def __del__(self):
        sum(numbers(2))


def garbage():
    for _ in range(500):
        Cycle()
    gc.collect(1)


def threads():
    team = [threading.Thread(target=work) for work in (generators, exceptions, garbage)]
    for thread in team:
        thread.start()
    for thread in team:
        thread.join()


def forks():
    child = os.fork()
    if child == 0:
        generators()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def endless():
    while True:
        generators()


end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    for work in generators, exceptions, coroutines, imports, garbage, threads, forks:
        work()
for _ in range(2):
    threading.Thread(target=endless, daemon=True).start()
left_for_shutdown = [Cycle() for _ in range(5000)]
print("done")
