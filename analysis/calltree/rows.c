#include "analysis/calltree/rows.h"

#include "analysis/calltree/hidden_frames.h"
#include "base/cancel.h"
#include "base/malloc_tuning.h"
#include "base/sort.h"
#include "merge/annotations.h"
#include "merge/transform/collapse_recursion.h"

/* A tree of more rows than this is long. A library frame stays in sight if it spends a fifth of all
 * time itself. */
enum { SHORT_TREE = 100, NOTABLE_PART = 5 };
/* For a tree of more nodes, it pays to give back the memory that reading and selecting have freed.
 */
enum { LARGE_TREE = 100000 };
static const double default_share = 0.01;

static const pc_series *find_timeline(const pc_profile *profile,
                                      const pc_tree_rows_options *options, pc_error *err) {
    const char *misuse = NULL;
    if (options->trim)
        misuse = "give --timeline or --trim, not both";
    else if (options->metric_count > 1 || options->metrics[0] != pc_profile_default_metric(profile))
        misuse = "a timeline has only the default metric";
    else if (pc_rankset_size(&profile->ranks) > 1 || profile->rows.len != 1)
        misuse = "a timeline is of one rank; choose it with --ranks";
    if (misuse) {
        pc_error_set(err, PC_ERR_USAGE, "%s", misuse);
        return NULL;
    }
    const pc_series *timeline =
        pc_rank_series(profile->rows.items, &profile->dictionary, PC_SERIES_TIMELINE);
    if (!timeline)
        pc_error_set(err, PC_ERR_UNSUPPORTED,
                     "the input does not keep its samples in time order, as pyinstrument and "
                     "speedscope files do; a daemon keeps that order only with `serve --timeline`");
    return timeline;
}

/* The frames that were already running when profiling began say nothing until they branch. */
static uint32_t skip_stem(const pc_calltree *tree, const pc_tree *index) {
    uint32_t start = pc_profile_start_node(tree->profile);
    for (uint32_t top = PC_ROOT;;) {
        uint32_t child = tree->links[top].first_child;
        uint32_t source = pc_calltree_source_of(tree, child).node;
        bool was_running = top == PC_ROOT || (source <= start && start < index->end[source]);
        if (!child || tree->links[child].next_sibling || pc_calltree_self(tree, 0, top) ||
            !was_running)
            return top;
        top = child;
    }
}

static uint32_t skip_launcher(const pc_calltree *tree, uint32_t top) {
    const pc_value *weights = tree->weights[0];
    uint32_t node = top;
    size_t step = 0;
    for (; tree->links[node].first_child &&
           pc_hidden_frames_is_launcher(&tree->profile->dictionary, tree->nodes[node].frame, step);
         step++) {
        if (step && weights[node] * 5 <= weights[tree->nodes[node].parent] * 4)
            break;
        node = tree->links[node].first_child;
        for (uint32_t sibling = node; sibling; sibling = tree->links[sibling].next_sibling)
            node = weights[sibling] > weights[node] ? sibling : node;
    }
    return step > 1 ? node : top;
}

/* Sets `top` and `whole`. Shares are of the top, or of pyinstrument's own command above it. */
static bool find_top(const pc_calltree *tree, bool trim, pc_subtree_options *limits,
                     pc_error *err) {
    const pc_profile *profile = tree->profile;
    bool is_session = pc_hidden_frames_applies(profile);
    if (!trim && !is_session)
        return true;
    pc_tree index;
    pc_value *inclusive = pc_tree_inclusive(profile, tree->options.metrics[0]);
    bool ok = pc_tree_init(&index, profile, err) && inclusive;
    if (ok && trim)
        limits->top = limits->whole =
            pc_calltree_node_of(tree, pc_find_top_node(profile, &index, inclusive, PC_ROOT));
    if (ok && is_session && limits->top == PC_ROOT) {
        limits->whole = skip_stem(tree, &index);
        limits->top = skip_launcher(tree, limits->whole);
    }
    pc_tree_free(&index);
    free(inclusive);
    return ok || pc_fail_nomem(err);
}

static bool select_nodes(pc_tree_rows *rows, const pc_tree_rows_options *options, pc_error *err) {
    const pc_calltree *tree = rows->tree;
    pc_subtree_options limits = options->limits;
    if (!find_top(tree, options->trim, &limits, err))
        return false;
    bool may_cut = !options->has_min && !limits.max_nodes && !options->show_all;
    bool cuts = may_cut && tree->options.skip_hidden;
    if (may_cut && !cuts && options->cut_if_long) {
        pc_subtree_options trial = limits;
        trial.max_nodes = SHORT_TREE + 1;
        if (!pc_subtree_select(&rows->subtree, tree, &trial, err))
            return false;
        cuts = rows->subtree.nodes.len > SHORT_TREE;
        pc_subtree_free(&rows->subtree);
    }
    if (!limits.max_nodes)
        limits.max_nodes = options->budget;
    if (cuts)
        limits.min_share = rows->default_share = default_share;
    if (!pc_subtree_select(&rows->subtree, tree, &limits, err))
        return false;
    size_t all = PC_MAX(tree->links[limits.top].size, 1);
    rows->left_out = all - rows->subtree.nodes.len;
    return true;
}

