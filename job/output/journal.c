/* The file is a run of msgpack values: a version, and then one entry for each output that may be in
 * place. An entry is that output's hash, whether its run is unfinished, and its open removals. */
#include "job/output/journal.h"

#include "base/lower_bound.h"

#include <unistd.h>

enum { VERSION = 1 };

typedef struct {
    uint64_t hash;
    bool unfinished;
    pc_removal_items removals;
} entry;

void pc_journal_free(pc_journal *journal) {
    free(journal->open.items);
    pc_arena_free(&journal->arena);
}

static bool save(const pc_journal *journal, const entry *entries, size_t count, pc_error *err) {
    pc_new_file file;
    bool ok = pc_new_file_open(&file, journal->path.text, true, err);
    pc_pack_uint(&file.out, VERSION);
    for (size_t i = 0; ok && i < count; i++) {
        pc_pack_uint(&file.out, entries[i].hash);
        pc_pack_uint(&file.out, entries[i].unfinished);
        pc_removal_items_pack(&entries[i].removals, &file.out);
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

static int compare_paths(const void *left, const void *right) {
    return strcmp(((const pc_removal_item *)left)->path, ((const pc_removal_item *)right)->path);
}

bool pc_journal_open(pc_journal *journal, const char *output, pc_topology *topology,
                     pc_warnings *warnings, pc_error *err) {
    if (!pc_path_hidden_beside(output, "journal", &journal->path, err) ||
        !pc_path_exists(journal->path.text, &journal->exists, err))
        return false;
    if (!journal->exists)
        return true;
    if (!pc_file_hash(output, &journal->output_hash, err) || !load(journal, err))
        return false;
    /* The output must be on the disk before its inputs go. */
    if (!pc_file_sync_parent(output, err) ||
        !pc_remove_inputs(topology, &journal->open, warnings, err))
        return false;
    PC_SORT(journal->open, compare_paths);
    return true;
}

/* Each node's disk may have a file at that path. One that could not be examined may be the one that
 * was read: left for the next run, it cannot count twice. */
static const pc_removal_item *find_item(const pc_removal_items *open, const pc_candidate *file) {
    bool is_unknown = file->kind == PC_FILE_UNKNOWN && !file->id.modified;
    size_t at = PC_LOWER_BOUND(open->len, i, strcmp(open->items[i].path, file->real) < 0);
    for (; at < open->len && strcmp(open->items[at].path, file->real) == 0; at++)
        if (is_unknown || pc_file_id_same(open->items[at].id, file->id))
            return &open->items[at];
    return NULL;
}

bool pc_journal_mark(const pc_journal *journal, pc_candidates *files) {
    bool has_spared = false;
    for (size_t i = 0; i < files->len; i++) {
        pc_candidate *file = &files->items[i];
        const pc_removal_item *item = find_item(&journal->open, file);
        if (!item || (file->found_by == PC_NAMED && pc_removal_leaves_file(item)))
            continue;
        file->history = item->disposal == PC_OLDER_JOB ? PC_OLDER_IN_JOURNAL : PC_IN_JOURNAL;
        has_spared |= item->disposal == PC_SPARE;
    }
    return has_spared;
}

static void drop_older_jobs(pc_removal_items *removals) {
    size_t kept = 0;
    for (size_t i = 0; i < removals->len; i++)
        if (removals->items[i].disposal != PC_OLDER_JOB)
            removals->items[kept++] = removals->items[i];
    removals->len = kept;
}

bool pc_journal_prepare(pc_journal *journal, const char *written, const pc_removal_items *removals,
                        pc_error *err) {
    entry old = {journal->output_hash, journal->resumes, journal->open};
    journal->open = (pc_removal_items){0};
    bool ok = true;
    for (size_t i = 0; ok && i < old.removals.len; i++)
        ok = PC_PUSH(journal->open, old.removals.items[i]) || pc_fail_nomem(err);
    drop_older_jobs(&journal->open); /* `removals` names those that are still older */
    for (size_t i = 0; ok && i < removals->len; i++)
        ok = PC_PUSH(journal->open, removals->items[i]) || pc_fail_nomem(err);
    ok = ok && pc_file_hash(written, &journal->output_hash, err) &&
         save(journal, (entry[]){{journal->output_hash, true, journal->open}, old},
              journal->exists ? 2 : 1, err);
    journal->exists = true;
    free(old.removals.items);
    return ok;
}

bool pc_journal_close(pc_journal *journal, pc_error *err) {
    const char *path = journal->path.text;
    entry rest = {journal->output_hash, false, journal->open};
    for (size_t i = 0; i < rest.removals.len; i++)
        rest.unfinished |= !pc_removal_leaves_file(&rest.removals.items[i]);
    if (!rest.unfinished)
        drop_older_jobs(&journal->open);
    rest.removals = journal->open;
    if (!journal->exists || rest.removals.len)
        return !journal->exists || save(journal, &rest, 1, err);
    return unlink(path) == 0 ? pc_file_sync_parent(path, err) : pc_fail_errno(err, "%s", path);
}
