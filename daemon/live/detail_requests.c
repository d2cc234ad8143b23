#include "daemon/live/detail_requests.h"

/* Those who want the same as the first share one sum. */
static void start_next(pc_details *details, pc_watch *watch) {
    if (!details->first || details->first->is_started)
        return;
    for (pc_detail_request *request = details->first; request; request = request->next)
        request->is_started = request->keep == details->first->keep;
    pc_watch_request_detail(watch, details->first->keep);
}

void pc_details_ask(pc_details *details, pc_watch *watch, pc_detail_request *request) {
    pc_detail_request **end = &details->first;
    while (*end)
        end = &(*end)->next;
    request->is_started = false;
    request->next = NULL;
    *end = request;
    start_next(details, watch);
}

void pc_details_advance(pc_details *details, pc_watch *watch, bool gives_up) {
    pc_snapshot *detail = NULL;
    bool is_made = pc_watch_take_detail(watch, &detail);
    for (pc_detail_request **link = &details->first; *link;) {
        pc_detail_request *request = *link;
        bool is_answered = is_made && request->is_started;
        if (is_answered || gives_up) {
            *link = request->next;
            request->done(request, is_answered ? detail : NULL);
        } else {
            link = &request->next;
        }
    }
    pc_snapshot_release(detail);
    start_next(details, watch);
}
