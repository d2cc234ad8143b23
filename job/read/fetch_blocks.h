/* Brings the ranks' blocks up the tree, after job/read/parallel_read.h has brought their summaries.
 *
 * Until then each block stays on the process that read it, so that a report which needs only a few
 * functions of each rank moves only those. */
#pragma once

#include "merge/profile.h"
#include "mpi/topology.h"
#include "proto/io/msgpack.h"

/* The rows that came from one child. Their blocks use that child's ids. */
typedef struct {
    int child;
    uint32_t first, end; /* their arrivals, from 0 */
    pc_id_counts counts;
} pc_child_rows;

/* What one process needs to get the blocks of its subtree. It starts zeroed, and holds no memory.
 */
typedef struct {
    pc_block_source source; /* for the profile's store, on rank 0 */
    pc_topology *topology;
    pc_profile *profile;
    pc_child_rows children[PC_CHILDREN_MAX];
    size_t child_count;
    bool has_blocks; /* some child's subtree has any that are still to be fetched */
} pc_remote_blocks;

void pc_remote_blocks_init(pc_remote_blocks *remote, pc_topology *topology, pc_profile *profile);
/* These go with a summary: the first packs what the parent must know of the profile's blocks, and
 * the second notes that in the child's decoded summary, before it is merged. */
void pc_remote_blocks_pack(const pc_remote_blocks *remote, pc_buffer *out);
bool pc_remote_blocks_absorb(pc_remote_blocks *remote, pc_profile *theirs, pc_unpacker *in,
                             pc_error *err);

/* Rank 0 gets the selected values, or with NULL the whole blocks. */
bool pc_fetch_blocks(pc_remote_blocks *remote, const pc_id_selection *selection, pc_error *err);
void pc_fetch_blocks_follow(pc_remote_blocks *remote, pc_unpacker *request);
