"""`where` on 4,096 ranks' dumps of 100 functions, which are copies of a real hung job's."""

import re
import sys

from harness import BINARY, MPI_ENV, compare, mpirun, report
from support import execute, run

RANKS, FUNCTIONS, REAL_RANKS, SCREEN = 4096, 100, 8, 24

PROGRAM = """
import os, threading, time
from mpi4py import MPI
{functions}
functions = [value for name, value in list(globals().items()) if name.startswith("step")]
for function in functions:
    function(lambda: sum(range(20_000)))
rank = MPI.COMM_WORLD.rank
if rank == 1:
    threading.Timer(3.5, os.kill, (os.getppid(), 15)).start()
    time.sleep(600)
functions[rank](MPI.COMM_WORLD.Barrier)
"""


def benchmark(work, corpus):
    functions = "".join(f"def step{i}(then): then()\n" for i in range(FUNCTIONS))
    (work / "job.py").write_text(PROGRAM.format(functions=functions))
    writer = [sys.executable, "-m", "profconcat", "--every", "1", "-o", "real.%d", "job.py"]
    env = {**MPI_ENV, "PYTHONPATH": str(BINARY.parent / "python")}
    execute([*mpirun(REAL_RANKS), *writer], cwd=work, env=env, status=None)
    dumps = [(work / f"real.{rank}").read_bytes() for rank in range(REAL_RANKS)]
    waiters = dumps[:1] + dumps[2:]
    for rank in range(RANKS):
        dump = dumps[1] if rank == 1 else waiters[rank % len(waiters)]
        origin = f"size={RANKS} rank={rank} ".encode()
        (work / f"prof.{rank}").write_bytes(re.sub(rb"size=\d+ rank=\d+ ", origin, dump))
    inputs = work / "prof.%d"
    text = run("where", inputs, env={"COLUMNS": "80"}).stdout
    assert "Rank 1 has been in" in " ".join(text.split()), text
    where, top = compare([BINARY, "where", inputs], [BINARY, "top", inputs])
    figure = f"{where}; {where.seconds / top.seconds:.2f} x the time of `top`"
    report(f"`where` on {RANKS:,} ranks", figure, "1 s", where.seconds < 1)
    lines = len(text.splitlines())
    report("its text at 80 columns", f"{lines} lines", f"{SCREEN} lines", lines <= SCREEN)
