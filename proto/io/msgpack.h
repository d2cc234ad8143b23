/* Reads and writes msgpack, for .pcprof files and for messages between processes.
 *
 * Writing is msgpack-c's. Reading is a bounded cursor, because msgpack-c's unpacker reserves memory
 * on the word of a length field. Failures stick on both sides: after one, a read gives 0 or an
 * empty text, so a decoder checks once at the end, and in loops. */
#pragma once

#include "base/arena.h"
#include "base/rankset.h"

void pc_pack_uint(pc_buffer *out, uint64_t value);
void pc_pack_int(pc_buffer *out, int64_t value);
void pc_pack_double(pc_buffer *out, double value);
void pc_pack_text(pc_buffer *out, const char *text);
void pc_pack_bytes(pc_buffer *out, pc_bytes bytes);
/* A C string in any encoding, such as a path; nil for NULL. */
void pc_pack_string(pc_buffer *out, const char *string);
void pc_pack_ranks(pc_buffer *out, const pc_rankset *ranks);
void pc_pack_error(pc_buffer *out, const pc_error *error);
void pc_pack_nil(pc_buffer *out);
/* The header; the items, or keys and values, follow. */
void pc_pack_array(pc_buffer *out, size_t len);
void pc_pack_map(pc_buffer *out, size_t len);

typedef struct {
    pc_bytes rest;
    pc_code failure; /* PC_OK, PC_ERR_TRUNCATED, PC_ERR_MALFORMED or PC_ERR_NOMEM */
} pc_unpacker;

static inline void pc_unpack_fail(pc_unpacker *in, pc_code code) {
    if (!in->failure)
        in->failure = code;
}

/* Fails as malformed unless `holds`, or as out of memory unless `allocated`. */
static inline void pc_unpack_require(pc_unpacker *in, bool holds) {
    if (!holds)
        pc_unpack_fail(in, PC_ERR_MALFORMED);
}

static inline void pc_unpack_allocated(pc_unpacker *in, bool allocated) {
    if (!allocated)
        pc_unpack_fail(in, PC_ERR_NOMEM);
}

uint64_t pc_unpack_uint(pc_unpacker *in);
/* An integer below `limit`. */
uint32_t pc_unpack_below(pc_unpacker *in, size_t limit);
/* A str or a bin, borrowed from the input. */
pc_bytes pc_unpack_bytes(pc_unpacker *in);
/* What pc_pack_string wrote, copied into `arena`. Only the second takes a nil, and gives NULL. */
const char *pc_unpack_string(pc_unpacker *in, pc_arena *arena);
const char *pc_unpack_optional_string(pc_unpacker *in, pc_arena *arena);
void pc_unpack_ranks(pc_unpacker *in, pc_rankset *ranks);
void pc_unpack_error(pc_unpacker *in, pc_error *error);
/* Takes a nil if one is next. */
bool pc_unpack_nil(pc_unpacker *in);
/* The length, which is no more than the bytes that are left. */
size_t pc_unpack_array(pc_unpacker *in);
size_t pc_unpack_map(pc_unpacker *in);
/* Takes a text that must be `key`. */
void pc_unpack_key(pc_unpacker *in, const char *key);
/* An integer of either sign, as its 64 bits. */
uint64_t pc_unpack_integer(pc_unpacker *in, bool *is_negative);
/* An integer or a float. */
double pc_unpack_number(pc_unpacker *in);
/* Passes a value of any depth. */
void pc_unpack_skip(pc_unpacker *in);
/* For messages between processes: false, with `err` set, after a failure. */
bool pc_unpack_finish(const pc_unpacker *in, pc_error *err);
