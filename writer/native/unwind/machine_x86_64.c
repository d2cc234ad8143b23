#include "writer/native/unwind/machine.h"

#ifdef __x86_64__

enum { CALL = 0xE8, JUMP = 0xE9, SHORT_JUMP = 0xEB, INDIRECT = 0xFF };
enum { INDIRECT_CALL = 2, INDIRECT_JUMP = 4 }; /* the middle bits of the byte after INDIRECT */

bool pc_machine_load(pc_memory *memory, uintptr_t context, pc_registers *registers) {
    static const uint8_t places[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                     REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15};
    gregset_t saved;
    if (!pc_memory_read(memory, context + offsetof(ucontext_t, uc_mcontext), saved, sizeof saved))
        return false;
    *registers = (pc_registers){.pc = (uintptr_t)saved[REG_RIP]};
    for (unsigned i = 0; i < PC_COUNT(places); i++)
        pc_register_set(registers, i, (uintptr_t)saved[places[i]]);
    return true;
}

uintptr_t pc_machine_strip(uintptr_t address) {
    return address;
}

const uintptr_t *pc_machine_return_slot(const uintptr_t *frame) {
    return frame + 1;
}

void pc_machine_leave_by(pc_memory *memory, uintptr_t slot, pc_registers *registers) {
    (void)memory;
    pc_register_set(registers, PC_SP, slot + sizeof slot);
}

bool pc_machine_is_outermost(pc_memory *memory, const pc_registers *registers) {
    (void)memory;
    (void)registers;
    return false; /* its table says so */
}

static uintptr_t relative(uintptr_t end, const uint8_t *distance) {
    return end + (uintptr_t)(int32_t)pc_load_le32(distance);
}

/* The length of the indirect call or jump at `code`, or 0 if there is none. */
static size_t indirect_length(const uint8_t *code, int operation) {
    if (code[0] != INDIRECT || (code[1] >> 3 & 7) != operation)
        return 0;
    int mode = code[1] >> 6;
    int base = code[1] & 7;
    if (mode == 3)
        return 2;
    bool has_index = base == 4;
    if (mode == 0)
        return 2 + has_index + ((has_index ? code[2] & 7 : base) == 5 ? 4 : 0);
    return 2 + has_index + (mode == 1 ? 1 : 4);
}

pc_branch pc_machine_call_before(pc_memory *memory, uintptr_t address) {
    static const uint8_t sigreturn[] = {0x48, 0xC7, 0xC0, 0x0F, 0, 0, 0, 0x0F, 0x05};
    enum { LONGEST = 7 };
    uint8_t code[sizeof sigreturn] = {0};
    if (pc_memory_read(memory, address, code, sizeof code) && !memcmp(code, sigreturn, sizeof code))
        return (pc_branch){PC_SIGNAL_RETURN};
    if (!pc_memory_read(memory, address - LONGEST, code, LONGEST))
        return (pc_branch){PC_NO_BRANCH};
    for (size_t length = 2; length <= LONGEST; length++)
        if (indirect_length(code + LONGEST - length, INDIRECT_CALL) == length)
            return (pc_branch){PC_INDIRECT_BRANCH};
    if (code[LONGEST - 5] == CALL)
        return (pc_branch){PC_DIRECT_BRANCH, relative(address, code + LONGEST - 4)};
    return (pc_branch){PC_NO_BRANCH};
}

pc_branch pc_machine_jump_at(pc_memory *memory, uintptr_t address) {
    uint8_t code[6];
    if (!pc_memory_read(memory, address, code, sizeof code))
        return (pc_branch){PC_NO_BRANCH};
    if (code[0] == JUMP)
        return (pc_branch){PC_DIRECT_BRANCH, relative(address + 5, code + 1)};
    if (code[0] == SHORT_JUMP)
        return (pc_branch){PC_DIRECT_BRANCH, address + 2 + (uintptr_t)(int8_t)code[1]};
    return (pc_branch){indirect_length(code, INDIRECT_JUMP) ? PC_INDIRECT_BRANCH : PC_NO_BRANCH};
}

pc_branch pc_machine_stub_at(pc_memory *memory, uintptr_t address) {
    static const char endbr[] = "\xF3\x0F\x1E\xFA", jump_through[] = "\xFF\x25";
    enum { BOUNDED = 0xF2 };
    uint8_t code[11];
    if (!pc_memory_read(memory, address, code, sizeof code))
        return (pc_branch){PC_NO_BRANCH};
    size_t at = memcmp(code, endbr, 4) == 0 ? 4 : 0;
    at += code[at] == BOUNDED;
    if (memcmp(code + at, jump_through, 2) != 0)
        return (pc_branch){PC_NO_BRANCH};
    uintptr_t pointer = relative(address + at + 6, code + at + 2);
    return (pc_branch){PC_DIRECT_BRANCH, pc_memory_word(memory, pointer)};
}

#endif
