"""The Flux hook and the writers under a real Flux, whose two brokers run on this machine."""

import shlex

import epilogues
import pytest
from support import execute, tool

RANKS = 4
HOOKS = {
    "epilog": '[job-manager]\nplugins = [{ load = "perilog.so" }]\n'
    '[job-manager.epilog]\nper-rank = true\ncommand = ["%s"]\n',
    "housekeeping": '[job-manager.housekeeping]\ncommand = ["%s"]\n',
}


@pytest.fixture(scope="module")
def site():
    with epilogues.installed() as site:
        yield site


def in_flux(site, folder, script, config=""):
    """Runs a shell script in a new Flux instance, and returns its output."""
    (folder / "flux.toml").write_text(config)
    start = [tool("flux"), "start", "--test-size=2", f"--config-path={folder}/flux.toml"]
    script = f"PATH={shlex.quote(str(site.prefix))}/bin:$PATH\n{script}"
    env = {"PROFCONCAT_MANIFESTS": str(folder)}
    command = ["timeout", "-k", "5", "280", *start, "sh", "-ec", script]
    return execute(command, cwd=folder, env=env).stdout


@pytest.mark.parametrize("hook", HOOKS)
def test_the_hook_saves_a_cancelled_job(site, tmp_path, hook):
    site.configure(MANIFESTS=tmp_path, PARTIALS=f"{tmp_path}/partials/%j")
    # A batch job is a Flux instance of its own, so the hook gets another job's id than the ranks.
    script = f"""
        job=$(flux batch -N2 --wrap \\
              flux run -N2 --tasks-per-node=2 profconcat run --every 1 -o dumps/ -- sleep 600)
        until [ "$(ls dumps 2>/dev/null | wc -l)" = {RANKS} ]; do sleep 0.2; done
        flux cancel "$job"
        flux job wait-event --quiet "$job" clean
        while [ -n "$(flux housekeeping list --no-header)" ]; do sleep 0.2; done
        flux job id --to=f58plain "$job"
    """
    job = in_flux(site, tmp_path, script, HOOKS[hook] % (site.hooks / "flux-epilog")).strip()
    (launch,) = (tmp_path / "partials" / job).iterdir()
    assert [row["rank"] for row in epilogues.report("ranks", launch)["rows"]] == [*range(RANKS)]
    assert list((tmp_path / "dumps").glob("prof.*")) == []


@pytest.mark.parametrize("pmi", ["simple", "off"])
def test_each_task_is_a_rank_of_one_job(site, tmp_path, pmi):
    in_flux(site, tmp_path, f"flux run -N2 --tasks-per-node=2 -o pmi={pmi} profconcat run true")
    rows = epilogues.report("ranks", tmp_path / "prof.%d")["rows"]
    assert [row["rank"] for row in rows] == [*range(RANKS)]
    assert len({row["job"] for row in rows}) == 1
