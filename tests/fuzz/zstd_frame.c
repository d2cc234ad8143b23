/* The start of a zstd frame. However it arrives, what is held for libzstd is the same, and differs
 * from the input only in the window. */
#include "proto/io/compress/zstd_frame.h"

#include "tests/fuzz/fuzz.h"

/* Returns how many bytes it took. */
static size_t gather(pc_zstd_frame *frame, pc_bytes input, size_t piece_len) {
    size_t taken = 0;
    while (!frame->is_settled) {
        pc_bytes piece = pc_bytes_slice(input, taken, PC_MIN(taken + piece_len, input.len));
        taken += piece.len;
        REQUIRE(pc_zstd_frame_gather(frame, &piece));
        taken -= piece.len;
    }
    return taken;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { AFTER_WINDOW = 6 };
    pc_bytes input = {data, size};
    pc_zstd_frame at_once = {0};
    pc_zstd_frame in_pieces = {0};
    size_t taken = gather(&at_once, input, size);
    pc_bytes held = pc_buffer_bytes(&at_once.held);
    REQUIRE(gather(&in_pieces, input, 1 + size % 7) == taken);
    REQUIRE(pc_bytes_equal(held, pc_buffer_bytes(&in_pieces.held)));
    REQUIRE(held.len == taken || held.len == taken + 1);
    if (held.len > AFTER_WINDOW)
        REQUIRE(pc_bytes_equal(pc_bytes_slice(held, AFTER_WINDOW, held.len),
                               pc_bytes_slice(input, AFTER_WINDOW + taken - held.len, taken)));
    pc_buffer_free(&at_once.held);
    pc_buffer_free(&in_pieces.held);
    return 0;
}
