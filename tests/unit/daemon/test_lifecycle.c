/* A watcher and its lifecycle in one process, on a clock that the test sets. The files are looked
 * at only on request, and nothing happens unless the test turns the loop. */
#include "daemon/lifecycle.h"

#include "job/output/formats.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

enum { SAVE_EVERY = 10, LONGEST_LOOK = 60, LONGEST_END = 5, NEVER = 1000000 };

typedef struct {
    pc_request request;
    bool is_answered;
    pc_error outcome;
} caller;

static struct {
    char folder[32];
    double seconds;
    uv_loop_t loop;
    pc_topology topology;
    pc_merge_options options;
    pc_commit commit;
    pc_runs runs;
    pc_run *run;
    pc_watch watch;
    pc_lifecycle lifecycle;
    bool has_stopped;
} the;

#define TURN_LOOP_UNTIL(condition)                                                                 \
    while (!(condition))                                                                           \
    uv_run(&the.loop, UV_RUN_ONCE)

static double fake_clock(void) {
    return the.seconds;
}

static void answer(pc_request *request, pc_control_kind kind, const pc_error *outcome) {
    (void)kind;
    caller *who = (caller *)request;
    assert_false(who->is_answered);
    who->is_answered = true;
    who->outcome = *outcome;
}

static void on_run_changed(void *context, pc_run *run) {
    (void)context, (void)run;
    the.lifecycle.is_dirty = true;
}

static void on_watch(void *context) {
    (void)context;
    if (the.run->watched != the.watch.snapshot)
        pc_run_set_watched(the.run, the.watch.snapshot);
    the.has_stopped = pc_lifecycle_advance(&the.lifecycle);
}

