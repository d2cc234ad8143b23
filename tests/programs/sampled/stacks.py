"""Spends known times at known places. Takes the library of calls_back.c."""

import ctypes
import sys
import threading
import time

library = ctypes.CDLL(sys.argv[1])
library.spin.argtypes = [ctypes.c_double]


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))


def two_lines():
    burn(0.05)  # light

    burn(
        0.15,
    )


def called_back():
    library.spin(0.08)


def through_c():
    library.call_back(ctypes.CFUNCTYPE(None)(called_back))


def größe():
    yield burn(0.08)


class Cell:
    def __init__(self):
        burn(0.0001)


def cells():
    end = time.thread_time() + 0.08
    while time.thread_time() < end:
        Cell()


def in_thread():
    two_lines()


def sleeps():
    time.sleep(0.25)


thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
through_c()
list(größe())
cells()
sleeps()
for name in "first", "other":  # the second gets the addresses of the first
    scope = {"burn": burn}
    exec(f"def {name}(): burn(0.08)", scope)
    scope.pop(name)()
