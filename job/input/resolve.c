#include "job/input/resolve.h"

#include "job/input/file_name.h"
#include "job/input/resolve_steps.h"

static void apply_history(pc_resolver *r) {
    for (size_t i = 0; i < r->count; i++) {
        pc_file_history history = r->files[i].history;
        r->decisions[i] = (pc_decision){.other = PC_NONE, .rank = r->files[i].rank};
        if (history == PC_IS_OUTPUT)
            pc_leave_out(r, i, PC_SKIP_OUTPUT, false);
        else if (history == PC_IN_JOURNAL)
            pc_leave_out(r, i, PC_SKIP_IN_JOURNAL, false);
    }
}

/* Copies */

static void leave_out_copy(pc_resolver *r, size_t copy, size_t original, bool is_loss) {
    pc_leave_out(r, copy, PC_SKIP_COPY, is_loss);
    r->decisions[copy].other = (uint32_t)original;
}

/* `first` is the file with the shortest name of those that have the stem of `file`. */
static void judge_copy(pc_resolver *r, size_t first, size_t file) {
    const pc_candidate *original = &r->files[first];
    const pc_candidate *copy = &r->files[file];
    bool was_compressed = original->history == PC_VANISHED && copy->history != PC_VANISHED &&
                          (copy->is_copy || pc_name_is_compressed(copy->real));
    if (first != file && was_compressed && pc_is_used(r, first) && pc_candidate_is_dump(copy))
        leave_out_copy(r, first, file, false);
    else if (copy->is_copy)
        leave_out_copy(r, file, first == file ? PC_NONE : first, false);
    else if (first != file && original->side_file == PC_SIDE_FILE_PRESENT && original->has_origin &&
             !copy->has_origin && !copy->is_merged && copy->kind != PC_FILE_FOREIGN)
        leave_out_copy(r, file, first, true); /* a backup, which has lost its side file */
}

static void find_copies(pc_resolver *r) {
    for (size_t i = 0, first = 0; i < r->count; i++) {
        if (!pc_candidate_same_stem(&r->files[first], &r->files[i]))
            first = i;
        if (pc_is_used(r, i))
            judge_copy(r, first, i);
    }
}

/* Files that may be no profiles */

static bool is_text(const pc_candidate *file) {
    return (file->kind == PC_FILE_TEXT || file->kind == PC_FILE_BARE_TEXT) &&
           file->found_by == PC_CAUGHT && file->rank == PC_NONE;
}

/* Among names like its own, a file of another kind is likely to be a broken dump. It keeps its
 * rank, and reading it says what is wrong. Bare text there is folded stacks like the others. */
static void judge_series(pc_resolver *r, size_t first, size_t end) {
    bool is_all_foreign = true;
    bool has_dump = false;
    for (size_t i = first; i < end; i++) {
        const pc_candidate *file = &r->files[i];
        bool is_other_json = file->kind == PC_FILE_JSON && file->found_by == PC_CAUGHT;
        is_all_foreign &= (file->kind == PC_FILE_FOREIGN || is_other_json) && file->rank == PC_NONE;
        has_dump |=
            pc_candidate_is_dump(file) && (file->kind != PC_FILE_BARE_TEXT || !is_text(file));
    }
    for (size_t i = first; i < end; i++) {
        if (!pc_is_used(r, i))
            continue;
        r->decisions[i].must_stay = is_text(&r->files[i]);
        if (is_all_foreign)
            pc_leave_out(r, i, PC_SKIP_FOREIGN, true);
        else if (is_text(&r->files[i]) && !has_dump)
            pc_leave_out(r, i, PC_SKIP_TEXT, true);
    }
}

/* Text with no call paths, such as "steps 1000", and JSON of no known kind count only if there is
 * nothing else. */
static void judge_foreign_files(pc_resolver *r) {
    for (size_t first = 0, end = 0; first < r->count; first = end) {
        while (end < r->count && pc_candidate_same_series(&r->files[first], &r->files[end]))
            end++;
        judge_series(r, first, end);
    }
    bool has_profile = r->policy->removes;
    for (size_t i = 0; i < r->count; i++)
        has_profile |= pc_is_used(r, i) && (r->files[i].kind <= PC_FILE_BARE_TEXT ||
                                            r->files[i].kind == PC_FILE_STREAM);
    for (size_t i = 0; i < r->count && !has_profile; i++)
        if (r->decisions[i].kind == PC_SKIP_TEXT ||
            (r->decisions[i].kind == PC_SKIP_FOREIGN && r->files[i].kind == PC_FILE_JSON))
            pc_leave_out(r, i, PC_USE, false);
}

/* Text with call paths gives way to the dumps of another format in its directory. Unless it is
 * among folded stacks, it also gives way to what an earlier --remove made of those dumps. */
static void judge_text(pc_resolver *r, size_t first, size_t end) {
    bool has_dump = false;
    bool has_merge = false;
    bool has_folded = false;
    size_t texts = 0;
    for (size_t i = first; i < end; i++) {
        const pc_candidate *file = &r->files[i];
        has_dump |= file->kind == PC_FILE_PROFILE && !file->is_merged && pc_is_used(r, i);
        has_merge |= file->kind == PC_FILE_PROFILE && file->is_merged;
        texts += file->kind == PC_FILE_TEXT && pc_is_used(r, i);
        has_folded |= pc_candidate_is_dump(file) && file->kind != PC_FILE_PROFILE &&
                      (!is_text(file) || pc_candidate_is_in_series(r->files, r->count, i));
    }
    bool has_output = r->policy->removes && r->policy->output && r->policy->output->ranks.len;
    bool gives_way = has_dump || (!has_folded && (has_output || (has_merge && texts == 1)));
    for (size_t i = first; gives_way && i < end; i++)
        if (pc_is_used(r, i) && is_text(&r->files[i]))
            pc_leave_out(r, i, PC_SKIP_TEXT, true);
}

