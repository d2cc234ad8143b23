/* The page's rows in the registry. Where a report of the command line gives what the page wants,
 * the answer is that report's own JSON. */
#include "report/memory/memory.h"
#include "report/tree.h"
#include "report/web/reply.h"

#include <math.h>

enum { OUTLINE_ROWS = 5000, MEMORY_ROWS = 500, MEMORY_LINES = 12, MOST_ROWS = 1000000 };

/* Makes the context show only the question's rank, if it has one, as far as its series go. */
static bool narrow(pc_reply *reply, pc_error *err) {
    if (!reply->question->rank)
        return true;
    reply->context.profile = &reply->one_rank;
    return pc_reply_find_rank(reply, err);
}

static bool reply_outline(pc_reply *reply, pc_error *err) {
    const pc_page_question *question = reply->question;
    pc_tree_options options = {
        .rows = {.show_all = question->show_all,
                 .timeline = question->rank,
                 .has_others_notes = question->rank && reply->profile->rows.len > 1},
        .with_ids = true,
        .is_of_first_rank = question->rank};
    reply->view.limit = pc_reply_limit(reply, OUTLINE_ROWS);
    return narrow(reply, err) && pc_report_tree(&reply->context, &options, err);
}

static bool reply_memory_plot(pc_reply *reply, pc_error *err) {
    const pc_page_question *question = reply->question;
    pc_timeline_options options = {
        .series = question->series, .x0 = NAN, .x1 = NAN, .is_drawn = true};
    reply->view.limit = 1;
    if (question->x0 && !pc_parse_number(question->x0, &options.x0, err))
        return false;
    if (question->x1 && !pc_parse_number(question->x1, &options.x1, err))
        return false;
    return narrow(reply, err) && pc_report_memory_timeline(&reply->context, &options, err);
}

static bool reply_memory_stats(pc_reply *reply, pc_error *err) {
    reply->view.limit = pc_reply_limit(reply, MEMORY_LINES);
    return pc_report_memory_stats(&reply->context, reply->question->leaks, err);
}

static bool reply_memory_table(pc_reply *reply, pc_error *err) {
    reply->view.limit = pc_reply_limit(reply, MEMORY_ROWS);
    return pc_report_memory_table(&reply->context, reply->question->leaks, err);
}

#define QUESTION(field) offsetof(pc_page_question, field)

static const pc_option options[] = {
    {"id", 0, "ID", pc_parse_text, QUESTION(id),
     "the node to zoom into, or a function, as an earlier answer named it"},
    {"search", 0, "TEXT", pc_parse_text, QUESTION(search),
     "a part of a name or a file, in any case"},
    {"rank", 0, "N", pc_parse_text, QUESTION(rank), "of this rank alone"},
    {"of", 0, "ID", pc_parse_text, QUESTION(of), "the function that a timeline follows"},
    {"children", 0, NULL, pc_parse_flag, QUESTION(children), "only the node's direct callees"},
    {"paths", 0, NULL, pc_parse_flag, QUESTION(paths), "add the paths to the heaviest matches"},
    {"series", 0, "resident|heap", pc_parse_text, QUESTION(series), "the memory to plot"},
    {"x0", 0, "SAMPLE", pc_parse_text, QUESTION(x0), "where the plot's window starts"},
    {"x1", 0, "SAMPLE", pc_parse_text, QUESTION(x1), "where it ends"},
    {"inverted", 0, NULL, pc_parse_flag, QUESTION(inverted),
     "join stacks from their innermost frames"},
    {"split", 0, NULL, pc_parse_flag, QUESTION(split), "keep the threads of --split-threads apart"},
    {"show-all", 0, NULL, pc_parse_flag, QUESTION(show_all),
     "show the frames that pyinstrument hides"},
    {"leaks", 0, NULL, pc_parse_flag, QUESTION(leaks),
     "show what was never freed, instead of the peak"},
    {0},
};

