#include "writer/native/preload/signal_stack.h"

#include "writer/native/counters.h"
#include "writer/native/interpose.h"

#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* Only the pages that are used take memory. A handler of the program's with SA_ONSTACK runs here
 * too if the program has set no stack, so there is far more room than a sample needs. */
enum { STACK_SIZE = 1 << 20, GUARD_SIZE = 1 << 16 };

static PC_THREAD_LOCAL stack_t ours;     /* zeros if the thread has none */
static PC_THREAD_LOCAL stack_t programs; /* what sigaltstack shows while ours is in place */

#ifdef __x86_64__
enum { HANDLER_NEEDS = 1024 };

/* The unwinder finds its way back to the old stack by the frame pointer. */
void pc_call_on_stack(void (*work)(void), void *top);
__asm__(".pushsection .text\n"
        ".globl pc_call_on_stack\n"
        ".hidden pc_call_on_stack\n"
        ".type pc_call_on_stack, @function\n"
        "pc_call_on_stack:\n"
        ".cfi_startproc\n"
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "mov %rsi, %rsp\n"
        "call *%rdi\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size pc_call_on_stack, . - pc_call_on_stack\n"
        ".popsection");
#else
enum { HANDLER_NEEDS = 16384 };

static void pc_call_on_stack(void (*work)(void), void *top) {
    (void)top;
    work();
}
#endif

static __typeof__(sigaltstack) *next_sigaltstack(void) {
    return PC_NEXT(sigaltstack);
}

/* Whether a sample can be delivered there. If not, the program's handlers get our stack as well. */
static bool is_usable(const stack_t *stack) {
    enum { KERNEL_FRAME_SIZE = 51 /* AT_MINSIGSTKSZ */, FRAME_ON_OLD_KERNELS = 3584 };
    size_t frame = getauxval(KERNEL_FRAME_SIZE);
    return !(stack->ss_flags & SS_DISABLE) &&
           stack->ss_size >= (frame ? frame : FRAME_ON_OLD_KERNELS) + HANDLER_NEEDS;
}

bool pc_signal_stack_create(void) {
    char *block = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (block == MAP_FAILED)
        return false;
    mprotect(block, GUARD_SIZE, PROT_NONE);
    ours = (stack_t){.ss_sp = block + GUARD_SIZE, .ss_size = STACK_SIZE};
    if (next_sigaltstack()(NULL, &programs) == 0 && !is_usable(&programs))
        next_sigaltstack()(&ours, NULL);
    return true;
}

void pc_signal_stack_destroy(void) {
    stack_t present;
    if (!ours.ss_sp || next_sigaltstack()(NULL, &present) != 0)
        return;
    if (present.ss_sp == ours.ss_sp && next_sigaltstack()(&programs, NULL) != 0)
        return; /* the thread is running on it */
    char *block = (char *)ours.ss_sp - GUARD_SIZE;
    ours = (stack_t){0};
    munmap(block, GUARD_SIZE + STACK_SIZE);
}

void pc_signal_stack_call(void (*work)(void)) {
    uintptr_t offset = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)ours.ss_sp;
    if (!ours.ss_sp || offset < STACK_SIZE)
        work();
    else
        pc_call_on_stack(work, (char *)ours.ss_sp + STACK_SIZE);
}

/* The kernel judges all other requests itself. */
static bool is_served_by_ours(const stack_t *wanted) {
    enum { KERNEL_ACCEPTS = 2048 };
    return wanted->ss_flags == SS_DISABLE ||
           (wanted->ss_flags == 0 && wanted->ss_size >= KERNEL_ACCEPTS && !is_usable(wanted));
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
PC_WRAPPER int sigaltstack(const stack_t *wanted, stack_t *old) {
    if (!ours.ss_sp)
        return next_sigaltstack()(wanted, old);
    bool keeps_ours = wanted && is_served_by_ours(wanted);
    stack_t before;
    if (next_sigaltstack()(keeps_ours ? &ours : wanted, &before) != 0)
        return -1;
    if (before.ss_sp == ours.ss_sp) {
        int on_stack = programs.ss_flags & SS_DISABLE ? 0 : before.ss_flags & SS_ONSTACK;
        before = programs;
        before.ss_flags |= on_stack;
    }
    if (keeps_ours)
        programs = wanted->ss_flags ? (stack_t){.ss_flags = SS_DISABLE} : *wanted;
    if (old)
        *old = before;
    return 0;
}
