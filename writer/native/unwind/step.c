#include "writer/native/unwind/step.h"

#include "writer/native/unwind/modules.h"

extern void *__libc_stack_end;

void pc_unwind_begin(pc_memory *memory, pc_unwind_frame *frame, bool is_interrupted) {
    frame->is_interrupted = is_interrupted;
    frame->slot = 0;
    frame->code = pc_code_facts_at(memory, frame->registers.pc, !is_interrupted);
}

/* The loader's first code has no table. */
static bool is_outermost(pc_memory *memory, const pc_registers *registers) {
    enum { NEAR = 128 };
    return registers->values[PC_SP] + NEAR - (uintptr_t)__libc_stack_end <= 2 * NEAR ||
           pc_machine_is_outermost(memory, registers);
}

/* makecontext has a coroutine return to the start of one of the C library's functions or, on POWER,
 * to the end of makecontext itself. */
static bool ends_coroutine(pc_memory *memory, uintptr_t address) {
    enum { MAKECONTEXT_SIZE_MAX = 1024 };
    if (pc_module_at(address) != pc_module_at((uintptr_t)makecontext))
        return false;
    return address - (uintptr_t)makecontext < MAKECONTEXT_SIZE_MAX ||
           pc_code_facts_at(memory, address, false).rule.function == address;
}

/* Gives the value at a location, and in `slot` the address that it was read from, or 0. */
static bool evaluate(pc_memory *memory, const pc_registers *registers, uintptr_t cfa,
                     pc_location where, uintptr_t *value, uintptr_t *slot) {
    bool has_base = pc_register_is_known(registers, where.base);
    uintptr_t base = has_base ? registers->values[where.base] : 0;
    *slot = 0;
    *value = (where.kind == PC_AT_CFA ? cfa : base) + (uintptr_t)where.offset;
    if (where.kind == PC_IN_REGISTER)
        return has_base;
    if (where.kind != PC_AT_CFA && (where.kind != PC_AT_REGISTER || !has_base))
        return false;
    *slot = *value;
    bool ok = pc_memory_read(memory, *slot, value, sizeof *value);
    *value += (uintptr_t)where.addend;
    return ok;
}

pc_step pc_unwind_return(pc_memory *memory, pc_unwind_frame *frame, const pc_registers *caller,
                         uintptr_t address, uintptr_t slot) {
    address = pc_machine_strip(address);
    if (!address)
        return is_outermost(memory, caller) ? PC_STEP_OUTERMOST : PC_STEP_NULL_RETURN;
    pc_code_facts code = pc_code_facts_at(memory, address, true);
    if (code.call.kind == PC_NO_BRANCH)
        return ends_coroutine(memory, address) ? PC_STEP_OUTERMOST : PC_STEP_WRONG;
    frame->registers = *caller;
    frame->registers.pc = address;
    frame->registers.known &= 1ULL << PC_SP | 1ULL << PC_FP | 1ULL << PC_BASE;
    frame->code = code;
    frame->is_interrupted = false;
    frame->slot = slot;
    return PC_STEP_DONE;
}

pc_step pc_unwind_step_from(pc_memory *memory, pc_unwind_frame *frame, uintptr_t cfa) {
    static const uint8_t numbers[PC_SAVED_COUNT] = {PC_RA, PC_FP, PC_BASE};
    const pc_registers *own = &frame->registers;
    pc_registers caller = *own;
    uintptr_t slots[PC_SAVED_COUNT];
    for (size_t i = 0; i < PC_SAVED_COUNT; i++) {
        pc_location where = frame->code.rule.row.saved[i];
        if (where.kind == PC_UNCHANGED)
            where = (pc_location){.kind = PC_IN_REGISTER, .base = numbers[i]};
        uintptr_t value;
        if (evaluate(memory, own, cfa, where, &value, &slots[i]))
            pc_register_set(&caller, numbers[i], value);
        else
            pc_register_forget(&caller, numbers[i]);
    }
    if (!pc_register_is_known(&caller, PC_RA))
        return slots[PC_SAVED_RA] ? PC_STEP_WRONG : PC_STEP_STUCK;
    pc_register_set(&caller, PC_SP, cfa);
    return pc_unwind_return(memory, frame, &caller, caller.values[PC_RA], slots[PC_SAVED_RA]);
}

static pc_step leave_signal_handler(pc_memory *memory, pc_unwind_frame *frame) {
    uintptr_t context = frame->registers.values[PC_SP] + PC_SIGNAL_CONTEXT_OFFSET;
    pc_registers interrupted;
    if (!pc_machine_load(memory, context, &interrupted))
        return PC_STEP_WRONG;
    frame->registers = interrupted;
    pc_unwind_begin(memory, frame, true);
    return PC_STEP_DONE;
}

pc_step pc_unwind_step(pc_memory *memory, pc_unwind_frame *frame) {
    const pc_registers *registers = &frame->registers;
    const pc_unwind_rule *rule = &frame->code.rule;
    if (frame->code.call.kind == PC_SIGNAL_RETURN)
        return leave_signal_handler(memory, frame);
    if (rule->function && rule->row.saved[PC_SAVED_RA].kind == PC_UNDEFINED)
        return PC_STEP_OUTERMOST;
    uintptr_t cfa, slot;
    pc_step step = PC_STEP_STUCK;
    if (rule->function && evaluate(memory, registers, 0, rule->row.cfa, &cfa, &slot)) {
        /* A frame pointer may lead to another stack, but the stack pointer only leads up. */
        bool stays = cfa == registers->values[PC_SP] && !frame->is_interrupted;
        step = stays ? PC_STEP_WRONG : pc_unwind_step_from(memory, frame, cfa);
    }
    return step != PC_STEP_DONE && is_outermost(memory, registers) ? PC_STEP_OUTERMOST : step;
}
