#include "analysis/functions/function_table.h"

#include "base/regex.h"
#include "merge/frame_name.h"
#include "merge/lookup.h"

typedef struct {
    const pc_dictionary *dictionary;
    const pc_selection *selection;
    pc_buffer names[2];
} sorter;

void pc_standard_name(pc_buffer *out, const pc_dictionary *dictionary, uint32_t frame) {
    pc_bytes file = pc_frame_file(dictionary, frame);
    pc_bytes name = pc_frame_name(dictionary, frame);
    int64_t line = dictionary->frames.items[frame].line;
    if (line || !pc_bytes_is(file, "~")) {
        pc_buffer_add_bytes(out, file);
        pc_buffer_add_byte(out, ':');
        pc_value_format(out, line, 1);
        pc_buffer_add_byte(out, '(');
        pc_buffer_add_bytes(out, name);
        pc_buffer_add_byte(out, ')');
    } else if (pc_bytes_starts(name, "<") && pc_bytes_ends(name, ">")) {
        pc_buffer_add_byte(out, '{');
        pc_buffer_add_bytes(out, pc_bytes_slice(name, 1, name.len - 1));
        pc_buffer_add_byte(out, '}');
    } else {
        pc_buffer_add_bytes(out, name);
    }
}

static pc_bytes standard_name(pc_buffer *scratch, const pc_dictionary *dictionary, uint32_t frame) {
    scratch->len = 0;
    pc_standard_name(scratch, dictionary, frame);
    return pc_buffer_bytes(scratch);
}

static int compare_by(sorter *s, pc_sort_key key, const pc_function *a, const pc_function *b) {
    const pc_dictionary *dictionary = s->dictionary;
    switch (key) {
    case PC_BY_SELF:
        return PC_ORDER(b->stat->self, a->stat->self);
    case PC_BY_CUMULATIVE:
        return PC_ORDER(b->stat->cumulative, a->stat->cumulative);
    case PC_BY_CALLS:
        return PC_ORDER(b->stat->calls, a->stat->calls);
    case PC_BY_PRIMITIVE_CALLS:
        return PC_ORDER(b->stat->primitive_calls, a->stat->primitive_calls);
    case PC_BY_FILE:
        return pc_bytes_compare(pc_frame_file(dictionary, a->frame),
                                pc_frame_file(dictionary, b->frame));
    case PC_BY_LINE:
        return PC_ORDER(dictionary->frames.items[a->frame].line,
                        dictionary->frames.items[b->frame].line);
    case PC_BY_STANDARD_NAME:
        return pc_bytes_compare(standard_name(&s->names[0], dictionary, a->frame),
                                standard_name(&s->names[1], dictionary, b->frame));
    default: {
        int order = pc_bytes_compare(pc_frame_name(dictionary, a->frame),
                                     pc_frame_name(dictionary, b->frame));
        /* Frames are in the order of file and line. */
        return order || key == PC_BY_NAME ? order : PC_ORDER(a->frame, b->frame);
    }
    }
}

static int compare(const void *left, const void *right, void *context) {
    const pc_function *a = left;
    const pc_function *b = right;
    sorter *s = context;
    int order = 0;
    for (size_t i = 0; !order && i < PC_MAX(s->selection->key_count, 1); i++)
        order = compare_by(s, s->selection->keys[i], a, b);
    if (!order)
        order = compare_by(s, PC_BY_CUMULATIVE, a, b);
    return order ? order : PC_ORDER(a->frame, b->frame);
}

static bool sort(pc_function_table *functions, const pc_selection *selection, pc_error *err) {
    sorter s = {.dictionary = &functions->profile->dictionary, .selection = selection};
    if (functions->rows.len)
        qsort_r(functions->rows.items, functions->rows.len, sizeof(pc_function), compare, &s);
    bool ok = pc_buffer_finish(&s.names[0], err) && pc_buffer_finish(&s.names[1], err);
    pc_buffer_free(&s.names[0]);
    pc_buffer_free(&s.names[1]);
    return ok;
}

static bool keep_matching(pc_function_table *functions, const char *pattern, bool as_pstats,
                          pc_error *err) {
    const pc_dictionary *dictionary = &functions->profile->dictionary;
    pc_regex *regex = pc_regex_create(pattern, err);
    if (!regex)
        return false;
    pc_buffer scratch = {0};
    size_t len = 0;
    for (size_t i = 0; i < functions->rows.len; i++) {
        pc_function row = functions->rows.items[i];
        bool matches = pc_regex_search(regex, standard_name(&scratch, dictionary, row.frame));
        if (!matches && !as_pstats) {
            scratch.len = 0;
            pc_builtin_spell(&scratch, pc_frame_name(dictionary, row.frame));
            matches = pc_regex_search(regex, pc_buffer_bytes(&scratch));
        }
        if (matches)
            functions->rows.items[len++] = row;
    }
    functions->rows.len = len;
    bool ok = pc_buffer_finish(&scratch, err) && pc_regex_check(regex, err);
    pc_buffer_free(&scratch);
    pc_regex_destroy(regex);
    return ok;
}

static bool apply(pc_function_table *functions, pc_restriction rule, bool as_pstats,
                  pc_error *err) {
    if (rule.kind == PC_MATCHING)
        return keep_matching(functions, rule.pattern, as_pstats, err);
    double len = (double)functions->rows.len;
    double wanted = rule.kind == PC_FIRST_COUNT ? rule.amount : len * rule.amount + 0.5;
    if (wanted >= 0 && wanted < len)
        functions->rows.len = (size_t)wanted;
    return true;
}

bool pc_function_table_select(pc_function_table *functions, const pc_profile *profile,
                              const char *metric, const pc_selection *selection, bool as_pstats,
                              pc_error *err) {
    *functions = (pc_function_table){.profile = profile};
    if (!pc_profile_choose_metric(profile, metric, &functions->metric, err) ||
        !(selection->skips_edges ? pc_call_graph_init_functions : pc_call_graph_init)(
            &functions->graph, profile, functions->metric, err))
        return false;
    const pc_sparse_array *all = functions->graph.functions;
    for (size_t slot = 0; slot < all->len; slot++)
        if (!PC_PUSH(functions->rows, (pc_function){all->ids[slot], &PC_CELLS(all, pc_stat)[slot]}))
            return pc_fail_nomem(err);
    bool ok = sort(functions, selection, err);
    for (size_t i = 0; ok && i < selection->restriction_count; i++) {
        ok = apply(functions, selection->restrictions[i], as_pstats, err);
        functions->left[i] = functions->rows.len;
    }
    return ok;
}

void pc_function_table_free(pc_function_table *functions) {
    pc_call_graph_free(&functions->graph);
    free(functions->rows.items);
    *functions = (pc_function_table){0};
}

bool pc_function_table_have_timed_edges(const pc_function_table *functions) {
    const pc_values *values = &functions->profile->values;
    return values->traits & PC_TIMED_EDGES || functions->metric != PC_TIME ||
           pc_values_tree(values, PC_TIME)->len;
}
