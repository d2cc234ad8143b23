"""Reads the README, the pages under docs/ and each --help: their examples, links and prose."""

import functools
import re
import textwrap
from dataclasses import dataclass

import support

PAGES = [support.ROOT / "README.md", *sorted((support.ROOT / "docs").rglob("*.md"))]
# The pages whose examples build on each other.
STEP_BY_STEP = {"docs/tutorial.md", "docs/guides/ci.md"}
FENCED = r"^(?P<indent> *)```(?P<language>\w*)\n(?P<fenced>(?s:.*?))^(?P=indent)```$"
INDENTED = r"(?<=\n\n)(?P<indented>(?:    .*\n(?:\n(?=    ))?)+)"
BLOCK = re.compile(f"{FENCED}|{INDENTED}", re.M)
SPAN = re.compile(r"`([^`]+)`")


@dataclass
class Example:
    place: str
    language: str
    code: str
    shown: str = ""  # the output that the page shows


def name_of(page):
    return str(page.relative_to(support.ROOT))


def prose(page):
    """The page with its blocks of code blanked out."""
    return BLOCK.sub(lambda block: "\n" * block[0].count("\n"), page.read_text())


def place_of(page, found):
    line = found.string.count("\n", 0, found.start()) + 1
    return f"{name_of(page)}:{line}"


def blocks(page):
    """A block that names no language is for the shell. If it has prompts, the rest is output."""
    for found in BLOCK.finditer(page.read_text()):
        code = textwrap.dedent(found["fenced"] or found["indented"])
        typed = re.findall(r"^\$ (.*\n)", code, re.M)
        shown = re.sub(r"^\$ .*\n", "", code, flags=re.M) if typed else ""
        language = found["language"] or "sh"
        yield Example(place_of(page, found), language, "".join(typed) or code, shown)


def inline_commands(page):
    """The commands in running text that are whole, as a quoted pattern and no dots suggest."""
    for found in SPAN.finditer(prose(page)):
        if re.match(r"(mpirun|profconcat) .*'\S*%d", found[1]) and "..." not in found[1]:
            yield Example(place_of(page, found), "sh", found[1] + "\n")


@functools.cache
def helps():
    """Each command's --help."""
    names = re.findall(r"^  (\S+)", support.run("--help").stdout.partition("\nCommands")[2], re.M)
    assert {"merge", "serve"} < set(names)
    return {name: support.run(name, "--help").stdout.partition("\nCommands")[0] for name in names}


def options(help_text):
    """The letter and the name of the value, or "", of each long option."""
    rows = re.findall(r"^  (?:(-\w),|   ) (--\S+)(?: (\S+))?", help_text, re.M)
    return {name: (letter, value) for letter, name, value in rows}


def joined(page):
    """All of a page's commands as one example."""
    steps = [block for block in blocks(page) if block.language == "sh"]
    code, shown = "".join(step.code for step in steps), "".join(step.shown for step in steps)
    return Example(name_of(page), "sh", code, shown)


def examples():
    for page in PAGES:
        if name_of(page) in STEP_BY_STEP:
            yield joined(page)
        else:
            yield from (block for block in blocks(page) if block.language != "text")
        yield from inline_commands(page)
    for name, text in helps().items():
        for lines in re.findall(r"^Examples?:\n((?:  .*\n)+)", text, re.M):
            yield Example(f"{name}--help", "sh", textwrap.dedent(lines))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\(([^)\s]+)\)", SPAN.sub("", prose(page)))
