#include "report/render/records.h"

#include "base/text.h"
#include "report/render/json_values.h"

#include <math.h>

pc_records pc_records_begin(pc_buffer *out, pc_form form, const char *keys) {
    pc_buffer_add_text(out, form == PC_AS_CSV ? keys : "[");
    return (pc_records){.out = out, .csv = form == PC_AS_CSV, .keys = pc_bytes_of(keys)};
}

void pc_records_end(pc_records *records) {
    pc_buffer_add_text(records->out, records->csv ? "\n" : records->rows ? "}\n]" : "]");
}

void pc_record_key(pc_records *records) {
    pc_buffer *out = records->out;
    if (records->keys_left.len) {
        pc_buffer_add_text(out, records->csv ? "," : ", ");
    } else {
        pc_buffer_add_text(out, records->csv ? "\n" : records->rows ? "},\n{" : "\n{");
        records->keys_left = records->keys;
        records->rows++;
    }
    pc_bytes key = pc_bytes_split(&records->keys_left, ',');
    if (records->csv)
        return;
    pc_buffer_add_byte(out, '"');
    pc_buffer_add_bytes(out, key);
    pc_buffer_add_text(out, "\": ");
}

static void add_csv_text(pc_buffer *out, pc_bytes text) {
    size_t first = 0;
    while (first < text.len && text.data[first] == ' ')
        first++;
    bool is_formula = first < text.len && text.data[first] && strchr("=+-@", text.data[first]);
    /* Semicolons part the cells in some locales, so they are quoted too. */
    bool is_quoted = is_formula || pc_bytes_find(text, ",") || pc_bytes_find(text, "\"") ||
                     pc_bytes_find(text, ";");
    pc_buffer_add_text(out, is_formula ? "\"'" : is_quoted ? "\"" : "");
    for (const uint8_t *quote; (quote = pc_bytes_find(text, "\""));) {
        pc_text_add_printable(out, pc_bytes_slice(text, 0, (size_t)(quote - text.data)));
        pc_buffer_add_text(out, "\"\"");
        text = pc_bytes_slice(text, (size_t)(quote - text.data) + 1, text.len);
    }
    pc_text_add_printable(out, text);
    pc_buffer_add_text(out, is_quoted ? "\"" : "");
}

void pc_record_text(pc_records *records, pc_bytes text) {
    pc_record_key(records);
    (records->csv ? add_csv_text : pc_text_add_json)(records->out, text);
}

void pc_record_name(pc_records *records, pc_bytes name) {
    if (name.len)
        pc_record_text(records, name);
    else
        pc_record_nulls(records, 1);
}

void pc_record_value(pc_records *records, pc_value value, int64_t scale) {
    pc_record_key(records);
    pc_json_value(records->out, value, scale);
}

void pc_record_integer(pc_records *records, pc_value number) {
    pc_record_key(records);
    pc_value_format(records->out, number, 1);
}

void pc_record_double(pc_records *records, double number) {
    pc_record_key(records);
    if (!records->csv || isfinite(number))
        pc_json_double(records->out, number);
}

void pc_record_bool(pc_records *records, bool truth) {
    pc_record_key(records);
    pc_buffer_add_text(records->out, truth ? "true" : "false");
}

void pc_record_nulls(pc_records *records, size_t count) {
    while (count--)
        pc_record_double(records, NAN);
}

void pc_record_frame(pc_records *records, const pc_dictionary *dictionary, uint32_t frame) {
    pc_record_text(records, pc_frame_file(dictionary, frame));
    pc_record_integer(records, dictionary->frames.items[frame].line);
    pc_record_text(records, pc_frame_name(dictionary, frame));
}
