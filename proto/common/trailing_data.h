/* Skips or reports what follows the last whole profile in a file. */
#pragma once

#include "merge/builder.h"
#include "proto/io/stream.h"

/* Passes whole windows of NULs, of which memray leaves megabytes. True if anything is left. */
bool pc_trailing_data_skip_zeros(pc_stream *in);
/* Passes blanks, line ends and NULs. True if anything is left. */
bool pc_trailing_data_skip_padding(pc_stream *in);
/* Marks the dump as partial from `offset` on, so that --remove keeps what may be more data. */
void pc_trailing_data_leave_out(pc_builder *dump, uint64_t offset);
