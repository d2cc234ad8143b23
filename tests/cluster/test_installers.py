"""Each way to install, from a copy of the source that is gone before anything runs.

There are two builds: CMake's gives the prefix and the .deb, and pip's also gives the wheel.
"""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import dumps
import pytest
from daemons import until
from installations import CMAKE_OPTIONS, Installation, cached_build_env, copy_source, private_system
from support import execute, run, tool
from units import Unit

SYSTEM_PYTHON = Path("/usr/bin/python3")
BUILD_SECONDS = 900


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    source, home = copy_source(folder / "source"), folder / "home"
    build, env = source / "build", cached_build_env(folder)
    options = [f"-DPython3_EXECUTABLE={SYSTEM_PYTHON}", *CMAKE_OPTIONS]
    execute(["cmake", "-S", source, "-B", build, *options])
    execute(
        ["cmake", "--build", build, "--parallel", os.cpu_count()], env=env, timeout=BUILD_SECONDS
    )
    execute(["cmake", "--install", build, "--prefix", home / ".local"])
    execute(["cpack", "-B", folder], cwd=build)
    shutil.rmtree(source)
    shutil.rmtree(folder / "_CPack_Packages")
    (deb,) = folder.glob("profconcat_*.deb")
    return SimpleNamespace(home=home, deb=deb)


def test_a_prefix_in_a_home_directory(built, browser):
    Installation(built.home / ".local", SYSTEM_PYTHON, built.home).check(browser)


@pytest.fixture(scope="module")
def pip_built(tmp_path_factory):
    """An environment with an installation from git, and the wheel that pip built for that."""
    folder = tmp_path_factory.mktemp("pip")
    source, environment, cache = copy_source(folder / "source"), folder / "env", folder / "cache"
    commit = execute(["git", "rev-parse", "HEAD"], cwd=source).stdout.strip()
    pip_install(environment, "--cache-dir", cache, f"git+{source.as_uri()}@{commit}")
    shutil.rmtree(source)
    (wheel,) = cache.rglob("profconcat-*.whl")
    return SimpleNamespace(environment=environment, wheel=wheel)


def pip_install(environment, *words):
    execute([SYSTEM_PYTHON, "-m", "venv", environment])
    env = cached_build_env(environment.parent)
    execute([environment / "bin/pip", "install", *words], env=env, timeout=BUILD_SECONDS)


def test_pip_from_git(pip_built, tmp_path, browser):
    environment = pip_built.environment
    Installation(environment, environment / "bin/python", tmp_path).check(browser)


def test_a_wheel(pip_built, tmp_path, browser):
    environment = tmp_path / "env"
    pip_install(environment, "--no-index", pip_built.wheel)
    Installation(environment, environment / "bin/python", tmp_path).check(browser)
    execute([environment / "bin/pip", "uninstall", "--yes", "profconcat"])
    assert [path for path in environment.rglob("*profconcat*") if not path.is_dir()] == []


def test_the_deb_installs_runs_and_goes(built, tmp_path, browser):
    with private_system() as enter:
        execute([*enter, "dpkg", "--install", built.deb])
        system = Installation(Path("/usr"), SYSTEM_PYTHON, tmp_path, enter)
        system.check(browser)
        assert "--store" in system.run("man", "profconcat-serve")
        completes = "autoload compinit; compinit -D -u; print $_comps[profconcat]"
        assert system.run(tool("zsh"), "-fc", completes) == "_profconcat\n"
        execute([*enter, "dpkg", "--purge", "profconcat"])
        assert system.run("find", "/run/.layers/usr", "-name", "*profconcat*") == ""
    assert not Path("/usr/libexec/profconcat").exists()


def owner(path):
    """The package that has a file. dpkg knows some by their names from before /usr was merged."""
    real = os.path.realpath(path)
    found = execute(["dpkg-query", "--search", real, real.removeprefix("/usr")], status=None)
    return found.stdout.partition(":")[0]


