"""The manual is true: its examples run, its links lead somewhere and its options exist."""

import collections
import json
import os
import re
import shutil
import socket
import sys
from pathlib import Path

import manual
import pytest
import support
from daemons import serve_fixture  # noqa: F401
from support import ROOT, execute, tool

CONTEXT = ROOT / "tests/programs/manual"
EXAMPLES = list(manual.examples())

# Examples that need more than a scratch folder, and what runs their like instead.
ELSEWHERE = {
    r"\./bootstrap (demo|test)": ".ci/run",
    r"\./bootstrap bench": "tests/bench/run.py",
    r"\./bootstrap fuzz": "tests/fuzz/CMakeLists.txt",
    r"^apt-get install": None,  # its packages are compared with those of ./bootstrap below
    r"^cmake --install": "tests/cluster/test_installers.py::test_a_prefix_in_a_home_directory",
    r"^pip install \.": "tests/cluster/test_installers.py::test_a_wheel",
    r"^conda env create": "tests/platforms/test_conda.py::test_the_environment_builds",
    r"^\.deps/libraries/bin/cmake": "tests/platforms/test_no_root.py::test_the_installed_command",
    r"^rattler-build ": "tests/platforms/test_conda.py::test_the_package_installs",
    r"\bcpack\b": "tests/cluster/test_installers.py::test_the_deb_installs_runs_and_goes",
    r"^spack ": "tests/deploy/test_install.py::test_a_minimal_build_installs_and_merges",
    r"^module ": "tests/deploy/test_install_shell.py::test_the_module_loads_and_unloads",
    r"^sudo systemctl": "tests/cluster/test_installers.py::test_the_units_commands_keep_runs",
    r"\bsbatch ": "tests/cluster/test_slurm.py::test_a_follow_up_job_merges",
    r"^mkdir -p /etc/slurm": "tests/cluster/slurm_cluster.py::install_epilogue",
    r"where --attach": "tests/cluster/test_slurm.py::test_a_hung_job",
    r"^torchrun ": "tests/cluster/test_torchrun.py",
    r"perf record": "tests/formats/test_perf.py::recordings",
    r"--tool=callgrind": "tests/formats/test_callgrind.py::record",
    r"profiling\.sampling run": "tests/formats/test_tachyon.py::test_a_fresh_recording",
    r"CALI_CONFIG": "tests/formats/test_caliper.py::test_a_real_job",
    r"^qmgr ": None,  # no test has a PBS server
}

# What changes so that an example is small, ends by itself, and stays in its folder and on loopback.
ADAPTATIONS = {
    r"mpirun -n \d+": "mpirun -n 2",
    r"--ranks \d+": "--ranks 1",
    r"-var steps \d+": "-var steps 20",
    r"pprof -http=:": "pprof -top",
    r"(/var)?/tmp/": "./",
    r"~/\.profconcat/\d+\.json": "$PROFCONCAT_CONNECTION_FILE",
    r"http://(10\.1\.0\.17|localhost):\d+": "$URL",
    r"(?<=--web-auth )TOKEN|(?<=PROFCONCAT_TOKEN=)\.\.\.": "$TOKEN",
    r"--listen cluster": "--listen 127.0.0.1",
    r"--no-open": "",
    r"--port \d+": "--port $PORT",
    r"^(.*profconcat serve [^&#\n]*).*": r"stop_daemon; \1 & await has_daemon",
    r"^(.* --watch)$": r"\1 >watched & await test -s watched",
}
OUT_OF_BOUNDS = r"\w://|--web (?!--web-url \$URL)|\bsudo\b|(?<![\w.~])/(etc|usr|var|opt|home)\b"
MAKES_DUMPS = r"-m profconcat|profconcat run|memray run|pyinstrument -r|vmprof -o|\./relax|_count\("
NEEDS_DAEMON = r"profconcat (query|push)|\$URL|CONNECTION_FILE|Client\("

# The options of other programs that the pages name.
FOREIGN = {
    "memray": "--aggregate --follow-fork --native --trace-python-allocators",
    "vmprof": "--lines --mem --web",
    "py-spy": "--function",
    "profiling.sampling": "--collapsed --mode",
    "perf": "--call-graph",
    "callgrind": "--separate-callers",
    "viztracer": "--combine",
    "slurm": "--mpi --signal",
    "unshare": "--user",
}


def is_elsewhere(example):
    return any(re.search(pattern, example.code, re.M) for pattern in ELSEWHERE)


def runnable(language):
    chosen = [each for each in EXAMPLES if each.language == language and not is_elsewhere(each)]
    return pytest.mark.parametrize("example", chosen, ids=lambda example: example.place)


