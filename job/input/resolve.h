/* The resolver: decides which files count, and as which rank of which job.
 *
 * It is a pure function of the facts about the files and of a policy, and opens nothing. The merge,
 * the reports, `push`, the daemon's watcher and its uploads all use it. docs/ranks.md has its
 * rules.
 */
#pragma once

#include "job/input/decision.h"

/* `files` are sorted by pc_candidate_compare_places. Returns a decision for each, in an array that
 * the caller frees, or NULL if memory ran out. */
pc_decision *pc_resolve(const pc_candidates *files, const pc_policy *policy);

/* Adds the provenance of the files that are used to `used`, and sorts it. */
bool pc_resolved_provenance(const pc_candidates *files, const pc_decision *decisions,
                            pc_provenance *used);
