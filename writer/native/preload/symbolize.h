/* Names a code or Python node by frames that are the same on every rank, wherever the code was
 * loaded. */
#pragma once

#include "merge/dictionary.h"
#include "writer/native/preload/symbols.h"

/* One node of the CCT stands for a function and those that were inlined into it. */
typedef struct {
    size_t len;
    uint32_t frames[PC_SYMBOLS_MAX]; /* from the outside in */
    uint32_t lines[PC_SYMBOLS_MAX];  /* that were running; or 0 */
} pc_node_frames;

/* False if memory ran out. */
bool pc_symbolize_frames(pc_dictionary *dictionary, uint32_t node, pc_node_frames *found);
/* The `name` of a pc_sampling. */
uint32_t pc_symbolize(pc_dictionary *dictionary, uint32_t parent, uint32_t node, bool has_samples);
/* Its `name_lines`. */
uint32_t pc_symbolize_lines(pc_dictionary *dictionary, uint32_t parent, uint32_t node,
                            bool has_samples);
