/* Uses of libprofconcat. Takes a scenario's name. */
#include "burn.h"

#include <math.h>
#include <profconcat.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

KEPT static void kernel(void) {
    PROFCONCAT_REGION("kernel");
    BURN(0.1);
    profconcat_count("flops", 1000);
    profconcat_count("bytes", 64);
}

static void nested(void) {
    PROFCONCAT_REGION("solve");
    kernel();
    kernel();
    for (int i = 0; i < 4; i++) {
        char name[16];
        snprintf(name, sizeof name, "level %d", i % 2);
        profconcat_begin(name);
        profconcat_count("read:KiB", i);
        usleep(25000);
        profconcat_end();
    }
    profconcat_count("flops", 0.5);
}

static void *count_alone(void *unused) {
    for (int i = 0; i < 10000; i++) {
        PROFCONCAT_REGION("task");
        profconcat_count("items", 2);
    }
    profconcat_begin("left open");
    return unused;
}

static void threads(void) {
    for (int wave = 0; wave < 5; wave++) {
        pthread_t workers[4];
        for (int i = 0; i < 4; i++)
            CHECK(pthread_create(&workers[i], NULL, count_alone, NULL) == 0);
        for (int i = 0; i < 4; i++)
            pthread_join(workers[i], NULL);
    }
}

static void dumps(void) {
    profconcat_begin("open");
    kernel();
    printf("%d\n", profconcat_dump());
    fflush(stdout);
    raise(SIGKILL);
}

KEPT static void *work(void *unused) {
    PROFCONCAT_REGION("counted");
    profconcat_count("items", 1);
    BURN(0.001);
    return unused;
}

/* Dumps for each byte of its input. Meanwhile it neither allocates nor uses a file itself. */
static void dumps_when_asked(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
    work(NULL);
    for (char byte; write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &byte, 1) == 1;) {
        PROFCONCAT_REGION("later");
        profconcat_count("asked", 1);
        profconcat_dump();
    }
    exit(7);
}

static void forks(void) {
    PROFCONCAT_REGION("parent");
    profconcat_count("items", 1);
    pid_t child = fork();
    if (child == 0)
        profconcat_count("items", 10);
    else
        CHECK(waitpid(child, NULL, 0) == child);
}

static void forks_first(void) {
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            profconcat_count("items", 10);
            return;
        }
        CHECK(wait(NULL) > 0);
    }
    profconcat_count("items", 1);
}

static sigjmp_buf after_abort;

static void jump_out(int number) {
    siglongjmp(after_abort, number);
}

static void survives_abort(void) {
    profconcat_count("items", 1);
    signal(SIGABRT, jump_out);
    if (!sigsetjmp(after_abort, 1))
        abort();
    profconcat_count("items", 2);
}

static void exits_at_once(void) {
    profconcat_count("items", 1);
    _Exit(3);
}

static void aborts(void) {
    profconcat_count("items", 1);
    abort();
}

static void execs(void) {
    profconcat_count("items", 1);
    execlp("true", "true", NULL);
}

static void mistakes(void) {
    PROFCONCAT_REGION(NULL);
    profconcat_end();
    profconcat_end();
    profconcat_count("items", NAN);
    profconcat_count("items", 3);
    profconcat_count("huge", 1e300);
}

static void floods(void) {
    char name[16];
    profconcat_begin("outer");
    profconcat_count("items", 1);
    for (int i = 0; i < 40000; i++) {
        snprintf(name, sizeof name, "step%d", i);
        PROFCONCAT_REGION(name);
        if (i < 5000)
            profconcat_count(name, 1);
    }
    profconcat_count("items", 1);
}

static void main_leaves(void) {
    kernel();
    pthread_exit(NULL);
}

int main(int argc, char **argv) {
    static const scenario all[] = {SCENARIO(nested),         SCENARIO(threads),
                                   SCENARIO(dumps),          SCENARIO(dumps_when_asked),
                                   SCENARIO(forks),          SCENARIO(forks_first),
                                   SCENARIO(survives_abort), SCENARIO(mistakes),
                                   SCENARIO(floods),         SCENARIO(main_leaves),
                                   SCENARIO(exits_at_once),  SCENARIO(aborts),
                                   SCENARIO(execs),          {0}};
    CHECK(argc > 1);
    scenario_named(all, argv[1])->run();
    return 0;
}
