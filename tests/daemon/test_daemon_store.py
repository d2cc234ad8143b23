"""--store: nothing that was acknowledged is lost."""

import contextlib
import http.client
import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from daemons import (
    RUNS,
    body,
    serve_fixture,  # noqa: F401
    until,
)

# As the first release wrote it. This text must never change.
VERSION_1 = """
CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,
 project TEXT NOT NULL, vm TEXT NOT NULL, argv TEXT NOT NULL, frozen INTEGER NOT NULL,
 created REAL NOT NULL, updated REAL NOT NULL, epoch INTEGER NOT NULL, bytes INTEGER NOT NULL,
 start REAL, duration REAL, period REAL, peak_memory REAL, top_function TEXT);
CREATE TABLE uploads (id INTEGER PRIMARY KEY, run INTEGER NOT NULL, kind TEXT NOT NULL,
 rank INTEGER NOT NULL, key TEXT, received REAL NOT NULL, body BLOB NOT NULL);
CREATE INDEX uploads_by_run ON uploads (run, kind, rank);
CREATE INDEX uploads_in_order ON uploads (run, id);
INSERT INTO runs VALUES (7, 'job', 'solver', '', '', 0, 1e9, 1e9, 2, 24,
 NULL, NULL, NULL, NULL, NULL);
INSERT INTO runs VALUES (8, 'old', '', 'PyPy', 'x.py', 1, 1e9, 1e9, 1, 50, 5, 6, 7, 8, 'f');
INSERT INTO uploads VALUES (1, 7, 'rank', 0, NULL, 1e9, CAST('main;work 3' || char(10) AS BLOB));
INSERT INTO uploads VALUES (2, 7, 'profile', 1, 'k', 1e9, CAST('main;rest 4' || char(10) AS BLOB));
INSERT INTO uploads VALUES (3, 8, 'vmprof-tree', 0, NULL, 1e9,
 CAST('{"profiles": ["py:f:1:x.py", "1", 9, {}, []]}' AS BLOB));
PRAGMA application_id = 1886547814;
PRAGMA user_version = 1;
"""


def write_store(folder, script):
    folder.mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(folder / "runs.sqlite")) as database:
        database.executescript(script)


def samples(daemon, run):
    return daemon.totals(run)["metrics"][0]["total"]


def test_a_version_1_store_opens(serve, tmp_path):
    write_store(tmp_path / "store", VERSION_1)
    daemon = serve("--store", "store")
    assert (samples(daemon, "job"), samples(daemon, "old")) == (7, 9)
    old, job = daemon.get(RUNS).json()["runs"]
    assert (job["id"], job["project"], job["top_function"]) == (7, "solver", "rest")
    assert daemon.post("job", b"main;rest 4\n", headers={"Idempotency-Key": "k"}).json()["repeat"]
    daemon.post("job", b"main 1\n", headers={"Idempotency-Key": "k"}, status=409)
    assert "frozen" in daemon.put(old["name"], 0, b"main 1\n", status=400).json()["error"]
    daemon.put("new", 0, b"main 1\n")
    assert daemon.get(RUNS).json()["runs"][0]["id"] == 9


def test_stores_that_cannot_be_used_are_refused(serve, pc, tmp_path):
    def refusal(store):
        return pc("serve", "--store", store, status=1, env={"HOME": str(tmp_path)}).stderr

    write_store(tmp_path / "newer", VERSION_1 + "PRAGMA user_version = 2;")
    assert "upgrade profconcat" in refusal("newer")
    write_store(tmp_path / "foreign", "CREATE TABLE t (x);")
    assert "not profconcat's" in refusal("foreign")
    serve("--store", "store")
    assert "another daemon" in refusal("store")


