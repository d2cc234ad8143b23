#include "analysis/diff/diff.h"

#include "analysis/functions/call_graph.h"
#include "analysis/sampling_noise.h"
#include "merge/annotations.h"
#include "merge/lookup.h"
#include "merge/transform/estimate_tree.h"
#include "merge/transform/merge_lines.h"

static const char *const side_names[PC_SIDES] = {"before", "after"};

void pc_diff_free(pc_diff *diff) {
    free(diff->rows.items);
    pc_dictionary_free(&diff->dictionary);
    for (int side = 0; side < PC_SIDES; side++) {
        free(diff->frame_of[side]);
        pc_profile_free(&diff->without_lines[side]);
    }
    *diff = (pc_diff){0};
}

static bool has_any_metric(const pc_profile *profile) {
    return profile->values.functions.len || pc_values_have_tree(&profile->values);
}

/* A side with no values at all, as after a filter, goes with any metric of the other. */
static bool choose_metrics(pc_diff *diff, const char *name, pc_error *err) {
    int chooser = has_any_metric(diff->profiles[PC_AFTER]) ? PC_AFTER : PC_BEFORE;
    const pc_dictionary *dictionary = &diff->profiles[chooser]->dictionary;
    if (!pc_profile_choose_metric(diff->profiles[chooser], name, &diff->metrics[chooser], err))
        return pc_fail_in(err, "%s", side_names[chooser]);
    pc_bytes chosen_name = pc_metric_name(dictionary, diff->metrics[chooser]);
    pc_bytes unit = pc_metric_unit(dictionary, diff->metrics[chooser]);
    if (!pc_dictionary_init(&diff->dictionary) ||
        (diff->metric = pc_dictionary_metric(&diff->dictionary, chosen_name, unit)) == PC_NONE)
        return pc_fail_nomem(err);
    diff->metrics[!chooser] = PC_TIME;
    if (!has_any_metric(diff->profiles[!chooser]))
        return true;
    pc_buffer full_name = {0};
    pc_buffer_printf(&full_name, "%.*s:%.*s", PC_BYTES_ARGS(chosen_name), PC_BYTES_ARGS(unit));
    bool ok = pc_buffer_finish(&full_name, err);
    if (ok && !pc_profile_choose_metric(diff->profiles[!chooser], pc_buffer_text(&full_name),
                                        &diff->metrics[!chooser], err))
        ok = pc_fail_in(err, "the sides measure different things; %s", side_names[!chooser]);
    pc_buffer_free(&full_name);
    return ok;
}

static uint32_t import_frame(pc_dictionary *dictionary, const pc_dictionary *from, uint32_t frame) {
    uint32_t file = pc_dictionary_string(dictionary, pc_frame_file(from, frame));
    uint32_t name = pc_dictionary_string(dictionary, pc_frame_name(from, frame));
    return pc_dictionary_frame(dictionary, (pc_frame){file, name, from->frames.items[frame].line});
}

static bool unite_frames(pc_diff *diff) {
    pc_function_match match;
    bool ok = pc_match_functions(&match, &diff->profiles[PC_BEFORE]->dictionary,
                                 &diff->profiles[PC_AFTER]->dictionary);
    memcpy(diff->frame_of, match.pair_of, sizeof diff->frame_of); /* pairs become frames below */
    uint32_t *united = PC_NEW_ARRAY(uint32_t, match.pairs);       /* the frame plus one */
    ok = ok && united;
    for (int side = PC_AFTER; ok && side >= PC_BEFORE; side--) {
        const pc_dictionary *dictionary = &diff->profiles[side]->dictionary;
        for (uint32_t frame = 0; ok && frame < dictionary->frames.len; frame++) {
            uint32_t *entry = &match.pair_of[side][frame];
            if (!united[*entry])
                ok = (united[*entry] = import_frame(&diff->dictionary, dictionary, frame) + 1);
            *entry = united[*entry] - 1;
        }
    }
    free(united);
    return ok;
}

static pc_value shown(const pc_diff *diff, int side, pc_value sum) {
    return diff->per_rank ? pc_value_divide(sum, (pc_value)diff->ranks[side]) : sum;
}

