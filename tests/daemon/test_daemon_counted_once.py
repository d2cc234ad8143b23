"""The daemon neither doubles nor loses what it watches, is sent, or has saved."""

import gzip
import re
import shutil

import dumps
import pytest
from daemons import body, replace, serve_fixture  # noqa: F401
from origins import signed, write_job

ON_REQUEST = ("-o", "out.pcprof", "--interval", "1000")


def look(daemon):
    daemon.client("query", "dump", status=None)
    return daemon.totals()["seconds"]


def write_plain(folder, ranks, seconds):
    for rank in ranks:
        dumps.write(folder / f"prof.{rank}", dumps.flat_stats(work=seconds))


@pytest.mark.parametrize("sees_both", [True, False])
@pytest.mark.parametrize("has_origins", [True, False])
def test_a_dump_that_is_gzipped_counts_once(serve, tmp_path, has_origins, sees_both):
    write = write_job if has_origins else write_plain
    write(tmp_path / "d", range(4), 1.0)
    daemon = serve("d", *ON_REQUEST)
    dump = tmp_path / "d/prof.1"
    dump.with_name("prof.1.gz").write_bytes(gzip.compress(dump.read_bytes()))
    if sees_both:
        assert look(daemon) == 4
    dump.unlink()
    assert look(daemon) == 4
    write(tmp_path / "d", [1], 3.0)
    assert look(daemon) == 6


@pytest.mark.parametrize("sees_none", [True, False])
@pytest.mark.parametrize("pattern", ["d/prof.%d", "d"])
def test_a_deleted_jobs_ranks_stop_counting_when_another_starts(
    serve, tmp_path, pattern, sees_none
):
    write_plain(tmp_path / "d", range(12), 100.0)
    daemon = serve(pattern, *ON_REQUEST)
    assert look(daemon) == 1200
    shutil.rmtree(tmp_path / "d")
    if sees_none:
        assert look(daemon) == 1200
    write_plain(tmp_path / "d", range(2), 1.0)
    assert look(daemon) == 2


def test_deleted_dumps_of_a_job_that_goes_on_keep_counting(serve, tmp_path):
    write_plain(tmp_path, range(3), 1.0)
    daemon = serve("prof.%d", *ON_REQUEST)
    (tmp_path / "prof.2").unlink()
    assert look(daemon) == 3
    write_plain(tmp_path, range(2), 2.0)
    assert look(daemon) == 5
    for rank in range(2):
        (tmp_path / f"prof.{rank}").unlink()
    write_plain(tmp_path, [3], 10.0)  # a rank that had not yet dumped
    assert look(daemon) == 15


@pytest.mark.parametrize("merged", ["job.pcprof", "job.prof"])
@pytest.mark.parametrize("has_origins", [True, False])
def test_dumps_and_their_merge_count_once(serve, pc, tmp_path, has_origins, merged):
    (write_job if has_origins else write_plain)(tmp_path, range(4), 1.0)
    pc("prof.%d", merged)
    daemon = serve("--store", "store")
    for run, order in ("a", ["prof.%d", merged]), ("b", [merged, "prof.%d"]):
        for inputs in order:
            daemon.client("push", "--run", run, inputs)
    if has_origins:
        write_job(tmp_path / "other", range(4), 2.0, job="other", start=1)
    else:
        write_plain(tmp_path / "other", range(4), 2.0)
    pc("other", "other.pcprof")
    daemon.client("push", "--run", "a", "other.pcprof")
    daemon.stop()
    daemon = serve("--store", "store")
    assert (daemon.totals("a")["seconds"], daemon.totals("b")["seconds"]) == (12, 4)


def test_a_rewritten_file_replaces_what_was_pushed_from_its_path(serve, tmp_path):
    daemon = serve("--store", "store")
    for seconds in 1.0, 2.0:
        write_plain(tmp_path, [0], seconds)
        said = daemon.client("push", "prof.0").stderr
    assert "0 added, 1 replaced" in said
    write_plain(tmp_path / "elsewhere", [0], 2.0)
    daemon.client("push", "elsewhere/prof.0")
    daemon.stop()
    assert serve("--store", "store").totals()["seconds"] == 4


