"""Where the login code is printed. tests/unit/daemon/test_auth.c has the table of all cases."""

import contextlib
import os
import subprocess
from urllib.parse import urlsplit

import dumps
import pytest
from daemons import RUNS, Daemon, body, serve_fixture, until  # noqa: F401


class Viewer(Daemon):
    command = "view"


def assert_lets_one_reader_in(daemon, printed):
    url = urlsplit(printed.strip())
    daemon.port = url.port
    opening = "/?" + url.query
    first = daemon.get(opening, auth=False, headers={"Accept": "text/html"}, status=303)
    assert first.headers["Location"] == "/" and "HttpOnly" in first.headers["Set-Cookie"]
    cookie = {"Cookie": first.headers["Set-Cookie"].split(";")[0]}
    daemon.get(RUNS, auth=False, headers=cookie)
    daemon.put("job", 0, body(a=1.0), auth=False, headers=cookie, status=401)
    daemon.get(opening, auth=False, status=401)


def test_a_terminal_gets_a_code(serve):
    reader, terminal = os.openpty()
    with open(reader) as screen, open(terminal):
        daemon = serve(stdout=terminal)
        printed = screen.readline()
        assert daemon.token not in printed
        assert_lets_one_reader_in(daemon, printed)


@pytest.mark.parametrize("np", [None, 1, 2])
def test_a_log_gets_the_command(serve, np):
    daemon = serve(np=np, name="it's mine")
    until(lambda: daemon.streams[0].read_text().count("\n") == 2)
    log = daemon.streams[0].read_text() + daemon.log()
    assert log.startswith(f"{daemon.url}/\n") and "token=" not in log and daemon.token not in log
    assert daemon.login_url() == f"{daemon.url}/?token={daemon.token}"


def test_view_prints_a_code_into_the_pipe_of_ssh(tmp_path):
    dumps.write_job(tmp_path, 1)
    viewer = Viewer(tmp_path, "--no-open", "prof.%d", stdout=subprocess.PIPE)
    with contextlib.closing(viewer), viewer.process.stdout as pipe:
        assert_lets_one_reader_in(viewer, pipe.readline().decode())
        assert not (tmp_path / ".profconcat").exists()


def test_view_in_a_job_leaves_no_code_and_is_no_daemon(pc, tmp_path):
    dumps.write_job(tmp_path, 1)
    job = {"SLURM_JOB_ID": "7", "HOME": str(tmp_path)}
    with contextlib.closing(Viewer(tmp_path, "--no-open", "prof.%d", env=job)) as viewer:
        until(lambda: viewer.streams[0].read_text().count("\n") == 2)
        assert "token=" not in viewer.streams[0].read_text() + viewer.log()
        url = urlsplit(viewer.login_url())
        viewer.port = url.port
        assert viewer.get(f"{RUNS}/default/totals?{url.query}", auth=False).json()["ranks"] == 1
        assert "no daemon is running" in pc("query", "totals", env=job, status=1).stderr
    assert not list((tmp_path / ".profconcat").iterdir())
