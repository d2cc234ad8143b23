/* What a program may do that a sampler could spoil. Takes a scenario's name. */
#include "burn.h"

#include <assert.h>
#include <dlfcn.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

static char **arguments;

KEPT static void heavy(void) {
    BURN(0.3);
}

__attribute__((always_inline)) static inline void inlined(void) {
    BURN(0.15);
}

static void *in_pthread(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    BURN(0.2);
    return unused;
}

static int in_c11_thread(void *unused) {
    BURN(0.1);
    return unused ? 1 : 7;
}

static void work(void) {
    pthread_t posix;
    thrd_t c11;
    int result;
    CHECK(pthread_create(&posix, NULL, in_pthread, NULL) == 0);
    CHECK(thrd_create(&c11, in_c11_thread, NULL) == thrd_success);
    heavy();
    inlined();
    CHECK(pthread_join(posix, NULL) == 0 && thrd_join(c11, &result) == thrd_success && result == 7);
}

static void *briefly(void *unused) {
    for (double end = cpu_seconds() + 0.0005; cpu_seconds() < end;)
        continue;
    return unused;
}

static void brief_threads(void) {
    for (int i = 0; i < 600; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, briefly, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
}

/* The two callers have frames of one size, so only their return addresses tell them apart. */
static volatile int turns;

KEPT static void shared(int spins) {
    for (volatile int spin = 0; spin < spins; spin = spin + 1)
        continue;
}

KEPT static void between(int spins) {
    shared(spins);
    turns++;
}

KEPT static void often(void) {
    between(300000);
    turns++;
}

KEPT static void seldom(void) {
    between(100000);
    turns--;
}

static void alternates(void) {
    while (cpu_seconds() < 1) {
        often();
        seldom();
    }
}

static void sleeps(void) {
    while (cpu_seconds() < 0.2) {
        BURN(0.0003);
        CHECK(usleep(100) == 0 && poll(NULL, 0, 1) == 0);
    }
}

static volatile sig_atomic_t received[NSIG];

static void note(int number) {
    received[number]++;
}

static void handlers(void) {
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        CHECK(signal(number, note) == SIG_DFL);
    CHECK(signal(SIGTERM, note) == SIG_DFL && signal(SIGTERM, note) == note);
    signal(SIGPROF, note);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 10000}, NULL);
    heavy();
    CHECK(raise(SIGTERM) == 0 && received[SIGTERM] == 1 && received[SIGPROF] == 1);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++) {
        CHECK(raise(number) == 0 && received[number] == 1);
        signal(number, SIG_DFL);
    }
    inlined();
}

KEPT static void in_child(void) {
    BURN(0.2);
}

static void forks(void) {
    heavy();
    for (int i = 0; i < 20; i++) {
        int status;
        pid_t child = fork();
        if (child == 0 && i == 0)
            in_child();
        if (child == 0)
            _exit(5);
        CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 5);
    }
    CHECK(system("true") == 0);
}

static void run_plugin(const char *path, double seconds) {
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    ((void (*)(double))dlsym(plugin, "enter"))(seconds);
    CHECK(dlclose(plugin) == 0);
}

static void plugins(void) {
    run_plugin(arguments[0], 0.1);
    run_plugin(arguments[1], 0.2);
}

static int visit_library(struct dl_phdr_info *library, size_t size, void *unused) {
    return !library && !size && unused;
}

static void *churn(void *task) {
    for (unsigned round = 0; cpu_seconds() < 0.3; round++) {
        void *volatile block = malloc(1000 + round % 100000);
        free(block);
        dl_iterate_phdr(visit_library, NULL);
        if (task)
            run_plugin(task, 0);
    }
    return NULL;
}

static void locks(void) {
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, churn, arguments[i]) == 0);
    for (int i = 0; i < 30; i++) {
        pid_t child = fork();
        if (child == 0 && i == 0)
            in_child();
        if (child == 0)
            _exit(0);
        CHECK(waitpid(child, NULL, 0) == child);
    }
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void leave(int number) {
    _exit(number);
}

static void exits_in_handler(void) {
    heavy();
    signal(SIGALRM, leave);
    ualarm(20000, 0);
    for (;;) {
        void *volatile block = malloc(5000);
        free(block);
    }
}

static void main_leaves(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, in_pthread, NULL) == 0);
    pthread_exit(NULL);
}

static volatile int depth;

KEPT static void recurse(void) { // NOLINT(misc-no-recursion)
    if (++depth < 2000)
        recurse();
    else
        heavy();
    depth--;
}

/* Its unwind table does not know of the push, so the number passes for a return address. */
KEPT static void spin_with_wrong_tables(void) {
#ifdef __x86_64__
    __asm__ volatile("push $0x123456; mov $1000000, %%ecx; 1: dec %%ecx; jnz 1b; pop %%rcx" ::
                         : "rcx", "memory");
#else
    BURN(0.001);
#endif
}

static void wrong_tables(void) {
    while (cpu_seconds() < 0.2)
        spin_with_wrong_tables();
}

/* Its table does not say that it borrows the frame pointer, by which its caller is unwound. */
KEPT static void spin_in_frame_pointer(void) {
#ifdef __x86_64__
    __asm__ volatile(
        "mov %%rbp, %%rdx; mov $1000000, %%ebp; 1: dec %%ebp; jnz 1b; mov %%rdx, %%rbp" ::
            : "rdx", "memory");
#else
    BURN(0.001);
#endif
}

static void lost_frame_pointer(void) {
    void *volatile frame = __builtin_frame_address(0);
    while (frame && cpu_seconds() < 0.2)
        spin_in_frame_pointer();
}

static void resets_signals(void) {
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        CHECK(__sysv_signal(number, SIG_DFL) == SIG_DFL); /* `signal` in strict ISO C */
    heavy();
}

/* As a runtime with tiny stacks does, it asks that all signals stay off them. */
static void alternate_stack(void) {
    static char stack[1 << 17];
    static const char untouched[sizeof stack];
    struct sigaction action = {.sa_handler = note, .sa_flags = SA_ONSTACK};
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        CHECK(sigaction(number, &action, NULL) == 0);
    heavy();
    CHECK(memcmp(stack, untouched, sizeof stack) != 0);
}

static void aborts(void) {
    heavy();
    abort();
}

static void asserts(void) {
    heavy();
    assert(!arguments);
}

static void exits_quickly(void) {
    heavy();
    quick_exit(4);
}

static void hangs(void) {
    heavy();
    puts("ready");
    fflush(stdout);
    pause();
}

int main(int argc, char **argv) {
    static const scenario all[] = {SCENARIO(work),           SCENARIO(alternates),
                                   SCENARIO(sleeps),         SCENARIO(handlers),
                                   SCENARIO(forks),          SCENARIO(plugins),
                                   SCENARIO(locks),          SCENARIO(exits_in_handler),
                                   SCENARIO(main_leaves),    SCENARIO(recurse),
                                   SCENARIO(wrong_tables),   SCENARIO(lost_frame_pointer),
                                   SCENARIO(resets_signals), SCENARIO(alternate_stack),
                                   SCENARIO(aborts),         SCENARIO(asserts),
                                   SCENARIO(exits_quickly),  SCENARIO(brief_threads),
                                   SCENARIO(hangs),          {0}};
    CHECK(argc > 1);
    arguments = argv + 2;
    scenario_named(all, argv[1])->run();
    return 0;
}
