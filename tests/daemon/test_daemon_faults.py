"""Fails the first, second, ... call of each kind while the daemon takes an upload. One that is
acknowledged counts once, one that is refused changes nothing, and an unanswered one does either.
"""

import contextlib
import gzip
import http.client
import shutil
import sqlite3

import dumps
import pytest
import sessions
import vmprof_dumps
from daemons import (
    RUNS,
    body,
    serve_fixture,  # noqa: F401
)
from faults import injector_fixture  # noqa: F401

FIRST = b"main;first 1\n" * 1000  # on pages of its own, which must be read
BEFORE = {"main;first": 1000}
STORED_RUNS = 1500
NO_ANSWER = (ConnectionError, http.client.HTTPException)
REFUSALS = (500, 503, 507)


def origin(job, start):
    return {"Profconcat-Origin": f"#profconcat/1 job={job} rank=0 start={start}"}


def begin(daemon, run):
    daemon.put(run, 0, FIRST, headers=origin("old", 1))


def add(daemon, run):
    path = f"{RUNS}/{run}/profiles?project=solver"
    return daemon.call("POST", path, gzip.compress(b"main;more 2\n"), status=None)


def add_with_key(daemon, run):
    return daemon.post(run, b"main;more 2\n", headers={"Idempotency-Key": "k"}, status=None)


def replace(daemon, run):
    return daemon.put(run, 0, b"main;again 4\n", headers=origin("old", 1), status=None)


def start_new_job(daemon, run):
    return daemon.put(run, 0, b"main;new 8\n", headers=origin("new", 2), status=None)


def send_form(daemon, run):
    dump = vmprof_dumps.Dump().of([[2]] * 3, {2: "py:sampled:1:app.py"})
    form = b'--cut\r\nContent-Disposition: form-data; name="file"\r\n\r\n%s\r\n--cut--\r\n' % dump
    headers = {"Content-Type": "multipart/form-data; boundary=cut"}
    path = f"/api/runtime/upload/cpu/{run}/add"
    return daemon.call("POST", path, form, headers=headers, status=None)


AFTER = {
    add: {**BEFORE, "main;more": 2},
    add_with_key: {**BEFORE, "main;more": 2},
    replace: {"main;again": 4},
    start_new_job: {"main;new": 8},
    send_form: {**BEFORE, "sampled": 3},
}


def stacks(daemon, run):
    path = f"{RUNS}/{run}/profile?format=folded&frames=name&metric=samples"
    return sessions.parse_folded(daemon.get(path).content.decode())


def status_despite_faults(injector, request, *args):
    """None if no answer came."""
    try:
        return request(*args).status
    except NO_ANSWER:
        return None
    finally:
        injector.disarm()


def check_and_finish(daemon, run, upload, status):
    """Also sends it again if a client would."""
    assert status in (200, None, *REFUSALS)
    found = stacks(daemon, run)
    if status is None:
        assert found in (BEFORE, AFTER[upload])
    else:
        assert found == (AFTER[upload] if status == 200 else BEFORE), status
    if found == BEFORE:
        if upload is not replace:  # sums what the refusal left, without covering it
            begin(daemon, run)
            assert stacks(daemon, run) == BEFORE
        assert upload(daemon, run).status == 200
        assert stacks(daemon, run) == AFTER[upload]


def connect(folder):
    return contextlib.closing(sqlite3.connect(folder / "runs.sqlite", isolation_level=None))


def fill_store(serve, folder):
    """Runs called 1, 2, ..., so that each turn finds one that must first be read."""
    daemon = serve("--store", folder)
    begin(daemon, "1")
    daemon.stop()
    with connect(folder) as database:
        database.executescript(f"""
            CREATE TEMP TABLE copies AS WITH RECURSIVE numbers (n) AS
                (VALUES (2) UNION SELECT n + 1 FROM numbers WHERE n < {STORED_RUNS})
                SELECT n FROM numbers;
            INSERT INTO runs SELECT n, n, project, vm, argv, frozen, created, updated, epoch, bytes,
                start, duration, period, peak_memory, top_function FROM copies, runs;
            INSERT INTO uploads SELECT n, n, kind, rank, key, received, body FROM copies, uploads;
        """)


def count_uploads(folder):
    with connect(folder) as database:
        return dict(database.execute("SELECT run, count(*) FROM uploads GROUP BY run"))


def uploads_after_a_kill(folder, run):
    copy = shutil.copytree(folder, folder.with_name("copy"))
    count = count_uploads(copy)[run]
    shutil.rmtree(copy)
    return count


