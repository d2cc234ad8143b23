"""--append and --remove where flock is refused, or holds only on one host."""

import contextlib
import errno
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import dumps
import pytest
from daemons import until
from support import BINARY, open_once_read

REFUSED, LOCAL = errno.ENOSYS, 0
NFS_FLOCK = 2  # of pc_flock_kind


def on(host, flock):
    return {
        "LD_PRELOAD": str(BINARY.parent / "tests" / "libweak_locks.so"),
        "ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0",
        "FLOCK_HOST": host,
        "FLOCK_ERRNO": str(flock),
    }


@contextlib.contextmanager
def holder(folder, env):
    """A merge that holds the lock on `out`, and is killed at the end of the block."""
    os.mkfifo(folder / "stuck")
    command = [BINARY, "--append", "stuck", "-o", "out"]
    process = subprocess.Popen(command, cwd=folder, env={**os.environ, **env})
    with open_once_read(folder / "stuck", process):
        try:
            yield process
        finally:
            process.kill()
            process.wait()
    (folder / "stuck").unlink()
    assert (folder / ".out.owner").is_symlink()


@pytest.mark.parametrize("flock", [REFUSED, errno.ENOLCK, errno.EOPNOTSUPP, LOCAL])
def test_hosts_that_append_at_once_lose_nothing(pc, tmp_path, flock):
    paths = dumps.write_job(tmp_path, 8)

    def append(rank):
        pc("--append", paths[rank], "-o", "out", env=on(f"n{rank % 3}", flock))

    with ThreadPoolExecutor(len(paths)) as pool:
        list(pool.map(append, range(len(paths))))
    dumps.assert_merged(tmp_path / "out", paths)
    pc("--remove", "--force", "prof.%d", "out", env=on("n1", flock))
    assert os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize("flock", [REFUSED, LOCAL])
def test_a_lock_outlasts_any_age_but_not_its_owner(pc, tmp_path, flock):
    paths = dumps.write_job(tmp_path, 6)
    with holder(tmp_path, on("n1", flock)):
        os.utime(tmp_path / ".out.owner", (0, 0), follow_symlinks=False)
        done = pc("--timeout", "0.2", "--append", "prof.0", "out", env=on("n1", flock), status=1)
        assert "holds the lock" in done.stderr
    # All of these find the same dead owner.
    with ThreadPoolExecutor(len(paths)) as pool:
        list(pool.map(lambda path: pc("--append", path, "-o", "out", env=on("n1", flock)), paths))
    dumps.assert_merged(tmp_path / "out", paths)
    assert not [name for name in os.listdir(tmp_path) if name.startswith(".out.owner")]


def test_the_lock_of_another_host_is_named_and_not_broken(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 2)
    link = tmp_path / ".out.owner"
    with holder(tmp_path, on("n1", LOCAL)) as process:
        os.utime(link, (0, 0), follow_symlinks=False)
        until(lambda: link.lstat().st_mtime > 0, "a sign of life")
    os.utime(link, (0, 0), follow_symlinks=False)
    done = pc("--remove", "prof.%d", "out", env=on("n2", LOCAL), status=1)
    assert f"process {process.pid} on n1" in done.stderr and f"remove {link}" in done.stderr
    assert all(path.exists() for path in paths) and not (tmp_path / "out").exists()
    link.unlink()
    pc("--remove", "prof.%d", "out", env=on("n2", LOCAL))
    assert os.listdir(tmp_path) == ["out"]


def test_a_flock_that_every_host_sees_proves_another_hosts_death(pc, tmp_path):
    dumps.write_job(tmp_path, 2)
    link = tmp_path / ".out.owner"
    with holder(tmp_path, {}):
        pass
    pid, start, _, has_flock, nonce, _ = os.readlink(link).split(":")
    if has_flock != "1":
        pytest.skip("the flocks of this file system are not known to reach other hosts")
    link.unlink()
    link.symlink_to(":".join([pid, start, "abc", has_flock, nonce, "far"]))
    pc("--remove", "prof.%d", "out")
    assert os.listdir(tmp_path) == ["out"]


def test_a_flock_on_the_servers_disk_proves_nothing_of_an_nfs_client(pc, tmp_path):
    paths = dumps.write_job(tmp_path, 2)
    link = tmp_path / ".out.owner"
    link.symlink_to(f"4711:1:abc:{NFS_FLOCK}:1:client")
    done = pc("--timeout", "1", "--remove", "prof.%d", "out", status=1)
    assert "holds the lock" in done.stderr
    assert link.is_symlink() and all(path.exists() for path in paths)
