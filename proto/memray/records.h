/* Reads the records that follow the header. Each of the readers goes on to the first that it cannot
 * simply apply. */
#pragma once

#include "proto/memray/fields.h"

/* Captures of all allocations. */
pc_record_result pc_memray_read_events(pc_fields *f);
/* Captures made with --aggregate. */
pc_record_result pc_memray_read_aggregated(pc_fields *f);
/* A record that both kinds have, in all versions; any other `tag` is refused. */
pc_record_result pc_memray_read_common(pc_fields *f, uint8_t tag);
/* The body of format 11's frame records: the names, and then the line from `take_line`. */
pc_record_result pc_memray_read_line(pc_fields *f, uint64_t id, int64_t (*take_line)(pc_fields *));
