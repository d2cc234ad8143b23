#include "analysis/calltree/rows.h"

#include "analysis/calltree/draft.h"
#include "analysis/calltree/hidden_frames.h"
#include "merge/annotations.h"
#include "merge/transform/collapse_recursion.h"

const char *const pc_state_names[PC_STATES] = {"jit",      "native",  "gc:minor",
                                               "gc:major", "tracing", "blackhole"};

enum { TIDY_ROWS = 100 };
static const double usual_least_share = 0.01;

typedef struct {
    uint32_t heaviest; /* child, or 0 */
    uint32_t children; /* that have a value */
    uint32_t depth;    /* below the top; PC_NONE outside it */
    uint32_t size;     /* of its chosen subtree, and 0 if it is not chosen */
    uint32_t row;      /* its own, or that of the nearest chosen item above; or PC_NONE */
} place;

typedef struct {
    pc_outline *outline;
    const pc_profile *profile;
    const uint32_t *metrics;
    const pc_outline_options *options;
    bool is_session, hides; /* of pyinstrument */
    pc_tree tree;
    pc_draft draft;
    /* Like draft.self. A weight sums sizes, so that even with negative values no child outweighs
     * its parent. */
    pc_value *inclusive, *weight;
    place *places; /* by item */
    uint32_t top;
    uint32_t whole; /* what shares are of: the top, or pyinstrument's own command above it */
    pc_ids chosen;
} builder;

void pc_outline_free(pc_outline *outline) {
    for (size_t i = 0; i < outline->rows.len; i++)
        pc_rankset_free(&outline->rows.items[i].ranks);
    free(outline->rows.items);
    free(outline->amounts);
    *outline = (pc_outline){0};
}

static const pc_value *weights_of(const builder *b, uint32_t item) {
    return b->weight + item * b->draft.metrics;
}

static bool has_value(const builder *b, uint32_t item) {
    for (size_t i = 0; i < b->draft.metrics; i++)
        if (weights_of(b, item)[i])
            return true;
    return false;
}

static bool weigh(builder *b) {
    const pc_draft *draft = &b->draft;
    b->inclusive = PC_NEW_ARRAY(pc_value, draft->self.len);
    b->weight = PC_NEW_ARRAY(pc_value, draft->self.len);
    b->places = PC_NEW_ARRAY(place, draft->items.len);
    if (!b->inclusive || !b->weight || !b->places)
        return false;
    for (uint32_t item = (uint32_t)draft->items.len; item-- > 0;) {
        uint32_t parent = draft->items.items[item].parent;
        for (size_t i = 0, at = item * draft->metrics; i < draft->metrics; i++, at++) {
            b->inclusive[at] += draft->self.items[at];
            b->weight[at] += pc_value_abs(draft->self.items[at]);
            if (item) {
                b->inclusive[parent * draft->metrics + i] += b->inclusive[at];
                b->weight[parent * draft->metrics + i] += b->weight[at];
            }
        }
        if (!item || !has_value(b, item))
            continue;
        place *above = &b->places[parent];
        if (!above->children++ || *weights_of(b, item) >= *weights_of(b, above->heaviest))
            above->heaviest = item;
    }
    return true;
}

/* The top */

/* The frames that were already running when profiling began say nothing until they branch. */
static void skip_stem(builder *b) {
    uint32_t start = pc_profile_start_node(b->profile);
    while (b->places[b->top].children == 1 && !b->draft.self.items[b->top * b->draft.metrics]) {
        uint32_t child = b->places[b->top].heaviest;
        uint32_t node = b->draft.items.items[child].node;
        if (b->top && (start < node || start >= b->tree.end[node]))
            break;
        b->top = child;
    }
}

static void skip_launcher(builder *b) {
    uint32_t item = b->top;
    size_t step = 0;
    for (; b->places[item].children &&
           pc_hidden_frames_is_launcher(&b->profile->dictionary, b->draft.items.items[item].frame,
                                        step);
         step++) {
        uint32_t parent = b->draft.items.items[item].parent;
        if (step && *weights_of(b, item) * 5 <= *weights_of(b, parent) * 4)
            break;
        item = b->places[item].heaviest;
    }
    b->top = step > 1 ? item : b->top;
}

