#include "job/options.h"

#include "base/log.h"

static const size_t flag_fields[] = {
    offsetof(pc_merge_options, read.split_threads),
    offsetof(pc_merge_options, read.timeline),
    offsetof(pc_merge_options, read.whole_series),
    offsetof(pc_merge_options, read.stats_only),
    offsetof(pc_merge_options, read.skips_lines),
    offsetof(pc_merge_options, read.skips_values),
    offsetof(pc_merge_options, renames.strip_dirs),
    offsetof(pc_merge_options, renames.strip_lines),
    offsetof(pc_merge_options, renames.keep_addresses),
    offsetof(pc_merge_options, renames.keep_arguments),
    offsetof(pc_merge_options, strict),
    offsetof(pc_merge_options, quiet),
    offsetof(pc_merge_options, bare_names),
    offsetof(pc_merge_options, only_largest),
    offsetof(pc_merge_options, append),
    offsetof(pc_merge_options, remove),
    offsetof(pc_merge_options, force),
};

static const size_t text_fields[] = {
    offsetof(pc_merge_options, read.input_metric),
    offsetof(pc_merge_options, filters.focus),
    offsetof(pc_merge_options, filters.ignore),
    offsetof(pc_merge_options, filters.hide),
    offsetof(pc_merge_options, format),
    offsetof(pc_merge_options, metric),
};

void pc_merge_options_free(pc_merge_options *options) {
    free(options->inputs.items);
    free(options->outputs.items);
    free(options->read.labels.items);
    free(options->renames.path_maps.items);
    pc_rankset_free(&options->only_ranks);
    pc_arena_free(&options->arena);
    *options = (pc_merge_options){0};
}

bool pc_merge_options_change_ranks(const pc_merge_options *options) {
    const pc_rewrite_rules *renames = &options->renames;
    return options->only_ranks.len || options->read.split_threads ||
           pc_filter_is_active(&options->filters) || renames->strip_dirs || renames->strip_lines ||
           renames->path_maps.len;
}

void pc_texts_pack(const char *const *texts, size_t count, pc_buffer *out) {
    pc_pack_array(out, count);
    for (size_t i = 0; i < count; i++)
        pc_pack_string(out, texts[i]);
}

void pc_texts_unpack(pc_texts *texts, pc_arena *arena, pc_unpacker *in) {
    for (size_t left = pc_unpack_array(in); left && !in->failure; left--)
        pc_unpack_allocated(in, PC_PUSH(*texts, pc_unpack_string(in, arena)));
}

void pc_merge_options_pack(const pc_merge_options *options, pc_buffer *out) {
    const char *fields = (const char *)options;
    _Static_assert(PC_COUNT(flag_fields) <= 64, "the flags travel as the bits of one number");
    uint64_t flags = 0;
    for (size_t i = 0; i < PC_COUNT(flag_fields); i++)
        flags |= (uint64_t)(*(const bool *)(fields + flag_fields[i])) << i;
    pc_pack_uint(out, flags);
    for (size_t i = 0; i < PC_COUNT(text_fields); i++)
        pc_pack_string(out, *(const char *const *)(fields + text_fields[i]));
    pc_pack_uint(out, options->keep);
    pc_pack_uint(out, options->threads);
    pc_pack_ranks(out, &options->only_ranks);
    pc_texts_pack(options->outputs.items, options->outputs.len, out);
    pc_texts_pack(options->read.labels.items, options->read.labels.len, out);
    pc_pack_map(out, options->waits.len);
    for (size_t i = 0; i < options->waits.len; i++) {
        pc_pack_string(out, options->waits.patterns[i]);
        pc_pack_uint(out, options->waits.self_only[i]);
    }
    pc_pack_map(out, options->renames.path_maps.len);
    for (size_t i = 0; i < options->renames.path_maps.len; i++) {
        pc_pack_bytes(out, options->renames.path_maps.items[i].from);
        pc_pack_bytes(out, options->renames.path_maps.items[i].to);
    }
}

void pc_merge_options_unpack(pc_merge_options *options, pc_unpacker *in) {
    char *fields = (char *)options;
    uint64_t flags = pc_unpack_uint(in);
    for (size_t i = 0; i < PC_COUNT(flag_fields); i++)
        *(bool *)(fields + flag_fields[i]) = flags >> i & 1;
    for (size_t i = 0; i < PC_COUNT(text_fields); i++)
        *(const char **)(fields + text_fields[i]) = pc_unpack_optional_string(in, &options->arena);
    options->keep = pc_unpack_below(in, UINT32_MAX);
    options->threads = pc_unpack_below(in, UINT32_MAX);
    pc_unpack_ranks(in, &options->only_ranks);
    pc_texts_unpack(&options->outputs, &options->arena, in);
    for (size_t left = pc_unpack_array(in); left && !in->failure; left--)
        pc_unpack_allocated(in,
                            PC_PUSH(options->read.labels, pc_unpack_string(in, &options->arena)));
    for (size_t left = pc_unpack_map(in); left && !in->failure; left--) {
        const char *pattern = pc_unpack_string(in, &options->arena);
        bool self_only = pc_unpack_uint(in);
        pc_unpack_allocated(in,
                            pc_wait_rules_add(&options->waits, pattern, self_only, &(pc_error){0}));
    }
    for (size_t left = pc_unpack_map(in); left && !in->failure; left--) {
        pc_path_map map; /* borrows from the request, which outlives the options */
        map.from = pc_unpack_bytes(in);
        map.to = pc_unpack_bytes(in);
        pc_unpack_allocated(in, PC_PUSH(options->renames.path_maps, map));
    }
}

pc_exit pc_job_fail(const pc_error *err) {
    pc_log_error("%s", err->text);
    return pc_exit_of(err);
}
