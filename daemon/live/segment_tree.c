#include "daemon/live/segment_tree.h"

#include "daemon/live/rewrite_history.h"
#include "job/read/ingest.h"
#include "merge/overflow.h"
#include "proto/common/merged_marker.h"

enum { FAN_BITS = 4, FAN = 1 << FAN_BITS, LEVELS = 32 / FAN_BITS };

/* A profile without a dictionary of its own. */
typedef struct {
    pc_profile sum;
    bool is_current;
} partial;

typedef PC_VECTOR(partial) partials;

typedef struct {
    pc_cached_dump cached;
    pc_rewrite_history history;
    uint32_t group;
} tree_file;

struct pc_segment_tree {
    pc_merge_options merge_options; /* a borrowed copy */
    pc_ingest ingest;               /* its profile has the dictionary, and is where sums are made */
    pc_path_rewriter rewriter;
    pc_builder dump;
    pc_row_hashes hashes;
    pc_ids identity; /* 0, 1, 2, ...: the remap of every table */
    PC_VECTOR(tree_file) files;
    PC_VECTOR(pc_buffer) groups; /* packed sources */
    partials levels[LEVELS];     /* the first sums FAN groups each, the next FAN of those, ... */
    partials subtotals;
    bool changed;
};

static bool provide(void *context, const pc_input_file *source, pc_builder *dump,
                    pc_profile *decoded, pc_error *err) {
    const pc_segment_tree *tree = context;
    const tree_file *file = &tree->files.items[source->index];
    if (!pc_cached_dump_restore(&file->cached, dump, decoded, err))
        return false;
    return !(tree->merge_options.keep & PC_KEEP_REWRITE_TIMES) ||
           pc_rewrite_history_apply(&file->history, dump, err);
}

pc_segment_tree *pc_segment_tree_create(const pc_merge_options *options, pc_error *err) {
    pc_segment_tree *tree = calloc(1, sizeof *tree);
    if (!tree) {
        pc_error_set_nomem(err);
        return NULL;
    }
    tree->merge_options = *options;
    if (!pc_ingest_init(&tree->ingest, &tree->merge_options, err)) {
        pc_segment_tree_destroy(tree);
        return NULL;
    }
    tree->ingest.provide = provide;
    tree->ingest.provider_context = tree;
    tree->rewriter.rules = &options->renames;
    tree->dump =
        (pc_builder){.dictionary = &tree->ingest.profile.dictionary, .rewriter = &tree->rewriter};
    return tree;
}

static void free_partials(partials *list) {
    for (size_t i = 0; i < list->len; i++)
        pc_profile_free(&list->items[i].sum);
    free(list->items);
}

void pc_segment_tree_destroy(pc_segment_tree *tree) {
    if (!tree)
        return;
    for (size_t i = 0; i < tree->files.len; i++) {
        pc_cached_dump_free(&tree->files.items[i].cached);
        free(tree->files.items[i].history.items);
    }
    for (size_t i = 0; i < tree->groups.len; i++)
        pc_buffer_free(&tree->groups.items[i]);
    for (size_t level = 0; level < LEVELS; level++)
        free_partials(&tree->levels[level]);
    free_partials(&tree->subtotals);
    free(tree->files.items);
    free(tree->groups.items);
    free(tree->identity.items);
    pc_builder_free(&tree->dump);
    pc_row_hashes_free(&tree->hashes);
    pc_path_rewriter_free(&tree->rewriter);
    pc_ingest_free(&tree->ingest);
    free(tree);
}

bool pc_segment_tree_read(pc_segment_tree *tree, pc_stream *in, const pc_format *format,
                          pc_cached_dump *cached, pc_error *err) {
    if (!format)
        format = pc_format_detect(in, err);
    if (!format)
        return false;
    pc_profile decoded = {0};
    pc_builder_clear(&tree->dump);
    bool ok = pc_format_read(format, in, &tree->merge_options.read, &tree->dump, &decoded, err);
    if (ok && !pc_profile_is_set(&decoded))
        ok = pc_cached_dump_of_builder(cached, &tree->dump, err);
    else if (ok)
        ok = pc_cached_dump_of_profile(cached, &decoded, err);
    cached->origin = tree->dump.origin;
    if (ok)
        *err = tree->dump.remark;
    pc_profile_free(&decoded);
    return ok;
}

static void invalidate(pc_segment_tree *tree, uint32_t group) {
    tree->changed = true;
    for (size_t level = 0; level < LEVELS; level++) {
        group >>= FAN_BITS;
        if (group < tree->levels[level].len)
            tree->levels[level].items[group].is_current = false;
    }
}

const pc_cached_dump *pc_segment_tree_file(const pc_segment_tree *tree, uint32_t file) {
    return file < tree->files.len ? &tree->files.items[file].cached : NULL;
}

