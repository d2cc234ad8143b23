/* Stands in for zstd.c where libzstd is not installed. */
#include "proto/io/compress/codec.h"

const pc_codec pc_codec_zstd = {.name = "zstd", .magic = PC_ZSTD_MAGIC};
