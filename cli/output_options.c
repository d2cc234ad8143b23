#include "cli/output_options.h"

static bool parse_frames(const char *value, void *field, pc_error *err) {
    unsigned choice;
    bool ok = pc_parse_choice(value, "full name", &choice, err);
    *(bool *)field = choice == 1;
    return ok;
}

static bool parse_per_rank(const char *value, void *field, pc_error *err) {
    enum { TOP, SELF, ALL };
    pc_merge_options *job = field;
    unsigned choice;
    if (!pc_parse_choice(value, "top self all", &choice, err))
        return false;
    job->only_largest = choice == TOP;
    job->keep = choice == ALL ? PC_KEEP_RANK_VALUES : 0;
    return true;
}

#define JOB(field) offsetof(pc_merge_options, field)

static const pc_option output_options[] = {
    {"output", 'o', "FILE", pc_parse_texts, JOB(outputs), "write to this file; repeatable"},
    {"format", 0, "NAME", pc_parse_text, JOB(format),
     "pstats, pstats-py2, pcprof, folded, pprof,\nspeedscope, pyinstrument, vmprof-json, svg or "
     "html\n"
     "(default: by extension, else pstats)",
     .choices =
         "pstats pstats-py2 pcprof folded pprof speedscope pyinstrument vmprof-json svg html"},
    {"metric", 0, "NAME", pc_parse_text, JOB(metric),
     "the metric to write, if the format holds only one"},
    {"frames", 0, "full|name", parse_frames, JOB(bare_names),
     "write folded frames with their file and line (the\ndefault), or with only their name"},
    {"force", 0, NULL, pc_parse_flag, JOB(force),
     "replace the output even if it looks like an input,\nor may be the only copy of its data"},
    {0},
};

static const pc_option keeping_options[] = {
    {"per-rank", 0, "top|self|all", parse_per_rank, 0,
     "what to keep of each rank: its 64 largest self\nvalues, all its self values (the default), "
     "or also\nits caller edges and call paths"},
    {"timeline", 0, NULL, pc_parse_flag, JOB(read.timeline),
     "keep each rank's samples in time order"},
    {0},
};

void pc_add_output_options(pc_option_set *options, pc_merge_options *job) {
    pc_options_add(options, "Writing", output_options, job);
}

void pc_add_keeping_options(pc_option_set *options, const char *title, pc_merge_options *job) {
    pc_options_add(options, title, keeping_options, job);
    pc_options_add(options, "For the page", pc_wait_options, &job->waits);
}
