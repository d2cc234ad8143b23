/* Work for the profilers of native code: inlined, recursive, and called from two places. */
#include <stdlib.h>

static volatile double sink;

static inline __attribute__((always_inline)) void blend(long at) {
    sink = sink * 0.5 + (double)at;
}

__attribute__((noinline)) static void relax(long count) {
    for (long at = 0; at < count; at++)
        blend(at);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) static void coarsen(int level, long count) {
    relax(count);
    if (level)
        coarsen(level - 1, count / 2);
    sink = 0;
}

int main(int argc, char **argv) {
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
    relax(count);
    coarsen(3, count);
    return 0;
}
