#include "daemon/runs/upload_precedence.h"

#include "base/lower_bound.h"
#include "job/input/select_job.h"
#include "merge/annotations.h"

void pc_upload_precedence_free(pc_upload_precedence *pushed) {
    free(pushed->sources.items);
    free(pushed->elapsed_ms.items);
    pc_arena_free(&pushed->arena);
    pc_strings_free(&pushed->jobs_told);
    *pushed = (pc_upload_precedence){0};
}

bool pc_upload_precedence_add(pc_upload_precedence *pushed, uint32_t file, uint32_t group,
                              const pc_origin *origin) {
    if (!PC_EXTEND(pushed->sources, (size_t)PC_MAX(file, group) + 1) ||
        !PC_EXTEND(pushed->elapsed_ms, (size_t)file + 1))
        return false;
    pc_input_file *kept = &pushed->sources.items[file];
    pc_input_file source = {
        .path = "the uploads", .real = "", .caught = true, .index = file, .group = group};
    if (!kept->path || kept->start_ms != origin->start_ms) {
        if (!pc_input_file_set_origin(&source, origin, &pushed->arena))
            return false;
        *kept = source;
    }
    pushed->elapsed_ms.items[file] = origin->elapsed_ms;
    return true;
}

pc_upload_precedence_entry pc_upload_precedence_get(const pc_upload_precedence *pushed,
                                                    uint32_t file) {
    if (file >= pushed->elapsed_ms.len)
        return (pc_upload_precedence_entry){0};
    return (pc_upload_precedence_entry){pushed->sources.items[file],
                                        pushed->elapsed_ms.items[file]};
}

void pc_upload_precedence_restore(pc_upload_precedence *pushed, uint32_t file,
                                  const pc_upload_precedence_entry *entry) {
    if (file >= pushed->elapsed_ms.len)
        return;
    pushed->sources.items[file] = entry->source;
    pushed->elapsed_ms.items[file] = entry->elapsed_ms;
}

static const char *job_of(const pc_profile *profile, const pc_rank *row) {
    return (const char *)pc_dictionary_text(&profile->dictionary, row->job).data;
}

/* The row of the same job and rank, or NULL. */
static const pc_rank *watched_twin(const pc_profile *watched, const pc_input_file *source) {
    size_t count = watched ? watched->rows.len : 0;
    size_t low = PC_LOWER_BOUND(count, i, watched->rows.items[i].number < source->rank);
    for (; low < count && watched->rows.items[low].number == source->rank; low++)
        if (pc_rank_has_origin(&watched->rows.items[low], &watched->dictionary) &&
            strcmp(job_of(watched, &watched->rows.items[low]), source->job) == 0)
            return &watched->rows.items[low];
    return NULL;
}

/* As when the disk is full. A sum cannot be taken apart, so the uploads must stand for every one of
 * its files, and cover more time in all. */
static bool has_fallen_behind(const pc_profile *watched, const pc_upload_precedence *pushed) {
    if (!watched || watched->values.traits & PC_UNATTRIBUTED)
        return false;
    uint32_t *uploads = PC_NEW_ARRAY(uint32_t, watched->rows.len); /* by row */
    pc_value lead = 0;
    for (size_t i = 0; uploads && i < pushed->sources.len; i++) {
        const pc_input_file *source = &pushed->sources.items[i];
        const pc_rank *row = source->path ? watched_twin(watched, source) : NULL;
        if (row)
            uploads[row - watched->rows.items]++;
        if (row && !source->is_child)
            lead += (pc_value)pushed->elapsed_ms.items[i] * (PC_SECOND / 1000);
    }
    bool is_covered = uploads;
    for (size_t i = 0; is_covered && i < watched->rows.len; i++) {
        const pc_rank *row = &watched->rows.items[i];
        const pc_value *duration = pc_rank_fact(row, &watched->dictionary, PC_NOTE_DURATION);
        is_covered = uploads[i] >= row->files || !pc_rank_has_data(row);
        lead -= duration ? *duration : 0;
    }
    free(uploads);
    return is_covered && lead > 0;
}

