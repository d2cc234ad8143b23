#include "writer/native/python/walk.h"

#include "writer/native/python/functions.h"

#include <stdatomic.h>

void pc_python_walk_begin(pc_python_walk *walk, const pc_python *python) {
    walk->python = python;
    walk->innermost = 0;
    walk->evaluations = 0;
    walk->stack.len = 0;
    walk->stack.is_cut = false;
}

/* The function's cold part has a table of its own, and is known by the size of its frame. */
static bool runs_bytecode(const pc_python *python, const pc_unwind_frame *frame, bool is_own) {
    static _Atomic int32_t frame_size;
    const pc_unwind_rule *rule = &frame->code.rule;
    int32_t size = rule->row.cfa.base == PC_SP ? rule->row.cfa.offset : 0;
    if (rule->function != python->evaluate)
        return is_own && rule->is_fragment && size && size == frame_size;
    if (!frame->is_interrupted && size != frame_size)
        frame_size = size;
    return true;
}

bool pc_python_walk_note(pc_python_walk *walk, const pc_unwind_frame *frame) {
    const pc_python *python = walk->python;
    if (!python)
        return false;
    uintptr_t bottom = frame->registers.values[PC_SP];
    bool is_own = frame->registers.pc >= python->start && frame->registers.pc < python->end;
    bool evaluates = runs_bytecode(python, frame, is_own);
    if (evaluates && walk->evaluations < PC_PYTHON_DEPTH)
        walk->bottoms[walk->evaluations++] = bottom;
    if (!walk->innermost && (is_own || evaluates))
        walk->innermost = bottom;
    return is_own;
}

/* The innermost native frame may not have its Python frame yet, so it is best to count from the
 * outside. */
static void match_by_count(pc_python_walk *walk, bool counts_from_outside) {
    pc_python_stack *stack = &walk->stack;
    int64_t entries = (int64_t)stack->frames[stack->len - 1].anchor + 1;
    int64_t shift = counts_from_outside ? walk->evaluations - entries : 0;
    for (uint32_t i = 0; i < stack->len; i++) {
        int64_t place = PC_MAX((int64_t)stack->frames[i].anchor + shift, 0);
        stack->frames[i].anchor = place < walk->evaluations ? walk->bottoms[place] : UINTPTR_MAX;
    }
}

static void label(pc_python_walk *walk, const char *name) {
    uint32_t id = pc_python_function_id((pc_python_function){pc_bytes_of(name), pc_bytes_of("")});
    walk->stack.frames[0] = (pc_python_frame){.function = id, .anchor = walk->innermost};
    walk->stack.len = 1;
    walk->stack.is_cut = false;
}

void pc_python_walk_end(pc_python_walk *walk, pc_memory *memory, pthread_t thread,
                        bool has_all_frames) {
    pc_python_stack *stack = &walk->stack;
    if (!walk->python || (!walk->innermost && has_all_frames))
        return;
    if (!pc_python_stack_read(stack, walk->python, memory, thread))
        label(walk, "[unreadable Python stack]");
    else if (!stack->len && walk->innermost)
        label(walk, "[Python interpreter]");
    else if (stack->len && walk->python->minor < 12)
        match_by_count(walk, has_all_frames && !stack->is_cut);
}
