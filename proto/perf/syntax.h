/* Takes apart the lines that `perf script` prints. Which fields they have depends on its options,
 * so each field is told by its form, and where that is not enough, by the width of its column. */
#pragma once

#include "base/bytes.h"

/* "heat 15227/15230 [003]  3332.402491:    2004008 cpu-clock:u:  7f85ce6b solve+0x1f (/bin/heat)"
 */
typedef struct {
    pc_bytes command;
    int64_t process, thread; /* 0 if not printed */
    bool has_time, has_period;
    int64_t time; /* nanoseconds */
    uint64_t period;
    pc_bytes event; /* empty if not printed */
    pc_bytes place; /* what follows the address in a sample that has no stack; or empty */
    bool has_address, is_aligned; /* it has such an address, and in a column of perf's width */
} pc_perf_header;

/* False if the line has neither a time nor an event. Its command and ids are set even so. */
bool pc_perf_parse_header(pc_bytes line, pc_perf_header *header);

/* Whether the line is a tab and an address in 16 columns, as perf prints the frames of a stack. */
bool pc_perf_is_aligned_frame(pc_bytes line);
/* Splits "\t  7f85ce6b solve+0x1f (/bin/heat)" after the address. False if it is no such line. */
bool pc_perf_parse_frame(pc_bytes line, uint64_t *address, pc_bytes *place);

/* Either may be empty. "[unknown]" and "inlined" are given as empty, and offsets are dropped. */
typedef struct {
    pc_bytes symbol, library;
} pc_perf_place;

pc_perf_place pc_perf_parse_place(pc_bytes text);

/* Whether `head` is such text, with the functions that its samples were in. It has no signature,
 * but its columns are like no others. */
bool pc_perf_sniff(pc_bytes head);
