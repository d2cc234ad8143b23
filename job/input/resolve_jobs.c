/* Chooses which job's dumps to merge when the inputs hold several jobs. */
#include "job/input/resolve_steps.h"

/* A file that competes with those of its scope. Its texts are borrowed. */
typedef struct {
    uint32_t file, scope;
    const char *job, *array;
    int64_t start_ms;
} entry;

typedef PC_VECTOR(entry) entries;

/* The scheduler's id, with which the id of each of its launches starts. */
static pc_bytes task_of(const entry *e) {
    return (pc_bytes){(const uint8_t *)e->job, strcspn(e->job, ".")};
}

static int newest_first(const void *left, const void *right) {
    const entry *a = left;
    const entry *b = right;
    if (a->scope != b->scope)
        return PC_ORDER(a->scope, b->scope);
    return a->start_ms != b->start_ms ? PC_ORDER(b->start_ms, a->start_ms) : strcmp(b->job, a->job);
}

/* Keeps the job that began last. If that is a task of an array, it keeps the last launch of each of
 * the array's tasks. `rivals` are of one scope, the newest first. */
static bool keep_newest(pc_resolver *r, const entry *rivals, size_t count) {
    pc_strings tasks = {0};
    PC_VECTOR(const char *) launches = {0}; /* by task */
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        const entry *e = &rivals[i];
        const char *wanted = rivals->job;
        if (*rivals->array && strcmp(e->array, rivals->array) == 0) {
            uint32_t task = pc_strings_intern(&tasks, task_of(e));
            ok = task < launches.len || (task != PC_NONE && PC_PUSH(launches, e->job));
            wanted = ok ? launches.items[task] : wanted;
        }
        if (strcmp(e->job, wanted) != 0)
            pc_leave_out(r, e->file, r->policy->job ? PC_SKIP_OTHER_JOB : PC_SKIP_OLDER_JOB,
                         !r->policy->job);
    }
    pc_strings_free(&tasks);
    free(launches.items);
    return ok;
}

static bool add_merged(entries *all, uint32_t index, const pc_candidate *file, pc_arena *arena) {
    pc_provenance held = {0};
    bool ok = pc_candidate_provenance(file, &held);
    entry e = {index, 0, pc_arena_copy(arena, pc_bytes_of(held.job)),
               pc_arena_copy(arena, pc_bytes_of(held.array)), held.start_ms};
    pc_provenance_free(&held);
    return ok && e.job && e.array && PC_PUSH(*all, e);
}

/* By default only the dumps that one input caught compete. For the latest job all files do, and
 * those that name no job count as the oldest. */
static bool list_rivals(pc_resolver *r, entries *all, pc_arena *arena) {
    bool is_latest = r->policy->job;
    for (uint32_t i = 0; i < r->count; i++) {
        const pc_candidate *file = &r->files[i];
        if (!pc_is_used(r, i))
            continue;
        entry e = {i, is_latest ? 0 : file->input, file->job, file->array, file->start_ms};
        if (!is_latest && file->history == PC_OLDER_IN_JOURNAL)
            pc_leave_out(r, i, PC_SKIP_OLDER_JOB, true);
        else if (is_latest && file->is_merged && !add_merged(all, i, file, arena))
            return false;
        else if (is_latest ? pc_candidate_is_dump(file)
                           : file->has_origin && file->found_by != PC_NAMED)
            if (!PC_PUSH(*all, e))
                return false;
    }
    return true;
}

static void keep_wanted(pc_resolver *r, const char *wanted) {
    for (size_t i = 0; i < r->count; i++) {
        const pc_candidate *file = &r->files[i];
        if (pc_is_used(r, i) && (file->has_origin || *file->job) &&
            !pc_job_id_matches(file->job, wanted) && strcmp(file->array, wanted) != 0)
            pc_leave_out(r, i, PC_SKIP_OTHER_JOB, false);
    }
}

bool pc_resolve_jobs(pc_resolver *r) {
    const char *wanted = r->policy->job;
    if (wanted && strcmp(wanted, "latest") != 0) {
        keep_wanted(r, wanted);
        return true;
    }
    entries all = {0};
    pc_arena arena = {0};
    bool ok = list_rivals(r, &all, &arena);
    PC_SORT(all, newest_first);
    for (size_t first = 0, end = 0; ok && first < all.len; first = end) {
        while (end < all.len && all.items[end].scope == all.items[first].scope)
            end++;
        ok = keep_newest(r, all.items + first, end - first);
    }
    free(all.items);
    pc_arena_free(&arena);
    return ok;
}
