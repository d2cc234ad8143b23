/* The file is a run of msgpack values: a version, and then one entry for each output that may be in
 * place. An entry is that output's hash, whether its run is unfinished, and its open claims. */
#include "job/output/journal.h"

#include "base/intern.h"
#include "base/lower_bound.h"
#include "job/input/remote_stat.h"

#include <unistd.h>

enum { VERSION = 1 };

typedef struct {
    uint64_t hash;
    bool unfinished;
    pc_removal_items claims;
} entry;

void pc_journal_free(pc_journal *journal) {
    free(journal->open.items);
    pc_arena_free(&journal->arena);
}

static bool hash_file(const char *path, uint64_t *hash, pc_error *err) {
    pc_buffer content = {0};
    bool exists;
    bool ok = pc_path_exists(path, &exists, err) && (!exists || pc_file_read(path, &content, err));
    *hash = pc_hash_bytes(pc_buffer_bytes(&content), 0);
    pc_buffer_free(&content);
    return ok;
}

static bool save(const pc_journal *journal, const entry *entries, size_t count, pc_error *err) {
    pc_new_file file;
    bool ok = pc_new_file_open(&file, journal->path.text, true, err);
    pc_pack_uint(&file.out, VERSION);
    for (size_t i = 0; ok && i < count; i++) {
        pc_pack_uint(&file.out, entries[i].hash);
        pc_pack_uint(&file.out, entries[i].unfinished);
        pc_removal_items_pack(&entries[i].claims, &file.out);
    }
    ok = ok && pc_new_file_close(&file, err) && pc_new_file_publish(&file, err);
    pc_new_file_discard(&file);
    return ok;
}

/* If no entry fits, the output was deleted or replaced since, and holds none of those inputs. */
static bool load(pc_journal *journal, pc_error *err) {
    pc_buffer content = {0};
    bool ok = pc_file_read(journal->path.text, &content, err);
    pc_unpacker in = {.rest = pc_buffer_bytes(&content)};
    pc_unpack_require(&in, pc_unpack_uint(&in) == VERSION);
    for (bool fits = false; !fits && in.rest.len && !in.failure;) {
        fits = pc_unpack_uint(&in) == journal->output_hash;
        journal->resumes = pc_unpack_uint(&in) && fits;
        pc_removal_items_unpack(&journal->open, &journal->arena, &in);
        if (!fits)
            journal->open.len = 0;
    }
    pc_buffer_free(&content);
    if (ok && in.failure == PC_ERR_NOMEM)
        return pc_fail_nomem(err);
    return ok && (!in.failure ||
                  pc_fail(err, PC_ERR_MALFORMED,
                          "%s: the journal of an interrupted --remove is damaged; see which "
                          "inputs the output holds, then delete the journal",
                          journal->path.text));
}

static bool find(const char *output, pc_path *path, bool *exists, pc_error *err) {
    return pc_path_hidden_beside(output, "journal", path, err) &&
           pc_path_exists(path->text, exists, err);
}

bool pc_journal_exists(const char *output, bool *exists, pc_error *err) {
    pc_path path;
    return find(output, &path, exists, err);
}

static int compare_paths(const void *left, const void *right) {
    return strcmp(((const pc_removal_item *)left)->path, ((const pc_removal_item *)right)->path);
}

bool pc_journal_open(pc_journal *journal, const char *output, pc_topology *topology, bool quiet,
                     pc_error *err) {
    if (!find(output, &journal->path, &journal->exists, err))
        return false;
    bool ok = !journal->exists || (hash_file(output, &journal->output_hash, err) &&
                                   load(journal, err) && pc_file_sync_parent(output, err) &&
                                   pc_removal(topology, &journal->open, quiet, err));
    PC_SORT(journal->open, compare_paths);
    return ok;
}

/* A view of the open claims on a path. Each node's disk may have a file there. */
static pc_removal_items claims_on(const pc_journal *journal, const char *path) {
    const pc_removal_items *open = &journal->open;
    size_t at = PC_LOWER_BOUND(open->len, i, strcmp(open->items[i].path, path) < 0);
    size_t end = at;
    while (end < open->len && strcmp(open->items[end].path, path) == 0)
        end++;
    return (pc_removal_items){.items = at < end ? open->items + at : NULL, .len = end - at};
}

