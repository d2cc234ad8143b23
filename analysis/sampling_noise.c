#include "analysis/sampling_noise.h"

#include "merge/annotations.h"
#include "merge/lookup.h"

#include <math.h>

/* Compares the two metrics on the stacks that have samples, which leaves out traced ranks. */
static double weight_from_samples(const pc_profile *profile, uint32_t metric, uint32_t samples) {
    const pc_sparse_array *tree = pc_values_tree(&profile->values, samples);
    pc_value count = 0;
    pc_value weight = 0;
    for (size_t slot = 0; slot < tree->len; slot++) {
        pc_value own = PC_CELLS(tree, pc_value)[slot];
        count += pc_value_abs(own);
        weight += own ? pc_value_abs(pc_profile_node_self(profile, metric, tree->ids[slot])) : 0;
    }
    return count ? (double)weight / (double)count * PC_ONE : 0;
}

/* Sampled stats count the samples in which a function ran, and those in which it was on the stack.
 */
static double weight_from_stats(const pc_sparse_array *functions) {
    pc_value count = 0;
    pc_value weight = 0;
    for (size_t slot = 0; slot < functions->len; slot++) {
        const pc_stat *stat = &PC_CELLS(functions, pc_stat)[slot];
        count += PC_MAX(stat->calls, stat->primitive_calls);
        weight += stat->cumulative;
    }
    return count > 0 ? fabs((double)weight) / (double)count : 0;
}

/* Some files, such as py-spy's for speedscope, give only the times of their stacks. They were
 * sampled if several times are all multiples of an interval that a sampler would use. */
static double weight_from_divisor(const pc_sparse_array *tree) {
    enum { FEWEST_STACKS = 4, LOWEST_HERTZ = 50, HIGHEST_HERTZ = 1000 };
    pc_value divisor = 0;
    size_t stacks = 0;
    for (size_t slot = 0; slot < tree->len; slot++) {
        pc_value time = pc_value_abs(PC_CELLS(tree, pc_value)[slot]);
        stacks += time > 0;
        while (time > 0) {
            pc_value rest = divisor % time;
            divisor = time;
            time = rest;
        }
        if (divisor && divisor < PC_SECOND / HIGHEST_HERTZ)
            return 0;
    }
    return stacks >= FEWEST_STACKS && divisor <= PC_SECOND / LOWEST_HERTZ ? (double)divisor : 0;
}

double pc_sample_weight(const pc_profile *profile, uint32_t metric) {
    const pc_dictionary *dictionary = &profile->dictionary;
    if (!pc_metric_is_clock(dictionary, metric) ||
        (metric != PC_TIME && pc_profile_population(profile, metric).is_counter))
        return 0;
    uint32_t samples = pc_profile_find_metric(profile, "samples:count");
    if (samples != PC_NONE && !pc_profile_population(profile, samples).is_counter) {
        /* Where there is CPU time too, the rest of `time` was measured and not sampled. */
        uint32_t cpu = pc_profile_find_metric(profile, "cpu:seconds");
        return weight_from_samples(profile, metric == PC_TIME && cpu != PC_NONE ? cpu : metric,
                                   samples);
    }
    if (metric == PC_TIME && profile->values.traits & PC_SAMPLED_STATS &&
        !(profile->values.traits & PC_TRACED_STATS))
        return weight_from_stats(&profile->values.functions);
    if (pc_metric_scale(dictionary, metric) != PC_SECOND)
        return 0;
    uint32_t period = pc_profile_find_note(profile, PC_ROOT, PC_NOTE_PERIOD);
    if (period != PC_NONE)
        return fabs((double)pc_profile_note_value(profile, period));
    return weight_from_divisor(pc_values_tree(&profile->values, metric));
}

double pc_sampling_noise(double mean, size_t count, double sample_weight, double rarity) {
    /* Counts of samples are about Poisson. A normal variable lies z deviations above its mean with
     * the given chance, shared among the quantities. Small counts are skewed, and whole numbers. */
    double exponent = 2 * log(100 * rarity * (double)count);
    double z_squared = exponent - log(2 * M_PI * exponent);
    double variance = fabs(mean) * sample_weight * (double)(count - 1) / (double)count;
    double skew = (z_squared - 1) * (1 - 2 / (double)count) / 6;
    return sqrt(z_squared * variance) + sample_weight * (skew + 0.5);
}
