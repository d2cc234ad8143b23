/* Collects how one rank's values divide among its threads and worker processes, and over time. */
#pragma once

#include "merge/dictionary.h"
#include "merge/interval.h"

/* Stored in .pcprof files. */
enum {
    PC_UNIT_MAIN = 1 << 0,    /* the first thread of its process */
    PC_UNIT_WORKER = 1 << 1,  /* in a worker process of the rank */
    PC_UNIT_BLOCKED = 1 << 2, /* asleep in the kernel, or waiting for a lock, when it was seen */
    PC_UNIT_STOPPED = 1 << 3, /* by a signal */
    PC_UNIT_ALL_FLAGS = (1 << 4) - 1,
};

/* A thread or a worker process. Its two ids tell it from the others of its rank. */
typedef struct {
    int64_t process, thread; /* the system's ids; thread 0 stands for the whole process */
    uint32_t name;           /* a string, or PC_EMPTY */
    uint32_t flags;          /* PC_UNIT_ flags */
    /* Where it was when a dump that is not final was taken. */
    uint32_t stack;      /* a node with running lines, or PC_NONE; then the rest is not used */
    int64_t since, seen; /* when it got there, and when it was seen there, in Unix nanoseconds */
    int32_t peer, tag;   /* of the MPI call that it is in, or -1 */
} pc_unit;

typedef PC_VECTOR(pc_unit) pc_units;

typedef struct {
    int64_t interval; /* at the level of the axis, or PC_WHOLE_RUN */
    uint32_t unit;    /* an index into `units`, or PC_NONE for the whole rank */
    uint32_t metric;
    uint64_t node;
} pc_breakdown_key;

typedef struct {
    int64_t process, thread;
} pc_unit_key;

/* A zeroed one is empty. */
typedef struct {
    pc_units units;
    PC_KEYS(pc_unit_key) unit_keys; /* in the order of `units` */
    pc_time_axis axis;
    PC_KEYS(pc_breakdown_key) keys;
    PC_VECTOR(pc_value) values; /* self values, in the order of `keys` */
} pc_breakdown;

/* Leaves it empty. */
void pc_breakdown_free(pc_breakdown *breakdown);

/* The index of the unit, which is added if new; PC_NONE if memory ran out. */
uint32_t pc_breakdown_unit(pc_breakdown *breakdown, const pc_unit *unit);

/* The functions below are false if memory ran out. */

/* Makes the intervals at least as wide as those of `level`. */
bool pc_breakdown_coarsen(pc_breakdown *breakdown, unsigned level);
/* Adds to one cell, whose interval is of `level`. */
bool pc_breakdown_add_cell(pc_breakdown *breakdown, pc_breakdown_key key, unsigned level,
                           pc_value value);
/* Spreads `value` evenly over [from, to), in Unix nanoseconds. The key's interval is not used. */
bool pc_breakdown_add_span(pc_breakdown *breakdown, pc_breakdown_key key, pc_value value,
                           int64_t from, int64_t to);
/* Adds `more`, which has the same dictionary. `move_node`, if it is not NULL, gives each value its
 * node, or drops it with PC_NONE. */
bool pc_breakdown_add(pc_breakdown *breakdown, const pc_breakdown *more,
                      uint32_t (*move_node)(const void *context, uint32_t node),
                      const void *context);
