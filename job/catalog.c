#include "job/catalog.h"

#include "base/log.h"
#include "base/sort.h"
#include "job/earlier.h"
#include "job/merge.h"
#include "job/origins.h"
#include "job/peek.h"
#include "job/plan.h"

#include <sys/stat.h>

void pc_catalog_free(pc_catalog *catalog) {
    free(catalog->directories.items);
    free(catalog->directory_of.items);
    free(catalog->entries.items);
    for (size_t i = 0; i < catalog->entries_of.len; i++)
        free(catalog->entries_of.items[i].items);
    free(catalog->entries_of.items);
    pc_directory_index_free(&catalog->index);
    pc_strings_free(&catalog->sightings);
    pc_strings_free(&catalog->keys);
    pc_strings_free(&catalog->texts);
    pc_strings_free(&catalog->doubts_told);
    pc_strings_free(&catalog->jobs_told);
    *catalog = (pc_catalog){0};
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
static bool keep(pc_catalog *catalog, const char **text) {
    uint32_t id = *text ? pc_strings_intern(&catalog->texts, pc_bytes_of(*text)) : 0;
    if (*text && id != PC_NONE)
        *text = (const char *)catalog->texts.items[id].data;
    return id != PC_NONE;
}

/* Nodes look at different times, so whether they share a directory is judged once and then kept. */
static uint32_t add_directory(pc_catalog *catalog, pc_directory seen) {
    uint32_t sighting = intern_pair(&catalog->sightings, seen.node, seen.path);
    if (sighting == PC_NONE || !PC_RESERVE(catalog->directory_of, (size_t)sighting + 1))
        return PC_NONE;
    pc_directories *known = &catalog->directories;
    if (sighting == catalog->directory_of.len) {
        uint32_t id;
        if (!pc_directory_find(&catalog->index, known, &seen, &id) ||
            !PC_EXTEND(catalog->entries_of, known->len + 1) || !keep(catalog, &seen.path) ||
            !keep(catalog, &seen.host))
            return PC_NONE;
        id = PC_MIN(id, (uint32_t)known->len);
        if (id < known->len) {
            known->items[id].sightings++;
            known->items[id].node = PC_MIN(known->items[id].node, seen.node);
        } else if (!PC_PUSH(*known, seen)) {
            return PC_NONE;
        }
        catalog->directory_of.items[catalog->directory_of.len++] = id;
    }
    uint32_t id = catalog->directory_of.items[sighting];
    if (known->items[id].inode != seen.inode) /* it was made anew */
        pc_directory_index_free(&catalog->index);
    known->items[id].inode = seen.inode;
    known->items[id].changed = seen.changed;
    return id;
}

/* Whether the plan can stay. A dump that cannot be peeked at keeps its origin, with its values. */
static bool is_as_before(const pc_source *old, const pc_source *now) {
    if (old->has_origin && now->is_foreign)
        return true;
    return old->merged == now->merged && old->among_dumps == now->among_dumps &&
           old->has_origin == now->has_origin && old->has_origin_file == now->has_origin_file &&
           old->rank == now->rank && old->job == now->job && old->host == now->host &&
           old->start_ms == now->start_ms && old->refusal.code == now->refusal.code &&
           old->is_doubtful == now->is_doubtful;
}

static bool add_source(pc_catalog *catalog, pc_source source) {
    if (!keep(catalog, &source.path) || !keep(catalog, &source.real) ||
        !keep(catalog, &source.host) || !keep(catalog, &source.job) ||
        !keep(catalog, &source.merged) || !keep(catalog, &source.refusal.text) ||
        !PC_RESERVE(catalog->entries, catalog->entries.len + 1))
        return false;
    pc_ids *siblings = &catalog->entries_of.items[source.directory];
    uint32_t id = PC_RESERVE(*siblings, siblings->len + 1)
                      ? intern_pair(&catalog->keys, source.directory, source.real)
                      : PC_NONE;
    if (id == PC_NONE)
        return false;
    pc_catalog_entry *entry = &catalog->entries.items[id];
    bool is_new = id == catalog->entries.len;
    if (is_new) {
        catalog->entries.items[catalog->entries.len++] = (pc_catalog_entry){.owner = PC_NONE};
        siblings->items[siblings->len++] = id;
    }
    entry->is_listed = true;
    /* What was once a profile keeps its rank, with its last good values. */
    entry->source.is_foreign &= source.is_foreign;
    bool is_stray = pc_source_is_stray(&source) && (is_new || entry->source.is_foreign);
    /* A fault does not last: a watched file is read whenever it changes, and peeked at again. */
    if (!is_stray)
        source.refusal = (pc_refusal){0};
    if (!is_new && is_as_before(&entry->source, &source))
        return true;
    entry->source = source;
    return catalog->changed = true;
}

static void unlist(pc_catalog *catalog, uint32_t directory) {
    const pc_ids *ids = &catalog->entries_of.items[directory];
    for (size_t i = 0; i < ids->len; i++)
        catalog->entries.items[ids->items[i]].is_listed = false;
}

/* A file without a number that comes or goes changes the numbers of others. */
static void note_comings_and_goings(pc_catalog *catalog, uint32_t directory) {
    const pc_ids *ids = &catalog->entries_of.items[directory];
    for (size_t i = 0; i < ids->len; i++) {
        pc_catalog_entry *entry = &catalog->entries.items[ids->items[i]];
        catalog->changed |= entry->source.rank == PC_NONE && entry->is_listed != entry->was_listed;
        entry->was_listed = entry->is_listed;
    }
}

bool pc_catalog_add(pc_catalog *catalog, const pc_listing *listing, bool has_names, pc_error *err) {
    const pc_directories *seen = &listing->directories;
    uint32_t *ids = PC_NEW_ARRAY(uint32_t, seen->len);
    bool *is_told = PC_NEW_ARRAY(bool, seen->len); /* whether the listing says what is in it */
    bool ok = ids && is_told;
    for (size_t i = 0; ok && i < seen->len; i++) {
        ok = (ids[i] = add_directory(catalog, seen->items[i])) != PC_NONE;
        /* Of the nodes that see a directory, the first has the last word. */
        is_told[i] =
            ok && has_names && catalog->directories.items[ids[i]].node == seen->items[i].node;
        if (is_told[i])
            unlist(catalog, ids[i]);
    }
    for (size_t i = 0; ok && i < listing->sources.len; i++) {
        pc_source source = listing->sources.items[i];
        if (source.is_stream || source.directory >= seen->len)
            continue;
        is_told[source.directory] = has_names;
        source.directory = ids[source.directory];
        ok = add_source(catalog, source);
    }
    for (size_t i = 0; ok && i < seen->len; i++)
        if (is_told[i])
            note_comings_and_goings(catalog, ids[i]);
    free(is_told);
    free(ids);
    return ok || pc_fail_nomem(err);
}

/* Only the owner of both names can tell that a file was renamed, so it goes by inode if it can. */
static uint64_t owner_key(const pc_catalog *catalog, const pc_source *source) {
    struct stat status;
    if (source->numbered)
        return source->rank;
    if (catalog->directories.items[source->directory].node || stat(source->real, &status) != 0)
        return pc_hash_bytes(pc_bytes_of(source->real), 0);
    return pc_hash_bytes((pc_bytes){(const uint8_t *)&status.st_ino, sizeof status.st_ino}, 0);
}

/* Among the processes that see all files of the group. */
static uint32_t choose_owner(const pc_catalog *catalog, const pc_team *team, const pc_source *group,
                             size_t count) {
    uint32_t first = 0;
    uint32_t end = (uint32_t)team->size;
    for (size_t i = 0; i < count; i++) {
        const pc_directory *directory = &catalog->directories.items[group[i].directory];
        if (directory->sightings < pc_team_nodes(team)) {
            first = team->node_starts.items[directory->node];
            end = team->node_starts.items[directory->node + 1];
        }
    }
    return first + (uint32_t)(owner_key(catalog, group) % (end - first));
}

static bool settle_owner(pc_catalog *catalog, const pc_team *team, pc_source *group, size_t count) {
    uint32_t owner = PC_NONE;
    for (size_t i = 0; i < count; i++) {
        group[i].index = intern_pair(&catalog->keys, group[i].directory, group[i].real);
        if (group[i].index == PC_NONE)
            return false;
        if (catalog->entries.items[group[i].index].owner != PC_NONE)
            owner = catalog->entries.items[group[i].index].owner;
    }
    if (owner == PC_NONE)
        owner = choose_owner(catalog, team, group, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t *settled = &catalog->entries.items[group[i].index].owner;
        group[i].owner = *settled = *settled == PC_NONE ? owner : *settled;
    }
    return true;
}

static int compare_ranks(const void *left, const void *right) {
    return PC_ORDER(((const pc_source *)left)->rank, ((const pc_source *)right)->rank);
}

/* Whether the plan made its number up. See number_sources in job/plan.c. */
static bool was_given_rank(const pc_catalog_entry *entry, const pc_source *planned) {
    return entry->source.rank == PC_NONE && planned->rank != PC_NONE &&
           (!planned->merged || (planned->rank && strcmp(planned->merged, "0") == 0));
}

/* So that the files that are there have the numbers that a batch merge gives them. */
static void number_vanished_last(const pc_catalog *catalog, pc_sources *sources) {
    PC_SORT(*sources, compare_ranks);
    uint32_t next = PC_NONE;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < sources->len; i++) {
            pc_source *source = &sources->items[i];
            const pc_catalog_entry *entry = &catalog->entries.items[source->index];
            if (!was_given_rank(entry, source))
                continue;
            next = next == PC_NONE ? source->rank : next;
            if (entry->is_listed == (pass == 0))
                source->rank = next < PC_RANK_MAX ? next++ : PC_RANK_MAX;
        }
    }
}

