/* Turns the names of a parsed dict into the ids of a dictionary. */
#include "merge/annotations.h"
#include "merge/overflow.h"
#include "proto/pstats/body.h"
#include "proto/pstats/parsed_dict.h"

/* This file is probably much like the ones before, so the lists need not grow step by step. */
static bool reserve(pc_parsed_dict *dict, const pc_dictionary *dictionary) {
    enum { BYTES_PER_STRING = 32, LARGEST_GUESS = 1 << 16 };
    size_t strings = PC_MIN(dictionary->strings.len, LARGEST_GUESS);
    size_t frames = PC_MIN(dictionary->frames.len, LARGEST_GUESS);
    return pc_buffer_room(&dict->text, strings * BYTES_PER_STRING) &&
           PC_RESERVE(dict->strings, strings) && PC_RESERVE(dict->keys, 2 * frames) &&
           PC_RESERVE(dict->rows, frames);
}

/* Sets `frames`, by key. */
static bool resolve_keys(pc_parsed_dict *dict, pc_builder *dump, uint32_t *frames) {
    const uint8_t *text = dict->text.data;
    for (size_t i = 0; i < dict->strings.len; text += dict->strings.items[i++].len)
        dict->strings.items[i].data = text;
    uint32_t *strings = PC_NEW_ARRAY(uint32_t, dict->strings.len);
    bool ok = strings && pc_strings_intern_all(&dump->dictionary->strings, dict->strings.items,
                                               dict->strings.len, strings);
    for (size_t i = 0; ok && i < dict->keys.len; i++) {
        pc_frame *key = &dict->keys.items[i];
        key->file = strings[key->file];
        key->name = strings[key->name];
    }
    free(strings);
    return ok && pc_path_rewriter_frames(dump->rewriter, dump->dictionary, dict->keys.items,
                                         dict->keys.len, frames);
}

static bool resolve_edges(pc_parsed_dict *dict, pc_dictionary *dictionary, const uint32_t *frames) {
    enum { BATCH = 512 }; /* whose stats stay in the cache until their ids are known */
    pc_edge keys[BATCH];
    uint32_t ids[BATCH];
    if (!pc_hash_index_reserve(&dictionary->edges.index, dict->edges.len))
        return false;
    for (size_t first = 0; first < dict->edges.len; first += BATCH) {
        pc_small_stat *stats = dict->edges.items + first;
        size_t count = PC_MIN(dict->edges.len - first, BATCH);
        for (size_t i = 0; i < count; i++)
            keys[i] = (pc_edge){frames[stats[i].caller], frames[stats[i].id]};
        if (!PC_INTERN_ALL(dictionary->edges, keys, count, ids))
            return false;
        for (size_t i = 0; i < count; i++)
            stats[i].id = ids[i];
    }
    return true;
}

static bool add_other(pc_values *values, pc_dictionary *dictionary, const pc_parsed_stat *other,
                      const uint32_t *frames) {
    uint32_t callee = frames[other->of.callee];
    if (other->of.caller == PC_NONE)
        return pc_stats_add(&values->functions, callee, &other->stat);
    return pc_stats_add(&values->edges,
                        pc_dictionary_edge(dictionary, frames[other->of.caller], callee),
                        &other->stat);
}

static bool resolve(pc_parsed_dict *dict, pc_builder *dump, pc_values *values) {
    uint32_t *frames = PC_NEW_ARRAY(uint32_t, dict->keys.len);
    bool ok =
        frames && resolve_keys(dict, dump, frames) && resolve_edges(dict, dump->dictionary, frames);
    for (size_t i = 0; ok && i < dict->rows.len; i++)
        dict->rows.items[i].id = frames[dict->rows.items[i].id];
    for (size_t i = 0; ok && i < dict->others.len; i++)
        ok = add_other(values, dump->dictionary, &dict->others.items[i], frames);
    values->traits |= dict->traits | (dict->edges.len ? PC_TIMED_EDGES : 0U);
    free(frames);
    return ok;
}

/* Small stats are too small to matter. */
static bool weigh(const pc_parsed_dict *dict, pc_builder *dump, pc_error *err) {
    pc_value magnitude = dump->magnitude;
    for (size_t i = 0; i < dict->others.len; i++) {
        const pc_parsed_stat *other = &dict->others.items[i];
        magnitude += pc_stat_magnitude(&other->stat, other->of.caller != PC_NONE);
        if (magnitude >= PC_VALUE_LIMIT)
            return pc_fail_too_large(err);
    }
    dump->magnitude = magnitude;
    return true;
}

static bool has_counts(const pc_parsed_dict *dict) {
    for (size_t i = 0; !dict->rows.len && i < dict->others.len; i++)
        if (pc_stat_has_calls(&dict->others.items[i].stat))
            return true;
    return dict->rows.len > 0;
}

static void round_small(pc_small_stats *stats) {
    const uint64_t step = PC_NANOSECOND;
    for (pc_small_stat *stat = stats->items; stat < stats->items + stats->len; stat++) {
        stat->self = (stat->self + step / 2) / step * step;
        stat->cumulative = (stat->cumulative + step / 2) / step * step;
    }
}

/* The times were whole nanoseconds before they became floats, and the body has them so. With this,
 * a pstats output has the same bytes whichever of the two was read. */
static void round_to_nanoseconds(pc_parsed_dict *dict) {
    round_small(&dict->rows);
    round_small(&dict->edges);
    for (size_t i = 0; i < dict->others.len; i++) {
        pc_stat *stat = &dict->others.items[i].stat;
        stat->self = pc_value_divide(stat->self, PC_NANOSECOND) * PC_NANOSECOND;
        stat->cumulative = pc_value_divide(stat->cumulative, PC_NANOSECOND) * PC_NANOSECOND;
    }
}

static bool add_dict_or_body(pc_parsed_dict *dict, pc_stream *in, const pc_read_options *options,
                             pc_builder *dump, pc_values *values, pc_error *err) {
    if (pc_body_follows(in)) {
        bool is_replaced;
        if (!pc_body_read(in, options, dump, &is_replaced, err))
            return false;
        if (is_replaced) {
            dict->rows.len = dict->edges.len = 0;
            return true;
        }
        round_to_nanoseconds(dict);
    }
    if (!weigh(dict, dump, err))
        return false;
    if (!resolve(dict, dump, values))
        return pc_fail_nomem(err);
    if (dict->traits & PC_SAMPLED_STATS)
        return pc_builder_note(dump, PC_ROOT, PC_NOTE_SAMPLED_MARKER, pc_bytes_of("pstats"), 0,
                               PC_GREATEST, 0, err);
    values->traits |= has_counts(dict) ? PC_TRACED_STATS : 0U;
    return true;
}

bool pc_pstats_read_dict(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                         pc_values *values, uint64_t *dict_end, pc_error *err) {
    /* These lists are filled where they belong in the end. */
    pc_parsed_dict dict = {.rows = values->unsettled_functions, .edges = values->unsettled_edges};
    values->unsettled_functions = values->unsettled_edges = (pc_small_stats){0};
    bool ok = reserve(&dict, dump->dictionary) || pc_fail_nomem(err);
    ok = ok && pc_parsed_dict_parse(&dict, in, err);
    *dict_end = pc_stream_offset(in);
    ok = ok && add_dict_or_body(&dict, in, options, dump, values, err);
    values->unsettled_functions = dict.rows;
    values->unsettled_edges = dict.edges;
    pc_buffer_free(&dict.text);
    free(dict.strings.items);
    free(dict.keys.items);
    free(dict.others.items);
    return ok;
}
