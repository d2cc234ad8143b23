/* Packs what a reader made of one file, so that it can be added up again without the file.
 * It holds ids, and so belongs to the dictionary that it was read against. */
#pragma once

#include "proto/format.h"

typedef enum {
    PC_CACHED_ABSENT,
    PC_CACHED_FAILED,
    PC_CACHED_CUT,
    PC_CACHED_WHOLE
} pc_cached_dump_state;

/* A zeroed one is absent. */
typedef struct {
    pc_cached_dump_state state;
    pc_code failure;
    bool is_profile; /* the bytes are a .pcprof body, and not a dump */
    bool is_merged;  /* profconcat wrote the file, or else a writer whose dumps are .pcprof files */
    bool has_only_stats; /* of one rank, with no call tree and no times, as from cProfile */
    pc_blob *bytes;
    uint64_t hash; /* of the bytes */
    pc_origin origin;
} pc_cached_dump;

void pc_cached_dump_free(pc_cached_dump *cached);
bool pc_cached_dump_equal(const pc_cached_dump *a, const pc_cached_dump *b);

/* These fill the zeroed `cached`, which the caller frees either way, all but its origin. */
bool pc_cached_dump_of_builder(pc_cached_dump *cached, const pc_builder *dump, pc_error *err);
bool pc_cached_dump_of_profile(pc_cached_dump *cached, const pc_profile *profile, pc_error *err);

/* Adds each function's self time, times `sign`, to `self` (pc_value by frame). Only for a dump with
 * `has_only_stats`. */
bool pc_cached_dump_add_self_times(const pc_cached_dump *cached, int sign, pc_sparse_array *self,
                                   pc_error *err);

/* Does what reading the file did: fills the cleared `dump` or the zeroed `profile`, or fails. */
bool pc_cached_dump_restore(const pc_cached_dump *cached, pc_builder *dump, pc_profile *profile,
                            pc_error *err);
