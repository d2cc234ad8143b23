#include "writer/python/trace/thread_stats.h"

#include "writer/common/tsc_clock.h"
#include "writer/python/trace/snapshot_lock.h"

static pc_tsc_clock tsc_clock; /* under the GIL */

/* Room for one more call, with a new row and a new edge. The caller holds the layout. */
static bool reserve(pc_thread_stats *stats) {
    enum { FIRST_ROOM = 32 };
    return PC_RESERVE(stats->stack, PC_MAX(stats->stack.len + 1, FIRST_ROOM)) &&
           PC_RESERVE(stats->cells, PC_MAX(stats->cells.len + 2, FIRST_ROOM));
}

static inline bool has_room(const pc_thread_stats *stats) {
    return stats->stack.len < stats->stack.cap && stats->cells.len + 2 <= stats->cells.cap;
}

static uint32_t add_cell(pc_thread_stats *stats, pc_cell_key key, uint32_t row) {
    uint32_t id = PC_INTERN(stats->keys, &key);
    if (id != stats->cells.len)
        return id;
    stats->cells.items[id] =
        (pc_thread_stats_cell){key.caller, key.callee, .row = key.caller ? row : id};
    pc_lock_counts();
    stats->cells.len++;
    pc_unlock_counts();
    return id;
}

/* The cell of `key`, made together with its row if it is new. There is room for both. */
static uint32_t make_cell(pc_thread_stats *stats, pc_cell_key key) {
    uint32_t row = add_cell(stats, (pc_cell_key){NULL, key.callee}, PC_NONE);
    return row != PC_NONE && key.caller ? add_cell(stats, key, row) : row;
}

static inline uint32_t find_cell(const pc_thread_stats *stats, pc_cell_key key) {
    const pc_hash_index *index = &stats->keys.index;
    if (!index->buckets)
        return PC_NONE;
    for (size_t at = pc_hash_key(&key, sizeof key);; at++) {
        uint32_t id = index->buckets[at & index->mask].id_plus_one - 1;
        if (id == PC_NONE || (stats->cells.items[id].callee == key.callee &&
                              stats->cells.items[id].caller == key.caller))
            return id;
    }
}

