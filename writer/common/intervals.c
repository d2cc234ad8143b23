#include "writer/common/intervals.h"

#include "base/priority_queue.h"

/* The interval that is being filled may be this many times as large as the others, so that a path
 * which gains time slowly is not dropped before it has any. */
enum { OPEN_FACTOR = 8, CELLS_PER_UNIT = 3 };

void pc_intervals_free(pc_intervals *table) {
    for (size_t i = 0; i < table->intervals.len; i++)
        free(table->intervals.items[i].items);
    free(table->intervals.items);
    *table = (pc_intervals){.rules = table->rules};
}

/* Pruning */

/* By unit, and children before their parents. */
static bool precedes(const pc_interval_cell *a, const pc_interval_cell *b) {
    return a->unit != b->unit ? a->unit < b->unit : a->node > b->node;
}

static int compare(const void *a, const void *b) {
    return precedes(b, a) - precedes(a, b);
}

static int64_t weight(const pc_interval_cell *cell) {
    return PC_MAX(cell->times.time, pc_times_wall(cell->times));
}

static void join_equal(pc_interval_cells *cells) {
    PC_SORT(*cells, compare);
    size_t len = 0;
    for (size_t i = 0; i < cells->len; i++) {
        if (len && !precedes(&cells->items[len - 1], &cells->items[i]))
            pc_times_add(&cells->items[len - 1].times, cells->items[i].times);
        else
            cells->items[len++] = cells->items[i];
    }
    cells->len = len;
}

/* Moves each cell that is lighter than `least` to its parent, where light ones may add up to a
 * heavy one. The cells are sorted before and after, and `queue` has room for them. */
static void move_light_cells_up(const pc_interval_rules *rules, pc_interval_cells *cells,
                                pc_interval_cells queue, int64_t least) {
    memcpy(queue.items, cells->items, cells->len * sizeof *cells->items);
    queue.len = cells->len;
    cells->len = 0;
    while (queue.len) {
        pc_interval_cell cell = PC_PRIORITY_TAKE(queue, precedes);
        if (queue.len && !precedes(&cell, &queue.items[0])) {
            pc_times_add(&queue.items[0].times, cell.times);
        } else if (cell.node == 0 || weight(&cell) >= least) {
            cells->items[cells->len++] = cell;
        } else {
            cell.node = rules->parent_of(rules->context, cell.unit, cell.node);
            queue.items[queue.len++] = cell;
            PC_PRIORITY_JOIN(queue, queue.len - 1, precedes);
        }
    }
}

static bool prune(const pc_interval_rules *rules, pc_interval_cells *cells, size_t factor) {
    join_equal(cells);
    size_t limit = rules->path_limit;
    int64_t lightest = INT64_MAX;
    for (size_t i = 0; i < cells->len; i++) {
        if (i == 0 || cells->items[i].unit != cells->items[i - 1].unit)
            limit += CELLS_PER_UNIT;
        lightest = PC_MIN(lightest, weight(&cells->items[i]));
    }
    limit *= factor;
    if (cells->len <= limit)
        return true;
    pc_interval_cells queue = {0};
    if (!PC_RESERVE(queue, cells->len))
        return false;
    for (int64_t least = PC_MAX(lightest, 1); cells->len > limit && least < INT64_MAX / 2;) {
        least *= 2;
        move_light_cells_up(rules, cells, queue, least);
    }
    free(queue.items);
    return true;
}

/* For an interval that is over. */
static bool prune_and_shrink(const pc_interval_rules *rules, pc_interval_cells *cells) {
    if (!prune(rules, cells, 1))
        return false;
    size_t size = cells->len * sizeof *cells->items;
    pc_interval_cell *smaller = size ? realloc(cells->items, size) : NULL;
    if (smaller) {
        cells->items = smaller;
        cells->cap = cells->len;
    }
    return true;
}

bool pc_intervals_prune(pc_intervals *table) {
    bool ok = true;
    for (size_t i = 0; i < table->intervals.len; i++)
        ok &= prune(&table->rules, &table->intervals.items[i], 1);
    return ok;
}

/* Doubling */

static bool append_all(pc_interval_cells *cells, const pc_interval_cells *more) {
    if (!PC_RESERVE(*cells, cells->len + more->len))
        return false;
    for (size_t i = 0; i < more->len; i++)
        cells->items[cells->len++] = more->items[i];
    return true;
}

static bool double_intervals(pc_intervals *table) {
    pc_interval_cells *items = table->intervals.items;
    size_t odd = (size_t)(table->first % 2);
    size_t len = 0;
    bool ok = true;
    for (size_t i = 0; i < table->intervals.len; i++) {
        if ((i + odd) / 2 == len) {
            items[len++] = items[i];
            continue;
        }
        ok &= append_all(&items[len - 1], &items[i]);
        ok &= prune_and_shrink(&table->rules, &items[len - 1]);
        free(items[i].items);
    }
    table->intervals.len = len;
    table->first /= 2;
    table->doublings++;
    return ok;
}

static size_t index_of(const pc_intervals *table, int64_t time) {
    return (size_t)PC_MAX(time / pc_intervals_length(table) - table->first, 0);
}

/* Adding */

static bool add_to_interval(pc_intervals *table, size_t index, pc_interval_cell cell) {
    size_t len = table->intervals.len;
    if (len && index >= len && !prune_and_shrink(&table->rules, &table->intervals.items[len - 1]))
        return false;
    if (!PC_EXTEND(table->intervals, index + 1))
        return false;
    pc_interval_cells *cells = &table->intervals.items[index];
    if (cells->len == cells->cap && cells->len >= table->rules.path_limit) {
        if (!prune(&table->rules, cells, OPEN_FACTOR))
            return false;
        size_t room = cells->len + cells->len / 2; /* so that the next pruning is far off */
        if (!PC_RESERVE(*cells, room))
            return false;
    }
    return PC_PUSH(*cells, cell);
}

bool pc_intervals_add(pc_intervals *table, pc_interval_cell cell, int64_t from, int64_t to) {
    if (!weight(&cell))
        return true;
    to = PC_MAX(to, from + 1);
    if (!table->intervals.len)
        table->first = from / pc_intervals_length(table);
    bool ok = true;
    while (index_of(table, to - 1) >= PC_INTERVALS_MAX)
        ok &= double_intervals(table);
    size_t last = index_of(table, to - 1);
    for (size_t index = index_of(table, from); index < last; index++) {
        int64_t end = pc_intervals_start(table, index + 1);
        pc_interval_cell part = cell;
        part.times = pc_times_take_share(&cell.times, end - from, to - from);
        ok &= add_to_interval(table, index, part);
        from = end;
    }
    return add_to_interval(table, last, cell) && ok;
}

bool pc_intervals_copy(pc_intervals *copy, const pc_intervals *table) {
    pc_intervals_free(copy);
    *copy = *table;
    copy->intervals.items = NULL;
    copy->intervals.len = copy->intervals.cap = 0;
    if (!PC_EXTEND(copy->intervals, table->intervals.len))
        return false;
    for (size_t i = 0; i < table->intervals.len; i++)
        if (!append_all(&copy->intervals.items[i], &table->intervals.items[i]))
            return false;
    return true;
}
