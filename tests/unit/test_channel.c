/* One process sends to itself, through the real MPI library. */
#include "mpi/message.h"

#include "base/clock.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <mpi.h>

/* Around the size up to which no ack is needed, and around that of a chunk. */
static const size_t sizes[] = {0, 1, 2048, 2049, 4 << 20, (8 << 20) + 1};
static bool is_out_of_memory;

uint8_t *__real_pc_buffer_make_room(pc_buffer *buffer, size_t len);
uint8_t *__wrap_pc_buffer_make_room(pc_buffer *buffer, size_t len) {
    if (is_out_of_memory)
        buffer->failure = ENOMEM;
    return __real_pc_buffer_make_room(buffer, len);
}

static pc_buffer random_bytes(size_t len) {
    uint64_t seed = len;
    pc_buffer bytes = {0};
    for (size_t i = 0; i < len; i += sizeof seed)
        pc_buffer_add(&bytes, &(uint64_t){random_next(&seed)}, sizeof seed);
    bytes.len = len;
    return bytes;
}

static void transfer(pc_channel *channel, size_t len, bool has_memory) {
    pc_buffer message = random_bytes(len);
    pc_buffer_free(&channel->in.message);
    pc_channel_send(channel, &message);
    is_out_of_memory = !has_memory;
    while (!pc_channel_receive(channel))
        pc_channel_flush(channel);
    is_out_of_memory = false;
    while (!pc_channel_flush(channel))
        pc_clock_sleep(0);
    pc_buffer expected = random_bytes(has_memory ? len : 0);
    assert_int_equal(channel->in.message.failure, has_memory ? 0 : ENOMEM);
    assert_true(pc_bytes_equal(pc_buffer_bytes(&channel->in.message), pc_buffer_bytes(&expected)));
    pc_buffer_free(&expected);
}

static void a_message_arrives_whole_also_after_one_that_was_declined(void **state) {
    (void)state;
    pc_channel channel = {0, PC_CHANNEL_WATCH};
    for (size_t i = 0; i < PC_COUNT(sizes); i++) {
        transfer(&channel, sizes[i], false);
        transfer(&channel, sizes[i], true);
    }
    pc_channel_close(&channel);
}

static void a_receive_that_missed_its_deadline_or_is_of_another_kind_takes_nothing(void **state) {
    (void)state;
    pc_buffer body = {0};
    pc_channel watching = {0, PC_CHANNEL_WATCH};
    assert_false(pc_channel_receive(&watching));
    assert_false(pc_message_receive(0, &body, 0));
    pc_channel blocking = {0, PC_CHANNEL_BLOCKING};
    pc_buffer message = random_bytes(5);
    pc_channel_send(&blocking, &message);
    assert_false(pc_channel_receive(&watching));
    assert_int_equal(pc_message_await_anyone(), 0);
    for (bool has_arrived = false; !pc_channel_flush(&blocking) || !has_arrived;)
        has_arrived = has_arrived || pc_channel_receive(&blocking);
    assert_int_equal(blocking.in.message.len, 5);
    pc_channel_close(&blocking);
    pc_channel_close(&watching);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_arrives_whole_also_after_one_that_was_declined),
        cmocka_unit_test(a_receive_that_missed_its_deadline_or_is_of_another_kind_takes_nothing),
    };
    MPI_Init(NULL, NULL);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    MPI_Finalize();
    return failures;
}
