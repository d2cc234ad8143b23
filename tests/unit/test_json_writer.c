#include "proto/io/json/writer.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <math.h>

static void expect(pc_buffer *out, const char *text) {
    assert_string_equal(pc_buffer_text(out), text);
    pc_buffer_free(out);
}

static void write_sample(pc_json_writer json) {
    pc_json_begin_object(&json, NULL);
    pc_json_begin_array(&json, "a");
    pc_json_end_array(&json);
    pc_json_begin_array(&json, "b");
    pc_json_newline(&json);
    pc_json_put_bool(&json, NULL, true);
    pc_json_put_string(&json, NULL, NULL);
    pc_json_newline(&json);
    pc_json_begin_object(&json, NULL);
    pc_json_end_object(&json);
    pc_json_newline(&json);
    pc_json_end_array(&json);
    pc_json_put_key(&json, pc_bytes_of("c\""));
    pc_json_put_format(&json, NULL, "%d\\", 1);
    pc_json_put_integer(&json, "d", -2);
    pc_json_end_object(&json);
}

static void commas_stand_only_between_values(void **state) {
    (void)state;
    pc_buffer out = {0};
    write_sample((pc_json_writer){&out});
    expect(&out, "{\"a\": [], \"b\": [\ntrue, null,\n{}\n], \"c\\\"\": \"1\\\\\", \"d\": -2}\n");
    write_sample((pc_json_writer){&out, .compact = true});
    expect(&out, "{\"a\":[],\"b\":[\ntrue,null,\n{}\n],\"c\\\"\":\"1\\\\\",\"d\":-2}\n");
}

static void any_bytes_make_a_valid_string(void **state) {
    (void)state;
    static const struct {
        const char *text, *utf8, *ascii;
    } cases[] = {
        {"", "", ""},
        {"<a b/>", "<a b/>", "<a b/>"},
        {"a\"b\\", "a\\\"b\\\\", "a\\\"b\\\\"},
        {"\n\x1b\x7f", "\\u000a\\u001b\\u007f", "\\u000a\\u001b\\u007f"},
        {"\xc3\xa9", "\xc3\xa9", "\\u00e9"},
        {"\xf0\x9f\x98\x80", "\xf0\x9f\x98\x80", "\\ud83d\\ude00"},
        {"\xe2\x80\xa8", "\\u2028", "\\u2028"},
        {"\xff\xc3", "\\\\xff\\\\xc3", "\\\\xff\\\\xc3"},
        {"\xed\xb3\xbf", "\\\\xff", "\\\\xff"},
        {"\xed\xa0\x80", "\\\\ud800", "\\\\ud800"},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        pc_buffer out = {0};
        pc_json_escape(&out, pc_bytes_of(cases[i].text), false);
        expect(&out, cases[i].utf8);
        pc_json_escape(&out, pc_bytes_of(cases[i].text), true);
        expect(&out, cases[i].ascii);
    }
}

static void doubles_are_shortest_or_rounded(void **state) {
    (void)state;
    static const struct {
        double number;
        const char *shortest, *rounded;
    } cases[] = {
        {0, "0", "0"},
        {0.1, "0.1", "1e-1"},
        {-1.0 / 3, "-0.3333333333333333", "-33333e-5"},
        {123456789, "123456789", "123456789"},
        {-1e-40, "-1e-40", "0"},
        {1e300, "1e+300", "1e+300"},
        {NAN, "null", "null"},
        {-INFINITY, "null", "null"},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        pc_buffer out = {0};
        pc_json_put_double(&(pc_json_writer){&out}, NULL, cases[i].number);
        expect(&out, cases[i].shortest);
        pc_json_put_double(&(pc_json_writer){&out, .rounded = true}, NULL, cases[i].number);
        expect(&out, cases[i].rounded);
    }
}

static void fixed_point_numbers_keep_their_digits(void **state) {
    (void)state;
    pc_buffer out = {0};
    pc_json_writer json = {&out};
    pc_json_begin_array(&json, NULL);
    pc_json_put_exact(&json, NULL, PC_SECOND + 1, PC_SECOND);
    pc_json_put_value(&json, NULL, PC_SECOND + 1, PC_SECOND);
    pc_json_put_value(&json, NULL, (((pc_value)1 << 53) + 1) * PC_ONE, PC_ONE);
    pc_json_put_integer(&json, NULL, UINT64_MAX);
    pc_json_put_integer(&json, NULL, (pc_value)UINT64_MAX + 1);
    pc_json_end_array(&json);
    expect(&out, "[1.000000000000000001, 1, 9007199254740993, 18446744073709551615, "
                 "18446744073709551616]\n");
}

static void a_text_that_failed_fails_the_output(void **state) {
    (void)state;
    pc_buffer out = {0};
    pc_json_put_buffer(&(pc_json_writer){&out}, NULL, &(pc_buffer){.failure = ENOMEM});
    assert_int_equal(out.failure, ENOMEM);
    pc_buffer_free(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commas_stand_only_between_values),
        cmocka_unit_test(any_bytes_make_a_valid_string),
        cmocka_unit_test(doubles_are_shortest_or_rounded),
        cmocka_unit_test(fixed_point_numbers_keep_their_digits),
        cmocka_unit_test(a_text_that_failed_fails_the_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
