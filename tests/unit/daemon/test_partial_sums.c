#include "daemon/live/partial_sums.h"

#include "proto/pcprof/pcprof.h"
#include "tests/unit/unit.h"

#include <stdio.h>

enum { RANKS = 300 }; /* enough for the parts to widen */
static const pc_merge_options options = {.keep = PC_KEEP_SPREAD};

/* Gives a rank a dump of so many samples, or with 0 none. */
static void set_rank(pc_partial_sums *tree, uint32_t rank, uint32_t samples) {
    char text[64];
    snprintf(text, sizeof text, "main;f%u %u\n", samples % 7, samples);
    pc_stream in = pc_stream_of_plain(pc_bytes_of(text));
    pc_cached_dump cached = {0};
    pc_input_file file = {
        .path = "prof", .real = "prof", .host = "", .job = "", .rank = rank, .index = rank};
    pc_error err;
    if (samples)
        assert_true(pc_partial_sums_read(tree, &in, NULL, &cached, &err));
    assert_true(pc_partial_sums_set_group(tree, rank, &file, 1, &err));
    assert_true(pc_partial_sums_set_file(tree, rank, &cached, &err));
}

static pc_partial_sums *tree_of(const uint32_t *samples, uint32_t first, uint32_t end) {
    pc_partial_sums *tree = pc_partial_sums_create(&options, &(pc_error){0});
    assert_non_null(tree);
    for (uint32_t rank = first; rank < end; rank++)
        set_rank(tree, rank, samples[rank]);
    return tree;
}

static pc_profile sum_of(pc_partial_sums *tree) {
    pc_profile sum;
    assert_true(pc_partial_sums_sum(tree, &sum, &(pc_error){0}));
    return sum;
}

/* Compares with a plain merge of `samples`, which uses no partial sum. */
static void assert_sum(pc_partial_sums *tree, const uint32_t *samples) {
    pc_partial_sums *fresh = tree_of(samples, 0, RANKS);
    pc_profile sums[2] = {sum_of(tree)};
    _Atomic bool is_cancelled = true; /* which must leave no trace either */
    assert_false(pc_partial_sums_detail(fresh, 0, NULL, &is_cancelled, &sums[1], &(pc_error){0}));
    is_cancelled = false;
    assert_true(pc_partial_sums_detail(fresh, 0, NULL, &is_cancelled, &sums[1], &(pc_error){0}));
    size_t present = 0;
    for (size_t rank = 0; rank < RANKS; rank++)
        present += samples[rank] > 0;
    assert_int_equal(pc_rankset_size(&sums[0].ranks), present);
    pc_buffer bytes[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        pc_pcprof_encode(&sums[i], &bytes[i]);
        pc_profile_free(&sums[i]);
    }
    assert_true(pc_bytes_equal(pc_buffer_bytes(&bytes[0]), pc_buffer_bytes(&bytes[1])));
    pc_buffer_free(&bytes[0]);
    pc_buffer_free(&bytes[1]);
    pc_partial_sums_destroy(fresh);
}

static void replaced_and_removed_dumps_leave_no_trace(void **state) {
    (void)state;
    uint64_t seed = 1;
    uint32_t samples[RANKS] = {0};
    pc_partial_sums *tree = tree_of(samples, 0, 0);
    for (uint32_t step = 1; step <= 20; step++) {
        for (int change = 0; change < (step % 2 ? 100 : 1); change++) {
            uint32_t rank = random_below(&seed, step * RANKS / 20); /* the tree grows meanwhile */
            samples[rank] = random_below(&seed, 5) ? 1 + random_below(&seed, 1000) : 0;
            set_rank(tree, rank, samples[rank]);
        }
        assert_sum(tree, samples);
    }
    pc_partial_sums_destroy(tree);
}

static void a_dump_rewritten_with_the_same_content_is_no_change(void **state) {
    (void)state;
    uint32_t samples[RANKS] = {5, 6};
    pc_partial_sums *tree = tree_of(samples, 0, 2);
    assert_sum(tree, samples);
    set_rank(tree, 1, 6);
    assert_false(pc_partial_sums_changed(tree));
    set_rank(tree, 1, 13);
    assert_true(pc_partial_sums_changed(tree));
    pc_partial_sums_destroy(tree);
}

static void a_childs_subtotal_replaces_its_last_one(void **state) {
    (void)state;
    uint32_t samples[RANKS] = {5, 6, 7};
    pc_partial_sums *tree = tree_of(samples, 0, 2);
    for (samples[3] = 900; samples[3] > 1; samples[3] /= 10) {
        pc_partial_sums *child = tree_of(samples, 2, 4);
        pc_profile subtotal = sum_of(child);
        assert_true(pc_partial_sums_set_subtotal(tree, 0, &subtotal, &(pc_error){0}));
        assert_sum(tree, samples);
        pc_profile_free(&subtotal);
        pc_partial_sums_destroy(child);
    }
    pc_partial_sums_destroy(tree);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replaced_and_removed_dumps_leave_no_trace),
        cmocka_unit_test(a_dump_rewritten_with_the_same_content_is_no_change),
        cmocka_unit_test(a_childs_subtotal_replaces_its_last_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
