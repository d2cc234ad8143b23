#include "daemon/live/detail_requests.h"

/* Those who want the same as the first share one sum. */
static void order(pc_details *details, pc_watch *watch) {
    if (!details->first || details->first->is_ordered)
        return;
    for (pc_detail_request *wish = details->first; wish; wish = wish->next)
        wish->is_ordered = wish->keep == details->first->keep;
    pc_watch_order_detail(watch, details->first->keep);
}

void pc_details_ask(pc_details *details, pc_watch *watch, pc_detail_request *wish) {
    pc_detail_request **end = &details->first;
    while (*end)
        end = &(*end)->next;
    wish->is_ordered = false;
    wish->next = NULL;
    *end = wish;
    order(details, watch);
}

void pc_details_advance(pc_details *details, pc_watch *watch, bool gives_up) {
    pc_snapshot *detail = NULL;
    bool is_made = pc_watch_take_detail(watch, &detail);
    for (pc_detail_request **link = &details->first; *link;) {
        pc_detail_request *wish = *link;
        bool is_granted = is_made && wish->is_ordered;
        if (is_granted || gives_up) {
            *link = wish->next;
            wish->done(wish, is_granted ? detail : NULL);
        } else {
            link = &wish->next;
        }
    }
    pc_snapshot_release(detail);
    order(details, watch);
}
