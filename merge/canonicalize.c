/* Gives a profile its canonical form: orders the ids in use by content, and moves or copies
 * it across. */
#include "base/sort.h"
#include "merge/profile.h"

/* Until its table is numbered, a map holds USED or 0. */
enum { USED = 1 };

static void mark_column(uint32_t *map, const pc_sparse_array *column) {
    for (size_t slot = 0; slot < column->len; slot++)
        map[column->ids[slot]] = USED;
}

static void mark_values(pc_remap *used, const pc_values *values) {
    mark_column(used->frames, &values->functions);
    mark_column(used->edges, &values->edges);
    mark_column(used->notes, &values->notes);
    for (size_t metric = 0; metric < values->trees.len; metric++) {
        used->metrics[metric] |= values->trees.items[metric].len > 0;
        mark_column(used->nodes, &values->trees.items[metric]);
    }
}

static void mark_cells(pc_remap *used, const pc_cells *cells, uint32_t *id_map) {
    for (size_t i = 0; i < cells->len; i++) {
        used->metrics[cells->items[i].metric] = USED;
        if (id_map)
            id_map[cells->items[i].id] = USED;
    }
}

/* Its block is not opened: every id in it is one that the sums use too. */
static void mark_row(pc_remap *used, const pc_rank *row) {
    used->strings[row->host] = used->strings[row->job] = USED;
    mark_cells(used, &row->totals, NULL);
    mark_cells(used, &row->facts, used->notes);
    for (size_t i = 0; i < row->units.len; i++) {
        used->strings[row->units.items[i].name] = USED;
        if (row->units.items[i].stack != PC_NONE)
            used->nodes[row->units.items[i].stack] = USED;
    }
    for (size_t i = 0; i < row->series.len; i++) {
        const pc_series *series = &row->series.items[i];
        used->strings[series->name] = USED;
        for (size_t at = 0; at < series->points.len; at++)
            used->nodes[series->points.items[at].node] = USED;
    }
}

/* Marks what the marked keys refer to. */
static void mark_dictionary(pc_remap *used, const pc_dictionary *dictionary) {
    for (size_t id = 0; id < dictionary->notes.len; id++) {
        pc_note note = dictionary->notes.items[id];
        if (used->notes[id])
            used->nodes[note.node] = used->strings[note.name] = used->strings[note.text] = USED;
    }
    for (size_t id = dictionary->nodes.len - 1; id > PC_ROOT; id--)
        if (used->nodes[id])
            used->nodes[dictionary->nodes.items[id].parent] =
                used->frames[dictionary->nodes.items[id].frame] = USED;
    for (size_t id = 0; id < dictionary->edges.len; id++)
        if (used->edges[id])
            used->frames[dictionary->edges.items[id].caller] =
                used->frames[dictionary->edges.items[id].callee] = USED;
    for (size_t id = 0; id < dictionary->frames.len; id++)
        if (used->frames[id])
            used->strings[dictionary->frames.items[id].file] =
                used->strings[dictionary->frames.items[id].name] = USED;
    for (size_t id = 0; id < dictionary->metrics.len; id++)
        if (used->metrics[id])
            used->strings[dictionary->metrics.items[id].name] =
                used->strings[dictionary->metrics.items[id].unit] = USED;
}

static void mark_profile(pc_remap *used, const pc_profile *profile) {
    used->strings[PC_EMPTY] = used->metrics[PC_TIME] = used->metrics[PC_CALLS] = USED;
    mark_values(used, &profile->values);
    for (uint32_t metric = 0; metric < profile->spreads.metrics.len; metric++) {
        for (int kind = 0; kind < PC_SPREAD_KINDS; kind++) {
            const pc_sparse_array *column = pc_spreads_column(&profile->spreads, metric, kind);
            used->metrics[metric] |= column->len > 0;
            mark_column(kind == PC_BY_NODE ? used->nodes : used->frames, column);
        }
    }
    for (size_t i = 0; i < profile->rows.len; i++)
        mark_row(used, &profile->rows.items[i]);
    mark_dictionary(used, &profile->dictionary);
}

typedef struct {
    const pc_dictionary *from;
    pc_dictionary *to;
    pc_remap remap;
    pc_ids order; /* the used ids of the table at hand */
} numbering;

