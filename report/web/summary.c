/* Answers the page with what a run holds, and so which views it can offer. */
#include "analysis/calltree/hidden_frames.h"
#include "merge/annotations.h"
#include "merge/transform/merge_lines.h"
#include "merge/transform/merge_threads.h"
#include "report/info.h"
#include "report/memory/common.h"
#include "report/web/reply.h"

static void add_ranks_with(pc_json_writer *json, const pc_profile *profile, const char *series) {
    pc_json_begin_array(json, series);
    for (size_t i = 0; i < profile->rows.len; i++) {
        const pc_series *found =
            pc_rank_series(&profile->rows.items[i], &profile->dictionary, series);
        if (found && found->points.len)
            pc_json_put_integer(json, NULL, profile->rows.items[i].number);
    }
    pc_json_end_array(json);
}

/* Those that are known by interval, as NAME:UNIT. */
static void add_timed_metrics(pc_render_context *context, const pc_profile *profile) {
    const pc_dictionary *dictionary = &profile->dictionary;
    pc_buffer *name = &context->scratch;
    pc_json_begin_array(&context->json, "timed");
    for (uint32_t metric = 0; metric < dictionary->metrics.len; metric++) {
        pc_buffer_printf(name, "%.*s:%.*s", PC_BYTES_ARGS(pc_metric_name(dictionary, metric)),
                         PC_BYTES_ARGS(pc_metric_unit(dictionary, metric)));
        if (pc_job_axis_require(profile, pc_buffer_text(name), &(pc_error){0}))
            pc_json_put_buffer(&context->json, NULL, name);
        name->len = 0;
    }
    pc_json_end_array(&context->json);
}

bool pc_reply_summary(pc_reply *reply, pc_error *err) {
    const pc_profile *profile = reply->profile;
    const char *formats = reply->data->formats;
    pc_render_context *context = &reply->context;
    pc_json_begin_object(&context->json, NULL);
    if (!pc_report_info(context, "info", err))
        return false;
    context->is_for_page = true;
    pc_json_put_string(&context->json, "formats", formats ? formats : "");
    pc_put_flag(context, "session", pc_hidden_frames_applies(profile));
    pc_put_flag(context, "threads",
                pc_threads_are_split(pc_analysis_cache_profile(reply->data->cache, true, err)));
    pc_put_flag(context, "lines", pc_frames_are_lines(profile));
    add_timed_metrics(context, profile);
    pc_memory_put_notes(context);
    add_ranks_with(&context->json, profile, PC_SERIES_TIMELINE);
    add_ranks_with(&context->json, profile, PC_SERIES_RESIDENT);
    add_ranks_with(&context->json, profile, PC_SERIES_HEAP);
    pc_rankset missing = {0};
    bool ok = pc_profile_absent_ranks(profile, &missing);
    pc_put_ranks(context, "missing", &missing);
    pc_rankset_free(&missing);
    pc_json_end_object(&context->json);
    return ok || pc_fail_nomem(err);
}
