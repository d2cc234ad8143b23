/* Recognises pprof profiles. Protobuf has no magic number, so the first fields must fit the schema.
 */
#include "proto/pprof/pprof.h"

#include "proto/common/merged_marker.h"
#include "proto/pprof/wire.h"

/* Whether `field` is a well-formed message that opens with its field 1 or 2, as pprof's do. Those
 * keys are control characters, so text cannot pass. */
static bool is_entry(pc_field field) {
    pc_bytes rest = field.content;
    pc_field inner;
    if (field.type != PC_WIRE_BYTES || !pc_wire_take(&rest, &inner) || inner.number > 2 ||
        (inner.type != PC_WIRE_VARINT && field.number != PC_PROFILE_SAMPLE))
        return false;
    while (rest.len)
        if (!pc_wire_take(&rest, &inner))
            return false;
    return true;
}

static bool sniff(pc_bytes head) {
    enum { CONVINCING = 2 };
    int signs = 0;
    bool has_strings = false;
    for (pc_field field; signs < CONVINCING && head.len;) {
        if (!pc_wire_take_header(&(pc_bytes){head.data, head.len}, &field))
            return false;
        if (!pc_wire_take(&head, &field)) /* a long field, or a cut file */
            return signs && field.type == PC_WIRE_BYTES && field.number <= PC_PROFILE_STRING;
        if (field.number == PC_PROFILE_STRING) {
            if (field.type != PC_WIRE_BYTES || (!has_strings && field.content.len))
                return false;
            signs += !has_strings;
            has_strings = true;
        } else if (field.number < PC_PROFILE_STRING) {
            if (field.type != PC_WIRE_BYTES)
                return false;
            signs += is_entry(field);
        }
    }
    return signs >= CONVINCING;
}

bool pc_pprof_peek_marker(pc_bytes head, pc_buffer *record, pc_error *err) {
    pc_field field;
    for (int entry = 0; entry < 2; entry++) {
        bool is_string = pc_wire_take_header(&(pc_bytes){head.data, head.len}, &field)
                             ? field.number == PC_PROFILE_STRING
                             : head.len < PC_WIRE_HEADER_MAX; /* it may turn out to be one */
        if (!is_string)
            return true;
        if (!pc_wire_take(&head, &field))
            return pc_fail(err, PC_ERR_TRUNCATED, "file ends in its first strings");
    }
    if (pc_is_merged_marker(field.content))
        pc_buffer_add_bytes(record, field.content);
    return pc_buffer_finish(record, err);
}

const pc_format pc_format_pprof = {.name = "pprof",
                                   .extensions = ".pb.gz .pprof",
                                   .holds = PC_HOLDS_PATHS | PC_HOLDS_METRICS | PC_HOLDS_NOTES,
                                   .lists_stacks = true,
                                   .sniff = sniff,
                                   .read = pc_pprof_read,
                                   .peek = pc_pprof_peek_marker,
                                   .write = pc_pprof_write};
