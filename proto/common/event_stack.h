/* Turns one thread's begin and end events, in the order of time, into stacks.
 *
 * At any instant the stack is the calls that are open, in the order in which they began. So calls
 * need not nest: if one ends before those above it, they go on beneath its caller. Each instant
 * belongs to one stack, and no time is ever negative. */
#pragma once

#include "base/vector.h"
#include "merge/fixed_point.h"

/* The end of a call that lasts until pc_event_stack_end. */
#define PC_OPEN_ENDED ((pc_value)(~(pc_uvalue)0 >> 1))

typedef struct {
    pc_value end;
    pc_value first_end; /* of this call and those beneath it */
    uint32_t frame, path;
} pc_open_call;

/* The reader numbers the paths and takes their values. Its functions record their own errors, and
 * are then PC_NONE or false. */
typedef struct {
    uint32_t (*child)(void *reader, uint32_t parent, uint32_t frame);
    /* `call` was the innermost for this time, which is not empty. */
    bool (*add_time)(void *reader, const pc_open_call *call, pc_value from, pc_value to);
    /* `call` has ended. May be NULL. */
    bool (*add_call)(void *reader, const pc_open_call *call);
} pc_event_handlers;

/* The caller zeroes it, sets the first four fields, and frees `open.items`. Times have any unit. */
typedef struct {
    const pc_event_handlers *handlers;
    void *reader;
    pc_error *err; /* for when memory runs out here */
    uint32_t root; /* the path of the empty stack, whose time is idle and is not counted */

    pc_value now;
    PC_VECTOR(pc_open_call) open;
} pc_event_stack;

/* In these `at` is never earlier than in the call before. */

/* Begins a call that ends by itself at `end`. Of calls that begin together, the longest comes
 * first. */
bool pc_event_stack_begin(pc_event_stack *stack, pc_value at, uint32_t frame, pc_value end);
/* Ends the innermost call. There must be one. */
bool pc_event_stack_end(pc_event_stack *stack, pc_value at);
/* Lets the time up to `at` pass. */
bool pc_event_stack_advance(pc_event_stack *stack, pc_value at);

/* The innermost call, or NULL. */
static inline const pc_open_call *pc_event_stack_top(const pc_event_stack *stack) {
    return stack->open.len ? &stack->open.items[stack->open.len - 1] : NULL;
}
