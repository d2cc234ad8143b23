#include "base/env/origin.h"
#include "tests/unit/unit.h"
#include "writer/common/schedule.h"

static void fill_randomly(char *text, size_t size, uint64_t *seed) {
    size_t len = random_below(seed, (uint32_t)size);
    for (size_t i = 0; i < len; i++)
        text[i] = (char)(1 + random_below(seed, 255));
}

static void any_origin_survives_its_line(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        pc_origin origin = {.is_known = true,
                            .is_final = round & 1,
                            .is_child = round & 2,
                            .rank = random_below(&seed, 1U << 30),
                            .size = random_below(&seed, 1U << 30),
                            .pid = random_below(&seed, 1U << 22),
                            .start_ms = (int64_t)(random_next(&seed) >> 22),
                            .elapsed_ms = round};
        fill_randomly(origin.job, sizeof origin.job, &seed);
        fill_randomly(origin.host, sizeof origin.host, &seed);
        pc_buffer line = {0};
        pc_origin parsed;
        pc_error err;
        pc_origin_format(&origin, &line);
        assert_true(line.len < PC_ORIGIN_LINE_MAX);
        assert_true(pc_origin_parse(&parsed, pc_buffer_bytes(&line), &err));
        assert_true(pc_origin_equal(&parsed, &origin));
        line.data[random_below(&seed, (uint32_t)line.len)] = (uint8_t)random_next(&seed);
        line.len -= random_below(&seed, (uint32_t)line.len);
        assert_true(pc_origin_parse(&parsed, pc_buffer_bytes(&line), &err) || !parsed.is_known);
        pc_buffer_free(&line);
    }
}

static void a_merged_files_trailer_is_no_origin(void **state) {
    (void)state;
    pc_origin origin;
    pc_error err;
    assert_true(pc_origin_parse(&origin, pc_bytes_of("#profconcat/1 ranks=3 counts=calls"), &err));
    assert_false(origin.is_known);
    assert_true(pc_origin_parse(&origin, pc_bytes_of("#profconcat/2 rank=3 new=1\r\n"), &err));
    assert_int_equal(origin.rank, 3);
}

static void ranks_share_instants_and_spread_their_writes(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 1000; round++) {
        double every = 1 + random_below(&seed, 100);
        double start = 1.8e9 + random_below(&seed, 1000000) * 1e-3;
        double next = pc_schedule_next(start, every);
        assert_true(next > start && next <= start + every && fmod(next, every) == 0);
        assert_true(pc_schedule_next(next, every) == next + every);
        double first = pc_schedule_first(start, every);
        assert_true(first > start && first <= start + 3 && fmod(first, 1) == 0);
        pc_origin origin = {.size = 2 + random_below(&seed, 100000)};
        origin.rank = random_below(&seed, origin.size - 1);
        double delay = pc_schedule_delay(&origin, every);
        origin.rank++;
        assert_true(delay < pc_schedule_delay(&origin, every));
        assert_true(pc_schedule_delay(&origin, every) < fmin(every / 2, 2));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_origin_survives_its_line),
        cmocka_unit_test(a_merged_files_trailer_is_no_origin),
        cmocka_unit_test(ranks_share_instants_and_spread_their_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
