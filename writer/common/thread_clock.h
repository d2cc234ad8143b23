/* Splits a thread's wall time into running, blocked and ready without a core. Another thread of the
 * process may do that, and it neither signals nor stops the thread. */
#pragma once

#include "base/bytes.h"

#include <sys/types.h>

/* Nanoseconds of the four metrics. What `time` means is each writer's own matter. */
typedef struct {
    int64_t time, cpu, blocked, ready;
} pc_times;

static inline void pc_times_add(pc_times *sum, pc_times more) {
    sum->time += more.time;
    sum->cpu += more.cpu;
    sum->blocked += more.blocked;
    sum->ready += more.ready;
}

static inline int64_t pc_times_wall(pc_times times) {
    return times.cpu + times.blocked + times.ready;
}

/* Takes from `*rest` the share that `part` has of `whole`. If the caller then lowers `whole` by
 * `part`, the shares add up exactly. */
static inline int64_t pc_take_share(int64_t *rest, int64_t part, int64_t whole) {
    int64_t share = *rest && part ? (int64_t)((__int128)*rest * part / whole) : 0;
    *rest -= share;
    return share;
}

/* The same for each of the four times. */
static inline pc_times pc_times_take_share(pc_times *rest, int64_t part, int64_t whole) {
    return (pc_times){
        pc_take_share(&rest->time, part, whole), pc_take_share(&rest->cpu, part, whole),
        pc_take_share(&rest->blocked, part, whole), pc_take_share(&rest->ready, part, whole)};
}

enum { PC_THREAD_NAME_SIZE = 16 };

typedef struct {
    pid_t thread;
    bool is_blocked;     /* at the last reading */
    int64_t ran_at;      /* when it was last known to have run, by pc_ticker_now */
    int64_t sleep_count; /* voluntary context switches, as last read */
    /* The rest is private. */
    int64_t at, cpu;
    int64_t unbooked;    /* time off a core that is still too short to ask the kernel about */
    int64_t queued;      /* its time in a run queue, as last read */
    int64_t explained;   /* of its wall time less CPU time and run queue, what has been booked */
    int64_t unexplained; /* more of that, which passed while it did not sleep */
} pc_thread_clock;

/* The system's id of the calling thread. */
pid_t pc_thread_id(void);
/* The CPU time of a thread of this process. False if it has ended. Safe in a signal handler. */
bool pc_thread_cpu(pid_t thread, int64_t *cpu);

/* Starts to follow a thread of this process, from `now` (of pc_ticker_now). */
pc_thread_clock pc_thread_clock_start(pid_t thread, int64_t now);
/* Sets `cpu`, `blocked` and `ready` to what has passed since the last call, and `time` to 0. Over
 * many calls they add up to the wall time, less at most 0.2 ms. False if the thread has ended.
 * It takes one system call for a thread that ran all the time or not at all, and else reads one
 * or two files of /proc. */
bool pc_thread_clock_advance(pc_thread_clock *clock, int64_t now, pc_times *passed);

/* Reads the start of /proc/self/task/THREAD/FILE as a string. `file` is a literal. False if it
 * cannot be read. */
bool pc_thread_file_read(pid_t thread, const char *file, char *text, size_t size);
/* Lets the calling thread, which has its own descriptors, keep such files open. Opening one costs
 * twice as much as reading it. */
void pc_thread_files_keep_open(void);
/* The name that the system has for the thread. It is left alone if that cannot be read. */
void pc_thread_name(pid_t thread, char name[PC_THREAD_NAME_SIZE]);
