"""Makes vmprof dumps for tests, record by record."""

import struct
from dataclasses import dataclass

MEMORY, LINES, NATIVE, TAGGED, REAL_TIME = 1, 2, 4, 8, 16
START = 1_700_000_000


@dataclass
class Dump:
    """Gives the bytes of each record. Stacks are root first; a frame is an id, or with lines or
    tags a pair (line or tag, id)."""

    version: int = 6
    mode: int = 0
    period: int = 1000
    interpreter: bytes = b"cpython"
    word: str = "q"
    address: str = "Q"

    def words(self, *values):
        return struct.pack(f"<{len(values)}{self.word}", *values)

    def addresses(self, *values):
        mask = 256 ** struct.calcsize(f"<{self.address}") - 1
        return struct.pack(f"<{len(values)}{self.address}", *(value & mask for value in values))

    def string(self, text):
        data = text if isinstance(text, bytes) else text.encode()
        return self.words(len(data)) + data

    def head(self):
        """The preamble and the records that precede the samples."""
        is_win64 = (self.word, self.address) == ("l", "Q")
        interpreter = bytes([len(self.interpreter)]) + self.interpreter
        records = [self.words(0, 3, 0, self.period, is_win64)]
        if self.version == 0:
            return [*records, b"\4" + interpreter]
        mode = bytes([self.mode]) if self.version >= 4 else b""
        records.append(b"\5" + struct.pack(">H", self.version) + mode + interpreter)
        if self.version >= 6:
            records.append(b"\6" + struct.pack("<qq8x", START, 0))
            records.append(b"\7" + self.string("os") + self.string("linux"))
        return records

    def sample(self, stack, thread=1, kib=0, nanoseconds=0):
        frames = [frame if isinstance(frame, tuple) else (frame,) for frame in reversed(stack)]
        words = [word for frame in frames for word in frame]
        fields = [thread] * (self.version >= 1)
        fields += [kib] * bool(self.mode & MEMORY or self.version == 3)
        time = struct.pack("<q", nanoseconds) if self.version >= 7 else b""
        return b"\1" + self.words(1, len(words)) + self.addresses(*words, *fields) + time

    def name(self, code, text):
        return b"\2" + self.addresses(code) + self.string(text)

    def trailer(self):
        return b"\3" + (struct.pack("<qq8x", START + 2, 500000) if self.version >= 5 else b"")

    def records(self, samples, names):
        named = [self.name(code, text) for code, text in names.items()]
        return [*self.head(), *samples, *named, self.trailer()]

    def of(self, stacks, names):
        """A whole dump with one sample for each stack."""
        return b"".join(self.records(map(self.sample, stacks), names))
