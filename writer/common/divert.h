/* Diverts a process's calls of C library functions, for a writer that was not preloaded. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    void *replacement;
    void **original; /* is set first, to the function that had the name; NULL if none had */
} pc_diverted_function;

/* From now on every library, loaded already or later, calls the replacements, and dlsym finds them.
 * Where the system forbids that, the calls stay as they are. */
void pc_divert_functions(const pc_diverted_function *functions, size_t count);
