#include "daemon/live/partial_sums.h"

#include "daemon/live/rewrite_history.h"
#include "job/read/ingest.h"
#include "merge/overflow.h"
#include "proto/common/merged_marker.h"

/* A partial sum is as large as the whole one, so their number is bounded, and not their size in
 * groups. */
enum { PARTIALS_MAX = 16, FEWEST_GROUPS = 16 };

/* A profile without a dictionary of its own. */
typedef struct {
    pc_profile sum;
    bool is_current;
} partial;

typedef PC_VECTOR(partial) partials;

typedef struct {
    pc_cached_dump cached;
    int64_t written;            /* when that version was, in Unix nanoseconds; or 0 */
    pc_rewrite_history history; /* empty until there is a second version, since most have none */
    uint32_t group;
} kept_file;

struct pc_partial_sums {
    pc_merge_options merge_options; /* a borrowed copy */
    pc_ingest ingest;               /* its profile has the dictionary, and is where sums are made */
    pc_path_rewriter rewriter;
    pc_builder dump;
    pc_row_hashes hashes;
    pc_ids identity; /* 0, 1, 2, ...: the remap of every table */
    PC_VECTOR(kept_file) files;
    PC_VECTOR(pc_bytes) groups; /* packed sources, each at its exact size */
    partials parts;
    size_t groups_per_part;
    partials subtotals;
    bool changed;
};

static bool begin_history(const kept_file *file, pc_rewrite_history *history, pc_error *err) {
    return !file->written ||
           pc_rewrite_history_add(history, &file->cached, &file->cached, file->written, err);
}

static bool provide(void *context, const pc_input_file *source, pc_builder *dump,
                    pc_profile *decoded, pc_error *err) {
    const pc_partial_sums *sums = context;
    const kept_file *file = &sums->files.items[source->index];
    if (!pc_cached_dump_restore(&file->cached, dump, decoded, err))
        return false;
    if (!(sums->merge_options.keep & PC_KEEP_REWRITE_TIMES))
        return true;
    if (file->history.len)
        return pc_rewrite_history_apply(&file->history, dump, err);
    pc_rewrite_history first = {0};
    bool ok = begin_history(file, &first, err) && pc_rewrite_history_apply(&first, dump, err);
    free(first.items);
    return ok;
}

pc_partial_sums *pc_partial_sums_create(const pc_merge_options *options, pc_error *err) {
    pc_partial_sums *sums = calloc(1, sizeof *sums);
    if (!sums) {
        pc_error_set_nomem(err);
        return NULL;
    }
    sums->merge_options = *options;
    sums->groups_per_part = FEWEST_GROUPS;
    if (!pc_ingest_init(&sums->ingest, &sums->merge_options, err)) {
        pc_partial_sums_destroy(sums);
        return NULL;
    }
    sums->ingest.provide = provide;
    sums->ingest.provider_context = sums;
    sums->rewriter.rules = &options->renames;
    sums->dump =
        (pc_builder){.dictionary = &sums->ingest.profile.dictionary, .rewriter = &sums->rewriter};
    return sums;
}

static void free_partials(partials *list) {
    for (size_t i = 0; i < list->len; i++)
        pc_profile_free(&list->items[i].sum);
    free(list->items);
    *list = (partials){0};
}

void pc_partial_sums_destroy(pc_partial_sums *sums) {
    if (!sums)
        return;
    for (size_t i = 0; i < sums->files.len; i++) {
        pc_cached_dump_free(&sums->files.items[i].cached);
        free(sums->files.items[i].history.items);
    }
    for (size_t i = 0; i < sums->groups.len; i++)
        free((void *)sums->groups.items[i].data);
    free_partials(&sums->parts);
    free_partials(&sums->subtotals);
    free(sums->files.items);
    free(sums->groups.items);
    free(sums->identity.items);
    pc_builder_free(&sums->dump);
    pc_row_hashes_free(&sums->hashes);
    pc_path_rewriter_free(&sums->rewriter);
    pc_ingest_free(&sums->ingest);
    free(sums);
}

bool pc_partial_sums_read(pc_partial_sums *sums, pc_stream *in, const pc_format *format,
                          pc_cached_dump *cached, pc_error *err) {
    if (!format)
        format = pc_format_detect(in, err);
    if (!format)
        return false;
    pc_profile decoded = {0};
    pc_builder_clear(&sums->dump);
    bool ok = pc_format_read(format, in, &sums->merge_options.read, &sums->dump, &decoded, err);
    if (ok && !pc_profile_is_set(&decoded))
        ok = pc_cached_dump_of_builder(cached, &sums->dump, err);
    else if (ok)
        ok = pc_cached_dump_of_profile(cached, &decoded, err);
    cached->origin = sums->dump.origin;
    if (ok)
        *err = sums->dump.remark;
    pc_profile_free(&decoded);
    return ok;
}

static void invalidate(pc_partial_sums *sums, uint32_t group) {
    sums->changed = true;
    if (group / sums->groups_per_part < sums->parts.len)
        sums->parts.items[group / sums->groups_per_part].is_current = false;
}