/* A single folded file beside a job's ranks in another format was most likely made from them. */
static void judge_folded(pc_resolver *r, size_t first, size_t end) {
    bool has_ranks = false;
    for (size_t i = first; i < end && !has_ranks; i++) {
        const pc_candidate *file = &r->files[i];
        has_ranks =
            file->kind == PC_FILE_PROFILE && !file->is_merged && pc_is_used(r, i) &&
            (pc_candidate_names_its_rank(file) || pc_candidate_is_in_series(r->files, r->count, i));
    }
    for (size_t i = first; has_ranks && i < end; i++)
        if (r->files[i].kind == PC_FILE_FOLDED && !r->files[i].record && pc_is_used(r, i) &&
            pc_candidate_may_be_sum(r->files, r->count, i))
            pc_leave_out(r, i, PC_SKIP_TEXT, true);
}

static size_t directory_end(const pc_resolver *r, size_t first) {
    size_t end = first;
    while (end < r->count && r->files[end].directory == r->files[first].directory)
        end++;
    return end;
}

/* What the output has already */

bool pc_resolved_provenance(const pc_candidates *files, const pc_decision *decisions,
                            pc_provenance *used) {
    bool ok = true;
    for (size_t i = 0; ok && i < files->len; i++) {
        if (decisions[i].kind != PC_USE)
            continue;
        pc_provenance own = {0};
        ok = pc_candidate_provenance(&files->items[i], &own) && pc_provenance_add(used, &own);
        pc_provenance_free(&own);
    }
    pc_provenance_sort(used);
    return ok;
}

/* If the inputs have all that the output holds, it is written anew from them, so that later dumps
 * take the place of earlier ones. They must bring more if the output was to be kept, or if one is a
 * merged file, which may have less detail. */
static bool replace_output(const pc_resolver *r, const pc_candidates *files, bool *replace) {
    pc_provenance used = {0};
    bool ok = pc_resolved_provenance(files, r->decisions, &used);
    bool has_merge = false;
    for (size_t i = 0; i < r->count; i++)
        has_merge |= pc_is_used(r, i) && r->files[i].is_merged;
    used.has_others = false;
    *replace = pc_provenance_covers(&used, r->policy->output) &&
               !((has_merge || r->policy->adds_to_output) &&
                 pc_provenance_covers(r->policy->output, &used));
    pc_provenance_free(&used);
    return ok;
}

static bool leave_out_held(pc_resolver *r, const pc_candidates *files) {
    const pc_provenance *held = r->policy->output;
    bool replace = false;
    if (!held || !held->processes.len)
        return true;
    bool ok = replace_output(r, files, &replace);
    bool has_later = false;
    bool has_only_held_dumps = true;
    for (size_t i = 0; ok && !replace && i < r->count; i++) {
        pc_provenance own = {0};
        ok = !pc_is_used(r, i) || pc_candidate_provenance(&r->files[i], &own);
        if (pc_provenance_overlaps(&own, held))
            pc_leave_out(r, i, PC_SKIP_IN_OUTPUT, !pc_provenance_covers(held, &own));
        has_later |= r->decisions[i].kind == PC_SKIP_IN_OUTPUT && r->decisions[i].is_loss;
        has_only_held_dumps &= !pc_is_used(r, i) && !(own.processes.len && r->files[i].is_merged);
        pc_provenance_free(&own);
    }
    /* Unless it was asked to keep its content, it is the output that makes way for later dumps. */
    bool reads_held =
        has_later ? !r->policy->adds_to_output : has_only_held_dumps && r->policy->has_more_to_do;
    for (size_t i = 0; reads_held && i < r->count; i++)
        if (r->decisions[i].kind == PC_SKIP_IN_OUTPUT)
            pc_leave_out(r, i, PC_USE, false);
    return ok;
}

static bool run_steps(pc_resolver *r, const pc_candidates *files) {
    apply_history(r);
    find_copies(r);
    judge_foreign_files(r);
    for (size_t first = 0; first < r->count; first = directory_end(r, first))
        judge_text(r, first, directory_end(r, first));
    if (!pc_resolve_jobs(r) || !pc_resolve_processes(r))
        return false;
    for (size_t first = 0; first < r->count; first = directory_end(r, first)) {
        if (!pc_resolve_merges(r, first, directory_end(r, first)))
            return false;
        judge_folded(r, first, directory_end(r, first));
    }
    for (size_t i = 0; i < r->count && r->policy->removes; i++)
        if (pc_is_used(r, i) && r->files[i].is_running)
            pc_leave_out(r, i, PC_SKIP_RUNNING, true);
    return pc_resolve_ranks(r) && leave_out_held(r, files) && pc_resolve_groups(r);
}

pc_decision *pc_resolve(const pc_candidates *files, const pc_policy *policy) {
    pc_resolver r = {files->items, files->len, policy, PC_NEW_ARRAY(pc_decision, files->len)};
    if (r.decisions && run_steps(&r, files))
        return r.decisions;
    free(r.decisions);
    return NULL;
}
