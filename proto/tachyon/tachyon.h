/* Reads the binary output of Python's profiling.sampling, also called Tachyon.
 *
 * A file is a header, the samples, a table of strings, a table of frames and a footer. The samples
 * refer to frames by number, so they are summed in a tree of those numbers, which gets its names
 * at the end. */
#pragma once

#include "proto/common/sample_table.h"
#include "proto/io/stream.h"

typedef struct {
    uint64_t id, interpreter;
} pc_tachyon_thread_key;

typedef struct {
    uint32_t stack, depth; /* of its last sample */
    uint64_t time;         /* microseconds since the start */
} pc_tachyon_thread;

typedef struct {
    pc_stream *in;
    bool is_big_endian;
    bool splits_threads; /* so no two threads share a stack */
    uint64_t count;      /* of the samples so far */
    /* The first is the empty stack. With `splits_threads`, its children are threads, not frames. */
    PC_KEYS(pc_node) stacks;
    PC_KEYS(pc_tachyon_thread_key) thread_keys;
    PC_VECTOR(pc_tachyon_thread) threads; /* by key */
    pc_units units;                       /* likewise */
    pc_sample_table table;
    pc_ids frames; /* of one record */
} pc_tachyon_samples;

void pc_tachyon_samples_free(pc_tachyon_samples *samples);
/* Reads records until there are `count` samples. */
bool pc_tachyon_samples_read(pc_tachyon_samples *samples, uint64_t count, pc_error *err);

/* An integer of 4 or 8 bytes. */
static inline uint64_t pc_tachyon_load(const uint8_t *at, size_t size, bool is_big_endian) {
    if (size == sizeof(uint32_t))
        return is_big_endian ? __builtin_bswap32(pc_load_le32(at)) : pc_load_le32(at);
    return is_big_endian ? __builtin_bswap64(pc_load_le64(at)) : pc_load_le64(at);
}

bool pc_tachyon_take_number(pc_stream *in, const char *what, uint64_t *number, pc_error *err);
