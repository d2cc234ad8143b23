"""What the default run tries on each Python up to 3.13, on the later ones."""

import other_builds
import pytest
from pythons import LONG_RUN, interpreter
from support import ROOT

SUITES = [
    str(path.relative_to(ROOT / "tests"))
    for path in sorted(ROOT.glob("tests/writers/test_*.py"))
    if "(each_python" in path.read_text()
]


@pytest.mark.parametrize("suite", SUITES)
def test_the_writers_tests_pass(suite, tmp_path):
    assert all(map(interpreter, LONG_RUN))
    other_builds.check_suite(suite, " or ".join(LONG_RUN), tmp_path, options=["-m", "soak"])
