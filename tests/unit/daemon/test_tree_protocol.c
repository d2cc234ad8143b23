/* Four processes in one, on a clock that the test sets. Rank 0 has the children 2 and 1, and rank 2
 * has the child 3. The linker puts the functions below in the place of those that call MPI. */
#include "base/clock.h"
#include "daemon/live/tree_protocol.h"
#include "tests/unit/unit.h"

#include <math.h>

enum { SIZE = 4 };
/* With an interval of 1 s, a process is stale after two heartbeats and 1.5 s. */
static const double stale_after = 3.5;
static const double tick = 0.25;

static struct {
    pc_topology topology;
    pc_tree_protocol protocol;
    bool is_stopped;
} ranks[SIZE];
static int polling;
static double seconds;

static double fake_clock(void) {
    return seconds;
}

static pc_tree_protocol_child *child_of(int parent, int rank) {
    pc_tree_protocol_child *child = ranks[parent].protocol.children;
    while (child->channel.peer != rank)
        child++;
    return child;
}

void __wrap_pc_channel_send(pc_channel *channel, pc_buffer *message) {
    assert_true(pc_channel_can_send(channel));
    channel->out = (pc_transfer){*message, PC_TRANSFER_CHUNKS};
    *message = (pc_buffer){0};
}

bool __wrap_pc_channel_flush(pc_channel *channel) {
    return pc_channel_can_send(channel);
}

bool __wrap_pc_channel_receive(pc_channel *channel) {
    int peer = channel->peer;
    pc_channel *theirs =
        peer > polling ? &ranks[peer].protocol.parent : &child_of(peer, polling)->channel;
    if (pc_channel_can_send(theirs))
        return false;
    channel->in.message = theirs->out.message;
    theirs->out = (pc_transfer){0};
    return true;
}

static int open_ranks(void **state) {
    (void)state;
    pc_error err;
    seconds = 100;
    for (int rank = 0; rank < SIZE; rank++) {
        ranks[rank].is_stopped = false;
        assert_true(pc_topology_init_flat(&ranks[rank].topology, rank, SIZE, &err));
        assert_true(pc_tree_protocol_open(&ranks[rank].protocol, &ranks[rank].topology, 1,
                                          fake_clock, &err));
        assert_true(pc_rankset_add(&ranks[rank].protocol.dumps, (uint32_t)(10 + rank)));
    }
    return 0;
}

static int close_ranks(void **state) {
    (void)state;
    for (int rank = 0; rank < SIZE; rank++) {
        pc_buffer_free(&ranks[rank].protocol.parent.out.message);
        for (size_t i = 0; i < ranks[rank].topology.child_count; i++)
            pc_buffer_free(&ranks[rank].protocol.children[i].channel.out.message);
        pc_tree_protocol_close(&ranks[rank].protocol);
        pc_topology_free(&ranks[rank].topology);
    }
    return 0;
}

/* Polls until every message has crossed the tree. No time passes. */
static void exchange(void) {
    for (int pass = 0; pass < 2 * SIZE; pass++)
        for (polling = 0; polling < SIZE; polling++)
            if (!ranks[polling].is_stopped)
                pc_tree_protocol_poll(&ranks[polling].protocol);
}

static void pass_time(double duration) {
    exchange();
    for (long left = lround(duration / tick); left; left--) {
        seconds += tick;
        exchange();
    }
}

/* Rank 0's list, as in "silent 2-3 reading 12; busy 1 reading 11; ". */
static void assert_stale(const char *expected) {
    pc_stale_list list = {0};
    pc_buffer text = {0};
    pc_tree_protocol_list_stale(&ranks[0].protocol, &list);
    for (size_t i = 0; i < list.len; i++) {
        pc_buffer_add_text(&text, list.items[i].is_silent ? "silent " : "busy ");
        pc_rankset_format(&list.items[i].processes, &text);
        pc_buffer_add_text(&text, " reading ");
        pc_rankset_format(&list.items[i].dumps, &text);
        pc_buffer_add_text(&text, "; ");
    }
    assert_string_equal(pc_buffer_text(&text), expected);
    assert_int_equal(pc_tree_protocol_has_silent(&ranks[0].protocol),
                     strstr(expected, "silent") != NULL);
    pc_buffer_free(&text);
    pc_stale_list_free(&list);
}

static void heartbeats_keep_idle_processes_fresh(void **state) {
    (void)state;
    for (int i = 0; i < 200; i++) {
        pass_time(tick);
        assert_stale("");
    }
}

static void a_silent_leaf_is_stale_after_the_limit_and_until_it_reports(void **state) {
    (void)state;
    exchange();
    ranks[3].is_stopped = true;
    pass_time(stale_after);
    assert_stale("");
    pass_time(1); /* until its parent's next heartbeat */
    assert_stale("silent 3 reading 13; ");
    ranks[3].is_stopped = false;
    pass_time(1);
    assert_stale("");
}

