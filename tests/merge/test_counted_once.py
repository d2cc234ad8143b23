"""No data is lost or counted twice, whatever else lies among the dumps or in the output."""

import gzip
import json
import os
import pstats
import re
import shutil
import subprocess
import sys
from pathlib import Path

import dumps
import pytest
from origins import signed, write, write_beside, write_job
from pprof_messages import Message
from support import BINARY

OUTPUTS = ["job.pcprof", "job.prof", "job.folded", "job.pb.gz", "job.speedscope.json"]


def total(pc, *inputs, **options):
    return float(pc("total", *inputs, **options).stdout)


def seconds(pc, name):
    return total(pc, name, "--input-metric", "time:nanoseconds")


def kept_as(done):
    return Path(re.search(r"kept as (\S+)", done.stderr)[1])


def stacks(folder, **values):
    folder.mkdir(exist_ok=True)
    for name, value in values.items():
        (folder / name.replace("_", ".")).write_text(f"main;work {value}\nmain;rest 1\n")


# The output


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_late_dump_is_added_to_the_only_copy(pc, tmp_path, output):
    write_job(tmp_path, [0, 2], 10, size=3)
    pc("--remove", "prof.%d", "-o", output, status=3)
    write_job(tmp_path, [1], 1, size=3)
    said = pc("--remove", "prof.%d", "-o", output).stderr
    assert seconds(pc, output) == 21 and "missing" not in said and "kept as" not in said
    assert not list(tmp_path.glob("prof.*"))


def test_a_late_dump_without_an_origin_is_added_if_its_rank_is_new(pc, tmp_path):
    stacks(tmp_path, prof_0=9, prof_1=9)
    words = ["--remove", "prof.%d", "-o", "job.pcprof", "-o", "job.svg"]
    pc(*words)
    stacks(tmp_path, prof_2=0)
    pc(*words)
    assert total(pc, "job.pcprof") == 21
    assert (tmp_path / "job.svg").read_text() == pc("job.pcprof", "--format=svg", "-").stdout


@pytest.mark.parametrize("output", ["job.pcprof", "job.folded"])
@pytest.mark.parametrize("second", ["another job", "the same rank", "no firm rank"])
def test_otherwise_the_only_copy_is_moved_aside(pc, tmp_path, output, second):
    folder = tmp_path / "d"
    if second == "another job":
        write_job(folder, [0, 1], 10, size=2)
    else:
        stacks(folder, prof_0_folded=9, prof_1_folded=9)
    pattern = "d/prof.%d*" if second != "no firm rank" else "d"
    pc("--remove", pattern, "-o", output)
    before = (tmp_path / output).read_bytes()
    if second == "another job":
        write_job(folder, [2], 1, size=0, job="next")
    else:
        stacks(folder, **{"prof_0_folded" if second == "the same rank" else "prof_5_folded": 0})
    aside = kept_as(pc("--remove", pattern, "-o", output))
    assert aside.name.startswith(".") and aside.read_bytes() == before
    assert "merged 2 ranks" in pc(aside, "check.pcprof").stderr
    assert "merged 1 rank," in pc(output, "-o", "check.pcprof").stderr


def test_a_plain_merge_of_a_late_dump_keeps_the_only_copy_too(pc, tmp_path):
    write_job(tmp_path, [0, 1], 10, size=3)
    pc("--remove", "prof.%d", "-o", "job.pcprof", status=3)
    write_job(tmp_path, [2], size=3)
    assert total(pc, kept_as(pc("prof.%d", "-o", "job.pcprof", status=3)), status=0) == 20


@pytest.mark.parametrize("has_origins", [True, False])
def test_an_output_that_the_inputs_replace_is_not_kept(pc, tmp_path, has_origins):
    write_job(tmp_path, range(4), final=0) if has_origins else dumps.write_job(tmp_path, 4)
    pc("prof.%d", "out.pcprof")
    if has_origins:
        write_job(tmp_path, range(4), 2, age=9)
    expected = total(pc, "prof.%d")
    pc("--remove", "prof.%d", "out.pcprof")
    assert os.listdir(tmp_path) == ["out.pcprof"] and total(pc, "out.pcprof") == expected


