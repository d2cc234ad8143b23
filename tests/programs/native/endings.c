/* Signals, exec and small stacks under the sampler. Takes a scenario's name. */
#include "burn.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static char *program;
static char **arguments;

static int number_at(int index) {
    return (int)strtol(arguments[index], NULL, 10);
}

KEPT static void before(void) {
    BURN(0.15);
}

KEPT static void after(void) {
    BURN(0.151); /* or the compiler would make the two one function */
}

/* Takes a signal's number, and libraries to load first. */
static void signals_itself(void) {
    for (char **library = arguments + 1; *library; library++)
        CHECK(dlopen(*library, RTLD_NOW));
    CHECK(raise(number_at(0)) == 0);
}

static void works_and_signals(void) {
    before();
    signals_itself();
}

static void *raise_hangup(void *unused) {
    raise(SIGHUP);
    return unused;
}

/* The exit begins once the other thread's handler is waiting for its dump. */
static void exits_meanwhile(void) {
    pthread_t thread;
    before();
    CHECK(pthread_create(&thread, NULL, raise_hangup, NULL) == 0);
    while (access("prof.0", F_OK) != 0)
        sched_yield();
}

static void works(void) {
    after();
}

static void execs(void) {
    const char *how = arguments[0];
    char *args[] = {program, "works", NULL};
    before();
    if (strcmp(how, "execl") == 0)
        execl(program, program, "works", NULL);
    if (strcmp(how, "execle") == 0)
        execle(program, program, "works", NULL, environ);
    if (strcmp(how, "execlp") == 0)
        execlp("env", "env", program, "works", NULL);
    if (strcmp(how, "execv") == 0)
        execv(program, args);
    if (strcmp(how, "execve") == 0)
        execve(program, args, environ);
    if (strcmp(how, "execvp") == 0)
        execvp(program, args);
    if (strcmp(how, "execvpe") == 0)
        execvpe(program, args, environ);
    if (strcmp(how, "fexecve") == 0)
        fexecve(open(program, O_RDONLY), args, environ);
    if (strcmp(how, "execveat") == 0)
        execveat(AT_FDCWD, program, args, environ, 0);
    CHECK(!"the exec failed");
}

static void child_execs(void) {
    if (fork() == 0)
        execs();
    CHECK(wait(NULL) > 0);
}

static void exec_fails(void) {
    before();
    CHECK(execlp("no such program", "", NULL) == -1 && errno == ENOENT);
    CHECK(execl("/", "", NULL) == -1 && errno == EACCES);
    if (arguments[0])
        raise(SIGKILL);
    after();
}

static void spawns(void) {
    char *args[] = {"true", NULL};
    pid_t child;
    before();
    if (vfork() == 0) { // NOLINT(*vfork)
        execvp(*args, args);
        _exit(1);
    }
    CHECK(posix_spawnp(&child, *args, NULL, NULL, args, environ) == 0);
    CHECK(wait(NULL) > 0 && wait(NULL) > 0 && access("prof.0", F_OK) != 0);
    after();
}

/* A stack with nothing mapped beneath it. */
static stack_t guarded_stack(size_t size) {
    enum { GUARD = 1 << 16 };
    char *block = mmap(NULL, GUARD + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(block != MAP_FAILED && mprotect(block + GUARD, size, PROT_READ | PROT_WRITE) == 0);
    return (stack_t){.ss_sp = block + GUARD, .ss_size = size};
}

static void *run_coroutine(void *unused) {
    ucontext_t caller;
    ucontext_t coroutine;
    CHECK(cpu_seconds() > 0 && getcontext(&coroutine) == 0); /* binds clock_gettime */
    coroutine.uc_stack = guarded_stack(4096);
    coroutine.uc_link = &caller;
    makecontext(&coroutine, before, 0);
    CHECK(swapcontext(&caller, &coroutine) == 0);
    return unused;
}

static void coroutines(void) {
    pthread_t thread;
    run_coroutine(NULL);
    CHECK(pthread_create(&thread, NULL, run_coroutine, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

static char *volatile handlers_frame;

static void note_frame(int number) {
    handlers_frame = number ? __builtin_frame_address(0) : NULL;
}

/* Takes the size of the program's own alternate stack. */
static void own_signal_stack(void) {
    stack_t own = guarded_stack((size_t)number_at(0));
    stack_t shown;
    CHECK(sigaltstack(&own, &shown) == 0 && shown.ss_flags == SS_DISABLE && !shown.ss_sp);
    run_coroutine(NULL);
    if (own.ss_size >= (size_t)sysconf(_SC_MINSIGSTKSZ) + 1024) {
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_frame, .sa_flags = SA_ONSTACK},
                  NULL);
        CHECK(raise(SIGUSR1) == 0 && (size_t)(handlers_frame - (char *)own.ss_sp) < own.ss_size);
    }
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &shown) == 0);
    CHECK(shown.ss_sp == own.ss_sp && shown.ss_size == own.ss_size && shown.ss_flags == 0);
    CHECK(sigaltstack(NULL, &shown) == 0 && shown.ss_flags == SS_DISABLE);
    run_coroutine(NULL);
}

int main(int argc, char **argv) {
    static const scenario all[] = {SCENARIO(signals_itself),
                                   SCENARIO(works_and_signals),
                                   SCENARIO(exits_meanwhile),
                                   SCENARIO(works),
                                   SCENARIO(execs),
                                   SCENARIO(child_execs),
                                   SCENARIO(exec_fails),
                                   SCENARIO(spawns),
                                   SCENARIO(coroutines),
                                   SCENARIO(own_signal_stack),
                                   {0}};
    CHECK(argc > 1);
    program = argv[0];
    arguments = argv + 2;
    scenario_named(all, argv[1])->run();
    return 0;
}
