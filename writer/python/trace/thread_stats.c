#include "writer/python/trace/thread_stats.h"

#include "writer/common/tsc_clock.h"
#include "writer/python/trace/snapshot_lock.h"

static pc_tsc_clock stopwatch; /* under the GIL */

/* Room for one more call, with a new row and a new edge. The caller holds the layout. */
static bool reserve(pc_thread_stats *lane) {
    enum { FIRST_ROOM = 32 };
    return PC_RESERVE(lane->stack, PC_MAX(lane->stack.len + 1, FIRST_ROOM)) &&
           PC_RESERVE(lane->cells, PC_MAX(lane->cells.len + 2, FIRST_ROOM));
}

static inline bool has_room(const pc_thread_stats *lane) {
    return lane->stack.len < lane->stack.cap && lane->cells.len + 2 <= lane->cells.cap;
}

static uint32_t add_cell(pc_thread_stats *lane, pc_cell_key key, uint32_t row) {
    uint32_t id = PC_INTERN(lane->keys, &key);
    if (id != lane->cells.len)
        return id;
    lane->cells.items[id] =
        (pc_thread_stats_cell){key.caller, key.callee, .row = key.caller ? row : id};
    pc_snapshot_lock_lock_counts();
    lane->cells.len++;
    pc_snapshot_lock_unlock_counts();
    return id;
}

/* The cell of `key`, made together with its row if it is new. There is room for both. */
static uint32_t make_cell(pc_thread_stats *lane, pc_cell_key key) {
    uint32_t row = add_cell(lane, (pc_cell_key){NULL, key.callee}, PC_NONE);
    return row != PC_NONE && key.caller ? add_cell(lane, key, row) : row;
}

static inline uint32_t find_cell(const pc_thread_stats *lane, pc_cell_key key) {
    const pc_hash_index *index = &lane->keys.index;
    if (!index->buckets)
        return PC_NONE;
    for (size_t at = pc_hash_key(&key, sizeof key);; at++) {
        uint32_t id = index->buckets[at & index->mask].id_plus_one - 1;
        if (id == PC_NONE || (lane->cells.items[id].callee == key.callee &&
                              lane->cells.items[id].caller == key.caller))
            return id;
    }
}

static uint32_t make_room(pc_thread_stats *lane, pc_cell_key key) {
    if (!has_room(lane)) {
        pc_snapshot_lock_lock_layout();
        reserve(lane);
        pc_snapshot_lock_unlock_layout();
    }
    uint32_t id = has_room(lane) ? make_cell(lane, key) : PC_NONE;
    lane->is_incomplete |= id == PC_NONE;
    return id;
}

static inline void open_cell(pc_thread_stats_cell *cell) {
    cell->calls++;
    cell->primitive_calls += cell->depth++ == 0;
}

static inline void close_cell(pc_thread_stats_cell *cell, int64_t elapsed, int64_t self) {
    cell->self += self;
    cell->cumulative += --cell->depth ? 0 : elapsed;
}

/* Returns how long the call took. */
static inline int64_t close_call(pc_thread_stats_cell *cells, const pc_open_call *call,
                                 int64_t in_open_callee, int64_t now) {
    int64_t elapsed = now - call->start;
    int64_t self = elapsed - call->in_callees - in_open_callee;
    close_cell(&cells[call->row], elapsed, self);
    if (call->edge != call->row)
        close_cell(&cells[call->edge], elapsed, self);
    return elapsed;
}

