#include "job/input/probe.h"

#include "base/atomic_file.h"
#include "base/sort.h"
#include "job/input/mark.h"
#include "job/input/select_job.h"
#include "job/io_error.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Fails with PC_ERR_TRUNCATED if it takes more than `reach` bytes to tell. */
static bool peek_format(const pc_format *format, pc_stream *in, int fd, size_t reach,
                        pc_probe_result *seen, pc_error *err) {
    pc_bytes head = {in->at, PC_MIN(pc_stream_available(in), PC_HEAD_SIZE)};
    seen->doubted = format->is_doubtful && format->is_doubtful(head) ? format : NULL;
    if (format->peeks_at_tail)
        pc_stream_skip_to_tail(in, reach);
    else
        pc_stream_fill(in, reach);
    pc_bytes part = pc_stream_window(in);
    if (format->peek_origin)
        format->peek_origin(part, &seen->origin);
    if (!format->peek)
        return pc_mark_read_ranks(fd, &seen->ranks, err);
    if (format->peek(part, &seen->ranks, err))
        return true;
    bool needs_more = err->code == PC_ERR_TRUNCATED && part.len >= reach;
    return !needs_more && !pc_is_fault(err); /* reading the file will report any damage */
}

static bool peek_within(int fd, size_t reach, pc_probe_result *seen, pc_error *err) {
    pc_stream in;
    bool is_open = pc_stream_open(&in, fd, &seen->flaw);
    if (pc_stream_origin(&in))
        seen->origin = *pc_stream_origin(&in);
    const pc_format *format =
        is_open && !seen->origin.is_known ? pc_format_detect(&in, &seen->flaw) : NULL;
    bool ok = !format || peek_format(format, &in, fd, reach, seen, err);
    if (pc_is_fault(&in.failure))
        seen->flaw = in.failure;
    pc_stream_close(&in);
    return ok;
}

/* A list of scattered ranks can be longer than the head. */
static bool peek_content(int fd, pc_probe_result *seen, pc_error *err) {
    for (size_t reach = PC_HEAD_SIZE; !peek_within(fd, reach, seen, err); reach *= 4) {
        if (err->code != PC_ERR_TRUNCATED)
            return false;
        if (lseek(fd, 0, SEEK_SET) < 0)
            return pc_fail_errno(err, "cannot read");
    }
    return true;
}

static int open_regular(const char *path, pc_error *flaw) {
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) { /* opening a pipe would disturb its writer */
        pc_error_set(flaw, PC_ERR_UNSUPPORTED, "not a regular file");
        return -1;
    }
    int fd = exists ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        pc_fail_to_read(flaw, "cannot open");
    return fd;
}

bool pc_probe_file(const char *path, pc_probe_result *seen, pc_error *err) {
    int fd = open_regular(path, &seen->flaw);
    bool ok = fd < 0 || peek_content(fd, seen, err);
    if (fd >= 0)
        close(fd);
    if (pc_is_fault(&seen->flaw))
        *err = seen->flaw;
    return ok && !pc_is_fault(&seen->flaw);
}

bool pc_probe_is_dump(const char *path, bool *is_dump, pc_error *err) {
    pc_probe_result seen = {0};
    bool ok = pc_probe_file(path, &seen, err) || pc_fail_in(err, "%s", path);
    *is_dump = ok && !seen.flaw.code && !seen.ranks.len;
    pc_rankset_free(&seen.ranks);
    return ok;
}

static bool look_for_origin_file(pc_input_file *source, pc_error *err) {
    pc_path beside;
    return source->is_listed || source->is_stream ||
           !pc_path_hidden_beside(source->real, PC_ORIGIN_SUFFIX, &beside, &(pc_error){0}) ||
           pc_path_exists(beside.text, &source->has_origin_file, err);
}

static bool peek_with_origin_file(pc_input_file *source, pc_probe_result *seen, pc_error *err) {
    if (!source->is_stream && !pc_probe_file(source->real, seen, err))
        return false;
    if (seen->origin.is_known || seen->ranks.len)
        source->has_origin_file = false;
    else if (!look_for_origin_file(source, err))
        return false;
    /* If that is damaged, reading the dump will say so. */
    return !source->has_origin_file ||
           pc_origin_read_beside(source->real, &seen->origin, &(pc_error){0}, err);
}

static bool set_merged(pc_input_file *source, const pc_rankset *ranks, pc_arena *arena) {
    pc_buffer text = {0};
    pc_rankset_format(ranks, &text);
    source->merged =
        ranks->len && !text.failure ? pc_arena_copy(arena, pc_buffer_bytes(&text)) : NULL;
    pc_buffer_free(&text);
    return !ranks->len || source->merged;
}

static bool refuse(pc_input_file *source, const pc_error *cause, pc_arena *arena) {
    source->is_foreign = true;
    source->refusal = (pc_refusal){cause->code, pc_arena_copy(arena, pc_bytes_of(cause->text))};
    return source->refusal.text;
}

