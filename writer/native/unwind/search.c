/* The return address is among the words above the stack pointer, but so are those of calls that
 * have long returned. A word is believed if its call can have led to this function, and the tables
 * lead on from it through further calls that fit. */
#include "writer/native/unwind/search.h"

#include "writer/native/unwind/modules.h"

enum { TRIAL_FRAMES = 32, CHECKED_CALLS = 4, START_UP_FRAMES = 3 };
/* In bytes. */
enum { CODE_SEARCHED = 4096, WRAPPER_MAX = 256, ASSEMBLY_MAX = 1 << 18, SAVED_REGISTERS = 256 };

typedef enum { NO, MAYBE, YES } verdict;

typedef struct {
    uintptr_t pc;
    pc_code_facts code;
} place;

static pc_branch past_stub(pc_memory *memory, pc_branch branch) {
    if (branch.kind != PC_DIRECT_BRANCH)
        return branch;
    pc_branch stub = pc_machine_stub_at(memory, branch.target);
    return stub.kind == PC_NO_BRANCH ? branch : stub;
}

static bool is_start_of(pc_memory *memory, uintptr_t target, const place *callee) {
    if (callee->code.rule.function)
        return target == callee->code.rule.function;
    return callee->pc - target < ASSEMBLY_MAX &&
           !pc_code_facts_at(memory, target, false).rule.function;
}

/* Whether the function at `start` can end with a jump to the callee. */
static bool jumps_to(pc_memory *memory, uintptr_t start, const place *callee) {
    uintptr_t size = pc_code_facts_at(memory, start, false).rule.size;
    uintptr_t end = start + PC_MIN(size, CODE_SEARCHED);
    for (uintptr_t at = start; at < end; at += PC_INSTRUCTION_ALIGNMENT) {
        pc_branch jump = pc_machine_jump_at(memory, at);
        if (jump.kind == PC_DIRECT_BRANCH &&
            (jump.target - start < size || !pc_module_at(jump.target)))
            continue;
        jump = past_stub(memory, jump);
        /* A larger function is sure to have bytes that look like an indirect jump. */
        if ((jump.kind == PC_INDIRECT_BRANCH && size <= WRAPPER_MAX) ||
            (jump.kind == PC_DIRECT_BRANCH && is_start_of(memory, jump.target, callee)))
            return true;
    }
    return false;
}

static verdict calls_directly(pc_memory *memory, const place *caller, const place *callee) {
    pc_branch call = past_stub(memory, caller->code.call);
    if (call.kind != PC_DIRECT_BRANCH || callee->code.rule.is_fragment ||
        callee->code.call.kind == PC_SIGNAL_RETURN)
        return MAYBE;
    return is_start_of(memory, call.target, callee) ? YES : NO;
}

static bool can_call(pc_memory *memory, const place *caller, const place *callee) {
    return calls_directly(memory, caller, callee) != NO ||
           jumps_to(memory, past_stub(memory, caller->code.call).target, callee);
}

static place place_of(const pc_unwind_frame *frame) {
    return (place){frame->registers.pc, frame->code};
}

/* `callee` is NULL if the frames between it and the candidate are not known. With `may_be_start`,
 * the candidate may be the C library's call of `main` or of a thread's function. That call is
 * indirect, so it fits any callee. */
static bool is_credible(pc_memory *memory, const place *callee, pc_unwind_frame candidate,
                        bool may_be_start) {
    place chain[CHECKED_CALLS] = {place_of(&candidate)};
    if (callee && calls_directly(memory, &chain[0], callee) == YES)
        return candidate.code.rule.row.cfa.base != PC_SP ||
               pc_unwind_step(memory, &candidate) != PC_STEP_WRONG;
    size_t len = 1;
    pc_step step = PC_STEP_DONE;
    while (len < TRIAL_FRAMES && (step = pc_unwind_step(memory, &candidate)) == PC_STEP_DONE) {
        if (len < CHECKED_CALLS)
            chain[len] = place_of(&candidate);
        len++;
    }
    if (step == PC_STEP_WRONG || step == PC_STEP_NULL_RETURN ||
        (step == PC_STEP_OUTERMOST && len <= START_UP_FRAMES && !may_be_start))
        return false;
    if (callee && !can_call(memory, &chain[0], callee))
        return false;
    for (size_t i = 1; i < PC_MIN(len, CHECKED_CALLS); i++)
        if (!can_call(memory, &chain[i], &chain[i - 1]))
            return false;
    return true;
}

