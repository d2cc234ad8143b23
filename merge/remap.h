/* Maps the ids of one dictionary to those of another. */
#pragma once

#include "merge/measurements.h"
#include "merge/transform/rewrite_paths.h"

/* Makes zeroed maps for the ids of `from`. Free them even if this is false for lack of memory. */
bool pc_remap_init(pc_remap *remap, const pc_dictionary *from);
/* The same with each id mapped to itself, for the caller to change. */
bool pc_remap_init_same(pc_remap *remap, const pc_dictionary *from);
void pc_remap_free(pc_remap *remap);

/* Makes the maps by adding all of `from` to `to`, through `rewriter` if there is one. */
bool pc_remap_import(pc_remap *remap, pc_dictionary *to, const pc_dictionary *from,
                     pc_path_rewriter *rewriter);
