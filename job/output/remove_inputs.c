#include "job/output/remove_inputs.h"

#include "base/atomic_file.h"
#include "base/env/launcher.h"
#include "base/env/origin.h"
#include "base/intern.h"
#include "job/io_error.h"
#include "job/rpc/collective.h"

#include <errno.h>
#include <unistd.h>

/* What became of a removal, as the outcome of a status. */
#define GONE PC_WHOLE
#define RENAMED PC_PARTIAL
#define LEFT_IN_PLACE PC_SELECTED
#define CHANGED PC_SKIPPED
#define STUCK PC_FAILED

/* A removal on its way to one of the nodes that may have its file. */
typedef struct {
    pc_removal_item removal;
    uint32_t index; /* of the removal */
    uint32_t owner; /* the position of the process */
    bool is_guess;  /* its host is absent, but may have shared the directory with rank 0 */
} task;

typedef struct {
    const pc_topology *topology;
    PC_VECTOR(task) tasks; /* of the subtree, in the order of their owners */
    pc_file_statuses statuses;
} remover;

static void pack_removal(const pc_removal_item *removal, pc_buffer *out) {
    pc_pack_string(out, removal->path);
    pc_pack_string(out, removal->host);
    pc_file_id_pack(removal->id, out);
    pc_pack_uint(out, removal->disposal);
}

static pc_removal_item unpack_removal(pc_arena *arena, pc_unpacker *in) {
    pc_removal_item removal = {.reader = PC_NONE};
    removal.path = pc_unpack_string(in, arena);
    removal.host = pc_unpack_string(in, arena);
    removal.id = pc_file_id_unpack(in);
    removal.disposal = pc_unpack_below(in, PC_DISPOSALS);
    return removal;
}

void pc_removal_items_pack(const pc_removal_items *removals, pc_buffer *out) {
    pc_pack_array(out, removals->len);
    for (size_t i = 0; i < removals->len; i++)
        pack_removal(&removals->items[i], out);
}

void pc_removal_items_unpack(pc_removal_items *removals, pc_arena *arena, pc_unpacker *in) {
    for (size_t left = pc_unpack_array(in); left && !in->failure; left--) {
        pc_removal_item removal = unpack_removal(arena, in);
        pc_unpack_allocated(in, in->failure || PC_PUSH(*removals, removal));
    }
}

static pc_outcome set_aside(const char *path, pc_error *remark) {
    pc_path aside;
    if (!pc_file_move_aside(path, "partial", &aside, remark))
        return STUCK;
    pc_error_set(remark, PC_OK, "was only partly read, so it is kept as %s",
                 pc_path_base(aside.text));
    return RENAMED;
}

/* An input may be a link to another input, which has just been removed. */
static bool remove_dead_link(const char *path) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT;
    return !S_ISLNK(status.st_mode) || unlink(path) == 0 || errno == ENOENT;
}

static pc_outcome carry_out(const pc_removal_item *removal, pc_error *remark) {
    struct stat status;
    if (stat(removal->path, &status) == 0) {
        if (!pc_file_id_same(removal->id, pc_file_id_of(&status)))
            return CHANGED;
        if (pc_removal_leaves_file(removal))
            return LEFT_IN_PLACE;
        if (removal->disposal == PC_SET_ASIDE)
            return set_aside(removal->path, remark);
        if (unlink(removal->path) == 0)
            return GONE;
    }
    if (errno == ENOENT && (pc_removal_leaves_file(removal) || remove_dead_link(removal->path)))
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

/* The removal's directory, as its host sees it. PC_NONE if memory ran out. */
static uint32_t intern_place(pc_strings *places, const pc_removal_item *removal) {
    pc_buffer key = {0};
    pc_buffer_printf(&key, "%.*s %s", (int)(pc_path_base(removal->path) - removal->path),
                     removal->path, removal->host);
    uint32_t id = key.failure ? PC_NONE : pc_strings_intern(places, pc_buffer_bytes(&key));
    pc_buffer_free(&key);
    return id;
}

/* One such file that is here shows that its directory is shared, so its missing ones are gone.
 */
static bool confirm_guesses(remover *r) {
    pc_strings places = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < r->tasks.len; i++) {
        const task *t = &r->tasks.items[i];
        if (t->is_guess && pc_file_id_fits(t->removal.id, t->removal.path))
            ok = intern_place(&places, &t->removal) != PC_NONE;
    }
    size_t shared = places.len;
    for (size_t i = 0; ok && shared && i < r->tasks.len; i++) {
        task *t = &r->tasks.items[i];
        uint32_t place = intern_place(&places, &t->removal);
        t->is_guess &= place >= shared;
        ok = place != PC_NONE;
    }
    pc_strings_free(&places);
    return ok;
}

static bool work(void *state, pc_error *err) {
    remover *r = state;
    if (!confirm_guesses(r))
        return pc_fail_nomem(err);
    const char *unsynced = NULL; /* a file that is gone, though a power cut could bring it back */
    for (size_t i = 0; i < r->tasks.len && r->tasks.items[i].owner == r->topology->position; i++) {
        const task *t = &r->tasks.items[i];
        const pc_removal_item *removal = &t->removal;
        if (t->is_guess)
            continue;
        pc_error remark = {0};
        pc_outcome outcome = carry_out(removal, &remark);
        if (outcome == GONE && removal->disposal == PC_DELETE_WITH_ORIGIN)
            remove_origin_file(removal->path);
        if (!pc_file_statuses_add(
                &r->statuses,
                (pc_file_status){.index = t->index, .outcome = outcome, .remark = remark.text},
                err))
            return false;
        if (unsynced && !same_parent(unsynced, removal->path) && !sync_removal(unsynced, err))
            return false;
        unsynced = removal->path;
    }
    return sync_removal(unsynced, err);
}

