"""`profconcat flame`: its boxes against flamegraph.pl, and its script in a real browser."""

import re
from xml.etree import ElementTree

import dumps
import pytest
import support
from call_trees import random_stacks, stats_of, write_folded

SMALL = {"main;solve;step": 60, "main;solve": 10, "main;io;read;step": 29, "main;tiny_function": 1}
HOSTILE = [
    "</title><script>window.broken=1</script>",
    '"><g onclick="window.broken=1">',
    "]]><!-- &amp &#0 \x1b[31m \x01 \ufffe",
]


def boxes(svg):
    """(tooltip, rect's attributes) of each box."""
    groups = ElementTree.fromstring(svg).iterfind(".//{*}g[{*}rect]")
    return [(group.find("{*}title").text, group.find("{*}rect").attrib) for group in groups]


def layout(svg):
    """(name, samples, row, share of the width) of each box."""
    found = [
        (*re.fullmatch(r"(.*) \(([\d,]+) samples.*", title).groups(), rect)
        for title, rect in boxes(svg)
    ]
    root = next(rect for name, _, rect in found if name == "all")
    rows = sorted({abs(float(rect["y"]) - float(root["y"])) for *_, rect in found})

    def number(rect, key):
        return float(rect[key].rstrip("%"))

    def place(rect):
        row = rows.index(abs(number(rect, "y") - number(root, "y")))
        return row, round(number(rect, "width") / number(root, "width"), 4)

    return sorted((name, count, *place(rect)) for name, count, rect in found)


@pytest.mark.parametrize("options", [[], ["--reverse"], ["--inverted"]])
def test_boxes_are_those_of_flamegraph_pl(pc, tmp_path, options):
    path = write_folded(tmp_path / "p", random_stacks(2))
    theirs = layout(support.execute([support.tool("flamegraph.pl"), *options, path]).stdout)
    svg = pc("flame", *options, path).stdout
    ours = layout(svg)
    assert [box[:3] for box in ours] == [box[:3] for box in theirs]
    assert [box[-1] for box in ours] == pytest.approx([box[-1] for box in theirs], abs=3e-4)
    assert (boxes(svg)[0][1]["y"] == "0") == ("--inverted" in options)
    spans = sorted((int(r["y"]), float(r["x"][:-1]), float(r["width"][:-1])) for _, r in boxes(svg))
    for (y, left, width), (next_y, next_left, _) in zip(spans, spans[1:]):
        assert y != next_y or left + width <= next_left + 1e-4


def test_options_and_the_merge_output(pc, tmp_path):
    write_folded(tmp_path / "p", SMALL)
    svg = pc("flame", "p", "--title=A & B", "--countname=hits", "--width=600").stdout
    assert ElementTree.fromstring(svg).get("width") == "600" and ">A &amp; B<" in svg
    assert boxes(svg)[0][0] == "all (100 hits, 100.00%)"
    pc("flame", "p", "-o", "a.svg")
    pc("p", "-o", "b.svg")
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()
    assert "module imbalance" in pc("flame", "p", "--colour=x", status=2).stderr
    pc("flame", "p", "--width=3", status=2)


def test_svg_is_not_written_under_another_format_s_name(pc, tmp_path):
    write_folded(tmp_path / "p", SMALL)
    assert "pictures are SVG" in pc("flame", "p", "-o", "f.png", status=2).stderr
    assert not (tmp_path / "f.png").exists()


def test_a_picture_under_the_name_of_a_page_draws_a_warning(pc, tmp_path):
    write_folded(tmp_path / "p", SMALL)
    for words, is_svg in [("flame p", True), ("diff p p", True), ("diff --json p p", False)]:
        said = pc(*words.split(), "-o", "f.html").stderr
        assert ("<svg" in (tmp_path / "f.html").read_text()) == is_svg
        assert said.count("to write the page, merge to that name") == is_svg


def test_the_output_is_never_an_input(pc, tmp_path):
    before = write_folded(tmp_path / "run" / "p", SMALL).read_text()
    pc("flame", "run/p", "-o", "run/p", status=2)
    assert (tmp_path / "run" / "p").read_text() == before
    for _ in range(2):
        pc("flame", "run", "-o", "run/f.svg")


@pytest.mark.parametrize("as_stats", [False, True])
def test_colour_by_imbalance(pc, tmp_path, as_stats):
    for rank in range(4):
        stacks = {"main;even": 50, "main;skewed": 90 if rank == 2 else 10}
        if as_stats:
            dumps.write(tmp_path / f"p.{rank}", stats_of(stacks))
        else:
            write_folded(tmp_path / f"p.{rank}", stacks)
    svg = pc("flame", "--colour=imbalance", "p.%d", np=None if as_stats else 3).stdout
    found = {title.split()[0]: (title, rect["fill"]) for title, rect in boxes(svg)}
    assert "on rank 2" in found["skewed"][0]
    assert (found["even"][1], found["skewed"][1]) == ("#f3efe2", "#f0624d")
    assert ("estimated" in found["even"][0]) == ("paths are estimated" in svg) == as_stats
    pc("p.%d", "-o", "sum.prof")
    assert ".pcprof" in pc("flame", "--colour=imbalance", "sum.prof", status=1).stderr


