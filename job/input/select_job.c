#include "job/input/select_job.h"

#include "base/atomic_file.h"
#include "base/log.h"
#include "base/sort.h"
#include "job/io_error.h"
#include "merge/annotations.h"

#include <fcntl.h>
#include <unistd.h>

bool pc_input_file_set_origin(pc_input_file *source, const pc_origin *origin, pc_arena *arena) {
    source->has_origin = source->numbered = true;
    source->is_child = origin->is_child;
    source->rank = origin->rank;
    source->start_ms = origin->start_ms;
    source->world_size = origin->size;
    source->host = pc_arena_copy(arena, pc_bytes_of(origin->host));
    source->job = pc_arena_copy(arena, pc_bytes_of(origin->job));
    return source->host && source->job;
}

static bool read_beside(const char *path, pc_origin *origin, pc_error *err) {
    pc_path beside;
    uint8_t line[PC_ORIGIN_LINE_MAX];
    if (!pc_path_hidden_beside(path, PC_ORIGIN_SUFFIX, &beside, err))
        return false;
    int fd = open(beside.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t len = fd < 0 ? -1 : read(fd, line, sizeof line);
    bool ok = (len >= 0 || pc_fail_to_read(err, "cannot read its origin")) &&
              pc_origin_parse(origin, (pc_bytes){line, (size_t)len}, err);
    if (fd >= 0)
        close(fd);
    return ok || pc_fail_in(err, "%s", pc_path_base(beside.text));
}

bool pc_origin_read_beside(const char *path, pc_origin *origin, pc_error *flaw, pc_error *err) {
    if (read_beside(path, origin, flaw) || !pc_is_fault(flaw))
        return true;
    *err = *flaw;
    return false;
}

/* What the profiler itself says of its times is closer to its values. */
static bool note_time(pc_builder *dump, const char *name, pc_rule rule, int64_t ms, pc_error *err) {
    const pc_sparse_array *notes = &dump->values.notes;
    for (size_t slot = 0; slot < notes->len; slot++) {
        pc_note note = dump->dictionary->notes.items[notes->ids[slot]];
        if (note.node == PC_ROOT &&
            pc_bytes_is(pc_dictionary_text(dump->dictionary, note.name), name))
            return true;
    }
    return pc_builder_fact(dump, name, rule, (pc_value)ms * (PC_SECOND / 1000), err);
}

bool pc_builder_note_origin(pc_builder *dump, pc_error *err) {
    const pc_origin *origin = &dump->origin;
    if (!origin->is_known)
        return true;
    /* A child runs within its rank's time, and often ends with no last dump. */
    return pc_builder_fact(dump, PC_NOTE_WORLD_SIZE, PC_GREATEST, (pc_value)origin->size * PC_ONE,
                           err) &&
           note_time(dump, PC_NOTE_START, PC_LEAST, origin->start_ms, err) &&
           (origin->is_child ||
            (note_time(dump, PC_NOTE_DURATION, PC_SUM, origin->elapsed_ms, err) &&
             pc_builder_fact(dump, PC_NOTE_FINAL, PC_LEAST, origin->is_final ? PC_ONE : 0, err)));
}

bool pc_job_is_newer(const char *a, int64_t a_start_ms, const char *b, int64_t b_start_ms) {
    return a_start_ms != b_start_ms ? a_start_ms > b_start_ms : strcmp(a, b) > 0;
}

static bool competes(const pc_input_file *source) {
    return source->has_origin && source->caught && !source->is_superseded;
}

/* The dump that began last, for each input. */
typedef PC_VECTOR(pc_input_file) leaders;

static bool find_newest(const pc_input_files *sources, leaders *newest) {
    for (size_t i = 0; i < sources->len; i++) {
        const pc_input_file *source = &sources->items[i];
        if (!competes(source))
            continue;
        if (!PC_EXTEND(*newest, (size_t)source->input + 1))
            return false;
        pc_input_file *lead = &newest->items[source->input];
        if (!lead->job || pc_job_is_newer(source->job, source->start_ms, lead->job, lead->start_ms))
            *lead = *source;
    }
    return true;
}

static bool is_other(const pc_input_file *source, const char *wanted, const leaders *newest) {
    if (wanted)
        return (source->has_origin || *source->job) && !pc_job_id_matches(source->job, wanted);
    return source->is_superseded || (competes(source) && source->input < newest->len &&
                                     strcmp(source->job, newest->items[source->input].job) != 0);
}

bool pc_origins_choose(pc_input_files *sources, const char *wanted, pc_input_files *others,
                       pc_error *err) {
    leaders newest = {0};
    bool ok = wanted || find_newest(sources, &newest);
    for (size_t i = 0; ok && i < sources->len; i++) {
        if (!is_other(&sources->items[i], wanted, &newest))
            continue;
        ok = PC_PUSH(*others, sources->items[i]);
        sources->items[i].path = NULL;
    }
    pc_input_files_sweep(sources);
    free(newest.items);
    return ok || pc_fail_nomem(err);
}

static int compare_jobs(const void *left, const void *right) {
    const pc_input_file *a = left;
    const pc_input_file *b = right;
    int order = pc_natural_compare(a->job, b->job);
    return order ? order : pc_natural_compare(a->path, b->path);
}

static void tell_job(const pc_input_file *files, size_t count, const pc_merge_options *options) {
    pc_rankset ranks = {0};
    pc_buffer text = {0};
    for (size_t i = 0; i < count; i++)
        if (files[i].rank != PC_NONE)
            pc_rankset_add(&ranks, files[i].rank);
    pc_buffer_printf(&text, "left out the %s job '%s' (", options->only_job ? "other" : "older",
                     files->job);
    if (ranks.len)
        pc_rankset_describe(&ranks, &text);
    pc_buffer_printf(&text, "%s%s", ranks.len ? ": " : "", files->path);
    if (strcmp(files->path, files[count - 1].path) != 0)
        pc_buffer_printf(&text, " and %zu more", count - 1);
    pc_buffer_add_byte(&text, ')');
    if (options->only_job)
        pc_log_note(options->quiet, "%s", pc_message_part(&text));
    else
        pc_log_warning("%s; --job ID chooses a job, and --job all takes all",
                       pc_message_part(&text));
    pc_rankset_free(&ranks);
    pc_buffer_free(&text);
}

void pc_origins_tell(pc_input_files *others, const pc_merge_options *options, pc_strings *told) {
    PC_SORT(*others, compare_jobs);
    for (size_t first = 0, end = 0; first < others->len; first = end) {
        while (end < others->len && strcmp(others->items[end].job, others->items[first].job) == 0)
            end++;
        size_t known = told ? told->len : 0;
        if (!told || pc_strings_intern(told, pc_bytes_of(others->items[first].job)) >= known)
            tell_job(others->items + first, end - first, options);
    }
}

size_t pc_origins_count_jobs(const pc_input_files *sources) {
    pc_strings jobs = {0};
    for (size_t i = 0; i < sources->len; i++)
        if (sources->items[i].has_origin)
            pc_strings_intern(&jobs, pc_bytes_of(sources->items[i].job));
    size_t count = jobs.len;
    pc_strings_free(&jobs);
    return count;
}
