/* Suggests a regular expression for one function. */
#pragma once

#include "base/buffer.h"
#include "merge/dictionary.h"

/* Adds the shortest expression made of whole words of its name for which --wait would choose the
 * function and none of another name. It is safe within a shell's single quotes. */
void pc_wait_pattern_write(const pc_dictionary *dictionary, uint32_t frame, pc_buffer *out);
