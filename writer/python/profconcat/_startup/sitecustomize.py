"""Starts the writer in a worker that profconcat/_follow.py has put this folder on the path of.

Any interpreter may get here, Python 2 too, so this file has no functions and no newer syntax. It
takes its traces out of the environment and sys.path, and runs the sitecustomize that it displaced.
"""

import os
import sys

folder = os.path.dirname(__file__)
fields = os.environ.pop("PROFCONCAT_FOLLOW", "").split(",")
entries = os.environ.pop("PYTHONPATH", "").split(os.pathsep)
entries = [entry for entry in entries if entry != folder]
if entries or fields[0] == "set":
    os.environ["PYTHONPATH"] = os.pathsep.join(entries)
sys.path[:] = [entry for entry in sys.path if entry != folder]
sys.path_importer_cache.pop(folder, None)

this_module = sys.modules.pop(__name__)  # Python 2 clears the globals of a module that is freed
try:
    __import__(__name__)  # `site` expects the ImportError if there is none
finally:
    path = list(sys.path)
    try:
        settings = [os.fsdecode(bytes.fromhex(field)) for field in fields[1:]]
        if settings[0] == os.path.realpath(sys.executable):
            sys.path.append(os.path.dirname(os.path.dirname(folder)))
            from profconcat._follow import start_in_worker

            sys.path[:] = path
            start_in_worker(*settings[1:])
    except Exception:  # a worker's output is not ours to change, so it just runs unprofiled
        sys.path[:] = path
