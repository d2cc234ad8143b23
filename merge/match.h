/* What it means for a frame to match the regular expression of a filter or of --wait. */
#pragma once

#include "base/buffer.h"
#include "base/regex.h"
#include "merge/dictionary.h"

/* Searches its name, as recorded and as reports spell it, and its file. Failures stick to `regex`
 * and `scratch`. */
bool pc_frame_matches(pc_regex *regex, const pc_dictionary *dictionary, uint32_t frame,
                      pc_buffer *scratch);
