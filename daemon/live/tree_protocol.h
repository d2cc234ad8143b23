/* What the processes of a watching topology tell each other, along the topology's tree.
 *
 * There are no lock-step rounds. Orders go down and reports go up whenever they change and the link
 * is free, so a newer one simply takes the place of one that has not left yet. */
#pragma once

#include "daemon/live/file_poller.h"
#include "mpi/channel.h"
#include "mpi/topology.h"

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
} pc_orders;

/* An answer to the order for a detailed sum. */
typedef struct {
    uint64_t order;
    pc_buffer body; /* native; empty if it failed, or has been passed on */
} pc_detail;

typedef struct {
    pc_channel *link;
    pc_orders sent;
    bool needs_known, needs_plan;
    double heard; /* on pc_clock_now */
    bool is_silent, has_ended;
    uint64_t sequence; /* the last that its subtree confirmed */
    pc_rankset processes, dumps;
    pc_stale_list stale;
    pc_poll_errors trouble; /* of its subtree */
    pc_buffer subtotal;     /* a native body that has not been added yet */
    pc_detail detail;
} pc_tree_protocol_child;

typedef struct {
    const pc_topology *topology;
    double beat;  /* seconds between signs of life */
    double limit; /* of silence, or of work on one round, before a process is stale */

    /* From above. The buffers are those of daemon/live/poll_cycle.h. */
    pc_orders orders;
    pc_buffer known, plan;
    bool has_new_known, has_new_plan;

    /* From below. */
    pc_tree_protocol_child children[PC_CHILDREN_MAX];
    pc_buffer listings;
    bool wants_stop;

    /* To go up. */
    pc_channel *parent;
    uint64_t sequence;
    pc_rankset dumps;
    pc_poll_errors trouble; /* its own */
    pc_buffer subtotal;
    pc_detail detail;
    double busy_since; /* on pc_clock_now; 0 while idle */
    double allowance;  /* seconds that the work at hand may take beyond the limit */
    bool has_news, has_ended;
    double reported;
} pc_tree_protocol;

bool pc_tree_protocol_open(pc_tree_protocol *relay, const pc_topology *topology, double interval,
                           pc_error *err);
/* Only once it has ended, or before anything was sent. */
void pc_tree_protocol_close(pc_tree_protocol *relay);

/* These take the buffer over, and pass it on to the children. */
void pc_tree_protocol_set_known(pc_tree_protocol *relay, pc_buffer *known);
void pc_tree_protocol_set_plan(pc_tree_protocol *relay, pc_buffer *plan);
void pc_tree_protocol_begin_generation(pc_tree_protocol *relay, uint64_t generation);

/* Receives and sends what it can. Returns the seconds until it should be called again. */
double pc_tree_protocol_poll(pc_tree_protocol *relay);
/* The last sequence that all children have confirmed, but for silent ones. */
uint64_t pc_tree_protocol_confirmed(const pc_tree_protocol *relay);
/* Whether this process and all below it have obeyed the order to end. */
bool pc_tree_protocol_has_ended(const pc_tree_protocol *relay);

/* That of this process and all below it. */
pc_poll_errors pc_tree_protocol_errors(const pc_tree_protocol *relay);
/* Adds the stale parts of this process's subtree. */
void pc_tree_protocol_list_stale(const pc_tree_protocol *relay, pc_stale_list *list);
void pc_stale_list_free(pc_stale_list *list);
/* The earliest time in the list, or NaN. */
double pc_stale_since(const pc_stale_list *list);
