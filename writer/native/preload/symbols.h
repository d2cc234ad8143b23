/* Finds the functions at an offset in an ELF file, through libdw.c, for one thread at a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct pc_symbols pc_symbols;

/* The texts last for ever. */
typedef struct {
    const char *name; /* as the linker has it */
    const char *file; /* NULL without debugging information */
    int line;         /* where the function is declared */
    int running_line; /* the line at the offset, or that of the inlined call; 0 if unknown */
} pc_symbol;

enum { PC_SYMBOLS_MAX = 32 };

/* At the start: later, a thread that waits for a dump may hold the loader's lock. */
void pc_symbols_prepare(void);
/* NULL if the file cannot be read. It is never closed. */
pc_symbols *pc_symbols_open(const char *path);
/* Finds the function that starts at the offset `function`, and then those that were inlined into it
 * at `offset`, from the outside in. Returns how many. */
size_t pc_symbols_find(pc_symbols *symbols, uint64_t function, uint64_t offset,
                       pc_symbol found[PC_SYMBOLS_MAX]);