def test_waiting_does_not_outshine_its_cause(pc, tmp_path):
    write_folded(tmp_path / "p.0", {"main;solve": 90})
    write_folded(tmp_path / "p.1", {"main;MPI_Wait": 90})
    svg = pc("flame", "--colour=imbalance", "p.%d").stdout
    fills = {title.split()[0]: rect["fill"] for title, rect in boxes(svg)}
    assert (fills["solve"], fills["MPI_Wait"]) == ("#f0624d", "#a9ccf0") and "waiting" in svg


@pytest.mark.parametrize("option", ["--wait", "--wait-self"])
def test_more_functions_can_be_named_as_waiting(pc, tmp_path, option):
    write_folded(tmp_path / "p.0", {"main;solve": 90})
    write_folded(tmp_path / "p.1", {"main;halo": 90, "main;MPI_Wait": 9})
    svg = pc("flame", "--colour=imbalance", option, "^halo$", "p.%d").stdout
    blue = {title.split()[0] for title, rect in boxes(svg) if rect["fill"] == "#a9ccf0"}
    assert blue == {"halo", "MPI_Wait"}


def test_colour_by_module(pc, tmp_path):
    numpy = "/v/lib/python3.11/site-packages/numpy"
    write_folded(tmp_path / "p", {f"a (app.py:1);b ({numpy}/x.py:1);c ({numpy}/y/z.py:1)": 1})
    legend = ElementTree.fromstring(pc("flame", "p").stdout).find("{*}text[@id='legend']")
    assert [swatch.tail.strip() for swatch in legend] == ["numpy", "app.py"]


def test_modules_have_the_colours_of_the_page(pc, tmp_path):
    write_folded(tmp_path / "p", {f"f (m{i}.py:1)": 20 - i for i in range(12)})
    legend = ElementTree.fromstring(pc("flame", "p").stdout).find("{*}text[@id='legend']")
    fills = [swatch.get("fill") for swatch in legend][:-1]  # the last is "other"
    inks = re.findall(r"--module\d: (#\w+)", (support.ROOT / "web/page.css").read_text())
    assert fills == inks[: len(inks) // 2]  # the light theme's, and as many in the dark one
    assert f"MODULE_COLOURS = {len(fills)};" in (support.ROOT / "web/palette.js").read_text()


@pytest.mark.parametrize("options", [[], ["--reverse"]])
def test_a_deep_stack(pc, tmp_path, options):
    write_folded(tmp_path / "p", {";".join(f"f{i % 3}" for i in range(100_000)): 1})
    assert pc("flame", *options, "p").stdout.count("data-name=") == 100_001


@pytest.fixture
def show(pc, browser, tmp_path):
    """Opens the flame graph of some stacks; the page may log nothing and fetch nothing."""
    page = browser.new_page(viewport={"width": 1024, "height": 600})
    trouble = []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda r: r.url.startswith("file:") or trouble.append(r.url))

    def open_page(stacks, *options, query=""):
        pc("flame", write_folded(tmp_path / "p", stacks), *options, "-o", "f.svg")
        page.goto((tmp_path / "f.svg").as_uri() + query)
        return page

    yield open_page
    page.close()
    assert not trouble


def test_zoom(show):
    page = show(SMALL)
    solve, tiny = (page.locator(f"g[data-name={name}]") for name in ("solve", "tiny_function"))
    assert solve.locator("rect").bounding_box()["width"] == pytest.approx(700, abs=2)
    assert not tiny.locator("text").count() and not page.is_visible("#reset")
    tiny.click()
    assert tiny.locator("rect").bounding_box()["width"] == pytest.approx(1000, abs=2)
    assert tiny.locator("text").text_content() == "tiny_function"
    assert not solve.is_visible() and page.locator(".ancestor").count() == 2
    page.click("#reset")
    solve.hover()
    assert page.text_content("#details") == "solve (70 samples, 70.00%)"
    assert solve.locator("rect").bounding_box()["width"] == pytest.approx(700, abs=2)


def test_a_tall_graph_opens_at_its_root_and_a_narrow_legend_wraps(show):
    stack = ";".join(f"f{i} (a_rather_long_name_{i % 9}.py:1)" for i in range(90))
    page = show({stack: 1}, "--width=500")
    assert 0 < page.locator("#frames rect").first.bounding_box()["y"] < 600
    legend, frames = (page.locator(part).bounding_box() for part in ("#legend", "#frames"))
    assert legend["x"] + legend["width"] < 500 and legend["y"] + legend["height"] <= frames["y"]


def test_a_search_says_that_it_missed_narrow_frames(show):
    stacks = {"main;big": 20000, **{f"main;c{i};malloc": 1 for i in range(20000)}}
    assert show(stacks, query="?s=big").text_content("#matched") == "Matched: at least 50.0%"


def test_search(show):
    page = show(SMALL, "--inverted", "--width=800", query="?s=^io")
    assert page.text_content("#matched") == "Matched: 29.0%"
    page.keyboard.press("Escape")
    assert not page.locator(".match").count()
    page.keyboard.type("/(step|solve)")
    assert page.locator(".match").count() == 3
    assert page.text_content("#matched") == "Matched: 99.0%"


def test_names_stay_text(show):
    page = show({f"main;{name} (a<b>.py:1)": 5 for name in HOSTILE}, f"--title={HOSTILE[0]}")
    for box in page.locator("#frames g").all():
        box.click()
        page.keyboard.press("Escape")
    assert page.evaluate("[window.broken, document.querySelectorAll('script').length]") == [None, 1]
    assert page.text_content("#title") == HOSTILE[0]
    labels = page.locator("#frames text").all_text_contents()
    assert any(label.startswith(HOSTILE[0]) for label in labels)
