/* A program around writer/common that does what its arguments say, word by word.
 *
 * Its dump is the content of the file $PROBE_BODY. $PROBE_OUTPUT, $PROBE_PUSH, $PROBE_EVERY and
 * $PROBE_PLACE (trailer, gzip or beside) are the writer's options. */
#include "base/atomic_file.h"
#include "base/clock.h"
#include "writer/common/dump_thread.h"
#include "writer/common/intervals.h"
#include "writer/common/ticker.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static pc_writer *writer;
static struct sigaction replaced;
static _Atomic bool is_stuck;

/* Threads' times, gathered as both writers do. All of it is under the ticker's lock. */

enum { WORKERS = 3 };

static struct {
    pc_thread_clock clocks[WORKERS]; /* with a thread of 0 while there is none */
    int64_t wall;                    /* all that they have given */
    pc_intervals intervals;
} measured;
static _Atomic bool is_measuring;

static void check(bool holds) {
    if (!holds)
        abort();
}

static uint32_t parent_of(void *context, uint32_t unit, uint32_t node) {
    (void)context, (void)unit;
    return node / 2;
}

static bool on_tick(const pc_tick *tick) {
    for (uint32_t unit = 0; unit < WORKERS; unit++) {
        pc_thread_clock *clock = &measured.clocks[unit];
        pc_interval_cell cell = {.unit = unit, .node = (uint32_t)(tick->now % 97)};
        if (!clock->thread || !pc_thread_clock_advance(clock, tick->now, &cell.times))
            continue;
        measured.wall += pc_times_wall(cell.times);
        check(pc_intervals_add(&measured.intervals, cell, tick->from, tick->to));
    }
    return true;
}

static void check_intervals(void) {
    pc_intervals copy = {0};
    pc_ticker_lock_and_tick();
    int64_t wall = measured.wall;
    check(pc_intervals_copy(&copy, &measured.intervals));
    pc_ticker_unlock();
    check(pc_intervals_prune(&copy));
    for (size_t i = 0; i < copy.intervals.len; i++)
        for (size_t cell = 0; cell < copy.intervals.items[i].len; cell++)
            wall -= pc_times_wall(copy.intervals.items[i].items[cell].times);
    check(wall == 0);
    pc_intervals_free(&copy);
}

static void measure(void) {
    measured.intervals.rules = (pc_interval_rules){.parent_of = parent_of, .path_limit = 2};
    check(pc_ticker_start(on_tick, &(pc_error){0}));
    is_measuring = true;
}

/* The writer */

static bool snapshot(void *context, pc_dump_reason reason, pc_error *err) {
    (void)context, (void)err;
    if (reason == PC_DUMP_PERIODIC && getenv("PROBE_INSTANTS"))
        dprintf(STDOUT_FILENO, "%.3f\n", pc_clock_wall());
    if (is_measuring)
        check_intervals();
    while (is_stuck)
        pc_clock_sleep(1);
    return true;
}

static bool write_body(void *context, pc_buffer *out, pc_error *err) {
    return pc_file_read(context, out, err);
}

static void start(void) {
    const char *place = getenv("PROBE_PLACE");
    const char *every = getenv("PROBE_EVERY");
    pc_writer_options options = {.output = getenv("PROBE_OUTPUT"),
                                 .push = getenv("PROBE_PUSH"),
                                 .every = every ? strtod(every, NULL) : 0,
                                 .dumps_on_signal = true,
                                 .place = !place || *place == 't' ? PC_ORIGIN_IN_TRAILER
                                          : *place == 'g'         ? PC_ORIGIN_IN_GZIP
                                                                  : PC_ORIGIN_BESIDE,
                                 .context = getenv("PROBE_BODY"),
                                 .snapshot = snapshot,
                                 .write = write_body};
    pc_error err;
    if (!(writer = pc_writer_start(&options, &err))) {
        fprintf(stderr, "%s\n", err.text);
        exit(2);
    }
}

static void say(const char *line) {
    if (write(STDOUT_FILENO, line, strlen(line)) < 0)
        _exit(1);
}

static void exit_at_once(int number) {
    (void)number;
    _exit(42);
}

static void note(int number, siginfo_t *info, void *context) {
    (void)context;
    say(info->si_signo == number && info->si_code == SI_USER ? "handled\n" : "wrong details\n");
}