/* A window or a choice of ranks is a profile of its own, and needs all that the views show. */
static bool prepare(pc_report_request *request, pc_error *err) {
    (void)err;
    request->needs.keep |= PC_KEEP_SPREAD | PC_KEEP_SELF_VALUES;
    return true;
}

static bool reply_with(pc_replier *replier, bool opens_cache, const pc_render_context *outer,
                       const pc_report_call *call, pc_error *err) {
    const pc_report_request *request = call->request;
    const pc_page_question *question = request->settings;
    pc_analysis_cache *cache = call->data->cache;
    pc_reply reply = {call->data,
                      &request->waits,
                      question,
                      pc_analysis_cache_profile(cache, question->split, err),
                      {PC_AS_JSON, request->view.metric, PC_MIN(request->view.limit, MOST_ROWS)}};
    reply.context =
        (pc_render_context){reply.profile, &reply.view, outer->out, {outer->out}, outer->window};
    if (opens_cache)
        pc_analysis_cache_open(cache);
    bool ok = reply.profile && replier(&reply, err);
    if (opens_cache)
        pc_analysis_cache_close(cache);
    pc_render_context_free(&reply.context);
    pc_sparse_array_free(&reply.frames);
    pc_sparse_array_free(&reply.self);
    pc_scan_free(&reply.scan);
    return ok;
}

/* No cache lasts for such a profile. */
static bool render_with(pc_replier *replier, bool opens_cache, const pc_render_context *outer,
                        const pc_report_call *call, pc_error *err) {
    if (call->data->cache)
        return reply_with(replier, opens_cache, outer, call, err);
    if (call->data->base)
        return pc_fail(err, PC_ERR_USAGE,
                       "the page compares only whole runs, without a window or a filter");
    pc_report_data data = *call->data;
    data.cache = pc_analysis_cache_create(data.profile);
    if (!data.cache)
        return pc_fail_nomem(err);
    bool ok = reply_with(replier, opens_cache, outer,
                         &(pc_report_call){call->request, &data, call->answer}, err);
    pc_analysis_cache_destroy(data.cache);
    return ok;
}

/* Defines pc_page_ID_report. What follows `opens_cache` is its pc_report_needs. */
#define ROW(id, topic, replier, opens_cache, ...)                                                  \
    static bool render_##id(pc_render_context *context, const pc_report_call *call,                \
                            pc_error *err) {                                                       \
        return render_with(replier, opens_cache, context, call, err);                              \
    }                                                                                              \
    const pc_report pc_page_##id##_report = {.name = (topic),                                      \
                                             .forms = PC_FORM_JSON,                                \
                                             .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT |           \
                                                      PC_TAKES_WAITS | PC_TAKES_WINDOW |           \
                                                      PC_MAY_TAKE_BASE,                            \
                                             .options = options,                                   \
                                             .settings_size = sizeof(pc_page_question),            \
                                             .needs = {__VA_ARGS__},                               \
                                             .prepare = prepare,                                   \
                                             .render = render_##id}

ROW(summary, "summary", pc_reply_summary, false, .intervals = true);
ROW(balance, "balance", pc_reply_balance, false, .intervals = true);
ROW(heat, "heat", pc_reply_heat, false, 0);
ROW(rank_details, "rank-details", pc_reply_rank_details, false, 0);
ROW(timeline, "timeline", pc_reply_timeline, false, .intervals = true);
ROW(tree, "tree", pc_reply_tree, true, 0);
ROW(search, "search", pc_reply_search, true, 0);
ROW(outline, "outline", reply_outline, false, 0);
ROW(functions, "functions", pc_reply_functions, true, 0);
ROW(function, "function", pc_reply_function, true, 0);
ROW(diff, "diff", pc_reply_diff, false, 0);
ROW(memory_plot, "memory-plot", reply_memory_plot, false, .whole_series = true);
ROW(memory_stats, "memory-stats", reply_memory_stats, false, 0);
ROW(memory_table, "memory-table", reply_memory_table, false, 0);
