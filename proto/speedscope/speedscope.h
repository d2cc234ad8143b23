/* Reads and writes speedscope's files: JSON with a list of frames, and profiles that refer to them
 * by index. A profile is either samples with weights, or events that open and close frames.
 *
 * profconcat puts its marker under "exporter", and names each profile "METRIC (UNIT)". */
#pragma once

#include "proto/format.h"

#define PC_SPEEDSCOPE_MARKER_KEY "exporter"

bool pc_speedscope_write(const pc_profile *profile, const pc_write_options *options, pc_buffer *out,
                         pc_error *err);
