"""An interactive shell on a terminal, to press keys in."""

import os
import pty
import select
import subprocess

from daemons import until
from support import tool

TAB, ALL = "\t", "\x18a"  # the second inserts every completion
# In place of the command, so that Enter shows what the line has become.
ECHO = """profconcat() { printf '%s\\n' "$@" >~/.typing; mv ~/.typing ~/.typed; }"""

BASH = """
bind '"\\C-xa": insert-completions'
"""
ZSH = """
autoload -U compinit && compinit -u -D
bindkey -e
zle -C all-matches complete-word _generic
zstyle ':completion:all-matches::::' completer _all_matches _complete
zstyle ':completion:all-matches:*' insert true
bindkey '^Xa' all-matches
"""


class Shell:
    def __init__(self, name, home, setup):
        self.home, self.screen = home, b""
        start = home / f".{name}rc"
        start.write_text("\n".join([setup, BASH if name == "bash" else ZSH, ECHO, "PS1=ready"]))
        self.terminal, inner = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", tool(name), *(["--rcfile", start] if name == "bash" else ["-d"])],
            cwd=home,
            env={"HOME": str(home), "PATH": os.environ["PATH"], "TERM": "xterm"},
            stdin=inner,
            stdout=inner,
            stderr=inner,
        )
        os.close(inner)
        self.await_prompt()

    def await_prompt(self):
        def is_ready():
            while select.select([self.terminal], [], [], 0)[0]:
                self.screen += os.read(self.terminal, 65536)
            return b"ready" in self.screen.rpartition(b"\n")[2]

        until(is_ready, "a prompt", pause=0.005)

    def type(self, keys):
        """The arguments that the command gets from these keys."""
        typed = self.home / ".typed"
        self.screen = b""
        os.write(self.terminal, f"profconcat {keys}\r".encode())
        until(typed.exists, f"the line {keys!r}", pause=0.005)
        self.await_prompt()
        assert b"_profconcat" not in self.screen and b"bash:" not in self.screen, self.screen
        words = typed.read_text().splitlines()
        typed.unlink()
        return words

    def offers(self, line):
        """Every completion of the last word of `line`."""
        return set(self.type(line + ALL)[line.count(" ") :])

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)
