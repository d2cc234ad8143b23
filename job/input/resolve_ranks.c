/* Numbers the files, and finds those that are one rank. */
#include "base/sort.h"
#include "job/input/file_name.h"
#include "job/input/resolve_steps.h"

static bool lacks_rank(const pc_resolver *r, size_t file) {
    return pc_is_used(r, file) && r->decisions[file].rank_source == PC_RANK_FROM_PLACE;
}

/* Every file that was converted on its own says that it is rank 0, whichever rank it came from. So
 * that is believed only if no other file says the same, as with a node's partial. */
static bool take_stated_ranks(pc_resolver *r, pc_rankset *taken) {
    size_t zeros = pc_rankset_has(taken, 0);
    size_t merges = 0;
    size_t says_zero = PC_NONE;
    bool ok = true;
    for (size_t i = 0; ok && i < r->count; i++) {
        const pc_candidate *file = &r->files[i];
        pc_decision *decision = &r->decisions[i];
        decision->rank_source = file->has_origin        ? PC_RANK_FROM_ORIGIN
                                : file->states_rank     ? PC_RANK_FROM_CONTENT
                                : file->rank != PC_NONE ? PC_RANK_FROM_PATTERN
                                                        : PC_RANK_FROM_PLACE;
        pc_provenance held = {0};
        if (!pc_is_used(r, i))
            continue;
        ok = !file->is_merged || pc_candidate_provenance(file, &held);
        merges += file->is_merged;
        zeros += file->is_merged ? pc_rankset_has(&held.ranks, 0) : file->rank == 0;
        if (pc_rankset_end(&held.ranks) == 1) {
            says_zero = i;
        } else if (held.ranks.len) {
            bool is_one = pc_rankset_size(&held.ranks) == 1;
            decision->rank = is_one ? held.ranks.items[0].first : PC_NONE;
            decision->rank_source = PC_RANK_FROM_MARKER;
            ok = ok && pc_rankset_unite(taken, &held.ranks);
        }
        pc_provenance_free(&held);
    }
    if (zeros == 1 && says_zero != PC_NONE && (merges > 1 || lacks_rank(r, says_zero))) {
        r->decisions[says_zero].rank = 0;
        r->decisions[says_zero].rank_source = PC_RANK_FROM_MARKER;
    }
    for (size_t i = 0; ok && i < r->count; i++)
        if (pc_is_used(r, i) && r->decisions[i].rank != PC_NONE)
            ok = pc_rankset_add(taken, r->decisions[i].rank);
    return ok;
}

/* The one number in which the names of a series differ is the rank, if those numbers fill at least
 * half of 0 to the largest. Dates and process ids do not. */
static bool infer_ranks(pc_resolver *r, size_t first, size_t end, pc_rankset *taken) {
    pc_name_pattern pattern = {0};
    for (size_t i = first; i < end; i++)
        if (lacks_rank(r, i) && r->files[i].history != PC_VANISHED)
            pc_name_pattern_add(&pattern, pc_name_stem(r->files[i].real));
    pc_rankset numbers = {0};
    bool are_ranks = pattern.first.data;
    bool ok = true;
    for (size_t i = first; ok && are_ranks && i < end; i++) {
        if (!lacks_rank(r, i) || r->files[i].history == PC_VANISHED)
            continue;
        uint32_t number = pc_name_pattern_number(&pattern, pc_name_stem(r->files[i].real));
        are_ranks = number != PC_NONE && !pc_rankset_has(taken, number);
        ok = !are_ranks || pc_rankset_add(&numbers, number);
    }
    size_t count = pc_rankset_size(&numbers);
    are_ranks &= count > 1 && pc_rankset_is_dense(&numbers);
    pc_rank_source source =
        count == pc_rankset_end(&numbers) ? PC_RANK_FROM_PLACE : PC_RANK_FROM_NAME;
    for (size_t i = first; ok && are_ranks && i < end; i++) {
        uint32_t number = pc_name_pattern_number(&pattern, pc_name_stem(r->files[i].real));
        if (!lacks_rank(r, i) || number == PC_NONE || pc_rankset_has(taken, number))
            continue;
        r->decisions[i].rank = number;
        r->decisions[i].rank_source = source;
        ok = pc_rankset_add(taken, number);
    }
    pc_rankset_free(&numbers);
    return ok;
}

static int compare_paths(const pc_candidate *a, const pc_candidate *b) {
    int order = pc_natural_compare(a->real, b->real);
    return order ? order : PC_ORDER(a->node, b->node);
}

/* Vanished files come last, so that the others have the numbers that a batch merge gives them. */
static int compare_places(const void *left, const void *right, void *resolver) {
    const pc_candidate *files = ((const pc_resolver *)resolver)->files;
    const pc_candidate *a = &files[*(const uint32_t *)left];
    const pc_candidate *b = &files[*(const uint32_t *)right];
    int order = PC_ORDER(a->history == PC_VANISHED, b->history == PC_VANISHED);
    return order ? order : compare_paths(a, b);
}

