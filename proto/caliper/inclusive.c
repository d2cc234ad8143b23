#include "proto/caliper/inclusive.h"

void pc_cali_inclusive_free(pc_cali_inclusive *table) {
    PC_KEYS_FREE(table->cells);
    free(table->sums.items);
}

static pc_cali_sums *sums_of(pc_cali_inclusive *table, pc_cali_cell cell) {
    uint32_t id = PC_INTERN(table->cells, &cell);
    return id != PC_NONE && PC_EXTEND(table->sums, table->cells.len) ? &table->sums.items[id]
                                                                     : NULL;
}

bool pc_cali_inclusive_add(pc_cali_inclusive *table, pc_cali_cell cell, pc_value value) {
    pc_cali_sums *sums = sums_of(table, cell);
    if (!sums)
        return false;
    /* The builder refuses a value at the limit. */
    sums->inclusive = PC_MAX(PC_MIN(sums->inclusive + value, PC_VALUE_LIMIT), -PC_VALUE_LIMIT);
    sums->self = sums->inclusive;
    return true;
}

/* A region may have no record of its own, and then the next one outside it has the value. */
static bool take_from_caller(pc_cali_inclusive *table, const pc_dictionary *dictionary, size_t id,
                             size_t recorded) {
    pc_cali_cell cell = table->cells.items[id];
    for (;;) {
        cell.node = dictionary->nodes.items[cell.node].parent;
        if (cell.node == PC_ROOT)
            return true;
        pc_cali_sums *caller = sums_of(table, cell);
        if (!caller)
            return false;
        if ((size_t)(caller - table->sums.items) < recorded) {
            caller->self -= table->sums.items[id].inclusive;
            return true;
        }
    }
}

bool pc_cali_inclusive_subtract(pc_cali_inclusive *table, const pc_dictionary *dictionary) {
    size_t recorded = table->cells.len;
    for (size_t id = 0; id < recorded; id++)
        if (!take_from_caller(table, dictionary, id, recorded))
            return false;
    /* The values are rounded, so those of the callees can add up to a little more. */
    for (size_t id = 0; id < recorded; id++)
        if (table->sums.items[id].inclusive >= 0)
            table->sums.items[id].self = PC_MAX(table->sums.items[id].self, 0);
    return true;
}
