"""Blocks, decorators, Profiler, and reading profiles from Python."""

import library
import pytest
import pythons
import support
from daemons import serve_fixture  # noqa: F401


@pytest.mark.parametrize("check", library.checks("blocks"))
@pytest.mark.parametrize("version", pythons.to_try("3.9", "3.11", "3.13"))
def test_blocks(tmp_path, check, version):
    library.run(tmp_path, "blocks", check, python=pythons.interpreter(version))


@pytest.mark.parametrize("check", library.checks("profiler"))
@pytest.mark.parametrize("version", pythons.to_try("3.9", "3.11", "3.15"))
def test_profiler(tmp_path, check, version):
    library.run(tmp_path, "profiler", check, python=pythons.interpreter(version))


@pytest.mark.parametrize("check", library.checks("reading"))
def test_reading(tmp_path, check):
    library.run(tmp_path, "reading", check, python=pythons.interpreter("3.9"))


def test_ranks_save_and_read_while_they_use_mpi(tmp_path):
    library.run(tmp_path, "reading", "in_a_rank", prefix=support.mpirun(3), env=support.MPI_ENV)
    assert len({(tmp_path / f"merged-by-{rank}").read_bytes() for rank in range(3)}) == 1


def test_the_client(tmp_path, serve):
    daemon = serve("prof.%d", "-o", "sum.prof")
    library.run(tmp_path, "reading", "ask_a_daemon", daemon.url, daemon.token, env=daemon.env)
    assert daemon.process.wait(60) == 0
