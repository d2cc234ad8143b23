#include "daemon/live/file_registry.h"

#include "base/clock.h"
#include "base/sort.h"
#include "job/input/explain.h"
#include "job/input/file_name.h"
#include "job/output/overlap.h"
#include "job/pipeline.h"

#include <sys/stat.h>

void pc_file_registry_free(pc_file_registry *registry) {
    for (size_t i = 0; i < registry->entries.len; i++)
        free(registry->entries.items[i].marker);
    free(registry->directories.items);
    free(registry->directory_of.items);
    free(registry->entries.items);
    pc_directory_index_free(&registry->index);
    pc_strings_free(&registry->sightings);
    pc_strings_free(&registry->keys);
    pc_strings_free(&registry->texts);
    pc_strings_free(&registry->told);
    *registry = (pc_file_registry){0};
}

static uint32_t intern_pair(pc_strings *table, uint32_t number, const char *text) {
    pc_buffer key = {0};
    pc_buffer_add(&key, &number, sizeof number);
    pc_buffer_add_text(&key, text);
    uint32_t id = key.failure ? PC_NONE : pc_strings_intern(table, pc_buffer_bytes(&key));
    pc_buffer_free(&key);
    return id;
}

/* Points `*text`, unless it is NULL, at the registry's own copy. Equal texts get equal pointers. */
static bool keep(pc_file_registry *registry, const char **text) {
    uint32_t id = *text ? pc_strings_intern(&registry->texts, pc_bytes_of(*text)) : 0;
    if (*text && id != PC_NONE)
        *text = (const char *)registry->texts.items[id].data;
    return id != PC_NONE;
}

/* Nodes look at different times, so whether they share a directory is judged once and then kept. */
static uint32_t add_directory(pc_file_registry *registry, pc_directory seen) {
    uint32_t sighting = intern_pair(&registry->sightings, seen.node, seen.path);
    if (sighting == PC_NONE || !PC_RESERVE(registry->directory_of, (size_t)sighting + 1))
        return PC_NONE;
    pc_directories *known = &registry->directories;
    if (sighting == registry->directory_of.len) {
        uint32_t id;
        if (!pc_directory_find(&registry->index, known, &seen, &id) ||
            !keep(registry, &seen.path) || !keep(registry, &seen.host))
            return PC_NONE;
        id = PC_MIN(id, (uint32_t)known->len);
        if (id < known->len) {
            known->items[id].sightings++;
            known->items[id].node = PC_MIN(known->items[id].node, seen.node);
        } else if (!PC_PUSH(*known, seen)) {
            return PC_NONE;
        }
        registry->directory_of.items[registry->directory_of.len++] = id;
    }
    uint32_t id = registry->directory_of.items[sighting];
    if (known->items[id].inode != seen.inode) /* it was made anew */
        pc_directory_index_free(&registry->index);
    known->items[id].inode = seen.inode;
    known->items[id].changed = seen.changed;
    return id;
}

static bool is_same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Whether the plan can stay. */
static bool is_as_before(const pc_registered_file *entry, const pc_candidate *now) {
    const pc_candidate *old = &entry->file;
    const pc_fingerprint *fingerprint = now->fingerprint;
    return old->kind == now->kind && old->is_probed == now->is_probed &&
           old->side_file == now->side_file && old->is_copy == now->is_copy &&
           old->has_origin == now->has_origin && old->process.id == now->process.id &&
           old->rank == now->rank && old->job == now->job && old->host == now->host &&
           is_same_text(entry->marker, now->record) &&
           entry->has_fingerprint == (fingerprint != NULL) &&
           (!fingerprint || fingerprint->by_function == entry->fingerprint.by_function);
}

