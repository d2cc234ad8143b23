"""What the manual's Python examples take for granted. It is put in front of each."""

import shutil  # noqa: F401
import types

import profconcat

block, n, steps, archive = b"data", 10, range(3), "archive.prof"
comm = types.SimpleNamespace(rank=0)


def advance(step):
    return step + 1


def app(environ, start_response):
    return []


with profconcat.profile_ctx() as results:
    advance(0)