static bool choose_jobs(pc_catalog *catalog, pc_sources *sources, const pc_job *job,
                        pc_error *err) {
    pc_sources others = {0};
    bool ok = pc_origins_choose(sources, job->only_job, &others, err);
    pc_origins_tell(&others, job, &catalog->jobs_told);
    free(others.items);
    return ok;
}

static void refuse_doubtful(pc_catalog *catalog, pc_sources *sources) {
    pc_peek_refuse_doubtful(sources, false);
    for (size_t i = 0; i < sources->len; i++) {
        const pc_source *source = &sources->items[i];
        size_t told = catalog->doubts_told.len;
        if (source->is_doubtful && pc_source_is_stray(source) &&
            pc_strings_intern(&catalog->doubts_told, pc_bytes_of(source->real)) >= told)
            pc_log_warning("%s: left out: %s", source->path, source->refusal.text);
    }
}

static bool choose_sources(pc_catalog *catalog, pc_listing *listing, const pc_delivery *delivery,
                           pc_error *err) {
    const pc_job unasked = {.quiet = true, .force = true};
    bool ok = true;
    for (size_t i = 0; ok && i < delivery->count; i++)
        ok = pc_job_drop_output(&unasked, listing, &delivery->outputs[i], err);
    refuse_doubtful(catalog, &listing->sources);
    return ok && pc_earlier_leave_out(listing, true, &(bool){false}, err) &&
           choose_jobs(catalog, &listing->sources, delivery->job, err) &&
           (pc_plan(listing, delivery->team, &delivery->job->only_ranks, &(pc_rankset){0}, err) ||
            err->code == PC_ERR_EMPTY);
}

bool pc_catalog_plan(pc_catalog *catalog, const pc_delivery *delivery, pc_buffer *plan,
                     pc_error *err) {
    pc_listing listing = {.directories = catalog->directories};
    pc_sources *sources = &listing.sources;
    bool ok = PC_EXTEND(*sources, catalog->entries.len) || pc_fail_nomem(err);
    for (size_t i = 0; ok && i < sources->len; i++)
        sources->items[i] = catalog->entries.items[i].source;
    ok = ok && choose_sources(catalog, &listing, delivery, err);
    for (size_t first = 0, end = 0; ok && first < sources->len; first = end) {
        end = pc_sources_group_end(sources, first);
        ok = settle_owner(catalog, delivery->team, sources->items + first, end - first) ||
             pc_fail_nomem(err);
    }
    if (ok && !delivery->job->only_ranks.len)
        number_vanished_last(catalog, sources);
    PC_SORT(*sources, pc_plan_compare_owners);
    pc_sources_pack_owned(sources, 0, PC_NONE, plan);
    ok = ok && pc_buffer_finish(plan, err);
    catalog->changed = !ok;
    listing.directories = (pc_directories){0};
    pc_listing_free(&listing);
    return ok;
}
