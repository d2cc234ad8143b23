/* The layout is that of RFC 8878, section 3.1.1. */
#include "proto/io/compress/zstd_frame.h"

#include "proto/io/compress/codec.h"

enum {
    FLAGS_AT = 4,
    WINDOW_AT = 5,
    SINGLE_SEGMENT = 1 << 5, /* a flag: the window is the whole content, and has no byte */
    LEAST_WINDOW_LOG = 10,
    USUAL_WINDOW_LOG = 23, /* the largest that zstd takes without --long or --ultra */
    BLOCK_HEADER_SIZE = 3,
    COMPRESSED_BLOCK_MIN = 2, /* a header each for its literals and its sequences */
    BLOCK_CONTENT_MAX = 128 * 1024,
};
enum { RAW_BLOCK, REPEATED_BYTE_BLOCK, COMPRESSED_BLOCK, INVALID_BLOCK };

static bool hold(pc_zstd_frame *frame, pc_bytes *in, size_t end) {
    size_t len = end > frame->held.len ? PC_MIN(end - frame->held.len, in->len) : 0;
    pc_buffer_add(&frame->held, in->data, len);
    *in = pc_bytes_slice(*in, len, in->len);
    return frame->held.len >= end;
}

static uint64_t little_endian(const uint8_t *bytes, size_t len) {
    uint64_t number = 0;
    while (len--)
        number = number << 8 | bytes[len];
    return number;
}

static size_t content_size_len(uint8_t flags) {
    return flags >> 6 || flags & SINGLE_SEGMENT ? (size_t)1 << (flags >> 6) : 0;
}

static size_t header_len(uint8_t flags) {
    size_t dictionary_len = ((size_t)1 << (flags & 3)) / 2;
    return WINDOW_AT + !(flags & SINGLE_SEGMENT) + dictionary_len + content_size_len(flags);
}

/* To within a factor of two, and never more than it is. */
static uint64_t window_of(const uint8_t *header) {
    uint8_t flags = header[FLAGS_AT];
    size_t len = content_size_len(flags);
    return flags & SINGLE_SEGMENT ? little_endian(header + header_len(flags) - len, len)
                                  : (uint64_t)1 << (LEAST_WINDOW_LOG + (header[WINDOW_AT] >> 3));
}

static void narrow_window(pc_zstd_frame *frame) {
    pc_buffer *held = &frame->held;
    unsigned log = USUAL_WINDOW_LOG;
    while (frame->content > (uint64_t)1 << log)
        log++;
    if ((uint64_t)1 << log >= window_of(held->data))
        return;
    if (held->data[FLAGS_AT] & SINGLE_SEGMENT) {
        if (!pc_buffer_room(held, 1))
            return;
        memmove(held->data + WINDOW_AT + 1, held->data + WINDOW_AT, held->len++ - WINDOW_AT);
        held->data[FLAGS_AT] ^= SINGLE_SEGMENT;
    }
    held->data[WINDOW_AT] = (uint8_t)((log - LEAST_WINDOW_LOG) << 3);
}

/* Counts in the block at `next_block`, and says whether another follows. */
static bool pass_block(pc_zstd_frame *frame) {
    uint64_t header = little_endian(frame->held.data + frame->next_block, BLOCK_HEADER_SIZE);
    uint64_t type = header >> 1 & 3;
    uint64_t size = header >> 3;
    if (type == INVALID_BLOCK || size > BLOCK_CONTENT_MAX ||
        (type == COMPRESSED_BLOCK && size < COMPRESSED_BLOCK_MIN))
        return false;
    frame->content += type == COMPRESSED_BLOCK ? BLOCK_CONTENT_MAX : size;
    frame->next_block += BLOCK_HEADER_SIZE + (type == REPEATED_BYTE_BLOCK ? 1 : size);
    return !(header & 1);
}

/* False if it needs more input. */
static bool settle(pc_zstd_frame *frame, pc_bytes *in, bool has_ended) {
    if (!hold(frame, in, FLAGS_AT + 1))
        return has_ended;
    if (!pc_bytes_starts(pc_buffer_bytes(&frame->held), PC_ZSTD_MAGIC))
        return true; /* a skippable frame, or damage */
    size_t first_block = header_len(frame->held.data[FLAGS_AT]);
    if (!hold(frame, in, first_block))
        return has_ended;
    uint64_t window = window_of(frame->held.data);
    frame->next_block = PC_MAX(frame->next_block, first_block);
    bool goes_on = window > 1 << USUAL_WINDOW_LOG;
    while (goes_on && frame->content < window) {
        if (frame->next_block + BLOCK_HEADER_SIZE >= PC_ZSTD_HELD_MAX)
            return true;
        bool has_block = hold(frame, in, frame->next_block + BLOCK_HEADER_SIZE);
        if (!has_block && !has_ended)
            return false;
        goes_on = has_block && pass_block(frame);
    }
    narrow_window(frame);
    return true;
}

bool pc_zstd_frame_gather(pc_zstd_frame *frame, pc_bytes *in) {
    frame->is_settled = frame->is_settled || settle(frame, in, !in->len);
    return !frame->held.failure;
}
