#include "job/output/plan_removals.h"

#include "base/env/path_pattern.h"
#include "job/output/formats.h"

static bool check_outputs(const pc_commit *commit, pc_merge_result *result, pc_error *err) {
    bool has_all = false;
    bool has_ranks = pc_pattern_has_rank(pc_bytes_of(commit->options->outputs.items[0]));
    for (size_t i = 0; i < commit->count; i++) {
        const pc_format *format = commit->outputs[i].format;
        has_all |=
            pc_output_has_all_inputs(commit->options, format, &result->profile, &result->statuses);
        has_ranks |= (format->holds & PC_HOLDS_RANKS) != 0;
    }
    if (!has_all)
        return pc_fail(err, PC_ERR_USAGE,
                       "--remove would lose data, since no output can hold everything that the "
                       "inputs measured; add a .pcprof output");
    if (!has_ranks)
        pc_warn(&result->warnings, PC_WARNING,
                "--remove discards the only per-rank data, which no output here can hold; a "
                ".pcprof output would keep the spread across ranks");
    return true;
}

static bool add_item(pc_removal_items *removals, pc_file_list *listing, size_t index, pc_file_id id,
                     pc_disposal disposal, uint32_t reader) {
    const pc_candidate *file = &listing->files.items[index];
    char own[PC_HOST_NAME_SIZE];
    const char *host = file->directory < listing->directories.len
                           ? listing->directories.items[file->directory].host
                           : pc_arena_copy(&listing->arena, pc_bytes_of(pc_host_name(own)));
    if (!id.modified) /* a stream */
        return true;
    return host && PC_PUSH(*removals, (pc_removal_item){file->real, host, id, disposal, reader});
}

static bool add_read_files(pc_merge_result *result, const uint32_t *readers,
                           pc_removal_items *removals) {
    for (size_t i = 0; i < result->statuses.list.len; i++) {
        const pc_file_status *status = &result->statuses.list.items[i];
        const pc_candidate *file = &result->listing.files.items[status->index];
        if (status->outcome == PC_SELECTED)
            pc_warn(&result->warnings, PC_WARNING,
                    "%s: not removed: --ranks takes only a part of it, and would again",
                    file->path);
        if (status->outcome > PC_PARTIAL)
            continue;
        pc_disposal disposal =
            file->side_file == PC_SIDE_FILE_PRESENT ? PC_DELETE_WITH_ORIGIN : PC_DELETE;
        if (status->outcome == PC_PARTIAL)
            disposal = PC_SET_ASIDE;
        if (result->decisions[status->index].must_stay) {
            disposal = PC_SPARE;
            pc_warn(&result->warnings, PC_WARNING,
                    "%s: merged, but not removed: it may be ordinary text that only looks like "
                    "folded stacks; to remove it, name it on its own, match it with %%d, or call "
                    "it NAME.folded",
                    file->path);
        }
        if (!add_item(removals, &result->listing, status->index, status->id, disposal,
                      readers[status->index]))
            return false;
    }
    return true;
}

/* Whether the file is left out only because of the files that are about to be removed. */
static bool would_count_later(const pc_candidates *files, size_t index, pc_decision_kind kind) {
    if (kind == PC_SKIP_TEXT)
        return files->items[index].kind == PC_FILE_FOLDED ||
               (files->items[index].kind == PC_FILE_TEXT &&
                pc_candidate_is_in_series(files->items, files->len, index));
    return kind == PC_SKIP_COPY || kind == PC_SKIP_SUM || kind == PC_SKIP_SUPERSEDED ||
           kind == PC_SKIP_MERGE || kind == PC_SKIP_OLDER_MERGE || kind == PC_SKIP_OLDER_JOB;
}

bool pc_plan_removals(const pc_commit *commit, pc_merge_result *result, pc_removal_items *removals,
                      pc_error *err) {
    const pc_candidates *files = &result->listing.files;
    if (!check_outputs(commit, result, err))
        return false;
    uint32_t *readers = PC_NEW_ARRAY(uint32_t, files->len); /* by file */
    for (size_t i = 0; readers && i < result->sources.len; i++)
        readers[result->sources.items[i].index] = result->sources.items[i].owner;
    bool ok = readers && add_read_files(result, readers, removals);
    free(readers);
    for (size_t i = 0; ok && i < files->len; i++) {
        pc_decision_kind kind = result->decisions[i].kind;
        if (would_count_later(files, i, kind))
            ok = add_item(removals, &result->listing, i, files->items[i].id,
                          kind == PC_SKIP_OLDER_JOB ? PC_OLDER_JOB : PC_PASS_OVER, PC_NONE);
    }
    return ok || pc_fail_nomem(err);
}
