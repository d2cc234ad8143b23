/* Holds what is known of a memray capture while it is read, whatever its version. */
#pragma once

#include "proto/format.h"
#include "proto/memray/growth.h"

/* Numbered as from format 12 on. */
typedef enum {
    PC_PYMALLOC_FREE = 1,
    PC_PYMALLOC_MALLOC,
    PC_PYMALLOC_CALLOC,
    PC_PYMALLOC_REALLOC,
    PC_FREE,
    PC_MALLOC,
    PC_REALLOC,
    PC_CALLOC,
    PC_POSIX_MEMALIGN,
    PC_ALIGNED_ALLOC,
    PC_MEMALIGN,
    PC_VALLOC,
    PC_PVALLOC,
    PC_MMAP,
    PC_MUNMAP,
    PC_ALLOCATORS,
} pc_allocator;

static inline bool pc_allocator_is_free(unsigned allocator) {
    return allocator == PC_FREE || allocator == PC_PYMALLOC_FREE;
}

typedef struct {
    uint32_t version, python;
    bool native, aggregated;
    bool hides_objects; /* pymalloc is in use, and was not traced */
    int64_t start_ms, end_ms;
    uint64_t main_thread;
    uint64_t skipped; /* outermost frames of the main thread that ran before tracking began */
    uint32_t command; /* a string */
} pc_capture_header;

/* A code object, or in format 11 one line of it. */
typedef struct {
    uint32_t name, file; /* strings */
    int64_t line;        /* the first, where there is a table */
    size_t table_at, table_len;
} pc_code_object;

/* A stack: an instruction, and the site that called it. A thread's empty stack has no parent, and
 * has the thread's place in the list of threads for `code`. */
typedef struct {
    int64_t offset; /* whole words, since the key is hashed as soon as it is stored */
    uint64_t parent;
    uint64_t code;
} pc_site;

typedef struct {
    uint32_t root, site;
    uint32_t name; /* a string */
} pc_capture_thread;

/* Sizes below PC_SMALL_SIZES are always counted exactly. Larger ones are rounded once there are
 * PC_LARGE_SIZES different ones, so that the counts take bounded room. */
enum { PC_SMALL_SIZES = 1 << 16, PC_LARGE_SIZES = 4096 };

typedef struct {
    uint64_t small[PC_SMALL_SIZES];
    PC_KEYS(uint64_t) large; /* twice the size, plus one if it was rounded */
    PC_VECTOR(uint64_t) large_counts;
    uint64_t largest;
} pc_size_counts;

/* Zero all but `dump` and `options`. It is too large for the stack. */
typedef struct {
    pc_builder *dump;
    const pc_read_options *options;
    pc_capture_header header;

    PC_KEYS(uint64_t) code_ids;
    PC_VECTOR(pc_code_object) codes;
    pc_buffer line_tables;
    PC_KEYS(uint64_t) thread_ids;
    PC_VECTOR(pc_capture_thread) threads;
    PC_KEYS(pc_site) sites; /* the heap has as many */
    uint32_t thread, site;  /* the current ones */

    pc_heap heap;
    pc_growth growth;
    uint64_t by_allocator[PC_ALLOCATORS];
    uint64_t allocated_bytes;

    pc_series resident, held;       /* with sites for nodes */
    int64_t sampled_ms, peak_ms;    /* since the start */
    uint64_t sampled_peaks;         /* the heap's count of peaks at the last sample */
    uint64_t notable_size;          /* the largest allocation since the last sample, */
    uint32_t notable_site_plus_one; /* and its site */

    pc_size_counts sizes;
} pc_capture;

/* An aggregated capture does not say when anything was allocated. */
static inline bool pc_capture_keeps_growth(const pc_capture *capture) {
    return !capture->dump->skips_breakdown && !capture->header.aggregated;
}

/* Frees what the capture holds. */
void pc_capture_free(pc_capture *capture);

/* The functions below are false, or PC_NONE, if memory ran out. */

bool pc_capture_add_code(pc_capture *capture, uint64_t id, pc_code_object code, pc_bytes table);
bool pc_capture_switch_thread(pc_capture *capture, uint64_t id);
bool pc_capture_add_sample(pc_capture *capture, int64_t ms, uint64_t resident, uint64_t held);
bool pc_capture_count_large(pc_size_counts *sizes, uint64_t size);
/* Adds all to the dump. */
bool pc_capture_convert(pc_capture *capture, pc_error *err);

static inline uint32_t pc_capture_site(pc_capture *capture, uint32_t parent, uint64_t code,
                                       int64_t offset) {
    pc_site key = {offset > INT32_MAX ? -1 : offset, parent, code};
    uint32_t site = PC_INTERN(capture->sites, &key);
    return site != PC_NONE && PC_EXTEND(capture->heap.sites, capture->sites.len) ? site : PC_NONE;
}

static inline bool pc_capture_count(pc_capture *capture, unsigned allocator, uint64_t size) {
    capture->by_allocator[allocator]++;
    if (size > capture->notable_size) {
        capture->notable_size = size;
        capture->notable_site_plus_one = capture->site + 1;
    }
    if (size >= PC_SMALL_SIZES)
        return pc_capture_count_large(&capture->sizes, size);
    capture->sizes.small[size]++;
    return true;
}

/* An allocation at the current site, or a release. */
__attribute__((always_inline)) static inline bool
pc_capture_add_event(pc_capture *capture, unsigned allocator, uint64_t address, uint64_t size) {
    pc_heap *heap = &capture->heap;
    bool ok;
    if (pc_allocator_is_free(allocator))
        ok = pc_heap_release(heap, address);
    else if (allocator == PC_MUNMAP)
        ok = pc_heap_unmap(heap, address, size);
    else
        ok = pc_capture_count(capture, allocator, size) &&
             (allocator == PC_MMAP ? pc_heap_map(heap, address, size, capture->site)
                                   : pc_heap_allocate(heap, address, size, capture->site));
    pc_heap_mark(heap);
    return ok;
}
