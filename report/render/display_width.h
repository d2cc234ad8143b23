/* Measures and cuts printable UTF-8 in terminal columns. wcwidth would depend on the locale. */
#pragma once

#include "base/bytes.h"

size_t pc_width_of(pc_bytes text);
/* The longest start, and the longest end, of `text` that is at most `width` wide. */
pc_bytes pc_width_head(pc_bytes text, size_t width);
pc_bytes pc_width_tail(pc_bytes text, size_t width);
