"""Reads a .pcprof file by docs/pcprof.md alone, with stock gzip and msgpack."""

import gzip
import zlib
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


class Profile:
    """Metrics are names, frames are (file, line, name), and a node is the names on its path."""

    def __init__(self, path):
        data = gzip.decompress(path.read_bytes())
        self.body = body = msgpack.unpackb(data)
        assert body["checksum"] == zlib.crc32(data[: data.rindex(b"\xa8checksum")])
        self.strings = text = [raw.decode(errors="surrogateescape") for raw in body["strings"]]
        metrics = [(text[name], text[unit]) for name, unit in rows(body["metrics"], "uu")]
        self.metrics = [name for name, _ in metrics]
        self.scales = {name: 10**18 if unit == "seconds" else 10**9 for name, unit in metrics}
        self.frames = [(text[f], line, text[n]) for f, line, n in rows(body["frames"], "dsu")]
        self.nodes = [()]
        for gap, frame in rows(body["nodes"], "uu"):
            self.nodes.append((*self.nodes[-1 - gap], self.frames[frame][2]))
        self.rows = body["rows"]

    def tree(self, metric, values=None):
        data = (values or self.body["values"])["trees"][self.metrics.index(metric)]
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
                ranks = self.body["rank_sets"][table.unsigned()]
                low = high = Fraction(table.signed(), scale), table.unsigned()
                squares = low[0] ** 2
                if count > 1:
                    high = Fraction(table.signed(), scale), table.unsigned()
                    squares = Fraction(table.unsigned() + (table.unsigned() << 128), scale**2)
                found[key] = (ranks, *low, *high, squares)
        return found

    def largest(self, row, metric):
        return [
            (self.frames[frame][2], Fraction(value, self.scales[metric]))
            for index, frame, value in rows(row["largest"], "uus")
            if self.metrics[index] == metric
        ]

    def total(self, row, metric):
        totals = {self.metrics[index]: value for index, _, value in rows(row["totals"], "uus")}
        return Fraction(totals.get(metric, 0), self.scales[metric])
