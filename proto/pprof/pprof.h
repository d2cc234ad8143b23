/* Reads and writes pprof profiles. Each is one protobuf message, usually in gzip. */
#pragma once

#include "proto/format.h"

/* A merged file opens with its string table, whose second entry is its marker
 * (proto/common/merged_marker.h). If `head` opens that way, adds that to `record`. Fails
 * with PC_ERR_TRUNCATED if it ends too early to tell. */
bool pc_pprof_peek_marker(pc_bytes head, pc_buffer *record, pc_error *err);
bool pc_pprof_read(pc_stream *in, const pc_read_options *options, pc_builder *dump, pc_error *err);
bool pc_pprof_write(const pc_profile *profile, const pc_write_options *options, pc_buffer *out,
                    pc_error *err);
