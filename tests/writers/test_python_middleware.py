"""The middleware under real servers with several workers."""

import contextlib
import http.client
import os
import pstats
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import library
import pytest
from daemons import until

SERVERS = {
    "wsgi": "gunicorn --workers 2 --threads 3 --preload --bind fd://{fd}",
    "asgi": "uvicorn --workers 2 --no-access-log --fd {fd}",
}


class Site:
    def __init__(self, folder, port):
        self.output = folder / "out" / "requests.prof"
        self.log = folder / "log"
        self.port = port

    def get(self, path):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        with contextlib.closing(connection):
            connection.request("GET", path)
            response = connection.getresponse()
            assert response.status == (500 if path.endswith("fail") else 200)
            return response.read()

    def calls(self, name="work"):
        return library.calls(self.output, name) if self.output.exists() else 0


@contextlib.contextmanager
def serving(folder, app):
    env = {**os.environ, **library.ENV, "HOME": str(folder)}
    env["PYTHONPATH"] += f":{library.PROGRAMS}"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        site = Site(folder, listener.getsockname()[1])
        words = SERVERS["wsgi" if "wsgi" in app else "asgi"].format(fd=listener.fileno()).split()
        with site.log.open("a") as log:
            server = subprocess.Popen(
                [sys.executable, "-m", *words, f"web:{app}"],
                cwd=folder,
                env=env,
                pass_fds=[listener.fileno()],
                stdout=log,
                stderr=log,
            )
    try:
        yield site
    finally:
        server.terminate()
        server.wait(120)


@pytest.mark.parametrize("app", ["wsgi", "asgi", "django_wsgi", "django_asgi"])
def test_workers_add_the_chosen_requests_to_one_file(tmp_path, app):
    paths = ["/api/now", "/other", "/api/later"] * 10
    if app == "django_wsgi":  # there an async view is recorded with all threads, so it goes alone
        paths = paths[:2] * 10
    workers, chosen = set(), 0
    with serving(tmp_path, app) as site, ThreadPoolExecutor(6) as clients:
        while len(workers) < 2:
            workers.update(clients.map(site.get, paths))
            chosen += len(paths) - paths.count("/other")
        site.get("/api/fail")
        site.get("/api/later")
        until(lambda: site.calls() >= chosen + 2, "the appends", seconds=90)
    assert (site.calls(), site.calls("other_work")) == (chosen + 2, 0)
    assert not any("/" in file for file, _, _ in pstats.Stats(str(site.output)).stats)
    assert "profconcat: " not in site.log.read_text()
    assert "ProfconcatWarning" not in site.log.read_text()


def test_workers_append_as_they_end_and_the_next_server_adds_to_that(tmp_path):
    for app, before in (("wsgi_in_no_hurry", 0), ("asgi_in_no_hurry", 3)):
        with serving(tmp_path, app) as site:
            for _ in range(3):
                site.get("/api/now")
            assert site.calls() == before
        assert site.calls() == before + 3


def test_requests_are_served_and_kept_while_the_file_cannot_be_written(tmp_path):
    (tmp_path / "out").write_text("in the way")
    with serving(tmp_path, "wsgi") as site:
        site.get("/api/now")
        until(lambda: "appending to out/requests.prof failed" in site.log.read_text(), "a warning")
        site.get("/api/now")
        (tmp_path / "out").unlink()
        until(lambda: site.calls() == 2, "the next try")
