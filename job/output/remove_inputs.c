#include "job/output/remove_inputs.h"

#include "base/atomic_file.h"
#include "base/env/launcher.h"
#include "base/env/origin.h"
#include "base/intern.h"
#include "base/log.h"
#include "job/io_error.h"
#include "job/rpc/collective.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* What became of a claim, as the outcome of a receipt. */
#define GONE PC_WHOLE
#define RENAMED PC_PARTIAL
#define LEFT_IN_PLACE PC_SELECTED
#define CHANGED PC_SKIPPED
#define STUCK PC_FAILED

/* A claim on its way to one of the nodes that may have its file. */
typedef struct {
    pc_removal_item claim;
    uint32_t index; /* of the claim */
    uint32_t owner; /* the position of that node's leader */
    bool is_guess;  /* its host is absent, but may have shared the directory with rank 0 */
} errand;

typedef struct {
    const pc_topology *topology;
    PC_VECTOR(errand) errands; /* of the subtree, in the order of their owners */
    pc_file_statuses statuses;
} removal;

static void pack_claim(const pc_removal_item *claim, pc_buffer *out) {
    pc_pack_string(out, claim->path);
    pc_pack_string(out, claim->host);
    pc_file_id_pack(claim->stamp, out);
    pc_pack_uint(out, claim->disposal);
}

static pc_removal_item unpack_claim(pc_arena *arena, pc_unpacker *in) {
    pc_removal_item claim;
    claim.path = pc_unpack_string(in, arena);
    claim.host = pc_unpack_string(in, arena);
    claim.stamp = pc_file_id_unpack(in);
    claim.disposal = pc_unpack_below(in, PC_DISPOSALS);
    return claim;
}

void pc_removal_items_pack(const pc_removal_items *claims, pc_buffer *out) {
    pc_pack_array(out, claims->len);
    for (size_t i = 0; i < claims->len; i++)
        pack_claim(&claims->items[i], out);
}

void pc_removal_items_unpack(pc_removal_items *claims, pc_arena *arena, pc_unpacker *in) {
    for (size_t left = pc_unpack_array(in); left && !in->failure; left--) {
        pc_removal_item claim = unpack_claim(arena, in);
        pc_unpack_allocated(in, in->failure || PC_PUSH(*claims, claim));
    }
}

static pc_outcome set_aside(const char *path, pc_error *remark) {
    pc_path aside;
    char suffix[32] = "partial";
    for (unsigned copy = 2; pc_path_hidden_beside(path, suffix, &aside, remark); copy++) {
        bool is_taken;
        if (!pc_path_exists(aside.text, &is_taken, remark))
            break;
        if (is_taken) {
            snprintf(suffix, sizeof suffix, "partial%u", copy);
        } else if (rename(path, aside.text) == 0) {
            pc_error_set(remark, PC_OK, "was only partly read, so it is kept as %s",
                         pc_path_base(aside.text));
            return RENAMED;
        } else {
            pc_error_set_errno(remark, "cannot rename");
            break;
        }
    }
    return STUCK;
}

/* An input may be a link to another input, which has just been removed. */
static bool remove_dead_link(const char *path) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT;
    return !S_ISLNK(status.st_mode) || unlink(path) == 0 || errno == ENOENT;
}

static pc_outcome carry_out(const pc_removal_item *claim, pc_error *remark) {
    struct stat status;
    if (stat(claim->path, &status) == 0) {
        if (!pc_file_id_same(claim->stamp, pc_file_id_of(&status)))
            return CHANGED;
        if (pc_removal_leaves_file(claim))
            return LEFT_IN_PLACE;
        if (claim->disposal == PC_SET_ASIDE)
            return set_aside(claim->path, remark);
        if (unlink(claim->path) == 0)
            return GONE;
    }
    if (errno == ENOENT && (pc_removal_leaves_file(claim) || remove_dead_link(claim->path)))
        return GONE;
    pc_error_set_errno(remark, "cannot remove");
    return STUCK;
}

/* One that stays does no harm. */
static void remove_origin_file(const char *path) {
    pc_path beside;
    if (pc_path_hidden_beside(path, PC_ORIGIN_SUFFIX, &beside, &(pc_error){0}))
        unlink(beside.text);
}