/* Lists the used ids from `first` on, and maps the others to PC_NONE. */
static bool list_used(numbering *n, uint32_t *map, size_t first, size_t len) {
    n->order.len = 0;
    if (!PC_RESERVE(n->order, len + 1))
        return false;
    for (size_t id = first; id < len; id++) {
        if (map[id])
            n->order.items[n->order.len++] = (uint32_t)id;
        map[id] = PC_NONE;
    }
    return true;
}

typedef int comparison(const void *left, const void *right, void *n);
typedef uint32_t sort_key(const numbering *n, uint32_t id);

static void sort_used(numbering *n, comparison *compare) {
    qsort_r(n->order.items, n->order.len, sizeof *n->order.items, compare, n);
}

/* A stable sort of the used ids, of a table of `len`, by a key below `key_limit`. */
static bool sort_used_by(numbering *n, size_t len, sort_key *key, size_t key_limit) {
    uint32_t *keys = PC_NEW_ARRAY(uint32_t, len);
    for (size_t i = 0; keys && i < n->order.len; i++)
        keys[n->order.items[i]] = key(n, n->order.items[i]);
    bool ok = keys && pc_sort_by_key(&n->order, keys, key_limit);
    free(keys);
    return ok;
}

/* Sorts each run of ids that have the same key. There are many runs, and most are short. */
static void sort_runs(numbering *n, sort_key *key, comparison *compare) {
    uint32_t *ids = n->order.items;
    for (size_t first = 0, end = 1; first < n->order.len; first = end++) {
        while (end < n->order.len && key(n, ids[end]) == key(n, ids[first]))
            end++;
        if (end - first > 1)
            qsort_r(ids + first, end - first, sizeof *ids, compare, n);
    }
}

static int compare_strings(const void *a, const void *b, void *context) {
    const pc_dictionary *dictionary = ((numbering *)context)->from;
    return pc_bytes_compare(pc_dictionary_text(dictionary, *(const uint32_t *)a),
                            pc_dictionary_text(dictionary, *(const uint32_t *)b));
}

static bool number_strings(numbering *n) {
    if (!list_used(n, n->remap.strings, 0, n->from->strings.len))
        return false;
    sort_used(n, compare_strings);
    for (uint32_t i = 0; i < n->order.len; i++) {
        n->remap.strings[n->order.items[i]] = i;
        if (pc_strings_append(&n->to->strings, pc_dictionary_text(n->from, n->order.items[i])) ==
            PC_NONE)
            return false;
    }
    return true;
}

static pc_metric new_metric(const numbering *n, uint32_t id) {
    pc_metric metric = n->from->metrics.items[id];
    return (pc_metric){n->remap.strings[metric.name], n->remap.strings[metric.unit]};
}

static int compare_metrics(const void *left, const void *right, void *context) {
    uint32_t ids[] = {*(const uint32_t *)left, *(const uint32_t *)right};
    if (ids[0] < PC_FIXED_METRICS || ids[1] < PC_FIXED_METRICS)
        return PC_ORDER(ids[0], ids[1]);
    pc_metric a = new_metric(context, ids[0]);
    pc_metric b = new_metric(context, ids[1]);
    return a.name != b.name ? PC_ORDER(a.name, b.name) : PC_ORDER(a.unit, b.unit);
}

static bool number_metrics(numbering *n) {
    if (!list_used(n, n->remap.metrics, 0, n->from->metrics.len))
        return false;
    sort_used(n, compare_metrics);
    for (uint32_t i = 0; i < n->order.len; i++) {
        n->remap.metrics[n->order.items[i]] = i;
        if (!PC_PUSH(n->to->metrics, new_metric(n, n->order.items[i])))
            return false;
    }
    return true;
}

static pc_frame new_frame(const numbering *n, uint32_t id) {
    pc_frame frame = n->from->frames.items[id];
    return (pc_frame){n->remap.strings[frame.file], n->remap.strings[frame.name], frame.line};
}

static uint32_t new_file(const numbering *n, uint32_t frame) {
    return new_frame(n, frame).file;
}

/* Within one file. */
static int compare_frames(const void *left, const void *right, void *context) {
    pc_frame a = new_frame(context, *(const uint32_t *)left);
    pc_frame b = new_frame(context, *(const uint32_t *)right);
    return a.line != b.line ? PC_ORDER(a.line, b.line) : PC_ORDER(a.name, b.name);
}

