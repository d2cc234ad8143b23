/* Writes JSON to a buffer, value by value, and takes care of commas, quotes and escapes.
 *
 *     pc_json_writer json = {out};
 *     pc_json_begin_object(&json, NULL);
 *     pc_json_put_integer(&json, "x", 3);
 *     pc_json_end_object(&json);             // {"x": 3} and a newline
 *
 * `key` names a member of an object. It is NULL for an item of an array, for the document itself
 * and after pc_json_put_key. It is copied as it is, so it must be a word of the program's own.
 * Nesting has no limit. A failure sticks in the buffer, where pc_buffer_finish finds it. */
#pragma once

#include "merge/fixed_point.h"

typedef struct {
    pc_buffer *out;
    bool compact; /* no space after a comma or a colon */
    bool ascii;   /* other characters become escapes, as in Python's json module */
    bool rounded; /* fractions have five digits: enough for a display, and much faster */

    bool needs_comma, needs_newline;
    size_t depth;
} pc_json_writer;

void pc_json_begin_object(pc_json_writer *json, const char *key);
void pc_json_begin_array(pc_json_writer *json, const char *key);
/* The end of the outermost object or array is followed by a newline. */
void pc_json_end_object(pc_json_writer *json);
void pc_json_end_array(pc_json_writer *json);

/* Starts whatever comes next on a new line. */
static inline void pc_json_newline(pc_json_writer *json) {
    json->needs_newline = true;
}

/* A key that may be any text. Its value follows, with a NULL key. */
void pc_json_put_key(pc_json_writer *json, pc_bytes key);

void pc_json_put_null(pc_json_writer *json, const char *key);
void pc_json_put_bool(pc_json_writer *json, const char *key, bool truth);
void pc_json_put_integer(pc_json_writer *json, const char *key, pc_value number);
/* value / scale with all its digits. `scale` is a power of ten. */
void pc_json_put_exact(pc_json_writer *json, const char *key, pc_value value, int64_t scale);
/* value / scale: exact if it is whole, and else the nearest double. */
void pc_json_put_value(pc_json_writer *json, const char *key, pc_value value, int64_t scale);
/* The shortest text that reads back as `number`; null if it is not finite. */
void pc_json_put_double(pc_json_writer *json, const char *key, double number);

/* A string of any bytes. One that is not UTF-8 reads back as the four characters "\xNN". */
void pc_json_put_bytes(pc_json_writer *json, const char *key, pc_bytes text);
/* The same for a C string; null if `text` is NULL. */
void pc_json_put_string(pc_json_writer *json, const char *key, const char *text);
/* The same for the content of `text`, which is emptied for reuse. Its failure is passed on. */
void pc_json_put_buffer(pc_json_writer *json, const char *key, pc_buffer *text);
PC_PRINTF(3)
void pc_json_put_format(pc_json_writer *json, const char *key, const char *format, ...);

/* A string in pieces. Between these two calls the caller adds to `json->out` only digits and the
 * like, or what pc_json_escape gave. */
void pc_json_begin_string(pc_json_writer *json, const char *key);
void pc_json_end_string(pc_json_writer *json);
/* What `text` is between the quotes of a string. */
void pc_json_escape(pc_buffer *out, pc_bytes text, bool ascii);

/* Starts a value that the caller adds to `json->out`, such as the output of another writer. */
void pc_json_begin_value(pc_json_writer *json, const char *key);