static bool update_entry(pc_file_registry *registry, pc_registered_file *entry, pc_candidate file) {
    /* What was once a profile keeps its rank, with its last good values. */
    if (!entry->is_new && entry->file.kind <= PC_FILE_BARE_TEXT && file.kind > PC_FILE_BARE_TEXT)
        return true;
    /* A transient error does not last: a watched file is read whenever it changes. */
    if (file.kind == PC_FILE_UNKNOWN)
        file.kind = PC_FILE_BROKEN;
    file.record = file.is_merged ? file.record : NULL; /* an origin changes with every dump */
    char *marker = file.record ? strdup(file.record) : NULL;
    if (file.record && !marker)
        return false;
    registry->changed |= entry->is_new || !is_as_before(entry, &file);
    entry->has_changed = !pc_file_id_same(entry->file.id, file.id);
    if ((entry->is_duplicate || entry->is_superseded) && entry->has_changed) {
        entry->is_duplicate = false;
        registry->changed = true;
    }
    free(entry->marker);
    file.record = entry->marker = marker;
    entry->has_fingerprint = file.fingerprint;
    if (file.fingerprint)
        entry->fingerprint = *file.fingerprint;
    entry->file = file;
    return true;
}

static bool add_file(pc_file_registry *registry, pc_candidate file) {
    const char **texts[] = {&file.path, &file.real,  &file.host,
                            &file.job,  &file.array, &file.problem};
    for (size_t i = 0; i < PC_COUNT(texts); i++)
        if (!keep(registry, texts[i]))
            return false;
    if (!PC_RESERVE(registry->entries, registry->entries.len + 1))
        return false;
    uint32_t id = intern_pair(&registry->keys, file.directory, file.real);
    if (id == PC_NONE)
        return false;
    pc_registered_file *entry = &registry->entries.items[id];
    if (id == registry->entries.len) {
        *entry = (pc_registered_file){pc_candidate_at(file.real), .owner = PC_NONE, .is_new = true};
        entry->file.directory = file.directory;
        registry->entries.len++;
    }
    entry->is_listed = true;
    entry->is_of_ended_job = false;
    return update_entry(registry, entry, file);
}

/* Dumps without origins do not say which job they are of. What became of one input's dumps between
 * two listings shows whether a new job has begun. */
typedef struct {
    bool has_survivor;  /* a file that is as it was */
    bool has_rewritten; /* one that was there, and has changed */
    bool has_restarted; /* one that has come, and is not just a rank that had not yet dumped */
    const char *last_listed, *first_vanished;
    const char *example; /* of the files that were known before */
    size_t known;
} listing_changes;

/* Whether a file that is seen for the first time is a late rank, or an old dump in a new form. */
static bool belongs_to_job(const listing_changes *t, const pc_candidate *file, uint64_t last_look) {
    if (file->rank != PC_NONE ||
        (pc_name_is_compressed(file->real) && file->id.modified <= last_look + 1))
        return true;
    pc_name_pattern pattern = {0};
    pc_name_pattern_add(&pattern, pc_name_stem(t->example ? t->example : ""));
    pc_name_pattern_add(&pattern, pc_name_stem(file->real));
    return t->example && pc_name_compare_series(t->example, file->real) == 0 &&
           pc_name_pattern_number(&pattern, pc_name_stem(file->real)) <= 2 * t->known;
}

static void observe(listing_changes *t, const pc_registered_file *entry, uint64_t last_look) {
    const pc_candidate *file = &entry->file;
    t->known += !entry->is_new;
    t->example = t->example || entry->is_new ? t->example : file->real;
    if (!entry->is_listed) {
        if (entry->was_listed &&
            (!t->first_vanished || pc_natural_compare(file->real, t->first_vanished) < 0))
            t->first_vanished = file->real;
        return;
    }
    if (!t->last_listed || pc_natural_compare(file->real, t->last_listed) > 0)
        t->last_listed = file->real;
    if (!entry->was_listed)
        t->has_restarted |= !entry->is_new || !belongs_to_job(t, file, last_look);
    else if (entry->has_changed && file->id.modified > last_look + 1)
        t->has_rewritten = true;
    else if (file->is_probed)
        t->has_survivor = true;
}

/* Either all files were seen to be gone, or between two listings all were written anew but for the
 * highest ranks, which are gone. */
static bool has_new_job(const listing_changes *t) {
    if (t->has_survivor)
        return false;
    if (!t->has_rewritten)
        return t->has_restarted;
    return t->first_vanished && pc_natural_compare(t->first_vanished, t->last_listed) > 0;
}

static size_t scope_of(const pc_registered_file *entry) {
    return entry->file.found_by == PC_NAMED ? 0 : (size_t)entry->file.input + 1;
}

