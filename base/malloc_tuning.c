#include "base/malloc_tuning.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, RESERVE = 120 << 20, MAP_APART = 32 << 20, MAPPINGS = 65536 };

/* Faults on fresh pages and misses in the page table are a large part of a merge. So freed memory
 * is kept for reuse, and all threads draw on one heap, which starts out on huge pages. The
 * reserve is only address space until it is used. */
void pc_malloc_tune(void) {
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, MAP_APART);
    mallopt(M_TRIM_THRESHOLD, RESERVE + HUGE_PAGE);
    mallopt(M_MMAP_MAX, 0);
    char *volatile reserve = malloc(RESERVE);
    mallopt(M_MMAP_MAX, MAPPINGS);
    if (!reserve)
        return;
    size_t to_boundary = -(uintptr_t)reserve % HUGE_PAGE;
    madvise(reserve + to_boundary, RESERVE - HUGE_PAGE, MADV_HUGEPAGE);
    free(reserve);
}

void pc_malloc_release(void) {
    malloc_trim(0);
}
