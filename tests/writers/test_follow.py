"""python -m profconcat follows the workers that a program starts as new interpreters."""

import json
import sys

import pytest
from pythons import each_python_fixture, interpreter, python_fixture, read_stats  # noqa: F401
from support import MPI_ENV, mpirun

WORKER = """
    import time
    def work():
        while time.process_time() < 0.11:
            sum(range(1000))
    if __name__ == "__main__":
        work()
"""

SHOW_SURROUNDINGS = """
    import os, sys, traceback, worker
    worker.work()
    print(sys.path, sys.argv, sorted(os.environ.items()), traceback.format_stack())
    print(getattr(sys.modules.get("sitecustomize"), "__file__", None))
    os.system("env | sort")
    raise KeyError("ends badly")
"""


def count_ranks(pc):
    return json.loads(pc("ranks", "--json", "prof.%d").stdout)["ranks"]


def calls_of_work(pc, folder):
    pc("prof.%d", "merged.prof")
    return read_stats(folder / "merged.prof")["work"].calls


def test_every_way_to_start_a_worker_is_followed(python, pc, tmp_path):
    python.write(WORKER, "worker.py")
    python.write(f"#!/bin/sh\ncd ..; exec {sys.executable} worker.py\n", "tools/start")
    (tmp_path / "tools/start").chmod(0o755)
    done = python.profile("""
        import os, subprocess, sys
        command = [sys.executable, "worker.py"]
        subprocess.run(command, env={})
        subprocess.run(" ".join(command), shell=True)
        subprocess.run(["./start"], cwd="tools")
        os.system(" ".join(command))
        os.waitpid(os.posix_spawn(command[0], command, os.environ), 0)
        os.spawnve(os.P_WAIT, command[0], command, os.environ)
        subprocess.run([sys.executable, "-c", f"import subprocess; subprocess.run({command})"])
    """)
    assert done.stderr == ""
    assert calls_of_work(pc, tmp_path) == 7
    assert count_ranks(pc) == 1


def test_a_worker_prints_and_ends_as_it_does_without(each_python, tmp_path):
    each_python.write(WORKER, "worker.py")
    each_python.write(SHOW_SURROUNDINGS, "show.py")
    source = """
        import os, subprocess, sys
        os.environ.pop("PYTHON_GIL", None)
        print(subprocess.run([sys.executable, "show.py"]).returncode)
    """
    ours = each_python.profile(
        source,
    )
    plain = each_python.run("app.py")
    assert (ours.stdout, ours.stderr) == (plain.stdout, plain.stderr)
    (dump,) = tmp_path.glob("prof.0.pid*")
    assert read_stats(dump)["work"].callers.keys() == {"<module>"}


def test_other_interpreters_and_commands_are_left_alone(python, tmp_path):
    python.write(WORKER, "worker.py")
    python.write(SHOW_SURROUNDINGS, "show.py")
    python.write("print('the site has its say')", "site/sitecustomize.py")
    source = f"""
        import os, subprocess, sys
        for path in "site", "":
            subprocess.run(["{interpreter("3.9")}", "show.py"], env={{"PYTHONPATH": path}})
        subprocess.run([sys.executable, "-Bs", "-X", "utf8", "-E", "show.py"])
        subprocess.run([sys.executable, "-m", "cProfile", "-o", "own", "worker.py"])
        subprocess.run(["env"])
        try:
            os.posix_spawn(sys.executable, [], os.environ)
        except ValueError as error:
            print(error)
    """
    ours, plain = python.profile(source), python.run("app.py")
    assert (ours.stdout, ours.stderr) == (plain.stdout, plain.stderr)
    assert "has its say" in ours.stdout
    assert not list(tmp_path.glob("prof.0.pid*"))


def test_a_submitted_job_and_a_shell_that_tests_the_path_are_left_alone(python, tmp_path):
    python.write("#!/bin/sh\nenv | grep -c PROFCONCAT_FOLLOW\n", "tools/sbatch")
    python.write('#!/bin/sh\n[ -z "$PYTHONPATH" ] && echo python has no path\n', "tools/start")
    for name in "sbatch", "start":
        (tmp_path / "tools" / name).chmod(0o755)
    python.write("python app.py", "job.sh")
    done = python.profile("""
        import subprocess
        subprocess.run(["tools/sbatch", "job.sh"])
        subprocess.run("echo python ${PYTHONPATH:-src}", shell=True, env={})
        subprocess.run(["tools/start"], env={})
    """)
    assert done.stdout == "0\npython src\npython has no path\n"


def test_a_worker_that_cannot_dump_says_nothing(python):
    python.write(WORKER, "worker.py")
    source = """
        import os, subprocess, sys
        os.rmdir("out")
        open("out", "w")
        done = subprocess.run([sys.executable, "worker.py"], capture_output=True)
        print(done.returncode, done.stdout, done.stderr)
    """
    assert python.profile(source, "-o", "out/", "--every=0").stdout == "0 b'' b''\n"


def test_a_worker_that_hardly_ran_leaves_no_dump(python, tmp_path):
    done = python.profile("""
        import resource, subprocess, sys
        subprocess.run([sys.executable, "-c", "pass"])
        print(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
    """)
    assert not list(tmp_path.glob("prof.0.pid*")) or float(done.stdout) >= 0.1


def test_following_can_be_turned_off(python, tmp_path):
    python.write(WORKER, "worker.py")
    python.profile("import os, sys; os.system(f'{sys.executable} worker.py')", "--no-follow")
    assert [path.name for path in tmp_path.glob("prof.*")] == ["prof.0"]


def test_a_worker_with_a_launchers_rank_is_that_rank(python, pc, tmp_path):
    python.write(WORKER, "worker.py")
    command = [*mpirun(3), sys.executable, "worker.py"]
    python.profile(f"import subprocess; subprocess.run({command}, check=True)", env=MPI_ENV)
    assert count_ranks(pc) == 3
    assert python.stats("prof.2")["work"].calls == 1
    assert calls_of_work(pc, tmp_path) == 3


@pytest.mark.parametrize("tool", ["joblib", "xdist"])
def test_the_workers_of_joblib_and_xdist(python, pc, tmp_path, tool):
    python.write(WORKER, "worker.py")
    python.write(
        "from worker import work\ndef test_a(): work()\ndef test_b(): work()", "test_it.py"
    )
    source = {
        "joblib": """
            import joblib, worker
            joblib.Parallel(2)(joblib.delayed(worker.work)() for _ in "ab")
        """,
        "xdist": "import pytest; assert not pytest.main(['-n1', '-pxdist.plugin', 'test_it.py'])",
    }
    python.profile(source[tool], env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert "work" not in python.stats()
    assert calls_of_work(pc, tmp_path) == 2
