/* The rules by which reports show numbers, widths, tables, paragraphs and CSV. */
#include "report/render/display_width.h"
#include "report/render/fields.h"
#include "tests/unit/unit.h"

#include <math.h>

#define WIDE "\u6f22\u5b57" /* two characters of two columns each */
#define ACCENTED "e\u0301"  /* a letter and a combining mark */

static void expect(pc_buffer *out, const char *text) {
    assert_string_equal(pc_buffer_text(out), text);
    pc_buffer_free(out);
}

static void figures_have_three_digits_in_the_unit_that_fits(void **state) {
    (void)state;
    static const struct {
        pc_figure (*format)(double);
        double number;
        const char *text;
    } cases[] = {
        {pc_figure_seconds, 0, "0"},
        {pc_figure_seconds, 9.154, "9.15 s"},
        {pc_figure_seconds, 9.996, "10.0 s"},
        {pc_figure_seconds, 99.96, "100 s"},
        {pc_figure_seconds, 0.9994, "999 ms"},
        {pc_figure_seconds, 0.9996, "1.00 s"},
        {pc_figure_seconds, -0.0312, "-31.2 ms"},
        {pc_figure_seconds, 2e-6, "2.00 us"},
        {pc_figure_seconds, 1e-12, "0.001 ns"},
        {pc_figure_seconds, 1234567, "1,234,567 s"},
        {pc_figure_bytes, 0, "0 B"},
        {pc_figure_bytes, 7, "7 B"},
        {pc_figure_bytes, 1023, "1,023 B"},
        {pc_figure_bytes, 1023.6, "1.00 KiB"},
        {pc_figure_bytes, -1536, "-1.50 KiB"},
        {pc_figure_bytes, 0x1p70, "1,024 EiB"},
        {pc_figure_count, 999, "999"},
        {pc_figure_count, -1000, "-1,000"},
        {pc_figure_count, 2.5, "2.50"},
        {pc_figure_count, 0.00123, "0.00123"},
        {pc_figure_count, 1e30, "1e+30"},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++)
        assert_string_equal(cases[i].format(cases[i].number).text, cases[i].text);
    assert_string_equal(pc_figure_percent(1, 3).text, "33.3%");
    assert_string_equal(pc_figure_percent(0, -3).text, "0.0%");
    assert_string_equal(pc_figure_percent(1, 0).text, "-");
}

static void text_is_cut_between_characters(void **state) {
    (void)state;
    static const struct {
        const char *text;
        size_t width, room;
        const char *head, *tail;
    } cases[] = {
        {"", 0, 0, "", ""},
        {"abc", 3, 2, "ab", "bc"},
        {"abc", 3, 9, "abc", "abc"},
        {WIDE, 4, 3, "\u6f22", "\u5b57"},
        {WIDE, 4, 1, "", ""},
        {ACCENTED "x" ACCENTED, 3, 2, ACCENTED "x", "x" ACCENTED},
        {"\U0001F600a", 3, 2, "\U0001F600", "a"},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        pc_bytes text = pc_bytes_of(cases[i].text);
        assert_int_equal(pc_width_of(text), cases[i].width);
        assert_true(pc_bytes_is(pc_width_head(text, cases[i].room), cases[i].head));
        assert_true(pc_bytes_is(pc_width_tail(text, cases[i].room), cases[i].tail));
    }
}

static void tables_drop_columns_and_then_cut_names(void **state) {
    (void)state;
    static const pc_heading headings[] = {{"n", PC_NUMBERS},
                                          {"none", PC_WORDS},
                                          {"opt", PC_WORDS, 1},
                                          {"name", PC_NAMES},
                                          {"file", PC_PATHS}};
    static const char *const cells[] = {"100", "", "x", "a_long_function",  "some/long/path.py",
                                        "2",   "", "y", "\u6f22\u5b57\033", ""};
    static const struct {
        pc_render_options view;
        const char *text;
    } cases[] = {
        {{0},
         "  n  opt  name             file\n"
         "100  x    a_long_function  some/long/path.py\n"
         "  2  y    " WIDE "\\x1b\n"},
        {{.width = 39},
         "  n  name             file\n"
         "100  a_long_function  some/long/path.py\n"
         "  2  " WIDE "\\x1b\n"},
        {{.width = 27},
         "  n  name        file\n"
         "100  a_long_fu\u2026  \u2026g/path.py\n"
         "  2  " WIDE "\\x1b\n"},
        {{.width = 1, .ascii = true},
         "  n  name      file\n"
         "100  a_lon...  ...th.py\n"
         "  2  " WIDE "\\x1b\n"},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        pc_table table = {headings, PC_COUNT(headings)};
        for (size_t cell = 0; cell < PC_COUNT(cells); cell++)
            pc_table_add_text(&table, PC_RED, cells[cell]);
        pc_buffer out = {0};
        pc_table_finish(&table, &cases[i].view, &out);
        expect(&out, cases[i].text);
    }
}

