#include "job/input/shared_dirs.h"

#include "base/atomic_file.h"
#include "job/rpc/collective.h"

#include <mntent.h>
#include <stdio.h>

typedef struct {
    const char *spelling;
    pc_directory seen; /* by rank 0 */
    bool is_shared;
} anchor;

typedef struct {
    PC_VECTOR(anchor) anchors;
    pc_arena arena;
} query;

static void pack_request(const void *state, const pc_child *child, pc_buffer *out) {
    const query *q = state;
    size_t count = child->leads_node ? q->anchors.len : 0;
    pc_pack_array(out, count);
    for (size_t i = 0; i < count; i++) {
        pc_pack_string(out, q->anchors.items[i].spelling);
        pc_directory_pack(&q->anchors.items[i].seen, out);
    }
}

/* The directories beneath which this node has something mounted. False if they are not known. */
static bool find_mount_parents(pc_strings *parents) {
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return false;
    char line[2 * sizeof(pc_path)];
    struct mntent mount;
    bool ok = true;
    while (ok && getmntent_r(table, &mount, line, sizeof line)) {
        pc_bytes path = pc_bytes_of(mount.mnt_dir);
        for (size_t len = 0; ok && len + 1 < path.len; len++)
            ok = path.data[len] != '/' ||
                 pc_strings_intern(parents, pc_bytes_slice(path, 0, PC_MAX(len, 1))) != PC_NONE;
    }
    endmntent(table);
    return ok;
}

static bool work(void *state, pc_error *err) {
    (void)err; /* what cannot be told is not shared */
    query *q = state;
    pc_strings paths = {0};
    bool knows_mounts = q->anchors.len && find_mount_parents(&paths);
    size_t mount_parents = paths.len;
    for (size_t i = 0; i < q->anchors.len; i++) {
        anchor *a = &q->anchors.items[i];
        pc_directory own;
        a->is_shared = a->is_shared || (pc_directory_identify(&own, a->spelling, &q->arena) &&
                                        pc_directory_same(&own, &a->seen));
        uint32_t id = pc_strings_intern(&paths, pc_bytes_of(a->seen.path));
        a->is_shared &= knows_mounts && id != PC_NONE && id >= mount_parents;
    }
    pc_strings_free(&paths);
    return true;
}

static void pack_result(const void *state, pc_buffer *out) {
    const query *q = state;
    pc_pack_array(out, q->anchors.len);
    for (size_t i = 0; i < q->anchors.len; i++)
        pc_pack_uint(out, q->anchors.items[i].is_shared);
}

static bool absorb_result(void *state, pc_unpacker *in, pc_error *err) {
    query *q = state;
    size_t count = pc_unpack_array(in);
    pc_unpack_require(in, count <= q->anchors.len);
    for (size_t i = 0; i < count && !in->failure; i++)
        q->anchors.items[i].is_shared &= pc_unpack_uint(in) != 0;
    return pc_unpack_finish(in, err);
}

static pc_collective step_of(query *q) {
    return (pc_collective){PC_RPC_SHARED_DIRS, q,   pack_request, work, pack_result,
                           absorb_result,      NULL};
}

static void free_query(query *q) {
    free(q->anchors.items);
    pc_arena_free(&q->arena);
}

void pc_shared_dirs_follow(pc_topology *topology, pc_unpacker *request) {
    query q = {0};
    for (size_t left = pc_unpack_array(request); left && !request->failure; left--) {
        anchor a = {.spelling = pc_unpack_string(request, &q.arena)};
        a.seen = pc_directory_unpack(request, &q.arena);
        pc_unpack_allocated(request, PC_PUSH(q.anchors, a));
    }
    pc_collective step = step_of(&q);
    pc_collective_follow(topology, &step, request);
    free_query(&q);
}

/* The anchor's index; PC_NONE if memory ran out. */
static uint32_t add_anchor(query *q, pc_strings *spellings, const char *spelling) {
    uint32_t id = pc_strings_intern(spellings, pc_bytes_of(spelling));
    if (id != q->anchors.len)
        return id;
    anchor a = {.spelling = spelling};
    a.is_shared = pc_directory_identify(&a.seen, spelling, &q->arena);
    a.seen.path = a.seen.path ? a.seen.path : "";
    a.seen.host = "";
    return PC_PUSH(q->anchors, a) ? id : PC_NONE;
}

bool pc_shared_dirs_ask(pc_topology *topology, pc_file_list *listing, pc_error *err) {
    query q = {0};
    pc_strings spellings = {0};
    pc_pattern_result *patterns = listing->patterns.items;
    uint32_t *anchor_of = PC_NEW_ARRAY(uint32_t, listing->patterns.len);
    bool ok = anchor_of;
    for (size_t i = 0; ok && i < listing->patterns.len; i++)
        ok = !patterns[i].anchor ||
             (anchor_of[i] = add_anchor(&q, &spellings, patterns[i].anchor)) != PC_NONE;
    pc_collective step = step_of(&q);
    ok = (ok || pc_fail_nomem(err)) && (!q.anchors.len || pc_collective_run(topology, &step, err));
    for (size_t i = 0; ok && q.anchors.len && i < listing->patterns.len; i++)
        patterns[i].is_shared = patterns[i].anchor && q.anchors.items[anchor_of[i]].is_shared;
    free(anchor_of);
    pc_strings_free(&spellings);
    free_query(&q);
    return ok;
}