static uint32_t make_room(pc_thread_stats *stats, pc_cell_key key) {
    if (!has_room(stats)) {
        pc_lock_layout();
        reserve(stats);
        pc_unlock_layout();
    }
    uint32_t id = has_room(stats) ? make_cell(stats, key) : PC_NONE;
    stats->is_incomplete |= id == PC_NONE;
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
static inline int64_t close_call(pc_thread_stats_cell *cells, const pc_traced_call *call,
                                 int64_t in_open_callee, int64_t now) {
    int64_t elapsed = now - call->start;
    int64_t self = elapsed - call->in_callees - in_open_callee;
    close_cell(&cells[call->row], elapsed, self);
    if (call->edge != call->row)
        close_cell(&cells[call->edge], elapsed, self);
    return elapsed;
}

static inline int64_t read_clocks(pc_path_thread *path) {
    int64_t now = pc_tsc_clock_read(&tsc_clock);
    if (!path || !pc_call_paths_clock_is_due(path, now))
        return now;
    /* A busy machine often takes the core away in this very call, so the time is read again. */
    int64_t cpu = pc_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    now = pc_tsc_clock_read(&tsc_clock);
    pc_call_paths_note_clock(path, cpu, now);
    return now;
}

static inline bool is_cell_of(const pc_thread_stats *stats, uint32_t id, pc_cell_key key) {
    return id < stats->cells.len && stats->cells.items[id].callee == key.callee &&
           stats->cells.items[id].caller == key.caller;
}

/* The cell for a call, with room for it on the stack; PC_NONE if memory ran out. */
static inline uint32_t find_edge(pc_thread_stats *stats, pc_function_key callee, uint32_t *hint) {
    size_t depth = stats->stack.len;
    pc_cell_key key = {depth ? stats->cells.items[stats->stack.items[depth - 1].row].callee : NULL,
                       callee};
    if (!is_cell_of(stats, *hint, key))
        *hint = find_cell(stats, key);
    if (*hint == PC_NONE || depth == stats->stack.cap)
        *hint = make_room(stats, key);
    return *hint;
}

void pc_thread_stats_enter(pc_thread_stats *stats, pc_function_key function_key,
                           pc_traced_call_site site) {
    size_t depth = stats->stack.len;
    if (stats->paths && !stats->path && !depth)
        stats->path = pc_call_paths_join(stats->paths);
    pc_path_thread *path = stats->path;
    uint32_t node = path ? pc_call_paths_child(path, function_key) : PC_NONE;
    uint32_t no_hint = PC_NONE;
    uint32_t *hint = node == PC_NONE ? &no_hint : &path->paths->nodes[node].edge;
    uint32_t edge = find_edge(stats, function_key, hint);
    if (edge == PC_NONE)
        return;
    pc_thread_stats_cell *cells = stats->cells.items;
    uint32_t row = cells[edge].row;
    int64_t now = read_clocks(path);
    pc_lock_counts();
    if (path)
        pc_call_paths_enter(path, node, 1, now);
    open_cell(&cells[row]);
    if (edge != row)
        open_cell(&cells[edge]);
    stats->stack.items[depth] = (pc_traced_call){site, edge, row, now, 0};
    atomic_signal_fence(memory_order_release); /* an urgent read sees only whole calls */
    stats->stack.len = depth + 1;
    pc_unlock_counts();
}

static inline void unwind(pc_thread_stats *stats, size_t depth, int64_t now) {
    int64_t elapsed = 0;
    pc_lock_counts();
    while (stats->stack.len > depth) {
        elapsed =
            close_call(stats->cells.items, &stats->stack.items[--stats->stack.len], elapsed, now);
        if (stats->path)
            pc_call_paths_leave(stats->path, now);
    }
    if (depth)
        stats->stack.items[depth - 1].in_callees += elapsed;
    pc_unlock_counts();
}

void pc_thread_stats_leave(pc_thread_stats *stats, const void *token) {
    for (size_t depth = stats->stack.len; depth--;)
        if (stats->stack.items[depth].site.token == token) {
            unwind(stats, depth, read_clocks(stats->path));
            return;
        }
}

void pc_thread_stats_close(pc_thread_stats *stats) {
    unwind(stats, 0, pc_tsc_clock_read(&tsc_clock)); /* perhaps on another thread */
}

static void continue_in(pc_thread_stats *stats, pc_call_paths *paths, int64_t now) {
    stats->paths = paths;
    stats->path = paths && stats->stack.len ? pc_call_paths_join(paths) : NULL;
    for (size_t i = 0; stats->path && i < stats->stack.len; i++) {
        pc_function_key function_key = stats->cells.items[stats->stack.items[i].row].callee;
        uint32_t node = pc_call_paths_child(stats->path, function_key);
        pc_lock_counts();
        pc_call_paths_enter(stats->path, node, 0, now);
        pc_unlock_counts();
    }
}

void pc_thread_stats_clear(pc_thread_stats *stats, pc_call_paths *paths) {
    int64_t now = pc_tsc_clock_read(&tsc_clock);
    continue_in(stats, paths, now);
    pc_lock_counts();
    for (pc_thread_stats_cell *cell = stats->cells.items;
         cell < stats->cells.items + stats->cells.len; cell++)
        cell->calls = cell->primitive_calls = cell->self = cell->cumulative = 0;
    for (size_t i = 0; i < stats->stack.len; i++) {
        stats->stack.items[i].start = now;
        stats->stack.items[i].in_callees = 0;
    }
    stats->is_incomplete = false;
    pc_unlock_counts();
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

int64_t pc_thread_stats_now(void) {
    int64_t now = pc_tsc_clock_exact();
    return PC_MAX(now, tsc_clock.latest);
}

bool pc_thread_stats_copy(const pc_thread_stats *stats, int64_t now, pc_thread_stats_cells *out) {
    /* With room for the cells that a thread may add during an urgent read. */
    size_t count = stats->cells.len;
    if (stats->is_incomplete || !PC_RESERVE(*out, out->len + stats->cells.cap + 1))
        return false;
    pc_thread_stats_cell *copy = out->items + out->len;
    if (count)
        memcpy(copy, stats->cells.items, count * sizeof *copy);
    out->len += count;
    int64_t elapsed = 0;
    for (size_t depth = stats->stack.len; depth--;)
        elapsed = close_call(copy, &stats->stack.items[depth], elapsed, now);
    return true;
}

void pc_thread_stats_free(pc_thread_stats *stats) {
    if (stats->path)
        stats->path->users--;
    PC_KEYS_FREE(stats->keys);
    free(stats->cells.items);
    free(stats->stack.items);
    *stats = (pc_thread_stats){0};
}
