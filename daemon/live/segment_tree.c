#include "daemon/live/segment_tree.h"

#include "job/read/ingest.h"
#include "merge/overflow.h"

enum { FAN_BITS = 4, FAN = 1 << FAN_BITS, LEVELS = 32 / FAN_BITS };

/* A profile without a dictionary of its own. */
typedef struct {
    pc_profile sum;
    bool is_current;
} partial;

typedef PC_VECTOR(partial) partials;

typedef struct {
    pc_cached_dump frozen;
    uint32_t group;
} kept_file;

struct pc_segment_tree {
    pc_merge_options job; /* a borrowed copy */
    pc_ingest ingest;     /* its profile has the dictionary, and is where sums are made */
    pc_path_rewriter renamer;
    pc_builder dump;
    pc_ids identity; /* 0, 1, 2, ...: the remap of every table */
    PC_VECTOR(kept_file) files;
    PC_VECTOR(pc_buffer) groups; /* packed sources */
    partials levels[LEVELS];     /* the first sums FAN groups each, the next FAN of those, ... */
    partials subtotals;
    bool changed;
};

static bool recall(void *context, const pc_input_file *source, pc_builder *dump,
                   pc_profile *decoded, pc_error *err) {
    return pc_cached_dump_restore(&((pc_segment_tree *)context)->files.items[source->index].frozen,
                                  dump, decoded, err);
}

pc_segment_tree *pc_segment_tree_create(const pc_merge_options *options, pc_error *err) {
    pc_segment_tree *sums = calloc(1, sizeof *sums);
    if (sums)
        sums->job = *options;
    if (!(sums ? pc_ingest_init(&sums->ingest, &sums->job, err) : pc_fail_nomem(err))) {
        pc_segment_tree_destroy(sums);
        return NULL;
    }
    sums->ingest.recall = recall;
    sums->ingest.recall_context = sums;
    sums->renamer.rules = &options->renames;
    sums->dump =
        (pc_builder){.dictionary = &sums->ingest.profile.dictionary, .renamer = &sums->renamer};
    return sums;
}

static void free_partials(partials *list) {
    for (size_t i = 0; i < list->len; i++)
        pc_profile_free(&list->items[i].sum);
    free(list->items);
}

void pc_segment_tree_destroy(pc_segment_tree *sums) {
    if (!sums)
        return;
    for (size_t i = 0; i < sums->files.len; i++)
        pc_cached_dump_free(&sums->files.items[i].frozen);
    for (size_t i = 0; i < sums->groups.len; i++)
        pc_buffer_free(&sums->groups.items[i]);
    for (size_t level = 0; level < LEVELS; level++)
        free_partials(&sums->levels[level]);
    free_partials(&sums->subtotals);
    free(sums->files.items);
    free(sums->groups.items);
    free(sums->identity.items);
    pc_builder_free(&sums->dump);
    pc_path_rewriter_free(&sums->renamer);
    pc_ingest_free(&sums->ingest);
    free(sums);
}

bool pc_segment_tree_read(pc_segment_tree *sums, pc_stream *in, const pc_format *format,
                          pc_cached_dump *frozen, pc_error *err) {
    pc_profile decoded = {0};
    pc_builder_clear(&sums->dump);
    bool ok = (format || (format = pc_format_detect(in, err))) &&
              pc_format_read(format, in, &sums->job.read, &sums->dump, &decoded, err) &&
              (format->read ? pc_cached_dump_of_builder(frozen, &sums->dump, err)
                            : pc_cached_dump_of_profile(frozen, &decoded, err));
    frozen->origin = sums->dump.origin;
    if (ok)
        *err = sums->dump.remark;
    pc_profile_free(&decoded);
    return ok;
}

static void outdate(pc_segment_tree *sums, uint32_t group) {
    sums->changed = true;
    for (size_t level = 0; level < LEVELS; level++) {
        group >>= FAN_BITS;
        if (group < sums->levels[level].len)
            sums->levels[level].items[group].is_current = false;
    }
}

pc_cached_dump_state pc_segment_tree_file_state(const pc_segment_tree *sums, uint32_t file) {
    return file < sums->files.len ? sums->files.items[file].frozen.state : PC_CACHED_ABSENT;
}

bool pc_segment_tree_swap_file(pc_segment_tree *sums, uint32_t file, pc_cached_dump *frozen,
                               pc_error *err) {
    bool ok = PC_EXTEND(sums->files, (size_t)file + 1) || pc_fail_nomem(err);
    if (ok && !pc_cached_dump_equal(&sums->files.items[file].frozen, frozen)) {
        pc_cached_dump old = sums->files.items[file].frozen;
        sums->files.items[file].frozen = *frozen;
        *frozen = old;
        outdate(sums, sums->files.items[file].group);
    }
    return ok;
}

bool pc_segment_tree_set_file(pc_segment_tree *sums, uint32_t file, pc_cached_dump *frozen,
                              pc_error *err) {
    bool ok = pc_segment_tree_swap_file(sums, file, frozen, err);
    pc_cached_dump_free(frozen);
    return ok;
}

bool pc_segment_tree_set_group(pc_segment_tree *sums, uint32_t group, const pc_input_file *sources,
                               size_t count, pc_error *err) {
    pc_buffer packed = {0};
    bool ok = PC_EXTEND(sums->groups, (size_t)group + 1);
    pc_pack_array(&packed, count);
    for (size_t i = 0; ok && i < count; i++) {
        pc_input_file source = sources[i];
        source.directory = source.group = source.owner = 0; /* these change with other files */
        pc_input_file_pack(&source, &packed);
        ok = PC_EXTEND(sums->files, (size_t)source.index + 1);
        if (ok)
            sums->files.items[source.index].group = group;
    }
    ok = ok && !packed.failure;
    pc_buffer *kept = ok ? &sums->groups.items[group] : NULL;
    if (kept && !pc_bytes_equal(pc_buffer_bytes(kept), pc_buffer_bytes(&packed))) {
        pc_buffer old = *kept;
        *kept = packed;
        packed = old;
        outdate(sums, group);
    }
    pc_buffer_free(&packed);
    return ok || pc_fail_nomem(err);
}

