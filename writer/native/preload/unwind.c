/* This is the unwinder behind glibc's backtrace, but a private copy, linked statically. The shared
 * one takes a lock once a JIT has registered code with it, and libunwind, which takes the loader's
 * lock, replaces it in programs that link that. */
#include "writer/native/preload/unwind.h"

#include "writer/native/counters.h"
#include "writer/native/interpose.h"
#include "writer/native/preload/unwind_guards.h"

#include <setjmp.h>
#include <unwind.h>

typedef struct {
    pc_stack *stack;
    bool is_in_handler;
    const uint8_t *table; /* of the frame that comes next; or NULL */
    const char *cut;
    uint32_t fresh;      /* how many frames have been found */
    uint32_t candidates; /* how many of the last walk's outer frames may still be there */
    uint32_t kept;       /* how many of them are */
    jmp_buf escape;
} walk;

static PC_THREAD_LOCAL walk *current;

void pc_stack_prepare(void) {
    static pc_stack first; /* the unwinder sets itself up on first use */
    pc_unwind_guards_prepare();
    pc_stack_walk(&first, false);
}

const void *__real__Unwind_Find_FDE(const char *address, void *bases);
const void *__wrap__Unwind_Find_FDE(const char *address, void *bases);

/* Where there is no table, the unwinder reads the code. Assembly whose tables are wrong gives it
 * any number for an address, and the read would kill the program. */
const void *__wrap__Unwind_Find_FDE(const char *address, void *bases) {
    const void *table = __real__Unwind_Find_FDE(address, bases);
    if (!table && !(pc_is_readable(address) && pc_is_readable(address + 8)))
        _longjmp(current->escape, 1);
    current->table = table;
    return table;
}

/* On x86-64 it is the first word that is tried. */
static const uintptr_t *find_slot(const pc_stack_frame *callee, const pc_stack_frame *caller) {
    enum { WORDS_MAX = 4096 };
    for (int i = 1; i <= WORDS_MAX && caller->bottom - i >= callee->bottom; i++)
        if (caller->bottom[-i] == caller->address + 1)
            return caller->bottom - i;
    return NULL;
}

/* Whether the last walk saw this frame, and its callers' return addresses are still in place. */
static bool joins_last_walk(walk *state, const pc_stack_frame *frame) {
    const pc_stack_frame *last = state->stack->frames;
    while (state->candidates && last[state->candidates - 1].bottom < frame->bottom)
        state->candidates--;
    if (!state->candidates || state->candidates + state->fresh > PC_STACK_DEPTH)
        return false;
    uint32_t callers = state->candidates - 1;
    if (last[callers].bottom != frame->bottom || last[callers].address != frame->address)
        return false;
    for (uint32_t i = callers; i-- > 0;) {
        if (!last[i].slot || *last[i].slot != last[i].address + 1) {
            state->candidates = i;
            return false;
        }
    }
    state->kept = callers;
    return true;
}

static _Unwind_Reason_Code cut(walk *state, const char *label) {
    state->cut = label;
    return _URC_END_OF_STACK;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *argument) {
    static const char unwinding[] = "[exception]";
    walk *state = argument;
    int was_interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
    if (!address || (state->is_in_handler && !state->fresh && !was_interrupted))
        return _URC_NO_REASON;
    if (state->fresh == PC_STACK_DEPTH)
        return cut(state, "[deep stack]");
    pc_stack_frame *frame = &state->stack->fresh[state->fresh];
    if (state->fresh && pc_is_thrower(frame[-1].function) &&
        !pc_follows_call(address, frame[-1].function))
        return cut(state, unwinding);
    frame->address = address - !was_interrupted;
    frame->function = state->table ? _Unwind_GetRegionStart(context) : frame->address;
    frame->bottom = (const uintptr_t *)_Unwind_GetCFA(context); // NOLINT(performance-no-int-to-ptr)
    frame->slot = state->fresh && !was_interrupted ? find_slot(frame - 1, frame) : NULL;
    frame->node = PC_NONE;
    state->fresh++;
    if (was_interrupted && pc_is_thrower(frame->function))
        return cut(state, unwinding);
    if (joins_last_walk(state, frame))
        return _URC_END_OF_STACK;
    if (state->table && pc_has_lost_frame_pointer(context, state->table, frame))
        return cut(state, "[broken stack]");
    return _URC_NO_REASON;
}

__attribute__((noinline)) static void unwind(walk *state) {
    current = state;
    if (_setjmp(state->escape) == 0)
        _Unwind_Backtrace(visit, state);
    current = NULL;
}

void pc_stack_walk(pc_stack *stack, bool is_in_handler) {
    walk state = {.stack = stack,
                  .is_in_handler = is_in_handler,
                  .candidates = stack->len && !stack->cut ? stack->len : 0};
    unwind(&state);
    stack->cut = state.cut;
    stack->len = state.kept;
    while (state.fresh)
        stack->frames[stack->len++] = stack->fresh[--state.fresh];
}

static uint32_t node_of(const pc_stack_frame *frame, uint32_t parent) {
    /* Exact addresses tell inlined functions apart, but take many more nodes. */
    uintptr_t address = pc_cct_count() < PC_CCT_NODES_MAX / 2 ? frame->address : frame->function;
    pc_cct_key key = {
        .address = address, .into_function = address - frame->function, .parent = parent};
    return frame->node != PC_NONE && pc_cct_node_is(frame->node, PC_CCT_CODE, key)
               ? frame->node
               : pc_cct_find(PC_CCT_CODE, key);
}

uint32_t pc_stack_node(pc_stack *stack, uint32_t parent) {
    uint32_t node = parent;
    if (stack->cut)
        node = pc_cct_find(PC_CCT_LABEL, (pc_cct_key){.name = stack->cut, .parent = node});
    for (uint32_t i = 0; node != PC_NONE && i < stack->len; i++) {
        pc_stack_frame *frame = &stack->frames[i];
        if (pc_is_own_code(frame->address))
            continue;
        parent = node;
        node = frame->node = node_of(frame, parent);
    }
    return node == PC_NONE ? parent : node;
}
