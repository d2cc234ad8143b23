#include "proto/io/compress/codec.h"
#include "proto/io/compress/zstd_frame.h"

#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { LARGEST_WINDOW_LOG = 31 }; /* what `zstd --long=31` writes */

typedef struct {
    ZSTD_DCtx *context;
    pc_zstd_frame frame;
    size_t fed; /* how much of what the frame holds libzstd has taken */
} decoding;

static void close_zstd(void *state) {
    decoding *d = state;
    ZSTD_freeDCtx(d->context);
    pc_buffer_free(&d->frame.held);
    free(d);
}

static void *open_zstd(pc_error *err) {
    decoding *d = calloc(1, sizeof *d);
    if (!d || !(d->context = ZSTD_createDCtx())) {
        free(d);
        pc_error_set_nomem(err);
        return NULL;
    }
    ZSTD_DCtx_setParameter(d->context, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
    return d;
}

static bool decode_zstd(void *state, pc_bytes *in, pc_buffer *out, bool *whole, pc_error *err) {
    decoding *d = state;
    pc_buffer *held = &d->frame.held;
    if (!pc_zstd_frame_gather(&d->frame, in))
        return pc_fail_nomem(err);
    if (!d->frame.is_settled)
        return true;
    bool feeds_held = d->fed < held->len;
    ZSTD_inBuffer from = feeds_held ? (ZSTD_inBuffer){held->data, held->len, d->fed}
                                    : (ZSTD_inBuffer){in->data, in->len, 0};
    ZSTD_outBuffer to = {out->data, out->cap, out->len};
    size_t wanted = ZSTD_decompressStream(d->context, &to, &from);
    if (ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation)
        return pc_fail(err, PC_ERR_NOMEM, "out of memory for the window of its zstd data");
    if (ZSTD_isError(wanted))
        return pc_fail(err, PC_ERR_MALFORMED, "%s", ZSTD_getErrorName(wanted));
    if (from.pos || to.pos > out->len)
        *whole = wanted == 0;
    out->len = to.pos;
    if (feeds_held)
        d->fed = from.pos;
    else
        *in = pc_bytes_slice(*in, from.pos, in->len);
    if (wanted == 0 || d->fed == held->len)
        pc_buffer_free(held);
    if (wanted == 0)
        *d = (decoding){d->context};
    return true;
}

const pc_codec pc_codec_zstd = {"zstd", PC_ZSTD_MAGIC, open_zstd, decode_zstd, close_zstd};
