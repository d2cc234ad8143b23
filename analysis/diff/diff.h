/* Finds what grew and what shrank between two profiles. Where they have different numbers of ranks,
 * every value is the mean of one rank. */
#pragma once

#include "analysis/diff/match_functions.h"
#include "merge/profile.h"

typedef struct {
    uint32_t frame; /* in the diff's dictionary; spelt as it is after, if it is there */
    bool is_in[PC_SIDES];
    pc_stat of[PC_SIDES]; /* with calls scaled by PC_ONE */
} pc_diff_row;

typedef struct {
    const pc_profile *profiles[PC_SIDES]; /* borrowed, or those below */
    pc_profile without_lines[PC_SIDES];
    uint32_t metrics[PC_SIDES];
    size_t ranks[PC_SIDES];
    bool per_rank;
    pc_value totals[PC_SIDES];
    double sample_weights[PC_SIDES]; /* in the values as shown; 0 if a side was not sampled */
    double rarity;                   /* for pc_sampling_noise */
    PC_VECTOR(pc_diff_row) rows;     /* the largest change of self value first */
    pc_dictionary dictionary;        /* the frames of both */
    uint32_t metric;                 /* in that dictionary */
    uint32_t *frame_of[PC_SIDES];    /* by each profile's frames */
} pc_diff;

/* Compares two sorted profiles in `metric`, or their default for NULL. Free it even on failure. */
bool pc_diff_init(pc_diff *diff, const pc_profile *before, const pc_profile *after,
                  const char *metric, pc_error *err);
void pc_diff_free(pc_diff *diff);

/* 0 for what a double's rounding can do, as between one run in two formats. */
static inline pc_value pc_diff_between(pc_value before, pc_value after) {
    return pc_value_abs(after - before) <= pc_value_abs(before) >> 48 ? 0 : after - before;
}

static inline pc_value pc_diff_change(const pc_diff_row *row) {
    return pc_diff_between(row->of[PC_BEFORE].self, row->of[PC_AFTER].self);
}

/* Both are in percent, scaled by PC_ONE. */
typedef struct {
    pc_value growth; /* of the value itself */
    pc_value noise;  /* of the total before */
} pc_diff_limits;

/* Whether a value grew beyond both limits, and by more than sampling noise. */
bool pc_diff_exceeds(const pc_diff *diff, pc_diff_limits limits, pc_value before, pc_value after);

/* Fills `joined`, which the caller frees either way, with a sorted profile that has the call trees
 * of both sides as two metrics. */
bool pc_diff_join_trees(const pc_diff *diff, pc_profile *joined, uint32_t metrics[PC_SIDES],
                        pc_error *err);
