"""Builds the bodies that vmprof's upload client sends."""

import gzip

import msgpack


def blob(value):
    return gzip.compress(msgpack.packb(value))


def submission(**changes):
    fields = {
        "version": 2,
        "project": "p",
        "max_mem": 300,
        "period": 1000,
        "duration": 5000.0,
        "start_date": "2001-09-09T03:46:40.5+02:00",
        "unknown": [{"a": [1.5, -300, None]}, True],
        "cpu_profile": blob(["1", 5, {}, [["2", 3, {"jit": 2}, []]]]),
        "addr_name_map": blob({"1": "py:main:1:a.py", "2": "py:work:5:a.py"}),
        "mem_profile": blob([[[1, -7, 2], 100], [[1], 200], [[], 150]]),
        **changes,
    }
    return msgpack.packb({key: value for key, value in fields.items() if value is not None})
