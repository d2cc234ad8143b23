#include "merge/profile.h"

#include "merge/overflow.h"
#include "merge/store/load.h"
#include "merge/store/save.h"

bool pc_profile_init(pc_profile *profile, pc_error *err) {
    *profile = (pc_profile){0};
    return pc_dictionary_init(&profile->dictionary) || pc_fail_nomem(err);
}

static void free_measures(pc_measures *measured) {
    for (int kind = 0; kind < PC_SPREAD_KINDS; kind++)
        pc_sparse_array_free(&measured->of[kind]);
}

void pc_rank_scratch_free(pc_rank_scratch *scratch) {
    free_measures(&scratch->measured);
    pc_block_writer_free(&scratch->writer);
    free(scratch->unions.items);
    scratch->unions = (pc_unions){0};
}

void pc_profile_free(pc_profile *profile) {
    pc_dictionary_free(&profile->dictionary);
    pc_values_free(&profile->values);
    pc_spreads_free(&profile->spreads);
    for (size_t i = 0; i < profile->rows.len; i++)
        pc_rank_free(&profile->rows.items[i]);
    free(profile->rows.items);
    pc_rankset_free(&profile->ranks);
    pc_rank_store_free(&profile->store);
    *profile = (pc_profile){0};
}

static bool measure(pc_measures *measured, const pc_dictionary *dictionary, const pc_values *values,
                    uint32_t metric) {
    pc_sparse_array *self = &measured->of[PC_BY_FUNCTION];
    pc_sparse_array *inclusive = &measured->of[PC_BY_NODE];
    const pc_sparse_array *tree = pc_values_tree(values, metric);
    const pc_sparse_array *stats = &values->functions;
    const pc_small_stats *small = &values->unsettled_functions;
    if (!pc_sparse_array_reserve(self, stats->len + small->len, dictionary->frames.len,
                                 sizeof(pc_value)))
        return false;
    bool ok = pc_values_inclusive(dictionary, tree, inclusive);
    for (size_t slot = 0; ok && metric < PC_FIXED_METRICS && slot < stats->len; slot++)
        ok = pc_column_add(self, stats->ids[slot],
                           pc_stat_self(&PC_CELLS(stats, pc_stat)[slot], metric));
    for (size_t i = 0; ok && metric < PC_FIXED_METRICS && i < small->len; i++)
        ok = pc_column_add(self, small->items[i].id, pc_small_stat_self(&small->items[i], metric));
    /* A function that only called others still ran. The root, in slot 0, is no function. */
    for (size_t slot = 1; ok && slot < inclusive->len; slot++)
        ok = pc_column_add(self, dictionary->nodes.items[inclusive->ids[slot]].frame, 0);
    for (size_t slot = 0; ok && slot < tree->len; slot++)
        if (tree->ids[slot] != PC_ROOT)
            ok = pc_column_add(self, dictionary->nodes.items[tree->ids[slot]].frame,
                               PC_CELLS(tree, pc_value)[slot]);
    return ok;
}

/* Stats that a filter has emptied still measured their two metrics. */
static bool was_measured(const pc_values *values, uint32_t metric) {
    bool has_no_stats_left = values->traits & (PC_TRACED_STATS | PC_SAMPLED_STATS) &&
                             !pc_values_have_stats(values, PC_TIME);
    return pc_values_have_metric(values, metric) ||
           (metric < PC_FIXED_METRICS && has_no_stats_left);
}

static bool add_to_spreads(pc_profile *profile, uint32_t rank, const pc_values *values,
                           uint32_t metric, unsigned keep, pc_rank_scratch *scratch) {
    pc_measures *measured = &scratch->measured;
    for (int kind = 0; kind < PC_SPREAD_KINDS; kind++)
        pc_sparse_array_clear(&measured->of[kind]);
    if (!measure(measured, &profile->dictionary, values, metric))
        return false;
    if (keep & PC_KEEP_FUNCTION_SPREAD &&
        !pc_spreads_add_rank(&profile->spreads, metric, PC_BY_FUNCTION, rank,
                             &measured->of[PC_BY_FUNCTION], &scratch->unions))
        return false;
    return !(keep & PC_KEEP_NODE_SPREAD) ||
           pc_spreads_add_rank(&profile->spreads, metric, PC_BY_NODE, rank,
                               &measured->of[PC_BY_NODE], &scratch->unions);
}

