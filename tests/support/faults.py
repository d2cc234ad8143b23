"""Fails the nth call of a kind in the command, through tests/support/injector.c."""

import ctypes
import itertools
import mmap
import os

import pytest
from support import BINARY

LIBRARY = BINARY.parent / "tests" / "libinjector.so"
# In the injector's order. Only the reads and writes of regular files count.
# A lookup is any call that asks about a file: stat, access or readlink.
KINDS = ("allocation", "read", "write", "fsync", "rename", "open", "unlink", "lookup")
FAIL_ONCE, FAIL_FROM_THEN_ON, KILL = range(3)
NEVER = 2**63


class Orders(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint64) for name in ("kinds", "nth", "action", "delay")),
        *((name, ctypes.c_uint64) for name in ("calls", "faults", "audits")),
        ("blocks_left", ctypes.c_int64),
    )


class Injector:
    """Commands the processes that are started with `env`, before or while they run.

    Calls are counted over all their threads, from the moment of the order.
    """

    def __init__(self, path):
        assert LIBRARY.exists(), f"{LIBRARY} is not built"
        path.write_bytes(bytes(ctypes.sizeof(Orders)))
        with path.open("r+b") as file:
            self.orders = Orders.from_buffer(mmap.mmap(file.fileno(), 0))
        sanitizer = os.environ.get("ASAN_OPTIONS", "")
        self.env = {
            "LD_PRELOAD": str(LIBRARY),
            "PROFCONCAT_FAULTS": str(path),
            "ASAN_OPTIONS": f"{sanitizer}:verify_asan_link_order=0",
        }

    def _order(self, kinds, nth, action, delay=0):
        self.disarm()
        orders = self.orders
        orders.nth, orders.action, orders.delay = nth, action, delay
        orders.calls = orders.faults = 0
        orders.kinds = sum(1 << KINDS.index(kind) for kind in kinds)

    def fail(self, kind, nth, *, lasting=False):
        """Fails the nth call, and if `lasting` all later ones, as a full disk does."""
        self._order([kind], nth, FAIL_FROM_THEN_ON if lasting else FAIL_ONCE)

    def kill(self, kinds, nth, *, delay=0.0):
        """Sends SIGKILL `delay` seconds after the start of the nth call of any of `kinds`."""
        self._order(kinds, nth, KILL, round(delay * 1e9))

    def count(self, kinds):
        self._order(kinds, NEVER, FAIL_ONCE)

    def audit(self):
        """Makes each process put into `blocks_left`, at its exit, how many it has not freed."""
        self.orders.audits = True

    @property
    def blocks_left(self):
        return self.orders.blocks_left

    def disarm(self):
        self.orders.kinds = 0

    @property
    def calls(self):
        return self.orders.calls

    @property
    def faults(self):
        return self.orders.faults

    def each_fault(self, kind, *, lasting=False, step=1):
        """Orders the first fault, the second and so on, until a turn of the loop meets none."""
        for nth in itertools.count(1, step):
            self.fail(kind, nth, lasting=lasting)
            yield nth
            self.disarm()
            if not self.faults:
                assert nth > 1, f"no {kind} was seen"
                return


@pytest.fixture(name="injector")
def injector_fixture(tmp_path):
    return Injector(tmp_path / ".orders")
