"""Follows the workers that a program starts as new interpreters, as subprocess and joblib do.

The command that starts one gets two more variables: _startup/ on its PYTHONPATH, and the writer's
settings. The worker removes both as it starts, and the program's own environment never has them.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any

    Arguments = tuple[Any, ...]

_STARTUP = os.fsencode(os.path.join(os.path.dirname(os.path.abspath(__file__)), "_startup"))
#: Seconds. A worker that has used less CPU time leaves no dump.
_LEAST_CPU_TIME = 0.1
#: _children.py follows the workers of multiprocessing, and trackers only clean up.
_HELPERS = (b"from multiprocessing.", b"resource_tracker import main")
#: A worker that runs one of these modules has a profiler of its own.
_PROFILERS = ("profconcat", "cProfile", "profile", "profiling", "pyinstrument", "memray", "vmprof")
#: These pass the environment on to another job, which is no worker.
_SUBMITTERS = (b"sbatch", b"qsub", b"bsub")
#: A shell that tests whether PYTHONPATH is set would act otherwise with our folder on it.
_PATH_TESTS = (
    *(b"{PYTHONPATH" + operator for operator in (b":-", b"-", b":=", b"=")),
    *(
        test + quote + b"PYTHONPATH"
        for test in (b"-z ", b"-n ")
        for quote in (b"$", b'"$', b"${", b'"${')
    ),
)
_SHELL_PUNCTUATION = bytes.maketrans(b";&|()`'\"", b" " * 8)
_SCRIPT_HEAD = 1 << 16


def follow(engine: str, output: str, every: float, push: str, origin: str) -> None:
    """Has _writer.start called with these settings in each such worker."""
    import _posixsubprocess
    import posix

    from profconcat import _trace

    interpreter = os.path.realpath(sys.executable)
    settings = (interpreter, engine, output, str(every), push, origin, _trace.launcher_rank())
    commands = _Commands(settings, _trace.environment)
    for module, name, rewrite in (
        (_posixsubprocess, "fork_exec", commands.fork_exec),
        (posix, "posix_spawn", commands.spawn),
        (posix, "posix_spawnp", commands.spawn),
        (posix, "execve", commands.execve),
        (posix, "system", commands.system),
    ):
        if hasattr(module, name):
            _trace.rewrite_arguments(getattr(module, name), rewrite)


def start_in_worker(
    engine: str, output: str, every: str, push: str, origin: str, parents_rank: str
) -> None:
    with open("/proc/self/cmdline", "rb") as file:
        _, module = _python_options(file.read().split(b"\0"))
    if os.fsdecode(module).partition(".")[0] in _PROFILERS:
        return
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        import warnings

        with warnings.catch_warnings():  # that the extension turns the GIL on
            warnings.simplefilter("ignore")
            import profconcat._trace  # noqa: F401
    from profconcat import _trace, _writer

    is_rank = _trace.launcher_rank() not in ("", parents_rank)
    _trace.act_as_worker(0 if is_rank else _LEAST_CPU_TIME)
    _writer.start(engine, output, float(every), push, True, origin, is_rank)
    sys.modules.pop("profile", None)  # cProfile's import; many a program has one of its own


class _Commands:
    """Each public method takes the arguments of the built-in of its name, and gives new ones."""

    def __init__(self, settings: Sequence[str], environment: Callable[[], list[bytes]]) -> None:
        self._settings = ",".join(os.fsencode(setting).hex() for setting in settings).encode()
        self._environment = environment
        self._process = os.getpid()

    def fork_exec(self, *args: Any) -> Arguments:
        words, programs, _, _, folder, entries, *rest = args
        if not _may_run_python(words, programs, folder):
            return args
        variables = self._add_ours(self._environment() if entries is None else entries)
        return (*args[:5], [b"=".join(pair) for pair in variables.items()], *rest)

    def spawn(self, program: Any, words: Any, given: Mapping[Any, Any] | None) -> Arguments:
        if not _may_run_python(words, [program], None):
            return program, words, given
        if given is None:
            return program, words, self._add_ours(self._environment())
        if any(b"=" in os.fsencode(name) for name in given):  # for the built-in to refuse
            return program, words, given
        entries = [b"=".join(map(os.fsencode, pair)) for pair in given.items()]
        return program, words, self._add_ours(entries)

    def execve(self, *args: Any) -> Arguments:
        """Only after a fork does it start a worker."""
        return args if os.getpid() == self._process else self.spawn(*args)

    def system(self, command: Any) -> Arguments:
        if not _may_run_python([b"sh", command], [], None):
            return (command,)
        variables = self._add_ours(self._environment())
        exports = [
            b"export %s='%s'; " % (name, variables[name].replace(b"'", b"'\\''"))
            for name in (b"PYTHONPATH", b"PROFCONCAT_FOLLOW")
        ]
        return (b"".join(exports) + os.fsencode(command),)

    def _add_ours(self, entries: Sequence[bytes]) -> dict[bytes, bytes]:
        variables = dict(entry.partition(b"=")[::2] for entry in entries)
        path = variables.get(b"PYTHONPATH")
        variables[b"PYTHONPATH"] = _STARTUP + b":" + path if path else _STARTUP
        was_set = b"unset" if path is None else b"set"
        variables[b"PROFCONCAT_FOLLOW"] = was_set + b"," + self._settings
        return variables


def _may_run_python(command: Sequence[Any], programs: Sequence[Any], folder: Any) -> bool:
    """Whether the command or a script in it names Python. Other commands are left as they are."""
    words = [os.fsencode(word) for word in command]
    if any(helper in word for word in words for helper in _HELPERS):
        return False
    if _names_python(os.path.basename(words[0])):
        letters, _ = _python_options(words)
        return not set(letters) & set(b"EIS")  # with these it would never remove our variables
    parts = b" ".join(words[1:]).translate(_SHELL_PUNCTUATION).split()[:64]
    names = [os.path.basename(part) for part in (words[0], *parts)]
    if any(name in _SUBMITTERS for name in names) or _tests_path(b" ".join(words)):
        return False
    if any(map(_names_python, names)):
        return True
    here = os.fsencode(folder or ".")
    folders = [here, *map(os.fsencode, os.get_exec_path())]
    paths = [os.path.join(here, os.fsencode(program)) for program in programs]
    paths += [os.path.join(each, part) for part in [words[0], *parts[:8]] for each in folders]
    return any(map(_is_script_with_python, dict.fromkeys(paths)))


def _names_python(text: bytes) -> bool:
    return b"python" in text.lower() or text == os.fsencode(os.path.basename(sys.executable))


def _tests_path(text: bytes) -> bool:
    return any(test in text for test in _PATH_TESTS)


def _is_script_with_python(path: bytes) -> bool:
    if not os.path.isfile(path) or not (os.access(path, os.X_OK) or path.endswith(b".sh")):
        return False
    try:
        with open(path, "rb") as file:
            head = file.read(_SCRIPT_HEAD)
    except OSError:
        return False
    return b"\0" not in head and _names_python(head) and not _tests_path(head)


def _python_options(words: Sequence[bytes]) -> tuple[bytes, bytes]:
    """The letters of an interpreter's options, and the module that it runs, if any."""
    letters = b""
    rest = iter(words[1:])
    for word in rest:
        if not word.startswith(b"-") or word in (b"-", b"--"):
            break
        for at in range(1, 0 if word.startswith(b"--") else len(word)):
            letter = word[at : at + 1]
            if letter in b"cm":
                return letters, (word[at + 1 :] or next(rest, b"")) if letter == b"m" else b""
            if letter in b"WX":
                _ = word[at + 1 :] or next(rest, b"")
                break
            letters += letter
    return letters, b""