static bool is_plain_dump(const pc_registered_file *entry) {
    return pc_candidate_is_dump(&entry->file) && !entry->file.has_origin && !entry->is_duplicate;
}

static bool find_ended_jobs(pc_file_registry *registry) {
    PC_VECTOR(listing_changes) inputs = {0};
    pc_registered_file *entries = registry->entries.items;
    bool ok = true;
    for (size_t i = 0; ok && i < registry->entries.len; i++) {
        ok = PC_EXTEND(inputs, scope_of(&entries[i]) + 1);
        if (ok && is_plain_dump(&entries[i]))
            observe(&inputs.items[scope_of(&entries[i])], &entries[i], registry->last_look);
    }
    for (size_t i = 0; ok && i < registry->entries.len; i++) {
        pc_registered_file *entry = &entries[i];
        if (!entry->is_listed && !entry->file.has_origin &&
            has_new_job(&inputs.items[scope_of(entry)]))
            entry->is_of_ended_job = true;
    }
    free(inputs.items);
    return ok;
}

/* Of the nodes that see a directory, the first has the last word on what is in it. */
static bool add_files(pc_file_registry *registry, const pc_file_list *listing, uint32_t node,
                      const uint32_t *directory_ids) {
    for (size_t i = 0; i < registry->entries.len; i++) {
        pc_registered_file *entry = &registry->entries.items[i];
        entry->was_listed = entry->is_listed;
        entry->is_listed &= registry->directories.items[entry->file.directory].node != node;
        entry->is_new = entry->has_changed = false;
    }
    for (size_t i = 0; i < listing->files.len; i++) {
        pc_candidate file = listing->files.items[i];
        if (file.kind == PC_FILE_STREAM || file.directory >= listing->directories.len)
            continue;
        file.directory = directory_ids[file.directory];
        if (!add_file(registry, file))
            return false;
    }
    bool has_moved = false;
    for (size_t i = 0; i < registry->entries.len; i++)
        has_moved |= registry->entries.items[i].is_listed != registry->entries.items[i].was_listed;
    registry->changed |= has_moved;
    return !has_moved || find_ended_jobs(registry);
}

bool pc_file_registry_add(pc_file_registry *registry, const pc_file_list *listing, uint32_t node,
                          bool has_names, pc_error *err) {
    const pc_directories *seen = &listing->directories;
    uint32_t *ids = PC_NEW_ARRAY(uint32_t, seen->len);
    bool ok = ids;
    for (size_t i = 0; ok && i < seen->len; i++) {
        ids[i] = add_directory(registry, seen->items[i]);
        ok = ids[i] != PC_NONE;
    }
    ok = ok && (!has_names || add_files(registry, listing, node, ids));
    registry->changed |= !ok;
    if (node == 0)
        registry->last_look = pc_nanoseconds(CLOCK_REALTIME_COARSE);
    free(ids);
    return ok || pc_fail_nomem(err);
}

static pc_registered_file *entry_of(pc_file_registry *registry, const pc_candidate *file) {
    uint32_t id = intern_pair(&registry->keys, file->directory, file->real);
    return id < registry->entries.len ? &registry->entries.items[id] : NULL;
}

/* Only the owner of both names can tell that a file was renamed, so it goes by inode if it can. */
static uint64_t owner_key(const pc_file_registry *registry, const pc_candidate *file) {
    struct stat status;
    if (file->rank != PC_NONE)
        return file->rank;
    if (registry->directories.items[file->directory].node || stat(file->real, &status) != 0)
        return pc_hash_bytes(pc_bytes_of(file->real), 0);
    return pc_hash_bytes((pc_bytes){(const uint8_t *)&status.st_ino, sizeof status.st_ino}, 0);
}

