#include "merge/unit_check.h"

#include "merge/annotations.h"
#include "merge/lookup.h"

static pc_bytes text_of(const pc_profile *profile, uint32_t note) {
    bool is_one = note < profile->dictionary.notes.len &&
                  pc_profile_note_is(profile, note, PC_NOTE_STATS_METRIC);
    return is_one ? pc_note_text(&profile->dictionary, note) : pc_bytes_of("");
}

pc_bytes pc_profile_stats_metric(const pc_profile *profile) {
    return text_of(profile, pc_profile_find_note(profile, PC_ROOT, PC_NOTE_STATS_METRIC));
}

bool pc_profile_check_units(const pc_profile *profile, pc_error *err) {
    uint32_t note = pc_profile_find_note(profile, PC_ROOT, PC_NOTE_STATS_METRIC);
    if (note == PC_NONE)
        return true;
    pc_bytes first = text_of(profile, note);
    pc_bytes other = profile->values.traits & PC_REAL_SECONDS ? pc_bytes_of("seconds")
                                                              : text_of(profile, note + 1);
    return !other.len ||
           pc_fail(err, PC_ERR_UNSUPPORTED,
                   "a merged pstats file has %.*s where its times would be, and that cannot be "
                   "added to %.*s; merge its dumps instead, or keep such sums as .pcprof",
                   PC_BYTES_ARGS(first), PC_BYTES_ARGS(other));
}
