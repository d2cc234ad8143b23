"""vmprof's two upload protocols, with recorded requests and with the real client."""

import gzip
import http.client
import json
import socket
import sys

import msgpack
import pytest
import support
from daemons import (
    RUNS,
    serve_fixture,  # noqa: F401
)
from vmprof_uploads import blob, submission

RECORDED_ID = b"3f2b8c1e-5d47-4a90-9b6e-7c1d2e3f4a5b"


def replay(daemon, request):
    with socket.create_connection(("127.0.0.1", daemon.port)) as connection:
        connection.sendall(request)
        response = http.client.HTTPResponse(connection)
        response.begin()
        return response.status, response.read()


@pytest.mark.parametrize("version", [1, 2])
def test_recorded_submissions(serve, corpus, version):
    recorded = corpus / "vmprof" / "upload" / f"submit-v{version}"
    expected = json.loads(recorded.with_suffix(".expected.json").read_text())
    sent = msgpack.unpackb(recorded.with_suffix(".msgpack").read_bytes(), raw=True)
    daemon = serve("--no-auth", "--store", "store")
    assert replay(daemon, recorded.with_suffix(".http").read_bytes()) == (200, b"/1/cpu/")
    daemon.kill()
    daemon = serve("--no-auth", "--store", "store")
    for route, key in (("cpu", b"cpu_profile"), ("meta", b"addr_name_map")):
        answer = daemon.get(f"/api/1/{route}/")
        assert (answer.content, answer.headers["Content-Encoding"]) == (sent[key], "gzip")
    for window in expected["windows"]:
        path = f"/api/1/mem/?&{window['query']}"
        assert msgpack.unpackb(daemon.get(path).content) == window["reply"]
        packed = daemon.get(path, headers={"Accept-Encoding": "gzip"}).content
        assert msgpack.unpackb(gzip.decompress(packed)) == window["reply"]
    (run,), fields = daemon.get(RUNS).json()["runs"], expected["fields"]
    assert (run["project"], run["peak_memory"]) == (fields["project"], fields["max_mem"] * 1024)
    assert run["duration"] == pytest.approx(fields["duration"] / 1e6)
    top = daemon.get(f"{RUNS}/{run['name']}/top?metric=samples").json()
    assert top["total"] == expected["cpu_profile"][1]
    daemon.get("/api/2/cpu/", status=404)


def test_submissions_become_ordinary_runs_of_a_project(serve):
    daemon = serve()
    for _ in range(2):
        daemon.call("POST", "/submit/", submission())
    run = daemon.get(RUNS).json()["runs"][0]
    assert (run["start"], run["period"], run["top_function"]) == (1000000000.5, 0.001, "work")
    merged = daemon.get("/api/v1/projects/p/profile?format=folded&metric=samples&frames=name")
    assert merged.content == b"main 4\nmain;work 6\n"
    window = msgpack.unpackb(daemon.get("/api/1/mem/?x0=0&x1=2").content)
    assert window["trace"] == [[3, [1], 1, [-7, 2]]]
    assert msgpack.unpackb(daemon.get("/api/1/mem/?x0=9&x1=2").content)["x"] == []
    daemon.get("/api/1/mem/?x0=abc", status=400)
    for page in ("/1/cpu/", "/1/mem/"):
        assert daemon.get(page).content == daemon.get("/").content
    daemon.get("/9/cpu/", status=404)


def test_bad_submissions_get_400_and_change_nothing(serve):
    daemon = serve("--max-body", "100K")
    whole = submission()
    for content in [
        submission(version=3),
        submission(project=None),
        submission(period=float("nan")),
        submission(start_date="soon"),
        submission(cpu_profile=blob(["1", 1, {}, [["2", 3, {}, []]]])),
        submission(addr_name_map=blob({"1": "x"})[:-9]),
        submission(mem_profile=b"\xdd\xff\xff\xff\xff"),
        *(whole[:cut] for cut in range(0, len(whole), 7)),
    ]:
        assert daemon.call("POST", "/submit/", content, status=400).json()["error"]
    daemon.call("POST", "/submit/", submission(mem_profile=blob([[[], 1]] * 99999)), status=413)
    assert daemon.names() == []


def test_a_very_deep_tree(serve):
    daemon = serve()
    chain = b"\x94\xa11\x01\x80\x91" * 100000 + b"\x94\xa11\x01\x80\x90"
    daemon.call("POST", "/submit/", submission(cpu_profile=gzip.compress(chain)))
    assert daemon.totals(daemon.names()[0])["seconds"] == 0.001


@pytest.mark.parametrize("kind", ["web", "web-auth"])
def test_recorded_web_requests(serve, corpus, tmp_path, kind):
    (tmp_path / "token").write_text("example-token\n")
    daemon = serve(*(["--token-file", "token"] if kind == "web-auth" else ["--no-auth"]))
    new, cpu, freeze = (
        (corpus / "vmprof" / "upload" / f"{kind}-{step}.http").read_bytes()
        for step in ("1-new", "2-cpu", "3-freeze")
    )
    assert replay(daemon, cpu)[0] == 404
    name = json.loads(replay(daemon, new)[1])["runtime_id"].encode()
    for request, status in ((cpu, 200), (cpu, 400), (freeze, 200), (cpu, 400)):
        answer = replay(daemon, request.replace(RECORDED_ID, name))
        assert answer[0] == status
        assert json.loads(answer[1]) == {"status": "ok"} if status == 200 else answer[1][:1] == b"["
    if kind == "web-auth":
        status, content = replay(daemon, new.replace(b"example-token", b"another-token"))
        assert (status, json.loads(content)) == (403, {"detail": "Invalid token."})


