/* What follows the last whole profile in a file. */
#pragma once

#include "merge/dump.h"
#include "proto/stream.h"

/* Passes blanks, line ends and NULs. True if anything is left. */
bool pc_rest_skip_padding(pc_stream *in);
/* Marks the dump as partial from `offset` on, so that --remove keeps what may be more data. */
void pc_rest_leave_out(pc_dump *dump, uint64_t offset);
