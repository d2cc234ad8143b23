#include "daemon/runs/snapshot.h"

#include "base/clock.h"
#include "merge/annotations.h"
#include "merge/lookup.h"
#include "merge/unit_check.h"

#include <math.h>

double pc_unix_time(void) {
    return round(pc_clock_wall() * 1e3) / 1e3;
}

static double seconds_in(const pc_profile *profile, const char *note_name) {
    uint32_t note = pc_profile_find_note(profile, PC_ROOT, note_name);
    return note == PC_NONE ? NAN
                           : pc_value_to_double(pc_profile_note_value(profile, note), PC_SECOND);
}

/* The function with the largest self value. */
static bool find_top_function(const pc_profile *profile, pc_run_summary *summary) {
    const pc_dictionary *dictionary = &profile->dictionary;
    uint32_t metric = pc_profile_default_metric(profile);
    const pc_sparse_array *stats = &profile->values.functions;
    const pc_sparse_array *tree = pc_values_tree(&profile->values, metric);
    pc_value *self = PC_NEW_ARRAY(pc_value, dictionary->frames.len);
    if (!self)
        return false;
    for (size_t slot = 0; metric < PC_FIXED_METRICS && slot < stats->len; slot++)
        self[stats->ids[slot]] += pc_stat_self(&PC_CELLS(stats, pc_stat)[slot], metric);
    for (size_t slot = 0; slot < tree->len; slot++)
        if (tree->ids[slot] != PC_ROOT)
            self[dictionary->nodes.items[tree->ids[slot]].frame] += PC_CELLS(tree, pc_value)[slot];
    uint32_t top = 0;
    for (uint32_t frame = 1; frame < dictionary->frames.len; frame++)
        top = self[frame] > self[top] ? frame : top;
    if (dictionary->frames.len)
        pc_label_set(summary->top_function, PC_LABEL_SIZE, pc_frame_name(dictionary, top));
    free(self);
    return true;
}

/* Ranks run side by side, so a run lasts as long as the longest, and peaks as high as the highest.
 */
static void summarize_row(const pc_dictionary *dictionary, const pc_rank *row,
                          pc_run_summary *summary) {
    const pc_value *duration = pc_rank_fact(row, dictionary, PC_NOTE_DURATION);
    pc_value seconds = duration ? *duration : pc_rank_total(row, PC_TIME);
    if (duration || seconds)
        summary->duration = fmax(summary->duration, pc_value_to_double(seconds, PC_SECOND));
    const pc_series *resident = pc_rank_series(row, dictionary, PC_SERIES_RESIDENT);
    for (size_t i = 0; resident && i < resident->points.len; i++)
        summary->peak_memory =
            fmax(summary->peak_memory, pc_value_to_double(resident->points.items[i].value, PC_ONE));
}

pc_snapshot *pc_snapshot_create(pc_profile *profile, pc_error *err) {
    pc_run_summary summary = PC_NO_SUMMARY;
    pc_snapshot *snapshot = find_top_function(profile, &summary) ? malloc(sizeof *snapshot) : NULL;
    if (!snapshot) {
        pc_profile_free(profile);
        pc_error_set_nomem(err);
        return NULL;
    }
    summary.start = seconds_in(profile, PC_NOTE_START);
    summary.period = seconds_in(profile, PC_NOTE_PERIOD);
    for (size_t i = 0; i < profile->rows.len; i++)
        summarize_row(&profile->dictionary, &profile->rows.items[i], &summary);
    size_t ranks = pc_rankset_size(&profile->ranks);
    size_t rows = pc_profile_population(profile, PC_NONE).count;
    pc_totals totals = {PC_MAX(ranks, rows), profile->dictionary.frames.len,
                        pc_values_total(&profile->values, PC_CALLS),
                        pc_values_total(&profile->values, PC_TIME)};
    *snapshot = (pc_snapshot){1, *profile, totals, summary};
    *profile = (pc_profile){0};
    pc_profile_check_units(&snapshot->profile, &snapshot->mismatch);
    snapshot->cache = pc_analysis_cache_create(&snapshot->profile);
    if (snapshot->cache && pc_stuck_find(&snapshot->stuck, &snapshot->profile, err))
        return snapshot;
    pc_snapshot_release(snapshot);
    pc_error_set_nomem(err);
    return NULL;
}

pc_snapshot *pc_snapshot_hold(pc_snapshot *snapshot) {
    if (snapshot)
        snapshot->holders++;
    return snapshot;
}

void pc_snapshot_release(pc_snapshot *snapshot) {
    if (!snapshot || --snapshot->holders)
        return;
    pc_analysis_cache_destroy(snapshot->cache);
    pc_profile_free(&snapshot->profile);
    free(snapshot);
}

bool pc_snapshot_repeats_ranks(const pc_snapshot *snapshot) {
    return snapshot->totals.ranks > pc_rankset_size(&snapshot->profile.ranks);
}
