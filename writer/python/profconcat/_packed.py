"""Decodes the columns that reports write with --packed."""

from __future__ import annotations

import binascii
import math
import sys
from array import array
from typing import Any


def unpack(block: dict[str, Any], key: str) -> array[float]:
    """One block's part of a column, as floats or doubles, with NaN for null."""
    packed: str | float | None = block[key]
    count: int = block["count"]
    if not isinstance(packed, str):
        return array("d", [math.nan if packed is None else packed]) * count
    data = binascii.a2b_base64(packed)
    cells = array("d" if len(data) == 8 * count else "f", data)
    if sys.byteorder == "big":
        cells.byteswap()
    return cells
