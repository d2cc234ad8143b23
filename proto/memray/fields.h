/* Reads the fields of memray's records. A failure sticks and gives zeros, so a record is checked
 * once. */
#pragma once

#include "proto/memray/capture.h"

/* Deltas are added to running values, which all records that name them share. */
typedef struct {
    uint64_t address, frame, line;
} pc_delta_bases;

typedef struct {
    pc_stream *in;
    pc_capture *capture;
    pc_error *err;
    uint64_t record_at;
    bool is_short;    /* the input ended in this record */
    bool is_overlong; /* one of its numbers had over 64 bits */
    pc_delta_bases last;
} pc_fields;

/* What became of a record. */
typedef enum { PC_RECORD_READ, PC_RECORD_LAST, PC_RECORD_CUT, PC_RECORD_FAILED } pc_record_result;

static inline uint8_t pc_field_byte(pc_fields *f) {
    if (__builtin_expect(pc_stream_fill(f->in, 1), 1))
        return *f->in->at++;
    f->is_short = true;
    return 0;
}

uint64_t pc_field_long_number(pc_fields *f);

/* LEB128. */
static inline uint64_t pc_field_number(pc_fields *f) {
    const uint8_t *at = f->in->at;
    if (f->in->end - at < 2 || (at[0] & at[1] & 0x80))
        return pc_field_long_number(f);
    uint64_t more = at[0] >> 7;
    f->in->at = at + 1 + more;
    return (at[0] & 0x7FU) | ((uint64_t)at[1] << 7 & -more);
}

/* Zigzag LEB128, in two's complement. */
static inline uint64_t pc_field_signed(pc_fields *f) {
    uint64_t number = pc_field_number(f);
    return number >> 1 ^ -(number & 1);
}

/* A little-endian integer of at most 8 bytes. */
uint64_t pc_field_fixed(pc_fields *f, size_t len);
/* These are valid until the next field is read. */
pc_bytes pc_field_bytes(pc_fields *f, size_t len);
pc_bytes pc_field_text(pc_fields *f);
/* A text as a string of the dump's dictionary; PC_NONE if memory ran out. */
uint32_t pc_field_string(pc_fields *f);

/* Starts a record, and gives its first byte. */
static inline uint8_t pc_record_begin(pc_fields *f) {
    f->record_at = pc_stream_offset(f->in);
    return pc_field_byte(f);
}

/* Whether all that was read of the record can be trusted. memray fills its file with zeros ahead
 * of the data, and no record starts with one. So after a kill, a last record that ends in a zero
 * may be only half written. */
static inline bool pc_record_is_whole(pc_fields *f) {
    if (f->is_short || f->is_overlong)
        return false;
    return f->in->at[-1] || (pc_stream_fill(f->in, 1) && *f->in->at);
}

/* Gives up on a record: the capture was cut if only zeros follow, and else is damaged. */
pc_record_result pc_record_stop(pc_fields *f);
/* The same for a record that makes no sense. */
PC_PRINTF(2) pc_record_result pc_record_refuse(pc_fields *f, const char *format, ...);

/* For a record that was applied, unless memory ran out. */
static inline pc_record_result pc_record_done(pc_fields *f, bool ok) {
    return ok || pc_fail_nomem(f->err) ? PC_RECORD_READ : PC_RECORD_FAILED;
}