bool pc_segment_tree_describe(pc_segment_tree *tree, uint32_t file, pc_buffer *marker,
                              pc_fingerprint *fingerprint, pc_error *err) {
    const pc_cached_dump *cached = &tree->files.items[file].cached;
    pc_builder *dump = &tree->dump;
    pc_profile decoded = {0};
    pc_row_hashes own = {0};
    pc_builder_clear(dump);
    bool ok = pc_cached_dump_restore(cached, dump, &decoded, err);
    const pc_profile view = {*dump->dictionary, dump->values, .ranks = dump->merged_from};
    const pc_profile *content = cached->is_profile ? &decoded : &view;
    if (ok && cached->is_merged)
        pc_merged_marker_add(marker, content, false);
    if (ok && !pc_fingerprint_take(fingerprint, cached->is_profile ? &own : &tree->hashes,
                                   &content->dictionary, &content->values))
        ok = pc_fail_nomem(err);
    pc_row_hashes_free(&own);
    pc_profile_free(&decoded);
    return ok && pc_buffer_finish(marker, err);
}

pc_cached_dump_state pc_segment_tree_file_state(const pc_segment_tree *tree, uint32_t file) {
    return file < tree->files.len ? tree->files.items[file].cached.state : PC_CACHED_ABSENT;
}

bool pc_segment_tree_swap_file(pc_segment_tree *tree, uint32_t file, pc_cached_dump *cached,
                               pc_error *err) {
    if (!PC_EXTEND(tree->files, (size_t)file + 1))
        return pc_fail_nomem(err);
    tree_file *kept = &tree->files.items[file];
    if (!pc_cached_dump_equal(&kept->cached, cached)) {
        pc_cached_dump old = kept->cached;
        kept->cached = *cached;
        *cached = old;
        invalidate(tree, kept->group);
    }
    return true;
}

bool pc_segment_tree_set_file(pc_segment_tree *tree, uint32_t file, pc_cached_dump *cached,
                              pc_error *err) {
    bool ok = pc_segment_tree_swap_file(tree, file, cached, err);
    pc_cached_dump_free(cached);
    return ok;
}

static bool note_rewrite(pc_segment_tree *tree, uint32_t file, const pc_cached_dump *cached,
                         int64_t time, pc_error *err) {
    if (!PC_EXTEND(tree->files, (size_t)file + 1))
        return pc_fail_nomem(err);
    tree_file *kept = &tree->files.items[file];
    return pc_cached_dump_equal(&kept->cached, cached) ||
           pc_rewrite_history_add(&kept->history, &kept->cached, cached, time, err);
}

bool pc_segment_tree_rewrite_file(pc_segment_tree *tree, uint32_t file, pc_cached_dump *cached,
                                  int64_t time, pc_error *err) {
    bool is_noted = note_rewrite(tree, file, cached, time, err);
    return pc_segment_tree_set_file(tree, file, cached, err) && is_noted;
}

bool pc_segment_tree_has_rewrites(const pc_segment_tree *tree, uint32_t file) {
    return file < tree->files.len && tree->files.items[file].history.len > 1;
}

static bool pack_group(pc_segment_tree *tree, uint32_t group, const pc_input_file *sources,
                       size_t count, pc_buffer *packed) {
    pc_pack_array(packed, count);
    for (size_t i = 0; i < count; i++) {
        pc_input_file source = sources[i];
        source.group = source.owner = 0; /* these change with other files */
        pc_input_file_pack(&source, packed);
        if (!PC_EXTEND(tree->files, (size_t)source.index + 1))
            return false;
        tree->files.items[source.index].group = group;
    }
    return !packed->failure;
}

bool pc_segment_tree_set_group(pc_segment_tree *tree, uint32_t group, const pc_input_file *sources,
                               size_t count, pc_error *err) {
    if (!PC_EXTEND(tree->groups, (size_t)group + 1))
        return pc_fail_nomem(err);
    pc_buffer *kept = &tree->groups.items[group];
    pc_buffer packed = {0};
    bool ok = pack_group(tree, group, sources, count, &packed);
    if (ok && !pc_bytes_equal(pc_buffer_bytes(kept), pc_buffer_bytes(&packed))) {
        pc_buffer_swap(kept, &packed);
        invalidate(tree, group);
    }
    pc_buffer_free(&packed);
    return ok || pc_fail_nomem(err);
}

/* Moves what has been summed into `part`, and leaves only the dictionary. */
static bool take_sum(pc_segment_tree *tree, partial *part, bool is_whole) {
    pc_profile *work = &tree->ingest.profile;
    pc_profile_free(&part->sum);
    part->sum = *work;
    *work = (pc_profile){.dictionary = work->dictionary};
    part->sum.dictionary = (pc_dictionary){0};
    pc_values_drop_indexes(&part->sum.values);
    if (!is_whole)
        pc_profile_free(&part->sum);
    part->is_current = is_whole;
    return is_whole;
}

