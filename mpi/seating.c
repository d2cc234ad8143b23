#include "mpi/seating.h"

#include "base/strings.h"
#include "mpi/reduce.h"
#include "mpi/scatter.h"
#include "mpi/transfer.h"

#include <math.h>
#include <unistd.h>

/* Who is where. A place is a view, a kernel and a host name, as bytes. */
typedef struct {
    pc_strings places;
    PC_VECTOR(pc_member_node) nodes; /* by place */
} census;

enum { KERNEL_AT = sizeof(uint64_t), HOST_AT = 2 * sizeof(uint64_t) };

static void free_census(census *c) {
    for (size_t i = 0; i < c->nodes.len; i++)
        pc_rankset_free(&c->nodes.items[i].ranks);
    free(c->nodes.items);
    pc_strings_free(&c->places);
}

/* NULL if memory ran out. */
static pc_rankset *ranks_at(census *c, pc_bytes place) {
    uint32_t id = pc_strings_intern(&c->places, place);
    return id != PC_NONE && PC_EXTEND(c->nodes, (size_t)id + 1) ? &c->nodes.items[id].ranks : NULL;
}

static bool enter_self(census *c, int rank, const pc_whereabouts *own) {
    pc_buffer place = {0};
    pc_buffer_add(&place, &own->view, sizeof own->view);
    pc_buffer_add(&place, &own->kernel, sizeof own->kernel);
    pc_buffer_add_text(&place, own->host);
    pc_rankset *ranks = place.failure ? NULL : ranks_at(c, pc_buffer_bytes(&place));
    pc_buffer_free(&place);
    return ranks && pc_rankset_add(ranks, (uint32_t)rank);
}

static void pack_census(const void *value, pc_buffer *out) {
    const census *c = value;
    pc_pack_map(out, c->nodes.len);
    for (size_t i = 0; i < c->nodes.len; i++) {
        pc_pack_bytes(out, c->places.items[i]);
        pc_pack_ranks(out, &c->nodes.items[i].ranks);
    }
}

static bool absorb_census(void *value, pc_unpacker *in, pc_error *err) {
    pc_rankset theirs = {0};
    for (size_t left = pc_unpack_map(in); left && !in->failure; left--) {
        pc_bytes place = pc_unpack_bytes(in);
        theirs.len = 0;
        pc_unpack_ranks(in, &theirs);
        pc_unpack_require(in, place.len >= HOST_AT && theirs.len);
        pc_rankset *ours = ranks_at(value, place);
        pc_unpack_allocated(in, ours && pc_rankset_unite(ours, &theirs));
    }
    pc_rankset_free(&theirs);
    return pc_unpack_finish(in, err);
}

static bool take_census(census *c, const pc_team *team, const pc_whereabouts *own, pc_error *err) {
    pc_team flat;
    bool ok = pc_team_init_flat(&flat, team->rank, team->size, err) &&
              (enter_self(c, team->rank, own) || pc_fail_nomem(err));
    if (ok) {
        flat.timeout = team->timeout;
        err->code = PC_OK;
        ok = pc_team_reduce(&flat, &(pc_reducible){c, pack_census, absorb_census},
                            pc_team_deadline(&flat), err);
        while (!ok && team->rank > 0) /* rank 0 has been told, and ends the job */
            pause();
    }
    pc_team_free(&flat);
    return ok;
}

/* How many processes the team's nodes have; SIZE_MAX if one has none, or one that the job lacks. */
static size_t count_members(const pc_team *team) {
    size_t count = 0;
    for (size_t i = 0; i < team->nodes.len; i++) {
        const pc_rankset *ranks = &team->nodes.items[i].ranks;
        if (!ranks->len || pc_rankset_end(ranks) > (uint32_t)team->size)
            return SIZE_MAX;
        count += pc_rankset_size(ranks);
    }
    return count;
}

static int compare_lowest_ranks(const void *left, const void *right) {
    const pc_member_node *a = left;
    const pc_member_node *b = right;
    return PC_ORDER(a->ranks.items[0].first, b->ranks.items[0].first);
}

