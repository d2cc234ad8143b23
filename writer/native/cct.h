/* The calling-context tree (CCT): the process's call tree while it is being measured.
 *
 * Nodes are only ever added, without locks or allocation, so a signal handler may do it. A parent's
 * id is lower than its children's. Equal nodes can stand twice; the dump joins them by name. */
#pragma once

#include "base/bytes.h"

#include <stdatomic.h>

typedef enum {
    PC_CCT_UNFINISHED, /* another thread is still filling it */
    PC_CCT_CODE,       /* the key is an address */
    PC_CCT_UNLOADED,   /* the same, but other code may be there by now */
    PC_CCT_PYTHON,     /* the address is a function's id << 32, plus the line that runs */
    PC_CCT_LABEL,      /* the key is a name that is never freed */
    PC_CCT_MPI,        /* the same, of a call whose wall time is measured */
} pc_cct_kind;

typedef struct {
    union {
        uintptr_t address;
        const char *name;
    };
    uint32_t into_function; /* how far the address lies from its function's start */
    uint32_t parent;
} pc_cct_key;

typedef struct {
    pc_cct_key key;
    _Atomic uint32_t kind;
    uint32_t next_in_bucket;
} pc_cct_node;

enum { PC_CCT_ROOT = 0, PC_CCT_NODES_MAX = 1 << 19 };

extern pc_cct_node pc_cct[PC_CCT_NODES_MAX];

static inline bool pc_cct_node_is(uint32_t id, pc_cct_kind kind, pc_cct_key key) {
    const pc_cct_node *node = &pc_cct[id];
    return node->key.address == key.address && node->key.parent == key.parent && node->kind == kind;
}

static inline bool pc_cct_is_label(uint32_t id) {
    return pc_cct[id].kind == PC_CCT_LABEL || pc_cct[id].kind == PC_CCT_MPI;
}

uint32_t pc_cct_count(void);
/* The id of a node, which is added if new. PC_NONE if full, which it is first for code. */
uint32_t pc_cct_find(pc_cct_kind kind, pc_cct_key key);
/* Whether a node has been refused. */
bool pc_cct_overflowed(void);
