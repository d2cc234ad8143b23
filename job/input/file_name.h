/* What the names of files say about how they belong together.
 *
 * A stem is a name without the suffixes of compression and backups: prof.1 for prof.1.gz. A series
 * is the files whose stems differ only in their numbers: prof.1.gz, prof.2 and prof.10. */
#pragma once

#include "base/bytes.h"

/* Of the last part of `path`. */
pc_bytes pc_name_stem(const char *path);
bool pc_name_is_compressed(const char *path);
int pc_name_compare_without_numbers(pc_bytes left, pc_bytes right);
/* Orders series. 0 if the last parts of two paths are of one series. */
int pc_name_compare_series(const char *a, const char *b);

/* How much of their start and end some stems share, in whole numbers. */
typedef struct {
    pc_bytes first; /* NULL data until one is added */
    size_t prefix, suffix;
} pc_name_pattern;

void pc_name_pattern_add(pc_name_pattern *pattern, pc_bytes stem);
/* The number that is all there is of `stem` between the pattern's ends, or PC_NONE. */
uint32_t pc_name_pattern_number(const pc_name_pattern *pattern, pc_bytes stem);
/* Whether the stems share a start, and `stem` has it too, so that one prof.* matches them all. */
bool pc_name_pattern_fits(const pc_name_pattern *pattern, pc_bytes stem);
