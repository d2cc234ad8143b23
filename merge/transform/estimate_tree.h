/* Estimates a call tree from function stats, which record callers but not call paths. */
#pragma once

#include "merge/profile.h"

/* The sorted `profile` itself if it has no stats. Else a sorted copy, made in `*storage`, in which
 * the stats have become nodes that carry PC_NOTE_ESTIMATED. NULL on failure. The caller frees
 * `*storage` either way. Stats that only correct a tree (PC_CORRECTING_STATS) need no estimate:
 * they are left out, and their calls go to the root.
 *
 * Each function's time and calls are shared out among the paths that lead to it, in proportion to
 * the time on each edge, and then moved among them until the large functions have their measured
 * cumulative times. Every function's self values and the totals stay exact. The tree has at most a
 * fixed number of nodes more than merge/transform/call_dag.h has calls. */
const pc_profile *pc_profile_as_tree(const pc_profile *profile, pc_profile *storage, pc_error *err);
