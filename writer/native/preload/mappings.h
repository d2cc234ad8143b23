/* Finds the file that holds the address of each code node. It wraps dlclose, to do so in time. */
#pragma once

#include "base/hash_index.h"
#include "writer/native/preload/symbols.h"

#include <stdbool.h>

/* A stretch of code. It is never freed. */
typedef struct pc_code_mapping pc_code_mapping;
struct pc_code_mapping {
    pc_code_mapping *older;
    uintptr_t start, end;
    uint64_t offset; /* of `start` in the file */
    bool is_unloaded;
    bool is_deleted; /* whatever has the path now is another file */
    bool was_opened;
    pc_symbols *symbols; /* NULL if there are none */
    /* For symbolize.c, since many nodes have one address. */
    PC_KEYS(uint64_t) offsets;
    pc_ids ends;   /* by id in `offsets`: where its frames end */
    pc_ids frames; /* of each offset in turn, from the outside in */
    pc_ids lines;  /* beside `frames`: the line that runs, or 0 */
    char path[];   /* or a name such as [vdso] */
};

/* Looks up the nodes that are new. */
void pc_mappings_locate(void);
/* NULL for code that no file holds. */
pc_code_mapping *pc_code_mapping_of(uint32_t node);
/* For a forked child. */
void pc_mappings_forget(void);