static bool find_top(builder *b) {
    if (b->options->trim) {
        pc_value *inclusive = pc_tree_inclusive(b->profile, b->metrics[0]);
        if (!inclusive)
            return false;
        b->top = b->draft.item_of[pc_find_top_node(b->profile, &b->tree, inclusive, PC_ROOT)];
        free(inclusive);
    }
    bool has_stem = b->is_session && !b->top;
    if (has_stem)
        skip_stem(b);
    b->whole = b->top;
    if (has_stem)
        skip_launcher(b);
    return true;
}

/* The choice */

static bool is_heavy_enough(const builder *b, uint32_t item, double share) {
    const pc_value *weights = weights_of(b, item);
    for (size_t i = 0; i < b->draft.metrics; i++)
        if (weights[i] &&
            (double)weights[i] >= share * (double)weights_of(b, b->whole)[i] * (1 - 1e-12))
            return weights[0] >= b->options->least;
    return false;
}

static int compare_items(const void *left, const void *right, void *context) {
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    int order = PC_ORDER(*weights_of(context, b), *weights_of(context, a));
    return order ? order : PC_ORDER(a, b);
}

static int compare_ids(const void *left, const void *right) {
    return PC_ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Sets each item's depth, and counts those that could be shown. */
static size_t measure_depths(builder *b) {
    size_t count = 0;
    for (uint32_t item = 0; item < b->draft.items.len; item++) {
        uint32_t above = item ? b->places[b->draft.items.items[item].parent].depth : PC_NONE;
        bool is_below = above != PC_NONE && has_value(b, item);
        b->places[item].depth = item == b->top ? 0 : is_below ? above + 1 : PC_NONE;
        b->outline->left_out += b->places[item].depth != PC_NONE;
        count += b->places[item].depth <= (b->options->depth ? b->options->depth : PC_NONE - 1);
    }
    return count;
}

/* Leaves `chosen` with parents before children, and siblings in the order in which to show them. */
static bool choose(builder *b) {
    const pc_outline_options *options = b->options;
    bool is_long = measure_depths(b) > TIDY_ROWS && options->tidy && !options->show_all;
    if (!options->has_least && !options->budget && (b->hides || is_long))
        b->outline->least_share = usual_least_share;
    double share = options->has_least ? options->least_share : b->outline->least_share;
    for (uint32_t item = b->top; item < b->draft.items.len; item++) {
        uint32_t depth = b->places[item].depth;
        bool is_wanted = depth != PC_NONE && (!options->depth || depth <= options->depth) &&
                         is_heavy_enough(b, item, share);
        if ((item == b->top || is_wanted) && !PC_PUSH(b->chosen, item))
            return false;
    }
    if (b->chosen.len > 1)
        qsort_r(b->chosen.items, b->chosen.len, sizeof(uint32_t), compare_items, b);
    if (options->budget)
        b->chosen.len = PC_MIN(b->chosen.len, options->budget);
    if (options->timeline)
        PC_SORT(b->chosen, compare_ids);
    b->outline->left_out -= b->chosen.len;
    return true;
}

/* The rows */

static void add_row(builder *b, uint32_t item, uint32_t parent) {
    const pc_item *from = &b->draft.items.items[item];
    uint32_t row = b->places[item].row;
    b->outline->rows.items[row] = (pc_outline_row){
        .parent = parent,
        .depth = b->places[item].depth,
        .frame = from->frame,
        .node = from->node,
        .others = b->places[item].children,
        .group = PC_NONE,
        .is_joined = from->is_joined,
        .is_estimated = pc_profile_find_note(b->profile, from->node, PC_NOTE_ESTIMATED) != PC_NONE,
        .start = from->start};
    if (parent != PC_NONE)
        b->outline->rows.items[parent].others--;
    for (size_t i = 0, metrics = b->draft.metrics; i < metrics; i++) {
        pc_value inclusive = b->inclusive[item * metrics + i];
        pc_value self = b->draft.self.items[item * metrics + i];
        b->outline->amounts[row * metrics + i] = (pc_amounts){inclusive, self, inclusive - self};
        if (parent != PC_NONE)
            b->outline->amounts[parent * metrics + i].other -= inclusive;
    }
}

static bool add_rows(builder *b) {
    const pc_item *items = b->draft.items.items;
    uint32_t *next_row = PC_NEW_ARRAY(uint32_t, b->chosen.len); /* by row: for its next child */
    b->outline->amounts = PC_NEW_ARRAY(pc_amounts, b->chosen.len * b->draft.metrics);
    bool ok = next_row && b->outline->amounts && PC_EXTEND(b->outline->rows, b->chosen.len);
    for (size_t i = b->chosen.len; i-- > 0;) {
        uint32_t size = ++b->places[b->chosen.items[i]].size;
        if (i)
            b->places[items[b->chosen.items[i]].parent].size += size;
    }
    for (size_t i = 0; ok && i < b->chosen.len; i++) {
        place *here = &b->places[b->chosen.items[i]];
        uint32_t parent = i ? b->places[items[b->chosen.items[i]].parent].row : PC_NONE;
        if (i) {
            here->row = next_row[parent];
            next_row[parent] += here->size;
        }
        next_row[here->row] = here->row + 1;
        add_row(b, b->chosen.items[i], parent);
    }
    for (uint32_t item = 0; item < b->draft.items.len; item++)
        if (!b->places[item].size)
            b->places[item].row = item ? b->places[items[item].parent].row : PC_NONE;
    free(next_row);
    return ok;
}

/* Details */

static uint32_t commonest_class(const pc_profile *profile, uint32_t node) {
    uint32_t best = PC_NONE;
    uint32_t note;
    uint32_t end;
    for (pc_profile_notes_of(profile, node, &note, &end); note < end; note++)
        if (pc_profile_note_is(profile, note, PC_NOTE_CLASS) &&
            (best == PC_NONE ||
             pc_profile_note_value(profile, note) > pc_profile_note_value(profile, best)))
            best = note;
    return best == PC_NONE ? PC_EMPTY : profile->dictionary.notes.items[best].text;
}

/* The row that a node's own samples count for, or NULL. */
static pc_outline_row *row_over(const builder *b, uint32_t node) {
    uint32_t row = b->places[b->draft.item_of[node]].row;
    return row == PC_NONE ? NULL : &b->outline->rows.items[row];
}

static void sum_states(builder *b) {
    const pc_profile *profile = b->profile;
    bool has_states = false;
    for (uint32_t id = 0; id < profile->dictionary.notes.len; id++) {
        pc_note note = profile->dictionary.notes.items[id];
        pc_outline_row *row = row_over(b, note.node);
        if (!row || !pc_profile_note_is(profile, id, PC_NOTE_STATE))
            continue;
        has_states = true;
        for (size_t i = 0; i < PC_STATES; i++)
            if (pc_bytes_is(pc_dictionary_text(&profile->dictionary, note.text), pc_state_names[i]))
                row->states[i] += pc_profile_note_value(profile, id);
    }
    const pc_sparse_array *samples =
        pc_values_tree(&profile->values, pc_profile_find_metric(profile, "samples:count"));
    for (size_t slot = 0; has_states && slot < samples->len; slot++) {
        pc_outline_row *row = row_over(b, samples->ids[slot]);
        if (row)
            row->samples += PC_CELLS(samples, pc_value)[slot];
    }
    pc_outline_row *rows = b->outline->rows.items;
    for (size_t row = b->outline->rows.len; has_states && row-- > 1;) {
        rows[rows[row].parent].samples += rows[row].samples;
        for (size_t i = 0; i < PC_STATES; i++)
            rows[rows[row].parent].states[i] += rows[row].states[i];
    }
}

/* An estimated path has no ranks of its own, so it shows those that ran its function. */
static bool find_ranks(builder *b) {
    const pc_profile *profile = b->profile;
    pc_population population = pc_profile_population(profile, b->metrics[0]);
    for (uint32_t node = 0; node < b->tree.len; node++) {
        pc_outline_row *row = row_over(b, node);
        if (!row || !b->places[b->draft.item_of[node]].size)
            continue;
        pc_summary spread;
        if (pc_profile_spread(profile, population, b->metrics[0],
                              row->is_estimated ? PC_BY_FUNCTION : PC_BY_NODE,
                              row->is_estimated ? row->frame : node, 0, &spread) &&
            !pc_rankset_unite(&row->ranks, spread.ranks))
            return false;
    }
    return true;
}

/* No rank took an estimated path that did not take its parent's. */
static bool narrow_ranks(pc_outline *outline) {
    bool ok = true;
    for (size_t i = 1; ok && i < outline->rows.len; i++) {
        pc_outline_row *row = &outline->rows.items[i];
        const pc_rankset *above = &outline->rows.items[row->parent].ranks;
        if (!row->is_estimated || !above->len)
            continue;
        pc_rankset outside = {0};
        pc_rankset inside = {0};
        ok = pc_rankset_difference(&outside, &row->ranks, above) &&
             pc_rankset_difference(&inside, &row->ranks, &outside);
        pc_rankset_free(&outside);
        pc_rankset_free(&row->ranks);
        row->ranks = inside;
    }
    return ok;
}

static bool add_details(builder *b) {
    for (size_t i = 0; i < b->outline->rows.len; i++)
        b->outline->rows.items[i].class_name =
            commonest_class(b->profile, b->outline->rows.items[i].node);
    if (!b->options->timeline)
        sum_states(b);
    return (b->options->timeline || (find_ranks(b) && narrow_ranks(b->outline))) &&
           (!b->hides || pc_hidden_frames_fold(b->outline, b->profile));
}

static bool draft_timeline(builder *b, pc_error *err) {
    const pc_profile *profile = b->profile;
    if (b->options->trim)
        return pc_fail(err, PC_ERR_USAGE, "give --timeline or --trim, not both");
    if (b->draft.metrics > 1 || b->metrics[0] != pc_profile_default_metric(profile))
        return pc_fail(err, PC_ERR_USAGE, "a timeline has only the default metric");
    if (pc_rankset_size(&profile->ranks) > 1 || profile->rows.len != 1)
        return pc_fail(err, PC_ERR_USAGE, "a timeline is of one rank; choose it with --ranks");
    const pc_series *timeline =
        pc_rank_series(profile->rows.items, &profile->dictionary, PC_SERIES_TIMELINE);
    if (!timeline)
        return pc_fail(err, PC_ERR_UNSUPPORTED,
                       "the input does not keep its samples in time order, as pyinstrument and "
                       "speedscope files do");
    return pc_draft_timeline(&b->draft, profile, &b->tree, timeline, b->hides) ||
           pc_fail_nomem(err);
}

bool pc_outline_init(pc_outline *outline, const pc_profile *profile, const uint32_t *metrics,
                     size_t count, const pc_outline_options *options, pc_error *err) {
    *outline = (pc_outline){.metrics = count};
    builder b = {outline, profile, metrics, options, .draft = {count}};
    b.is_session = pc_hidden_frames_applies(profile);
    b.hides = b.is_session && !options->show_all;
    bool ok = pc_tree_init(&b.tree, profile, err) &&
              (options->timeline
                   ? draft_timeline(&b, err)
                   : pc_draft_sums(&b.draft, profile, metrics, b.hides) || pc_fail_nomem(err)) &&
              ((weigh(&b) && find_top(&b) && choose(&b) && add_rows(&b) && add_details(&b)) ||
               pc_fail_nomem(err));
    pc_tree_free(&b.tree);
    pc_draft_free(&b.draft);
    free(b.inclusive);
    free(b.weight);
    free(b.places);
    free(b.chosen.items);
    return ok;
}
