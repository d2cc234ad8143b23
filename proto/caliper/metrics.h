/* Tells from an attribute's name whether its values can be added up, and as which metric. A name
 * starts with the operations that made it, as "sum#inclusive#sum#time.duration" does. */
#pragma once

#include "base/bytes.h"

typedef struct {
    pc_bytes name; /* empty if it is no metric */
    pc_bytes unit;
    bool is_inclusive;
} pc_cali_metric;

/* The result borrows from the arguments. */
pc_cali_metric pc_cali_metric_of(pc_bytes attribute, pc_bytes unit, pc_bytes alias);
