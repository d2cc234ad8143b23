"""The registry of reports: one answer through the command, HTTP and `query`, and its deadline."""

import contextlib
import json
import re
import signal
from urllib.parse import quote

import dumps
import pytest
import sessions
import support
from daemons import (
    RUNS,
    body,
    serve_fixture,  # noqa: F401
    until,
)
from faults import injector_fixture  # noqa: F401
from reports import on_terminal

SPEC = json.loads((support.ROOT / "docs" / "openapi.json").read_text())
FORMS = {"text/plain": "text", "application/json": "json", "text/csv": "csv"}
ENDLESS = "top?restrict=" + quote(r".*.*.*.*zz\d|\d{9}")


def reports():
    """The route of each report, by its name."""
    routes = {path.rpartition("/")[2]: item for path, item in SPEC["paths"].items()}
    names = re.findall(r"^  (\S+)", support.run("--help").stdout.partition("\nCommands")[2], re.M)
    others = {"merge", "run", "view", "serve", "query", "push", "describe"}
    assert set(names) - others <= set(routes)
    return {name: SPEC["paths"][f"{RUNS}/{{run}}/{name}"]["get"] for name in set(names) - others}


def test_every_report_is_the_same_through_the_command_http_and_query(serve, pc, corpus, tmp_path):
    daemon = serve()
    for run, ranks in (("new", (0, 1, 2)), ("old", (3, 2))):
        for number, rank in enumerate(ranks):
            capture = (corpus / "memray" / f"rank{rank}.bin").read_bytes()
            (tmp_path / f"{run}.{number}").write_bytes(capture)
            daemon.put(run, number, capture)
    assert len(reports()) >= 13
    for name, route in reports().items():
        needed = {each["name"] for each in route["parameters"] if each.get("required")}
        words = [name, "."] if "function" in needed else [name]
        inputs = ["old.%d", "new.%d"] if "base" in needed else ["new.%d"]
        base = ["--base", "old"] if "base" in needed else []
        parameters = "&function=." * ("function" in needed) + "&base=old" * ("base" in needed)
        for kind in route["responses"]["200"]["content"]:
            form = FORMS.get(kind, "svg")
            options = {"text": [], "svg": ["-o", "-"]}.get(form, [f"--{form}"])
            part = {"csv": "table", "svg": "flame"}.get(form, "stats")
            options += ["--report", part] * (name == "memory")
            asked = f"{name}?format={form}{parameters}" + f"&report={part}" * (name == "memory")
            if name == "source":  # of the files that this machine has, the daemon shows none
                options += ["--map-path", "/=/absent/"]
                asked += "&map-path=/%3D/absent/"
            local = pc(*words, *options, *inputs).stdout
            answer = daemon.get(f"{RUNS}/new/{asked}")
            assert answer.headers["Content-Type"].startswith(kind), asked
            assert local and answer.content.decode() == local, asked
            assert daemon.client("query", "--run=new", *words, *options, *base).stdout == local, (
                asked
            )


def test_the_node_budget_of_a_route_changes_no_small_tree(serve, pc, corpus):
    session = corpus / "pyinstrument" / "rank0.pyisession"  # whose tree is cut at 1% by default
    daemon = serve()
    daemon.put("default", 0, session.read_bytes())
    local = pc("tree", "--json", session).stdout
    assert local != pc("tree", "--json", "-n", "all", session).stdout
    assert daemon.get(f"{RUNS}/default/tree").content.decode() == local
    assert daemon.client("query", "tree", "--json").stdout == local


def test_query_fits_the_terminal_writes_files_and_exits_as_the_command(serve, pc, tmp_path):
    daemon = serve()
    for run, seed in (("default", 1), ("old", 2)):
        dumps.write_job(tmp_path / run, 3, seed=seed)
        daemon.client("push", "--run", run, f"{run}/prof.%d")
    narrow = {"LC_ALL": "C", **daemon.env}
    for report in ("tree", "imbalance"):
        local = on_terminal([report, "default/prof.%d"], tmp_path, 50, **narrow)
        assert on_terminal(["query", report], tmp_path, 50, **narrow) == local
        assert "\033[" in local
    daemon.client("query", "flame", "--inverted", "-o", "asked.svg")
    assert (tmp_path / "asked.svg").read_text() == pc(
        "flame", "--inverted", "default/prof.%d"
    ).stdout
    local = pc("diff", "--fail-above=1", "old/prof.%d", "default/prof.%d", status=4)
    asked = daemon.client("query", "diff", "--base=old", "--fail-above=1", status=4)
    assert (asked.stdout, asked.stderr) == (local.stdout, local.stderr)
    assert "missing ranks 3-4" in daemon.client("query", "top", "--expect-ranks=5", status=3).stderr
    assert not daemon.client("query", "top", "--expect-ranks=5", "--strict", status=1).stdout
    assert "they have time" in daemon.client("query", "top", "--metric=joules", status=2).stderr
    assert "no effect" in daemon.client("query", "top", "--label", "k=v").stderr
    assert daemon.client("query", "top", "--help").stdout == pc("top", "--help").stdout


