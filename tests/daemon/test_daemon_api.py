"""The HTTP API: runs, reports, access and limits, and the OpenAPI file."""

import contextlib
import gzip
import json
import marshal
import re
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import dumps
import jsonschema
import pytest
import support
from daemons import (
    RUNS,
    body,
    serve_fixture,  # noqa: F401
    until,
)


def test_put_replaces_and_post_adds_once_for_each_key(serve):
    daemon = serve()
    assert "memory only" in daemon.log()
    daemon.get(f"{RUNS}/job/totals", status=404)
    daemon.put("job", 0, body(a=1.0))
    daemon.put("job", 3, gzip.compress(body(a=2.0)))
    daemon.put("job", 0, body(a=4.0))
    assert daemon.totals("job")["seconds"] == 6
    with ThreadPoolExecutor(8) as pool:
        retries = list(
            pool.map(
                lambda _: daemon.post("job", body(b=8.0), headers={"Idempotency-Key": "k"}).json(),
                range(8),
            )
        )
    assert [answer["repeat"] for answer in retries].count(False) == 1
    assert {answer["rank"] for answer in retries} == {4}
    daemon.post("job", body(b=16.0))
    daemon.post("job", body(b=16.0))
    totals = daemon.totals("job")
    assert (totals["ranks"], totals["functions"], totals["calls"]) == (5, 2, 5)
    assert totals["seconds"] == 46
    daemon.call("DELETE", f"{RUNS}/job")
    assert daemon.names() == []
    daemon.post("job", body(b=8.0), headers={"Idempotency-Key": "k"})
    assert daemon.totals("job")["seconds"] == 8


def test_an_upload_that_would_lose_or_move_something_is_refused(serve):
    daemon = serve()
    daemon.post("job", body(a=1.0), headers={"Idempotency-Key": "k"})
    daemon.post("job", body(a=2.0), headers={"Idempotency-Key": "k"}, status=409)
    daemon.put("job", "2147483647?project=p", body(a=4.0))
    daemon.post("job", body(a=8.0), status=409)
    daemon.put("job", "1?project=q", body(a=16.0), status=409)
    daemon.put("other", "1?project=p/q", body(a=32.0), status=400)
    assert daemon.get("/api/v1/projects/p/totals").json()["seconds"] == 5


def test_an_added_profile_is_numbered_above_the_watched_ranks(serve, tmp_path):
    daemon = serve("prof.%d", "--interval", "0.1")
    assert b"no dump has been read" in daemon.get(f"{RUNS}/default/imbalance", status=400).content
    dumps.write_job(tmp_path, 2)
    until(lambda: daemon.totals()["ranks"] == 2)
    assert daemon.post("default", body(a=1.0)).json()["rank"] == 2
    assert "counts both" in daemon.client("push", "prof.%d").stderr


def test_many_ranks_push_at_once_and_give_the_bytes_of_a_merge(serve, pc, tmp_path):
    daemon = serve()
    files = dumps.write_job(tmp_path, 300)
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(lambda rank: daemon.put("job", rank, files[rank].read_bytes()), range(300)))
    for name in ("pcprof", "pstats", "folded", "pprof", "speedscope", "svg"):
        pc("prof.%d", "-o", "batch", "--format", name)
        answer = daemon.get(f"{RUNS}/job/profile?format={name}")
        assert answer.content == (tmp_path / "batch").read_bytes(), name
    native = daemon.get(f"{RUNS}/job/profile").headers
    assert (native["Content-Type"], native["Content-Encoding"]) == ("application/x-msgpack", "gzip")


def test_the_number_in_the_url_is_the_rank(serve, pc, tmp_path):
    dumps.write_job(tmp_path, [7])
    pc("prof.%d", "one.pcprof")
    daemon = serve()
    for rank in (1, 2):
        daemon.put("job", rank, (tmp_path / "one.pcprof").read_bytes())
    rows = daemon.get(f"{RUNS}/job/ranks?format=csv").content.decode().splitlines()[1:]
    assert sorted(row.split(",")[0] for row in rows) == ["1", "2"]


