/* Writes and reads LEB128 integers of up to 128 bits. Signed ones are zigzag-coded. */
#pragma once

#include "base/buffer.h"

__extension__ typedef __int128 pc_int128;
__extension__ typedef unsigned __int128 pc_uint128;

enum { PC_VARINT_MAX = 19 };

static inline void pc_varint_put(pc_buffer *out, pc_uint128 value) {
    uint8_t *start = pc_buffer_room(out, PC_VARINT_MAX);
    if (!start)
        return;
    uint8_t *at = start;
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    out->len += (size_t)(at - start);
}

static inline void pc_varint_put_signed(pc_buffer *out, pc_int128 value) {
    pc_varint_put(out, ((pc_uint128)value << 1) ^ (pc_uint128)(value >> 127));
}

/* Takes one off `in`. False if it is cut or too long. */
static inline bool pc_varint_take(pc_bytes *in, pc_uint128 *value) {
    *value = 0;
    for (unsigned i = 0; i < in->len && i < PC_VARINT_MAX; i++) {
        *value |= (pc_uint128)(in->data[i] & 0x7F) << (i * 7);
        if (in->data[i] < 0x80) {
            *in = pc_bytes_slice(*in, i + 1, in->len);
            return true;
        }
    }
    return false;
}

static inline pc_int128 pc_varint_signed(pc_uint128 bits) {
    return (pc_int128)((bits >> 1) ^ -(bits & 1));
}
