"""The page in Chromium: the first view and a zoom, for a million nodes and for 4,096 ranks.

Every first view is of a fresh server, which has read the profile but answered nothing yet.
speedscope is the peer where it can show the data; it knows nothing of ranks.
"""

import contextlib
import random
import statistics
import time

from harness import BINARY, job64, report, tool

import dumps  # isort: skip
import support  # isort: skip
from pages import BOX_HEIGHT, Tab, Viewer  # isort: skip
from playwright.sync_api import Error, sync_playwright  # isort: skip

NODES, RANKS, TURNS = 1_000_000, 4096, 3
PEER_PATIENCE_S = 30

# From a click until the detail has come and a frame has been drawn with it.
TIME_A_CLICK = """async (canvas, [share, y]) => {
  const box = canvas.getBoundingClientRect(), main = document.querySelector("main");
  const address = location.hash, began = performance.now();
  const done = new Promise((resolve) => {
    const observer = new MutationObserver(() => main.ariaBusy === "false" && resolve());
    observer.observe(main, { attributes: true });
  });
  const at = { clientX: box.left + share * box.width, clientY: box.top + y };
  canvas.dispatchEvent(new MouseEvent("click", at));
  if (location.hash === address) throw new Error("the click hit nothing");
  await done;
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - began;
}"""


def write_tree(path):
    """A million call paths over 20,000 functions, with a line for each leaf."""
    rng = random.Random(1)
    names = [f"f{i} (pkg{i % 17}/m{i % 211}.py:{i % 900 + 1})" for i in range(20_000)]
    waiting = [("main (app.py:1)", NODES - 1)]
    with path.open("w") as out:
        while waiting:
            stack, beneath = waiting.pop()
            children = min(beneath, rng.randint(1, 5))
            if not children:
                out.write(f"{stack} {int(rng.paretovariate(1.5))}\n")
                continue
            cuts = sorted(rng.randint(0, beneath - children) for _ in range(children - 1))
            sizes = [b - a for a, b in zip([0, *cuts], [*cuts, beneath - children])]
            waiting += [
                (f"{stack};{n}", size) for n, size in zip(rng.sample(names, children), sizes)
            ]


