/* The text by which profconcat knows its own output in other tools' formats, such as
 * "profconcat/1 ranks=0-63 paths=estimated". */
#pragma once

#include "merge/profile.h"

void pc_merged_marker_add(pc_buffer *out, const pc_profile *profile, bool is_estimated);
bool pc_is_signature(pc_bytes text);
/* Adds what the signature `text` says to `ranks` and `traits`. */
bool pc_merged_marker_parse(pc_bytes text, pc_rankset *ranks, unsigned *traits, pc_error *err);
