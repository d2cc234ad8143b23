"""What an installation gives to a user's shell: man pages, completion and the module file."""

import contextlib
import os
import re
import shlex
import sys
from pathlib import Path

import dumps
import pytest
from manual import helps, options
from shells import TAB, Shell
from support import BINARY, execute, tool

BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    execute(["cmake", "--install", BINARY.parent, "--prefix", prefix])
    return prefix


def test_man_pages_are_well_formed(prefix):
    pages = sorted(prefix.glob("share/man/man1/*"))
    assert execute([tool("mandoc"), "-T", "lint", "-W", "style", *pages]).stdout == ""


def test_man_pages_say_all_that_help_says(prefix):
    def page(name):
        shown = execute([tool("mandoc"), "-T", "ascii", prefix / f"share/man/man1/{name}.1"])
        return re.sub(".\b", "", shown.stdout)

    for name, text in helps().items():
        assert f"profconcat-{name}(1)" in page("profconcat")
        wanted = re.sub(r"^usage:|^[A-Z][\w ]*:$", "", text, flags=re.M).split()
        shown = iter(page(f"profconcat-{name}").split())
        assert [word for word in wanted if word not in shown] == [], name  # in their order


@pytest.fixture(params=["bash", "bash-completion", "zsh"])
def shell(request, prefix, tmp_path):
    if request.param == "bash-completion" and not BASH_COMPLETION.exists():
        pytest.skip("bash-completion is not installed; see ./bootstrap deps")
    setup = {
        "bash": f"source {prefix}/share/bash-completion/completions/profconcat",
        "bash-completion": f"XDG_DATA_DIRS={prefix}/share; source {BASH_COMPLETION}",
        "zsh": f"fpath=({prefix}/share/zsh/site-functions $fpath)",
    }[request.param]
    (tmp_path / "dumps").mkdir()
    (tmp_path / "job 1.pcprof").touch()
    with contextlib.closing(Shell(request.param.split("-")[0], tmp_path, setup)) as shell:
        shell.type(f"imb{TAB}")  # bash-completion loads the script on the first Tab
        yield shell


def test_every_command_and_option_completes(shell):
    first = {word.rstrip("/") for word in shell.offers("") if not word.startswith(".")}
    assert first == {*helps(), "dumps", "job 1.pcprof"}
    for name, text in helps().items():
        assert shell.offers(f"{name} --") == {*options(text), "--help"}, name
    assert shell.offers("a b --") == {*options(helps()["merge"]), "--help", "--version"}


def test_values_complete_by_their_kind(shell):
    for keys, line in {
        "imb\t": "imbalance",
        "jo\t": "'job 1.pcprof'",
        "top job\\ \t": "top 'job 1.pcprof'",
        "top --json jo\t": "top --json 'job 1.pcprof'",
        "top --metric jo\t": "top --metric jo",
        "top --metric=time jo\t": "top --metric=time 'job 1.pcprof'",
        "top --map-path a=b --js\t": "top --map-path a=b --json",
        "top --map-path a=jo\t": "top --map-path a=jo",
        "top -- --js\t": "top -- --js",
        "top -s cum\t": "top -s cumulative",
        "x -o jo\t": "x -o 'job 1.pcprof'",
        "x --output=jo\t": "x '--output=job 1.pcprof'",
        "x --frames=n\t": "x --frames=name",
        "top --limit=\t": "top --limit=all",
        "serve --format spe\t": "serve --format speedscope",
        "serve --store jo\t": "serve --store jo",
        "serve --store du\tx": "serve --store dumps/x",
        "describe ope\t": "describe openapi",
        "describe jo\t": "describe jo",
        "describe bash -o jo\t": "describe bash -o 'job 1.pcprof'",
        "query sto\t": "query stop",
        "query jo\t": "query jo",
        "query --url http://localhost:1 imb\t": "query --url http://localhost:1 imbalance",
        "query --run top hi\t": "query --run top history",
        "query top --so\t": "query top --sort",
        "query top --wa\t": "query top --watch",
        "run -o jo\t": "run -o 'job 1.pcprof'",
        "run --rate 50 mando\t": "run --rate 50 mandoc",
        "run -- mando\t": "run -- mandoc",
        "run -- ./solver jo\t": "run -- ./solver 'job 1.pcprof'",
        "run ./solver --ra\t": "run ./solver --ra",
    }.items():
        assert shell.type(keys) == shlex.split(line), keys


def test_every_offered_choice_is_accepted(prefix, tmp_path, pc):
    script = (prefix / "share/zsh/site-functions/_profconcat").read_text()
    dumps.write_job(tmp_path, 1)
    tried = set()
    for command, rows in re.findall(r"'options (\S+)'\) rows(.*?) ;;", script, re.S):
        for option, choices in re.findall(r"'(--[^:]+):([a-z][^:]*):", rows):
            for choice in choices.split():
                if (option, choice) not in tried:
                    tried.add((option, choice))
                    # A format is looked up only after the options have been parsed.
                    rest = ["prof.0", "-o", "-"] if option == "--format" else ["--help"]
                    done = pc(command, option, choice, *rest, status=None, text=False)
                    assert done.returncode != 2, done.stderr
    assert {("--format", "pprof"), ("--sort", "calls"), ("--frames", "name")} < tried


def test_the_module_loads_and_unloads(prefix, tmp_path):
    script = f"""
        set -e
        module() {{ eval "$({tool("modulecmd")} bash "$@")"; }}
        module use {prefix}/share/profconcat/modulefiles
        paths() {{ env | grep -E '^[A-Z_]*PATH=' | sort; }}
        paths >before
        module load profconcat
        command -v profconcat
        {tool("man")} -w profconcat-top mandoc
        {sys.executable} -B -c 'import profconcat._trace as t; print(t.__file__)'
        module unload profconcat
        paths >after
    """
    bare = ["env", "-i", f"HOME={tmp_path}", f"PATH={os.defpath}"]
    found = execute([*bare, "bash", "-c", script], cwd=tmp_path).stdout
    command, page, other, extension = found.split()
    assert command == f"{prefix}/bin/profconcat"
    assert page == f"{prefix}/share/man/man1/profconcat-top.1"
    assert "mandoc.1" in other
    assert extension.startswith(f"{prefix}/lib/")
    assert (tmp_path / "before").read_text() == (tmp_path / "after").read_text()
