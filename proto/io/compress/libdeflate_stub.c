#include "proto/io/compress/libdeflate.h"

bool pc_gzip_inflate_small(pc_bytes *in, pc_buffer *out) {
    (void)in;
    (void)out;
    return false;
}
