#include "writer/native/unwind/machine.h"

#ifdef __powerpc64__

/* A function saves its return address in its caller's frame, whose first word points further up. */
enum { RETURN_WORD = 2 };

bool pc_machine_load(pc_memory *memory, uintptr_t context, pc_registers *registers) {
    enum { NEXT_INSTRUCTION = 32, LINK = 36 };
    uintptr_t saved = context + offsetof(ucontext_t, uc_mcontext.gp_regs);
    *registers = (pc_registers){.known = UINT32_MAX};
    registers->pc = pc_memory_word(memory, saved + NEXT_INSTRUCTION * sizeof saved);
    pc_register_set(registers, PC_RA, pc_memory_word(memory, saved + LINK * sizeof saved));
    return pc_memory_read(memory, saved, registers->values, 32 * sizeof saved);
}

uintptr_t pc_machine_strip(uintptr_t address) {
    return address;
}

const uintptr_t *pc_machine_return_slot(const uintptr_t *frame) {
    return *(const uintptr_t *const *)frame + RETURN_WORD;
}

void pc_machine_leave_by(pc_memory *memory, uintptr_t slot, pc_registers *registers) {
    (void)memory;
    pc_register_set(registers, PC_SP, slot - RETURN_WORD * sizeof slot);
}

bool pc_machine_is_outermost(pc_memory *memory, const pc_registers *registers) {
    uintptr_t chain;
    return pc_register_is_known(registers, PC_SP) &&
           pc_memory_read(memory, registers->values[PC_SP], &chain, sizeof chain) && !chain;
}

static uint32_t instruction_at(pc_memory *memory, uintptr_t address) {
    uint32_t code;
    return address % 4 == 0 && pc_memory_read(memory, address, &code, sizeof code) ? code : 0;
}

/* b and bctr, or with `is_call` bl and bctrl. */
static pc_branch branch_at(pc_memory *memory, uintptr_t address, bool is_call) {
    uint32_t code = instruction_at(memory, address);
    if ((code & 0xFC000003) != (0x48000000U | is_call))
        return (pc_branch){code == (0x4E800420U | is_call) ? PC_INDIRECT_BRANCH : PC_NO_BRANCH};
    uintptr_t target = address + (uintptr_t)((int32_t)((code & ~3U) << 6) >> 6);
    /* A call within a module skips the two instructions that set r2. */
    bool skips = (instruction_at(memory, target - 4) >> 16) == 0x3842;
    return (pc_branch){PC_DIRECT_BRANCH, skips ? target - 8 : target};
}

pc_branch pc_machine_call_before(pc_memory *memory, uintptr_t address) {
    static const uint32_t pop_frame = 0x38210080, load_sigreturn = 0x380000AC;
    if (instruction_at(memory, address) == pop_frame &&
        instruction_at(memory, address + 4) == load_sigreturn)
        return (pc_branch){PC_SIGNAL_RETURN};
    return branch_at(memory, address - 4, true);
}

pc_branch pc_machine_jump_at(pc_memory *memory, uintptr_t address) {
    return branch_at(memory, address, false);
}

/* Its target depends on the caller's r2, which is not tracked. */
pc_branch pc_machine_stub_at(pc_memory *memory, uintptr_t address) {
    enum { STUB_SIZE = 32 };
    for (uintptr_t at = address; at < address + STUB_SIZE; at += 4)
        if (branch_at(memory, at, false).kind == PC_INDIRECT_BRANCH)
            return (pc_branch){PC_INDIRECT_BRANCH};
    return (pc_branch){PC_NO_BRANCH};
}

#endif
