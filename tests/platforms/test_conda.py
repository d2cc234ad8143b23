"""environment.yml, and the conda recipe under a real rattler-build."""

import os
import re

from installations import Installation, copy_source
from other_builds import SECONDS
from support import DEPS, ROOT, execute, run, tool

RECIPE = "deploy/install/conda/recipe.yaml"


def test_the_recipe_has_the_projects_version():
    (version,) = re.findall(r"^  version: (\S+)", (ROOT / RECIPE).read_text(), re.M)
    assert run("--version").stdout.split()[1] == version


def test_the_package_installs_and_runs_the_job(tmp_path):
    source, channel, prefix = copy_source(tmp_path / "source"), tmp_path / "out", tmp_path / "env"
    build = [tool(f"{DEPS}/rattler-build/bin/rattler-build"), "build", "--recipe", source / RECIPE]
    execute([*build, "--output-dir", channel], timeout=SECONDS)
    channels = ["--override-channels", "--channel", channel.as_uri(), "--channel", "conda-forge"]
    create = [os.environ["PROFCONCAT_CONDA"], "create", "--yes", "--prefix", prefix, *channels]
    execute([*create, f"{channel.as_uri()}::profconcat"], timeout=SECONDS)
    path = f"{prefix}/bin:{os.defpath}"
    Installation(prefix, prefix / "bin/python", tmp_path, path=path).check_python_job()


def test_the_environment_builds_what_runs_the_job(tmp_path):
    source, prefix = copy_source(tmp_path / "source"), tmp_path / "env"
    conda = os.environ["PROFCONCAT_CONDA"]
    create = [conda, "env", "create", "--yes", "--prefix", prefix, "--file", "environment.yml"]
    execute(create, cwd=source, timeout=SECONDS)
    env = {"CMAKE_ARGS": os.environ.get("PROFCONCAT_CMAKE", "")}
    install = [conda, "run", "--prefix", prefix, "pip", "install", "."]
    execute(install, cwd=source, env=env, timeout=SECONDS)
    assert (
        f"{prefix}/" in execute(["sh", "-c", f"ldd {prefix}/bin/profconcat | grep libmpi"]).stdout
    )
    path = f"{prefix}/bin:{os.defpath}"
    Installation(prefix, prefix / "bin/python", tmp_path, path=path).check_python_job()
