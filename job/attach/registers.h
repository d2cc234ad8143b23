/* Has what `--attach` must know of each kind of CPU. */
#pragma once

#include "base/bytes.h"

#include <errno.h>
#include <sys/syscall.h>

enum { PC_KERNEL_REGISTERS = 64 }; /* room for the words of NT_PRSTATUS */

/* By their numbers in DWARF: the stack and frame pointers, and all that a call must preserve. */
#if defined(__x86_64__)
enum { PC_STACK_POINTER = 7, PC_FRAME_POINTER = 6, PC_REGISTER_COUNT = 17 };
#define PC_PRESERVED_REGISTERS (1U << 3 | 1U << 6 | 0xFU << 12)
#elif defined(__aarch64__)
enum { PC_STACK_POINTER = 31, PC_FRAME_POINTER = 29, PC_REGISTER_COUNT = 32 };
#define PC_PRESERVED_REGISTERS (0x7FFU << 19)
#else
enum { PC_STACK_POINTER = 1, PC_FRAME_POINTER = 31, PC_REGISTER_COUNT = 66 };
#define PC_PRESERVED_REGISTERS (~0U << 14)
#endif

/* Puts the kernel's words into DWARF's order. Returns the instruction pointer, or 0 on a CPU that
 * is not known. */
static inline uint64_t pc_registers_convert(const uint64_t *words, uint64_t *registers) {
#if defined(__x86_64__)
    static const uint8_t places[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
    for (size_t i = 0; i < PC_COUNT(places); i++)
        registers[i] = words[places[i]];
    return registers[16];
#elif defined(__aarch64__) || defined(__powerpc64__)
    memcpy(registers, words, 32 * sizeof *words);
    registers[65] = words[36]; /* POWER's link register */
    return words[32];
#else
    (void)words;
    (void)registers;
    return 0;
#endif
}

/* A running thread can enter a call such as epoll_wait just before it is stopped, which then fails
 * with EINTR. This has the kernel repeat the call, unless a signal handler runs first. True if the
 * words have changed. */
static inline bool pc_registers_restart_call(uint64_t *words) {
#if defined(__x86_64__)
    enum { RESULT = 10, CALL = 15, RESTART_UNLESS_HANDLED = 514 };
    int64_t call = (int64_t)words[CALL];
    if (call < 0 || call == SYS_close || call == SYS_connect || (int64_t)words[RESULT] != -EINTR)
        return false;
    words[RESULT] = (uint64_t)-RESTART_UNLESS_HANDLED;
    return true;
#else
    (void)words;
    return false;
#endif
}
