#include "merge/profile.h"

#include "merge/overflow.h"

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
    pc_values_free(&scratch->kept);
}

void pc_profile_free(pc_profile *profile) {
    pc_dictionary_free(&profile->dictionary);
    pc_values_free(&profile->values);
    pc_spreads_free(&profile->spreads);
    for (size_t i = 0; i < profile->rows.len; i++)
        pc_rank_free(&profile->rows.items[i]);
    free(profile->rows.items);
    pc_rankset_free(&profile->ranks);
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

static bool add_metric(pc_profile *profile, pc_rank *row, const pc_values *values, uint32_t metric,
                       unsigned keep, pc_measures *measured) {
    bool keeps_spread = keep & (PC_KEEP_FUNCTION_SPREAD | PC_KEEP_NODE_SPREAD);
    pc_value total = keeps_spread ? pc_values_total(values, metric) : 0;
    if (!PC_PUSH(row->totals, (pc_cell){total, metric, 0}))
        return false;
    if (!keeps_spread || (metric == PC_CALLS && !(keep & PC_KEEP_CALLS_SPREAD)))
        return true;
    for (int kind = 0; kind < PC_SPREAD_KINDS; kind++)
        pc_sparse_array_clear(&measured->of[kind]);
    if (!measure(measured, &profile->dictionary, values, metric))
        return false;
    if (keep & PC_KEEP_FUNCTION_SPREAD) {
        const pc_sparse_array *self = &measured->of[PC_BY_FUNCTION];
        if (!pc_rank_add_largest(row, &profile->dictionary, metric, self) ||
            !pc_spreads_add_rank(&profile->spreads, metric, PC_BY_FUNCTION, row->number, self))
            return false;
    }
    return !(keep & PC_KEEP_NODE_SPREAD) ||
           pc_spreads_add_rank(&profile->spreads, metric, PC_BY_NODE, row->number,
                               &measured->of[PC_BY_NODE]);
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

static bool add_data(pc_profile *profile, pc_rank *row, const pc_values *values, unsigned keep,
                     pc_rank_scratch *scratch) {
    row->complete = keep & (PC_KEEP_ALL_SELF_VALUES | PC_KEEP_RANK_VALUES | PC_KEEP_RANK_TREES);
    const pc_values trees = {.traits = values->traits, .trees = values->trees};
    const pc_values *kept = keep & PC_KEEP_RANK_VALUES  ? values
                            : keep & PC_KEEP_RANK_TREES ? &trees
                                                        : NULL;
    for (uint32_t metric = 0; metric < profile->dictionary.metrics.len; metric++)
        if (was_measured(values, metric) &&
            !add_metric(profile, row, values, metric, keep, &scratch->measured))
            return false;
    if (!add_facts(row, &profile->dictionary, &values->notes))
        return false;
    if (kept && !pc_rank_keep(row, &profile->dictionary, kept, NULL, &scratch->kept))
        return false;
    return pc_values_add(&profile->values, &profile->dictionary, values, NULL) &&
           pc_rankset_add(&profile->ranks, row->number);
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
    bool ok = row->host != PC_NONE && row->job != PC_NONE;
    if (ok && pc_rank_has_data(row))
        ok = add_data(profile, row, values, keep, scratch);
    ok = ok && PC_PUSH(profile->rows, *row);
    if (!ok)
        pc_rank_free(row);
    *row = (pc_rank){0};
    return ok || pc_fail_nomem(err);
}

static bool copy_row(pc_profile *profile, const pc_rank *row, const pc_remap *remap,
                     pc_values *scratch) {
    if (!PC_PUSH(profile->rows, (pc_rank){0}))
        return false;
    pc_rank *copy = &profile->rows.items[profile->rows.len - 1];
    return pc_rank_copy(copy, row, remap) &&
           (!row->kept || pc_rank_keep(copy, &profile->dictionary, row->kept, remap, scratch));
}

bool pc_profile_copy_rows(pc_profile *profile, const pc_profile *more, const pc_remap *remap) {
    pc_values scratch = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < more->rows.len; i++)
        ok = copy_row(profile, &more->rows.items[i], remap, &scratch);
    pc_values_free(&scratch);
    return ok;
}

bool pc_profile_add_mapped(pc_profile *profile, const pc_profile *more, const pc_remap *remap) {
    profile->magnitude += more->magnitude;
    if (!pc_profile_copy_rows(profile, more, remap) ||
        !pc_rankset_unite(&profile->ranks, &more->ranks))
        return false;
    if (!pc_values_add(&profile->values, &profile->dictionary, &more->values, remap))
        return false;
    return pc_spreads_add(&profile->spreads, &more->spreads, remap);
}

bool pc_profile_merge(pc_profile *profile, const pc_profile *more, pc_path_rewriter *rewriter,
                      pc_error *err) {
    if (!pc_profile_has_room(profile, more->magnitude, err))
        return false;
    pc_remap remap;
    bool ok = pc_remap_import(&remap, &profile->dictionary, &more->dictionary, rewriter) &&
              pc_profile_add_mapped(profile, more, &remap);
    pc_remap_free(&remap);
    return ok || pc_fail_nomem(err);
}

/* Drops from every row the self values of `metric` that no longer have a spread. */
static void drop_stale_cells(pc_profile *profile, uint32_t metric) {
    const pc_sparse_array *spreads = pc_spreads_column(&profile->spreads, metric, PC_BY_FUNCTION);
    for (size_t i = 0; i < profile->rows.len; i++) {
        pc_rank *row = &profile->rows.items[i];
        size_t len = 0;
        for (size_t at = 0; at < row->largest.len; at++) {
            pc_cell cell = row->largest.items[at];
            const pc_spread *entry = PC_FIND(spreads, pc_spread, cell.id);
            if (cell.metric != metric || (entry && entry->count != PC_SPREAD_LOST))
                row->largest.items[len++] = cell;
        }
        row->complete = row->complete && len == row->largest.len;
        row->largest.len = len;
    }
}

static bool lose_changed(pc_profile *profile, const pc_values *changed, uint32_t metric) {
    pc_measures before = {0};
    pc_measures after = {0};
    bool ok = measure(&before, &profile->dictionary, &profile->values, metric) &&
              measure(&after, &profile->dictionary, changed, metric);
    for (int kind = 0; ok && kind < PC_SPREAD_KINDS; kind++)
        ok = pc_spreads_lose_changed(&profile->spreads, metric, kind, &before.of[kind],
                                     &after.of[kind]);
    if (ok)
        drop_stale_cells(profile, metric);
    free_measures(&before);
    free_measures(&after);
    return ok;
}

bool pc_profile_replace_values(pc_profile *profile, pc_values *changed, pc_error *err) {
    for (uint32_t metric = 0; metric < profile->dictionary.metrics.len; metric++)
        if (!lose_changed(profile, changed, metric))
            return pc_fail_nomem(err);
    pc_values_free(&profile->values);
    profile->values = *changed;
    *changed = (pc_values){0};
    return true;
}
