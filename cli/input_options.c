#include "cli/input_options.h"

enum { THREADS_MAX = 1024 };

static bool parse_ranks(const char *value, void *field, pc_error *err) {
    return *value ? pc_rankset_parse(field, pc_bytes_of(value), err)
                  : pc_fail(err, PC_ERR_USAGE, "give ranks such as 0-3,37");
}

static bool parse_expectation(const char *value, void *field, pc_error *err) {
    *(uint32_t *)field = PC_NONE;
    return strcmp(value, "0") == 0 || pc_parse_count(value, field, err);
}

static bool parse_job(const char *value, void *field, pc_error *err) {
    return *value ? pc_parse_text(value, field, err)
                  : pc_fail(err, PC_ERR_USAGE, "give a job's id, or all");
}

static bool parse_path_map(const char *value, void *field, pc_error *err) {
    pc_path_map map = {.to = pc_bytes_of(value)};
    map.from = pc_bytes_split(&map.to, '=');
    if (!strchr(value, '=') || !map.from.len)
        return pc_fail(err, PC_ERR_USAGE, "'%s' is not of the form OLD=NEW", value);
    return PC_PUSH(((pc_rewrite_rules *)field)->path_maps, map) || pc_fail_nomem(err);
}

static bool parse_label(const char *value, void *field, pc_error *err) {
    if (!strchr(value, '=') || *value == '=')
        return pc_fail(err, PC_ERR_USAGE, "'%s' is not of the form KEY=VALUE", value);
    return PC_PUSH(((pc_read_options *)field)->labels, value) || pc_fail_nomem(err);
}

static bool parse_input_metric(const char *value, void *field, pc_error *err) {
    const char *colon = strchr(value, ':');
    if (!colon || colon == value || !colon[1])
        return pc_fail(err, PC_ERR_USAGE, "'%s' is not of the form NAME:UNIT, such as time:us",
                       value);
    return pc_parse_text(value, field, err);
}

static bool parse_threads(const char *value, void *field, pc_error *err) {
    return pc_parse_count(value, field, err) &&
           (*(uint32_t *)field <= THREADS_MAX ||
            pc_fail(err, PC_ERR_USAGE, "at most %d", THREADS_MAX));
}

/* Compiles it once here, so that a mistake is a usage error before any file is read. */
static bool parse_filter(const char *value, void *field, pc_error *err) {
    pc_filter *filter = pc_filter_create(&(pc_filter_rules){.focus = value}, err);
    bool compiled = filter;
    pc_filter_destroy(filter);
    return compiled && pc_parse_text(value, field, err);
}

#define JOB(field) offsetof(pc_merge_options, field)

const pc_option pc_input_options[] = {
    {"ranks", 0, "SET", parse_ranks, JOB(only_ranks), "use only these ranks, such as 0-3,37"},
    {"expect-ranks", 0, "N", parse_expectation, JOB(expect_ranks),
     "exit 3 unless ranks 0 to N-1 are all there\n(default: the size that the dumps name; 0 for "
     "none)"},
    {"job", 0, "ID|all", parse_job, JOB(only_job),
     "use this job's dumps, or those of all jobs\n(default: the newest that each pattern catches)"},
    {"strict", 0, NULL, pc_parse_flag, JOB(strict),
     "fail (exit 1) where the exit status would be 3"},
    {"strip-dirs", 0, NULL, pc_parse_flag, JOB(renames.strip_dirs),
     "keep only the last part of each file name"},
    {"strip-lines", 0, NULL, pc_parse_flag, JOB(renames.strip_lines),
     "drop line numbers, to join a function's lines"},
    {"map-path", 0, "OLD=NEW", parse_path_map, JOB(renames),
     "replace a prefix of file names; repeatable"},
    {"keep-addresses", 0, NULL, pc_parse_flag, JOB(renames.keep_addresses),
     "keep addresses and process ids in function names"},
    {"keep-arguments", 0, NULL, pc_parse_flag, JOB(renames.keep_arguments),
     "keep command lines, not just programs' names"},
    {"focus", 0, "REGEX", parse_filter, JOB(filters.focus),
     "keep only stacks with a matching frame"},
    {"ignore", 0, "REGEX", parse_filter, JOB(filters.ignore), "drop stacks with a matching frame"},
    {"hide", 0, "REGEX", parse_filter, JOB(filters.hide),
     "take matching frames out of their stacks"},
    {"input-metric", 0, "NAME:UNIT", parse_input_metric, JOB(read.input_metric),
     "what the numbers in folded stacks are\n(default samples:count)"},
    {"label", 0, "KEY=VALUE", parse_label, JOB(read),
     "keep only pprof samples with this label; repeatable"},
    {"split-threads", 0, NULL, pc_parse_flag, JOB(read.split_threads),
     "keep threads apart (memray, speedscope, vmprof)"},
    {0},
};

const pc_option pc_running_options[] = {
    {"quiet", 'q', NULL, pc_parse_flag, JOB(quiet), "log only warnings and errors"},
    {"threads", 0, "N", parse_threads, JOB(threads),
     "reader threads in each process (default: the CPUs)"},
    {0},
};

const pc_option pc_launcher_options[] = {
    {"no-mpi", 0, NULL, pc_parse_flag, offsetof(pc_launch_options, no_mpi),
     "run alone, even under a launcher"},
    {"timeout", 0, "SECONDS", pc_parse_seconds, offsetof(pc_launch_options, timeout),
     "give up, and name the ranks that stay silent\n(default 3600 under MPI; 0 for never)"},
    {0},
};

pc_launch_options pc_launch_options_scan(char **args) {
    static const char timeout_is[] = "--timeout=";
    pc_launch_options options = {.timeout = -1};
    pc_error ignored;
    for (; *args && strcmp(*args, "--") != 0; args++) {
        options.no_mpi |= strcmp(*args, "--no-mpi") == 0;
        if (strcmp(*args, "--timeout") == 0 && args[1])
            pc_parse_seconds(args[1], &options.timeout, &ignored);
        else if (pc_bytes_starts(pc_bytes_of(*args), timeout_is))
            pc_parse_seconds(*args + strlen(timeout_is), &options.timeout, &ignored);
    }
    return options;
}
