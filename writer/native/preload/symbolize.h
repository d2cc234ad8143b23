/* Names a code node by frames that are the same on every rank, wherever the code was loaded. */
#pragma once

#include "merge/dictionary.h"

/* The `name` of a pc_sampling. */
uint32_t pc_symbolize(pc_dictionary *dictionary, uint32_t parent, uint32_t node, bool has_samples);
/* Its `name_lines`. */
uint32_t pc_symbolize_lines(pc_dictionary *dictionary, uint32_t parent, uint32_t node,
                            bool has_samples);