@pytest.mark.parametrize(
    ("upload", "lasting"),
    [(add_with_key, False), (replace, True), (start_new_job, False), (send_form, False)],
)
def test_allocations_without_a_store(serve, injector, upload, lasting):
    daemon = serve(env=injector.env)
    for nth in injector.each_fault("allocation", lasting=lasting):
        injector.disarm()
        begin(daemon, nth)
        injector.fail("allocation", nth, lasting=lasting)
        status = status_despite_faults(injector, upload, daemon, nth)
        check_and_finish(daemon, nth, upload, status)
    daemon.stop()


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "lasting"])
@pytest.mark.parametrize("kind", ["allocation", "read", "write", "fsync"])
def test_calls_with_a_store(serve, injector, tmp_path, kind, lasting):
    store = tmp_path / "store"
    fill_store(serve, store)
    daemon = serve("--store", store, env=injector.env)
    daemon.put("warm", 0, FIRST)  # so that the log is begun, and the turns are alike
    for nth in injector.each_fault(kind, lasting=lasting):
        assert nth <= STORED_RUNS
        status = status_despite_faults(injector, add, daemon, nth)
        if kind != "allocation":
            assert uploads_after_a_kill(store, nth) == (2 if status == 200 else 1)
        check_and_finish(daemon, nth, add, status)
    assert daemon.get(f"{RUNS}?project=solver&limit=1").json()["count"] == nth
    daemon.stop()
    counts = count_uploads(store)
    assert [counts[run] for run in range(1, nth + 2)] == [2] * nth + [1]


@pytest.mark.parametrize("kind", ["allocation", "write", "rename"])
def test_calls_while_an_upload_is_saved(serve, injector, tmp_path, kind):
    def seconds():
        return dumps.load(tmp_path / "sum.prof")["app.py", 1, "work"][2]

    def dump():
        return daemon.call("POST", "/api/v1/dump", status=None)

    daemon = serve("-o", "sum.prof", "--save-every", 3600, env=injector.env)
    daemon.put("default", 0, body(work=0.0))
    assert dump().status == 200
    for nth in injector.each_fault(kind):
        injector.disarm()
        daemon.put("default", 0, body(work=float(nth)))
        injector.fail(kind, nth)
        status = status_despite_faults(injector, dump)
        assert status in (200, None, *REFUSALS)
        assert seconds() == nth or (status != 200 and seconds() == nth - 1)
        assert dump().status == 200 and seconds() == nth
    daemon.stop()
    assert not list(tmp_path.glob(".sum.prof.*tmp*"))


def test_a_run_that_cannot_be_read_stays_unchanged_and_fails_the_stop(serve, tmp_path):
    daemon = serve("--store", "store")
    begin(daemon, "default")
    daemon.stop()
    database = tmp_path / "store" / "runs.sqlite"
    content = database.read_bytes()
    page = content.rindex(FIRST[:26]) // 4096 - 1  # one of the upload's, which names the next
    database.write_bytes(content[: page * 4096] + b"\xff" * 4 + content[page * 4096 + 4 :])
    daemon = serve("--store", "store", "-o", "sum.folded")
    epochs = set()
    for _ in range(3):
        assert daemon.get(f"{RUNS}/default/totals", status=None).status >= 500
        epochs.add(daemon.get(RUNS).json()["runs"][0]["epoch"])
    assert len(epochs) == 1
    assert "malformed" in daemon.client("query", "stop", status=1).stderr
    assert daemon.process.wait(60) == 1


def test_reads_of_push(serve, injector, tmp_path):
    daemon = serve()
    for rank in range(3):
        (tmp_path / f"prof.{rank}").write_bytes(b"main;f%d 1\n" % rank)
    for nth in injector.each_fault("read"):
        push = ("push", "--add", "--run", nth, "prof.%d")
        done = daemon.client(*push, env=injector.env, status=None)
        assert done.returncode in (0, 1, 3), done.stderr
        if done.returncode:
            daemon.client(*push)
        assert stacks(daemon, nth) == {"main;f0": 1, "main;f1": 1, "main;f2": 1}


def test_a_fault_never_parts_a_pushed_dump_from_its_origin(serve, injector, tmp_path):
    daemon = serve()
    line = "#profconcat/1 job=j size=1 rank=0 host=n pid={} start=1000 seconds=1 final=1{}\n"
    for name, origin in (
        ("prof.0", line.format(8, "")),
        ("prof.0.pid9", line.format(9, " child=1")),
    ):
        (tmp_path / name).write_text(f"main;{name} 1\n")
        (tmp_path / f".{name}.origin").write_text(origin)
    for nth in injector.each_fault("read"):
        push = ("push", "--run", nth, "prof.%d")
        if daemon.client(*push, env=injector.env, status=None).returncode:
            daemon.client(*push)
        assert stacks(daemon, nth) == {"main;prof.0": 1, "main;prof.0.pid9": 1}
