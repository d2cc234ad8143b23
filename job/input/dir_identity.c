#include "job/input/dir_identity.h"

#include "base/atomic_file.h"
#include "base/env/boot_id.h"
#include "base/intern.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>

/* Longer than NFS caches attributes, plus some clock skew. */
enum { LATELY_SECONDS = 300, NANOSECONDS = 1000000000 };

static const uint32_t local_types[] = {
    0xEF53 /* ext */,       0x58465342 /* XFS */, 0x01021994 /* tmpfs */, 0x858458F6 /* ramfs */,
    0x9123683E /* Btrfs */, 0x2FC12FC1 /* ZFS */, 0xF2F52010 /* F2FS */,
};

/* A container's root, which may lie over a disk of either kind. */
enum { OVERLAY_TYPE = 0x794C7630 };

/* Cluster file systems are many, and new ones keep coming, so any other type is taken for one. */
static pc_disk_kind kind_of(const char *path) {
    struct statfs disk;
    if (statfs(path, &disk) != 0 || disk.f_type == OVERLAY_TYPE)
        return PC_DISK_UNKNOWN;
    for (size_t i = 0; i < PC_COUNT(local_types); i++)
        if ((uint32_t)disk.f_type == local_types[i])
            return PC_DISK_LOCAL;
    return PC_DISK_NETWORK;
}

/* A device number means something only within one running kernel. */
static uint64_t mount_of(dev_t device) {
    uint64_t kernel = pc_boot_id();
    return kernel ? pc_hash_bytes((pc_bytes){(const uint8_t *)&kernel, sizeof kernel}, device) : 0;
}

bool pc_directory_identify(pc_directory *directory, const char *path, pc_arena *arena) {
    pc_path real;
    struct stat status;
    if (realpath(path, real.text) && stat(real.text, &status) == 0)
        path = real.text;
    else if (stat(path, &status) != 0)
        return false;
    if (!S_ISDIR(status.st_mode)) {
        errno = ENOTDIR;
        return false;
    }
    *directory = (pc_directory){.path = pc_arena_copy(arena, pc_bytes_of(path)),
                                .inode = status.st_ino,
                                .changed = (uint64_t)status.st_ctim.tv_sec * NANOSECONDS +
                                           (uint64_t)status.st_ctim.tv_nsec,
                                .mount = mount_of(status.st_dev),
                                .kind = kind_of(path)};
    return directory->path;
}

bool pc_directory_lies_in(const pc_directory *directory, const pc_directory *top, pc_bytes way) {
    size_t len = strlen(top->path);
    if (!top->mount || directory->mount != top->mount ||
        strncmp(directory->path, top->path, len) != 0)
        return false;
    const char *rest = directory->path + len;
    way.len -= pc_bytes_ends(way, "/");
    if (!way.len)
        return !*rest;
    return *rest == '/' && pc_bytes_is(way, rest + 1);
}

bool pc_directory_same(const pc_directory *a, const pc_directory *b) {
    bool mounts_known = a->mount && b->mount;
    /* Nodes cloned from one image have equal inodes, and may have equal times too. */
    if (mounts_known && a->mount != b->mount && a->kind == PC_DISK_LOCAL &&
        b->kind == PC_DISK_LOCAL)
        return false;
    if (a->inode != b->inode || strcmp(a->path, b->path) != 0)
        return false;
    if (mounts_known && a->mount == b->mount)
        return true;
    /* Two looks at a shared directory differ if someone wrote to it in between. */
    bool changed_lately =
        (time_t)(PC_MAX(a->changed, b->changed) / NANOSECONDS) + LATELY_SECONDS > time(NULL);
    return a->changed == b->changed ||
           (changed_lately && (a->kind == PC_DISK_NETWORK || b->kind == PC_DISK_NETWORK));
}

void pc_directory_index_free(pc_directory_index *index) {
    pc_strings_free(&index->keys);
    free(index->latest.items);
    free(index->earlier.items);
    *index = (pc_directory_index){0};
}

/* Where the chain of directories with this path and inode starts; NULL if memory ran out. */
static uint32_t *chain_of(pc_directory_index *index, const pc_directory *directory) {
    uint64_t hash = pc_hash_bytes(pc_bytes_of(directory->path), directory->inode);
    uint32_t key = pc_strings_intern(&index->keys, (pc_bytes){(const uint8_t *)&hash, sizeof hash});
    if (key == PC_NONE || (key == index->latest.len && !PC_PUSH(index->latest, PC_NONE)))
        return NULL;
    return &index->latest.items[key];
}

bool pc_directory_find(pc_directory_index *index, const pc_directories *among,
                       const pc_directory *wanted, uint32_t *id) {
    uint32_t *chain;
    while (index->earlier.len < among->len) {
        if (!(chain = chain_of(index, &among->items[index->earlier.len])) ||
            !PC_PUSH(index->earlier, *chain))
            return false;
        *chain = (uint32_t)index->earlier.len - 1;
    }
    if (!(chain = chain_of(index, wanted)))
        return false;
    *id = *chain;
    while (*id != PC_NONE && !pc_directory_same(&among->items[*id], wanted))
        *id = index->earlier.items[*id];
    return true;
}

void pc_directory_pack(const pc_directory *directory, pc_buffer *out) {
    pc_pack_string(out, directory->path);
    pc_pack_string(out, directory->host);
    pc_pack_uint(out, directory->inode);
    pc_pack_uint(out, directory->changed);
    pc_pack_uint(out, directory->mount);
    pc_pack_uint(out, directory->kind);
    pc_pack_uint(out, directory->node);
    pc_pack_uint(out, directory->sightings);
}

pc_directory pc_directory_unpack(pc_unpacker *in, pc_arena *arena) {
    pc_directory directory;
    directory.path = pc_unpack_string(in, arena);
    directory.host = pc_unpack_string(in, arena);
    directory.inode = pc_unpack_uint(in);
    directory.changed = pc_unpack_uint(in);
    directory.mount = pc_unpack_uint(in);
    directory.kind = pc_unpack_below(in, PC_DISK_NETWORK + 1);
    directory.node = pc_unpack_below(in, PC_NONE);
    directory.sightings = pc_unpack_below(in, PC_NONE);
    return directory;
}
