/* What the user asked for. Rank 0 fills it in and sends it to the others with each request. */
#pragma once

#include "analysis/imbalance/wait_rules.h"
#include "merge/transform/filter.h"
#include "proto/format.h"
#include "proto/io/msgpack.h"
#include "report/source/source_file.h"

typedef enum {
    PC_EXIT_OK = 0,
    PC_EXIT_FAILED = 1, /* nothing was written */
    PC_EXIT_USAGE = 2,
    PC_EXIT_PARTIAL = 3,   /* written, but some input was left out or only partly read */
    PC_EXIT_REGRESSED = 4, /* of `diff --fail-above` */
} pc_exit;

typedef PC_VECTOR(const char *) pc_texts;

/* Zeroed options are the defaults. They own their vectors, and borrow their texts or have them in
 * `arena`. */
typedef struct {
    /* What to read, and how. */
    pc_texts inputs;
    pc_rankset only_ranks; /* empty for all */
    const char *only_job;  /* an id, "all" or "latest"; NULL for the newest of each pattern */
    pc_read_options read;
    pc_rewrite_rules renames;
    pc_filter_rules filters;
    unsigned keep;         /* PC_KEEP_ flags */
    uint32_t expect_ranks; /* or 0 for the world size, or PC_NONE for none */
    uint32_t threads;      /* of each process, or 0 to choose */
    bool exact_if_alone;   /* keep whole series if only one rank turns out to be read */
    bool is_for_page;      /* keep whole series and timelines if only a few ranks are read */
    bool defers_blocks;    /* leave the blocks on other processes until they are scanned */
    bool strict, quiet;
    bool explain; /* print what is decided about each file */

    /* What to write. */
    pc_texts outputs;
    const char *format, *metric; /* or NULL to choose */
    bool bare_names;
    bool only_largest;       /* of each rank's own values, as --per-rank top asks */
    pc_wait_rules waits;     /* for the page */
    pc_source_rules sources; /* the files that an HTML output includes */
    bool append, remove, force;

    pc_arena arena;
} pc_merge_options;

void pc_merge_options_free(pc_merge_options *options);
/* Whether they select ranks, filter stacks, split threads or rename functions. */
bool pc_merge_options_change_ranks(const pc_merge_options *options);
/* All but the inputs, which by then have become a plan. */
void pc_merge_options_pack(const pc_merge_options *options, pc_buffer *out);
void pc_merge_options_unpack(pc_merge_options *options, pc_unpacker *in);

void pc_texts_pack(const char *const *texts, size_t count, pc_buffer *out);
void pc_texts_unpack(pc_texts *texts, pc_arena *arena, pc_unpacker *in);

static inline pc_exit pc_exit_of(const pc_error *err) {
    return err->code == PC_ERR_USAGE ? PC_EXIT_USAGE : PC_EXIT_FAILED;
}

/* Logs `err`, and gives the exit status for it. */
pc_exit pc_job_fail(const pc_error *err);
