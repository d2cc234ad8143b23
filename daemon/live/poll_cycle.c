#include "daemon/live/poll_cycle.h"

#include "base/clock.h"
#include "job/input/probe.h"
#include "job/output/overlap.h"
#include "proto/pcprof/pcprof.h"

static void forget(pc_watcher *watcher) {
    pc_partial_sums_destroy(watcher->sums);
    pc_file_poller_free(&watcher->poller);
    pc_file_registry_free(&watcher->registry);
    pc_probe_cache_free(&watcher->probes);
    watcher->sums = NULL;
    watcher->listing_hash = 0;
    watcher->loss.code = PC_OK;
}

void pc_watcher_free(pc_watcher *watcher) {
    forget(watcher);
    pc_buffer_free(&watcher->known);
}

void pc_poll_cycle_free(pc_poll_cycle *cycle) {
    pc_buffer *buffers[] = {&cycle->known,     &cycle->plan,     &cycle->listings,
                            &cycle->new_known, &cycle->new_plan, &cycle->new_listing};
    for (size_t i = 0; i < PC_COUNT(buffers); i++)
        pc_buffer_free(buffers[i]);
    for (size_t i = 0; i < PC_CHILDREN_MAX; i++)
        pc_buffer_free(&cycle->subtotals[i]);
    pc_profile_free(&cycle->sum);
    *cycle = (pc_poll_cycle){0};
}

static void set_known(pc_watcher *watcher, const pc_buffer *known) {
    watcher->known.len = 0;
    pc_buffer_add_bytes(&watcher->known, pc_buffer_bytes(known));
}

static bool expand(const pc_watcher *watcher, pc_file_list *listing, pc_error *err) {
    const pc_texts *inputs = &watcher->options->inputs;
    pc_unpacker in = {.rest = pc_buffer_bytes(&watcher->known)};
    pc_directories known = {0};
    if (watcher->topology->node > 0)
        pc_file_list_unpack_known(listing, &known, &in);
    bool ok = pc_unpack_finish(&in, err) &&
              pc_file_list_expand(listing, inputs, watcher->topology->node, &known, err);
    free(known.items);
    return ok;
}

/* A sum, since a directory's order changes as files are renamed into it. */
static uint64_t hash_names(const pc_file_list *listing) {
    uint64_t hash = 1;
    for (size_t i = 0; i < listing->directories.len; i++)
        hash += pc_hash_bytes(pc_bytes_of(listing->directories.items[i].path), 0);
    for (size_t i = 0; i < listing->files.len; i++)
        hash += pc_hash_bytes(pc_bytes_of(listing->files.items[i].real), 0);
    return hash;
}

/* A writer renames each dump into place, and that may be one of a new job under an old name. So
 * origins are looked at again whenever a directory has changed. 0 if it may still do so unseen. */
static uint64_t hash_changes(const pc_file_list *listing) {
    enum { NANOSECONDS = 1000000000 };
    uint64_t hash = 1;
    for (size_t i = 0; i < listing->directories.len; i++) {
        uint64_t changed = listing->directories.items[i].changed;
        if (pc_clock_is_fresh(
                (struct timespec){(time_t)(changed / NANOSECONDS), (long)(changed % NANOSECONDS)}))
            return 0;
        hash += changed;
    }
    return hash;
}

static void announce_directories(pc_watcher *watcher, const pc_file_list *listing, pc_buffer *out) {
    pc_file_list_pack_known(&listing->patterns, &listing->directories, out);
    if (out->failure || pc_bytes_equal(pc_buffer_bytes(out), pc_buffer_bytes(&watcher->known)))
        out->len = 0;
    else
        set_known(watcher, out);
}

/* Rank 0 enters what it finds in the registry; another node's leader sends it to rank 0. */
static bool report_listing(pc_watcher *watcher, pc_poll_cycle *cycle, const pc_file_list *listing,
                           bool is_new, pc_error *err) {
    const pc_topology *topology = watcher->topology;
    if (topology->position == 0) {
        if (pc_topology_nodes(topology) > 1)
            announce_directories(watcher, listing, &cycle->new_known);
        return pc_file_registry_add(&watcher->registry, listing, 0, is_new, err);
    }
    if (is_new) {
        pc_pack_uint(&cycle->new_listing, topology->node);
        pc_file_list_pack(listing, &cycle->new_listing);
    }
    return pc_buffer_finish(&cycle->new_listing, err);
}

static bool list(pc_watcher *watcher, pc_poll_cycle *cycle, pc_error *err) {
    pc_file_list listing = {0};
    bool ok = expand(watcher, &listing, err);
    uint64_t hash = hash_names(&listing);
    uint64_t changes = hash_changes(&listing);
    bool is_new = hash != watcher->listing_hash || !changes || changes != watcher->changes_hash ||
                  cycle->probes_all || cycle->has_unplanned;
    if (!is_new)
        listing.files.len = 0;
    if (cycle->probes_all) /* on NFS, stat may answer from a cache */
        pc_probe_cache_forget(&watcher->probes);
    ok = ok && pc_probe_all_cached(&watcher->probes, &listing, !cycle->has_unplanned, err) &&
         report_listing(watcher, cycle, &listing, is_new, err);
    watcher->changes_hash = ok ? changes : 0;
    if (ok)
        watcher->listing_hash = hash;
    else
        cycle->new_listing.len = 0;
    pc_file_list_free(&listing);
    return ok;
}

