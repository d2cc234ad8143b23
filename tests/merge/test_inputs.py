"""Which files a command line stands for, and what is said about the bad ones."""

import gzip
import io
import json
import os
import pstats
import random
import re
import tarfile
import time

import dumps
import memray_captures
import pytest
import sessions
from support import BINARY, execute


def test_every_kind_of_input_gives_the_same_bytes(pc, tmp_path):
    paths = dumps.write_job(tmp_path / "d", 12)
    shuffled = random.Random(1).sample(paths, len(paths))
    lines = ["\ufeff# dumps", "", *(f"d/{path.name} " for path in shuffled)]
    (tmp_path / "list").write_text("\r\n".join(lines))
    pc("d/prof.%d", "reference")
    dumps.assert_merged(tmp_path / "reference", paths)
    forms = [["d"], ["d/"], ["d/*"], ["?/prof.[0-9]*"], ["@list"], shuffled, ["merge", "d"]]
    forms += [["d/prof.%d", "d/../d/prof.1*", "d", paths[3]]]
    forms += [["--threads", count, "d"] for count in ["1", "3", "64"]]
    for form in forms:
        pc(*form, "-o", "out")
        assert (tmp_path / "out").read_bytes() == (tmp_path / "reference").read_bytes(), form


@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        ("prof.%d", ["prof.0", "prof.1", "prof.02"], ["prof.", "prof.1x", "xprof.3", "prof.-1"]),
        ("p%04d", ["p0000", "p0001", "p12345"], ["p1", "p00002"]),
        ("%h.%j.%d", ["n1.example.77.0", "n2.77.1"], ["n1.0"]),
        ("100%%.%d", ["100%.0"], ["100.1"]),
        ("r%d/prof.%d", ["r0/prof.0", "r1/prof.1"], ["r0/prof.1"]),
        ("r%d", ["r0/a", "r0/b", "r1"], ["r0/.hidden", "r0/sub/c"]),
        ("*%d", ["a10", "b11"], [".c12"]),
        ("run[1].prof", ["run[1].prof"], ["run1.prof"]),
        pytest.param("*a" * 20 + "b", ["a" * 99 + "b"], ["a" * 100], id="many stars"),
        pytest.param("%h" + "*a" * 20 + "-%h", ["a" * 60 + "-aaa"], ["a" * 60 + "-b"], id="and %h"),
    ],
)
def test_patterns(pc, tmp_path, pattern, matching, others):
    paths = [dumps.write(tmp_path / name, dumps.random_stats(name)) for name in matching + others]
    pc(pattern, "out")
    dumps.assert_merged(tmp_path / "out", paths[: len(matching)])


def test_a_wildcard_leaves_the_rank_its_digits(pc, tmp_path):
    dumps.write_job(tmp_path, [10, 12], name="a{}")
    assert "missing ranks 0-9,11" in pc("*%d", "out").stderr


def test_hard_links_are_different_files(pc, tmp_path):
    (path,) = dumps.write_job(tmp_path, 1)
    os.link(path, tmp_path / "prof.1")
    pc("prof.%d", "out")
    dumps.assert_merged(tmp_path / "out", [path, path])


def test_standard_input_and_output(pc, tmp_path):
    first, second = dumps.write_job(tmp_path, 2)
    done = pc("-", second, "-", stdin=gzip.compress(first.read_bytes()), text=False)
    (tmp_path / "out").write_bytes(done.stdout)
    dumps.assert_merged(tmp_path / "out", [first, second])


def test_an_output_is_never_its_own_input(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 3)
    for pattern, output in [("prof.*", "prof.all"), ("prof.%d", "prof.99")]:
        pc(pattern, output)
        pc(pattern, output)
        dumps.assert_merged(tmp_path / output, paths)
        (tmp_path / output).unlink()
    assert "both an input and the output" in pc("prof.%d", "prof.2", status=2).stderr


@pytest.mark.parametrize("earlier", ["merged.prof", "prof.99", "all.pcprof"])
def test_an_earlier_merge_is_left_out(pc, tmp_path, earlier):
    paths = dumps.write_job(tmp_path / "d", 5)
    pc("d/prof.%d", f"d/{earlier}")
    assert f"d/{earlier}: left out" in pc("d", "out").stderr
    dumps.assert_merged(tmp_path / "out", paths)


