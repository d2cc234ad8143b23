#include "job/read/ingest.h"

#include "base/cancel.h"
#include "job/input/side_file.h"
#include "job/io_error.h"
#include "merge/annotations.h"
#include "merge/overflow.h"
#include "merge/transform/split_threads.h"
#include "proto/common/merged_marker.h"

#include <fcntl.h>
#include <unistd.h>

bool pc_ingest_init(pc_ingest *ingest, const pc_merge_options *options, pc_error *err) {
    *ingest = (pc_ingest){
        .options = options,
        .rewriter = {.rules = &options->renames},
        .dump = {.dictionary = &ingest->profile.dictionary, .rewriter = &ingest->rewriter}};
    if (pc_filter_is_active(&options->filters) &&
        !(ingest->filter = pc_filter_create(&options->filters, err)))
        return false;
    return pc_profile_init(&ingest->profile, err);
}

static void free_pending(pc_pending_rank *pending) {
    pc_rank_free(&pending->row);
    pc_values_free(&pending->values);
    pc_resident_sum_free(&pending->resident);
}

void pc_ingest_free(pc_ingest *ingest) {
    pc_profile_free(&ingest->profile);
    pc_file_statuses_free(&ingest->statuses);
    pc_path_rewriter_free(&ingest->rewriter);
    pc_filter_destroy(ingest->filter);
    pc_builder_free(&ingest->dump);
    pc_values_free(&ingest->filtered);
    pc_rank_scratch_free(&ingest->scratch);
    free_pending(&ingest->planned);
    free_pending(&ingest->other);
    *ingest = (pc_ingest){0};
}

static void swap(pc_values *a, pc_values *b) {
    pc_values old = *a;
    *a = *b;
    *b = old;
}

static bool apply_filter(pc_ingest *ingest, pc_values *values, pc_error *err) {
    if (!ingest->filter)
        return true;
    if (!pc_values_settle(values))
        return pc_fail_nomem(err);
    pc_values_clear(&ingest->filtered);
    bool ok = pc_filter_apply(ingest->filter, &ingest->profile.dictionary, values,
                              &ingest->filtered, err);
    swap(values, &ingest->filtered);
    return ok;
}

static bool is_wanted(const pc_ingest *ingest, uint32_t rank) {
    return !ingest->options->only_ranks.len || pc_rankset_has(&ingest->options->only_ranks, rank);
}

/* Ranks */

static void open_rank(pc_pending_rank *pending, uint32_t number, uint32_t host, uint32_t job) {
    pending->row = (pc_rank){.number = number, .state = PC_RANK_EMPTY, .host = host, .job = job};
    pending->is_flawed = false;
    pending->splits_threads_later = false;
    pending->keep = 0;
    pc_resident_sum_free(&pending->resident);
    pc_values_clear(&pending->values);
}

static void count_files(pc_pending_rank *pending, uint32_t files, pc_rank_state state) {
    pc_rank *row = &pending->row;
    row->files += files;
    pending->is_flawed |= state != PC_RANK_READ;
    if (pc_rank_has_data(row) || state == PC_RANK_READ || state == PC_RANK_CUT)
        row->state = pending->is_flawed ? PC_RANK_CUT : PC_RANK_READ;
    else
        row->state = PC_MAX(row->state, state);
}

/* Only the writers' series share a clock, so only they can be summed. */
static bool is_summed(const pc_builder *dump, uint32_t series_name) {
    return dump->origin.is_known && dump->splits_threads_later &&
           pc_bytes_is(pc_dictionary_text(dump->dictionary, series_name), PC_SERIES_RESIDENT);
}

/* In Unix nanoseconds. Call it before the origin is noted: a fork's origin has its parent's start.
 */
static pc_value start_of_series(const pc_builder *dump) {
    pc_note start = {.name = pc_dictionary_string(dump->dictionary, pc_bytes_of(PC_NOTE_START)),
                     .rule = PC_LEAST};
    uint32_t note = pc_dictionary_note(dump->dictionary, start);
    const pc_value *own = note == PC_NONE ? NULL : PC_FIND(&dump->values.notes, pc_value, note);
    return own ? *own / (PC_SECOND / 1000000000) : (pc_value)dump->origin.start_ms * 1000000;
}

static bool add_resident(pc_pending_rank *pending, const pc_builder *dump) {
    for (size_t i = 0; i < dump->series.len; i++)
        if (is_summed(dump, dump->series.items[i].name))
            return pc_resident_sum_add(&pending->resident, &dump->series.items[i],
                                       start_of_series(dump));
    return true;
}

