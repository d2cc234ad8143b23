#include "proto/common/trailing_data.h"

bool pc_trailing_data_skip_zeros(pc_stream *in) {
    for (; pc_stream_fill(in, 1); in->at = in->end)
        if (in->at[0] || memcmp(in->at, in->at + 1, pc_stream_available(in) - 1) != 0)
            return true;
    return false;
}

bool pc_trailing_data_skip_padding(pc_stream *in) {
    pc_trailing_data_skip_zeros(in);
    while (pc_stream_fill(in, 1) && strchr(" \t\r\n", *in->at)) /* which finds a NUL too */
        in->at++;
    return pc_stream_fill(in, 2) || pc_stream_available(in);
}

void pc_trailing_data_leave_out(pc_builder *dump, uint64_t offset) {
    dump->partial = true;
    pc_error_set_at(&dump->remark, PC_ERR_MALFORMED, offset,
                    "what follows the profile cannot be added to it, and was ignored");
}
