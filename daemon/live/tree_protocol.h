/* Carries commands down a watching topology's tree and reports up, and finds the stale processes.
 *
 * The processes do not move in lock step. A message is sent when its content changes and the
 * channel is free, so a newer one simply takes the place of one that has not left yet. */
#pragma once

#include "daemon/live/file_poller.h"
#include "mpi/channel.h"
#include "mpi/topology.h"

/* Returns seconds, above 0, as pc_clock_now does. Tests pass a clock that they set. */
typedef double pc_clock(void);

/* A subtree whose figures are old. */
typedef struct {
    pc_rankset processes; /* MPI ranks */
    pc_rankset dumps;     /* the profiled ranks that they read */
    double since;         /* Unix time */
    bool is_silent;       /* and not merely busy */
} pc_stale;

typedef PC_VECTOR(pc_stale) pc_stale_list;

typedef struct {
    uint64_t generation; /* a new one makes all forget what they have read */
    uint64_t sequence;   /* a new one asks all to look now, and to confirm it */
    uint64_t detail;     /* a new one asks for one sum that also has the flags in `keep` */
    unsigned keep;
    bool ends;
} pc_watch_command;

/* An answer to the request for a detailed sum. */
typedef struct {
    uint64_t request;
    pc_buffer body; /* a .pcprof body; empty if it failed, or has been passed on */
} pc_detail_reply;

typedef struct {
    pc_channel channel;
    pc_watch_command sent;
    bool needs_directories, needs_plan;
    double last_heard; /* on the clock */
    bool is_silent, has_ended;
    uint64_t sequence; /* the last that its subtree confirmed */
    pc_rankset processes, dumps;
    pc_stale_list stale;
    pc_poll_errors errors; /* of its subtree */
    bool has_rewrites;     /* the same */
    pc_buffer subtotal;    /* a .pcprof body that has not been added yet */
    pc_detail_reply detail;
} pc_tree_protocol_child;

typedef struct {
    const pc_topology *topology;
    pc_clock *clock;
    double heartbeat;   /* the longest time between two reports, in seconds */
    double stale_after; /* seconds of silence, or of work on one cycle */

    /* From above. The buffers are those of daemon/live/poll_cycle.h. */
    pc_watch_command command;
    pc_buffer root_directories, plan;
    bool has_new_directories, has_new_plan;

    /* From below. */
    pc_tree_protocol_child children[PC_CHILDREN_MAX];
    pc_buffer listings;
    bool wants_stop;

    /* To go up. */
    pc_channel parent;
    uint64_t sequence;
    pc_rankset dumps;
    pc_poll_errors errors; /* its own */
    bool has_rewrites;     /* one of its plain dumps has been rewritten, and so has intervals */
    pc_buffer subtotal;
    pc_detail_reply detail;
    double busy_since; /* on the clock; 0 while idle */
    double extra_time; /* seconds that the work at hand may take beyond that */
    bool has_news, has_ended;
    double last_reported;
} pc_tree_protocol;

bool pc_tree_protocol_open(pc_tree_protocol *protocol, const pc_topology *topology, double interval,
                           pc_clock *clock, pc_error *err);
/* Only once it has ended, or before anything was sent. */
void pc_tree_protocol_close(pc_tree_protocol *protocol);

/* These take the buffer over, and pass it on to the children. */
void pc_tree_protocol_set_directories(pc_tree_protocol *protocol, pc_buffer *root_directories);
void pc_tree_protocol_set_plan(pc_tree_protocol *protocol, pc_buffer *plan);
void pc_tree_protocol_begin_generation(pc_tree_protocol *protocol, uint64_t generation);

/* Receives and sends what it can. Returns the seconds until it should be called again. */
double pc_tree_protocol_poll(pc_tree_protocol *protocol);
/* The last sequence that all children have confirmed, but for silent ones. */
uint64_t pc_tree_protocol_confirmed(const pc_tree_protocol *protocol);
/* Whether this process and all below it have obeyed the command to end. */
bool pc_tree_protocol_has_ended(const pc_tree_protocol *protocol);

/* The errors of this process and all below it. */
pc_poll_errors pc_tree_protocol_errors(const pc_tree_protocol *protocol);
/* Whether this process or one below it has `has_rewrites`. */
bool pc_tree_protocol_has_rewrites(const pc_tree_protocol *protocol);
/* Whether a process below this one has stopped reporting. */
bool pc_tree_protocol_has_silent(const pc_tree_protocol *protocol);
/* Adds the stale parts of this process's subtree. */
void pc_tree_protocol_list_stale(const pc_tree_protocol *protocol, pc_stale_list *list);
void pc_stale_list_free(pc_stale_list *list);
/* The earliest time in the list, or NaN. */
double pc_stale_since(const pc_stale_list *list);
