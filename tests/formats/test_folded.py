"""Folded stacks: from py-spy and as people save them, and into flamegraph.pl and inferno."""

import cProfile
import gzip
import html
import pstats
import random
import re
import sys
from collections import Counter
from decimal import Decimal

import pytest
import support
from folded_text import fold, parse

PLAIN = "main;solve 3\nmain;read file 2\nmain 1\n"
SORTED = "main 1\nmain;read file 2\nmain;solve 3\n"
SPIN = """
import time
def spin():
    end = time.time() + 0.6
    while time.time() < end:
        pass
spin()
"""


def refold(content, *args, status=0):
    content = content if isinstance(content, bytes) else content.encode()
    return fold("-", *args, stdin=content, status=status)


def drawn(viewer, path):
    """The (name, width) of each box that a flame graph tool draws."""
    done = support.execute([support.tool(viewer), "--minwidth", "0", path])
    assert done.stderr == ""
    boxes = re.findall(r"<title>([^<]*) \(([\d,]+) samples, [\d.]+%\)</title>", done.stdout)
    return sorted((html.unescape(name), int(width.replace(",", ""))) for name, width in boxes)


def boxes_of(stacks):
    widths = Counter()
    for stack, count in stacks.items():
        frames = ("all", *stack.split(";"))
        for depth in range(len(frames)):
            widths[frames[: depth + 1]] += count
    return sorted((path[-1], width) for path, width in widths.items())


# Real files


def test_corpus_ranks(corpus):
    expected = (corpus / "folded" / "expected" / "merged.folded").read_text()
    assert fold(corpus / "folded" / "rank%d.folded").stdout == expected


@pytest.mark.parametrize(
    ("name", "total", "status"),
    [
        ("austin-comments", "291000", 0),
        ("bad-lines", "607", 3),
        ("crlf", "14", 0),
        ("differential", "513", 0),
        ("fractional", "334.618", 0),
        ("java-annotations", "285", 0),
        ("kernel-annotations", "199", 0),
        ("spaces-semicolon", "334.618", 0),
    ],
)
def test_corpus_totals(corpus, name, total, status):
    done = fold(corpus / "folded" / "public" / f"{name}.folded", status=status)
    assert sum(parse(done.stdout).values()) == Decimal(total)


@pytest.mark.parametrize(
    "name", ["threads", "public/java-annotations", "public/spaces-semicolon", "public/fractional"]
)
def test_corpus_stacks_keep_their_text(corpus, name):
    path = corpus / "folded" / f"{name}.folded"
    ours = fold(path, "--keep-addresses").stdout
    assert parse(ours) == parse(path.read_text().replace(";  ", " "))


def test_corpus_python_3_15(corpus):
    folder = corpus / "tachyon" / "collapsed"
    ours = fold(folder / "rank%d.txt", "--frames", "name").stdout
    assert parse(ours) == parse((folder / "expected.folded").read_text())


@pytest.mark.parametrize("flags", [["--threads"], ["--nolineno"]])
def test_fresh_from_py_spy(tmp_path, flags):
    (tmp_path / "spin.py").write_text(SPIN)
    record = [support.tool("py-spy"), "record", "--idle", "-f", "raw", "-o", "spy", *flags]
    # Its status is a failure whenever the program ends first.
    support.execute([*record, "--", sys.executable, "spin.py"], cwd=tmp_path, status=None)
    ours = fold(tmp_path / "spy", "--keep-addresses").stdout
    assert parse(ours) == parse((tmp_path / "spy").read_text())
    assert "<module>;spin " in fold(tmp_path / "spy", "--frames", "name").stdout


