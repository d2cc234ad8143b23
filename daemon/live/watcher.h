/* Keeps the sum of a running job's files up to date. Every process has a loop that starts its poll
 * cycles (daemon/live/poll_cycle.h) and carries their results along the tree
 * (daemon/live/tree_protocol.h). */
#pragma once

#include "daemon/live/poll_cycle.h"
#include "daemon/live/tree_protocol.h"
#include "daemon/runs/snapshot.h"
#include "daemon/work_queue.h"

/* Asks for a sum that has every rank's own values. Such a sum is too large to make at each change,
 * so one is made when a request needs it, one at a time. */
typedef struct pc_detail_request {
    unsigned keep; /* PC_KEEP_ flags */
    /* `detail` is borrowed. It is NULL after a failure, or if the request was cancelled. */
    void (*done)(struct pc_detail_request *request, pc_snapshot *detail);
    pc_error failure; /* why there is no sum, unless it was cancelled */
    /* The rest is private. */
    bool is_started;
    struct pc_detail_request *next;
} pc_detail_request;

typedef struct {
    pc_work work;
    pc_tree_protocol protocol;
    pc_snapshot *snapshot;              /* on rank 0: the newest sum, or NULL */
    pc_detail_request *detail_requests; /* on rank 0: the first that waits, or NULL */

    /* The rest is private. */
    pc_watcher watcher;
    pc_work_queue queue;
    uv_timer_t look_timer, poll_timer;
    double interval;
    void (*notify)(void *context);
    void *context;
    bool should_list, should_scan;
    bool looks_again;        /* once the look at hand is over */
    uint64_t first_sequence; /* of the generation */
    uint64_t listed;         /* the sequence when this process last listed */
    uint64_t confirmed;      /* by the children, when the last cycle began */
    pc_poll_cycle cycle;
    pc_buffer encoded;
    uint64_t detail_request; /* that the last cycle for a detailed sum answered */
    bool was_detail;
    pc_snapshot *made;
    pc_error outcome, logged;
} pc_watch;

/* Rank 0 sets the whole topology watching the inputs of `commit`'s options. `notify` is called
 * whenever something may have changed. The watch starts zeroed, and must not be moved. It begins
 * with the first pc_watch_look. */
bool pc_watch_start(pc_watch *watch, uv_loop_t *loop, const pc_commit *commit, double interval,
                    pc_clock *clock, void (*notify)(void *context), void *context, pc_error *err);
/* The others take part with this, until rank 0 ends it. */
void pc_watch_follow(pc_topology *topology, pc_unpacker *request);

/* Asks all to list and read now. Returns a sequence for pc_watch_has_looked. */
uint64_t pc_watch_look(pc_watch *watch);
/* Whether the sum has all that there was when the sequence was given, but for silent processes. */
bool pc_watch_has_looked(const pc_watch *watch, uint64_t sequence);
/* Makes all forget what they have read. Files that are still there are read again. */
uint64_t pc_watch_forget(pc_watch *watch);

void pc_watch_request_detail(pc_watch *watch, pc_detail_request *request);
void pc_watch_cancel_details(pc_watch *watch);
void pc_watch_end(pc_watch *watch);
bool pc_watch_has_ended(const pc_watch *watch);
/* Once it has ended, and its loop is finished. */
void pc_watch_free(pc_watch *watch);
