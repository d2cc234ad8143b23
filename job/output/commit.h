/* Puts a profile into its outputs: all of them whole or none, added to what they hold under
 * --append, and with the inputs taken away afterwards under --remove. */
#pragma once

#include "job/output/append.h"
#include "job/output/journal.h"
#include "job/pipeline.h"

typedef struct {
    const char *path;
    pc_path target; /* resolved; empty for a stream */
    const pc_format *format;
    pc_lock lock;
    pc_old_output old; /* under --append */
    pc_new_file file;
} pc_output;

/* It must not be moved. */
typedef struct {
    pc_topology *topology;
    const pc_merge_options *job;
    pc_merge_options resumed; /* `job` then points here: the user's, with --append */
    pc_output *outputs;
    size_t count;
    size_t published;   /* how many of them are in place */
    pc_journal journal; /* of the last output */
    pc_arena arena;
} pc_commit;

/* Checks and locks the job's outputs, with `rank` for their %d, and finishes the removals of a
 * killed run. Call it before looking for inputs. Free the delivery even if this fails. */
bool pc_commit_open(pc_commit *commit, pc_topology *topology, const pc_merge_options *options,
                    uint32_t rank, pc_error *err);
void pc_commit_free(pc_commit *commit);

/* Adds the ranks that outputs being appended to have already. */
bool pc_commit_ranks(const pc_commit *commit, pc_rankset *taken, pc_error *err);
/* For a run that finds nothing to write: whether it has finished an interrupted one. */
bool pc_commit_finish_earlier(pc_commit *commit);
/* Writes the collection's profile. Its receipts are indexes into its sources. */
bool pc_commit_finish(pc_commit *commit, const pc_merge_result *result, pc_error *err);
