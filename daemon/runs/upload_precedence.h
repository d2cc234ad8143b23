/* Decides which of a run's uploads count, by giving them and the watched files to the resolver. */
#pragma once

#include "daemon/live/partial_sums.h"

typedef struct {
    uint32_t rank;
    bool is_rank;            /* it was sent as that rank's dump, and not added as the next */
    pc_dump_process version; /* of a file that was sent with its name: that name, and its turn */
    bool is_sum;             /* it once repeated other data, and stays out when that is replaced */
    /* Taken from its content when it is first needed: */
    bool is_described;
    char *marker; /* if it is a merged file */
    pc_fingerprint fingerprint;
} pc_upload_facts;

/* A zeroed one knows of no upload. */
typedef struct {
    PC_VECTOR(pc_upload_facts) uploads; /* by file of the partial sums */
    bool has_records; /* some upload has an origin, is a merged file, or shares its name */
    pc_strings names;
    pc_ids place_of_name;
    int64_t turns;
    pc_strings told;
} pc_upload_precedence;

void pc_upload_precedence_free(pc_upload_precedence *precedence);
/* Tells it that `reading` is about to become the tree's `file`. If that file stays absent, it
 * counts for nothing, so this need not be taken back. `name` is that of the client's file, or NULL.
 */
bool pc_upload_precedence_add(pc_upload_precedence *precedence, pc_partial_sums *sums,
                              uint32_t file, pc_upload_facts facts, const char *name,
                              const pc_cached_dump *reading, pc_error *err);
/* Tells it that the tree's `file` has another content. */
void pc_upload_precedence_forget(pc_upload_precedence *precedence, uint32_t file);
/* Sets the uploads' groups in `sums`. `*watched` may be NULL, and becomes so if the uploads take
 * its place. */
bool pc_upload_precedence_arrange(pc_upload_precedence *precedence, pc_partial_sums *sums,
                                  const pc_merge_options *options, const pc_profile **watched,
                                  pc_error *err);
