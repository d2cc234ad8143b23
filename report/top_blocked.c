#include "report/top_blocked.h"

#include "analysis/functions/blocked_calls.h"
#include "report/render/fields.h"

enum { SHOWN = 5 };
/* A call is listed if it blocks for this share of the total time. */
static const double least_share = 0.02;

static void write_text(pc_render_context *context, const pc_blocked_call *calls, size_t count) {
    static const pc_heading headings[] = {{"blocked", PC_NUMBERS, 0},
                                          {"call", PC_NAMES, 0},
                                          {"made by", PC_NAMES, 0},
                                          {"file", PC_PATHS, 1}};
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    for (size_t i = 0; i < PC_MIN(count, SHOWN); i++) {
        pc_figure_cell(context, &table, (double)calls[i].time);
        if (calls[i].call != calls[i].caller)
            pc_label_name(&table.scratch, context->dictionary, calls[i].call);
        pc_table_add_scratch(&table, PC_PLAIN);
        pc_label_cells(&table, &context->labels, calls[i].caller, PC_CYAN);
    }
    pc_buffer_add_byte(context->out, '\n');
    pc_render_paragraph(context, PC_PLAIN, "Blocked outside MPI, in files, sleeps or locks:");
    pc_table_finish(&table, context->view, context->out);
}

static void write_json(pc_render_context *context, const pc_blocked_call *calls, size_t count) {
    pc_rows_begin(context, "blocked", NULL);
    for (size_t i = 0; i < count; i++) {
        pc_row_begin(context);
        pc_put_frame(context, calls[i].caller);
        pc_put_text(context, "call", pc_frame_name(context->dictionary, calls[i].call));
        pc_put_value(context, "blocked", calls[i].time);
        pc_row_end(context);
    }
    pc_rows_end(context);
}

bool pc_top_write_blocked(pc_render_context *context, pc_error *err) {
    if (context->metric != PC_TIME || context->view->form == PC_AS_CSV)
        return true;
    pc_blocked_calls calls = {0};
    bool ok = pc_blocked_calls_find(&calls, context->profile) || pc_fail_nomem(err);
    size_t count = 0;
    while (count < calls.len &&
           (double)calls.items[count].time >= least_share * (double)context->total)
        count++;
    if (ok && count)
        (context->view->form == PC_AS_TEXT ? write_text : write_json)(context, calls.items, count);
    free(calls.items);
    return ok;
}
