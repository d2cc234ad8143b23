#include "analysis/functions/line_spread.h"

#include "base/cancel.h"
#include "merge/annotations.h"
#include "merge/lookup.h"
#include "merge/store/load.h"

typedef struct {
    pc_sparse_array notes, frames; /* uint32_t: the entry of the table to which each id adds */
    pc_recursion recursion;        /* of those frames */
} entry_index;

typedef PC_KEYS(pc_frame) line_keys;

/* Links `id` to the entry that has `key`, if there is one. The entries have the first keys. */
static bool link_entry(line_keys *keys, size_t entries, pc_frame key, pc_sparse_array *links,
                       uint32_t id) {
    uint32_t entry = PC_INTERN(*keys, &key);
    if (entry >= entries)
        return entry != PC_NONE;
    uint32_t *link = PC_TOUCH(links, uint32_t, id);
    if (link)
        *link = entry;
    return link;
}

static bool index_notes(const pc_line_table *lines, entry_index *index) {
    const pc_profile *profile = lines->functions.profile;
    const pc_dictionary *dictionary = &profile->dictionary;
    uint32_t metric_name = dictionary->metrics.items[lines->functions.metric].name;
    line_keys keys = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < lines->list.len; i++) {
        const pc_line *entry = &lines->list.items[i];
        pc_frame key = {entry->frame, entry->is_jitcode, entry->number};
        ok = PC_INTERN(keys, &key) != PC_NONE;
    }
    for (uint32_t id = 0; ok && id < dictionary->notes.len; id++) {
        pc_note note = dictionary->notes.items[id];
        if (note.node == PC_ROOT || note.text != metric_name ||
            !pc_profile_note_is(profile, id, PC_NOTE_LINE))
            continue;
        pc_frame key = {dictionary->nodes.items[note.node].frame, false, note.number};
        ok = link_entry(&keys, lines->list.len, key, &index->notes, id);
    }
    PC_KEYS_FREE(keys);
    return ok;
}

/* Where each line is a frame, it counts once in a stack. */
static bool index_frames(const pc_line_table *lines, entry_index *index) {
    const pc_dictionary *dictionary = &lines->functions.profile->dictionary;
    line_keys keys = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < lines->list.len; i++) {
        pc_frame key = dictionary->frames.items[lines->list.items[i].frame];
        key.line = lines->list.items[i].number;
        ok = PC_INTERN(keys, &key) != PC_NONE;
    }
    for (uint32_t id = 0; ok && id < dictionary->frames.len; id++)
        ok = link_entry(&keys, lines->list.len, dictionary->frames.items[id], &index->frames, id);
    PC_KEYS_FREE(keys);
    return ok && pc_recursion_find(&index->recursion, dictionary, &index->frames);
}

static bool add_linked(const pc_sparse_array *links, uint32_t id, pc_value value,
                       pc_sparse_array *by_entry) {
    const uint32_t *entry = PC_FIND(links, uint32_t, id);
    return !entry || pc_column_add(by_entry, *entry, value);
}

static bool add_column(const pc_sparse_array *links, const pc_sparse_array *column,
                       pc_sparse_array *by_entry) {
    for (size_t slot = 0; slot < column->len; slot++)
        if (!add_linked(links, column->ids[slot], PC_CELLS(column, pc_value)[slot], by_entry))
            return false;
    return true;
}

/* As the table does for the sum over ranks. */
static bool limit_recursive_lines(const pc_line_table *lines, const pc_sparse_array *tree,
                                  pc_sparse_array *by_entry) {
    const pc_sparse_array *recursive = &lines->recursion.recursive;
    pc_sparse_array by_frame = {0};
    bool ok = !recursive->len || pc_recursion_add_cumulative(&lines->recursion, tree, &by_frame);
    for (size_t slot = 0; ok && slot < by_entry->len; slot++) {
        uint32_t frame = lines->list.items[by_entry->ids[slot]].frame;
        const pc_value *most = PC_FIND(&by_frame, pc_value, frame);
        pc_value *value = &PC_CELLS(by_entry, pc_value)[slot];
        if (most && PC_FIND(recursive, bool, frame))
            *value = PC_MIN(*value, *most);
    }
    pc_sparse_array_free(&by_frame);
    return ok;
}

