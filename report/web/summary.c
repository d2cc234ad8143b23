/* What a run holds, and so which views the page can offer. */
#include "analysis/calltree/hidden_frames.h"
#include "merge/annotations.h"
#include "merge/transform/merge_threads.h"
#include "report/info.h"
#include "report/web/json_helpers.h"

static void add_ranks_with(pc_reply *reply, const char *series) {
    const pc_profile *profile = reply->profile;
    pc_buffer_printf(reply->out, ",\"%s\":[", series);
    size_t count = 0;
    for (size_t i = 0; i < profile->rows.len; i++) {
        const pc_series *found =
            pc_rank_series(&profile->rows.items[i], &profile->dictionary, series);
        if (!found || !found->points.len)
            continue;
        pc_reply_item(reply, count++);
        pc_reply_number(reply, profile->rows.items[i].number);
    }
    pc_buffer_add_byte(reply->out, ']');
}

/* The ranks of which nothing was seen, not even a bad file: up to the size that the dumps tell, or
 * else to the highest rank. */
static bool add_missing(pc_reply *reply) {
    const pc_profile *profile = reply->profile;
    pc_rankset seen = {0};
    pc_rankset missing = {0};
    bool ok = pc_rankset_unite(&seen, &profile->ranks);
    for (size_t i = 0; ok && i < profile->rows.len; i++)
        ok = pc_rankset_add(&seen, profile->rows.items[i].number);
    uint32_t note = pc_profile_find_note(profile, PC_ROOT, PC_NOTE_WORLD_SIZE);
    pc_value size = note == PC_NONE ? 0 : pc_profile_note_value(profile, note) / PC_ONE;
    if (pc_rankset_size(&seen) > 1)
        size = PC_MAX(size, pc_rankset_end(&seen));
    if (ok && size > 0) {
        pc_range all = {0, (uint32_t)PC_MIN(size - 1, PC_RANK_MAX)};
        ok = pc_rankset_difference(&missing, &(pc_rankset){&all, 1}, &seen);
    }
    pc_reply_ranks(reply, "missing", &missing);
    pc_rankset_free(&seen);
    pc_rankset_free(&missing);
    return ok;
}

bool pc_reply_summary(pc_reply *reply, pc_error *err) {
    const char *formats = reply->question->formats;
    pc_buffer_add_text(reply->out, "{\"info\":");
    if (!pc_report_info(reply->profile, &reply->view, reply->out, err))
        return false;
    pc_reply_text(reply, "formats", pc_bytes_of(formats ? formats : ""));
    pc_reply_flag(reply, "session", pc_hidden_frames_applies(reply->profile));
    pc_reply_flag(reply, "threads",
                  pc_threads_are_split(pc_analysis_cache_profile(reply->cache, true, err)));
    add_ranks_with(reply, PC_SERIES_TIMELINE);
    add_ranks_with(reply, PC_SERIES_RESIDENT);
    add_ranks_with(reply, PC_SERIES_HEAP);
    bool ok = add_missing(reply);
    pc_buffer_add_text(reply->out, "}\n");
    return ok || pc_fail_nomem(err);
}