/* Assembly that borrows the frame pointer saves it near its return address. */
static bool finds_frame_pointer(pc_memory *memory, const place *callee, pc_unwind_frame *caller) {
    enum { WORDS = 16, FRAME_MAX = 1 << 20 };
    for (uintptr_t i = 1; i <= WORDS; i++) {
        uintptr_t word = pc_memory_word(memory, caller->slot - i * sizeof word);
        pc_register_set(&caller->registers, PC_FP, word);
        if (word - caller->slot < FRAME_MAX && is_credible(memory, callee, *caller, false))
            return true;
    }
    return false;
}

/* Whether the table is right about all but the frame's address, which needs a register that is
 * missing or has been overwritten. */
static bool lacks_only_cfa(const pc_unwind_frame *frame) {
    const pc_unwind_row *row = &frame->code.rule.row;
    return frame->code.rule.function && row->saved[PC_SAVED_RA].kind == PC_AT_CFA &&
           (row->cfa.base != PC_SP || !pc_register_is_known(&frame->registers, PC_SP));
}

static bool try_slot(pc_memory *memory, pc_unwind_frame *frame, uintptr_t slot, uintptr_t word) {
    const pc_unwind_rule *rule = &frame->code.rule;
    pc_location saved = rule->row.saved[PC_SAVED_RA];
    bool uses_table = lacks_only_cfa(frame);
    pc_unwind_frame caller = *frame;
    pc_step step;
    if (uses_table) {
        step = pc_unwind_step_from(memory, &caller, slot - (uintptr_t)saved.offset);
    } else {
        pc_registers registers = frame->registers;
        pc_machine_leave_by(memory, slot, &registers);
        step = pc_unwind_return(memory, &caller, &registers, word, slot);
    }
    if (step != PC_STEP_DONE || caller.code.call.kind == PC_SIGNAL_RETURN)
        return false;
    /* A blocked thread's link register is not known, so a leaf's own caller is lost. */
    bool skips_caller = rule->function && saved.kind == PC_UNCHANGED;
    place own = place_of(frame);
    const place *callee = skips_caller ? NULL : &own;
    if (!is_credible(memory, callee, caller, uses_table || skips_caller) &&
        (uses_table || !finds_frame_pointer(memory, callee, &caller)))
        return false;
    *frame = caller;
    return true;
}

/* Assembly that calls nothing leaves the return address there, but may have moved the stack. */
static bool try_link_register(pc_memory *memory, pc_unwind_frame *frame) {
    if (!pc_register_is_known(&frame->registers, PC_RA))
        return false;
    place callee = place_of(frame);
    pc_unwind_frame caller = *frame;
    pc_registers registers = frame->registers;
    pc_register_forget(&registers, PC_SP);
    if (pc_unwind_return(memory, &caller, &registers, registers.values[PC_RA], 0) != PC_STEP_DONE ||
        !is_credible(memory, &callee, caller, false))
        return false;
    *frame = caller;
    return true;
}

static bool try_range(pc_memory *memory, pc_unwind_frame *frame, uintptr_t from, uintptr_t to,
                      size_t *budget) {
    enum { BATCH = 32, CANDIDATE_COST = 64, LOWEST_CODE = 1 << 16, ADDRESS_BITS = 52 };
    uintptr_t words[BATCH];
    for (uintptr_t at = from / sizeof words * sizeof words; at < to; at += sizeof words) {
        if (!*budget || !pc_memory_read(memory, at, words, sizeof words))
            return false;
        *budget -= PC_MIN(*budget, BATCH);
        for (size_t i = 0; i < BATCH; i++) {
            uintptr_t slot = at + i * sizeof slot;
            uintptr_t address = pc_machine_strip(words[i]);
            if (slot < from || slot >= to || address < LOWEST_CODE || address >> ADDRESS_BITS ||
                !pc_module_at(address))
                continue;
            if (try_slot(memory, frame, slot, words[i]))
                return true;
            *budget -= PC_MIN(*budget, CANDIDATE_COST);
        }
    }
    return false;
}

