/* Queues the requests for a sum of the watched files that has every rank's own values. Such a sum
 * is too large to make at each change, so one is made when a request needs it, one at a time. */
#pragma once

#include "daemon/live/watcher.h"

typedef struct pc_detail_request {
    unsigned keep; /* PC_KEEP_ flags */
    /* `detail` is borrowed. It is NULL if it could be had only by waiting for a stale process. */
    void (*done)(struct pc_detail_request *request, pc_snapshot *detail);

    /* The rest is private. */
    bool is_started;
    struct pc_detail_request *next;
} pc_detail_request;

/* A zeroed list is empty. */
typedef struct {
    pc_detail_request *first;
} pc_details;

void pc_details_ask(pc_details *details, pc_watch *watch, pc_detail_request *request);
/* Call it whenever something may have changed. */
void pc_details_advance(pc_details *details, pc_watch *watch, bool gives_up);
