/* Sums the samples of one dump in a tree of its process's ids, since the names come last. */
#pragma once

#include "proto/vmprof/names.h"

typedef enum {
    PC_VMPROF_PLAIN,  /* id, id, ... */
    PC_VMPROF_LINES,  /* line, id, line, id, ... */
    PC_VMPROF_TAGGED, /* tag, id, tag, id, ... */
} pc_vmprof_layout;

typedef enum {
    PC_VMPROF_CODE = 1,
    PC_VMPROF_BLACKHOLE,
    PC_VMPROF_JITTED,
    PC_VMPROF_TRACING,
    PC_VMPROF_GC,
    PC_VMPROF_ASSEMBLER,
    PC_VMPROF_NATIVE,
} pc_vmprof_tag;

enum { PC_VMPROF_WORD = 8 };

typedef struct {
    pc_bytes words; /* little-endian, of PC_VMPROF_WORD bytes, the innermost frame first */
    pc_vmprof_layout layout;
    uint32_t thread; /* counted from 1 if threads are kept apart, else 0 */
    pc_value weight; /* the nanoseconds that it stands for */
} pc_vmprof_sample;

typedef struct pc_vmprof_sample_tree pc_vmprof_sample_tree;

/* Returns an empty tree that the caller owns, or NULL if memory ran out. */
pc_vmprof_sample_tree *pc_vmprof_sample_tree_create(void);
/* `tree` may be NULL. */
void pc_vmprof_sample_tree_destroy(pc_vmprof_sample_tree *tree);

/* Counts a sample, or on failure nothing of it. All samples of a tree have one layout. `*node` is
 * the tree's own number for the stack. */
bool pc_vmprof_sample_tree_add(pc_vmprof_sample_tree *tree, const pc_vmprof_sample *sample,
                               uint32_t *node, pc_error *err);
/* Gives the frames of the last sample their weights, so that all weights are final. */
void pc_vmprof_sample_tree_settle(pc_vmprof_sample_tree *tree);

/* Moves it all into `dump`. A weight of `period` is one sample; with a period of 0 the weights are
 * counts, and there is no time. */
bool pc_vmprof_sample_tree_convert(pc_vmprof_sample_tree *tree, pc_vmprof_names *names,
                                   int64_t period, pc_builder *dump, pc_error *err);
/* After that: for each of the tree's own numbers, the node of the dump. */
const uint32_t *pc_vmprof_sample_tree_nodes(const pc_vmprof_sample_tree *tree);
/* After that, turns the tree's nodes in `series` into those of the dump. */
void pc_vmprof_sample_tree_place(const pc_vmprof_sample_tree *tree, pc_series *series);
