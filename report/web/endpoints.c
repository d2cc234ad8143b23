/* The page's rows in the registry. Where a report of the command line gives what the page wants,
 * the answer is that report's own JSON. */
#include "report/web/endpoints.h"

#include "report/memory/memory.h"
#include "report/registry.h"
#include "report/tree.h"
#include "report/web/reply.h"

#include <math.h>

enum { OUTLINE_ROWS = 5000, MEMORY_ROWS = 500, MEMORY_LINES = 12, MOST_ROWS = 1000000 };

/* Makes `*one`, which owns nothing, stand for the question's rank, as far as its series go. */
static bool narrow(const pc_reply *reply, pc_profile *one, pc_range *range, pc_error *err) {
    const char *rank = reply->question->rank;
    *one = *reply->profile;
    if (!rank)
        return true;
    char *end;
    unsigned long number = strtoul(rank, &end, 10);
    for (size_t i = 0; pc_is_digit(*rank) && !*end && i < one->rows.len; i++) {
        if (one->rows.items[i].number != number)
            continue;
        one->rows.items += i;
        one->rows.len = 1;
        *range = (pc_range){(uint32_t)number, (uint32_t)number};
        one->ranks = (pc_rankset){range, 1};
        return true;
    }
    return pc_fail(err, PC_ERR_USAGE, "there is no rank '%s'", rank);
}

static bool reply_outline(pc_reply *reply, pc_error *err) {
    const pc_page_question *question = reply->question;
    pc_tree_options options = {.show_all = question->show_all,
                               .timeline = question->rank,
                               .is_of_first_rank = question->rank};
    pc_profile one;
    pc_range range;
    reply->view.limit = pc_reply_limit(reply, OUTLINE_ROWS);
    return narrow(reply, &one, &range, err) &&
           pc_report_tree(&one, &reply->view, &options, reply->out, err);
}

static bool reply_memory_plot(pc_reply *reply, pc_error *err) {
    const pc_page_question *question = reply->question;
    pc_timeline_options options = {
        .series = question->series, .x0 = NAN, .x1 = NAN, .is_drawn = true};
    pc_profile one;
    pc_range range;
    reply->view.limit = 1;
    if (question->x0 && !pc_parse_number(question->x0, &options.x0, err))
        return false;
    if (question->x1 && !pc_parse_number(question->x1, &options.x1, err))
        return false;
    return narrow(reply, &one, &range, err) &&
           pc_report_memory_timeline(&one, &reply->view, &options, reply->out, err);
}

static bool reply_memory_stats(pc_reply *reply, pc_error *err) {
    reply->view.limit = pc_reply_limit(reply, MEMORY_LINES);
    return pc_report_memory_stats(reply->profile, &reply->view,
                                  &(pc_memory_options){reply->question->leaks}, reply->out, err);
}

static bool reply_memory_table(pc_reply *reply, pc_error *err) {
    reply->view.limit = pc_reply_limit(reply, MEMORY_ROWS);
    return pc_report_memory_table(reply->profile, &reply->view,
                                  &(pc_memory_options){reply->question->leaks}, reply->out, err);
}

#define QUESTION(field) offsetof(pc_page_question, field)

static const pc_option options[] = {
    {"id", 0, "ID", pc_parse_text, QUESTION(id),
     "the node to zoom into, or a function, as an earlier answer named it"},
    {"search", 0, "TEXT", pc_parse_text, QUESTION(search),
     "a part of a name or a file, in any case"},
    {"rank", 0, "N", pc_parse_text, QUESTION(rank), "of this rank alone"},
    {"series", 0, "resident|heap", pc_parse_text, QUESTION(series), "the memory to plot"},
    {"x0", 0, "SAMPLE", pc_parse_text, QUESTION(x0), "where the plot's window starts"},
    {"x1", 0, "SAMPLE", pc_parse_text, QUESTION(x1), "where it ends"},
    {"inverted", 0, NULL, pc_parse_flag, QUESTION(inverted),
     "join stacks from their innermost frames"},
    {"split", 0, NULL, pc_parse_flag, QUESTION(split), "keep the threads of --split-threads apart"},
    {"show-all", 0, NULL, pc_parse_flag, QUESTION(show_all),
     "show the frames that pyinstrument hides"},
    {"leaks", 0, NULL, pc_parse_flag, QUESTION(leaks),
     "what was left at the end, not the high watermark"},
    {0},
};