@pytest.mark.parametrize("output", OUTPUTS)
def test_an_append_never_adds_a_process_again(pc, tmp_path, output):
    write_job(tmp_path, range(3), final=0)
    for inputs in ["prof.[01]", "prof.[01]", "prof.0", "prof.[12]", "prof.%d"]:
        pc("--append", inputs, "-o", output)
    assert seconds(pc, output) == 3
    write_job(tmp_path, range(3), 5, age=9)
    assert "would be counted twice" in pc("--append", "prof.0", "-o", output, status=3).stderr
    assert seconds(pc, output) == 3
    pc("--append", "prof.%d", "-o", output)
    assert seconds(pc, output) == 15
    write_job(tmp_path, range(3), 1, pid=200, start=3000)  # the same job id, in other processes
    pc("--append", "prof.%d", "-o", output)
    assert seconds(pc, output) == 18


def test_later_dumps_never_take_the_place_of_other_data(pc, tmp_path):
    write_job(tmp_path, [0], final=0)
    dumps.write(tmp_path / "plain", dumps.flat_stats(f=100.0))
    pc("prof.0", "plain", "-o", "sum.prof", "--expect-ranks", 0)
    write_job(tmp_path, [0], 5, age=9)
    pc("--append", "prof.0", "-o", "sum.prof", status=3)
    assert total(pc, "sum.prof") == 101


