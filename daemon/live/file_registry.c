#include "daemon/live/file_registry.h"

#include "base/log.h"
#include "base/sort.h"
#include "job/batch_merge.h"
#include "job/input/assign.h"
#include "job/input/probe.h"
#include "job/input/select_job.h"
#include "job/input/skip_merged.h"

#include <sys/stat.h>

void pc_file_registry_free(pc_file_registry *registry) {
    free(registry->directories.items);
    free(registry->directory_of.items);
    free(registry->entries.items);
    for (size_t i = 0; i < registry->entries_of.len; i++)
        free(registry->entries_of.items[i].items);
    free(registry->entries_of.items);
    pc_directory_index_free(&registry->index);
    pc_strings_free(&registry->sightings);
    pc_strings_free(&registry->keys);
    pc_strings_free(&registry->texts);
    pc_strings_free(&registry->doubts_told);
    pc_strings_free(&registry->jobs_told);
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

/* Points `*text`, unless it is NULL, at the catalog's own copy. Equal texts get equal pointers. */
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
            !PC_EXTEND(registry->entries_of, known->len + 1) || !keep(registry, &seen.path) ||
            !keep(registry, &seen.host))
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

/* Whether the plan can stay. A dump that cannot be peeked at keeps its origin, with its values. */
static bool is_as_before(const pc_input_file *old, const pc_input_file *now) {
    if (old->has_origin && now->is_foreign)
        return true;
    return old->merged == now->merged && old->among_dumps == now->among_dumps &&
           old->has_origin == now->has_origin && old->has_origin_file == now->has_origin_file &&
           old->rank == now->rank && old->job == now->job && old->host == now->host &&
           old->start_ms == now->start_ms && old->refusal.code == now->refusal.code &&
           old->is_doubtful == now->is_doubtful;
}

static bool add_source(pc_file_registry *registry, pc_input_file source) {
    if (!keep(registry, &source.path) || !keep(registry, &source.real) ||
        !keep(registry, &source.host) || !keep(registry, &source.job) ||
        !keep(registry, &source.merged) || !keep(registry, &source.refusal.text) ||
        !PC_RESERVE(registry->entries, registry->entries.len + 1))
        return false;
    pc_ids *siblings = &registry->entries_of.items[source.directory];
    uint32_t id = PC_RESERVE(*siblings, siblings->len + 1)
                      ? intern_pair(&registry->keys, source.directory, source.real)
                      : PC_NONE;
    if (id == PC_NONE)
        return false;
    pc_file_registry_entry *entry = &registry->entries.items[id];
    bool is_new = id == registry->entries.len;
    if (is_new) {
        registry->entries.items[registry->entries.len++] =
            (pc_file_registry_entry){.owner = PC_NONE};
        siblings->items[siblings->len++] = id;
    }
    entry->is_listed = true;
    /* What was once a profile keeps its rank, with its last good values. */
    entry->source.is_foreign &= source.is_foreign;
    bool is_stray = pc_input_file_is_stray(&source) && (is_new || entry->source.is_foreign);
    /* A fault does not last: a watched file is read whenever it changes, and peeked at again. */
    if (!is_stray)
        source.refusal = (pc_refusal){0};
    if (!is_new && is_as_before(&entry->source, &source))
        return true;
    entry->source = source;
    return registry->changed = true;
}

static void unlist(pc_file_registry *registry, uint32_t directory) {
    const pc_ids *ids = &registry->entries_of.items[directory];
    for (size_t i = 0; i < ids->len; i++)
        registry->entries.items[ids->items[i]].is_listed = false;
}

/* A file without a number that comes or goes changes the numbers of others. */
static void note_comings_and_goings(pc_file_registry *registry, uint32_t directory) {
    const pc_ids *ids = &registry->entries_of.items[directory];
    for (size_t i = 0; i < ids->len; i++) {
        pc_file_registry_entry *entry = &registry->entries.items[ids->items[i]];
        registry->changed |= entry->source.rank == PC_NONE && entry->is_listed != entry->was_listed;
        entry->was_listed = entry->is_listed;
    }
}

bool pc_file_registry_add(pc_file_registry *registry, const pc_file_list *listing, bool has_names,
                          pc_error *err) {
    const pc_directories *seen = &listing->directories;
    uint32_t *ids = PC_NEW_ARRAY(uint32_t, seen->len);
    bool *is_told = PC_NEW_ARRAY(bool, seen->len); /* whether the listing says what is in it */
    bool ok = ids && is_told;
    for (size_t i = 0; ok && i < seen->len; i++) {
        ok = (ids[i] = add_directory(registry, seen->items[i])) != PC_NONE;
        /* Of the nodes that see a directory, the first has the last word. */
        is_told[i] =
            ok && has_names && registry->directories.items[ids[i]].node == seen->items[i].node;
        if (is_told[i])
            unlist(registry, ids[i]);
    }
    for (size_t i = 0; ok && i < listing->sources.len; i++) {
        pc_input_file source = listing->sources.items[i];
        if (source.is_stream || source.directory >= seen->len)
            continue;
        is_told[source.directory] = has_names;
        source.directory = ids[source.directory];
        ok = add_source(registry, source);
    }
    for (size_t i = 0; ok && i < seen->len; i++)
        if (is_told[i])
            note_comings_and_goings(registry, ids[i]);
    free(is_told);
    free(ids);
    return ok || pc_fail_nomem(err);
}

/* Only the owner of both names can tell that a file was renamed, so it goes by inode if it can. */
static uint64_t owner_key(const pc_file_registry *registry, const pc_input_file *source) {
    struct stat status;
    if (source->numbered)
        return source->rank;
    if (registry->directories.items[source->directory].node || stat(source->real, &status) != 0)
        return pc_hash_bytes(pc_bytes_of(source->real), 0);
    return pc_hash_bytes((pc_bytes){(const uint8_t *)&status.st_ino, sizeof status.st_ino}, 0);
}

