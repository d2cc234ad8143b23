#include "proto/memray/fields.h"

#include "proto/common/trailing_data.h"

#include <stdio.h>

enum { NUMBER_BYTES_MAX = 10 };

uint64_t pc_field_long_number(pc_fields *f) {
    pc_stream *in = f->in;
    size_t len = pc_stream_fill(in, NUMBER_BYTES_MAX) ? NUMBER_BYTES_MAX : pc_stream_available(in);
    uint64_t number = 0;
    for (size_t i = 0; i < len; i++) {
        number |= (uint64_t)(in->at[i] & 0x7F) << 7 * i;
        if (in->at[i] < 0x80) {
            in->at += i + 1;
            return number;
        }
    }
    in->at += len;
    *(len < NUMBER_BYTES_MAX ? &f->is_short : &f->is_overlong) = true;
    return 0;
}

pc_bytes pc_field_bytes(pc_fields *f, size_t len) {
    pc_bytes bytes = pc_bytes_of("");
    pc_error ignored;
    f->is_short |= !pc_stream_take(f->in, len, "a record", &bytes, &ignored);
    return bytes;
}

uint64_t pc_field_fixed(pc_fields *f, size_t len) {
    pc_bytes bytes = pc_field_bytes(f, len);
    uint8_t padded[8] = {0};
    memcpy(padded, bytes.data, bytes.len);
    return pc_load_le64(padded);
}

pc_bytes pc_field_text(pc_fields *f) {
    pc_bytes text;
    if (pc_stream_take_until(f->in, 0, &text) && text.data + text.len < f->in->at)
        return text;
    f->is_short = true;
    return pc_bytes_of("");
}

uint32_t pc_field_string(pc_fields *f) {
    return pc_dictionary_string(f->capture->dump->dictionary, pc_field_text(f));
}

static pc_record_result damaged(pc_fields *f, const char *cause) {
    pc_error_set_at(f->err, PC_ERR_MALFORMED, f->record_at, "damaged memray capture: %s", cause);
    return PC_RECORD_FAILED;
}

pc_record_result pc_record_stop(pc_fields *f) {
    if (f->is_overlong)
        return damaged(f, "a number has over 64 bits");
    return f->is_short || !pc_trailing_data_skip_zeros(f->in)
               ? PC_RECORD_CUT
               : damaged(f, "zeros in place of a record");
}

pc_record_result pc_record_refuse(pc_fields *f, const char *format, ...) {
    char cause[100];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    return damaged(f, cause);
}
