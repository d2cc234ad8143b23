#include "job/rpc/work_item.h"

void pc_work_item_pack(const void *state, const pc_child *child, pc_buffer *out) {
    const pc_work_item *assignment = state;
    pc_merge_options_pack(&assignment->job, out);
    pc_input_files_pack_owned(&assignment->sources, child->first, child->end, out);
}

void pc_work_item_unpack(pc_work_item *assignment, const pc_topology *topology,
                         pc_unpacker *order) {
    assignment->topology = topology;
    pc_merge_options_unpack(&assignment->job, order);
    pc_input_files_unpack(&assignment->sources, &assignment->job.arena, order);
}

void pc_work_item_free_unpacked(pc_work_item *assignment) {
    pc_merge_options_free(&assignment->job);
    free(assignment->sources.items);
}

pc_progress *pc_work_item_progress(pc_work_item *assignment) {
    assignment->progress.total = pc_input_files_owned(&assignment->sources, 0).len;
    assignment->progress.is_share = assignment->topology->size > 1;
    return assignment->job.quiet ? NULL : &assignment->progress;
}

pc_reader_threads pc_work_item_readers(pc_work_item *assignment) {
    pc_input_files own = pc_input_files_owned(&assignment->sources, assignment->topology->position);
    return (pc_reader_threads){
        .sources = own,
        .progress = &assignment->progress,
        .member_count = pc_reader_threads_size(assignment->topology, &assignment->job, &own)};
}
