/* Resolves the names in a callgrind file, which "(12) name" gives a number and "(12)" refers to. */
#pragma once

#include "proto/callgrind/graph.h"

/* One for objects, one for files and one for functions. A zeroed table is empty. */
typedef struct {
    PC_KEYS(uint64_t) numbers;
    pc_ids strings; /* by number */
} pc_callgrind_names;

void pc_callgrind_names_free(pc_callgrind_names *names);
/* Sets `*string` to the name that `text` gives or refers to. An unknown one, "???", is empty. */
bool pc_callgrind_names_find(pc_callgrind_names *names, pc_dictionary *dictionary, pc_bytes text,
                             uint32_t *string, pc_error *err);
/* `has_contexts` says that Valgrind wrote the name. PC_NONE if memory ran out. */
uint32_t pc_callgrind_frame(pc_builder *dump, pc_callgrind_function function, bool has_contexts);