static bool write_resident(pc_pending_rank *pending, pc_dictionary *dictionary) {
    if (pending->resident.processes < 2)
        return true;
    uint32_t name = pc_dictionary_string(dictionary, pc_bytes_of(PC_SERIES_RESIDENT));
    pc_series *series = pc_series_named(&pending->row.series, name);
    return series && pc_resident_sum_write(&pending->resident, series);
}

/* Moves the dump into the rank. Of the series that have one name, the first is kept. */
static bool add_dump(pc_pending_rank *pending, pc_builder *dump, uint32_t files,
                     pc_rank_state state, pc_error *err) {
    if (!pc_rank_has_data(&pending->row))
        swap(&pending->values, &dump->values);
    else if (!pc_values_add(&pending->values, dump->dictionary, &dump->values, NULL) ||
             !pc_breakdown_add(&pending->values.breakdown, &dump->values.breakdown, NULL, NULL))
        return pc_fail_nomem(err);
    count_files(pending, files, state);
    pending->splits_threads_later |= dump->splits_threads_later;
    for (size_t i = 0; i < dump->series.len; i++) {
        pc_series *series = pc_series_named(&pending->row.series, dump->series.items[i].name);
        if (!series)
            return pc_fail_nomem(err);
        if (!series->points.items) {
            *series = dump->series.items[i];
            dump->series.items[i] = (pc_series){0};
        } else if (!dump->remark.text[0] && !dump->origin.is_child &&
                   !is_summed(dump, series->name)) {
            pc_error_set(&dump->remark, PC_OK,
                         "added without its values over time, since another file of the rank "
                         "already has those");
        }
    }
    return true;
}

static bool close_rank(pc_ingest *ingest, pc_pending_rank *pending, pc_error *err) {
    if (!pending->row.files || pending->row.number == PC_NONE ||
        !is_wanted(ingest, pending->row.number)) {
        pc_rank_free(&pending->row);
        return true;
    }
    if (!write_resident(pending, &ingest->profile.dictionary))
        return pc_fail_nomem(err);
    if (ingest->options->read.split_threads && pending->splits_threads_later &&
        !pc_threads_split(&pending->values, &ingest->profile.dictionary))
        return pc_fail_nomem(err);
    return apply_filter(ingest, &pending->values, err) &&
           (!ingest->filter || pc_filter_series(ingest->filter, &ingest->profile.dictionary,
                                                &pending->row.series, err)) &&
           pc_profile_add_rank(&ingest->profile, &pending->row, &pending->values,
                               ingest->options->keep | pending->keep, &ingest->scratch, err);
}

/* The number of a file that says it holds the one rank `inside`. See also take_stated_ranks. */
static uint32_t number_of(const pc_input_file *source, uint32_t inside) {
    bool is_planned = source->overrides_rank || inside == 0;
    return source->rank != PC_NONE && is_planned ? source->rank : inside;
}

/* The number of a file that does not say so. A stream could not be peeked at for its origin. */
static uint32_t planned_number(const pc_input_file *source, const pc_origin *origin) {
    return source->is_stream && (origin->is_known || origin->is_stated) ? origin->rank
                                                                        : source->rank;
}

static bool apply_origin(pc_pending_rank *pending, pc_builder *dump, pc_error *err) {
    if (dump->origin.is_known) {
        pending->row.host = pc_dictionary_string(dump->dictionary, pc_bytes_of(dump->origin.host));
        pending->row.job = pc_dictionary_string(dump->dictionary, pc_bytes_of(dump->origin.job));
    } else if (dump->origin.is_stated && *dump->origin.host) {
        pending->row.host = pc_dictionary_string(dump->dictionary, pc_bytes_of(dump->origin.host));
    }
    if (!add_resident(pending, dump))
        return pc_fail_nomem(err);
    return pc_builder_note_origin(dump, err);
}

/* Files that hold many ranks */

static bool select_whole(const pc_ingest *ingest, const pc_input_file *source,
                         const pc_rankset *ranks, pc_file_status *file_status, pc_error *err) {
    const pc_rankset *wanted = &ingest->options->only_ranks;
    size_t overlap = pc_rankset_overlap(ranks, wanted);
    if (wanted->len && !overlap)
        file_status->outcome = PC_SKIPPED;
    return !overlap || overlap == pc_rankset_size(ranks) ||
           pc_fail(err, PC_ERR_UNSUPPORTED,
                   "%s: --ranks cannot take this merged file apart, since it lacks each rank's "
                   "full data; use the dumps, or merge them to a .pcprof file with --per-rank all "
                   "(add ?per-rank=all to a run's URL)",
                   source->path);
}

