/* Which ranks count in a metric, which are unknown, and which are absent. */
#include "merge/annotations.h"
#include "merge/lookup.h"
#include "tests/unit/unit.h"

/* A rank is a list of metrics. The word "origin" makes it a dump of profconcat's writers, and
 * "period" a sampled one. */
static void add_rank(pc_profile *profile, uint32_t number, pc_bytes words, unsigned keep) {
    pc_dictionary *dictionary = &profile->dictionary;
    pc_values values = {0};
    while (words.len) {
        pc_bytes word = pc_bytes_split(&words, ' ');
        if (pc_bytes_is(word, "origin") || pc_bytes_is(word, "period")) {
            const char *name = pc_bytes_is(word, "origin") ? PC_NOTE_WORLD_SIZE : PC_NOTE_PERIOD;
            pc_note fact = {.name = pc_dictionary_string(dictionary, pc_bytes_of(name)),
                            .rule = PC_GREATEST};
            assert_true(
                pc_values_add_note(&values, dictionary, pc_dictionary_note(dictionary, fact), 0));
            continue;
        }
        pc_bytes unit = pc_bytes_of(pc_bytes_is(word, "time") ? "seconds" : "count");
        assert_true(
            pc_values_add_self(&values, pc_dictionary_metric(dictionary, word, unit), PC_ROOT, 1));
    }
    pc_rank_scratch scratch = {0};
    assert_true(pc_profile_add_rank(profile, &(pc_rank){.number = number, .files = 1}, &values,
                                    keep, &scratch, &(pc_error){0}));
    pc_rank_scratch_free(&scratch);
    pc_values_free(&values);
}

static void assert_ranks(pc_rankset *ranks, const char *expected) {
    pc_buffer text = {0};
    pc_rankset_format(ranks, &text);
    assert_string_equal(pc_buffer_text(&text), expected);
    pc_buffer_free(&text);
    pc_rankset_free(ranks);
}

static void test_unknown_ranks(void **state) {
    (void)state;
    static const struct {
        const char *ranks, *metric, *unknown, *by_default;
    } cases[] = {
        {"time,time,samples", "time", "2", "time"},
        {"time,samples,samples", "samples", "0", "samples"},
        {"bytes,cpu,cpu", "bytes", "1-2", "cpu"},
        {"bytes,time", "time", "0", "time"},
        {"origin time items,origin time,origin time", "items", "", "time"},
        {"origin time items,origin time,time", "items", "2", "time"},
        {"origin time samples,origin time", "samples", "", "time"},
        {"origin period time samples,origin time", "samples", "1", "time"},
        {"origin time,bytes,bytes", "bytes", "0", "bytes"},
    };
    for (size_t i = 0; i < 2 * PC_COUNT(cases); i++) {
        pc_profile profile;
        assert_true(pc_profile_init(&profile, &(pc_error){0}));
        uint32_t count = 0;
        for (pc_bytes rest = pc_bytes_of(cases[i / 2].ranks); rest.len;)
            add_rank(&profile, count++, pc_bytes_split(&rest, ','), i % 2 ? PC_KEEP_SPREAD : 0);
        assert_true(pc_profile_canonicalize(&profile, &(pc_error){0}));
        uint32_t metric = pc_profile_find_metric(&profile, cases[i / 2].metric);
        pc_rankset unknown = {0};
        assert_true(pc_profile_unknown_ranks(&profile, metric, &unknown));
        assert_int_equal(pc_profile_rank_count(&profile, metric),
                         count - pc_rankset_size(&unknown));
        assert_ranks(&unknown, cases[i / 2].unknown);
        assert_int_equal(pc_profile_default_metric(&profile),
                         pc_profile_find_metric(&profile, cases[i / 2].by_default));
        pc_profile_free(&profile);
    }
}

static void test_absent_ranks(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"0-4,6-7", "5"}, {"0-3", ""}, {"0,3", "1-2"}, {"0,4", ""}, {"1", ""}, {"41230,41233", ""},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        pc_profile profile;
        assert_true(pc_profile_init(&profile, &(pc_error){0}));
        assert_true(pc_rankset_parse(&profile.ranks, pc_bytes_of(cases[i][0]), &(pc_error){0}));
        pc_rankset absent = {0};
        assert_true(pc_profile_absent_ranks(&profile, &absent));
        assert_ranks(&absent, cases[i][1]);
        pc_profile_free(&profile);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_unknown_ranks),
                                       cmocka_unit_test(test_absent_ranks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
