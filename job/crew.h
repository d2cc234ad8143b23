/* The reader threads of one process. They take groups of files from one queue, and then combine
 * their results in pairs. */
#pragma once

#include "job/job.h"
#include "job/progress.h"
#include "job/source.h"
#include "mpi/team.h"

typedef struct {
    pc_sources sources; /* this process's, borrowed */
    pc_progress *progress;
    void *members; /* an array with the state of each thread; the result ends up in the first */
    size_t member_size, member_count;
    bool (*take)(void *member, const pc_source *group, size_t count, pc_error *err);
    bool (*combine)(void *member, void *other, pc_error *err); /* or NULL, to keep them apart */
} pc_crew;

/* How many threads it pays to use for `sources`; at least 1. */
size_t pc_crew_size(const pc_team *team, const pc_job *job, const pc_sources *sources);
bool pc_crew_run(const pc_crew *crew, pc_error *err);