static bool add_unattributed(pc_ingest *ingest, pc_error *err) {
    pc_builder *dump = &ingest->dump;
    if (!pc_values_note_unknown_process(&dump->values, dump->dictionary, err) ||
        !apply_filter(ingest, &dump->values, err))
        return false;
    dump->values.traits |= PC_UNATTRIBUTED;
    return (pc_values_add(&ingest->profile.values, dump->dictionary, &dump->values, NULL) &&
            pc_rankset_unite(&ingest->profile.ranks, &dump->merged_from)) ||
           pc_fail_nomem(err);
}

static bool filter_merged(const pc_merge_options *options, pc_profile *merged, pc_error *err) {
    pc_values passed = {0};
    pc_filter *filter = pc_filter_create(&options->filters, err);
    bool ok = filter &&
              pc_filter_apply(filter, &merged->dictionary, &merged->values, &passed, err) &&
              pc_profile_replace_values(merged, &passed, err);
    pc_filter_destroy(filter);
    pc_values_free(&passed);
    return ok;
}

static bool add_merged(pc_ingest *ingest, pc_profile *decoded, pc_error *err) {
    if (!pc_values_note_unknown_process(&decoded->values, &decoded->dictionary, err))
        return false;
    if (!ingest->filter)
        return pc_profile_merge(&ingest->profile, decoded, &ingest->rewriter, err);
    pc_profile merged;
    pc_path_rewriter rewriter = {.rules = &ingest->options->renames};
    bool ok = pc_profile_init(&merged, err) && pc_profile_merge(&merged, decoded, &rewriter, err) &&
              filter_merged(ingest->options, &merged, err) &&
              pc_profile_merge(&ingest->profile, &merged, NULL, err);
    pc_path_rewriter_free(&rewriter);
    pc_profile_free(&merged);
    return ok;
}

/* One rank is added to the other files of its number. Several are added as they are, unless an
 * option changes them, and then rank by rank if the file allows. */
static bool is_read_by_rank(const pc_ingest *ingest, const pc_profile *decoded) {
    if (decoded->values.traits & PC_UNATTRIBUTED)
        return false;
    if (decoded->rows.len <= 1)
        return true;
    for (size_t i = 0; i < decoded->rows.len; i++) {
        const pc_rank *row = &decoded->rows.items[i];
        if (pc_rank_has_data(row) && row->detail != PC_DETAIL_ALL && is_wanted(ingest, row->number))
            return false;
    }
    return pc_merge_options_change_ranks(ingest->options);
}

/* Reads a row again as if it were its dump, so that selecting and rewriting are exact. */
static bool replay_row(pc_ingest *ingest, const pc_input_file *source, const pc_profile *decoded,
                       const pc_rank *row, const pc_remap *remap, pc_error *err) {
    pc_builder *dump = &ingest->dump;
    const pc_origin origin = decoded->rows.len == 1 ? dump->origin : (pc_origin){0};
    pc_builder_clear(dump);
    dump->origin = origin;
    if (!pc_builder_add_row(dump, decoded, row, remap, err))
        return false;
    uint32_t number = origin.is_known          ? planned_number(source, &origin)
                      : decoded->rows.len == 1 ? number_of(source, row->number)
                                               : row->number;
    bool as_planned = decoded->rows.len == 1 && number == source->rank;
    pc_pending_rank *pending = as_planned ? &ingest->planned : &ingest->other;
    if (!as_planned)
        open_rank(pending, number, PC_EMPTY, PC_EMPTY);
    if (row->detail == PC_DETAIL_ALL && ingest->options->keep & PC_KEEP_BLOCKS)
        pending->keep = PC_KEEP_RANK_VALUES;
    if (row->host != PC_EMPTY || row->job != PC_EMPTY) {
        pending->row.host = remap->strings[row->host];
        pending->row.job = remap->strings[row->job];
    }
    return apply_origin(pending, dump, err) &&
           add_dump(pending, dump, PC_MAX(row->files, 1), row->state, err) &&
           (as_planned || close_rank(ingest, pending, err));
}

