#include "base/clock.h"
#include "base/env/liveness.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static char dump[] = "/tmp/profconcat-liveness-XXXXXX";
static const pc_origin remote = {.is_known = true, .pid = 1, .host = "some-other-host"};

static pc_origin local(pid_t pid) {
    pc_origin origin = {
        .is_known = true, .pid = (uint32_t)pid, .start_ms = (int64_t)(pc_clock_wall() * 1000)};
    pc_host_name(origin.host);
    return origin;
}

/* Returns once the child runs. */
static pid_t fork_sleeper(bool locks) {
    int ready[2];
    assert_int_equal(pipe(ready), 0);
    pid_t pid = fork();
    if (pid == 0) {
        if (locks)
            pc_live_lock_take(dump);
        close(ready[1]);
        sleep(60);
        _exit(0);
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &(char){0}, 1), 0);
    close(ready[0]);
    return pid;
}

static void make_zombie(pid_t pid) {
    kill(pid, SIGKILL);
    waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOWAIT);
}

static void a_lock_tells_other_hosts(void **state) {
    (void)state;
    assert_false(pc_writer_is_running(dump, &remote));
    pid_t pid = fork_sleeper(true);
    assert_true(pc_writer_is_running(dump, &remote));
    make_zombie(pid);
    assert_false(pc_writer_is_running(dump, &remote));
    waitpid(pid, NULL, 0);
}

static void a_fork_does_not_keep_the_lock(void **state) {
    (void)state;
    pc_live_lock lock = pc_live_lock_take(dump);
    pid_t pid = fork_sleeper(false);
    assert_true(pc_writer_is_running(dump, &remote));
    pc_live_lock_release(&lock);
    assert_false(pc_writer_is_running(dump, &remote));
    make_zombie(pid);
    waitpid(pid, NULL, 0);
}

static void the_process_table_serves_without_a_lock(void **state) {
    (void)state;
    pid_t pid = fork_sleeper(false);
    pc_origin origin = local(pid);
    pc_origin final = origin;
    pc_origin earlier = origin;
    final.is_final = true;
    earlier.start_ms -= 60000;
    assert_true(pc_writer_is_running(dump, &origin));
    assert_false(pc_writer_is_running(dump, &final));
    assert_false(pc_writer_is_running(dump, &earlier)); /* the id was used again */
    earlier.elapsed_ms = 60000;                         /* a late fork of an old rank */
    assert_true(pc_writer_is_running(dump, &earlier));
    make_zombie(pid);
    assert_false(pc_writer_is_running(dump, &origin));
    waitpid(pid, NULL, 0);
    assert_false(pc_writer_is_running(dump, &origin));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lock_tells_other_hosts),
        cmocka_unit_test(a_fork_does_not_keep_the_lock),
        cmocka_unit_test(the_process_table_serves_without_a_lock),
    };
    close(mkstemp(dump));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(dump);
    return failed;
}
