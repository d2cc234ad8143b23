#include "job/input/assign.h"

#include "base/sort.h"

/* While planning, a source's `owner` is the node that must read it, or this. */
#define ANY_NODE PC_NONE

static void find_nodes(pc_file_list *listing, const pc_topology *topology) {
    for (size_t i = 0; i < listing->sources.len; i++) {
        pc_input_file *source = &listing->sources.items[i];
        const pc_directory *directory =
            source->directory == PC_NONE ? NULL : &listing->directories.items[source->directory];
        source->owner = directory ? directory->node : 0;
        if (directory && directory->sightings >= pc_topology_nodes(topology) && !source->is_stream)
            source->owner = ANY_NODE;
    }
}

static int compare_paths(const void *left, const void *right) {
    const pc_input_file *a = left;
    const pc_input_file *b = right;
    int order = pc_natural_compare(a->real, b->real);
    return order ? order : PC_ORDER(a->owner, b->owner);
}

static bool holds_many(const pc_input_file *source) {
    return source->merged && strpbrk(source->merged, "-,");
}

/* Every file that was converted on its own says so, whichever rank it came from. */
static bool says_zero(const pc_input_file *source) {
    return source->merged && strcmp(source->merged, "0") == 0;
}

/* Whether just one file claims rank 0 and that is by saying so, as a node's partial may. */
static bool zero_is_meant(const pc_input_files *sources, const pc_rankset *taken) {
    size_t claims = pc_rankset_has(taken, 0);
    for (size_t i = 0; i < sources->len; i++) {
        const pc_input_file *source = &sources->items[i];
        claims += source->merged ? source->merged[0] == '0' : source->rank == 0;
    }
    return claims == 1;
}

static bool number_sources(pc_input_files *sources, const pc_rankset *taken, pc_error *err) {
    pc_rankset used = {0};
    bool trust_zero = zero_is_meant(sources, taken);
    bool ok = pc_rankset_unite(&used, taken);
    for (size_t i = 0; ok && i < sources->len; i++) {
        pc_input_file *source = &sources->items[i];
        if (source->merged && (trust_zero || !says_zero(source)))
            source->rank =
                holds_many(source) ? PC_NONE : (uint32_t)strtoul(source->merged, NULL, 10);
        ok = holds_many(source) ? pc_input_file_merged_ranks(source, &used)
                                : source->rank == PC_NONE || pc_rankset_add(&used, source->rank);
    }
    uint32_t next = pc_rankset_end(&used);
    for (size_t i = 0; ok && i < sources->len; i++) {
        pc_input_file *source = &sources->items[i];
        if (source->rank == PC_NONE && !holds_many(source) && !pc_input_file_is_stray(source))
            source->rank = next < PC_RANK_MAX ? next++ : PC_RANK_MAX;
    }
    pc_rankset_free(&used);
    return ok || pc_fail_nomem(err);
}

static bool select_ranks(pc_input_files *sources, const pc_rankset *only_ranks, pc_error *err) {
    for (size_t i = 0; only_ranks->len && i < sources->len; i++) {
        pc_input_file *source = &sources->items[i];
        /* A stream could not be peeked at, so it may yet turn out to hold other ranks. */
        if (pc_input_file_is_stray(source) || (source->rank != PC_NONE && !source->is_stream &&
                                               !pc_rankset_has(only_ranks, source->rank)))
            source->path = NULL;
    }
    pc_input_files_sweep(sources);
    return sources->len ||
           pc_fail(err, PC_ERR_EMPTY, "the inputs have none of the ranks that --ranks names");
}

static int compare_identities(const pc_input_file *a, const pc_input_file *b) {
    int order = PC_ORDER(a->rank, b->rank);
    if (!order)
        order = strcmp(a->job, b->job);
    return order ? order : strcmp(a->host, b->host);
}

static int compare_ranks(const void *left, const void *right) {
    const pc_input_file *a = left;
    const pc_input_file *b = right;
    int order = compare_identities(a, b);
    if (!order)
        order = PC_ORDER(a->owner + 1, b->owner + 1); /* ANY_NODE first */
    return order ? order : compare_paths(a, b);
}

/* The same number on another node's disk is another rank. Its shared files go with the first. */
static void form_groups(pc_input_files *sources) {
    uint32_t groups = 0;
    for (size_t first = 0, end; first < sources->len; first = end, groups++) {
        const pc_input_file *lead = &sources->items[first];
        uint32_t node = lead->owner;
        for (end = first + 1; end < sources->len && lead->numbered; end++) {
            const pc_input_file *next = &sources->items[end];
            if (lead->rank == PC_NONE || !next->numbered || compare_identities(lead, next) != 0 ||
                (node != ANY_NODE && next->owner != node))
                break;
            node = next->owner;
        }
        for (size_t i = first; i < end; i++) {
            sources->items[i].group = groups;
            sources->items[i].owner = node;
        }
    }
}

typedef struct {
    uint64_t groups, dealt;
} hand;

/* Deals groups out in runs, so that neighbouring ranks meet early and their sets stay short. */
static bool assign_owners(pc_input_files *sources, const pc_topology *topology) {
    uint32_t nodes = pc_topology_nodes(topology);
    hand *hands = PC_NEW_ARRAY(hand, nodes + 1); /* the last is for any node */
    if (!hands)
        return false;
    for (size_t first = 0; first < sources->len; first = pc_input_files_group_end(sources, first))
        hands[PC_MIN(sources->items[first].owner, nodes)].groups++;
    for (size_t first = 0, end; first < sources->len; first = end) {
        uint32_t node = PC_MIN(sources->items[first].owner, nodes);
        uint32_t start = node < nodes ? topology->node_starts.items[node] : 0;
        uint64_t readers = topology->node_starts.items[PC_MIN(node + 1, nodes)] - start;
        hand *h = &hands[node];
        uint32_t owner =
            start + (uint32_t)(h->groups > readers ? h->dealt * readers / h->groups : h->dealt);
        h->dealt++;
        end = pc_input_files_group_end(sources, first);
        for (size_t i = first; i < end; i++)
            sources->items[i].owner = sources->items[i].is_stream ? start : owner;
    }
    free(hands);
    return true;
}

int pc_plan_compare_owners(const void *left, const void *right) {
    const pc_input_file *a = left;
    const pc_input_file *b = right;
    if (a->owner != b->owner)
        return PC_ORDER(a->owner, b->owner);
    return a->group != b->group ? PC_ORDER(a->group, b->group) : compare_paths(a, b);
}

bool pc_assign_readers(pc_file_list *listing, const pc_topology *topology,
                       const pc_rankset *only_ranks, const pc_rankset *taken, pc_error *err) {
    pc_input_files *sources = &listing->sources;
    find_nodes(listing, topology);
    PC_SORT(*sources, compare_paths);
    if (!number_sources(sources, taken, err) || !select_ranks(sources, only_ranks, err))
        return false;
    PC_SORT(*sources, compare_ranks);
    form_groups(sources);
    if (!assign_owners(sources, topology))
        return pc_fail_nomem(err);
    PC_SORT(*sources, pc_plan_compare_owners);
    for (uint32_t i = 0; i < sources->len; i++)
        sources->items[i].index = i;
    return true;
}
