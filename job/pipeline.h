/* The steps that every command shares: find the files, resolve which of them count, and read and
 * merge those. Rank 0 calls these. */
#pragma once

#include "job/input/file_list.h"
#include "job/input/input_file.h"
#include "job/read/fetch_blocks.h"
#include "job/warnings.h"
#include "mpi/topology.h"

/* A zeroed result is empty. */
typedef struct {
    pc_file_list listing;
    pc_decision *decisions;    /* by file of the listing */
    pc_input_files sources;    /* the files that are used, sorted for their readers */
    pc_rankset taken;          /* ranks that the output has already, and keeps */
    pc_file_statuses statuses; /* their indexes are those of the listing */
    pc_profile profile;        /* sorted */
    pc_remote_blocks remote;   /* with `defers_blocks`, the result must not be moved */
    size_t files;              /* that added something */
    pc_warnings warnings;      /* for the caller to print, also after a failure */
} pc_merge_result;

void pc_merge_result_free(pc_merge_result *result);
/* Frees what it has on each file, which in a large job is a good part of all memory. */
void pc_merge_result_forget_files(pc_merge_result *result);

/* Does all the steps. `picture` is the file that the caller will write, or NULL: an earlier picture
 * there is no input, and any other input there is an error. */
bool pc_pipeline_run(pc_topology *topology, const pc_merge_options *options, const char *picture,
                     pc_merge_result *result, pc_error *err);

/* The steps one by one, for a caller that marks some files after the first. */
bool pc_pipeline_find(pc_topology *topology, const pc_merge_options *options,
                      pc_merge_result *result, pc_error *err);
/* What the options ask of the resolver. */
pc_policy pc_policy_of(const pc_merge_options *options);
/* Fails with PC_ERR_EMPTY if no file is used. */
bool pc_pipeline_resolve(const pc_topology *topology, const pc_merge_options *options,
                         const pc_policy *policy, pc_merge_result *result, pc_error *err);
bool pc_pipeline_read(pc_topology *topology, const pc_merge_options *options,
                      pc_merge_result *result, pc_error *err);

/* Whether the inputs are there, and only have nothing for the output at present. */
bool pc_merge_result_has_nothing_new(const pc_merge_result *result);

/* The exit status of a command that succeeded with this result. */
static inline pc_exit pc_merge_result_exit(const pc_merge_result *result) {
    return result->warnings.has_loss ? PC_EXIT_PARTIAL : PC_EXIT_OK;
}
