/* The tree has a node for each path of functions, and pprof wants paths of lines. Notes tell how a
 * node's value divides among the lines that called it, and how its self value divides among its own
 * lines. A walk uses these shares up in order, and starts a new sample whenever a share of any
 * node on the path runs out. So every stack of functions, every line and every call from a line
 * gets its exact value, with no more samples than there are nodes and notes.
 *
 * A metric that has no lines follows one that has, in proportion. */
#include "proto/pprof/samples.h"

#include "merge/annotations.h"
#include "merge/lookup.h"
#include "proto/common/rounding.h"
#include "proto/pprof/pprof.h"
#include "proto/pprof/wire.h"

typedef struct {
    int64_t line;
    int64_t left;
    uint32_t site; /* plus one, or 0 until asked */
} share;

/* A run of `shares`, in the order of their lines. */
typedef struct {
    uint32_t next, end;
} share_list;

typedef struct {
    share_list own, calls;
} node_shares;

/* Samples wait so that columns can share a stack. Their size is stacks times depth, so they are
 * written whenever this many bytes have gathered; a stack that then comes twice is still valid. */
enum { PENDING_MAX = 16 << 20 };

typedef struct {
    pc_strings stacks;         /* by sample: the ids of its sites as varints, innermost first */
    PC_VECTOR(int64_t) values; /* by sample and then by column */
    size_t size;               /* of both, in bytes */
} pending_samples;

typedef struct {
    pc_pprof_samples *samples;
    pc_buffer *out;
    pending_samples pending;
    size_t column;
    const pc_profile *profile;
    int64_t unit;
    PC_VECTOR(share) shares;
    node_shares *nodes;
    pc_ids followers; /* columns */
    pc_buffer stack;
} splitter;

void pc_pprof_samples_free(pc_pprof_samples *samples) {
    for (size_t i = 0; i < samples->columns.len; i++)
        free(samples->columns.items[i].self);
    free(samples->columns.items);
    PC_KEYS_FREE(samples->sites);
}

/* Shares */

static bool is_about_lines(const pc_profile *profile, uint32_t id, uint32_t metric) {
    pc_note note = profile->dictionary.notes.items[id];
    return note.node != PC_ROOT && note.text == profile->dictionary.metrics.items[metric].name &&
           (pc_profile_note_is(profile, id, PC_NOTE_LINE) ||
            pc_profile_note_is(profile, id, PC_NOTE_CALL_LINE));
}

static bool has_lines(const pc_profile *profile, uint32_t metric) {
    for (uint32_t id = 0; id < profile->dictionary.notes.len; id++)
        if (is_about_lines(profile, id, metric))
            return true;
    return false;
}

static bool gather_shares(splitter *d, uint32_t metric) {
    const pc_dictionary *dictionary = &d->profile->dictionary;
    for (uint32_t id = 0; id < dictionary->notes.len; id++) {
        if (!is_about_lines(d->profile, id, metric))
            continue;
        pc_note note = dictionary->notes.items[id];
        bool is_call = pc_profile_note_is(d->profile, id, PC_NOTE_CALL_LINE);
        pc_value amount = pc_value_divide(pc_profile_note_value(d->profile, id), d->unit);
        if (amount <= 0)
            continue;
        share_list *list = is_call ? &d->nodes[note.node].calls : &d->nodes[note.node].own;
        if (!list->end)
            list->next = (uint32_t)d->shares.len;
        if (!PC_PUSH(d->shares, (share){note.number, (int64_t)PC_MIN(amount, INT64_MAX), 0}))
            return false;
        list->end = (uint32_t)d->shares.len;
    }
    return true;
}

static int compare_lines(const void *a, const void *b) {
    return PC_ORDER(((const share *)a)->line, ((const share *)b)->line);
}

/* What passed through a line and went to no callee is the line's own. A call from a line that the
 * parent never ran, as after a frame was hidden, is dropped. */
static void subtract_calls(splitter *d, uint32_t node) {
    share_list own = d->nodes[d->profile->dictionary.nodes.items[node].parent].own;
    share_list calls = d->nodes[node].calls;
    for (uint32_t at = calls.next; at < calls.end; at++) {
        share *call = &d->shares.items[at];
        share *line = bsearch(call, d->shares.items + own.next, own.end - own.next, sizeof *call,
                              compare_lines);
        call->left = line ? PC_MIN(call->left, line->left) : 0;
        if (line)
            line->left -= call->left;
    }
}

