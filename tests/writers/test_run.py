"""`profconcat run` on programs that use no MPI."""

import re
import shutil
import signal
import subprocess

import pytest
import reports
from daemons import until
from native import BUILD, build_fixture, files, sampled, stacks, under  # noqa: F401
from support import BINARY, SOAK, execute, tool

pytestmark = pytest.mark.statistical

SAMPLER = "libprofconcat-sampler.so"


@pytest.fixture
def serial(build):
    return build("cc", "serial.c")


@pytest.fixture
def plugins(build):
    names = "first_plugin", "other_plugin"
    return [build("cc", "plugin.c", "-shared", "-fPIC", f"-DNAME={name}") for name in names]


@pytest.mark.parametrize("flags", [(), ("-no-pie",)])
def test_all_threads_are_sampled_and_named(pc, build, flags):
    done = pc("run", "--", build("cc", "serial.c", *flags), "work")
    assert done.stdout == done.stderr == ""
    found = stacks(pc)
    assert found["main;work;heavy"] == sampled(0.3)
    assert found["main;work;inlined"] == sampled(0.15)
    assert found["in_pthread"] == sampled(0.2)
    assert found["in_c11_thread"] == sampled(0.1)
    heavy = reports.by_name(reports.ask(pc, "top", "prof.0")["functions"])["heavy"]
    with open(heavy["file"]) as source:
        assert "void heavy(" in source.readlines()[heavy["line"] - 1]


@pytest.mark.soak
def test_threads_that_end_between_two_ticks_count(pc, serial):
    pc("run", "--rate", "1000", serial, "brief_threads")
    assert under(stacks(pc), "briefly") == sampled(0.3)


@pytest.mark.soak
def test_callers_that_take_turns_get_their_own_shares(pc, serial):
    pc("run", "--rate", "1000", serial, "alternates")
    found = stacks(pc)
    assert found["main;alternates;often;between;shared"] == pytest.approx(0.75, abs=0.2)
    assert found["main;alternates;seldom;between;shared"] == pytest.approx(0.25, abs=0.2)


def test_a_rate_beyond_the_kernels_tick_keeps_the_times(pc, serial):
    pc("run", "--rate", "2000", "-o", "deep/er/out", serial, "work")
    assert under(stacks(pc, "time", "deep/er/out.0"), "heavy") == sampled(0.3)
    assert under(stacks(pc, "samples", "deep/er/out.0"), "heavy") / 2000 == sampled(0.3)


def test_stripped_functions_are_offsets_that_addr2line_knows(pc, serial, tmp_path):
    execute([tool("strip"), serial, "-o", tmp_path / "bare"])
    pc("run", "./bare", "recurse")
    [(path, seconds)] = stacks(pc).most_common(1)
    assert seconds == sampled(0.3) and path.startswith("[deep stack];")
    offset = re.fullmatch(r".*;bare\+(0x[0-9a-f]+)", path)[1]
    assert execute([tool("addr2line"), "-fe", serial, offset]).stdout.split()[0] == "heavy"


@pytest.mark.parametrize("debugging", ["-g", "-g0"])
def test_cxx_names_exceptions_and_openmp(pc, build, debugging):
    pc("run", "--rate", "1000", build("g++", "throws.cpp", "-fopenmp", debugging), timeout=60)
    found = stacks(pc)
    assert found["main;mesh::Grid<double>::refine"] == sampled(0.1)
    assert under(found, "mesh::smooth._omp_fn.0") == sampled(0.2)
    assert any(path.startswith("main;mesh::coarsen<unsigned int>") for path in found)
    assert (
        under(found, "mesh::fail") > (0.2 if SOAK else 0) and under(found, "[broken stack]") < 0.2
    )


def test_spinning_in_a_stripped_openmp_library_is_waiting(pc, tmp_path):
    for rank, (work, spin) in enumerate([(90, 10), (30, 70)]):
        team = "libgomp.so.1.0.0+0x1cdc0"
        lines = f"{team};work {work}\n{team};libgomp.so.1.0.0+0x1f5e0 {spin}\n"
        (tmp_path / f"prof.{rank}").write_text(lines)
    report = reports.ask(pc, "imbalance", "prof.%d")
    assert [row["name"] for row in report["functions"]] == ["work"]
    assert reports.by_name(report["waiting"])["libgomp.so.1.0.0+0x1f5e0"]["self"] == 80


