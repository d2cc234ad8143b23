"""Reads a .pcprof file by docs/pcprof.md alone, with stock gzip and msgpack."""

import gzip
import zlib
from collections import namedtuple
from fractions import Fraction

import msgpack


class Table:
    def __init__(self, data):
        self.data, self.at, self.previous = data, 0, 0

    def __bool__(self):
        return self.at < len(self.data)

    def unsigned(self):
        value = shift = 0
        while True:
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    def signed(self):
        bits = self.unsigned()
        return (bits >> 1) ^ -(bits & 1)

    def step(self):
        self.previous += self.signed()
        return self.previous


def rows(data, layout):
    """`layout` has u for an unsigned number, s for a signed one and d for a step."""
    table = Table(data)
    read = {"u": table.unsigned, "s": table.signed, "d": table.step}
    while table:
        yield [read[kind]() for kind in layout]


Slice = namedtuple("Slice", "kind field unit interval metric cells")
Unit = namedtuple("Unit", "process thread name flags stack since seen peer tag")
FRAMES, NODES, EDGES, NOTES = range(4)
NONE, SOME, SELF, ALL = range(4)


def cells_of(body):
    table = Table(body)
    count, words = table.unsigned(), table.unsigned()
    if words:
        first = table.unsigned()
        bits = int.from_bytes(body[table.at : table.at + 8 * words], "little")
        table.at += 8 * words
        ids = [64 * first + i for i, bit in enumerate(f"{bits:b}"[::-1]) if bit == "1"]
    else:
        ids = [-1]
        for _ in range(count):
            ids.append(ids[-1] + 1 + table.unsigned())
        del ids[0]
    values, at = [table.unsigned() * 10**9 for _ in range(count)], -1
    while table:
        at += 1 + table.unsigned()
        values[at] += table.signed()
    return dict(zip(ids, values))


def slices_of(block):
    """A slice's unit and interval are None, or an index and a distance from the axis's first."""
    table = Table(block)
    while table:
        kind, unit, interval, metric, size = (table.unsigned() for _ in range(5))
        cells = cells_of(block[table.at : table.at + size])
        table.at += size
        unit, interval = (unit - 1 if unit else None), (interval - 1 if interval else None)
        yield Slice(*divmod(kind, 3), unit, interval, metric, cells)


def rank_text(table):
    if isinstance(table, str):  # version 1
        return table
    parts, last = [], -1
    for gap, more in rows(table, "uu"):
        first = last + 1 + gap
        last = first + more
        parts.append(f"{first}-{last}" if more else str(first))
    return ",".join(parts)


def unpack(data):
    """The head and the summary as one dict, with each row's block in the row."""
    unpacker = msgpack.Unpacker(max_buffer_size=0)
    unpacker.feed(data)
    head = unpacker.unpack()
    if head["version"] == 1:
        assert head["checksum"] == zlib.crc32(data[: data.rindex(b"\xa8checksum")])
        return head
    end = unpacker.tell() + head["summary_size"]
    body = head | unpacker.unpack()
    assert unpacker.tell() == end and unpacker.unpack() == zlib.crc32(data[:end])
    for row in body["rows"]:
        row["block"] = unpacker.unpack()
    if body["rows"]:
        assert unpacker.unpack() == zlib.crc32(b"".join(row["block"] for row in body["rows"]))
    body["file_size"] = unpacker.unpack()
    assert unpacker.tell() == len(data)
    return body


def pack(body):
    """The inverse of `unpack`, for tests that change a file."""
    body = dict(body, rows=[dict(row) for row in body["rows"]])
    blocks = [row.pop("block") for row in body["rows"]]
    head = {key: body.pop(key) for key in ("format", "version", "ranks", "summary_size")}
    del body["file_size"]
    summary = msgpack.packb(body)
    data = msgpack.packb(head | {"summary_size": len(summary)}) + summary
    tail = [zlib.crc32(data), *blocks, *([zlib.crc32(b"".join(blocks))] if blocks else [])]
    return data + b"".join(map(msgpack.packb, tail)) + b"\xcf" + bytes(8)


class Profile:
    """Metrics are names, frames are (file, line, name), and a node is the names on its path."""

    def __init__(self, path=None, data=None):
        self.body = body = unpack(data or gzip.decompress(path.read_bytes()))
        self.strings = text = [raw.decode(errors="surrogateescape") for raw in body["strings"]]
        metrics = [(text[name], text[unit]) for name, unit in rows(body["metrics"], "uu")]
        self.metrics = [name for name, _ in metrics]
        self.scales = {name: 10**18 if unit == "seconds" else 10**9 for name, unit in metrics}
        self.frames = [(text[f], line, text[n]) for f, line, n in rows(body["frames"], "dsu")]
        self.nodes = [()]
        for gap, frame in rows(body["nodes"], "uu"):
            self.nodes.append((*self.nodes[-1 - gap], self.frames[frame][2]))
        self.rows = body["rows"]
        self.rank_sets = [rank_text(ranks) for ranks in body["rank_sets"]]

    def tree(self, metric):
        data = self.body["values"]["trees"][self.metrics.index(metric)]
        scale = self.scales[metric]
        return {self.nodes[n]: Fraction(value, scale) for n, value in rows(data, "ds") if value}

    def spread(self, metric, of_nodes=False):
        """(ranks, min, its rank, max, its rank, sum of squares) by name or node; None if lost."""
        table = Table(self.body["spreads"][self.metrics.index(metric)][of_nodes])
        scale, found = self.scales[metric], {}
        while table:
            key = self.nodes[table.step()] if of_nodes else self.frames[table.step()][2]
            found[key] = None
            if count := table.unsigned():
                ranks = self.rank_sets[table.unsigned()]
                low = high = Fraction(table.signed(), scale), table.unsigned()
                squares = low[0] ** 2
                if count > 1:
                    high = Fraction(table.signed(), scale), table.unsigned()
                    squares = Fraction(table.unsigned() + (table.unsigned() << 128), scale**2)
                found[key] = (ranks, *low, *high, squares)
        return found

    def own(self, row, metric, unit=None, interval=None):
        """A rank's self values that are not 0: stats by name, and call paths by node."""
        found = {}
        for part in slices_of(row["block"]):
            if part[1:5] == (0, unit, interval, self.metrics.index(metric)) and part.kind <= NODES:
                for at, value in part.cells.items():
                    key = self.nodes[at] if part.kind == NODES else self.frames[at][2]
                    found[key] = found.get(key, 0) + Fraction(value, self.scales[metric])
        return {key: value for key, value in found.items() if value}

    def units(self, row):
        """A unit's stack is the id of a node, or None."""
        table, found = Table(row["units"]), []
        while table:
            ids = table.signed(), table.signed(), self.strings[table.unsigned()], table.unsigned()
            stack = table.unsigned()
            place = [table.signed() for _ in range(4)] if stack else [None] * 4
            found.append(Unit(*ids, stack - 1 if stack else None, *place))
        return found

    def axis(self, row):
        """(level, first interval, count), or None."""
        return next(map(tuple, rows(row["axis"], "uuu")), None)

    def total(self, row, metric):
        totals = {self.metrics[index]: value for index, _, value in rows(row["totals"], "uus")}
        return Fraction(totals.get(metric, 0), self.scales[metric])

    def fact(self, row, name):
        """In steps."""
        names = [self.strings[note[1]] for note in rows(self.body["notes"], "uuusu")]
        return next(value for _, note, value in rows(row["facts"], "uus") if names[note] == name)
