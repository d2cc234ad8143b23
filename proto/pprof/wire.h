/* Reads and writes protocol buffers, and lists the field numbers of pprof's profile.proto. */
#pragma once

#include "base/buffer.h"

enum {
    PC_PROFILE_SAMPLE_TYPE = 1,
    PC_PROFILE_SAMPLE = 2,
    PC_PROFILE_MAPPING = 3,
    PC_PROFILE_LOCATION = 4,
    PC_PROFILE_FUNCTION = 5,
    PC_PROFILE_STRING = 6,
    PC_PROFILE_TIME = 9,
    PC_PROFILE_DURATION = 10,
    PC_PROFILE_PERIOD_TYPE = 11,
    PC_PROFILE_PERIOD = 12,
    PC_PROFILE_COMMENT = 13,
    PC_PROFILE_DEFAULT_TYPE = 14,
};
enum { PC_TYPE_NAME = 1, PC_TYPE_UNIT, PC_TYPE_FIELDS };
enum { PC_SAMPLE_LOCATION = 1, PC_SAMPLE_VALUE, PC_SAMPLE_LABEL };
enum { PC_LABEL_KEY = 1, PC_LABEL_TEXT, PC_LABEL_NUMBER, PC_LABEL_UNIT, PC_LABEL_FIELDS };
enum { PC_ENTRY_ID = 1 }; /* of a mapping, a location or a function */
enum {
    PC_MAPPING_START = 2,
    PC_MAPPING_OFFSET = 4,
    PC_MAPPING_FILE = 5,
    PC_MAPPING_HAS_FUNCTIONS = 7,
    PC_MAPPING_HAS_INLINE_FRAMES = 10,
};
enum { PC_LOCATION_MAPPING = 2, PC_LOCATION_ADDRESS, PC_LOCATION_LINE };
enum { PC_LINE_FUNCTION = 1, PC_LINE_NUMBER, PC_LINE_FIELDS };
enum { PC_FUNCTION_NAME = 2, PC_FUNCTION_SYSTEM_NAME, PC_FUNCTION_FILE, PC_FUNCTION_START_LINE };

typedef enum {
    PC_WIRE_VARINT = 0,
    PC_WIRE_FIXED64 = 1,
    PC_WIRE_BYTES = 2,
    PC_WIRE_FIXED32 = 5,
} pc_wire_type;

enum { PC_VARINT_MAX = 10, PC_WIRE_HEADER_MAX = 2 * PC_VARINT_MAX };

typedef struct {
    uint64_t number;
    pc_wire_type type;
    uint64_t value; /* of a varint; otherwise the length of `content` */
    pc_bytes content;
} pc_field;

/* The functions that take something off `in` are false if it is cut or broken. */

__attribute__((always_inline)) static inline bool pc_wire_take_varint(pc_bytes *in,
                                                                      uint64_t *value) {
    /* Ids and lines take one byte or two, in no pattern that a branch could follow. */
    if (in->len >= 2 && (in->data[0] & in->data[1]) < 0x80) {
        unsigned more = in->data[0] >> 7;
        *value = (in->data[0] & 0x7FU) | (in->data[1] & -more) << 7;
        *in = pc_bytes_slice(*in, 1 + more, in->len);
        return true;
    }
    *value = 0;
    for (size_t at = 0; at < in->len && at < PC_VARINT_MAX; at++) {
        *value |= (uint64_t)(in->data[at] & 0x7F) << (7 * at);
        if (in->data[at] < 0x80) {
            *in = pc_bytes_slice(*in, at + 1, in->len);
            return true;
        }
    }
    return false;
}

/* Takes a field up to its content, which is left empty. */
__attribute__((always_inline)) static inline bool pc_wire_take_header(pc_bytes *in,
                                                                      pc_field *field) {
    uint64_t key = in->len ? in->data[0] : 0;
    if (key && key < 0x80)
        *in = pc_bytes_slice(*in, 1, in->len);
    else if (!pc_wire_take_varint(in, &key))
        return false;
    *field = (pc_field){.number = key >> 3, .type = key & 7, .content = {in->data, 0}};
    if (field->type == PC_WIRE_VARINT || field->type == PC_WIRE_BYTES)
        return field->number && pc_wire_take_varint(in, &field->value);
    field->value = field->type == PC_WIRE_FIXED64 ? 8 : 4;
    return field->number && (field->type == PC_WIRE_FIXED64 || field->type == PC_WIRE_FIXED32);
}

__attribute__((always_inline)) static inline bool pc_wire_take(pc_bytes *in, pc_field *field) {
    if (!pc_wire_take_header(in, field))
        return false;
    if (field->type == PC_WIRE_VARINT)
        return true;
    if (field->value > in->len)
        return false;
    field->content = pc_bytes_slice(*in, 0, field->value);
    *in = pc_bytes_slice(*in, field->value, in->len);
    return true;
}

/* Reads a message whose fields below `count` are integers into `values`, by field number. */
__attribute__((always_inline)) static inline bool
pc_wire_read_integers(pc_bytes message, uint64_t *values, size_t count) {
    for (size_t number = 0; number < count; number++)
        values[number] = 0;
    for (pc_field field; message.len;) {
        if (!pc_wire_take(&message, &field) ||
            (field.number < count && field.type != PC_WIRE_VARINT))
            return false;
        if (field.number < count)
            values[field.number] = field.value;
    }
    return true;
}

static inline void pc_wire_add_varint(pc_buffer *out, uint64_t value) {
    uint8_t *room = pc_buffer_room(out, PC_VARINT_MAX);
    if (!room)
        return;
    for (; value >= 0x80; value >>= 7)
        *room++ = (uint8_t)(value | 0x80);
    *room++ = (uint8_t)value;
    out->len = (size_t)(room - out->data);
}

/* Zero is what an absent field means, so it is left out. */
static inline void pc_wire_add_integer(pc_buffer *out, uint64_t number, uint64_t value) {
    if (value) {
        pc_wire_add_varint(out, number << 3 | PC_WIRE_VARINT);
        pc_wire_add_varint(out, value);
    }
}

static inline void pc_wire_add_bytes(pc_buffer *out, uint64_t number, pc_bytes content) {
    pc_wire_add_varint(out, number << 3 | PC_WIRE_BYTES);
    pc_wire_add_varint(out, content.len);
    pc_buffer_add_bytes(out, content);
}

/* Moves the content of `message` into a field of `out`, and its failure too. */
static inline void pc_wire_move(pc_buffer *out, uint64_t number, pc_buffer *message) {
    pc_wire_add_bytes(out, number, pc_buffer_bytes(message));
    if (message->failure)
        out->failure = message->failure;
    message->len = 0;
}