def test_bad_bodies_are_named_and_change_nothing(serve):
    daemon = serve()
    daemon.put("job", 0, body(a=1.0))
    before = daemon.totals("job")
    cut_stacks = gzip.compress(b"".join(b"main;f%d 1\n" % i for i in range(9000)))[:-300]
    for content, cause in [
        (b"", "empty"),
        (body(a=2.0)[:-5], "byte "),
        (b"\0\1\2\3", "not a profile"),
        (cut_stacks, "does not replace a whole one"),
    ]:
        assert cause in daemon.put("job", 0, content, status=400).json()["error"]
    daemon.put("other", 0, b"", status=400)
    for rank in ("-1", "x", "2147483648", "1.0"):
        daemon.put("job", rank, body(a=1.0), status=400)
    for name in ("..", "a%0Ab", "x" * 129):
        daemon.put(name, 0, body(a=1.0), status=400)
    assert daemon.totals("job") == before and daemon.names() == ["job"]


def test_reports_are_the_command_lines(serve, pc, tmp_path):
    daemon = serve()
    for run, seed in (("new", 1), ("old", 2)):
        dumps.write_job(tmp_path / run, 4, seed=seed)
        daemon.client("push", "--run", run, f"{run}/prof.%d")
    for route, command in {
        "top": "top",
        "top?sort=cumulative&limit=3&metric=calls": "top -s cumulative -n 3 --metric calls",
        "tree?depth=2&self&limit=50": "tree --depth 2 --self -n 50",
        "callers?function=func1%24": "callers func1$",
        "callees?function=func2&all=true": "callees --all func2",
        "imbalance": "imbalance",
        "ranks": "ranks",
        "diff?base=old": "diff old/prof.%d",
    }.items():
        local = json.loads(pc(*command.split(), "--json", "new/prof.%d").stdout)
        assert daemon.get(f"{RUNS}/new/{route}").json() == local, route
    local = pc("top", "--strip-dirs", "--ranks", "1-2", "--csv", "new/prof.%d").stdout
    assert daemon.get(f"{RUNS}/new/top?strip-dirs&ranks=1-2&format=csv").content.decode() == local
    for route in (
        "top?colour=1",
        "top?limit=x",
        "top?label=k=v",
        "callers",
        "diff",
        "profile?format=doc",
    ):
        assert daemon.get(f"{RUNS}/new/{route}", status=400).json()["error"]
    daemon.get(f"{RUNS}/new/diff?base=old&output=drawn.svg", status=400)
    assert not (tmp_path / "drawn.svg").exists()


def test_a_large_tree_is_pruned_and_keeps_its_total(serve):
    daemon = serve()
    daemon.put("job", 0, b"".join(b"main;g%d;f%d 1\n" % (i % 50, i) for i in range(9000)))
    for query, most in (("", 2000), ("?limit=20", 20)):
        tree = daemon.get(f"{RUNS}/job/tree{query}").json()
        assert most / 2 < len(tree["nodes"]) <= most + 1 and tree["total"] == 9000
        assert any(node["other_children"] for node in tree["nodes"])


def test_the_list_is_paged_and_a_projects_runs_add_up(serve):
    daemon = serve("--allow", "^n", "--deny", "secret")
    for night in range(5):
        daemon.call("PUT", f"{RUNS}/n{night}/ranks/0?project=p{night % 2}", body(a=2.0**night))
    daemon.put("day", 0, body(a=1.0), status=403)
    daemon.put("n-secret", 0, body(a=1.0), status=403)
    page = daemon.get(f"{RUNS}?limit=2&offset=1").json()
    assert (page["count"], page["next_offset"]) == (5, 3)
    assert [(run["name"], run["duration"], run["top_function"]) for run in page["runs"]] == [
        ("n3", 8, "a"),
        ("n2", 4, "a"),
    ]
    assert daemon.get("/api/v1/projects/p0/totals").json()["seconds"] == 21
    assert "21" in daemon.client("query", "--project", "p0", "top").stdout
    assert re.search(r"n4 +p0", daemon.client("query", "runs").stdout)
    assert re.findall(r"\bn\d", daemon.client("query", "runs", "-n", 2).stdout) == ["n4", "n3"]
    assert "-n goes after top" in daemon.client("query", "-n", 2, "top", status=2).stderr
    epoch = daemon.get("/api/v1/projects/p0/totals").json()["epoch"]
    daemon.put("n0", 0, body(a=3.0))
    assert daemon.get("/api/v1/projects/p0/totals").json()["epoch"] > epoch


