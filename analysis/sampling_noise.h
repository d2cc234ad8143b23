/* Tells a real difference between sampled values from one that chance would give. */
#pragma once

#include "merge/profile.h"

/* What one sample weighs in the metric, or 0 if its values were measured and not sampled. */
double pc_sample_weight(const pc_profile *profile, uint32_t metric);

/* How far above their `mean` the largest of `count` equal quantities may be sampled by chance: they
 * pass it once in 100 times `rarity` runs. */
double pc_sampling_noise(double mean, size_t count, double sample_weight, double rarity);
