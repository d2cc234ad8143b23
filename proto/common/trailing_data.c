#include "proto/common/trailing_data.h"

static bool is_all_zeros(pc_bytes bytes) {
    return !bytes.data[0] && memcmp(bytes.data, bytes.data + 1, bytes.len - 1) == 0;
}

bool pc_trailing_data_skip_padding(pc_stream *in) {
    while (pc_stream_fill(in, 1) &&
           is_all_zeros(pc_stream_window(in))) /* memray leaves megabytes */
        in->at = in->end;
    while (pc_stream_fill(in, 1) && strchr(" \t\r\n", *in->at)) /* which finds a NUL too */
        in->at++;
    return pc_stream_fill(in, 2) || pc_stream_available(in);
}

void pc_trailing_data_leave_out(pc_builder *dump, uint64_t offset) {
    dump->partial = true;
    pc_error_set_at(&dump->remark, PC_ERR_MALFORMED, offset,
                    "what follows the profile cannot be added to it, and was ignored");
}