const pc_cached_dump *pc_partial_sums_file(const pc_partial_sums *sums, uint32_t file) {
    return file < sums->files.len ? &sums->files.items[file].cached : NULL;
}

bool pc_partial_sums_describe(pc_partial_sums *sums, uint32_t file, pc_buffer *marker,
                              pc_fingerprint *fingerprint, pc_error *err) {
    const pc_cached_dump *cached = &sums->files.items[file].cached;
    pc_builder *dump = &sums->dump;
    pc_profile decoded = {0};
    pc_row_hashes own = {0};
    pc_builder_clear(dump);
    bool ok = pc_cached_dump_restore(cached, dump, &decoded, err);
    const pc_profile view = {*dump->dictionary, dump->values, .ranks = dump->merged_from};
    const pc_profile *content = cached->is_profile ? &decoded : &view;
    if (ok && cached->is_merged)
        pc_merged_marker_add(marker, content, false);
    if (ok && !pc_fingerprint_take(fingerprint, cached->is_profile ? &own : &sums->hashes,
                                   &content->dictionary, &content->values))
        ok = pc_fail_nomem(err);
    pc_row_hashes_free(&own);
    pc_profile_free(&decoded);
    return ok && pc_buffer_finish(marker, err);
}

pc_cached_dump_state pc_partial_sums_file_state(const pc_partial_sums *sums, uint32_t file) {
    return file < sums->files.len ? sums->files.items[file].cached.state : PC_CACHED_ABSENT;
}

bool pc_partial_sums_swap_file(pc_partial_sums *sums, uint32_t file, pc_cached_dump *cached,
                               pc_error *err) {
    if (!PC_EXTEND(sums->files, (size_t)file + 1))
        return pc_fail_nomem(err);
    kept_file *kept = &sums->files.items[file];
    if (!pc_cached_dump_equal(&kept->cached, cached)) {
        pc_cached_dump old = kept->cached;
        kept->cached = *cached;
        *cached = old;
        invalidate(sums, kept->group);
    }
    return true;
}

bool pc_partial_sums_set_file(pc_partial_sums *sums, uint32_t file, pc_cached_dump *cached,
                              pc_error *err) {
    bool ok = pc_partial_sums_swap_file(sums, file, cached, err);
    pc_cached_dump_free(cached);
    return ok;
}

static bool note_rewrite(pc_partial_sums *sums, uint32_t file, const pc_cached_dump *cached,
                         int64_t time, pc_error *err) {
    if (!PC_EXTEND(sums->files, (size_t)file + 1))
        return pc_fail_nomem(err);
    kept_file *kept = &sums->files.items[file];
    if (pc_cached_dump_equal(&kept->cached, cached))
        return true;
    bool ok = kept->history.len || begin_history(kept, &kept->history, err);
    kept->written = time;
    if (!ok || !kept->history.len)
        return ok;
    return pc_rewrite_history_add(&kept->history, &kept->cached, cached, time, err);
}

bool pc_partial_sums_rewrite_file(pc_partial_sums *sums, uint32_t file, pc_cached_dump *cached,
                                  int64_t time, pc_error *err) {
    bool is_noted = note_rewrite(sums, file, cached, time, err);
    return pc_partial_sums_set_file(sums, file, cached, err) && is_noted;
}

bool pc_partial_sums_has_rewrites(const pc_partial_sums *sums, uint32_t file) {
    return file < sums->files.len && sums->files.items[file].history.len > 1;
}

static bool pack_group(pc_partial_sums *sums, uint32_t group, const pc_input_file *sources,
                       size_t count, pc_buffer *packed) {
    pc_pack_array(packed, count);
    for (size_t i = 0; i < count; i++) {
        pc_input_file source = sources[i];
        source.group = source.owner = 0; /* these change with other files */
        pc_input_file_pack(&source, packed);
        if (!PC_EXTEND(sums->files, (size_t)source.index + 1))
            return false;
        sums->files.items[source.index].group = group;
    }
    return !packed->failure;
}

bool pc_partial_sums_set_group(pc_partial_sums *sums, uint32_t group, const pc_input_file *sources,
                               size_t count, pc_error *err) {
    if (!PC_EXTEND(sums->groups, (size_t)group + 1))
        return pc_fail_nomem(err);
    pc_bytes *kept = &sums->groups.items[group];
    pc_buffer packed = {0};
    bool ok = pack_group(sums, group, sources, count, &packed);
    if (ok && !pc_bytes_equal(*kept, pc_buffer_bytes(&packed))) {
        uint8_t *copy = realloc((void *)kept->data, packed.len);
        ok = copy;
        if (ok) {
            *kept = (pc_bytes){memcpy(copy, packed.data, packed.len), packed.len};
            invalidate(sums, group);
        }
    }
    pc_buffer_free(&packed);
    return ok || pc_fail_nomem(err);
}

