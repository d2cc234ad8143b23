/* Finds the stack that holds most of a rank's memory at each moment. A rise of the series is booked
 * to the stack that was recorded with it, and a fall takes back the latest rises. */
#pragma once

#include "analysis/memory/resample.h"

typedef struct {
    uint32_t stack; /* PC_ROOT if none is known */
    pc_value held;
} pc_holder;

/* Fills a holder for the highest point of each bin. False if memory ran out. */
bool pc_holders_find(const pc_series *series, const pc_bin *bins, size_t count, pc_holder *holders);
