#include "proto/speedscope/speedscope.h"

#include "proto/io/json/document.h"

static bool peek(pc_bytes head, pc_buffer *record, pc_error *err) {
    return pc_json_peek_marker(head, PC_SPEEDSCOPE_MARKER_KEY, record, err);
}

/* A long signature can fill the head, so its key counts too. */
const pc_format pc_format_speedscope = {.name = "speedscope",
                                        .extensions = ".speedscope.json",
                                        .holds = PC_HOLDS_PATHS | PC_HOLDS_METRICS,
                                        .json_keys = "profiles shared " PC_SPEEDSCOPE_MARKER_KEY,
                                        .read = pc_speedscope_read,
                                        .peek = peek,
                                        .write = pc_speedscope_write};