static bool plan(pc_watcher *watcher, pc_poll_cycle *cycle, pc_error *err) {
    for (pc_unpacker in = {.rest = pc_buffer_bytes(&cycle->listings)}; in.rest.len;) {
        pc_file_list listing = {0};
        uint32_t node = pc_unpack_below(&in, pc_topology_nodes(watcher->topology));
        bool ok = pc_file_list_absorb(&listing, &in, err) &&
                  pc_file_registry_add(&watcher->registry, &listing, node, true, err);
        pc_file_list_free(&listing);
        if (!ok)
            return false;
    }
    if (!watcher->registry.changed || !cycle->may_plan)
        return true;
    if (pc_file_registry_plan(&watcher->registry, watcher->commit, &cycle->new_plan, err))
        return true;
    cycle->new_plan.len = 0;
    return false;
}

static bool take_plan(pc_watcher *watcher, const pc_buffer *packed, pc_error *err) {
    pc_unpacker in = {.rest = pc_buffer_bytes(packed)};
    pc_input_files sources = {0};
    pc_arena arena = {0};
    pc_input_files_unpack(&sources, &arena, &in);
    bool ok =
        pc_unpack_finish(&in, err) &&
        pc_file_poller_assign(&watcher->poller, watcher->sums,
                              pc_input_files_owned(&sources, watcher->topology->position), err);
    ok = ok &&
         (watcher->topology->position || pc_probe_cache_delegate(&watcher->probes, &sources, err));
    free(sources.items);
    pc_arena_free(&arena);
    return ok;
}

static bool take_subtotals(pc_watcher *watcher, const pc_poll_cycle *cycle, pc_error *err) {
    bool ok = true;
    for (uint32_t child = 0; ok && child < watcher->topology->child_count; child++) {
        pc_unpacker in = {.rest = pc_buffer_bytes(&cycle->subtotals[child])};
        pc_profile theirs = {0};
        ok = !in.rest.len || (pc_pcprof_decode(&in, &theirs, err) &&
                              pc_partial_sums_set_subtotal(watcher->sums, child, &theirs, err));
        pc_profile_free(&theirs);
    }
    return ok;
}

static bool make_detail(pc_watcher *watcher, pc_poll_cycle *cycle, pc_error *err) {
    pc_profile below;
    bool ok = pc_profile_init(&below, err);
    for (uint32_t child = 0; ok && child < watcher->topology->child_count; child++) {
        pc_unpacker in = {.rest = pc_buffer_bytes(&cycle->subtotals[child])};
        pc_profile theirs = {0};
        ok = in.rest.len || pc_fail(err, PC_ERR_NOMEM, "another process ran out of memory");
        ok = ok && pc_pcprof_decode(&in, &theirs, err) &&
             pc_profile_merge(&below, &theirs, NULL, err);
        pc_profile_free(&theirs);
    }
    cycle->has_sum = ok && pc_partial_sums_detail(watcher->sums, cycle->detail, &below,
                                                  &cycle->is_cancelled, &cycle->sum, err);
    pc_profile_free(&below);
    return cycle->has_sum;
}

bool pc_poll_cycle_run(pc_watcher *watcher, pc_poll_cycle *cycle, pc_error *err) {
    const pc_topology *topology = watcher->topology;
    if (cycle->generation != watcher->generation)
        forget(watcher);
    watcher->generation = cycle->generation;
    if (!watcher->sums && !(watcher->sums = pc_partial_sums_create(watcher->options, err)))
        return false;
    if (cycle->detail)
        return make_detail(watcher, cycle, err);
    if (cycle->known.len && topology->position)
        set_known(watcher, &cycle->known);
    bool lists =
        cycle->lists && pc_topology_leads_node(topology) && (!topology->node || watcher->known.len);
    if (!take_subtotals(watcher, cycle, err) ||
        (cycle->plan.len && !take_plan(watcher, &cycle->plan, err)))
        watcher->loss = *err;
    bool ok = !lists || list(watcher, cycle, err);
    ok &= topology->position || plan(watcher, cycle, err);
    if (ok && cycle->lists && (cycle->new_plan.len || cycle->new_listing.len))
        return true;
    ok &= !cycle->scans ||
          pc_file_poller_scan(&watcher->poller, watcher->sums, cycle->is_thorough, err);
    if (pc_partial_sums_changed(watcher->sums))
        ok &= cycle->has_sum = pc_partial_sums_sum(watcher->sums, &cycle->sum, err);
    cycle->is_finished = !cycle->new_plan.len;
    if (watcher->loss.code)
        *err = watcher->loss;
    return ok && !watcher->loss.code;
}

static bool check_files(const pc_commit *commit, pc_file_list *listing, pc_error *err) {
    if (!pc_probe_all(&listing->files, false, NULL, &listing->arena, err))
        return false;
    for (size_t i = 0; i < listing->files.len; i++)
        if (listing->files.items[i].kind == PC_FILE_STREAM)
            return pc_fail(err, PC_ERR_USAGE, "%s can be read only once, so it cannot be watched",
                           listing->files.items[i].path);
    pc_replaceable allowed = commit->options->force ? PC_REPLACE_ANY : PC_REPLACE_MERGE;
    for (size_t i = 0; i < commit->count; i++)
        if (!pc_mark_output(listing, commit->outputs[i].path, allowed, err))
            return false;
    return true;
}

bool pc_watcher_check(const pc_watcher *watcher, pc_error *err) {
    pc_file_list listing = {0};
    bool ok = expand(watcher, &listing, err) && check_files(watcher->commit, &listing, err);
    pc_file_list_free(&listing);
    return ok;
}
