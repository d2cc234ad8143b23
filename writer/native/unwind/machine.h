/* What unwinding needs to know of the processor: its registers, and its calls and jumps. */
#pragma once

#include "writer/native/unwind/memory.h"

#include <ucontext.h>

/* Registers have DWARF's numbers, but for the link register of POWER. PC_RA has the return address.
 * PC_FP and PC_BASE are those that functions use to find their frames. */
#if defined __x86_64__
enum { PC_SP = 7, PC_FP = 6, PC_BASE = 3, PC_RA = 16, PC_RA_COLUMN = 16 };
enum { PC_HAS_LINK_REGISTER = false, PC_INSTRUCTION_ALIGNMENT = 1 };
#elif defined __powerpc64__
enum { PC_SP = 1, PC_FP = 31, PC_BASE = 30, PC_RA = 32, PC_RA_COLUMN = 65 };
enum { PC_HAS_LINK_REGISTER = true, PC_INSTRUCTION_ALIGNMENT = 4 };
#else /* aarch64. On any other processor, no stack is found. */
enum { PC_SP = 31, PC_FP = 29, PC_BASE = 19, PC_RA = 30, PC_RA_COLUMN = 30 };
enum { PC_HAS_LINK_REGISTER = true, PC_INSTRUCTION_ALIGNMENT = 4 };
#endif
enum { PC_REGISTERS = 33 };

typedef struct {
    uintptr_t pc;
    uint64_t known; /* a bit for each value. If PC_SP is not known, its value is a lower bound */
    uintptr_t values[PC_REGISTERS];
} pc_registers;

static inline bool pc_register_is_known(const pc_registers *registers, unsigned number) {
    return number < PC_REGISTERS && (registers->known >> number & 1);
}

static inline void pc_register_set(pc_registers *registers, unsigned number, uintptr_t value) {
    registers->values[number] = value;
    registers->known |= (uint64_t)1 << number;
}

static inline void pc_register_forget(pc_registers *registers, unsigned number) {
    registers->known &= ~((uint64_t)1 << number);
}

/* Takes the registers from the ucontext_t at `context`. */
bool pc_machine_load(pc_memory *memory, uintptr_t context, pc_registers *registers);
/* A saved return address without the signature of Arm's pointer authentication. */
uintptr_t pc_machine_strip(uintptr_t address);
/* Where a function has its return address, given its __builtin_frame_address(0). */
const uintptr_t *pc_machine_return_slot(const uintptr_t *frame);
/* The caller's registers as far as they follow from where its return address is saved. */
void pc_machine_leave_by(pc_memory *memory, uintptr_t slot, pc_registers *registers);
/* Whether the frame has the mark that the C library gives to a thread's first. */
bool pc_machine_is_outermost(pc_memory *memory, const pc_registers *registers);

typedef enum {
    PC_NO_BRANCH,
    PC_DIRECT_BRANCH,
    PC_INDIRECT_BRANCH,
    PC_SIGNAL_RETURN, /* the code that a signal handler returns to */
} pc_branch_kind;

typedef struct {
    pc_branch_kind kind;
    uintptr_t target; /* of a direct one */
} pc_branch;

/* How far above the stack pointer the code of a PC_SIGNAL_RETURN finds the ucontext_t. */
enum { PC_SIGNAL_CONTEXT_OFFSET = PC_HAS_LINK_REGISTER ? 128 : 0 };

/* The call that would return to `address`. */
pc_branch pc_machine_call_before(pc_memory *memory, uintptr_t address);
/* The jump at `address`, if an instruction starts there. */
pc_branch pc_machine_jump_at(pc_memory *memory, uintptr_t address);
/* Where a linker's stub at `address` leads. PC_NO_BRANCH if there is none. */
pc_branch pc_machine_stub_at(pc_memory *memory, uintptr_t address);
