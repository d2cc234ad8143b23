#include "proto/common/merged_marker.h"

#define PRODUCER "profconcat/"

void pc_merged_marker_add(pc_buffer *out, const pc_profile *profile, bool is_estimated) {
    pc_buffer_add_text(out, PRODUCER "1 ranks=");
    pc_rankset_format(&profile->ranks, out);
    if (is_estimated)
        pc_buffer_add_text(out, " paths=estimated");
}

bool pc_is_signature(pc_bytes text) {
    return pc_bytes_starts(text, PRODUCER) && pc_bytes_find(text, " ranks=");
}

bool pc_merged_marker_parse(pc_bytes text, pc_rankset *ranks, unsigned *traits, pc_error *err) {
    while (text.len) { /* unknown fields are for later versions to add */
        pc_bytes value = pc_bytes_split(&text, ' ');
        pc_bytes key = pc_bytes_split(&value, '=');
        if (pc_bytes_is(key, "paths") && pc_bytes_is(value, "estimated"))
            *traits |= PC_ESTIMATED;
        if (pc_bytes_is(key, "ranks") && !pc_rankset_parse(ranks, value, err)) {
            err->code = err->code == PC_ERR_NOMEM ? PC_ERR_NOMEM : PC_ERR_MALFORMED;
            return pc_fail_in(err, "its list of ranks is damaged");
        }
    }
    return true;
}
