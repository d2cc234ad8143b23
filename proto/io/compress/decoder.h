/* One layer of a stream's compression. */
#pragma once

#include "proto/io/compress/codec.h"
#include "proto/io/stream.h"

typedef struct pc_decoder {
    const pc_codec *codec;
    void *state;
    bool whole;
    uint64_t inflated; /* bytes so far */
    pc_buffer record;  /* from the comment of a gzip header */
    pc_stream packed;
} pc_decoder;
