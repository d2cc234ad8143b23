#include "writer/common/claim.h"

#include "base/clock.h"
#include "base/env/liveness.h"
#include "base/env/owner_link.h"
#include "base/intern.h"
#include "base/rankset.h"
#include "writer/common/output.h"
#include "writer/common/warn.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_of_own_job(const pc_origin *other, const pc_identity *identity) {
    const pc_origin *own = &identity->origin;
    if (strcmp(other->job, own->job) == 0)
        return other->start_ms >= identity->launch_start_ms;
    return *own->array && strcmp(other->array, own->array) == 0;
}

static bool is_same_process(const pc_origin *a, const pc_origin *b) {
    return a->pid == b->pid && strcmp(a->host, b->host) == 0 && strcmp(a->job, b->job) == 0;
}

/* Ranks */

static bool name_rank(const char *pattern, pc_origin origin, uint32_t rank, pc_path *path) {
    origin.rank = rank;
    return pc_dump_name(pattern, &origin, path, &(pc_error){0});
}

static bool read_rank(const char *pattern, const pc_origin *own, uint32_t rank, pc_origin *found) {
    pc_path path;
    return name_rank(pattern, *own, rank, &path) && pc_dump_read_origin(path.text, found);
}

static bool has_dumped(const char *pattern, const pc_identity *identity, uint32_t rank) {
    pc_origin found;
    return read_rank(pattern, &identity->origin, rank, &found) && is_of_own_job(&found, identity);
}

/* Skips the ranks that have dumps, in few reads even after thousands of commands. */
static uint32_t skip_dumped(const char *pattern, const pc_identity *identity, uint32_t rank) {
    uint32_t step = 1;
    while (step) {
        bool is_taken = rank + step < PC_RANK_MAX && has_dumped(pattern, identity, rank + step - 1);
        rank += is_taken ? step : 0;
        step = is_taken ? 2 * step : step / 2;
    }
    return rank;
}

/* The lock comes before the look at the file, since a sibling dumps before it lets go. */
static bool try_rank(const char *pattern, const pc_identity *identity, uint32_t rank) {
    const pc_origin *own = &identity->origin;
    pc_path path;
    if (!name_rank(pattern, *own, rank, &path))
        return true;
    uint64_t job = pc_hash_bytes(pc_bytes_of(*own->array ? own->array : own->job), 0);
    pc_live_lock lock;
    if (!pc_live_lock_try(pc_hash_bytes(pc_bytes_of(path.text), job), &lock))
        return false;
    if (!has_dumped(pattern, identity, rank))
        return true;
    pc_live_lock_release(&lock);
    return false;
}

static void take_free_rank(const char *pattern, pc_identity *identity) {
    pc_origin *own = &identity->origin;
    pc_origin found;
    if (read_rank(pattern, own, own->rank, &found) && is_same_process(&found, own))
        return; /* it dumped before an exec */
    uint32_t rank = skip_dumped(pattern, identity, own->rank);
    while (rank < PC_RANK_MAX && !try_rank(pattern, identity, rank))
        rank++;
    own->rank = rank;
    /* The lower ranks exist, but in an array they may be those of other jobs. */
    own->size = *own->array ? 0 : rank + 1;
}

/* The ranks of a launch cannot communicate, so each derives the suffix from the dumps that
 * the launch before has left, or takes it from a rank that has replaced one of them. Only a folder
 * that the nodes share has both the first rank's dump and the last's. */
static void add_launch_suffix(const char *pattern, pc_identity *identity) {
    pc_origin *own = &identity->origin;
    size_t len = strlen(own->job);
    pc_origin ends[2];
    for (size_t i = 0; i < PC_COUNT(ends); i++) {
        pc_origin *end = &ends[i];
        if (!read_rank(pattern, own, i ? own->size - 1 : 0, end) ||
            strncmp(end->job, own->job, len) != 0)
            return;
        if (end->start_ms >= identity->launch_start_ms) {
            memcpy(own->job, end->job, sizeof own->job);
            return;
        }
    }
    enum { SKEW_MAX_MS = 10000 }; /* further apart, one node's disk has dumps of two launches */
    if (strcmp(ends[0].job, ends[1].job) == 0 &&
        imaxabs(ends[0].start_ms - ends[1].start_ms) < SKEW_MAX_MS)
        snprintf(own->job + len, sizeof own->job - len, "-%06" PRIx64,
                 (uint64_t)ends[0].start_ms & 0xFFFFFF);
}

