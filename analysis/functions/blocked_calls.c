#include "analysis/functions/blocked_calls.h"

#include "analysis/imbalance/own_code.h"
#include "analysis/imbalance/wait_rules.h"
#include "merge/lookup.h"

static int longest_first(const void *left, const void *right) {
    const pc_blocked_call *a = left;
    const pc_blocked_call *b = right;
    if (a->time != b->time)
        return PC_ORDER(b->time, a->time);
    return a->caller != b->caller ? PC_ORDER(a->caller, b->caller) : PC_ORDER(a->call, b->call);
}

/* By node; NULL if memory ran out. */
static bool *mark_mpi_calls(const pc_dictionary *dictionary) {
    pc_wait_kind *kinds = PC_NEW_ARRAY(pc_wait_kind, dictionary->frames.len);
    bool *is_in_mpi = kinds ? PC_NEW_ARRAY(bool, dictionary->nodes.len) : NULL;
    if (is_in_mpi)
        pc_waits_mark(dictionary, &(pc_wait_rules){0}, kinds, &(pc_error){0});
    for (size_t id = PC_ROOT + 1; is_in_mpi && id < dictionary->nodes.len; id++) {
        pc_node node = dictionary->nodes.items[id];
        is_in_mpi[id] = is_in_mpi[node.parent] || kinds[node.frame] == PC_WAITS_IN_MPI;
    }
    free(kinds);
    return is_in_mpi;
}

bool pc_blocked_calls_find(pc_blocked_calls *calls, const pc_profile *profile) {
    uint32_t metric = pc_profile_find_metric(profile, "blocked:seconds");
    if (metric == PC_NONE)
        return true;
    const pc_sparse_array *tree = pc_values_tree(&profile->values, metric);
    pc_call_site *sites = pc_call_sites(&profile->dictionary);
    bool *is_in_mpi = mark_mpi_calls(&profile->dictionary);
    PC_KEYS(pc_edge) keys = {0};
    bool ok = sites && is_in_mpi;
    for (size_t slot = 0; ok && slot < tree->len; slot++) {
        uint32_t node = tree->ids[slot];
        pc_value time = PC_CELLS(tree, pc_value)[slot];
        if (time <= 0 || !sites[node].is_in_program || is_in_mpi[node])
            continue;
        pc_edge key = {sites[node].caller, sites[node].call};
        uint32_t at = PC_INTERN(keys, &key);
        ok = at != PC_NONE &&
             (at < calls->len || PC_PUSH(*calls, (pc_blocked_call){key.caller, key.callee}));
        if (ok)
            calls->items[at].time += time;
    }
    PC_SORT(*calls, longest_first);
    PC_KEYS_FREE(keys);
    free(sites);
    free(is_in_mpi);
    return ok;
}
