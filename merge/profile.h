/* Adds ranks up into a profile: the sum of their measurements, and its spread over them.
 *
 * Merging is exactly associative and commutative: after pc_profile_canonicalize, profiles of the
 * same ranks are equal id for id, however they were put together. A profile has one writer, or any
 * number of readers. One that a function failed to change may be half changed, and can only be
 * freed. */
#pragma once

#include "merge/rank_record.h"
#include "merge/rank_stats.h"
#include "merge/remap.h"
#include "merge/store/store.h"

/* One metric of some values, as the spread sees it. */
typedef struct {
    pc_sparse_array of[PC_SPREAD_KINDS]; /* pc_value: self by frame, inclusive by node */
} pc_measures;

typedef struct {
    pc_dictionary dictionary;
    pc_values values;
    pc_spreads spreads;
    PC_VECTOR(pc_rank) rows;
    pc_rankset ranks;   /* those whose data is in `values`, with or without a row */
    pc_value magnitude; /* of all that was added; see merge/overflow.h */
    pc_rank_store store;
} pc_profile;

/* Tables for pc_profile_add_rank, zeroed at first. An index is as long as the dictionary, so a new
 * one for each rank would be quadratic where ranks have call paths of their own. */
typedef struct {
    pc_measures measured;
    pc_block_writer writer;
    pc_unions unions;
} pc_rank_scratch;

void pc_rank_scratch_free(pc_rank_scratch *scratch);

/* What to keep beyond the sums. Each costs time and memory, so a command asks for what it shows. */
enum {
    PC_KEEP_FUNCTION_SPREAD = 1 << 0, /* also each row's totals */
    PC_KEEP_NODE_SPREAD = 1 << 1,
    PC_KEEP_CALLS_SPREAD = 1 << 2, /* the others for PC_CALLS as well */
    PC_KEEP_SELF_VALUES = 1 << 3,  /* each rank's PC_DETAIL_SELF, and its breakdown */
    PC_KEEP_RANK_VALUES = 1 << 4,  /* each rank's PC_DETAIL_ALL, and its breakdown */
    PC_KEEP_BLOCKS = PC_KEEP_SELF_VALUES | PC_KEEP_RANK_VALUES, /* to test for either */
    PC_KEEP_SPREAD = PC_KEEP_FUNCTION_SPREAD | PC_KEEP_NODE_SPREAD | PC_KEEP_CALLS_SPREAD,
};

/* Makes an empty profile. Free it even if this fails; a zeroed profile may be freed too. */
bool pc_profile_init(pc_profile *profile, pc_error *err);
void pc_profile_free(pc_profile *profile);

/* False for one that is only zeroed. */
static inline bool pc_profile_is_set(const pc_profile *profile) {
    return profile->dictionary.strings.len;
}

/* Fails if sums could overflow once values of that magnitude are added. */
bool pc_profile_has_room(const pc_profile *profile, pc_value magnitude, pc_error *err);
/* Counts in a file's magnitude before its values are added. A profile that is added brings its own.
 */
bool pc_profile_admit(pc_profile *profile, pc_value magnitude, pc_error *err);

/* Adds one rank. `values` and `row` use the profile's dictionary. The caller gives the row its
 * number, state, host, job, files and series; the profile takes the row over, also on failure. A
 * breakdown in `values` is always kept. */
bool pc_profile_add_rank(pc_profile *profile, pc_rank *row, const pc_values *values, unsigned keep,
                         pc_rank_scratch *scratch, pc_error *err);
/* Adds other ranks, and keeps no pointer into `more`. `rewriter` may be NULL. */
bool pc_profile_merge(pc_profile *profile, const pc_profile *more, pc_path_rewriter *rewriter,
                      pc_error *err);
/* Adds copies of the rows of `more`, and nothing to the sums. Blocks that other processes still
 * hold are fetched first. */
bool pc_profile_copy_rows(pc_profile *profile, const pc_profile *more, const pc_remap *remap,
                          pc_error *err);
/* As pc_profile_merge, with the ids of `more` already mapped. */
bool pc_profile_add_mapped(pc_profile *profile, const pc_profile *more, const pc_remap *remap,
                           pc_error *err);
/* Replaces the sums by changed ones. Functions and nodes whose values differ lose their spread, and
 * their value in each rank is no longer known. */
bool pc_profile_replace_values(pc_profile *profile, pc_values *changed, pc_error *err);
/* The least that is kept of any rank that has data. */
pc_rank_detail pc_profile_detail(const pc_profile *profile);

/* Whether every self value of every rank is known. */
static inline bool pc_profile_is_exact(const pc_profile *profile) {
    return pc_profile_detail(profile) >= PC_DETAIL_SELF;
}

/* Whether spreads were lost as functions or call paths became one, and the ranks' own values can
 * give them back. The second function then does so. */
bool pc_profile_can_recover_spreads(const pc_profile *profile);
bool pc_profile_recover_spreads(pc_profile *profile, pc_error *err);

/* Gives the profile its one canonical form, which writers and reports expect:
 *  - ids that no value uses are gone, and lost spreads are recovered;
 *  - frames are in the order of pc_frame_compare, edges by callee and then caller, and notes by
 *    node;
 *  - nodes are in depth-first order, siblings by frame;
 *  - the slots of every column are in the order of their ids, and rows in that of their numbers. */
bool pc_profile_canonicalize(pc_profile *profile, pc_error *err);
/* The same into `sorted`, which the caller frees either way. */
bool pc_profile_canonical_copy(pc_profile *sorted, const pc_profile *profile, pc_error *err);
/* Whether pc_profile_canonicalize may have to open blocks. */
bool pc_profile_sorts_by_blocks(const pc_profile *profile);