def test_a_compressed_or_stale_earlier_merge_is_left_out(pc, tmp_path):
    paths = [dumps.write(tmp_path / f"d/prof.{n}", dumps.random_stats(n, 5000)) for n in range(2)]
    old = tmp_path / "d/old.gz"
    old.write_bytes(gzip.compress(pc("d", "-", text=False).stdout, 1))
    pc("d", "out")
    dumps.assert_merged(tmp_path / "out", paths)
    os.utime(old, (time.time() - 86400,) * 2)
    assert "an older merge" in pc("d", "out", status=3).stderr


@pytest.fixture(scope="module")
def scattered(tmp_path_factory):
    """So many separate ranks that their list is longer than any window on a file."""
    folder = tmp_path_factory.mktemp("scattered")
    ranks = range(10**9, 10**9 + 26000, 2)
    for rank in ranks:
        (folder / f"p.{rank}").write_text("a;b 1\n")
    return folder / "p.%d", len(ranks)


@pytest.mark.parametrize(
    "extension", ["prof", "prof.gz", "pcprof", "pb.gz", "speedscope.json", "pyisession", "folded"]
)
def test_an_earlier_merge_of_scattered_ranks_is_left_out(pc, scattered, extension):
    pattern, count = scattered
    merged = pattern.with_name(f"{extension}-merge.{extension.replace('prof.gz', 'prof')}")
    pc(pattern, "-o", merged)
    if extension == "prof.gz":
        merged.write_bytes(gzip.compress(merged.read_bytes()))
    assert f"merged {count} ranks, 1 file" in pc(merged, "out.prof").stderr
    both = [pattern, pattern.with_name(f"{extension}-*")]
    again = pc(*both, "-o", "-", "--format", "folded")
    assert f"{merged}: left out" in again.stderr
    assert again.stdout == f"a;b {count}\n"


def test_the_options_that_finish_scattered_ranks_fit_a_command_line(pc, tmp_path, scattered):
    pattern, count = scattered
    (tmp_path / f"out.{10**9 + 2}.folded").write_bytes(bytes(50))
    failed = pc(pattern, "--append", "-o", "out.%d.folded", "--threads", 1, status=3)
    options = re.search(r"; (--ranks .*) finishes the", failed.stderr)[1].split()
    written = len(list(tmp_path.glob("out.*"))) - 1
    rest = pc(pattern, *options, "-o", "-", "--format", "folded")
    assert rest.stdout == f"a;b {count - written}\n"


def test_stray_files_do_not_displace_partials(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 3)
    (tmp_path / "d").mkdir()
    (tmp_path / "d/README").write_text("notes on the job")
    (tmp_path / "d/node4.pcprof").touch()
    for rank in range(3):
        pc("prof.%d", "--ranks", rank, f"d/node{rank + 1}.pcprof")
    pc("d", "out", status=3)
    dumps.assert_merged(tmp_path / "out", paths)
    pc("d/node%d.pcprof", "--ranks", "0", "out")
    dumps.assert_merged(tmp_path / "out", paths[:1])


def test_files_converted_one_by_one_keep_their_ranks(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 3)
    for rank, path in enumerate(paths):
        pc(path, f"new.{rank}")
    pc("new.%d", "--ranks", "2", "out")
    dumps.assert_merged(tmp_path / "out", paths[2:])


def test_ranks_in_two_merged_files_draw_a_warning(pc, tmp_path):
    dumps.write_job(tmp_path, 3)
    pc("prof.%d", "-o", "a.prof", "-o", "b.pcprof")
    assert "ranks 0-2 more than once" in pc("a.prof", "b.pcprof", "out").stderr
    assert "3 of these ranks already" in pc("--append", "prof.%d", "b.pcprof").stderr


def test_the_order_of_patterns_does_not_matter(pc, tmp_path):
    dumps.write_job(tmp_path, 2, name="prof.{}.node")
    patterns = ["prof.%d.%h", "prof.%d.*"]
    outputs = [pc(*each, "--format=pcprof", "-", text=False) for each in (patterns, patterns[::-1])]
    assert outputs[0].stdout == outputs[1].stdout


def test_a_merge_of_other_ranks_is_kept(pc, tmp_path):
    early = dumps.write_job(tmp_path / "early", 2)
    (tmp_path / "d").mkdir()
    pc("early/prof.%d", "d/part.prof")
    os.utime(tmp_path / "d/part.prof", (time.time() - 5,) * 2)
    late = dumps.write_job(tmp_path / "d", [2, 3])
    pc("d", "out")
    dumps.assert_merged(tmp_path / "out", early + late)


