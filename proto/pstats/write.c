#include "analysis/functions/call_graph.h"
#include "base/text.h"
#include "merge/annotations.h"
#include "merge/lookup.h"
#include "proto/pstats/pstats.h"

enum { UNKNOWN_COUNT = -1 }; /* as pyinstrument writes it */

typedef struct {
    const pc_dictionary *dictionary;
    pc_buffer *out;
    bool references;
    bool has_timed_edges;
    int64_t scale;
    uint32_t *string_slots, *frame_slots; /* by id: the slot plus one, once written */
    uint32_t slots;
    pc_buffer scratch;
} writer;

static inline void put_word(pc_buffer *out, uint8_t type, uint32_t word) {
    uint8_t bytes[5] = {type};
    word = htole32(word);
    memcpy(bytes + 1, &word, sizeof word);
    pc_buffer_add(out, bytes, sizeof bytes);
}

static void put_long(pc_buffer *out, pc_value value) {
    uint32_t digits = 0;
    for (pc_uvalue rest = (pc_uvalue)pc_value_abs(value); rest; rest >>= PC_MARSHAL_DIGIT_BITS)
        digits++;
    put_word(out, PC_MARSHAL_LONG, value < 0 ? -digits : digits);
    for (pc_uvalue rest = (pc_uvalue)pc_value_abs(value); rest; rest >>= PC_MARSHAL_DIGIT_BITS) {
        uint16_t digit = htole16((uint16_t)(rest & ((1U << PC_MARSHAL_DIGIT_BITS) - 1)));
        pc_buffer_add(out, &digit, sizeof digit);
    }
}

static inline void put_integer(pc_buffer *out, pc_value value) {
    if (value == (int32_t)value)
        put_word(out, PC_MARSHAL_INT, (uint32_t)value);
    else
        put_long(out, value);
}

static void put_time(writer *w, pc_value value, bool is_known) {
    double real = is_known ? pc_value_to_double(value, w->scale) : -0.0;
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    bits = htole64(bits);
    uint8_t bytes[9] = {PC_MARSHAL_FLOAT};
    memcpy(bytes + 1, &bits, sizeof bits);
    pc_buffer_add(w->out, bytes, sizeof bytes);
}

static void put_tuple(writer *w, uint8_t size, uint8_t flag) {
    if (w->references)
        pc_buffer_add(w->out, (uint8_t[]){PC_MARSHAL_SMALL_TUPLE | flag, size}, 2);
    else
        put_word(w->out, PC_MARSHAL_TUPLE, size);
}

/* Writes a reference to an object that was written before. Otherwise it is false, and gives the
 * flag with which to write the object now. */
static bool put_reference(writer *w, uint32_t *slot, uint8_t *flag) {
    if (*slot) {
        put_word(w->out, PC_MARSHAL_REF, *slot - 1);
        return true;
    }
    *flag = w->references ? PC_MARSHAL_FLAG : 0;
    *slot = w->references ? ++w->slots : 0;
    return false;
}

static void put_text(writer *w, pc_bytes text, uint8_t flag) {
    bool is_ascii = pc_text_is_ascii(text);
    if (!is_ascii) { /* Python raises on anything but UTF-8 */
        w->scratch.len = 0;
        pc_text_add_surrogate_escaped(&w->scratch, text);
        text = pc_buffer_bytes(&w->scratch);
    }
    if (w->references && is_ascii && text.len <= UINT8_MAX)
        pc_buffer_add(w->out, (uint8_t[]){PC_MARSHAL_SHORT_ASCII | flag, (uint8_t)text.len}, 2);
    else
        put_word(w->out, PC_MARSHAL_UTF8 | flag, (uint32_t)text.len);
    pc_buffer_add_bytes(w->out, text);
}

static void put_string(writer *w, uint32_t string) {
    uint8_t flag;
    if (!put_reference(w, &w->string_slots[string], &flag))
        put_text(w, pc_dictionary_text(w->dictionary, string), flag);
}

static void put_key(writer *w, uint32_t frame) {
    uint8_t flag;
    if (put_reference(w, &w->frame_slots[frame], &flag))
        return;
    put_tuple(w, 3, flag);
    put_string(w, w->dictionary->frames.items[frame].file);
    put_integer(w->out, w->dictionary->frames.items[frame].line);
    put_string(w, w->dictionary->frames.items[frame].name);
}

/* A row has five items, and its counts the other way round from an edge's. */
static void put_stat(writer *w, const pc_stat *stat, bool is_row) {
    put_tuple(w, is_row ? 5 : 4, 0);
    pc_value calls = pc_stat_has_calls(stat) ? stat->calls : UNKNOWN_COUNT;
    pc_value primitive_calls =
        pc_stat_has_calls(stat) ? pc_stat_primitive_calls(stat) : UNKNOWN_COUNT;
    put_integer(w->out, is_row ? primitive_calls : calls);
    put_integer(w->out, is_row ? calls : primitive_calls);
    put_time(w, stat->self, pc_stat_has_times(stat));
    put_time(w, stat->cumulative, pc_stat_has_times(stat));
}

