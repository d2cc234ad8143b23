/* The rules for a report's parameters, which a command line and a query string share. */
#include "unit.h"

#include "report/registry.h"

#include <stdio.h>

typedef struct {
    pc_report_request request;
    char text[256]; /* which the request borrows from */
    pc_error err;
} parsed;

/* `asked` is like "top?limit=3&pstats". */
static bool parse(parsed *p, const char *asked, const char *output, pc_form usual) {
    snprintf(p->text, sizeof p->text, "%s", asked);
    char *rest = p->text;
    const pc_report *report = pc_report_named(pc_bytes_of(strsep(&rest, "?")), false);
    assert_non_null(report);
    assert_true(pc_report_request_init(&p->request, report, &p->err));
    pc_option_set options = {.is_request = true};
    pc_report_request_add_options(&p->request, &options);
    p->request.output = output;
    while (rest) {
        char *value = strsep(&rest, "&");
        const char *name = strsep(&value, "=");
        if (!pc_options_take_parameter(&options, name, value, &p->err))
            return false;
    }
    return pc_report_request_finish(&p->request, usual, &p->err);
}

static void forms_follow_from_options_and_output(void **state) {
    (void)state;
    static const struct {
        const char *asked, *output;
        pc_form usual, form;
    } cases[] = {
        {"top", NULL, PC_AS_TEXT, PC_AS_TEXT},
        {"top", NULL, PC_AS_JSON, PC_AS_JSON},
        {"top?format=csv", NULL, PC_AS_JSON, PC_AS_CSV},
        {"top?pstats", NULL, PC_AS_JSON, PC_AS_TEXT},
        {"top?pstats=false", NULL, PC_AS_JSON, PC_AS_JSON},
        {"flame", NULL, PC_AS_JSON, PC_AS_SVG},
        {"flame?format=text", NULL, PC_AS_JSON, PC_AS_SVG},
        {"flame", "f.json", PC_AS_TEXT, PC_AS_SVG},
        {"diff", NULL, PC_AS_TEXT, PC_AS_TEXT},
        {"diff", "-", PC_AS_TEXT, PC_AS_SVG},
        {"diff", "d.csv", PC_AS_TEXT, PC_AS_CSV},
        {"diff?format=json", "d.csv", PC_AS_TEXT, PC_AS_JSON},
        {"diff?format=svg&inverted", NULL, PC_AS_JSON, PC_AS_SVG},
        {"memory?report=flame", NULL, PC_AS_JSON, PC_AS_SVG},
        {"memory?report=timeline", "m.txt", PC_AS_TEXT, PC_AS_TEXT},
        {"memory?report=timeline", "m.svg", PC_AS_TEXT, PC_AS_SVG},
        {"memory?report=timeline&svg=1", NULL, PC_AS_JSON, PC_AS_SVG},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        parsed p;
        if (!parse(&p, cases[i].asked, cases[i].output, cases[i].usual))
            fail_msg("%s: %s", cases[i].asked, p.err.text);
        assert_string_equal(pc_form_name(p.request.view.form), pc_form_name(cases[i].form));
        pc_report_request_free(&p.request);
    }
}

static void mistakes_name_their_cause(void **state) {
    (void)state;
    static const struct {
        const char *asked, *output, *cause;
    } cases[] = {
        {"top?depth=2", NULL, "depth: there is no such option"},
        {"info?metric=time", NULL, "metric: there is no such option"},
        {"top?limit=x", NULL, "limit: 'x' is neither"},
        {"top?pstats=yes", NULL, "pstats: 'yes' is not one of"},
        {"top?format=json&format=csv", NULL, "not both"},
        {"top?format=json&pstats", NULL, "--pstats"},
        {"tree?format=csv", NULL, "tree has no form as csv"},
        {"flame?output=f.svg", NULL, "output: only the command line"},
        {"callers", NULL, "no REGEX"},
        {"callers?function=(", NULL, "function: bad regular expression"},
        {"ranks?wait=(", NULL, "wait: bad regular expression"},
        {"diff?format=json", "d.svg", "not both"},
        {"diff?inverted", NULL, "options of a picture"},
        {"memory?format=csv", NULL, "no form as csv with these options"},
        {"memory?svg", NULL, "give SVG"},
        {"memory?x0=1", NULL, "go with --report timeline"},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        parsed p;
        assert_false(parse(&p, cases[i].asked, cases[i].output, PC_AS_JSON));
        assert_int_equal(p.err.code, PC_ERR_USAGE);
        if (!strstr(p.err.text, cases[i].cause))
            fail_msg("%s: %s", cases[i].asked, p.err.text);
        pc_report_request_free(&p.request);
    }
}

static void needs_follow_from_options(void **state) {
    (void)state;
    static const struct {
        const char *asked;
        unsigned keep;
        bool timeline, whole_series;
    } cases[] = {
        {"total"},
        {"top?pstats"},
        {"top", PC_KEEP_FUNCTION_SPREAD},
        {"top?metric=calls", PC_KEEP_FUNCTION_SPREAD | PC_KEEP_CALLS_SPREAD},
        {"tree?metric=calls&timeline", PC_KEEP_SPREAD, true},
        {"imbalance", PC_KEEP_FUNCTION_SPREAD | PC_KEEP_SELF_VALUES},
        {"memory?report=timeline", PC_KEEP_FUNCTION_SPREAD | PC_KEEP_SELF_VALUES, false, true},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        parsed p;
        assert_true(parse(&p, cases[i].asked, NULL, PC_AS_TEXT));
        assert_int_equal(p.request.needs.keep, cases[i].keep);
        assert_int_equal(p.request.needs.timeline, cases[i].timeline);
        assert_int_equal(p.request.needs.whole_series, cases[i].whole_series);
        pc_report_request_free(&p.request);
    }
}

static void check_row(const pc_report *report, bool is_of_page) {
    assert_ptr_equal(pc_report_named(pc_bytes_of(report->name), is_of_page), report);
    assert_true(report->forms && report->render);
    assert_true(is_of_page || (report->summary && report->description));
    pc_report_request request;
    pc_option_set options = {.is_request = true};
    assert_true(pc_report_request_init(&request, report, &(pc_error){0}));
    pc_report_request_add_options(&request, &options);
    for (size_t i = 0; i < options.len; i++) {
        const pc_option *option = options.items[i].option;
        assert_non_null(option->help);
        assert_ptr_equal(pc_options_find(&options, pc_bytes_of(option->name), option->letter),
                         &options.items[i]);
        if (option->value && strcmp(option->value, "FILE") == 0)
            assert_int_equal(option->scope, PC_COMMAND_ONLY); /* no request may name a file */
    }
    pc_report_request_free(&request);
}

static void rows_are_complete_and_their_options_distinct(void **state) {
    (void)state;
    for (int is_of_page = 0; is_of_page < 2; is_of_page++)
        for (size_t i = 0; pc_report_at(i, is_of_page); i++)
            check_row(pc_report_at(i, is_of_page), is_of_page);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forms_follow_from_options_and_output),
        cmocka_unit_test(mistakes_name_their_cause),
        cmocka_unit_test(needs_follow_from_options),
        cmocka_unit_test(rows_are_complete_and_their_options_distinct),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
