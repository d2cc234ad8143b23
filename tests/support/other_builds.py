"""Builds the source in another way than the build under test, and runs suites on the result."""

import os
import re
import sys

from support import BINARY, ROOT, execute

SECONDS = 3600


def build(name, options, *targets, cmake="cmake", env=None):
    """The folder stays, so that the next run compiles only what has changed."""
    folder = BINARY.parent / "platforms" / name
    definitions = [f"-D{option}={value}" for option, value in options.items()]
    definitions += ["-DPROFCONCAT_WERROR=ON", *os.environ.get("PROFCONCAT_CMAKE", "").split()]
    execute([cmake, "-S", ROOT, "-B", folder, *definitions], env=env, timeout=SECONDS)
    words = ["--parallel", os.cpu_count(), "--target", *(targets or ["all"])]
    execute([cmake, "--build", folder, *words], env=env, timeout=SECONDS)
    return folder


def check_suite(suite, chosen, folder, env=None, options=()):
    """Runs the tests of a suite that the words `chosen` select."""
    words = ["-q", f"--basetemp={folder}/t", *options, "-k", chosen, ROOT / "tests" / suite]
    command = [sys.executable, "-B", "-m", "pytest", *words]
    done = execute(command, env=env, status=None, timeout=SECONDS)
    assert done.returncode == 0 and re.search(r"\d+ passed", done.stdout), done.stdout