/* Siblings, in the order in which to show them. */
static int compare_nodes(const void *left, const void *right, void *context) {
    const pc_subtree *subtree = context;
    const pc_subtree_node *a = &subtree->nodes.items[*(const uint32_t *)left];
    const pc_subtree_node *b = &subtree->nodes.items[*(const uint32_t *)right];
    if (subtree->tree->options.timeline || a->weight == b->weight)
        return PC_ORDER(a->path.node, b->path.node);
    return PC_ORDER(b->weight, a->weight);
}

/* Fills the empty `order` with all nodes, parents before their children. */
static bool order_nodes(pc_subtree *subtree, pc_ids *order) {
    size_t len = subtree->nodes.len;
    uint32_t *family = PC_NEW_ARRAY(uint32_t, len);
    bool ok = family && PC_EXTEND(*order, len);
    for (uint32_t i = 1; ok && i < len; i++) {
        order->items[i] = i;
        family[i] = subtree->nodes.items[i].parent + 1;
    }
    ok = ok && pc_sort_by_key(order, family, len + 1);
    for (size_t first = 0, end = 0; ok && first < len; first = end) {
        while (end < len && family[order->items[end]] == family[order->items[first]])
            end++;
        qsort_r(order->items + first, end - first, sizeof *order->items, compare_nodes, subtree);
    }
    free(family);
    return ok;
}

static uint32_t commonest_class(const pc_profile *profile, uint32_t node, bool must_be_alone) {
    uint32_t best = PC_NONE;
    uint32_t note;
    uint32_t end;
    for (pc_profile_notes_of(profile, node, &note, &end); note < end; note++) {
        if (!pc_profile_note_is(profile, note, PC_NOTE_CLASS))
            continue;
        if (best != PC_NONE && must_be_alone)
            return PC_EMPTY;
        if (best == PC_NONE ||
            pc_profile_note_value(profile, note) > pc_profile_note_value(profile, best))
            best = note;
    }
    return best == PC_NONE ? PC_EMPTY : profile->dictionary.notes.items[best].text;
}

typedef struct {
    uint32_t size; /* of a selected node's subtree */
    uint32_t row, next_child_row;
} position;

static bool add_rows(pc_tree_rows *rows, const pc_tree_rows_options *options) {
    const pc_subtree_node *nodes = rows->subtree.nodes.items;
    uint32_t len = (uint32_t)rows->subtree.nodes.len;
    pc_ids ordered = {0};
    const uint32_t *order = order_nodes(&rows->subtree, &ordered) ? ordered.items : NULL;
    position *positions = PC_NEW_ARRAY(position, len);
    rows->items = PC_NEW_ARRAY(pc_tree_row, len);
    rows->len = order && positions && rows->items ? len : 0;
    for (uint32_t i = (uint32_t)rows->len; i-- > 0;) {
        positions[i].size++;
        if (i)
            positions[nodes[i].parent].size += positions[i].size;
    }
    for (size_t i = 0; i < rows->len; i++) {
        const pc_subtree_node *node = &nodes[order[i]];
        position *here = &positions[order[i]];
        position *above = i ? &positions[node->parent] : &(position){.row = PC_NONE};
        here->row = above->next_child_row;
        here->next_child_row = here->row + 1;
        above->next_child_row += here->size;
        pc_calltree_source source = pc_calltree_source_of(rows->tree, node->path.node);
        uint32_t class_name =
            commonest_class(rows->tree->profile, source.node, options->has_others_notes);
        rows->items[here->row] = (pc_tree_row){node, pc_subtree_amounts(&rows->subtree, order[i]),
                                               above->row, class_name, PC_NONE};
    }
    free(ordered.items);
    free(positions);
    return rows->len;
}

static bool add_ranks(pc_tree_row *row, const pc_rankset *ranks) {
    if (row->owns_ranks)
        return pc_rankset_unite(&row->ranks, ranks);
    const pc_rankset borrowed = row->ranks;
    row->owns_ranks = borrowed.len > 0;
    row->ranks = row->owns_ranks ? (pc_rankset){0} : *ranks;
    return !row->owns_ranks ||
           (pc_rankset_unite(&row->ranks, &borrowed) && pc_rankset_unite(&row->ranks, ranks));
}

static void free_ranks(pc_tree_row *row) {
    if (row->owns_ranks)
        pc_rankset_free(&row->ranks);
}

