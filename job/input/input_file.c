#include "job/input/input_file.h"

#include "base/sort.h"

#define ANY_ID ((size_t)PC_NONE + 1)

pc_input_file pc_input_file_of(const pc_candidate *file, uint32_t rank) {
    bool has_side_file = file->side_file == PC_SIDE_FILE_PRESENT;
    return (pc_input_file){.path = file->path,
                           .real = file->real,
                           .host = file->host,
                           .job = file->job,
                           .marker = has_side_file && file->is_merged ? file->record : NULL,
                           .failure = file->kind == PC_FILE_UNKNOWN ? file->problem : NULL,
                           .rank = rank,
                           .overrides_rank = file->has_origin || file->is_merged,
                           .has_origin_file = has_side_file && !file->is_merged,
                           .is_stream = file->kind == PC_FILE_STREAM,
                           .must_be_dump = !file->is_probed && file->found_by != PC_NAMED,
                           .process = file->has_origin && !has_side_file ? file->process.id : 0};
}

static int compare_groups(const void *left, const void *right) {
    const pc_input_file *a = left;
    const pc_input_file *b = right;
    if (a->group != b->group)
        return PC_ORDER(a->group, b->group);
    int order = pc_natural_compare(a->real, b->real);
    return order ? order : PC_ORDER(a->index, b->index);
}

bool pc_input_files_add_used(pc_input_files *sources, const pc_candidates *files,
                             const pc_decision *decisions) {
    for (uint32_t i = 0; i < files->len; i++) {
        if (decisions[i].kind != PC_USE)
            continue;
        pc_input_file source = pc_input_file_of(&files->items[i], decisions[i].rank);
        source.index = i;
        source.group = decisions[i].group;
        source.owner = decisions[i].node;
        if (!PC_PUSH(*sources, source))
            return false;
    }
    PC_SORT(*sources, compare_groups);
    return true;
}

void pc_input_file_pack(const pc_input_file *source, pc_buffer *out) {
    const char *texts[] = {source->path, source->real,   source->host,
                           source->job,  source->marker, source->failure};
    uint64_t numbers[] = {source->rank,      source->overrides_rank, source->has_origin_file,
                          source->is_stream, source->must_be_dump,   source->is_copy,
                          source->index,     source->group,          source->owner,
                          source->process};
    for (size_t i = 0; i < PC_COUNT(texts); i++)
        pc_pack_string(out, texts[i]);
    for (size_t i = 0; i < PC_COUNT(numbers); i++)
        pc_pack_uint(out, numbers[i]);
}

static pc_input_file unpack_file(pc_unpacker *in, pc_arena *arena) {
    pc_input_file source;
    source.path = pc_unpack_string(in, arena);
    source.real = pc_unpack_string(in, arena);
    source.host = pc_unpack_string(in, arena);
    source.job = pc_unpack_string(in, arena);
    source.marker = pc_unpack_optional_string(in, arena);
    source.failure = pc_unpack_optional_string(in, arena);
    source.rank = pc_unpack_below(in, ANY_ID);
    source.overrides_rank = pc_unpack_uint(in);
    source.has_origin_file = pc_unpack_uint(in);
    source.is_stream = pc_unpack_uint(in);
    source.must_be_dump = pc_unpack_uint(in);
    source.is_copy = pc_unpack_uint(in);
    source.index = pc_unpack_below(in, ANY_ID);
    source.group = pc_unpack_below(in, ANY_ID);
    source.owner = pc_unpack_below(in, ANY_ID);
    source.process = pc_unpack_uint(in);
    return source;
}

const pc_input_file *pc_input_files_find_stream(const pc_input_files *sources) {
    for (size_t i = 0; i < sources->len; i++)
        if (sources->items[i].is_stream)
            return &sources->items[i];
    return NULL;
}

size_t pc_input_files_group_end(const pc_input_files *sources, size_t first) {
    size_t end = first;
    while (end < sources->len && sources->items[end].group == sources->items[first].group)
        end++;
    return end;
}

static pc_input_files owned_between(const pc_input_files *sources, uint32_t first, uint32_t end) {
    pc_input_files view = {.items = sources->items};
    for (size_t i = 0; i < sources->len && sources->items[i].owner < end; i++) {
        if (sources->items[i].owner < first)
            view.items++;
        else
            view.len++;
    }
    return view;
}

pc_input_files pc_input_files_owned(const pc_input_files *sources, uint32_t owner) {
    return owned_between(sources, owner, owner + 1);
}

void pc_input_files_pack_owned(const pc_input_files *sources, uint32_t first, uint32_t end,
                               pc_buffer *out) {
    pc_input_files view = owned_between(sources, first, end);
    pc_pack_array(out, view.len);
    for (size_t i = 0; i < view.len; i++)
        pc_input_file_pack(&view.items[i], out);
}

void pc_input_files_unpack(pc_input_files *sources, pc_arena *arena, pc_unpacker *in) {
    for (size_t left = pc_unpack_array(in); left && !in->failure; left--)
        pc_unpack_allocated(in, PC_PUSH(*sources, unpack_file(in, arena)));
}

static int compare_owners(const void *left, const void *right) {
    int order =
        PC_ORDER(((const pc_input_file *)left)->owner, ((const pc_input_file *)right)->owner);
    return order ? order : compare_groups(left, right);
}

void pc_input_files_sort(pc_input_files *sources) {
    PC_SORT(*sources, compare_owners);
}
