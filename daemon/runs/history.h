/* A run's totals over time, in bounded memory: when it is full, every other point goes. */
#pragma once

#include "daemon/runs/snapshot.h"

enum { PC_HISTORY_POINTS = 512 };

typedef struct {
    double time;
    uint64_t epoch;
    pc_totals totals;
} pc_moment;

/* A zeroed history is empty. Its last point is always the newest. */
typedef struct {
    PC_VECTOR(pc_moment) points;
    uint64_t seen;
    unsigned halvings;
} pc_history;

/* Without memory the point is left out. */
void pc_history_add(pc_history *history, pc_moment moment);
void pc_history_free(pc_history *history);