static bool number_frames(numbering *n) {
    if (!list_used(n, n->remap.frames, 0, n->from->frames.len))
        return false;
    if (!sort_used_by(n, n->from->frames.len, new_file, n->to->strings.len))
        return false;
    sort_runs(n, new_file, compare_frames);
    for (uint32_t i = 0; i < n->order.len; i++) {
        n->remap.frames[n->order.items[i]] = i;
        if (!PC_PUSH(n->to->frames, new_frame(n, n->order.items[i])))
            return false;
    }
    return true;
}

static uint32_t new_caller(const numbering *n, uint32_t edge) {
    return n->remap.frames[n->from->edges.items[edge].caller];
}

static uint32_t new_callee(const numbering *n, uint32_t edge) {
    return n->remap.frames[n->from->edges.items[edge].callee];
}

static bool number_edges(numbering *n) {
    size_t len = n->from->edges.len;
    if (!list_used(n, n->remap.edges, 0, len) ||
        !sort_used_by(n, len, new_caller, n->to->frames.len) ||
        !sort_used_by(n, len, new_callee, n->to->frames.len))
        return false;
    for (uint32_t i = 0; i < n->order.len; i++) {
        uint32_t id = n->order.items[i];
        n->remap.edges[id] = i;
        if (!PC_PUSH(n->to->edges, (pc_edge){new_caller(n, id), new_callee(n, id)}))
            return false;
    }
    return true;
}

static uint32_t new_node_frame(const numbering *n, uint32_t node) {
    return n->remap.frames[n->from->nodes.items[node].frame];
}

static uint32_t old_parent(const numbering *n, uint32_t node) {
    return n->from->nodes.items[node].parent;
}

/* With nodes listed by parent and then frame, a parent is placed before its children come up, and
 * each child follows the whole subtree of its elder sibling. */
static bool number_nodes(numbering *n) {
    size_t len = n->from->nodes.len;
    if (!list_used(n, n->remap.nodes, PC_ROOT + 1, len))
        return false;
    if (!sort_used_by(n, len, new_node_frame, n->to->frames.len) ||
        !sort_used_by(n, len, old_parent, len))
        return false;
    if (!PC_EXTEND(n->to->nodes, n->order.len + 1))
        return false;
    uint32_t *descendants = PC_NEW_ARRAY(uint32_t, len);
    if (!descendants)
        return false;
    for (size_t i = n->order.len; i-- > 0;)
        descendants[old_parent(n, n->order.items[i])] += descendants[n->order.items[i]] + 1;
    n->remap.nodes[PC_ROOT] = PC_ROOT;
    n->to->nodes.items[PC_ROOT] = (pc_node){PC_NONE, PC_NONE};
    for (uint32_t i = 0, last_parent = PC_NONE, next = 0; i < n->order.len; i++) {
        uint32_t id = n->order.items[i];
        uint32_t parent = n->remap.nodes[old_parent(n, id)];
        if (parent != last_parent)
            next = parent + 1;
        last_parent = parent;
        n->remap.nodes[id] = next;
        n->to->nodes.items[next] = (pc_node){parent, new_node_frame(n, id)};
        next += descendants[id] + 1;
    }
    free(descendants);
    return true;
}

static pc_note new_note(const numbering *n, uint32_t id) {
    pc_note note = n->from->notes.items[id];
    return (pc_note){n->remap.nodes[note.node], n->remap.strings[note.name],
                     n->remap.strings[note.text], note.rule, note.number};
}

static int compare_notes(const void *left, const void *right, void *context) {
    pc_note a = new_note(context, *(const uint32_t *)left);
    pc_note b = new_note(context, *(const uint32_t *)right);
    if (a.node != b.node)
        return PC_ORDER(a.node, b.node);
    if (a.name != b.name)
        return PC_ORDER(a.name, b.name);
    if (a.text != b.text)
        return PC_ORDER(a.text, b.text);
    return a.number != b.number ? PC_ORDER(a.number, b.number) : PC_ORDER(a.rule, b.rule);
}

static uint32_t new_note_node(const numbering *n, uint32_t id) {
    return n->remap.nodes[n->from->notes.items[id].node];
}

