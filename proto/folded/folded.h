/* Reads and writes folded stacks, which have one line for each stack, "outer;inner COUNT". */
#pragma once

#include "proto/format.h"

bool pc_folded_read(pc_stream *in, const pc_read_options *options, pc_builder *dump, pc_error *err);
bool pc_folded_write(const pc_profile *profile, const pc_write_options *options, pc_buffer *out,
                     pc_error *err);
