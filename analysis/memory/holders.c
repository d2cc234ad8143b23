#include "analysis/memory/holders.h"

#include "base/sparse_array.h"

typedef struct {
    PC_VECTOR(pc_holder) rises; /* that still stand, the latest last */
    pc_sparse_array held;       /* pc_value by node */
    pc_value level;
    uint32_t stack; /* the last that was recorded: pages are often touched after the allocation */
} holder_search;

static void take_back(holder_search *l, pc_value fall) {
    while (fall > 0 && l->rises.len) {
        pc_holder *last = &l->rises.items[l->rises.len - 1];
        pc_value part = PC_MIN(fall, last->held);
        *PC_TOUCH(&l->held, pc_value, last->stack) -= part;
        last->held -= part;
        fall -= part;
        l->rises.len -= !last->held;
    }
}

static bool add_point(holder_search *l, const pc_point *point) {
    pc_value rise = point->value - l->level;
    l->level = point->value;
    if (point->node != PC_ROOT)
        l->stack = point->node;
    if (rise <= 0) {
        take_back(l, -rise);
        return true;
    }
    pc_value *held = PC_TOUCH(&l->held, pc_value, l->stack);
    if (held)
        *held += rise;
    return held && PC_PUSH(l->rises, (pc_holder){l->stack, rise});
}

static pc_holder largest_holder(const holder_search *l) {
    pc_holder largest = {PC_ROOT, 0};
    for (size_t slot = 0; slot < l->held.len; slot++) {
        pc_holder next = {l->held.ids[slot], PC_CELLS(&l->held, pc_value)[slot]};
        if (next.stack != PC_ROOT && next.held > largest.held)
            largest = next;
    }
    return largest;
}

bool pc_holders_find(const pc_series *series, const pc_bin *bins, size_t count,
                     pc_holder *holders) {
    /* What the first point has was there before any stack was recorded. */
    holder_search l = {.level = series->points.len ? series->points.items[0].value : 0,
                       .stack = PC_ROOT};
    size_t next = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        while (ok && next < series->points.len && series->points.items[next].at <= bins[i].at)
            ok = add_point(&l, &series->points.items[next++]);
        holders[i] = largest_holder(&l);
    }
    free(l.rises.items);
    pc_sparse_array_free(&l.held);
    return ok;
}
