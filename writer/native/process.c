/* A thread of ours, the exit thread, writes the dump at an exit or an exec. The calling thread
 * cannot: it may be in a signal handler that interrupted malloc. */
#include "writer/native/process.h"

#include "base/clock.h"
#include "base/env/job_parent.h"
#include "base/env/launcher.h"
#include "base/env/sampler_env.h"
#include "writer/common/dump_thread.h"
#include "writer/common/fatal_signals.h"
#include "writer/common/other_writer.h"
#include "writer/common/threads.h"
#include "writer/common/warn.h"
#include "writer/native/live_threads.h"

#include <errno.h>
#include <locale.h>
#include <semaphore.h>
#include <unistd.h>

static const double first_poll_seconds = 0.01, poll_seconds = 0.5;
static const double exit_timeout = 20;
static const int64_t cpu_ns_worth_a_file = 100000000;

static const pc_sampling *sampling;
static pc_writer_options options;
static _Atomic pid_t pid;

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(pc_writer *) writer;
static atomic_bool has_tried_start; /* in a forked child, `writer` is at first the parent's */

static atomic_bool has_dumped;
static atomic_bool has_exit_thread;
static atomic_bool has_failed;
static int64_t cpu_ns_at_start; /* the clock runs on through an exec */

/* Requests to the exit thread */
static sem_t asked, served;
static atomic_uint dumps_due; /* a request that is not counted here is for the final dump */
static _Atomic pc_dump_reason due_reason;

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
    atomic_bool has_warned = false; /* each variable is read once */
    pc_warn_once(&has_warned, "%s=%s is not a number from %g to %g; using %g", variable, text,
                 least, most, fallback);
    return fallback;
}

static bool take_snapshot(void *context, pc_dump_reason reason, pc_error *err) {
    (void)context;
    has_dumped = true;
    return pc_native_snapshot_take(reason == PC_DUMP_FINAL || reason == PC_DUMP_EXEC, err);
}

static void on_waiting(bool is_waiting) {
    pc_live_threads_mark_writer(is_waiting, PC_NONE);
}

static uint32_t own_node(void) {
    return sampling ? sampling->find_own() : PC_NONE;
}

static bool write_snapshot(void *context, pc_buffer *out, pc_error *err) {
    (void)context;
    return pc_native_snapshot_write(out, err);
}

/* NULL if it could not start. */
static pc_writer *running_writer(void) {
    static atomic_bool has_warned;
    pthread_mutex_lock(&starting);
    if (!has_tried_start) {
        pc_error err;
        if (writer)
            pc_writer_resume_in_child(writer);
        else
            writer = pc_writer_start(&options, &err);
        if (!writer)
            pc_warn_once(&has_warned, "no profile is written: %s", err.text);
        has_tried_start = true;
    }
    pthread_mutex_unlock(&starting);
    return writer;
}

static bool has_worked(void) {
    int64_t cpu_ns = pc_nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns_at_start - pc_ticker_cpu();
    return pc_threads_have_counted() || (sampling && cpu_ns >= cpu_ns_worth_a_file);
}

static bool needs_a_file(void) {
    return has_tried_start || has_worked();
}

/* After pthread_exit in `main` a process ends with its last thread, so ours must not stay. */
static bool has_only_our_threads(void) {
    return pc_threads_are_last(1 + (has_tried_start && writer ? 1 + (options.push != NULL) : 0));
}

