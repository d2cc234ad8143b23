"""Call trees to walk. Nothing here recurses, so a tree may have any depth.

A tree keeps the columns of `profconcat tree --json --packed`. A column is decoded, and a node gets
its object, only when it is first asked for.
"""

from __future__ import annotations

import json
from array import array
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Generic, TypeVar, overload

from profconcat import _merge, _packed

_T = TypeVar("_T")
_AMOUNTS = ("inclusive", "self", "other")


class _Columns(dict[str, "array[float]"]):
    """Each has a cell for each node, with NaN for None."""

    def __init__(self, blocks: list[dict[str, Any]]) -> None:
        self.blocks = blocks

    def __missing__(self, key: str) -> array[float]:
        cells = array("d")
        for block in self.blocks:
            cells += array("d", _packed.unpack(block, key))
        self[key] = cells
        return cells


class _Field(Generic[_T]):
    """An attribute that is looked up when it is read. Unlike a property, it can be assigned."""

    def __init__(self, read: Callable[[Tree, int], _T]) -> None:
        self.read = read

    @overload
    def __get__(self, node: None, owner: type) -> _Field[_T]: ...
    @overload
    def __get__(self, node: Node, owner: type) -> _T: ...
    def __get__(self, node: Node | None, owner: type) -> _T | _Field[_T]:
        return self if node is None else self.read(node._tree, node._index)


def _number(key: str) -> _Field[Any]:
    def read(tree: Tree, index: int) -> float | None:
        cell = tree._columns[key][index]
        return int(cell) if cell.is_integer() else cell if cell == cell else None

    return _Field(read)


def _flag(key: str) -> _Field[bool]:
    return _Field(lambda tree, index: tree._columns[key][index] != 0)


def _text(key: str) -> _Field[str | None]:
    def read(tree: Tree, index: int) -> str | None:
        cell = tree._columns[key][index]
        return tree._document["texts"][int(cell)] if cell == cell else None

    return _Field(read)


def _of_frame(key: str) -> _Field[Any]:
    return _Field(lambda tree, index: tree._frames[int(tree._columns["frame"][index])][key])


class Node:
    """A call path. Every key of a node in `profconcat tree --json` is an attribute."""

    __slots__ = ("__dict__", "__weakref__", "_index", "_tree")

    def __init__(self, tree: Tree, index: int) -> None:
        self._tree = tree
        self._index = index

    @property
    def parent(self) -> Node | None:
        return (
            self._tree._node(int(self._tree._columns["parent"][self._index]))
            if self._index
            else None
        )

    @cached_property
    def children(self) -> list[Node]:
        """The heaviest first."""
        ends = self._tree._columns["end"]
        found = []
        child = self._index + 1
        while child < ends[self._index]:
            found.append(self._tree._node(child))
            child = int(ends[child])
        return found

    @property
    def states(self) -> dict[str, float]:
        keys = [key for key in self._tree._columns.blocks[0] if key.startswith("states.")]
        counts = {key.removeprefix("states."): self._read(key) for key in keys}
        return {state: count for state, count in counts.items() if count}

    @property
    def values(self) -> list[dict[str, float]]:
        """With several metrics, the amounts in each."""
        if "metrics" not in self._tree._document:
            raise AttributeError("only the nodes of a tree with several metrics have values")
        suffixes = ["", *(f".{i}" for i in range(1, len(self._tree._document["metrics"])))]
        return [{key: self._read(key + suffix) for key in _AMOUNTS} for suffix in suffixes]

    @property
    def start(self) -> float:
        """In a timeline, the sampled time before it."""
        if "start" not in self._tree._columns.blocks[0]:
            raise AttributeError("only the nodes of a timeline have a start")
        return self._read("start")

    def _read(self, key: str) -> float:
        number: float = _number(key).read(self._tree, self._index)
        return number

    def walk(self) -> Iterator[Node]:
        """This node and all below it: parents before children, and the heaviest child first."""
        end = int(self._tree._columns["end"][self._index])
        return map(self._tree._node, range(self._index, end))

    def path(self) -> list[Node]:
        """The nodes from the root down to this one."""
        nodes = [self]
        while parent := nodes[-1].parent:
            nodes.append(parent)
        return nodes[::-1]

    def __reduce__(self) -> tuple[Callable[[Tree, int], Node], tuple[Tree, int]]:
        return Tree._node, (self._tree, self._index)

    def __repr__(self) -> str:
        return f"<Node {self.name!r} inclusive={self.inclusive} children={len(self.children)}>"

    name: _Field[str] = _of_frame("name")
    file: _Field[str] = _of_frame("file")
    line: _Field[int] = _of_frame("line")
    class_name = _text("class")
    depth: _Field[int] = _number("depth")
    inclusive: _Field[float] = _number("inclusive")
    self: _Field[float] = _number("self")
    other: _Field[float] = _number("other")
    other_children: _Field[int] = _number("other_children")
    estimated = _flag("estimated")
    folded = _flag("folded")
    ranks = _text("ranks")
    min: _Field[float | None] = _number("min")
    mean: _Field[float | None] = _number("mean")
    max: _Field[float | None] = _number("max")
    stddev: _Field[float | None] = _number("stddev")
    min_rank: _Field[int | None] = _number("min_rank")
    max_rank: _Field[int | None] = _number("max_rank")


class Tree:
    """Iterates over its nodes in the order of `root.walk()`. Values are in `unit`."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._frames: list[dict[str, Any]] = document["frames"]
        self._columns = _Columns(document["blocks"])
        self._made: list[Node | None] = [None] * sum(block["count"] for block in document["blocks"])
        self.metric: str = document["metric"]
        self.unit: str = document["unit"]
        self.total: float = document["total"]
        self.ranks: int = document["ranks"]
        self.estimated: bool = document["estimated"]
        self.root = self._node(0)

    def _node(self, index: int) -> Node:
        node = self._made[index]
        if node is None:
            node = self._made[index] = Node(self, index)
        return node

    @cached_property
    def nodes(self) -> list[Node]:
        return list(self)

    def __iter__(self) -> Iterator[Node]:
        return map(self._node, range(len(self)))

    def __len__(self) -> int:
        return len(self._made)

    def find(self, name: str) -> list[Node]:
        """The nodes of the functions with that name."""
        wanted = {float(i) for i, frame in enumerate(self._frames) if frame["name"] == name}
        return [self._node(i) for i, frame in enumerate(self._columns["frame"]) if frame in wanted]

    def __reduce__(self) -> tuple[type[Tree], tuple[dict[str, Any]]]:
        return Tree, (self._document,)

    def __repr__(self) -> str:
        return f"<Tree of {len(self)} nodes, {self.metric}: {self.total} {self.unit}>"


def tree(inputs: _merge.Inputs | _merge.OneRank, **options: object) -> Tree:
    """The whole call tree of the inputs. `options` are those of `profconcat tree`."""
    options = {"show_all": True, **options, "json": True, "packed": True}
    return Tree(json.loads(_merge.run("tree", inputs, options)[0].decode()))