def test_status_arguments_and_streams_are_the_programs(pc, tmp_path):
    script = 'printf "%s|" "$@"; cat; echo oops >&2; exit 42'
    words = ["--help", "", "a b", "--", "-o", "http://x", "--version"]
    done = pc("run", "sh", "-c", script, "sh", *words, stdin=b"in", status=42)
    assert (done.stdout, done.stderr) == ("|".join([*words, "in"]), "oops\n")
    assert files(tmp_path) == ["prof.0"]
    pc("run", "sh", "-c", "kill -SEGV $$", status=-signal.SIGSEGV)
    look = ["grep", "^Sig[IB]", "/proc/self/status"]
    assert pc("run", *look).stdout == execute(look).stdout


@pytest.mark.parametrize(
    "scenario, status, function, seconds",
    [
        ("sleeps", 0, "sleeps", 0.2),
        ("handlers", 0, "handlers", 0.45),
        ("exits_in_handler", signal.SIGALRM, None, None),
        ("main_leaves", 0, "in_pthread", 0.2),
        ("wrong_tables", 0, "spin_with_wrong_tables", 0.2),
        ("lost_frame_pointer", 0, "spin_in_frame_pointer", 0.2),
        ("resets_signals", 0, "heavy", 0.3),
        ("alternate_stack", 0, "alternate_stack", 0.3),
        ("aborts", -signal.SIGABRT, "heavy", 0.3),
        ("exits_quickly", 4, "heavy", 0.3),
    ],
)
def test_the_program_is_undisturbed(pc, serial, scenario, status, function, seconds):
    done = pc("run", "--rate=1000", serial, scenario, status=status, timeout=60)
    assert done.stderr == ""
    if function:  # the last dump of a process that ends inside malloc may be left out
        assert (seconds / 4 if SOAK else 0) < under(stacks(pc), function) < seconds * 1.5


def test_a_failed_assertion_leaves_a_profile(pc, serial):
    done = pc("run", "--every=0", serial, "asserts", status=-signal.SIGABRT)
    assert "Assertion `!arguments' failed" in done.stderr
    assert under(stacks(pc), "heavy") == sampled(0.3)


def test_an_uncaught_exception_leaves_a_profile(pc, build):
    program = build("g++", "throws.cpp", "-fopenmp", "-g")
    done = pc("run", "--every=0", program, "uncaught", status=-signal.SIGABRT, timeout=60)
    assert "terminate called after throwing" in done.stderr
    assert under(stacks(pc), "mesh::smooth._omp_fn.0") == sampled(0.2)


def test_the_loader_malloc_and_fork_do_not_deadlock(pc, serial, plugins):
    pc("run", "--rate", "10000", "--every", "0.02", serial, "locks", *plugins, timeout=90)
    found = stacks(pc)
    assert under(found, "churn") > (0.3 if SOAK else 0) and under(found, "in_child") == sampled(0.2)


def test_unloaded_libraries_keep_their_names(pc, serial, plugins):
    pc("run", serial, "plugins", *plugins)
    found = stacks(pc)
    assert under(found, "first_plugin") == sampled(0.1)
    assert under(found, "other_plugin") == sampled(0.2)


def test_a_child_that_exits_inside_dlopen_leaves_its_profile(pc, build, serial):
    plugin = build("cc", "plugin.c", "-shared", "-fPIC", "-DNAME=loading", "-DEXITS=3")
    pc("run", "sh", "-c", f"'{serial}' plugins '{plugin}'; exit $?", status=3, timeout=60)
    assert under(stacks(pc), "loading") == sampled(0.2)


def test_only_children_that_work_get_a_file(pc, serial, tmp_path):
    pc("run", serial, "forks")
    own, child = files(tmp_path)
    assert own == "prof.0" and re.fullmatch(r"prof\.0\.pid\d+", child)
    assert under(stacks(pc, "time", child), "heavy") == 0
    found = stacks(pc)
    assert under(found, "heavy") == sampled(0.3) and under(found, "in_child") == sampled(0.2)
    assert reports.ask(pc, "top", "prof.%d")["ranks"] == 1


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("how, count", [("exec", 1), ("", 2)])
def test_wrapper_scripts(pc, serial, tmp_path, shell, how, count):
    home = tmp_path / "100%d"
    home.mkdir()
    script = f"mkdir in; cd in; date | cat; {how} env '{serial}' recurse; exit 0"
    pc("run", shell, "-c", script, cwd=home)
    assert len(files(home)) == count and not files(home / "in")
    home.rename(tmp_path / "done")
    assert under(stacks(pc, "time", "done/prof.%d"), "heavy") == sampled(0.3)


