#include "job/rpc/work_item.h"

void pc_work_item_pack(const void *state, const pc_child *child, pc_buffer *out) {
    const pc_work_item *item = state;
    pc_merge_options_pack(&item->options, out);
    pc_input_files_pack_owned(&item->sources, child->first, child->end, out);
}

void pc_work_item_unpack(pc_work_item *item, const pc_topology *topology, pc_unpacker *request) {
    item->topology = topology;
    pc_merge_options_unpack(&item->options, request);
    pc_input_files_unpack(&item->sources, &item->options.arena, request);
}

void pc_work_item_free_unpacked(pc_work_item *item) {
    pc_merge_options_free(&item->options);
    free(item->sources.items);
}

pc_progress *pc_work_item_progress(pc_work_item *item) {
    item->progress.total = pc_input_files_owned(&item->sources, 0).len;
    item->progress.is_share = item->topology->size > 1;
    return item->options.quiet ? NULL : &item->progress;
}

pc_reader_threads pc_work_item_readers(pc_work_item *item) {
    pc_input_files own = pc_input_files_owned(&item->sources, item->topology->position);
    return (pc_reader_threads){.sources = own,
                               .progress = &item->progress,
                               .member_count =
                                   pc_reader_threads_size(item->topology, &item->options, &own)};
}
