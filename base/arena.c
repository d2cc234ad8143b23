#include "base/arena.h"

#include <stdlib.h>

enum { FIRST_BLOCK = 4096, LARGEST_BLOCK = 1 << 20 };

struct pc_arena_block {
    pc_arena_block *older;
    char space[];
};

void pc_arena_free(pc_arena *arena) {
    while (arena->newest) {
        pc_arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    *arena = (pc_arena){0};
}

static char *take(pc_arena *arena, size_t len) {
    if (!arena->newest || len > arena->size - arena->used) {
        size_t size = PC_MIN(arena->size * 2 + FIRST_BLOCK, LARGEST_BLOCK);
        size = PC_MAX(size, len);
        pc_arena_block *block = malloc(sizeof *block + size);
        if (!block)
            return NULL;
        block->older = arena->newest;
        *arena = (pc_arena){.newest = block, .size = size};
    }
    arena->used += len;
    return arena->newest->space + arena->used - len;
}

void *pc_arena_allocate(pc_arena *arena, size_t size) {
    enum { ALIGNMENT = 8 };
    char *room = take(arena, size + ALIGNMENT - 1);
    return room ? room + -(uintptr_t)room % ALIGNMENT : NULL;
}

char *pc_arena_copy(pc_arena *arena, pc_bytes text) {
    char *copy = take(arena, text.len + 1);
    if (!copy)
        return NULL;
    if (text.len)
        memcpy(copy, text.data, text.len);
    copy[text.len] = 0;
    return copy;
}