static bool same_parent(const char *a, const char *b) {
    size_t len = (size_t)(pc_path_base(a) - a);
    return len == (size_t)(pc_path_base(b) - b) && strncmp(a, b, len) == 0;
}

/* A directory that is gone, or cannot be synced at all, must not keep the journal for good. */
static bool sync_removal(const char *path, pc_error *err) {
    return !path || pc_file_sync_parent(path, err) || pc_path_is_to_blame(errno) ||
           errno == EROFS || errno == ENOTSUP;
}

/* The claim's directory, as its host sees it. PC_NONE if memory ran out. */
static uint32_t intern_place(pc_strings *places, const pc_removal_item *claim) {
    pc_buffer key = {0};
    pc_buffer_printf(&key, "%.*s %s", (int)(pc_path_base(claim->path) - claim->path), claim->path,
                     claim->host);
    uint32_t id = key.failure ? PC_NONE : pc_strings_intern(places, pc_buffer_bytes(&key));
    pc_buffer_free(&key);
    return id;
}

/* One claimed file that is here shows that its directory is shared, so its missing ones are gone.
 */
static bool confirm_guesses(removal *r) {
    pc_strings places = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < r->errands.len; i++) {
        const errand *task = &r->errands.items[i];
        if (task->is_guess && pc_file_id_fits(task->claim.stamp, task->claim.path))
            ok = intern_place(&places, &task->claim) != PC_NONE;
    }
    size_t shared = places.len;
    for (size_t i = 0; ok && shared && i < r->errands.len; i++) {
        errand *task = &r->errands.items[i];
        uint32_t place = intern_place(&places, &task->claim);
        task->is_guess &= place >= shared;
        ok = place != PC_NONE;
    }
    pc_strings_free(&places);
    return ok;
}

static bool work(void *state, pc_error *err) {
    removal *r = state;
    if (!confirm_guesses(r))
        return pc_fail_nomem(err);
    const char *unsynced = NULL; /* a file that is gone, though a power cut could bring it back */
    for (size_t i = 0; i < r->errands.len && r->errands.items[i].owner == r->topology->position;
         i++) {
        const errand *task = &r->errands.items[i];
        const pc_removal_item *claim = &task->claim;
        if (task->is_guess)
            continue;
        pc_error remark = {0};
        pc_outcome outcome = carry_out(claim, &remark);
        if (outcome == GONE && claim->disposal == PC_DELETE_WITH_ORIGIN)
            remove_origin_file(claim->path);
        if (!pc_file_statuses_add(
                &r->statuses,
                (pc_file_status){.index = task->index, .outcome = outcome, .remark = remark.text},
                err))
            return false;
        if (unsynced && !same_parent(unsynced, claim->path) && !sync_removal(unsynced, err))
            return false;
        unsynced = claim->path;
    }
    return sync_removal(unsynced, err);
}

static void pack_order(const void *state, const pc_child *child, pc_buffer *out) {
    const removal *r = state;
    for (size_t i = 0; i < r->errands.len && r->errands.items[i].owner < child->end; i++) {
        const errand *task = &r->errands.items[i];
        if (task->owner < child->first)
            continue;
        pack_claim(&task->claim, out);
        pc_pack_uint(out, task->index);
        pc_pack_uint(out, task->owner);
    }
}

static void pack_result(const void *state, pc_buffer *out) {
    pc_file_statuses_pack(&((const removal *)state)->statuses, out);
}

static bool absorb_result(void *state, pc_unpacker *in, pc_error *err) {
    return pc_file_statuses_absorb(&((removal *)state)->statuses, in, err);
}

static pc_collective step_of(removal *r) {
    return (pc_collective){PC_RPC_REMOVE, r, pack_order, work, pack_result, absorb_result, NULL};
}

void pc_removal_follow(pc_topology *topology, pc_unpacker *order) {
    removal r = {.topology = topology};
    while (order->rest.len && !order->failure) {
        errand task = {.claim = unpack_claim(&r.statuses.arena, order)};
        task.index = pc_unpack_below(order, PC_NONE);
        task.owner = pc_unpack_below(order, PC_NONE);
        pc_unpack_allocated(order, PC_PUSH(r.errands, task));
    }
    pc_collective step = step_of(&r);
    pc_collective_follow(topology, &step, order);
    free(r.errands.items);
    pc_file_statuses_free(&r.statuses);
}