static void paragraphs_break_at_spaces(void **state) {
    (void)state;
    static const struct {
        pc_render_options view;
        const char *text, *lines;
    } cases[] = {
        {{0}, "one two three", "one two three\n"},
        {{.width = 7}, "one two three", "one two\nthree\n"},
        {{.width = 4}, "abcdefg h", "abcd\nefg\nh\n"},
        {{.width = 1}, WIDE, "\u6f22\n\u5b57\n"},
        {{0}, "a\nb\xff", "a\\x0ab\\xff\n"},
        {{.width = 2, .colour = true}, "a b", "\033[31ma\033[0m\n\033[31mb\033[0m\n"},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        pc_buffer out = {0};
        pc_render_context context = {.view = &cases[i].view, .out = &out};
        pc_render_paragraph(&context, PC_RED, "%s", cases[i].text);
        expect(&out, cases[i].lines);
    }
}

static void csv_cells_are_never_formulas(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"plain name", "plain name"},
        {"a-b=c", "a-b=c"},
        {"a,b", "\"a,b\""},
        {"a;b", "\"a;b\""},
        {"a\"b", "\"a\"\"b\""},
        {"=1+1", "\"'=1+1\""},
        {"+1", "\"'+1\""},
        {"-1", "\"'-1\""},
        {"  @x", "\"'  @x\""},
        {"\t=1\r\n", "\\x09=1\\x0d\\x0a"},
        {"\xff", "\\xff"},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        pc_buffer out = {0};
        pc_render_context context = {.view = &(pc_render_options){PC_AS_CSV}, .out = &out};
        pc_row_begin(&context);
        pc_put_text(&context, "name", pc_bytes_of(cases[i][0]));
        expect(&out, cases[i][1]);
    }
}

static void rows_have_the_same_fields_in_json_and_csv(void **state) {
    (void)state;
    static const char *const texts[] = {
        [PC_AS_CSV] = "a,b,c,d,e,f\n,-1.5,,true,,\n,-1.5,,true,,\n",
        [PC_AS_JSON] =
            "[\n{\"a\": null, \"b\": -1.5, \"c\": null, \"d\": true, \"e\": null, \"f\": null},"
            "\n{\"a\": null, \"b\": -1.5, \"c\": null, \"d\": true, \"e\": null, \"f\": null}]\n"};
    for (pc_form form = PC_AS_JSON; form <= PC_AS_CSV; form++) {
        pc_buffer out = {0};
        pc_render_context context = {
            .view = &(pc_render_options){form}, .out = &out, .scale = 10, .json = {&out}};
        pc_rows_begin(&context, NULL, "a,b,c,d,e,f");
        for (int row = 0; row < 2; row++) {
            pc_row_begin(&context);
            pc_put_name(&context, "a", pc_bytes_of(""));
            pc_put_value(&context, "b", -15);
            pc_put_double(&context, "c", NAN);
            pc_put_bool(&context, "d", true);
            pc_put_nulls(&context, "e,f");
            pc_row_end(&context);
        }
        pc_rows_end(&context);
        expect(&out, texts[form]);
    }
}

static void only_text_is_limited_by_default(void **state) {
    (void)state;
    assert_int_equal(pc_render_row_limit(&(pc_render_options){PC_AS_TEXT}, 50, 20), 20);
    assert_int_equal(pc_render_row_limit(&(pc_render_options){PC_AS_TEXT}, 5, 20), 5);
    assert_int_equal(pc_render_row_limit(&(pc_render_options){PC_AS_CSV}, 50, 20), 50);
    assert_int_equal(pc_render_row_limit(&(pc_render_options){PC_AS_JSON, .limit = 3}, 50, 20), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_have_three_digits_in_the_unit_that_fits),
        cmocka_unit_test(text_is_cut_between_characters),
        cmocka_unit_test(tables_drop_columns_and_then_cut_names),
        cmocka_unit_test(paragraphs_break_at_spaces),
        cmocka_unit_test(csv_cells_are_never_formulas),
        cmocka_unit_test(rows_have_the_same_fields_in_json_and_csv),
        cmocka_unit_test(only_text_is_limited_by_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
