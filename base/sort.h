/* Sorts ids by small keys, and compares names with numbers in them. */
#pragma once

#include "base/vector.h"

/* Sorts `ids` by key_of[id], which is below `key_limit`. Stable and linear, so several passes sort
 * by several keys, the least significant first. False if memory ran out. */
bool pc_sort_by_key(pc_ids *ids, const uint32_t *key_of, size_t key_limit);

/* Like strcmp, but runs of digits compare as numbers: "prof.2" precedes "prof.10". */
int pc_natural_compare(const char *a, const char *b);
