"""Builds speedscope files by hand."""

NAMES = ["main", "solve", "halo", "é𝄞"]


def sampled(samples, weights, unit="seconds", name="profile"):
    head = {"type": "sampled", "name": name, "unit": unit, "startValue": 0, "endValue": 0}
    return {**head, "samples": samples, "weights": weights}


def evented(events, unit="seconds"):
    events = [{"type": kind, "at": at, "frame": frame} for kind, at, frame in events]
    head = {"type": "evented", "name": "profile", "unit": unit, "startValue": 0, "endValue": 0}
    return {**head, "events": events}


def document(*profiles):
    frames = [{"name": name, "file": "a.py", "line": 1, "col": None} for name in NAMES]
    return {"shared": {"frames": frames}, "profiles": list(profiles), "name": None}