static bool settle_owner(pc_file_registry *registry, const pc_topology *topology,
                         const pc_candidates *files, pc_input_file *group, size_t count) {
    uint32_t owner = PC_NONE;
    for (size_t i = 0; i < count; i++) {
        const pc_registered_file *entry = entry_of(registry, &files->items[group[i].index]);
        if (!entry)
            return false;
        owner = entry->owner == PC_NONE ? owner : entry->owner;
    }
    if (owner == PC_NONE) { /* among the processes that see all files of the group */
        uint32_t node = group->owner;
        uint32_t first = node == PC_NONE ? 0 : topology->node_starts.items[node];
        uint32_t end =
            node == PC_NONE ? (uint32_t)topology->size : topology->node_starts.items[node + 1];
        owner =
            first + (uint32_t)(owner_key(registry, &files->items[group->index]) % (end - first));
    }
    for (size_t i = 0; i < count; i++) {
        pc_registered_file *entry = entry_of(registry, &files->items[group[i].index]);
        if (!entry)
            return false;
        group[i].owner = entry->owner = entry->owner == PC_NONE ? owner : entry->owner;
    }
    return true;
}

static bool list_candidates(const pc_file_registry *registry, const pc_commit *commit,
                            pc_file_list *listing, pc_error *err) {
    for (size_t i = 0; i < registry->entries.len; i++) {
        const pc_registered_file *entry = &registry->entries.items[i];
        pc_candidate file = entry->file;
        file.history = entry->is_listed ? PC_NO_HISTORY : PC_VANISHED;
        file.is_copy |= entry->is_duplicate;
        file.fingerprint = entry->has_fingerprint ? &entry->fingerprint : NULL;
        if (!entry->is_of_ended_job && !PC_PUSH(listing->files, file))
            return pc_fail_nomem(err);
    }
    pc_file_list_finish(listing, pc_topology_nodes(commit->topology));
    for (size_t i = 0; i < commit->count; i++)
        if (!pc_mark_output(listing, commit->outputs[i].path, PC_REPLACE_ANY, err))
            return false;
    return true;
}

/* A copy or a sum stays one when the dumps that it repeats are written again. */
static bool remember_duplicates(pc_file_registry *registry, const pc_candidates *files,
                                const pc_decision *decisions) {
    for (size_t i = 0; i < files->len; i++) {
        const pc_candidate *file = &files->items[i];
        bool is_superseded = decisions[i].kind == PC_SKIP_SUPERSEDED;
        if (decisions[i].kind != PC_SKIP_COPY && decisions[i].kind != PC_SKIP_SUM && !is_superseded)
            continue;
        if (!is_superseded && file->history == PC_VANISHED && !file->is_copy &&
            decisions[i].other != PC_NONE)
            file = &files->items[decisions[i].other]; /* its compressed form counts for now */
        pc_registered_file *entry = entry_of(registry, file);
        if (!entry)
            return false;
        entry->is_duplicate |= !is_superseded;
        entry->is_superseded |= is_superseded;
    }
    return true;
}

static bool choose_files(pc_file_registry *registry, const pc_commit *commit,
                         const pc_candidates *files, pc_input_files *sources) {
    const pc_merge_options *options = commit->options;
    const pc_policy policy = pc_policy_of(options);
    pc_decision *decisions = pc_resolve(files, &policy);
    if (!decisions)
        return false;
    pc_warnings warnings = {0};
    pc_explain(files, decisions, options->explain, &registry->told, &warnings);
    pc_warnings_print(&warnings, options->quiet);
    bool ok = remember_duplicates(registry, files, decisions) &&
              pc_input_files_add_used(sources, files, decisions);
    free(decisions);
    for (size_t first = 0, end = 0; ok && first < sources->len; first = end) {
        end = pc_input_files_group_end(sources, first);
        ok = settle_owner(registry, commit->topology, files, sources->items + first, end - first);
    }
    pc_input_files_sort(sources);
    return ok;
}

bool pc_file_registry_plan(pc_file_registry *registry, const pc_commit *commit, pc_buffer *plan,
                           pc_error *err) {
    pc_file_list listing = {.directories = registry->directories};
    pc_input_files sources = {0};
    bool ok = list_candidates(registry, commit, &listing, err) &&
              (choose_files(registry, commit, &listing.files, &sources) || pc_fail_nomem(err));
    if (ok)
        pc_input_files_pack_owned(&sources, 0, PC_NONE, plan);
    ok = ok && pc_buffer_finish(plan, err);
    registry->changed = !ok;
    listing.directories = (pc_directories){0};
    pc_file_list_free(&listing);
    free(sources.items);
    return ok;
}
