#include "cli/output_options.h"

static bool parse_frames(const char *value, void *field, pc_error *err) {
    unsigned choice;
    bool ok = pc_parse_choice(value, "full name", &choice, err);
    *(bool *)field = choice == 1;
    return ok;
}

static bool parse_per_rank(const char *value, void *field, pc_error *err) {
    unsigned choice;
    bool ok = pc_parse_choice(value, "top all", &choice, err);
    *(unsigned *)field = choice == 1 ? PC_KEEP_RANK_VALUES : 0;
    return ok;
}

#define JOB(field) offsetof(pc_merge_options, field)

const pc_option pc_output_options[] = {
    {"output", 'o', "FILE", pc_parse_texts, JOB(outputs), "an output; repeatable"},
    {"format", 0, "NAME", pc_parse_text, JOB(format),
     "pstats, pstats-py2, pcprof, folded, pprof,\nspeedscope, pyinstrument, vmprof-json, svg or "
     "html\n"
     "(default: by extension, else pstats)"},
    {"metric", 0, "NAME", pc_parse_text, JOB(metric),
     "the metric to write, where a format holds one"},
    {"frames", 0, "full|name", parse_frames, JOB(bare_names),
     "folded frames with file and line, or bare"},
    {"force", 0, NULL, pc_parse_flag, JOB(force), "replace an output that might be an input"},
    {0},
};

const pc_option pc_keeping_options[] = {
    {"per-rank", 0, "top|all", parse_per_rank, JOB(keep),
     "keep each rank's 64 largest values, or all of them"},
    {"timeline", 0, NULL, pc_parse_flag, JOB(read.timeline),
     "keep each rank's samples in time order"},
    {0},
};
