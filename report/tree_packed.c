#include "report/tree_packed.h"

#include "base/cancel.h"
#include "report/render/fields.h"
#include "report/render/packed.h"

#include <math.h>
#include <stdio.h>

/* Rows are written in blocks, so that only one block's columns are in memory. */
enum { BLOCK_ROWS = 4096 };

enum {
    PARENT,
    DEPTH,
    END,
    FRAME,
    CLASS,
    OTHER_CHILDREN,
    RANKS,
    MIN,
    MEAN,
    MAX,
    STDDEV,
    MIN_RANK,
    MAX_RANK,
    ESTIMATED,
    FOLDED,
    START,
    STATES,
    AMOUNTS = STATES + PC_STATES, /* three for each metric */
    COLUMNS = AMOUNTS + 3 * PC_CALLTREE_METRICS
};

static const char *const keys[STATES] = {
    "parent", "depth", "end",    "frame",    "class",    "other_children", "ranks",  "min",
    "mean",   "max",   "stddev", "min_rank", "max_rank", "estimated",      "folded", "start"};

/* Most rows borrow one of a few rank sets, so each is spelled once for its address. */
typedef struct {
    uint64_t address;
} set_key;

typedef struct {
    pc_render_context *context;
    const pc_tree_rows *rows;
    uint32_t *ends;     /* by row: the first row after its subtree */
    uint32_t *frame_of; /* by the dictionary's frame: its place in `frames`, or 0 */
    pc_ids frames;      /* the first is the top, `all` */
    pc_strings texts;
    PC_KEYS(set_key) sets;
    pc_ids set_texts; /* by set */
    bool failed;
    double cells[COLUMNS][BLOCK_ROWS]; /* NAN for null */
} packer;

static double frame_index(packer *p, uint32_t frame) {
    if (frame == PC_NONE)
        return 0;
    if (!p->frame_of[frame]) {
        p->frame_of[frame] = (uint32_t)p->frames.len;
        p->failed |= !PC_PUSH(p->frames, frame);
    }
    return p->frame_of[frame];
}

static double text_index(packer *p, pc_bytes text) {
    if (!text.len)
        return NAN;
    uint32_t id = pc_strings_intern(&p->texts, text);
    p->failed |= id == PC_NONE;
    return id;
}

static double ranks_index(packer *p, const pc_rankset *ranks) {
    if (!ranks->len)
        return NAN;
    uint32_t set = PC_INTERN(p->sets, &(set_key){(uintptr_t)ranks->items});
    if (set < p->set_texts.len)
        return p->set_texts.items[set];
    pc_buffer *text = &p->context->scratch;
    pc_rankset_format(ranks, text);
    uint32_t id = pc_strings_intern(&p->texts, pc_buffer_bytes(text));
    text->len = 0;
    p->failed |= set == PC_NONE || id == PC_NONE || text->failure || !PC_PUSH(p->set_texts, id);
    return id;
}

static bool has_states(const pc_calltree *tree) {
    return tree->columns > tree->options.metric_count;
}

static void fill_spread(packer *p, const pc_tree_row *row, size_t at) {
    int64_t scale = p->context->scale;
    pc_spread_summary spread;
    if (!pc_tree_row_spread(p->rows, row, &spread)) {
        for (size_t column = MIN; column <= MAX_RANK; column++)
            p->cells[column][at] = NAN;
        return;
    }
    double max = pc_value_to_double(spread.max, scale);
    p->cells[MIN][at] = pc_value_to_double(spread.min, scale);
    p->cells[MEAN][at] = spread.min == spread.max ? max : spread.mean / (double)scale;
    p->cells[MAX][at] = max;
    p->cells[STDDEV][at] = spread.deviation / (double)scale;
    p->cells[MIN_RANK][at] = spread.min_rank;
    p->cells[MAX_RANK][at] = spread.max_rank;
}

