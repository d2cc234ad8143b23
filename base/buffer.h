/* Collects bytes in a growing buffer. A failure sticks, so a writer appends freely and checks once
 * at the end. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

#include <stdarg.h>

/* A zeroed buffer is empty and keeps everything in memory. */
typedef struct {
    uint8_t *data;
    size_t len, cap;
    int failure; /* an errno value, or 0 */
    /* If set, takes the content whenever much has gathered, and returns an errno value or 0. */
    int (*drain)(void *context, pc_bytes content);
    void *drain_context;
} pc_buffer;

void pc_buffer_free(pc_buffer *buffer);
void pc_buffer_swap(pc_buffer *a, pc_buffer *b);
uint8_t *pc_buffer_make_room(pc_buffer *buffer, size_t len);

/* Room for `len` bytes at the end, or NULL. The caller then adds what it wrote to `buffer->len`. */
static inline uint8_t *pc_buffer_room(pc_buffer *buffer, size_t len) {
    return len < buffer->cap - buffer->len ? buffer->data + buffer->len
                                           : pc_buffer_make_room(buffer, len);
}

static inline void pc_buffer_add(pc_buffer *buffer, const void *data, size_t len) {
    uint8_t *room = len ? pc_buffer_room(buffer, len) : NULL;
    if (room) {
        memcpy(room, data, len);
        buffer->len += len;
    }
}

static inline void pc_buffer_add_byte(pc_buffer *buffer, uint8_t byte) {
    pc_buffer_add(buffer, &byte, 1);
}

static inline void pc_buffer_add_bytes(pc_buffer *buffer, pc_bytes bytes) {
    pc_buffer_add(buffer, bytes.data, bytes.len);
}

/* In decimal. printf is much slower. */
static inline void pc_buffer_add_number(pc_buffer *buffer, uint64_t number) {
    char text[20];
    size_t first = sizeof text;
    do
        text[--first] = (char)('0' + number % 10);
    while (number /= 10);
    pc_buffer_add(buffer, text + first, sizeof text - first);
}

static inline void pc_buffer_add_text(pc_buffer *buffer, const char *text) {
    pc_buffer_add(buffer, text, strlen(text));
}

PC_PRINTF(2) void pc_buffer_printf(pc_buffer *buffer, const char *format, ...);
__attribute__((format(printf, 2, 0))) void pc_buffer_vprintf(pc_buffer *buffer, const char *format,
                                                             va_list args);

/* The content, valid until the buffer changes. */
static inline pc_bytes pc_buffer_bytes(const pc_buffer *buffer) {
    return (pc_bytes){buffer->data ? buffer->data : (const uint8_t *)"", buffer->len};
}

/* The same with a final NUL; "" after a failure. */
const char *pc_buffer_text(pc_buffer *buffer);
/* The same for a part of a message, which must not just vanish if memory ran out. */
const char *pc_message_part(pc_buffer *part);
/* Drains what is left, if there is a drain, and reports the first failure. */
bool pc_buffer_finish(pc_buffer *buffer, pc_error *err);
