/* libzstd reserves the window that a frame's header names, up to 2 GiB, on the header's word alone.
 * So the start of a frame with a large window is held back until its blocks could fill that window,
 * or have ended; the header then names no more than they need. A frame that goes on for more than
 * PC_ZSTD_HELD_MAX keeps its window. */
#pragma once

#include "base/buffer.h"

enum { PC_ZSTD_HELD_MAX = 8 << 20 };

/* Zeroed before each frame. The caller frees `held`. */
typedef struct {
    pc_buffer held;  /* never more than the one frame */
    bool is_settled; /* `held` is ready for libzstd, and the rest of the frame follows as it is */

    /* The rest is private. */
    size_t next_block;
    uint64_t content; /* the most that the blocks before `next_block` can stand for */
} pc_zstd_frame;

/* Takes bytes off `in` until the frame is settled. An empty `in` is the end of the input. False if
 * memory ran out. */
bool pc_zstd_frame_gather(pc_zstd_frame *frame, pc_bytes *in);
