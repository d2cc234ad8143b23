#include "daemon/runs/stuck.h"

#include "base/text.h"
#include "report/where/verdict.h"

enum { RANGES_KEPT = 11 }; /* so many always fit */

static bool describe(pc_stuck *stuck, const pc_where *where, const pc_profile *profile,
                     pc_error *err) {
    *stuck = (pc_stuck){true, where->seconds, where->groups.seen + where->groups.overdue_after};
    pc_labels labels;
    pc_buffer text = {0};
    pc_rankset first = pc_rankset_head(&where->suspects, RANGES_KEPT);
    pc_rankset_format(&first, &text);
    pc_label_set(stuck->suspects, sizeof stuck->suspects, pc_buffer_bytes(&text));
    text.len = 0;
    bool ok = pc_labels_init(&labels, &profile->dictionary, err);
    if (ok)
        pc_where_add_verdict(&text, where, &labels);
    pc_label_set(stuck->verdict, sizeof stuck->verdict, pc_buffer_bytes(&text));
    ok = ok && pc_buffer_finish(&text, err);
    pc_labels_free(&labels);
    pc_buffer_free(&text);
    return ok;
}

bool pc_stuck_find(pc_stuck *stuck, const pc_profile *profile, pc_error *err) {
    pc_where where;
    bool ok = pc_where_find(&where, profile, NULL, 0, err);
    if (ok && where.state == PC_JOB_STUCK)
        ok = describe(stuck, &where, profile, err);
    pc_where_free(&where);
    return ok;
}
