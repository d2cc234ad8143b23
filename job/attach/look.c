#include "job/attach/look.h"

#include "analysis/imbalance/wait_rules.h"
#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/intern.h"
#include "job/attach/py_spy.h"

#include <dirent.h>
#include <stdio.h>
#include <strings.h>
#include <sys/uio.h>

enum { DEEPEST_PYTHON_STACK = 1 << 20 }; /* bytes */

static bool is_mpi(const pc_named_frame *frame) {
    pc_bytes name = pc_bytes_of(frame->name);
    return pc_known_wait(pc_bytes_of(frame->object), name) == PC_WAITS_IN_MPI ||
           pc_bytes_find(name, "MPI_File_");
}

/* The name without the P of the profiling interface, if it is of the standard; or else NULL. */
static const char *standard_name(const char *name) {
    name += *name == 'P' || *name == 'p';
    return strncasecmp(name, "MPI_", strlen("MPI_")) == 0 ? name : NULL;
}

/* Ends the frames with the MPI call, if there is one, and without the bindings that led to it.
 * Returns the index of its activation, or SIZE_MAX. */
static size_t cut_at_mpi(pc_named_frames *frames) {
    size_t first = 0;
    while (first < frames->len && !is_mpi(&frames->items[first]))
        first++;
    if (first == frames->len)
        return SIZE_MAX;
    size_t call = first;
    while (call < frames->len && !standard_name(frames->items[call].name))
        call++;
    if (call < frames->len)
        frames->items[first] = (pc_named_frame){"", standard_name(frames->items[call].name), 0, "",
                                                frames->items[call].activation};
    frames->len = first + 1;
    return frames->items[first].activation;
}

/* What calls `main` is the same in every program. */
static void start_at_main(pc_named_frames *frames) {
    for (size_t i = 0; i < frames->len; i++) {
        if (strcmp(frames->items[i].name, "main") != 0)
            continue;
        frames->len -= i;
        memmove(frames->items, frames->items + i, frames->len * sizeof *frames->items);
        return;
    }
}

static void note_callers(pc_seen_thread *thread, const pc_thread_state *state,
                         const pc_activations *calls, size_t caller) {
    pc_bytes stack = pc_buffer_bytes(&state->stack);
    thread->is_in_mpi = true;
    thread->caller = calls->items[caller];
    size_t to = PC_MIN(calls->items[calls->len - 1].sp - state->stack_start, stack.len);
    size_t from = PC_MIN(thread->caller.sp - state->stack_start, to);
    thread->callers_hash = pc_hash_bytes(pc_bytes_slice(stack, from, to), 0);
    thread->watched_len = PC_MIN(to - from, PC_WATCHED_BYTES);
    thread->watched_hash =
        pc_hash_bytes(pc_bytes_slice(stack, from, from + thread->watched_len), 0);
}

static bool add_thread(pc_look *look, pc_unwinder *unwinder, const pc_thread_state *state,
                       pc_activations *calls) {
    if (!PC_PUSH(look->threads,
                 (pc_seen_thread){state->id, state->is_blocked, state->is_stopped, state->switches,
                                  state->sleeps, state->sp, state->cpu}))
        return false;
    pc_seen_thread *thread = &look->threads.items[look->threads.len - 1];
    if (!pc_unwinder_walk(unwinder, state, calls, &thread->frames, &look->texts))
        return false;
    start_at_main(&thread->frames);
    size_t call = cut_at_mpi(&thread->frames);
    if (call != SIZE_MAX && call + 1 < calls->len)
        note_callers(thread, state, calls, call + 1);
    return true;
}

static bool add_threads(pc_look *look, const pc_target_process *process, pc_unwinder *unwinder,
                        pc_error *err) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/task", process->pid);
    DIR *tasks = opendir(path);
    if (!tasks)
        return true;
    pc_thread_state state = {0};
    pc_activations calls = {0};
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(tasks));) {
        if (!pc_is_digit(*entry->d_name))
            continue;
        ok = pc_thread_state_take(&state, process, strtol(entry->d_name, NULL, 10), err);
        if (ok && !state.is_gone)
            ok = add_thread(look, unwinder, &state, &calls) || pc_fail_nomem(err);
    }
    closedir(tasks);
    pc_buffer_free(&state.stack);
    free(calls.items);
    return ok;
}

bool pc_look_take(pc_look *look, long pid, pc_error *err) {
    *look = (pc_look){pid};
    pc_target_process process;
    bool ok = pc_target_process_open(&process, pid, err);
    pc_unwinder *unwinder = ok && process.memory >= 0 ? pc_unwinder_create(&process) : NULL;
    if (unwinder)
        ok = add_threads(look, &process, unwinder, err);
    pc_unwinder_destroy(unwinder);
    pc_target_process_close(&process);
    look->time = pc_nanoseconds(CLOCK_REALTIME);
    for (size_t i = 0; i < look->threads.len; i++)
        look->threads.items[i].since = look->time;
    return ok;
}

void pc_look_free(pc_look *look) {
    for (size_t i = 0; i < look->threads.len; i++)
        free(look->threads.items[i].frames.items);
    free(look->threads.items);
    pc_arena_free(&look->texts);
}

