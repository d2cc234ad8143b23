#include "writer/native/preload/blocked.h"

#include "base/env/task_files.h"
#include "writer/common/thread_clock.h"
#include "writer/native/preload/unwind.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

static bool read_registers(pid_t thread, pc_task_syscall *found) {
    char text[256];
    if (!pc_thread_file_read(thread, "syscall", text, sizeof text))
        return false;
    *found = pc_task_syscall_parse(text);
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
    pc_task_syscall found;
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
