/* Writes folded stacks in the order of their text. Frames that print alike share a label, and the
 * tree is rebuilt over labels, so that no stack comes twice. */
#include "base/log.h"
#include "base/sort.h"
#include "base/text.h"
#include "proto/common/rounding.h"
#include "proto/folded/folded.h"
#include "proto/folded/syntax.h"

/* A node prints in two places: its own line, and the lines below it, which go on with ";". Between
 * "f" and "f;g" comes "f.h", so each is sorted by itself. Item 2n is the line of node (or label) n,
 * and item 2n + 1 is what lies below it. */
enum { PLACES = 2 };

typedef struct {
    size_t next;   /* in `items` */
    size_t prefix; /* the length of the stack down to `node` */
    uint32_t node;
} visit;

typedef struct {
    const pc_dictionary *dictionary;
    const pc_write_options *options;
    pc_buffer raw, text; /* scratch */
    pc_strings labels;
    pc_ids label_of;          /* by frame: the label plus one, or 0 until asked */
    PC_KEYS(pc_node) nodes;   /* with labels for frames */
    PC_VECTOR(pc_value) self; /* by such a node */
    pc_ids items;             /* by parent, and then in the order of their text */
    pc_ids first_item;        /* by node */
    PC_VECTOR(visit) path;
    pc_value carry;
    size_t negative_stacks;
} writer;

static void free_writer(writer *w) {
    pc_buffer_free(&w->raw);
    pc_buffer_free(&w->text);
    pc_strings_free(&w->labels);
    free(w->label_of.items);
    PC_KEYS_FREE(w->nodes);
    free(w->self.items);
    free(w->items.items);
    free(w->first_item.items);
    free(w->path.items);
}

/* Labels */

static void describe_frame(const writer *w, uint32_t frame, pc_buffer *out) {
    pc_bytes name = pc_frame_name(w->dictionary, frame);
    pc_bytes file = pc_frame_file(w->dictionary, frame);
    int64_t line = w->dictionary->frames.items[frame].line;
    pc_buffer_add_bytes(out, name.len ? name : pc_bytes_of("[unknown]"));
    /* pstats gives built-in functions the file "~". */
    if (w->options->bare_names || (!line && (!file.len || pc_bytes_is(file, "~"))))
        return;
    pc_buffer_add_text(out, " (");
    pc_buffer_add_bytes(out, file);
    if (line || !pc_folded_looks_like_file(file))
        pc_buffer_printf(out, ":%lld", (long long)line);
    pc_buffer_add_byte(out, ')');
}

/* The format has no escapes, so what would split a frame or pass for a count is replaced. */
static void replace_syntax(uint8_t *text, size_t len) {
    for (size_t at = 0; at < len; at++) {
        if (text[at] == ';')
            text[at] = ':';
        else if (text[at] == '\t' || text[at] == '\n' || text[at] == '\r')
            text[at] = ' ';
    }
    for (size_t end = len; end && text[end - 1] == ' '; end--)
        text[end - 1] = '_';
    pc_bytes rest = {text, len};
    size_t digits = pc_folded_take_number(&rest).len;
    if (digits)
        text[len - digits - 1] = '_';
}

static uint32_t make_label(writer *w, uint32_t frame, bool is_outermost) {
    w->raw.len = w->text.len = 0;
    describe_frame(w, frame, &w->raw);
    if (w->raw.failure)
        return PC_NONE;
    replace_syntax(w->raw.data, w->raw.len);
    pc_bytes raw = pc_buffer_bytes(&w->raw);
    if (is_outermost &&
        (raw.data[0] == ' ' || pc_folded_is_comment(raw) || pc_bytes_starts(raw, "\xEF\xBB\xBF")))
        pc_buffer_add_byte(&w->text, '_');
    pc_text_add_printable(&w->text, raw);
    return w->text.failure ? PC_NONE : pc_strings_intern(&w->labels, pc_buffer_bytes(&w->text));
}

static uint32_t label_of(writer *w, pc_node node) {
    if (node.parent == PC_ROOT)
        return make_label(w, node.frame, true);
    uint32_t *known = &w->label_of.items[node.frame];
    if (!*known)
        *known = make_label(w, node.frame, false) + 1;
    return *known - 1;
}

/* The tree of labels */

static bool build_tree(writer *w, const pc_sparse_array *self) {
    const pc_dictionary *dictionary = w->dictionary;
    uint32_t *joined = PC_NEW_ARRAY(uint32_t, dictionary->nodes.len);
    bool ok = joined && PC_EXTEND(w->label_of, dictionary->frames.len) &&
              PC_PUSH(w->nodes, dictionary->nodes.items[PC_ROOT]);
    for (size_t id = 1; ok && id < dictionary->nodes.len; id++) {
        pc_node node = {joined[dictionary->nodes.items[id].parent],
                        label_of(w, dictionary->nodes.items[id])};
        ok = node.frame != PC_NONE && (joined[id] = PC_INTERN(w->nodes, &node)) != PC_NONE;
    }
    ok = ok && PC_EXTEND(w->self, w->nodes.len);
    for (size_t slot = 0; ok && slot < self->len; slot++)
        w->self.items[joined[self->ids[slot]]] += PC_CELLS(self, pc_value)[slot];
    free(joined);
    return ok;
}

