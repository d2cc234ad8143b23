#include "job/visit.h"

#include "job/peek.h"
#include "job/plan.h"
#include "job/step.h"

typedef struct {
    pc_team *team;
    pc_order order;
    pc_sources sources; /* of the subtree, in the order of their owners */
    pc_arena *arena;
    pc_receipts stamped;
} visit;

static void pack_order(const void *state, const pc_child *child, pc_buffer *out) {
    pc_sources_pack_owned(&((const visit *)state)->sources, child->first, child->end, out);
}

static bool peek_own(void *state, pc_error *err) {
    visit *v = state;
    pc_sources own = pc_sources_owned(&v->sources, v->team->position);
    v->sources.len = own.len; /* they are the first, and the others come back from the children */
    for (size_t i = 0; i < own.len; i++)
        if (!pc_peek_source(&own.items[i], v->arena, err))
            return false;
    return true;
}

static void pack_peeked(const void *state, pc_buffer *out) {
    pc_sources_pack_owned(&((const visit *)state)->sources, 0, PC_NONE, out);
}

static bool absorb_peeked(void *state, pc_unpacker *in, pc_error *err) {
    visit *v = state;
    pc_sources_unpack(&v->sources, v->arena, in);
    return pc_unpack_finish(in, err);
}

static bool stamp_own(void *state, pc_error *err) {
    visit *v = state;
    pc_sources own = pc_sources_owned(&v->sources, v->team->position);
    for (size_t i = 0; i < own.len; i++) {
        pc_receipt receipt = {.index = own.items[i].index, .stamp = pc_stamp_at(own.items[i].real)};
        if (!pc_receipts_add(&v->stamped, receipt, err))
            return false;
    }
    return true;
}

static void pack_stamped(const void *state, pc_buffer *out) {
    pc_receipts_pack(&((const visit *)state)->stamped, out);
}

static bool absorb_stamped(void *state, pc_unpacker *in, pc_error *err) {
    return pc_receipts_absorb(&((visit *)state)->stamped, in, err);
}

static pc_step step_of(visit *v) {
    if (v->order == PC_ORDER_STAMPS)
        return (pc_step){v->order, v, pack_order, stamp_own, pack_stamped, absorb_stamped, NULL};
    return (pc_step){v->order, v, pack_order, peek_own, pack_peeked, absorb_peeked, NULL};
}

static void free_visit(visit *v) {
    free(v->sources.items);
    pc_receipts_free(&v->stamped);
}

static void follow(pc_team *team, pc_order kind, pc_unpacker *order) {
    pc_arena arena = {0};
    visit v = {.team = team, .order = kind, .arena = &arena};
    pc_sources_unpack(&v.sources, &arena, order);
    pc_step step = step_of(&v);
    pc_step_follow(team, &step, order);
    free_visit(&v);
    pc_arena_free(&arena);
}

void pc_visit_follow_peek(pc_team *team, pc_unpacker *order) {
    follow(team, PC_ORDER_PEEK, order);
}

void pc_visit_follow_stamp(pc_team *team, pc_unpacker *order) {
    follow(team, PC_ORDER_STAMPS, order);
}

static bool send_along(visit *v, pc_source source, uint32_t index, uint32_t owner, pc_error *err) {
    source.index = index;
    source.owner = owner;
    return PC_PUSH(v->sources, source) || pc_fail_nomem(err);
}

/* The results come back in any order. */
static bool lead(visit *v, pc_error *err) {
    PC_SORT(v->sources, pc_plan_compare_owners);
    pc_step step = step_of(v);
    return !v->sources.len || pc_step_run(v->team, &step, err);
}

bool pc_visit_peek(pc_team *team, pc_listing *listing, const pc_ids *deferred, pc_error *err) {
    visit v = {.team = team, .order = PC_ORDER_PEEK, .arena = &listing->arena};
    pc_source *sources = listing->sources.items;
    bool ok = true;
    for (size_t i = 0; ok && i < deferred->len; i++) {
        uint32_t index = deferred->items[i];
        bool is_shared =
            listing->directories.items[sources[index].directory].sightings >= pc_team_nodes(team);
        size_t readers = is_shared ? (size_t)team->size : pc_team_neighbours(team);
        ok = send_along(&v, sources[index], index, (uint32_t)(i * readers / deferred->len), err);
    }
    ok = ok && lead(&v, err);
    for (size_t i = 0; ok && i < v.sources.len; i++)
        sources[v.sources.items[i].index] = v.sources.items[i];
    free_visit(&v);
    return ok;
}

pc_stamp *pc_visit_stamp(pc_team *team, const pc_directories *directories, const pc_sources *files,
                         pc_error *err) {
    visit v = {.team = team, .order = PC_ORDER_STAMPS};
    pc_stamp *stamps = PC_NEW_ARRAY(pc_stamp, files->len);
    bool ok = stamps || pc_fail_nomem(err);
    for (uint32_t i = 0; ok && i < files->len; i++) {
        const pc_source *file = &files->items[i];
        uint32_t node =
            file->directory < directories->len ? directories->items[file->directory].node : 0;
        if (node)
            ok = send_along(&v, *file, i, team->node_starts.items[node], err);
        else
            stamps[i] = pc_stamp_at(file->real);
    }
    ok = ok && lead(&v, err);
    for (size_t i = 0; ok && i < v.stamped.list.len; i++)
        stamps[v.stamped.list.items[i].index] = v.stamped.list.items[i].stamp;
    free_visit(&v);
    if (ok)
        return stamps;
    free(stamps);
    return NULL;
}
