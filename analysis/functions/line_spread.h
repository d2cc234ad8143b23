/* Spreads the values of a line table over ranks. */
#pragma once

#include "analysis/functions/line_table.h"
#include "merge/population.h"

typedef struct {
    const pc_line_table *lines;
    pc_population population; /* its count is 0 if the profile lacks some rank's own values */
    pc_spreads spreads;       /* by the index of an entry, in the place of a frame */
} pc_line_spread;

/* The profile should have been read with PC_KEEP_RANK_VALUES. `lines` outlives the result, which is
 * to be freed even if this fails. */
bool pc_line_spread_init(pc_line_spread *spread, const pc_line_table *lines, pc_error *err);
void pc_line_spread_free(pc_line_spread *spread);

/* Fills and returns `summary` for an entry of the table, or is NULL if its spread is not known. */
const pc_spread_summary *pc_line_spread_of(const pc_line_spread *spread, const pc_line *entry,
                                           pc_spread_summary *summary);
