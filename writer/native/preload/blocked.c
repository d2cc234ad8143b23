#include "writer/native/preload/blocked.h"

#include "writer/common/thread_clock.h"
#include "writer/native/preload/unwind.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

typedef struct {
    long call; /* the system call's number, or -1 as in a page fault */
    uintptr_t stack_pointer, instruction;
} registers;

/* The file is "running", or the call's number, perhaps its arguments, and the two pointers. */
static bool read_registers(pid_t thread, registers *found) {
    char text[256];
    if (!pc_thread_file_read(thread, "syscall", text, sizeof text))
        return false;
    char *rest;
    *found = (registers){.call = strtol(text, &rest, 10)};
    while (*rest == ' ') {
        found->stack_pointer = found->instruction;
        char *next = rest + 1;
        found->instruction = strtoull(next, &rest, 16);
    }
    return found->stack_pointer != 0;
}

static bool is_in_executable(uintptr_t address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const ElfW(Phdr) *headers = (const void *)getauxval(AT_PHDR);
    size_t count = getauxval(AT_PHNUM);
    for (size_t i = 0; i < count; i++)
        if (headers[i].p_type == PT_PHDR) /* it comes before the segments */
            address -= (uintptr_t)headers - headers[i].p_vaddr;
        else if (headers[i].p_type == PT_LOAD && address - headers[i].p_vaddr < headers[i].p_memsz)
            return true;
    return false;
}

bool pc_blocked_find(pid_t thread, pthread_t handle, uint32_t parent, pc_blocked_place *place) {
    static pc_stack stack; /* ticks come one at a time */
    int64_t cpu_before;
    int64_t cpu_after;
    registers found;
    if (!pc_thread_cpu(thread, &cpu_before) || !read_registers(thread, &found))
        return false;
    pc_stack_walk_blocked(&stack, handle, found.stack_pointer, found.instruction);
    if (!pc_thread_cpu(thread, &cpu_after) || cpu_after != cpu_before)
        return false; /* it woke, and its stack has changed */
    place->node = pc_stack_node(&stack, parent);
    place->awaits_child = found.call == SYS_wait4 || found.call == SYS_waitid;
    place->is_in_libraries = !stack.python.stack.len;
    for (uint32_t i = 0; i < stack.len && place->is_in_libraries; i++)
        place->is_in_libraries = !is_in_executable(stack.frames[i].address);
    return true;
}
