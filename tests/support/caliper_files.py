"""Writes files in Caliper's .cali format."""

import re

INT, UINT, STRING, DOUBLE = 1, 2, 3, 5
NAME, PROPERTIES = 8, 10
NESTED = 276

# By the keyword of File.add: an attribute's name, type and unit.
VALUES = {
    "time": ("sum#sum#time.duration", DOUBLE, "sec"),
    "inclusive": ("sum#inclusive#sum#time.duration", DOUBLE, "sec"),
    "calls": ("sum#rc.count", UINT, "count"),
    "slot": ("min#aggregate.slot", UINT, ""),
    "rank": ("mpi.rank", INT, ""),
    "offset": ("time.offset.ns", UINT, ""),
    "duration": ("time.duration.ns", UINT, "nsec"),
}


def escaped(value: object) -> str:
    return re.sub(r"[\\,=]", r"\\\g<0>", str(value)).replace("\n", "\\n")


class File:
    def __init__(self, size: int = 4):
        self.size = size
        self.lines: list[str] = []
        self.nodes: dict[tuple, int] = {}

    def node(self, attribute: int, value: object, parent: int | None = None) -> int:
        key = (attribute, value, parent)
        if key not in self.nodes:
            self.nodes[key] = 12 + len(self.nodes)
            line = f"__rec=node,id={self.nodes[key]},attr={attribute},data={escaped(value)}"
            self.lines.append(line if parent is None else f"{line},parent={parent}")
        return self.nodes[key]

    def attribute(self, name: str, kind: int = STRING, unit: str = "", properties: int = 65) -> int:
        described = self.node(self.attribute("attribute.unit"), unit, kind) if unit else kind
        return self.node(NAME, name, self.node(PROPERTIES, properties, described))

    def path(self, names: str) -> list[int]:
        """The node of the regions in `names`, the outermost first, if there are any."""
        node = None
        for name in filter(None, names.split(" ")):
            kind = "mpi.function" if name.startswith("MPI_") else "region"
            node = self.node(self.attribute(kind, properties=NESTED), name, node)
        return [node] if node else []

    def snapshot(self, nodes: list[int], values: dict[int, object]) -> "File":
        fields = {"ref": nodes, "attr": values, "data": values.values()}
        texts = ["=".join([key, *map(escaped, items)]) for key, items in fields.items() if items]
        self.lines.append(",".join(["__rec=ctx", *texts]))
        return self

    def add(self, names: str, **values: object) -> "File":
        by_attribute = {self.attribute(*VALUES[key]): value for key, value in values.items()}
        return self.snapshot(self.path(names), by_attribute)

    def data(self) -> bytes:
        size = self.node(self.attribute("mpi.world.size", INT), self.size)
        return "\n".join([*self.lines, f"__rec=globals,ref={size}\n"]).encode()


def profile() -> File:
    file = File().add("", time=9, slot=0).add("main", time=0.5, calls=1, slot=1)
    return file.add("main solve", time=2, calls=10).add("main MPI_Wait", time="1.5e-05", calls=3)


def merged() -> File:
    """Rank 2 is slow, and the ranks take turns."""
    file = File()
    for rank in range(4):
        file.add("main solve", rank=rank, time=4 if rank == 2 else 1)
    for rank in range(4):
        file.add("main MPI_Barrier", rank=rank, time=0 if rank == 2 else 3)
    return file


def trace(rank: int, size: int = 4) -> File:
    """One second in main before MPI has started, and then two in solve."""
    file = File(size).add("main", offset=10**9, duration=10**9)
    return file.add("main solve", rank=rank, offset=3 * 10**9, duration=2 * 10**9)