/* Among the processes that see all files of the group. */
static uint32_t choose_owner(const pc_file_registry *registry, const pc_topology *topology,
                             const pc_input_file *group, size_t count) {
    uint32_t first = 0;
    uint32_t end = (uint32_t)topology->size;
    for (size_t i = 0; i < count; i++) {
        const pc_directory *directory = &registry->directories.items[group[i].directory];
        if (directory->sightings < pc_topology_nodes(topology)) {
            first = topology->node_starts.items[directory->node];
            end = topology->node_starts.items[directory->node + 1];
        }
    }
    return first + (uint32_t)(owner_key(registry, group) % (end - first));
}

static bool settle_owner(pc_file_registry *registry, const pc_topology *topology,
                         pc_input_file *group, size_t count) {
    uint32_t owner = PC_NONE;
    for (size_t i = 0; i < count; i++) {
        group[i].index = intern_pair(&registry->keys, group[i].directory, group[i].real);
        if (group[i].index == PC_NONE)
            return false;
        if (registry->entries.items[group[i].index].owner != PC_NONE)
            owner = registry->entries.items[group[i].index].owner;
    }
    if (owner == PC_NONE)
        owner = choose_owner(registry, topology, group, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t *settled = &registry->entries.items[group[i].index].owner;
        group[i].owner = *settled = *settled == PC_NONE ? owner : *settled;
    }
    return true;
}

static int compare_ranks(const void *left, const void *right) {
    return PC_ORDER(((const pc_input_file *)left)->rank, ((const pc_input_file *)right)->rank);
}

/* Whether the plan made its number up. See number_sources in job/input/assign.c. */
static bool was_given_rank(const pc_file_registry_entry *entry, const pc_input_file *planned) {
    return entry->source.rank == PC_NONE && planned->rank != PC_NONE &&
           (!planned->merged || (planned->rank && strcmp(planned->merged, "0") == 0));
}

/* So that the files that are there have the numbers that a batch merge gives them. */
static void number_vanished_last(const pc_file_registry *registry, pc_input_files *sources) {
    PC_SORT(*sources, compare_ranks);
    uint32_t next = PC_NONE;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < sources->len; i++) {
            pc_input_file *source = &sources->items[i];
            const pc_file_registry_entry *entry = &registry->entries.items[source->index];
            if (!was_given_rank(entry, source))
                continue;
            next = next == PC_NONE ? source->rank : next;
            if (entry->is_listed == (pass == 0))
                source->rank = next < PC_RANK_MAX ? next++ : PC_RANK_MAX;
        }
    }
}

static bool choose_jobs(pc_file_registry *registry, pc_input_files *sources,
                        const pc_merge_options *options, pc_error *err) {
    pc_input_files others = {0};
    bool ok = pc_origins_choose(sources, options->only_job, &others, err);
    pc_origins_tell(&others, options, &registry->jobs_told);
    free(others.items);
    return ok;
}

static void refuse_doubtful(pc_file_registry *registry, pc_input_files *sources) {
    pc_probe_refuse_doubtful(sources, false);
    for (size_t i = 0; i < sources->len; i++) {
        const pc_input_file *source = &sources->items[i];
        size_t told = registry->doubts_told.len;
        if (source->is_doubtful && pc_input_file_is_stray(source) &&
            pc_strings_intern(&registry->doubts_told, pc_bytes_of(source->real)) >= told)
            pc_log_warning("%s: left out: %s", source->path, source->refusal.text);
    }
}

static bool choose_sources(pc_file_registry *registry, pc_file_list *listing,
                           const pc_commit *commit, pc_error *err) {
    const pc_merge_options unasked = {.quiet = true, .force = true};
    bool ok = true;
    for (size_t i = 0; ok && i < commit->count; i++)
        ok = pc_job_drop_output(&unasked, listing, &commit->outputs[i], err);
    refuse_doubtful(registry, &listing->sources);
    return ok && pc_earlier_leave_out(listing, true, &(bool){false}, err) &&
           choose_jobs(registry, &listing->sources, commit->job, err) &&
           (pc_assign_readers(listing, commit->topology, &commit->job->only_ranks, &(pc_rankset){0},
                              err) ||
            err->code == PC_ERR_EMPTY);
}

bool pc_file_registry_plan(pc_file_registry *registry, const pc_commit *commit, pc_buffer *plan,
                           pc_error *err) {
    pc_file_list listing = {.directories = registry->directories};
    pc_input_files *sources = &listing.sources;
    bool ok = PC_EXTEND(*sources, registry->entries.len) || pc_fail_nomem(err);
    for (size_t i = 0; ok && i < sources->len; i++)
        sources->items[i] = registry->entries.items[i].source;
    ok = ok && choose_sources(registry, &listing, commit, err);
    for (size_t first = 0, end = 0; ok && first < sources->len; first = end) {
        end = pc_input_files_group_end(sources, first);
        ok = settle_owner(registry, commit->topology, sources->items + first, end - first) ||
             pc_fail_nomem(err);
    }
    if (ok && !commit->job->only_ranks.len)
        number_vanished_last(registry, sources);
    PC_SORT(*sources, pc_plan_compare_owners);
    pc_input_files_pack_owned(sources, 0, PC_NONE, plan);
    ok = ok && pc_buffer_finish(plan, err);
    registry->changed = !ok;
    listing.directories = (pc_directories){0};
    pc_file_list_free(&listing);
    return ok;
}
