/* Puts a profile into its outputs, each whole or not at all. What an output holds already is added
 * to, replaced or moved aside, so that nothing is lost or counted twice. */
#pragma once

#include "base/env/file_lock.h"
#include "job/output/append.h"
#include "job/output/journal.h"

typedef struct {
    const char *path;
    pc_path aside;  /* where the old file was last moved to */
    pc_path target; /* resolved; empty for a stream */
    const pc_format *format;
    pc_lock lock;
    pc_old_output old;

    /* While it is being written: */
    const pc_profile *content;
    pc_profile sum;
    bool moves_old;
    bool is_kept; /* it has all of the new data already */
    pc_new_file file;
} pc_output;

/* It must not be moved. */
typedef struct {
    pc_topology *topology;
    const pc_merge_options *options;
    pc_output *outputs;
    size_t count;
    pc_journal journal; /* of the last output */
    bool appends;       /* as asked, or to finish an interrupted --remove */
    bool is_live;       /* the daemon sets it: each write replaces the one before */
    bool has_probed;    /* the old outputs */
    bool has_added;     /* the last write kept some output's old content */
    bool has_changed;   /* it gave some output data that it lacked */
    size_t published;   /* how many outputs the last write put in place */
    pc_arena arena;
} pc_commit;

/* What is to be written. */
typedef struct {
    const pc_profile *profile;
    bool has_firm_ranks;       /* see pc_decision_is_firm */
    bool is_caught;            /* the inputs are all that some pattern or directory has */
    bool is_repeat;            /* what the outputs cannot hold has been said before */
    pc_removal_items removals; /* under --remove */
} pc_commit_content;

/* Checks and locks the outputs, with `rank` for their %d, and finishes the removals of a killed
 * run. Call it before looking for inputs. Only --append and --remove give `warnings`. Free the
 * commit even if this fails. */
bool pc_commit_open(pc_commit *commit, pc_topology *topology, const pc_merge_options *options,
                    uint32_t rank, pc_warnings *warnings, pc_error *err);
void pc_commit_free(pc_commit *commit);

/* Under --append or --remove: a view of what the most complete of the outputs holds. It names
 * processes only if the other outputs have them too. */
pc_provenance pc_commit_held(const pc_commit *commit);
/* For a run that finds nothing to write: whether it has finished an interrupted one. */
bool pc_commit_finish_earlier(pc_commit *commit, pc_warnings *warnings);
bool pc_commit_write(pc_commit *commit, const pc_commit_content *content, pc_warnings *warnings,
                     pc_error *err);
