/* Helps to write wrappers, which take the place of another library's functions. */
#pragma once

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define PC_WRAPPER __attribute__((visibility("default")))

/* The function that `name` would be without this library. The first use is not signal-safe. */
#define PC_NEXT(name)                                                                              \
    __extension__({                                                                                \
        static _Atomic(void *) next;                                                               \
        if (!next)                                                                                 \
            next = dlsym(RTLD_NEXT, #name);                                                        \
        (__typeof__(name) *)next;                                                                  \
    })

/* The linker defines these. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

static inline bool pc_is_own_code(uintptr_t address) {
    return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)__etext;
}
