#include "writer/native/preload/unwind_guards.h"

#include "base/bytes.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *const thrower_names[] = {"_Unwind_RaiseException", "_Unwind_Resume",
                                            "_Unwind_Resume_or_Rethrow", "_Unwind_ForcedUnwind"};
static uintptr_t throwers[PC_COUNT(thrower_names)];

void pc_unwind_guards_prepare(void) {
    for (size_t i = 0; i < PC_COUNT(throwers); i++)
        throwers[i] = (uintptr_t)dlsym(RTLD_DEFAULT, thrower_names[i]);
    dlerror();
}

bool pc_is_thrower(uintptr_t function) {
    for (size_t i = 0; i < PC_COUNT(throwers); i++)
        if (function == throwers[i])
            return true;
    return false;
}

/* The kernel reads the set before it objects to the first argument. */
bool pc_is_readable(const void *address) {
    return (uintptr_t)address >= 4096 &&
           syscall(SYS_rt_sigprocmask, -1, address, NULL, _NSIG / 8) != 0 && errno != EFAULT;
}

#ifdef __x86_64__
// NOLINTBEGIN(performance-no-int-to-ptr)

/* Where the instruction at `at` points, if it is `opcode` and a relative address; otherwise 0. */
static uintptr_t operand_of(uintptr_t at, const char *opcode) {
    size_t len = strlen(opcode);
    int32_t distance;
    if (!pc_is_readable((void *)at) || memcmp((void *)at, opcode, len) != 0)
        return 0;
    memcpy(&distance, (void *)(at + len), sizeof distance);
    return at + len + sizeof distance + (uintptr_t)distance;
}

static bool holds(uintptr_t slot, uintptr_t function) {
    return pc_is_readable((void *)slot) && memcmp((void *)slot, &function, sizeof function) == 0;
}

bool pc_follows_call(uintptr_t address, uintptr_t function) {
    static const char call[] = "\xE8", call_through[] = "\xFF\x15";
    static const char jump_through[] = "\xFF\x25", bounded_jump_through[] = "\xF2\xFF\x25";
    enum { ENDBR = 4 }; /* a library's stub may start with one */
    uintptr_t stub = operand_of(address - 5, call);
    return stub == function || holds(operand_of(stub, jump_through), function) ||
           holds(operand_of(stub + ENDBR, jump_through), function) ||
           holds(operand_of(stub + ENDBR, bounded_jump_through), function) ||
           holds(operand_of(address - 6, call_through), function);
}

bool pc_has_lost_frame_pointer(struct _Unwind_Context *context, const uint8_t *table,
                               const pc_stack_frame *frame) {
    enum { RBP = 6, TABLE_HEADER = 16, PROLOGUE = 8, RETURN = 0xC3, PAGE = 4096 };
    static const uint8_t frame_is_at_rbp[] = {0x0D, RBP}; /* DW_CFA_def_cfa_register */
    uint32_t length;
    memcpy(&length, table, sizeof length);
    size_t size = sizeof length + length;
    if (size <= TABLE_HEADER ||
        !memmem(table + TABLE_HEADER, size - TABLE_HEADER, frame_is_at_rbp, sizeof frame_is_at_rbp))
        return false;
    uintptr_t saved = _Unwind_GetGR(context, RBP) + sizeof(uintptr_t);
    if (saved / PAGE == (uintptr_t)frame->bottom / PAGE || pc_is_readable((void *)saved))
        return false;
    /* At either end of the function the register is still the caller's, and is not used. */
    return frame->slot || (frame->address - frame->function >= PROLOGUE &&
                           *(const uint8_t *)frame->address != RETURN);
}

// NOLINTEND(performance-no-int-to-ptr)
#else

bool pc_follows_call(uintptr_t address, uintptr_t function) {
    (void)address;
    (void)function;
    return false;
}

bool pc_has_lost_frame_pointer(struct _Unwind_Context *context, const uint8_t *table,
                               const pc_stack_frame *frame) {
    (void)context;
    (void)table;
    (void)frame;
    return false;
}

#endif