def test_events_follow_each_change_and_history_is_bounded(serve):
    daemon = serve()
    daemon.put("job", 0, body(a=0.0))
    with contextlib.closing(daemon.connect()) as connection:
        connection.request("GET", f"{RUNS}/job/events", headers=daemon.authorization())
        stream = connection.getresponse()
        assert stream.headers["Content-Type"] == "text/event-stream"
        data = (json.loads(line[6:]) for line in stream if line.startswith(b"data: "))
        for seconds in range(1200):
            assert next(data)["seconds"] == seconds
            daemon.put("job", 0, body(a=seconds + 1.0))
        points = [p["seconds"] for p in daemon.get(f"{RUNS}/job/history").json()["points"]]
        assert 256 <= len(points) <= 512 and points == sorted(points)
        assert (points[0], points[-1]) == (0, 1200)
        daemon.call("DELETE", f"{RUNS}/job")
        assert list(data)[-1] == {}


def test_only_the_token_lets_in(serve):
    daemon = serve()
    assert stat.S_IMODE(daemon.file.stat().st_mode) == 0o600
    assert {"url", "token", "pid", "host", "job"} <= daemon.info.keys()
    assert daemon.get("/health", auth=False).content == b"ok"
    for path in (RUNS, "/metrics", "/", "/nothing", f"{RUNS}?token=", f"{RUNS}?token=wrong"):
        daemon.get(path, auth=False, status=401)
    for header in ("Bearer", "Bearer ", f"Bearer {daemon.token}x", f"Basic {daemon.token}"):
        daemon.get(RUNS, headers={"Authorization": header}, status=401)
    daemon.put("job", 0, body(a=1.0), auth=False, status=401)
    daemon.get(RUNS, headers={"Authorization": f"token {daemon.token}"})
    daemon.get(f"{RUNS}?token={daemon.token}", auth=False)
    assert daemon.token.encode() not in Path(f"/proc/{daemon.pid}/cmdline").read_bytes()
    assert daemon.client("query", "url").stdout == f"{daemon.url}/?token={daemon.token}\n"


def test_host_and_origin_are_checked_also_without_a_token(serve):
    daemon = serve("--no-auth", "--allow-host", "profiles.test")
    for host in ("localhost:9", "[::1]:9", socket.gethostname(), "profiles.test:443"):
        daemon.get(RUNS, headers={"Host": host, "Origin": f"http://{host}"})
    daemon.get(RUNS, headers={"Host": "other.test"}, status=403)
    for origin in ("http://other.test", "null", "http://127.0.0.1:9"):
        daemon.post("job", body(a=1.0), headers={"Origin": origin}, status=403)


def test_names_stay_text_in_the_pages(serve):
    daemon = serve()
    name = '<img src=x>"&'
    daemon.put(quote(name), 0, marshal.dumps({("f", 1, name): (1, 1, 1.0, 1.0, {})}))
    for path in ("/", "/1/cpu/", "/1/mem/"):
        page = daemon.get(path)
        assert b"<img" not in page.content
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]


def test_bodies_are_limited_also_once_inflated(serve):
    daemon = serve("--max-body", "64K")
    stacks = b"main;work 1\n" * 9000
    daemon.put("job", 0, stacks, status=413)
    daemon.put("job", 0, iter([stacks]), status=413)  # in chunks, with no length
    assert "inflates" in daemon.put("job", 0, gzip.compress(stacks), status=413).json()["error"]
    daemon.put("job", 0, None, headers={"Content-Length": str(1 << 40)}, status=413)
    daemon.put("job", 0, stacks[:60000])


def test_stuck_clients_hold_up_nobody_and_are_limited(serve):
    daemon = serve("--max-connections", "8", "--max-idle", "3")
    with contextlib.ExitStack() as stack:

        def get_stuck(count):
            for _ in range(count):
                stuck = stack.enter_context(socket.create_connection(("127.0.0.1", daemon.port)))
                stuck.sendall(b"GET /health HTTP/1.1\r\nHo")
            return stuck

        get_stuck(5)
        daemon.put("job", 0, body(a=1.0))
        last = get_stuck(3)
        assert daemon.get(RUNS, status=503).headers["Retry-After"]
        last.settimeout(30)
        assert last.recv(1) == b""
        until(lambda: daemon.get(RUNS, status=None).status == 200)


def test_streams_whose_clients_have_gone_do_not_fill_the_connections(serve):
    daemon = serve("--max-connections", "4")
    daemon.put("job", 0, body(a=1.0))
    for _ in range(40):
        with contextlib.closing(daemon.connect()) as connection:
            connection.request("GET", f"{RUNS}/job/events", headers=daemon.authorization())
            with connection.getresponse() as stream:
                assert stream.status == 200 and stream.readline().startswith(b"id: ")
        daemon.get("/health")  # the loop has then seen the end of the stream


