/* The heaviest whole stacks, one frame a line. */
#include "analysis/calltree/top_stacks.h"
#include "analysis/memory/resample.h"
#include "merge/transform/estimate_tree.h"
#include "report/registry.h"
#include "report/render/fields.h"

enum { SCREENFUL = 5 };

static void write_text(const pc_render_context *context, size_t place, pc_value value,
                       const pc_ids *frames) {
    static const pc_heading headings[] = {{"", PC_WORDS, 0}, {"", PC_NAMES, 0}, {"", PC_PATHS, 0}};
    pc_buffer_add_text(context->out, place > 1 ? "\n" : "");
    pc_render_paragraph(context->out, context->view, PC_BOLD, "%s (%s)%s",
                        pc_render_context_figure(context, (double)value).text,
                        pc_figure_percent((double)value, (double)context->whole).text,
                        frames->len ? "" : " with no stack");
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    for (size_t i = 0; i < frames->len; i++) {
        pc_table_add_text(&table, PC_PLAIN, " ");
        pc_label_cells(&table, &context->labels, frames->items[i],
                       i + 1 < frames->len ? PC_PLAIN : PC_CYAN);
    }
    pc_table_finish(&table, context->view, context->out);
}

static void write_json(pc_render_context *context, pc_value value, const pc_ids *frames) {
    pc_row_begin(context);
    pc_put_value(context, "self", value);
    pc_rows_begin(context, "frames", NULL);
    for (size_t i = 0; i < frames->len; i++) {
        pc_row_begin(context);
        pc_put_frame(context, frames->items[i]);
        pc_row_end(context);
    }
    pc_rows_end(context);
    pc_row_end(context);
}

static void write_csv(pc_render_context *context, size_t place, pc_value value,
                      const pc_ids *frames) {
    for (size_t depth = frames->len ? 1 : 0; depth <= frames->len; depth++) {
        pc_row_begin(context);
        pc_put_integer(context, "stack", place);
        pc_put_value(context, "self", value);
        pc_put_integer(context, "depth", depth);
        if (depth)
            pc_put_frame(context, frames->items[depth - 1]);
        else
            pc_put_nulls(context, PC_FRAME_COLUMNS);
        pc_row_end(context);
    }
}

static bool write_all(pc_render_context *context, const pc_stacks *stacks) {
    pc_form form = context->view->form;
    size_t count = pc_render_row_limit(context->view, stacks->len, SCREENFUL);
    pc_ids frames = {0};
    pc_render_begin(context, true);
    pc_rows_begin(context, "stacks", "stack,self,depth," PC_FRAME_COLUMNS);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        pc_value value = stacks->items[i].value;
        ok = pc_path_between(context->dictionary->nodes.items, PC_ROOT, stacks->items[i].id,
                             &frames);
        if (form == PC_AS_TEXT)
            write_text(context, i + 1, value, &frames);
        else if (form == PC_AS_JSON)
            write_json(context, value, &frames);
        else
            write_csv(context, i + 1, value, &frames);
    }
    pc_rows_end(context);
    pc_render_context_rest(context, count, stacks->len, "stack");
    pc_render_end(context);
    free(frames.items);
    return ok;
}

static bool write_stacks(const pc_profile *profile, const pc_render_options *view, pc_buffer *out,
                         pc_error *err) {
    uint32_t metric;
    if (!pc_profile_choose_metric(profile, view->metric, &metric, err))
        return false;
    pc_stacks stacks = {0};
    pc_render_context context;
    bool ok = pc_render_context_init(&context, profile, metric, view, out, err) &&
              pc_stacks_find(&stacks, profile, metric) && write_all(&context, &stacks);
    pc_render_context_free(&context);
    free(stacks.items);
    return ok || pc_fail_nomem(err);
}

static bool render(const pc_report_request *request, const pc_report_data *data,
                   pc_report_answer *answer, pc_error *err) {
    const pc_profile *profile = data->profile;
    const pc_render_options *view = &request->view;
    pc_profile estimate = {0};
    profile = pc_profile_as_tree(profile, &estimate, err);
    bool ok = profile && write_stacks(profile, view, answer->out, err);
    pc_profile_free(&estimate);
    return ok;
}

const pc_report pc_stacks_report = {
    .name = "stacks",
    .summary = "the heaviest whole stacks",
    .description =
        "Lists the stacks in which most was measured, one frame a line, the outermost first.\n"
        "\n"
        "Example:\n"
        "  profconcat stacks -n 3 'spy.%d.txt'\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT,
    .render = render,
};