static bool add_metric(pc_profile *profile, pc_rank *row, const pc_values *values, uint32_t metric,
                       unsigned keep, pc_rank_scratch *scratch) {
    bool keeps_spread = keep & (PC_KEEP_FUNCTION_SPREAD | PC_KEEP_NODE_SPREAD);
    pc_value total = keeps_spread ? pc_values_total(values, metric) : 0;
    if (!PC_PUSH(row->totals, (pc_cell){total, metric, 0}))
        return false;
    if (!keeps_spread || (metric == PC_CALLS && !(keep & PC_KEEP_CALLS_SPREAD)))
        return true;
    return add_to_spreads(profile, row->number, values, metric, keep, scratch);
}

static bool add_facts(pc_rank *row, const pc_dictionary *dictionary, const pc_sparse_array *notes) {
    for (size_t slot = 0; slot < notes->len; slot++) {
        pc_note note = dictionary->notes.items[notes->ids[slot]];
        if (note.node == PC_ROOT && note.text == PC_EMPTY && note.number == 0 &&
            !PC_PUSH(row->facts,
                     (pc_cell){PC_CELLS(notes, pc_value)[slot], PC_TIME, notes->ids[slot]}))
            return false;
    }
    return true;
}

/* A rank with no stats has little beyond its self values, so it is kept whole. */
static pc_rank_detail detail_to_keep(const pc_values *values, unsigned keep) {
    if (!(keep & PC_KEEP_BLOCKS))
        return PC_DETAIL_NONE;
    bool has_stats = pc_values_lack_paths(values);
    return keep & PC_KEEP_RANK_VALUES || !has_stats ? PC_DETAIL_ALL : PC_DETAIL_SELF;
}

static bool add_data(pc_profile *profile, pc_rank *row, const pc_values *values, unsigned keep,
                     pc_rank_scratch *scratch, pc_error *err) {
    scratch->unions.len = 0; /* an earlier rank may have failed */
    for (uint32_t metric = 0; metric < profile->dictionary.metrics.len; metric++)
        if (was_measured(values, metric) &&
            !add_metric(profile, row, values, metric, keep, scratch))
            return pc_fail_nomem(err);
    if (!pc_spreads_end_rank(&profile->spreads, row->number, &scratch->unions) ||
        !add_facts(row, &profile->dictionary, &values->notes) ||
        !pc_values_add(&profile->values, &profile->dictionary, values, NULL) ||
        !pc_rankset_add(&profile->ranks, row->number))
        return pc_fail_nomem(err);
    row->detail = detail_to_keep(values, keep);
    return pc_rank_save(row, values, keep & PC_KEEP_CALLS_SPREAD, &scratch->writer, err);
}

bool pc_profile_has_room(const pc_profile *profile, pc_value magnitude, pc_error *err) {
    return profile->magnitude + magnitude < PC_SUM_LIMIT ||
           pc_fail(err, PC_ERR_LIMIT, "the inputs add up to more than a profile can hold");
}

bool pc_profile_admit(pc_profile *profile, pc_value magnitude, pc_error *err) {
    if (!pc_profile_has_room(profile, magnitude, err))
        return false;
    profile->magnitude += magnitude;
    return true;
}

