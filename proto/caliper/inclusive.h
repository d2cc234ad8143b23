/* Turns inclusive values, which are all that many Spot profiles have, into self values. */
#pragma once

#include "merge/builder.h"

typedef struct {
    uint32_t rank; /* or PC_NONE */
    uint32_t metric, node;
    uint32_t unused;
} pc_cali_cell;

typedef struct {
    pc_value inclusive, self;
} pc_cali_sums;

/* A zeroed table is empty. The functions are false if memory ran out. */
typedef struct {
    PC_KEYS(pc_cali_cell) cells;
    PC_VECTOR(pc_cali_sums) sums; /* by cell */
} pc_cali_inclusive;

void pc_cali_inclusive_free(pc_cali_inclusive *table);
bool pc_cali_inclusive_add(pc_cali_inclusive *table, pc_cali_cell cell, pc_value value);
/* Sets each `self`. It may add cells that have no value. */
bool pc_cali_inclusive_subtract(pc_cali_inclusive *table, const pc_dictionary *dictionary);
