/* The table of functions, what a row of it opens, and the table that compares two runs. */
#include "analysis/diff/diff.h"
#include "report/web/json_helpers.h"

#include <inttypes.h>

enum { USUAL_ROWS = 20000, RELATIVES = 200, MOST_CELLS = 300000 };

bool pc_reply_functions(pc_reply *reply, pc_error *err) {
    const pc_function_index *function_index =
        pc_analysis_cache_functions(reply->cache, reply->view.metric, false, err);
    const pc_function_table *all = function_index ? &function_index->functions : NULL;
    if (!all || !pc_reply_begin(reply, all->profile, all->metric, err))
        return false;
    size_t found = 0;
    pc_buffer_add_text(reply->out, ",\"functions\":[");
    for (size_t i = 0; i < all->rows.len; i++) {
        if (!pc_reply_finds(reply, all->rows.items[i].frame) ||
            found++ >= pc_reply_limit(reply, USUAL_ROWS))
            continue;
        pc_reply_item(reply, found - 1);
        pc_reply_function_row(reply, all->rows.items[i]);
    }
    pc_buffer_printf(reply->out, "],\"found\":%zu}\n", found);
    return true;
}

/* One rank's self value of one of the functions that are asked about. */
typedef struct {
    uint32_t subject, row;
    pc_value value;
} cell;

typedef PC_VECTOR(cell) cell_list;

static int compare_cells(const void *left, const void *right) {
    const cell *a = left;
    const cell *b = right;
    return a->subject != b->subject ? PC_ORDER(a->subject, b->subject) : PC_ORDER(a->row, b->row);
}

/* The subjects are the frames that have been mentioned so far. Writes the ranks. */
static bool gather_cells(pc_reply *reply, cell_list *cells) {
    const pc_profile *profile = reply->profile;
    size_t most = PC_MAX(MOST_CELLS / PC_MAX(reply->population.count, 1), 1);
    bool is_complete = true;
    uint32_t rows = 0;
    pc_buffer_add_text(reply->out, ",\"rank_numbers\":[");
    for (size_t i = 0; reply->population.count > 1 && i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        if (!pc_population_has(profile, reply->population, row))
            continue;
        size_t taken = 0;
        for (size_t at = 0; at < row->largest.len; at++) {
            pc_cell own = row->largest.items[at];
            const uint32_t *subject = PC_FIND(&reply->frames, uint32_t, own.id);
            if (own.metric == reply->context.metric && subject && taken++ < most &&
                !PC_PUSH(*cells, (cell){*subject, rows, own.value}))
                return false;
        }
        is_complete &= row->complete && taken <= most;
        pc_reply_item(reply, rows++);
        pc_reply_number(reply, row->number);
    }
    pc_buffer_add_byte(reply->out, ']');
    pc_reply_flag(reply, "complete", is_complete);
    PC_SORT(*cells, compare_cells);
    return true;
}

static bool add_relatives(pc_reply *reply, pc_callers_callees *relatives, uint32_t frame,
                          pc_error *err) {
    if (!pc_callers_callees_find(relatives, frame, err))
        return false;
    pc_callers_callees_sort(relatives);
    const char *key = relatives->relation == PC_CALLERS ? "callers" : "callees";
    pc_buffer_printf(reply->out, ",\"all_%s\":%zu,\"%s\":[", key, relatives->found.len, key);
    for (size_t i = 0; i < PC_MIN(relatives->found.len, RELATIVES); i++) {
        pc_function relative = relatives->found.items[i];
        pc_reply_item(reply, i);
        pc_buffer_add_text(reply->out, "{\"frame\":");
        pc_reply_number(reply, pc_reply_mention(reply, relative.frame));
        pc_reply_member(reply, "calls", (double)relative.stat->calls);
        if (pc_function_table_have_timed_edges(relatives->functions))
            pc_reply_value(reply, "cumulative", relative.stat->cumulative);
        pc_buffer_add_byte(reply->out, '}');
    }
    pc_buffer_add_byte(reply->out, ']');
    return true;
}

static void add_lines(pc_reply *reply, const pc_function_index *function_index, uint32_t frame) {
    size_t count;
    uint32_t function = function_index->lines_frame[frame];
    const pc_line *lines = pc_line_table_of(&function_index->lines, function, &count);
    int64_t scale =
        pc_metric_scale(&reply->profile->dictionary, function_index->lines.functions.metric);
    if (count)
        pc_reply_member(reply, "line_total",
                        pc_value_to_double(function_index->lines_total[function], scale));
    pc_buffer_add_text(reply->out, ",\"lines\":[");
    for (size_t i = 0; i < count; i++) {
        pc_reply_item(reply, i);
        if (lines[i].is_jitcode)
            pc_buffer_printf(reply->out, "{\"address\":\"0x%" PRIx64 "\"",
                             (uint64_t)lines[i].number);
        else
            pc_buffer_printf(reply->out, "{\"line\":%" PRId64, lines[i].number);
        pc_reply_member(reply, "value",
                        pc_value_to_double(lines[i].value, lines[i].is_jitcode ? PC_ONE : scale));
        pc_buffer_add_byte(reply->out, '}');
    }
    pc_buffer_add_byte(reply->out, ']');
}