/* A source that stands for the newest watched job; it has no path if there is none. */
static pc_input_file newest_watched(const pc_profile *watched, bool *is_all) {
    pc_input_file newest = {
        .job = "", .has_origin = true, .caught = true, .rank = PC_NONE, .index = PC_NONE};
    *is_all = watched && !(watched->values.traits & PC_UNATTRIBUTED);
    for (size_t i = 0; watched && i < watched->rows.len; i++) {
        const pc_rank *row = &watched->rows.items[i];
        const pc_value *start = pc_rank_fact(row, &watched->dictionary, PC_NOTE_START);
        if (!start || !pc_rank_has_origin(row, &watched->dictionary)) {
            *is_all &= !pc_rank_has_data(row);
            continue;
        }
        int64_t start_ms = (int64_t)(*start / (PC_SECOND / 1000));
        *is_all &= !newest.path || strcmp(newest.job, job_of(watched, row)) == 0;
        if (!newest.path ||
            pc_job_is_newer(job_of(watched, row), start_ms, newest.job, newest.start_ms)) {
            newest.path = "the watched files";
            newest.job = job_of(watched, row);
            newest.start_ms = start_ms;
        }
    }
    return newest;
}

static bool choose(pc_upload_precedence *pushed, const pc_merge_options *options,
                   const pc_profile **watched, pc_input_files *counted, pc_error *err) {
    if (has_fallen_behind(*watched, pushed))
        *watched = NULL;
    bool is_all;
    pc_input_file rival = newest_watched(*watched, &is_all);
    bool ok = true;
    for (size_t i = 0; ok && i < pushed->sources.len; i++) {
        const pc_input_file *source = &pushed->sources.items[i];
        ok = !source->path || watched_twin(*watched, source) || PC_PUSH(*counted, *source);
    }
    pc_input_files others = {0};
    ok = (ok && (!rival.path || options->only_job || PC_PUSH(*counted, rival))) ||
         pc_fail_nomem(err);
    ok = ok && pc_origins_choose(counted, options->only_job, &others, err);
    /* The rival was last, wherever it is now. A sum of several jobs cannot be taken apart. */
    if (counted->len && counted->items[counted->len - 1].index == PC_NONE)
        counted->len--;
    else if (others.len && others.items[others.len - 1].index == PC_NONE && is_all)
        *watched = NULL;
    else if (others.len && others.items[others.len - 1].index == PC_NONE)
        others.len--;
    pc_origins_tell(&others, options, &pushed->jobs_told);
    free(others.items);
    return ok;
}

static int compare_groups(const void *left, const void *right) {
    const pc_input_file *a = left;
    const pc_input_file *b = right;
    return a->group != b->group ? PC_ORDER(a->group, b->group) : PC_ORDER(a->index, b->index);
}

bool pc_upload_precedence_arrange(pc_upload_precedence *pushed, pc_segment_tree *sums,
                                  const pc_merge_options *options, const pc_profile **watched,
                                  pc_error *err) {
    if (!pushed->sources.len)
        return true;
    pc_input_files counted = {0};
    bool *is_set = PC_NEW_ARRAY(bool, pushed->sources.len); /* by group */
    bool ok = (is_set || pc_fail_nomem(err)) && choose(pushed, options, watched, &counted, err);
    PC_SORT(counted, compare_groups);
    for (size_t first = 0, end = 0; ok && first < counted.len; first = end) {
        end = pc_input_files_group_end(&counted, first);
        is_set[counted.items[first].group] = true;
        ok = pc_segment_tree_set_group(sums, counted.items[first].group, counted.items + first,
                                       end - first, err);
    }
    for (size_t i = 0; ok && i < pushed->sources.len; i++) {
        const pc_input_file *source = &pushed->sources.items[i];
        ok = !source->path || is_set[source->group] ||
             pc_segment_tree_set_group(sums, source->group, NULL, 0, err);
    }
    free(is_set);
    free(counted.items);
    return ok;
}