/* Some profilers tell a node's lines, but not which of them made the calls. With one line that is
 * plain. With several, nothing is made up: the node's lines stay unknown. */
static bool settle_unknown_calls(splitter *d, const pc_sparse_array *inclusive) {
    const pc_dictionary *dictionary = &d->profile->dictionary;
    for (size_t slot = 1; slot < inclusive->len; slot++) {
        uint32_t node = inclusive->ids[slot];
        share_list *calls = &d->nodes[node].calls;
        share_list *own = &d->nodes[dictionary->nodes.items[node].parent].own;
        pc_value amount = pc_value_divide(PC_CELLS(inclusive, pc_value)[slot], d->unit);
        if (calls->end || amount <= 0 || own->next == own->end)
            continue;
        if (own->end - own->next > 1) {
            own->end = own->next;
            continue;
        }
        share call = {d->shares.items[own->next].line, (int64_t)PC_MIN(amount, INT64_MAX), 0};
        if (!PC_PUSH(d->shares, call))
            return false;
        *calls = (share_list){(uint32_t)d->shares.len - 1, (uint32_t)d->shares.len};
    }
    return true;
}

/* The share to draw on, or NULL if none is left. */
static share *current(const splitter *d, share_list *list) {
    while (list->next < list->end && !d->shares.items[list->next].left)
        list->next++;
    return list->next < list->end ? &d->shares.items[list->next] : NULL;
}

/* Samples */

static void write_pending(splitter *d) {
    pending_samples *pending = &d->pending;
    size_t columns = d->samples->columns.len;
    pc_buffer sample = {0};
    pc_buffer values = {0};
    for (size_t id = 0; id < pending->stacks.len; id++) {
        if (pending->stacks.items[id].len)
            pc_wire_add_bytes(&sample, PC_SAMPLE_LOCATION, pending->stacks.items[id]);
        for (size_t column = 0; column < columns; column++)
            pc_wire_add_varint(&values, (uint64_t)pending->values.items[id * columns + column]);
        pc_wire_move(&sample, PC_SAMPLE_VALUE, &values);
        pc_wire_move(d->out, PC_PROFILE_SAMPLE, &sample);
    }
    pc_buffer_free(&sample);
    pc_buffer_free(&values);
    pc_strings_free(&pending->stacks);
    pending->values.len = pending->size = 0;
}

/* With no share, the line is the frame's own. */
static bool add_site(splitter *d, uint32_t node, share *drawn) {
    uint32_t site = drawn ? drawn->site : 0;
    if (!site) {
        uint32_t frame = d->profile->dictionary.nodes.items[node].frame;
        pc_pprof_site key = {frame,
                             drawn ? drawn->line : d->profile->dictionary.frames.items[frame].line};
        site = PC_INTERN(d->samples->sites, &key) + 1;
    }
    if (drawn)
        drawn->site = site;
    pc_wire_add_varint(&d->stack, site);
    return site;
}

/* As much of `wanted` as every share on the path to `leaf` still has. */
static int64_t available(const splitter *d, uint32_t leaf, int64_t wanted) {
    share_list *list = &d->nodes[leaf].own;
    for (uint32_t node = leaf; node != PC_ROOT;
         node = d->profile->dictionary.nodes.items[node].parent) {
        const share *drawn = current(d, list);
        if (drawn)
            wanted = PC_MIN(wanted, drawn->left);
        list = &d->nodes[node].calls;
    }
    return wanted;
}

/* Takes `amount` off the shares on the path to `leaf`. Gives the values of the sample with their
 * lines, or NULL if memory ran out. */
static int64_t *draw(splitter *d, uint32_t leaf, int64_t amount) {
    pending_samples *pending = &d->pending;
    if (pending->size >= PENDING_MAX)
        write_pending(d);
    share_list *list = &d->nodes[leaf].own;
    d->stack.len = 0;
    for (uint32_t node = leaf; node != PC_ROOT;
         node = d->profile->dictionary.nodes.items[node].parent) {
        share *drawn = current(d, list);
        if (drawn && amount > 0)
            drawn->left -= amount;
        if (!add_site(d, node, drawn))
            return NULL;
        list = &d->nodes[node].calls;
    }
    size_t columns = d->samples->columns.len;
    size_t known = pending->stacks.len;
    uint32_t id = pc_strings_intern(&pending->stacks, pc_buffer_bytes(&d->stack));
    if (id == PC_NONE || d->stack.failure ||
        !PC_EXTEND(pending->values, pending->stacks.len * columns))
        return NULL;
    if (id == known)
        pending->size += d->stack.len + columns * sizeof(int64_t);
    return &pending->values.items[id * columns];
}

