/* Decides what --remove does with each file that a merge has found. */
#pragma once

#include "job/output/commit.h"
#include "job/pipeline.h"

/* Adds to `removals`, whose texts are borrowed from `result`. Fails if no output could be read
 * again with what every input measured. */
bool pc_plan_removals(const pc_commit *commit, pc_merge_result *result, pc_removal_items *removals,
                      pc_error *err);
