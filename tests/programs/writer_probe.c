/* A program around writer/common that does what its arguments say, word by word.
 *
 * Its dump is the content of the file $PROBE_BODY. $PROBE_OUTPUT, $PROBE_PUSH, $PROBE_EVERY and
 * $PROBE_PLACE (trailer, gzip or beside) are the writer's options. */
#include "base/atomic_file.h"
#include "base/clock.h"
#include "writer/common/dump_thread.h"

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

static bool snapshot(void *context, pc_dump_reason reason, pc_error *err) {
    (void)context, (void)err;
    if (reason == PC_DUMP_PERIODIC && getenv("PROBE_INSTANTS"))
        dprintf(STDOUT_FILENO, "%.3f\n", pc_clock_wall());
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
             WORD(chain_once)};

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