@pytest.mark.parametrize("number, every", [(signal.SIGTERM, 0), (signal.SIGKILL, 0.1)])
def test_a_killed_program_leaves_its_profile(pc, serial, tmp_path, number, every):
    command = [BINARY, "run", "--every", str(every), serial, "hangs"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            if every:
                until(lambda: files(tmp_path) and under(stacks(pc), "heavy") == sampled(0.3))
        finally:
            process.send_signal(number)
    assert process.returncode == -number
    assert under(stacks(pc), "heavy") == sampled(0.3)


def test_an_output_that_cannot_be_written_is_one_warning(pc, serial, tmp_path):
    (tmp_path / "file").touch()
    done = pc("run", "-o", "file/prof", "--every", "0.02", serial, "recurse")
    assert len(done.stderr.splitlines()) == 1 and "file" in done.stderr


def test_a_read_only_directory_is_named_before_the_program_can_close_stderr(pc):
    done = pc("run", "-o", "/proc/sys/prof", "sleep", "0")  # where not even root may make files
    assert len(done.stderr.splitlines()) == 1 and "/proc/sys" in done.stderr


def test_a_static_program_runs_with_a_warning(pc, build, tmp_path):
    program = build("cc", "serial.c", "-static")
    done = pc("run", program.name, env={"PATH": f"/nowhere:{program.parent}"}, status=99)
    assert "program runs without a profile: it is linked statically" in done.stderr
    assert not files(tmp_path)


def test_a_launcher_in_the_programs_place_draws_a_hint(pc):
    assert "the launcher goes first" in pc("run", tool("mpirun"), "--version").stderr


def test_a_program_with_address_sanitizer_runs(pc, build):
    pc("run", build("cc", "serial.c", "-fsanitize=address"), "work")
    assert under(stacks(pc), "heavy") == sampled(0.3)


@pytest.mark.parametrize(
    "args, status, message",
    [
        ([], 2, "no program to run"),
        (["-o", "x", "--"], 2, "no program to run"),
        (["--every"], 2, "--every needs a value"),
        (["--every", "0.001", "true"], 2, "neither 0 nor at least"),
        (["--rate", "0", "true"], 2, "--rate"),
        (["--rate", "10001", "true"], 2, "more than 10000"),
        (["--fast", "true"], 2, "unknown option --fast"),
        (["./absent"], 127, "cannot run ./absent: No such file"),
        (["/etc/passwd"], 126, "cannot run /etc/passwd: Permission denied"),
    ],
)
def test_mistakes(pc, args, status, message):
    assert message in pc("run", *args, status=status).stderr


def test_the_sampler_is_found_wherever_the_command_is_moved(pc, tmp_path):
    home = tmp_path / "my tools"
    home.mkdir()
    command = [shutil.copy(BINARY, home), "run", "true"]
    assert f"{SAMPLER} is missing" in execute(command, cwd=tmp_path, status=1).stderr
    shutil.copy(BUILD / SAMPLER, home)
    assert execute(command, cwd=tmp_path).stderr == ""
    assert files(tmp_path) == ["prof.0"]


def test_only_wrappers_and_the_public_functions_are_exported():
    def exported(library):
        listing = execute([tool("nm"), "-D", "--defined-only", BUILD / library]).stdout
        return {line.split()[-1] for line in listing.splitlines()}

    public = {f"profconcat_{name}" for name in ("begin", "end", "count", "dump")}
    wrapped = """
        _Exit _exit abort __assert_fail dlclose pthread_create thrd_create
        pthread_sigmask sigprocmask sigaction sigaltstack signal __sysv_signal sysv_signal
        bsd_signal sigset execl execle execlp execv execve execveat execvp execvpe fexecve
    """
    assert exported("libprofconcat.so") == public
    others = {name for name in exported(SAMPLER) if not name.lower().startswith("mpi_")}
    assert others == {*public, *wrapped.split()}
    assert "libmpi" not in execute(["ldd", BUILD / SAMPLER]).stdout
