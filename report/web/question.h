/* What the page asks for: a topic and its parameters. */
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
