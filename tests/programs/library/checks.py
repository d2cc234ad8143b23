"""What the programs here share. Each check_* function runs in a process and a folder of its own."""

import contextlib
import sys
import time
import warnings


def work():
    return sum(range(10))


def other_work():
    return sum(range(10))


def calls(stats, name):
    return sum(row[1] for key, row in stats.stats.items() if key[2] == name)


def names(stats):
    return {key[2] for key in stats.stats}


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


@contextlib.contextmanager
def raises(kind, text=""):
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


@contextlib.contextmanager
def caught_warnings():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield caught


def main():
    warnings.simplefilter("error")
    getattr(sys.modules["__main__"], sys.argv[1])(*sys.argv[2:])