/* `seen` starts zeroed, and needs no freeing. */
static bool peek_source(pc_input_file *source, pc_arena *arena, pc_probe_result *seen,
                        pc_error *err) {
    pc_error fault;
    bool ok;
    if (peek_with_origin_file(source, seen, &fault)) {
        source->is_foreign = seen->flaw.code;
        ok = (set_merged(source, &seen->ranks, arena) &&
              (!seen->origin.is_known || pc_input_file_set_origin(source, &seen->origin, arena))) ||
             pc_fail_nomem(err);
    } else if (fault.code == PC_ERR_NOMEM) {
        ok = pc_fail(err, fault.code, "%s: %s", source->path, fault.text);
    } else { /* it may be an earlier merge or another job's, so it must not be read after all */
        ok = refuse(source, &fault, arena) || pc_fail_nomem(err);
    }
    pc_rankset_free(&seen->ranks);
    return ok;
}

bool pc_probe_source(pc_input_file *source, pc_arena *arena, pc_error *err) {
    return peek_source(source, arena, &(pc_probe_result){0}, err);
}

static bool is_sure_dump(const pc_input_file *source) {
    return pc_input_file_is_dump(source) && !source->is_doubtful;
}

/* Peeks from the front until a dump stands there, or through all of a short run. Files of another
 * kind keep their places only among names like theirs, where they are likely to be broken dumps. */
static bool peek_front(pc_input_file *run, size_t len, pc_arena *arena, size_t *done,
                       pc_error *err) {
    enum { SHORT_RUN = 8 };
    bool are_strays = true;
    bool has_dump = false;
    bool ok = true;
    size_t i = 0;
    for (; ok && i < len && (i == 0 || len <= SHORT_RUN || !is_sure_dump(&run[i - 1])); i++) {
        pc_input_file *source = &run[i];
        pc_probe_result seen = {0};
        ok = peek_source(source, arena, &seen, err);
        bool is_unmarked = !source->numbered && !source->merged && !source->refusal.code;
        bool is_stray = is_unmarked && seen.flaw.code == PC_ERR_FOREIGN;
        source->is_doubtful = is_unmarked && source->is_name_wild && seen.doubted &&
                              !pc_format_has_extension(seen.doubted, source->path);
        are_strays &= is_stray;
        has_dump |= is_sure_dump(source);
        ok = ok && (!is_stray || refuse(source, &seen.flaw, arena) || pc_fail_nomem(err));
    }
    *done = i;
    while (i--) {
        run[i].is_doubtful &= !has_dump;
        if (!are_strays && pc_input_file_is_stray(&run[i]))
            run[i].refusal = (pc_refusal){0};
    }
    return ok;
}

/* Peeks inwards from each end, until a dump stands at both. */
static bool peek_run(pc_file_list *listing, size_t start, size_t len, pc_ids *deferred,
                     pc_error *err) {
    pc_input_file *run = listing->sources.items + start;
    pc_arena *arena = &listing->arena;
    size_t first;
    size_t end = len;
    bool ok = peek_front(run, len, arena, &first, err);
    while (ok && first < end && (end == len || !pc_input_file_is_dump(&run[end])))
        ok = pc_probe_source(&run[--end], arena, err);
    /* Among a writer's dumps any one may be left over from another job. */
    bool has_origins = false;
    for (size_t i = 0; i < len; i++)
        has_origins |= run[i].has_origin || run[i].has_origin_file;
    for (; ok && first < end; first++) {
        run[first].among_dumps = !has_origins;
        if (has_origins)
            ok = deferred ? PC_PUSH(*deferred, (uint32_t)(start + first)) || pc_fail_nomem(err)
                          : pc_probe_source(&run[first], arena, err);
    }
    return ok;
}

void pc_probe_refuse_doubtful(pc_input_files *sources, bool always) {
    bool refuses = always;
    for (size_t i = 0; i < sources->len; i++)
        refuses |= !sources->items[i].is_foreign && !sources->items[i].is_doubtful;
    for (size_t i = 0; refuses && i < sources->len; i++) {
        if (!sources->items[i].is_doubtful)
            continue;
        sources->items[i].is_foreign = true;
        sources->items[i].refusal = (pc_refusal){
            PC_ERR_FOREIGN,
            "text with no call paths; if it is folded stacks, name it on its own or with %d"};
    }
}

bool pc_probe_listing(pc_file_list *listing, pc_ids *deferred, pc_error *err) {
    pc_input_files_sort_by_place(&listing->sources);
    pc_input_file *sources = listing->sources.items;
    for (size_t first = 0, end = 0; first < listing->sources.len; first = end) {
        while (end < listing->sources.len &&
               pc_differ_in_digits_only(sources[first].real, sources[end].real))
            end++;
        if (!peek_run(listing, first, end - first, deferred, err))
            return false;
    }
    return true;
}
