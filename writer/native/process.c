/* A thread of ours, the steward, writes the final dump. The exiting thread cannot: it may be in a
 * signal handler that interrupted malloc. */
#include "writer/native/process.h"

#include "base/clock.h"
#include "base/env/job_identity.h"
#include "base/env/launcher.h"
#include "base/env/sampler_env.h"
#include "writer/common/dump_thread.h"
#include "writer/common/threads.h"
#include "writer/common/warn.h"
#include "writer/native/counters.h"

#include <errno.h>
#include <locale.h>
#include <semaphore.h>
#include <unistd.h>

static const double first_look = 0.01, seconds_between_looks = 0.5;
static const double patience_at_exit = 20;
static const int64_t cpu_ns_worth_a_file = 100000000;

static const pc_sampling *sampling;
static pc_writer_options options;
static _Atomic pid_t pid;

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(pc_writer *) writer;
static atomic_bool is_writing; /* in a forked child, `writer` is at first the parent's */

static atomic_bool has_steward;
static atomic_bool is_failing;
static sem_t ending, ended;

double pc_process_setting(const char *variable, double least, double most, double fallback) {
    const char *text = pc_setting(variable);
    if (!text)
        return fallback;
    char *end;
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    double number = strtod_l(text, &end, plain);
    freelocale(plain);
    if (end > text && (!*end || strcmp(end, "s") == 0) && number >= least && number <= most)
        return number;
    atomic_bool is_told = false; /* each variable is read once */
    pc_warn_once(&is_told, "%s=%s is not a number from %g to %g; using %g", variable, text, least,
                 most, fallback);
    return fallback;
}

static bool take_snapshot(void *context, pc_dump_reason reason, pc_error *err) {
    (void)context;
    (void)reason;
    return pc_snapshot_take(err);
}

static bool write_snapshot(void *context, pc_buffer *out, pc_error *err) {
    (void)context;
    return pc_snapshot_write(out, err);
}

/* NULL if it could not start. */
static pc_writer *running_writer(void) {
    static atomic_bool is_told;
    pthread_mutex_lock(&starting);
    if (!is_writing) {
        pc_error err;
        if (writer)
            pc_writer_resume_in_child(writer);
        else
            writer = pc_writer_start(&options, &err);
        if (!writer)
            pc_warn_once(&is_told, "no profile is written: %s", err.text);
        is_writing = true;
    }
    pthread_mutex_unlock(&starting);
    return writer;
}

static bool deserves_a_file(void) {
    return is_writing || pc_threads_have_counted() ||
           (sampling && pc_nanoseconds(CLOCK_PROCESS_CPUTIME_ID) >= cpu_ns_worth_a_file);
}

/* After pthread_exit in `main` a process ends with its last thread, so ours must not stay. */
static bool is_deserted(void) {
    return pc_threads_are_last(1 + (is_writing && writer ? 1 + (options.push != NULL) : 0));
}

static bool await(sem_t *semaphore, double seconds) {
    struct timespec until = pc_clock_after(seconds);
    while (sem_timedwait(semaphore, &until) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

/* False if the process is deserted instead. The first looks come soon, for a short-lived child. */
static bool await_ending(void) {
    double pause = is_writing ? seconds_between_looks : first_look;
    while (!await(&ending, pause)) {
        if (is_deserted())
            return false;
        if (!is_writing && deserves_a_file())
            running_writer();
        pause = PC_MIN(2 * pause, seconds_between_looks);
    }
    return true;
}

/* A program may survive its abort. It then gets further dumps, but no final one at exit. */
static void *steward(void *unused) {
    while (await_ending() && is_failing) {
        if (running_writer())
            pc_writer_dump(writer, true);
        sem_post(&ended);
    }
    if (deserves_a_file() && running_writer())
        pc_writer_finish(writer);
    has_steward = false;
    sem_post(&ended);
    return unused;
}

static void start_steward(void) {
    static atomic_bool is_told;
    pthread_t thread;
    pc_error err;
    sem_init(&ending, 0, 0);
    sem_init(&ended, 0, 0);
    pid = getpid();
    pc_thread_watch_own_end();
    bool is_started = pc_thread_start(&thread, steward, NULL, &err);
    has_steward = is_started;
    if (is_started)
        pthread_detach(thread);
    else
        pc_warn_once(&is_told, "there will be no dump at exit: %s", err.text);
}

static void start_in_child(void) {
    int saved = errno;
    starting = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    is_writing = false;
    is_failing = false;
    options.is_child = true;
    pc_cct_forget_samples();
    pc_threads_forget();
    pc_snapshot_reset(sampling, true);
    if (sampling)
        sampling->restart();
    start_steward();
    errno = saved;
}

/* A copy, since the program may change its environment before the writer starts. */
static const char *text_setting(const char *variable) {
    const char *text = pc_setting(variable);
    return text ? strdup(text) : NULL;
}

static bool is_child(void) {
    double first_pid = pc_process_setting(PC_SETTING_PID, 1, INT32_MAX, 0);
    if (first_pid == 0) /* the fork may have come before the first call */
        return pc_identity_detect().is_child;
    /* With no sampler this is a second copy of the library, and the rank's name is taken. */
    return first_pid != getpid() || !sampling;
}

void pc_process_start(const pc_sampling *sampler) {
    sampling = sampler;
    options =
        (pc_writer_options){.output = text_setting(PC_SETTING_OUTPUT),
                            .push = text_setting(PC_SETTING_PUSH),
                            .every = pc_process_setting(PC_SETTING_EVERY, 0, 1e9, PC_WRITER_EVERY),
                            .dumps_on_sigterm = true,
                            .is_child = is_child(),
                            .place = PC_ORIGIN_IN_GZIP,
                            .snapshot = take_snapshot,
                            .write = write_snapshot};
    pc_snapshot_reset(sampling, options.is_child);
    start_steward();
    if (!options.is_child)
        running_writer();
    pthread_atfork(NULL, NULL, start_in_child);
}

bool pc_process_is_ours(void) {
    return pid == getpid();
}

bool pc_process_dump(bool is_last) {
    int saved = errno;
    pc_is_unsampled = true;
    bool ok = pc_process_is_ours() && running_writer() && pc_writer_dump(writer, is_last);
    pc_is_unsampled = false;
    errno = saved;
    return ok;
}

static void end(bool has_failed) {
    if (!pc_process_is_ours() || !has_steward || !deserves_a_file())
        return;
    is_failing |= has_failed;
    sem_post(&ending);
    await(&ended, patience_at_exit);
    if (!has_steward)
        sem_post(&ended); /* for another who waits */
}

__attribute__((destructor)) void pc_process_end(void) {
    end(pc_this_thread && pc_this_thread->call); /* MPI_Abort, or a fatal error of MPI's */
}

void pc_process_fail(void) {
    end(true);
}