static void a_silent_parent_stands_for_its_subtree_since_it_was_last_heard(void **state) {
    (void)state;
    pass_time(2);
    ranks[2].is_stopped = true;
    pass_time(1000);
    assert_stale("silent 2-3 reading 12; ");
    pc_stale_list list = {0};
    double before = pc_clock_wall();
    pc_tree_protocol_list_stale(&ranks[0].protocol, &list);
    assert_true(pc_stale_since(&list) > before - 1000.01);
    assert_true(pc_stale_since(&list) < pc_clock_wall() - 999.99);
    pc_stale_list_free(&list);
}

static void a_long_cycle_is_stale_but_not_silent(void **state) {
    (void)state;
    ranks[1].protocol.busy_since = ranks[3].protocol.busy_since = seconds;
    ranks[3].protocol.extra_time = 30;
    pass_time(stale_after);
    assert_stale("");
    pass_time(1);
    assert_stale("busy 1 reading 11; ");
    ranks[1].protocol.busy_since = 0;
    pass_time(31); /* two heartbeats away */
    assert_stale("busy 3 reading 13; ");
}

static void a_look_waits_for_all_children_but_silent_ones(void **state) {
    (void)state;
    ranks[0].protocol.command.sequence = 7;
    exchange();
    assert_int_equal(ranks[3].protocol.command.sequence, 7);
    ranks[1].protocol.sequence = 7;
    pass_time(10);
    assert_int_equal(pc_tree_protocol_confirmed(&ranks[0].protocol), 0);
    ranks[2].is_stopped = true;
    pass_time(stale_after + tick);
    assert_int_equal(pc_tree_protocol_confirmed(&ranks[0].protocol), 7);
}

static void a_process_that_comes_back_gets_the_newest_command(void **state) {
    (void)state;
    ranks[2].is_stopped = true;
    for (uint64_t sequence = 1; sequence <= 50; sequence++) {
        ranks[0].protocol.command.sequence = sequence;
        exchange();
    }
    ranks[2].is_stopped = false;
    exchange();
    assert_int_equal(ranks[3].protocol.command.sequence, 50);
}

static void send_subtotal(int rank, const char *text) {
    pc_buffer_add_text(&ranks[rank].protocol.subtotal, text);
    ranks[rank].protocol.has_news = true;
    polling = rank;
    pc_tree_protocol_poll(&ranks[rank].protocol);
}

static void a_subtotal_of_an_earlier_generation_is_dropped(void **state) {
    (void)state;
    exchange();
    send_subtotal(1, "old");
    pc_tree_protocol_begin_generation(&ranks[0].protocol, 1);
    exchange();
    assert_int_equal(child_of(0, 1)->subtotal.len, 0);
    send_subtotal(1, "new");
    exchange();
    assert_string_equal(pc_buffer_text(&child_of(0, 1)->subtotal), "new");
}

static void errors_and_stop_signals_reach_the_root(void **state) {
    (void)state;
    ranks[1].protocol.errors.flawed_files = 1;
    ranks[3].protocol.errors =
        (pc_poll_errors){2, {PC_ERR_IO, "prof.3"}, {PC_ERR_NOMEM, "no memory"}};
    ranks[3].protocol.wants_stop = true;
    pass_time(2);
    pc_poll_errors errors = pc_tree_protocol_errors(&ranks[0].protocol);
    assert_int_equal(errors.flawed_files, 3);
    assert_string_equal(errors.example.text, "prof.3");
    assert_string_equal(errors.failure.text, "no memory");
    assert_true(ranks[0].protocol.wants_stop);
}

static void the_end_waits_for_all_and_those_that_ended_are_not_stale(void **state) {
    (void)state;
    exchange();
    ranks[3].is_stopped = true;
    ranks[0].protocol.command.ends = true;
    pass_time(10);
    assert_true(pc_tree_protocol_has_ended(&ranks[1].protocol));
    assert_false(pc_tree_protocol_has_ended(&ranks[0].protocol));
    assert_stale("silent 3 reading 13; ");
    ranks[3].is_stopped = false;
    exchange();
    for (int rank = 0; rank < SIZE; rank++)
        assert_true(pc_tree_protocol_has_ended(&ranks[rank].protocol));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_ranks, close_ranks)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(heartbeats_keep_idle_processes_fresh),
        TEST(a_silent_leaf_is_stale_after_the_limit_and_until_it_reports),
        TEST(a_silent_parent_stands_for_its_subtree_since_it_was_last_heard),
        TEST(a_long_cycle_is_stale_but_not_silent),
        TEST(a_look_waits_for_all_children_but_silent_ones),
        TEST(a_process_that_comes_back_gets_the_newest_command),
        TEST(a_subtotal_of_an_earlier_generation_is_dropped),
        TEST(errors_and_stop_signals_reach_the_root),
        TEST(the_end_waits_for_all_and_those_that_ended_are_not_stale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
