/* Stands in for lz4.c where liblz4 is not installed. */
#include "proto/io/compress/codec.h"

const pc_codec pc_codec_lz4 = {.name = "LZ4", .magic = PC_LZ4_MAGIC};