/* Moves what has been summed into `part`, and leaves only the dictionary. */
static bool take_sum(pc_segment_tree *sums, partial *part, bool is_whole) {
    pc_profile *work = &sums->ingest.profile;
    pc_profile_free(&part->sum);
    part->sum = *work;
    *work = (pc_profile){.dictionary = work->dictionary};
    part->sum.dictionary = (pc_dictionary){0};
    pc_values_drop_indexes(&part->sum.values);
    if (!is_whole)
        pc_profile_free(&part->sum);
    return part->is_current = is_whole;
}

bool pc_segment_tree_set_subtotal(pc_segment_tree *sums, uint32_t subtotal,
                                  const pc_profile *profile, pc_error *err) {
    if (!PC_EXTEND(sums->subtotals, (size_t)subtotal + 1))
        return pc_fail_nomem(err);
    sums->changed = true;
    return take_sum(sums, &sums->subtotals.items[subtotal],
                    pc_profile_merge(&sums->ingest.profile, profile, NULL, err));
}

static bool add_partial(pc_segment_tree *sums, const partial *part, pc_error *err) {
    const pc_dictionary *dictionary = &sums->ingest.profile.dictionary;
    size_t lens[] = {dictionary->strings.len, dictionary->frames.len, dictionary->metrics.len,
                     dictionary->edges.len,   dictionary->nodes.len,  dictionary->notes.len};
    for (size_t i = 0; i < PC_COUNT(lens); i++)
        while (sums->identity.len < lens[i])
            if (!PC_PUSH(sums->identity, (uint32_t)sums->identity.len))
                return pc_fail_nomem(err);
    uint32_t *same = sums->identity.items;
    pc_remap remap = {same, same, same, same, same, same};
    return pc_profile_has_room(&sums->ingest.profile, part->sum.magnitude, err) &&
           (pc_profile_add_mapped(&sums->ingest.profile, &part->sum, &remap) || pc_fail_nomem(err));
}

static bool add_group(pc_segment_tree *sums, const pc_buffer *packed, pc_error *err) {
    pc_unpacker in = {.rest = pc_buffer_bytes(packed)};
    pc_input_files sources = {0};
    pc_arena arena = {0};
    if (packed->len)
        pc_input_files_unpack(&sources, &arena, &in);
    for (size_t i = 0; i < sources.len; i++)
        if (pc_segment_tree_file_state(sums, sources.items[i].index) == PC_CACHED_ABSENT)
            sources.items[i].path = NULL;
    pc_input_files_sweep(&sources);
    bool ok = pc_unpack_finish(&in, err) &&
              (!sources.len || pc_ingest_group(&sums->ingest, sources.items, sources.len, err));
    pc_file_statuses_free(&sums->ingest.statuses);
    pc_arena_free(&arena);
    free(sources.items);
    return ok;
}

/* Brings up to date a level that has `below` groups or partial sums under it. */
static bool update_level(pc_segment_tree *sums, size_t level, size_t below, pc_error *err) {
    partials *parts = &sums->levels[level];
    if (!PC_EXTEND(*parts, (below + FAN - 1) / FAN))
        return pc_fail_nomem(err);
    bool ok = true;
    for (size_t i = 0; ok && i < parts->len; i++) {
        if (parts->items[i].is_current)
            continue;
        for (size_t at = i * FAN; ok && at < PC_MIN((i + 1) * FAN, below); at++)
            ok = level ? add_partial(sums, &sums->levels[level - 1].items[at], err)
                       : add_group(sums, &sums->groups.items[at], err);
        take_sum(sums, &parts->items[i], ok);
    }
    return ok;
}

bool pc_segment_tree_changed(const pc_segment_tree *sums) {
    return sums->changed;
}

bool pc_segment_tree_sum(pc_segment_tree *sums, pc_profile *sorted, pc_error *err) {
    *sorted = (pc_profile){0};
    size_t top = 0;
    bool ok = update_level(sums, 0, sums->groups.len, err);
    for (; ok && sums->levels[top].len > FAN; top++)
        ok = update_level(sums, top + 1, sums->levels[top].len, err);
    for (size_t i = 0; ok && i < sums->levels[top].len; i++)
        ok = add_partial(sums, &sums->levels[top].items[i], err);
    for (size_t i = 0; ok && i < sums->subtotals.len; i++)
        ok = add_partial(sums, &sums->subtotals.items[i], err);
    ok = ok && pc_profile_canonical_copy(sorted, &sums->ingest.profile, err);
    take_sum(sums, &(partial){0}, false);
    sums->changed = !ok;
    return ok;
}

bool pc_segment_tree_detail(pc_segment_tree *sums, unsigned keep, const pc_profile *more,
                            pc_profile *sorted, pc_error *err) {
    unsigned usual = sums->job.keep;
    *sorted = (pc_profile){0};
    sums->job.keep |= keep;
    bool ok = !more || pc_profile_merge(&sums->ingest.profile, more, NULL, err);
    for (size_t group = 0; ok && group < sums->groups.len; group++)
        ok = add_group(sums, &sums->groups.items[group], err);
    ok = ok && pc_profile_canonical_copy(sorted, &sums->ingest.profile, err);
    take_sum(sums, &(partial){0}, false);
    sums->job.keep = usual;
    return ok;
}