static void fill_row(packer *p, size_t index, size_t at) {
    const pc_calltree *tree = p->rows->tree;
    const pc_dictionary *dictionary = p->context->dictionary;
    const pc_tree_row *row = &p->rows->items[index];
    p->cells[PARENT][at] = row->parent == PC_NONE ? NAN : (double)row->parent;
    p->cells[DEPTH][at] = row->node->path.depth;
    p->cells[END][at] = p->ends[index];
    p->cells[FRAME][at] = frame_index(p, row->node->frame);
    p->cells[CLASS][at] = text_index(p, pc_dictionary_text(dictionary, row->class_name));
    p->cells[OTHER_CHILDREN][at] = row->node->others;
    p->cells[RANKS][at] = ranks_index(p, &row->ranks);
    p->cells[ESTIMATED][at] = row->node->is_estimated;
    p->cells[FOLDED][at] = row->is_folded;
    p->cells[START][at] =
        pc_value_to_double(pc_tree_row_source(p->rows, row).start, p->context->scale);
    fill_spread(p, row, at);
    const pc_amounts *samples = pc_amounts_samples(tree, row->amounts);
    for (size_t i = 0; has_states(tree) && i < PC_STATES; i++)
        p->cells[STATES + i][at] = pc_value_to_double(samples[1 + i].inclusive, PC_ONE);
    for (size_t i = 0; i < tree->options.metric_count; i++) {
        int64_t scale =
            i ? pc_metric_scale(dictionary, tree->options.metrics[i]) : p->context->scale;
        p->cells[AMOUNTS + 3 * i][at] = pc_value_to_double(row->amounts[i].inclusive, scale);
        p->cells[AMOUNTS + 3 * i + 1][at] = pc_value_to_double(row->amounts[i].self, scale);
        p->cells[AMOUNTS + 3 * i + 2][at] = pc_value_to_double(row->amounts[i].other, scale);
    }
}

static void put_block(packer *p, size_t first, size_t len) {
    static const char *const amounts[] = {"inclusive", "self", "other"};
    const pc_calltree *tree = p->rows->tree;
    char key[64];
    for (size_t at = 0; at < len; at++)
        fill_row(p, first + at, at);
    pc_row_begin(p->context);
    pc_put_integer(p->context, "count", len);
    for (size_t column = 0; column < STATES; column++)
        if (column != START || tree->options.timeline)
            pc_put_packed(p->context, keys[column], p->cells[column], len);
    for (size_t i = 0; has_states(tree) && i < PC_STATES; i++) {
        snprintf(key, sizeof key, "states.%s", pc_state_names[i]);
        pc_put_packed(p->context, key, p->cells[STATES + i], len);
    }
    for (size_t i = 0; i < 3 * tree->options.metric_count; i++) {
        snprintf(key, sizeof key, "%s.%zu", amounts[i % 3], i / 3);
        pc_put_packed(p->context, i < 3 ? amounts[i] : key, p->cells[AMOUNTS + i], len);
    }
    pc_row_end(p->context);
}

static void put_lists(const packer *p) {
    pc_render_context *context = p->context;
    pc_rows_begin(context, "frames", NULL);
    for (size_t i = 0; i < p->frames.len; i++) {
        pc_row_begin(context);
        pc_put_tree_frame(context, p->frames.items[i]);
        pc_row_end(context);
    }
    pc_rows_end(context);
    pc_json_begin_array(&context->json, "texts");
    for (size_t i = 0; i < p->texts.len; i++)
        pc_json_put_bytes(&context->json, NULL, p->texts.items[i]);
    pc_json_end_array(&context->json);
}

static void put_all(packer *p) {
    const pc_tree_rows *rows = p->rows;
    for (uint32_t i = (uint32_t)rows->len; i-- > 0;) {
        p->ends[i] = PC_MAX(p->ends[i], i + 1);
        uint32_t *above = &p->ends[i ? rows->items[i].parent : 0];
        *above = PC_MAX(*above, p->ends[i]);
    }
    pc_rows_begin(p->context, "blocks", NULL);
    for (size_t first = 0; first < rows->len && !p->failed && !pc_is_cancelled(0);
         first += BLOCK_ROWS)
        put_block(p, first, PC_MIN(rows->len - first, BLOCK_ROWS));
    pc_rows_end(p->context);
    put_lists(p);
}

bool pc_tree_put_packed(pc_render_context *context, const pc_tree_rows *rows) {
    packer *p = calloc(1, sizeof *p);
    if (!p)
        return false;
    p->context = context;
    p->rows = rows;
    p->ends = PC_NEW_ARRAY(uint32_t, rows->len);
    p->frame_of = PC_NEW_ARRAY(uint32_t, context->dictionary->frames.len);
    p->failed = !p->ends || !p->frame_of || !PC_PUSH(p->frames, PC_NONE);
    if (!p->failed)
        put_all(p);
    bool ok = !p->failed;
    free(p->ends);
    free(p->frame_of);
    free(p->frames.items);
    pc_strings_free(&p->texts);
    PC_KEYS_FREE(p->sets);
    free(p->set_texts.items);
    free(p);
    return ok;
}
