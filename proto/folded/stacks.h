/* Finds the node of a stack's text, which is nearly all the work of reading folded stacks. */
#pragma once

#include "merge/builder.h"

/* In place of a node: text that no profiler wrote, such as the zeros that a crash leaves. */
#define PC_FOLDED_DAMAGED (PC_NONE - 1)
/* In place of a frame: nothing but blanks. */
#define PC_FOLDED_NO_FRAME (PC_NONE - 2)

/* What is known about the text of a frame. */
typedef struct {
    uint32_t frame;  /* or PC_FOLDED_DAMAGED, or PC_FOLDED_NO_FRAME */
    uint32_t callee; /* the text that last followed it, or PC_NONE */
    bool is_id;      /* of a thread or process, and so no frame at the start of a stack */
} pc_folded_text;

/* A frame of the previous stack. */
typedef struct {
    size_t end; /* of its text in that stack */
    uint32_t node, text;
} pc_folded_level;

/* Serves one file, during which nothing else may add nodes to the dictionary. */
typedef struct {
    pc_builder *dump;
    bool has_colon_frames; /* frames are "file:name:line" */
    bool is_austin;        /* so "P412" and "T0:412" are ids */

    /* The rest is private. */
    pc_strings texts;
    PC_VECTOR(pc_folded_text) known; /* by text */
    pc_buffer previous;
    PC_VECTOR(pc_folded_level) levels;
    uint32_t first_own;     /* nodes from here on have no children from earlier files */
    pc_hash_index branches; /* of those of their children that do not come right after them */
} pc_folded_stacks;

pc_folded_stacks pc_folded_stacks_of(pc_builder *dump);
void pc_folded_stacks_free(pc_folded_stacks *stacks);

bool pc_folded_is_damaged(pc_bytes text);
/* Whether `stack` ends inside the quoted command line of a process, as py-spy writes that. */
bool pc_folded_ends_in_command(pc_bytes stack, bool starts_in_command);

/* The id of the innermost process that py-spy -s names in the stack found last, or 0. `*is_child`
 * says whether it lies beneath another. */
int64_t pc_folded_last_process(const pc_folded_stacks *stacks, bool *is_child);

/* These give a node, or PC_FOLDED_DAMAGED, or PC_NONE if memory ran out. An empty frame, as after a
 * final ";", is no frame. */
uint32_t pc_folded_find_stack(pc_folded_stacks *stacks, pc_bytes stack);
uint32_t pc_folded_find_child(pc_folded_stacks *stacks, uint32_t parent, pc_bytes text);
