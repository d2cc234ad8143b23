/* The table of topics, and those that a report of the command line answers. */
#include "report/memory/memory.h"
#include "report/tree.h"
#include "report/web/json_helpers.h"

#include <math.h>

enum { OUTLINE_ROWS = 5000, MEMORY_ROWS = 500, MEMORY_LINES = 12 };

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

static bool parse_sample(const char *text, double *sample, pc_error *err) {
    char *end = NULL;
    *sample = text ? strtod(text, &end) : NAN;
    return !text || (end != text && !*end) ||
           pc_fail(err, PC_ERR_USAGE, "'%s' is not a number", text);
}

static bool reply_memory_plot(pc_reply *reply, pc_error *err) {
    const pc_page_question *question = reply->question;
    pc_timeline_options options = {.series = question->series};
    pc_profile one;
    pc_range range;
    reply->view.limit = 1;
    return parse_sample(question->x0, &options.x0, err) &&
           parse_sample(question->x1, &options.x1, err) && narrow(reply, &one, &range, err) &&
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

enum { OPENS_ATLAS = 1 << 0, COMPARES_RANKS = 1 << 1, SHOWS_SERIES = 1 << 2 };

typedef struct {
    const char *name;
    pc_replier *reply;
    unsigned flags;
} topic;

static const topic topics[] = {
    {"summary", pc_reply_summary, SHOWS_SERIES},
    {"balance", pc_reply_balance, COMPARES_RANKS},
    {"heat", pc_reply_heat, COMPARES_RANKS},
    {"tree", pc_reply_tree, OPENS_ATLAS},
    {"search", pc_reply_search, OPENS_ATLAS},
    {"outline", reply_outline, SHOWS_SERIES},
    {"functions", pc_reply_functions, OPENS_ATLAS},
    {"function", pc_reply_function, OPENS_ATLAS | COMPARES_RANKS},
    {"diff", pc_reply_diff},
    {"memory-plot", reply_memory_plot, SHOWS_SERIES},
    {"memory-stats", reply_memory_stats},
    {"memory-table", reply_memory_table},
};

static const topic *topic_called(pc_bytes name) {
    for (size_t i = 0; i < PC_COUNT(topics); i++)
        if (pc_bytes_is(name, topics[i].name))
            return &topics[i];
    return NULL;
}

bool pc_page_has_topic(pc_bytes name) {
    return topic_called(name);
}

bool pc_page_compares_ranks(pc_bytes name) {
    const topic *found = topic_called(name);
    return found && found->flags & COMPARES_RANKS;
}

bool pc_page_shows_series(pc_bytes name) {
    const topic *found = topic_called(name);
    return found && found->flags & SHOWS_SERIES;
}

bool pc_page_answer(pc_analysis_cache *cache, const pc_page_question *question, pc_buffer *out,
                    pc_error *err) {
    const topic *found = topic_called(pc_bytes_of(question->topic));
    if (!found)
        return pc_fail(err, PC_ERR_USAGE, "there is no topic '%s'", question->topic);
    pc_reply reply = {cache, question, pc_analysis_cache_profile(cache, question->split, err), out,
                      .view = {PC_AS_JSON, question->metric}};
    if (found->flags & OPENS_ATLAS)
        pc_analysis_cache_open(cache);
    bool ok = reply.profile && found->reply(&reply, err);
    if (found->flags & OPENS_ATLAS)
        pc_analysis_cache_close(cache);
    pc_render_context_free(&reply.context);
    pc_sparse_array_free(&reply.frames);
    pc_scratch_free(&reply.scratch, out);
    return ok;
}
