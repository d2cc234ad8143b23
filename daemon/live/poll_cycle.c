#include "daemon/live/poll_cycle.h"

#include "base/clock.h"
#include "job/batch_merge.h"
#include "job/input/probe.h"
#include "proto/pcprof/pcprof.h"

static void forget(pc_watcher *watcher) {
    pc_segment_tree_destroy(watcher->sums);
    pc_file_poller_free(&watcher->poller);
    pc_file_registry_free(&watcher->registry);
    pc_probe_cache_free(&watcher->recall);
    watcher->sums = NULL;
    watcher->listing_hash = 0;
    watcher->loss.code = PC_OK;
}

void pc_watcher_free(pc_watcher *watcher) {
    forget(watcher);
    pc_buffer_free(&watcher->known);
}

void pc_poll_cycle_free(pc_poll_cycle *round) {
    pc_buffer *buffers[] = {&round->known,     &round->plan,     &round->listings,
                            &round->new_known, &round->new_plan, &round->new_listing};
    for (size_t i = 0; i < PC_COUNT(buffers); i++)
        pc_buffer_free(buffers[i]);
    for (size_t i = 0; i < PC_CHILDREN_MAX; i++)
        pc_buffer_free(&round->subtotals[i]);
    pc_profile_free(&round->sum);
    *round = (pc_poll_cycle){0};
}

static void set_known(pc_watcher *watcher, const pc_buffer *known) {
    watcher->known.len = 0;
    pc_buffer_add_bytes(&watcher->known, pc_buffer_bytes(known));
}

static bool expand(const pc_watcher *watcher, pc_file_list *listing, pc_error *err) {
    const pc_texts *inputs = &watcher->job->inputs;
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
    for (size_t i = 0; i < listing->sources.len; i++)
        hash += pc_hash_bytes(pc_bytes_of(listing->sources.items[i].real), 0);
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
    pc_file_list_pack_known(&listing->findings, &listing->directories, out);
    if (out->failure || pc_bytes_equal(pc_buffer_bytes(out), pc_buffer_bytes(&watcher->known)))
        out->len = 0;
    else
        set_known(watcher, out);
}

static bool list(pc_watcher *watcher, pc_poll_cycle *round, pc_error *err) {
    bool is_root = watcher->topology->position == 0;
    pc_file_list listing = {0};
    bool ok = expand(watcher, &listing, err);
    uint64_t hash = hash_names(&listing);
    uint64_t changes = hash_changes(&listing);
    bool is_new = hash != watcher->listing_hash || !changes || changes != watcher->changes_hash ||
                  round->peeks;
    if (!is_new)
        listing.sources.len = 0;
    if (round->peeks) /* on NFS, stat may answer from a cache */
        pc_probe_cache_free(&watcher->recall);
    ok = ok && pc_probe_cache_find(&watcher->recall, &listing, err);
    if (ok && is_root && pc_topology_nodes(watcher->topology) > 1)
        announce_directories(watcher, &listing, &round->new_known);
    if (ok && !is_root && is_new)
        pc_file_list_pack(&listing, &round->new_listing);
    ok = ok && (is_root ? pc_file_registry_add(&watcher->registry, &listing, is_new, err)
                        : pc_buffer_finish(&round->new_listing, err));
    watcher->changes_hash = ok ? changes : 0;
    if (ok)
        watcher->listing_hash = hash;
    else
        round->new_listing.len = 0;
    pc_file_list_free(&listing);
    return ok;
}

static bool plan(pc_watcher *watcher, pc_poll_cycle *round, pc_error *err) {
    bool ok = true;
    for (pc_unpacker in = {.rest = pc_buffer_bytes(&round->listings)}; ok && in.rest.len;) {
        pc_file_list listing = {0};
        ok = pc_file_list_absorb(&listing, &in, err) &&
             pc_file_registry_add(&watcher->registry, &listing, true, err);
        pc_file_list_free(&listing);
    }
    ok = ok && (!watcher->registry.changed || !round->may_plan ||
                pc_file_registry_plan(&watcher->registry, watcher->commit, &round->new_plan, err));
    if (!ok)
        round->new_plan.len = 0;
    return ok;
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
    free(sources.items);
    pc_arena_free(&arena);
    return ok;
}

static bool take_subtotals(pc_watcher *watcher, const pc_poll_cycle *round, pc_error *err) {
    bool ok = true;
    for (uint32_t child = 0; ok && child < watcher->topology->child_count; child++) {
        pc_unpacker in = {.rest = pc_buffer_bytes(&round->subtotals[child])};
        pc_profile theirs = {0};
        ok = !in.rest.len || (pc_pcprof_decode(&in, &theirs, err) &&
                              pc_segment_tree_set_subtotal(watcher->sums, child, &theirs, err));
        pc_profile_free(&theirs);
    }
    return ok;
}

static bool make_detail(pc_watcher *watcher, pc_poll_cycle *round, pc_error *err) {
    pc_profile below;
    bool ok = pc_profile_init(&below, err);
    for (uint32_t child = 0; ok && child < watcher->topology->child_count; child++) {
        pc_unpacker in = {.rest = pc_buffer_bytes(&round->subtotals[child])};
        pc_profile theirs = {0};
        ok = pc_pcprof_decode(&in, &theirs, err) && pc_profile_merge(&below, &theirs, NULL, err);
        pc_profile_free(&theirs);
    }
    round->has_sum =
        ok && pc_segment_tree_detail(watcher->sums, round->detail, &below, &round->sum, err);
    pc_profile_free(&below);
    return round->has_sum;
}

bool pc_poll_cycle_run(pc_watcher *watcher, pc_poll_cycle *round, pc_error *err) {
    const pc_topology *topology = watcher->topology;
    if (round->generation != watcher->generation)
        forget(watcher);
    watcher->generation = round->generation;
    if (!watcher->sums && !(watcher->sums = pc_segment_tree_create(watcher->job, err)))
        return false;
    if (round->detail)
        return make_detail(watcher, round, err);
    if (round->known.len && topology->position)
        set_known(watcher, &round->known);
    bool lists =
        round->lists && pc_topology_leads_node(topology) && (!topology->node || watcher->known.len);
    if (!take_subtotals(watcher, round, err) ||
        (round->plan.len && !take_plan(watcher, &round->plan, err)))
        watcher->loss = *err;
    bool ok = !lists || list(watcher, round, err);
    ok &= topology->position || plan(watcher, round, err);
    if (ok && round->lists && (round->new_plan.len || round->new_listing.len))
        return true;
    ok &= !round->scans ||
          pc_file_poller_scan(&watcher->poller, watcher->sums, round->is_thorough, err);
    if (pc_segment_tree_changed(watcher->sums))
        ok &= round->has_sum = pc_segment_tree_sum(watcher->sums, &round->sum, err);
    round->is_finished = !round->new_plan.len;
    if (watcher->loss.code)
        *err = watcher->loss;
    return ok && !watcher->loss.code;
}

bool pc_watcher_check(const pc_watcher *watcher, pc_error *err) {
    pc_file_list listing = {0};
    bool ok = expand(watcher, &listing, err) && pc_probe_listing(&listing, NULL, err);
    const pc_input_file *stream = ok ? pc_input_files_find_stream(&listing.sources) : NULL;
    if (stream)
        ok = pc_fail(err, PC_ERR_USAGE, "%s can be read only once, so it cannot be watched",
                     stream->path);
    for (size_t i = 0; ok && i < watcher->commit->count; i++)
        ok = pc_job_drop_output(watcher->job, &listing, &watcher->commit->outputs[i], err);
    pc_file_list_free(&listing);
    return ok;
}