static bool add_profile(pc_ingest *ingest, const pc_input_file *source, pc_profile *decoded,
                        pc_file_status *file_status, pc_error *err) {
    if (!is_read_by_rank(ingest, decoded))
        return select_whole(ingest, source, &decoded->ranks, file_status, err) &&
               (file_status->outcome == PC_SKIPPED || add_merged(ingest, decoded, err));
    if (!pc_profile_admit(&ingest->profile, decoded->magnitude, err))
        return false;
    if (decoded->rows.len == 1 &&
        !is_wanted(ingest, number_of(source, decoded->rows.items[0].number)))
        file_status->outcome = PC_SKIPPED;
    pc_remap remap;
    bool ok = pc_remap_import(&remap, &ingest->profile.dictionary, &decoded->dictionary,
                              &ingest->rewriter) ||
              pc_fail_nomem(err);
    for (size_t i = 0; ok && i < decoded->rows.len; i++) {
        if (decoded->rows.len == 1 || is_wanted(ingest, decoded->rows.items[i].number))
            ok = pc_may_continue(err) &&
                 replay_row(ingest, source, decoded, &decoded->rows.items[i], &remap, err);
        else
            file_status->outcome = PC_SELECTED;
    }
    pc_remap_free(&remap);
    return ok;
}

/* Files */

static bool add_read_dump(pc_ingest *ingest, const pc_input_file *source,
                          pc_file_status *file_status, pc_error *err) {
    pc_builder *dump = &ingest->dump;
    if (!pc_profile_admit(&ingest->profile, dump->magnitude, err))
        return false;
    if (source->marker && !dump->merged_from.len &&
        !pc_merged_marker_read(pc_bytes_of(source->marker), dump, &dump->values.traits, err))
        return false;
    size_t ranks = pc_rankset_size(&dump->merged_from);
    if (ranks > 1)
        return select_whole(ingest, source, &dump->merged_from, file_status, err) &&
               (file_status->outcome == PC_SKIPPED || add_unattributed(ingest, err));
    pc_rank_state state = dump->partial ? PC_RANK_CUT : PC_RANK_READ;
    uint32_t number = ranks ? number_of(source, dump->merged_from.items[0].first)
                            : planned_number(source, &dump->origin);
    if (!is_wanted(ingest, number))
        file_status->outcome = PC_SKIPPED;
    if (number == source->rank)
        return apply_origin(&ingest->planned, dump, err) &&
               add_dump(&ingest->planned, dump, 1, state, err);
    open_rank(&ingest->other, number, ingest->planned.row.host, ingest->planned.row.job);
    return apply_origin(&ingest->other, dump, err) &&
           add_dump(&ingest->other, dump, 1, state, err) && close_rank(ingest, &ingest->other, err);
}

static bool read_open_file(pc_ingest *ingest, const pc_input_file *source, int fd,
                           pc_profile *decoded, pc_file_id *id, pc_error *err) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return pc_fail_errno(err, "cannot read");
    if (!source->is_stream && !S_ISREG(status.st_mode))
        return pc_fail(err, PC_ERR_UNSUPPORTED, "not a regular file");
    *id = source->is_stream ? (pc_file_id){0} : pc_file_id_of(&status);
    pc_stream in;
    const pc_format *format = pc_stream_open(&in, fd, err) ? pc_format_detect(&in, err) : NULL;
    pc_read_options options = ingest->options->read;
    options.skips_blocks =
        ingest->dump.skips_breakdown && !pc_merge_options_change_ranks(ingest->options);
    bool ok = format && pc_format_read(format, &in, &options, &ingest->dump, decoded, err);
    pc_stream_close(&in);
    ingest->last_format = format;
    return ok;
}

static bool read_file(pc_ingest *ingest, const pc_input_file *source, pc_profile *decoded,
                      pc_file_id *id, pc_error *err) {
    if (ingest->provide)
        return ingest->provide(ingest->provider_context, source, &ingest->dump, decoded, err);
    if (source->failure) /* it may be an earlier merge or another job's */
        return pc_fail(err, PC_ERR_IO, "%s", source->failure);
    /* A pipe that a pattern happened to catch must not be waited for. */
    int flags = O_RDONLY | O_CLOEXEC | (source->is_stream ? 0 : O_NONBLOCK);
    int fd = strcmp(source->real, "-") == 0 ? dup(STDIN_FILENO) : open(source->real, flags);
    if (fd < 0)
        return pc_fail_to_read(err, "cannot open");
    bool ok = read_open_file(ingest, source, fd, decoded, id, err);
    close(fd);
    if (!ok || !source->has_origin_file)
        return ok;
    pc_error flaw = {0};
    ok = pc_side_file_read_origin(source->real, &ingest->dump.origin, &flaw, err);
    if (flaw.code && !ingest->dump.partial)
        ingest->dump.remark = flaw;
    return ok;
}

