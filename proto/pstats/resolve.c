/* Turns the names of a raw dict into the ids of a dictionary. */
#include "merge/annotations.h"
#include "merge/overflow.h"
#include "proto/pstats/parsed_dict.h"

/* This file is probably much like the ones before, so the lists need not grow step by step. */
static bool reserve(pc_parsed_dict *raw, const pc_dictionary *dictionary) {
    enum { BYTES_PER_STRING = 32, LARGEST_GUESS = 1 << 16 };
    size_t strings = PC_MIN(dictionary->strings.len, LARGEST_GUESS);
    size_t frames = PC_MIN(dictionary->frames.len, LARGEST_GUESS);
    return pc_buffer_room(&raw->text, strings * BYTES_PER_STRING) &&
           PC_RESERVE(raw->strings, strings) && PC_RESERVE(raw->keys, 2 * frames) &&
           PC_RESERVE(raw->rows, frames);
}

/* Sets `frames`, by key. */
static bool resolve_keys(pc_parsed_dict *raw, pc_builder *dump, uint32_t *frames) {
    const uint8_t *text = raw->text.data;
    for (size_t i = 0; i < raw->strings.len; text += raw->strings.items[i++].len)
        raw->strings.items[i].data = text;
    uint32_t *strings = PC_NEW_ARRAY(uint32_t, raw->strings.len);
    bool ok = strings && pc_strings_intern_all(&dump->dictionary->strings, raw->strings.items,
                                               raw->strings.len, strings);
    for (size_t i = 0; ok && i < raw->keys.len; i++) {
        pc_frame *key = &raw->keys.items[i];
        key->file = strings[key->file];
        key->name = strings[key->name];
    }
    free(strings);
    return ok && pc_path_rewriter_frames(dump->renamer, dump->dictionary, raw->keys.items,
                                         raw->keys.len, frames);
}

static bool resolve_edges(pc_parsed_dict *raw, pc_dictionary *dictionary, const uint32_t *frames) {
    enum { BATCH = 512 }; /* whose stats stay in the cache until their ids are known */
    pc_edge keys[BATCH];
    uint32_t ids[BATCH];
    if (!pc_hash_index_reserve(&dictionary->edges.index, raw->edges.len))
        return false;
    for (size_t first = 0; first < raw->edges.len; first += BATCH) {
        pc_small_stat *stats = raw->edges.items + first;
        size_t count = PC_MIN(raw->edges.len - first, BATCH);
        for (size_t i = 0; i < count; i++)
            keys[i] = (pc_edge){frames[stats[i].caller], frames[stats[i].id]};
        if (!PC_INTERN_ALL(dictionary->edges, keys, count, ids))
            return false;
        for (size_t i = 0; i < count; i++)
            stats[i].id = ids[i];
    }
    return true;
}

static bool add_other(pc_values *values, pc_dictionary *dictionary, const pc_raw_stat *other,
                      const uint32_t *frames) {
    uint32_t callee = frames[other->of.callee];
    if (other->of.caller == PC_NONE)
        return pc_stats_add(&values->functions, callee, &other->stat);
    return pc_stats_add(&values->edges,
                        pc_dictionary_edge(dictionary, frames[other->of.caller], callee),
                        &other->stat);
}

static bool resolve(pc_parsed_dict *raw, pc_builder *dump, pc_values *values) {
    uint32_t *frames = PC_NEW_ARRAY(uint32_t, raw->keys.len);
    bool ok =
        frames && resolve_keys(raw, dump, frames) && resolve_edges(raw, dump->dictionary, frames);
    for (size_t i = 0; ok && i < raw->rows.len; i++)
        raw->rows.items[i].id = frames[raw->rows.items[i].id];
    for (size_t i = 0; ok && i < raw->others.len; i++)
        ok = add_other(values, dump->dictionary, &raw->others.items[i], frames);
    values->traits |= raw->traits | (raw->edges.len ? PC_TIMED_EDGES : 0U);
    free(frames);
    return ok;
}

/* Small stats are too small to matter. */
static bool weigh(const pc_parsed_dict *raw, pc_builder *dump, pc_error *err) {
    pc_value magnitude = dump->magnitude;
    for (size_t i = 0; i < raw->others.len; i++) {
        const pc_raw_stat *other = &raw->others.items[i];
        magnitude += pc_stat_magnitude(&other->stat, other->of.caller != PC_NONE);
        if (magnitude >= PC_VALUE_LIMIT)
            return pc_fail_too_large(err);
    }
    dump->magnitude = magnitude;
    return true;
}

static bool has_counts(const pc_parsed_dict *raw) {
    for (size_t i = 0; !raw->rows.len && i < raw->others.len; i++)
        if (pc_stat_has_calls(&raw->others.items[i].stat))
            return true;
    return raw->rows.len > 0;
}

static bool read_dict(pc_parsed_dict *raw, pc_stream *in, pc_builder *dump, pc_values *values,
                      pc_error *err) {
    if (!reserve(raw, dump->dictionary))
        return pc_fail_nomem(err);
    if (!pc_parsed_dict_parse(raw, in, err) || !weigh(raw, dump, err))
        return false;
    if (!resolve(raw, dump, values))
        return pc_fail_nomem(err);
    if (raw->traits & PC_SAMPLED_STATS)
        return pc_builder_note(dump, PC_ROOT, PC_NOTE_SAMPLED_MARKER, pc_bytes_of("pstats"), 0,
                               PC_GREATEST, 0, err);
    values->traits |= has_counts(raw) ? PC_TRACED_STATS : 0U;
    return true;
}

bool pc_pstats_read_dict(pc_stream *in, pc_builder *dump, pc_values *values, pc_error *err) {
    /* These lists are filled where they belong in the end. */
    pc_parsed_dict raw = {.rows = values->unsettled_functions, .edges = values->unsettled_edges};
    bool ok = read_dict(&raw, in, dump, values, err);
    values->unsettled_functions = raw.rows;
    values->unsettled_edges = raw.edges;
    pc_buffer_free(&raw.text);
    free(raw.strings.items);
    free(raw.keys.items);
    free(raw.others.items);
    return ok;
}
