/* Rows of named fields for programs: a JSON array of objects, or CSV with a header. A report that
 * writes its rows once through here has both forms, with the same names. */
#pragma once

#include "merge/dictionary.h"
#include "report/render/options.h"

typedef struct {
    pc_buffer *out;
    bool csv;
    pc_bytes keys, keys_left; /* a row ends with its last key */
    size_t rows;
} pc_records;

/* `keys` is like "file,line,name", and outlives the records. Fields follow in that order. */
pc_records pc_records_begin(pc_buffer *out, pc_form form, const char *keys);
void pc_records_end(pc_records *records);

/* In CSV, text that a spreadsheet would take for a formula gets an apostrophe in front. */
void pc_record_text(pc_records *records, pc_bytes text);
/* The same, but null if empty. */
void pc_record_name(pc_records *records, pc_bytes name);
void pc_record_value(pc_records *records, pc_value value, int64_t scale);
void pc_record_integer(pc_records *records, pc_value number);
void pc_record_double(pc_records *records, double number);
void pc_record_bool(pc_records *records, bool truth);
/* `count` fields that are null, or empty in CSV. */
void pc_record_nulls(pc_records *records, size_t count);
/* The three fields "file,line,name". */
void pc_record_frame(pc_records *records, const pc_dictionary *dictionary, uint32_t frame);
/* Starts a field whose value the caller writes to `records->out`. */
void pc_record_key(pc_records *records);
