#include "proto/io/compress/codec.h"

#include <lz4frame.h>

static void *open_lz4(pc_error *err) {
    LZ4F_dctx *state = NULL;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&state, LZ4F_VERSION)))
        pc_error_set_nomem(err);
    return state;
}

static bool decode_lz4(void *state, pc_bytes *in, pc_buffer *out, bool *whole, pc_error *err) {
    size_t taken = in->len;
    size_t made = out->cap - out->len;
    size_t wanted = LZ4F_decompress(state, out->data + out->len, &made, in->data, &taken, NULL);
    /* The errors' codes are not in the shared library's interface. */
    if (LZ4F_isError(wanted) && strstr(LZ4F_getErrorName(wanted), "allocation_failed"))
        return pc_fail_nomem(err);
    if (LZ4F_isError(wanted))
        return pc_fail(err, PC_ERR_MALFORMED, "%s", LZ4F_getErrorName(wanted));
    if (taken || made)
        *whole = wanted == 0;
    *in = pc_bytes_slice(*in, taken, in->len);
    out->len += made;
    return true;
}

static void close_lz4(void *state) {
    LZ4F_freeDecompressionContext(state);
}

const pc_codec pc_codec_lz4 = {"LZ4", PC_LZ4_MAGIC, open_lz4, decode_lz4, close_lz4};
