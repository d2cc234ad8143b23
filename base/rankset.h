/* Keeps a set of rank numbers as ranges, and writes it as "0-36,38-63". */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

#define PC_RANK_MAX ((uint32_t)INT32_MAX)

typedef struct {
    uint32_t first, last;
} pc_range;

/* Ascending ranges that neither overlap nor touch. A zeroed set is empty. */
typedef PC_VECTOR(pc_range) pc_rankset;

void pc_rankset_free(pc_rankset *set);

/* These are false if memory ran out. Adding in ascending order takes constant time. */
bool pc_rankset_add(pc_rankset *set, uint32_t rank);
bool pc_rankset_add_range(pc_rankset *set, uint32_t first, uint32_t last);
bool pc_rankset_unite(pc_rankset *set, const pc_rankset *other);
/* Adds to `out` the ranks that are in `set` and not in `other`. */
bool pc_rankset_difference(pc_rankset *out, const pc_rankset *set, const pc_rankset *other);

bool pc_rankset_has(const pc_rankset *set, uint32_t rank);
size_t pc_rankset_size(const pc_rankset *set);
/* How many ranks are in both. */
size_t pc_rankset_overlap(const pc_rankset *a, const pc_rankset *b);
/* The lowest rank of `set` that `other` lacks, or PC_NONE. */
uint32_t pc_rankset_first_outside(const pc_rankset *set, const pc_rankset *other);
/* One more than the highest rank; 0 for the empty set. */
uint32_t pc_rankset_end(const pc_rankset *set);

/* Whether the numbers fill at least half of 0 to the largest, as ranks do and process ids do not.
 */
static inline bool pc_rankset_is_dense(const pc_rankset *set) {
    return 2 * pc_rankset_size(set) >= pc_rankset_end(set);
}
/* A view of its first ranges, for where a long list has no room. */
static inline pc_rankset pc_rankset_head(const pc_rankset *set, size_t ranges) {
    return (pc_rankset){set->items, PC_MIN(set->len, ranges)};
}

/* Adds the ranks in `text`, whose ranges may come in any order. */
bool pc_rankset_parse(pc_rankset *set, pc_bytes text, pc_error *err);
void pc_rankset_format(const pc_rankset *set, pc_buffer *out);
/* For messages: "rank 2" or "ranks 2,17-19". A very long set is cut, and its size given. */
void pc_rankset_describe(const pc_rankset *set, pc_buffer *out);
