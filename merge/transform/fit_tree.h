/* Adjusts the self values in an estimated tree until its functions have their measured cumulative
 * values, and changes them as little as it can. */
#pragma once

#include "base/bytes.h"
#include "base/vector.h"

typedef struct {
    uint32_t parent; /* an earlier node, or PC_NONE */
    uint32_t group;  /* self value moves only between the nodes of one group */
    uint32_t target; /* the one to which its subtree counts, or PC_NONE */
    double self;     /* a share of the total */
} pc_fit_node;

typedef struct {
    PC_VECTOR(pc_fit_node) nodes;
    PC_VECTOR(double) targets; /* positive shares of the total */
    size_t groups;
    size_t most_passes; /* over the nodes */
    size_t missed;      /* the result: how many targets are still off by several percent */
} pc_fit_problem;

/* Changes each node's `self`. Targets that contradict each other are met as well as they can be.
 * False if memory ran out, or the work was cancelled. */
bool pc_fit_tree(pc_fit_problem *problem);
