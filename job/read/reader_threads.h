/* The reader threads of one process. They take groups of files from one queue, and then combine
 * their results in pairs. */
#pragma once

#include "job/input/input_file.h"
#include "job/options.h"
#include "job/read/progress.h"
#include "mpi/topology.h"

typedef struct {
    pc_input_files sources; /* this process's, borrowed */
    pc_progress *progress;
    void *members; /* an array with the state of each thread; the result ends up in the first */
    size_t member_size, member_count;
    bool (*take)(void *member, const pc_input_file *group, size_t count, pc_error *err);
    bool (*combine)(void *member, void *other, pc_error *err); /* or NULL, to keep them apart */
} pc_reader_threads;

/* How many threads it pays to use for `sources`; at least 1. */
size_t pc_reader_threads_size(const pc_topology *topology, const pc_merge_options *options,
                              const pc_input_files *sources);
bool pc_reader_threads_run(const pc_reader_threads *readers, pc_error *err);