/* By path, so that each directory is synced once. */
static int compare_errands(const void *left, const void *right) {
    const errand *a = left;
    const errand *b = right;
    return a->owner != b->owner ? PC_ORDER(a->owner, b->owner)
                                : strcmp(a->claim.path, b->claim.path);
}

/* Gives each claim to every node of its host's name, or else to rank 0. */
static bool address_claims(removal *r, const pc_removal_items *claims) {
    const pc_topology *topology = r->topology;
    char own[PC_HOST_NAME_SIZE];
    pc_strings hosts = {0};
    PC_VECTOR(pc_ids) leaders = {0}; /* by host */
    bool ok = true;
    for (size_t node = 0; ok && node < topology->nodes.len; node++) {
        const char *host = node ? topology->nodes.items[node].host : pc_host_name(own);
        uint32_t id = pc_strings_intern(&hosts, pc_bytes_of(host));
        ok = id != PC_NONE && PC_EXTEND(leaders, (size_t)id + 1) &&
             PC_PUSH(leaders.items[id], topology->node_starts.items[node]);
    }
    for (uint32_t i = 0; ok && i < claims->len; i++) {
        uint32_t id = pc_strings_intern(&hosts, pc_bytes_of(claims->items[i].host));
        if (id >= leaders.len)
            ok = id != PC_NONE && PC_PUSH(r->errands, (errand){claims->items[i], i, 0, true});
        for (size_t at = 0; ok && id < leaders.len && at < leaders.items[id].len; at++)
            ok = PC_PUSH(r->errands, (errand){claims->items[i], i, leaders.items[id].items[at]});
    }
    PC_SORT(r->errands, compare_errands);
    for (size_t id = 0; id < leaders.len; id++)
        free(leaders.items[id].items);
    free(leaders.items);
    pc_strings_free(&hosts);
    return ok;
}

/* Nodes that share a host name all answer for a file. The one that had it has the last word. */
static int compare_receipts(const void *left, const void *right) {
    static const int weight[PC_OUTCOMES] = {
        [STUCK] = 0, [LEFT_IN_PLACE] = 0, [RENAMED] = 1, [GONE] = 2, [CHANGED] = 3};
    const pc_file_status *a = left;
    const pc_file_status *b = right;
    return a->index != b->index ? PC_ORDER(a->index, b->index)
                                : PC_ORDER(weight[a->outcome], weight[b->outcome]);
}

/* Whether the claim is settled. */
static bool report(const pc_removal_item *claim, const pc_file_status *file_status, bool quiet) {
    if (file_status->outcome == STUCK)
        pc_log_warning("%s: %s; it is in the output, so later runs will pass over it", claim->path,
                       file_status->remark);
    else if (file_status->outcome == CHANGED && !pc_removal_leaves_file(claim))
        pc_log_warning("%s: not removed: it has changed since it was read", claim->path);
    else if (file_status->outcome == RENAMED)
        pc_log_note(quiet, "%s %s", claim->path, file_status->remark);
    return file_status->outcome != STUCK && file_status->outcome != LEFT_IN_PLACE;
}

bool pc_removal(pc_topology *topology, pc_removal_items *claims, bool quiet, pc_error *err) {
    removal r = {.topology = topology};
    pc_collective step = step_of(&r);
    bool ok = !claims->len || ((address_claims(&r, claims) || pc_fail_nomem(err)) &&
                               pc_collective_run(topology, &step, err));
    free(r.errands.items);
    PC_SORT(r.statuses.list, compare_receipts);
    size_t open = 0;
    for (size_t i = 0, at = 0; ok && i < claims->len; i++) {
        while (at < r.statuses.list.len && r.statuses.list.items[at].index < i)
            at++;
        bool answered = at < r.statuses.list.len && r.statuses.list.items[at].index == i;
        if (!answered || !report(&claims->items[i], &r.statuses.list.items[at], quiet))
            claims->items[open++] = claims->items[i];
    }
    if (ok)
        claims->len = open;
    pc_file_statuses_free(&r.statuses);
    return ok;
}
