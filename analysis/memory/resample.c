#include "analysis/memory/resample.h"

#include "base/sparse_array.h"

uint64_t pc_series_rows(const pc_series *series) {
    uint64_t rows = 0;
    for (size_t i = 0; i < series->points.len; i++)
        rows += series->points.items[i].count;
    return rows;
}

pc_bin_edges pc_bin_edges_of(uint64_t rows, double x0, double x1, size_t most_bins) {
    pc_bin_edges window = {0};
    if (x0 >= (double)rows || x1 <= 0)
        return window;
    uint64_t first = x0 > 0 ? (uint64_t)x0 : 0;
    uint64_t last = x1 < (double)rows ? (uint64_t)x1 : rows;
    if (last <= first)
        return window;
    window.bins = PC_MAX(PC_MIN(last - first - 1, most_bins), 1);
    /* In doubles, as vmprof's viewers do: exact arithmetic gives other edges for some lengths. */
    double step = (double)(last - first) / (double)window.bins;
    for (size_t i = 0; i < window.bins; i++)
        window.edges[i] = (uint64_t)((double)i * step + (double)first);
    window.edges[window.bins] = last;
    return window;
}

/* A walk through a series that has points. It stops at the last. */
typedef struct {
    const pc_point *point, *last;
    uint64_t rows;  /* before the point */
    pc_value since; /* the time of the point before */
} walk;

static walk walk_of(const pc_series *series) {
    return (walk){series->points.items, series->points.items + series->points.len - 1};
}

static void step_on(walk *w) {
    w->rows += w->point->count;
    w->since = w->point++->at;
}

void pc_series_times(const pc_series *series, const uint64_t *rows, size_t count, int64_t *times) {
    walk w = walk_of(series);
    for (size_t i = 0; i < count; i++) {
        while (w.point < w.last && w.rows + w.point->count <= rows[i])
            step_on(&w);
        uint64_t through = w.rows + w.point->count;
        times[i] = w.point->at;
        if (rows[i] + 1 < through)
            times[i] =
                (int64_t)(w.point->at - (w.point->at - w.since) *
                                            (pc_value)(through - rows[i] - 1) / w.point->count);
    }
}

pc_bin_edges pc_bin_edges_at(const pc_series *series, const int64_t *times, size_t bins) {
    pc_bin_edges window = {0};
    walk w = walk_of(series);
    for (size_t i = 0; i <= bins; i++) {
        while (w.point < w.last && w.point->at <= times[i])
            step_on(&w);
        uint64_t rows = w.rows;
        if (w.point->at <= times[i])
            rows += w.point->count;
        else if (times[i] > w.since)
            rows += (uint64_t)((times[i] - w.since) * w.point->count / (w.point->at - w.since));
        window.edges[i] = rows ? rows - 1 : 0;
        window.bins = i;
        if (w.last->at < times[i] || (i && w.last->at == times[i]))
            break;
    }
    return window;
}

static uint32_t common_ancestor(const pc_node *nodes, uint32_t a, uint32_t b) {
    while (a != b) {
        if (a > b)
            a = nodes[a].parent;
        else
            b = nodes[b].parent;
    }
    return a;
}

/* An empty stack counts only as the first row of a bin. `seen` has a count of rows by node. */
static bool add_stack(pc_bin *bin, const pc_node *nodes, uint32_t node, uint64_t rows,
                      pc_sparse_array *seen) {
    bool is_first = !seen->len;
    if (node == PC_ROOT && !is_first)
        return true;
    uint64_t *count = PC_TOUCH(seen, uint64_t, node);
    if (!count)
        return false;
    if (!*count)
        bin->prefix = is_first ? node : common_ancestor(nodes, bin->prefix, node);
    *count += node == PC_ROOT ? 1 : rows;
    return true;
}

static void choose_stack(pc_bin *bin, const pc_sparse_array *seen) {
    for (size_t slot = 0; slot < seen->len; slot++) {
        if (PC_CELLS(seen, uint64_t)[slot] > bin->stack_rows) {
            bin->stack_rows = PC_CELLS(seen, uint64_t)[slot];
            bin->stack = seen->ids[slot];
        }
    }
}

static void add_rows(pc_bin *bin, const pc_point *point, uint64_t rows) {
    if (!bin->rows || point->value > bin->max) {
        bin->max = point->value;
        bin->at = point->at;
    }
    bin->rows += rows;
    bin->sum += point->value * (pc_value)rows;
}

bool pc_resample(const pc_series *series, const pc_node *nodes, const pc_bin_edges *window,
                 pc_bin *bins) {
    pc_sparse_array seen = {0};
    size_t next = 0;
    uint64_t next_row = 0; /* the first that point `next` stands for */
    bool ok = true;
    for (size_t i = 0; ok && i < window->bins; i++) {
        uint64_t from = PC_MIN(pc_bin_edges_first_row(window, i), window->edges[i + 1]);
        uint64_t to = window->edges[i + 1] + 1;
        bins[i] = (pc_bin){0};
        pc_sparse_array_clear(&seen);
        for (; ok && next < series->points.len && next_row < to; next++) {
            const pc_point *point = &series->points.items[next];
            uint64_t end = next_row + point->count;
            if (PC_MIN(end, to) > PC_MAX(next_row, from)) {
                uint64_t rows = PC_MIN(end, to) - PC_MAX(next_row, from);
                add_rows(&bins[i], point, rows);
                ok = !nodes || add_stack(&bins[i], nodes, point->node, rows, &seen);
            }
            if (end >= to)
                break; /* the next bin may have some of it too */
            next_row = end;
        }
        choose_stack(&bins[i], &seen);
    }
    pc_sparse_array_free(&seen);
    return ok;
}