/* A kernel that aligns a buffer on the stack keeps the old stack pointer in one of these. Looking
 * there first passes over whatever earlier calls have left in the buffer. */
static bool try_near_registers(pc_memory *memory, pc_unwind_frame *frame, size_t *budget) {
    enum { BUFFER_MAX = 1 << 22 };
    const pc_registers *registers = &frame->registers;
    uintptr_t sp = registers->values[PC_SP];
    uintptr_t starts[] = {sp, registers->values[PC_BASE], registers->values[PC_FP]};
    if (starts[1] > starts[2]) {
        starts[1] = registers->values[PC_FP];
        starts[2] = registers->values[PC_BASE];
    }
    for (size_t i = 0; i < PC_COUNT(starts); i++)
        if (starts[i] - sp < BUFFER_MAX &&
            try_range(memory, frame, starts[i], starts[i] + SAVED_REGISTERS, budget))
            return true;
    return false;
}

/* A dead chain of calls can be whole, and begin with an indirect call, which fits any function. But
 * it joins the live chain at a call that does not fit. Gives the slot of the last such call, or 0.
 * If the callee's function comes again, that is recursion, unless the search began below the
 * callee's frame: the dead calls are then its own. */
static uintptr_t last_misfit(pc_memory *memory, const place *callee, pc_unwind_frame frame,
                             bool began_below) {
    enum { FRAMES_MAX = 128 };
    uintptr_t slot = 0;
    for (int i = 0; i < FRAMES_MAX; i++) {
        place inner = place_of(&frame);
        if (pc_unwind_step(memory, &frame) != PC_STEP_DONE)
            break;
        if (inner.code.rule.function == callee->code.rule.function)
            return began_below ? frame.slot : slot;
        place outer = place_of(&frame);
        if (calls_directly(memory, &outer, &inner) == NO)
            slot = frame.slot;
    }
    return slot;
}

/* The frame's local variables may hold a dead chain, so a direct call beyond it is preferred. */
static bool search_by_table(pc_memory *memory, pc_unwind_frame *frame, size_t *budget) {
    const pc_unwind_frame own = *frame;
    place callee = place_of(frame);
    if (!try_range(memory, frame, own.registers.values[PC_SP], UINTPTR_MAX, budget))
        return false;
    place caller = place_of(frame);
    if (calls_directly(memory, &caller, &callee) == YES)
        return true;
    bool began_below = !pc_register_is_known(&own.registers, PC_SP);
    uintptr_t end = last_misfit(memory, &callee, *frame, began_below) + 1;
    for (uintptr_t after = frame->slot; after < end;) {
        pc_unwind_frame other = own;
        if (!try_range(memory, &other, after + 1, end, budget))
            break;
        caller = place_of(&other);
        if (calls_directly(memory, &caller, &callee) == YES) {
            *frame = other;
            break;
        }
        after = other.slot;
    }
    return true;
}

bool pc_unwind_search(pc_memory *memory, pc_unwind_frame *frame, size_t *budget) {
    /* Unlike the tables, a search may cross a guard page that the program keeps on its stack. */
    memory->mapped = (pc_address_range){0};
    pc_modules_update(memory);
    if (lacks_only_cfa(frame))
        return search_by_table(memory, frame, budget);
    if (PC_HAS_LINK_REGISTER ? try_link_register(memory, frame)
                             : try_near_registers(memory, frame, budget))
        return true;
    return try_range(memory, frame, frame->registers.values[PC_SP], UINTPTR_MAX, budget);
}
