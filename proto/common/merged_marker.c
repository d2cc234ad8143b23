#include "proto/common/merged_marker.h"

#include <errno.h>

#define PRODUCER "profconcat/"

void pc_merged_marker_add(pc_buffer *out, const pc_profile *profile, bool is_estimated) {
    pc_provenance provenance = {0};
    if (!pc_provenance_of_profile(&provenance, profile))
        out->failure = ENOMEM;
    pc_buffer_add_text(out, PRODUCER "1 ");
    pc_provenance_format(&provenance, out);
    pc_buffer_add_text(out, is_estimated ? " paths=estimated" : "");
    pc_provenance_free(&provenance);
}

bool pc_is_merged_marker(pc_bytes text) {
    return pc_bytes_starts(text, PRODUCER) && pc_bytes_find(text, " ranks=");
}

bool pc_merged_marker_read(pc_bytes text, pc_builder *dump, unsigned *traits, pc_error *err) {
    if (pc_bytes_find(text, " paths=estimated"))
        *traits |= PC_ESTIMATED;
    pc_provenance provenance = {0};
    bool ok = pc_provenance_parse(&provenance, text, err) &&
              pc_builder_note_provenance(dump, &provenance, err);
    if (ok && !pc_rankset_unite(&dump->merged_from, &provenance.ranks))
        ok = pc_fail_nomem(err);
    pc_provenance_free(&provenance);
    return ok;
}
