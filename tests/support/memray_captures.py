"""Makes memray captures, real and invented, and asks memray and profconcat the same questions."""

import collections
import json
import struct
import sys

import memray
import support

NO_STACK = "<no stack>"
FREE, MALLOC, CALLOC, MMAP, MUNMAP = 5, 6, 8, 14, 15
START_MS = 1_700_000_000_000


def record(directory, name, program, *flags, status=0):
    (directory / "job.py").write_text(program)
    command = [sys.executable, "-m", "memray", "run", "-q", *flags, "-o", name, "job.py"]
    support.execute(command, cwd=directory, status=status)
    return directory / name


def number(value):
    out = bytearray()
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    return bytes([*out, value])


def signed(value):
    return number(value * 2 if value >= 0 else -value * 2 - 1)


def text(value):
    return (value if isinstance(value, bytes) else value.encode()) + b"\0"


class Capture:
    """Writes format 12, record by record."""

    def __init__(self, python=0x030B07F0, skip=0, version=12):
        self.data = bytearray(
            struct.pack("<7siI??QQqq", b"memray", version, python, 0, 0, 0, 0, START_MS, START_MS)
            + text("job.py")
            + struct.pack("<iQQB??", 7, 1, skip, 1, False, False)
        )
        self.header_size = len(self.data)
        self.recent = []
        self.address = self.line = self.codes = 0
        self.thread(1)

    def thread(self, tid, name=None):
        self.data += struct.pack("<BQ", 12, tid) + (b"\x0a" + text(name) if name else b"")

    def code(self, name, file="job.py", line=1, table=b"\xe8\x00"):
        self.codes += 1
        self.data += b"\x0e" + number(self.codes) + text(name) + text(file)
        self.data += signed(line - self.line) + number(len(table)) + table
        self.line = line
        return self.codes

    def push(self, code, offset=0):
        self.data += b"\x41" + number(code) + signed(offset)

    def pop(self, count=1):
        self.data.append(16 + count - 1)

    def slot(self, address):
        if address in self.recent:
            return self.recent.index(address), b""
        step, self.address = (address >> 3) - self.address, address >> 3
        self.recent = [address, *self.recent[:14]]
        return 15, signed(step)

    def event(self, allocator, address, size=None):
        slot, step = self.slot(address)
        self.data += bytes([128 | slot << 3 | (allocator if allocator < 8 else 0)]) + step
        self.data += bytes([allocator] if allocator >= 8 else [])
        self.data += b"" if size is None else number(size)

    def object(self, address):
        slot, step = self.slot(address)
        self.data += bytes([32 | slot << 1 | 1]) + step

    def sample(self, resident, ms):
        self.data += b"\x02" + number(resident) + number(ms)

    def save(self, path):
        path.write_bytes(self.data + b"\x01")
        return path


def stack_text(frames):
    return ";".join(f"{name} ({file}:{line})" for name, file, line in reversed(frames)) or NO_STACK


def add_up(rows):
    """{key: (bytes, allocations)} of rows of (key, bytes, allocations)."""
    totals = collections.defaultdict(lambda: (0, 0))
    for key, size, count in rows:
        totals[key] = (totals[key][0] + size, totals[key][1] + count)
    return dict(totals)


def memray_stacks(path, leaks=False, trace="stack_trace"):
    reader = memray.FileReader(path)
    snapshot = (
        reader.get_leaked_allocation_records
        if leaks
        else reader.get_high_watermark_allocation_records
    )
    return add_up(
        (stack_text(getattr(row, trace)()), row.size, row.n_allocations)
        for row in snapshot(merge_threads=False)
    )


def report(*args, **options):
    return json.loads(support.run("memory", "--json", *args, **options).stdout)


def our_stacks(*args, leaks=False, **options):
    rows = report("--report", "table", *(["--leaks"] if leaks else []), *args, **options)["rows"]
    return {";".join(row["stack"]): (row["bytes"], row["allocations"]) for row in rows}
