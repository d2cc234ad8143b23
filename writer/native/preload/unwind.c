#include "writer/native/preload/unwind.h"

#include "writer/native/interpose.h"
#include "writer/native/unwind/modules.h"
#include "writer/native/unwind/search.h"

static const char deep[] = "[deep stack]", broken[] = "[broken stack]";

/* Words of the stack that one walk may search. A blocked thread is walked once for each wait, and
 * by another thread, so there is time to cross the large arrays of a Fortran routine. */
enum { SEARCH_WHILE_RUNNING = 1 << 15, SEARCH_WHILE_BLOCKED = 1 << 18 };
/* The interpreter may take several frames for each of Python's. */
enum { STEPS_MAX = 1024 };

void pc_stack_prepare(void) {
    static pc_memory memory;
    pc_memory_forget(&memory);
    pc_modules_update(&memory);
    pc_python_stack_prepare();
    pc_python_find(&memory);
}

/* Without a limit on its size, the main thread's stack is said to reach down to the heap, which may
 * grow into that room. */
pc_address_range pc_stack_of_this_thread(void) {
    enum { SIZE_BELIEVED = 64 << 20 };
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return (pc_address_range){0};
    void *lowest = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    uintptr_t end = (uintptr_t)lowest + size;
    return (pc_address_range){end - PC_MIN(size, SIZE_BELIEVED), end};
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
                         .is_guessed = is_guessed};
}

/* Gives the label for the frames that are missing, or NULL. */
static const char *add_frames(pc_stack *stack, size_t budget) {
    pc_unwind_frame *frame = &stack->current;
    bool is_guessed = false;
    for (int steps = 0; steps < STEPS_MAX && stack->len < PC_STACK_DEPTH; steps++) {
        stack->top = frame->registers.values[PC_SP];
        if (!pc_python_walk_note(&stack->python, frame) &&
            frame->code.call.kind != PC_SIGNAL_RETURN)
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
    pc_python_walk_begin(&stack->python, NULL);
}

/* Starts from the registers of `stack->current`. */
static void walk(pc_stack *stack, pthread_t thread, bool is_interrupted, size_t budget) {
    pc_registers registers = stack->current.registers;
    /* The first walk may be what shows that the program has loaded Python. */
    for (int attempt = 0; attempt < 2; attempt++) {
        const pc_python *python = pc_python_find(&stack->memory);
        if (attempt && python == stack->python.python)
            break;
        stack->len = 0;
        stack->current.registers = registers;
        pc_python_walk_begin(&stack->python, python);
        pc_unwind_begin(&stack->memory, &stack->current, is_interrupted);
        stack->cut = add_frames(stack, budget);
    }
    pc_python_walk_end(&stack->python, &stack->memory, thread, !stack->cut);
}

void pc_stack_walk(pc_stack *stack, const void *context) {
    if (!context)
        getcontext(&stack->context);
    start(stack);
    uintptr_t saved = (uintptr_t)(context ? context : &stack->context);
    pc_memory *memory = &stack->memory;
    memory->mapped = (pc_address_range){saved, saved + sizeof(ucontext_t)};
    if (!pc_machine_load(memory, saved, &stack->current.registers))
        return;
    /* The live part of the thread's own stack. A coroutine's stack has no known end. */
    uintptr_t sp = stack->current.registers.values[PC_SP];
    bool is_on_own = sp >= stack->own.start && sp < stack->own.end;
    memory->mapped = is_on_own ? (pc_address_range){sp, stack->own.end} : (pc_address_range){0};
    walk(stack, pthread_self(), context != NULL, SEARCH_WHILE_RUNNING);
}

void pc_stack_walk_blocked(pc_stack *stack, pthread_t thread, uintptr_t sp, uintptr_t pc) {
    start(stack);
    stack->current.registers = (pc_registers){.pc = pc};
    pc_register_set(&stack->current.registers, PC_SP, sp);
    walk(stack, thread, true, SEARCH_WHILE_BLOCKED);
}

/* A path from the root, which stops growing once the tree is full. */
typedef struct {
    uint32_t node;
    bool is_full;
    bool is_exact; /* addresses tell lines and inlined functions apart, but take many more nodes */
    const pc_python_stack *python;
    uint32_t python_left;
} path;

static void descend(path *at, pc_cct_kind kind, pc_cct_key key) {
    key.parent = at->node;
    uint32_t node = at->is_full ? PC_NONE : pc_cct_find(kind, key);
    at->is_full = node == PC_NONE;
    at->node = at->is_full ? at->node : node;
}

/* Those that lie at or above `bottom` on the stack. */
static void descend_python(path *at, uintptr_t bottom) {
    while (at->python_left && at->python->frames[at->python_left - 1].anchor >= bottom) {
        const pc_python_frame *frame = &at->python->frames[--at->python_left];
        uint32_t line = at->is_exact ? frame->line : 0;
        uintptr_t address = (uintptr_t)frame->function << 32 | line;
        descend(at, PC_CCT_PYTHON, (pc_cct_key){.address = address, .into_function = line});
    }
}

uint32_t pc_stack_node(pc_stack *stack, uint32_t parent) {
    const pc_python_stack *python = &stack->python.stack;
    path at = {.node = parent,
               .is_exact = pc_cct_count() < PC_CCT_NODES_MAX / 2,
               .python = python,
               .python_left = python->len};
    if (python->is_cut) {
        descend(&at, PC_CCT_LABEL, (pc_cct_key){.name = deep});
    } else if (stack->cut && (stack->len || !python->len)) {
        descend_python(&at, stack->top);
        descend(&at, PC_CCT_LABEL, (pc_cct_key){.name = stack->cut});
    }
    for (uint32_t i = stack->len; i-- > 0;) {
        const pc_stack_frame *frame = &stack->frames[i];
        descend_python(&at, frame->bottom);
        uintptr_t address = at.is_exact ? frame->address : frame->function;
        pc_cct_key key = {.address = address, .into_function = address - frame->function};
        bool is_beyond_cut = python->is_cut && at.python_left == python->len;
        if (!pc_is_own_code(frame->address) && !is_beyond_cut)
            descend(&at, PC_CCT_CODE, key);
    }
    descend_python(&at, 0);
    return at.node;
}
