/* Remembers the origins of watched dumps, so that only the changed ones are probed again. */
#pragma once

#include "job/input/file_list.h"

typedef struct {
    pc_file_id id;
    struct timespec changed; /* its ctime */
    char *origin;            /* NULL if nothing is remembered */
    uint32_t stated_rank;    /* or PC_NONE; if it has one, `origin` is only the host */
} pc_cached_probe;

/* A zeroed one remembers nothing. */
typedef struct {
    pc_strings paths;
    PC_VECTOR(pc_cached_probe) dumps; /* by path */
} pc_probe_cache;

void pc_probe_cache_free(pc_probe_cache *cache);
/* As pc_probe_all. */
bool pc_probe_all_cached(pc_probe_cache *cache, pc_file_list *listing, pc_error *err);
