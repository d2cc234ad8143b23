/* The line that every command shares: find inputs, read, transform, merge. Rank 0 calls these. */
#pragma once

#include "job/listing.h"
#include "job/receipt.h"
#include "mpi/team.h"

/* A zeroed collection is empty. */
typedef struct {
    pc_listing listing;
    pc_rankset taken; /* ranks that the output has already */
    pc_receipts receipts;
    pc_profile profile; /* sorted */
    pc_profile closeup; /* sorted, or zeroed; see job/closeup.h */
    size_t files;       /* that added something */
    bool incomplete;    /* some input was left out or only partly read */
} pc_collection;

void pc_collection_free(pc_collection *collection);

/* Does the whole line, and logs what is wrong with the inputs. */
bool pc_collect(pc_team *team, const pc_job *job, pc_collection *collection, pc_error *err);

/* Its parts, for a caller that drops some sources after the first. */
bool pc_collect_find(pc_team *team, const pc_job *job, pc_collection *collection, pc_error *err);
/* Fails if `output` is a dump that a fault may have kept from being found among the inputs. */
bool pc_collect_spare_unfound(const pc_listing *listing, const char *output, pc_error *err);
bool pc_collect_plan(pc_team *team, const pc_job *job, pc_collection *collection, pc_error *err);
bool pc_collect_read(pc_team *team, const pc_job *job, pc_collection *collection, pc_error *err);
/* Logs what the receipts say, and fails if nothing was read or --strict forbids going on. */
bool pc_collect_review(const pc_job *job, pc_collection *collection, pc_error *err);

/* NULL if there is none. */
static inline const pc_profile *pc_collection_closeup(const pc_collection *collection) {
    return collection->closeup.rows.len ? &collection->closeup : NULL;
}

/* The exit status of a command that succeeded with this collection. */
static inline pc_exit pc_collection_exit(const pc_collection *collection) {
    return collection->incomplete ? PC_EXIT_PARTIAL : PC_EXIT_OK;
}
