"""profconcat.show and profconcat.dataframe, in a real kernel and a real browser."""

import sys

import library
import nbclient
import nbformat
import pytest
import support
from chrome_traces import call, trace
from pages import Tab
from playwright.sync_api import expect
from reports import write_sampled

HOSTILE = '"></iframe><img src=x onerror=alert(1)>&amp'
CELLS = [
    "import profconcat",
    'profconcat.show("folded.%d", height=600)',
    'profconcat.dataframe("folded.%d", by="rank")',
]


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """What a kernel gave for each cell, in its richest form."""
    folder = tmp_path_factory.mktemp("notebook")
    write_sampled(folder, [{"main;solve": n, f"main;{HOSTILE}": 300} for n in (500, 500, 2000)])
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    with pytest.MonkeyPatch.context() as patch:
        places = dict.fromkeys(["IPYTHONDIR", "JUPYTER_DATA_DIR"], str(folder / "jupyter"))
        for name, value in {**library.ENV, **places}.items():
            patch.setenv(name, value)
        settings = {"resources": {"metadata": {"path": folder}}, "startup_timeout": 300}
        nbclient.NotebookClient(notebook, kernel_name="python3", **settings).execute()
    return [[output.data["text/html"] for output in cell.outputs] for cell in notebook.cells]


def test_the_page_works_inside_a_notebook(outputs, browser, tmp_path):
    (shown,) = outputs[1]
    (tmp_path / "notebook.html").write_text(f"<!doctype html><meta charset=utf-8>{shown}")
    tab = Tab(browser)
    address = (tmp_path / "notebook.html").as_uri()
    tab.page.goto(address)
    page = tab.page.frame_locator("iframe")
    expect(page.locator("main")).to_contain_text("Rank 2")
    page.get_by_role("link", name="Functions", exact=True).click()
    page.locator("main").get_by_text(HOSTILE).first.click()
    frame = tab.page.frames[1]
    frame.wait_for_url("about:srcdoc#/report/functions?*function=*")
    assert frame.evaluate("origin") == "null"
    assert tab.page.url == address and tab.errors == []
    assert [url for url in tab.requests if not url.startswith(("blob:", "data:"))] == [address]
    tab.context.close()


def test_a_table_shows_in_a_notebook(outputs):
    (shown,) = outputs[2]
    assert "<td>solve</td>" in shown and "<td>2000.0</td>" in shown


def test_tables_have_what_the_reports_have(tmp_path):
    for rank in range(3):
        events = [call("=solve, fast", 0, 1000 * (rank + 1)), call("MPI_Wait", 3000, 700.001)]
        events += [call(f"f{i}", 4000 + i, 0.001 * i) for i in range(1, 900 * rank)]
        text = trace(*events, rank=rank, size=3, host_name=f"n{rank % 2}")
        (tmp_path / f"trace.{rank}").write_text(text)
    library.run(tmp_path, "tables")


def test_without_the_extras_the_errors_say_what_is_missing(tmp_path):
    for name, cause in {"dataframe": "pip install pandas", "show": "needs Jupyter"}.items():
        command = [sys.executable, "-S", "-c", f"import profconcat; profconcat.{name}('x')"]
        assert cause in support.execute(command, cwd=tmp_path, env=library.ENV, status=1).stderr
