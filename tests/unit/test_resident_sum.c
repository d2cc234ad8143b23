#include "job/read/resident_sum.h"
#include "merge/dictionary.h"
#include "tests/unit/unit.h"

static const int64_t tenth = 100000000, start = 1700000000000000000;

/* A process that holds `bytes` for so many readings, from `first` tenths of a second on. */
static void add_process(pc_resident_sum *sum, int64_t first, int64_t readings, int64_t bytes) {
    pc_series series = {0};
    for (int64_t i = 0; i < readings; i++)
        assert_true(pc_series_append(&series, i * tenth, (pc_value)bytes * PC_ONE, PC_ROOT,
                                     PC_SERIES_POINTS));
    assert_true(pc_resident_sum_add(sum, &series, start + first * tenth));
    free(series.points.items);
}

static pc_series finish(pc_resident_sum *sum) {
    pc_series series = {0};
    assert_true(pc_resident_sum_write(sum, &series));
    pc_resident_sum_free(sum);
    return series;
}

static void a_process_counts_while_it_lives(void **unused) {
    (void)unused;
    static const int64_t expected[] = {10, 110, 1110, 1010, 0, 7};
    pc_resident_sum sum = {0};
    add_process(&sum, 2, 2, 1000);
    add_process(&sum, 5, 1, 7);
    add_process(&sum, 0, 4, 10);
    add_process(&sum, 1, 2, 100);
    pc_series series = finish(&sum);
    assert_int_equal(series.points.len, PC_COUNT(expected));
    for (size_t i = 0; i < PC_COUNT(expected); i++) {
        assert_int_equal(series.points.items[i].value / PC_ONE, expected[i]);
        assert_int_equal(series.points.items[i].at, (int64_t)i * tenth);
    }
    free(series.points.items);
}

static void workers_that_take_turns_in_a_long_run_do_not_add_up(void **unused) {
    (void)unused;
    enum { READINGS = 100000 };
    pc_resident_sum sum = {0};
    add_process(&sum, 0, READINGS, 10);
    for (int64_t first = 0; first < READINGS; first += 10)
        add_process(&sum, first, 10, 100);
    pc_series series = finish(&sum);
    assert_in_range(series.points.len, PC_SERIES_POINTS / 2, PC_SERIES_POINTS);
    uint64_t readings = 0;
    for (size_t i = 0; i < series.points.len; i++) {
        assert_int_equal(series.points.items[i].value / PC_ONE, 110);
        readings += series.points.items[i].count;
    }
    assert_int_equal(readings, READINGS);
    free(series.points.items);
}

static void the_numbers_of_a_damaged_file_do_not_overflow(void **unused) {
    (void)unused;
    pc_point points[] = {{PC_VALUE_LIMIT, INT64_MIN, PC_ROOT, 0},
                         {-PC_VALUE_LIMIT, INT64_MAX, PC_ROOT, UINT32_MAX}};
    pc_series damaged = {.points = {points, PC_COUNT(points)}};
    pc_resident_sum sum = {0};
    assert_true(pc_resident_sum_add(&sum, &damaged, -PC_VALUE_LIMIT));
    assert_true(pc_resident_sum_add(&sum, &damaged, PC_VALUE_LIMIT));
    assert_true(pc_resident_sum_add(&sum, &(pc_series){0}, 0));
    pc_series series = finish(&sum);
    assert_in_range(series.points.len, 1, PC_SERIES_POINTS);
    free(series.points.items);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_counts_while_it_lives),
        cmocka_unit_test(workers_that_take_turns_in_a_long_run_do_not_add_up),
        cmocka_unit_test(the_numbers_of_a_damaged_file_do_not_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
