#include "job/read/parallel_read.h"

#include "job/read/ingest.h"
#include "job/rpc/collective.h"
#include "job/rpc/work_item.h"
#include "proto/pcprof/pcprof.h"

typedef struct {
    pc_work_item item;
    pc_profile profile;
    pc_file_statuses statuses;
    pc_profile theirs; /* of the child whose blocks are arriving */
    pc_pcprof_blocks blocks;
} share;

/* Blocks travel in messages of about this size, so that no process holds all of a subtree's. */
enum { PART_SIZE = 1 << 20 };

static bool take(void *ingest, const pc_input_file *group, size_t count, pc_error *err) {
    return pc_ingest_group(ingest, group, count, err);
}

static bool combine(void *member, void *other, pc_error *err) {
    pc_ingest *ours = member;
    pc_ingest *theirs = other;
    bool ok = pc_profile_merge(&ours->profile, &theirs->profile, NULL, err) &&
              pc_file_statuses_add_all(&ours->statuses, &theirs->statuses, err);
    pc_ingest_free(theirs);
    return ok;
}

static bool work(void *state, pc_error *err) {
    share *s = state;
    pc_reader_threads readers = pc_work_item_readers(&s->item);
    pc_ingest *members = PC_NEW_ARRAY(pc_ingest, readers.member_count);
    if (!members)
        return pc_fail_nomem(err);
    readers.members = members;
    readers.member_size = sizeof *members;
    readers.take = take;
    readers.combine = combine;
    bool ok = true;
    for (size_t i = 0; ok && i < readers.member_count; i++)
        ok = pc_ingest_init(&members[i], &s->item.options, err);
    ok = ok && pc_reader_threads_run(&readers, err);
    s->profile = members[0].profile;
    s->statuses = members[0].statuses;
    members[0].profile = (pc_profile){0};
    members[0].statuses = (pc_file_statuses){0};
    for (size_t i = 0; i < readers.member_count; i++)
        pc_ingest_free(&members[i]);
    free(members);
    return ok;
}

static void pack_result(const void *state, pc_buffer *out) {
    const share *s = state;
    pc_file_statuses_pack(&s->statuses, out);
    pc_pcprof_encode_summary(&s->profile, false, out);
}

static bool pack_blocks(void *state, pc_buffer *out, bool *is_last, pc_error *err) {
    share *s = state;
    size_t end = out->len + PART_SIZE;
    while (s->blocks.next_row < s->profile.rows.len && out->len < end && !out->failure)
        if (!pc_pcprof_encode_block(&s->blocks, &s->profile, out, err))
            return false;
    *is_last = s->blocks.next_row == s->profile.rows.len;
    return true;
}

static bool absorb_result(void *state, pc_unpacker *in, pc_error *err) {
    share *s = state;
    return pc_file_statuses_absorb(&s->statuses, in, err) &&
           pc_pcprof_decode_summary(in, &s->theirs, &(bool){false}, err);
}

static void forget_child(share *s) {
    pc_profile_free(&s->theirs);
    pc_pcprof_blocks_free(&s->blocks);
}

static bool absorb_blocks(void *state, pc_unpacker *in, bool is_last, pc_error *err) {
    share *s = state;
    pc_stream blocks = pc_stream_of_plain(in->rest);
    while (s->blocks.next_row < s->theirs.rows.len && (is_last || pc_stream_available(&blocks)))
        if (!pc_pcprof_decode_block(&s->blocks, &blocks, &s->theirs, true, err))
            return false;
    if (!is_last)
        return true;
    bool ok = pc_profile_merge(&s->profile, &s->theirs, NULL, err);
    forget_child(s);
    return ok;
}

static pc_collective step_of(share *s, pc_progress *progress) {
    return (pc_collective){PC_RPC_READ,   s,        pc_work_item_pack, work,         pack_result,
                           absorb_result, progress, pack_blocks,       absorb_blocks};
}

bool pc_parallel_read(pc_topology *topology, const pc_merge_options *options,
                      const pc_input_files *sources, pc_profile *profile,
                      pc_file_statuses *statuses, pc_error *err) {
    share s = {.item = {.topology = topology, .options = *options, .sources = *sources}};
    pc_collective step = step_of(&s, pc_work_item_progress(&s.item));
    bool ok = pc_collective_run(topology, &step, err);
    forget_child(&s);
    *profile = s.profile;
    *statuses = s.statuses;
    return ok;
}

void pc_parallel_read_follow(pc_topology *topology, pc_unpacker *request) {
    share s = {0};
    pc_work_item_unpack(&s.item, topology, request);
    pc_collective step = step_of(&s, NULL);
    pc_collective_follow(topology, &step, request);
    pc_work_item_free_unpacked(&s.item);
    forget_child(&s);
    pc_profile_free(&s.profile);
    pc_file_statuses_free(&s.statuses);
}
