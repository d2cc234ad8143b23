/* Records a run's totals over time. When the history is full, every other point is dropped. */
#pragma once

#include "daemon/runs/snapshot.h"

enum { PC_HISTORY_POINTS = 512 };

typedef struct {
    double time;
    uint64_t epoch;
    pc_totals totals;
} pc_history_point;

/* A zeroed history is empty. Its last point is always the newest. */
typedef struct {
    PC_VECTOR(pc_history_point) points;
    uint64_t seen;
    unsigned halvings;
} pc_history;

/* Without memory the point is left out. */
void pc_history_add(pc_history *history, pc_history_point point);
void pc_history_free(pc_history *history);