bool pc_profile_add_rank(pc_profile *profile, pc_rank *row, const pc_values *values, unsigned keep,
                         pc_rank_scratch *scratch, pc_error *err) {
    bool ok = (row->host != PC_NONE && row->job != PC_NONE) || pc_fail_nomem(err);
    if (ok && pc_rank_has_data(row))
        ok = add_data(profile, row, values, keep, scratch, err);
    ok = ok && (PC_PUSH(profile->rows, *row) || pc_fail_nomem(err));
    if (!ok)
        pc_rank_free(row);
    *row = (pc_rank){0};
    return ok;
}

bool pc_profile_copy_rows(pc_profile *profile, const pc_profile *more, const pc_remap *remap,
                          pc_error *err) {
    size_t first = profile->rows.len;
    if (!more->rows.len)
        return true;
    if (!pc_store_fetch(&more->store, NULL, err))
        return false;
    if (!PC_EXTEND(profile->rows, first + more->rows.len))
        return pc_fail_nomem(err);
    pc_rank *copies = profile->rows.items + first;
    for (size_t i = 0; i < more->rows.len; i++)
        if (!pc_rank_copy(&copies[i], &more->rows.items[i], remap))
            return pc_fail_nomem(err);
    return pc_rank_store_adopt(&profile->store, copies, more->rows.len, &more->store,
                               &more->dictionary, remap) ||
           pc_fail_nomem(err);
}

bool pc_profile_add_mapped(pc_profile *profile, const pc_profile *more, const pc_remap *remap,
                           pc_error *err) {
    if (!pc_profile_copy_rows(profile, more, remap, err))
        return false;
    profile->magnitude += more->magnitude;
    bool ok = pc_rankset_unite(&profile->ranks, &more->ranks) &&
              pc_values_add(&profile->values, &profile->dictionary, &more->values, remap) &&
              pc_spreads_add(&profile->spreads, &more->spreads, remap);
    return ok || pc_fail_nomem(err);
}

bool pc_profile_merge(pc_profile *profile, const pc_profile *more, pc_path_rewriter *rewriter,
                      pc_error *err) {
    if (!pc_profile_has_room(profile, more->magnitude, err))
        return false;
    pc_remap remap;
    bool ok = pc_remap_import(&remap, &profile->dictionary, &more->dictionary, rewriter);
    ok = ok ? pc_profile_add_mapped(profile, more, &remap, err) : pc_fail_nomem(err);
    pc_remap_free(&remap);
    return ok;
}

/* Takes out of `map` each id that has another value after than before. Says whether there is any.
 */
static bool drop_changed(uint32_t *map, const pc_sparse_array *before,
                         const pc_sparse_array *after) {
    bool has_changed = before->len != after->len;
    for (size_t slot = 0; slot < before->len; slot++) {
        const pc_value *value = PC_FIND(after, pc_value, before->ids[slot]);
        if (!value || *value != PC_CELLS(before, pc_value)[slot]) {
            map[before->ids[slot]] = PC_NONE;
            has_changed = true;
        }
    }
    return has_changed;
}

static bool lose_changed(pc_profile *profile, const pc_values *changed, uint32_t metric,
                         pc_remap *kept, bool *has_changed) {
    pc_measures before = {0};
    pc_measures after = {0};
    bool ok = measure(&before, &profile->dictionary, &profile->values, metric) &&
              measure(&after, &profile->dictionary, changed, metric);
    for (int kind = 0; ok && kind < PC_SPREAD_KINDS; kind++)
        ok = pc_spreads_lose_changed(&profile->spreads, metric, kind, &before.of[kind],
                                     &after.of[kind]);
    *has_changed |=
        drop_changed(kept->frames, &before.of[PC_BY_FUNCTION], &after.of[PC_BY_FUNCTION]);
    *has_changed |= drop_changed(kept->nodes, pc_values_tree(&profile->values, metric),
                                 pc_values_tree(changed, metric));
    free_measures(&before);
    free_measures(&after);
    return ok;
}

