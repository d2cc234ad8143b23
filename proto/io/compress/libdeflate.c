#include "proto/io/compress/libdeflate.h"

#include <libdeflate.h>

enum { SIZE_FIELD = 4, PLAIN_SIZE_MAX = 2 << 20 };

bool pc_gzip_inflate_small(pc_bytes *in, pc_buffer *out) {
    /* A member ends with the size of its content. Where `in` ends sooner, this is just noise. */
    size_t size = in->len > SIZE_FIELD ? pc_load_le32(in->data + in->len - SIZE_FIELD) : 0;
    if (!size || size > PLAIN_SIZE_MAX)
        return false;
    uint8_t *room = pc_buffer_room(out, size);
    struct libdeflate_decompressor *decompressor = room ? libdeflate_alloc_decompressor() : NULL;
    if (!decompressor)
        return false;
    size_t taken;
    bool ok = libdeflate_gzip_decompress_ex(decompressor, in->data, in->len, room, size, &taken,
                                            &size) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    if (ok) {
        *in = pc_bytes_slice(*in, taken, in->len);
        out->len = size;
    }
    return ok;
}