static void pack_request(const void *state, const pc_child *child, pc_buffer *out) {
    const remover *r = state;
    for (size_t i = 0; i < r->tasks.len && r->tasks.items[i].owner < child->end; i++) {
        const task *t = &r->tasks.items[i];
        if (t->owner < child->first)
            continue;
        pack_removal(&t->removal, out);
        pc_pack_uint(out, t->index);
        pc_pack_uint(out, t->owner);
    }
}

static void pack_result(const void *state, pc_buffer *out) {
    pc_file_statuses_pack(&((const remover *)state)->statuses, out);
}

static bool absorb_result(void *state, pc_unpacker *in, pc_error *err) {
    return pc_file_statuses_absorb(&((remover *)state)->statuses, in, err);
}

static pc_collective step_of(remover *r) {
    return (pc_collective){PC_RPC_REMOVE, r, pack_request, work, pack_result, absorb_result, NULL};
}

void pc_remove_inputs_follow(pc_topology *topology, pc_unpacker *request) {
    remover r = {.topology = topology};
    while (request->rest.len && !request->failure) {
        task t = {.removal = unpack_removal(&r.statuses.arena, request)};
        t.index = pc_unpack_below(request, PC_NONE);
        t.owner = pc_unpack_below(request, PC_NONE);
        pc_unpack_allocated(request, PC_PUSH(r.tasks, t));
    }
    pc_collective step = step_of(&r);
    pc_collective_follow(topology, &step, request);
    free(r.tasks.items);
    pc_file_statuses_free(&r.statuses);
}

/* By path, so that each directory is synced once. */
static int compare_tasks(const void *left, const void *right) {
    const task *a = left;
    const task *b = right;
    return a->owner != b->owner ? PC_ORDER(a->owner, b->owner)
                                : strcmp(a->removal.path, b->removal.path);
}

/* Gives each removal to the file's reader, or else to every node of its host's name, or else to
 * rank 0. */
static bool address_removals(remover *r, const pc_removal_items *removals) {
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
    for (uint32_t i = 0; ok && i < removals->len; i++) {
        if (removals->items[i].reader != PC_NONE) {
            ok = PC_PUSH(r->tasks, (task){removals->items[i], i, removals->items[i].reader});
            continue;
        }
        uint32_t id = pc_strings_intern(&hosts, pc_bytes_of(removals->items[i].host));
        if (id >= leaders.len)
            ok = id != PC_NONE && PC_PUSH(r->tasks, (task){removals->items[i], i, 0, true});
        for (size_t at = 0; ok && id < leaders.len && at < leaders.items[id].len; at++)
            ok = PC_PUSH(r->tasks, (task){removals->items[i], i, leaders.items[id].items[at]});
    }
    PC_SORT(r->tasks, compare_tasks);
    for (size_t id = 0; id < leaders.len; id++)
        free(leaders.items[id].items);
    free(leaders.items);
    pc_strings_free(&hosts);
    return ok;
}

/* Nodes that share a host name all answer for a file. The one that had it has the last word. */
static int compare_statuses(const void *left, const void *right) {
    static const int weight[PC_OUTCOMES] = {
        [STUCK] = 0, [LEFT_IN_PLACE] = 0, [RENAMED] = 1, [GONE] = 2, [CHANGED] = 3};
    const pc_file_status *a = left;
    const pc_file_status *b = right;
    return a->index != b->index ? PC_ORDER(a->index, b->index)
                                : PC_ORDER(weight[a->outcome], weight[b->outcome]);
}

/* Whether the removal is settled. */
static bool report(const pc_removal_item *removal, const pc_file_status *status,
                   pc_warnings *warnings) {
    if (status->outcome == STUCK)
        pc_warn(warnings, PC_WARNING,
                "%s: %s; it is in the output, so later runs will pass over it", removal->path,
                status->remark);
    else if (status->outcome == CHANGED && !pc_removal_leaves_file(removal))
        pc_warn(warnings, PC_WARNING, "%s: not removed: it has changed since it was read",
                removal->path);
    else if (status->outcome == RENAMED)
        pc_warn(warnings, PC_NOTE, "%s %s", removal->path, status->remark);
    return status->outcome != STUCK && status->outcome != LEFT_IN_PLACE;
}

bool pc_remove_inputs(pc_topology *topology, pc_removal_items *removals, pc_warnings *warnings,
                      pc_error *err) {
    remover r = {.topology = topology};
    pc_collective step = step_of(&r);
    bool ok = !removals->len || ((address_removals(&r, removals) || pc_fail_nomem(err)) &&
                                 pc_collective_run(topology, &step, err));
    free(r.tasks.items);
    PC_SORT(r.statuses.list, compare_statuses);
    size_t open = 0;
    for (size_t i = 0, at = 0; ok && i < removals->len; i++) {
        while (at < r.statuses.list.len && r.statuses.list.items[at].index < i)
            at++;
        bool answered = at < r.statuses.list.len && r.statuses.list.items[at].index == i;
        if (!answered || !report(&removals->items[i], &r.statuses.list.items[at], warnings))
            removals->items[open++] = removals->items[i];
    }
    if (ok)
        removals->len = open;
    pc_file_statuses_free(&r.statuses);
    return ok;
}
