/* Formats numbers for people: three digits, a unit that fits, and commas. */
#pragma once

#include "merge/dictionary.h"

/* A short text held by value, so that it can be an argument of printf. */
typedef struct {
    char text[48];
} pc_figure;

/* A value of `metric`, scaled like a pc_value: "9.15 s", "312 ms", "1.50 GiB", "12,345". Units
 * other than time and bytes are left for the heading to name. */
pc_figure pc_figure_of(const pc_dictionary *dictionary, uint32_t metric, double value);
pc_figure pc_figure_seconds(double seconds);
pc_figure pc_figure_bytes(double bytes);
/* "1,234,567", or three digits of a small number that is not whole. */
pc_figure pc_figure_count(double count);
/* "12.3%", or "-" if `whole` is 0. A share has no sign, as in pprof. */
pc_figure pc_figure_percent(double part, double whole);
/* What follows pc_figure_of in a sentence, such as "samples"; empty for time and bytes. */
pc_bytes pc_unit_word(const pc_dictionary *dictionary, uint32_t metric);
