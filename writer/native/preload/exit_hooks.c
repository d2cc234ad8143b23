/* The ways to end a program that run no destructor. */
#include "writer/native/preload/interpose.h"
#include "writer/native/process.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static __typeof__(abort) *next_abort(void) {
    return PC_NEXT(abort);
}

__attribute__((constructor)) static void watch_ends(void) {
    next_abort(); /* its first use may be in a handler */
    at_quick_exit(pc_process_end);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

PC_WRAPPER void _exit(int status) {
    pc_process_end();
    for (;;)
        syscall(SYS_exit_group, status);
}

PC_WRAPPER void _Exit(int status) {
    _exit(status);
}

/* An uncaught C++ exception ends here too. The C library's own aborts, as for a corrupt heap, do
 * not, which is as well. */
PC_WRAPPER void abort(void) {
    pc_process_fail();
    next_abort()();
    __builtin_unreachable();
}

PC_WRAPPER void __assert_fail(const char *claim, const char *file, unsigned line,
                              const char *function);
void __assert_fail(const char *claim, const char *file, unsigned line, const char *function) {
    pc_process_fail();
    PC_NEXT(__assert_fail)(claim, file, line, function);
    __builtin_unreachable();
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
