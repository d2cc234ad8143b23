#include "merge/lookup.h"
#include "merge/store/load.h"
#include "merge/transform/collapse_recursion.h"
#include "tests/unit/unit.h"

/* A stack has a letter for each frame; 'm' is a module's body. */
static uint32_t node_of(pc_dictionary *dictionary, const char *stack) {
    uint32_t node = PC_ROOT;
    for (; *stack; stack++) {
        pc_bytes name =
            *stack == 'm' ? pc_bytes_of("<module>") : (pc_bytes){(const uint8_t *)stack, 1};
        pc_frame frame = {.name = pc_dictionary_string(dictionary, name)};
        node = pc_dictionary_node(dictionary, node, pc_dictionary_frame(dictionary, frame));
    }
    return node;
}

/* Each of `stacks`, which are separated by spaces, has the value 1 and a point in a series. */
static void add_rank(pc_profile *profile, uint32_t number, const char *stacks) {
    pc_rank row = {.number = number, .files = 1};
    pc_series *series = pc_series_named(&row.series, PC_EMPTY);
    pc_values values = {0};
    for (pc_bytes rest = pc_bytes_of(stacks); rest.len;) {
        pc_bytes word = pc_bytes_split(&rest, ' ');
        char stack[16] = "";
        memcpy(stack, word.data, word.len);
        uint32_t node = node_of(&profile->dictionary, stack);
        assert_true(pc_values_add_self(&values, PC_TIME, node, 1));
        assert_true(pc_series_append(series, 0, 1, node, 0));
    }
    pc_error err;
    pc_rank_scratch scratch = {0};
    assert_true(pc_profile_add_rank(profile, &row, &values, PC_KEEP_SPREAD | PC_KEEP_RANK_VALUES,
                                    &scratch, &err));
    pc_rank_scratch_free(&scratch);
    pc_values_free(&values);
}

static void make_profile(pc_profile *profile, const char *rank_0, const char *rank_1) {
    pc_error err;
    assert_true(pc_profile_init(profile, &err));
    add_rank(profile, 0, rank_0);
    add_rank(profile, 1, rank_1);
    assert_true(pc_profile_canonicalize(profile, &err));
}

/* The rank with the most of `stack`, or PC_NONE if it has no spread. */
static uint32_t heaviest_rank(pc_profile *profile, const char *stack) {
    pc_spread_summary summary;
    bool known = pc_profile_spread(profile, pc_profile_population(profile, PC_TIME), PC_TIME,
                                   PC_BY_NODE, node_of(&profile->dictionary, stack), 1, &summary);
    return known ? summary.max_rank : PC_NONE;
}

static void collapsing_moves_all_that_belongs_to_a_node(void **state) {
    (void)state;
    pc_profile profile;
    pc_profile collapsed;
    pc_error err;
    make_profile(&profile, "afg affg", "afffh affg afgf");
    assert_true(pc_collapse_recursion(&collapsed, &profile, PC_ROOT, &err));
    pc_profile_free(&profile);

    assert_int_equal(collapsed.dictionary.nodes.len, 6); /* the root, a, af, afg, afgf and afh */
    pc_value *self = pc_tree_self(&collapsed, PC_TIME);
    assert_true(self[node_of(&collapsed.dictionary, "afg")] == 3);
    assert_true(self[node_of(&collapsed.dictionary, "afgf")] == 1);
    assert_int_equal(heaviest_rank(&collapsed, "af"), 1);
    assert_int_equal(heaviest_rank(&collapsed, "afh"), 1);
    assert_int_equal(heaviest_rank(&collapsed, "afg"), PC_NONE);
    assert_int_equal(collapsed.rows.items[1].series.items[0].points.items[0].node,
                     node_of(&collapsed.dictionary, "afh"));
    pc_scan scan = {0};
    pc_values own = {0};
    assert_true(pc_rank_load(&collapsed.store, collapsed.rows.items, &scan, &own, &(pc_error){0}));
    assert_int_equal(pc_values_tree(&own, PC_TIME)->len, 1);
    pc_values_free(&own);
    pc_scan_free(&scan);
    free(self);
    pc_profile_free(&collapsed);
}

static void assert_top(const char *rank_0, const char *rank_1, const char *top) {
    pc_profile profile;
    pc_tree tree;
    pc_error err;
    make_profile(&profile, rank_0, rank_1);
    assert_true(pc_tree_init(&tree, &profile, &err));
    pc_value *inclusive = pc_tree_inclusive(&profile, PC_TIME);
    assert_int_equal(pc_find_top_node(&profile, &tree, inclusive, PC_ROOT),
                     node_of(&profile.dictionary, top));
    free(inclusive);
    pc_tree_free(&tree);
    pc_profile_free(&profile);
}

static void the_top_is_the_first_module_on_the_heaviest_path(void **state) {
    (void)state;
    assert_top("abm acmfm", "acmg", "acm");
    assert_top("abm acf", "acg", "");
    assert_top("", "", "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(collapsing_moves_all_that_belongs_to_a_node),
        cmocka_unit_test(the_top_is_the_first_module_on_the_heaviest_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
