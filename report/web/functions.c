/* Answers the page with the table of functions, the details of one, and a comparison of runs. */
#include "analysis/functions/callers_callees.h"
#include "analysis/functions/line_spread.h"
#include "merge/store/load.h"
#include "report/diff.h"
#include "report/lines.h"
#include "report/source/listing.h"
#include "report/web/reply.h"

enum { USUAL_ROWS = 20000, RELATIVES = 200, MOST_CELLS = 300000, CELLS_PER_RANK = 64 };

/* Ends the rows and the answer. `found` counts those that were left out too. */
static void end_functions(pc_render_context *context, size_t found) {
    pc_rows_end(context);
    pc_put_integer(context, "found", found);
    pc_render_end(context);
}

bool pc_reply_functions(pc_reply *reply, pc_error *err) {
    const pc_function_index *function_index =
        pc_analysis_cache_functions(reply->data->cache, reply->view.metric, false, err);
    const pc_function_table *all = function_index ? &function_index->functions : NULL;
    if (!all || !pc_reply_begin(reply, all->profile, all->metric, err) ||
        !pc_reply_mark_callees_of_waits(reply, &all->graph, err))
        return false;
    size_t found = 0;
    pc_rows_begin(&reply->context, "functions", NULL);
    for (size_t i = 0; i < all->rows.len; i++)
        if (pc_reply_finds(reply, all->rows.items[i].frame) &&
            found++ < pc_reply_limit(reply, USUAL_ROWS))
            pc_reply_put_function(reply, all->rows.items[i]);
    end_functions(&reply->context, found);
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

/* Adds the rank's `most` largest values among the subjects. Clears `*is_complete` if it has more.
 */
static bool add_cells(pc_reply *reply, uint32_t row, size_t most, cell_list *cells,
                      bool *is_complete) {
    pc_value *values = PC_CELLS(&reply->self, pc_value);
    size_t wanted = 0;
    for (size_t slot = 0; slot < reply->self.len; slot++) {
        if (!PC_FIND(&reply->frames, uint32_t, reply->self.ids[slot]))
            values[slot] = 0;
        wanted += values[slot] != 0;
    }
    *is_complete &= wanted <= most;
    pc_cells largest = {0};
    bool ok = pc_largest_values(&reply->self, most, &largest);
    for (size_t i = 0; ok && i < largest.len; i++) {
        uint32_t subject = *PC_FIND(&reply->frames, uint32_t, largest.items[i].id);
        ok = PC_PUSH(*cells, (cell){subject, row, largest.items[i].value});
    }
    free(largest.items);
    return ok;
}

/* The subjects are the frames that have been mentioned so far. Writes the ranks. */
static bool gather_cells(pc_reply *reply, cell_list *cells, pc_error *err) {
    const pc_profile *profile = reply->profile;
    size_t most = PC_MAX(MOST_CELLS / PC_MAX(reply->population.count, 1), 1);
    most = PC_MIN(most, CELLS_PER_RANK);
    bool is_complete = true;
    uint32_t rows = 0;
    pc_json_begin_array(&reply->context.json, "rank_numbers");
    for (size_t i = 0; reply->population.count > 1 && i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        if (!pc_population_has(profile, reply->population, row))
            continue;
        if (!pc_reply_load_rank(reply, row, err))
            return false;
        if (!add_cells(reply, rows++, most, cells, &is_complete))
            return pc_fail_nomem(err);
        is_complete &= !pc_rank_is_inexact(row);
        pc_json_put_integer(&reply->context.json, NULL, row->number);
    }
    pc_json_end_array(&reply->context.json);
    pc_put_flag(&reply->context, "complete", is_complete);
    PC_SORT(*cells, compare_cells);
    return true;
}

/* What the details of the subjects are read from. */
typedef struct {
    const pc_function_index *index;
    cell_list cells;
    pc_function_table with_edges; /* a view that owns only its graph */
    pc_callers_callees relatives[2];
    pc_line_table own_lines; /* a view of the subjects' lines */
    pc_line_spread line_spread;
    pc_listing listing;
} subjects;

/* In a large tree, one function's edges and lines take far less time than those of all. */
static bool prepare_subjects(pc_reply *reply, subjects *s, pc_error *err) {
    const pc_function_table *all = &s->index->functions;
    bool is_one = reply->frames.len == 1;
    s->with_edges = (pc_function_table){all->profile, all->metric};
    s->own_lines = s->index->lines;
    if (is_one)
        s->own_lines.list.items = (pc_line *)pc_line_table_of(
            &s->index->lines, s->index->lines_frame[reply->frames.ids[0]], &s->own_lines.list.len);
    pc_call_graph *graph = &s->with_edges.graph;
    if (!(is_one ? pc_call_graph_init_around(graph, all->profile, all->metric, reply->frames.ids[0],
                                             err)
                 : pc_call_graph_init(graph, all->profile, all->metric, err)))
        return false;
    for (pc_relation relation = PC_CALLERS; relation <= PC_CALLEES; relation++)
        if (!pc_callers_callees_init(&s->relatives[relation], &s->with_edges, relation, err))
            return false;
    /* Lines of another metric are shown in all, and an offline file would measure them for each. */
    bool wants_spread = s->own_lines.list.len && reply->population.count > 1 &&
                        (is_one || s->own_lines.functions.metric == all->metric);
    return !wants_spread || pc_line_spread_init(&s->line_spread, &s->own_lines, err);
}

static void free_subjects(subjects *s) {
    free(s->cells.items);
    pc_call_graph_free(&s->with_edges.graph);
    pc_callers_callees_free(&s->relatives[PC_CALLERS]);
    pc_callers_callees_free(&s->relatives[PC_CALLEES]);
    pc_line_spread_free(&s->line_spread);
    pc_listing_free(&s->listing);
}

/* An offline file has very many edges, so each is an array: frame, calls and cumulative value. */
static bool add_relatives(pc_reply *reply, pc_callers_callees *relatives, uint32_t frame,
                          pc_error *err) {
    if (!pc_callers_callees_find(relatives, frame, err))
        return false;
    pc_callers_callees_sort(relatives);
    pc_render_context *context = &reply->context;
    bool are_callers = relatives->relation == PC_CALLERS;
    pc_put_integer(context, are_callers ? "all_callers" : "all_callees", relatives->found.len);
    pc_rows_begin(context, are_callers ? "callers" : "callees", NULL);
    for (size_t i = 0; i < PC_MIN(relatives->found.len, RELATIVES); i++) {
        pc_function relative = relatives->found.items[i];
        pc_json_begin_array(&context->json, NULL);
        pc_put_integer(context, NULL, pc_reply_mention(reply, relative.frame));
        if (pc_stat_has_calls(relative.stat))
            pc_put_integer(context, NULL, relative.stat->calls);
        else
            pc_json_put_null(&context->json, NULL);
        if (pc_stat_has_times(relative.stat))
            pc_put_value(context, NULL, relative.stat->cumulative);
        pc_json_end_array(&context->json);
    }
    pc_rows_end(context);
    return true;
}

static void add_line_spread(pc_render_context *context, const subjects *s, const pc_line *line,
                            int64_t scale) {
    pc_spread_summary spread;
    if (!s->line_spread.population.count || line->is_jitcode ||
        !pc_line_spread_of(&s->line_spread, line, &spread))
        return;
    pc_put_scaled(context, "min", &spread.min, scale);
    pc_put_scaled(context, "max", &spread.max, scale);
    pc_put_integer(context, "max_rank", spread.max_rank);
}

static void add_lines(pc_render_context *context, const subjects *s, uint32_t frame) {
    const pc_function_index *function_index = s->index;
    size_t count;
    uint32_t function = function_index->lines_frame[frame];
    const pc_line *lines = pc_line_table_of(&function_index->lines, function, &count);
    int64_t scale = pc_metric_scale(context->dictionary, function_index->lines.functions.metric);
    if (count)
        pc_put_scaled(context, "line_total", &function_index->lines_total[function], scale);
    pc_rows_begin(context, "lines", NULL);
    for (size_t i = 0; i < count; i++) {
        pc_row_begin(context);
        pc_put_line(context, &lines[i], scale);
        add_line_spread(context, s, &lines[i], scale);
        pc_row_end(context);
    }
    pc_rows_end(context);
}

/* The function's text from its "first" line on, if its file may be shown. */
static bool add_source(pc_render_context *context, pc_listing *listing, uint32_t function,
                       pc_error *err) {
    size_t count;
    if (!listing->rules->len || !pc_line_table_of(listing->table, function, &count))
        return true;
    if (!pc_listing_show(listing, function, err))
        return false;
    pc_put_source_file(context, listing);
    pc_json_begin_array(&context->json, "text");
    int64_t first = 0;
    for (size_t i = 0; i < listing->lines.len; i++) {
        const pc_listed_line *line = &listing->lines.items[i];
        if (!line->text)
            continue;
        first = first ? first : line->number;
        pc_json_put_bytes(&context->json, NULL, *line->text);
    }
    pc_json_end_array(&context->json);
    pc_put_integer(context, "first", first);
    return true;
}

static bool add_subjects(pc_reply *reply, subjects *s, pc_error *err) {
    const pc_function_index *function_index = s->index;
    const cell_list *cells = &s->cells;
    pc_render_context *context = &reply->context;
    size_t next = 0;
    pc_rows_begin(context, "details", NULL);
    size_t count = reply->frames.len;
    for (size_t subject = 0; subject < count; subject++) {
        uint32_t frame = reply->frames.ids[subject];
        pc_row_begin(context);
        pc_json_begin_array(&context->json, "by_rank");
        for (; next < cells->len && cells->items[next].subject == subject; next++) {
            pc_json_begin_array(&context->json, NULL);
            pc_json_put_integer(&context->json, NULL, cells->items[next].row);
            pc_json_put_value(&context->json, NULL, cells->items[next].value, context->scale);
            pc_json_end_array(&context->json);
        }
        pc_json_end_array(&context->json);
        if (!add_relatives(reply, &s->relatives[PC_CALLERS], frame, err) ||
            !add_relatives(reply, &s->relatives[PC_CALLEES], frame, err))
            return false;
        add_lines(context, s, frame);
        if (!add_source(context, &s->listing, function_index->lines_frame[frame], err))
            return false;
        pc_row_end(context);
    }
    pc_rows_end(context);
    pc_rows_begin(context, "functions", NULL);
    for (size_t i = 0; i < count; i++)
        pc_reply_put_frame_of(reply, &function_index->functions.graph, reply->frames.ids[i]);
    for (size_t i = count; i < reply->frames.len; i++) { /* mere relatives need only a name */
        pc_row_begin(context);
        pc_put_frame(context, reply->frames.ids[i]);
        pc_row_end(context);
    }
    end_functions(context, function_index->functions.rows.len);
    return true;
}

/* Of the function with the question's id, or else of the heaviest ones. */
bool pc_reply_function(pc_reply *reply, pc_error *err) {
    const char *id = reply->question->id;
    pc_function_index *function_index =
        pc_analysis_cache_functions(reply->data->cache, reply->view.metric, true, err);
    const pc_function_table *all = function_index ? &function_index->functions : NULL;
    if (!all || !pc_reply_begin(reply, all->profile, all->metric, err))
        return false;
    const pc_dictionary *dictionary = &all->profile->dictionary;
    uint64_t key = pc_reply_asked_key(reply);
    if (!id && !pc_reply_mark_callees_of_waits(reply, &all->graph, err))
        return false;
    size_t most = id ? 1 : pc_reply_limit(reply, USUAL_ROWS);
    for (size_t i = 0; i < all->rows.len && reply->frames.len < most; i++)
        if (!id || pc_frame_key(dictionary, all->rows.items[i].frame) == key)
            pc_reply_mention(reply, all->rows.items[i].frame);
    if (function_index->lines.list.len)
        pc_put_text(&reply->context, "line_unit",
                    pc_metric_unit(dictionary, function_index->lines.functions.metric));
    subjects s = {function_index,
                  .listing = pc_listing_of(&function_index->lines, reply->data->sources,
                                           reply->data->written)};
    bool ok = gather_cells(reply, &s.cells, err) &&
              (!reply->frames.len || prepare_subjects(reply, &s, err)) &&
              add_subjects(reply, &s, err);
    free_subjects(&s);
    return ok;
}

static void add_changes(pc_reply *reply, const pc_diff *diff) {
    pc_render_context *context = &reply->context;
    pc_put_flag(context, "per_rank", diff->per_rank);
    pc_put_value(context, "before", diff->totals[PC_BEFORE]);
    pc_put_value(context, "after", diff->totals[PC_AFTER]);
    pc_rows_begin(context, "functions", NULL);
    size_t found = 0;
    for (size_t i = 0; i < diff->rows.len; i++) {
        if (!pc_diff_change(&diff->rows.items[i]) || found++ >= pc_reply_limit(reply, USUAL_ROWS))
            continue;
        pc_row_begin(context);
        pc_put_change(context, &diff->rows.items[i]);
        pc_row_end(context);
    }
    end_functions(context, found);
}

bool pc_reply_diff(pc_reply *reply, pc_error *err) {
    if (!reply->data->base_cache)
        return pc_fail(err, PC_ERR_USAGE, "give base=RUN, the run to compare with");
    const pc_profile *before = pc_analysis_cache_profile(reply->data->base_cache, false, err);
    pc_diff diff = {0};
    bool ok = before && pc_diff_init(&diff, before, reply->profile, reply->view.metric, err);
    if (ok) {
        pc_render_context_set_diff(&reply->context, &diff);
        ok = pc_reply_put_head(reply, err);
    }
    if (ok)
        add_changes(reply, &diff);
    pc_diff_free(&diff);
    return ok;
}
