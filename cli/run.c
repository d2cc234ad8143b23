/* The command `run`, which starts a program with the sampler preloaded. */
#include "base/env/job_identity.h"
#include "base/env/sampler_env.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/install_paths.h"
#include "cli/preload.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 }; /* as in a shell */

typedef struct {
    const char *output, *push;
    const char *every, *rate; /* checked, but handed on as typed */
} settings;

static bool parse_every(const char *value, void *field, pc_error *err) {
    double seconds;
    *(const char **)field = value;
    return pc_parse_seconds(value, &seconds, err) &&
           (seconds == 0 || seconds >= 0.01 ||
            pc_fail(err, PC_ERR_USAGE, "'%s' is neither 0 nor at least 0.01", value));
}

static bool parse_rate(const char *value, void *field, pc_error *err) {
    uint32_t rate;
    *(const char **)field = value;
    return pc_parse_count(value, &rate, err) &&
           (rate <= PC_SAMPLER_RATE_MAX ||
            pc_fail(err, PC_ERR_USAGE, "'%s' is more than %d", value, PC_SAMPLER_RATE_MAX));
}

static const pc_option options[] = {
    {"output", 'o', "PATTERN", pc_parse_text, offsetof(settings, output),
     "the name of each rank's dump (default prof.%d); %d\nis the rank, %h the host and %j the job"},
    {"every", 0, "SECONDS", parse_every, offsetof(settings, every),
     "the time between dumps (default 30; 0 to dump only\nat the end)"},
    {"rate", 0, "HZ", parse_rate, offsetof(settings, rate),
     "samples per second of CPU time (default 100)"},
    {"push", 0, "FILE", pc_parse_text, offsetof(settings, push),
     "also send each dump to the daemon with this\nconnection file"},
    {0},
};

static bool export(const char *variable, const char *value, pc_error *err) {
    return !value || setenv(variable, value, 1) == 0 || pc_fail_nomem(err);
}

/* Made absolute, since a wrapper script may change the directory before the program starts. */
static bool export_path(const char *variable, const char *path, bool is_pattern, pc_error *err) {
    pc_path here;
    if (!path || *path == '/' || !getcwd(here.text, sizeof here.text))
        return export(variable, path, err);
    pc_buffer whole = {0};
    for (const char *letter = here.text; *letter; letter++)
        pc_buffer_printf(&whole, is_pattern && *letter == '%' ? "%%%c" : "%c", *letter);
    pc_buffer_printf(&whole, "%s%s", here.text[1] ? "/" : "", path);
    bool ok = pc_buffer_finish(&whole, err) && export(variable, pc_buffer_text(&whole), err);
    pc_buffer_free(&whole);
    return ok;
}

static bool export_origin(pc_error *err) {
    pc_identity identity = pc_identity_for_output(pc_setting(PC_SETTING_OUTPUT));
    pc_buffer line = {0};
    pc_origin_format(&identity.origin, &line);
    const char *text = pc_buffer_text(&line);
    bool ok = pc_buffer_finish(&line, err) && export(PC_SETTING_ORIGIN, text, err);
    pc_buffer_free(&line);
    return ok;
}

static bool prepare(const settings *chosen, pc_error *err) {
    char pid[16];
    snprintf(pid, sizeof pid, "%d", (int)getpid());
    pc_path sampler;
    return pc_part_find(PC_SAMPLER_NAME, &sampler, err) && pc_preload(sampler.text, err) &&
           export_path(PC_SETTING_OUTPUT, chosen->output ? chosen->output : "prof.%d", true, err) &&
           export_path(PC_SETTING_PUSH, chosen->push, false, err) &&
           export(PC_SETTING_EVERY, chosen->every, err) &&
           export(PC_SETTING_RATE, chosen->rate, err) && export(PC_SETTING_PID, pid, err) &&
           export_origin(err);
}

static int start(const settings *chosen, char **program, bool speaks) {
    pc_error err;
    if (!prepare(chosen, &err))
        return (int)pc_job_fail(&err);
    const char *obstacle = speaks ? pc_preload_obstacle(*program) : NULL;
    if (obstacle)
        pc_log_warning("%s runs without a profile: %s", *program, obstacle);
    if (pc_parse_choice(pc_path_base(*program), "mpirun mpiexec srun", &(unsigned){0}, &err))
        pc_log_warning("the launcher goes first on the command line, or ranks on other nodes may "
                       "get no profile: %s ... profconcat run -- PROGRAM",
                       *program);
    execvp(*program, program);
    int cause = errno;
    pc_log_error("cannot run %s: %s", *program, strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static bool declare(pc_invocation *call, pc_error *err) {
    (void)err;
    settings *chosen = call->settings;
    *chosen = (settings){pc_setting(PC_SETTING_OUTPUT), pc_setting(PC_SETTING_PUSH)};
    pc_options_add(&call->options, "Options", options, chosen);
    return true;
}

static int run(pc_invocation *call) {
    if (!call->program)
        return pc_command_misuse(&call->command, "no program to run");
    return start(call->settings, call->program, pc_launcher_detect().rank == 0);
}

const pc_command pc_command_run = {
    .name = "run",
    .summary = "profile a C, C++ or Fortran program as it is",
    .operands = "-- PROGRAM [ARGUMENT...]",
    .description = "Runs a program under a sampling profiler, with no rebuild. Each rank writes a\n"
                   "dump with its threads' time and its MPI calls. The dump is updated while the\n"
                   "program runs, so a killed job still leaves a profile.\n"
                   "\n"
                   "Example:\n"
                   "  mpirun -n 64 profconcat run -o 'prof.%d' -- ./solver input.dat\n"
                   "  profconcat imbalance 'prof.%d'\n",
    .settings_size = sizeof(settings),
    .declare = declare,
    .run = run,
    .never_starts_mpi = true,
    .starts_program = true,
};