static bool number_notes(numbering *n) {
    size_t len = n->from->notes.len;
    if (!list_used(n, n->remap.notes, 0, len) ||
        !sort_used_by(n, len, new_note_node, n->to->nodes.len) ||
        !PC_RESERVE(n->to->notes, n->order.len))
        return false;
    sort_runs(n, new_note_node, compare_notes);
    for (uint32_t i = 0; i < n->order.len; i++) {
        n->remap.notes[n->order.items[i]] = i;
        if (!PC_PUSH(n->to->notes, new_note(n, n->order.items[i])))
            return false;
    }
    return true;
}

/* Where every id has a stat, which is usual, making the cells in order saves sorting them later. */
static bool lay_out(pc_sparse_array *sorted, const pc_sparse_array *stats, size_t ids) {
    if (stats->len != ids)
        return true;
    bool ok = pc_sparse_array_reserve(sorted, ids, ids, sizeof(pc_stat));
    for (uint32_t id = 0; ok && id < ids; id++)
        ok = PC_TOUCH(sorted, pc_stat, id);
    return ok;
}

/* Rows that only their blocks tell apart are rare, so only those blocks are opened. */
static bool sort_rows(pc_profile *profile, pc_error *err) {
    pc_rank *rows = profile->rows.items;
    size_t count = profile->rows.len;
    for (size_t i = 0; i < count; i++)
        pc_rank_sort(&rows[i]);
    size_t in_order = 1; /* as they often are */
    while (in_order < count && rows[in_order - 1].number < rows[in_order].number)
        in_order++;
    if (in_order >= count)
        return true;
    PC_SORT(profile->rows, pc_rank_compare);
    pc_scan scan = {0};
    pc_block_writer writer = {0};
    bool ok = true;
    for (size_t first = 0, end = 1; ok && first < count; first = end++) {
        while (end < count && pc_rank_compare(&rows[first], &rows[end]) == 0)
            end++;
        if (end - first == 1)
            continue;
        for (size_t i = first; ok && i < end; i++) {
            pc_bytes block;
            ok = pc_rank_store_encode(&profile->store, &rows[i], NULL, &scan, &writer, &block, err);
            rows[i].block_hash = ok ? pc_hash_bytes(block, 0) : 0;
        }
        qsort(rows + first, end - first, sizeof *rows, pc_rank_compare);
    }
    pc_block_writer_free(&writer);
    pc_scan_free(&scan);
    return ok;
}

static bool number_dictionary(numbering *n, const pc_profile *profile) {
    if (!pc_remap_init(&n->remap, n->from))
        return false;
    mark_profile(&n->remap, profile);
    /* Each kind of id is ordered by the new ids of the kinds before it. */
    static bool (*const steps[])(numbering *) = {number_strings, number_metrics, number_frames,
                                                 number_edges,   number_nodes,   number_notes};
    for (size_t i = 0; i < PC_COUNT(steps); i++)
        if (!steps[i](n))
            return false;
    return true;
}

/* Fills `sorted` with the profile in canonical ids, but not yet in canonical order. */
static bool copy_renumbered(pc_profile *sorted, const pc_profile *profile, pc_error *err) {
    *sorted = (pc_profile){0};
    numbering n = {.from = &profile->dictionary, .to = &sorted->dictionary};
    bool ok = number_dictionary(&n, profile) &&
              lay_out(&sorted->values.functions, &profile->values.functions, n.to->frames.len) &&
              lay_out(&sorted->values.edges, &profile->values.edges, n.to->edges.len);
    ok = ok ? pc_profile_add_mapped(sorted, profile, &n.remap, err) : pc_fail_nomem(err);
    pc_remap_free(&n.remap);
    free(n.order.items);
    return ok;
}

/* Gives the zeroed `moved` the cells of `column`, under their new ids, which are below `id_limit`.
 */
static bool move_column(pc_sparse_array *moved, pc_sparse_array *column, const uint32_t *map,
                        size_t id_limit) {
    if (!column->len)
        return true;
    pc_sparse_array_drop_index(column);
    *moved = *column;
    *column = (pc_sparse_array){0};
    if (!PC_EXTEND(moved->slot_of, id_limit))
        return false;
    for (uint32_t slot = 0; slot < moved->len; slot++) {
        moved->ids[slot] = map[moved->ids[slot]];
        moved->slot_of.items[moved->ids[slot]] = slot + 1;
    }
    return true;
}

