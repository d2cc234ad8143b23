/* Keeps and drops stacks by the frames in them, as pprof does. A frame matches by its function or
 * its file. Focus and ignore see the whole stack, and a stack that hiding leaves empty is dropped.
 */
#pragma once

#include "merge/measurements.h"
#include "merge/time_series.h"

/* Regular expressions, each NULL if not given. */
typedef struct {
    const char *focus, *ignore, *hide;
} pc_filter_rules;

static inline bool pc_filter_is_active(const pc_filter_rules *rules) {
    return rules->focus || rules->ignore || rules->hide;
}

/* Serves one thread. */
typedef struct pc_filter pc_filter;

/* Returns a filter that the caller owns, or NULL with `err` set. */
pc_filter *pc_filter_create(const pc_filter_rules *rules, pc_error *err);
/* `filter` may be NULL. */
void pc_filter_destroy(pc_filter *filter);
/* Adds what passes of `values` to the empty `passed`. Both use `dictionary`, which is the same at
 * every call of one filter and may have grown. The result does not depend on the order of its ids.
 */
bool pc_filter_apply(pc_filter *filter, pc_dictionary *dictionary, const pc_values *values,
                     pc_values *passed, pc_error *err);
/* The same for one rank's series, in place. A timeline loses the samples that do not pass; the
 * points of other series measure the whole process, and only lose their stack. */
bool pc_filter_series(pc_filter *filter, pc_dictionary *dictionary, pc_series_list *list,
                      pc_error *err);
