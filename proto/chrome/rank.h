/* Finds the rank that PyTorch records in a trace, before its events or after them. */
#pragma once

#include "base/env/origin.h"
#include "proto/io/json/parser.h"

typedef struct {
    bool has_rank;
    int64_t rank, size;
    char host[PC_HOST_NAME_SIZE];
} pc_trace_rank;

/* Takes any value, and is true if it is a whole number that is not negative, in quotes or not. */
bool pc_chrome_take_count(pc_json *json, int64_t *count);
/* Takes the value of the top-level member `key`, and keeps what it says of the rank. */
void pc_trace_rank_read_member(pc_trace_rank *found, pc_json *json, pc_bytes key);
void pc_trace_rank_state(const pc_trace_rank *found, pc_origin *origin);
/* The format's `peek_rank`. */
bool pc_chrome_peek_rank(pc_stream *in, pc_origin *origin, pc_error *err);
