/* The rules of `where`, from tables. */
#include "analysis/imbalance/own_code.h"
#include "merge/annotations.h"
#include "merge/builder.h"
#include "report/where/verdict.h"
#include "tests/unit/unit.h"

#define SECOND 1000000000LL
#define NOW (1000 * SECOND)

static uint32_t node_of(pc_dictionary *dictionary, pc_bytes stack) {
    uint32_t node = PC_ROOT;
    while (stack.len) {
        pc_bytes name = pc_bytes_split(&stack, ';');
        bool is_libc = pc_bytes_starts(name, "pthread_") || pc_bytes_is(name, "usleep") ||
                       pc_bytes_is(name, "poll");
        const char *file = pc_bytes_is(name, "gemm") ? "libblas.so" : is_libc ? "libc.so.6" : "a.c";
        file = pc_bytes_starts(name, "py_") ? "a.py" : file;
        pc_frame frame = {pc_dictionary_string(dictionary, pc_bytes_of(file)),
                          pc_dictionary_string(dictionary, name), 7};
        node = pc_dictionary_node(dictionary, node, pc_dictionary_frame(dictionary, frame));
    }
    return node;
}

/* A thread is its stack, and then words: "s34" for its seconds there, "b" for blocked, "p0" for its
 * peer, "l60" for how long ago it was seen, and "w" for a worker. The first is the main one. */
static pc_unit unit_of(pc_dictionary *dictionary, pc_bytes words, int64_t id) {
    pc_unit unit = {1, id, .flags = id ? 0 : PC_UNIT_MAIN, .seen = NOW, .peer = -1, .tag = -1};
    unit.stack = node_of(dictionary, pc_bytes_split(&words, ' '));
    int64_t seconds = 0;
    while (words.len) {
        pc_bytes word = pc_bytes_split(&words, ' ');
        long number = strtol((const char *)word.data + 1, NULL, 10);
        seconds = *word.data == 's' ? number : seconds;
        unit.peer = *word.data == 'p' ? (int32_t)number : unit.peer;
        unit.seen -= *word.data == 'l' ? number * SECOND : 0;
        unit.flags |= *word.data == 'b' ? PC_UNIT_BLOCKED : 0;
        unit.flags |= *word.data == 'w' ? PC_UNIT_WORKER | PC_UNIT_MAIN : 0;
    }
    unit.since = unit.seen - seconds * SECOND;
    return unit;
}

/* Threads are separated by "+". A rank that is "final" has none. */
static void add_rank(pc_profile *profile, uint32_t number, pc_bytes threads) {
    pc_error err;
    pc_builder dump = {.dictionary = &profile->dictionary};
    bool is_final = pc_bytes_is(threads, "final");
    assert_true(pc_builder_fact(&dump, PC_NOTE_FINAL, PC_LEAST, is_final ? PC_ONE : 0, &err));
    for (int64_t id = 0; !is_final && threads.len; id++) {
        pc_unit unit = unit_of(&profile->dictionary, pc_bytes_split(&threads, '+'), id);
        assert_true(pc_builder_begin_unit(&dump, &unit, &err));
    }
    pc_rank_scratch scratch = {0};
    assert_true(pc_profile_add_rank(profile, &(pc_rank){.number = number, .files = 1}, &dump.values,
                                    0, &scratch, &err));
    pc_rank_scratch_free(&scratch);
    pc_builder_free(&dump);
}

static void check(const char *job, const char *state, const char *suspects, const char *words) {
    pc_error err;
    pc_profile profile;
    assert_true(pc_profile_init(&profile, &err));
    uint32_t count = 0;
    for (pc_bytes rest = pc_bytes_of(job); rest.len;)
        add_rank(&profile, count++, pc_bytes_split(&rest, '|'));
    assert_true(pc_profile_canonicalize(&profile, &err));
    pc_where where;
    pc_labels labels;
    assert_true(pc_where_find(&where, &profile, NULL, 0, &err));
    assert_true(pc_labels_init(&labels, &profile.dictionary, &err));
    pc_buffer ranks = {0};
    pc_buffer verdict = {0};
    pc_rankset_format(&where.suspects, &ranks);
    pc_where_add_verdict(&verdict, &where, &labels);
    if (strcmp(pc_job_state_name(where.state), state) != 0 ||
        strcmp(pc_buffer_text(&ranks), suspects) != 0 || !strstr(pc_buffer_text(&verdict), words))
        fail_msg("%s is %s, with suspects '%s': %s", job, pc_job_state_name(where.state),
                 pc_buffer_text(&ranks), pc_buffer_text(&verdict));
    pc_buffer_free(&ranks);
    pc_buffer_free(&verdict);
    pc_labels_free(&labels);
    pc_where_free(&where);
    pc_profile_free(&profile);
}

#define WAITS "main;sum;MPI_Allreduce s34"
#define LOCKED "main;save;pthread_mutex_lock b s35"

