/* Tells a directory that several nodes share from same-named ones on their own disks. */
#pragma once

#include "base/intern.h"
#include "proto/io/msgpack.h"

typedef enum { PC_DISK_UNKNOWN, PC_DISK_LOCAL, PC_DISK_NETWORK } pc_disk_kind;

typedef struct {
    const char *path; /* absolute and without links, where that can be had */
    const char *host; /* of a node that sees it */
    uint64_t inode;
    uint64_t changed; /* ctime, in nanoseconds */
    uint64_t mount;   /* the kernel's boot id and the device, hashed; 0 if unknown */
    pc_disk_kind kind;
    uint32_t node;      /* the lowest that sees it */
    uint32_t sightings; /* how many nodes do */
} pc_directory;

typedef PC_VECTOR(pc_directory) pc_directories;

/* Speeds up searches in one list of directories, which may only grow. A zeroed index is valid. */
typedef struct {
    pc_strings keys;
    pc_ids latest;  /* by key */
    pc_ids earlier; /* by directory: the one before it with its key */
} pc_directory_index;

/* Fills in all but `host`, `node` and `sightings`. False, with errno set, if `path` is no
 * directory. */
bool pc_directory_identify(pc_directory *directory, const char *path, pc_arena *arena);
bool pc_directory_same(const pc_directory *a, const pc_directory *b);
/* Whether the relative path `way` leads from `top` to `directory` by no link, on one device. */
bool pc_directory_lies_in(const pc_directory *directory, const pc_directory *top, pc_bytes way);

/* Sets `*id` to that of the same directory as `wanted`, or to PC_NONE. False if memory ran out. */
bool pc_directory_find(pc_directory_index *index, const pc_directories *among,
                       const pc_directory *wanted, uint32_t *id);
void pc_directory_index_free(pc_directory_index *index);

void pc_directory_pack(const pc_directory *directory, pc_buffer *out);
pc_directory pc_directory_unpack(pc_unpacker *in, pc_arena *arena);
