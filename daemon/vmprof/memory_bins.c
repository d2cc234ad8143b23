#include "daemon/vmprof/memory_bins.h"

#include "merge/tree_index.h"

#include <errno.h>
#include <math.h>

#define KIBIBYTE (PC_ONE << 10)
enum { X, MEAN, MAX, TRACE, COLUMNS };
static const char *const keys[COLUMNS] = {"x", "mean", "max", "trace"};

static bool take_bound(const pc_request *request, const char *name, double *bound, pc_error *err) {
    const char *text = pc_request_parameter(request, name);
    char *end = "";
    *bound = text && *text ? strtod(text, &end) : NAN;
    return !*end || pc_fail(err, PC_ERR_USAGE, "%s is not a number", name);
}

bool pc_memory_window_init(pc_memory_window *window, const pc_request *request,
                           const pc_dictionary *dictionary, const pc_series *series,
                           pc_error *err) {
    double x0;
    double x1;
    if (!take_bound(request, "x0", &x0, err) || !take_bound(request, "x1", &x1, err))
        return false;
    window->dictionary = dictionary;
    window->rows = pc_series_rows(series);
    window->window = pc_bin_edges_of(window->rows, x0, x1, PC_VMPROF_BINS);
    return pc_resample(series, dictionary->nodes.items, &window->window, window->bins) ||
           pc_fail_nomem(err);
}

static pc_ids path_of(const pc_memory_window *window, uint32_t ancestor, uint32_t node,
                      pc_buffer *out) {
    pc_ids path = {0};
    if (!pc_path_between(window->dictionary->nodes.items, ancestor, node, &path))
        out->failure = ENOMEM;
    return path;
}

static void pack_path(const pc_memory_window *window, uint32_t ancestor, uint32_t node,
                      pc_buffer *out) {
    pc_ids path = path_of(window, ancestor, node, out);
    pc_pack_array(out, path.len);
    for (size_t i = 0; i < path.len; i++) {
        pc_frame frame = window->dictionary->frames.items[path.items[i]];
        if (frame.file)
            pc_pack_int(out, frame.line);
        else
            pc_pack_uint(out, (uint64_t)frame.line);
    }
    free(path.items);
}

static void pack_cell(const pc_memory_window *window, int column, size_t index, pc_buffer *out) {
    const pc_bin *bin = &window->bins[index];
    if (column == X) {
        pc_pack_uint(out, window->window.edges[index]);
    } else if (column == MEAN) {
        pc_pack_double(out, bin->rows ? pc_bin_mean(bin, KIBIBYTE) : 0);
    } else if (column == MAX) {
        pc_pack_int(out, (int64_t)(bin->max / KIBIBYTE));
    } else {
        pc_pack_array(out, 4);
        pc_pack_uint(out, bin->rows);
        pack_path(window, PC_ROOT, bin->prefix, out);
        pc_pack_uint(out, bin->stack_rows);
        pack_path(window, bin->prefix, bin->stack, out);
    }
}

void pc_memory_window_pack(const pc_memory_window *window, pc_buffer *out) {
    pc_pack_map(out, COLUMNS + 1);
    for (int column = 0; column < COLUMNS; column++) {
        pc_pack_text(out, keys[column]);
        pc_pack_array(out, window->window.bins);
        for (size_t i = 0; i < window->window.bins; i++)
            pack_cell(window, column, i, out);
    }
    pc_pack_text(out, "ntotal");
    pc_pack_uint(out, window->rows);
}

static void put_path(const pc_memory_window *window, uint32_t ancestor, uint32_t node,
                     pc_json_writer *json) {
    pc_ids path = path_of(window, ancestor, node, json->out);
    pc_json_begin_array(json, NULL);
    for (size_t i = 0; i < path.len; i++)
        pc_json_put_integer(json, NULL, path.items[i] + 1);
    pc_json_end_array(json);
    free(path.items);
}

static void put_cell(const pc_memory_window *window, int column, size_t index,
                     pc_json_writer *json) {
    const pc_bin *bin = &window->bins[index];
    if (column == X) {
        pc_json_put_integer(json, NULL, window->window.edges[index]);
    } else if (column != TRACE) {
        pc_value value = column == MAX ? bin->max : bin->sum / PC_MAX(bin->rows, 1);
        pc_json_put_integer(json, NULL, value / KIBIBYTE);
    } else {
        pc_json_begin_array(json, NULL);
        pc_json_put_integer(json, NULL, bin->rows);
        put_path(window, PC_ROOT, bin->prefix, json);
        pc_json_put_integer(json, NULL, bin->stack_rows);
        put_path(window, bin->prefix, bin->stack, json);
        pc_json_end_array(json);
    }
}

void pc_memory_window_json(const pc_memory_window *window, pc_json_writer *json, const char *key) {
    pc_json_begin_object(json, key);
    for (int column = 0; column < COLUMNS; column++) {
        pc_json_begin_array(json, keys[column]);
        for (size_t i = 0; i < window->window.bins; i++)
            put_cell(window, column, i, json);
        pc_json_end_array(json);
    }
    pc_json_end_object(json);
}