typedef int index_comparison(const void *left, const void *right, void *resolver);

/* The files that are still to be used, in some order. */
static bool list_used(pc_resolver *r, index_comparison *compare, pc_ids *used) {
    for (uint32_t i = 0; i < r->count; i++)
        if (pc_is_used(r, i) && !PC_PUSH(*used, i))
            return false;
    if (used->len)
        qsort_r(used->items, used->len, sizeof *used->items, compare, r);
    return true;
}

/* A series goes in its turn, so that numbers by name and by place both follow the paths' order. */
static bool number_the_rest(pc_resolver *r, pc_rankset *taken) {
    pc_ids used = {0};
    bool *is_tried = PC_NEW_ARRAY(bool, r->count);
    bool ok = is_tried && list_used(r, compare_places, &used);
    for (size_t at = 0; ok && at < used.len; at++) {
        size_t first = used.items[at];
        size_t end = first;
        if (is_tried[first] || !lacks_rank(r, first))
            continue;
        while (first > 0 && pc_candidate_same_series(&r->files[first - 1], &r->files[end]))
            first--;
        for (end = first;
             end < r->count && pc_candidate_same_series(&r->files[first], &r->files[end]);)
            is_tried[end++] = true;
        ok = infer_ranks(r, first, end, taken);
    }
    uint32_t next = pc_rankset_end(taken);
    for (size_t at = 0; ok && at < used.len; at++)
        if (lacks_rank(r, used.items[at]) && r->decisions[used.items[at]].rank == PC_NONE)
            r->decisions[used.items[at]].rank = next < PC_RANK_MAX ? next++ : PC_RANK_MAX;
    free(used.items);
    free(is_tried);
    return ok;
}

static void select_ranks(pc_resolver *r, const pc_rankset *wanted) {
    for (size_t i = 0; wanted->len && i < r->count; i++) {
        const pc_decision *decision = &r->decisions[i];
        bool is_no_rank = decision->kind == PC_SKIP_FOREIGN || decision->kind == PC_SKIP_TEXT;
        /* A stream could not be probed, so it may yet turn out to hold other ranks. */
        bool is_other = (pc_is_used(r, i) || decision->kind == PC_SKIP_RUNNING) &&
                        decision->rank != PC_NONE && r->files[i].kind != PC_FILE_STREAM &&
                        !pc_rankset_has(wanted, decision->rank);
        if (is_no_rank || is_other)
            pc_leave_out(r, i, PC_SKIP_OTHER_RANK, false);
    }
}

bool pc_resolve_ranks(pc_resolver *r) {
    const pc_policy *policy = r->policy;
    pc_rankset taken = {0};
    bool ok = !policy->adds_to_output || pc_rankset_unite(&taken, &policy->output->ranks);
    ok = ok && take_stated_ranks(r, &taken) && number_the_rest(r, &taken);
    pc_rankset_free(&taken);
    select_ranks(r, &policy->only_ranks);
    return ok;
}

static int compare_identities(const pc_resolver *r, uint32_t a, uint32_t b) {
    int order = PC_ORDER(r->decisions[a].rank, r->decisions[b].rank);
    if (!order)
        order = strcmp(r->files[a].job, r->files[b].job);
    return order ? order : strcmp(r->files[a].host, r->files[b].host);
}

static int compare_ranks(const void *left, const void *right, void *resolver) {
    const pc_resolver *r = resolver;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    int order = compare_identities(r, a, b);
    if (!order) /* those that all nodes see come first */
        order = PC_ORDER(r->files[a].node + 1, r->files[b].node + 1);
    return order ? order : compare_paths(&r->files[a], &r->files[b]);
}

static bool is_same_rank(const pc_resolver *r, uint32_t a, uint32_t b) {
    return r->files[a].rank != PC_NONE && r->files[b].rank != PC_NONE &&
           r->decisions[a].rank != PC_NONE && compare_identities(r, a, b) == 0;
}

/* The same number on another node's disk is another rank. Its shared files go with the first. */
bool pc_resolve_groups(pc_resolver *r) {
    pc_ids used = {0};
    bool ok = list_used(r, compare_ranks, &used);
    const uint32_t *ids = used.items;
    for (uint32_t first = 0, end, group = 0; ok && first < used.len; first = end, group++) {
        uint32_t node = r->files[ids[first]].node;
        for (end = first + 1; end < used.len && is_same_rank(r, ids[first], ids[end]); end++) {
            if (node != PC_NONE && r->files[ids[end]].node != node)
                break;
            node = r->files[ids[end]].node;
        }
        for (size_t i = first; i < end; i++) {
            r->decisions[ids[i]].group = group;
            r->decisions[ids[i]].node = node;
        }
    }
    free(used.items);
    return ok;
}
