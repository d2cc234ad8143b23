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
    pc_rankset missing = {0};
    bool ok = pc_profile_absent_ranks(reply->profile, &missing);
    pc_reply_ranks(reply, "missing", &missing);
    pc_rankset_free(&missing);
    pc_buffer_add_text(reply->out, "}\n");
    return ok || pc_fail_nomem(err);
}
