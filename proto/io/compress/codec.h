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

/* The same for content that is too large for memory. */
typedef struct pc_gzip_writer pc_gzip_writer;

typedef enum {
    PC_GZIP_NO_REPEATS, /* for packed numbers: several times as fast, and nearly as small */
    PC_GZIP_STORED,
} pc_gzip_mode;

enum { PC_GZIP_TRAILER_LEN = 8 };

/* Borrows `out`, and a `comment` for the header, which may be empty. NULL with `err` set. */
pc_gzip_writer *pc_gzip_create(const char *comment, pc_buffer *out, pc_error *err);
/* `gzip` may be NULL. */
void pc_gzip_destroy(pc_gzip_writer *gzip);
/* What is added to this buffer is compressed. */
pc_buffer *pc_gzip_input(pc_gzip_writer *gzip);
/* Applies to what is added from now on. */
void pc_gzip_set_mode(pc_gzip_writer *gzip, pc_gzip_mode mode);
/* Right after PC_GZIP_STORED is set: the member's size if it ends with `len` more bytes. */
uint64_t pc_gzip_size_after(const pc_gzip_writer *gzip, size_t len);
/* A failure of `out` sticks there, for its owner to report. */
bool pc_gzip_finish(pc_gzip_writer *gzip, pc_error *err);
