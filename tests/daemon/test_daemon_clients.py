"""query, push and URLs as inputs, and how they find a daemon."""

import contextlib
import gzip
import json
import os
import re
import shutil
import signal
import subprocess

import dumps
import pytest
import support
from daemons import (
    RUNS,
    Daemon,
    body,
    serve_fixture,  # noqa: F401
)


def test_push_replaces_ranks_and_adds_other_files_once(serve, pc, tmp_path):
    daemon = serve()
    files = dumps.write_job(tmp_path, 3) + dumps.write_job(tmp_path, 1, name="prof.{}.7", seed=1)
    for _ in range(2):
        daemon.client("push", "prof.%d", "prof.%d.*")
    pc("prof.%d", "prof.%d.*", "batch.pcprof")
    assert daemon.get(f"{RUNS}/default/profile").content == (tmp_path / "batch.pcprof").read_bytes()
    (tmp_path / "bad").write_bytes(b"\0")
    for _ in range(2):
        done = daemon.client("push", "--run", "a b", *files[:2], "bad", status=3)
    assert "bad: left out" in done.stderr and daemon.totals("a%20b")["ranks"] == 2


def test_push_says_what_became_of_the_files(serve, tmp_path):
    daemon = serve()
    dumps.write_job(tmp_path, 2)
    assert "2 added, 0 replaced" in daemon.client("push", "prof.%d").stderr
    assert "0 added, 2 replaced" in daemon.client("push", "prof.%d").stderr
    assert "1 added, 0 replaced" in daemon.client("push", "--run", "r", "prof.0").stderr
    assert "1 added, 0 replaced, 1 already" in daemon.client("push", "--run", "r", "prof.*").stderr
    (tmp_path / "cut.0").write_bytes(gzip.compress(b"main;solve 1\n" * 9)[:-4])
    said = daemon.client("push", "--run", "cut", "cut.%d", status=3).stderr
    assert re.search(r"cut\.0: partial, only partly read: .*gzip", said)


def test_push_lets_no_input_replace_another(serve, tmp_path):
    daemon = serve()
    for host in "n1", "n2":
        dumps.write_job(tmp_path, 1, name=f"prof.{host}.{{}}")
    said = daemon.client("push", "prof.%h.%d", status=3).stderr
    assert "prof.n2.0: left out: it would replace prof.n1.0" in said
    daemon.client("push", "--add", "--run", "both", "prof.%h.%d")
    assert daemon.totals("both")["ranks"] == 2


def test_push_sends_nothing_that_is_no_profile(serve, tmp_path):
    daemon = serve()
    folder = tmp_path / "in"
    folder.mkdir()
    dumps.write_job(folder, 20)
    (folder / "prof.9").write_bytes(b"\x7fELF" + bytes(100))
    (folder / "notes.txt").write_text("private\n")
    (folder / "prof.11").unlink()
    os.mkfifo(folder / "prof.11")
    said = daemon.client("push", "in/prof.%d", "in/*.txt", status=3).stderr
    assert re.findall(r"in/(\S+): left out", said) == ["notes.txt", "prof.9", "prof.11"]
    assert "HTTP" not in said and daemon.totals()["ranks"] == 18


def test_a_living_daemon_keeps_its_connection_file(serve):
    daemon = serve()
    assert "belongs to another daemon" in daemon.client("serve", status=1).stderr
    daemon.stop()


def test_query_gives_up_on_a_frozen_daemon(serve):
    daemon = serve()
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        assert "stays silent" in daemon.client("query", "runs", status=1).stderr
    finally:
        os.kill(daemon.pid, signal.SIGCONT)


def test_the_token_of_query_url_works_in_a_run_url(serve, tmp_path):
    (tmp_path / "token").write_text("abc+def/ghi==")
    daemon = serve("--token-file", "token")
    daemon.put("job", 0, body(a=1.0))
    url = daemon.client("query", "url").stdout.strip().replace("/?", f"{RUNS}/job?")
    daemon.client("top", url, env={"PROFCONCAT_CONNECTION_FILE": ""})


def test_a_run_url_merges_with_local_dumps(serve, tmp_path):
    daemon = serve()
    remote, local = dumps.write_job(tmp_path / "far", 2), dumps.write_job(tmp_path, [2, 3])
    daemon.client("push", "--run", "job", "far/prof.%d")
    url = f"{daemon.url}{RUNS}/job"
    (tmp_path / "scratch").mkdir()
    for np in (None, 2):
        daemon.client(url, "prof.%d", "-o", "all", env={"TMPDIR": str(tmp_path / "scratch")}, np=np)
        dumps.assert_merged(tmp_path / "all", remote + local)
    assert not list((tmp_path / "scratch").iterdir())
    stranger = {"PROFCONCAT_CONNECTION_FILE": ""}
    assert "401" in daemon.client("top", url, env=stranger, status=1).stderr
    daemon.client("top", url, env={**stranger, "PROFCONCAT_TOKEN": daemon.token})
    failed = daemon.client("top", f"{url}x?token={daemon.token}", env=stranger, status=1)
    assert "no run 'jobx'" in failed.stderr and daemon.token not in failed.stderr


