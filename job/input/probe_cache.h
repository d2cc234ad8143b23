/* Remembers the origins of watched dumps, so that only those that have changed are peeked at again.
 */
#pragma once

#include "base/intern.h"
#include "job/input/file_list.h"
#include "job/read/file_status.h"

typedef struct {
    pc_file_id stamp;
    struct timespec touched; /* its ctime; zero if nothing is remembered */
    uint32_t job, host;      /* in `texts` */
    uint32_t rank, world_size;
    int64_t start_ms;
    bool is_child;
} pc_cached_probe;

/* A zeroed one remembers nothing. */
typedef struct {
    pc_strings paths, texts;
    PC_VECTOR(pc_cached_probe) dumps; /* by path */
} pc_probe_cache;

void pc_probe_cache_free(pc_probe_cache *recall);
/* As pc_probe_listing. */
bool pc_probe_cache_find(pc_probe_cache *recall, pc_file_list *listing, pc_error *err);