@pytest.mark.soak
def test_acknowledged_uploads_survive_kill_9(serve):
    rng = random.Random(1)
    acknowledged, sent = set(), set()

    def upload(daemon, numbers):
        with contextlib.suppress(OSError, http.client.HTTPException):
            for number in numbers:
                sent.add(number)
                daemon.put("job", number, b"a;f%d 1\nb;f%d 1\n" % (number, number) * 500)
                acknowledged.add(number)

    for life in range(4):
        daemon = serve("--store", "store")
        with ThreadPoolExecutor(4) as pool:
            for first in range(4):
                pool.submit(upload, daemon, range(life * 4000 + first, life * 4000 + 4000, 4))
            until(lambda life=life: max(acknowledged.copy(), default=0) > life * 4000 + 8)
            time.sleep(rng.random() / 10)
            daemon.kill()
    lines = serve("--store", "store").get(f"{RUNS}/job/profile?format=folded").content.splitlines()
    kept = {int(line.split()[0][3:]) for line in lines}
    assert acknowledged <= kept <= sent
    assert len(lines) == 2 * len(kept) and all(line.endswith(b" 500") for line in lines)


def test_replacements_deletions_and_hidden_names_after_a_restart(serve):
    daemon = serve("--store", "store")
    for run, seconds in (("kept", 1.0), ("kept", 2.0), ("hidden", 4.0), ("gone", 8.0)):
        daemon.put(run, 0, body(a=seconds))
    daemon.call("DELETE", f"{RUNS}/gone")
    before = daemon.totals("kept"), daemon.get(RUNS).json()["runs"][1:]
    daemon.kill()
    daemon = serve("--store", "store", "--deny", "hid")
    listed = daemon.get(RUNS).json()["runs"]
    assert (daemon.totals("kept"), listed) == before
    daemon.get(f"{RUNS}/hidden/totals", status=404)


def test_a_full_disk_gives_507_and_serving_goes_on(serve):
    daemon = serve("--store", "store", prefix=["prlimit", "--fsize=400000"])
    daemon.put("job", 0, b"main 1\n")
    assert "full" in daemon.put("job", 0, b"main 2\n" * 200000, status=507).json()["error"]
    daemon.put("other", 0, b"main 2\n" * 200000, status=507)
    daemon.put("job", 1, b"main 4\n")
    assert samples(daemon, "job") == 5 and daemon.names() == ["job"]
    daemon.kill()
    assert samples(serve("--store", "store"), "job") == 5


def test_retention(serve, tmp_path):
    write_store(tmp_path / "store", VERSION_1)
    daemon = serve("--store", "store", "--keep-days", "30", "--keep-bytes", "2500")
    until(lambda: daemon.names() == [])
    for run in "abcd":
        daemon.put(run, 0, b"main;f 12\n" * 100)
        time.sleep(0.002)
    until(lambda: daemon.names() == ["d", "c"])
    daemon.put("large", 0, b"main;f 12\n" * 1000)
    until(lambda: daemon.names() == ["large"])
    until(lambda: "run a: deleted" in daemon.log())


def test_the_size_limit_spares_the_default_run(serve):
    daemon = serve("--keep-bytes", "2500")
    for run in ("default", "a", "b"):
        daemon.put(run, 0, b"main;f 12\n" * 100)
    until(lambda: daemon.names() == ["b", "default"])


def test_an_upload_that_would_overflow_the_sum_is_not_kept(serve, pc, tmp_path):
    (tmp_path / "part.0").write_text(f"main {10**21}\n")
    pc("part.0", "-o", "half.pcprof")
    for _ in range(12):
        (tmp_path / "twin.pcprof").write_bytes((tmp_path / "half.pcprof").read_bytes())
        pc("--append", "twin.pcprof", "-o", "half.pcprof")
    half = (tmp_path / "half.pcprof").read_bytes()
    daemon = serve("--store", "store")
    daemon.post("job", half)
    assert "more than a profile can hold" in daemon.post("job", half, status=413).json()["error"]
    daemon.post("job", b"main 1\n")
    daemon.kill()
    assert samples(serve("--store", "store"), "job") == 2**12 * 10**21 + 1


def test_a_small_run_is_compared_exactly_also_as_the_first_question(serve):
    first = serve("--store", "store")
    for rank in range(3):
        first.put("small", rank, body(**{f"f{n}": 1 + n * (1 + rank) for n in range(100)}))
    expected = first.get(f"{RUNS}/small/page/balance").json()
    first.stop()
    second = serve("--store", "store", name="second")
    assert second.get(f"{RUNS}/small/page/balance").json() == expected
