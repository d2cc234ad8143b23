"""pip, on a system that has no MPI, such as a laptop or a PyTorch container."""

import os

from installations import Installation, cached_build_env, copy_source, private_system
from other_builds import SECONDS
from pythons import read_stats
from support import MPI_ENV, execute, mpirun

REMOVE_MPI = "rm -rf /usr/bin/mpi* /usr/lib/*/openmpi /usr/lib/*/libmpi* /usr/lib/*/pkgconfig/*mpi*"


def test_pip_installs_what_works_in_one_process(tmp_path):
    source, environment = copy_source(tmp_path / "source"), tmp_path / "env"
    python, command = environment / "bin/python", environment / "bin/profconcat"
    (tmp_path / "job.py").write_text("def step(): pass\nfor _ in range(7): step()\n")
    execute(["/usr/bin/python3", "-m", "venv", environment])
    with private_system() as enter:
        execute([*enter, "sh", "-c", REMOVE_MPI])
        env = {"PATH": os.defpath, **cached_build_env(tmp_path)}
        execute([*enter, python, "-m", "pip", "install", source], env=env, timeout=SECONDS)
        there = Installation(environment, python, tmp_path, enter)
        assert "built without MPI" in there.run(command, "--version")
        for rank in range(2):
            there.run("env", f"RANK={rank}", "WORLD_SIZE=2", python, "-m", "profconcat", "job.py")
        there.run(command, "prof.%d", "merged.prof")
        there.run(command, "run", "-o", "native.%d", "--", python, "-c", "sum(range(10**7))")
        assert "<module>" in there.run(command, "tree", "native.%d")
    assert read_stats(tmp_path / "merged.prof")["step"].calls == 14

    done = execute([*mpirun(2), command, "prof.%d", "out"], cwd=tmp_path, env=MPI_ENV, status=1)
    assert "built without MPI" in done.stderr and not (tmp_path / "out").exists()
