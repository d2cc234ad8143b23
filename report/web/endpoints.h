/* The answers that the page in web/ asks for, as JSON. The daemon gives them on request, and
 * an offline file has a choice of them inside. docs/api.md describes them. */
#pragma once

#include "analysis/cache.h"
#include "analysis/imbalance/wait_rules.h"

/* But for `topic`, zero is the default of everything. */
typedef struct {
    const char *topic;
    const char *metric;
    const char *id;     /* of the node to zoom into, or of a function */
    const char *search; /* a part of a name or a file, in any case */
    const char *rank;
    const char *series, *x0, *x1;
    uint32_t limit;
    bool inverted, split, show_all, leaks;
    const pc_wait_rules *waits;
    pc_analysis_cache *base; /* to compare with */
    const char *formats;     /* for the summary: what can be downloaded */
} pc_page_question;

/* Renders the row of the registry that the topic names, for an offline file. */
bool pc_page_answer(pc_analysis_cache *cache, const pc_page_question *question, pc_buffer *out,
                    pc_error *err);

/* The page itself. Any data goes between the two parts. */
void pc_page_begin(pc_buffer *out, bool is_offline);
void pc_page_end(pc_buffer *out);
/* Its content security policy, which it also carries within, and what a served page adds to it. */
void pc_page_add_policy(pc_buffer *out);
#define PC_PAGE_MAY_ASK "; connect-src 'self'"