void pc_look_watch(pc_look *look) {
    for (size_t i = 0; i < look->threads.len; i++) {
        pc_seen_thread *thread = &look->threads.items[i];
        if (!thread->watched_len || thread->has_left)
            continue;
        uint8_t bytes[PC_WATCHED_BYTES];
        const struct iovec own = {bytes, thread->watched_len};
        // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process
        const struct iovec theirs = {(void *)thread->caller.sp, thread->watched_len};
        if (process_vm_readv((pid_t)look->pid, &own, 1, &theirs, 1, 0) == (ssize_t)own.iov_len)
            thread->has_left =
                pc_hash_bytes((pc_bytes){bytes, own.iov_len}, 0) != thread->watched_hash;
    }
}

static bool is_in_same_call(const pc_seen_thread *before, const pc_seen_thread *after) {
    if (!before->is_in_mpi || !after->is_in_mpi || before->has_left ||
        before->caller.pc != after->caller.pc || before->callers_hash != after->callers_hash)
        return false;
    uint32_t known = before->caller.known & after->caller.known;
    for (size_t i = 0; i < PC_FRAME_REGISTERS; i++)
        if (known >> i & 1 && before->caller.registers[i] != after->caller.registers[i])
            return false;
    return true;
}

/* A thread that wakes now and then is often found waiting for a core, if the machine is busy. One
 * of its sleeps may be the stop for the first look. */
static bool has_only_woken(const pc_seen_thread *before, const pc_seen_thread *after, int64_t gap) {
    enum { LEAST_PART_RUNNING = 50 };
    bool has_slept = before->is_blocked || after->sleeps > before->sleeps + 1;
    return has_slept && before->cpu > 0 && after->cpu - before->cpu < gap / LEAST_PART_RUNNING;
}

void pc_look_compare(pc_look *second, const pc_look *first) {
    for (size_t i = 0; i < second->threads.len; i++) {
        pc_seen_thread *after = &second->threads.items[i];
        for (size_t j = 0; j < first->threads.len; j++) {
            const pc_seen_thread *before = &first->threads.items[j];
            if (before->id != after->id)
                continue;
            bool has_slept =
                before->is_blocked && after->is_blocked && before->switches == after->switches;
            if (has_slept || is_in_same_call(before, after))
                after->since = first->time;
            after->is_blocked |= has_only_woken(before, after, second->time - first->time);
        }
    }
}

/* Python */

/* The index after the innermost frame of the interpreter's loop, or 0 if there is none. */
static size_t after_interpreter(const pc_named_frames *frames) {
    size_t end = frames->len;
    while (end && !strstr(frames->items[end - 1].name, "PyEval_Eval"))
        end--;
    return end;
}

/* Before 3.11 Python knows only the pthread_t, which the C library keeps just above the stack. */
static const pc_python_thread *find_by_handle(const pc_python_threads *threads, uint64_t sp) {
    for (size_t i = 0; i < threads->len; i++)
        if (!threads->items[i].id && threads->items[i].handle - sp < DEEPEST_PYTHON_STACK)
            return &threads->items[i];
    return NULL;
}

static const pc_python_thread *find_python(const pc_python_threads *threads, const pc_look *look,
                                           const pc_seen_thread *thread) {
    for (size_t i = 0; i < threads->len; i++)
        if (threads->items[i].id == thread->id)
            return &threads->items[i];
    if (thread->id != look->pid)
        return find_by_handle(threads, thread->sp);
    for (size_t i = 0; i < threads->len; i++) {
        bool is_taken = threads->items[i].id;
        for (size_t j = 0; !is_taken && j < look->threads.len; j++)
            is_taken = find_by_handle(threads, look->threads.items[j].sp) == &threads->items[i];
        if (!is_taken)
            return &threads->items[i];
    }
    return NULL;
}

static bool replace_interpreter(pc_seen_thread *thread, const pc_python_thread *python) {
    const pc_named_frames *native = &thread->frames;
    size_t first = after_interpreter(native);
    if (!first || !python || !python->frames.len)
        return true;
    pc_named_frames frames = {0};
    frames.items = PC_NEW_ARRAY(pc_named_frame, python->frames.len + native->len);
    if (!frames.items)
        return false;
    for (size_t i = python->frames.len; i--;)
        frames.items[frames.len++] = python->frames.items[i];
    for (size_t i = first; i < native->len; i++) {
        const pc_named_frame *frame = &native->items[i];
        /* Of the interpreter's own frames, only a wait for a lock says something. */
        if (strcmp(frame->object, native->items[first - 1].object) != 0 ||
            strstr(frame->name, "PyThread_acquire_lock"))
            frames.items[frames.len++] = *frame;
    }
    free(thread->frames.items);
    thread->frames = frames;
    return true;
}

bool pc_look_add_python(pc_look *look, pc_error *err) {
    bool is_python = false;
    for (size_t i = 0; i < look->threads.len; i++)
        is_python |= after_interpreter(&look->threads.items[i].frames) > 0;
    pc_python_threads threads = {0};
    bool ok = !is_python || pc_py_spy_dump(look->pid, &threads, &look->texts, err);
    for (size_t i = 0; ok && i < look->threads.len; i++) {
        pc_seen_thread *thread = &look->threads.items[i];
        ok = replace_interpreter(thread, find_python(&threads, look, thread)) || pc_fail_nomem(err);
    }
    pc_python_threads_free(&threads);
    return ok;
}
