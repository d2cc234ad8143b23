#include "job/attach/thread_state.h"

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/env/process.h"
#include "base/env/task_files.h"
#include "job/attach/registers.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGEST_STACK = 1 << 20, RED_ZONE = 512, ATTEMPTS = 8 };
static const double longest_stop = 2, short_pause = 0.0002, retry_pause = 0.005;

static bool fail_forbidden(long pid, pc_error *err) {
    pc_buffer scope = {0};
    pc_file_read("/proc/sys/kernel/yama/ptrace_scope", &scope, &(pc_error){0});
    const char *remedy =
        scope.len && *scope.data != '0'
            ? "Ask the administrator for `sysctl kernel.yama.ptrace_scope=0`"
            : "Detach any debugger from it, give a container the capability SYS_PTRACE, and see "
              "that the program is not setuid or otherwise undumpable";
    pc_buffer_free(&scope);
    return pc_fail(err, PC_ERR_UNSUPPORTED,
                   "ptrace is not allowed on process %ld. %s. Or start the job with `profconcat "
                   "run` or `python -m profconcat`, whose dumps give `where` without ptrace",
                   pid, remedy);
}

bool pc_target_process_open(pc_target_process *process, long pid, pc_error *err) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/mem", pid);
    *process = (pc_target_process){pid, open(path, O_RDONLY | O_CLOEXEC)};
    if (process->memory >= 0)
        return pc_process_read(pid, "maps", &process->maps) || !process->maps.failure ||
               pc_fail_nomem(err);
    int cause = errno;
    if (!pc_process_find(pid).is_running || cause == ESRCH)
        return true;
    errno = cause;
    return cause == EACCES || cause == EPERM ? fail_forbidden(pid, err)
                                             : pc_fail_errno(err, "cannot open %s", path);
}

void pc_target_process_close(pc_target_process *process) {
    if (process->memory >= 0)
        close(process->memory);
    pc_buffer_free(&process->maps);
}

/* Only within the stack's own mapping: what follows may be a device's memory. */
static void copy_stack(pc_thread_state *state, const pc_target_process *process) {
    state->stack.len = 0;
    for (pc_bytes rest = pc_buffer_bytes(&process->maps); rest.len;) {
        pc_bytes line = pc_bytes_split(&rest, '\n');
        char *dash;
        uint64_t start = strtoull((const char *)line.data, &dash, 16);
        uint64_t end = strtoull(dash + 1, NULL, 16);
        if (state->sp < start || state->sp >= end)
            continue;
        state->stack_start = PC_MAX(start, state->sp - RED_ZONE);
        size_t len = PC_MIN(end - state->stack_start, LARGEST_STACK);
        uint8_t *room = pc_buffer_room(&state->stack, len);
        ssize_t got = room ? pread(process->memory, room, len, (off_t)state->stack_start) : 0;
        state->stack.len = (size_t)PC_MAX(got, 0);
        return;
    }
}

static bool read_task(const pc_target_process *process, long thread, const char *name,
                      pc_buffer *content) {
    char path[64];
    snprintf(path, sizeof path, "task/%ld/%s", thread, name);
    return pc_process_read(process->pid, path, content);
}

/* Its state is 0 if the thread is gone. */
static pc_task_status read_status(const pc_target_process *process, long thread,
                                  pc_buffer *scratch) {
    const char *text = read_task(process, thread, "status", scratch) ? pc_buffer_text(scratch) : "";
    pc_task_status status = pc_task_status_parse(text);
    if (status.state == 'Z' || status.state == 'X')
        status.state = 0;
    return status;
}

static uint64_t switches_of(pc_task_status status) {
    return (uint64_t)PC_MAX(status.sleeps + status.preemptions, 0);
}

static int64_t read_cpu_time(const pc_target_process *process, long thread, pc_buffer *scratch) {
    if (!read_task(process, thread, "schedstat", scratch))
        return -1;
    return strtoll(pc_buffer_text(scratch), NULL, 10);
}

static bool read_pointers(pc_thread_state *state, const pc_target_process *process,
                          pc_buffer *scratch) {
    if (!read_task(process, state->id, "syscall", scratch))
        return false;
    pc_task_syscall found = pc_task_syscall_parse(pc_buffer_text(scratch));
    state->sp = found.stack_pointer;
    state->pc = found.instruction;
    return state->sp;
}

