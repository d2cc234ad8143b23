/* The `trace` engine puts what pstats cannot hold after its dict, where pstats does not look:
 *     \n#pcprof  SIZE \n  BODY
 * A tab comes before the size, and the body is that of a .pcprof file of one rank. It has all that
 * the dict has, as call paths, so a reader takes one or the other. */
#pragma once

#include "proto/format.h"

#define PC_BODY_START "\n#pcprof\t"

/* Whether a body comes next. */
bool pc_body_follows(pc_stream *in);
/* Takes the body off `in`, and unless only stats are wanted adds it to the dump and sets
 * `*is_added`. One that is cut or damaged is left out, which makes the dump partial. */
bool pc_body_read(pc_stream *in, const pc_read_options *options, pc_builder *dump, bool *is_added,
                  pc_error *err);
