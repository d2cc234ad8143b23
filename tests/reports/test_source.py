"""`source`: a function's text beside its values, and which files each way of asking may read."""

import os
import sys
from pathlib import Path

import pytest
import sessions
import support
from daemons import RUNS, serve_fixture  # noqa: F401
from pages import new_tab_fixture, view_fixture  # noqa: F401
from reports import ask, ask_csv, write_sampled

PROGRAM = """\
import time


def relax(grid):
    # <b>=sweep</b>
    for cell in grid:
\t\tcell.update()

    if grid.coarse:
        relax(grid.coarse)
    return grid


def other():
    pass
"""
TEXT = PROGRAM.splitlines()
SECRET = "not for the daemon's clients\n"


def write_job(folder: Path, file: object) -> str:
    """Three ranks whose frames are running lines. One recurses, and one never reaches line 7."""
    loop, update, recurse = (f"relax ({file}:{line})" for line in (6, 7, 10))
    ranks = [{loop: 1, update: 2}, {update: 7, f"{recurse};{recurse};{update}": 3}, {loop: 2}]
    return write_sampled(folder, ranks)


@pytest.fixture
def program(tmp_path: Path) -> Path:
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "app.py").write_text(PROGRAM)
    return tmp_path / "src" / "app.py"


def test_a_function_is_shown_whole_with_each_lines_spread(pc, tmp_path, program):
    job = write_job(tmp_path, program)
    (relax,) = ask(pc, "source", "relax", job)["functions"]
    assert (relax["source"], relax["newer"]) == (str(program), False)
    lines = {row["line"]: row for row in relax["lines"]}
    assert [row["text"] for row in lines.values()] == TEXT[3:11]
    keys = ["cumulative", "share", "min", "mean", "max", "min_rank", "max_rank"]
    assert [lines[7][key] for key in keys] == [12, 0.8, 0, 4, 10, 2, 1]
    assert [lines[10][key] for key in keys] == [3, 0.2, 0, 1, 3, 0, 1]
    assert [lines[5][key] for key in keys] == [0, 0, None, None, None, None, None]
    shown = [line.split() for line in pc("source", "relax", job).stdout.splitlines()]
    assert ["12", "80.0%", "0", "4", "10", "1", "7", "cell.update()"] in shown
    assert [row["line"] for row in ask_csv(pc, "source", "relax", job)] == list(map(str, lines))

    pc(job, "-o", "all.pcprof", "--per-rank", "all")
    assert ask(pc, "source", "relax", "all.pcprof")["functions"][0]["lines"] == relax["lines"]
    assert ask(pc, "source", "relax", job, np=2)["functions"] == [relax]


def test_lines_that_are_notes_have_their_spread(pc, tmp_path, program):
    for rank, seconds in enumerate((0.5, 1.5)):
        stack = [sessions.thread(), sessions.frame("relax", "l7", file=program, line=4)]
        sessions.save(tmp_path / f"s.{rank}", sessions.session([[stack, seconds]]))
    (relax,) = ask(pc, "source", "relax", "s.%d")["functions"]
    assert [row["text"] for row in relax["lines"]] == TEXT[3:11]
    assert [relax["lines"][3][key] for key in ("line", "min", "max", "max_rank")] == [
        7,
        0.5,
        1.5,
        1,
    ]
    assert relax["newer"]  # the sessions began years ago


def test_a_line_that_recurses_has_no_more_than_its_function(pc, tmp_path, program):
    def at(line):
        return sessions.frame("relax", f"l{line}", file=program, line=4)

    for rank, seconds in enumerate((0.5, 1.5)):
        stack = [sessions.thread(), at(10), at(10), at(10), at(7)]
        sessions.save(tmp_path / f"s.{rank}", sessions.session([[stack, seconds]]))
    (relax,) = ask(pc, "source", "relax", "s.%d")["functions"]
    keys = "line", "cumulative", "share", "min", "max"
    measured = [[row[key] for key in keys] for row in relax["lines"] if row["cumulative"]]
    assert measured == [[7, 2, 1, 0.5, 1.5], [10, 2, 1, 0.5, 1.5]]


def test_a_real_profile_marks_a_file_that_was_edited_since(pc, tmp_path):
    script = tmp_path / "nap.py"
    script.write_text("import time\n\ndef nap():\n    time.sleep(0.1)\n\nnap()\n")
    support.execute(
        [sys.executable, "-m", "pyinstrument", "-o", "s.pyisession", script], cwd=tmp_path
    )
    before = pc("source", "^nap$", "s.pyisession").stdout
    assert "def nap():" in before and "time.sleep(0.1)" in before and "newer" not in before
    script.touch()
    assert "is newer than the profile" in pc("source", "^nap$", "s.pyisession").stdout


