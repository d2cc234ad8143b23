#include "analysis/calltree/scores.h"

#include "base/intern.h"
#include "merge/frame_name.h"

#include <math.h>

static const double notable_excess = 0.25;

typedef struct {
    double area;
    pc_bytes name;
} module;

typedef PC_VECTOR(module) module_list;

static int compare_modules(const void *left, const void *right) {
    const module *a = left;
    const module *b = right;
    return a->area != b->area ? PC_ORDER(b->area, a->area) : pc_bytes_compare(a->name, b->name);
}

static bool sum_modules(module_list *modules, const pc_subtree *subtree) {
    pc_strings names = {0};
    bool ok = true;
    for (size_t i = 1; ok && i < subtree->nodes.len; i++) {
        const pc_subtree_node *node = &subtree->nodes.items[i];
        pc_bytes name = pc_frame_module(&subtree->tree->profile->dictionary, node->frame);
        size_t id = pc_strings_intern(&names, name);
        ok = id != PC_NONE && PC_EXTEND(*modules, id + 1);
        if (ok)
            modules->items[id] = (module){modules->items[id].area + (double)node->weight, name};
    }
    pc_strings_free(&names);
    return ok;
}

bool pc_top_modules_find(pc_top_modules *top, const pc_subtree *subtree) {
    module_list modules = {0};
    bool ok = sum_modules(&modules, subtree);
    PC_SORT(modules, compare_modules);
    *top = (pc_top_modules){0};
    double all = 0;
    double named = 0;
    for (size_t i = 0; i < modules.len; i++) {
        module next = modules.items[i];
        all += next.area;
        named += next.name.len ? next.area : 0;
        if (next.name.len && top->count < PC_TOP_MODULES)
            top->names[top->count++] = next.name;
        else
            top->has_others |= next.area > 0;
    }
    if (named < all / 3)
        *top = (pc_top_modules){0};
    free(modules.items);
    return ok;
}

unsigned pc_frame_shade(const pc_dictionary *dictionary, uint32_t frame) {
    return (unsigned)(pc_hash_bytes(pc_frame_name(dictionary, frame), 0) % PC_SHADES);
}

bool pc_box_spread(const pc_subtree *subtree, size_t index, pc_spread_kind *kind,
                   pc_spread_summary *spread) {
    const pc_calltree *tree = subtree->tree;
    uint32_t frame = subtree->nodes.items[index].frame;
    *kind = PC_BY_NODE;
    if (pc_subtree_spread(subtree, index, spread))
        return true;
    *kind = PC_BY_FUNCTION;
    return frame != PC_NONE &&
           pc_profile_spread(tree->profile, tree->population, tree->options.metrics[0], *kind,
                             frame, tree->frames[frame].self, spread);
}

static double change_score(double before, double after) {
    double larger = fmax(fabs(before), fabs(after));
    return larger ? fmin(fmax(1.5 * (after - before) / larger, -1), 1) : 0;
}

double pc_box_score(const pc_subtree *subtree, size_t index) {
    const pc_calltree *tree = subtree->tree;
    const pc_amounts *amounts = pc_subtree_amounts(subtree, index);
    if (tree->options.metric_count > 1)
        return change_score((double)amounts[1].inclusive, (double)amounts[0].inclusive);
    pc_spread_kind kind;
    pc_spread_summary spread;
    if (!pc_box_spread(subtree, index, &kind, &spread))
        return NAN;
    /* Against all its time, so that a wide box does not glow for a tiny, noisy self value. */
    double mean = kind == PC_BY_NODE ? spread.mean
                                     : tree->frames[subtree->nodes.items[index].frame].inclusive /
                                           (double)tree->population.count;
    double excess = mean > 0 ? ((double)spread.max - spread.mean) / mean : 0;
    if (kind == PC_BY_FUNCTION && mean > 0) {
        /* A function that only some ranks run is at least that uneven. */
        size_t running = spread.ranks ? pc_rankset_size(spread.ranks) : 0;
        if (running)
            excess = fmax(excess, (double)tree->population.count / (double)running - 1);
        /* An even self value says nothing of callees that have most of the time. */
        if (excess < notable_excess && spread.mean < mean / 2)
            return NAN;
    }
    return log2(1 + fmin(fmax(excess, 0), 1));
}

const pc_score_mark *pc_score_legend(const pc_calltree *tree) {
    static const pc_score_mark imbalance[] = {{0, "balanced"},
                                              {0.322, "highest rank 25% above the mean"},
                                              {0.585, "50%"},
                                              {1, "100% or more"},
                                              {0}};
    static const pc_score_mark change[] = {{-1, "gone or far less"}, {-0.375, "shrank"},
                                           {0, "unchanged"},         {0.375, "grew"},
                                           {1, "new or far more"},   {0}};
    return tree->options.metric_count > 1 ? change : imbalance;
}
