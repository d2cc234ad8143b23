/* Reports the heaviest whole stacks, one frame a line. */
#include "merge/transform/estimate_tree.h"
#include "merge/tree_index.h"
#include "report/registry.h"
#include "report/render/fields.h"

enum { SCREENFUL = 5 };

static int heaviest_first(const void *left, const void *right) {
    const pc_cell *a = left;
    const pc_cell *b = right;
    return a->value != b->value ? PC_ORDER(b->value, a->value) : PC_ORDER(a->id, b->id);
}

static bool find_stacks(pc_cells *stacks, const pc_profile *profile, uint32_t metric) {
    const pc_sparse_array *tree = pc_values_tree(&profile->values, metric);
    for (size_t slot = 0; slot < tree->len; slot++) {
        pc_cell stack = {PC_CELLS(tree, pc_value)[slot], metric, tree->ids[slot]};
        if (stack.value && !PC_PUSH(*stacks, stack))
            return false;
    }
    PC_SORT(*stacks, heaviest_first);
    return true;
}

static void write_text(const pc_render_context *context, size_t place, pc_value value,
                       const pc_ids *frames) {
    static const pc_heading headings[] = {{"", PC_WORDS, 0}, {"", PC_NAMES, 0}, {"", PC_PATHS, 0}};
    pc_buffer_add_text(context->out, place > 1 ? "\n" : "");
    pc_render_paragraph(context, PC_BOLD, "%s (%s)%s",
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

static bool write_all(pc_render_context *context, const pc_cells *stacks) {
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

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    (void)call;
    pc_profile estimate = {0};
    pc_cells stacks = {0};
    uint32_t metric;
    const pc_profile *tree = pc_profile_as_tree(context->profile, &estimate, err);
    bool ok = tree && pc_profile_choose_metric(tree, context->view->metric, &metric, err) &&
              pc_render_context_init(context, tree, metric, err);
    if (ok && pc_render_row_limit(context->view, PC_ALL_ROWS, SCREENFUL) == PC_ALL_ROWS)
        ok = pc_tree_check_listing(tree, metric, err);
    if (ok && !(find_stacks(&stacks, tree, metric) && write_all(context, &stacks)))
        ok = pc_fail_nomem(err);
    free(stacks.items);
    pc_profile_free(&estimate);
    return ok;
}

const pc_report pc_stacks_report = {
    .name = "stacks",
    .summary = "the heaviest whole stacks",
    .description =
        "Lists the whole stacks with the largest self values, the outermost frame first.\n"
        "\n"
        "Example:\n"
        "  profconcat stacks -n 3 'spy.%d.txt'\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT,
    .render = render,
};
