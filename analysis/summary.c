#include "analysis/summary.h"

#include "merge/annotations.h"
#include "merge/lookup.h"
#include "merge/tree_index.h"

static bool read_notes(pc_profile_summary *summary, const pc_profile *profile) {
    bool ok = true;
    for (uint32_t note = 0; ok && note < profile->dictionary.notes.len; note++) {
        const pc_value *value = PC_FIND(&profile->values.notes, pc_value, note);
        if (profile->dictionary.notes.items[note].node != PC_ROOT)
            summary->has_lines |= pc_profile_note_is(profile, note, PC_NOTE_LINE);
        else if (pc_profile_note_is(profile, note, PC_NOTE_FORMAT))
            ok = PC_PUSH(summary->formats, note);
        else if (pc_profile_note_is(profile, note, PC_NOTE_PROGRAM))
            ok = PC_PUSH(summary->programs, profile->dictionary.notes.items[note].text);
        else if (pc_profile_note_is(profile, note, PC_NOTE_START))
            summary->start = value;
        else if (pc_profile_note_is(profile, note, PC_NOTE_PERIOD))
            summary->period = value;
        else if (pc_profile_note_is(profile, note, PC_NOTE_WORLD_SIZE) && value && *value > 0)
            summary->world_size = value;
    }
    return ok;
}

static bool add_once(pc_ids *list, pc_sparse_array *seen, uint32_t string) {
    return string == PC_EMPTY || PC_FIND(seen, bool, string) ||
           (PC_TOUCH(seen, bool, string) && PC_PUSH(*list, string));
}

static bool read_rows(pc_profile_summary *summary, const pc_profile *profile) {
    pc_sparse_array hosts = {0};
    pc_sparse_array jobs = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        const pc_value *duration = pc_rank_fact(row, &profile->dictionary, PC_NOTE_DURATION);
        if (duration && (!summary->longest || *duration > *summary->longest))
            summary->longest = duration;
        summary->has_series |= row->series.len > 0;
        int finality = pc_rank_finality(row, &profile->dictionary);
        ok = (finality < 0 || pc_rankset_add(&summary->by_finality[finality], row->number)) &&
             pc_rankset_add(&summary->in_state[row->state], row->number) &&
             add_once(&summary->hosts, &hosts, row->host) &&
             add_once(&summary->jobs, &jobs, row->job);
    }
    pc_sparse_array_free(&hosts);
    pc_sparse_array_free(&jobs);
    return ok;
}

static bool read_metrics(pc_profile_summary *summary, const pc_profile *profile) {
    bool *ends = PC_NEW_ARRAY(bool, profile->dictionary.nodes.len);
    bool ok = ends;
    for (uint32_t metric = 0; ok && metric < profile->dictionary.metrics.len; metric++) {
        const pc_sparse_array *tree = pc_values_tree(&profile->values, metric);
        for (size_t slot = 0; slot < tree->len; slot++) {
            summary->stacks += !ends[tree->ids[slot]];
            ends[tree->ids[slot]] = true;
        }
        ok = !pc_values_have_metric(&profile->values, metric) || PC_PUSH(summary->metrics, metric);
    }
    free(ends);
    return ok;
}

bool pc_profile_summarize(pc_profile_summary *summary, const pc_profile *profile, pc_error *err) {
    pc_tree tree;
    bool ok = pc_tree_init(&tree, profile, err);
    *summary = (pc_profile_summary){.depth = tree.max_depth};
    pc_tree_free(&tree);
    if (!ok)
        return false;
    if (!read_notes(summary, profile) || !read_rows(summary, profile) ||
        !read_metrics(summary, profile))
        return pc_fail_nomem(err);
    return true;
}

void pc_profile_summary_free(pc_profile_summary *summary) {
    free(summary->formats.items);
    free(summary->programs.items);
    free(summary->hosts.items);
    free(summary->jobs.items);
    free(summary->metrics.items);
    for (size_t state = 0; state < PC_COUNT(summary->in_state); state++)
        pc_rankset_free(&summary->in_state[state]);
    for (size_t i = 0; i < PC_COUNT(summary->by_finality); i++)
        pc_rankset_free(&summary->by_finality[i]);
    *summary = (pc_profile_summary){0};
}
