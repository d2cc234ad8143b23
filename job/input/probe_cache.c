#include "job/input/probe_cache.h"

#include "base/clock.h"
#include "job/input/probe.h"

void pc_probe_cache_forget(pc_probe_cache *cache) {
    for (size_t i = 0; i < cache->dumps.len; i++)
        free(cache->dumps.items[i].origin);
    pc_strings_free(&cache->paths);
    free(cache->dumps.items);
    *cache = (pc_probe_cache){.delegated = cache->delegated};
}

void pc_probe_cache_free(pc_probe_cache *cache) {
    pc_probe_cache_forget(cache);
    free(cache->delegated.items);
    *cache = (pc_probe_cache){0};
}

static uint64_t key_of(const char *path, uint64_t process) {
    return pc_hash_bytes(pc_bytes_of(path), process);
}

static int compare_keys(const void *a, const void *b) {
    return PC_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

bool pc_probe_cache_delegate(pc_probe_cache *cache, const pc_input_files *plan, pc_error *err) {
    cache->delegated.len = 0;
    if (!PC_RESERVE(cache->delegated, plan->len))
        return pc_fail_nomem(err);
    for (const pc_input_file *file = plan->items; file < plan->items + plan->len; file++)
        if (file->owner && file->process)
            cache->delegated.items[cache->delegated.len++] = key_of(file->real, file->process);
    PC_SORT(cache->delegated, compare_keys);
    return true;
}

static bool is_delegated(const pc_probe_cache *cache, const pc_cached_probe *dump,
                         const char *path) {
    uint64_t key = key_of(path, dump->process);
    return dump->origin && cache->delegated.len &&
           bsearch(&key, cache->delegated.items, cache->delegated.len, sizeof key, compare_keys);
}

static bool is_unchanged(const pc_cached_probe *dump, const struct stat *status) {
    return dump->origin && dump->is_steady && dump->changed.tv_sec == status->st_ctim.tv_sec &&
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

static bool probe(pc_probe_cache *cache, pc_candidate *file, bool trusts, pc_arena *arena,
                  pc_error *err) {
    uint32_t id = pc_strings_intern(&cache->paths, pc_bytes_of(file->real));
    if (id == PC_NONE || !PC_EXTEND(cache->dumps, (size_t)id + 1))
        return pc_fail_nomem(err);
    pc_cached_probe *dump = &cache->dumps.items[id];
    struct stat status = {0};
    bool is_trusted = trusts && is_delegated(cache, dump, file->real);
    bool is_steady =
        !is_trusted && stat(file->real, &status) == 0 && !pc_clock_is_fresh(status.st_ctim);
    if (is_trusted || (is_steady && is_unchanged(dump, &status))) {
        file->kind = PC_FILE_PROFILE;
        file->is_probed = true;
        file->id = dump->id;
        file->side_file = PC_SIDE_FILE_ABSENT;
        return recall(dump, file, arena) || pc_fail_nomem(err);
    }
    if (!pc_probe(file, false, arena, err))
        return false;
    free(dump->origin);
    dump->origin = NULL;
    /* A side file can change while its dump does not. */
    if (!pc_candidate_names_its_rank(file) || file->rank == PC_NONE ||
        file->side_file == PC_SIDE_FILE_PRESENT)
        return true;
    *dump = (pc_cached_probe){pc_file_id_of(&status),
                              status.st_ctim,
                              is_steady,
                              strdup(file->states_rank ? file->host : file->record),
                              file->states_rank ? file->rank : PC_NONE,
                              file->process.id};
    return dump->origin || pc_fail_nomem(err);
}

bool pc_probe_all_cached(pc_probe_cache *cache, pc_file_list *listing, bool trusts, pc_error *err) {
    pc_ids deferred = {0};
    bool ok = pc_probe_all(&listing->files, false, &deferred, &listing->arena, err);
    for (size_t i = 0; ok && i < deferred.len; i++)
        ok = probe(cache, &listing->files.items[deferred.items[i]], trusts, &listing->arena, err);
    free(deferred.items);
    return ok;
}
