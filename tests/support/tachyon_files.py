"""Writes files in the binary format of Python's profiling.sampling."""

import struct
from collections.abc import Callable

REPEAT, FULL, SHARE_CALLERS, POP_AND_PUSH = range(4)
WALL, CPU, GIL = 1, 2, 3
MAIN_THREAD = 1 << 5


def number(value: int) -> bytes:
    more = number(value >> 7) if value >> 7 else b""
    return bytes([value & 127 | 128 * bool(more)]) + more


class File:
    """A stack is "main:3 solve:9", the outermost first: functions of app.py, with their lines."""

    def __init__(self, order: str = "<", interval: int = 1000, mode: int = WALL):
        self.order, self.interval, self.mode = order, interval, mode
        self.samples, self.count = bytearray(), 0
        self.frames: dict[str, int] = {}

    def record(self, kind: int, body: bytes, count: int, thread: int) -> "File":
        self.samples += struct.pack(self.order + "QIB", thread, 0, kind) + body
        self.count += count
        return self

    def time(self, thread: int, elapsed: int | None) -> bytes:
        status = MAIN_THREAD if thread == 1 else 0
        return number(self.interval if elapsed is None else elapsed) + bytes([status])

    def add(self, stack, kind=FULL, frames=0, thread=1, elapsed=None) -> "File":
        """`frames` are those shared with the thread's last stack, or those taken off it."""
        ids = [self.frames.setdefault(name, len(self.frames)) for name in stack.split()]
        numbers = [frames] * (kind != FULL) + [len(ids), *reversed(ids)]
        body = self.time(thread, elapsed) + b"".join(map(number, numbers))
        return self.record(kind, body, 1, thread)

    def repeat(self, count: int, thread: int = 1) -> "File":
        return self.record(REPEAT, number(count) + self.time(thread, None) * count, count, thread)

    def data(self, compress: Callable[[bytes], bytes] | None = None) -> bytes:
        names = [name.partition(":")[0] for name in self.frames]
        texts = [text.encode() for text in ["app.py", *names]]
        strings = b"".join(number(len(text)) + text for text in texts)
        frames = b"".join(
            b"\0" + number(at + 1) + number(2 * int(name.partition(":")[2])) + b"\0\1\0\xff"
            for name, at in self.frames.items()
        )
        samples = (compress or bytes)(bytes(self.samples))
        first = 64 + len(samples)
        size = first + len(strings) + len(frames) + 32
        fields = [0x54414348, 1, b"\3\x0f\0\0", 7, self.interval, self.count, 1, first]
        fields += [first + len(strings), bool(compress), self.mode]
        header = struct.pack(self.order + "II4sQQQIQQII", *fields)
        footer = struct.pack(self.order + "IIQ16x", len(texts), len(self.frames), size)
        return header + samples + strings + frames + footer


def simple(**settings) -> File:
    """Eight samples of two threads, in every kind of record."""
    file = File(**settings).add("main:1 solve:5").add("run:20", thread=2).repeat(3)
    return file.add("step:9", SHARE_CALLERS, 2).add("read:12", POP_AND_PUSH, 2).repeat(1, thread=2)
