#include "job/input/probe_cache.h"

#include "base/clock.h"
#include "job/input/probe.h"

void pc_probe_cache_free(pc_probe_cache *cache) {
    for (size_t i = 0; i < cache->dumps.len; i++)
        free(cache->dumps.items[i].origin);
    pc_strings_free(&cache->paths);
    free(cache->dumps.items);
    *cache = (pc_probe_cache){0};
}

static bool is_unchanged(const pc_cached_probe *dump, const struct stat *status) {
    return dump->origin && dump->changed.tv_sec == status->st_ctim.tv_sec &&
           dump->changed.tv_nsec == status->st_ctim.tv_nsec &&
           pc_file_id_same(dump->id, pc_file_id_of(status));
}

static bool recall(const pc_cached_probe *dump, pc_candidate *file, pc_arena *arena) {
    if (dump->stated_rank == PC_NONE)
        return pc_candidate_set_record(file, pc_bytes_of(dump->origin), arena);
    pc_origin stated = {0};
    pc_origin_state_rank(&stated, dump->stated_rank, 0, pc_bytes_of(dump->origin));
    return pc_candidate_set_stated_rank(file, &stated, arena);
}

static bool probe(pc_probe_cache *cache, pc_candidate *file, pc_arena *arena, pc_error *err) {
    uint32_t id = pc_strings_intern(&cache->paths, pc_bytes_of(file->real));
    if (id == PC_NONE || !PC_EXTEND(cache->dumps, (size_t)id + 1))
        return pc_fail_nomem(err);
    pc_cached_probe *dump = &cache->dumps.items[id];
    struct stat status;
    bool is_steady = stat(file->real, &status) == 0 && !pc_clock_is_fresh(status.st_ctim);
    if (is_steady && is_unchanged(dump, &status)) {
        file->kind = PC_FILE_PROFILE;
        file->is_probed = true;
        file->id = dump->id;
        file->side_file = PC_SIDE_FILE_ABSENT;
        return recall(dump, file, arena) || pc_fail_nomem(err);
    }
    if (!pc_probe(file, false, arena, err))
        return false;
    /* A side file can change while its dump does not. */
    if (!is_steady || !pc_candidate_names_its_rank(file) || file->rank == PC_NONE ||
        file->side_file == PC_SIDE_FILE_PRESENT)
        return true;
    free(dump->origin);
    *dump = (pc_cached_probe){pc_file_id_of(&status), status.st_ctim,
                              strdup(file->states_rank ? file->host : file->record),
                              file->states_rank ? file->rank : PC_NONE};
    return dump->origin || pc_fail_nomem(err);
}

bool pc_probe_all_cached(pc_probe_cache *cache, pc_file_list *listing, pc_error *err) {
    pc_ids deferred = {0};
    bool ok = pc_probe_all(&listing->files, false, &deferred, &listing->arena, err);
    for (size_t i = 0; ok && i < deferred.len; i++)
        ok = probe(cache, &listing->files.items[deferred.items[i]], &listing->arena, err);
    free(deferred.items);
    return ok;
}
