#include "analysis/unknown_ranks.h"

#include "merge/annotations.h"
#include "merge/lookup.h"

#include <errno.h>

void pc_unknown_ranks_describe(const pc_profile *profile, uint32_t metric, pc_buffer *out) {
    pc_rankset ranks = {0};
    if (!pc_profile_unknown_ranks(profile, metric, &ranks))
        out->failure = ENOMEM;
    if (ranks.len) {
        pc_rankset_describe(&ranks, out);
        pc_buffer_printf(out, " %s no metric '%.*s'", pc_rankset_size(&ranks) > 1 ? "have" : "has",
                         PC_BYTES_ARGS(pc_metric_name(&profile->dictionary, metric)));
    }
    pc_rankset_free(&ranks);
}

/* Whether the root has notes called `name` with different texts. */
static bool has_several(const pc_profile *profile, const char *name) {
    uint32_t first = pc_profile_find_note(profile, PC_ROOT, name);
    return first != PC_NONE && first + 1 < profile->dictionary.notes.len &&
           pc_profile_note_is(profile, first + 1, name);
}

/* A file of ranks that are already added up has no rows, and a row may hold several files. Such a
 * file shows only by stacks that have no value in the metric. */
static bool some_file_lacks(const pc_profile *profile, uint32_t metric) {
    return (has_several(profile, PC_NOTE_FORMAT) || has_several(profile, PC_NOTE_DEFAULT_METRIC)) &&
           !pc_profile_population(profile, metric).is_counter &&
           !pc_values_cover_all(&profile->values, metric);
}

void pc_unknown_ranks_warning(const pc_profile *profile, pc_buffer *out) {
    uint32_t metric = pc_profile_default_metric(profile);
    size_t start = out->len;
    pc_unknown_ranks_describe(profile, metric, out);
    if (out->len > start)
        pc_buffer_add_text(out, ": left out of its spread and mean as unknown");
    else if (some_file_lacks(profile, metric))
        pc_buffer_printf(out, "some inputs have no metric '%.*s', and add nothing to it",
                         PC_BYTES_ARGS(pc_metric_name(&profile->dictionary, metric)));
    else
        return;
    pc_buffer_add_text(out, "; `profconcat info` lists the metrics, and --input-metric says what "
                            "folded stacks measure");
}
