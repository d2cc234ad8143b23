#include "job/input/input_file.h"

#include "base/sort.h"

#define ANY_ID ((size_t)PC_NONE + 1)

void pc_input_file_pack(const pc_input_file *source, pc_buffer *out) {
    const char *texts[] = {source->path, source->real,   source->host,
                           source->job,  source->merged, source->refusal.text};
    uint64_t numbers[] = {
        source->directory,   source->rank,        source->numbered,    source->caught,
        source->among_dumps, source->is_foreign,  source->is_stream,   source->index,
        source->group,       source->owner,       source->input,       (uint64_t)source->start_ms,
        source->world_size,  source->has_origin,  source->is_child,    source->has_origin_file,
        source->is_listed,   source->is_doubtful, source->refusal.code};
    for (size_t i = 0; i < PC_COUNT(texts); i++)
        pc_pack_string(out, texts[i]);
    for (size_t i = 0; i < PC_COUNT(numbers); i++)
        pc_pack_uint(out, numbers[i]);
}

pc_input_file pc_input_file_unpack(pc_unpacker *in, pc_arena *arena) {
    pc_input_file source = {0};
    source.path = pc_unpack_string(in, arena);
    source.real = pc_unpack_string(in, arena);
    source.host = pc_unpack_string(in, arena);
    source.job = pc_unpack_string(in, arena);
    source.merged = pc_unpack_optional_string(in, arena);
    source.refusal.text = pc_unpack_optional_string(in, arena);
    source.directory = pc_unpack_below(in, ANY_ID);
    source.rank = pc_unpack_below(in, ANY_ID);
    source.numbered = pc_unpack_uint(in);
    source.caught = pc_unpack_uint(in);
    source.among_dumps = pc_unpack_uint(in);
    source.is_foreign = pc_unpack_uint(in);
    source.is_stream = pc_unpack_uint(in);
    source.index = pc_unpack_below(in, ANY_ID);
    source.group = pc_unpack_below(in, ANY_ID);
    source.owner = pc_unpack_below(in, ANY_ID);
    source.input = pc_unpack_below(in, ANY_ID);
    source.start_ms = (int64_t)pc_unpack_uint(in);
    source.world_size = pc_unpack_below(in, ANY_ID);
    source.has_origin = pc_unpack_uint(in);
    source.is_child = pc_unpack_uint(in);
    source.has_origin_file = pc_unpack_uint(in);
    source.is_listed = pc_unpack_uint(in);
    source.is_doubtful = pc_unpack_uint(in);
    uint64_t code = pc_unpack_uint(in);
    pc_unpack_require(
        in, !code || (source.refusal.text && (code == PC_ERR_IO || code == PC_ERR_FOREIGN)));
    source.refusal.code = in->failure ? PC_OK : (pc_code)code;
    return source;
}

bool pc_input_file_is_readable(const pc_input_file *source, pc_error *err) {
    return !source->refusal.code || pc_fail(err, source->refusal.code, "%s", source->refusal.text);
}

bool pc_input_file_is_known(const pc_input_file *source, pc_error *err) {
    return source->refusal.code != PC_ERR_IO ||
           pc_fail(err, PC_ERR_IO, "%s: %s", source->path, source->refusal.text);
}

bool pc_input_file_merged_ranks(const pc_input_file *source, pc_rankset *ranks) {
    pc_error err;
    return !source->merged || pc_rankset_parse(ranks, pc_bytes_of(source->merged), &err);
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
        pc_unpack_allocated(in, PC_PUSH(*sources, pc_input_file_unpack(in, arena)));
}

static int compare_places(const void *left, const void *right) {
    const pc_input_file *a = left;
    const pc_input_file *b = right;
    return a->directory != b->directory ? PC_ORDER(a->directory, b->directory)
                                        : pc_natural_compare(a->real, b->real);
}

void pc_input_files_sort_by_place(pc_input_files *sources) {
    PC_SORT(*sources, compare_places);
}

void pc_input_files_sweep(pc_input_files *sources) {
    size_t len = 0;
    for (size_t i = 0; i < sources->len; i++)
        if (sources->items[i].path)
            sources->items[len++] = sources->items[i];
    sources->len = len;
}
