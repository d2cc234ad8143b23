/* Decides which functions of two profiles are the same, although lines moved or the tree was
 * installed elsewhere. */
#pragma once

#include "merge/dictionary.h"

enum { PC_BEFORE, PC_AFTER, PC_SIDES };

typedef struct {
    uint32_t *pair_of[PC_SIDES]; /* by frame. Frames that cannot be told apart share a pair. */
    size_t pairs;
} pc_function_match;

/* Of sorted profiles. False if memory ran out. The caller frees `pair_of` either way. */
bool pc_match_functions(pc_function_match *match, const pc_dictionary *before,
                        const pc_dictionary *after);
