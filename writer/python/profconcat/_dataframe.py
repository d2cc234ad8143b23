"""Gives reports as pandas tables."""

from __future__ import annotations

import importlib
import json
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from profconcat import _merge, _packed

if TYPE_CHECKING:
    from pandas import DataFrame

_Document = dict[str, Any]
_FUNCTION_TYPES = {
    **{"file": str, "line": "int64", "name": str, "calls": "Int64", "primitive_calls": "Int64"},
    **dict.fromkeys(["self", "cumulative", "min", "mean", "max", "stddev"], "float64"),
    **dict.fromkeys(["min_rank", "max_rank"], "Int64"),
}
_HEAD = ("metric", "unit", "total", "ranks")


def _by_function(document: _Document) -> DataFrame:
    import pandas as pd

    return pd.DataFrame(document["functions"], columns=list(_FUNCTION_TYPES)).astype(
        _FUNCTION_TYPES
    )


def _by_rank(document: _Document) -> DataFrame:
    """It may have millions of rows, so texts are categories."""
    import numpy as np
    import pandas as pd

    blocks = document["blocks"]
    counts = [block["count"] for block in blocks]

    def column(key: str, kind: str) -> Any:
        cells = np.empty(sum(counts), kind)
        first = 0
        for block in blocks:
            cells[first : first + block["count"]] = _packed.unpack(block, key)
            first += block["count"]
        return cells

    def values(rows: list[_Document], key: str) -> list[Any]:
        return [row[key] for row in rows]

    frames, frame = document["frames"], column("frame", "int64")
    columns = {
        "rank": np.array(values(blocks, "rank"), "int64").repeat(counts),
        "host": pd.Categorical(values(blocks, "host")).repeat(counts),
        "file": pd.Categorical(values(frames, "file")).take(frame),
        "line": np.array(values(frames, "line"), "int64")[frame],
        "name": pd.Categorical(values(frames, "name")).take(frame),
        "self": column("self", "float64"),
    }
    return pd.DataFrame(columns, copy=False)


def _by_interval(document: _Document) -> DataFrame:
    import numpy as np
    import pandas as pd

    rows, intervals = document["rows"], document["intervals"]
    ranks = np.array([row["rank"] for row in rows], "int64")
    columns = {
        "rank": ranks.repeat(len(intervals)),
        "host": pd.Categorical([row["host"] for row in rows]).repeat(len(intervals)),
    }
    for key in ("from", "to"):
        columns[key] = np.tile(np.array([span[key] for span in intervals], "float64"), len(rows))
    unknown = [None] * len(intervals)
    for key in ("work", "ready", "blocked", "waiting"):
        columns[key] = np.array([row[key] or unknown for row in rows], "float64").ravel()
    return pd.DataFrame(columns, copy=False)


_TABLES: dict[str, tuple[str, Mapping[str, object], Callable[[_Document], DataFrame]]] = {
    "function": ("top", {}, _by_function),
    "function,rank": ("top", {"by_rank": True, "packed": True}, _by_rank),
    "interval,rank": ("timeline", {}, _by_interval),
}
_SHORT_NAMES = {"rank": "function,rank", "interval": "interval,rank"}


def dataframe(
    inputs: _merge.Inputs, by: str | Iterable[str] = "function", **options: object
) -> DataFrame:
    """A table with a row for each function, each rank and function, or each rank and interval.

    `by` is "function", ("rank", "function") or ("rank", "interval"); "rank" and "interval" are
    short for the last two. `options` are those of `profconcat top`, or by interval of `timeline`.
    """
    key = ",".join(sorted(map(str.strip, by.split(",") if isinstance(by, str) else by)))
    table = _TABLES.get(_SHORT_NAMES.get(key, key))
    if table is None:
        raise ValueError(
            f'by is {by!r}, but must be "function", ("rank", "function") or ("rank", "interval")'
        )
    try:
        importlib.import_module("pandas")
    except ImportError as error:
        raise ImportError("profconcat.dataframe needs pandas: pip install pandas") from error
    report, fixed, convert = table
    options = {"limit": "all", **options, **fixed, "json": True}
    document = json.loads(_merge.run(report, inputs, options)[0].decode())
    frame = convert(document)
    frame.attrs.update({key: document[key] for key in _HEAD})
    return frame
