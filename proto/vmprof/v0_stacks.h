/* Reads the samples of version 0: machine stacks, in which Python's frames are made-up addresses
 * that only the names explain. They wait here until the end, each distinct one once. */
#pragma once

#include "proto/vmprof/sample_tree.h"

/* A zeroed one is empty. */
typedef struct {
    pc_strings stacks;          /* as tagged stacks, but with addresses for ids */
    PC_VECTOR(pc_value) weight; /* by stack */
    pc_buffer scratch;
} pc_vmprof_v0_stacks;

void pc_vmprof_v0_stacks_free(pc_vmprof_v0_stacks *machine);
/* Keeps a sample. `*stack` is its number here, or PC_NONE if it has no Python frame. */
bool pc_vmprof_v0_stacks_add(pc_vmprof_v0_stacks *machine, const pc_vmprof_sample *sample,
                             bool is_pypy, uint32_t *stack, pc_error *err);
/* Counts the samples in `tree`, and turns the stacks in `series` into the tree's nodes. */
bool pc_vmprof_v0_stacks_count(pc_vmprof_v0_stacks *machine, const pc_vmprof_names *names,
                               pc_vmprof_sample_tree *tree, pc_series *series, pc_error *err);