/* Running threads */

typedef struct {
    pc_thread_state *state;
    const pc_target_process *process;
    int failure; /* an errno value */
} interruption;

/* The stop stays unreaped, so a signal that it holds is delivered even if this process dies. */
static bool await_stop(long thread, siginfo_t *stop) {
    for (double end = pc_clock_now() + longest_stop; pc_clock_now() < end;) {
        stop->si_pid = 0;
        if (waitid(P_PID, (id_t)thread, stop, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
            return false;
        if (stop->si_pid)
            return stop->si_code == CLD_TRAPPED;
        pc_clock_sleep(short_pause);
    }
    return false;
}

/* A thread that has not stopped cannot be detached, but it is released when its tracer ends. So
 * each stop has a thread of its own. */
static void *interrupt(void *context) {
    interruption *task = context;
    pc_thread_state *state = task->state;
    pid_t thread = (pid_t)state->id;
    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0 ||
        ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) != 0) {
        task->failure = errno;
        return NULL;
    }
    siginfo_t stop;
    if (!await_stop(thread, &stop))
        return NULL;
    bool holds_signal = stop.si_status >> 8 != PTRACE_EVENT_STOP;
    uint64_t words[PC_KERNEL_REGISTERS] = {0};
    struct iovec set = {words, sizeof words};
    if (ptrace(PTRACE_GETREGSET, thread, (long)NT_PRSTATUS, &set) == 0) {
        if (pc_registers_restart_call(words))
            ptrace(PTRACE_SETREGSET, thread, (long)NT_PRSTATUS, &set);
        state->pc = pc_registers_convert(words, state->registers);
        state->sp = state->registers[PC_STACK_POINTER];
        state->has_registers = state->pc;
    }
    if (state->has_registers)
        copy_stack(state, task->process);
    ptrace(PTRACE_DETACH, thread, NULL, holds_signal ? (long)stop.si_status : 0L);
    return NULL;
}

static int take_running(pc_thread_state *state, const pc_target_process *process) {
    interruption task = {state, process};
    pthread_t tracer;
    int failure = pthread_create(&tracer, NULL, interrupt, &task);
    if (failure)
        return failure;
    pthread_join(tracer, NULL);
    return task.failure;
}

/* False if it has run meanwhile. */
static bool take_blocked(pc_thread_state *state, const pc_target_process *process,
                         pc_task_status before, pc_buffer *scratch) {
    if (!read_pointers(state, process, scratch))
        return false;
    copy_stack(state, process);
    pc_task_status after = read_status(process, state->id, scratch);
    state->is_blocked = after.state == before.state && switches_of(after) == switches_of(before);
    state->is_stopped = state->is_blocked && strchr("Tt", after.state);
    return state->is_blocked;
}

bool pc_thread_state_take(pc_thread_state *state, const pc_target_process *process, long thread,
                          pc_error *err) {
    *state = (pc_thread_state){thread, .is_gone = true, .stack = state->stack};
    pc_buffer scratch = {0};
    state->cpu = read_cpu_time(process, thread, &scratch);
    int failure = 0;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        pc_task_status status = read_status(process, thread, &scratch);
        state->switches = switches_of(status);
        state->sleeps = (uint64_t)PC_MAX(status.sleeps, 0);
        failure = status.state == 'R' ? take_running(state, process) : 0;
        if (status.state && status.state != 'R')
            take_blocked(state, process, status, &scratch);
        state->is_gone = !state->has_registers && !state->is_blocked;
        if (!state->is_gone || !status.state)
            break;
        if (failure) /* another `where` may have it just now */
            pc_clock_sleep(retry_pause);
    }
    bool has_memory = !scratch.failure && !state->stack.failure;
    pc_buffer_free(&scratch);
    if (failure == EPERM || failure == EACCES || failure == ENOSYS)
        return fail_forbidden(process->pid, err);
    errno = failure;
    if (failure && failure != ESRCH)
        return pc_fail_errno(err, "cannot look at process %ld", process->pid);
    return has_memory || pc_fail_nomem(err);
}
