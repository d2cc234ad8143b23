#include "proto/io/msgpack.h"

#include <errno.h>
#include <msgpack.h>

enum {
    FIXMAP = 0x80,
    FIXARRAY = 0x90,
    FIXSTR = 0xA0,
    NIL = 0xC0,
    BIN8 = 0xC4,
    FLOAT32 = 0xCA,
    FLOAT64 = 0xCB,
    UINT8 = 0xCC,
    INT8 = 0xD0,
    STR8 = 0xD9,
    ARRAY16 = 0xDC,
    MAP16 = 0xDE,
    NEGATIVE_FIXINT = 0xE0,
};

static int append(void *out, const char *data, size_t len) {
    pc_buffer_add(out, data, len);
    return 0;
}

#define PACKER(out) (&(msgpack_packer){.data = (out), .callback = append})

void pc_pack_uint(pc_buffer *out, uint64_t value) {
    msgpack_pack_uint64(PACKER(out), value);
}

void pc_pack_int(pc_buffer *out, int64_t value) {
    msgpack_pack_int64(PACKER(out), value);
}

void pc_pack_double(pc_buffer *out, double value) {
    msgpack_pack_double(PACKER(out), value);
}

/* msgpack-c would cut a length to its 32 bits in silence. */
static size_t checked_length(pc_buffer *out, size_t len) {
    if (len > UINT32_MAX)
        out->failure = EFBIG;
    return len;
}

void pc_pack_text(pc_buffer *out, const char *text) {
    msgpack_pack_str(PACKER(out), checked_length(out, strlen(text)));
    pc_buffer_add_text(out, text);
}

void pc_pack_bytes(pc_buffer *out, pc_bytes bytes) {
    msgpack_pack_bin(PACKER(out), checked_length(out, bytes.len));
    pc_buffer_add_bytes(out, bytes);
}

void pc_pack_nil(pc_buffer *out) {
    msgpack_pack_nil(PACKER(out));
}

void pc_pack_string(pc_buffer *out, const char *string) {
    if (string)
        pc_pack_bytes(out, pc_bytes_of(string));
    else
        pc_pack_nil(out);
}

void pc_pack_ranks(pc_buffer *out, const pc_rankset *ranks) {
    pc_buffer text = {0};
    pc_rankset_format(ranks, &text);
    pc_pack_text(out, pc_buffer_text(&text));
    if (text.failure)
        out->failure = text.failure;
    pc_buffer_free(&text);
}

void pc_pack_error(pc_buffer *out, const pc_error *error) {
    pc_pack_uint(out, error->code);
    pc_pack_string(out, error->code ? error->text : "");
}

void pc_pack_array(pc_buffer *out, size_t len) {
    msgpack_pack_array(PACKER(out), checked_length(out, len));
}

void pc_pack_map(pc_buffer *out, size_t len) {
    msgpack_pack_map(PACKER(out), checked_length(out, len));
}

static pc_bytes take(pc_unpacker *in, uint64_t len) {
    if (len > in->rest.len)
        pc_unpack_fail(in, PC_ERR_TRUNCATED);
    if (in->failure)
        return pc_bytes_of("");
    pc_bytes taken = pc_bytes_slice(in->rest, 0, len);
    in->rest = pc_bytes_slice(in->rest, len, in->rest.len);
    return taken;
}

static uint64_t take_big_endian(pc_unpacker *in, unsigned size) {
    pc_bytes bytes = take(in, size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.len; i++)
        value = value << 8 | bytes.data[i];
    return value;
}

static unsigned take_type(pc_unpacker *in) {
    return (unsigned)take_big_endian(in, 1);
}

uint64_t pc_unpack_uint(pc_unpacker *in) {
    unsigned type = take_type(in);
    if (type < FIXMAP)
        return type;
    pc_unpack_require(in, type - UINT8 < 4);
    return take_big_endian(in, 1U << (type & 3));
}

uint32_t pc_unpack_below(pc_unpacker *in, size_t limit) {
    uint64_t value = pc_unpack_uint(in);
    pc_unpack_require(in, value < limit);
    return in->failure ? 0 : (uint32_t)value;
}

pc_bytes pc_unpack_bytes(pc_unpacker *in) {
    unsigned type = take_type(in);
    if (type - FIXSTR < 32)
        return take(in, type - FIXSTR);
    unsigned width = type >= STR8 ? type - STR8 : type - BIN8;
    pc_unpack_require(in, width < 3);
    return take(in, take_big_endian(in, 1U << (width & 3)));
}

