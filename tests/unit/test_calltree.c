#include "analysis/calltree/rows.h"
#include "analysis/calltree/scores.h"
#include "analysis/calltree/search.h"
#include "base/cancel.h"
#include "job/read/refilter.h"
#include "merge/transform/estimate_tree.h"
#include "merge/transform/fit_tree.h"
#include "tests/unit/unit.h"

#include <math.h>

/* A stack has a letter for each frame, whose file is that letter's module. */
static uint32_t node_of(pc_dictionary *dictionary, pc_bytes stack) {
    uint32_t node = PC_ROOT;
    for (size_t i = 0; i < stack.len; i++) {
        uint32_t letter = pc_dictionary_string(dictionary, pc_bytes_slice(stack, i, i + 1));
        pc_frame frame = {.name = letter, .file = letter};
        node = pc_dictionary_node(dictionary, node, pc_dictionary_frame(dictionary, frame));
    }
    return node;
}

/* `stacks` is like "ab=3 ac=-1". */
static void add_stacks(pc_profile *profile, pc_values *values, uint32_t metric,
                       const char *stacks) {
    for (pc_bytes rest = pc_bytes_of(stacks); rest.len;) {
        pc_bytes word = pc_bytes_split(&rest, ' ');
        uint32_t node = node_of(&profile->dictionary, pc_bytes_split(&word, '='));
        pc_value value = strtol((const char *)word.data, NULL, 10);
        assert_true(pc_values_add_self(values, metric, node, value));
    }
}

static void add_rank(pc_profile *profile, uint32_t number, const char *times, const char *calls) {
    pc_rank row = {.number = number, .files = 1};
    pc_values values = {0};
    add_stacks(profile, &values, PC_TIME, times);
    add_stacks(profile, &values, PC_CALLS, calls);
    pc_error err;
    pc_rank_scratch scratch = {0};
    assert_true(pc_profile_add_rank(profile, &row, &values, PC_KEEP_SPREAD, &scratch, &err));
    pc_rank_scratch_free(&scratch);
    pc_values_free(&values);
}

typedef struct {
    pc_profile profile;
    pc_calltree *tree;
    pc_subtree subtree;
} fixture;

/* With `second`, the tree has two metrics. With `rank_1`, the profile has two ranks. */
static void set_up(fixture *f, pc_weighting weighting, const char *first, const char *second,
                   const char *rank_1) {
    pc_error err;
    *f = (fixture){0};
    assert_true(pc_profile_init(&f->profile, &err));
    add_rank(&f->profile, 0, first, second ? second : "");
    if (rank_1)
        add_rank(&f->profile, 1, rank_1, "");
    assert_true(pc_profile_canonicalize(&f->profile, &err));
    pc_calltree_options options = {
        {PC_TIME, PC_CALLS}, second ? 2 : 1, weighting, .with_frame_sums = true};
    f->tree = pc_calltree_create(&f->profile, &options, &err);
    assert_non_null(f->tree);
}

static void select_nodes(fixture *f, pc_subtree_options options) {
    pc_error err;
    pc_subtree_free(&f->subtree);
    assert_true(pc_subtree_select(&f->subtree, f->tree, &options, &err));
}

static void tear_down(fixture *f) {
    pc_subtree_free(&f->subtree);
    pc_calltree_destroy(f->tree);
    pc_profile_free(&f->profile);
}

static uint32_t find(const fixture *f, const char *stack) {
    uint32_t node = PC_ROOT;
    for (; *stack; stack++) {
        node = f->tree->links[node].first_child;
        while (*pc_frame_name(&f->profile.dictionary, f->tree->nodes[node].frame).data !=
               (uint8_t)*stack)
            node = f->tree->links[node].next_sibling;
    }
    return node;
}

static const char *letter_of(const fixture *f, const pc_subtree_node *node) {
    return node->frame == PC_NONE
               ? "*"
               : (const char *)pc_frame_name(&f->profile.dictionary, node->frame).data;
}

/* Each node is its letter, its inclusive value, and "+N" if N children were left out. */
static void assert_selected(const fixture *f, const char *expected) {
    pc_buffer text = {0};
    pc_value accounted = 0;
    for (size_t i = 0; i < f->subtree.nodes.len; i++) {
        const pc_subtree_node *node = &f->subtree.nodes.items[i];
        const pc_amounts *amounts = pc_subtree_amounts(&f->subtree, i);
        pc_buffer_printf(&text, "%s%s%d", i ? " " : "", letter_of(f, node),
                         (int)amounts->inclusive);
        if (node->others)
            pc_buffer_printf(&text, "+%u", node->others);
        accounted += amounts->self + amounts->other;
    }
    assert_string_equal(pc_buffer_text(&text), expected);
    assert_true(accounted == pc_subtree_amounts(&f->subtree, 0)->inclusive);
    pc_buffer_free(&text);
}

static const char job[] = "m=1 mst=60 ms=9 mirt=28 ml=2";