# As people save them


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.rstrip(),
        PLAIN.replace("\n", "\r\n"),
        "# a comment\r" + PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", " \t\n"),
        PLAIN.replace("\n", "\n\n"),
        PLAIN.replace("main", "  main"),
        PLAIN.replace("main", "\ufeffmain"),
        re.sub(r" (\d)", r"\t\1", PLAIN),
        re.sub(r" (\d)", r"    \1.0", PLAIN),
        re.sub(r" (\d)", r"; \1", PLAIN),
        "# interval: 100\n#rate 5\n#\n" + PLAIN + "  # a;b 7\n",
        PLAIN + "main;idle 0\n",
        PLAIN.replace(";", " ;") + "main; ; solve 0\n",
        re.sub(r" (\d)", r" 0.\1e+01", PLAIN),
        re.sub(r" (\d)", r" \g<1>0E-1", PLAIN),
    ],
)
def test_spellings(text):
    assert refold(text).stdout == SORTED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" 5\na;b 1\n 2\n", " 7\na;b 1\n"),
        ("a;b 0.1\na;b 0.2\na .5\n", "a 0.5\na;b 0.3\n"),
        ("a;b 9007199254740993\na;b 99999999999999999999\n", "a;b 100009007199254740992\n"),
        ("#<Class:Mesh>#load;a 2\n", "#<Class:Mesh>#load;a 2\n"),
        ("main 5\nwork 2\n", "main 5\nwork 2\n"),
        (" 5\n", " 5\n"),
        ("a;b 1.5e+06\na;type e5 1\n", "a;b 1500000\na;type e5 1\n"),
        ("all-threads; m::my span:a.rs:1 7\n", "all-threads;m::my span:a.rs:1 7\n"),
        ("main; a 1\nmain; b 2\n", "main;a 1\nmain;b 2\n"),
        ("main; a; b 2\n", "main;a;b 2\n"),
        (
            "tid:7;<native>;a b.py:C.f:3 2\ntid:8;<native> 1\n",
            "<native> 1\n<native>;C.f (a b.py:3) 2\n",
        ),
        ("P1;T2;work 2\nmain;P256;a:b:1 1\n", "P1;T2;work 2\nmain;P256;a:b:1 1\n"),
        ('# TYPE x gauge\nmain;f{a="b"} 2\n', 'main;f{a="b"} 2\n'),
        ("main 1\nmain 1\nmain 1\n", "main 3\n"),
        ("main 100\n" * 70 + "main;f 1\n", "main 7000\nmain;f 1\n"),
        ("MOJO;gmon 1\n", "MOJO;gmon 1\n"),
    ],
)
def test_values_and_odd_stacks(text, expected):
    assert refold(text).stdout == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b 6 2\n# x\n\na;b 1 3\na 4\t1.5\n 9 1\n", " 1\na 1.5\na;b 5\n"),
        ("a;thread 1 6 2\na;b 1 1\n", "a;b 1\na;thread_1 2\n"),
        ("a;thread 1 5\na;thread 2 3\na;b 1\n", "a;b 1\na;thread_1 5\na;thread_2 3\n"),
        ("a;b 1\na;thread 1 5\n", "a;b 1\na;thread_1 5\n"),
        ("a;b 6 2\n" * 30000 + "a;c 1\n", "a;b_6 60000\na;c 1\n"),
    ],
    ids=range(5),
)
def test_differential_only_if_every_line_has_two_numbers(text, expected):
    assert refold(text).stdout == expected


def test_a_file_that_is_taken_for_differential_says_so():
    assert "read as differential" in refold("a;thread 1 5\na;thread 2 7\n").stderr
    assert "differential" not in refold("a;thread 1 5\na 7\n").stderr


@pytest.mark.parametrize(
    "bad",
    ["main;cut", "main -4", "main 1e", "main nan", "main 1" + "0" * 40, "\0\0a;b 4", "a 1\rb 2"],
)
def test_bad_lines_are_counted(bad):
    done = refold(f"\n{PLAIN}{bad}\n{bad}\n", status=3)
    assert done.stdout == SORTED
    assert "skipped 2 lines" in done.stderr and "line 5" in done.stderr


def test_cut_compression_keeps_whole_lines():
    stored = gzip.compress(b"a;b 1\na;c 2\na;d 12345\n", compresslevel=0)
    assert refold(stored[: stored.index(b"345")], status=3).stdout == "a;b 1\na;c 2\n"


