/* Reads this process's memory at any address without a fault. All of it is safe in a signal
 * handler, and may change errno. */
#pragma once

#include "base/bytes.h"

#include <sys/uio.h>

enum { PC_MEMORY_LINE = 2048, PC_MEMORY_LINES = 12 };

typedef struct {
    uintptr_t start, end;
} pc_address_range;

/* The kernel does the copying, so the lines that were read last are kept. */
typedef struct {
    pc_address_range mapped; /* known to be readable, so it needs no system call */
    uint32_t last, next_to_go;
    uintptr_t starts[PC_MEMORY_LINES];
    uint8_t lines[PC_MEMORY_LINES][PC_MEMORY_LINE];
} pc_memory;

static inline struct iovec pc_memory_range(uintptr_t address, size_t size) {
    return (struct iovec){(void *)address, size}; // NOLINT(performance-no-int-to-ptr)
}

/* Copies up to 1,024 ranges to `out`, one after the other. False if any cannot be read. */
bool pc_memory_gather(void *out, const struct iovec *ranges, size_t count);

/* Before the first read, and whenever the memory may have changed. It empties `mapped`. */
void pc_memory_forget(pc_memory *memory);
/* False if any of it cannot be read. */
bool pc_memory_read(pc_memory *memory, uintptr_t address, void *out, size_t size);

/* 0 if it cannot be read. */
static inline uintptr_t pc_memory_word(pc_memory *memory, uintptr_t address) {
    uintptr_t word;
    return pc_memory_read(memory, address, &word, sizeof word) ? word : 0;
}
