/* Holds one rank's measurements in time order, such as its memory. merge/annotations.h lists the
 * series.
 */
#pragma once

#include "base/vector.h"
#include "merge/fixed_point.h"

typedef struct {
    pc_value value;
    int64_t at;
    uint32_t node;
    uint32_t count; /* how many measurements the point stands for; it is the highest of them */
} pc_point;

typedef struct {
    uint32_t name; /* a string */
    PC_VECTOR(pc_point) points;
} pc_series;

typedef PC_VECTOR(pc_series) pc_series_list;

/* How many points a series has at most, unless a report asks for all of them. */
enum { PC_SERIES_POINTS = 512 };

void pc_series_list_free(pc_series_list *list);
/* The series called `name`, added if new; NULL if memory ran out. Valid until the next call. */
pc_series *pc_series_named(pc_series_list *list, uint32_t name);
/* Appends a measurement. Beyond `limit` points (even, or 0 for none) neighbours are joined in
 * pairs, keeping the higher, so peaks survive. False if memory ran out. */
bool pc_series_append(pc_series *series, int64_t at, pc_value value, uint32_t node, size_t limit);
