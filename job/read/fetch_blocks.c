#include "job/read/fetch_blocks.h"

#include "job/rpc/collective.h"
#include "proto/pcprof/pcprof.h"

#include <errno.h>

/* Blocks travel in messages of about this size, so that no process holds all of a subtree's. */
enum { PART_SIZE = 1 << 20 };

typedef struct {
    pc_remote_blocks *remote;
    const pc_id_selection *selection;
    uint32_t *rows;             /* by arrival: the index of the row */
    const pc_child_rows *child; /* whose blocks are arriving */
    uint32_t next_arrival;
    pc_pcprof_blocks blocks;
} fetch;

static bool fetch_for_store(pc_block_source *source, const pc_id_selection *selection,
                            pc_error *err) {
    return pc_fetch_blocks((pc_remote_blocks *)source, selection, err);
}

void pc_remote_blocks_init(pc_remote_blocks *remote, pc_topology *topology, pc_profile *profile) {
    *remote = (pc_remote_blocks){{fetch_for_store}, topology, profile};
}

static uint32_t count_arrivals(const pc_remote_blocks *remote) {
    return remote->child_count ? remote->children[remote->child_count - 1].end : 0;
}

void pc_remote_blocks_pack(const pc_remote_blocks *remote, pc_buffer *out) {
    unsigned id_kinds = 0;
    for (size_t i = 0; i < remote->profile->rows.len; i++)
        id_kinds |= remote->profile->rows.items[i].id_kinds;
    pc_pack_uint(out, (uint64_t)remote->topology->rank);
    pc_pack_uint(out, id_kinds);
}

bool pc_remote_blocks_absorb(pc_remote_blocks *remote, pc_profile *theirs, pc_unpacker *in,
                             pc_error *err) {
    int child = (int)pc_unpack_below(in, (uint32_t)remote->topology->size);
    unsigned id_kinds = pc_unpack_below(in, 1 << PC_ID_KINDS);
    if (!pc_unpack_finish(in, err))
        return false;
    uint32_t first = count_arrivals(remote);
    uint32_t end = first;
    for (size_t i = 0; i < theirs->rows.len; i++) {
        theirs->rows.items[i].id_kinds = id_kinds; /* so that merging maps those ids */
        theirs->rows.items[i].arrival = ++end;
    }
    remote->children[remote->child_count++] =
        (pc_child_rows){child, first, end, pc_id_counts_of(&theirs->dictionary)};
    remote->has_blocks |= id_kinds != 0;
    return true;
}

static const pc_child_rows *find_child(const pc_remote_blocks *remote, int child) {
    for (size_t i = 0; i < remote->child_count; i++)
        if (remote->children[i].child == child)
            return &remote->children[i];
    return NULL;
}

/* The child's ids that stand for selected ones. All of a child's rows share one map. */
static void pack_selection(const fetch *f, const pc_child_rows *child, pc_id_kind kind,
                           pc_buffer *out) {
    const pc_profile *profile = f->remote->profile;
    bool has_rows = child && child->first < child->end;
    const pc_rank *row = has_rows ? &profile->rows.items[f->rows[child->first]] : NULL;
    pc_rankset theirs = {0};
    for (uint32_t id = 0; row && id < child->counts.ids[kind]; id++)
        if (pc_rankset_has(&f->selection->ids[kind],
                           pc_store_map_id(&profile->store, row, kind, id)) &&
            !pc_rankset_add(&theirs, id))
            out->failure = ENOMEM;
    pc_pack_ranks(out, &theirs);
    pc_rankset_free(&theirs);
}

static void pack_request(const void *state, const pc_child *child, pc_buffer *out) {
    const fetch *f = state;
    pc_pack_uint(out, f->selection != NULL);
    for (pc_id_kind kind = 0; f->selection && kind < PC_COUNT(f->selection->ids); kind++)
        pack_selection(f, find_child(f->remote, child->rank), kind, out);
}

