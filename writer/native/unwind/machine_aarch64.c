#include "writer/native/unwind/machine.h"

#if !defined __x86_64__ && !defined __powerpc64__

bool pc_machine_load(pc_memory *memory, uintptr_t context, pc_registers *registers) {
    *registers = (pc_registers){0};
#ifdef __aarch64__
    uintptr_t saved = context + offsetof(ucontext_t, uc_mcontext.regs); /* x0 to x30, sp, pc */
    registers->known = UINT32_MAX;
    registers->pc = pc_memory_word(memory, saved + 32 * sizeof saved);
    return pc_memory_read(memory, saved, registers->values, 32 * sizeof saved);
#else
    (void)memory;
    (void)context;
    return false;
#endif
}

uintptr_t pc_machine_strip(uintptr_t address) {
#ifdef __aarch64__
    /* XPACLRI, which does nothing on a processor that cannot sign. */
    __asm__("mov x30, %0; hint 7; mov %0, x30" : "+r"(address) : : "x30");
#endif
    return address;
}

const uintptr_t *pc_machine_return_slot(const uintptr_t *frame) {
    return frame + 1;
}

/* The caller's frame pointer is saved beside the return address, anywhere in the frame. */
void pc_machine_leave_by(pc_memory *memory, uintptr_t slot, pc_registers *registers) {
    pc_register_set(registers, PC_FP, pc_memory_word(memory, slot - sizeof slot));
    registers->values[PC_SP] = slot + sizeof slot;
    pc_register_forget(registers, PC_SP);
}

bool pc_machine_is_outermost(pc_memory *memory, const pc_registers *registers) {
    (void)memory;
    (void)registers;
    return false; /* its table says so */
}

static uint32_t instruction_at(pc_memory *memory, uintptr_t address) {
    uint32_t code;
    return address % 4 == 0 && pc_memory_read(memory, address, &code, sizeof code) ? code : 0;
}

/* B and BR, or with `is_call` BL and BLR. The second of each may check a signature. */
static pc_branch branch_at(pc_memory *memory, uintptr_t address, bool is_call) {
    uint32_t code = instruction_at(memory, address);
    if (code >> 26 == (is_call ? 0x25 : 0x05))
        return (pc_branch){PC_DIRECT_BRANCH, address + (uintptr_t)((int32_t)(code << 6) >> 4)};
    bool is_indirect = (code & 0xFEFFF000) == (is_call ? 0xD63F0000 : 0xD61F0000);
    return (pc_branch){is_indirect ? PC_INDIRECT_BRANCH : PC_NO_BRANCH};
}

pc_branch pc_machine_call_before(pc_memory *memory, uintptr_t address) {
    static const uint32_t load_sigreturn = 0xD2801168, system_call = 0xD4000001;
    if (instruction_at(memory, address) == load_sigreturn &&
        instruction_at(memory, address + 4) == system_call)
        return (pc_branch){PC_SIGNAL_RETURN};
    return branch_at(memory, address - 4, true);
}

pc_branch pc_machine_jump_at(pc_memory *memory, uintptr_t address) {
    return branch_at(memory, address, false);
}

/* [bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET] */
pc_branch pc_machine_stub_at(pc_memory *memory, uintptr_t address) {
    static const uint32_t landing_pad = 0xD503245F;
    address += instruction_at(memory, address) == landing_pad ? 4 : 0;
    uint32_t page = instruction_at(memory, address);
    uint32_t load = instruction_at(memory, address + 4);
    if ((page & 0x9F00001F) != 0x90000010 || (load & 0xFFC003FF) != 0xF9400211)
        return (pc_branch){PC_NO_BRANCH};
    intptr_t pages = (intptr_t)((int32_t)(page << 8) >> 13) * 4 + (page >> 29 & 3);
    uintptr_t pointer = (address / 4096 + (uintptr_t)pages) * 4096 + (load >> 10 & 0xFFF) * 8;
    return (pc_branch){PC_DIRECT_BRANCH, pc_memory_word(memory, pointer)};
}

#endif