def test_the_default_connection_file_is_one_for_each_job(pc, tmp_path):
    def query(job="", status=0):
        env = {"HOME": str(tmp_path), "SLURM_JOB_ID": job}
        return pc("query", "url", env=env, status=status)

    assert "no daemon is running" in query(status=1).stderr
    with contextlib.ExitStack() as stack:
        daemons = []
        for job in ("41", "42"):
            env = {"PROFCONCAT_CONNECTION_FILE": "", "SLURM_JOB_ID": job}
            daemon = Daemon(tmp_path, env=env, name=job)
            stack.callback(daemon.close)
            daemon.file = tmp_path / ".profconcat" / f"{job}.json"
            daemons.append(daemon.await_start())
        assert daemons[1].info["job"] == "42"
        assert query("42").stdout.startswith(daemons[1].url)
        assert "choose a daemon" in query(status=2).stderr
        daemons[1].kill()
        assert query().stdout.startswith(daemons[0].url)
        assert (
            "has ended"
            in pc("query", "--connection-file", daemons[1].file, "totals", status=1).stderr
        )


def test_a_client_on_another_host_does_not_dial_loopback(serve):
    daemon = serve()
    daemon.file.write_text(json.dumps({**daemon.info, "host": "node17"}))
    fix = daemon.client("query", "runs", status=1).stderr
    assert "--listen cluster" in fix and f"-L {daemon.port}:localhost:{daemon.port} node17" in fix
    assert b'{status="2xx"} 0\n' in daemon.get("/metrics").content
    daemon.client("query", "--url", daemon.url, "runs")


def test_an_old_file_of_another_host_is_passed_over(serve, tmp_path):
    daemon = serve()
    left = tmp_path / ".profconcat" / "7.json"
    left.parent.mkdir()
    left.write_text(json.dumps({**daemon.info, "host": "node17"}))
    searching = {"PROFCONCAT_CONNECTION_FILE": ""}
    assert "node17" in daemon.client("query", "runs", env=searching, status=1).stderr
    os.utime(left, (1e9, 1e9))
    for env in searching, {**searching, "SLURM_JOB_ID": "7"}:
        assert "no daemon is running" in daemon.client("query", "runs", env=env, status=1).stderr


@pytest.mark.parametrize("own", range(3))
def test_a_loopback_url_gets_the_token_of_this_hosts_daemon(serve, tmp_path, own):
    daemon = serve()
    folder = tmp_path / ".profconcat"
    folder.mkdir()
    for number in range(3):
        other = {} if number == own else {"host": "node17", "token": "another"}
        (folder / f"{number}.json").write_text(json.dumps({**daemon.info, **other}))
    daemon.client("query", "--url", daemon.url, "runs", env={"PROFCONCAT_CONNECTION_FILE": ""})


def test_a_run_with_a_long_name_in_another_script_can_be_queried(serve, tmp_path):
    daemon = serve()
    (tmp_path / "work.folded").write_text("main;work 5\n")
    daemon.client("push", "--run", "测" * 40, "work.folded")
    assert "work" in daemon.client("query", "--run", "测" * 40, "top").stdout


def test_an_options_text_may_look_like_a_url(pc, tmp_path):
    (tmp_path / "work.folded").write_text("main;work (http://localhost/app.js:1) 5\n")
    assert (
        "src/app.js"
        in pc("top", "--json", "--map-path", "http://localhost=src", "work.folded").stdout
    )


def test_only_inputs_are_fetched(serve, tmp_path):
    daemon = serve()
    daemon.put("job", 0, body(a=1.0))
    url = f"{daemon.url}{RUNS}/job"
    assert f">{url}<" in daemon.client("flame", "--title", url, url).stdout
    assert "a run's URL ends in" in daemon.client("top", "--json", daemon.url, status=2).stderr
    (tmp_path / "work.folded").write_text(f"main;load {url} 5\n")
    assert "main" in daemon.client("callers", url, "work.folded").stdout


def test_a_url_counts_once_and_tells_of_a_mistyped_parameter(serve):
    daemon = serve()
    daemon.put("job", 0, body(a=1.0))
    url = f"{daemon.url}{RUNS}/job"
    once = daemon.client("total", f"{url}?per-rank=all")
    assert daemon.client("total", url, url).stdout == once.stdout and not once.stderr
    daemon.client("diff", url, url)
    warning = daemon.client("total", f"{url}?tokn=secret").stderr
    assert "a parameter is ignored" in warning and "secret" not in warning


