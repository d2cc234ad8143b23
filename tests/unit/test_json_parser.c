#include "proto/io/json/parser.h"
#include "tests/unit/unit.h"

typedef struct {
    pc_stream in;
    pc_error err;
    pc_json json;
} fixture;

static pc_json *open_text(fixture *f, pc_bytes text) {
    f->err.code = PC_OK;
    assert_true(pc_stream_open_bytes(&f->in, text, &f->err));
    pc_json_open(&f->json, &f->in, &f->err);
    return &f->json;
}

static pc_code close_text(fixture *f) {
    assert_int_equal(f->json.failed, f->err.code != PC_OK);
    pc_json_close(&f->json);
    pc_stream_close(&f->in);
    return f->err.code;
}

static pc_code skip_text(pc_bytes text) {
    fixture f;
    pc_json *json = open_text(&f, text);
    assert_false(pc_json_skip(json) && pc_json_next_document(json));
    return close_text(&f);
}

static void every_prefix_of_a_document_is_cut(void **state) {
    (void)state;
    pc_bytes text = pc_bytes_of("{\"a\\\\\": [1, -0.5e+3, true, false, null, {}, [[]]],\r\n\t"
                                "\"\": \"\\\"\\ud834\\udd1e\"}");
    assert_int_equal(skip_text(text), PC_OK);
    for (size_t len = 0; len < text.len; len++)
        assert_int_equal(skip_text(pc_bytes_slice(text, 0, len)), PC_ERR_TRUNCATED);
}

static void what_is_not_json_is_malformed(void **state) {
    (void)state;
    static const char *const texts[] = {
        "[1,]", "[,1]",  "[1 2]",  "[1}",       "{\"a\"}",  "{\"a\":}",    "{\"a\":1,}",   "{a:1}",
        "[01]", "[1.]",  "[.5]",   "[+1]",      "[1e]",     "[-]",         "[nul]",        "[NaN]",
        "['']", "[\f1]", "[[] 1]", "[\"\\a\"]", "[\"\t\"]", "[\"\\u12\"]", "[\"\\u123g\"]"};
    for (size_t i = 0; i < PC_COUNT(texts); i++)
        if (skip_text(pc_bytes_of(texts[i])) != PC_ERR_MALFORMED)
            fail_msg("%s", texts[i]);
}

static void strings_are_decoded(void **state) {
    (void)state;
    static const char wanted[] = "\0\"\\/\b\f\n\r\t\xC3\xA9\xF0\x9D\x84\x9E\xED\xA0\xB4"
                                 "A\xED\xB3\xBF";
    fixture f;
    pc_json *json = open_text(&f, pc_bytes_of("\"\\u0000\\\"\\\\\\/\\b\\f\\n\\r\\t\\u00E9"
                                              "\\ud834\\udd1e\\ud834\\u0041\\udcff\""));
    pc_bytes text;
    assert_true(pc_json_string(json, "a text", &text));
    assert_int_equal(text.len, sizeof wanted - 1);
    assert_memory_equal(text.data, wanted, text.len);
    assert_int_equal(close_text(&f), PC_OK);
}

static void integers_are_whole_and_in_range(void **state) {
    (void)state;
    static const int64_t wanted[] = {0, -7, 3, 1200, INT64_MAX, INT64_MIN};
    fixture f;
    pc_json *json = open_text(&f, pc_bytes_of("[0, -7, 3.0, 12e2, 9223372036854775807, "
                                              "-9223372036854775808, 9223372036854775808]"));
    assert_true(pc_json_enter_array(json, "integers"));
    int64_t integer = 0;
    for (size_t i = 0; i < PC_COUNT(wanted); i++) {
        assert_true(pc_json_next_item(json) && pc_json_integer(json, "it", &integer));
        assert_int_equal(integer, wanted[i]);
    }
    assert_true(pc_json_next_item(json));
    assert_false(pc_json_integer(json, "it", &integer));
    assert_false(pc_json_next_item(json));
    assert_string_equal(f.err.text, "byte 62: it is not a 64-bit integer");
    assert_int_equal(close_text(&f), PC_ERR_MALFORMED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_prefix_of_a_document_is_cut),
        cmocka_unit_test(what_is_not_json_is_malformed),
        cmocka_unit_test(strings_are_decoded),
        cmocka_unit_test(integers_are_whole_and_in_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
