/* Seeded properties of the merge: any grouping and order of the same ranks is the same profile. */
#include "merge/builder.h"
#include "merge/lookup.h"
#include "proto/pcprof/pcprof.h"
#include "tests/unit/unit.h"

#include <math.h>

enum { SEEDS = 60, RANKS = 9, NAMES = 7 };

static uint32_t random_frame(pc_dictionary *dictionary, uint64_t *seed) {
    char name[] = {(char)('a' + random_below(seed, NAMES)), 0};
    uint32_t file =
        pc_dictionary_string(dictionary, pc_bytes_of(random_below(seed, 2) ? "x.py" : "y.py"));
    return pc_dictionary_frame(
        dictionary, (pc_frame){file, pc_dictionary_string(dictionary, pc_bytes_of(name)), 1});
}

/* Few distinct sizes, so that ties are common; some negative, and some far beyond 64 bits. */
static pc_value random_value(uint64_t *seed) {
    return ((pc_value)random_below(seed, 4) - 1) *
           (random_below(seed, 2) ? PC_SECOND : (pc_value)1 << 90);
}

static void random_values(pc_builder *dump, uint64_t seed) {
    pc_error err;
    int64_t scale;
    pc_dictionary *dictionary = dump->dictionary;
    uint32_t metric = random_below(&seed, 2) ? PC_TIME
                                             : pc_builder_metric(dump, pc_bytes_of("io"),
                                                                 pc_bytes_of("bytes"), &scale);
    for (uint32_t left = random_below(&seed, 12); left; left--) {
        uint32_t node = PC_ROOT;
        for (uint32_t depth = random_below(&seed, 4); depth; depth--)
            node = pc_dictionary_node(dictionary, node, random_frame(dictionary, &seed));
        assert_true(pc_builder_add(dump, metric, node, random_value(&seed), &err));
        pc_rule rule = random_below(&seed, 3);
        assert_true(pc_builder_note(dump, node, "note", pc_bytes_of(""), 0, rule,
                                    random_value(&seed), &err));
        uint32_t callee = random_frame(dictionary, &seed);
        uint32_t edge = pc_dictionary_edge(dictionary, random_frame(dictionary, &seed), callee);
        pc_stat stat = {3, 2, random_value(&seed), PC_SECOND};
        assert_true(pc_stats_add(&dump->values.functions, callee, &stat));
        assert_true(pc_stats_add(&dump->values.edges, edge, &stat));
    }
}

/* Ranks 7 and 8 have one number, as from two nodes' disks. */
static void add_rank(pc_profile *profile, uint64_t job, uint32_t rank) {
    pc_error err;
    pc_builder dump = {.dictionary = &profile->dictionary};
    random_values(&dump, job * 1000 + rank);
    pc_rank row = {.number = PC_MIN(rank, 7), .files = 1};
    unsigned keep = PC_KEEP_SPREAD | (job % 2 ? PC_KEEP_RANK_VALUES : 0);
    pc_rank_scratch scratch = {0};
    assert_true(pc_profile_add_rank(profile, &row, &dump.values, keep, &scratch, &err));
    pc_rank_scratch_free(&scratch);
    pc_builder_free(&dump);
}

static pc_profile in_order(uint64_t job) {
    pc_error err;
    pc_profile profile;
    assert_true(pc_profile_init(&profile, &err));
    for (uint32_t rank = 0; rank < RANKS; rank++)
        add_rank(&profile, job, rank);
    assert_true(pc_profile_canonicalize(&profile, &err));
    return profile;
}

static void merge_over_the_wire(pc_profile *into, const pc_profile *more) {
    pc_error err;
    pc_buffer message = {0};
    pc_profile decoded = {0};
    pc_pcprof_encode(more, &message);
    assert_true(
        pc_pcprof_decode(&(pc_unpacker){.rest = pc_buffer_bytes(&message)}, &decoded, &err));
    assert_true(pc_profile_merge(into, &decoded, NULL, &err));
    pc_profile_free(&decoded);
    pc_buffer_free(&message);
}

static pc_profile in_any_order(uint64_t job, uint64_t seed) {
    pc_error err;
    pc_profile parts[RANKS];
    uint32_t count = 1 + random_below(&seed, RANKS);
    for (uint32_t i = 0; i < count; i++)
        assert_true(pc_profile_init(&parts[i], &err));
    for (uint32_t i = 0, shift = random_below(&seed, RANKS); i < RANKS; i++)
        add_rank(&parts[random_below(&seed, count)], job, (i * 4 + shift) % RANKS);
    while (count > 1) {
        uint32_t taken = random_below(&seed, count);
        pc_profile more = parts[taken];
        parts[taken] = parts[--count];
        pc_profile *into = &parts[random_below(&seed, count)];
        if (random_below(&seed, 2))
            merge_over_the_wire(into, &more);
        else
            assert_true(pc_profile_merge(into, &more, NULL, &err));
        pc_profile_free(&more);
    }
    assert_true(pc_profile_canonicalize(&parts[0], &err));
    return parts[0];
}