static bool measure_rank(const pc_line_table *lines, const entry_index *index,
                         const pc_values *values, pc_sparse_array *by_entry) {
    uint32_t metric = lines->functions.metric;
    const pc_sparse_array *tree = pc_values_tree(values, metric);
    pc_sparse_array_clear(by_entry);
    if (!index->frames.len)
        return add_column(&index->notes, &values->notes, by_entry) &&
               limit_recursive_lines(lines, tree, by_entry);
    const pc_sparse_array *stats = &values->functions;
    for (size_t slot = 0; metric < PC_FIXED_METRICS && slot < stats->len; slot++) {
        const pc_stat *stat = &PC_CELLS(stats, pc_stat)[slot];
        pc_value value = metric == PC_TIME ? stat->cumulative : pc_stat_self(stat, metric);
        if (!add_linked(&index->frames, stats->ids[slot], value, by_entry))
            return false;
    }
    pc_sparse_array by_frame = {0};
    bool ok = pc_recursion_add_cumulative(&index->recursion, tree, &by_frame) &&
              add_column(&index->frames, &by_frame, by_entry);
    pc_sparse_array_free(&by_frame);
    return ok;
}

static bool has_each_ranks_values(const pc_profile *profile, pc_population population) {
    for (size_t i = 0; i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        if (pc_population_has(profile, population, row) && row->detail != PC_DETAIL_ALL)
            return false;
    }
    return true;
}

bool pc_line_spread_init(pc_line_spread *spread, const pc_line_table *lines, pc_error *err) {
    const pc_profile *profile = lines->functions.profile;
    pc_population population = pc_profile_population(profile, lines->functions.metric);
    *spread = (pc_line_spread){lines};
    if (!population.count || !has_each_ranks_values(profile, population))
        return true;
    spread->population = population;
    entry_index index = {0};
    pc_sparse_array by_entry = {0};
    pc_unions unions = {0};
    bool ok = (pc_line_table_is_by_frames(lines) ? index_frames : index_notes)(lines, &index);
    ok = ok || pc_fail_nomem(err);
    pc_scan scan = {0};
    pc_values own = {0};
    for (size_t i = 0; ok && i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        if (!pc_population_has(profile, population, row))
            continue;
        pc_values_clear(&own);
        ok = pc_may_continue(err) && pc_rank_load(&profile->store, row, &scan, &own, err);
        if (ok && !(measure_rank(lines, &index, &own, &by_entry) &&
                    pc_spreads_add_rank(&spread->spreads, 0, PC_BY_FUNCTION, row->number, &by_entry,
                                        &unions) &&
                    pc_spreads_end_rank(&spread->spreads, row->number, &unions)))
            ok = pc_fail_nomem(err);
    }
    pc_values_free(&own);
    pc_scan_free(&scan);
    pc_sparse_array_free(&index.notes);
    pc_sparse_array_free(&index.frames);
    pc_recursion_free(&index.recursion);
    pc_sparse_array_free(&by_entry);
    free(unions.items);
    return ok;
}

void pc_line_spread_free(pc_line_spread *spread) {
    pc_spreads_free(&spread->spreads);
}

const pc_spread_summary *pc_line_spread_of(const pc_line_spread *spread, const pc_line *entry,
                                           pc_spread_summary *summary) {
    pc_profile by_entry = *spread->lines->functions.profile; /* a view; it owns nothing */
    by_entry.spreads = spread->spreads;
    uint32_t id = (uint32_t)(entry - spread->lines->list.items);
    return pc_profile_spread(&by_entry, spread->population, 0, PC_BY_FUNCTION, id, entry->value,
                             summary)
               ? summary
               : NULL;
}