bool pc_segment_tree_set_subtotal(pc_segment_tree *tree, uint32_t subtotal,
                                  const pc_profile *profile, pc_error *err) {
    if (!PC_EXTEND(tree->subtotals, (size_t)subtotal + 1))
        return pc_fail_nomem(err);
    tree->changed = true;
    bool ok = !profile || pc_profile_merge(&tree->ingest.profile, profile, NULL, err);
    return take_sum(tree, &tree->subtotals.items[subtotal], ok);
}

static bool add_partial(pc_segment_tree *tree, const partial *part, pc_error *err) {
    const pc_dictionary *dictionary = &tree->ingest.profile.dictionary;
    size_t lens[] = {dictionary->strings.len, dictionary->frames.len, dictionary->metrics.len,
                     dictionary->edges.len,   dictionary->nodes.len,  dictionary->notes.len};
    for (size_t i = 0; i < PC_COUNT(lens); i++)
        while (tree->identity.len < lens[i])
            if (!PC_PUSH(tree->identity, (uint32_t)tree->identity.len))
                return pc_fail_nomem(err);
    uint32_t *same = tree->identity.items;
    pc_remap remap = {same, same, same, same, same, same, .is_identity = true};
    if (!pc_profile_has_room(&tree->ingest.profile, part->sum.magnitude, err))
        return false;
    return pc_profile_add_mapped(&tree->ingest.profile, &part->sum, &remap) || pc_fail_nomem(err);
}

static bool add_group(pc_segment_tree *tree, const pc_buffer *packed, pc_error *err) {
    pc_unpacker in = {.rest = pc_buffer_bytes(packed)};
    pc_input_files sources = {0};
    pc_arena arena = {0};
    if (packed->len)
        pc_input_files_unpack(&sources, &arena, &in);
    size_t present = 0;
    for (size_t i = 0; i < sources.len; i++)
        if (pc_segment_tree_file_state(tree, sources.items[i].index) != PC_CACHED_ABSENT)
            sources.items[present++] = sources.items[i];
    sources.len = present;
    bool ok = pc_unpack_finish(&in, err);
    if (ok && sources.len)
        ok = pc_ingest_group(&tree->ingest, sources.items, sources.len, err);
    pc_file_statuses_free(&tree->ingest.statuses);
    pc_arena_free(&arena);
    free(sources.items);
    return ok;
}

/* Brings up to date a level that has `below` groups or partial sums under it. */
static bool update_level(pc_segment_tree *tree, size_t level, size_t below, pc_error *err) {
    partials *parts = &tree->levels[level];
    if (!PC_EXTEND(*parts, (below + FAN - 1) / FAN))
        return pc_fail_nomem(err);
    bool ok = true;
    for (size_t i = 0; ok && i < parts->len; i++) {
        if (parts->items[i].is_current)
            continue;
        for (size_t at = i * FAN; ok && at < PC_MIN((i + 1) * FAN, below); at++)
            ok = level ? add_partial(tree, &tree->levels[level - 1].items[at], err)
                       : add_group(tree, &tree->groups.items[at], err);
        take_sum(tree, &parts->items[i], ok);
    }
    return ok;
}

bool pc_segment_tree_changed(const pc_segment_tree *tree) {
    return tree->changed;
}

static bool add_partials(pc_segment_tree *tree, const partials *parts, pc_error *err) {
    for (size_t i = 0; i < parts->len; i++)
        if (!add_partial(tree, &parts->items[i], err))
            return false;
    return true;
}

static bool add_everything(pc_segment_tree *tree, pc_error *err) {
    if (!update_level(tree, 0, tree->groups.len, err))
        return false;
    size_t top = 0;
    for (; tree->levels[top].len > FAN; top++)
        if (!update_level(tree, top + 1, tree->levels[top].len, err))
            return false;
    return add_partials(tree, &tree->levels[top], err) && add_partials(tree, &tree->subtotals, err);
}

bool pc_segment_tree_sum(pc_segment_tree *tree, pc_profile *sorted, pc_error *err) {
    *sorted = (pc_profile){0};
    bool ok =
        add_everything(tree, err) && pc_profile_canonical_copy(sorted, &tree->ingest.profile, err);
    take_sum(tree, &(partial){0}, false);
    tree->changed = !ok;
    return ok;
}

bool pc_segment_tree_detail(pc_segment_tree *tree, unsigned keep, const pc_profile *more,
                            const _Atomic bool *is_cancelled, pc_profile *sorted, pc_error *err) {
    unsigned usual = tree->merge_options.keep;
    *sorted = (pc_profile){0};
    tree->merge_options.keep |= keep;
    bool ok = !more || pc_profile_merge(&tree->ingest.profile, more, NULL, err);
    for (size_t group = 0; ok && group < tree->groups.len; group++)
        ok = is_cancelled && *is_cancelled ? pc_fail(err, PC_ERR_TIMEOUT, "cancelled")
                                           : add_group(tree, &tree->groups.items[group], err);
    ok = ok && pc_profile_canonical_copy(sorted, &tree->ingest.profile, err);
    take_sum(tree, &(partial){0}, false);
    tree->merge_options.keep = usual;
    return ok;
}