static bool move_values(pc_values *moved, pc_values *values, const numbering *n) {
    const pc_remap *remap = &n->remap;
    moved->traits = values->traits;
    for (size_t metric = 0; metric < values->trees.len; metric++) {
        if (!values->trees.items[metric].len)
            continue;
        size_t to = remap->metrics[metric];
        if (!PC_EXTEND(moved->trees, to + 1) ||
            !move_column(&moved->trees.items[to], &values->trees.items[metric], remap->nodes,
                         n->to->nodes.len))
            return false;
    }
    return move_column(&moved->functions, &values->functions, remap->frames, n->to->frames.len) &&
           move_column(&moved->edges, &values->edges, remap->edges, n->to->edges.len) &&
           move_column(&moved->notes, &values->notes, remap->notes, n->to->notes.len);
}

static bool move_spreads(pc_spreads *moved, pc_spreads *spreads, const numbering *n) {
    moved->pool = spreads->pool;
    spreads->pool = (pc_rankset_pool){0};
    for (size_t metric = 0; metric < spreads->metrics.len; metric++) {
        pc_sparse_array *old = spreads->metrics.items[metric].of;
        if (!old[PC_BY_FUNCTION].len && !old[PC_BY_NODE].len)
            continue;
        size_t to = n->remap.metrics[metric];
        if (!PC_EXTEND(moved->metrics, to + 1))
            return false;
        pc_sparse_array *of = moved->metrics.items[to].of;
        if (!move_column(&of[PC_BY_FUNCTION], &old[PC_BY_FUNCTION], n->remap.frames,
                         n->to->frames.len) ||
            !move_column(&of[PC_BY_NODE], &old[PC_BY_NODE], n->remap.nodes, n->to->nodes.len))
            return false;
    }
    return true;
}

/* As copy_renumbered, but the cells stay where they are, which saves their memory a second time. */
static bool renumber_in_place(pc_profile *profile, pc_error *err) {
    pc_profile sorted = {.ranks = profile->ranks, .magnitude = profile->magnitude};
    profile->ranks = (pc_rankset){0};
    pc_hash_index_free(&profile->dictionary.nodes.index);
    pc_hash_index_free(&profile->dictionary.edges.index);
    pc_hash_index_free(&profile->dictionary.notes.index);
    numbering n = {.from = &profile->dictionary, .to = &sorted.dictionary};
    bool ok = number_dictionary(&n, profile) || pc_fail_nomem(err);
    ok = ok && pc_profile_copy_rows(&sorted, profile, &n.remap, err);
    if (ok && !(move_values(&sorted.values, &profile->values, &n) &&
                move_spreads(&sorted.spreads, &profile->spreads, &n)))
        ok = pc_fail_nomem(err);
    pc_remap_free(&n.remap);
    free(n.order.items);
    pc_profile_free(profile);
    *profile = sorted;
    return ok;
}

static bool sort_content(pc_profile *profile, pc_error *err) {
    /* Some ids may have been in use only by the spreads that are replaced. */
    if (pc_profile_can_recover_spreads(profile) &&
        !(pc_profile_recover_spreads(profile, err) && renumber_in_place(profile, err)))
        return false;
    if (!pc_values_sort(&profile->values) || !pc_spreads_sort(&profile->spreads))
        return pc_fail_nomem(err);
    return sort_rows(profile, err);
}

bool pc_profile_canonical_copy(pc_profile *sorted, const pc_profile *profile, pc_error *err) {
    return copy_renumbered(sorted, profile, err) && sort_content(sorted, err);
}

bool pc_profile_canonicalize(pc_profile *profile, pc_error *err) {
    return renumber_in_place(profile, err) && sort_content(profile, err);
}

bool pc_profile_sorts_by_blocks(const pc_profile *profile) {
    size_t with_data = 0;
    for (size_t i = 0; i < profile->rows.len; i++)
        with_data += pc_rank_has_data(&profile->rows.items[i]);
    return with_data != pc_rankset_size(&profile->ranks) ||
           profile->values.traits & PC_UNATTRIBUTED || pc_profile_can_recover_spreads(profile);
}
