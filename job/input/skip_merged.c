#include "job/input/skip_merged.h"

#include "base/atomic_file.h"
#include "base/log.h"

#include <sys/stat.h>

/* The ranks that an earlier merge may have given to the dumps of one directory. */
typedef struct {
    pc_rankset named; /* from %d, or from any number in the name */
    uint32_t unnumbered;
    const pc_input_file *first;
} neighbours;

static bool add_neighbour(neighbours *n, const pc_input_file *dump) {
    n->first = n->first ? n->first : dump;
    if (dump->numbered)
        return pc_rankset_add(&n->named, dump->rank);
    n->unnumbered++;
    for (const char *at = pc_path_base(dump->real); *(at += strcspn(at, "0123456789"));) {
        char *end;
        unsigned long long number = strtoull(at, &end, 10);
        if (number <= PC_RANK_MAX && !pc_rankset_add(&n->named, (uint32_t)number))
            return false;
        at = end;
    }
    return true;
}

/* How many seconds before `other` the file at `path` was written; 0 if that is not known. */
static double head_start(const char *path, const char *other) {
    struct stat a;
    struct stat b;
    if (stat(path, &a) != 0 || stat(other, &b) != 0)
        return 0;
    return (double)(b.st_mtime - a.st_mtime) +
           (double)(b.st_mtim.tv_nsec - a.st_mtim.tv_nsec) * 1e-9;
}

/* How many of `ranks`, which the merged file holds, stand beside it as dumps. */
static size_t ranks_beside(const pc_input_file *merged, const pc_rankset *ranks,
                           const neighbours *n) {
    size_t named = pc_rankset_overlap(ranks, &n->named);
    /* Numbers by place fit any dumps, but a file was not made from dumps that came after it. */
    if (!n->unnumbered || head_start(merged->real, n->first->real) > 0)
        return named;
    pc_range places = {0, n->unnumbered - 1};
    size_t placed = pc_rankset_overlap(ranks, &(pc_rankset){&places, 1, 1});
    return PC_MAX(named, placed);
}

static bool should_leave_out(const pc_input_file *merged, const pc_rankset *ranks,
                             const neighbours *n, bool quiet, bool *lossy) {
    size_t beside = ranks_beside(merged, ranks, n);
    enum { COPYING_TIME = 60 };
    bool is_stale = beside && head_start(merged->real, n->first->real) > COPYING_TIME;
    if (is_stale)
        pc_log_warning("%s: left out: a merge of the same ranks as the dumps beside it, but older; "
                       "name it on its own to add it",
                       merged->path);
    else if (beside == pc_rankset_size(ranks))
        pc_log_note(quiet, "%s: left out: an earlier merge of the dumps beside it", merged->path);
    else if (beside)
        pc_log_warning(
            "%s: left out: an earlier merge of the dumps beside it, and of %zu more ranks "
            "whose dumps are not here",
            merged->path, pc_rankset_size(ranks) - beside);
    *lossy |= is_stale || (beside && beside < pc_rankset_size(ranks));
    return beside > 0;
}

/* Takes the path away from each source to be dropped. */
static bool review_directory(pc_input_file *sources, size_t len, pc_input_files *left_out,
                             bool quiet, bool *lossy) {
    neighbours n = {0};
    pc_rankset ranks = {0};
    bool any = false;
    for (size_t i = 0; i < len; i++)
        any |= sources[i].merged != NULL;
    bool ok = true;
    for (size_t i = 0; any && ok && i < len; i++)
        ok = !pc_input_file_is_dump(&sources[i]) || add_neighbour(&n, &sources[i]);
    for (size_t i = 0; ok && n.first && i < len; i++) {
        ranks.len = 0;
        ok = pc_input_file_merged_ranks(&sources[i], &ranks);
        if (!sources[i].caught && pc_rankset_overlap(&ranks, &n.named) > 1)
            pc_log_warning("%s: added, though it seems to be an earlier merge of the dumps beside "
                           "it; a quoted pattern would leave it out",
                           sources[i].path);
        if (ok && ranks.len && sources[i].caught &&
            should_leave_out(&sources[i], &ranks, &n, quiet, lossy)) {
            ok = PC_PUSH(*left_out, sources[i]);
            sources[i].path = NULL;
        }
    }
    pc_rankset_free(&n.named);
    pc_rankset_free(&ranks);
    return ok;
}

bool pc_earlier_leave_out(pc_file_list *listing, bool quiet, bool *lossy, pc_error *err) {
    pc_input_files_sort_by_place(&listing->sources);
    pc_input_file *sources = listing->sources.items;
    for (size_t first = 0, end = 0; first < listing->sources.len; first = end) {
        while (end < listing->sources.len && sources[end].directory == sources[first].directory)
            end++;
        if (!review_directory(sources + first, end - first, &listing->left_out, quiet, lossy))
            return pc_fail_nomem(err);
    }
    pc_input_files_sweep(&listing->sources);
    return true;
}
