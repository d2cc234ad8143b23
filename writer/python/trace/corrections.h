/* Keeps the functions and edges of a dump exact when its call tree has dropped paths. */
#pragma once

#include "merge/builder.h"

/* Adds to the dump, which has only a tree, the stats that make its functions and edges equal to
 * those of `exact`: see PC_CORRECTING_STATS. */
bool pc_corrections_add(pc_builder *dump, const pc_profile *exact, pc_error *err);