bool pc_unpack_nil(pc_unpacker *in) {
    return in->rest.len && in->rest.data[0] == NIL && take(in, 1).len;
}

const char *pc_unpack_string(pc_unpacker *in, pc_arena *arena) {
    const char *copy = pc_arena_copy(arena, pc_unpack_bytes(in));
    pc_unpack_allocated(in, copy);
    return copy ? copy : "";
}

const char *pc_unpack_optional_string(pc_unpacker *in, pc_arena *arena) {
    return pc_unpack_nil(in) ? NULL : pc_unpack_string(in, arena);
}

void pc_unpack_ranks(pc_unpacker *in, pc_rankset *ranks) {
    pc_error err;
    if (!pc_rankset_parse(ranks, pc_unpack_bytes(in), &err))
        pc_unpack_fail(in, err.code);
}

void pc_unpack_error(pc_unpacker *in, pc_error *error) {
    pc_code code = pc_unpack_below(in, PC_ERR_TIMEOUT + 1);
    pc_bytes text = pc_unpack_bytes(in);
    pc_error_set(error, code, "%.*s", PC_BYTES_ARGS(text));
}

static size_t take_length(pc_unpacker *in, unsigned short_type, unsigned long_type) {
    unsigned type = take_type(in);
    uint64_t len = type - short_type;
    if (len >= 16) {
        pc_unpack_require(in, type - long_type < 2);
        len = take_big_endian(in, type == long_type ? 2 : 4);
    }
    if (len > in->rest.len)
        pc_unpack_fail(in, PC_ERR_TRUNCATED);
    return in->failure ? 0 : len;
}

size_t pc_unpack_array(pc_unpacker *in) {
    return take_length(in, FIXARRAY, ARRAY16);
}

size_t pc_unpack_map(pc_unpacker *in) {
    return take_length(in, FIXMAP, MAP16);
}

void pc_unpack_key(pc_unpacker *in, const char *key) {
    pc_unpack_require(in, pc_bytes_is(pc_unpack_bytes(in), key));
}

static unsigned next_type(const pc_unpacker *in) {
    return in->rest.len ? in->rest.data[0] : 0;
}

/* Takes the type and `size` bytes after it. */
static uint64_t take_bits(pc_unpacker *in, unsigned size) {
    take_type(in);
    return take_big_endian(in, size);
}

uint64_t pc_unpack_integer(pc_unpacker *in, bool *is_negative) {
    unsigned type = next_type(in);
    *is_negative = false;
    if (type < NEGATIVE_FIXINT && type - INT8 >= 4)
        return pc_unpack_uint(in);
    unsigned size = type >= NEGATIVE_FIXINT ? 0 : 1U << (type - INT8);
    uint64_t bits = take_bits(in, size) | (size ? 0 : type);
    uint64_t sign = 1ULL << (8 * PC_MAX(size, 1) - 1);
    *is_negative = bits & sign;
    return (bits ^ sign) - sign;
}

double pc_unpack_number(pc_unpacker *in) {
    union {
        uint32_t short_bits;
        uint64_t long_bits;
        float single;
        double full;
    } real;
    if (next_type(in) == FLOAT32) {
        real.short_bits = (uint32_t)take_bits(in, sizeof real.single);
        return real.single;
    }
    if (next_type(in) == FLOAT64) {
        real.long_bits = take_bits(in, sizeof real.full);
        return real.full;
    }
    bool is_negative;
    uint64_t bits = pc_unpack_integer(in, &is_negative);
    return is_negative ? (double)(int64_t)bits : (double)bits;
}

void pc_unpack_skip(pc_unpacker *in) {
    for (uint64_t left = 1; left && !in->failure; left--) {
        unsigned type = next_type(in);
        if (type - FIXMAP < 16 || type - MAP16 < 2)
            left += 2 * pc_unpack_map(in);
        else if (type - FIXARRAY < 16 || type - ARRAY16 < 2)
            left += pc_unpack_array(in);
        else if (type - FIXSTR < 32 || type - BIN8 < 3 || type - STR8 < 3)
            pc_unpack_bytes(in);
        else if (type - NIL < 4) /* and the booleans */
            take_bits(in, 0);
        else
            pc_unpack_number(in);
    }
}

bool pc_unpack_finish(const pc_unpacker *in, pc_error *err) {
    if (in->failure == PC_ERR_NOMEM)
        return pc_fail_nomem(err);
    return !in->failure ||
           pc_fail(
               err, PC_ERR_MALFORMED,
               "a message from another process makes no sense; do all run the same profconcat?");
}
