"""A client for the daemon. It runs `profconcat query` and `push`, and finds a daemon as they do."""

from __future__ import annotations

import json
import os
import pstats
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

from profconcat import _merge, _subprocess
from profconcat._tree import Tree

_GZIP = b"\x1f\x8b"


def _require_rank(source: _merge.OneRank) -> None:
    """A .pcprof file names its ranks inside, and that would win."""
    if source.parts[0].startswith(_GZIP):
        info, _ = _merge.run("info", source, {"json": True, "expect_ranks": 0})
        held = json.loads(info)["rank_set"]
        if held != str(source.rank):
            raise ValueError(f"the dump is of rank {held}, so it cannot stand for {source.rank}")


class Client:
    """With no arguments it asks this job's daemon, or the user's only one.

    `run` names the run that its methods are about. Failures raise CommandError.
    """

    def __init__(
        self,
        connection_file: _merge.Location | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        run: str = "default",
    ) -> None:
        self.run = run
        self._url = url
        self._settings: dict[str, str] = {}  # not arguments, which `ps` shows to everyone
        if connection_file is not None:
            self._settings["PROFCONCAT_CONNECTION_FILE"] = os.path.abspath(connection_file)
        if token is not None:
            self._settings["PROFCONCAT_TOKEN"] = token

    def _query(self, what: str, *words: str, **options: object) -> bytes:
        is_of_run = what not in ("dump", "stop", "runs", "url") and "project" not in options
        scope = {"run": self.run} if is_of_run else {}
        flags = _subprocess.flags({"url": self._url, **scope, **options})
        return _subprocess.run(["query", what, *flags, *words], self._settings)[0]

    def report(self, name: str, *words: str, **options: object) -> Any:
        """The JSON of a report: report("top", limit=5), report("callers", "^solve$")."""
        plain = ("--", *words) if words else ()
        return json.loads(self._query(name, *plain, **options, json=True))

    def totals(self) -> dict[str, Any]:
        """`epoch`, `ranks`, `functions`, `calls`, `seconds` and more."""
        return dict(self.report("totals"))

    def runs(self) -> list[dict[str, Any]]:
        """The daemon's runs, the newest first."""
        return list(json.loads(self._query("runs", json=True))["runs"])

    def tree(self, **options: object) -> Tree:
        """The run's call tree, with the heaviest 2000 nodes unless `limit` is given."""
        options = {"show_all": True, "limit": 2000, **options, "packed": True}
        return Tree(self.report("tree", **options))

    def _run_merge(self, options: dict[str, object]) -> tuple[bytes, bool]:
        address = urlsplit(self._query("url").decode().strip())
        settings = dict(self._settings)
        for token in parse_qs(address.query).get("token", ()):
            settings["PROFCONCAT_TOKEN"] = token
        base = address._replace(query="").geturl().rstrip("/")
        url = f"{base}/api/v1/runs/{quote(self.run, safe='')}"
        if options.get("per_rank") == "all" or options.get("ranks") is not None:
            url += "?per-rank=all"
        return _merge.run("merge", url, options, settings)

    def load(self, **options: object) -> pstats.Stats:
        """The run, as `profconcat.load` gives files."""
        return _merge.as_stats(self._run_merge({**options, "format": "pstats", "output": "-"})[0])

    def download(
        self, output: _merge.Location | Iterable[_merge.Location], **options: object
    ) -> bool:
        """Writes the run, as `profconcat.merge` writes files."""
        return self._run_merge({**options, "output": _merge.output_words(output)})[1]

    def push(self, inputs: _merge.Inputs, *, rank: int | None = None, **options: object) -> bool:
        """Uploads dumps. With `rank`, the one dump that is given replaces that rank's last."""
        flags = _subprocess.flags({"url": self._url, "run": self.run, **options})
        if rank is None and _merge.is_in_memory(inputs):
            flags.append("--add")  # it has no file name that could have given it a rank
        source: _merge.Inputs | _merge.OneRank = inputs
        if rank is not None:
            if isinstance(inputs, (str, os.PathLike)):
                inputs = Path(inputs).read_bytes()
            source = _merge.OneRank([_merge.without_trailer(_merge.content(inputs))], rank)
            _require_rank(source)
        with _merge.input_words(source) as words:
            return _subprocess.run(["push", "--quiet", *flags, *words], self._settings)[1]

    def dump(self) -> None:
        """Has the daemon look at its files and write its outputs, and waits for that."""
        self._query("dump")

    def clear(self) -> None:
        """Forgets the run."""
        self._query("clear")

    def stop(self) -> None:
        """As `dump`, and then the daemon ends."""
        self._query("stop")