def test_the_wait_rules_of_serve_hold_for_reports_and_the_page(serve):
    daemon = serve("--wait", "^halo$")
    for rank, work in enumerate([1.0, 3.0]):
        daemon.put("job", rank, body(work=work, halo=4 - work, other=1.0))

    def waiting(route):
        return [row["waiting"] for row in daemon.get(f"{RUNS}/job/{route}").json()["rows"]]

    assert waiting("ranks") == waiting("page/balance") == [3, 1]
    assert waiting("ranks?wait-self=other") == [4, 2]
    functions = daemon.get(f"{RUNS}/job/page/functions").json()["functions"]
    assert [row["name"] for row in functions if row.get("waits")] == ["halo"]
    for more, boxes in ("", 1), ("&wait=other", 2):
        svg = daemon.get(f"{RUNS}/job/flame?colour=imbalance{more}").content
        assert len(re.findall(rb'<rect [^>]*fill="#a9ccf0"', svg)) == boxes


def test_a_timeline_needs_the_option_of_serve(serve, tmp_path):
    for rank in range(2):
        sessions.save(tmp_path / f"s.{rank}", sessions.session(sessions.random_records(rank)))
    question = ("query", "tree", "--timeline", "--ranks", "1")
    assert "serve --timeline" in serve("s.%d").client(*question, status=1).stderr
    assert serve("s.%d", "--timeline", name="ordered").client(*question).stdout


def start_endless_reports(daemon, count):
    """Their connections, once the daemon has read the requests."""
    # With longer names, the search would end at once by PCRE2's match limit.
    daemon.put("job", 0, b"".join(b"main;%s%d 1\n" % (b"az" * 30, i) for i in range(5000)))
    connections = [daemon.connect() for _ in range(count)]
    for connection in connections:
        connection.request("GET", f"{RUNS}/job/{ENDLESS}", headers=daemon.authorization())
    daemon.totals("job")
    return connections


def test_abandoned_reports_end_and_others_are_answered(serve):
    daemon = serve("--max-report", "1000")
    for connection in start_endless_reports(daemon, 4):
        connection.close()
    assert daemon.get(f"{RUNS}/job/top?restrict=az1").json()["functions"]
    until(lambda: b'{status="5xx"} 4' in daemon.get("/metrics").content, "all four to end")


def test_a_report_has_a_deadline(serve):
    (connection,) = start_endless_reports(serve("--max-report", "0.3"), 1)
    with contextlib.closing(connection):
        answer = connection.getresponse()
        assert answer.status == 503 and b"--max-report" in answer.read()


def test_reports_do_not_hold_up_a_stop(serve):
    daemon = serve("--max-report", "1000")
    with contextlib.ExitStack() as stack:
        for connection in start_endless_reports(daemon, 4):
            stack.callback(connection.close)
        daemon.process.send_signal(signal.SIGTERM)
        assert daemon.process.wait(30) == 0


@pytest.mark.parametrize("np", [None, 2])
def test_a_report_that_never_ends_does_not_hold_up_a_stop(serve, injector, tmp_path, np):
    env = {**injector.env}
    env["ASAN_OPTIONS"] += ":detect_leaks=0"  # the MPI library leaks, and such a stop frees nothing
    preload = ["env", *(f"{name}={value}" for name, value in env.items())]
    daemon = serve("-o", "out.folded", "--store", "store", wrapper=preload, np=np)
    daemon.put("default", 0, body(work=1.0))
    with contextlib.closing(daemon.connect()) as connection:
        route = f"{RUNS}/default/page/functions?search=hang-for-ever"
        connection.request("GET", route, headers=daemon.authorization())
        until(lambda: injector.faults, "the report to hang")
        daemon.stop()
    assert "work" in (tmp_path / "out.folded").read_text() and not daemon.file.exists()
    assert serve("--store", "store").totals()["seconds"] == 1


def test_the_openapi_file_is_current(pc):
    made = pc("describe", "openapi").stdout
    kept = (support.ROOT / "docs" / "openapi.json").read_text()
    assert made == kept, "run: profconcat describe openapi -o docs/openapi.json"
