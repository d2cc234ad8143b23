/* A file that the resolver has chosen, with what its reader needs to know. */
#pragma once

#include "job/input/resolve.h"

/* Its texts are borrowed, or belong to an arena. */
typedef struct {
    const char *path;       /* as the user would write it */
    const char *real;       /* to open it by; "-" for standard input */
    const char *host, *job; /* or "" */
    const char *marker;     /* of a merged file, if that is in its side file; else NULL */
    const char *failure;    /* the transient error that kept it from being probed, or NULL */
    uint32_t rank;          /* PC_NONE if it holds many */
    bool overrides_rank;    /* `rank` holds even if the content has another */
    bool has_origin_file;
    bool is_stream;
    bool is_copy;      /* of another file of its group; it is sent only for the journal */
    bool must_be_dump; /* it was caught and not probed, so if it is a merge it must not count */

    uint32_t index;   /* of the candidate, or whatever the caller tells its files by */
    uint32_t group;   /* shared by the files of one rank */
    uint32_t owner;   /* the position of the process that reads it */
    uint64_t process; /* the id of the origin inside it, or 0 */
} pc_input_file;

typedef PC_VECTOR(pc_input_file) pc_input_files;

/* A file to be read as `rank`, unless it says otherwise. It borrows `path`. */
static inline pc_input_file pc_input_file_at(const char *path, uint32_t rank) {
    return (pc_input_file){.path = path, .real = path, .host = "", .job = "", .rank = rank};
}

pc_input_file pc_input_file_of(const pc_candidate *file, uint32_t rank);
/* Adds the files that are used, in the order of their groups. Each one's `owner` is for now the
 * node that must read it, or PC_NONE. False if memory ran out. */
bool pc_input_files_add_used(pc_input_files *sources, const pc_candidates *files,
                             const pc_decision *decisions);

void pc_input_file_pack(const pc_input_file *source, pc_buffer *out);
/* The first that can be read only once, or NULL. */
const pc_input_file *pc_input_files_find_stream(const pc_input_files *sources);
/* Where the group that starts at `first` ends. */
size_t pc_input_files_group_end(const pc_input_files *sources, size_t first);
/* By owner, by group, and then in natural order. */
void pc_input_files_sort(pc_input_files *sources);
/* Packs, of sorted files, those whose owner is in [first, end). */
void pc_input_files_pack_owned(const pc_input_files *sources, uint32_t first, uint32_t end,
                               pc_buffer *out);
void pc_input_files_unpack(pc_input_files *sources, pc_arena *arena, pc_unpacker *in);
/* A view of the sorted files that `owner` reads. */
pc_input_files pc_input_files_owned(const pc_input_files *sources, uint32_t owner);