static void limits_keep_the_heaviest_and_account_for_the_rest(void **state) {
    (void)state;
    static const struct {
        pc_subtree_options options;
        const char *focus, *expected;
    } cases[] = {
        {{0}, "", "*100 m100 i28 l2 s69 r28 t60 t28"},
        {{.max_nodes = 1}, "", "*100+1"},
        {{.max_nodes = 5}, "", "*100 m100+1 s69 t60 i28+1"},
        {{.max_depth = 2}, "", "*100 m100 i28+1 l2 s69+1"},
        {{.min_share = 0.28}, "", "*100 m100+1 i28 s69 r28 t60 t28"},
        {{.min_weight = 29}, "", "*100 m100+2 s69 t60"},
        {{.max_nodes = 2}, "mi", "*100 m100+2 i28 r28+1"},
        {{.max_depth = 1}, "mi", "*100 m100+2 i28 r28+1"},
        {{.reversed = true, .max_depth = 2}, "", "*100 l2 m1 s9 t88 m2 m9 r28+1 s60+1"},
        {{.reversed = true, .max_nodes = 4}, "", "*100+3 t88+1 s60 m60"},
        {{.reversed = true, .focus.depth = 2}, "mirt", "*100+3 t88+1 r28 i28 m28"},
    };
    fixture f;
    set_up(&f, PC_WEIGH_WIDTH, job, NULL, NULL);
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        pc_subtree_options options = cases[i].options;
        options.focus.node = find(&f, cases[i].focus);
        select_nodes(&f, options);
        assert_selected(&f, cases[i].expected);
    }
    select_nodes(&f, (pc_subtree_options){.top = find(&f, "ms")});
    assert_selected(&f, "s69 t60");
    tear_down(&f);
}

static void a_box_that_is_left_out_keeps_its_room(void **state) {
    (void)state;
    fixture f;
    set_up(&f, PC_WEIGH_WIDTH, job, NULL, NULL);
    select_nodes(&f, (pc_subtree_options){.min_weight = 29});
    assert_int_equal((int)f.subtree.nodes.items[2].offset, 30);
    assert_int_equal((int)f.subtree.nodes.items[3].offset, 30);
    tear_down(&f);
}

static void weights_are_never_negative(void **state) {
    (void)state;
    static const struct {
        pc_weighting weighting;
        const char *second;
        bool reversed;
        int weight;
        const char *expected;
    } cases[] = {
        {PC_WEIGH_MAGNITUDE, NULL, false, 12, "*-2 a-2 c-7 b5"},
        {PC_WEIGH_WIDTH, NULL, false, 5, "*-2 a-2 b5"},
        {PC_WEIGH_WIDTH, NULL, true, 5, "*-2 b5 a5"},
        {PC_WEIGH_MAGNITUDE, "d=4", false, 12, "*-2 a-2 c-7 b5 d0"},
        {PC_WEIGH_WIDTH, "ab=1 d=9", false, 14, "*-2 d0 a-2 b5"},
        {PC_WEIGH_WIDTH, "ab=1 d=9", true, 14, "*-2 d0 b5 a5"},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        fixture f;
        set_up(&f, cases[i].weighting, "ab=5 ac=-7", cases[i].second, NULL);
        select_nodes(&f, (pc_subtree_options){cases[i].reversed, .max_nodes = 99});
        assert_selected(&f, cases[i].expected);
        assert_int_equal((int)f.subtree.nodes.items[0].weight, cases[i].weight);
        tear_down(&f);
    }
}

static void a_deep_focus_keeps_only_its_nearest_ancestors(void **state) {
    (void)state;
    enum { DEPTH = PC_FOCUS_ANCESTORS + 50 };
    char stack[DEPTH + 3] = "";
    memset(stack, 'a', DEPTH);
    memcpy(stack + DEPTH, "=7", 3);
    fixture f;
    set_up(&f, PC_WEIGH_WIDTH, stack, NULL, NULL);
    for (int reversed = 0; reversed < 2; reversed++) {
        select_nodes(&f, (pc_subtree_options){reversed, .focus = {DEPTH, DEPTH}});
        assert_int_equal(f.subtree.focus, PC_FOCUS_ANCESTORS + 1);
        assert_int_equal(f.subtree.nodes.items[f.subtree.focus].path.depth, DEPTH);
        assert_int_equal(f.subtree.nodes.items[0].others, 0);
        assert_int_equal((int)pc_subtree_amounts(&f.subtree, 1)->inclusive, 7);
    }
    tear_down(&f);
}

static void rows_are_in_reading_order(void **state) {
    (void)state;
    fixture f;
    set_up(&f, PC_WEIGH_MAGNITUDE, job, NULL, NULL);
    pc_tree_rows rows;
    pc_error err;
    assert_true(pc_tree_rows_init(&rows, &f.profile, &(pc_tree_rows_options){{PC_TIME}, 1}, &err));
    static const uint32_t parents[] = {PC_NONE, 0, 1, 2, 1, 4, 5, 1};
    assert_int_equal(rows.len, PC_COUNT(parents));
    for (size_t i = 0; i < rows.len; i++) {
        assert_int_equal(*letter_of(&f, rows.items[i].node), "*mstirtl"[i]);
        assert_int_equal(rows.items[i].parent, parents[i]);
    }
    pc_tree_rows_free(&rows);
    tear_down(&f);
}