static bool seat_root(pc_team *team, census *c, pc_error *err) {
    pc_strings machines = {0};
    bool ok = PC_EXTEND(team->nodes, c->nodes.len);
    for (size_t i = 0; ok && i < c->nodes.len; i++) {
        pc_bytes place = c->places.items[i];
        pc_member_node *node = &team->nodes.items[i];
        node->ranks = c->nodes.items[i].ranks;
        c->nodes.items[i].ranks = (pc_rankset){0};
        node->host = pc_arena_copy(&team->arena, pc_bytes_slice(place, HOST_AT, place.len));
        team->largest_node = PC_MAX(team->largest_node, (uint32_t)pc_rankset_size(&node->ranks));
        ok = node->host &&
             pc_strings_intern(&machines, pc_bytes_slice(place, KERNEL_AT, place.len)) != PC_NONE;
    }
    team->machines = (uint32_t)machines.len;
    team->node_count = (uint32_t)team->nodes.len;
    pc_strings_free(&machines);
    if (!ok)
        return pc_fail_nomem(err);
    if (count_members(team) != (size_t)team->size)
        return pc_fail(err, PC_ERR_MALFORMED, "the processes disagree on who is in the job");
    PC_SORT(team->nodes, compare_lowest_ranks);
    return pc_team_link(team, 0, err);
}

static void pack_seat(const void *state, const pc_child *child, pc_buffer *out) {
    const pc_team *team = state;
    const uint32_t *starts = team->node_starts.items;
    size_t first = 0;
    while (starts[first + 1] <= child->first)
        first++;
    size_t end = first;
    while (starts[end] < child->end)
        end++;
    pc_pack_uint(out, child->first);
    pc_pack_uint(out, team->node + first);
    pc_pack_uint(out, team->node_count);
    pc_pack_uint(out, team->largest_node);
    pc_pack_uint(out, starts[first]);
    pc_pack_array(out, end - first);
    for (size_t i = first; i < end; i++)
        pc_pack_ranks(out, &team->nodes.items[i].ranks);
}

static bool unpack_seat(pc_team *team, pc_unpacker *in, pc_error *err) {
    size_t size = (size_t)team->size;
    team->position = pc_unpack_below(in, size);
    team->node = pc_unpack_below(in, size);
    team->node_count = pc_unpack_below(in, size + 1);
    team->largest_node = pc_unpack_below(in, size + 1);
    uint32_t start = pc_unpack_below(in, size);
    size_t count = pc_unpack_array(in);
    pc_unpack_require(in, count > 0);
    pc_unpack_allocated(in, PC_EXTEND(team->nodes, count));
    for (size_t i = 0; i < team->nodes.len; i++)
        pc_unpack_ranks(in, &team->nodes.items[i].ranks);
    pc_unpack_require(
        in, !in->failure && count_members(team) <= size - start && team->position >= start &&
                team->position - start < pc_rankset_size(&team->nodes.items[0].ranks));
    return pc_unpack_finish(in, err) && pc_team_link(team, start, err);
}

static bool await_seat(pc_team *team, pc_error *err) {
    pc_buffer message = {0};
    team->parent = pc_transfer_await_anyone();
    pc_transfer_receive(team->parent, &message, INFINITY);
    bool ok = pc_buffer_finish(&message, err) &&
              unpack_seat(team, &(pc_unpacker){.rest = pc_buffer_bytes(&message)}, err);
    pc_buffer_free(&message);
    return ok;
}

bool pc_team_form(pc_team *team, int rank, int size, const pc_whereabouts *own, double timeout,
                  pc_error *err) {
    *team = (pc_team){.rank = rank, .size = size, .parent = -1, .timeout = timeout};
    census c = {0};
    bool ok = take_census(&c, team, own, err) && (rank > 0 || seat_root(team, &c, err));
    free_census(&c);
    return ok && (rank == 0 || await_seat(team, err)) &&
           pc_team_scatter(team, pack_seat, team, pc_team_deadline(team), err);
}