def write_ranks(folder):
    """Each runs the same 1,000 functions, and one is slow."""
    rng = random.Random(2)
    keys = [(f"/app/m{i % 40}.py", i + 1, f"f{i}") for i in range(1000)]
    for rank in range(RANKS):
        own = [rng.uniform(0.95, 1.05) * 20 / (i + 1) for i in range(len(keys))]
        own[30] += 25 * (rank == 2900)
        total, stats = own[:], {}
        for i in reversed(range(len(keys))):
            callers = {keys[(i - 1) // 3]: (9, 9, own[i], total[i])} if i else {}
            stats[keys[i]] = (9, 9, own[i], total[i], callers)
            total[(i - 1) // 3] += total[i] * bool(i)
        dumps.write(folder / f"prof.{rank}", stats)


@contextlib.contextmanager
def first_view(browser, work, source, view):
    """Gives the tab, and the seconds from asking for the URL until the view is drawn."""
    viewer, tab = Viewer(work, "--no-open", source), Tab(browser)
    try:
        tab.page.goto(f"{viewer.await_start().printed}#/default/{view}")
        drawn = "() => new Promise(done => requestAnimationFrame(() => done(performance.now())))"
        yield tab, tab.settle().page.evaluate(drawn) / 1000
        assert not tab.errors and not tab.find(".notice *").count(), tab.errors
    finally:
        tab.context.close()
        viewer.close()


def zooms(tab, view):
    """Each zoom is to a new node, so its detail has to come from the server."""
    if view == "flame":
        clicks = [(0.02, (depth + 0.5) * BOX_HEIGHT) for depth in (2, 3, 4, 5, 6)]
    else:
        clicks = [(share, 30) for share in (0.5, 0.6, 0.7, 0.8, 0.9)]
    canvas = tab.find(".flame canvas, .heat")
    return [canvas.evaluate(TIME_A_CLICK, click) for click in clicks]


def measure(browser, work, what, source, view):
    firsts, clicks = [], []
    for _ in range(TURNS):
        with first_view(browser, work, source, view) as (tab, seconds):
            firsts.append(seconds)
            clicks += zooms(tab, view) if view in ("flame", "ranks") else []
    first = statistics.median(firsts)
    report(f"page, {what}: first view ({view})", f"{first:.2f} s", "1 s", first <= 1)
    if clicks:
        usual, ninth = statistics.quantiles(clicks, n=10, method="inclusive")[4::4]
        action = "a zoom, with its detail" if view == "flame" else "a click on a rank"
        figure = f"nine in ten within {ninth:.0f} ms (median {usual:.0f}, worst {max(clicks):.0f})"
        report(f"page, {what}: {action}", figure, "100 ms", ninth <= 100)


def open_first_function(browser, work):
    """The heaviest function is the dearest, since every stack has it."""
    times = []
    for _ in range(TURNS):
        with first_view(browser, work, "tree.pcprof", "functions?sort=Total") as (tab, _):
            began = time.perf_counter()
            tab.table("Functions").press("ArrowDown")
            tab.press("Enter")
            times.append(1000 * (time.perf_counter() - began))
            assert tab.names("Callees")
    first = statistics.median(times)
    report(
        "page, a million nodes: the first function opens", f"{first:.0f} ms", "300 ms", first < 300
    )


def write_offline_file(work, corpus):
    command = [BINARY, job64(work, corpus) / "prof.%d", "-o", work / "job64.html"]
    times = []
    for _ in range(7):
        began = time.perf_counter()
        support.execute(command)
        times.append(1000 * (time.perf_counter() - began))
    usual, size = statistics.median(times), (work / "job64.html").stat().st_size / 1e6
    report("page: writing job64's offline file", f"{usual:.0f} ms", "200 ms", usual < 200)
    report("page: job64's offline file", f"{size:.2f} MB", "3 MB", size < 3)


def compare_with_speedscope(browser, work, stacks):
    """Both start from the same folded file, so our time includes reading it."""
    began = time.perf_counter()
    with first_view(browser, work, stacks, "flame"):
        ours = time.perf_counter() - began
    tool("speedscope")
    release = support.DEPS / "node" / "node_modules" / "speedscope" / "dist" / "release"
    tab = Tab(browser)
    began = time.perf_counter()
    try:
        tab.page.goto((release / "index.html").as_uri())
        tab.page.set_input_files("input[type=file]", stacks, timeout=1000 * PEER_PATIENCE_S)
        left = max(PEER_PATIENCE_S - (time.perf_counter() - began), 1)
        tab.page.get_by_text("Left Heavy").wait_for(timeout=1000 * left)
        peer = time.perf_counter() - began
        figure = f"{peer / ours:.1f} x the speed of speedscope ({ours:.2f} s; peer {peer:.2f} s)"
    except Error:
        figure = f"{ours:.2f} s; speedscope showed nothing in {time.perf_counter() - began:.0f} s"
    tab.context.close()
    report("page, a million nodes: from the folded file to a flame graph", figure)


def benchmark(work, corpus):
    write_offline_file(work, corpus)
    write_tree(work / "tree.folded")
    support.execute(["split", "-n", "r/4", "-d", "-a", "1", "tree.folded", "tree."], cwd=work)
    support.execute([BINARY, "tree.%d", "-o", "tree.pcprof"], cwd=work)
    write_ranks(work / "ranks")
    support.execute([BINARY, "ranks/prof.%d", "-o", "ranks.pcprof"], cwd=work)
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=flags)
        for view in ("overview", "flame", "functions"):
            measure(browser, work, "a million nodes on 4 ranks", "tree.pcprof", view)
        open_first_function(browser, work)
        for view in ("overview", "flame", "ranks"):
            measure(browser, work, "4,096 ranks", "ranks.pcprof", view)
        compare_with_speedscope(browser, work, work / "tree.folded")
        browser.close()