def test_a_shell_expanded_list_keeps_its_last_file(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 3)
    before = paths[-1].read_bytes()
    assert "--force" in pc(*paths, status=2).stderr
    assert "one of the dumps" in pc("-o", *paths[::-1], status=2).stderr
    assert paths[-1].read_bytes() == before
    pc(*paths, "prof.all")
    assert "earlier merge" in pc(*paths, "prof.all", "-o", "doubled").stderr
    pc("--force", *paths)
    dumps.assert_merged(paths[-1], paths[:2])


def test_an_output_for_each_rank(pc, tmp_path):
    files = {n: dumps.write_job(tmp_path, 1 + n, name=f"prof.{n}.{{}}", seed=n) for n in range(3)}
    pc("prof.%d.*", "rank.%d.prof")
    for rank, paths in files.items():
        dumps.assert_merged(tmp_path / f"rank.{rank}.prof", paths)
    assert "rank.0.prof exists" in pc("prof.%d.*", "rank.%d.prof", status=2).stderr
    twice = dumps.added(files[2] * 2)
    pc("--append", "--remove", "prof.%d.*", "rank.%d.prof", np=2)
    dumps.assert_same_stats(dumps.load(tmp_path / "rank.2.prof"), twice)
    assert sorted(os.listdir(tmp_path)) == [f"rank.{rank}.prof" for rank in range(3)]


def printed_report(path):
    text = io.StringIO()
    pstats.Stats(str(path), stream=text).print_stats()
    return text.getvalue().encode()


def test_bad_files_are_named_once_and_the_rest_is_merged(pc, tmp_path):
    good = dumps.write_job(tmp_path, [0, 9])
    data = good[0].read_bytes()
    damaged = bytearray(gzip.compress(data))
    damaged[-6] ^= 1
    causes = {
        1: (b"", "empty"),
        2: (data[:100], "byte "),
        3: (b"\x00\x01\x02\xfe" * 50, "not a profile"),
        4: (printed_report(good[0]), "printed pstats report"),
        5: (gzip.compress(data)[:200], "ends in the middle of its gzip data"),
        6: (bytes(damaged), "damaged gzip data"),
    }
    for rank, (content, _) in causes.items():
        (tmp_path / f"prof.{rank}").write_bytes(content)
    (tmp_path / "prof.7").symlink_to("nowhere")
    os.mkfifo(tmp_path / "prof.8")
    causes.update({7: (None, "No such file"), 8: (None, "not a regular file")})
    for np in [None, 3]:
        lines = pc("prof.%d", "-o", "out", np=np, status=3).stderr.splitlines()
        for rank, (_, cause) in causes.items():
            (line,) = [line for line in lines if f"prof.{rank} " in line]
            assert f"(rank {rank})" in line and cause in line
        dumps.assert_merged(tmp_path / "out", good)

    (tmp_path / "out").write_text("older")
    pc("--strict", "prof.%d", "out", status=1)
    pc("--strict", "prof.%d", "rank.%d", status=1)
    assert (tmp_path / "out").read_text() == "older" and not list(tmp_path.glob("rank.*"))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_printed_report_is_known_after_other_output(pc, tmp_path, line_end):
    report = b'{"loss": 1}\n' + printed_report(dumps.write_job(tmp_path, 1)[0])
    assert (
        "printed pstats" in pc("total", "-", stdin=report.replace(b"\n", line_end), status=1).stderr
    )


@pytest.mark.parametrize(
    "words", ["3 function calls in 2 seconds", "   Ordered by: time", "filename:lineno(function)"]
)
def test_a_profile_may_quote_a_printed_report(pc, words):
    session = sessions.session([[[sessions.frame("main")], 2]], target_description=words)
    for content in (json.dumps(session, indent=1), f"main;say {words} 2\n"):
        assert pc("total", "-", stdin=content.encode()).stdout == "2\n"


