#include "merge/tree_index.h"
#include "report/memory/common.h"

#include <inttypes.h>

enum { SCREENFUL = 20 };

typedef struct {
    pc_memory_metrics metrics;
    pc_population population;
    pc_holdings stacks;
    pc_value *inclusive; /* bytes by node */
    size_t shown;
} stack_table;

/* A node's spread is that of its subtree, so it is the stack's own only if nothing lies below. */
static bool spread_of(const pc_draft *draft, const stack_table *t, pc_alloc_stat stack,
                      pc_summary *spread) {
    return t->inclusive[stack.id] == stack.bytes &&
           pc_profile_spread(draft->profile, t->population, t->metrics.bytes, PC_BY_NODE, stack.id,
                             stack.bytes, spread);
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

static void add_row(pc_draft *draft, const stack_table *t, pc_alloc_stat stack, pc_table *table) {
    pc_summary spread;
    bool has_spread = t->population.count > 1 && spread_of(draft, t, stack, &spread);
    pc_table_add_text(table, PC_PLAIN, pc_show_bytes(stack.bytes).text);
    pc_table_add_text(table, PC_DIM, pc_show_share(stack.bytes, t->inclusive[PC_ROOT]).text);
    pc_table_add_text(table, PC_PLAIN, pc_show_count(stack.count).text);
    pc_table_add_text(table, PC_PLAIN, has_spread ? pc_show_bytes(spread.max).text : "");
    if (has_spread)
        pc_buffer_printf(&table->scratch, "%" PRIu32, spread.max_rank);
    pc_table_add_scratch(table, PC_PLAIN);
    pc_table_add(table, PC_PLAIN, thread_of(draft->dictionary, stack.id));
    pc_node node = draft->dictionary->nodes.items[stack.id];
    if (stack.id == PC_ROOT)
        pc_buffer_add_text(&table->scratch, PC_NO_STACK);
    else
        pc_label_frame(&table->scratch, &draft->labels, node.frame);
    pc_table_add_scratch(table, PC_PLAIN);
    pc_draft_stack_cell(draft, table, PC_DIM, stack.id == PC_ROOT ? PC_ROOT : node.parent);
}

static void write_text(pc_draft *draft, const stack_table *t, bool leaks) {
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
    pc_draft_total(draft, t->metrics, leaks);
    if (!t->stacks.len)
        return;
    pc_buffer_add_byte(draft->out, '\n');
    pc_value rest = t->inclusive[PC_ROOT];
    for (size_t i = 0; i < t->shown; i++) {
        add_row(draft, t, t->stacks.items[i], &table);
        rest -= t->stacks.items[i].bytes;
    }
    pc_table_finish(&table, draft->view, draft->out);
    if (t->shown < t->stacks.len)
        pc_render_paragraph(draft->out, draft->view, PC_DIM,
                            "%zu more with %s in all; -n all shows them", t->stacks.len - t->shown,
                            pc_show_bytes(rest).text);
}

static void record_stack(pc_draft *draft, pc_records *records, uint32_t node) {
    if (!records->csv) {
        pc_record_key(records);
        pc_draft_json_path(draft, PC_ROOT, node);
        return;
    }
    const pc_ids *path = pc_draft_path(draft, PC_ROOT, node);
    pc_buffer text = {0};
    for (size_t i = 0; i < path->len; i++) {
        pc_buffer_add_text(&text, i ? ";" : "");
        size_t start = text.len;
        pc_frame_in_full(&text, draft->dictionary, path->items[i]);
        for (size_t at = start; at < text.len; at++)
            text.data[at] = text.data[at] == ';' ? ':' : text.data[at];
    }
    pc_record_text(records, pc_buffer_bytes(&text));
    pc_scratch_free(&text, draft->out);
}

static void write_records(pc_draft *draft, const stack_table *t) {
    pc_records records =
        pc_records_begin(draft->out, draft->view->form,
                         "bytes,allocations,min,max,max_rank,thread,file,line,name,stack");
    for (size_t i = 0; i < t->shown; i++) {
        pc_alloc_stat stack = t->stacks.items[i];
        pc_bytes thread = thread_of(draft->dictionary, stack.id);
        pc_summary spread;
        pc_record_value(&records, stack.bytes, PC_ONE);
        pc_record_value(&records, stack.count, PC_ONE);
        if (spread_of(draft, t, stack, &spread)) {
            pc_record_value(&records, spread.min, PC_ONE);
            pc_record_value(&records, spread.max, PC_ONE);
            pc_record_integer(&records, spread.max_rank);
        } else {
            pc_record_nulls(&records, 3);
        }
        pc_record_name(&records, thread);
        if (stack.id != PC_ROOT)
            pc_record_frame(&records, draft->dictionary,
                            draft->dictionary->nodes.items[stack.id].frame);
        else
            pc_record_nulls(&records, 3);
        record_stack(draft, &records, stack.id);
    }
    pc_records_end(&records);
}

static void write_table(pc_draft *draft, stack_table *t, bool leaks) {
    pc_alloc_stats_sort_by_bytes(&t->stacks);
    t->shown = pc_render_row_limit(draft->view, t->stacks.len, SCREENFUL);
    if (draft->view->form == PC_AS_TEXT) {
        write_text(draft, t, leaks);
    } else if (draft->view->form == PC_AS_CSV) {
        write_records(draft, t);
    } else {
        pc_draft_json_head(draft, t->metrics);
        pc_buffer_add_text(draft->out, ", \"rows\": ");
        write_records(draft, t);
        pc_buffer_add_text(draft->out, "}\n");
    }
}

bool pc_report_memory_table(const pc_profile *profile, const pc_render_options *view,
                            const pc_memory_options *options, pc_buffer *out, pc_error *err) {
    pc_draft draft;
    stack_table t = {0};
    bool ok = pc_draft_open(&draft, profile, view, out, err) &&
              pc_memory_metrics_of(profile, options->leaks, &t.metrics, err);
    t.population = pc_profile_population(profile, t.metrics.bytes);
    t.inclusive = ok ? pc_tree_inclusive(profile, t.metrics.bytes) : NULL;
    if (t.inclusive && pc_memory_stacks(profile, t.metrics, &t.stacks))
        write_table(&draft, &t, options->leaks);
    else
        draft.out_of_memory = true;
    free(t.inclusive);
    free(t.stacks.items);
    return pc_draft_close(&draft, ok, err);
}
