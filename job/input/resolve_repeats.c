/* Finds the files whose data other files bring too. */
#include "base/atomic_file.h"
#include "job/input/file_name.h"
#include "job/input/resolve_steps.h"

/* By process, where the records say which processes a file holds */

typedef struct {
    pc_strings ids;
    pc_ids holders;                  /* by id: the file that counts for that process */
    PC_VECTOR(pc_provenance) merges; /* by file; filled only for merged ones */
} claims;

/* A dump's is a view of the candidate. */
static pc_provenance provenance_of(const pc_resolver *r, const claims *c, uint32_t file) {
    if (r->files[file].is_merged)
        return c->merges.items[file];
    return (pc_provenance){.processes = {(pc_dump_process *)&r->files[file].process, 1}};
}

static bool is_filtered(const pc_resolver *r, const claims *c, uint32_t file) {
    return r->files[file].is_merged && c->merges.items[file].processes.items[0].covered_ms == 0;
}

static uint32_t *holder_of(claims *c, const pc_dump_process *process) {
    uint32_t id =
        pc_strings_intern(&c->ids, (pc_bytes){(const uint8_t *)&process->id, sizeof process->id});
    if (id == PC_NONE || (id == c->holders.len && !PC_PUSH(c->holders, PC_NONE)))
        return NULL;
    return &c->holders.items[id];
}

typedef struct {
    uint32_t rival;     /* some file that has one of its processes, or PC_NONE */
    bool covers_rivals; /* it has all the data of every such file */
    bool brings_more;
} comparison;

static bool compare_with_holders(const pc_resolver *r, claims *c, const pc_provenance *own,
                                 comparison *found) {
    *found = (comparison){PC_NONE, true, own->has_others};
    bool ok = true;
    for (size_t i = 0; ok && i < own->processes.len; i++) {
        const pc_dump_process *process = &own->processes.items[i];
        const uint32_t *holder = holder_of(c, process);
        ok = holder;
        if (!ok || *holder == PC_NONE) {
            found->brings_more = true;
            continue;
        }
        pc_provenance theirs = provenance_of(r, c, *holder);
        found->rival = *holder;
        found->brings_more |=
            pc_provenance_find(&theirs, process->id)->covered_ms < process->covered_ms;
        if (theirs.processes.items[0].id == process->id) /* once for each rival */
            found->covers_rivals &= pc_provenance_covers(own, &theirs);
        else
            found->covers_rivals &= pc_provenance_find(own, theirs.processes.items[0].id) != NULL;
    }
    return ok;
}

static void supersede(pc_resolver *r, uint32_t file, uint32_t by, bool is_loss) {
    pc_leave_out(r, file, PC_SKIP_SUPERSEDED, is_loss);
    r->decisions[file].other = by;
}

/* A file takes the place of those that it overlaps if it has all their data, and more. */
static bool claim(pc_resolver *r, claims *c, uint32_t file) {
    pc_provenance own = provenance_of(r, c, file);
    comparison found;
    if (!compare_with_holders(r, c, &own, &found))
        return false;
    /* Filtered merges may hold different samples, so only the user can tell whether they add up. */
    bool may_differ =
        found.rival != PC_NONE && is_filtered(r, c, file) && is_filtered(r, c, found.rival);
    if (may_differ && r->files[file].found_by == PC_NAMED)
        return true;
    if (found.rival != PC_NONE && (may_differ || !found.covers_rivals || !found.brings_more)) {
        supersede(r, file, found.rival, found.brings_more || may_differ);
        return true;
    }
    for (size_t i = 0; i < own.processes.len; i++) {
        uint32_t *holder = holder_of(c, &own.processes.items[i]);
        if (!holder)
            return false;
        if (*holder != PC_NONE)
            supersede(r, *holder, file, false);
        *holder = file;
    }
    return true;
}

/* Of equals the first counts: dumps that are there, then vanished ones, then merged files, of which
 * .pcprof files hold most and folded stacks least. */
enum { TURNS = 5 };
static int turn_of(const pc_candidate *file) {
    if (!file->is_merged)
        return file->history == PC_VANISHED;
    return pc_bytes_ends(pc_name_stem(file->real), ".pcprof") ? 2
           : file->kind == PC_FILE_PROFILE                    ? 3
                                                              : 4;
}

