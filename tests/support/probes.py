"""Runs programs/writer_probe.c, a bare writer. Each word is a step of that program."""

import os
import subprocess
import urllib.parse

import daemons
import pytest
import support

PROBE = support.BINARY.parent / "writer" / "common" / "writer_probe"


class Probe:
    def __init__(self, folder):
        self.folder = folder
        self.body = folder / ".body"
        self.body.write_bytes(daemons.body(work=1))
        self.started = []

    def environment(self, env=None, **options):
        settings = {f"PROBE_{key.upper()}": str(value) for key, value in options.items()}
        return {"PROBE_BODY": str(self.body), **settings, **(env or {})}

    def run(self, words, status=0, prefix=(), **options):
        command = [*prefix, PROBE, *words.split()]
        env = self.environment(**options)
        return support.execute(command, cwd=self.folder, status=status, env=env, timeout=120)

    def start(self, words, **options):
        """Returns once the program is at its first await_line."""
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            [PROBE, *words.split()],
            cwd=self.folder,
            env={**os.environ, **self.environment(**options)},
            **{"stdin": pipe, "stdout": pipe, "stderr": pipe},
            text=True,
        )
        self.started.append(process)
        while process.stdout.readline() not in ("waiting\n", ""):
            pass
        return process

    def origin(self, name="prof.0"):
        line = (self.folder / name).read_bytes().splitlines()[-1].decode()
        assert line.startswith("#profconcat/1 ")
        return dict(urllib.parse.parse_qsl(line.replace(" ", "&")))

    def files(self):
        found = self.folder.rglob("*")
        return {str(p.relative_to(self.folder)) for p in found if p.is_file() and p != self.body}


@pytest.fixture(name="probe")
def probe_fixture(tmp_path):
    made = Probe(tmp_path)
    yield made
    for process in made.started:
        process.kill()
        process.communicate()


def end(process):
    """Lets the program go on to its end, and gives its warnings."""
    _, errors = process.communicate("\n", timeout=60)
    assert process.returncode == 0, errors
    return errors.splitlines()