def bash(script, folder, env):
    # The time limit ends the whole group of processes, daemons included.
    command = ["timeout", "-k", "5", "280", "bash", "-euo", "pipefail", "-c", script]
    return execute(command, cwd=folder, env={**env, "HOME": str(folder)})


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of a user who has installed profconcat and the other tools."""
    prefix = tmp_path_factory.mktemp("prefix")
    execute(["cmake", "--install", support.BINARY.parent, "--prefix", prefix])
    (prefix / "bin/mpirun").symlink_to(tool(support.MPIRUN))
    others = [Path(tool(name)).parent for name in ("flamegraph.pl", "go", "jq", "curl", "lmp")]
    path = [prefix / "bin", Path(sys.executable).parent, os.environ["PATH"], *others]
    (package,) = prefix.glob("lib*/python3*/*-packages")
    (settings,) = prefix.glob("lib*/**/pkgconfig")
    return {
        **support.MPI_ENV,
        "PATH": os.pathsep.join(map(str, path)),
        "PROFCONCAT": str(prefix / "bin/profconcat"),
        "PYTHONPATH": str(package),
        "PKG_CONFIG_PATH": str(settings),
        "GOCACHE": execute([tool("go"), "env", "GOCACHE"]).stdout.strip(),
        "BROWSER": str(CONTEXT / "browser.sh"),
        "CONTEXT": str(CONTEXT),
        "CHECKOUT": str(ROOT),
    }


@pytest.fixture(scope="module")
def inputs(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    bash('source "$CONTEXT/inputs.sh"', folder, installed)
    return folder


@pytest.fixture
def follow(installed, inputs, serve, tmp_path):
    """follow(script, code) runs a script among what the example's code takes for granted."""

    def follow(script, code):
        shutil.copytree(inputs / "programs", tmp_path, symlinks=True, dirs_exist_ok=True)
        if not re.search(MAKES_DUMPS, code):
            shutil.copytree(inputs / "dumps", tmp_path, dirs_exist_ok=True)
        env = dict(installed)
        with socket.create_server(("127.0.0.1", 0)) as unused:
            env["PORT"] = str(unused.getsockname()[1])
        if re.search(NEEDS_DAEMON, code) and "profconcat serve" not in code:
            daemon = serve("prof.%d")
            for run in ("yesterday", "tonight"):
                daemon.put(run, 0, (tmp_path / "prof.0").read_bytes())
            env.update(daemon.env, URL=daemon.url, TOKEN=daemon.token)
        done = bash(f'source "$CONTEXT/user.sh"\n{script}\nstop_daemon', tmp_path, env)
        assert not re.search("profconcat: (warning|error)|ProfconcatWarning", done.stderr), (
            done.stderr
        )
        return done.stdout

    return follow


def headings(output):
    """The words of the titles and of the heads of the tables. Asides depend on how the job ran."""
    lines = [line for line in output.splitlines() if re.fullmatch(r"\D*(:|  \D*)", line)]
    return set(re.sub(r" \(.*?\)", "", " ".join(lines)).split())


def check_the_gain(folder):
    """By CPU time, since the tutorial's wall times depend on what else the machine does."""

    def hot_function(run):
        done = support.run("imbalance", "--json", run, cwd=folder)
        (row,) = [r for r in json.loads(done.stdout)["functions"] if r["name"] == "count_inside"]
        return row

    before, after = hot_function("before"), hot_function("after")
    assert before["max_rank"] == 0
    assert before["max"] / before["min"] > 3 > after["max"] / after["min"]


@runnable("sh")
def test_commands(example, follow, tmp_path):
    script = re.sub(r" +# .*", "", example.code)
    for pattern, replacement in ADAPTATIONS.items():
        script = re.sub(pattern, replacement, script, flags=re.M)
    assert not re.search(OUT_OF_BOUNDS, script), "add it to ADAPTATIONS or ELSEWHERE"
    # Without this, a failure on the left of && would not end the script.
    output = follow(script.replace(" && ", "; "), script)
    assert headings(example.shown) <= headings(output), output
    if example.place == "docs/tutorial.md":
        check_the_gain(tmp_path / "tutorial")


@runnable("python")
def test_python(example, follow, tmp_path):
    assert not re.search(OUT_OF_BOUNDS, example.code)
    (tmp_path / "example.py").write_text((CONTEXT / "before.py").read_text() + example.code)
    follow("python example.py", example.code)


@runnable("c")
def test_c(example, follow, tmp_path):
    code = re.sub(r"^ *\.\.\.\n", "", example.code, flags=re.M)
    calls = "".join(f"{name}();" for name in re.findall(r"^void (\w+)\(void\)", code, re.M))
    (tmp_path / "example.c").write_text(f"int cells = 21;\n{code}int main(void) {{{calls}}}\n")
    assert follow("count_flops cc -Wall -Werror example.c", code) == "42\n"


@runnable("fortran")
def test_fortran(example, follow, tmp_path):
    (tmp_path / "example.f90").write_text(
        f"use iso_c_binding\n{example.code}"
        "call profconcat_begin('sweep' // c_null_char)\n"
        "call profconcat_count('flops' // c_null_char, 42d0)\n"
        "call profconcat_end()\nend\n"
    )
    assert follow(f"count_flops {tool('gfortran')} example.f90", example.code) == "42\n"


