"""top --by-rank: the table of ranks and functions in long form."""

import marshal
import random
import subprocess

import dumps
import pytest
import support
from reports import ask, ask_csv, key_of, write_sampled, write_traced

FUNCTIONS = 200  # more than --per-rank top keeps of a rank


@pytest.fixture
def job(tmp_path):
    """Seconds by rank and function, in whole quarters so that they compare exactly."""
    rng = random.Random(1)
    ranks = [
        {f"f{i}": rng.randrange(1, 4000) / 4 for i in range(FUNCTIONS) if rng.random() < 0.8}
        for _ in range(5)
    ]
    write_traced(tmp_path, ranks)
    return {(rank, name): own for rank, row in enumerate(ranks) for name, own in row.items()}


def cells(rows):
    found = {(row["rank"], row["name"]): row["self"] for row in rows}
    assert len(found) == len(rows)
    return found


def test_every_route_gives_each_ranks_own_values(pc, job):
    answer = ask(pc, "top", "--by-rank", "prof.%d")
    assert cells(answer["rows"]) == job and answer["approximate"] is False
    assert (answer["ranks"], answer["total"]) == (5, sum(job.values()))
    pc("prof.%d", "job.pcprof")
    pc("prof.%d", "--ranks=0,3", "a.pcprof")
    pc("prof.%d", "--ranks=1-2,4", "b.pcprof")
    assert ask(pc, "top", "--by-rank", "job.pcprof") == answer
    assert ask(pc, "top", "--by-rank", "b.pcprof", "a.pcprof") == answer
    assert ask(pc, "top", "--by-rank", "prof.%d", np=3) == answer


def test_csv_has_the_rows_of_json(pc, job):
    rows = ask_csv(pc, "top", "--by-rank", "prof.%d")
    assert list(rows[0]) == ["rank", "host", "file", "line", "name", "self"]
    assert {(int(row["rank"]), row["name"]): float(row["self"]) for row in rows} == job


@pytest.mark.parametrize("options", ["-n 3", "--sort name -n 7", "--restrict f1.$"])
def test_the_functions_and_their_order_are_those_of_top(pc, job, options):
    names = [row["name"] for row in ask(pc, "top", *options.split(), "prof.%d")["functions"]]
    rows = ask(pc, "top", "--by-rank", *options.split(), "prof.%d")["rows"]
    expected = [(rank, name) for rank in range(5) for name in names if (rank, name) in job]
    assert list(cells(rows)) == expected


def test_values_that_were_not_stored_are_unknown(pc, job):
    pc("prof.%d", "--per-rank=top", "small.pcprof")
    answer = ask(pc, "top", "--by-rank", "small.pcprof")
    found = cells(answer["rows"])
    assert answer["approximate"] is True and found.keys() == job.keys()
    assert None in found.values()
    assert all(own in (None, job[key]) for key, own in found.items())


def test_samples_are_summed_over_call_paths_and_names_stay_text(pc, tmp_path):
    name = '=cmd("a,b")'
    pattern = write_sampled(tmp_path, [{f"a;{name}": 2, f"b;{name}": 3}, {"a": 4}])
    assert cells(ask(pc, "top", "--by-rank", pattern)["rows"]) == {(0, name): 5, (1, "a"): 4}
    assert [row["name"] for row in ask_csv(pc, "top", "--by-rank", pattern)] == [f"'{name}", "a"]


def test_rows_name_the_file_and_line(pc, tmp_path):
    expected = {}
    for rank in range(3):
        dumps.write(tmp_path / f"prof.{rank}", dumps.random_stats(rank))
        stats = marshal.loads((tmp_path / f"prof.{rank}").read_bytes())
        expected |= {(rank, key): row[2] for key, row in stats.items() if row[2]}
    rows = ask(pc, "top", "--by-rank", "prof.%d")["rows"]
    assert {(row["rank"], key_of(row)): row["self"] for row in rows} == pytest.approx(expected)


def test_what_it_cannot_do_is_refused(pc, job):
    pc("prof.%d", "merged.prof")
    assert "--by-rank" in pc("top", "--by-rank", "merged.prof", status=1).stderr
    assert "--pstats" in pc("top", "--by-rank", "--pstats", "prof.%d", status=2).stderr
    assert "--by-rank" in pc("top", "--json", "--packed", "prof.%d", status=2).stderr
    assert "JSON" in pc("top", "--by-rank", "--csv", "--packed", "prof.%d", status=2).stderr.upper()


def test_a_long_table_is_streamed(tmp_path):
    """When its first byte comes, the command holds only a small part of the table."""
    write_sampled(tmp_path, [{f"{'n' * 2000}{i}": 1 for i in range(500)}])
    for rank in range(1, 200):
        (tmp_path / f"folded.{rank}").hardlink_to(tmp_path / "folded.0")
    subprocess.run([support.BINARY, "folded.%d", "job.pcprof"], cwd=tmp_path, check=True)
    command = [support.BINARY, "top", "--by-rank", "job.pcprof"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        size = len(process.stdout.read(1))
        with open(f"/proc/{process.pid}/status") as status:
            (kibibytes,) = (int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        while chunk := process.stdout.read(1 << 20):
            size += len(chunk)
    assert process.returncode == 0 and size > 200e6 and kibibytes * 1024 < size / 2
