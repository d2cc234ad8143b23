#include "analysis/imbalance/time_grid.h"

#include <math.h>

bool pc_time_split_find_waiting(pc_time_split *cells, size_t ranks, size_t count,
                                const bool *is_held) {
    double *longest = PC_NEW_ARRAY(double, count);
    if (!longest)
        return false;
    for (size_t rank = 0; rank < ranks; rank++) {
        for (size_t i = 0; i < count; i++) {
            const pc_time_split *cell = &cells[rank * count + i];
            double busy = pc_time_split_busy(cell) + (is_held[rank] ? cell->blocked : 0);
            longest[i] = fmax(longest[i], busy);
        }
    }
    for (size_t rank = 0; rank < ranks; rank++) {
        for (size_t i = 0; !is_held[rank] && i < count; i++) {
            pc_time_split *cell = &cells[rank * count + i];
            double gap = longest[i] - pc_time_split_busy(cell) - cell->waiting;
            double moved = fmin(fmax(gap, 0), cell->blocked);
            cell->blocked -= moved;
            cell->waiting += moved;
            cell->inferred += moved;
        }
    }
    free(longest);
    return true;
}
