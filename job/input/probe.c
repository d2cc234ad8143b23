#include "job/input/probe.h"

#include "base/env/liveness.h"
#include "job/input/duplicates.h"
#include "job/input/file_name.h"
#include "job/input/side_file.h"
#include "job/io_error.h"

#include <fcntl.h>
#include <unistd.h>

static pc_file_kind kind_of(const pc_format *format, pc_bytes head, const char *path) {
    if (!format->is_doubtful)
        return PC_FILE_PROFILE;
    if (pc_format_has_extension(format, path))
        return PC_FILE_FOLDED;
    return format->is_doubtful(head) ? PC_FILE_BARE_TEXT : PC_FILE_TEXT;
}

/* What a file says of itself. */
typedef struct {
    pc_buffer record;
    pc_origin stated;
} identity;

/* Fails with PC_ERR_TRUNCATED if it takes more than `reach` bytes to find the record. */
static bool probe_stream(pc_candidate *file, pc_stream *in, size_t reach, identity *found,
                         pc_error *err) {
    pc_buffer *record = &found->record;
    pc_buffer_add_bytes(record, pc_stream_record(in));
    if (record->len)
        return true;
    const pc_format *format = pc_format_detect(in, err);
    if (!format)
        return false;
    pc_bytes head = {in->at, PC_MIN(pc_stream_available(in), PC_HEAD_SIZE)};
    file->kind = kind_of(format, head, file->path);
    /* One format takes all JSON. Reading will tell what this is; until then it displaces no dump.
     */
    bool is_any_json =
        format->json_keys && !*format->json_keys && !pc_bytes_find(head, "\"frame_records\"");
    bool ok = pc_format_find_record(format, in, reach, record, err);
    if (is_any_json && !record->len)
        file->kind = PC_FILE_JSON;
    if (ok && !record->len && format->peek_rank)
        return format->peek_rank(in, &found->stated, err);
    return ok;
}

/* A record can be longer than the part that is looked at first. */
static bool probe_content(pc_candidate *file, int fd, identity *found, pc_error *err) {
    for (size_t reach = PC_HEAD_SIZE;; reach *= 4) {
        pc_stream in;
        bool ok = pc_stream_open(&in, fd, err) && probe_stream(file, &in, reach, found, err);
        bool needs_more = !ok && err->code == PC_ERR_TRUNCATED && pc_stream_available(&in) >= reach;
        if (pc_is_transient(&in.failure)) {
            *err = in.failure;
            ok = needs_more = false;
        }
        pc_stream_close(&in);
        if (!needs_more)
            return ok;
        if (lseek(fd, 0, SEEK_SET) < 0)
            return pc_fail_errno(err, "cannot read");
    }
}

