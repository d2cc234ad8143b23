/* The kernel counts a thread's CPU time and its time in a run queue. The rest of the wall time is
 * blocked time if the thread went to sleep meanwhile. Otherwise a hypervisor or a CPU quota took
 * it, and it counts as ready. */
#include "writer/common/thread_clock.h"

#include "base/clock.h"
#include "base/env/task_files.h"
#include "base/hash_index.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHORTEST_BOOKED = 200000, KEPT_FILES = 128 };

pid_t pc_thread_id(void) {
    return (pid_t)syscall(SYS_gettid);
}

typedef struct {
    const char *file; /* NULL if none is open */
    pid_t thread;
    int fd;
} open_file;

/* Only the ticker's thread uses them. They close with it. */
static open_file kept_files[KEPT_FILES];
/* Set on that thread. A thread-local variable of a loaded library is allocated at its first use,
 * and the loader ends the process if that fails. */
static pthread_key_t keeper;
static _Atomic bool has_keeper;

void pc_thread_files_keep_open(void) {
    memset(kept_files, 0, sizeof kept_files);
    if (has_keeper || pthread_key_create(&keeper, NULL) == 0) {
        has_keeper = true;
        pthread_setspecific(keeper, kept_files);
    }
}

/* These avoid the C library, whose calls are cancellation points that other tools wrap. */

static void close_file(open_file *open) {
    if (open->file)
        syscall(SYS_close, open->fd);
    open->file = NULL;
}

static bool reopen_file(open_file *open, pid_t thread, const char *file) {
    char path[64];
    close_file(open);
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", (int)thread, file);
    int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    *open = (open_file){fd < 0 ? NULL : file, thread, fd};
    return fd >= 0;
}

bool pc_thread_file_read(pid_t thread, const char *file, char *text, size_t size) {
    open_file once = {0};
    bool keeps_files = has_keeper && pthread_getspecific(keeper);
    uintptr_t key[] = {(uintptr_t)file, (uintptr_t)thread};
    open_file *open = keeps_files ? &kept_files[pc_hash_key(key, sizeof key) % KEPT_FILES] : &once;
    bool is_open = open->file == file && open->thread == thread;
    if (!is_open && !reopen_file(open, thread, file))
        return false;
    long len = syscall(SYS_pread64, open->fd, text, size - 1, 0L);
    if (len <= 0 || !keeps_files)
        close_file(open);
    text[PC_MAX(len, 0)] = 0;
    return len > 0;
}

void pc_thread_name(pid_t thread, char name[PC_THREAD_NAME_SIZE]) {
    char text[PC_THREAD_NAME_SIZE] = {0};
    if (!pc_thread_file_read(thread, "comm", text, sizeof text))
        return;
    text[strcspn(text, "\n")] = 0;
    memcpy(name, text, sizeof text);
}

/* As pthread_getcpuclockid makes it, which must not be called for a thread that may have ended. */
bool pc_thread_cpu(pid_t thread, int64_t *cpu) {
    struct timespec time;
    if (clock_gettime((clockid_t)(~(unsigned)thread << 3 | 6), &time) != 0)
        return false;
    *cpu = (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
    return true;
}

/* The last value if it cannot be read. A wait is counted only once it is over. */
static int64_t read_queued(const pc_thread_clock *clock) {
    char text[80];
    const char *second = pc_thread_file_read(clock->thread, "schedstat", text, sizeof text)
                             ? strchr(text, ' ')
                             : NULL;
    return second ? strtoll(second, NULL, 10) : clock->queued;
}

/* Apart from its caller, which may run on a thread with a small stack. -1 if it is not known. */
__attribute__((noinline)) static int64_t read_others_sleeps(pc_thread_clock *clock) {
    char text[8192];
    if (!pc_thread_file_read(clock->thread, "status", text, sizeof text))
        return -1;
    pc_task_status status = pc_task_status_parse(text);
    clock->is_blocked = status.state && status.state != 'R';
    return status.sleeps;
}

/* Says whether the thread has been asleep since the last call. */
static bool read_status(pc_thread_clock *clock) {
    bool was_blocked = clock->is_blocked;
    int64_t earlier_count = clock->sleep_count;
    struct rusage usage;
    if (clock->thread == pc_thread_id() && getrusage(RUSAGE_THREAD, &usage) == 0) {
        clock->sleep_count = usage.ru_nvcsw;
        clock->is_blocked = false;
    } else {
        clock->sleep_count = read_others_sleeps(clock);
    }
    return was_blocked || clock->sleep_count < 0 || clock->sleep_count != earlier_count;
}

pc_thread_clock pc_thread_clock_start(pid_t thread, int64_t now) {
    pc_thread_clock clock = {.thread = thread, .at = now, .ran_at = now};
    pc_thread_cpu(thread, &clock.cpu);
    clock.queued = read_queued(&clock);
    clock.explained = now - clock.cpu - clock.queued;
    read_status(&clock);
    return clock;
}

/* How much of the unbooked time the thread was asleep. A wait for a core that is not yet over looks
 * the same. If that is booked as sleep, the next sleep is shorter by as much. */
static int64_t find_blocked(pc_thread_clock *clock, bool has_run) {
    int64_t queued = read_queued(clock);
    if (has_run) { /* so the wait is over, and what the run queue does not explain was taken away */
        clock->explained += PC_MAX(clock->unexplained - (queued - clock->queued), 0);
        clock->unexplained = 0;
    }
    clock->queued = queued;
    int64_t gain = clock->at - clock->cpu - queued - clock->explained;
    if (gain < SHORTEST_BOOKED && !clock->is_blocked)
        return 0;
    gain = PC_MAX(gain, 0);
    if (!read_status(clock)) {
        clock->unexplained = gain;
        return 0;
    }
    gain = PC_MIN(gain, clock->unbooked);
    clock->explained += gain;
    return gain;
}

bool pc_thread_clock_advance(pc_thread_clock *clock, int64_t now, pc_times *passed) {
    int64_t cpu;
    *passed = (pc_times){0};
    if (!pc_thread_cpu(clock->thread, &cpu) || cpu < clock->cpu)
        return false;
    now = PC_MAX(now, clock->at);
    passed->cpu = cpu - clock->cpu;
    clock->unbooked += now - clock->at - passed->cpu;
    clock->at = now;
    clock->cpu = cpu;
    if (passed->cpu)
        clock->ran_at = now;
    if (clock->unbooked < SHORTEST_BOOKED) {
        clock->is_blocked &= !passed->cpu;
        return true;
    }
    if (clock->is_blocked && !passed->cpu) {
        passed->blocked = clock->unbooked;
        clock->explained += clock->unbooked;
    } else {
        passed->blocked = find_blocked(clock, passed->cpu > 0);
    }
    passed->ready = clock->unbooked - passed->blocked;
    clock->unbooked = 0;
    return true;
}
