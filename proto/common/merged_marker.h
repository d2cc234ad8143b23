/* Reads and writes the line by which profconcat knows its output in other tools' formats, such as
 * "profconcat/1 ranks=0-63 paths=estimated". docs/formats.md specifies it. */
#pragma once

#include "merge/provenance.h"

void pc_merged_marker_add(pc_buffer *out, const pc_profile *profile, bool is_estimated);
bool pc_is_merged_marker(pc_bytes text);
/* Adds what the marker `text` says to `dump` and `traits`. */
bool pc_merged_marker_read(pc_bytes text, pc_builder *dump, unsigned *traits, pc_error *err);