def test_a_connection_without_the_token_cannot_stay_by_trickling(serve):
    daemon = serve("--max-idle", "2")
    with socket.create_connection(("127.0.0.1", daemon.port)) as slow:
        slow.sendall(b"GET /health HTTP/1.1\r\nX: ")
        with pytest.raises(ConnectionError):
            until(lambda: slow.sendall(b"x"), "the connection's end", pause=0.1)


def test_a_full_queue_gives_429_and_loses_nothing(serve):
    daemon = serve("--max-queued", "1")
    stacks = b"".join(b"main;f%d 1\n" % i for i in range(20000))
    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(lambda rank: daemon.put("job", rank, stacks, status=None), range(24))
        statuses = [answer.status for answer in answers]
    assert set(statuses) == {200, 429}
    assert daemon.totals("job")["ranks"] == statuses.count(200)


def test_metrics_pass_promtool_and_do_not_grow_with_runs(serve):
    daemon = serve()
    daemon.put("default", 0, body(a=1.5))
    text = daemon.get("/metrics").content
    support.execute([support.tool("promtool"), "check", "metrics"], stdin=text)
    assert b"\nprofconcat_profiled_seconds 1.5\n" in text
    for run in range(20):
        daemon.put(run, 0, body(a=1.0))
    assert daemon.get("/metrics").content.count(b"\n") == text.count(b"\n")


SPEC = json.loads((support.ROOT / "docs" / "openapi.json").read_text())
EXAMPLES = {"run": "default", "base": "default", "project": "p", "report": "top", "rank": 0}
EXAMPLES |= {"format": "text", "metric": "time"}


def resolved(item):
    for part in item.get("$ref", "").split("/")[1:]:
        item = (SPEC if part == "components" else item)[part]
    return item


def check_answer(operation, answer):
    content = resolved(operation["responses"][str(answer.status)])["content"]
    kind = answer.headers["Content-Type"].split(";")[0]
    if kind == "application/json":
        schema = {**content[kind].get("schema", {}), "components": SPEC["components"]}
        jsonschema.validate(answer.json(), schema)
    assert kind in content


def test_the_server_does_what_the_openapi_file_says(serve, corpus):
    capture = min((corpus / "memray").glob("**/*.bin"), key=lambda path: -path.stat().st_size)
    daemon = serve("-o", "out.pcprof")
    for rank, content in enumerate([marshal.dumps(dumps.random_stats(1)), capture.read_bytes()]):
        daemon.call("PUT", f"{RUNS}/default/ranks/{rank}?project=p", content)
    operations = [(p, m, item[m]) for p, item in SPEC["paths"].items() for m in item]
    operations.sort(key=lambda each: (each[0].endswith("stop"), each[1] == "delete"))
    for path, method, operation in operations:
        parameters = [{**p, "example": EXAMPLES.get(p["name"], 1)} for p in operation["parameters"]]
        path = path.format(**{p["name"]: p["example"] for p in parameters if p["in"] == "path"})
        given = [p for p in parameters if p["in"] == "query"]
        needed = "".join(f"&{p['name']}={p['example']}" for p in given if p.get("required"))
        content = body(a=1.0) if "requestBody" in operation else None
        if operation.get("security") != []:
            check_answer(operation, daemon.call(method.upper(), path, auth=False, status=401))
        if path.endswith("events"):
            continue
        status = None if "/page/" in path else 200  # a topic may need what the run lacks
        answer = daemon.call(method.upper(), f"{path}?{needed}", content, status=status)
        check_answer(operation, answer)
        for parameter in given if method == "get" else []:
            query = f"?{parameter['name']}={quote(str(parameter['example']).lower())}{needed}"
            answer = daemon.get(path + query, status=None)
            assert b"no such option" not in answer.content, (path, query)
            check_answer(operation, answer)
    assert daemon.process.wait(30) == 0


def test_the_openapi_file_has_every_route():
    source = (support.ROOT / "daemon" / "api" / "routes.c").read_text()
    described = {(m.upper(), re.sub(r"{\w+}", "*", p)) for p, i in SPEC["paths"].items() for m in i}
    routes = set(re.findall(r'\{"(\w+)", "(/api/v1/[^"]*)"', source))
    of_registry = {("GET", f"{RUNS}/*/*"), ("GET", f"{RUNS}/*/page/*")}
    assert len(routes) > 9 and routes - described == of_registry
