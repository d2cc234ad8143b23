/* Parses records in the form that cProfile writes, as the fast path of parse.c. */
#pragma once

#include "proto/pstats/parsed_dict.h"

typedef enum {
    UNFINISHED,
    SMALL_INT,
    NUMBER,
    STRING,
    KEY,
    EDGE_VALUE,
    CALLERS,
    ROW,
    MARKER
} slot_kind;

/* What a reference stands for: an int, or an index into a list of the dict or the parser. */
typedef struct {
    uint32_t kind, payload;
} slot;

typedef PC_VECTOR(slot) slot_list;

/* Takes usual records for one stretch of the input. `*callee` is the row whose callers are being
 * read, or PC_NONE between rows; with `one_row` it stops at that row's end. False if it took none.
 */
bool pc_pstats_take_fast(pc_stream *in, pc_parsed_dict *into, slot_list *slots, uint32_t *callee,
                         bool one_row);