static void note_and_chain(int number, siginfo_t *info, void *context) {
    note(number, info, context);
    if (replaced.sa_handler != SIG_DFL && replaced.sa_handler != SIG_IGN)
        replaced.sa_sigaction(number, info, context);
}

static void install(struct sigaction action) {
    sigaction(SIGTERM, &action, &replaced);
}

static void handle_by_exit(void) {
    install((struct sigaction){.sa_handler = exit_at_once});
}
static void ignore(void) {
    install((struct sigaction){.sa_handler = SIG_IGN});
}
static void handle(void) {
    install((struct sigaction){.sa_sigaction = note, .sa_flags = SA_SIGINFO});
}
static void handle_once(void) {
    install((struct sigaction){.sa_sigaction = note, .sa_flags = (int)(SA_SIGINFO | SA_RESETHAND)});
}
static void chain(void) {
    install((struct sigaction){.sa_sigaction = note_and_chain, .sa_flags = SA_SIGINFO});
}
static void chain_once(void) {
    install((struct sigaction){.sa_sigaction = note_and_chain,
                               .sa_flags = (int)(SA_SIGINFO | SA_RESETHAND)});
}
static void restore(void) {
    install(replaced);
}

static void terminate(void) {
    kill(getpid(), SIGTERM);
}

/* The signal would end the process if any of its threads took it. */
static void take_blocked_signal(void) {
    sigset_t set;
    int number;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    sigwait(&set, &number);
}

static void fork_and_wait(void) {
    pid_t child = fork();
    if (child == 0) {
        pc_writer_resume_in_child(writer);
        _exit(!pc_writer_finish(writer));
    }
    int status;
    if (wait(&status) != child || status != 0 || wait(&status) != -1 || errno != ECHILD)
        exit(1);
}

static void fork_and_terminate(void) {
    pid_t child = fork();
    if (child == 0) {
        terminate();
        _exit(0);
    }
    int status;
    if (wait(&status) != child || !WIFSIGNALED(status) || WTERMSIG(status) != SIGTERM)
        exit(1);
}

static void await_line(void) {
    say("waiting\n");
    for (int c = 0; c != '\n' && c != EOF;)
        c = getchar();
}

static void leave_directory(void) {
    if (chdir("/") != 0)
        exit(1);
}

static void limit_files(void) {
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){16, 16});
}
static void get_stuck(void) {
    is_stuck = true;
}
static void dump(void) {
    pc_writer_dump(writer, PC_DUMP_LAST);
}
static void finish(void) {
    pc_writer_finish(writer);
}
static void end_thread(void) {
    pthread_exit(NULL);
}

static void *sleep_and_dump(void *own_clock) {
    pc_thread_clock clock = pc_thread_clock_start(pc_thread_id(), pc_ticker_now());
    pc_ticker_lock();
    *(pc_thread_clock *)own_clock = clock;
    pc_ticker_unlock();
    for (int turn = 0; turn < 5; turn++) {
        pc_clock_sleep(0.04);
        pc_writer_dump(writer, PC_DUMP_ASKED);
    }
    return NULL;
}

static pthread_t workers[WORKERS];

static void start_workers(void) {
    for (size_t i = 0; i < WORKERS; i++)
        check(pthread_create(&workers[i], NULL, sleep_and_dump, &measured.clocks[i]) == 0);
}
static void join_workers(void) {
    for (size_t i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
}

#define WORD(name)                                                                                 \
    { #name, name }

static const struct {
    const char *name;
    void (*run)(void);
} words[] = {WORD(start),
             WORD(dump),
             WORD(finish),
             WORD(handle),
             WORD(handle_once),
             WORD(handle_by_exit),
             WORD(chain),
             WORD(ignore),
             WORD(restore),
             WORD(terminate),
             WORD(take_blocked_signal),
             WORD(fork_and_wait),
             WORD(fork_and_terminate),
             WORD(await_line),
             WORD(leave_directory),
             WORD(limit_files),
             WORD(get_stuck),
             WORD(end_thread),
             WORD(chain_once),
             WORD(measure),
             WORD(start_workers),
             WORD(join_workers)};

int main(int argc, char **argv) {
    for (int at = 1; at < argc; at++) {
        size_t i = 0;
        while (i < PC_COUNT(words) && strcmp(words[i].name, argv[at]) != 0)
            i++;
        if (i == PC_COUNT(words))
            return 2;
        words[i].run();
    }
    return 0;
}
