/* Names a code or Python node by frames that are the same on every rank, wherever the code was
 * loaded. */
#pragma once

#include "writer/native/sampling.h"

/* The `frames` of a pc_sampling. */
bool pc_symbolize_frames(pc_dictionary *dictionary, uint32_t node, pc_node_frames *found);
/* Its `name`. */
uint32_t pc_symbolize(pc_dictionary *dictionary, uint32_t parent, uint32_t node, bool has_samples);
/* Its `name_lines`. */
uint32_t pc_symbolize_lines(pc_dictionary *dictionary, uint32_t parent, uint32_t node,
                            bool has_samples);
