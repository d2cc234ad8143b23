#include "job/input/probe_cache.h"

#include "base/clock.h"
#include "job/input/probe.h"
#include "job/input/select_job.h"

void pc_probe_cache_free(pc_probe_cache *recall) {
    pc_strings_free(&recall->paths);
    pc_strings_free(&recall->texts);
    free(recall->dumps.items);
    *recall = (pc_probe_cache){0};
}

static bool is_unchanged(const pc_cached_probe *dump, const struct stat *status) {
    pc_file_id stamp = pc_file_id_of(status);
    return dump->touched.tv_sec && dump->touched.tv_sec == status->st_ctim.tv_sec &&
           dump->touched.tv_nsec == status->st_ctim.tv_nsec &&
           memcmp(&stamp, &dump->stamp, sizeof stamp) == 0;
}

static pc_origin origin_of(const pc_probe_cache *recall, const pc_cached_probe *dump) {
    pc_origin origin = {.is_child = dump->is_child,
                        .rank = dump->rank,
                        .size = dump->world_size,
                        .start_ms = dump->start_ms};
    memcpy(origin.job, recall->texts.items[dump->job].data, recall->texts.items[dump->job].len);
    memcpy(origin.host, recall->texts.items[dump->host].data, recall->texts.items[dump->host].len);
    return origin;
}

static bool remember(pc_probe_cache *recall, pc_cached_probe *dump, const pc_input_file *source,
                     const struct stat *status) {
    pc_cached_probe found = {.stamp = pc_file_id_of(status),
                             .touched = status->st_ctim,
                             .job = pc_strings_intern(&recall->texts, pc_bytes_of(source->job)),
                             .host = pc_strings_intern(&recall->texts, pc_bytes_of(source->host)),
                             .rank = source->rank,
                             .world_size = source->world_size,
                             .start_ms = source->start_ms,
                             .is_child = source->is_child};
    bool ok = found.job != PC_NONE && found.host != PC_NONE;
    if (ok)
        *dump = found;
    return ok;
}

static bool peek(pc_probe_cache *recall, pc_input_file *source, pc_arena *arena, pc_error *err) {
    uint32_t id = pc_strings_intern(&recall->paths, pc_bytes_of(source->real));
    if (id == PC_NONE || !PC_EXTEND(recall->dumps, (size_t)id + 1))
        return pc_fail_nomem(err);
    pc_cached_probe *dump = &recall->dumps.items[id];
    struct stat status;
    bool is_steady = stat(source->real, &status) == 0 && !pc_clock_is_fresh(status.st_ctim);
    if (is_steady && is_unchanged(dump, &status)) {
        pc_origin origin = origin_of(recall, dump);
        source->has_origin_file = false;
        return pc_input_file_set_origin(source, &origin, arena) || pc_fail_nomem(err);
    }
    if (!pc_probe_source(source, arena, err))
        return false;
    /* An origin file can change while its dump does not. */
    bool is_lasting =
        is_steady && source->has_origin && !source->has_origin_file && !source->merged;
    return !is_lasting || remember(recall, dump, source, &status) || pc_fail_nomem(err);
}

bool pc_probe_cache_find(pc_probe_cache *recall, pc_file_list *listing, pc_error *err) {
    pc_ids deferred = {0};
    bool ok = pc_probe_listing(listing, &deferred, err);
    for (size_t i = 0; ok && i < deferred.len; i++)
        ok = peek(recall, &listing->sources.items[deferred.items[i]], &listing->arena, err);
    free(deferred.items);
    return ok;
}
