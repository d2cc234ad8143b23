/* Reads a rank's files on one thread, transforms them, and adds them to a profile. */
#pragma once

#include "job/input/input_file.h"
#include "job/options.h"
#include "job/read/file_status.h"
#include "job/read/resident_sum.h"

/* A rank whose files are being summed. The spread must see the sum, never the parts. */
typedef struct {
    pc_rank row;
    pc_values values;
    pc_resident_sum resident;
    bool is_flawed;            /* some file of it was not read whole */
    bool splits_threads_later; /* of some file; see pc_builder */
    unsigned keep;             /* PC_KEEP_ flags beyond the job's */
} pc_pending_rank;

/* It must not be moved. */
typedef struct {
    pc_profile profile;
    pc_file_statuses statuses;
    const pc_format *last_format; /* of the last file that was recognised */
    /* If set, takes the place of reading a file: fills `dump`, or else the zeroed `decoded`. */
    bool (*provide)(void *context, const pc_input_file *source, pc_builder *dump,
                    pc_profile *decoded, pc_error *err);
    void *provider_context;

    /* The rest is private. */
    const pc_merge_options *options;
    pc_path_rewriter rewriter;
    pc_filter *filter;
    pc_builder dump;
    pc_values filtered;
    pc_rank_scratch scratch;
    pc_pending_rank planned, other;
} pc_ingest;

/* Free it even if this fails. */
bool pc_ingest_init(pc_ingest *ingest, const pc_merge_options *options, pc_error *err);
void pc_ingest_free(pc_ingest *ingest);

/* Reads the `count` files of one group. A bad file only gets a status; false ends the job. */
bool pc_ingest_group(pc_ingest *ingest, const pc_input_file *sources, size_t count, pc_error *err);
