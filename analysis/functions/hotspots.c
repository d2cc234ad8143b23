#include "analysis/functions/hotspots.h"

#include "merge/lookup.h"

typedef struct {
    pc_value highest;
    pc_function function;
} candidate;

static int highest_first(const void *left, const void *right) {
    const candidate *a = left;
    const candidate *b = right;
    int order = PC_ORDER(b->highest, a->highest);
    return order ? order : PC_ORDER(a->function.frame, b->function.frame);
}

static int largest_first(const void *left, const void *right) {
    const candidate *a = left;
    const candidate *b = right;
    int order = PC_ORDER(b->function.stat->self, a->function.stat->self);
    return order ? order : highest_first(left, right);
}

bool pc_hotspots_find(pc_function_list *hot, const pc_profile *profile, uint32_t metric,
                      const pc_call_graph *graph, size_t count, pc_error *err) {
    pc_population population = pc_profile_population(profile, metric);
    PC_VECTOR(candidate) all = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < graph->functions->len; i++) {
        pc_function function = {graph->functions->ids[i], &PC_CELLS(graph->functions, pc_stat)[i]};
        pc_value self = function.stat->self;
        pc_spread_summary spread;
        if (!pc_profile_spread(profile, population, metric, PC_BY_FUNCTION, function.frame, self,
                               &spread))
            spread.max = self / (pc_value)PC_MAX(population.count, 1);
        ok = self <= 0 || PC_PUSH(all, (candidate){spread.max, function});
    }
    PC_SORT(all, largest_first);
    size_t largest = count / 4;
    if (all.len > largest)
        qsort(all.items + largest, all.len - largest, sizeof *all.items, highest_first);
    for (size_t i = 0; ok && i < PC_MIN(all.len, count); i++)
        ok = PC_PUSH(*hot, all.items[i].function);
    free(all.items);
    return ok || pc_fail_nomem(err);
}
