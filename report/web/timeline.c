/* Answers the page with the `timeline` report, in as many rows as a screen can draw. */
#include "report/timeline/timeline.h"
#include "analysis/memory/by_interval.h"
#include "merge/annotations.h"
#include "report/web/reply.h"

#include <errno.h>
#include <math.h>

enum { MOST_BANDS = 128, STEPS = 1000 };

static double load_of(const pc_time_split *cell) {
    return cell->work + cell->blocked + cell->ready;
}

/* Of the ranks from place `first` up to `end`, the one that the others would wait for. */
static size_t busiest(const pc_time_grid *grid, size_t first, size_t end, size_t interval) {
    size_t best = first;
    for (size_t place = first + 1; place < end; place++)
        if (load_of(&pc_time_grid_row(grid, place)[interval]) >
            load_of(&pc_time_grid_row(grid, best)[interval]))
            best = place;
    return best;
}

/* A cell is a rank and then its parts, in thousandths of a full interval. */
static void put_band(const pc_rank_chart *chart, size_t first, size_t end) {
    pc_json_writer *json = &chart->context->json;
    pc_row_begin(chart->context);
    pc_json_put_string(json, "label", pc_rank_chart_label(chart, first, end).text);
    pc_json_begin_array(json, "cells");
    for (size_t i = 0; i < chart->grid->axis.count; i++) {
        size_t place = busiest(chart->grid, first, end, i);
        const pc_time_split *cell = &pc_time_grid_row(chart->grid, place)[i];
        pc_json_begin_array(json, NULL);
        pc_json_put_integer(json, NULL, chart->matrix->ranks[place].row->number);
        for (pc_time_part part = 0; part < PC_PARTS; part++)
            pc_json_put_integer(json, NULL,
                                llround(STEPS * pc_time_part_of(cell, part) / chart->full));
        pc_json_end_array(json);
    }
    pc_json_end_array(json);
    pc_row_end(chart->context);
}

/* For each interval in which it is known: the interval, and the mean and highest of the ranks. */
static void put_resident(pc_render_context *context, const pc_job_axis *axis) {
    pc_interval_memory *memory = pc_memory_by_interval(context->profile, PC_SERIES_RESIDENT, axis);
    if (!memory) {
        context->out->failure = ENOMEM;
        return;
    }
    pc_json_begin_array(&context->json, "resident");
    for (size_t i = 0; i < axis->count; i++) {
        if (!memory[i].ranks)
            continue;
        pc_json_begin_array(&context->json, NULL);
        pc_put_integer(context, NULL, i);
        pc_put_integer(context, NULL, memory[i].sum / PC_ONE / (pc_value)memory[i].ranks);
        pc_put_integer(context, NULL, memory[i].max / PC_ONE);
        pc_json_end_array(&context->json);
    }
    pc_json_end_array(&context->json);
    free(memory);
}

static void put_chart(const pc_rank_chart *chart) {
    pc_render_context *context = chart->context;
    const pc_time_grid *grid = chart->grid;
    size_t each = (grid->ranks + MOST_BANDS - 1) / MOST_BANDS;
    context->json.compact = true;
    pc_render_begin(context, false);
    pc_put_integer(context, "each", each);
    pc_put_double(context, "full", chart->full / (double)context->scale);
    pc_json_begin_array(&context->json, "has");
    for (pc_time_part part = 0; part < PC_PARTS; part++)
        pc_put_bool(context, NULL, chart->has[part]);
    pc_json_end_array(&context->json);
    pc_json_begin_array(&context->json, "edges");
    for (size_t i = 0; i <= grid->axis.count; i++)
        pc_put_seconds(context, NULL, pc_job_axis_seconds(&grid->axis, i));
    pc_json_end_array(&context->json);
    put_resident(context, &grid->axis);
    pc_put_bool(context, "clock", pc_metric_is_clock(context->dictionary, context->metric));
    pc_rows_begin(context, "bands", NULL);
    for (size_t first = 0; first < grid->ranks; first += each)
        put_band(chart, first, PC_MIN(first + each, grid->ranks));
    pc_rows_end(context);
    pc_render_end(context);
}

/* Writes an expression for just the name of the function that has this id. */
static bool write_pattern(const pc_dictionary *dictionary, const char *id, pc_buffer *out,
                          pc_error *err) {
    uint64_t key = strtoull(id, NULL, 16);
    uint32_t frame = 0;
    while (frame < dictionary->frames.len && pc_frame_key(dictionary, frame) != key)
        frame++;
    if (frame == dictionary->frames.len)
        return pc_fail(err, PC_ERR_USAGE, "the run has no such function");
    pc_bytes name = pc_frame_name(dictionary, frame);
    pc_buffer_add_byte(out, '^');
    for (size_t i = 0; i < name.len; i++) {
        pc_buffer_add_text(out, strchr("\\^$.|?*+()[]{}", name.data[i]) ? "\\" : "");
        pc_buffer_add_byte(out, name.data[i]);
    }
    pc_buffer_add_byte(out, '$');
    return pc_buffer_finish(out, err);
}

bool pc_reply_timeline(pc_reply *reply, pc_error *err) {
    const char *id = reply->question->of;
    pc_buffer pattern = {0};
    bool ok = (!id || write_pattern(&reply->profile->dictionary, id, &pattern, err)) &&
              pc_rank_chart_draw(&reply->context, reply->waits,
                                 id ? pc_buffer_text(&pattern) : NULL, put_chart, err);
    pc_buffer_free(&pattern);
    return ok;
}