static void any_grouping_and_order_gives_the_same_bytes(void **state) {
    (void)state;
    for (uint64_t job = 0; job < SEEDS; job++) {
        pc_profile profiles[] = {in_order(job), in_any_order(job, job + 77)};
        pc_buffer bytes[2] = {0};
        for (int i = 0; i < 2; i++) {
            pc_pcprof_encode(&profiles[i], &bytes[i]);
            pc_profile_free(&profiles[i]);
        }
        assert_int_equal(bytes[0].len, bytes[1].len);
        assert_memory_equal(bytes[0].data, bytes[1].data, bytes[0].len);
        pc_buffer_free(&bytes[0]);
        pc_buffer_free(&bytes[1]);
    }
}

static void check_spread(const pc_value *values, const bool *ran) {
    pc_error err;
    pc_profile profile;
    assert_true(pc_profile_init(&profile, &err));
    uint32_t frame = pc_dictionary_frame(&profile.dictionary, (pc_frame){PC_EMPTY, PC_EMPTY, 0});
    uint32_t lowest = 0;
    uint32_t highest = 0;
    pc_value sum = 0;
    pc_rank_scratch scratch = {0};
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        pc_values own = {0};
        if (ran[rank])
            assert_true(pc_stats_add(&own.functions, frame, &(pc_stat){.self = values[rank]}));
        assert_true(pc_profile_add_rank(&profile, &(pc_rank){.number = rank}, &own, PC_KEEP_SPREAD,
                                        &scratch, &err));
        pc_values_free(&own);
        lowest = values[rank] < values[lowest] ? rank : lowest;
        highest = values[rank] > values[highest] ? rank : highest;
        sum += values[rank];
    }
    pc_rank_scratch_free(&scratch);
    double variance = 0;
    for (uint32_t rank = 0; rank < RANKS; rank++)
        variance += pow((double)values[rank] - (double)sum / RANKS, 2) / RANKS;
    pc_spread_summary spread;
    assert_true(pc_profile_canonicalize(&profile, &err));
    assert_true(pc_profile_spread(&profile, pc_profile_population(&profile, PC_TIME), PC_TIME,
                                  PC_BY_FUNCTION, 0, sum, &spread));
    assert_true(spread.min == values[lowest] && spread.max == values[highest]);
    assert_int_equal(spread.min_rank, lowest);
    assert_int_equal(spread.max_rank, highest);
    assert_true(fabs(spread.deviation - sqrt(variance)) <= 1e-9 * spread.deviation);
    for (uint32_t rank = 0; rank < RANKS; rank++)
        assert_int_equal(pc_rankset_has(spread.ranks, rank), ran[rank]);
    pc_profile_free(&profile);
}

static void the_spread_counts_absent_ranks_as_zero(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 5; round < 10 * (uint64_t)SEEDS; round++) {
        pc_value values[RANKS];
        bool ran[RANKS];
        for (uint32_t rank = 0; rank < RANKS; rank++) {
            ran[rank] = rank == round % RANKS || random_below(&seed, 4);
            values[rank] = ran[rank] ? random_value(&seed) : 0;
        }
        check_spread(values, ran);
    }
}

static void a_damaged_body_is_refused(void **state) {
    (void)state;
    pc_profile profile = in_order(1);
    pc_buffer body = {0};
    pc_pcprof_encode(&profile, &body);
    for (size_t at = 0; at < body.len; at += 3) {
        pc_error err;
        pc_profile cut = {0};
        pc_profile flipped = {0};
        assert_false(pc_pcprof_decode(&(pc_unpacker){.rest = {body.data, at}}, &cut, &err));
        body.data[at] ^= 0x41;
        assert_false(
            pc_pcprof_decode(&(pc_unpacker){.rest = pc_buffer_bytes(&body)}, &flipped, &err));
        body.data[at] ^= 0x41;
        pc_profile_free(&cut);
        pc_profile_free(&flipped);
    }
    pc_buffer_free(&body);
    pc_profile_free(&profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_grouping_and_order_gives_the_same_bytes),
        cmocka_unit_test(the_spread_counts_absent_ranks_as_zero),
        cmocka_unit_test(a_damaged_body_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
