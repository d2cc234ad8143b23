#include "job/read/parallel_read.h"

#include "job/read/ingest.h"
#include "job/rpc/collective.h"
#include "job/rpc/work_item.h"
#include "proto/pcprof/pcprof.h"

typedef struct {
    pc_work_item item;
    pc_remote_blocks *remote; /* it has the profile */
    pc_file_statuses statuses;
} share;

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
    *s->remote->profile = members[0].profile;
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
    pc_pcprof_encode_summary(s->remote->profile, false, out);
    pc_remote_blocks_pack(s->remote, out);
}

static bool absorb_result(void *state, pc_unpacker *in, pc_error *err) {
    share *s = state;
    pc_profile theirs = {0};
    bool ok = pc_file_statuses_absorb(&s->statuses, in, err) &&
              pc_pcprof_decode_summary(in, &theirs, &(bool){false}, err) &&
              pc_remote_blocks_absorb(s->remote, &theirs, in, err) &&
              pc_profile_merge(s->remote->profile, &theirs, NULL, err);
    pc_profile_free(&theirs);
    return ok;
}

static pc_collective step_of(share *s, pc_progress *progress) {
    return (pc_collective){PC_RPC_READ,   s,       pc_work_item_pack, work, pack_result,
                           absorb_result, progress};
}

bool pc_parallel_read(pc_remote_blocks *remote, const pc_merge_options *options,
                      const pc_input_files *sources, pc_file_statuses *statuses, pc_error *err) {
    share s = {{.topology = remote->topology, .options = *options, .sources = *sources}, remote};
    pc_collective step = step_of(&s, pc_work_item_progress(&s.item));
    bool ok = pc_collective_run(remote->topology, &step, err);
    *statuses = s.statuses;
    return ok;
}

void pc_parallel_read_follow(pc_remote_blocks *remote, pc_unpacker *request) {
    pc_remote_blocks_init(remote, remote->topology, remote->profile);
    share s = {.remote = remote};
    pc_work_item_unpack(&s.item, remote->topology, request);
    pc_collective step = step_of(&s, NULL);
    pc_collective_follow(remote->topology, &step, request);
    pc_work_item_free_unpacked(&s.item);
    pc_file_statuses_free(&s.statuses);
}
