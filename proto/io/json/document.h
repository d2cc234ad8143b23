/* Tells the JSON formats apart, and reads a file of their documents. */
#pragma once

#include "merge/builder.h"
#include "merge/profile.h"
#include "proto/io/json/parser.h"

#define PC_ANY_JSON ""

/* Whether `head`, the start of a file, starts an object that has one of `keys`, which are separated
 * by spaces, or else is PC_ANY_JSON. If memory ran out it is false, and sets `fault`. */
bool pc_json_sniff(pc_bytes head, const char *keys, pc_error *fault);
/* The same for a list in which an object has one of `keys`. */
bool pc_json_sniff_items(pc_bytes head, const char *keys, pc_error *fault);

/* What the JSON that starts with `head` is, if it is known not to be a profile; otherwise NULL. */
const char *pc_json_describe_foreign(pc_bytes head, pc_error *fault);

#define PC_JSON_NO_PROFILE                                                                         \
    "JSON, but neither a pyinstrument session nor a speedscope file nor a Chrome trace"

/* Takes a string or null. If that is the marker of a merged file, adds what it says to `dump` and
 * `traits`, and is true. */
bool pc_json_take_marker(pc_json *json, pc_builder *dump, unsigned *traits);
/* Adds the marker under `key` to `record`, if `head` has one. Fails only if memory ran out, or if
 * `head` ends in that key's value. */
bool pc_json_peek_marker(pc_bytes head, const char *key, pc_buffer *record, pc_error *err);

/* Reads one document into `dump`. If the parser fails with PC_ERR_TRUNCATED, it may add the whole
 * records and still be true. */
typedef bool pc_json_document_reader(pc_json *json, const void *options, pc_builder *dump);

/* Reads the documents of `in`: one, or several as `cat` joins them. */
bool pc_json_read_documents(pc_stream *in, pc_json_document_reader *read, const void *options,
                            pc_builder *dump, pc_error *err);
