/* Remembers the origins of watched dumps, so that only the changed ones are probed again. */
#pragma once

#include "job/input/file_list.h"
#include "job/input/input_file.h"

typedef struct {
    pc_file_id id;
    struct timespec changed; /* its ctime */
    bool is_steady;          /* it was old enough for those two to show any later change */
    char *origin;            /* NULL if nothing is remembered */
    uint32_t stated_rank;    /* or PC_NONE; if it has one, `origin` is only the host */
    uint64_t process;
} pc_cached_probe;

/* A zeroed one remembers nothing. */
typedef struct {
    pc_strings paths;
    PC_VECTOR(pc_cached_probe) dumps; /* by path */
    PC_VECTOR(uint64_t) delegated;    /* sorted hashes of a path and its process */
} pc_probe_cache;

void pc_probe_cache_free(pc_probe_cache *cache);
/* Forgets the origins, but not what is delegated. */
void pc_probe_cache_forget(pc_probe_cache *cache);
/* Notes the dumps of a plan that other processes read. They check the origins as they do. */
bool pc_probe_cache_delegate(pc_probe_cache *cache, const pc_input_files *plan, pc_error *err);
/* As pc_probe_all. If it `trusts` those processes, their dumps are not even looked at. */
bool pc_probe_all_cached(pc_probe_cache *cache, pc_file_list *listing, bool trusts, pc_error *err);