static void pack_sender(const void *state, pc_buffer *out) {
    const fetch *f = state;
    pc_pack_uint(out, (uint64_t)f->remote->topology->rank);
}

static bool absorb_sender(void *state, pc_unpacker *in, pc_error *err) {
    fetch *f = state;
    f->child = find_child(f->remote, (int)pc_unpack_below(in, INT32_MAX));
    if (!f->child)
        return pc_fail_damaged_block(err);
    f->next_arrival = f->child->first;
    return pc_unpack_finish(in, err);
}

static bool pack_blocks(void *state, pc_buffer *out, bool *is_last, pc_error *err) {
    fetch *f = state;
    const pc_profile *profile = f->remote->profile;
    pc_pcprof_blocks *blocks = &f->blocks;
    size_t end = out->len + PART_SIZE;
    while (blocks->next_row < profile->rows.len && out->len < end && !out->failure) {
        pc_bytes block;
        if (!pc_rank_store_encode(&profile->store, &profile->rows.items[blocks->next_row++],
                                  f->selection, &blocks->scan, &blocks->writer, &block, err))
            return false;
        pc_pack_bytes(out, block);
    }
    *is_last = blocks->next_row == profile->rows.len;
    return true;
}

static bool absorb_blocks(void *state, pc_unpacker *in, bool is_last, pc_error *err) {
    fetch *f = state;
    while (f->next_arrival < f->child->end && (is_last || in->rest.len)) {
        pc_rank *row = &f->remote->profile->rows.items[f->rows[f->next_arrival++]];
        pc_bytes block = pc_unpack_bytes(in);
        if (!pc_unpack_finish(in, err) ||
            !pc_pcprof_keep_block(&f->blocks, &f->child->counts, row, block, err))
            return false;
    }
    return true;
}

static pc_collective step_of(fetch *f) {
    return (pc_collective){PC_RPC_FETCH,  f,    pack_request, NULL,         pack_sender,
                           absorb_sender, NULL, pack_blocks,  absorb_blocks};
}

/* Rank 0 may have sorted its rows since they arrived. False if memory ran out. */
static bool find_rows(fetch *f) {
    const pc_profile *profile = f->remote->profile;
    f->rows = PC_NEW_ARRAY(uint32_t, count_arrivals(f->remote));
    for (uint32_t i = 0; f->rows && i < profile->rows.len; i++)
        if (profile->rows.items[i].arrival)
            f->rows[profile->rows.items[i].arrival - 1] = i;
    return f->rows;
}

static void free_fetch(fetch *f) {
    pc_pcprof_blocks_free(&f->blocks);
    free(f->rows);
}

bool pc_fetch_blocks(pc_remote_blocks *remote, const pc_id_selection *selection, pc_error *err) {
    if (!remote->has_blocks)
        return true;
    pc_profile *profile = remote->profile;
    fetch f = {remote, selection};
    pc_collective step = step_of(&f);
    bool ok = find_rows(&f) ? pc_collective_run(remote->topology, &step, err) : pc_fail_nomem(err);
    /* The rows' own values are added in place of the sums, or not at all. */
    profile->magnitude = PC_MAX(profile->magnitude, f.blocks.magnitude);
    if (ok && !selection)
        remote->has_blocks = false;
    free_fetch(&f);
    return ok;
}

void pc_fetch_blocks_follow(pc_remote_blocks *remote, pc_unpacker *request) {
    pc_id_selection selection = {0};
    fetch f = {remote, pc_unpack_uint(request) ? &selection : NULL};
    for (size_t kind = 0; f.selection && kind < PC_COUNT(selection.ids); kind++)
        pc_unpack_ranks(request, &selection.ids[kind]);
    pc_unpack_allocated(request, find_rows(&f));
    pc_collective step = step_of(&f);
    pc_collective_follow(remote->topology, &step, request);
    pc_id_selection_free(&selection);
    free_fetch(&f);
}