@pytest.mark.parametrize("flavour", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_archive_is_named(pc, tmp_path, flavour):
    with tarfile.open(tmp_path / "job.tar", "w", format=flavour) as archive:
        archive.add(dumps.write_job(tmp_path, 1)[0], "prof.0")
    assert "a tar archive" in pc("total", "job.tar", status=1).stderr


def test_a_function_may_have_the_name_and_place_of_tars_mark(pc, tmp_path):
    capture = memray_captures.Capture()
    capture.thread(1, "x" * (244 - len(capture.data)))
    capture.push(capture.code("ustar"))
    capture.event(memray_captures.MALLOC, 4096, 100)
    assert capture.data.index(b"ustar\0") == 257
    assert pc("total", capture.save(tmp_path / "in")).stdout == "100\n"


def test_nothing_readable_is_a_failure(pc, tmp_path):
    (tmp_path / "prof.0").touch()
    pc("prof.%d", "out", status=1)
    assert not (tmp_path / "out").exists()


def test_no_match_says_what_and_where(pc, tmp_path):
    message = pc("prof.%d", "out", status=1).stderr
    assert "'prof.%d'" in message and str(tmp_path) in message
    dumps.write_job(tmp_path, 1)
    assert "absent: no such file" in pc("prof.0", "absent", "out", status=3).stderr


def test_a_name_that_lacks_its_rank_draws_a_hint(pc, tmp_path):
    dumps.write_job(tmp_path, 2, "out.prof.{}")
    assert "give 'out.prof.%d'" in pc("top", "out.prof", status=1).stderr
    assert "%d" not in pc("top", "other.prof", status=1).stderr


def test_missing_ranks(pc, tmp_path):
    dumps.write_job(tmp_path, sorted(set(range(22)) - {2, 17, 18, 19}))
    assert "missing ranks 2,17-19\n" in pc("prof.%d", "out").stderr
    assert "ranks 2,17-19,22-23\n" in pc("--expect-ranks", "24", "prof.%d", "out", status=3).stderr
    pc("--expect-ranks", "2", "prof.[01]", "out")


def test_leftovers_of_a_larger_job_draw_a_warning(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 8)
    assert "older" not in pc("prof.%d", "out").stderr
    for path in paths[4:]:
        os.utime(path, (time.time() - 120,) * 2)
    assert "ranks 4-7" in pc("prof.%d", "out").stderr


def test_too_few_nodes_draw_a_warning(pc, tmp_path):
    dumps.write_job(tmp_path, 2)
    assert "node" not in pc("prof.%d", "out", env={"SLURM_JOB_NUM_NODES": "1"}).stderr
    message = pc("prof.%d", "out", env={"SLURM_JOB_NUM_NODES": "4"}).stderr
    assert "mpirun --map-by ppr:1:node profconcat 'prof.%d' -o 'out'" in message


def test_20000_files_need_few_descriptors(tmp_path):
    first = dumps.write(tmp_path / "prof.0", dumps.flat_stats(f=0.5))
    for rank in range(1, 20000):
        os.link(first, tmp_path / f"prof.{rank}")
    execute(["sh", "-c", 'ulimit -n 64 && exec "$0" prof.%d out', BINARY], cwd=tmp_path)
    assert dumps.load(tmp_path / "out")["app.py", 1, "f"][:3] == (20000, 20000, 10000.0)


@pytest.mark.parametrize(
    "args",
    ["", "a", "--nonsense a b", "--threads 0 a b", "a -o", "--format x a b", "run", "view"],
)
def test_usage_errors(pc, args):
    assert pc(*args.split(), status=2).stderr.count("\n") == 1


def test_command_names_are_reserved_only_in_first_place(pc, tmp_path):
    path = dumps.write(tmp_path / "view", dumps.random_stats(1))
    pc("-q", "view", "top")
    dumps.assert_merged(tmp_path / "top", [path])


@pytest.mark.parametrize("words", ["dif", "difff", "dfif", "riff", "-q diff"])
def test_a_mistyped_command_replaces_nothing(pc, tmp_path, words):
    dumps.write_job(tmp_path, 2)
    pc("prof.0", "base.pcprof")
    before = (tmp_path / "base.pcprof").read_bytes()
    assert "`profconcat diff`" in pc(*words.split(), "prof.%d", "base.pcprof", status=2).stderr
    assert (tmp_path / "base.pcprof").read_bytes() == before


@pytest.mark.parametrize("name, mode", [("app.py", 0o644), ("solver", 0o755)])
def test_a_program_is_not_replaced_as_the_last_word(pc, tmp_path, name, mode):
    paths = dumps.write_job(tmp_path, 2)
    program = tmp_path / name
    program.write_text("print('hello')\n")
    program.chmod(mode)
    assert "program" in pc("prof.%d", name, status=2).stderr
    assert "program" in pc("prof.%d", name, "--format", "folded", status=2).stderr
    assert program.read_text() == "print('hello')\n"
    pc("prof.%d", name, "--force")
    program.chmod(mode)
    pc("prof.%d", name)
    dumps.assert_merged(program, paths)


@pytest.mark.parametrize("np", [None, 3])
def test_settings_and_logs_beside_the_dumps_are_no_ranks(pc, tmp_path, np):
    paths = dumps.write_job(tmp_path / "d", 3)
    expected = dumps.added(paths)
    texts = {"params.in": "nx 512\ndt 0.001\n", **{f"job-{n}.out": "Step 1\n" for n in range(12)}}
    for name, text in texts.items():
        (tmp_path / "d" / name).write_text(text)
    done = pc("d", "out", status=3, np=np)
    assert "merged 3 ranks" in done.stderr and done.stderr.count("no call paths") == len(texts)
    for status in 3, 1:
        pc("--append", "--remove", "d", "sum.pcprof", status=status, np=np)
        assert {path.name for path in (tmp_path / "d").iterdir()} == texts.keys()
    pc("sum.pcprof", "sum.prof")
    dumps.assert_same_stats(dumps.load(tmp_path / "sum.prof"), expected)


def test_stacks_of_one_bare_frame_count_where_nothing_speaks_against_it(pc, tmp_path):
    (tmp_path / "flat.0").write_text("main 1\n")
    (tmp_path / "flat.1").write_text("main 2\n")
    (tmp_path / "deep").write_text("main;solve 4\n")
    assert pc("total", "flat.*").stdout == "3\n"
    pc("deep", "-o", "flat.pcprof")
    assert pc("total", "flat.*", status=3).stdout == "4\n"
    (tmp_path / "flat.pcprof").unlink()
    assert pc("total", "flat.%d", "deep").stdout == "7\n"
    assert pc("total", "flat.0", "deep").stdout == "5\n"
    for name in "d/serial.folded", "node1/stacks":
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("main 8\n")
    assert pc("total", "d", "node*/stacks", "deep").stdout == "20\n"
    (tmp_path / "deep").rename(tmp_path / "flat.2")
    assert pc("total", "flat.*").stdout == "7\n"


def test_a_mistyped_option_gets_a_suggestion(pc):
    assert "did you mean --append?" in pc("--apend", "a", "b", status=2).stderr
    assert "did you mean --limit?" in pc("top", "--limt=3", "a", status=2).stderr
    assert "redirect this command's output" in pc("imbalance", "-o", "a", "b", status=2).stderr
    assert "did you mean" not in pc("top", "--colossal", "a", status=2).stderr


@pytest.mark.parametrize("topic", [[], ["top"], ["serve"]])
def test_help_as_a_word(pc, topic):
    assert pc("help", *topic).stdout == pc(*topic, "--help").stdout


def test_help_version_and_quiet(pc, tmp_path):
    assert "mpirun -n 64 profconcat 'prof.%d' merged.prof" in pc("--help").stdout
    assert "MPI" in pc("--version").stdout.split("MPI library:")[1]
    dumps.write_job(tmp_path, 2)
    assert pc("--quiet", "prof.%d", "out").stderr == ""


def test_file_names_cannot_drive_the_terminal(pc, tmp_path):
    (tmp_path / "a\x1b[2Jb").touch()
    assert "a\\x1b[2Jb" in pc("a*", "out", status=1).stderr


def test_a_file_of_another_kind_is_no_rank(pc, tmp_path):
    paths = dumps.write_job(tmp_path / "d", 4)
    pc("d", "clean.pcprof")
    for name in ["a.html", "report.html"]:
        (tmp_path / "d" / name).write_text("<!doctype html>\n<html></html>\n")
    for np in [None, 2]:
        warnings = pc("d", "-o", "out.pcprof", np=np, status=3).stderr
        assert "d/report.html: left out" in warnings and "(rank" not in warnings
        assert (tmp_path / "out.pcprof").read_bytes() == (tmp_path / "clean.pcprof").read_bytes()
    assert "d/report.html: left out" in pc("d", "rank.%d", status=3).stderr
    dumps.assert_merged(tmp_path / "rank.3", paths[3:])
    assert len(list(tmp_path.glob("rank.*"))) == 4
    paths[1].write_bytes(bytes(100))
    assert (
        "d/prof.1 (rank 1, by the order of the names): left out" in pc("d", "out", status=3).stderr
    )
