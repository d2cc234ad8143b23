/* Has the dump written when the program ends in a way that runs no destructor. */
#include "writer/native/interpose.h"
#include "writer/native/process.h"

#include <stdlib.h>
#include <unistd.h>

static __typeof__(abort) *next_abort(void) {
    return PC_NEXT(abort);
}

static __typeof__(_exit) *next_exit(void) {
    return PC_NEXT(_exit);
}

static __typeof__(__assert_fail) *next_assert_fail(void) {
    return PC_NEXT(__assert_fail);
}

/* Their first use may be in a handler. */
__attribute__((constructor)) static void watch_ends(void) {
    next_abort();
    next_exit();
    next_assert_fail();
    at_quick_exit(pc_process_end);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

PC_WRAPPER void _exit(int status) {
    pc_process_end();
    next_exit()(status);
    __builtin_unreachable();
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
                              const char *function) {
    pc_process_fail();
    next_assert_fail()(claim, file, line, function);
    __builtin_unreachable();
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
