/* For outputs that are JSON in ASCII, as Python's json module writes it. */
#pragma once

#include "base/buffer.h"

/* A character as the escapes of its UTF-16 units. */
static inline void pc_json_add_escape(pc_buffer *out, uint32_t code_point) {
    if (code_point > 0xFFFF)
        pc_buffer_printf(out, "\\u%04x\\u%04x", 0xD800 + ((code_point - 0x10000) >> 10),
                         0xDC00 + (code_point & 0x3FF));
    else
        pc_buffer_printf(out, "\\u%04x", code_point);
}