static bool keep_unchanged(pc_profile *profile, const pc_values *changed, pc_remap *kept) {
    bool has_changed = false;
    for (uint32_t metric = 0; metric < profile->dictionary.metrics.len; metric++)
        if (!lose_changed(profile, changed, metric, kept, &has_changed))
            return false;
    /* The edges and notes in the blocks may have changed even if no self value has. */
    for (size_t i = 0; i < profile->rows.len; i++) {
        pc_rank *row = &profile->rows.items[i];
        row->detail = PC_MIN(row->detail, has_changed ? PC_DETAIL_SOME : PC_DETAIL_SELF);
        row->traits = 0;
    }
    pc_rank_store old = profile->store;
    profile->store = (pc_rank_store){0};
    bool ok = pc_rank_store_adopt(&profile->store, profile->rows.items, profile->rows.len, &old,
                                  &profile->dictionary, kept);
    pc_rank_store_free(&old);
    return ok;
}

bool pc_profile_replace_values(pc_profile *profile, pc_values *changed, pc_error *err) {
    pc_remap kept;
    bool ok =
        pc_remap_init_same(&kept, &profile->dictionary) && keep_unchanged(profile, changed, &kept);
    pc_remap_free(&kept);
    if (!ok)
        return pc_fail_nomem(err);
    pc_values_free(&profile->values);
    profile->values = *changed;
    *changed = (pc_values){0};
    return true;
}

pc_rank_detail pc_profile_detail(const pc_profile *profile) {
    pc_rank_detail least = PC_DETAIL_ALL;
    for (size_t i = 0; i < profile->rows.len; i++)
        if (pc_rank_has_data(&profile->rows.items[i]))
            least = PC_MIN(least, profile->rows.items[i].detail);
    return least;
}

/* The PC_KEEP_ flags that would give the profile's spreads; 0 if none of them is lost. */
static unsigned spreads_to_recover(const pc_spreads *spreads) {
    unsigned keep = 0;
    bool has_lost = false;
    for (uint32_t metric = 0; metric < spreads->metrics.len; metric++) {
        for (int kind = 0; kind < PC_SPREAD_KINDS; kind++) {
            const pc_sparse_array *column = pc_spreads_column(spreads, metric, kind);
            if (column->len)
                keep |= (kind == PC_BY_NODE ? PC_KEEP_NODE_SPREAD : PC_KEEP_FUNCTION_SPREAD) |
                        (metric == PC_CALLS ? PC_KEEP_CALLS_SPREAD : 0);
            for (size_t slot = 0; slot < column->len; slot++)
                has_lost |= PC_CELLS(column, pc_spread)[slot].count == PC_SPREAD_LOST;
        }
    }
    return has_lost ? keep : 0;
}

bool pc_profile_can_recover_spreads(const pc_profile *profile) {
    return !(profile->values.traits & PC_UNATTRIBUTED) && pc_profile_is_exact(profile) &&
           spreads_to_recover(&profile->spreads);
}

bool pc_profile_recover_spreads(pc_profile *profile, pc_error *err) {
    unsigned keep = spreads_to_recover(&profile->spreads);
    pc_spreads_free(&profile->spreads);
    pc_scan scan = {0};
    pc_values own = {0};
    pc_rank_scratch scratch = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        pc_values_clear(&own);
        ok = pc_rank_load(&profile->store, row, &scan, &own, err);
        for (uint32_t metric = 0; ok && metric < profile->dictionary.metrics.len; metric++) {
            if (pc_rank_has_metric(row, metric) &&
                (metric != PC_CALLS || keep & PC_KEEP_CALLS_SPREAD))
                ok = add_to_spreads(profile, row->number, &own, metric, keep, &scratch) ||
                     pc_fail_nomem(err);
        }
        if (ok && !pc_spreads_end_rank(&profile->spreads, row->number, &scratch.unions))
            ok = pc_fail_nomem(err);
    }
    pc_rank_scratch_free(&scratch);
    pc_values_free(&own);
    pc_scan_free(&scan);
    return ok;
}
