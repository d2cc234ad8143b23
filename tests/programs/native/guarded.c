/* Runs beneath a guard page on its own stack. Built without unwind tables, so that a walk has to
 * search across that page. */
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
    enum { LARGEST_PAGE = 1 << 16 };
    char area[2 * LARGEST_PAGE];
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *guard = area + -(uintptr_t)area % page;
    if (mprotect(guard, page, PROT_NONE) != 0)
        return 1;
    for (volatile int turn = 0; turn < 200000000; turn++)
        continue;
    return mprotect(guard, page, PROT_READ | PROT_WRITE);
}
