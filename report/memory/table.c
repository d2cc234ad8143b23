/* Reports memory as a table with a row for each stack. */
#include "merge/tree_index.h"
#include "report/memory/common.h"

#include <inttypes.h>

enum { SCREENFUL = 20 };

typedef struct {
    pc_memory_metrics metrics;
    pc_population population;
    pc_alloc_stats stacks;
    pc_value *inclusive; /* bytes by node */
    size_t shown;
} stack_table;

/* A node's spread is that of its subtree, so it is the stack's own only if nothing lies below. */
static bool spread_of(const pc_render_context *context, const stack_table *t, pc_alloc_stat stack,
                      pc_spread_summary *spread) {
    return t->inclusive[stack.id] == stack.bytes &&
           pc_profile_spread(context->profile, t->population, t->metrics.bytes, PC_BY_NODE,
                             stack.id, stack.bytes, spread);
}

/* Empty unless threads were kept apart. */
static pc_bytes thread_of(const pc_dictionary *dictionary, uint32_t node) {
    while (node != PC_ROOT && dictionary->nodes.items[node].parent != PC_ROOT)
        node = dictionary->nodes.items[node].parent;
    uint32_t frame = dictionary->nodes.items[node].frame;
    if (node == PC_ROOT || pc_frame_file(dictionary, frame).len ||
        !pc_bytes_starts(pc_frame_name(dictionary, frame), PC_THREAD_PREFIX))
        return pc_bytes_of("");
    pc_bytes name = pc_frame_name(dictionary, frame);
    return pc_bytes_slice(name, strlen(PC_THREAD_PREFIX), name.len);
}

static void add_row(pc_render_context *context, const stack_table *t, pc_alloc_stat stack,
                    pc_table *table) {
    pc_spread_summary spread;
    bool has_spread = t->population.count > 1 && spread_of(context, t, stack, &spread);
    pc_table_add_text(table, PC_PLAIN, pc_show_bytes(stack.bytes).text);
    pc_table_add_text(table, PC_DIM, pc_show_share(stack.bytes, t->inclusive[PC_ROOT]).text);
    pc_table_add_text(table, PC_PLAIN, pc_show_count(stack.count).text);
    pc_table_add_text(table, PC_PLAIN, has_spread ? pc_show_bytes(spread.max).text : "");
    if (has_spread)
        pc_buffer_printf(&table->scratch, "%" PRIu32, spread.max_rank);
    pc_table_add_scratch(table, PC_PLAIN);
    pc_table_add(table, PC_PLAIN, thread_of(context->dictionary, stack.id));
    pc_node node = context->dictionary->nodes.items[stack.id];
    if (stack.id == PC_ROOT)
        pc_buffer_add_text(&table->scratch, PC_NO_STACK);
    else
        pc_label_frame(&table->scratch, &context->labels, node.frame);
    pc_table_add_scratch(table, PC_PLAIN);
    pc_memory_stack_cell(context, table, PC_DIM, stack.id == PC_ROOT ? PC_ROOT : node.parent);
}

static void write_text(pc_render_context *context, const stack_table *t, bool leaks) {
    static const pc_heading headings[] = {
        {"bytes"},
        {"share", PC_NUMBERS, 3},
        {"allocations"},
        {"max", PC_NUMBERS, 1},
        {"on rank", PC_NUMBERS, 1},
        {"thread", PC_NAMES},
        {"allocated by", PC_NAMES},
        {"called from", PC_NAMES, 2},
    };
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_memory_heading(context, t->metrics, leaks);
    if (!t->stacks.len)
        return;
    pc_buffer_add_byte(context->out, '\n');
    pc_value rest = t->inclusive[PC_ROOT];
    for (size_t i = 0; i < t->shown; i++) {
        add_row(context, t, t->stacks.items[i], &table);
        rest -= t->stacks.items[i].bytes;
    }
    pc_table_finish(&table, context->view, context->out);
    if (t->shown < t->stacks.len)
        pc_render_paragraph(context, PC_DIM, "%zu more with %s in all; -n all shows them",
                            t->stacks.len - t->shown, pc_show_bytes(rest).text);
}

/* CSV has the stack in one cell, with semicolons between its frames. */
static void write_folded_stack(pc_render_context *context, uint32_t node) {
    pc_ids path = pc_memory_path(context, PC_ROOT, node);
    pc_buffer *text = &context->scratch;
    for (size_t i = 0; i < path.len; i++) {
        pc_buffer_add_text(text, i ? ";" : "");
        size_t start = text->len;
        pc_frame_in_full(text, context->dictionary, path.items[i]);
        for (size_t at = start; at < text->len; at++)
            text->data[at] = text->data[at] == ';' ? ':' : text->data[at];
    }
    pc_put_text(context, "stack", pc_buffer_bytes(text));
    text->len = 0;
    free(path.items);
}

static void write_row(pc_render_context *context, const stack_table *t, pc_alloc_stat stack) {
    pc_spread_summary spread;
    pc_row_begin(context);
    pc_put_value(context, "bytes", stack.bytes);
    pc_put_value(context, "allocations", stack.count);
    if (spread_of(context, t, stack, &spread)) {
        pc_put_value(context, "min", spread.min);
        pc_put_value(context, "max", spread.max);
        pc_put_integer(context, "max_rank", spread.max_rank);
    } else {
        pc_put_nulls(context, "min,max,max_rank");
    }
    pc_put_name(context, "thread", thread_of(context->dictionary, stack.id));
    if (stack.id != PC_ROOT)
        pc_put_frame(context, context->dictionary->nodes.items[stack.id].frame);
    else
        pc_put_nulls(context, PC_FRAME_COLUMNS);
    if (context->view->form == PC_AS_CSV)
        write_folded_stack(context, stack.id);
    else
        pc_put_stack(context, "stack", PC_ROOT, stack.id);
    pc_row_end(context);
}

static void write_table(pc_render_context *context, stack_table *t, bool leaks) {
    pc_alloc_stats_sort(&t->stacks, false);
    t->shown = pc_render_row_limit(context->view, t->stacks.len, SCREENFUL);
    if (context->view->form == PC_AS_TEXT) {
        write_text(context, t, leaks);
        return;
    }
    if (context->view->form == PC_AS_JSON)
        pc_memory_json_head(context, t->metrics);
    pc_rows_begin(context, "rows",
                  "bytes,allocations,min,max,max_rank,thread," PC_FRAME_COLUMNS ",stack");
    for (size_t i = 0; i < t->shown; i++)
        write_row(context, t, t->stacks.items[i]);
    pc_rows_end(context);
    pc_render_end(context);
}

bool pc_report_memory_table(pc_render_context *context, bool leaks, pc_error *err) {
    const pc_profile *profile = context->profile;
    stack_table t = {0};
    if (!pc_memory_metrics_of(profile, leaks, &t.metrics, err))
        return false;
    t.population = pc_profile_population(profile, t.metrics.bytes);
    t.inclusive = pc_tree_inclusive(profile, t.metrics.bytes);
    bool ok = t.inclusive && pc_memory_stacks(profile, t.metrics, &t.stacks)
                  ? pc_render_context_init(context, profile, t.metrics.bytes, err)
                  : pc_fail_nomem(err);
    if (ok)
        write_table(context, &t, leaks);
    free(t.inclusive);
    free(t.stacks.items);
    return ok;
}