/* Viewers fail on a mix of tuples and bare counts, so among timed edges an unknown time is -0.0. */
static void put_callers(writer *w, const pc_call_graph *graph, uint32_t callee, size_t *slot) {
    pc_buffer_add_byte(w->out, PC_MARSHAL_DICT);
    for (; *slot < graph->edges->len; ++*slot) {
        pc_edge edge = graph->keys[graph->edges->ids[*slot]];
        const pc_stat *stat = &PC_CELLS(graph->edges, pc_stat)[*slot];
        if (edge.callee > callee)
            break;
        if (edge.callee < callee)
            continue;
        put_key(w, edge.caller);
        if (w->has_timed_edges || pc_stat_has_times(stat))
            put_stat(w, stat, false);
        else
            put_integer(w->out, pc_stat_has_calls(stat) ? stat->calls : UNKNOWN_COUNT);
    }
    pc_buffer_add_byte(w->out, PC_MARSHAL_DICT_END);
}

/* Samples with an empty stack get a row of their own, so that the total stays right. */
static const char no_stack_file[] = "~";
static const char no_stack_name[] = "<no stack>";

static bool is_no_stack(const pc_dictionary *dictionary, uint32_t frame) {
    return pc_bytes_is(pc_frame_name(dictionary, frame), no_stack_name) &&
           pc_bytes_is(pc_frame_file(dictionary, frame), no_stack_file) &&
           !dictionary->frames.items[frame].line;
}

static void put_rows(writer *w, const pc_call_graph *graph, pc_value stackless) {
    pc_stat no_stack = {1, 1, stackless, stackless};
    size_t edge_slot = 0;
    for (size_t slot = 0; slot < graph->functions->len; slot++) {
        uint32_t frame = graph->functions->ids[slot];
        const pc_stat *stat = &PC_CELLS(graph->functions, pc_stat)[slot];
        if (stackless && is_no_stack(w->dictionary, frame)) {
            pc_stat_add(&no_stack, stat);
            continue;
        }
        put_key(w, frame);
        put_stat(w, stat, true);
        put_callers(w, graph, frame, &edge_slot);
    }
    if (!stackless)
        return;
    put_tuple(w, 3, 0);
    put_text(w, pc_bytes_of(no_stack_file), 0);
    put_integer(w->out, 0);
    put_text(w, pc_bytes_of(no_stack_name), 0);
    put_stat(w, &no_stack, true);
    pc_buffer_add(w->out, (uint8_t[]){PC_MARSHAL_DICT, PC_MARSHAL_DICT_END}, 2);
}

/* Only Python 3.15 and later load a dict with this entry, so it is kept but never added. */
static void put_sampled_marker(writer *w, const pc_profile *profile) {
    if (!w->references || profile->values.traits & PC_TRACED_STATS ||
        pc_profile_find_note(profile, PC_ROOT, PC_NOTE_SAMPLED_MARKER) == PC_NONE)
        return;
    put_tuple(w, 1, 0);
    put_text(w, pc_bytes_of(PC_PSTATS_SAMPLED_KEY), 0);
    pc_buffer_add_byte(w->out, PC_MARSHAL_TRUE);
}

bool pc_pstats_write_dict(const pc_profile *profile, uint32_t metric, bool references,
                          pc_buffer *out, pc_error *err) {
    const pc_sparse_array *tree = pc_values_tree(&profile->values, metric);
    const pc_value *stackless = PC_FIND(tree, pc_value, PC_ROOT);
    writer w = {.dictionary = &profile->dictionary,
                .out = out,
                .references = references,
                .has_timed_edges = profile->values.traits & PC_TIMED_EDGES || tree->len,
                .scale = pc_metric_scale(&profile->dictionary, metric),
                .string_slots = PC_NEW_ARRAY(uint32_t, profile->dictionary.strings.len),
                .frame_slots = PC_NEW_ARRAY(uint32_t, profile->dictionary.frames.len)};
    pc_call_graph graph;
    bool ok = pc_call_graph_init_for_viewers(&graph, profile, metric, err) &&
              ((w.string_slots && w.frame_slots) || pc_fail_nomem(err));
    if (ok) {
        pc_buffer_add_byte(out, PC_MARSHAL_DICT);
        put_rows(&w, &graph, stackless ? *stackless : 0);
        put_sampled_marker(&w, profile);
        pc_buffer_add_byte(out, PC_MARSHAL_DICT_END);
    }
    ok = ok && pc_buffer_finish(&w.scratch, err);
    pc_call_graph_free(&graph);
    free(w.string_slots);
    free(w.frame_slots);
    pc_buffer_free(&w.scratch);
    return ok;
}
