/* Holds one stats dict as its file has it, before any name is looked up.
 *
 * A dictionary's tables are too large for the cache. Looked up one at a time while parsing, each
 * name would wait for memory; looked up afterwards in batches, they wait together. */
#pragma once

#include "proto/format.h"

typedef struct {
    pc_edge of; /* keys; no caller (PC_NONE) for a function's own stat */
    pc_stat stat;
} pc_parsed_stat;

/* Its ids are indexes into `strings` and `keys`, either of which may have repeats. */
typedef struct {
    pc_buffer text;              /* all strings, end to end */
    PC_VECTOR(pc_bytes) strings; /* only their lengths, while `text` may move */
    PC_VECTOR(pc_frame) keys;
    pc_small_stats rows;
    pc_small_stats edges;
    PC_VECTOR(pc_parsed_stat) others; /* rows and edges of any size */
    unsigned traits;
} pc_parsed_dict;

bool pc_parsed_dict_parse(pc_parsed_dict *dict, pc_stream *in, pc_error *err);

/* Reads one dict into the empty `values`, which use the dictionary of `dump`. Unless the dict
 * says otherwise, its counts are taken for calls. A body that follows the dict
 * (proto/pstats/body.h) is added to `dump` in its place, unless only stats are wanted. */
bool pc_pstats_read_dict(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                         pc_values *values, uint64_t *dict_end, pc_error *err);
