"""`imbalance FOLDER` names the slow rank of real jobs, whatever lies beside their files."""

import pytest
from reports import ask

SLOW_RANKS = {
    "chrome/viztracer": "3",
    "perf": "2",
    "perf/dwarf": "2",
    "perf/flat": "2",
    "perf/two-events": "2",
    "tachyon": "3",
    "tachyon/threads-cpu": "3",
    "callgrind": "2",
    "caliper": "2",
    "caliper/merged": "2",
    "caliper/trace": "2",
}


@pytest.mark.parametrize("folder", SLOW_RANKS)
def test_the_slow_rank_is_named(pc, corpus, folder):
    answer = ask(pc, "imbalance", corpus / folder, status=3)
    assert answer["ranks"] == 4 and f"Rank {SLOW_RANKS[folder]} is slow" in answer["verdict"]
    assert "Not compared" not in answer["verdict"]
