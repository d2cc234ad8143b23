/* Packs and unpacks a request to read files: the options, and the input files of one subtree. */
#pragma once

#include "job/read/reader_threads.h"

/* On rank 0 the options and the sources are borrowed copies; elsewhere they are unpacked, and
 * freed. */
typedef struct {
    const pc_topology *topology;
    pc_merge_options options;
    pc_input_files sources;
    pc_progress progress;
} pc_work_item;

/* For pc_collective: `state` starts with a pc_work_item. */
void pc_work_item_pack(const void *state, const pc_child *child, pc_buffer *out);
void pc_work_item_unpack(pc_work_item *item, const pc_topology *topology, pc_unpacker *request);
void pc_work_item_free_unpacked(pc_work_item *item);

/* The display for rank 0 to show meanwhile, or NULL. */
pc_progress *pc_work_item_progress(pc_work_item *item);
/* Reader threads for this process's files. The caller adds their states and functions. */
pc_reader_threads pc_work_item_readers(pc_work_item *item);
