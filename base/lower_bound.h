/* Finds the place of a key in a sorted array, which bsearch does not give. */
#pragma once

#include <stddef.h>

/* The first index below `count` at which `precedes` is false, or else `count`. That is an
 * expression in the index, which it calls `at`, and must be true of a leading run only. */
#define PC_LOWER_BOUND(count, at, precedes)                                                        \
    __extension__({                                                                                \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (count); low_ < high_;) {                                              \
            const size_t at = low_ + (high_ - low_) / 2; /* NOLINT(*-macro-parentheses) */         \
            if (precedes)                                                                          \
                low_ = (at) + 1;                                                                   \
            else                                                                                   \
                high_ = (at);                                                                      \
        }                                                                                          \
        low_;                                                                                      \
    })