def test_the_deb_depends_on_just_what_it_uses(built, tmp_path):
    execute(["dpkg-deb", "--extract", built.deb, tmp_path])
    used = {owner(tool("mpirun")), "libdw1", "python3"}  # which nothing links
    for path in tmp_path.rglob("*"):
        if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
            needed = re.findall(r"NEEDED +(\S+)", execute(["objdump", "-p", path]).stdout)
            places = dict(re.findall(r"(\S+) => (\S+)", execute(["ldd", path]).stdout))
            used |= {owner(places[name]) for name in needed if not name.startswith("ld-linux")}
    depends = execute(["dpkg-deb", "--field", built.deb, "Depends"]).stdout
    assert {each.split()[0] for each in depends.split(",")} == used


@pytest.fixture(scope="module")
def service(built):
    with private_system(network=True) as enter:
        execute([*enter, "dpkg", "--install", built.deb])
        path = "/usr/lib/systemd/system/profconcat.service"
        unit = Unit(execute([*enter, "cat", path]).stdout)
        yield SimpleNamespace(enter=enter, path=path, unit=unit)


def test_systemd_finds_the_unit_sound_and_hardened(service):
    analyze = [*service.enter, tool("systemd-analyze")]
    assert "profconcat" not in execute([*analyze, "verify", "profconcat.service"]).stderr
    execute([*analyze, "security", "--offline=true", "--threshold=15", service.path])


def test_the_units_commands_keep_runs_within_its_limits(service, tmp_path):
    """As systemd would start them: an id with no account, no home and only its two folders."""
    enter, unit, user = service.enter, service.unit, "61234"
    (state,), (runtime,) = unit.settings["StateDirectory"], unit.settings["RuntimeDirectory"]
    folders = [f"/var/lib/{state}", f"/run/{runtime}"]
    execute([*enter, "install", "-d", "-m", "700", "-o", user, "-g", user, *folders])
    start = [*enter, "setpriv", "--reuid", user, "--regid", user, "--clear-groups"]
    start += ["--no-new-privs", "env", "-i", "-C", "/", f"PATH={os.defpath}"]
    start += [tool("strace"), "-f", "-A", "-o", f"{folders[1]}/calls"]

    def client(*words, **options):
        where = ["--url", "http://127.0.0.1:8470", "--run", "nightly"]
        return execute([*enter, "/usr/bin/profconcat", *words, *where], env=secret, **options)

    is_up = [*enter, "test", "-e", f"{folders[1]}/connection.json"]
    (dump,) = dumps.write_job(tmp_path, 1)
    for is_first in (True, False):
        execute([*start, *unit.words("ExecStartPre")])
        if is_first:
            token = execute([*enter, "cat", f"{folders[0]}/token"]).stdout.strip()
            assert re.fullmatch("[0-9a-f]{48}", token)
            secret = {"PROFCONCAT_TOKEN": token, "HOME": str(tmp_path)}
        daemon = subprocess.Popen([*start, *unit.words("ExecStart")])
        try:
            until(lambda: execute(is_up, status=None).returncode == 0, "the connection file")
            if is_first:
                client("push", dump)
            assert client("query", "total").stdout == run("total", dump).stdout
        finally:
            for child in Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().split():
                os.kill(int(child), signal.SIGTERM)
            status = daemon.wait(60)
        assert status == 0

    log = execute([*enter, "cat", f"{folders[1]}/calls"]).stdout
    calls = set(re.findall(r"^\d+ +(\w+)\(", log, re.M))
    assert {"execve", "listen"} < calls and calls - unit.allowed_calls() == set()
    families = set(re.findall(r" socket(?:pair)?\((\w+)", log))
    assert families and families <= set(unit.settings["RestrictAddressFamilies"][0].split())
    assert not re.search(r"PROT_WRITE\|PROT_EXEC| mprotect\(.*PROT_EXEC", log)
