/* One process's work while the daemon watches files: list, plan, read what changed, and add up.
 *
 * It calls no MPI and may run on any thread. What comes in and goes out is packed, for the caller
 * to carry along the topology's tree. */
#pragma once

#include "daemon/live/file_poller.h"
#include "daemon/live/file_registry.h"
#include "job/input/probe_cache.h"

/* What lasts from one cycle to the next. Its owner sets the topology, the options and the commit.
 */
typedef struct {
    const pc_topology *topology;
    const pc_merge_options *options; /* with its list files expanded */
    const pc_commit *commit;         /* on rank 0 */

    uint64_t generation;
    pc_partial_sums *sums;
    pc_file_poller poller;
    pc_file_registry registry;
    pc_probe_cache probes;
    pc_buffer known;       /* the directories that rank 0 lists */
    uint64_t listing_hash; /* of the names that this node last saw */
    uint64_t changes_hash; /* of the times of their directories */
    pc_error loss;         /* of a plan or subtotal, which nobody sends again in this generation */
} pc_watcher;

/* An empty buffer means that there is nothing new. */
typedef struct {
    /* In. */
    uint64_t generation; /* in a new one, all is forgotten */
    bool lists, scans, is_thorough, may_plan;
    bool probes_all;    /* even if no directory has changed */
    bool has_unplanned; /* some process has found a dump with another origin than was planned */
    pc_buffer known, plan;
    pc_buffer listings;                   /* of other nodes, one after the other; on rank 0 */
    pc_buffer subtotals[PC_CHILDREN_MAX]; /* .pcprof bodies, by child */
    /* If this is not 0, the cycle only makes a sum with these PC_KEEP_ flags too, from scratch. The
     * subtotals are then such sums, and are not kept. */
    unsigned detail;
    _Atomic bool is_cancelled; /* ends such a cycle early; it may be set while the cycle runs */

    /* Out. A cycle that finds new files ends there, so that the others hear of them at once. */
    pc_buffer new_known, new_plan; /* on rank 0 */
    pc_buffer new_listing;         /* on other nodes' leaders */
    bool is_finished, has_sum;
    pc_profile sum; /* sorted */
} pc_poll_cycle;

void pc_watcher_free(pc_watcher *watcher);
void pc_poll_cycle_free(pc_poll_cycle *cycle);
bool pc_poll_cycle_run(pc_watcher *watcher, pc_poll_cycle *cycle, pc_error *err);

/* Refuses inputs that cannot be watched, and outputs that would replace a dump. */
bool pc_watcher_check(const pc_watcher *watcher, pc_error *err);