def test_a_c_function_ends_at_its_brace(pc, tmp_path):
    code = [
        "int x;",
        "static void",
        "sum(int n)",
        "{",
        "#if A",
        "  x += n;",
        "#endif",
        "}",
        "int y;",
    ]
    (tmp_path / "a.c").write_bytes("\r\n".join(code).encode())
    job = write_sampled(tmp_path, [{"sum (a.c:6)": 2, "sum (a.c:60)": 1}])
    lines = ask(pc, "source", "sum", job)["functions"][0]["lines"]
    assert [row["text"] for row in lines] == [*code[2:8], None]


def test_moved_files_are_found_and_missing_ones_have_no_text(pc, tmp_path, program):
    job = write_job(tmp_path, "/build/src/app.py")
    (relax,) = ask(pc, "source", "relax", job)["functions"]
    assert relax["source"] is None
    assert [(row["line"], row["text"]) for row in relax["lines"]] == [
        (6, None),
        (7, None),
        (10, None),
    ]
    assert "not found" in pc("source", "relax", job).stdout
    (tmp_path / "app.py").write_text("a shorter end of the path matches this\n")
    for options in ["--source-path", "."], ["--map-path", f"/build={tmp_path}"]:
        assert ask(pc, "source", "relax", job, *options)["functions"][0]["source"] == str(program)
    os.utime(program, (2e9, 4e9))
    assert ask(pc, "source", "relax", job, "--source-path=src")["functions"][0]["newer"]
    assert "nowhere" in pc("source", "relax", job, "--source-path=nowhere", status=2).stderr


def test_an_installed_packages_file_is_not_taken_for_the_users_own(pc, tmp_path, program):
    for package, expected in ("torch", None), ("src", str(program)):
        job = write_job(tmp_path, f"/gone/site-packages/{package}/app.py")
        folders = ["--source-path", program.parent, "--source-path", tmp_path]
        assert ask(pc, "source", *folders, "relax", job)["functions"][0]["source"] == expected


def test_only_regular_text_files_are_read(pc, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "lib.so").write_bytes(b"\x7fELF\0\n")
    (tmp_path / "escapes").write_text("\033[2J\n")
    names = ["pipe", "lib.so", ".", "x" * 5000, "escapes"]
    job = write_sampled(tmp_path, [{f"f ({name}:1)": 9 - i for i, name in enumerate(names)}])
    found = [row["source"] for row in ask(pc, "source", "^f$", job)["functions"]]
    assert found == [None] * 4 + [str(tmp_path / "escapes")]
    assert "\\x1b[2J" in pc("source", "^f$", job).stdout


def test_the_daemon_reads_only_beneath_its_folders(serve, tmp_path, program):
    source = program.parent
    for secret in "secret", "src2/secret", "src/.key", "src/.git/config":
        (tmp_path / secret).parent.mkdir(exist_ok=True)
        (tmp_path / secret).write_text(SECRET)
    (source / "out.py").symlink_to(tmp_path / "secret")
    (source / "up").symlink_to(tmp_path)
    (source / "in.py").symlink_to("app.py")
    refused = [f"{tmp_path}/secret", "secret", "../secret", f"{source}/../secret", "out.py"]
    refused += ["up/secret", f"{source}2/secret", ".key", f"{source}/.git/config"]
    allowed = [program, "app.py", "in.py", "/moved/app.py", "../src/app.py"]
    content = "".join(f"f ({name}:1) 1\n" for name in refused + allowed).encode()

    for options, shown in ([], []), (["--source-path", "src"], allowed):
        daemon = serve(*options, name=f"daemon{len(options)}")
        daemon.put("default", 0, content)
        daemon.put("default", 1, content)
        route = f"{RUNS}/default/source?function=^f$"
        rows = daemon.get(route).json()["functions"]
        assert {row["file"] for row in rows if row["source"]} == set(map(str, shown))
        assert all(row["lines"][0]["max"] == 1 for row in rows)
        daemon.get(f"{route}&source-path={tmp_path}", status=400)
        answers = [
            daemon.get(f"{route}&map-path=/moved/app.py%3D{tmp_path}/secret").content.decode(),
            daemon.get(f"{RUNS}/default/page/function").content.decode(),
            daemon.client("query", "source", "-n", "all", "^f$", "--source-path", ".").stdout,
        ]
        assert not any("clients" in answer for answer in answers)
        assert all(("import time" in answer) == bool(shown) for answer in answers)


def test_the_page_has_source_only_when_asked(pc, view, new_tab, tmp_path, program):
    job = write_job(tmp_path, program)
    pc(job, "-o", "plain.html")
    pc(job, "-o", "source.html", "--source-path", "src")
    viewer = view(job, "--source-path", "src")
    tab = new_tab()

    def lines_at(url: str) -> list[list[str]]:
        return tab.open(url).go("functions").open_row("Functions", "relax").rows("Lines")

    assert [row[0] for row in lines_at((tmp_path / "plain.html").as_uri())] == ["6", "7", "10"]
    for url in (tmp_path / "source.html").as_uri(), viewer.printed:
        assert [row[1] for row in lines_at(url)] == [line.strip() for line in TEXT[3:11]]
