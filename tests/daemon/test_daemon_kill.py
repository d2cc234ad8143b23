"""kill -9 at random moments, for a daemon that stores uploads: none is lost, halved or doubled."""

import contextlib
import http.client
import itertools
import random
import re
import signal
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from daemons import (
    RUNS,
    Daemon,
    serve_fixture,  # noqa: F401
    until,
)

LIVES_PER_RUN = 5
FILES = 10  # of one push
LINES = 700  # so that an upload takes several of the store's pages
NO_ANSWER = (OSError, http.client.HTTPException)


def upload(name):
    return f"head;{name} 1\n".encode() * LINES + f"tail;{name} 1\n".encode() * LINES


def kept_in(daemon, run):
    """The names of a run's uploads, each of which must be there whole, and once."""
    if run not in daemon.names():
        return set()
    text = daemon.get(f"{RUNS}/{run}/profile?format=folded").content.decode()
    halves = Counter(re.findall(rf"^\w+;(\S+) {LINES}$", text, re.M))
    assert set(halves.values()) == {2} and 2 * len(halves) == text.count("\n"), text
    return set(halves)


class Pusher:
    """Runs one `push` again and again until it succeeds, and then one of other files."""

    def __init__(self, folder, run):
        self.folder, self.run = folder, run
        self.acknowledged, self.sent, self.names = set(), set(), []

    def push(self, daemon):
        if not self.names:
            self.names = [f"{self.run}-{len(self.sent) + n:03}" for n in range(FILES)]
            for name in self.names:
                (self.folder / name).write_bytes(upload(name))
        self.sent.update(self.names)
        done = daemon.client("push", "--run", self.run, *self.names, status=None)
        count = re.search(r"pushed (\d+)", done.stderr)
        self.acknowledged.update(self.names[: int(count[1]) if count else 0])
        if done.returncode == 0:
            assert self.acknowledged == self.sent
            self.names = []
        return done

    def check(self, daemon):
        kept = kept_in(daemon, self.run)
        assert self.acknowledged <= kept <= self.sent
        self.acknowledged = kept  # what has been shown must stay, too


class Replacer:
    """Replaces one rank's dump until the daemon is gone."""

    def __init__(self):
        self.versions = (f"v{number}" for number in itertools.count())
        self.possible = [set()]

    def put(self, daemon):
        with contextlib.suppress(*NO_ANSWER):
            for name in itertools.islice(self.versions, 1000):
                self.possible.append({name})
                assert daemon.put("replaced", 0, upload(name)).json()["rank"] == 0
                self.possible = [{name}]

    def check(self, daemon):
        kept = kept_in(daemon, "replaced")
        assert kept in self.possible
        self.possible = [kept]


def kill_while_starting(folder, seconds):
    """It is then recovering the log that the last one left."""
    (folder / "store" / "lock").unlink()
    with contextlib.closing(Daemon(folder, "--store", "store")) as daemon:
        until((folder / "store" / "lock").exists, seconds=90, pause=0.001)
        time.sleep(seconds)
        daemon.kill()


def kill_while_uploading(daemon, pusher, replacer, rng):
    """The moment is counted in uploads, so that it falls among them on any machine."""
    target = len(pusher.acknowledged) + rng.randint(1, FILES // 2)

    def is_time():
        answer = daemon.get(f"{RUNS}/{pusher.run}/totals", status=None)
        return pushing.done() or answer.json().get("ranks", 0) >= target

    with ThreadPoolExecutor() as pool:
        try:
            pushing = pool.submit(pusher.push, daemon)
            until(is_time, seconds=90, pause=0.002)
            replacing = pool.submit(replacer.put, daemon)
            time.sleep(rng.random() / 100)
        finally:
            daemon.kill()
    daemon.close()  # reads its log, which the next one replaces
    assert daemon.process.returncode == -signal.SIGKILL
    replacing.result()
    return pushing.result().returncode != 0


@pytest.mark.parametrize("kills", [6, pytest.param(200, marks=pytest.mark.soak)])
def test_no_upload_is_lost_or_doubled(serve, tmp_path, kills):
    rng = random.Random(1)
    pushers, replacer, interrupted = [], Replacer(), 0
    for life in range(kills):
        daemon = serve("--store", "store")
        if life % LIVES_PER_RUN == 0:
            pushers.append(Pusher(tmp_path, f"run{life}"))
        for client in (*pushers[-2:], replacer):
            client.check(daemon)
        interrupted += kill_while_uploading(daemon, pushers[-1], replacer, rng)
        delay = rng.random() / 200
        if life % 10 == 0:
            kill_while_starting(tmp_path, delay)
    assert interrupted or kills < 100  # a few kills may all come between two pushes
    daemon = serve("--store", "store")
    replacer.check(daemon)
    for pusher in pushers:
        pusher.check(daemon)
        daemon.client("push", "--run", pusher.run, f"{pusher.run}-*")
        assert kept_in(daemon, pusher.run) == pusher.sent
    daemon.stop()
    with contextlib.closing(sqlite3.connect(tmp_path / "store" / "runs.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
