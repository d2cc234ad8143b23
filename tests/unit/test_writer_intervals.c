#include "tests/unit/unit.h"
#include "writer/common/intervals.h"

static const int64_t second = 1000000000, start = 1700000000123456789;

/* A binary tree: the children of n are 2n + 1 and 2n + 2. */
static uint32_t parent_of(void *context, uint32_t unit, uint32_t node) {
    (void)context;
    (void)unit;
    return (node - 1) / 2;
}

static pc_intervals empty_table(void) {
    return (pc_intervals){.rules = {.parent_of = parent_of, .path_limit = 8}};
}

/* With PC_NONE for `node`, of all nodes. */
static pc_times sum_of(const pc_interval_cells *cells, uint32_t unit, uint32_t node) {
    pc_times sum = {0};
    for (size_t i = 0; i < cells->len; i++)
        if (cells->items[i].unit == unit && (node == PC_NONE || cells->items[i].node == node))
            pc_times_add(&sum, cells->items[i].times);
    return sum;
}

static void times_are_spread_over_aligned_intervals(void **unused) {
    (void)unused;
    pc_intervals table = empty_table();
    int64_t from = 1700000000 * second + second / 20;
    pc_interval_cell cell = {.node = 3, .times.blocked = 2000};
    assert_true(pc_intervals_add(&table, cell, from, from + second / 5));
    assert_int_equal(table.intervals.len, 3);
    assert_int_equal(pc_intervals_start(&table, 0), 1700000000 * second);
    const int64_t expected[] = {500, 1000, 500};
    for (size_t i = 0; i < PC_COUNT(expected); i++)
        assert_int_equal(sum_of(&table.intervals.items[i], 0, 3).blocked, expected[i]);
    pc_intervals_free(&table);
}

static void light_paths_add_up_in_their_ancestors(void **unused) {
    (void)unused;
    pc_intervals table = empty_table();
    assert_true(pc_intervals_add(&table, (pc_interval_cell){0, 2000, {.cpu = 900}}, start, start));
    for (uint32_t leaf = 511; leaf < 767; leaf++) /* all that lie eight levels beneath node 1 */
        assert_true(
            pc_intervals_add(&table, (pc_interval_cell){0, leaf, {.cpu = 1}}, start, start));
    assert_true(pc_intervals_prune(&table));
    const pc_interval_cells *cells = &table.intervals.items[0];
    assert_in_range(cells->len, 2, 11);
    assert_int_equal(sum_of(cells, 0, 2000).cpu, 900);
    assert_in_range(sum_of(cells, 0, 0).cpu, 0, 256 / 8);
    assert_int_equal(sum_of(cells, 0, PC_NONE).cpu, 900 + 256);
    pc_intervals_free(&table);
}

static void days_stay_bounded_and_sums_exact(void **unused) {
    (void)unused;
    enum { UNITS = 3 };
    pc_intervals table = empty_table();
    pc_intervals copy = {0};
    pc_times expected[UNITS] = {{0}};
    uint64_t seed = 1;
    for (int64_t now = start; now < start + second * 3 * 86400;) {
        int64_t length = random_below(&seed, 1000) * (now - start + second) / 10000000;
        pc_interval_cell cell = {random_below(&seed, UNITS), random_below(&seed, 5000)};
        cell.times = (pc_times){length, length / 3, length / 5, length / 7};
        assert_true(pc_intervals_add(&table, cell, now, now + length));
        assert_in_range(table.intervals.len, 0, PC_INTERVALS_MAX);
        pc_times_add(&expected[cell.unit], cell.times);
        now += length;
    }
    assert_true(pc_intervals_copy(&copy, &table));
    pc_intervals_free(&table);
    assert_true(pc_intervals_prune(&copy));
    assert_in_range(copy.intervals.len, PC_INTERVALS_MAX / 2, PC_INTERVALS_MAX);
    assert_in_range(start - pc_intervals_start(&copy, 0), 0, pc_intervals_length(&copy) - 1);
    for (uint32_t unit = 0; unit < UNITS; unit++) {
        pc_times sum = {0};
        for (size_t i = 0; i < copy.intervals.len; i++) {
            assert_in_range(copy.intervals.items[i].len, 1, 8 + 3 * UNITS);
            pc_times_add(&sum, sum_of(&copy.intervals.items[i], unit, PC_NONE));
        }
        assert_memory_equal(&sum, &expected[unit], sizeof sum);
    }
    pc_intervals_free(&copy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_spread_over_aligned_intervals),
        cmocka_unit_test(light_paths_add_up_in_their_ancestors),
        cmocka_unit_test(days_stay_bounded_and_sums_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