@pytest.mark.parametrize(
    "content",
    [
        b"epoch 1 loss 0.53\nepoch 2 loss 0.41\n",
        b"starting on rank 3\n",
        b"2031-01-02 10:00:01;INFO;step 1\n2031-01-02 10:00:02;INFO;step 2\n",
        b"solved; iterations 41\nsolved; iterations 38\n",
        b"# Notes\n\nA line looks so:\n\n    a;b 3\n\nRun it.\nWait.\nLook.\nRepeat.\n",
        b"name,time\nsolve, 3\nread, 4\n",
        b"name;time\nsolve;3\nread;4\n",
        b"1 2 3\n4 5 6\n",
        b"   17\n",
        b"nodes: 4\nranks: 64\n",
        b"# only a comment\n",
        b"\x1b[1;32mINFO\x1b[0m finished step 3\n",
        random.Random(1).randbytes(100_000),
    ],
    ids=range(13),
)
def test_other_files_are_not_profiles(content):
    assert "not a profile" in refold(content, status=1).stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"MOJ\3\1austin\0003.7.0\0", "mojo2austin"),
        (b"\x80\5\x95~\0\0\0\0\0\0\0\x8c\x0dline_profiler\x94\x8c\tLineStats", ".lprof"),
        (b"gmon\1" + bytes(15), "gprof"),
        (b"PERFILE2h" + bytes(7), "perf script"),
        (b'{"meta": {"version": 27}, "libs": [], "threads": []}', "Firefox"),
        (b'{"nodes": [{"id": 1, "callFrame": {}}], "samples": []}', "V8"),
        (b"# TYPE load gauge\nload 0.5\nuptime 1.5e+06\n", "Prometheus"),
        (b'requests{type="a;b"} 7\nrequests{type="c"} 1\n', "Prometheus"),
        (b"          python    4711 \n              sh    4712 \n", "perf script"),
        (b"python 4711\npython 4712\n" * 3, "perf script"),
        (b"# callgrind format\revents: Ir\rfn=main\r1 5\r", "CR alone"),
        (b"__rec=node,id=12,attr=8,data=a\r__rec=ctx,ref=12\r", "CR alone"),
    ],
    ids=range(12),
)
def test_a_refusal_names_the_format(content, words):
    assert words in refold(content, status=1).stderr


def test_control_bytes_in_a_name_do_not_hide_the_format():
    assert refold(b"main;\x1b[2J\xff\x07 1\n").stdout == "main;\\x1b[2J\\xff\\x07 1\n"


def test_utf16_is_named():
    assert "iconv -f UTF-16" in refold(PLAIN.encode("utf-16"), status=1).stderr


def test_a_very_deep_stack():
    text = ";".join(f"f{depth % 7}" for depth in range(200_000)) + " 1\n"
    assert refold(text).stdout == text


def test_random_files_add_up(tmp_path):
    rng = random.Random(3)
    frames = ["f", "f.g", "fg", "f g", "f (a.py:1)", "f (a.py:12)", "f (a.py)", "f (a.py:0)", "é"]
    expected = Counter()
    for rank in range(4):
        lines = [
            f"{';'.join(rng.choices(frames, k=rng.randint(1, 5)))} {rng.randint(1, 99)}\n"
            for _ in range(4000)
        ]
        text = "".join(sorted(lines) if rank % 2 else lines)
        (tmp_path / f"{rank}.txt").write_text(text)
        expected += parse(text)
    lines = "".join(f"{stack} {count}\n" for stack, count in sorted(expected.items()))
    for threads in (1, 4):
        assert fold(tmp_path / "%d.txt", "--threads", threads).stdout == lines


# Frames and metrics


def test_frames_have_file_and_line(pc, tmp_path):
    pc("-", "-o", "out.prof", stdin=b"thread (12);f(int) (/opt/a (x86)/b.cc:7);g (c.py) 1\n")
    assert set(pstats.Stats(str(tmp_path / "out.prof")).stats) == {
        ("", 0, "thread (12)"),
        ("/opt/a (x86)/b.cc", 7, "f(int)"),
        ("c.py", 0, "g"),
    }


def test_frames_that_print_alike_share_a_line():
    text = "f (a.py:1);g (a.py:5) 1\nf (a.py:2);g (b.py:5) 2\n"
    assert refold(text, "--frames", "name").stdout == "f;g 3\n"


def test_austin():
    text = "# austin: 3.7.0\n# mode: wall\n\nP1;T0:1;C:\\a.py:main:3;b.so:Mesh::load:0 105\n"
    frames = "main (C:\\a.py:3);Mesh::load (b.so)"
    assert refold(text, "--metric", "time").stdout == f"{frames} 105000\n"
    assert refold(text, "--keep-addresses").stdout == f"P1;T0:1;{frames} 105000\n"
    assert refold(text.splitlines()[-1]).stdout == f"{frames} 105\n"
    assert "--full" in refold("# austin: 3.7.0\n# mode: full\nP1;T1 5,0,0\n", status=1).stderr


def test_austin_memory_is_signed_bytes(pc):
    text = b"# austin: 3.7.0\n# mode: memory\n\nP1;T0:1;a.py:f:3 4096\nP1;T0:1;a.py:g:5 -1024\n"
    assert pc("total", "-", "--metric", "memory:bytes", stdin=text).stdout == "3072\n"