/* The byte at `at` of a label's item, or -1 past its end. */
static int byte_of(pc_bytes label, uint32_t item, size_t at) {
    if (at < label.len)
        return label.data[at];
    return item % PLACES ? ';' : -1;
}

static int compare_label_items(const void *a, const void *b, void *context) {
    const pc_strings *labels = context;
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    pc_bytes x = labels->items[left / PLACES];
    pc_bytes y = labels->items[right / PLACES];
    size_t common = PC_MIN(x.len, y.len);
    int order = memcmp(x.data, y.data, common);
    return order ? order : byte_of(x, left, common) - byte_of(y, right, common);
}

/* The place of each label's item in the order of text; NULL if memory ran out. */
static uint32_t *rank_labels(pc_strings *labels) {
    size_t count = labels->len * PLACES;
    uint32_t *sorted = PC_NEW_ARRAY(uint32_t, count);
    uint32_t *ranks = sorted ? PC_NEW_ARRAY(uint32_t, count) : NULL;
    if (ranks) {
        for (uint32_t item = 0; item < count; item++)
            sorted[item] = item;
        qsort_r(sorted, count, sizeof *sorted, compare_label_items, labels);
        for (uint32_t rank = 0; rank < count; rank++)
            ranks[sorted[rank]] = rank;
    }
    free(sorted);
    return ranks;
}

static uint32_t parent_of(const writer *w, uint32_t item) {
    return w->nodes.items[item / PLACES].parent;
}

static bool sort_items(writer *w) {
    size_t count = w->nodes.len * PLACES;
    uint32_t *ranks = rank_labels(&w->labels);
    uint32_t *keys = PC_NEW_ARRAY(uint32_t, count);
    bool ok = ranks && keys && PC_RESERVE(w->items, count);
    for (uint32_t item = PLACES; ok && item < count; item++) {
        keys[item] = ranks[w->nodes.items[item / PLACES].frame * PLACES + item % PLACES];
        if (item % PLACES || w->self.items[item / PLACES])
            w->items.items[w->items.len++] = item;
    }
    ok = ok && pc_sort_by_key(&w->items, keys, w->labels.len * PLACES);
    for (uint32_t item = PLACES; ok && item < count; item++)
        keys[item] = parent_of(w, item);
    ok = ok && pc_sort_by_key(&w->items, keys, w->nodes.len) &&
         PC_EXTEND(w->first_item, w->nodes.len);
    for (size_t at = w->items.len; ok && at--;)
        w->first_item.items[keys[w->items.items[at]]] = (uint32_t)at;
    free(ranks);
    free(keys);
    return ok;
}

/* Lines */

static void write_line(writer *w, pc_bytes stack, pc_value value, pc_buffer *out) {
    bool is_time = pc_metric_scale(w->dictionary, w->options->metric) == PC_SECOND;
    w->negative_stacks += value < 0;
    if (is_time && value > 0)
        value = pc_round_carrying(value, PC_NANOSECOND, &w->carry);
    if (value <= 0)
        return;
    pc_buffer_add_bytes(out, stack);
    pc_buffer_add_byte(out, ' ');
    pc_value_format(out, value, is_time ? 1 : PC_ONE);
    pc_buffer_add_byte(out, '\n');
}

static bool enter(writer *w, uint32_t node) {
    return PC_PUSH(w->path, (visit){w->first_item.items[node], w->text.len, node});
}

static bool write_lines(writer *w, pc_buffer *out) {
    pc_buffer *stack = &w->text;
    stack->len = 0;
    write_line(w, pc_buffer_bytes(stack), w->self.items[PC_ROOT], out);
    bool ok = enter(w, PC_ROOT);
    while (ok && w->path.len && !stack->failure && !out->failure) {
        visit *top = &w->path.items[w->path.len - 1];
        if (top->next == w->items.len || parent_of(w, w->items.items[top->next]) != top->node) {
            w->path.len--;
            continue;
        }
        uint32_t item = w->items.items[top->next++];
        uint32_t node = item / PLACES;
        stack->len = top->prefix;
        pc_buffer_add_bytes(stack, w->labels.items[w->nodes.items[node].frame]);
        if (item % PLACES) {
            pc_buffer_add_byte(stack, ';');
            ok = enter(w, node);
        } else {
            write_line(w, pc_buffer_bytes(stack), w->self.items[node], out);
        }
    }
    return ok && !stack->failure;
}

bool pc_folded_write(const pc_profile *profile, const pc_write_options *options, pc_buffer *out,
                     pc_error *err) {
    writer w = {.dictionary = &profile->dictionary, .options = options};
    bool ok = build_tree(&w, pc_values_tree(&profile->values, options->metric)) && sort_items(&w) &&
              write_lines(&w, out);
    if (ok && w.negative_stacks)
        pc_log_warning("folded stacks cannot hold negative values: left out %zu stack%s; a .pcprof "
                       "file keeps everything",
                       w.negative_stacks, pc_plural(w.negative_stacks));
    free_writer(&w);
    return ok || pc_fail_nomem(err);
}
