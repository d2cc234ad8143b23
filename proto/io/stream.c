#include "proto/io/stream.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WINDOW_SIZE = 128 * 1024, /* small enough to stay in the cache between read and parse */
    RECORD_MAX = 64 << 20,
    ALWAYS_INFLATED = 1 << 30,
    INFLATION_MAX = 10000, /* gzip cannot pass 1,032 and LZ4 cannot pass 255, except in layers */
};

static void read_more(pc_stream *in) {
    pc_buffer *window = &in->window;
    ssize_t got = read(in->fd, window->data + window->len, window->cap - window->len);
    if (got > 0)
        window->len += (size_t)got;
    else if (got < 0 && errno != EINTR)
        pc_error_set_errno(&in->failure, "cannot read");
    else
        in->ended = got == 0;
}

/* Every layer is measured against the file, or a few kilobytes could take days to read. */
static void check_inflation(pc_stream *in) {
    const pc_stream *file = &in->decoder->packed;
    while (file->decoder)
        file = &file->decoder->packed;
    uint64_t taken = pc_stream_offset(file);
    if (in->decoder->inflated > ALWAYS_INFLATED + taken * INFLATION_MAX)
        pc_error_set(&in->failure, PC_ERR_LIMIT,
                     "its first %" PRIu64
                     " bytes inflate to over %d times their size; if it really "
                     "is a profile, decompress it first",
                     taken, INFLATION_MAX);
}

/* NOLINTBEGIN(misc-no-recursion): one level for each layer of compression */
static void decode_more(pc_stream *in) {
    pc_decoder *d = in->decoder;
    pc_stream_fill(&d->packed, 1);
    pc_bytes packed = pc_stream_window(&d->packed);
    if (d->part_end)
        packed.len = (size_t)PC_MIN(packed.len, d->part_end - pc_stream_offset(&d->packed));
    bool has_input = packed.len > 0;
    size_t len = in->window.len;
    bool ok = d->codec->decode(d->state, &packed, &in->window, &d->whole, &in->failure);
    d->packed.at = packed.data;
    d->inflated += in->window.len - len;
    if (ok)
        check_inflation(in);
    else if (in->failure.code == PC_ERR_MALFORMED)
        pc_error_add_context(&in->failure, "damaged %s data", d->codec->name);
    if (has_input || in->window.len > len || in->failure.code)
        return;
    in->ended = true;
    if (d->packed.failure.code)
        in->failure = d->packed.failure;
    else if (!d->whole)
        pc_error_set_at(&in->failure, PC_ERR_TRUNCATED, pc_stream_offset(&d->packed),
                        "file ends in the middle of its %s data", d->codec->name);
}

static bool make_room(pc_stream *in, size_t largest) {
    pc_buffer *window = &in->window;
    if (window->len < window->cap)
        return true;
    size_t cap = PC_MAX(PC_MIN(2 * window->cap, largest), WINDOW_SIZE);
    uint8_t *data = realloc(window->data, cap);
    if (!data)
        return pc_fail_nomem(&in->failure);
    window->data = data;
    window->cap = cap;
    return true;
}

/* The window grows to no more than `largest`, which is at least `len`. */
static bool fill(pc_stream *in, size_t len, size_t largest) {
    if (in->ended || in->failure.code)
        return false;
    pc_buffer *window = &in->window;
    size_t kept = window->len = pc_stream_available(in);
    if (kept && in->at != window->data)
        memmove(window->data, in->at, kept);
    while (window->len < len && !in->ended && !in->failure.code && make_room(in, largest)) {
        if (in->decoder)
            decode_more(in);
        else
            read_more(in);
    }
    in->end_offset += window->len - kept;
    in->at = pc_buffer_bytes(window).data;
    in->end = in->at + window->len;
    return window->len >= len;
}

bool pc_stream_refill(pc_stream *in, size_t len) {
    if (fill(in, PC_MIN(len, RECORD_MAX), RECORD_MAX) && pc_stream_available(in) < len &&
        !in->failure.code)
        pc_error_set_at(&in->failure, PC_ERR_LIMIT, pc_stream_offset(in),
                        "a line, a name or a record is longer than %d MiB", RECORD_MAX >> 20);
    return pc_stream_available(in) >= len;
}
/* NOLINTEND(misc-no-recursion) */

bool pc_stream_load(pc_stream *in, size_t limit) {
    size_t too_much = PC_MIN(limit, SIZE_MAX - 1) + 1;
    fill(in, too_much, too_much);
    return pc_stream_available(in) <= limit;
}

void pc_stream_close(pc_stream *in) {
    pc_buffer_free(&in->window);
    while (in->decoder) {
        pc_decoder *d = in->decoder;
        in->decoder = d->packed.decoder;
        if (d->state)
            d->codec->close(d->state);
        pc_buffer_free(&d->packed.window);
        pc_buffer_free(&d->record);
        free(d);
    }
}

void pc_stream_set_cut(const pc_stream *in, size_t len, const char *what, pc_error *err) {
    pc_error_set_at(err, PC_ERR_TRUNCATED, pc_stream_offset(in),
                    "file ends in %s (needs %zu byte%s, has %zu)", what, len, len == 1 ? "" : "s",
                    pc_stream_available(in));
}

bool pc_stream_take_until(pc_stream *in, uint8_t separator, pc_bytes *bytes) {
    for (size_t searched = 0; pc_stream_fill(in, searched + 1);
         searched = pc_stream_available(in)) {
        const uint8_t *found =
            memchr(in->at + searched, separator, pc_stream_available(in) - searched);
        if (found) {
            *bytes = (pc_bytes){in->at, (size_t)(found - in->at)};
            in->at = found + 1;
            return true;
        }
    }
    *bytes = pc_stream_window(in);
    in->at = in->end;
    return bytes->len > 0;
}

void pc_stream_verify(pc_stream *in) {
    while (in->decoder && pc_stream_fill(in, 1))
        in->at = in->end;
}

bool pc_stream_skip(pc_stream *in, uint64_t len) {
    uint64_t beyond = len - PC_MIN(len, pc_stream_available(in));
    /* The last byte is read, to tell whether it is there. */
    if (beyond > 1 && !in->decoder && !in->ended &&
        lseek(in->fd, (off_t)beyond - 1, SEEK_CUR) >= 0) {
        in->at = in->end;
        in->end_offset += beyond - 1;
        len = 1;
    }
    while (len && pc_stream_fill(in, 1)) {
        size_t step = (size_t)PC_MIN(len, pc_stream_available(in));
        in->at += step;
        len -= step;
    }
    return !len;
}

void pc_stream_skip_to_tail(pc_stream *in, size_t len) {
    off_t tail = in->decoder || in->ended ? -1 : lseek(in->fd, -(off_t)len, SEEK_END);
    if (tail >= 0) {
        in->at = in->end;
        in->end_offset = (uint64_t)tail;
    }
    while (pc_stream_fill(in, 2 * len))
        in->at = in->end - len;
}

uint64_t pc_stream_peek_file_tail(const pc_stream *in, uint8_t *tail, size_t len) {
    const pc_stream *file = in->decoder ? &in->decoder->packed : NULL;
    struct stat status;
    if (!file || file->decoder || file->ended || fstat(file->fd, &status) != 0 ||
        !S_ISREG(status.st_mode) || status.st_size < (off_t)len)
        return 0;
    bool has_tail = pread(file->fd, tail, len, status.st_size - (off_t)len) == (ssize_t)len;
    return has_tail ? (uint64_t)status.st_size : 0;
}

void pc_stream_stop(pc_stream *in) {
    in->at = in->end;
    in->ended = true;
}