void pc_claim_rank(const char *pattern, pc_identity *identity) {
    if (identity->needs_launch_suffix)
        add_launch_suffix(pattern, identity);
    if (!identity->has_rank)
        take_free_rank(pattern, identity);
}

/* Names */

/* A dump that was taken after this process began is no leftover of an earlier run either. */
static bool must_stay(const char *path, const pc_identity *identity) {
    pc_origin other;
    if (!pc_dump_read_origin(path, &other))
        return false;
    int64_t taken_ms = other.start_ms + other.elapsed_ms;
    return is_of_own_job(&other, identity) || taken_ms > identity->origin.start_ms ||
           pc_writer_is_running(path, &other);
}

/* A claim lasts for one write. One that is far older stays, but its owner was most likely killed.
 */
static void warn_if_abandoned(const char *link, const pc_owner *owner) {
    enum { ABANDONED_SECONDS = 60 };
    static atomic_bool has_warned;
    struct stat status;
    if (lstat(link, &status) == 0 && pc_clock_wall() - (double)status.st_mtime > ABANDONED_SECONDS)
        pc_warn_once(
            &has_warned,
            "%s keeps this dump from its usual name; remove it if process %ld on %s has ended",
            link, owner->pid, owner->host);
}

/* False if another writer may be about to take the name. If the link fails for another cause,
 * storing the dump will tell why. */
static bool guard(pc_name_claim *claim) {
    pc_path link;
    if (!pc_path_hidden_beside(claim->path.text, "claim", &link, &(pc_error){0}))
        return true;
    pc_owner owner;
    pc_link_state state = pc_owner_link_take(link.text, PC_FLOCK_NONE, &owner);
    if (state == PC_LINK_TAKEN)
        claim->guard_file = link;
    if (state == PC_LINK_DOUBTFUL)
        warn_if_abandoned(link.text, &owner);
    return state == PC_LINK_TAKEN || state == PC_LINK_FAILED;
}

void pc_claim_end(pc_name_claim *claim) {
    if (*claim->guard_file.text)
        unlink(claim->guard_file.text);
    *claim->guard_file.text = 0;
}

static bool try_name(pc_name_claim *claim, const pc_identity *identity, uint64_t number) {
    char *suffix = claim->path.text + claim->rank_len;
    *suffix = 0;
    if (number)
        snprintf(suffix, PC_PID_SUFFIX_SIZE, PC_CHILD_SUFFIX "%" PRIu64, number);
    /* The first look spares the guard, which would turn the name's rightful writer away. */
    if (must_stay(claim->path.text, identity) || !guard(claim))
        return false;
    if (!must_stay(claim->path.text, identity))
        return true;
    pc_claim_end(claim);
    return false;
}

bool pc_claim_name(pc_name_claim *claim, pc_identity *identity) {
    pc_origin *own = &identity->origin;
    pc_origin found;
    /* Someone may have removed our dump, and another writer have taken the name since. */
    if (claim->has_dump && pc_dump_read_origin(claim->path.text, &found) &&
        is_same_process(&found, own))
        return false;
    pc_path before = claim->path;
    uint64_t pid = own->is_child ? own->pid : (uint64_t)getpid();
    uint64_t number = own->is_child ? pid : 0;
    while (!try_name(claim, identity, number))
        number = number ? number + PC_PID_REUSE_STEP : pid;
    if (own->is_child && !claim->has_dump) /* children with one id are told apart by this */
        own->pid = (uint32_t)(number % INT32_MAX);
    return strcmp(before.text, claim->path.text) != 0;
}