static int start(void **state) {
    (void)state;
    static const pc_runs_options runs_options = {0};
    pc_error err;
    memset(&the, 0, sizeof the);
    the.seconds = 100;
    snprintf(the.folder, sizeof the.folder, "/tmp/lifecycle-XXXXXX");
    assert_true(mkdtemp(the.folder) && chdir(the.folder) == 0 && uv_loop_init(&the.loop) == 0);
    assert_true(PC_PUSH(the.options.inputs, "prof.%d"));
    assert_true(PC_PUSH(the.options.outputs, "out.folded"));
    assert_true(pc_topology_init_alone(&the.topology, &err));
    assert_true(pc_output_prepare_options(&the.options, &err));
    assert_true(pc_commit_open(&the.commit, &the.topology, &the.options, 0, NULL, &err));
    the.runs = (pc_runs){&runs_options, the.options, {&the.loop, 1}, on_run_changed};
    assert_true(pc_runs_open(&the.runs, &err));
    the.run = pc_runs_get(&the.runs, pc_bytes_of(PC_DEFAULT_RUN));
    the.run->is_watched = true;
    assert_true(pc_watch_start(&the.watch, &the.loop, &the.commit, NEVER, fake_clock, on_watch,
                               NULL, &err));
    pc_lifecycle_init(&the.lifecycle, &the.commit, &the.watch, &the.runs, SAVE_EVERY, answer);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int finish(void **state) {
    (void)state;
    pc_lifecycle_request(&the.lifecycle, PC_CONTROL_STOP, NULL);
    TURN_LOOP_UNTIL(the.has_stopped && pc_watch_has_ended(&the.watch) && !the.run->is_busy);
    pc_loop_finish(&the.loop);
    free(the.lifecycle.requests.items);
    pc_runs_close(&the.runs);
    pc_watch_free(&the.watch);
    pc_commit_free(&the.commit);
    pc_merge_options_free(&the.options);
    pc_topology_free(&the.topology);
    return chdir("/") || nftw(the.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void write_dump(const char *path, int samples) {
    FILE *file = fopen(".new", "w");
    assert_non_null(file);
    fprintf(file, "main;work %d\n", samples);
    assert_true(fclose(file) == 0 && rename(".new", path) == 0);
}

static void assert_saved(int samples) {
    pc_buffer text = {0};
    assert_true(pc_file_read("out.folded", &text, &(pc_error){0}));
    assert_int_equal(strtol(pc_buffer_text(&text) + strlen("main;work"), NULL, 10), samples);
    pc_buffer_free(&text);
}

static pc_code carry_out(pc_control_kind kind) {
    caller who = {0};
    pc_lifecycle_request(&the.lifecycle, kind, &who.request);
    TURN_LOOP_UNTIL(who.is_answered);
    return who.outcome.code;
}

/* Has the files read, with no request to save them. */
static void look(void) {
    uint64_t sequence = pc_watch_look(&the.watch);
    TURN_LOOP_UNTIL(pc_watch_has_looked(&the.watch, sequence) && !the.run->is_busy);
    on_watch(NULL);
    TURN_LOOP_UNTIL(!the.lifecycle.is_saving);
}

static void changes_are_saved_at_most_so_often_unless_that_is_requested(void **state) {
    (void)state;
    write_dump("prof.0", 1);
    assert_int_equal(carry_out(PC_CONTROL_DUMP), PC_OK);
    write_dump("prof.0", 20);
    the.seconds += SAVE_EVERY - 1;
    look();
    assert_saved(1);
    the.seconds += 1;
    look();
    assert_saved(20);
    write_dump("prof.0", 300);
    assert_int_equal(carry_out(PC_CONTROL_DUMP), PC_OK);
    assert_saved(300);
}

/* The second request comes at each stage of the first in turn. */
static void a_dump_has_all_files_that_were_there_when_it_was_requested(void **state) {
    (void)state;
    bool was_too_late = false;
    for (int turns = 0; !was_too_late; turns++) {
        caller first = {0};
        pc_lifecycle_request(&the.lifecycle, PC_CONTROL_DUMP, &first.request);
        for (int i = 0; i < turns && !first.is_answered; i++)
            uv_run(&the.loop, UV_RUN_ONCE);
        was_too_late = first.is_answered;
        char path[32];
        snprintf(path, sizeof path, "prof.%d", turns);
        write_dump(path, 1);
        assert_int_equal(carry_out(PC_CONTROL_DUMP), PC_OK);
        assert_true(first.is_answered);
        assert_saved(turns + 1);
    }
}

static void a_vanished_file_counts_until_a_clear(void **state) {
    (void)state;
    assert_int_equal(carry_out(PC_CONTROL_DUMP), PC_ERR_EMPTY);
    write_dump("prof.0", 1);
    write_dump("prof.1", 20);
    look();
    assert_int_equal(unlink("prof.1"), 0);
    assert_int_equal(carry_out(PC_CONTROL_DUMP), PC_OK);
    assert_saved(21);
    assert_int_equal(carry_out(PC_CONTROL_CLEAR), PC_OK);
    assert_int_equal(carry_out(PC_CONTROL_DUMP), PC_OK);
    assert_saved(1);
}

static void a_stop_saves_and_later_requests_are_refused(void **state) {
    (void)state;
    write_dump("prof.0", 7);
    assert_int_equal(carry_out(PC_CONTROL_STOP), PC_OK);
    assert_saved(7);
    assert_int_equal(carry_out(PC_CONTROL_DUMP), PC_ERR_LIMIT);
    TURN_LOOP_UNTIL(the.has_stopped);
    assert_false(the.lifecycle.must_abort || the.lifecycle.has_failed);
}

static void a_stop_whose_look_misses_the_deadline_aborts(void **state) {
    (void)state;
    caller who = {0};
    pc_lifecycle_request(&the.lifecycle, PC_CONTROL_STOP, &who.request);
    the.seconds += LONGEST_LOOK - 1;
    assert_false(pc_lifecycle_advance(&the.lifecycle) || who.is_answered);
    the.seconds += 1;
    assert_true(pc_lifecycle_advance(&the.lifecycle));
    assert_true(who.is_answered && the.lifecycle.must_abort);
}

static void a_process_that_stays_busy_after_the_stop_is_given_up(void **state) {
    (void)state;
    carry_out(PC_CONTROL_STOP);
    TURN_LOOP_UNTIL(the.has_stopped);
    the.watch.protocol.busy_since = the.seconds;
    the.seconds += LONGEST_END + LONGEST_LOOK;
    assert_false(pc_lifecycle_advance(&the.lifecycle));
    the.seconds += 1;
    assert_true(pc_lifecycle_advance(&the.lifecycle) && the.lifecycle.must_abort);
    the.watch.protocol.busy_since = 0;
}

/* A run that has only its first upload, still in the queue, cannot be found yet. */
static void a_stop_waits_for_a_queued_upload_but_not_for_good(void **state) {
    (void)state;
    caller who = {0};
    the.run->is_watched = false;
    the.runs.queued++;
    pc_lifecycle_request(&the.lifecycle, PC_CONTROL_STOP, &who.request);
    look();
    assert_false(who.is_answered);
    the.seconds += LONGEST_LOOK;
    pc_lifecycle_advance(&the.lifecycle);
    assert_non_null(strstr(who.outcome.text, "uploads were still being added"));
    assert_true(the.lifecycle.has_failed);
    the.runs.queued--;
    the.run->is_watched = true;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(changes_are_saved_at_most_so_often_unless_that_is_requested),
        TEST(a_dump_has_all_files_that_were_there_when_it_was_requested),
        TEST(a_vanished_file_counts_until_a_clear),
        TEST(a_stop_saves_and_later_requests_are_refused),
        TEST(a_stop_whose_look_misses_the_deadline_aborts),
        TEST(a_process_that_stays_busy_after_the_stop_is_given_up),
        TEST(a_stop_waits_for_a_queued_upload_but_not_for_good),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