def test_remove_leaves_the_dump_of_a_running_process(pc, tmp_path):
    program = "import sys; print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-m", "profconcat", "-o", "prof.%d", "--every", "0.1", "-c", program]
    env = {**os.environ, "PYTHONPATH": str(BINARY.parent / "python")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    words = ["--append", "--remove", "prof.%d", "-o", "job.pcprof"]
    with subprocess.Popen(command, cwd=tmp_path, env=env, **pipes) as job:
        while job.poll() is None and not (tmp_path / "prof.0").exists():
            pc("--version")
        assert "still runs" in pc(*words, status=3).stderr
        assert (tmp_path / "prof.0").exists() and not (tmp_path / "job.pcprof").exists()
    expected = total(pc, "prof.0")
    pc(*words)
    assert total(pc, "job.pcprof") == expected and os.listdir(tmp_path) == ["job.pcprof"]


def test_the_summary_names_the_dumps_that_are_not_final(pc, tmp_path):
    write_job(tmp_path, [0, 3])
    write_job(tmp_path, [1, 2], final=0)
    for output in "out", "out.%d":
        assert pc("prof.%d", output).stderr.endswith("; not final: ranks 1-2\n")


def test_remove_is_refused_if_a_file_lacks_the_metric_that_is_written(pc, tmp_path):
    def save(name, *types):
        (tmp_path / name).write_bytes(bytes(Message(*types).sample("main work", 10, 10)))

    save("p.0", "samples/count", "cpu/nanoseconds")
    save("p.1", "inuse_objects/count", "inuse_space/bytes")
    assert "would lose data" in pc("--remove", "p.%d", "out.prof", status=2).stderr
    assert sorted(os.listdir(tmp_path)) == ["p.0", "p.1"]
    save("p.1", "samples/count", "cpu/nanoseconds")
    pc("--remove", "p.%d", "out.prof")


def test_a_dump_in_a_directory_is_not_replaced_as_the_output(pc, tmp_path):
    dumps.write_job(tmp_path / "d", 20)
    assert "both an input and the output" in pc("d", "-o", "d/prof.7", status=2).stderr


# Other files beside the dumps


@pytest.mark.parametrize("name", ["energy.txt", "energy.csv"])
def test_text_that_parses_as_stacks_is_neither_merged_nor_removed(pc, tmp_path, name):
    expected = dumps.added(dumps.write_job(tmp_path / "out", 3))
    (tmp_path / "out" / name).write_text("dt=0.1;nx=64;energy 12.5\n" * 3 + "the end")
    assert f"{name}: left out" in pc("--remove", "out/", "job.prof", status=3).stderr
    pc("--remove", "out/", "job.prof", status=1)
    dumps.assert_same_stats(dumps.load(tmp_path / "job.prof"), expected)
    assert os.listdir(tmp_path / "out") == [name]


def test_stacks_that_may_be_other_text_are_merged_once_and_stay(pc, tmp_path):
    stacks(tmp_path / "d", prof_0=1, prof_1=2, own_folded=3)
    for status in 0, 1:
        pc("--append", "--remove", "d", "job.pcprof", status=status)
        assert total(pc, "job.pcprof") == 9
    assert sorted(os.listdir(tmp_path / "d")) == ["prof.0", "prof.1"]


@pytest.mark.parametrize("np", [None, 2])
@pytest.mark.parametrize("has_origins", [True, False])
def test_copies_count_once_and_are_never_removed(pc, tmp_path, has_origins, np):
    folder = tmp_path / "d"
    for rank in range(12):  # the ranks are identical
        write(folder / f"prof.{rank}", rank, size=12)
        if not has_origins:
            dumps.write(folder / f"prof.{rank}", dumps.flat_stats(work=1.0))
    content = (folder / "prof.5").read_bytes()
    copies = {"prof.5.gz": gzip.compress(content), "prof.5.bak": content, "prof.5.~1~": content}
    copies["prof.6.gz"] = gzip.compress((folder / "prof.6").read_bytes())[:30]  # not yet finished
    for name, data in copies.items():
        (folder / name).write_bytes(data)
    assert total(pc, "d", np=np) == total(pc, *folder.iterdir()) == 12
    for status in 0, 1:
        pc("--append", "--remove", "d", "job.pcprof", status=status)
    assert total(pc, "job.pcprof") == 12 and set(os.listdir(folder)) == copies.keys()


def test_the_latest_dump_of_a_process_counts(pc, tmp_path):
    write_job(tmp_path, range(4), 3, age=9)
    (tmp_path / "prof.1.bak").write_bytes(signed(1, 1, final=0))
    (tmp_path / "prof.2.bak").write_bytes(signed(2, 4, age=10))
    assert total(pc, "prof.*") == 13


def test_a_backup_with_other_content_is_a_file_of_its_own(pc, tmp_path):
    stacks(tmp_path, prof_0=1, prof_1=2, prof_1_bak=3)
    assert total(pc, "prof.*") == 9


@pytest.mark.parametrize("names", ["prof.{}", "test_{}.prof"])
def test_a_sum_that_another_tool_made_is_left_out(pc, tmp_path, names):
    labels = range(5) if names == "prof.{}" else "abcde"
    paths = [
        dumps.write(tmp_path / "d" / names.format(label), dumps.random_stats(label))
        for label in labels
    ]
    expected = dumps.added(paths)
    pstats.Stats(*map(str, paths)).dump_stats(tmp_path / "d/combined.prof")
    assert "combined.prof: left out: it equals the sum" in pc("--remove", "d", "out").stderr
    dumps.assert_same_stats(dumps.load(tmp_path / "out"), expected)
    assert os.listdir(tmp_path / "d") == ["combined.prof"]


def test_a_copied_folded_merge_is_known_by_its_content(pc, tmp_path):
    stacks(tmp_path / "d", prof_0=1, prof_1=2)
    dumps.write_job(tmp_path / "e", 3)
    for folder in "d", "e":
        expected = total(pc, folder)
        pc(folder, "merged.folded")
        shutil.copy(tmp_path / "merged.folded", tmp_path / folder)
        assert total(pc, folder) == expected
    (tmp_path / "d/merged.folded").write_text("main;work 2\nmain;rest 3\n")  # the total alone
    assert total(pc, "d") == 10


def test_what_lies_beside_a_job_is_none_of_its_ranks(pc, tmp_path):
    dumps.write_job(tmp_path / "d", 3)
    expected = pc("ranks", "d").stdout
    (tmp_path / "d/flame.folded").write_text("main;work 2\n")
    (tmp_path / "d/config.json").write_text('{"steps": 1}')
    done = pc("ranks", "d", status=3)
    assert done.stdout == expected
    assert "flame.folded: left out" in done.stderr and "config.json: left out" in done.stderr
    assert total(pc, "d/prof.%d", "d/flame.folded", "--metric=samples") == 2


@pytest.mark.parametrize("earlier", ["prof.all", "prof.folded", "all.pcprof"])
def test_an_earlier_merge_that_the_shell_caught_is_left_out(pc, tmp_path, earlier):
    stacks(tmp_path, prof_0=1, prof_1=2)
    pc("prof.%d", earlier, *["--format=folded"] * (earlier == "prof.all"))
    assert total(pc, "prof.0", "prof.1", earlier) == 5
    assert total(pc, "prof.%d", earlier) == 10  # beside a pattern, it is meant


def test_the_marker_of_folded_stacks_lapses_when_they_are_overwritten(pc, tmp_path):
    stacks(tmp_path, prof_0=1, prof_1=2)
    pc("prof.%d", "sum.folded")
    assert "merged 2 ranks" in pc("sum.folded", "a").stderr
    stacks(tmp_path, sum_folded=4)
    assert "merged 1 rank," in pc("sum.folded", "b").stderr


# Ranks


def test_ranks_follow_the_names_where_one_is_absent(pc, tmp_path):
    for rank in {*range(12)} - {5}:
        dumps.write(tmp_path / f"d/prof.{rank}", dumps.flat_stats(f=9.0 if rank == 7 else 1.0))
    for inputs in ["d"], ["d/prof.*"], list((tmp_path / "d").iterdir()):
        done = pc("imbalance", *inputs)
        assert "Rank 7 is slow" in done.stdout and "missing rank 5" in done.stderr
    pc("total", "--expect-ranks", 11, "d")


def test_process_ids_are_no_ranks(pc, tmp_path):
    dumps.write_job(tmp_path, [41230, 41236, 41301], name="w-{}.prof")
    assert "missing" not in pc("w-%d.prof", "out").stderr
    rows = json.loads(pc("ranks", "--json", "w-*.prof").stdout)["rows"]
    assert [row["rank"] for row in rows] == [0, 1, 2]


def test_the_tasks_of_an_array_are_taken_together(pc, tmp_path):
    for task in range(3):
        write_job(tmp_path, [task], job=f"{8 + task}.a", size=0, start=task + 5, more=" array=8")
    write_job(tmp_path, [3], 100, job="3.a", size=0, start=1, more=" array=3")
    assert total(pc, "prof.%d", status=3) == total(pc, "prof.%d", "--job", "8") == 3
    assert "missing" not in pc("total", "prof.%d", "--job", "10.a").stderr


def test_explain_has_a_line_for_each_file(pc, tmp_path):
    write_job(tmp_path / "d", [0], size=1)
    write_job(tmp_path / "d", [1], job="old", start=1)
    (tmp_path / "d/notes").write_text("<html>")
    said = pc("total", "--explain", "--quiet", "d", status=3).stderr
    assert "d/prof.0: used as rank 0 of the job 'new', by its origin" in said
    assert "d/prof.1: left out: it belongs to an older job" in said and "d/notes: left out" in said


# Merges that hold more or less than the dumps beside them


def two_functions(folder):
    for rank, (name, value) in enumerate([("first", 100), ("second", 200)]):
        write_beside(folder / f"prof.{rank}", rank, size=2)
        (folder / f"prof.{rank}").write_text(f"main;{name} {value}\n")


def test_a_merge_with_unknown_data_does_not_take_its_dumps_away(pc, tmp_path):
    two_functions(tmp_path / "d")
    (tmp_path / "d/extra.folded").write_text("main;extra 1\n")
    pc("d", "-o", "d/all.pcprof")
    assert total(pc, "d") == 301


def test_a_filtered_merge_never_stands_for_whole_dumps(pc, tmp_path):
    two_functions(tmp_path / "d")
    pc("--append", "d", "-o", "whole.pcprof")
    pc("--append", "--focus", "first", "d", "-o", "whole.pcprof")
    assert total(pc, "whole.pcprof") == 300
    for name in ("first", "second"):
        pc("--focus", name, "d", "-o", f"{name}.pcprof")
    assert total(pc, "first.pcprof", "second.pcprof") == 300
    assert total(pc, "first.pcprof", "whole.pcprof") == 300
    shutil.copy(tmp_path / "first.pcprof", tmp_path / "d")
    (tmp_path / "d/prof.0").unlink()
    assert total(pc, "d", status=3) == 200


def test_a_merge_of_other_ranks_counts_beside_numbered_dumps(pc, tmp_path):
    stacks(tmp_path / "d", prof_0=0, prof_1=9, prof_2=99, prof_3=999)
    pc("--remove", "--ranks", "0-1", "d/prof.%d", "-o", "d/part.pcprof")
    for name in ("prof.2", "prof.3"):
        (tmp_path / "d" / name).rename(tmp_path / "d" / f"{name}.folded")
    assert total(pc, "d") == 1111


def test_each_output_gets_what_it_lacks(pc, tmp_path):
    two_functions(tmp_path / "d")
    pc("--append", "d", "-o", "a.pcprof", "--per-rank", "all")
    before = (tmp_path / "a.pcprof").read_bytes()
    assert "nothing new" in pc("--append", "d", "-o", "a.pcprof", "-o", "c.svg").stderr
    pc("--append", "d", "-o", "a.pcprof", "-o", "b.folded")
    assert total(pc, "b.folded") == 300 and "second" in (tmp_path / "c.svg").read_text()
    pc("--append", "--remove", "d", "-o", "a.pcprof")
    assert (tmp_path / "a.pcprof").read_bytes() == before and not list((tmp_path / "d").iterdir())


def test_files_that_were_spared_stay_in_the_output(pc, tmp_path):
    stacks(tmp_path / "d", prof_0=9, prof_1=9)
    pc("--remove", "d", "-o", "a.pcprof")
    stacks(tmp_path / "d", prof_2=0)
    pc("--remove", "d", "-o", "a.pcprof")
    assert total(pc, "a.pcprof") == 21


def test_text_that_was_left_out_does_not_replace_the_output(pc, tmp_path):
    write_job(tmp_path / "d", range(2), size=2)
    for name in ("energy.txt", "residual.txt"):
        (tmp_path / "d" / name).write_text("dt=0.1;nx=64;energy 12.5\n")
    pc("--remove", "d", "-o", "job.pcprof", status=3)
    (tmp_path / "d/energy.txt").write_text("dt=0.1;nx=64;energy 12.5\n" * 2)
    pc("--remove", "d", "-o", "job.pcprof", status=1)
    assert total(pc, "job.pcprof") == 2


def test_an_output_for_each_rank_takes_late_dumps_and_no_backups(pc, tmp_path):
    stacks(tmp_path, prof_0=9, prof_1=9, prof_1_bak=9)
    words = ["--append", "--remove", "prof.%d*", "-o", "r.%d.pcprof"]
    pc(*words)
    pc(*words, status=None)
    assert total(pc, "r.1.pcprof") == 10 and (tmp_path / "prof.1.bak").exists()
    for pid in (100, 101):
        write(tmp_path / "d/prof.0", 0, size=1, pid=pid)
        pc("--remove", "d/prof.%d", "-o", "s.%d.pcprof")
    assert total(pc, "s.0.pcprof") == 2


def test_two_sums_are_both_left_out(pc, tmp_path):
    stacks(tmp_path / "d", a_folded=2, b_folded=3)
    for name in ("combined.folded", "merged.folded"):
        (tmp_path / "d" / name).write_text("main;work 5\nmain;rest 2\n")
    assert total(pc, "d") == 7


def test_a_plain_merge_of_a_late_dump_keeps_the_only_copy(pc, tmp_path):
    stacks(tmp_path, prof_0=9, prof_1=9)
    pc("--remove", "prof.%d", "-o", "job.pcprof")
    stacks(tmp_path, prof_2=0)
    assert total(pc, kept_as(pc("prof.%d", "-o", "job.pcprof"))) == 20


def test_the_outputs_of_one_merge_count_once(pc, tmp_path):
    for folder, value in [("d", 1.0), ("e", 2.0)]:
        for rank in range(2):
            dumps.write(tmp_path / f"prof.{rank}", dumps.flat_stats(work=value))
        (tmp_path / folder).mkdir()
        pc("--remove", "prof.%d", "-o", f"{folder}/job.pcprof", "-o", f"{folder}/a.prof")
    done = pc("total", "d")
    assert float(done.stdout) == 2 and "d/a.prof: left out" in done.stderr
    shutil.copy(tmp_path / "e/job.pcprof", tmp_path / "d/other.pcprof")
    assert total(pc, "d") == 6


def test_other_json_does_not_displace_folded_stacks(pc, tmp_path):
    stacks(tmp_path / "d", rank0_txt=1, rank1_txt=2)
    (tmp_path / "d/settings.json").write_text('{"a": 1}')
    assert total(pc, "d", status=3) == 5


def test_the_days_of_a_month_are_no_ranks(pc, tmp_path):
    stacks(tmp_path / "d", **{f"2027-01-0{day}_folded": 1 for day in (1, 2, 3, 5)})
    assert "missing" not in pc("total", "d").stderr
