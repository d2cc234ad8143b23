#include "proto/io/compress/codec.h"
#include "proto/io/compress/libdeflate.h"

#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WINDOW = MAX_WBITS + 16, MEMORY_LEVEL = 8, LEVEL = 4, STEP = 1 << 16 };

typedef struct {
    z_stream z;
    bool uses_zlib;
    bool between_members;
    pc_buffer member; /* one that was inflated at once */
    size_t member_given;
} inflater;

static void *open_gzip(pc_error *err) {
    inflater *state = calloc(1, sizeof *state);
    if (!state)
        pc_error_set_nomem(err);
    return state;
}

static bool give_member(inflater *state, pc_buffer *out, bool *whole) {
    size_t len = PC_MIN(state->member.len - state->member_given, out->cap - out->len);
    memcpy(out->data + out->len, pc_buffer_bytes(&state->member).data + state->member_given, len);
    out->len += len;
    state->member_given += len;
    *whole = state->between_members = true;
    return true;
}

static bool inflate_some(inflater *state, pc_bytes *in, pc_buffer *out, bool *whole,
                         pc_error *err) {
    if (!state->uses_zlib && inflateInit2(&state->z, GZIP_WINDOW) != Z_OK)
        return pc_fail_nomem(err);
    state->uses_zlib = true;
    if (state->between_members)
        inflateReset(&state->z);
    state->z.next_in = in->data;
    state->z.avail_in = (uInt)PC_MIN(in->len, UINT32_MAX);
    state->z.next_out = out->data + out->len;
    state->z.avail_out = (uInt)PC_MIN(out->cap - out->len, UINT32_MAX);
    int status = inflate(&state->z, Z_NO_FLUSH);
    *in = pc_bytes_slice(*in, (size_t)(state->z.next_in - in->data), in->len);
    out->len = (size_t)(state->z.next_out - out->data);
    *whole = state->between_members = status == Z_STREAM_END;
    if (status == Z_MEM_ERROR)
        return pc_fail_nomem(err);
    return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR ||
           pc_fail(err, PC_ERR_MALFORMED, "%s", state->z.msg ? state->z.msg : zError(status));
}

/* A small file is all in `in`, and is inflated at once, which is much faster. Anything else, and
 * any fault, is left to zlib, which streams and says what is wrong. */
static bool decode_gzip(void *opaque, pc_bytes *in, pc_buffer *out, bool *whole, pc_error *err) {
    inflater *state = opaque;
    bool is_start = !state->uses_zlib && !state->between_members;
    if (state->member_given < state->member.len ||
        (is_start && pc_gzip_inflate_small(in, &state->member)))
        return give_member(state, out, whole);
    while (state->between_members && in->len && in->data[0] == 0) /* padding, as from tape or dd */
        *in = pc_bytes_slice(*in, 1, in->len);
    return (state->between_members && !in->len) || inflate_some(state, in, out, whole, err);
}

static void close_gzip(void *opaque) {
    inflater *state = opaque;
    if (state->uses_zlib)
        inflateEnd(&state->z);
    pc_buffer_free(&state->member);
    free(state);
}

const pc_codec pc_codec_gzip = {"gzip", "\x1F\x8B", open_gzip, decode_gzip, close_gzip};

struct pc_gzip_writer {
    z_stream z;
    gz_header header;
    pc_buffer input;
    pc_buffer *out;
};

static void deflate_all(pc_gzip_writer *gzip, pc_bytes plain, int flush) {
    z_stream *z = &gzip->z;
    z->next_in = plain.data;
    for (bool is_done = false; !is_done && (z->next_out = pc_buffer_room(gzip->out, STEP));) {
        size_t left = plain.len - (size_t)(z->next_in - plain.data);
        z->avail_in = (uInt)PC_MIN(left, UINT32_MAX);
        z->avail_out = STEP;
        bool is_last = z->avail_in == left;
        deflate(z, is_last ? flush : Z_NO_FLUSH);
        gzip->out->len += STEP - z->avail_out;
        is_done = is_last && z->avail_out > 0;
    }
}

static int drain_input(void *gzip, pc_bytes plain) {
    deflate_all(gzip, plain, Z_NO_FLUSH);
    return ((pc_gzip_writer *)gzip)->out->failure;
}

pc_gzip_writer *pc_gzip_create(const char *comment, pc_buffer *out, pc_error *err) {
    enum { UNIX = 3 };
    pc_gzip_writer *gzip = calloc(1, sizeof *gzip);
    if (!gzip || deflateInit2(&gzip->z, LEVEL, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY) != Z_OK) {
        free(gzip);
        pc_error_set_nomem(err);
        return NULL;
    }
    gzip->header = (gz_header){.os = UNIX, .comment = (Bytef *)comment};
    gzip->input = (pc_buffer){.drain = drain_input, .drain_context = gzip};
    gzip->out = out;
    if (*comment)
        deflateSetHeader(&gzip->z, &gzip->header);
    return gzip;
}

void pc_gzip_destroy(pc_gzip_writer *gzip) {
    if (!gzip)
        return;
    deflateEnd(&gzip->z);
    pc_buffer_free(&gzip->input);
    free(gzip);
}

pc_buffer *pc_gzip_input(pc_gzip_writer *gzip) {
    return &gzip->input;
}

void pc_gzip_set_mode(pc_gzip_writer *gzip, pc_gzip_mode mode) {
    z_stream *z = &gzip->z;
    deflate_all(gzip, pc_buffer_bytes(&gzip->input), Z_SYNC_FLUSH);
    gzip->input.len = 0;
    if (!(z->next_out = pc_buffer_room(gzip->out, STEP)))
        return;
    z->avail_out = STEP;
    deflateParams(z, mode == PC_GZIP_STORED ? Z_NO_COMPRESSION : LEVEL, Z_RLE);
    gzip->out->len += STEP - z->avail_out;
}

uint64_t pc_gzip_size_after(const pc_gzip_writer *gzip, size_t len) {
    enum { STORED_HEADER_LEN = 5 };
    return gzip->z.total_out + STORED_HEADER_LEN + len + PC_GZIP_TRAILER_LEN;
}

bool pc_gzip_finish(pc_gzip_writer *gzip, pc_error *err) {
    deflate_all(gzip, pc_buffer_bytes(&gzip->input), Z_FINISH);
    return !gzip->input.failure || gzip->out->failure || pc_fail_nomem(err);
}

bool pc_gzip_compress(pc_bytes plain, pc_buffer *out, pc_error *err) {
    pc_gzip_writer *gzip = pc_gzip_create("", out, err);
    if (!gzip)
        return false;
    deflate_all(gzip, plain, Z_FINISH);
    pc_gzip_destroy(gzip);
    return true;
}
