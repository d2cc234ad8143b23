#include "job/job.h"

#include "base/log.h"

static const size_t flag_fields[] = {
    offsetof(pc_job, read.split_threads),
    offsetof(pc_job, read.timeline),
    offsetof(pc_job, read.whole_series),
    offsetof(pc_job, renames.strip_dirs),
    offsetof(pc_job, renames.strip_lines),
    offsetof(pc_job, renames.keep_addresses),
    offsetof(pc_job, strict),
    offsetof(pc_job, quiet),
    offsetof(pc_job, bare_names),
    offsetof(pc_job, append),
    offsetof(pc_job, remove),
    offsetof(pc_job, force),
};

static const size_t text_fields[] = {
    offsetof(pc_job, read.input_metric),
    offsetof(pc_job, filters.focus),
    offsetof(pc_job, filters.ignore),
    offsetof(pc_job, filters.hide),
    offsetof(pc_job, format),
    offsetof(pc_job, metric),
};

void pc_job_free(pc_job *job) {
    free(job->inputs.items);
    free(job->outputs.items);
    free(job->read.labels.items);
    free(job->renames.path_maps.items);
    pc_rankset_free(&job->only_ranks);
    pc_arena_free(&job->arena);
    *job = (pc_job){0};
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

void pc_job_pack(const pc_job *job, pc_buffer *out) {
    const char *fields = (const char *)job;
    for (size_t i = 0; i < PC_COUNT(flag_fields); i++)
        pc_pack_uint(out, *(const bool *)(fields + flag_fields[i]));
    for (size_t i = 0; i < PC_COUNT(text_fields); i++)
        pc_pack_string(out, *(const char *const *)(fields + text_fields[i]));
    pc_pack_uint(out, job->keep);
    pc_pack_uint(out, job->threads);
    pc_pack_ranks(out, &job->only_ranks);
    pc_texts_pack(job->outputs.items, job->outputs.len, out);
    pc_texts_pack(job->read.labels.items, job->read.labels.len, out);
    pc_pack_map(out, job->renames.path_maps.len);
    for (size_t i = 0; i < job->renames.path_maps.len; i++) {
        pc_pack_bytes(out, job->renames.path_maps.items[i].from);
        pc_pack_bytes(out, job->renames.path_maps.items[i].to);
    }
}

void pc_job_unpack(pc_job *job, pc_unpacker *in) {
    char *fields = (char *)job;
    for (size_t i = 0; i < PC_COUNT(flag_fields); i++)
        *(bool *)(fields + flag_fields[i]) = pc_unpack_uint(in);
    for (size_t i = 0; i < PC_COUNT(text_fields); i++)
        *(const char **)(fields + text_fields[i]) = pc_unpack_optional_string(in, &job->arena);
    job->keep = pc_unpack_below(in, UINT32_MAX);
    job->threads = pc_unpack_below(in, UINT32_MAX);
    pc_unpack_ranks(in, &job->only_ranks);
    pc_texts_unpack(&job->outputs, &job->arena, in);
    for (size_t left = pc_unpack_array(in); left && !in->failure; left--)
        pc_unpack_allocated(in, PC_PUSH(job->read.labels, pc_unpack_string(in, &job->arena)));
    for (size_t left = pc_unpack_map(in); left && !in->failure; left--) {
        pc_path_map map; /* borrows from the order, which outlives the job */
        map.from = pc_unpack_bytes(in);
        map.to = pc_unpack_bytes(in);
        pc_unpack_allocated(in, PC_PUSH(job->renames.path_maps, map));
    }
}

pc_exit pc_job_fail(const pc_error *err) {
    pc_log_error("%s", err->text);
    return err->code == PC_ERR_USAGE ? PC_EXIT_USAGE : PC_EXIT_FAILED;
}

pc_exit pc_job_fail_late(const pc_job *job, bool has_written, const pc_error *err) {
    pc_exit status = pc_job_fail(err);
    return has_written && job->append && !job->remove ? PC_EXIT_PARTIAL : status;
}