void pc_thread_stats_enter(pc_thread_stats *lane, pc_label label, const void *token) {
    size_t depth = lane->stack.len;
    pc_cell_key key = {depth ? lane->cells.items[lane->stack.items[depth - 1].row].callee : NULL,
                       label};
    uint32_t edge = find_cell(lane, key);
    if ((edge == PC_NONE || depth == lane->stack.cap) && (edge = make_room(lane, key)) == PC_NONE)
        return;
    pc_thread_stats_cell *cells = lane->cells.items;
    uint32_t row = cells[edge].row;
    int64_t now = pc_tsc_clock_read(&stopwatch);
    pc_snapshot_lock_lock_counts();
    open_cell(&cells[row]);
    if (edge != row)
        open_cell(&cells[edge]);
    lane->stack.items[depth] = (pc_open_call){token, edge, row, now, 0};
    atomic_signal_fence(memory_order_release); /* an urgent look sees only whole calls */
    lane->stack.len = depth + 1;
    pc_snapshot_lock_unlock_counts();
}

static inline void unwind(pc_thread_stats *lane, size_t depth) {
    int64_t now = pc_tsc_clock_read(&stopwatch);
    int64_t elapsed = 0;
    pc_snapshot_lock_lock_counts();
    while (lane->stack.len > depth)
        elapsed =
            close_call(lane->cells.items, &lane->stack.items[--lane->stack.len], elapsed, now);
    if (depth)
        lane->stack.items[depth - 1].in_callees += elapsed;
    pc_snapshot_lock_unlock_counts();
}

void pc_thread_stats_leave(pc_thread_stats *lane, const void *token) {
    for (size_t depth = lane->stack.len; depth--;)
        if (lane->stack.items[depth].token == token) {
            unwind(lane, depth);
            return;
        }
}

void pc_thread_stats_close(pc_thread_stats *lane) {
    unwind(lane, 0);
}

void pc_thread_stats_clear(pc_thread_stats *lane) {
    int64_t now = pc_tsc_clock_read(&stopwatch);
    pc_snapshot_lock_lock_counts();
    for (pc_thread_stats_cell *cell = lane->cells.items; cell < lane->cells.items + lane->cells.len;
         cell++)
        cell->calls = cell->primitive_calls = cell->self = cell->cumulative = 0;
    for (size_t i = 0; i < lane->stack.len; i++) {
        lane->stack.items[i].start = now;
        lane->stack.items[i].in_callees = 0;
    }
    lane->is_incomplete = false;
    pc_snapshot_lock_unlock_counts();
}

void pc_thread_stats_add(pc_thread_stats *sum, const pc_thread_stats *more) {
    sum->is_incomplete |= more->is_incomplete;
    for (size_t i = 0; i < more->cells.len; i++) {
        const pc_thread_stats_cell *cell = &more->cells.items[i];
        pc_cell_key key = {cell->caller, cell->callee};
        uint32_t id = reserve(sum) ? make_cell(sum, key) : PC_NONE;
        sum->is_incomplete |= id == PC_NONE;
        if (id == PC_NONE)
            return;
        sum->cells.items[id].calls += cell->calls;
        sum->cells.items[id].primitive_calls += cell->primitive_calls;
        sum->cells.items[id].self += cell->self;
        sum->cells.items[id].cumulative += cell->cumulative;
    }
}

bool pc_thread_stats_copy(const pc_thread_stats *lane, pc_lane_cells *out) {
    /* With room for the cells that a thread may add during an urgent look. */
    size_t count = lane->cells.len;
    if (lane->is_incomplete || !PC_RESERVE(*out, out->len + lane->cells.cap + 1))
        return false;
    pc_thread_stats_cell *copy = out->items + out->len;
    if (count)
        memcpy(copy, lane->cells.items, count * sizeof *copy);
    out->len += count;
    int64_t now = PC_MAX(pc_tsc_clock_exact(), stopwatch.latest);
    int64_t elapsed = 0;
    for (size_t depth = lane->stack.len; depth--;)
        elapsed = close_call(copy, &lane->stack.items[depth], elapsed, now);
    return true;
}

void pc_thread_stats_free(pc_thread_stats *lane) {
    PC_KEYS_FREE(lane->keys);
    free(lane->cells.items);
    free(lane->stack.items);
    *lane = (pc_thread_stats){0};
}
