"""Drives the page in a browser, for the tests and the benchmark."""

import contextlib
import signal
from urllib.parse import parse_qsl, unquote, urlsplit

import daemons
import pytest
from playwright.sync_api import expect

BOX_HEIGHT = 20
expect.set_options(timeout=60_000)


def is_orange(pixel):
    return pixel[0] - pixel[2] > 150 and pixel[1] < 180


def is_blue(pixel):
    return pixel[2] - pixel[0] > 120 and pixel[3] == 255


def visit(new_tab, daemon, path="/", view=""):
    return new_tab().open(f"{daemon.url}{path}?token={daemon.token}{view}")


def forgive_network_errors(tab):
    """Chromium itself logs each request that fails."""
    tab.errors[:] = [text for text in tab.errors if not text.startswith("Failed to load resource")]


class Viewer(daemons.Daemon):
    """`profconcat view`, with its output in a log."""

    command = "view"

    def await_start(self):
        printed = self.streams[0].read_text
        daemons.until(
            lambda: printed().count("\n") == 2 or self.process.poll() is not None, seconds=300
        )
        assert self.process.poll() is None, self.log()
        self.printed = self.login_url()
        self.url = self.printed.split("/?")[0]
        self.port, self.token = urlsplit(self.url).port, unquote(self.printed.split("token=")[1])
        return self

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)


class Tab:
    """A browser with no cookies, which keeps its errors and what it asked for."""

    def __init__(self, browser, **options):
        self.context = browser.new_context(viewport={"width": 1280, "height": 760}, **options)
        self.context.set_default_timeout(60_000)
        self.page = self.context.new_page()
        self.errors, self.requests = [], []
        self.page.on("console", lambda message: self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.find = self.page.locator

    def settle(self):
        self.find("main[aria-busy=false]").wait_for(state="attached")
        return self

    def open(self, url):
        self.page.goto(str(url))
        return self.settle()

    def where(self):
        """The run, the view and its parameters."""
        address = urlsplit(urlsplit(self.page.url).fragment)
        return *address.path.split("/")[1:], dict(parse_qsl(address.query))

    def go(self, view, run=None):
        return self.open(f"{self.page.url.split('#')[0]}#/{run or self.where()[0]}/{view}")

    def click(self, name, role="link"):
        self.page.get_by_role(role, name=name, exact=True).click()
        return self.settle()

    def choose(self, label, text):
        self.page.get_by_label(label, exact=True).select_option(label=text)
        return self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def table(self, label):
        return self.find(f'.table[aria-label="{label}"]')

    def rows(self, label):
        """The text of each cell in sight."""
        cells = "rows => rows.map(row => [...row.children].map(cell => cell.textContent.trim()))"
        return self.table(label).locator(".rows .row").evaluate_all(cells)

    def names(self, label):
        return self.table(label).locator(".name").all_text_contents()

    def open_row(self, label, text):
        self.table(label).locator(".rows .row", has_text=text).first.click()
        return self.settle()

    def figures(self, within):
        pairs = "all => all.map(pair => [...pair.children].map(part => part.textContent))"
        return dict(self.find(f"{within} .figures > div").evaluate_all(pairs))

    def click_box(self, depth, share):
        canvas = self.find(".flame canvas")
        x = canvas.bounding_box()["width"] * share
        canvas.click(position={"x": x, "y": (depth + 0.5) * BOX_HEIGHT})
        return self.settle()

    def selected(self):
        return self.find(".details .name").text_content()

    def notes(self):
        return " ".join(self.find(".warnings li").all_text_contents())

    def scroll_of(self, selector):
        return self.find(selector).evaluate("element => element.scrollTop")

    def scroll(self, selector, top):
        scroll = """(element, top) => new Promise((done) => {
          element.scrollTop = top;
          requestAnimationFrame(() => requestAnimationFrame(done));
        })"""
        self.find(selector).evaluate(scroll, top)
        return self

    def pixels(self, selector, y):
        """One row of a canvas, as (red, green, blue, alpha)."""
        read = """async (canvas, y) => {
          await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
          return [...canvas.getContext("2d").getImageData(0, y, canvas.width, 1).data].join();
        }"""
        data = map(int, self.find(selector).evaluate(read, y).split(","))
        self.errors[:] = [text for text in self.errors if "willReadFrequently" not in text]
        return list(zip(*[data] * 4))


@pytest.fixture(name="new_tab")
def new_tab_fixture(browser):
    """A test that expects errors in the console takes them out of `tab.errors`."""
    tabs = []
    yield lambda **options: tabs.append(Tab(browser, **options)) or tabs[-1]
    errors = [text for tab in tabs for text in tab.errors]
    for tab in tabs:
        tab.context.close()
    assert not errors, errors


@pytest.fixture(name="view")
def view_fixture(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(*args, env=None, **options):
            viewer = Viewer(tmp_path, *args, env={"BROWSER": "true", **(env or {})}, **options)
            stack.callback(viewer.close)
            return viewer.await_start()

        yield start


@pytest.fixture(name="show", params=["served", "offline"])
def show_fixture(request, pc, tmp_path, view, new_tab):
    """show(*inputs) gives a tab on the overview, from `view` and then from an offline file."""

    def start(*inputs, status=0, **options):
        tab = new_tab(**options)
        tab.is_offline = request.param == "offline"
        if not tab.is_offline:
            return tab.open(view(*inputs).printed)
        pc(*inputs, "-o", "report.html", status=status)
        return tab.open((tmp_path / "report.html").as_uri())

    return start


# For a test of what does not depend on where the answers come from.
served = pytest.mark.parametrize("show", ["served"], indirect=True)
offline = pytest.mark.parametrize("show", ["offline"], indirect=True)
