"""Call trees to walk. Nothing here recurses, so a tree may have any depth."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from profconcat import _merge


class Node:
    """A call path. Every key of a node in `profconcat tree --json` is an attribute."""

    name: str
    file: str
    line: int
    depth: int
    inclusive: float
    self: float
    estimated: bool
    ranks: str | None
    min: float | None
    mean: float | None
    max: float | None
    stddev: float | None
    min_rank: int | None
    max_rank: int | None

    def __init__(self, fields: dict[str, Any], parent: Node | None) -> None:
        vars(self).update(fields)
        self.class_name: str | None = fields.get("class")
        self.parent = parent
        self.children: list[Node] = []

    def walk(self) -> Iterator[Node]:
        """This node and all below it: parents before children, and the heaviest child first."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += reversed(node.children)

    def path(self) -> list[Node]:
        """The nodes from the root down to this one."""
        nodes = [self]
        while parent := nodes[-1].parent:
            nodes.append(parent)
        return nodes[::-1]

    def __repr__(self) -> str:
        return f"<Node {self.name!r} inclusive={self.inclusive} children={len(self.children)}>"


class Tree:
    """Iterates over its nodes in the order of `root.walk()`. Values are in `unit`."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self.metric: str = document["metric"]
        self.unit: str = document["unit"]
        self.total: float = document["total"]
        self.ranks: int = document["ranks"]
        self.estimated: bool = document["estimated"]
        self.nodes: list[Node] = []
        for fields in document["nodes"]:
            parent = None if fields["parent"] is None else self.nodes[fields["parent"]]
            self.nodes.append(Node(fields, parent))
            if parent:
                parent.children.append(self.nodes[-1])
        self.root = self.nodes[0]

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.nodes)

    def find(self, name: str) -> list[Node]:
        """The nodes of the functions with that name."""
        return [node for node in self.nodes if node.name == name]

    def __reduce__(self) -> tuple[type[Tree], tuple[dict[str, Any]]]:
        return Tree, (self._document,)  # pickling the linked nodes would recurse

    def __repr__(self) -> str:
        return f"<Tree of {len(self)} nodes, {self.metric}: {self.total} {self.unit}>"


def tree(inputs: _merge.Inputs | _merge.OneRank, **options: object) -> Tree:
    """The whole call tree of the inputs. `options` are those of `profconcat tree`."""
    output, _ = _merge.run("tree", inputs, {"show_all": True, **options, "json": True})
    return Tree(json.loads(output))
