"""Compares reports with the answers of the original tools, which the corpus keeps beside a job."""

import json
import shutil
from collections import Counter
from pathlib import Path

import folded_text
import pcprof
import pytest
import support
from reports import ask


def load(folder: Path, name: str = "expected") -> dict:
    return json.loads((folder / f"{name}.json").read_text())


def copy_job(folder: Path, pattern: str, into: Path) -> Path:
    """A folder with only the job's dumps, since the expected stacks are a profile too."""
    job = into / "job"
    job.mkdir()
    for path in folder.glob(pattern):
        shutil.copy(path, job)
    return job


def by_name(
    inputs: object, *options: str, key: str = "self", scale: float = 1, **settings
) -> Counter:
    """A column of `top`, summed over the functions of one name, without zeros."""
    sums = Counter()
    for row in ask(support.run, "top", "-n", "all", inputs, *options, **settings)["functions"]:
        sums[row["name"]] += round((row[key] or 0) * scale)
    return +sums


def stacks(inputs: object, *options: str, **settings) -> Counter:
    """By the names of their functions. Times are nanoseconds."""
    text = folded_text.fold(inputs, "--frames=name", *options, **settings).stdout
    return folded_text.parse(text)


def by_unit(path: Path, metric: str) -> dict:
    """The totals of the one rank of a .pcprof file."""
    profile = pcprof.Profile(path)
    (row,) = profile.rows
    totals = Counter()
    for part in pcprof.slices_of(row["block"]):
        if part.unit is not None and (part.interval, part.metric) == (
            None,
            profile.metrics.index(metric),
        ):
            unit = profile.units(row)[part.unit]
            totals[unit[:4]] += sum(part.cells.values()) / profile.scales[metric]
    return totals


def by_second(path: Path, metric: str) -> dict:
    """The same by the second in which an interval begins."""
    profile = pcprof.Profile(path)
    (row,) = profile.rows
    level, first, _ = profile.axis(row)
    totals = Counter()
    for part in pcprof.slices_of(row["block"]):
        if part.interval is not None and part.metric == profile.metrics.index(metric):
            second = ((first + part.interval) * 390625 << level) // 10**9
            totals[second] += sum(part.cells.values()) / profile.scales[metric]
    return totals


def assert_stacks(folder: Path, inputs: object, *options: str, name: str = "expected") -> None:
    wanted = folded_text.parse((folder / f"{name}.folded").read_text())
    assert stacks(inputs, *options) == wanted


def assert_totals(answers: dict, inputs: object, *options: str, scale: float = 1) -> None:
    rows = ask(support.run, "ranks", inputs, *options)["rows"]
    totals = {row["rank"]: row["total"] * scale for row in rows}
    assert totals == pytest.approx(dict(enumerate(answers["total_by_rank"])), rel=1e-9)


def assert_finds_the_slow_rank(answers: dict, inputs: object, *names: str) -> None:
    first = ask(support.run, "imbalance", inputs)["findings"][0]
    assert first["ranks"] == str(answers["slow_rank"])
    assert first["name"] in (answers["slow_function"], *names)


def assert_same_for_any_processes(job: Path) -> None:
    outputs = [job.parent / f"{name}.pcprof" for name in ("one", "three")]
    support.run(job, "--threads", "1", "-o", outputs[0])
    support.run(job, "-o", outputs[1], np=3)
    assert outputs[0].read_bytes() == outputs[1].read_bytes()
