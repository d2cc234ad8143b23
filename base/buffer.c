#include "base/buffer.h"

#include "base/vector.h"

#include <errno.h>
#include <stdio.h>

enum { FIRST_SIZE = 256, DRAIN_SIZE = 128 * 1024 };

void pc_buffer_free(pc_buffer *buffer) {
    free(buffer->data);
    *buffer = (pc_buffer){0};
}

void pc_buffer_swap(pc_buffer *a, pc_buffer *b) {
    pc_buffer old = *a;
    *a = *b;
    *b = old;
}

static void drain(pc_buffer *buffer) {
    if (!buffer->failure)
        buffer->failure = buffer->drain(buffer->drain_context, pc_buffer_bytes(buffer));
    buffer->len = 0;
}

uint8_t *pc_buffer_make_room(pc_buffer *buffer, size_t len) {
    if (buffer->drain && buffer->len >= DRAIN_SIZE)
        drain(buffer);
    if (buffer->failure)
        return NULL;
    size_t need = len < SIZE_MAX / 2 ? PC_MAX(buffer->len + len + 1, FIRST_SIZE) : SIZE_MAX;
    if (need > buffer->cap)
        buffer->data = pc_vector_grow(buffer->data, &buffer->cap, need, 1);
    if (need > buffer->cap) {
        buffer->failure = ENOMEM;
        return NULL;
    }
    return buffer->data + buffer->len;
}

void pc_buffer_vprintf(pc_buffer *buffer, const char *format, va_list args) {
    for (size_t room_len = FIRST_SIZE / 2;;) {
        char *room = (char *)pc_buffer_room(buffer, room_len);
        if (!room)
            return;
        va_list copy;
        va_copy(copy, args);
        int len = vsnprintf(room, room_len, format, copy);
        va_end(copy);
        if (len < 0) {
            buffer->failure = errno;
            return;
        }
        if ((size_t)len < room_len) {
            buffer->len += (size_t)len;
            return;
        }
        room_len = (size_t)len + 1;
    }
}

void pc_buffer_printf(pc_buffer *buffer, const char *format, ...) {
    va_list args;
    va_start(args, format);
    pc_buffer_vprintf(buffer, format, args);
    va_end(args);
}

const char *pc_buffer_text(pc_buffer *buffer) {
    uint8_t *room = pc_buffer_room(buffer, 1);
    if (!room || buffer->failure)
        return "";
    *room = 0;
    return (const char *)buffer->data;
}

const char *pc_message_part(pc_buffer *part) {
    const char *text = pc_buffer_text(part);
    return part->failure ? "(out of memory)" : text;
}

bool pc_buffer_finish(pc_buffer *buffer, pc_error *err) {
    if (buffer->drain)
        drain(buffer);
    if (buffer->failure == ENOMEM)
        return pc_fail_nomem(err);
    errno = buffer->failure;
    return !buffer->failure || pc_fail_errno(err, "cannot write");
}
