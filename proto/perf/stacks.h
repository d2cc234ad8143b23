/* Finds the node of a sample's frames, which is nearly all the work of reading `perf script`. */
#pragma once

#include "merge/builder.h"

typedef struct {
    uint32_t frame;
    uint32_t symbol;  /* string, or PC_EMPTY */
    uint32_t library; /* likewise */
} pc_perf_site;

/* Zero all but `dump`. */
typedef struct {
    pc_builder *dump;
    pc_ids frames; /* of the sample being read, the innermost first */

    /* The rest is private. */
    pc_strings texts;
    PC_VECTOR(pc_perf_site) sites; /* by text */
    pc_ids inlined;                /* the symbols of the last frames, which have no library yet */
    uint64_t address;              /* of the last frame */
    pc_ids path;                   /* the nodes of the previous stack, the outermost first */
    pc_buffer scratch;
} pc_perf_stacks;

void pc_perf_stacks_free(pc_perf_stacks *stacks);
/* Forgets the frames of the last sample. */
void pc_perf_stacks_begin(pc_perf_stacks *stacks);
/* Adds the caller of the frames so far: the text after its address. False if memory ran out. */
bool pc_perf_stacks_push(pc_perf_stacks *stacks, uint64_t address, pc_bytes place);
/* The node of those frames beneath `root`; PC_NONE if memory ran out. */
uint32_t pc_perf_stacks_node(pc_perf_stacks *stacks, uint32_t root);