static bool prepare(pc_report_request *request, pc_error *err) {
    (void)err;
    const pc_page_question *question = request->settings;
    request->needs.detail |= question->split;
    return true;
}

static bool render_with(pc_replier *replier, bool opens_cache, const pc_report_request *request,
                        const pc_report_data *data, pc_buffer *out, pc_error *err) {
    pc_page_question question = *(const pc_page_question *)request->settings;
    question.metric = request->view.metric;
    question.limit = PC_MIN(request->view.limit, MOST_ROWS);
    question.waits = &request->waits;
    question.base = data->base_cache;
    question.formats = data->formats;
    pc_analysis_cache *cache = data->cache;
    pc_reply reply = {cache, &question, pc_analysis_cache_profile(cache, question.split, err), out,
                      .view = {PC_AS_JSON, question.metric}};
    if (opens_cache)
        pc_analysis_cache_open(cache);
    bool ok = reply.profile && replier(&reply, err);
    if (opens_cache)
        pc_analysis_cache_close(cache);
    pc_render_context_free(&reply.context);
    pc_sparse_array_free(&reply.frames);
    return ok;
}

/* Defines pc_page_ID_report. What follows `opens_cache` is its pc_report_needs. */
#define ROW(id, topic, replier, opens_cache, ...)                                                  \
    static bool render_##id(const pc_report_request *request, const pc_report_data *data,          \
                            pc_report_answer *answer, pc_error *err) {                             \
        return render_with(replier, opens_cache, request, data, answer->out, err);                 \
    }                                                                                              \
    const pc_report pc_page_##id##_report = {.name = (topic),                                      \
                                             .forms = PC_FORM_JSON,                                \
                                             .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT |           \
                                                      PC_TAKES_WAITS | PC_MAY_TAKE_BASE,           \
                                             .options = options,                                   \
                                             .settings_size = sizeof(pc_page_question),            \
                                             .needs = {__VA_ARGS__},                               \
                                             .prepare = prepare,                                   \
                                             .render = render_##id}

ROW(summary, "summary", pc_reply_summary, false, .detail = true);
ROW(balance, "balance", pc_reply_balance, false, .each_rank = true);
ROW(heat, "heat", pc_reply_heat, false, .each_rank = true);
ROW(tree, "tree", pc_reply_tree, true, 0);
ROW(search, "search", pc_reply_search, true, 0);
ROW(outline, "outline", reply_outline, false, .detail = true);
ROW(functions, "functions", pc_reply_functions, true, 0);
ROW(function, "function", pc_reply_function, true, .each_rank = true);
ROW(diff, "diff", pc_reply_diff, false, 0);
ROW(memory_plot, "memory-plot", reply_memory_plot, false, .detail = true, .whole_series = true);
ROW(memory_stats, "memory-stats", reply_memory_stats, false, 0);
ROW(memory_table, "memory-table", reply_memory_table, false, 0);

bool pc_page_answer(pc_analysis_cache *cache, const pc_page_question *question, pc_buffer *out,
                    pc_error *err) {
    const pc_report *report = pc_report_named(pc_bytes_of(question->topic), true);
    if (!report)
        return pc_fail(err, PC_ERR_USAGE, "there is no topic '%s'", question->topic);
    pc_page_question settings = *question;
    pc_report_request request = {
        report, &settings, {PC_AS_JSON, question->metric, question->limit}};
    if (question->waits)
        request.waits = *question->waits;
    const pc_report_data data = {.cache = cache, .formats = question->formats};
    return report->render(&request, &data, &(pc_report_answer){out}, err);
}
