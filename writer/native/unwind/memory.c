#include "writer/native/unwind/memory.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, NO_LINE = 1 };

/* The kernel reads the set before it objects to the first argument. */
static bool is_readable(uintptr_t page) {
    return page && syscall(SYS_rt_sigprocmask, -1, page, NULL, _NSIG / 8) != 0 && errno != EFAULT;
}

/* Not memcpy, which a sanitizer in the program would check. */
static void copy_directly(uint8_t *out, const volatile uint8_t *from, size_t size) {
    typedef uint64_t __attribute__((aligned(1), may_alias)) word;
    size_t at = 0;
    for (; at + sizeof(word) <= size; at += sizeof(word))
        *(word *)(out + at) = *(const volatile word *)(from + at);
    for (; at < size; at++)
        out[at] = from[at];
}

/* Emulators and some containers refuse process_vm_writev. This way can fault, but only if another
 * thread unmaps the page between the test and the copy. */
static bool probe_and_copy(uint8_t *out, const struct iovec *ranges, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = (uintptr_t)ranges[i].iov_base;
        uintptr_t end = start + ranges[i].iov_len;
        if (end < start)
            return false;
        for (uintptr_t page = start / PAGE * PAGE; page < end; page += PAGE)
            if (!is_readable(page))
                return false;
        copy_directly(out, ranges[i].iov_base, ranges[i].iov_len);
        out += ranges[i].iov_len;
    }
    return true;
}

bool pc_memory_gather(void *out, const struct iovec *ranges, size_t count) {
    static atomic_bool is_refused;
    struct iovec whole = {out, 0};
    for (size_t i = 0; i < count; i++)
        whole.iov_len += ranges[i].iov_len;
    if (!is_refused) {
        /* The kernel pins each remote page, so it is faster to write to ourselves than to read.
         * The process's own id names no memory once the main thread has ended. */
        long copied =
            syscall(SYS_process_vm_writev, syscall(SYS_gettid), ranges, count, &whole, 1UL, 0UL);
        if (copied >= 0 || (errno != ENOSYS && errno != EPERM && errno != EACCES))
            return copied == (long)whole.iov_len;
        is_refused = true;
    }
    return probe_and_copy(out, ranges, count);
}

void pc_memory_forget(pc_memory *memory) {
    memory->mapped = (pc_address_range){0};
    memory->last = 0;
    memory->next_to_go = 0;
    for (size_t i = 0; i < PC_MEMORY_LINES; i++)
        memory->starts[i] = NO_LINE;
}

static const uint8_t *line_at(pc_memory *memory, uintptr_t start) {
    if (memory->starts[memory->last] == start)
        return memory->lines[memory->last];
    for (uint32_t i = 0; i < PC_MEMORY_LINES; i++)
        if (memory->starts[i] == start)
            return memory->lines[memory->last = i];
    uint32_t place = memory->next_to_go;
    struct iovec range = pc_memory_range(start, PC_MEMORY_LINE);
    memory->starts[place] = NO_LINE;
    if (start < PAGE || !pc_memory_gather(memory->lines[place], &range, 1))
        return NULL;
    memory->starts[place] = start;
    memory->next_to_go = (place + 1) % PC_MEMORY_LINES;
    return memory->lines[memory->last = place];
}

bool pc_memory_read(pc_memory *memory, uintptr_t address, void *out, size_t size) {
    pc_address_range mapped = memory->mapped;
    if (address >= mapped.start && address < mapped.end && size <= mapped.end - address) {
        copy_directly(out, pc_memory_range(address, size).iov_base, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % PC_MEMORY_LINE;
        const uint8_t *line = line_at(memory, address + done - offset);
        if (!line)
            return false;
        size_t part = PC_MIN(size - done, PC_MEMORY_LINE - offset);
        memcpy((uint8_t *)out + done, line + offset, part);
        done += part;
    }
    return true;
}
