"""Starts daemons on loopback for the tests and the benchmark, and talks to them."""

import contextlib
import http.client
import json
import marshal
import os
import shlex
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import dumps
import pytest
import support

RUNS = "/api/v1/runs"


def until(condition, what="", seconds=30, pause=0.02):
    """The first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(pause)
    return result


def body(**seconds):
    return marshal.dumps(dumps.flat_stats(**seconds))


def replace(path, content):
    """Writes a file as the writers do: aside, and then renamed."""
    aside = path.with_name("." + path.name)
    aside.write_bytes(content)
    aside.rename(path)


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    def json(self):
        return json.loads(self.content)


class Daemon:
    command = "serve"

    def __init__(
        self, folder, *args, np=None, prefix=(), wrapper=(), env=None, name="daemon", stdout=None
    ):
        self.folder = Path(folder)
        self.file = self.folder / f".{name}.json"
        self.file.unlink(missing_ok=True)
        self.env = {"HOME": str(folder), "PROFCONCAT_CONNECTION_FILE": str(self.file)}
        self.env.update(env or {})
        self.streams = [self.folder / f".{name}.{stream}" for stream in ("out", "err")]
        launcher = [*support.mpirun(np, limit=900)] if np else []
        with self.streams[0].open("w") as out, self.streams[1].open("w") as err:
            self.process = subprocess.Popen(
                [
                    str(word)
                    for word in (*prefix, *launcher, *wrapper, support.BINARY, self.command, *args)
                ],
                cwd=folder,
                env={**os.environ, **(support.MPI_ENV if np else {}), **self.env},
                stdin=subprocess.DEVNULL,
                stdout=stdout or out,
                stderr=err,
            )

    def await_start(self):
        until(lambda: self.file.exists() or self.process.poll() is not None, seconds=90)
        assert self.process.poll() is None, self.log()
        self.info = json.loads(self.file.read_text())
        self.url, self.token, self.pid = (self.info[key] for key in ("url", "token", "pid"))
        self.port = urlsplit(self.url).port
        return self

    def log(self):
        return self.streams[1].read_text()

    def login_url(self):
        """Runs the command that the daemon printed into its log."""
        command = self.streams[0].read_text().partition("run: profconcat ")[2]
        words = shlex.split(command)
        until((self.folder / words[-1]).exists)
        return self.client(*words).stdout.strip()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def authorization(self):
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def call(self, method, path, content=None, *, headers=None, status=200, auth=True):
        headers = {**(self.authorization() if auth else {}), **(headers or {})}
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, content, headers)
            response = connection.getresponse()
            answer = Answer(response.status, response.headers, response.read())
        assert status is None or answer.status == status, (answer.status, answer.content)
        return answer

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def put(self, run, rank, content, **options):
        return self.call("PUT", f"{RUNS}/{run}/ranks/{rank}", content, **options)

    def post(self, run, content, **options):
        return self.call("POST", f"{RUNS}/{run}/profiles", content, **options)

    def totals(self, run="default"):
        return self.get(f"{RUNS}/{run}/totals").json()

    def names(self):
        return [run["name"] for run in self.get(RUNS).json()["runs"]]

    def await_seconds(self, seconds):
        until(lambda: self.totals()["seconds"] == seconds, f"a total of {seconds} s")

    def client(self, *args, env=None, **options):
        """Runs profconcat where it finds this daemon."""
        return support.run(*args, cwd=self.folder, env={**self.env, **(env or {})}, **options)

    def stop(self, status=0):
        self.client("query", "stop")
        assert self.process.wait(60) == status, self.log()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        if self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.wait(30)
            finally:
                self.kill()
        assert "Sanitizer" not in self.log() and "runtime error:" not in self.log(), self.log()


@pytest.fixture(name="serve")
def serve_fixture(tmp_path):
    """serve(*args) starts a daemon in the test's own directory, and waits for it."""
    with contextlib.ExitStack() as stack:

        def start(*args, **options):
            daemon = Daemon(tmp_path, *args, **options)
            stack.callback(daemon.close)
            return daemon.await_start()

        yield start


def processes_under(pid):
    """The MPI ranks that descend from a process, by rank."""
    found, waiting = {}, [pid]
    while waiting:
        pid = waiting.pop()
        for task in Path(f"/proc/{pid}/task").iterdir():
            waiting += map(int, (task / "children").read_text().split())
        for setting in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
            name, _, value = setting.partition(b"=")
            if name in (b"OMPI_COMM_WORLD_RANK", b"PMI_RANK"):
                found[int(value)] = pid
    return found