static bool add_subjects(pc_reply *reply, pc_function_index *function_index, const cell_list *cells,
                         pc_error *err) {
    size_t next = 0;
    pc_buffer_add_text(reply->out, ",\"details\":[");
    for (size_t subject = 0, count = reply->frames.len; subject < count; subject++) {
        uint32_t frame = reply->frames.ids[subject];
        pc_reply_item(reply, subject);
        pc_buffer_add_text(reply->out, "{\"by_rank\":[");
        for (size_t first = next; next < cells->len && cells->items[next].subject == subject;
             next++) {
            pc_buffer_add_text(reply->out, next > first ? ",[" : "[");
            pc_reply_number(reply, cells->items[next].row);
            pc_buffer_add_byte(reply->out, ',');
            pc_reply_number(reply,
                            pc_value_to_double(cells->items[next].value, reply->context.scale));
            pc_buffer_add_byte(reply->out, ']');
        }
        pc_buffer_add_byte(reply->out, ']');
        if (!add_relatives(reply, &function_index->relatives[PC_CALLERS], frame, err) ||
            !add_relatives(reply, &function_index->relatives[PC_CALLEES], frame, err))
            return false;
        add_lines(reply, function_index, frame);
        pc_buffer_add_byte(reply->out, '}');
    }
    pc_buffer_add_text(reply->out, "],\"functions\":[");
    for (size_t i = 0; i < reply->frames.len; i++) {
        static const pc_stat nothing;
        uint32_t frame = reply->frames.ids[i];
        const pc_stat *stat = PC_FIND(function_index->functions.graph.functions, pc_stat, frame);
        pc_reply_item(reply, i);
        pc_reply_function_row(reply, (pc_function){frame, stat ? stat : &nothing});
    }
    pc_buffer_printf(reply->out, "],\"found\":%zu}\n", function_index->functions.rows.len);
    return true;
}

/* Of the function with the question's id, or else of the heaviest ones. */
bool pc_reply_function(pc_reply *reply, pc_error *err) {
    const char *id = reply->question->id;
    pc_function_index *function_index =
        pc_analysis_cache_functions(reply->cache, reply->view.metric, true, err);
    const pc_function_table *all = function_index ? &function_index->functions : NULL;
    if (!all || !pc_reply_begin(reply, all->profile, all->metric, err))
        return false;
    const pc_dictionary *dictionary = &all->profile->dictionary;
    uint64_t key = pc_reply_asked_key(reply);
    size_t most = id ? 1 : pc_reply_limit(reply, USUAL_ROWS);
    for (size_t i = 0; i < all->rows.len && reply->frames.len < most; i++)
        if (!id || pc_frame_key(dictionary, all->rows.items[i].frame) == key)
            pc_reply_mention(reply, all->rows.items[i].frame);
    if (function_index->lines.list.len)
        pc_reply_text(reply, "line_unit",
                      pc_metric_unit(dictionary, function_index->lines.functions.metric));
    cell_list cells = {0};
    bool ok = (gather_cells(reply, &cells) || pc_fail_nomem(err)) &&
              add_subjects(reply, function_index, &cells, err);
    free(cells.items);
    return ok;
}

static void add_changes(pc_reply *reply, const pc_diff *diff) {
    pc_reply_flag(reply, "per_rank", diff->per_rank);
    pc_reply_value(reply, "before", diff->totals[PC_BEFORE]);
    pc_reply_value(reply, "after", diff->totals[PC_AFTER]);
    pc_buffer_add_text(reply->out, ",\"functions\":[");
    for (size_t i = 0; i < PC_MIN(diff->rows.len, pc_reply_limit(reply, USUAL_ROWS)); i++) {
        const pc_diff_row *row = &diff->rows.items[i];
        pc_reply_item(reply, i);
        pc_reply_frame(reply, row->frame);
        pc_reply_value(reply, "before", row->of[PC_BEFORE].self);
        pc_reply_value(reply, "after", row->of[PC_AFTER].self);
        pc_reply_value(reply, "change", pc_diff_change(row));
        pc_buffer_add_byte(reply->out, '}');
    }
    pc_buffer_printf(reply->out, "],\"found\":%zu}\n", diff->rows.len);
}

bool pc_reply_diff(pc_reply *reply, pc_error *err) {
    if (!reply->question->base)
        return pc_fail(err, PC_ERR_USAGE, "give base=RUN, the run to compare with");
    const pc_profile *before = pc_analysis_cache_profile(reply->question->base, false, err);
    pc_diff diff = {0};
    bool ok = before && pc_diff_init(&diff, before, reply->profile, reply->view.metric, err) &&
              pc_reply_begin(reply, diff.profiles[PC_AFTER], diff.metrics[PC_AFTER], err);
    pc_labels_free(&reply->context.labels); /* the frames are those of both runs */
    ok = ok && pc_labels_init(&reply->context.labels, &diff.dictionary, err);
    if (ok)
        add_changes(reply, &diff);
    pc_diff_free(&diff);
    return ok;
}