static bool add_side(pc_diff *diff, int side, pc_error *err) {
    pc_call_graph graph;
    bool ok = pc_call_graph_init(&graph, diff->profiles[side], diff->metrics[side], err);
    for (size_t slot = 0; ok && slot < graph.functions->len; slot++) {
        pc_diff_row *row = &diff->rows.items[diff->frame_of[side][graph.functions->ids[slot]]];
        const pc_stat *stat = &PC_CELLS(graph.functions, pc_stat)[slot];
        row->is_in[side] = true;
        pc_stat_add(&row->of[side], &(pc_stat){.calls = shown(diff, side, stat->calls * PC_ONE),
                                               .primitive_calls = PC_MIN(stat->primitive_calls, 0),
                                               .self = shown(diff, side, stat->self),
                                               .cumulative = shown(diff, side, stat->cumulative)});
    }
    diff->totals[side] =
        shown(diff, side, pc_values_total(&diff->profiles[side]->values, diff->metrics[side]));
    pc_call_graph_free(&graph);
    return ok;
}

static int compare_rows(const void *left, const void *right, void *dictionary) {
    const pc_diff_row *a = left;
    const pc_diff_row *b = right;
    int order = PC_ORDER(pc_value_abs(pc_diff_change(b)), pc_value_abs(pc_diff_change(a)));
    return order ? order : pc_frame_compare(dictionary, a->frame, b->frame);
}

/* Which lines a sampler happens to hit differs from run to run, so lines cannot be paired. */
static bool join_lines(pc_diff *diff, pc_error *err) {
    if (!pc_frames_are_lines(diff->profiles[PC_BEFORE]) &&
        !pc_frames_are_lines(diff->profiles[PC_AFTER]))
        return true;
    for (int side = 0; side < PC_SIDES; side++) {
        if (!pc_profile_join_lines(&diff->without_lines[side], diff->profiles[side], err))
            return false;
        diff->profiles[side] = &diff->without_lines[side];
    }
    return true;
}

/* Each function may be a false alarm, so where many have enough samples for one, each must meet a
 * stricter test. All together then raise one in at most twenty runs. */
static void measure_noise(pc_diff *diff) {
    enum { FEWEST_SAMPLES = 8, FUNCTIONS_AT_USUAL_CHANCE = 10 };
    for (int side = 0; side < PC_SIDES; side++)
        diff->sample_weights[side] = pc_sample_weight(diff->profiles[side], diff->metrics[side]) /
                                     (double)(diff->per_rank ? diff->ranks[side] : 1);
    size_t count = 0;
    for (size_t i = 0; i < diff->rows.len; i++)
        count += (double)diff->rows.items[i].of[PC_AFTER].self >=
                 FEWEST_SAMPLES * diff->sample_weights[PC_AFTER];
    diff->rarity = PC_MAX((double)count / FUNCTIONS_AT_USUAL_CHANCE, 1);
}

bool pc_diff_init(pc_diff *diff, const pc_profile *before, const pc_profile *after,
                  const char *metric, pc_error *err) {
    *diff = (pc_diff){.profiles = {before, after}};
    if (!join_lines(diff, err) || !choose_metrics(diff, metric, err))
        return false;
    for (int side = 0; side < PC_SIDES; side++) {
        const pc_profile *profile = diff->profiles[side];
        uint32_t counted = has_any_metric(profile) ? diff->metrics[side] : PC_NONE;
        diff->ranks[side] = PC_MAX(pc_profile_rank_count(profile, counted), 1);
    }
    diff->per_rank = diff->ranks[PC_BEFORE] != diff->ranks[PC_AFTER];
    if (!unite_frames(diff) || !PC_EXTEND(diff->rows, diff->dictionary.frames.len + 1))
        return pc_fail_nomem(err);
    if (!add_side(diff, PC_BEFORE, err) || !add_side(diff, PC_AFTER, err))
        return false;
    diff->rows.len = 0;
    for (uint32_t frame = 0; frame < diff->dictionary.frames.len; frame++) {
        pc_diff_row row = diff->rows.items[frame];
        row.frame = frame;
        if (row.is_in[PC_BEFORE] || row.is_in[PC_AFTER])
            diff->rows.items[diff->rows.len++] = row;
    }
    qsort_r(diff->rows.items, diff->rows.len, sizeof(pc_diff_row), compare_rows, &diff->dictionary);
    measure_noise(diff);
    return true;
}

/* Growth that is exactly at a limit is not beyond it, whatever rounding did to the times. */
static bool is_beyond(pc_value growth, pc_value percent, pc_value base) {
    return (double)growth * 100 * PC_ONE >
           (double)percent * (double)pc_value_abs(base) * (1 + 1e-9);
}

