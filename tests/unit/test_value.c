#include "merge/fixed_point.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdlib.h>

static double random_seconds(uint64_t *seed, int least_exponent, int exponents) {
    int exponent = least_exponent + (int)random_below(seed, (uint32_t)exponents);
    return ldexp((double)(random_next(seed) >> 11 | 1ULL << 52), exponent - 53);
}

static void the_short_conversion_equals_the_general_one(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 1; round < 200000; round++) {
        double seconds = round ? random_seconds(&seed, -80, 84) : 0;
        uint64_t bits;
        pc_value value = 0;
        memcpy(&bits, &seconds, sizeof bits);
        assert_true(bits < PC_SHORT_TIME_BITS && pc_value_from_double(seconds, PC_SECOND, &value));
        assert_true(value == pc_value_from_short_time(bits));
    }
}

static void times_come_back_as_they_were(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 2; round < 200000; round++) {
        double seconds = random_seconds(&seed, -30, 70) * (round % 2 ? 1 : -1);
        pc_value value = 0;
        assert_true(pc_value_from_double(seconds, PC_SECOND, &value));
        assert_true(fabs(pc_value_to_double(value, PC_SECOND) - seconds) <= 1e-18);
    }
}

/* So it is the same on every processor. strtod rounds correctly, and the text is exact. */
static void a_value_becomes_the_nearest_double(void **state) {
    (void)state;
    pc_uvalue bits = 1;
    for (int round = 0; round < 50000; round++) {
        bits = bits * 0xDA942042E4DD58B5U + 1;
        pc_value value = (pc_value)(bits >> (28 + round % 100)) * (round % 3 ? 1 : -1);
        pc_buffer text = {0};
        pc_value_format(&text, value, PC_SECOND);
        assert_true(pc_value_to_double(value, PC_SECOND) == strtod(pc_buffer_text(&text), NULL));
        pc_buffer_free(&text);
    }
}

static void impossible_numbers_are_refused(void **state) {
    (void)state;
    const double numbers[] = {NAN, INFINITY, -INFINITY, 2e12, -1e300};
    const char *texts[] = {"", "-", ".", "1e", "1x", "1 ", "nan", "1..2", "1.2.3"};
    const char *too_large[] = {"2e12", "1e99999999999"};
    pc_value value;
    for (size_t i = 0; i < PC_COUNT(numbers); i++)
        assert_false(pc_value_from_double(numbers[i], PC_SECOND, &value));
    for (size_t i = 0; i < PC_COUNT(texts); i++) {
        assert_false(pc_value_parse(pc_bytes_of(texts[i]), PC_SECOND, &value));
        assert_false(pc_is_decimal(pc_bytes_of(texts[i])));
    }
    for (size_t i = 0; i < PC_COUNT(too_large); i++) {
        assert_false(pc_value_parse(pc_bytes_of(too_large[i]), PC_SECOND, &value));
        assert_true(pc_is_decimal(pc_bytes_of(too_large[i])));
    }
}

static void decimals_are_exact(void **state) {
    (void)state;
    const char *pairs[][2] = {
        {"0.1", "0.1"},
        {"-2.567", "-2.567"},
        {"+1e3", "1000"},
        {"25E-1", "2.5"},
        {".5", "0.5"},
        {"0.0000000005", "0.000000001"},
        {"1e-99999", "0"},
        {"0e99", "0"},
        {"123456789012345678901", "123456789012345678901"},
        {"1.00000000000000000000000000000000000000000000009", "1"},
    };
    for (size_t i = 0; i < PC_COUNT(pairs); i++) {
        pc_value value = 0;
        pc_buffer text = {0};
        assert_true(pc_value_parse(pc_bytes_of(pairs[i][0]), PC_ONE, &value));
        pc_value_format(&text, value, PC_ONE);
        assert_string_equal(pc_buffer_text(&text), pairs[i][1]);
        pc_buffer_free(&text);
    }
}

static void a_small_deviation_survives_a_large_mean(void **state) {
    (void)state;
    pc_value mean = (pc_value)1 << 99;
    pc_u256 squares = pc_u256_square(mean - 3);
    pc_u256_add(&squares, pc_u256_square(mean + 3));
    assert_true(pc_u256_deviation(squares, 2 * mean, 2) == 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_short_conversion_equals_the_general_one),
        cmocka_unit_test(times_come_back_as_they_were),
        cmocka_unit_test(a_value_becomes_the_nearest_double),
        cmocka_unit_test(impossible_numbers_are_refused),
        cmocka_unit_test(decimals_are_exact),
        cmocka_unit_test(a_small_deviation_survives_a_large_mean),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