static bool probe_file(pc_candidate *file, identity *found, pc_error *err) {
    struct stat status;
    if (stat(file->real, &status) != 0)
        return pc_fail_to_read(err, "cannot open");
    file->id = pc_file_id_of(&status);
    if (!S_ISREG(status.st_mode)) /* opening a pipe would disturb its writer */
        return pc_fail(err, PC_ERR_UNSUPPORTED, "not a regular file");
    int fd = open(file->real, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pc_fail_to_read(err, "cannot open");
    bool ok = probe_content(file, fd, found, err);
    close(fd);
    return ok;
}

/* `problem` stays PC_OK if the file is a profile. False only for a transient error. */
static bool find_record(pc_candidate *file, identity *found, pc_error *problem) {
    pc_error cause;
    pc_buffer *record = &found->record;
    if (!probe_file(file, found, &cause))
        *problem = cause;
    if (pc_is_transient(problem) || !pc_buffer_finish(record, problem))
        return false;
    bool may_have_side_file = !record->len && file->side_file != PC_SIDE_FILE_ABSENT;
    if (may_have_side_file && !pc_side_file_read(file->real, record, &cause)) {
        *problem = cause;
        return false;
    }
    file->side_file =
        may_have_side_file && record->len ? PC_SIDE_FILE_PRESENT : PC_SIDE_FILE_ABSENT;
    return true;
}

static bool is_running(const pc_candidate *file) {
    pc_origin origin;
    return file->record && !file->is_merged && !file->is_final &&
           pc_origin_parse(&origin, pc_bytes_of(file->record), &(pc_error){0}) &&
           pc_writer_is_running(file->real, &origin);
}

bool pc_probe(pc_candidate *file, bool thorough, pc_arena *arena, pc_error *err) {
    if (file->kind == PC_FILE_STREAM)
        return true;
    file->kind = PC_FILE_PROFILE;
    file->is_probed = true;
    identity found = {0};
    pc_error problem = {0};
    bool is_known = find_record(file, &found, &problem);
    bool ok = !is_known || pc_candidate_set_record(file, pc_buffer_bytes(&found.record), arena);
    pc_buffer_free(&found.record);
    if (ok && is_known && found.stated.is_stated && !file->record)
        ok = pc_candidate_set_stated_rank(file, &found.stated, arena);
    if (problem.code == PC_ERR_NOMEM)
        return pc_fail(err, problem.code, "%s: %s", file->path, problem.text);
    if (problem.code) {
        file->kind = problem.code == PC_ERR_FOREIGN ? PC_FILE_FOREIGN
                     : is_known                     ? PC_FILE_BROKEN
                                                    : PC_FILE_UNKNOWN;
        file->problem = pc_arena_copy(arena, pc_bytes_of(problem.text));
        ok = ok && file->problem;
    } else if (file->record && file->kind != PC_FILE_PROFILE) {
        file->kind = PC_FILE_FOLDED;
    }
    file->is_running = ok && thorough && is_running(file);
    return ok || pc_fail_nomem(err);
}

bool pc_probe_path(pc_candidate *file, const char *path, pc_arena *arena, pc_error *err) {
    *file = pc_candidate_at(path);
    return pc_probe(file, false, arena, err) && pc_candidate_is_known(file, err);
}

static bool stands_for_series(const pc_candidate *file) {
    return pc_candidate_is_dump(file) && file->kind != PC_FILE_BARE_TEXT;
}

/* Probes inwards from each end, until a dump stands at both, and also the files that may be copies.
 * Returns the first such dump in `*typical`, or NULL if all files are probed. */
static bool probe_ends(pc_candidate *series, size_t len, bool thorough, pc_arena *arena,
                       const pc_candidate **typical, pc_error *err) {
    enum { SHORT_SERIES = 8 };
    size_t first = 0;
    for (*typical = NULL; first < len && !*typical; first++) {
        if (!pc_probe(&series[first], thorough, arena, err))
            return false;
        if (len > SHORT_SERIES && stands_for_series(&series[first]))
            *typical = &series[first];
    }
    bool has_last = false;
    for (size_t i = len; i-- > first;) {
        bool has_twin = pc_candidate_same_stem(&series[i], &series[i - 1]) ||
                        (i + 1 < len && pc_candidate_same_stem(&series[i], &series[i + 1]));
        if ((!has_last || has_twin) && !pc_probe(&series[i], thorough, arena, err))
            return false;
        has_last |= stands_for_series(&series[i]);
    }
    return true;
}

static bool probe_series(pc_candidates *files, size_t first, size_t end, bool thorough,
                         pc_ids *deferred, pc_arena *arena, pc_error *err) {
    const pc_candidate *typical;
    if (!probe_ends(files->items + first, end - first, thorough, arena, &typical, err))
        return false;
    /* Among a writer's dumps any one may be left over from another job, and files that name
     * their ranks need not be in their order. */
    bool needs_all = thorough;
    for (size_t i = first; i < end; i++)
        needs_all |= pc_candidate_names_its_rank(&files->items[i]) ||
                     files->items[i].side_file == PC_SIDE_FILE_PRESENT;
    for (size_t i = first; typical && i < end; i++) {
        pc_candidate *file = &files->items[i];
        if (file->is_probed || file->kind == PC_FILE_STREAM)
            continue;
        file->kind = typical->kind;
        if (needs_all && deferred && !PC_PUSH(*deferred, (uint32_t)i))
            return pc_fail_nomem(err);
        if (needs_all && !deferred && !pc_probe(file, thorough, arena, err))
            return false;
    }
    return true;
}

/* For probing, a series goes on through directories such as rank0/ and rank1/. */
static bool are_alike(const pc_candidate *a, const pc_candidate *b) {
    return pc_candidate_same_series(a, b) ||
           pc_name_compare_without_numbers(pc_bytes_of(a->real), pc_bytes_of(b->real)) == 0;
}

bool pc_probe_all(pc_candidates *files, bool thorough, pc_ids *deferred, pc_arena *arena,
                  pc_error *err) {
    PC_SORT(*files, pc_candidate_compare_places);
    const pc_candidate *items = files->items;
    for (size_t first = 0, end = 0; first < files->len; first = end) {
        for (end = first + 1; end < files->len && are_alike(&items[end - 1], &items[end]);)
            end++;
        if (!probe_series(files, first, end, thorough, deferred, arena, err))
            return false;
    }
    return pc_find_duplicates(files, arena, err);
}
