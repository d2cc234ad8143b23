#include "proto/common/event_stack.h"

/* When a call ends, those above it get new paths. To bound that work, a call is ended early once
 * this many outlast it. It would never have been the innermost again, so no self time changes. */
enum { OUTLASTING_MAX = 32 };

/* There is room for it. */
static bool push(pc_event_stack *stack, uint32_t frame, pc_value end) {
    const pc_open_call *caller = pc_event_stack_top(stack);
    pc_open_call call = {end, caller ? PC_MIN(caller->first_end, end) : end, frame};
    call.path = stack->handlers->child(stack->reader, caller ? caller->path : stack->root, frame);
    if (call.path == PC_NONE)
        return false;
    stack->open.items[stack->open.len++] = call;
    return true;
}

/* Removes the calls that end at `limit` or before. */
static bool remove_ended(pc_event_stack *stack, pc_value limit) {
    size_t len = stack->open.len;
    while (stack->open.len && pc_event_stack_top(stack)->first_end <= limit)
        stack->open.len--;
    bool ok = true;
    for (size_t i = stack->open.len; ok && i < len; i++) {
        const pc_open_call *call = &stack->open.items[i];
        if (call->end > limit)
            ok = push(stack, call->frame, call->end);
        else if (stack->handlers->add_call)
            ok = stack->handlers->add_call(stack->reader, call);
    }
    return ok;
}

bool pc_event_stack_advance(pc_event_stack *stack, pc_value at) {
    for (const pc_open_call *top; (top = pc_event_stack_top(stack));) {
        pc_value until = PC_MIN(top->first_end, at);
        if (until > stack->now && !stack->handlers->add_time(stack->reader, top, stack->now, until))
            return false;
        stack->now = until;
        if (top->first_end > at)
            break;
        if (!remove_ended(stack, until))
            return false;
    }
    stack->now = at;
    return true;
}

bool pc_event_stack_begin(pc_event_stack *stack, pc_value at, uint32_t frame, pc_value end) {
    if (!pc_event_stack_advance(stack, at))
        return false;
    size_t len = stack->open.len;
    bool outlasts_many =
        len > OUTLASTING_MAX && stack->open.items[len - OUTLASTING_MAX - 1].first_end < end;
    if (outlasts_many && !remove_ended(stack, end - 1))
        return false;
    if (!PC_RESERVE(stack->open, len + 1))
        return pc_fail_nomem(stack->err);
    return push(stack, frame, end);
}

bool pc_event_stack_end(pc_event_stack *stack, pc_value at) {
    pc_open_call *top = &stack->open.items[stack->open.len - 1];
    top->end = PC_MIN(top->end, at);
    top->first_end = PC_MIN(top->first_end, at);
    return pc_event_stack_advance(stack, at);
}
