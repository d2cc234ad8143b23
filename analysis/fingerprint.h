/* A few numbers that stand for all the rows of a profile. They are weighted sums of its self
 * values, with a pseudo-random weight for each function and call path. So the fingerprint of a sum
 * is the sum of the fingerprints, and two profiles agree in it only if they agree row by row. */
#pragma once

#include "merge/measurements.h"

/* A zeroed one is that of nothing. */
typedef struct {
    double total; /* of the values without their signs */
    double by_function, by_path;
    double rows;
    bool lacks_paths, is_time;
} pc_fingerprint;

/* The hashes of one dictionary's frames and nodes, made as they are needed. It starts zeroed. */
typedef struct {
    PC_VECTOR(uint64_t) frames, nodes;
} pc_row_hashes;

void pc_row_hashes_free(pc_row_hashes *hashes);

/* It covers the metrics of time if there are any, else all but the calls. False if memory ran out.
 */
bool pc_fingerprint_take(pc_fingerprint *fingerprint, pc_row_hashes *hashes,
                         const pc_dictionary *dictionary, const pc_values *values);
void pc_fingerprint_add(pc_fingerprint *sum, const pc_fingerprint *more);
/* Whether `file` has the rows of `sum`, within rounding. */
bool pc_fingerprint_matches(const pc_fingerprint *file, const pc_fingerprint *sum);
/* Whether `sum` is too large for that, whatever else is added to it. */
bool pc_fingerprint_exceeds(const pc_fingerprint *sum, const pc_fingerprint *file);