@pytest.mark.parametrize("stuck", ["fifo", "@fifo"])
def test_a_timeout_leaves_no_download_behind(serve, tmp_path, stuck):
    daemon = serve()
    daemon.put("job", 0, body(a=1.0))
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "scratch").mkdir()
    words = ["--timeout", "0.5", f"{daemon.url}{RUNS}/job", stuck, "-o", "out"]
    done = daemon.client(*words, env={"TMPDIR": str(tmp_path / "scratch")}, status=1)
    assert "timed out" in done.stderr and not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize("option", [[], ["-o"]])
def test_a_url_is_no_output(serve, tmp_path, option):
    daemon = serve()
    daemon.put("job", 0, body(a=1.0))
    dumps.write_job(tmp_path, 2)
    done = daemon.client("--remove", "prof.%d", *option, f"{daemon.url}{RUNS}/job", status=2)
    assert "profconcat push" in done.stderr and len(list(tmp_path.glob("prof.*"))) == 2


def test_listen_cluster_binds_all_and_advertises_an_outward_address(tmp_path):
    """In a network namespace of its own, where nothing else can be reached."""
    isolate = ["unshare", "--map-root-user", "--net", "--uts"]
    set_up = "hostname localhost && ip link set lo up && ip link add one type veth peer name two"
    support.tool("ip")
    if support.execute([*isolate, "sh", "-c", set_up], status=None).returncode:
        pytest.skip("network namespaces are not available")
    script = f"""{set_up} && ip link set one up && ip link set two up
        "$0" serve --listen cluster; echo "alone: $?"
        ip address add 10.1.2.3/24 dev one
        until ip link show one | grep -q 'state UP'; do sleep 0.05; done
        timeout 60 "$0" serve --listen cluster:8123 & until [ -e c.json ]; do sleep 0.05; done
        cat /proc/net/tcp; "$0" query stop; wait"""
    env = {"PROFCONCAT_CONNECTION_FILE": "c.json"}
    done = support.execute([*isolate, "sh", "-c", script, support.BINARY], cwd=tmp_path, env=env)
    assert "alone: 1" in done.stdout and "no IPv4 address but loopback" in done.stderr
    assert "http://10.1.2.3:8123/" in done.stdout and f"00000000:{8123:04X}" in done.stdout
    assert not (tmp_path / "c.json").exists()


def test_watch_prints_each_change_until_the_daemon_stops(serve):
    daemon = serve()
    with subprocess.Popen(
        [support.BINARY, "query", "totals", "--watch", "--json"],
        env={**os.environ, **daemon.env},
        stdout=subprocess.PIPE,
    ) as watcher:
        try:
            for seconds in (1.0, 2.0):
                daemon.put("default", 0, body(a=seconds))
                assert json.loads(watcher.stdout.readline())["seconds"] == seconds
            daemon.stop()
            assert watcher.wait(30) == 0
        finally:
            watcher.kill()


def test_tls(serve, tmp_path):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "cert"]
    support.execute([support.tool("openssl"), *request.split(), *names], cwd=tmp_path)
    daemon = serve("--tls-cert", "cert", "--tls-key", "key")
    assert daemon.url.startswith("https://")
    dumps.write_job(tmp_path, 2)
    daemon.client("push", "prof.%d")
    assert daemon.client("query", "totals").stdout.startswith("2 ranks")
    mistyped = {"PROFCONCAT_CA_FILE": "crt"}
    assert "crt" in daemon.client("query", "totals", env=mistyped, status=1).stderr
    (tmp_path / "cert").unlink()
    assert "certificate" in daemon.client("query", "totals", status=1).stderr


def test_the_first_binary_loads_no_network_library_and_finds_the_second(pc, tmp_path):
    needed = support.execute([support.tool("readelf"), "-d", support.BINARY]).stdout
    assert not [name for name in ("curl", "microhttpd", "sqlite", "libuv") if name in needed]
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(support.BINARY, tmp_path / "bin")
    assert "profconcat-net" in support.execute([alone, "query", "totals"], status=1).stderr
    assert "profconcat-net" in support.execute([alone, "top", "http://localhost"], status=1).stderr
    (tmp_path / "link").symlink_to(support.BINARY)
    assert "--watch" in support.execute([tmp_path / "link", "query", "--help"]).stdout


@pytest.mark.parametrize(
    "words",
    [
        "serve --interval 0",
        "serve --listen 127.0.0.1:99999",
        "serve --tls-cert x",
        "serve -o out.%d",
        "serve -",
        "serve --max-body lots",
        "query",
        "query nonsense",
        "query stop --watch",
        "query stop --run job",
        "push",
    ],
)
def test_mistakes(pc, tmp_path, words):
    pc(*words.split(), status=2, env={"HOME": str(tmp_path)})