def without_ids(node):
    name, _, count, states, children = node
    return [name, count, states, sorted(map(without_ids, children), key=str)]


def test_graphs_of_a_multipart_upload(serve, corpus):
    dump = corpus / "vmprof" / "cpython-memory.prof"
    daemon = serve()
    name = daemon.call("POST", "/api/runtime/new/", b'{"VM": "CPython"}').json()["runtime_id"]
    form = b'--x9x9\r\nContent-Disposition: form-data; name="file"; filename="../p"\r\n\r\n'
    daemon.call(
        "POST",
        f"/api/runtime/upload/cpu/{name}/add",
        form + gzip.compress(dump.read_bytes()) + b"\r\n--x9x9--\r\n",
        headers={"Content-Type": "multipart/form-data; boundary=x9x9"},
    )
    assert daemon.call("POST", f"/api/runtime/upload/jit/{name}/add", b"log").json()["jid"]
    expected = json.loads(dump.with_suffix(".prof.expected.json").read_text())
    data = daemon.get(f"/api/flamegraph/{name}/get").json()["data"]
    assert (data["VM"], data["version"]) == ("cpython", 2)
    assert without_ids(data["profiles"]) == without_ids(json.loads(expected["as_json"]))
    windows = json.loads((corpus / "vmprof/upload/submit-v2.expected.json").read_text())["windows"]
    for window in windows:
        graph = daemon.get(f"/api/memorygraph/{name}/get?{window['query']}").json()
        ours, theirs = graph["mem_profile"], window["reply"]
        assert (ours["x"], ours["max"]) == (theirs["x"], theirs["max"])
        assert ours["mean"] == [int(mean) for mean in theirs["mean"]]
        assert all(str(frame) in graph["addr_name_map"] for frame in ours["trace"][0][1])


def test_a_lone_upload_keeps_all_its_memory_rows_and_plots_have_more_bins(serve):
    daemon = serve()
    daemon.call("POST", "/submit/", submission(mem_profile=blob([[[], n] for n in range(2000)])))
    run = f"{RUNS}/{daemon.get(RUNS).json()['runs'][0]['name']}"
    table = daemon.get(f"{run}/memory?report=timeline").json()
    plot = daemon.get(f"{run}/page/memory-plot").json()
    assert [(len(each["x"]), each["exact"]) for each in (table, plot)] == [(99, True), (300, True)]
    assert daemon.get(f"{run}/memory?report=timeline&svg").content.count(b'class="bin"') == 300
    assert len(msgpack.unpackb(daemon.get("/api/1/mem/").content)["x"]) == 99
    daemon.call("PUT", f"{run}/ranks/0", b"other 1\n")  # which the kept upload alone would lose
    assert not daemon.get(f"{run}/page/memory-plot").json()["exact"]
    assert len(msgpack.unpackb(daemon.get("/api/1/mem/").content)["x"]) == 99
    daemon.call("PUT", f"{RUNS}/plain/ranks/0", b"other 1\n")
    plain = daemon.get(RUNS).json()["runs"][0]["id"]
    assert "/submit/" in daemon.get(f"/api/{plain}/cpu/", status=400).json()["error"]


def test_trees_of_old_clients_and_the_paged_list(serve):
    daemon = serve()
    tree = ["py:<module>:1:a.py", "1", 5, {}, [["py:work:5:a.py", "2", 3, {"jit": 2}, []]]]
    upload = json.dumps({"VM": "pypy", "argv": "a.py", "version": 2, "profiles": tree})
    names = [daemon.call("POST", "/api/profile/", upload).json() for _ in range(11)]
    graph = daemon.get(f"/api/flamegraph/{names[0]}/get").json()
    assert without_ids(graph["data"]["profiles"]) == without_ids(tree)
    first, second = daemon.get("/api/profile/").json(), daemon.get("/api/log/?page=2").json()
    assert (first["count"], first["previous"], second["next"]) == (11, None, None)
    assert first["next"] == f"{daemon.url}/api/profile/?page=2"
    assert [run["runtime_id"] for run in first["results"] + second["results"]] == names[::-1]
    for cut in range(0, len(upload), 5):
        daemon.call("POST", "/api/profile/", upload[:cut], status=400)


def test_the_real_client(serve, tmp_path):
    daemon = serve()
    (tmp_path / "spin.py").write_text(
        "import time\ndef spin():\n    while time.process_time() < end: sum(range(999))\n"
        "end = time.process_time() + 0.3\nspin()\n"
    )
    upload = ["--web", "--web-url", daemon.url, "--web-auth", daemon.token]
    assert daemon.url.startswith("http://127.0.0.1:")
    command = [sys.executable, "-m", "vmprof", *upload, "spin.py"]
    done = support.execute(command, cwd=tmp_path, env={"no_proxy": "*"})
    (name,) = daemon.names()
    assert f"{daemon.url}/#/{name}" in done.stderr
    assert "spin" in daemon.client("query", "--run", name, "top").stdout


@pytest.mark.parametrize("kept", [False, True])
def test_an_upload_keeps_its_arguments_only_on_request(serve, kept):
    daemon = serve(*["--keep-arguments"] * kept)
    tree = ["py:main:1:a.py", "16", 1, {}, []]
    upload = {"VM": "pypy", "argv": "a.py --password=x", "version": 2, "profiles": tree}
    daemon.call("POST", "/api/log/", json.dumps(upload).encode())
    (run,) = daemon.get("/api/log/").json()["results"]
    assert run["name"] == ("a.py --password=x" if kept else "a.py")
