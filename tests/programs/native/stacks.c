/* Stacks that the unwind tables alone do not explain. Takes a scenario's name. */
#include "burn.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static volatile int turns;

/* Like a BLAS kernel, it has no table, and makes room on the stack which it never clears. */
void kernel(long spins);
extern const char kernel_end[];
// clang-format off
__asm__(".pushsection .text\n.p2align 4\n.globl kernel, kernel_end\n.hidden kernel_end\n"
        ".type kernel, %function\nkernel:\n"
#if defined __x86_64__
        "push %rbx; push %rbp; mov %rsp, %rbx; sub $20000, %rsp; and $-4096, %rsp; mov %rdi, %rbp\n"
        "1: dec %rbp; jnz 1b\n"
        "mov %rbx, %rsp; pop %rbp; pop %rbx; ret\n"
#elif defined __aarch64__
        "sub sp, sp, 176\n1: subs x0, x0, 1\nb.ne 1b\nadd sp, sp, 176\nret\n"
#else
        "addi 1, 1, -512; mtctr 3\n1: bdnz 1b\naddi 1, 1, 512; blr\n"
#endif
        "kernel_end:\n.size kernel, . - kernel\n.popsection");
// clang-format on

static void (*volatile chosen_kernel)(long) = kernel;

/* Leaves return addresses where the kernel's room will be. */
KEPT static void litter(int depth) { // NOLINT(misc-no-recursion)
    static void (*volatile again)(int) = litter;
    char text[64];
    turns += snprintf(text, sizeof text, "%f", depth * 0.5);
    if (depth)
        again(depth - 1);
    turns++;
}

KEPT static void directly(void) {
    litter(20);
    kernel(3000000);
    turns++;
}

KEPT static void by_pointer(void) {
    litter(20);
    chosen_kernel(3000000);
    turns--;
}

static void no_tables(void) {
    for (double end = cpu_seconds() + 0.3; cpu_seconds() < end;) {
        directly();
        by_pointer();
    }
}

static void generated(void) {
    size_t size = (size_t)(kernel_end - (const char *)kernel);
    char *copy =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(copy != MAP_FAILED);
    memcpy(copy, (const void *)kernel, size);
    __builtin___clear_cache(copy, copy + size);
    chosen_kernel = (void (*)(long))copy;
    for (double end = cpu_seconds() + 0.2; cpu_seconds() < end;)
        by_pointer();
}

KEPT static void heavy(void) {
    BURN(0.2);
}

static void handler(int number) {
    heavy();
    turns += number;
}

static void in_handler(void) {
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    turns++;
}

static void coroutine(void) {
    heavy();
    turns++;
}

static void in_coroutine(void) {
    static char stack[1 << 16];
    static ucontext_t outer, inner;
    CHECK(getcontext(&inner) == 0);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, coroutine, 0);
    CHECK(swapcontext(&outer, &inner) == 0);
}

/* Its stack pointer leads nowhere. */
static void no_stack(void) {
#ifdef __x86_64__
    for (double end = cpu_seconds() + 0.2; cpu_seconds() < end;)
        __asm__ volatile("mov %%rsp, %%rdx; mov $4096, %%esp; mov $3000000, %%ecx;"
                         "1: dec %%ecx; jnz 1b; mov %%rdx, %%rsp" ::
                             : "rcx", "rdx", "memory");
#endif
}

/* As some containers do. */
static void confined(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    no_tables();
    no_stack();
}

/* An array of unknown size makes a function find its frame by the frame pointer. */
KEPT static void with_array(void) {
    volatile char *array = __builtin_alloca(30000 + (size_t)turns % 2);
    array[0] = 1;
    usleep(300000);
    turns += array[0];
}

static void blocks(void) {
    litter(40);
    with_array();
    turns++;
}

int main(int argc, char **argv) {
    static const scenario all[] = {
        SCENARIO(no_tables), SCENARIO(generated), SCENARIO(in_handler), SCENARIO(in_coroutine),
        SCENARIO(no_stack),  SCENARIO(confined),  SCENARIO(blocks),     {0}};
    CHECK(argc > 1);
    scenario_named(all, argv[1])->run();
    return 0;
}
