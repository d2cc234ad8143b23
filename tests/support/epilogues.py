"""An installed copy of the build that every user can read, for the tests of deploy/."""

import contextlib
import json
import tempfile
from pathlib import Path

import support


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.prefix = folder / "prefix"
        self.hooks = self.prefix / "libexec" / "profconcat"
        self.examples = self.prefix / "share" / "profconcat"
        self.log = folder / "epilogue.log"
        self.settings = self.prefix / "etc" / "profconcat" / "epilogue.conf"
        support.execute(["cmake", "--install", support.BINARY.parent, "--prefix", self.prefix])
        self.settings.parent.mkdir(parents=True, exist_ok=True)

    def configure(self, **settings):
        """The shipped file with these lines after it, and an empty log."""
        settings = {"LOG": self.log, "TIME_LIMIT": 200, **settings}  # the machine may be busy
        lines = "".join(f"{name}={value}\n" for name, value in settings.items())
        self.settings.write_text((self.examples / "epilogue.conf").read_text() + lines)
        self.log.write_text("")


@contextlib.contextmanager
def installed():
    # Not pytest's directory, which only its owner can enter.
    with tempfile.TemporaryDirectory(prefix="pc-site-", dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Site(Path(name))


def report(*args):
    return json.loads(support.run(*args, "--json").stdout)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())
