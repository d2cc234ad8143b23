/* Decodes the compressions that inputs may come in, and writes gzip. */
#pragma once

#include "base/buffer.h"

typedef struct {
    const char *name;
    const char *magic;
    /* Returns the state of one decoding, or NULL with `err` set. NULL if the library is missing. */
    void *(*open)(pc_error *err);
    /* Takes bytes off `in` and adds to `out`, within the room that it has. Sets `*whole` to whether
     * the input could end here. */
    bool (*decode)(void *state, pc_bytes *in, pc_buffer *out, bool *whole, pc_error *err);
    void (*close)(void *state);
} pc_codec;

extern const pc_codec pc_codec_gzip, pc_codec_zstd, pc_codec_lz4;

#define PC_ZSTD_MAGIC "\x28\xB5\x2F\xFD"
#define PC_LZ4_MAGIC "\x04\x22\x4D\x18"

/* Adds `plain` to `out` as one gzip member. The same input always gives the same bytes. */
bool pc_gzip_compress(pc_bytes plain, pc_buffer *out, pc_error *err);
/* The same with a comment in the header, unless that is empty. */
bool pc_gzip_compress_with_comment(pc_bytes plain, const char *comment, pc_buffer *out,
                                   pc_error *err);