static void test_a_stuck_job_has_its_suspects(void **state) {
    (void)state;
    check(WAITS "|main;sum;MPI_Allreduce;poll s34|main;save;MPI_Recv s34 p0|" WAITS, "stuck", "2",
          "Ranks 0-1,3 have waited 34 s in MPI_Allreduce (sum, a.c:7). Rank 2 has been in save "
          "(a.c:7) for 34 s, receiving from rank 0.");
    check(WAITS "|" LOCKED "|" LOCKED, "stuck", "1-2", "for 35 s, blocked in pthread_mutex_lock.");
    check(WAITS "|main;nap;usleep b s40", "stuck", "1", "asleep in usleep");
    check(WAITS "|main;MPI_Finalize s40", "stuck", "1", "waiting in MPI_Finalize");
    check("main;MPI_Finalize s40|main;MPI_Recv s40", "stuck", "1", "waiting in MPI_Recv");
    check("main;MPI_Recv s40 p2|main;MPI_Recv s40 p2|main;MPI_Barrier s40", "stuck", "2",
          "Barrier");
    check("main;MPI_Recv s40 p1|main;MPI_Ssend s40 p2|main;MPI_Ssend s40 p1", "stuck", "1-2",
          "wait for each other");
    check(WAITS "|" WAITS, "stuck", "", "all ranks in one call");
    check(WAITS "|final", "stuck", "1", "Rank 1 has finished.");
    check(WAITS "||" WAITS, "stuck", "1", "Rank 1 has left no stack.");
    check("py_sum;MPI_Recv s40|py_sum;MPI_Bcast s34|py_save;MPI_Mprobe s40", "stuck", "2",
          "Ranks 0-1 have waited 34 s in py_sum (a.py:7). Rank 2 has been in py_save");
    check(LOCKED, "stuck", "0", "Rank 0 has been in save");
}

static void test_a_rank_whose_dumps_stop_is_a_suspect(void **state) {
    (void)state;
    check(WAITS "|main;step l60|" WAITS, "stuck", "1", "Rank 1 has stopped dumping for 60 s");
    check("main;MPI_Recv s40|" WAITS " l60|" WAITS "|" WAITS, "stuck", "1", "stopped dumping");
    check("main;step|main;step l60", "progressing", "1", "stopped dumping");
    check("main;step|main;step l32", "progressing", "", "progress"); /* one period behind */
}

static void test_a_job_in_which_a_rank_runs_is_not_stuck(void **state) {
    (void)state;
    check(WAITS "|main;spin s500", "held_up", "1",
          "Rank 1 is running while the others wait, in spin");
    check(WAITS "|main;spin;MPI_Iprobe", "held_up", "1", "running while the others wait");
    check(WAITS "|main;load;usleep b", "held_up", "1", "running while the others wait");
    check(WAITS "|main;step|main;step", "progressing", "", "Rank 0 has waited 34 s");
    check(WAITS "|main;sum;MPI_Allreduce s1", "progressing", "", "making progress");
    check("main;usleep b s40|main;usleep b s40", "sleeping", "", "asleep");
    check("final|final", "finished", "", "has finished");
}

static void test_one_thread_stands_for_a_rank(void **state) {
    (void)state;
    check(WAITS "+poll b|" LOCKED "+poll b+beat;usleep b", "stuck", "1", "in save");
    check(WAITS "|" LOCKED "+gemm", "held_up", "1", "in gemm");
    check(WAITS "|main;pthread_join b s40+load;usleep b", "held_up", "1", "in load");
    check(WAITS "|main;pthread_join b s40+" LOCKED, "stuck", "1", "in save");
    check(WAITS "|" LOCKED "+main;heavy w", "held_up", "1", "in heavy");
    check(WAITS "|" LOCKED "+main;heavy w l60", "stuck", "1", "in save");
    check("main;step+listen;MPI_Recv s90", "progressing", "", "making progress");
}

static void test_a_programs_own_folders_are_not_the_run_time(void **state) {
    (void)state;
    static const struct {
        const char *file;
        pc_code_owner owner;
    } cases[] = {
        {"/home/me/lib/python/solver.py", PC_OWN_CODE},
        {"/usr/lib/python3.11/threading.py", PC_RUNTIME_CODE},
        {"/opt/python-3.11.9/lib/python3.11/site-packages/numpy/umath.so", PC_LIBRARY_CODE},
        {"./io/checkpoint.c", PC_OWN_CODE},
        {"./io/../sysdeps/unix/sysv/linux/read.c", PC_RUNTIME_CODE},
        {"./nptl/pthread_mutex_lock.c", PC_RUNTIME_CODE},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++)
        assert_int_equal(pc_code_owner_of(pc_bytes_of(cases[i].file), pc_bytes_of("f")),
                         cases[i].owner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_stuck_job_has_its_suspects),
        cmocka_unit_test(test_a_rank_whose_dumps_stop_is_a_suspect),
        cmocka_unit_test(test_a_job_in_which_a_rank_runs_is_not_stuck),
        cmocka_unit_test(test_one_thread_stands_for_a_rank),
        cmocka_unit_test(test_a_programs_own_folders_are_not_the_run_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
