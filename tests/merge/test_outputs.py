"""Outputs appear whole or not at all, and --append with --remove neither loses nor doubles."""

import fcntl
import itertools
import os
import re
import subprocess

import dumps
import msgpack
import pytest
from faults import injector_fixture  # noqa: F401
from support import BINARY, execute, tool


def killed_at(call, nth, *args, cwd):
    killer = [tool("strace"), "-f", "-o", os.devnull, f"--inject={call}:signal=KILL:when={nth}"]
    env = {"ASAN_OPTIONS": "detect_leaks=0"}  # which cannot run under a tracer
    return execute([*killer, BINARY, *args], cwd=cwd, status=None, env=env)


def test_a_failed_write_leaves_the_old_output(pc, tmp_path):
    dumps.write(tmp_path / "prof.0", dumps.random_stats(1, functions=3000))
    (tmp_path / "out").write_text("older")
    limited = ["sh", "-c", 'ulimit -f 8 && exec "$0" --remove prof.%d out', BINARY]
    assert "out: cannot write" in execute(limited, cwd=tmp_path, status=1).stderr
    assert "No space left" in pc("prof.%d", "-o", "out", "-o", "/dev/full", status=1).stderr
    assert "nowhere" in pc("prof.%d", "-o", "out", "-o", "nowhere/out", status=1).stderr
    assert (tmp_path / "out").read_text() == "older"
    assert sorted(os.listdir(tmp_path)) == ["out", "prof.0"]