/* A file that gave no stamp may be the claimed one. Left for the next run, it cannot count twice.
 */
static const pc_removal_item *find_cover(pc_removal_items claims, const pc_input_file *source,
                                         pc_file_id stamp) {
    bool is_unknown = !stamp.modified && !source->is_stream;
    for (size_t i = 0; i < claims.len; i++)
        if (is_unknown || pc_file_id_same(claims.items[i].stamp, stamp))
            return source->caught || !pc_removal_leaves_file(&claims.items[i]) ? &claims.items[i]
                                                                               : NULL;
    return NULL;
}

bool pc_journal_has(const pc_journal *journal, const pc_input_file *source) {
    pc_removal_items claims = claims_on(journal, source->real);
    return claims.len && find_cover(claims, source, pc_file_id_at(source->real));
}

bool pc_journal_leave_out(const pc_journal *journal, pc_topology *topology, pc_file_list *listing,
                          pc_error *err) {
    pc_input_file *sources = listing->sources.items;
    pc_input_files suspects = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < listing->sources.len; i++) {
        sources[i].index = i;
        ok = !claims_on(journal, sources[i].real).len || PC_PUSH(suspects, sources[i]) ||
             pc_fail_nomem(err);
    }
    pc_file_id *stamps =
        ok ? pc_remote_stat(topology, &listing->directories, &suspects, err) : NULL;
    ok = stamps;
    for (size_t i = 0; ok && i < suspects.len; i++) {
        pc_input_file *source = &sources[suspects.items[i].index];
        const pc_removal_item *claim =
            find_cover(claims_on(journal, source->real), source, stamps[i]);
        if (claim && claim->disposal == PC_OLDER_JOB)
            source->is_superseded = true;
        else if (claim)
            source->path = NULL;
    }
    pc_input_files_sweep(&listing->sources);
    free(suspects.items);
    free(stamps);
    return ok;
}

static void drop_older_jobs(pc_removal_items *claims) {
    size_t kept = 0;
    for (size_t i = 0; i < claims->len; i++)
        if (claims->items[i].disposal != PC_OLDER_JOB)
            claims->items[kept++] = claims->items[i];
    claims->len = kept;
}

bool pc_journal_prepare(pc_journal *journal, const char *written, const pc_removal_items *claims,
                        bool replaces, pc_error *err) {
    entry old = {journal->output_hash, journal->resumes, journal->open};
    journal->open = (pc_removal_items){0};
    bool ok = true;
    for (size_t i = 0; ok && !replaces && i < old.claims.len; i++)
        ok = PC_PUSH(journal->open, old.claims.items[i]) || pc_fail_nomem(err);
    drop_older_jobs(&journal->open); /* `claims` names those that are still older */
    for (size_t i = 0; ok && i < claims->len; i++)
        ok = PC_PUSH(journal->open, claims->items[i]) || pc_fail_nomem(err);
    ok = ok && hash_file(written, &journal->output_hash, err) &&
         save(journal, (entry[]){{journal->output_hash, true, journal->open}, old},
              journal->exists ? 2 : 1, err);
    journal->exists = true;
    free(old.claims.items);
    return ok;
}

bool pc_journal_close(pc_journal *journal, pc_error *err) {
    const char *path = journal->path.text;
    entry rest = {journal->output_hash, false, journal->open};
    for (size_t i = 0; i < rest.claims.len; i++)
        rest.unfinished |= !pc_removal_leaves_file(&rest.claims.items[i]);
    if (!rest.unfinished)
        drop_older_jobs(&journal->open);
    rest.claims = journal->open;
    if (!journal->exists || rest.claims.len)
        return !journal->exists || save(journal, &rest, 1, err);
    return unlink(path) == 0 ? pc_file_sync_parent(path, err) : pc_fail_errno(err, "%s", path);
}
