/* Inflates gzip data that is in memory as a whole, which is faster than zlib. */
#pragma once

#include "base/buffer.h"

/* If `in` seems to be a whole small file, takes its first member off and puts that member's content
 * in the empty `out`. Otherwise, or on any fault, it is false and changes neither. */
bool pc_gzip_inflate_small(pc_bytes *in, pc_buffer *out);
