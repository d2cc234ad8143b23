"""Options that apply only to some formats say when they applied to no input."""

import json

import pytest
from pprof_messages import Message
from sessions import random_records, session

FOLDED = b"a;b 1\n"
PPROF = bytes(Message("cpu/nanoseconds").sample("main", 5, phase="io"))
SESSION = json.dumps(session(random_records(1))).encode()


@pytest.mark.parametrize("output", ["out.pcprof", "out.pyisession", "out.folded"])
@pytest.mark.parametrize(
    ("flags", "fitting", "other"),
    [
        (["--label", "phase=io"], PPROF, FOLDED),
        (["--input-metric", "time:ms"], FOLDED, PPROF),
        (["--timeline"], SESSION, FOLDED),
    ],
    ids=range(3),
)
def test_an_option_with_no_effect_is_named(pc, flags, fitting, other, output):
    assert "no effect" not in pc("-", *flags, "-o", output, stdin=fitting).stderr
    assert f"{flags[0]} has no effect" in pc("-", *flags, "-o", output, stdin=other).stderr


def test_a_merged_file_is_said_to_have_no_labels(pc):
    pc("-", "-o", "job.pcprof", stdin=PPROF)
    assert "has no labels" in pc("top", "--label", "phase=solve", "job.pcprof").stderr


@pytest.mark.parametrize("option", ["--wait", "--wait-self"])
def test_a_waiting_function_that_no_input_has_is_named(pc, tmp_path, option):
    (tmp_path / "in.folded").write_bytes(FOLDED)
    said = pc("ranks", option, "^b$", option, "^c$", "in.folded").stderr
    assert said == f"profconcat: note: {option} has no effect, since no function matches '^c$'\n"


def test_a_picture_format_that_is_not_written_is_named(pc, tmp_path):
    (tmp_path / "in.folded").write_bytes(FOLDED)
    assert "so it is a plain pstats file" in pc("in.folded", "out.png").stderr