def test_a_restarted_daemon_keeps_an_output_that_holds_uploads(serve, pc, tmp_path):
    def session(rank, content):
        daemon = serve(*ON_REQUEST)
        daemon.put("default", rank, content)
        daemon.stop()
        return daemon.log()

    def total(name):
        return float(pc("total", name, "--expect-ranks", 0).stdout)

    assert "kept as" not in session(0, signed(0, 10))
    assert "kept as" not in session(0, signed(0, 20, age=9))
    session(1, signed(1, 1))
    assert total("out.pcprof") == 21
    aside = re.findall(r"kept as (\S+)", session(0, body(work=5.0)))[-1]
    assert (total("out.pcprof"), total(aside)) == (5, 21)


def test_a_restarted_daemon_replaces_an_output_that_its_files_give_again(serve, tmp_path):
    replace(tmp_path / "prof.0", body(work=1.0))
    for _ in range(2):
        serve("prof.%d", *ON_REQUEST).stop()
    assert not list(tmp_path.glob(".out.*"))


def test_neither_gzip_nor_a_late_rank_is_a_new_job(serve, tmp_path):
    write_plain(tmp_path / "d", range(3), 1.0)
    daemon = serve("d", *ON_REQUEST)
    for ranks in ([0], [1, 2]):
        for dump in (tmp_path / f"d/prof.{rank}" for rank in ranks):
            dump.with_name(f"{dump.name}.gz").write_bytes(gzip.compress(dump.read_bytes()))
            dump.unlink()
        assert look(daemon) == 3
    shutil.rmtree(tmp_path / "d")
    write_plain(tmp_path / "d", [3], 1.0)
    assert look(daemon) == 4


def test_a_dump_overtakes_the_merge_that_stood_for_it(pc, serve, tmp_path):
    write_job(tmp_path / "d", range(2), 1.0, size=2, final=0)
    pc("d", "-o", "d/m.pcprof")
    (tmp_path / "d/prof.1").unlink()
    daemon = serve("d", *ON_REQUEST)
    assert look(daemon) == 2
    write_job(tmp_path / "d", [0], 10.0, size=2, age=20)
    assert look(daemon) == float(pc("total", "d", status=None).stdout) == 10


def test_a_pushed_sum_stays_out_when_a_dump_is_pushed_again(pc, serve, tmp_path):
    write_plain(tmp_path, range(2), 10.0)
    pc("prof.%d", "-o", "job.pcprof")
    daemon = serve()
    for name in ("prof.%d", "job.pcprof"):
        daemon.client("push", name)
    assert daemon.totals()["seconds"] == 20
    write_plain(tmp_path, [0], 15.0)
    daemon.client("push", "prof.%d")
    assert daemon.totals()["seconds"] == 25


def test_a_file_counts_once_however_it_is_named_to_push(serve, tmp_path):
    write_plain(tmp_path / "d", range(2), 1.0)
    daemon = serve("--store", "store")
    for seconds, name in enumerate(["d", "d/prof.%d", "d", "d/prof.%d"], 1):
        write_plain(tmp_path / "d", range(2), float(seconds))
        daemon.client("push", name)
        assert daemon.totals()["seconds"] == 2 * seconds
    dump = tmp_path / "d/prof.1"
    dump.with_name("prof.1.gz").write_bytes(gzip.compress(dump.read_bytes()))
    dump.unlink()
    daemon.client("push", "d/prof.1.gz")
    assert daemon.totals()["seconds"] == 8
    daemon.stop()
    assert serve("--store", "store").totals()["seconds"] == 8


def test_a_pushed_merge_goes_with_its_job(pc, serve, tmp_path):
    write_job(tmp_path / "a", range(3), 100.0, job="old", size=3, start=1000)
    write_job(tmp_path / "b", range(2), 1.0, size=2)
    pc("a", "-o", "a.pcprof")
    daemon = serve()
    for name in ("a", "a.pcprof", "b"):
        daemon.client("push", name)
    assert daemon.totals()["seconds"] == 2


def test_a_restart_keeps_the_old_picture(serve, tmp_path):
    for name in ("first", "second"):
        dumps.write(tmp_path / "prof.0", dumps.flat_stats(**{name: 1.0}))
        daemon = serve("prof.%d", "-o", "out.svg")
        daemon.stop()
    assert "first" in (tmp_path / ".out.svg.old").read_text()
    assert "second" in (tmp_path / "out.svg").read_text()
