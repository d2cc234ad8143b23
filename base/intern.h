/* Interns byte strings: equal bytes get equal ids, counted from 0. */
#pragma once

#include "base/arena.h"
#include "base/hash_index.h"

/* A zeroed table is empty. Items never move, and a NUL follows each. */
typedef struct {
    pc_bytes *items;
    size_t len, cap;
    pc_hash_index index;
    pc_arena arena;
} pc_strings;

void pc_strings_free(pc_strings *strings);
/* The id of `text`, copied in if new; PC_NONE if memory ran out. */
uint32_t pc_strings_intern(pc_strings *strings, pc_bytes text);
/* Sets `ids` to those of `count` texts, which is faster. False if memory ran out. */
bool pc_strings_intern_all(pc_strings *strings, const pc_bytes *texts, size_t count, uint32_t *ids);
/* As pc_strings_intern, for text that is known to be new. */
uint32_t pc_strings_append(pc_strings *strings, pc_bytes text);

uint64_t pc_hash_bytes(pc_bytes bytes, uint64_t seed);
