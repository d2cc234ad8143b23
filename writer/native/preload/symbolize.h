/* From a code step to frames that are the same on every rank, wherever the code was loaded. */
#pragma once

#include "merge/dictionary.h"

/* The `name` of a pc_sampling. */
uint32_t pc_name_code(pc_dictionary *dictionary, uint32_t parent, uint32_t step, bool has_samples);
