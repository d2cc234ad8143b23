#include "job/input/duplicates.h"

#include "job/input/file_name.h"
#include "job/io_error.h"
#include "proto/format.h"

#include <fcntl.h>
#include <unistd.h>

/* A sum is among the largest files of its directory, unless it alone is compressed. The others are
 * tried while that is cheap. */
enum { LARGEST_TRIED = 2, CHEAP_BYTES = 4 << 20 };

typedef struct {
    int fd;
    pc_stream in;
} open_file;

/* Close it even if this fails. */
static bool open_candidate(open_file *opened, const pc_candidate *file, pc_error *err) {
    *opened = (open_file){open(file->real, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (opened->fd < 0)
        return pc_fail_to_read(err, "cannot open");
    return pc_stream_open(&opened->in, opened->fd, err);
}

static void close_candidate(open_file *opened) {
    pc_stream_close(&opened->in);
    if (opened->fd >= 0)
        close(opened->fd);
}

/* After a transient error it is open whether `file` repeats others, so it must not be read. */
static bool note_failure(pc_candidate *file, const pc_error *cause, pc_arena *arena,
                         pc_error *err) {
    if (cause->code == PC_ERR_NOMEM)
        return pc_fail(err, cause->code, "%s: %s", file->path, cause->text);
    if (!pc_is_transient(cause))
        return true;
    file->kind = PC_FILE_UNKNOWN;
    file->problem = pc_arena_copy(arena, pc_bytes_of(cause->text));
    return file->problem || pc_fail_nomem(err);
}

/* Copies */

/* A compressed copy may be cut, since gzip may still be writing it. */
static bool has_same_bytes(pc_stream *copy, bool is_compressed, pc_stream *original) {
    while (pc_stream_fill(copy, 1)) {
        if (!pc_stream_fill(original, 1))
            return false;
        size_t len = PC_MIN(pc_stream_available(copy), pc_stream_available(original));
        if (memcmp(copy->at, original->at, len) != 0)
            return false;
        copy->at += len;
        original->at += len;
    }
    bool is_cut = copy->failure.code == PC_ERR_TRUNCATED || pc_stream_offset(copy) == 0;
    return !pc_stream_fill(original, 1) || (is_compressed && is_cut);
}

static bool compare(pc_candidate *copy, const pc_candidate *original, pc_arena *arena,
                    pc_error *err) {
    open_file a;
    open_file b = {-1};
    pc_error cause = {0};
    if (open_candidate(&a, copy, &cause) && open_candidate(&b, original, &cause)) {
        copy->is_copy = has_same_bytes(&a.in, pc_name_is_compressed(copy->real), &b.in);
        cause = pc_is_transient(&a.in.failure) ? a.in.failure : b.in.failure;
    }
    close_candidate(&a);
    close_candidate(&b);
    return note_failure(copy, &cause, arena, err);
}

static bool find_copies(pc_candidate *files, size_t len, pc_arena *arena, pc_error *err) {
    for (size_t i = 1; i < len; i++) {
        pc_candidate *file = &files[i];
        for (size_t j = i; j-- > 0 && !file->is_copy && pc_candidate_same_stem(file, &files[j]);)
            if (file->id.modified && files[j].id.modified && !compare(file, &files[j], arena, err))
                return false;
    }
    return true;
}

/* Sums */

static bool read_fingerprint(const pc_candidate *file, pc_fingerprint *fingerprint, pc_error *err) {
    static const pc_rewrite_rules defaults;
    pc_profile scratch;
    pc_profile decoded = {0};
    pc_path_rewriter rewriter = {.rules = &defaults};
    pc_builder dump = {&scratch.dictionary, &rewriter, .skips_breakdown = true};
    pc_row_hashes hashes = {0};
    open_file opened = {-1};
    bool ok = pc_profile_init(&scratch, err) && open_candidate(&opened, file, err);
    const pc_format *format = ok ? pc_format_detect(&opened.in, err) : NULL;
    ok = format && pc_format_read(format, &opened.in, &(pc_read_options){.skips_blocks = true},
                                  &dump, &decoded, err);
    bool is_profile = pc_profile_is_set(&decoded);
    if (ok && !pc_fingerprint_take(fingerprint, &hashes,
                                   is_profile ? &decoded.dictionary : dump.dictionary,
                                   is_profile ? &decoded.values : &dump.values))
        ok = pc_fail_nomem(err);
    close_candidate(&opened);
    pc_row_hashes_free(&hashes);
    pc_builder_free(&dump);
    pc_path_rewriter_free(&rewriter);
    pc_profile_free(&decoded);
    pc_profile_free(&scratch);
    return ok;
}

typedef struct {
    PC_VECTOR(pc_candidate *) suspects, dumps;
    uint64_t bytes_read;
    pc_arena *arena;
} directory;

/* A file that cannot be read adds nothing to a sum, so its fingerprint is that of nothing. */
static bool take_fingerprint(directory *d, pc_candidate *file, pc_candidate *suspect,
                             pc_error *err) {
    if (file->fingerprint)
        return true;
    pc_fingerprint *fingerprint = pc_arena_allocate(d->arena, sizeof *fingerprint);
    if (!fingerprint)
        return pc_fail_nomem(err);
    *fingerprint = (pc_fingerprint){0};
    file->fingerprint = fingerprint;
    d->bytes_read += file->id.size;
    pc_error cause;
    return read_fingerprint(file, fingerprint, &cause) ||
           note_failure(suspect, &cause, d->arena, err);
}

/* Reads the dumps only until they add up to more than the suspect. */
static bool try_suspect(directory *d, pc_candidate *suspect, pc_error *err) {
    if (!take_fingerprint(d, suspect, suspect, err))
        return false;
    pc_fingerprint sum = {0};
    for (size_t i = 0; i < d->dumps.len && !pc_fingerprint_exceeds(&sum, suspect->fingerprint);
         i++) {
        if (d->dumps.items[i] == suspect)
            continue;
        if (!take_fingerprint(d, d->dumps.items[i], suspect, err))
            return false;
        if (!pc_fingerprint_matches(suspect->fingerprint, d->dumps.items[i]->fingerprint))
            pc_fingerprint_add(&sum, d->dumps.items[i]->fingerprint);
    }
    return true;
}

static int largest_first(const void *left, const void *right) {
    const pc_candidate *a = *(pc_candidate *const *)left;
    const pc_candidate *b = *(pc_candidate *const *)right;
    return a->id.size != b->id.size ? PC_ORDER(b->id.size, a->id.size) : PC_ORDER(a, b);
}

/* NOLINTBEGIN(bugprone-sizeof-expression): vectors of pointers */
/* The suspects come last among the dumps, since two of them may each be the sum of the rest. */
static bool list_dumps(directory *d, pc_candidate *files, size_t len) {
    bool has_named_dump = false;
    for (size_t i = 0; i < len; i++) {
        pc_candidate *file = &files[i];
        if (!pc_candidate_is_dump(file) || file->is_copy)
            continue;
        has_named_dump |= file->found_by == PC_NAMED;
        bool is_suspect = pc_candidate_may_be_sum(files, len, i);
        if (is_suspect ? !PC_PUSH(d->suspects, file) : !PC_PUSH(d->dumps, file))
            return false;
    }
    for (size_t i = 0; i < d->suspects.len; i++)
        if (!PC_PUSH(d->dumps, d->suspects.items[i]))
            return false;
    if (d->dumps.len < 3)
        d->suspects.len = 0;
    for (size_t i = 0; i < len && has_named_dump; i++) /* as an unquoted * gives them */
        if (files[i].is_merged && files[i].found_by == PC_NAMED && !PC_PUSH(d->suspects, &files[i]))
            return false;
    PC_SORT(d->suspects, largest_first);
    return true;
}
/* NOLINTEND(bugprone-sizeof-expression) */

/* Takes the fingerprints of the files that may be outputs of one merge. */
static bool fingerprint_equal_merges(directory *d, pc_candidate *files, size_t len, pc_error *err) {
    pc_strings keys = {0};
    pc_ids first_file = {0}; /* by key */
    bool ok = true;
    for (uint32_t i = 0; ok && i < len; i++) {
        pc_bytes key = pc_candidate_merge_key(files, len, i);
        if (!key.len)
            continue;
        uint32_t id = pc_strings_intern(&keys, key);
        if (id >= first_file.len) {
            ok = (id != PC_NONE && PC_PUSH(first_file, i)) || pc_fail_nomem(err);
            continue;
        }
        pc_candidate *first = &files[first_file.items[id]];
        ok = take_fingerprint(d, first, first, err) &&
             take_fingerprint(d, &files[i], &files[i], err);
    }
    free(first_file.items);
    pc_strings_free(&keys);
    return ok;
}

static bool find_sums(pc_candidate *files, size_t len, pc_arena *arena, pc_error *err) {
    directory d = {.arena = arena};
    bool ok = list_dumps(&d, files, len) || pc_fail_nomem(err);
    for (size_t i = 0; ok && i < d.suspects.len; i++)
        if (i < LARGEST_TRIED || d.bytes_read < CHEAP_BYTES ||
            pc_name_is_compressed(d.suspects.items[i]->real) >
                pc_name_is_compressed(d.suspects.items[0]->real))
            ok = try_suspect(&d, d.suspects.items[i], err);
    ok = ok && fingerprint_equal_merges(&d, files, len, err);
    free(d.suspects.items);
    free(d.dumps.items);
    return ok;
}

bool pc_find_duplicates(pc_candidates *files, pc_arena *arena, pc_error *err) {
    pc_candidate *items = files->items;
    for (size_t first = 0, end = 0; first < files->len; first = end) {
        while (end < files->len && items[end].directory == items[first].directory)
            end++;
        if (!find_copies(items + first, end - first, arena, err) ||
            !find_sums(items + first, end - first, arena, err))
            return false;
    }
    return true;
}