def test_every_example_is_accounted_for():
    assert {example.language for example in EXAMPLES} == {"sh", "python", "c", "fortran"}
    for pattern in (*ELSEWHERE, *ADAPTATIONS):
        assert any(re.search(pattern, example.code, re.M) for example in EXAMPLES), pattern
    for cover in filter(None, ELSEWHERE.values()):
        file, _, function = cover.partition("::")
        assert not function or f"def {function}" in (ROOT / file).read_text(), cover
        assert (ROOT / file).exists(), cover


def test_the_packages_to_install_are_those_that_bootstrap_installs():
    page = (ROOT / "docs/install.md").read_text()
    named = re.search(r"^ +apt-get install (.*)", page, re.M)[1].split()
    named += re.findall(r"`(\S+-dev)`", page)
    rows = [row for file in ROOT.glob("setup/*.packages") for row in file.read_text().splitlines()]
    assert set(named) <= {name for row in rows for name in row.split("|")[2].split()}


@pytest.mark.parametrize("page", [*manual.PAGES, ROOT / "CHANGELOG.md"], ids=manual.name_of)
def test_links_lead_somewhere(page):
    for link in manual.links(page):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in manual.anchors(target)), link


@pytest.mark.parametrize("page", manual.PAGES, ids=manual.name_of)
def test_the_source_files_that_a_page_names_exist(page):
    generated = ("build", ".deps")
    names = [path.name for path in ROOT.iterdir() if path.is_dir()]
    folders = "|".join(re.escape(name) for name in names if not name.startswith(generated))
    for span in manual.SPAN.findall(manual.prose(page)):
        if re.fullmatch(rf"({folders})/[\w./-]*", span):
            assert (ROOT / span).exists(), span


def test_the_readme_leads_to_every_page():
    hubs = [ROOT / "README.md", ROOT / "docs/formats.md"]
    reached = {hub.parent / link.partition("#")[0] for hub in hubs for link in manual.links(hub)}
    assert set(manual.PAGES[1:]) <= reached


def test_the_options_that_the_pages_name_exist(installed):
    helps = manual.helps()
    others = ["python -m profconcat --help", "profconcat-memray-export --help"]
    texts = [*helps.values(), execute(["sh", "-ec", ";".join(others)], env=installed).stdout]
    texts += re.findall(r"^usage=.*", (ROOT / "deploy/epilogue/epilogue").read_text(), re.M)
    known = set(re.findall(r"--\w[\w-]*", " ".join([*texts, *FOREIGN.values()])))
    for page in manual.PAGES:
        for span in manual.SPAN.findall(manual.prose(page)):
            named = set(re.findall(r"(?<![\w-])--\w[\w-]*", span))
            assert named <= known, (manual.name_of(page), span)
            command = span.removeprefix("profconcat ").split()[0]
            if command in helps.keys() - {"query"}:  # which takes those of the reports
                own = manual.options(helps[command] + helps["query"])
                assert named <= {*own, "--help"}, span


def test_the_reference_of_options_is_current():
    made = support.run("describe", "options").stdout
    kept = (ROOT / "docs/options.md").read_text()
    assert made == kept, "run: profconcat describe options -o docs/options.md"
    for command, text in manual.helps().items():
        sections = re.findall(rf"^## (?:Common options|{command})\n(?s:.*?)(?=^##|\Z)", made, re.M)
        listed = set(re.findall(r"`(--[\w-]+)", "".join(sections)))
        assert set(manual.options(text)) <= listed, command


def test_the_messages_of_the_troubleshooting_page_exist():
    folders = ["analysis", "base", "cli", "daemon", "job", "mpi", "proto", "report", "writer"]
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*.c")]
    # Adjacent literals are one string in C.
    text = re.sub(r'"\s+"', "", "".join(path.read_text() for path in sources))
    page = (ROOT / "docs/troubleshooting.md").read_text()
    messages = set(re.findall(r"^\| `(.*?)` \|", page, re.M)) - {
        "No module named profconcat",  # Python's
        "missing rank",  # put together from two strings
    }
    assert len(messages) > 20
    assert [part for each in messages for part in each.split(" ... ") if part not in text] == []


def test_options_are_spelled_alike_in_every_command():
    spellings, meanings = collections.defaultdict(set), collections.defaultdict(set)
    for command, text in manual.helps().items():
        options = manual.options(text)
        assert "--no-mpi" in options, command
        assert ("--listen" in options) == ("--port" in options), command
        for name, (letter, value) in options.items():
            spellings[name].add((letter, value.replace("PATTERN", "FILE")))
            meanings[letter or name].add(name)
    assert {key: ways for key, ways in meanings.items() if len(ways) > 1} == {}
    assert {key: ways for key, ways in spellings.items() if len(ways) > 1} == {}
