"""A rank's resident memory is the sum of its processes', under both writers."""

import pytest
import reports
import support
from daemons import serve_fixture, until  # noqa: F401
from pythons import python_fixture  # noqa: F401

MIB = 1024  # the report counts KiB
# Two workers hold 100 MiB each at once. Later two others hold as much in turn.
PROGRAM = """
    import multiprocessing, sys, time

    def hold(together):
        while time.process_time() < 0.11:
            sum(range(1000))
        block = b"x" * (100 << 20)
        together.wait()
        time.sleep(0.35)
        together.wait()

    def run_workers(count):
        together = context.Barrier(count)
        workers = [context.Process(target=hold, args=[together]) for _ in range(count)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        time.sleep(0.25)

    if __name__ == "__main__":
        context = multiprocessing.get_context(sys.argv[1])
        shared = b"x" * (150 << 20)
        time.sleep(0.25)
        for count in 2, 1, 1:
            run_workers(count)
"""


@pytest.mark.parametrize(
    "engine, method", [("trace", "spawn"), ("trace", "fork"), ("sample", "fork")]
)
def test_workers_add_to_their_rank_while_they_live(python, pc, engine, method):
    python.write(PROGRAM)
    env = {"PROFCONCAT": str(support.BINARY)}
    python.run("-m", "profconcat", "--engine", engine, "app.py", method, env=env)
    own = max(reports.ask(pc, "memory", "prof.0")["max"])
    whole = reports.ask(pc, "memory", "prof.%d")
    blocks = [(kib - own + 20 * MIB) // (100 * MIB) for kib in whole["max"]]
    assert max(blocks) == 2
    last_of_two = max(at for at, count in enumerate(blocks) if count == 2)
    assert 1 in blocks[last_of_two + 2 :] and blocks[-1] <= 0
    assert pc("prof.%d", "-o", "job.pcprof").stderr.count("warning") == 0
    assert reports.ask(pc, "memory", "job.pcprof")["max"] == whole["max"]


def test_two_writers_in_one_process_count_it_once(python, pc):
    python.write("import time; block = b'x' * (100 << 20); time.sleep(0.35)")
    env = {"PYTHONPATH": str(support.BINARY.parent / "python")}
    pc("run", python.path, "-m", "profconcat", "app.py", env=env)
    assert 100 * MIB < max(reports.ask(pc, "memory", "prof.%d")["max"]) < 150 * MIB


def test_the_daemon_adds_and_splits_as_the_command_does(python, pc, serve):
    python.profile("import os, time; child = os.fork(); time.sleep(0.25); child and os.wait()")
    daemon = serve("--split-threads", "prof.%d")
    until(lambda: daemon.totals()["ranks"] == 1)
    for report in ["memory", "--json"], ["stacks", "--csv"]:
        expected = pc(*report, "--split-threads", "prof.%d").stdout
        assert daemon.client("query", *report).stdout == expected
    assert "thread 1: worker 1" in expected
