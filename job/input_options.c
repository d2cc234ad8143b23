#include "job/input_options.h"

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

bool pc_parse_texts(const char *value, void *field, pc_error *err) {
    return PC_PUSH(*(pc_texts *)field, value) || pc_fail_nomem(err);
}

#define JOB(field) offsetof(pc_merge_options, field)

const pc_option pc_input_options[] = {
    {"ranks", 0, "SET", parse_ranks, JOB(only_ranks), "use only these ranks, such as 0-3,37"},
    {"expect-ranks", 0, "N", parse_expectation, JOB(expect_ranks),
     "exit with status 3 unless ranks 0 to N-1 are all\nthere (default: the job size that the "
     "dumps record;\n0 for no check)"},
    {"job", 0, "ID|all|latest", parse_job, JOB(only_job),
     "read one job, every job, or only the latest job\n(default: the latest job that each pattern "
     "matches)",
     PC_READING_ONLY},
    {"strict", 0, NULL, pc_parse_flag, JOB(strict), "fail if any input is missing or left out",
     PC_COMMAND_ONLY},
    {"explain", 0, NULL, pc_parse_flag, JOB(explain),
     "print whether each file is used, as which rank, and\nwhy", PC_READING_ONLY},
    {"strip-dirs", 0, NULL, pc_parse_flag, JOB(renames.strip_dirs),
     "keep only the last part of each file name"},
    {"strip-lines", 0, NULL, pc_parse_flag, JOB(renames.strip_lines),
     "drop line numbers, to join a function's lines"},
    {"map-path", 0, "OLD=NEW", parse_path_map, JOB(renames),
     "replace a prefix of file names; repeatable"},
    {"keep-addresses", 0, NULL, pc_parse_flag, JOB(renames.keep_addresses),
     "keep addresses and process ids in function names", PC_READING_ONLY},
    {"keep-arguments", 0, NULL, pc_parse_flag, JOB(renames.keep_arguments),
     "keep whole command lines, not only program names", PC_READING_ONLY},
    {"focus", 0, "REGEX", pc_parse_regex, JOB(filters.focus),
     "keep only stacks with a matching frame"},
    {"ignore", 0, "REGEX", pc_parse_regex, JOB(filters.ignore),
     "drop stacks with a matching frame"},
    {"hide", 0, "REGEX", pc_parse_regex, JOB(filters.hide),
     "take matching frames out of their stacks"},
    {"input-metric", 0, "NAME:UNIT", parse_input_metric, JOB(read.input_metric),
     "what the numbers in folded stacks measure (default\nsamples:count)", PC_READING_ONLY},
    {"label", 0, "KEY=VALUE", parse_label, JOB(read),
     "keep only pprof samples with this label; repeatable", PC_READING_ONLY},
    {"split-threads", 0, NULL, pc_parse_flag, JOB(read.split_threads),
     "put each thread and worker under a frame of its own", PC_READING_ONLY},
    {0},
};

const pc_option pc_running_options[] = {
    {"quiet", 'q', NULL, pc_parse_flag, JOB(quiet), "log only warnings and errors",
     PC_COMMAND_ONLY},
    {"threads", 0, "N", parse_threads, JOB(threads),
     "reader threads in each process (default: its share\nof the CPUs, at most 16)",
     PC_COMMAND_ONLY},
    {0},
};

void pc_merge_options_add_needs(pc_merge_options *options, const pc_report_needs *needs) {
    options->keep |= needs->keep;
    options->read.timeline |= needs->timeline;
    options->exact_if_alone |= needs->whole_series;
    options->defers_blocks = needs->selects_values;
}
