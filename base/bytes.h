/* Defines a view of bytes that someone else owns, and loads from unaligned memory. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *data;
    size_t len;
} pc_bytes;

/* The id of nothing. Functions that return an id return this when memory runs out. */
#define PC_NONE UINT32_MAX
#define PC_COUNT(array) (sizeof(array) / sizeof(__typeof__(*(array))))
#define PC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PC_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for comparison functions. */
#define PC_ORDER(a, b) (((a) > (b)) - ((a) < (b)))
/* The arguments of a "%.*s". */
#define PC_BYTES_ARGS(bytes) (int)(bytes).len, (const char *)(bytes).data

static inline pc_bytes pc_bytes_of(const char *text) {
    return (pc_bytes){(const uint8_t *)text, strlen(text)};
}

static inline pc_bytes pc_bytes_slice(pc_bytes bytes, size_t from, size_t to) {
    return (pc_bytes){bytes.data + from, to - from};
}

static inline bool pc_bytes_equal(pc_bytes a, pc_bytes b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline bool pc_bytes_is(pc_bytes bytes, const char *text) {
    return pc_bytes_equal(bytes, pc_bytes_of(text));
}

static inline int pc_bytes_compare(pc_bytes a, pc_bytes b) {
    size_t common = PC_MIN(a.len, b.len);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : PC_ORDER(a.len, b.len);
}

static inline bool pc_bytes_starts(pc_bytes bytes, const char *prefix) {
    size_t len = strlen(prefix);
    return bytes.len >= len && pc_bytes_is((pc_bytes){bytes.data, len}, prefix);
}

static inline bool pc_bytes_ends(pc_bytes bytes, const char *suffix) {
    size_t len = strlen(suffix);
    return bytes.len >= len &&
           pc_bytes_is(pc_bytes_slice(bytes, bytes.len - len, bytes.len), suffix);
}

/* The first place of `text` in `bytes`, or NULL. */
static inline const uint8_t *pc_bytes_find(pc_bytes bytes, const char *text) {
    return bytes.len ? memmem(bytes.data, bytes.len, text, strlen(text)) : NULL;
}

/* Takes what precedes the next `separator` (or all that is left) off the front of `rest`. */
static inline pc_bytes pc_bytes_split(pc_bytes *rest, uint8_t separator) {
    const uint8_t *found = rest->len ? memchr(rest->data, separator, rest->len) : NULL;
    pc_bytes first = {rest->data, found ? (size_t)(found - rest->data) : rest->len};
    if (rest->len)
        *rest = pc_bytes_slice(*rest, first.len + (found != NULL), rest->len);
    return first;
}

static inline bool pc_is_digit(int c) {
    return c >= '0' && c <= '9';
}

static inline uint32_t pc_load_le32(const uint8_t *at) {
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return le32toh(value);
}

static inline uint64_t pc_load_le64(const uint8_t *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return le64toh(value);
}