static void a_match_counts_each_stack_once(void **state) {
    (void)state;
    fixture f;
    set_up(&f, PC_WEIGH_WIDTH, "abab=5 ac=3 cb=6", NULL, NULL);
    bool marks[3] = {0};
    marks[f.tree->nodes[find(&f, "ab")].frame] = true;
    uint32_t heaviest;
    assert_int_equal((int)pc_calltree_match(f.tree, marks, &heaviest), 11);
    assert_int_equal(heaviest, find(&f, "cb"));
    tear_down(&f);
}

static void assert_scores(const fixture *f, const int *percents, size_t count) {
    assert_int_equal(f->subtree.nodes.len, count + 1);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(lround(100 * pc_box_score(&f->subtree, i + 1)), percents[i]);
}

static void scores_say_what_the_legend_says(void **state) {
    (void)state;
    fixture f;
    set_up(&f, PC_WEIGH_WIDTH, "a=4 b=5 c=3 d=8", NULL, "a=4 b=3 c=1");
    for (int reversed = 0; reversed < 2; reversed++) {
        select_nodes(&f, (pc_subtree_options){reversed});
        assert_scores(&f, (int[]){0, 32, 58, 100}, 4);
    }
    assert_true(isnan(pc_box_score(&f.subtree, 0)));
    for (size_t i = 0; i < 4; i++)
        assert_true(fabs(pc_score_legend(f.tree)[i].score - pc_box_score(&f.subtree, i + 1)) <
                    1e-3);
    tear_down(&f);

    set_up(&f, PC_WEIGH_WIDTH, "b=3 c=1 d=4 e=1", "a=1 b=4 c=1 d=3", NULL);
    select_nodes(&f, (pc_subtree_options){0});
    assert_scores(&f, (int[]){-100, -38, 0, 38, 100}, 5);
    for (size_t i = 0; i < 5; i++)
        assert_true(pc_score_legend(f.tree)[i].score == pc_box_score(&f.subtree, i + 1));
    tear_down(&f);
}

static void modules_are_ranked_by_the_area_of_their_boxes(void **state) {
    (void)state;
    fixture f;
    set_up(&f, PC_WEIGH_WIDTH, "aaa=4 b=9 c=1 d=1 e=1 f=1 g=1 h=1 i=1 j=2", NULL, NULL);
    select_nodes(&f, (pc_subtree_options){0});
    pc_top_modules top;
    assert_true(pc_top_modules_find(&top, &f.subtree));
    assert_int_equal(top.count, PC_TOP_MODULES);
    for (size_t i = 0; i < top.count; i++)
        assert_int_equal(top.names[i].data[0], "abjcdefgh"[i]);
    assert_true(top.has_others);
    tear_down(&f);
}

static bool refuse(void *context, pc_error *err) {
    (void)context;
    return pc_fail(err, PC_ERR_TIMEOUT, "cancelled");
}

static void each_long_stage_can_be_cancelled(void **state) {
    (void)state;
    fixture f;
    set_up(&f, PC_WEIGH_WIDTH, "ab=3", NULL, NULL);
    pc_error err;
    pc_profile stats;
    assert_true(pc_profile_canonical_copy(&stats, &f.profile, &err));
    assert_true(pc_stats_add(&stats.values.functions, 0, &(pc_stat){1, 1, 5, 5}));
    for (int goes_on = 0; goes_on < 2; goes_on++) {
        pc_cancel_set_check(goes_on ? NULL : refuse, NULL);
        pc_profile made;
        assert_int_equal(pc_refilter(&(pc_merge_options){0}, &f.profile, &made, &err), goes_on);
        pc_profile_free(&made);
        assert_int_equal(pc_profile_as_tree(&stats, &made, &err) != NULL, goes_on);
        pc_profile_free(&made);
        assert_int_equal(pc_fit_tree(&(pc_fit_problem){.groups = 1}), goes_on);
        pc_calltree *tree = pc_calltree_create(&f.profile, &f.tree->options, &err);
        assert_int_equal(tree != NULL, goes_on);
        pc_calltree_destroy(tree);
        assert_int_equal(pc_subtree_select(&f.subtree, f.tree, &(pc_subtree_options){0}, &err),
                         goes_on);
    }
    pc_profile_free(&stats);
    tear_down(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(limits_keep_the_heaviest_and_account_for_the_rest),
        cmocka_unit_test(a_box_that_is_left_out_keeps_its_room),
        cmocka_unit_test(weights_are_never_negative),
        cmocka_unit_test(a_deep_focus_keeps_only_its_nearest_ancestors),
        cmocka_unit_test(rows_are_in_reading_order),
        cmocka_unit_test(a_match_counts_each_stack_once),
        cmocka_unit_test(each_long_stage_can_be_cancelled),
        cmocka_unit_test(scores_say_what_the_legend_says),
        cmocka_unit_test(modules_are_ranked_by_the_area_of_their_boxes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
