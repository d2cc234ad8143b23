#include "report/stacks.h"

#include "analysis/calltree/top_stacks.h"
#include "merge/transform/estimate_tree.h"
#include "report/render/context.h"

enum { SCREENFUL = 5 };

static void write_text(const pc_render_context *context, size_t place, pc_value value,
                       const pc_ids *frames) {
    static const pc_heading headings[] = {{"", PC_WORDS, 0}, {"", PC_NAMES, 0}, {"", PC_PATHS, 0}};
    pc_buffer_add_text(context->out, place > 1 ? "\n" : "");
    pc_render_paragraph(context->out, context->view, PC_BOLD, "%s (%s)%s",
                        pc_render_context_figure(context, (double)value).text,
                        pc_figure_percent((double)value, (double)context->total).text,
                        frames->len ? "" : " with no stack");
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    for (size_t i = frames->len; i--;) {
        pc_table_add_text(&table, PC_PLAIN, " ");
        pc_label_cells(&table, &context->labels, frames->items[i], i ? PC_PLAIN : PC_CYAN);
    }
    pc_table_finish(&table, context->view, context->out);
}

static void write_json(const pc_render_context *context, pc_records *records, pc_value value,
                       const pc_ids *frames) {
    pc_record_value(records, value, context->scale);
    pc_record_key(records);
    pc_records inner = pc_records_begin(context->out, PC_AS_JSON, "file,line,name");
    for (size_t i = frames->len; i--;)
        pc_record_frame(&inner, &context->profile->dictionary, frames->items[i]);
    pc_records_end(&inner);
}

static void write_csv(const pc_render_context *context, pc_records *records, size_t place,
                      pc_value value, const pc_ids *frames) {
    for (size_t depth = frames->len ? 1 : 0; depth <= frames->len; depth++) {
        pc_record_integer(records, place);
        pc_record_value(records, value, context->scale);
        pc_record_integer(records, depth);
        if (depth)
            pc_record_frame(records, &context->profile->dictionary,
                            frames->items[frames->len - depth]);
        else
            pc_record_nulls(records, 3);
    }
}

static bool write_all(const pc_render_context *context, const pc_stacks *stacks) {
    pc_form form = context->view->form;
    size_t count = pc_render_row_limit(context->view, stacks->len, SCREENFUL);
    pc_records records = {0};
    pc_ids frames = {0};
    pc_render_context_begin(context, "stacks", true);
    if (form != PC_AS_TEXT)
        records = pc_records_begin(context->out, form,
                                   form == PC_AS_JSON ? "self,frames"
                                                      : "stack,self,depth,file,line,name");
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        pc_value value = stacks->items[i].value;
        ok = pc_stack_frames(&frames, &context->profile->dictionary, stacks->items[i].id);
        if (form == PC_AS_TEXT)
            write_text(context, i + 1, value, &frames);
        else if (form == PC_AS_JSON)
            write_json(context, &records, value, &frames);
        else
            write_csv(context, &records, i + 1, value, &frames);
    }
    if (form != PC_AS_TEXT)
        pc_records_end(&records);
    pc_render_context_rest(context, count, stacks->len, "stack");
    pc_render_context_end(context);
    free(frames.items);
    return ok;
}

bool pc_report_stacks(const pc_profile *profile, const pc_render_options *view, pc_buffer *out,
                      pc_error *err) {
    pc_profile estimate = {0};
    pc_stacks stacks = {0};
    pc_render_context context = {0};
    uint32_t metric;
    profile = pc_profile_as_tree(profile, &estimate, err);
    bool ok = profile && pc_profile_choose_metric(profile, view->metric, &metric, err) &&
              pc_render_context_init(&context, profile, metric, view, out, err) &&
              ((pc_stacks_find(&stacks, profile, metric) && write_all(&context, &stacks)) ||
               pc_fail_nomem(err));
    pc_render_context_free(&context);
    free(stacks.items);
    pc_profile_free(&estimate);
    return ok;
}
