#include "job/read/file_status.h"

#include <inttypes.h>
#include <stdio.h>

pc_file_id pc_file_id_of(const struct stat *status) {
    if (!S_ISREG(status->st_mode))
        return (pc_file_id){0};
    /* Plus one, since archives date files to the very start of 1970. */
    uint64_t modified =
        (uint64_t)status->st_mtim.tv_sec * 1000000000U + (uint64_t)status->st_mtim.tv_nsec + 1;
    return (pc_file_id){status->st_ino, (uint64_t)status->st_size, modified};
}

bool pc_file_id_same(pc_file_id a, pc_file_id b) {
    return a.inode == b.inode && a.size == b.size && a.modified == b.modified;
}

bool pc_file_id_fits(pc_file_id id, const char *path) {
    struct stat status;
    return id.modified && stat(path, &status) == 0 && pc_file_id_same(id, pc_file_id_of(&status));
}

void pc_file_id_pack(pc_file_id id, pc_buffer *out) {
    pc_pack_uint(out, id.inode);
    pc_pack_uint(out, id.size);
    pc_pack_uint(out, id.modified);
}

pc_file_id pc_file_id_unpack(pc_unpacker *in) {
    pc_file_id id;
    id.inode = pc_unpack_uint(in);
    id.size = pc_unpack_uint(in);
    id.modified = pc_unpack_uint(in);
    return id;
}

void pc_file_statuses_free(pc_file_statuses *statuses) {
    free(statuses->list.items);
    pc_arena_free(&statuses->arena);
    *statuses = (pc_file_statuses){0};
}

const char *pc_metric_key(const pc_dictionary *dictionary, uint32_t metric,
                          char key[PC_METRIC_KEY_SIZE]) {
    uint64_t unit = pc_hash_bytes(pc_metric_unit(dictionary, metric), 0);
    snprintf(key, PC_METRIC_KEY_SIZE, "<%" PRIx64 ">",
             pc_hash_bytes(pc_metric_name(dictionary, metric), unit));
    return key;
}

static bool keep(pc_arena *arena, const char **text) {
    bool has_text = *text && **text;
    *text = has_text ? pc_arena_copy(arena, pc_bytes_of(*text)) : NULL;
    return *text || !has_text;
}

bool pc_file_statuses_add(pc_file_statuses *statuses, pc_file_status status, pc_error *err) {
    if (!keep(&statuses->arena, &status.remark) || !keep(&statuses->arena, &status.metrics))
        return pc_fail_nomem(err);
    return PC_PUSH(statuses->list, status) || pc_fail_nomem(err);
}

bool pc_file_statuses_add_all(pc_file_statuses *statuses, const pc_file_statuses *more,
                              pc_error *err) {
    for (size_t i = 0; i < more->list.len; i++)
        if (!pc_file_statuses_add(statuses, more->list.items[i], err))
            return false;
    return true;
}

void pc_file_statuses_pack(const pc_file_statuses *statuses, pc_buffer *out) {
    pc_pack_array(out, statuses->list.len);
    for (size_t i = 0; i < statuses->list.len; i++) {
        const pc_file_status *file_status = &statuses->list.items[i];
        pc_pack_uint(out, file_status->index);
        pc_pack_uint(out, file_status->outcome);
        pc_file_id_pack(file_status->id, out);
        pc_pack_string(out, file_status->remark);
        pc_pack_string(out, file_status->metrics);
    }
}

bool pc_file_statuses_absorb(pc_file_statuses *statuses, pc_unpacker *in, pc_error *err) {
    for (size_t left = pc_unpack_array(in); left && !in->failure; left--) {
        pc_file_status file_status;
        file_status.index = pc_unpack_below(in, PC_NONE);
        file_status.outcome = pc_unpack_below(in, PC_OUTCOMES);
        file_status.id = pc_file_id_unpack(in);
        file_status.remark = pc_unpack_optional_string(in, &statuses->arena);
        file_status.metrics = pc_unpack_optional_string(in, &statuses->arena);
        pc_unpack_allocated(in, PC_PUSH(statuses->list, file_status));
    }
    return pc_unpack_finish(in, err);
}

double pc_file_statuses_oldest(const pc_file_statuses *statuses) {
    uint64_t oldest = 0;
    for (size_t i = 0; i < statuses->list.len; i++) {
        uint64_t modified = statuses->list.items[i].id.modified;
        if (modified && (!oldest || modified < oldest))
            oldest = modified;
    }
    return (double)oldest * 1e-9;
}