static bool round_column(pc_pprof_column *column, const pc_profile *profile) {
    const pc_sparse_array *tree = pc_values_tree(&profile->values, column->metric);
    pc_value carry = 0;
    column->self = PC_NEW_ARRAY(int64_t, tree->len);
    for (size_t slot = 0; column->self && slot < tree->len; slot++)
        column->self[slot] =
            (int64_t)pc_round_carrying(PC_CELLS(tree, pc_value)[slot], column->unit, &carry);
    return column->self;
}

static int64_t self_value(const splitter *d, size_t column, uint32_t node) {
    pc_pprof_column own = d->samples->columns.items[column];
    const pc_sparse_array *tree = pc_values_tree(&d->profile->values, own.metric);
    const pc_value *self = PC_FIND(tree, pc_value, node);
    return self ? own.self[self - PC_CELLS(tree, pc_value)] : 0;
}

static bool split_node(splitter *d, uint32_t node) {
    int64_t whole = self_value(d, d->column, node);
    bool has_value = whole;
    for (size_t i = 0; i < d->followers.len; i++)
        has_value = has_value || self_value(d, d->followers.items[i], node);
    for (int64_t used = 0; has_value; has_value = used != whole) {
        int64_t amount = available(d, node, whole - used);
        int64_t *values = draw(d, node, amount);
        if (!values)
            return false;
        values[d->column] += amount;
        for (size_t i = 0; i < d->followers.len; i++) {
            pc_value own = self_value(d, d->followers.items[i], node);
            if (amount != whole)
                own = own * (used + amount) / whole - own * used / whole;
            values[d->followers.items[i]] += (int64_t)own;
        }
        used += amount;
    }
    return true;
}

static bool split_column(splitter *d, size_t column) {
    const pc_dictionary *dictionary = &d->profile->dictionary;
    uint32_t metric = d->samples->columns.items[column].metric;
    d->column = column;
    d->unit = d->samples->columns.items[column].unit;
    d->shares.len = 0;
    memset(d->nodes, 0, dictionary->nodes.len * sizeof *d->nodes);
    pc_sparse_array inclusive = {0};
    bool ok = gather_shares(d, metric) &&
              (!d->shares.len ||
               (pc_values_inclusive(dictionary, pc_values_tree(&d->profile->values, metric),
                                    &inclusive) &&
                settle_unknown_calls(d, &inclusive)));
    pc_sparse_array_free(&inclusive);
    for (uint32_t node = 1; ok && node < dictionary->nodes.len; node++)
        subtract_calls(d, node);
    for (uint32_t node = 0; ok && node < dictionary->nodes.len && !d->out->failure; node++)
        ok = split_node(d, node);
    d->followers.len = 0;
    return ok;
}

bool pc_pprof_samples_write(pc_pprof_samples *samples, const pc_profile *profile, pc_buffer *out) {
    splitter d = {.samples = samples, .out = out, .profile = profile};
    pc_ids leaders = {0};
    d.nodes = PC_NEW_ARRAY(node_shares, profile->dictionary.nodes.len);
    bool ok = d.nodes && PC_PUSH(d.shares, (share){0}); /* so that an empty run has a place */
    for (uint32_t column = (uint32_t)samples->columns.len; ok && column--;) {
        bool leads = has_lines(profile, samples->columns.items[column].metric) ||
                     (column == 0 && !leaders.len);
        pc_ids *group = leads ? &leaders : &d.followers;
        ok = round_column(&samples->columns.items[column], profile) && PC_PUSH(*group, column);
    }
    for (size_t i = 0; ok && i < leaders.len; i++)
        ok = split_column(&d, leaders.items[i]);
    if (ok)
        write_pending(&d);
    pc_strings_free(&d.pending.stacks);
    free(d.pending.values.items);
    free(leaders.items);
    free(d.followers.items);
    free(d.shares.items);
    free(d.nodes);
    pc_buffer_free(&d.stack);
    return ok;
}
