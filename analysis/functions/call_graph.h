/* Builds the functions and caller-to-callee edges of one metric: the profile's stats plus what its
 * call tree gives. From a tree, a function or edge counts once per stack however often it recurses.
 */
#pragma once

#include "merge/profile.h"

/* In the stats, `self` and `cumulative` are in the metric. From a tree, calls are its "calls"
 * metric if it has one, else the samples that hold the function, else the call paths that lead to
 * it. */
typedef struct {
    const pc_sparse_array *functions; /* pc_stat by frame, in the order of frames */
    const pc_sparse_array *edges;     /* pc_stat by index into `keys`, by callee and then caller */
    const pc_edge *keys;
    struct pc_call_graph_storage *storage; /* NULL if all is borrowed from the profile */
} pc_call_graph;

/* `profile` is sorted, and outlives the graph. Free the graph even if this fails. */
bool pc_call_graph_init(pc_call_graph *graph, const pc_profile *profile, uint32_t metric,
                        pc_error *err);
/* The same for a caller that does not look at the edges, which in a large tree take most time. */
bool pc_call_graph_init_functions(pc_call_graph *graph, const pc_profile *profile, uint32_t metric,
                                  pc_error *err);
/* The same for a caller that looks only at the edges into and out of `frame`, and at no function.
 */
bool pc_call_graph_init_around(pc_call_graph *graph, const pc_profile *profile, uint32_t metric,
                               uint32_t frame, pc_error *err);
/* Has no edges, and counts each frame under its id in `joined` (merge/transform/merge_lines.h). */
bool pc_call_graph_init_joined(pc_call_graph *graph, const pc_profile *profile, uint32_t metric,
                               const uint32_t *joined, pc_error *err);
/* A function that was only sampled, beside others that were counted, has 0 calls. Here it has 1 for
 * each call path, since viewers divide by the number. */
bool pc_call_graph_init_for_viewers(pc_call_graph *graph, const pc_profile *profile,
                                    uint32_t metric, pc_error *err);
void pc_call_graph_free(pc_call_graph *graph);