/* Treats the sides as two ranks. The side with the finer samples says more about their mean. */
static bool is_sampling_noise(const pc_diff *diff, double before, double after) {
    const double *weights = diff->sample_weights;
    double both = weights[PC_BEFORE] + weights[PC_AFTER];
    if (both <= 0)
        return false;
    double mean = (before * weights[PC_AFTER] + after * weights[PC_BEFORE]) / both;
    return (after - before) / 2 <= pc_sampling_noise(mean, PC_SIDES, both / 2, diff->rarity);
}

bool pc_diff_exceeds(const pc_diff *diff, pc_diff_limits limits, pc_value before, pc_value after) {
    return is_beyond(after - before, limits.growth, before) &&
           is_beyond(after - before, limits.noise, diff->totals[PC_BEFORE]) &&
           !is_sampling_noise(diff, (double)before, (double)after);
}

static bool are_alike(const pc_dictionary *a, uint32_t in_a, const pc_dictionary *b,
                      uint32_t in_b) {
    return a->frames.items[in_a].line == b->frames.items[in_b].line &&
           pc_bytes_equal(pc_frame_name(a, in_a), pc_frame_name(b, in_b)) &&
           pc_bytes_equal(pc_frame_file(a, in_a), pc_frame_file(b, in_b));
}

/* `tree` is the side's profile or its estimate, whose frames are those of the profile or fewer. */
static bool join_tree(const pc_diff *diff, int side, const pc_profile *tree, pc_profile *joined,
                      uint32_t metric) {
    const pc_dictionary *own = &diff->profiles[side]->dictionary;
    pc_dictionary *dictionary = &joined->dictionary;
    uint32_t *frames = PC_NEW_ARRAY(uint32_t, tree->dictionary.frames.len);
    uint32_t *nodes = PC_NEW_ARRAY(uint32_t, tree->dictionary.nodes.len);
    bool ok = frames && nodes && pc_values_add_self(&joined->values, metric, PC_ROOT, 0);
    for (uint32_t frame = 0, at = 0; ok && frame < tree->dictionary.frames.len; frame++) {
        while (at + 1 < own->frames.len && !are_alike(own, at, &tree->dictionary, frame))
            at++;
        frames[frame] = import_frame(dictionary, &diff->dictionary, diff->frame_of[side][at]);
    }
    pc_note mark = {.name = pc_dictionary_string(dictionary, pc_bytes_of(PC_NOTE_ESTIMATED)),
                    .rule = PC_GREATEST};
    for (uint32_t id = PC_ROOT + 1; ok && id < tree->dictionary.nodes.len; id++) {
        pc_node node = tree->dictionary.nodes.items[id];
        nodes[id] = mark.node =
            pc_dictionary_node(dictionary, nodes[node.parent], frames[node.frame]);
        ok = nodes[id] != PC_NONE &&
             (pc_profile_find_note(tree, id, PC_NOTE_ESTIMATED) == PC_NONE ||
              pc_values_add_note(&joined->values, dictionary, pc_dictionary_note(dictionary, mark),
                                 PC_ONE));
    }
    const pc_sparse_array *self = pc_values_tree(&tree->values, diff->metrics[side]);
    for (size_t slot = 0; ok && slot < self->len; slot++)
        ok = pc_values_add_self(&joined->values, metric, nodes[self->ids[slot]],
                                shown(diff, side, PC_CELLS(self, pc_value)[slot]));
    joined->values.traits |= tree->values.traits & PC_ESTIMATED;
    free(frames);
    free(nodes);
    return ok;
}

bool pc_diff_join_trees(const pc_diff *diff, pc_profile *joined, uint32_t metrics[PC_SIDES],
                        pc_error *err) {
    /* The metric after keeps its name, for the labels. */
    const char *names[PC_SIDES] = {
        "(before)", (const char *)pc_metric_name(&diff->dictionary, diff->metric).data};
    bool ok = pc_profile_init(joined, err);
    for (int side = 0; ok && side < PC_SIDES; side++) {
        pc_profile estimate;
        const pc_profile *tree = pc_profile_as_tree(diff->profiles[side], &estimate, err);
        uint32_t metric = pc_dictionary_metric(&joined->dictionary, pc_bytes_of(names[side]),
                                               pc_metric_unit(&diff->dictionary, diff->metric));
        ok = tree && (join_tree(diff, side, tree, joined, metric) || pc_fail_nomem(err));
        pc_profile_free(&estimate);
    }
    ok = ok && pc_profile_canonicalize(joined, err);
    for (int side = 0; ok && side < PC_SIDES; side++)
        metrics[side] = pc_profile_find_metric(joined, names[side]);
    return ok;
}
