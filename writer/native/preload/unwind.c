#include "writer/native/preload/unwind.h"

#include "writer/native/interpose.h"
#include "writer/native/unwind/modules.h"
#include "writer/native/unwind/search.h"

static const char deep[] = "[deep stack]", broken[] = "[broken stack]";

/* Words of the stack that one walk may search. A blocked thread is walked once for each wait, and
 * by another thread, so there is time to cross the large arrays of a Fortran routine. */
enum { SEARCH_WHILE_RUNNING = 1 << 15, SEARCH_WHILE_BLOCKED = 1 << 18 };

void pc_stack_prepare(void) {
    static pc_memory memory;
    pc_memory_forget(&memory);
    pc_modules_update(&memory);
}

static void add_frame(pc_stack *stack, bool is_guessed) {
    const pc_unwind_frame *frame = &stack->current;
    const pc_unwind_rule *rule = &frame->code.rule;
    uintptr_t address = frame->registers.pc - !frame->is_interrupted;
    stack->frames[stack->len++] =
        (pc_stack_frame){.address = address,
                         .function = rule->function ? rule->function : address,
                         .bottom = frame->registers.values[PC_SP],
                         .slot = frame->slot,
                         .is_fragment = rule->is_fragment,
                         .is_guessed = is_guessed};
}

/* Gives the label for the frames that are missing, or NULL. */
static const char *add_frames(pc_stack *stack, size_t budget) {
    pc_unwind_frame *frame = &stack->current;
    bool is_guessed = false;
    for (int steps = 0; steps < PC_STACK_DEPTH; steps++) {
        if (frame->code.call.kind != PC_SIGNAL_RETURN)
            add_frame(stack, is_guessed);
        pc_step step = pc_unwind_step(&stack->memory, frame);
        if (step == PC_STEP_DONE)
            continue;
        /* Assembly with a wrong table may find any zero, but it seldom calls anything. */
        if (step == PC_STEP_OUTERMOST || (step == PC_STEP_NULL_RETURN && !frame->is_interrupted))
            return NULL;
        if (!pc_unwind_search(&stack->memory, frame, &budget))
            return broken;
        is_guessed = true;
    }
    return deep;
}

static void start(pc_stack *stack) {
    stack->len = 0;
    stack->cut = broken;
    pc_memory_forget(&stack->memory);
}

void pc_stack_walk(pc_stack *stack, const void *context) {
    if (!context)
        getcontext(&stack->context);
    start(stack);
    uintptr_t saved = (uintptr_t)(context ? context : &stack->context);
    if (!pc_machine_load(&stack->memory, saved, &stack->current.registers))
        return;
    pc_unwind_begin(&stack->memory, &stack->current, context != NULL);
    stack->cut = add_frames(stack, SEARCH_WHILE_RUNNING);
}

void pc_stack_walk_blocked(pc_stack *stack, pthread_t thread, uintptr_t sp, uintptr_t pc) {
    (void)thread;
    start(stack);
    stack->current.registers = (pc_registers){.pc = pc};
    pc_register_set(&stack->current.registers, PC_SP, sp);
    pc_unwind_begin(&stack->memory, &stack->current, true);
    stack->cut = add_frames(stack, SEARCH_WHILE_BLOCKED);
}

static uint32_t node_of(const pc_stack_frame *frame, uint32_t parent) {
    /* Exact addresses tell lines and inlined functions apart, but take many more nodes. */
    uintptr_t address = pc_cct_count() < PC_CCT_NODES_MAX / 2 ? frame->address : frame->function;
    pc_cct_key key = {
        .address = address, .into_function = address - frame->function, .parent = parent};
    return pc_cct_find(PC_CCT_CODE, key);
}

uint32_t pc_stack_node(pc_stack *stack, uint32_t parent) {
    uint32_t node = parent;
    if (stack->cut)
        node = pc_cct_find(PC_CCT_LABEL, (pc_cct_key){.name = stack->cut, .parent = node});
    for (uint32_t i = stack->len; node != PC_NONE && i-- > 0;) {
        if (pc_is_own_code(stack->frames[i].address))
            continue;
        parent = node;
        node = node_of(&stack->frames[i], parent);
    }
    return node == PC_NONE ? parent : node;
}