bool pc_resolve_processes(pc_resolver *r) {
    claims c = {0};
    bool ok = true;
    for (int turn = 0; turn < TURNS; turn++) {
        for (uint32_t i = 0; ok && i < r->count; i++) {
            const pc_candidate *file = &r->files[i];
            if (!pc_is_used(r, i) || turn_of(file) != turn || file->kind > PC_FILE_BARE_TEXT)
                continue;
            if (file->is_merged)
                ok = PC_EXTEND(c.merges, (size_t)i + 1) &&
                     pc_candidate_provenance(file, &c.merges.items[i]);
            if (ok && (file->is_merged || file->process.id))
                ok = claim(r, &c, i);
        }
    }
    for (size_t i = 0; i < c.merges.len; i++)
        pc_provenance_free(&c.merges.items[i]);
    free(c.merges.items);
    free(c.holders.items);
    pc_strings_free(&c.ids);
    return ok;
}

/* By rank and by content, among the files of one directory */

/* The dumps of a directory that are still to be used. */
typedef struct {
    size_t first, end, count;
    pc_provenance held; /* with any number in an unnumbered file's name among the ranks */
    uint32_t unnumbered;
    const pc_candidate *example;
    pc_name_pattern named; /* of those that were named outright */
} neighbours;

static bool is_used_dump(const pc_resolver *r, size_t file) {
    return pc_is_used(r, file) && pc_candidate_is_dump(&r->files[file]);
}

static bool add_numbers_in_name(pc_rankset *ranks, const char *path) {
    for (const char *at = pc_path_base(path); *(at += strcspn(at, "0123456789"));) {
        char *end;
        unsigned long long number = strtoull(at, &end, 10);
        if (number <= PC_RANK_MAX && !pc_rankset_add(ranks, (uint32_t)number))
            return false;
        at = end;
    }
    return true;
}

static bool list_neighbours(const pc_resolver *r, neighbours *n) {
    bool ok = true;
    for (size_t i = n->first; ok && i < n->end; i++) {
        const pc_candidate *dump = &r->files[i];
        if (!is_used_dump(r, i))
            continue;
        n->count++;
        n->example = n->example ? n->example : dump;
        n->unnumbered += dump->rank == PC_NONE;
        if (dump->found_by == PC_NAMED)
            pc_name_pattern_add(&n->named, pc_name_stem(dump->real));
        pc_provenance own = {0};
        ok = pc_candidate_provenance(dump, &own) && pc_provenance_add(&n->held, &own) &&
             (dump->rank != PC_NONE || add_numbers_in_name(&n->held.ranks, dump->real));
        pc_provenance_free(&own);
    }
    return ok;
}

/* Whether `file` equals the sum of two or more of the dumps: all the others, or those of `ranks`,
 * or those that are numbered. */
static bool is_sum(const pc_resolver *r, const neighbours *n, size_t file, const pc_rankset *ranks,
                   bool only_numbered) {
    pc_fingerprint sum = {0};
    size_t terms = 0;
    for (size_t i = n->first; r->files[file].fingerprint && i < n->end; i++) {
        const pc_candidate *dump = &r->files[i];
        if (i == file || !is_used_dump(r, i) ||
            (ranks && dump->rank != PC_NONE && !pc_rankset_has(ranks, dump->rank)) ||
            (only_numbered && dump->rank == PC_NONE &&
             !pc_candidate_is_in_series(r->files, r->count, i)))
            continue;
        if (!ranks && dump->fingerprint && pc_candidate_may_be_sum(r->files, r->count, i) &&
            pc_fingerprint_matches(r->files[file].fingerprint, dump->fingerprint))
            continue; /* a second sum */
        if (!dump->fingerprint || pc_fingerprint_exceeds(&sum, r->files[file].fingerprint))
            return false;
        pc_fingerprint_add(&sum, dump->fingerprint);
        terms++;
    }
    return terms >= (ranks ? 1 : 2) && pc_fingerprint_matches(r->files[file].fingerprint, &sum);
}

/* How many seconds before the dumps the merged file was written. */
static double seconds_older(const pc_candidate *merged, const neighbours *n) {
    if (!merged->id.modified || !n->example->id.modified)
        return 0;
    return ((double)n->example->id.modified - (double)merged->id.modified) * 1e-9;
}