/* For --remove, which must know that the output holds something of every file. */
static void list_metrics(const pc_builder *dump, const pc_profile *decoded, pc_buffer *out) {
    bool is_decoded = pc_profile_is_set(decoded);
    const pc_dictionary *dictionary = is_decoded ? &decoded->dictionary : dump->dictionary;
    for (uint32_t metric = 0; metric < dictionary->metrics.len; metric++) {
        bool has = pc_values_have_metric(is_decoded ? &decoded->values : &dump->values, metric);
        for (size_t i = 0; i < decoded->rows.len; i++) {
            const pc_cells *totals = &decoded->rows.items[i].totals;
            size_t at = 0;
            while (at < totals->len && totals->items[at].metric != metric)
                at++;
            has &= !totals->len || at < totals->len;
        }
        if (has)
            pc_buffer_add_text(out,
                               pc_metric_key(dictionary, metric, (char[PC_METRIC_KEY_SIZE]){0}));
    }
    if (is_decoded && decoded->rows.len > 1)
        pc_buffer_add_byte(out, ' '); /* not empty, even if its ranks have no metric in common */
}

static bool ends_the_job(const pc_ingest *ingest, const pc_error *cause) {
    if (cause->code == PC_ERR_IO)
        return !ingest->provide && pc_merge_is_incremental(ingest->options);
    return cause->code == PC_ERR_NOMEM || cause->code == PC_ERR_USAGE;
}

static bool ingest_file(pc_ingest *ingest, const pc_input_file *source, pc_error *err) {
    pc_builder *dump = &ingest->dump;
    pc_file_status file_status = {.index = source->index, .remark = dump->remark.text};
    pc_profile decoded = {0};
    pc_buffer metrics = {0};
    pc_error cause;
    pc_builder_clear(dump);
    dump->skips_breakdown =
        !(ingest->options->keep & PC_KEEP_BLOCKS) && !ingest->options->read.split_threads;
    bool ok = true;
    if (!read_file(ingest, source, &decoded, &file_status.id, &cause)) {
        file_status.outcome = PC_FAILED;
        file_status.remark = cause.text;
        count_files(&ingest->planned, 1,
                    cause.code == PC_ERR_EMPTY ? PC_RANK_EMPTY : PC_RANK_UNREADABLE);
        if (ends_the_job(ingest, &cause))
            ok = pc_fail(err, cause.code, "%s: %s", source->path, cause.text);
    } else if (source->must_be_dump &&
               pc_rankset_size(&dump->merged_from) + pc_rankset_size(&decoded.ranks) > 1) {
        file_status.outcome = PC_FAILED;
        file_status.remark =
            "an earlier merge, named like the dumps around it; name it on its own to add it";
    } else {
        file_status.outcome = dump->partial ? PC_PARTIAL : PC_WHOLE;
        if (ingest->options->remove)
            list_metrics(dump, &decoded, &metrics);
        file_status.metrics = metrics.len ? pc_buffer_text(&metrics) : NULL;
        ok = pc_profile_is_set(&decoded) ? add_profile(ingest, source, &decoded, &file_status, err)
                                         : add_read_dump(ingest, source, &file_status, err);
    }
    pc_profile_free(&decoded);
    ok = ok && pc_buffer_finish(&metrics, err) &&
         pc_file_statuses_add(&ingest->statuses, file_status, err);
    pc_buffer_free(&metrics);
    return ok;
}

bool pc_ingest_group(pc_ingest *ingest, const pc_input_file *sources, size_t count, pc_error *err) {
    uint32_t host = pc_dictionary_string(&ingest->profile.dictionary, pc_bytes_of(sources[0].host));
    uint32_t job = pc_dictionary_string(&ingest->profile.dictionary, pc_bytes_of(sources[0].job));
    open_rank(&ingest->planned, sources[0].rank, host, job);
    for (size_t i = 0; i < count; i++)
        if (!ingest_file(ingest, &sources[i], err))
            return false;
    bool ok = close_rank(ingest, &ingest->planned, err);
    swap(&ingest->planned.values,
         &ingest->dump.values); /* the next file gets the memory that is warm */
    return ok;
}
