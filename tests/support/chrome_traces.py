"""Makes Chrome traces, and says what their stacks are by a slow and obvious method."""

import json
from collections import Counter

Event = dict[str, object]


def call(name: str, ts: float, dur: float, cat: str = "cpu_op", **more: object) -> Event:
    return {"ph": "X", "cat": cat, "name": name, "pid": 7, "tid": 7, "ts": ts, "dur": dur, **more}


def half(phase: str, ts: float, name: str = "", **more: object) -> Event:
    return {"ph": phase, **({"name": name} if name else {}), "pid": 7, "tid": 7, "ts": ts, **more}


def launch(ts: float, correlation: int) -> Event:
    return call("cudaLaunchKernel", ts, 1, "cuda_runtime", args={"correlation": correlation})


def kernel(
    name: str, ts: float, dur: float, correlation: int = 0, stream: int = 7, cat: str = "kernel"
) -> Event:
    arguments = {"stream": stream, "grid": [1, 1, 1], "correlation": correlation}
    return call(name, ts, dur, cat, pid=0, tid=stream, args=arguments)


def trace(*events: Event, rank: int = -1, size: int = 0, late: bool = False, **more: object) -> str:
    """With `late`, the rank follows the events."""
    info = {"distributedInfo": {"backend": "gloo", "rank": rank, "world_size": size}}
    info = info if rank >= 0 else {}
    members = {"traceEvents": events, **info} if late else {**info, "traceEvents": events}
    return json.dumps({**members, **more})


def stacks_by_instant(events: list[Event]) -> Counter[str]:
    """Microseconds by stack, for complete events with whole times that are all different."""
    stacks: Counter[str] = Counter()
    ordered = sorted(events, key=lambda event: (event["ts"], -event["dur"]))
    for thread in {event["tid"] for event in events}:
        for now in range(max(event["ts"] + event["dur"] for event in events)):
            names = [
                event["name"]
                for event in ordered
                if event["tid"] == thread and event["ts"] <= now < event["ts"] + event["dur"]
            ]
            if names:
                stacks[";".join(names)] += 1
    return stacks