static void judge_by_ranks(pc_resolver *r, const neighbours *n, size_t file,
                           const pc_provenance *held) {
    enum { COPYING_SECONDS = 60 };
    const pc_candidate *merged = &r->files[file];
    size_t beside = pc_rankset_overlap(&held->ranks, &n->held.ranks);
    /* Numbers by place fit any dumps, but a file was not made from dumps that came after it. */
    bool have_own_numbers = n->count > 1 && pc_rankset_size(&n->held.ranks) >= n->count &&
                            pc_rankset_is_dense(&n->held.ranks);
    if (n->unnumbered && !have_own_numbers && seconds_older(merged, n) <= 0) {
        pc_range places = {0, n->unnumbered - 1};
        beside = PC_MAX(beside, pc_rankset_overlap(&held->ranks, &(pc_rankset){&places, 1, 1}));
    }
    /* Shared processes were found before, so these are other processes of the job. */
    if (!beside || pc_provenance_same_job(held, &n->held))
        return;
    for (size_t i = 0; i < r->count; i++) { /* the files that gave way to it count after all */
        if (r->decisions[i].kind == PC_SKIP_SUPERSEDED && r->decisions[i].other == file &&
            !r->decisions[i].is_loss) {
            pc_leave_out(r, i, PC_USE, false);
            beside += !r->files[i].is_child;
        }
    }
    bool is_other_job = held->processes.len && !n->held.has_others;
    if (is_other_job || seconds_older(merged, n) > COPYING_SECONDS)
        pc_leave_out(r, file, PC_SKIP_OLDER_MERGE, true);
    else
        pc_leave_out(r, file, PC_SKIP_MERGE, beside < pc_rankset_size(&held->ranks));
}

/* A merged file that is named outright is meant, unless the shell seems to have caught it with the
 * dumps, as an unquoted prof.* does. */
static bool judge_merge(pc_resolver *r, const neighbours *n, size_t file) {
    const pc_candidate *merged = &r->files[file];
    pc_provenance held = {0};
    bool ok = pc_candidate_provenance(merged, &held);
    bool is_caught = merged->found_by != PC_NAMED ||
                     (n->count > 1 && pc_name_pattern_fits(&n->named, pc_name_stem(merged->real)));
    if (ok && is_caught)
        judge_by_ranks(r, n, file, &held);
    else if (ok && is_sum(r, n, file, &held.ranks, false))
        pc_leave_out(r, file, PC_SKIP_MERGE, false);
    pc_provenance_free(&held);
    return ok;
}

/* Finds the outputs of one merge, where no processes show that. */
static void leave_out_equal_merges(pc_resolver *r, size_t first, size_t end, size_t file) {
    const pc_candidate *kept = &r->files[file];
    pc_bytes key = pc_candidate_merge_key(r->files, r->count, file);
    for (size_t i = first; key.len && i < end; i++) {
        const pc_candidate *other = &r->files[i];
        if (i != file && other->fingerprint &&
            pc_fingerprint_matches(other->fingerprint, kept->fingerprint) && pc_is_used(r, i) &&
            turn_of(other) >= turn_of(kept) &&
            pc_bytes_equal(key, pc_candidate_merge_key(r->files, r->count, i)))
            supersede(r, (uint32_t)i, (uint32_t)file, false);
    }
}

bool pc_resolve_merges(pc_resolver *r, size_t first, size_t end) {
    neighbours n = {first, end};
    bool has_merge = false;
    for (size_t i = first; i < end; i++) {
        const pc_candidate *file = &r->files[i];
        has_merge |= file->is_merged;
        if (file->is_merged && file->fingerprint && pc_is_used(r, i))
            leave_out_equal_merges(r, first, end, i);
        if (file->fingerprint && is_used_dump(r, i) &&
            pc_candidate_may_be_sum(r->files, r->count, i) &&
            (is_sum(r, &n, i, NULL, false) || is_sum(r, &n, i, NULL, true)))
            pc_leave_out(r, i, PC_SKIP_SUM, false);
    }
    bool ok = !has_merge || list_neighbours(r, &n);
    for (size_t i = first; ok && n.count && i < end; i++)
        if (pc_is_used(r, i) && r->files[i].is_merged)
            ok = judge_merge(r, &n, i);
    pc_provenance_free(&n.held);
    return ok;
}
