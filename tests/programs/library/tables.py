"""Compares profconcat.dataframe with the command's JSON and CSV, for the traces beside it."""

import io
import json
import os
import subprocess
from pathlib import Path

import pandas as pd
import profconcat
import pytest

JOB = "trace.%d"


def printed(*words: str) -> bytes:
    return subprocess.check_output([os.environ["PROFCONCAT"], *words])


def records(table: pd.DataFrame) -> list[dict[str, object]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


functions = profconcat.dataframe(JOB)
assert records(functions) == json.loads(printed("top", "--json", "-n", "all", JOB))["functions"]
assert functions.attrs["unit"] == "seconds" and functions.attrs["ranks"] == 3

ranks = profconcat.dataframe(JOB, by=["rank", "function"])
assert records(ranks) == json.loads(printed("top", "--json", "--by-rank", JOB))["rows"]
assert ranks[ranks["name"] == "=solve, fast"]["self"].tolist() == [0.001, 0.002, 0.003]
assert ranks["self"].sum() == pytest.approx(functions.attrs["total"])

calls = profconcat.dataframe(JOB, by="rank", metric="calls", restrict="f17$", ranks=[0, 2])
assert calls[["rank", "host", "name", "self"]].to_numpy().tolist() == [[2, "n0", "f17", 1]]
for by, whole in (("function", functions), ("rank", ranks)):
    nothing = profconcat.dataframe(JOB, by=by, restrict="nothing")
    assert nothing.empty and list(nothing) == list(whole)

profconcat.merge(JOB, "small.pcprof", per_rank="top")
assert profconcat.dataframe("small.pcprof", by="rank")["self"].isna().any()

intervals = profconcat.dataframe(JOB, by=("rank", "interval"))
expected = pd.read_csv(io.BytesIO(printed("timeline", "--csv", JOB)))
pd.testing.assert_frame_equal(intervals.drop(columns="host"), expected, check_dtype=False)
assert intervals.groupby("rank")["waiting"].sum().tolist() == pytest.approx([0.0007] * 3, rel=0.01)
late = profconcat.dataframe(JOB, by="interval", function="solve", from_=0.002)
assert (late.groupby("rank")["work"].sum() > 0.0009).tolist() == [False, False, True]

Path("stacks").write_text("main 1\n")
with pytest.raises(profconcat.CommandError, match="does not say when"):
    profconcat.dataframe("stacks", by="interval")
with pytest.raises(ValueError, match="must be"):
    profconcat.dataframe(JOB, by="thread")
