#include "proto/io/compress/codec.h"

#include <zstd.h>
#include <zstd_errors.h>

enum { LARGEST_WINDOW_LOG = 31 }; /* what `zstd --long=31` writes */

static void close_zstd(void *state) {
    ZSTD_freeDCtx(state);
}

static void *open_zstd(pc_error *err) {
    ZSTD_DCtx *state = ZSTD_createDCtx();
    if (!state) {
        pc_error_set_nomem(err);
        return NULL;
    }
    ZSTD_DCtx_setParameter(state, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
    return state;
}

static bool decode_zstd(void *state, pc_bytes *in, pc_buffer *out, bool *whole, pc_error *err) {
    ZSTD_inBuffer from = {in->data, in->len, 0};
    ZSTD_outBuffer to = {out->data, out->cap, out->len};
    size_t wanted = ZSTD_decompressStream(state, &to, &from);
    if (ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation)
        return pc_fail(err, PC_ERR_NOMEM, "out of memory for the window of its zstd data");
    if (ZSTD_isError(wanted))
        return pc_fail(err, PC_ERR_MALFORMED, "%s", ZSTD_getErrorName(wanted));
    if (from.pos || to.pos > out->len)
        *whole = wanted == 0;
    out->len = to.pos;
    *in = pc_bytes_slice(*in, from.pos, in->len);
    return true;
}

const pc_codec pc_codec_zstd = {"zstd", PC_ZSTD_MAGIC, open_zstd, decode_zstd, close_zstd};
