#include "daemon/runs/history.h"

void pc_history_add(pc_history *history, pc_history_point point) {
    /* The last point stays only if it falls on the present stride. */
    if (history->points.len && (history->seen - 1) % (1ULL << history->halvings))
        history->points.len--;
    if (history->points.len == PC_HISTORY_POINTS) {
        history->points.len /= 2;
        for (size_t i = 0; i < history->points.len; i++)
            history->points.items[i] = history->points.items[2 * i];
        history->halvings++;
    }
    history->seen += PC_PUSH(history->points, point);
}

void pc_history_free(pc_history *history) {
    free(history->points.items);
    *history = (pc_history){0};
}
