/* Reads an input, decompressed if need be, through a window that moves over it.
 *
 * A reader takes bytes by advancing `at`. Filling the window may move it, so earlier pointers into
 * it die. The window grows only as bytes really arrive, so a false length costs no memory. */
#pragma once

#include "base/env/origin.h"
#include "proto/io/compress/codec.h"

typedef struct pc_stream {
    const uint8_t *at, *end;
    /* Why the input ended early: it could not be read, its compression is cut or broken, or it is
     * past a limit. Readers just see an end; pc_format_read reports this. */
    pc_error failure;

    /* The rest is private. */
    uint64_t end_offset;
    bool ended;
    pc_buffer window;
    int fd;
    struct pc_decoder *decoder;
} pc_stream;

/* One layer of a stream's compression. It is private to the stream. */
typedef struct pc_decoder {
    const pc_codec *codec;
    void *state;
    bool whole;
    uint64_t inflated; /* bytes so far */
    uint64_t part_end; /* the offset in `packed` at which a compressed part ends, or 0 */
    pc_buffer record;  /* from the comment of a gzip header */
    pc_stream packed;
} pc_decoder;

/* The stream borrows `fd` or `bytes`. Close it even if opening fails. */
bool pc_stream_open(pc_stream *in, int fd, pc_error *err);
bool pc_stream_open_bytes(pc_stream *in, pc_bytes bytes, pc_error *err);
void pc_stream_close(pc_stream *in);
/* For a file of which only a part is compressed: from here to the offset `end`, which lies ahead.
 * The stream gives that part, decoded, and then ends, until the part is left. */
bool pc_stream_enter_part(pc_stream *in, const pc_codec *codec, uint64_t end, pc_error *err);
/* Goes on after what was decoded. False if the part's compression was cut or broken. */
bool pc_stream_leave_part(pc_stream *in, pc_error *err);
/* The origin or the marker that stands in the gzip header; empty if there is none. */
pc_bytes pc_stream_record(const pc_stream *in);

/* A stream of bytes that are taken as they are. It needs no closing. */
static inline pc_stream pc_stream_of_plain(pc_bytes bytes) {
    return (pc_stream){
        .at = bytes.data, .end = bytes.data + bytes.len, .end_offset = bytes.len, .ended = true};
}

bool pc_stream_refill(pc_stream *in, size_t len);
/* Brings all the rest into the window. False if that is more than `limit` bytes. */
bool pc_stream_load(pc_stream *in, size_t limit);

static inline size_t pc_stream_available(const pc_stream *in) {
    return (size_t)(in->end - in->at);
}

/* Makes `len` bytes available. False if the input ends first; what it has left is then available.
 */
/* NOLINTNEXTLINE(misc-no-recursion): one level for each layer of compression */
static inline bool pc_stream_fill(pc_stream *in, size_t len) {
    return pc_stream_available(in) >= len || pc_stream_refill(in, len);
}

static inline pc_bytes pc_stream_window(const pc_stream *in) {
    return (pc_bytes){in->at, pc_stream_available(in)};
}

/* The offset of `at` in the decompressed input. */
static inline uint64_t pc_stream_offset(const pc_stream *in) {
    return in->end_offset - pc_stream_available(in);
}

/* Sets an error such as "byte 40: file ends in a name (needs 12 bytes, has 3)". */
void pc_stream_set_cut(const pc_stream *in, size_t len, const char *what, pc_error *err);

/* Takes the next `len` bytes, which are valid until the window is next filled. */
static inline bool pc_stream_take(pc_stream *in, size_t len, const char *what, pc_bytes *bytes,
                                  pc_error *err) {
    if (!pc_stream_fill(in, len)) {
        pc_stream_set_cut(in, len, what, err);
        return false;
    }
    *bytes = (pc_bytes){in->at, len};
    in->at += len;
    return true;
}

/* Takes all up to the next `separator`, which is dropped, or up to the end. False at the end. */
bool pc_stream_take_until(pc_stream *in, uint8_t separator, pc_bytes *bytes);
/* Passes over `len` bytes, without reading them if it can. False if the input ends first. */
bool pc_stream_skip(pc_stream *in, uint64_t len);
/* Moves on until the window has at least the last `len` bytes of the input, or all of it. */
void pc_stream_skip_to_tail(pc_stream *in, size_t len);
/* Reads a compressed input to its end, so that its checksum is verified. */
void pc_stream_verify(pc_stream *in);
/* Of a regular file with one layer of compression that has not been read to its end: copies its
 * last `len` bytes as they are on disk, and returns its size. Otherwise returns 0. */
uint64_t pc_stream_peek_file_tail(const pc_stream *in, uint8_t *tail, size_t len);
/* Ends the input here, so that the rest is neither read nor verified. */
void pc_stream_stop(pc_stream *in);
