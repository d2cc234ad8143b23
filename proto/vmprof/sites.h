/* Defines the sample tree, which sample_tree.c fills and convert.c moves into a dump. */
#pragma once

#include "merge/builder.h"

/* The last two are nodes of the call tree. The others are marks on one, and become notes. */
typedef enum { LINE, JITCODE, JIT, NATIVE, TRACING, BLACKHOLE, GC, FUNCTION, THREAD } site_kind;

/* Something that has a weight, under a node. */
typedef struct {
    uint64_t id; /* also a thread's number, a line, or the id that names a kind of collection */
    uint32_t parent;
    uint32_t kind;
} site;

/* A frame of the last sample. */
typedef struct {
    uint64_t id, detail; /* as in the sample; the detail is a line or a tag */
    pc_value entered;    /* the tree's total at that time */
    uint32_t node;       /* the caller's, if this frame makes none */
    uint32_t mark;       /* or PC_NONE */
    uint64_t hash;       /* of the node */
} step;

struct pc_vmprof_sample_tree {
    PC_VECTOR(site) sites;
    PC_VECTOR(pc_value) weights; /* by site; a node's is its self value */
    pc_hash_index distant;       /* of the sites that are not neighbours of their parents */
    PC_VECTOR(step) path;        /* from the root */
    uint32_t thread, base; /* those of the path: a number, and the node above its first step */
    uint64_t base_hash;
    size_t marks; /* how many of the sites are */
    pc_value total;
    uint32_t *placed; /* by node, once converted: the dump's node */
    bool *is_sole;    /* likewise: whether that node is new, and no other site's */
};
