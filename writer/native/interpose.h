/* Helps to write wrappers, which take the place of another library's functions. */
#pragma once

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define PC_WRAPPER __attribute__((visibility("default")))

/* libprofconcat exports no wrapper. It diverts the calls to them after it has looked up the rest.
 */
#ifndef PC_NEXT_SCOPE
#define PC_NEXT_SCOPE RTLD_NEXT
#endif

/* The function that `name` would be without this library. The first use is not signal-safe. */
#define PC_NEXT(name)                                                                              \
    __extension__({                                                                                \
        static _Atomic(void *) next;                                                               \
        if (!next)                                                                                 \
            next = dlsym(PC_NEXT_SCOPE, #name);                                                    \
        (__typeof__(name) *)next;                                                                  \
    })

/* assert.h declares it only without NDEBUG. */
void __assert_fail(const char *claim, const char *file, unsigned line, const char *function);

/* The linker defines these. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

static inline bool pc_is_own_code(uintptr_t address) {
    return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)__etext;
}
