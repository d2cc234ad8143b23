#include "writer/common/threads.h"

#include "base/atomic_file.h"
#include "base/bytes.h"
#include "base/clock.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_key_t watched;
static bool has_key;
static atomic_bool watched_has_ended;
static _Atomic pid_t process_with_ticker;

bool pc_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, pc_error *err) {
    pc_signal_pause pause = pc_signals_pause(); /* the thread inherits the mask */
    int failure = pthread_create(thread, NULL, run, argument);
    pc_signals_resume(&pause);
    if (!failure)
        pthread_setname_np(*thread, "profconcat");
    errno = failure;
    return !failure || pc_fail_errno(err, "cannot start a thread");
}

void pc_thread_join(pthread_t thread, double deadline) {
    struct timespec until = pc_clock_after(deadline - pc_clock_now());
    if (pthread_timedjoin_np(thread, NULL, &until) != 0)
        pthread_detach(thread);
}

static void note_end(void *unused) {
    (void)unused;
    watched_has_ended = true;
}

void pc_thread_watch_own_end(void) {
    has_key = has_key || pthread_key_create(&watched, note_end) == 0;
    if (has_key)
        pthread_setspecific(watched, &watched);
}

void pc_threads_count_ticker(bool is_running) {
    process_with_ticker = is_running ? getpid() : 0;
}

bool pc_threads_are_last(long count) {
    static const char key[] = "\nThreads:";
    count += process_with_ticker == getpid();
    pc_buffer status = {0};
    pc_error ignored;
    bool is_read = watched_has_ended && pc_file_read("/proc/self/status", &status, &ignored);
    const char *text = is_read ? pc_buffer_text(&status) : "";
    const char *threads = strstr(text, key);
    /* The main thread still counts, as a zombie. */
    bool are_last = threads && strstr(text, "\nState:\tZ") &&
                    strtol(threads + strlen(key), NULL, 10) <= count + 1;
    pc_buffer_free(&status);
    return are_last;
}

pc_signal_pause pc_signals_pause(void) {
    pc_signal_pause pause;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &pause.mask);
    sigpending(&pause.pending);
    return pause;
}

void pc_signals_resume(const pc_signal_pause *pause) {
    static const int raised_by_writes[] = {SIGPIPE, SIGXFSZ};
    sigset_t ours;
    sigemptyset(&ours);
    for (size_t i = 0; i < PC_COUNT(raised_by_writes); i++)
        if (!sigismember(&pause->pending, raised_by_writes[i]))
            sigaddset(&ours, raised_by_writes[i]);
    while (sigtimedwait(&ours, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &pause->mask, NULL);
}
