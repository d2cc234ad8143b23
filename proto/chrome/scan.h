/* Finds the members of one event in the stream's window.
 *
 * Nearly all of a trace is events, and most of an event is of no use here. Taking them value by
 * value from pc_json would be several times slower than this scan, which decodes nothing. Inside
 * the values that it passes over, it checks only that strings end and that brackets close. */
#pragma once

#include "proto/io/json/parser.h"

/* Values as they are spelled, strings with their quotes. Empty if absent. */
typedef struct {
    pc_bytes phase, category, name, process, thread, start, duration;
    pc_bytes label;       /* args.name */
    pc_bytes correlation; /* args.correlation */
    bool names_stream;    /* it has args.stream */
} pc_event_text;

/* Takes the next value of `json`, which must be an object. The result is valid until the parser is
 * next used. */
bool pc_chrome_scan_event(pc_json *json, pc_event_text *event);

/* What is between the quotes of a string; any other value as it is. */
static inline pc_bytes pc_chrome_unquote(pc_bytes value) {
    return value.len && value.data[0] == '"' ? pc_bytes_slice(value, 1, value.len - 1) : value;
}
