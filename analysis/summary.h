/* Counts what a sorted profile holds. */
#pragma once

#include "merge/profile.h"

typedef struct {
    pc_ids formats;               /* notes of the root */
    pc_ids programs, hosts, jobs; /* strings; hosts and jobs in the order of their first ranks */
    pc_ids metrics;
    pc_rankset in_state[PC_RANK_UNREADABLE + 1];
    pc_rankset by_finality[2];  /* the ranks whose dumps are not final, and are */
    const pc_value *world_size; /* or NULL */
    size_t stacks;              /* nodes in which some value ends */
    uint32_t depth;
    const pc_value *start, *period, *longest; /* times, or NULL; the last of any rank's dump */
    bool has_lines, has_series;
} pc_profile_summary;

/* Free the summary even if this fails. */
bool pc_profile_summarize(pc_profile_summary *summary, const pc_profile *profile, pc_error *err);
void pc_profile_summary_free(pc_profile_summary *summary);