def test_a_process_frame_keeps_only_the_program(pc, tmp_path):
    text = 'process 12:"python app.py --password=x;y";process 13:"sh -c z";f 1\n'
    assert refold(text).stdout == 'process:"app.py";process:"sh";f 1\n'
    pc("-", "--keep-arguments", "-o", "all.pcprof", stdin=text.encode())
    assert "--password=x" in fold(tmp_path / "all.pcprof", "--keep-arguments").stdout
    assert fold(tmp_path / "all.pcprof").stdout == refold(text).stdout


@pytest.mark.parametrize(
    "code", ["a\npw=x", "n = 5\npw = 77\n\n# pw", 'a="b";pw=x', 'a="b";\r\npw=x;y', "pw\n"]
)
def test_no_part_of_a_command_line_becomes_a_frame(code):
    stack = f'process 12:"sh run";process 13:"python -c {code}";main;f'
    text = f"a;b 1\na;c 1\n{stack} 2\n{stack};g 3\nprocess data;h 4\n"
    kept = 'process:"sh";process:"python";main;f'
    assert refold(text).stdout == f"a;b 1\na;c 1\nprocess data;h 4\n{kept} 2\n{kept};g 3\n"


def test_a_command_line_that_is_cut_costs_only_its_own_stack():
    text = 'process 1:"app pw\nprocess 2:"app";f 2\nprocess 2:"app";g 1\nprocess 3:"app\npw 5\n'
    assert refold(text, status=3).stdout == 'process:"app";f 2\nprocess:"app";g 1\n'


def test_a_list_from_find_has_exact_names(pc, tmp_path):
    names = ["#a", "b ", "c[1]", "d%d", '"e"', "f\ng", "h", "i"]
    for name in names:
        (tmp_path / name).write_text("a;b 1\n")
    for text in ("\0".join(names) + "\0", "\0".join(names), "\0".join(names[:-2]) + "\0h\ni\n"):
        assert pc("total", "@-", stdin=text.encode()).stdout == "8\n"


@pytest.mark.parametrize(
    ("metric", "count"), [("time:ms", "1500000"), ("time:ns", "2"), ("heap:KiB", "1536")]
)
def test_input_metric(metric, count):
    done = refold("a;b 1.5\n", "--input-metric", metric, "--metric", metric.split(":")[0])
    assert done.stdout == f"a;b {count}\n"


@pytest.mark.parametrize(("flags", "unit"), [([], 1), (["--input-metric", "time:us"], 1000)])
def test_append(pc, tmp_path, flags, unit):
    for rank in range(2):
        (tmp_path / f"in.{rank}").write_text(f"f (a.py:1);g {rank + 1}\n")
        pc(f"in.{rank}", "--append", "-o", "out.folded", *flags)
    assert (tmp_path / "out.folded").read_text() == f"f (a.py:1);g {3 * unit}\n"


# Viewers


@pytest.mark.parametrize("viewer", ["flamegraph.pl", "inferno-flamegraph"])
def test_awkward_names_stay_one_frame(pc, tmp_path, viewer):
    written = {
        "# first": "_# first",
        "a;b": "a:b",
        "two\nlines": "two lines",
        "thread 1": "thread_1",
        "\x1b[2J": "\\x1b[2J",
        "": "[unknown]",
    }
    profile = cProfile.Profile()
    profile.stats = {("a.py", 1, name): (1, 1, 1e-6, 1e-6, {}) for name in written}
    profile.create_stats = lambda: None
    profile.dump_stats(tmp_path / "in.prof")
    pc("in.prof", "--frames", "name", "-o", "out.folded")
    text = (tmp_path / "out.folded").read_text()
    assert parse(text) == dict.fromkeys(written.values(), 1000)
    assert drawn(viewer, tmp_path / "out.folded") == boxes_of(parse(text))
    assert refold(text).stdout == text


@pytest.mark.parametrize("viewer", ["flamegraph.pl", "inferno-flamegraph"])
def test_a_real_profile_is_drawn_whole(pc, tmp_path, viewer):
    script = "import json; json.dumps([{'a': n} for n in range(999)], indent=1)"
    (tmp_path / "job.py").write_text(script)
    support.execute([sys.executable, "-m", "cProfile", "-o", "in.prof", "job.py"], cwd=tmp_path)
    pc("in.prof", "-o", "out.folded")
    stacks = parse((tmp_path / "out.folded").read_text())
    total = pstats.Stats(str(tmp_path / "in.prof")).total_tt
    assert int(sum(stacks.values())) == pytest.approx(total * 1e9, abs=len(stacks) + 100)
    widths = sorted(width for _, width in drawn(viewer, tmp_path / "out.folded"))
    assert widths == sorted(width for _, width in boxes_of(stacks))