def test_an_output_keeps_its_link_and_mode(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 2)
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    pc("prof.%d", "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    dumps.assert_merged(tmp_path / "real", paths)


def test_host_and_job_in_an_output(pc, tmp_path):
    dumps.write_job(tmp_path, 1)
    pc("prof.%d", "%j-%h-100%%", env={"SLURM_JOB_ID": "77"})
    assert (tmp_path / f"77-{os.uname().nodename}-100%").exists()


@pytest.mark.parametrize("output", ["sum.prof", "sum.pcprof"])
def test_sixteen_appenders_lose_nothing(pc, tmp_path, output):
    paths = dumps.write_job(tmp_path / "in", 16)
    expected = dumps.added(paths)
    commands = [[BINARY, "-q", "--append", "--remove", path, output] for path in paths]
    running = [subprocess.Popen(c, cwd=tmp_path, stderr=subprocess.DEVNULL) for c in commands]
    assert [process.wait(timeout=120) for process in running] == [0] * 16
    assert sorted(os.listdir(tmp_path)) == ["in", output] and not os.listdir(tmp_path / "in")
    assert "16 ranks" in pc(output, "check").stderr
    dumps.assert_same_stats(dumps.load(tmp_path / "check"), expected)


def test_a_damaged_output_is_not_appended_to(pc, tmp_path):
    (path,) = dumps.write_job(tmp_path, 1)
    (tmp_path / "out").write_bytes(path.read_bytes()[:50])
    assert "cannot append" in pc("--append", "--remove", "prof.%d", "out", status=1).stderr
    assert path.exists() and (tmp_path / "out").stat().st_size == 50


def test_remove_takes_only_what_was_merged(pc, tmp_path):
    whole, cut, joined = dumps.write_job(tmp_path, 3)
    expected = dumps.added([whole, joined])
    cut.write_bytes(cut.read_bytes()[:60])
    joined.write_bytes(joined.read_bytes() + cut.read_bytes())
    warnings = pc("--remove", "prof.%d", "out", status=3).stderr
    assert "per-rank data" in warnings
    assert sorted(os.listdir(tmp_path)) == [".prof.2.partial", "out", "prof.1"]
    dumps.assert_same_stats(dumps.load(tmp_path / "out"), expected)


def test_remove_takes_a_link_to_another_input(pc, tmp_path):
    (tmp_path / "prof.0").write_text("main 1\n")
    (tmp_path / "prof.1").symlink_to("prof.0")
    pc("--append", "--remove", "prof.%d", "out.pcprof")
    assert [path.name for path in tmp_path.iterdir()] == ["out.pcprof"]
    assert pc("total", "out.pcprof").stdout == "2\n"


def test_remove_spares_a_file_that_changed(tmp_path):
    """The merge waits at a pipe, so the test can rewrite a file that it has already read."""
    (path,) = dumps.write_job(tmp_path, 1)
    os.mkfifo(tmp_path / "z.pipe")
    command = [BINARY, "--threads", "1", "--remove", "prof.0", "z.pipe", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as merge:
        with (tmp_path / "z.pipe").open("wb") as pipe:
            pipe.write(dumps.write(path, dumps.random_stats(5)).read_bytes())
        assert "changed since it was read" in merge.communicate(timeout=60)[1]
    assert path.exists() and (tmp_path / "z.pipe").exists()


@pytest.mark.parametrize("append", [True, False])
@pytest.mark.parametrize("call", ["write", "fsync", "/^rename", "/^unlink"])
def test_a_kill_at_any_point_neither_loses_nor_doubles(pc, tmp_path, call, append):
    for nth in itertools.count(1):
        here = tmp_path / str(nth)
        old = dumps.write_job(here, [0], name="out", seed=1) if append else []
        paths = dumps.write_job(here, 3)
        expected = dumps.added(old + paths)
        paths[2].write_bytes(paths[2].read_bytes() + b"{)")  # partial, so it is set aside
        args = [*["--append"] * append, "--remove", "prof.%d", "out"]
        first = killed_at(call, nth, *args, cwd=here)
        pc(*args, cwd=here, status=None)
        dumps.assert_same_stats(dumps.load(here / "out"), expected)
        assert sorted(os.listdir(here)) == [".prof.2.partial", "out"]
        if first.returncode == 3:
            assert nth > 1
            return


@pytest.mark.parametrize("options", ["--focus func1 out", "-o out.svg", "--append -o a -o b"])
def test_remove_is_refused_where_data_would_be_lost(pc, tmp_path, options):
    dumps.write_job(tmp_path, 1)
    assert "--remove" in pc("--remove", "prof.%d", *options.split(), status=2).stderr
    assert os.listdir(tmp_path) == ["prof.0"]


def test_progress_shows_on_a_terminal_and_not_in_a_log(tmp_path):
    (path,) = dumps.write_job(tmp_path, 1)
    screen, terminal = os.openpty()
    options = {"cwd": tmp_path, "stdin": subprocess.PIPE}
    shown = subprocess.Popen([BINARY, "-", "a"], stderr=terminal, **options)
    logged = subprocess.Popen([BINARY, "-", "b"], stderr=subprocess.PIPE, **options)
    for _ in range(2):
        assert os.read(screen, 1000).startswith(b"\rprofconcat: read 0 of 1 files")
    shown.communicate(path.read_bytes(), timeout=60)
    assert logged.communicate(path.read_bytes(), timeout=60)[1].startswith(b"profconcat: merged")


def test_an_interrupted_remove_is_resumed_and_not_replaced(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 5)
    expected = dumps.added(paths)
    paths[4].rename(tmp_path / "late")
    killed_at("/^unlink", 5, "--remove", "prof.%d", "out", cwd=tmp_path)
    assert not paths[0].exists() and paths[3].exists()
    (tmp_path / "late").rename(paths[4])
    pc("--remove", "prof.%d", "out")
    dumps.assert_same_stats(dumps.load(tmp_path / "out"), expected)
    assert os.listdir(tmp_path) == ["out"]


def test_a_journal_lapses_when_its_output_is_replaced(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 3)
    other = dumps.write(tmp_path / "other", dumps.random_stats(9))
    killed_at("/^unlink", 3, "--remove", "prof.%d", "out", cwd=tmp_path)
    assert (tmp_path / ".out.journal").exists()
    pc("other", "-o", "out")
    pc("--append", "prof.%d", "out")
    dumps.assert_merged(tmp_path / "out", [other, *paths])


def test_outputs_for_each_rank_survive_a_kill(pc, tmp_path):
    for nth in range(1, 12):
        here = tmp_path / str(nth)
        paths = dumps.write_job(here, 2, name="prof.{}.a") + dumps.write_job(
            here, 2, "prof.{}.b", 1
        )
        expected = [dumps.added(paths[rank::2]) for rank in range(2)]
        args = ["--threads", "1", "--remove", "prof.%d.*", "rank.%d"]
        killed_at("/^unlink", nth, *args, cwd=here)
        pc(*args, cwd=here, status=None)
        for rank in range(2):
            dumps.assert_same_stats(dumps.load(here / f"rank.{rank}"), expected[rank])


def test_an_earlier_merge_is_not_added_once_its_dumps_are_removed(pc, tmp_path):
    expected = dumps.added(dumps.write_job(tmp_path / "d", 4))
    pc("d", "d/old.prof")
    pc("--append", "--remove", "d", "out")
    pc("--append", "--remove", "d", "out", status=1)
    dumps.assert_same_stats(dumps.load(tmp_path / "out"), expected)
    assert os.listdir(tmp_path / "d") == ["old.prof"]


def test_remove_spares_inputs_whose_metric_the_output_lacks(pc, tmp_path):
    dumps.write_job(tmp_path, 1)
    (tmp_path / "prof.1").write_text("main;work 5\n")
    assert "the metric samples" in pc("prof.%d", "out").stderr
    pc("--remove", "prof.%d", "out", status=2)
    assert sorted(os.listdir(tmp_path)) == ["out", "prof.0", "prof.1"]


def test_timeout_covers_the_wait_for_a_lock(pc, tmp_path):
    dumps.write_job(tmp_path, 1)
    with (tmp_path / ".out.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "lock" in pc("--timeout", "0.2", "--append", "prof.%d", "out", status=1).stderr


def test_another_host_finishes_a_remove_in_a_shared_directory(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 5)
    killed_at("/^unlink", 5, "--remove", "prof.%d", "out", cwd=tmp_path)
    assert not paths[0].exists() and paths[4].exists()
    journal = tmp_path / ".out.journal"
    host = os.uname().nodename.encode()
    before = journal.read_bytes()
    journal.write_bytes(before.replace(msgpack.packb(host), msgpack.packb(b"far-" + host)))
    assert journal.read_bytes() != before
    pc("--remove", "prof.%d", "out")
    assert os.listdir(tmp_path) == ["out"]


def test_remove_tells_of_a_file_that_it_took_in_part(pc, tmp_path):
    dumps.write_job(tmp_path, 4)
    pc("--per-rank", "all", "prof.%d", "job.pcprof")
    done = pc("--remove", "--ranks", "0-1", "job.pcprof", "-o", "half.pcprof")
    assert "job.pcprof: not removed" in done.stderr and (tmp_path / "job.pcprof").exists()


@pytest.mark.parametrize(("options", "status"), [([], 1), (["--append"], 3)])
def test_an_output_that_is_in_place_is_named_when_the_next_fails(
    pc, tmp_path, injector, options, status
):
    paths = dumps.write_job(tmp_path, 2)
    injector.fail("rename", 2)
    done = pc(*options, "prof.%d", "-o", "a", "-o", "b", env=injector.env, status=status)
    assert "a is written" in done.stderr and not (tmp_path / "b").exists()
    dumps.assert_merged(tmp_path / "a", paths)


def test_strict_outputs_for_each_rank_never_lose_a_file_in_silence(pc, tmp_path, injector):
    (path,) = dumps.write_job(tmp_path, 1)
    assert "only once" in pc("--strict", "-", "out.%d", stdin=path.read_bytes(), status=2).stderr
    output = tmp_path / "out.0"
    for _ in injector.each_fault("read"):
        output.unlink(missing_ok=True)
        done = pc("--strict", "prof.%d", "out.%d", env=injector.env, status=None)
        assert output.exists() == (done.returncode == 0), done.stderr


def test_outputs_for_each_rank_do_not_add_samples_to_seconds(pc, tmp_path):
    dumps.write_job(tmp_path / "a", 1)
    (tmp_path / "b").mkdir()
    (tmp_path / "counts").write_text("main;work 5\n")
    pc("counts", "-o", "b/prof.0", "--format", "pstats")
    assert "cannot be added" in pc("--remove", "*/prof.%d", "rank.%d", status=1).stderr
    assert len(list(tmp_path.glob("*/prof.0"))) == 2


@pytest.mark.parametrize(("processes", "threads"), [(None, 1), (None, 3), (3, 1)])
def test_an_append_for_each_rank_names_the_ranks_that_it_did_not_reach(
    pc, tmp_path, processes, threads
):
    for rank in range(6):
        (tmp_path / f"prof.{rank}").write_text(f"main {rank + 1}\n")
        (tmp_path / f"sum.{rank}.folded").write_text("main 10\n")
    (tmp_path / "sum.4.folded").write_bytes(b"\0\1 no profile")
    words = ["--append", "--threads", threads, "prof.%d", "sum.%d.folded"]
    said = pc(*words, np=processes, status=3).stderr
    assert said.count("error: ") == 1 and "sum.4.folded" in said
    (tmp_path / "sum.4.folded").write_text("main 10\n")
    pc("--ranks", re.search(r"--ranks (\S+) finishes the", said)[1], *words)
    for rank in range(6):
        assert (tmp_path / f"sum.{rank}.folded").read_text() == f"main {rank + 11}\n"


@pytest.mark.parametrize(
    ("options", "status"), [("", 1), ("--remove", 1), ("--append", 3), ("--append --strict", 3)]
)
def test_a_rank_with_half_of_its_outputs_can_be_finished(pc, tmp_path, injector, options, status):
    for rank in range(3):
        (tmp_path / f"prof.{rank}").write_text(f"main {rank + 1}\n")
    words = [*options.split(), "--threads", "1", "prof.%d", "-o", "b.%d.folded"]
    injector.fail("rename", 10 if options == "--remove" else 8)  # side files and journals too
    said = pc(*words, "-o", "a.%d.folded", "--ranks", "0-2", env=injector.env, status=status).stderr
    assert "a.1.folded is written" in said and "rank 1 has only some of its outputs" in said
    assert "written for ranks 0-1; --ranks 2, in place of the --ranks given, finishes" in said
    pc(*words, "--ranks", "1")
    pc(*words, "-o", "a.%d.folded", "--ranks", "2")
    for rank in range(3):
        for name in "ab":
            assert (tmp_path / f"{name}.{rank}.folded").read_text() == f"main {rank + 1}\n"


def test_ranks_that_are_numbered_by_their_place_are_not_missing_from_their_outputs(pc, tmp_path):
    dumps.write_job(tmp_path, 3)
    assert "missing" not in pc("--expect-ranks", "3", "prof.*", "-o", "all.%d").stderr
    assert "missing" not in pc("--ranks", "1-2", "prof.*", "-o", "some.%d").stderr
    assert "missing rank 3" in pc("--expect-ranks", "4", "prof.*", "-o", "x.%d", status=3).stderr