static bool await(sem_t *semaphore, double seconds) {
    struct timespec until = pc_clock_after(seconds);
    while (sem_timedwait(semaphore, &until) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

/* False if only our threads are left. The first polls come soon, for a short-lived child. */
static bool await_request(void) {
    double pause = has_tried_start ? poll_seconds : first_poll_seconds;
    while (!await(&asked, pause)) {
        if (has_only_our_threads())
            return false;
        if (!has_tried_start && needs_a_file())
            running_writer();
        pause = PC_MIN(2 * pause, poll_seconds);
    }
    return true;
}

static void *serve_requests(void *unused) {
    while (await_request() && dumps_due) {
        dumps_due--;
        if (running_writer())
            pc_writer_dump(writer, due_reason);
        sem_post(&served);
    }
    if (needs_a_file() && running_writer())
        pc_writer_finish(writer);
    pc_ticker_stop();
    has_exit_thread = false;
    sem_post(&served);
    return unused;
}

static void request_dump(pc_dump_reason reason, double timeout, uint32_t node) {
    if (!pc_process_is_ours() || !has_exit_thread || !needs_a_file())
        return;
    if (reason != PC_DUMP_FINAL) {
        due_reason = reason;
        dumps_due++;
    }
    pc_live_threads_mark_writer(true, node);
    sem_post(&asked);
    await(&served, timeout);
    pc_live_threads_mark_writer(false, PC_NONE);
    if (!has_exit_thread)
        sem_post(&served); /* for another who waits */
}

/* Handles fatal signals until the writer has started and handles them itself. */
static void dump_for_signal(double timeout) {
    request_dump(PC_DUMP_LAST, timeout, PC_NONE);
}

static void start_exit_thread(void) {
    static atomic_bool has_warned;
    pthread_t thread;
    pc_error err;
    sem_init(&asked, 0, 0);
    sem_init(&served, 0, 0);
    pid = getpid();
    cpu_ns_at_start = pc_nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    pc_fatal_signals_catch(dump_for_signal);
    pc_thread_watch_own_end();
    bool is_started = pc_thread_start(&thread, serve_requests, NULL, &err);
    has_exit_thread = is_started;
    if (is_started)
        pthread_detach(thread);
    else
        pc_warn_once(&has_warned, "there will be no dump at exit: %s", err.text);
}

static void start_measuring(bool is_worker, bool is_second) {
    int64_t start = pc_ticker_now();
    pc_native_snapshot_reset((pc_native_process){.sampling = sampling,
                                                 .start = start,
                                                 .every = options.every,
                                                 .is_worker = is_worker,
                                                 .is_second = is_second});
    pc_live_threads_start(sampling, start);
}

static void start_in_child(void) {
    int saved = errno;
    starting = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    has_tried_start = false;
    has_dumped = false;
    has_failed = false;
    dumps_due = 0;
    options.is_child = true;
    pc_threads_forget();
    start_measuring(true, false);
    if (sampling)
        sampling->restart();
    start_exit_thread();
    errno = saved;
}

/* A copy, since the program may change its environment before the writer starts. */
static const char *text_setting(const char *variable) {
    const char *text = pc_setting(variable);
    return text ? strdup(text) : NULL;
}

void pc_process_start(const pc_sampling *sampler) {
    sampling = sampler;
    pid_t run_pid = (pid_t)pc_process_setting(PC_SETTING_PID, 1, INT32_MAX, 0);
    /* Without `run`, the fork may have come before the first call. */
    bool is_worker = (run_pid ? run_pid : pc_main_process()) != getpid();
    /* Under `run` with no sampler, this is a second copy and the rank's name is taken. */
    bool is_second = run_pid && !sampling;
    options =
        (pc_writer_options){.output = text_setting(PC_SETTING_OUTPUT),
                            .push = text_setting(PC_SETTING_PUSH),
                            .every = pc_process_setting(PC_SETTING_EVERY, 0, 1e9, PC_WRITER_EVERY),
                            .dumps_on_signal = true,
                            .is_child = is_worker || is_second,
                            .place = PC_ORIGIN_IN_GZIP,
                            .on_waiting = on_waiting,
                            .snapshot = take_snapshot,
                            .write = write_snapshot};
    /* Now, since a descendant is sampled long before its writer starts. */
    is_second |= pc_other_writer_join(options.output ? options.output : PC_WRITER_OUTPUT);
    if (sampling)
        pc_other_writer_sample_threads();
    start_measuring(is_worker, is_second);
    start_exit_thread();
    if (!options.is_child)
        running_writer();
    pthread_atfork(NULL, NULL, start_in_child);
}

bool pc_process_is_ours(void) {
    return pid == getpid();
}

bool pc_process_dump(bool is_last, uint32_t node) {
    int saved = errno;
    pc_live_threads_mark_writer(true, node == PC_NONE ? own_node() : node);
    pc_is_unsampled = true;
    bool ok = pc_process_is_ours() && running_writer() &&
              pc_writer_dump(writer, is_last ? PC_DUMP_LAST : PC_DUMP_ASKED);
    pc_is_unsampled = false;
    pc_live_threads_mark_writer(false, PC_NONE);
    errno = saved;
    return ok;
}

/* A program may survive its abort. It then gets further dumps, but no final one at exit. */
__attribute__((destructor)) void pc_process_end(void) {
    bool is_in_mpi = pc_this_thread && pc_this_thread->call; /* MPI_Abort, or a fatal error */
    request_dump(has_failed || is_in_mpi ? PC_DUMP_LAST : PC_DUMP_FINAL, exit_timeout, PC_NONE);
    pc_fatal_signals_yield();
}

void pc_process_fail(void) {
    if (!pc_process_is_ours())
        return;
    has_failed = true;
    request_dump(PC_DUMP_LAST, exit_timeout, own_node());
}

bool pc_process_dump_before_exec(void) {
    bool is_needed = pc_process_is_ours() && (has_dumped || has_worked());
    if (is_needed)
        request_dump(PC_DUMP_EXEC, exit_timeout, PC_NONE);
    pc_fatal_signals_yield();
    return is_needed;
}

void pc_process_resume_after_exec(void) {
    int saved = errno;
    request_dump(PC_DUMP_LAST, exit_timeout, PC_NONE);
    errno = saved;
}
