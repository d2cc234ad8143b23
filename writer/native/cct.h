/* The process's call tree while it is being measured: a step is a node of it.
 *
 * Steps are only ever added, without locks or allocation, so a signal handler may do it. A parent's
 * id is lower than its children's. Equal steps can stand twice; the dump joins them by name. */
#pragma once

#include "base/bytes.h"

#include <stdatomic.h>

typedef enum {
    PC_STEP_UNFINISHED, /* another thread is still filling it */
    PC_STEP_CODE,       /* the key is an address */
    PC_STEP_UNLOADED,   /* the same, but other code may be there by now */
    PC_STEP_LABEL,      /* the key is a name that is never freed */
    PC_STEP_MPI,        /* the same, of a call whose wall time is measured */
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
    _Atomic uint64_t samples;
} pc_cct_node;

enum { PC_STEP_ROOT = 0, PC_STEPS_MAX = 1 << 19 };

extern pc_cct_node pc_cct[PC_STEPS_MAX];

static inline bool pc_step_is(uint32_t id, pc_cct_kind kind, pc_cct_key key) {
    const pc_cct_node *step = &pc_cct[id];
    return step->key.address == key.address && step->key.parent == key.parent && step->kind == kind;
}

uint32_t pc_cct_count(void);
/* The id of a step, which is added if new. PC_NONE if full, which it is first for code. */
uint32_t pc_cct_find(pc_cct_kind kind, pc_cct_key key);
/* Whether a step has been refused. */
bool pc_cct_overflowed(void);
/* For a forked child. */
void pc_cct_forget_samples(void);
