/* Allocates many small texts that never move and are freed together. */
#pragma once

#include "base/bytes.h"

typedef struct pc_arena_block pc_arena_block;

/* A zeroed arena is empty. */
typedef struct {
    pc_arena_block *newest;
    size_t used, size; /* of the newest block */
} pc_arena;

void pc_arena_free(pc_arena *arena);
/* Room for a structure of up to 8-byte numbers, or NULL if memory ran out. */
void *pc_arena_allocate(pc_arena *arena, size_t size);
/* A copy of `text` with a final NUL, or NULL if memory ran out. */
char *pc_arena_copy(pc_arena *arena, pc_bytes text);
