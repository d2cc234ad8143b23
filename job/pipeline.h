/* The line that every command shares: find inputs, read, transform, merge. Rank 0 calls these. */
#pragma once

#include "job/input/file_list.h"
#include "job/read/file_status.h"
#include "mpi/topology.h"

/* A zeroed collection is empty. */
typedef struct {
    pc_file_list listing;
    pc_rankset taken; /* ranks that the output has already */
    pc_file_statuses statuses;
    pc_profile profile; /* sorted */
    pc_profile closeup; /* sorted, or zeroed; see job/read/detail_pass.h */
    size_t files;       /* that added something */
    bool incomplete;    /* some input was left out or only partly read */
} pc_merge_result;

void pc_merge_result_free(pc_merge_result *result);

/* Does the whole line, and logs what is wrong with the inputs. */
bool pc_collect(pc_topology *topology, const pc_merge_options *options, pc_merge_result *result,
                pc_error *err);

/* Its parts, for a caller that drops some sources after the first. */
bool pc_collect_find(pc_topology *topology, const pc_merge_options *options,
                     pc_merge_result *result, pc_error *err);
/* Fails if `output` is a dump that a fault may have kept from being found among the inputs. */
bool pc_collect_spare_unfound(const pc_file_list *listing, const char *output, pc_error *err);
bool pc_collect_plan(pc_topology *topology, const pc_merge_options *options,
                     pc_merge_result *result, pc_error *err);
bool pc_collect_read(pc_topology *topology, const pc_merge_options *options,
                     pc_merge_result *result, pc_error *err);
/* Logs what the receipts say, and fails if nothing was read or --strict forbids going on. */
bool pc_collect_review(const pc_merge_options *options, pc_merge_result *result, pc_error *err);

/* NULL if there is none. */
static inline const pc_profile *pc_merge_result_closeup(const pc_merge_result *result) {
    return result->closeup.rows.len ? &result->closeup : NULL;
}

/* The exit status of a command that succeeded with this collection. */
static inline pc_exit pc_merge_result_exit(const pc_merge_result *result) {
    return result->incomplete ? PC_EXIT_PARTIAL : PC_EXIT_OK;
}