/* Moves what has been summed into `part`, and leaves only the dictionary. */
static bool take_sum(pc_partial_sums *sums, partial *part, bool is_whole) {
    pc_profile *work = &sums->ingest.profile;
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

static void discard_work(pc_partial_sums *sums) {
    take_sum(sums, &(partial){0}, false);
}

bool pc_partial_sums_set_subtotal(pc_partial_sums *sums, uint32_t subtotal,
                                  const pc_profile *profile, pc_error *err) {
    if (!PC_EXTEND(sums->subtotals, (size_t)subtotal + 1))
        return pc_fail_nomem(err);
    sums->changed = true;
    bool ok = !profile || pc_profile_merge(&sums->ingest.profile, profile, NULL, err);
    return take_sum(sums, &sums->subtotals.items[subtotal], ok);
}

static bool add_partial(pc_partial_sums *sums, const partial *part, pc_error *err) {
    const pc_dictionary *dictionary = &sums->ingest.profile.dictionary;
    size_t lens[] = {dictionary->strings.len, dictionary->frames.len, dictionary->metrics.len,
                     dictionary->edges.len,   dictionary->nodes.len,  dictionary->notes.len};
    for (size_t i = 0; i < PC_COUNT(lens); i++)
        while (sums->identity.len < lens[i])
            if (!PC_PUSH(sums->identity, (uint32_t)sums->identity.len))
                return pc_fail_nomem(err);
    uint32_t *same = sums->identity.items;
    pc_remap remap = {same, same, same, same, same, same, .is_identity = true};
    if (!pc_profile_has_room(&sums->ingest.profile, part->sum.magnitude, err))
        return false;
    return pc_profile_add_mapped(&sums->ingest.profile, &part->sum, &remap, err);
}

static bool add_group(pc_partial_sums *sums, const pc_bytes *packed, pc_error *err) {
    pc_unpacker in = {.rest = *packed};
    pc_input_files sources = {0};
    pc_arena arena = {0};
    if (packed->len)
        pc_input_files_unpack(&sources, &arena, &in);
    size_t present = 0;
    for (size_t i = 0; i < sources.len; i++)
        if (pc_partial_sums_file_state(sums, sources.items[i].index) != PC_CACHED_ABSENT)
            sources.items[present++] = sources.items[i];
    sources.len = present;
    bool ok = pc_unpack_finish(&in, err);
    if (ok && sources.len)
        ok = pc_ingest_group(&sums->ingest, sources.items, sources.len, err);
    pc_file_statuses_free(&sums->ingest.statuses);
    pc_arena_free(&arena);
    free(sources.items);
    return ok;
}

static bool update_parts(pc_partial_sums *sums, pc_error *err) {
    size_t count = sums->groups.len;
    for (; count > PARTIALS_MAX * sums->groups_per_part; sums->groups_per_part *= 2)
        free_partials(&sums->parts);
    if (!PC_EXTEND(sums->parts, (count + sums->groups_per_part - 1) / sums->groups_per_part))
        return pc_fail_nomem(err);
    bool ok = true;
    for (size_t i = 0; ok && i < sums->parts.len; i++) {
        if (sums->parts.items[i].is_current)
            continue;
        for (size_t at = i * sums->groups_per_part;
             ok && at < PC_MIN((i + 1) * sums->groups_per_part, count); at++)
            ok = add_group(sums, &sums->groups.items[at], err);
        take_sum(sums, &sums->parts.items[i], ok);
    }
    return ok;
}

bool pc_partial_sums_changed(const pc_partial_sums *sums) {
    return sums->changed;
}

static bool add_partials(pc_partial_sums *sums, const partials *parts, pc_error *err) {
    for (size_t i = 0; i < parts->len; i++)
        if (!add_partial(sums, &parts->items[i], err))
            return false;
    return true;
}

static bool add_everything(pc_partial_sums *sums, pc_error *err) {
    return update_parts(sums, err) && add_partials(sums, &sums->parts, err) &&
           add_partials(sums, &sums->subtotals, err);
}

bool pc_partial_sums_sum(pc_partial_sums *sums, pc_profile *sorted, pc_error *err) {
    *sorted = (pc_profile){0};
    bool ok =
        add_everything(sums, err) && pc_profile_canonical_copy(sorted, &sums->ingest.profile, err);
    discard_work(sums);
    sums->changed = !ok;
    return ok;
}

bool pc_partial_sums_detail(pc_partial_sums *sums, unsigned keep, const pc_profile *more,
                            const _Atomic bool *is_cancelled, pc_profile *sorted, pc_error *err) {
    unsigned usual = sums->merge_options.keep;
    *sorted = (pc_profile){0};
    sums->merge_options.keep |= keep;
    bool ok = !more || pc_profile_merge(&sums->ingest.profile, more, NULL, err);
    for (size_t group = 0; ok && group < sums->groups.len; group++)
        ok = is_cancelled && *is_cancelled ? pc_fail(err, PC_ERR_TIMEOUT, "cancelled")
                                           : add_group(sums, &sums->groups.items[group], err);
    ok = ok && pc_profile_canonical_copy(sorted, &sums->ingest.profile, err);
    discard_work(sums);
    sums->merge_options.keep = usual;
    return ok;
}
