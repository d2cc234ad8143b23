/* Holds the state of one answer to the page, and the steps that the answers share. */
#pragma once

#include "report/render/fields.h"
#include "report/web/page.h"

typedef struct {
    const pc_report_data *data;
    const pc_wait_rules *waits;
    const pc_page_question *question;
    const pc_profile *profile;
    pc_render_options view;
    pc_render_context context;
    pc_profile one_rank; /* a view of one rank of `profile`, which owns nothing */
    pc_range range;      /* that rank */

    /* Set by pc_reply_begin. */
    pc_population population;
    pc_sparse_array frames; /* uint32_t by frame: its place in the answer's list of frames */

    pc_scan scan;
    pc_sparse_array self; /* see pc_reply_load_rank */
} pc_reply;

typedef bool pc_replier(pc_reply *reply, pc_error *err);

pc_replier pc_reply_summary, pc_reply_tree, pc_reply_search, pc_reply_functions, pc_reply_function,
    pc_reply_diff, pc_reply_balance, pc_reply_heat, pc_reply_rank_details, pc_reply_timeline;

/* Opens the object, with its unit, total and number of ranks. */
bool pc_reply_begin(pc_reply *reply, const pc_profile *profile, uint32_t metric, pc_error *err);

/* The same for a context that is already set. */
bool pc_reply_put_head(pc_reply *reply, pc_error *err);
/* From now on, a function counts as waiting too if most of its self value is beneath such a one. */
bool pc_reply_mark_callees_of_waits(pc_reply *reply, const pc_call_graph *graph, pc_error *err);
/* The object "spread" of a function or a node, if it is known. Says whether it is. */
bool pc_reply_put_spread(pc_reply *reply, pc_spread_kind kind, uint32_t id);
/* A function's row, with its spread. */
void pc_reply_put_function(pc_reply *reply, pc_function function);
/* The same for a frame, which has zeros if it is not in `graph`. */
void pc_reply_put_frame_of(pc_reply *reply, const pc_call_graph *graph, uint32_t frame);

static inline uint32_t pc_reply_limit(const pc_reply *reply, uint32_t usual) {
    return reply->view.limit ? reply->view.limit : usual;
}

/* The pc_frame_key that the question's id stands for; 0 if it has none. */
static inline uint64_t pc_reply_asked_key(const pc_reply *reply) {
    return reply->question->id ? strtoull(reply->question->id, NULL, 16) : 0;
}

/* Sets `one_rank` to the rank that the question names. */
bool pc_reply_find_rank(pc_reply *reply, pc_error *err);
/* Sets `self` to the rank's self values (pc_value by frame) in the answer's metric. */
bool pc_reply_load_rank(pc_reply *reply, const pc_rank *row, pc_error *err);
/* A frame's place in `frames`, to which it is added. */
uint32_t pc_reply_mention(pc_reply *reply, uint32_t frame);
/* Whether the question's search, if there is one, finds a frame. */
bool pc_reply_finds(pc_reply *reply, uint32_t frame);
