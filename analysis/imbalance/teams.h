/* Compares the threads, or the worker processes, that share one piece of work within a rank. */
#pragma once

#include "analysis/imbalance/own_code.h"
#include "analysis/imbalance/time_grid.h"
#include "base/rankset.h"
#include "merge/rank_record.h"

typedef struct {
    uint32_t node;
    double work, elapsed;
} pc_path_time;

/* What one unit of a rank measured. */
typedef struct {
    const pc_unit *unit;
    double work, ready, elapsed;
    double idle; /* the part of `elapsed` that a writer set aside, and which is in no interval */
    PC_VECTOR(pc_path_time) paths; /* a node may come more than once */
    const double *elapsed_by_interval;
} pc_unit_times;

typedef struct {
    const pc_unit *unit; /* of a worker process, its first */
    double work;
    uint32_t frame; /* in which it works most, or PC_NONE */
} pc_team_member;

typedef struct {
    PC_VECTOR(pc_team_member) members; /* in the order of their ids; none if there is no team */
    size_t busiest;
    bool is_uneven;
    double excess, typical; /* of the members' work */
    uint32_t frame;         /* in which the busiest member exceeds the others most */
} pc_team;

/* One rank's units, and what is needed to judge them. */
typedef struct {
    const pc_dictionary *dictionary;
    const pc_call_site *sites;
    const pc_job_axis *axis;
    uint32_t metric;
    double sample_weight;
    const pc_unit_times *units;
    size_t count;
} pc_rank_units;

/* Replaces `team` by that of the rank's busiest worker process, or else of its busiest thread.
 * False if memory ran out. */
bool pc_team_find(pc_team *team, const pc_rank_units *rank, bool of_workers);

/* The teams of one kind in all ranks. */
typedef struct {
    pc_team worst;   /* the most uneven, or else the first */
    size_t worst_at; /* the place of its rank */
    pc_rankset uneven;
    bool busiest_varies; /* it is not the same member in all those ranks */
} pc_teams;

/* Counts in the team of the rank at `place`, and may exchange it for another to be reused. */
bool pc_teams_add(pc_teams *teams, pc_team *team, size_t place, uint32_t rank);
void pc_teams_free(pc_teams *teams);
