/* Reads the regions of a Python program, which follow its dump's dict, where pstats does not look.
 * Each line holds one self value, and tabs part its fields: \n#region  VALUE  METRIC[:UNIT]  OUTER
 * INNER ...  */
#pragma once

#include "proto/format.h"

#define PC_REGION_START "\n#region\t"

/* Adds the lines that come next, if any, to `values`, which use the dictionary of `dump`. A line
 * that is cut is left out. So is one whose value is too large, which makes the dump partial. */
bool pc_regions_read(pc_stream *in, pc_builder *dump, pc_values *values, pc_error *err);
