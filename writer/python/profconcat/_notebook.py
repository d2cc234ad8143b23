"""Shows the page inside a notebook."""

from __future__ import annotations

import html
import importlib

from profconcat import _merge

_DOCTYPE = "<!doctype html>\n"
#: The page's links are fragments, which would otherwise lead to the notebook's own address.
_BASE = '<base href="about:srcdoc">\n'
#: Without allow-same-origin, nothing in the frame can reach the notebook or its server.
_SANDBOX = "allow-scripts allow-downloads"


def show(inputs: _merge.Inputs, *, height: int = 720, **options: object) -> None:
    """Displays the page of the inputs as the cell's output, `height` pixels high.

    The page is stored in the notebook, and needs no server. `options` are those of a merge.
    """
    try:
        display = importlib.import_module("IPython.display").display
    except ImportError as error:
        raise ImportError(
            "profconcat.show needs Jupyter; elsewhere, use profconcat.merge(inputs, 'report.html')"
        ) from error
    page = _merge.converted(inputs, "html", **options).decode()
    page = _DOCTYPE + _BASE + page.removeprefix(_DOCTYPE)
    frame = (
        f'<iframe title="profconcat" sandbox="{_SANDBOX}" srcdoc="{html.escape(page)}" '
        f'style="width: 100%; height: {int(height)}px; border: 0"></iframe>'
    )
    instead = "profconcat's page, which only a notebook can show"
    display({"text/html": frame, "text/plain": instead}, raw=True)