/* An estimated path has no ranks of its own, so it shows those that ran its function. */
static bool find_ranks(pc_tree_rows *rows) {
    const pc_calltree *tree = rows->tree;
    uint32_t *row_of = PC_NEW_ARRAY(uint32_t, tree->len); /* by node: its row plus one, or 0 */
    bool ok = row_of;
    for (uint32_t i = 0; ok && i < rows->len; i++)
        row_of[rows->items[i].node->path.node] = i + 1;
    for (uint32_t source = 0; ok && source < tree->profile->dictionary.nodes.len; source++) {
        uint32_t found = row_of[pc_calltree_node_of(tree, source)];
        if (!found)
            continue;
        pc_tree_row *row = &rows->items[found - 1];
        bool by_function = row->node->is_estimated;
        pc_spread_summary spread;
        if (pc_profile_spread(tree->profile, tree->population, tree->options.metrics[0],
                              by_function ? PC_BY_FUNCTION : PC_BY_NODE,
                              by_function ? row->node->frame : source, 0, &spread))
            ok = !pc_is_cancelled(found) && add_ranks(row, spread.ranks);
    }
    free(row_of);
    return ok;
}

/* No rank took an estimated path that did not take its parent's. */
static bool narrow_ranks(pc_tree_rows *rows) {
    bool ok = true;
    for (size_t i = 1; ok && i < rows->len; i++) {
        pc_tree_row *row = &rows->items[i];
        const pc_rankset *above = &rows->items[row->parent].ranks;
        if (!row->node->is_estimated || !above->len || above->items == row->ranks.items)
            continue;
        pc_rankset outside = {0};
        pc_rankset inside = {0};
        ok = !pc_is_cancelled(i) && pc_rankset_difference(&outside, &row->ranks, above) &&
             pc_rankset_difference(&inside, &row->ranks, &outside);
        pc_rankset_free(&outside);
        free_ranks(row);
        row->ranks = inside;
        row->owns_ranks = true;
    }
    return ok;
}

typedef struct {
    bool is_library, leaves_group;
    uint32_t members, folded; /* of the group that it opens */
} role;

static void find_groups(pc_tree_rows *all, role *roles) {
    const pc_profile *profile = all->tree->profile;
    pc_tree_row *rows = all->items;
    for (uint32_t i = 0; i < all->len; i++) {
        role *caller = i ? &roles[rows[i].parent] : &(role){0};
        uint32_t frame = rows[i].node->frame;
        roles[i].is_library =
            frame != PC_NONE && pc_hidden_frames_is_library(profile, frame, caller->is_library);
        if (!i || !roles[i].is_library) {
            caller->leaves_group = true;
        } else if (pc_profile_find_note(profile, pc_tree_row_source(all, &rows[i]).node,
                                        PC_NOTE_THREAD) == PC_NONE) {
            rows[i].group = rows[rows[i].parent].group == PC_NONE ? i : rows[rows[i].parent].group;
            roles[rows[i].group].members++;
        }
    }
}

static bool fold_libraries(pc_tree_rows *all) {
    role *roles = PC_NEW_ARRAY(role, all->len);
    if (!roles)
        return false;
    find_groups(all, roles);
    pc_tree_row *rows = all->items;
    pc_value notable = rows[0].amounts->inclusive / NOTABLE_PART;
    for (uint32_t i = 0; i < all->len; i++) {
        if (rows[i].group != PC_NONE && roles[rows[i].group].members < 2)
            rows[i].group = PC_NONE;
        rows[i].is_folded = rows[i].group != PC_NONE && rows[i].group != i &&
                            !roles[i].leaves_group &&
                            rows[i].amounts->self + rows[i].amounts->other <= notable;
        if (rows[i].is_folded)
            roles[rows[i].group].folded++;
    }
    /* A line that says so would save nothing over one frame. */
    for (uint32_t i = 0; i < all->len; i++)
        rows[i].is_folded = rows[i].is_folded && roles[rows[i].group].folded > 1;
    free(roles);
    return true;
}

bool pc_tree_rows_init(pc_tree_rows *rows, const pc_profile *profile,
                       const pc_tree_rows_options *options, pc_error *err) {
    *rows = (pc_tree_rows){0};
    pc_calltree_options wanted = {.metric_count = options->metric_count,
                                  .with_states = true,
                                  .skip_hidden =
                                      !options->show_all && pc_hidden_frames_applies(profile)};
    memcpy(wanted.metrics, options->metrics, sizeof wanted.metrics);
    wanted.timeline = options->timeline ? find_timeline(profile, options, err) : NULL;
    if (options->timeline && !wanted.timeline)
        return false;
    if (profile->dictionary.nodes.len > LARGE_TREE && options->show_all)
        pc_malloc_release();
    rows->tree = pc_calltree_create(profile, &wanted, err);
    if (!rows->tree || !select_nodes(rows, options, err))
        return false;
    if (rows->subtree.nodes.len > LARGE_TREE)
        pc_malloc_release();
    if (!add_rows(rows, options))
        return pc_fail_nomem(err);
    if (!options->timeline && !(find_ranks(rows) && narrow_ranks(rows)))
        return pc_fail_nomem(err);
    if (wanted.skip_hidden && !fold_libraries(rows))
        return pc_fail_nomem(err);
    return true;
}

void pc_tree_rows_free(pc_tree_rows *rows) {
    for (size_t i = 0; i < rows->len; i++)
        free_ranks(&rows->items[i]);
    free(rows->items);
    pc_subtree_free(&rows->subtree);
    pc_calltree_destroy(rows->tree);
    *rows = (pc_tree_rows){0};
}
