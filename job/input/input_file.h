/* One input file, from the listing that finds it to the process that reads it. */
#pragma once

#include "job/read/file_status.h"

/* Why a source is left out unread: PC_ERR_IO if a fault kept it from being peeked at, or
 * PC_ERR_FOREIGN for a stray. Zeroed if it is to be read. */
typedef struct {
    pc_code code;
    const char *text;
} pc_refusal;

/* Its texts belong to an arena. */
typedef struct {
    const char *path;       /* as the user would write it */
    const char *real;       /* to open it by, from any working directory; "-" for standard input */
    const char *host, *job; /* from its origin, or %h and %j, or "" */
    const char *merged;     /* the ranks in it, if it is known that profconcat wrote it; or NULL */
    pc_refusal refusal;
    uint32_t directory;  /* in the listing, or PC_NONE */
    uint32_t rank;       /* PC_NONE if not known yet, or if it holds many */
    uint32_t input;      /* the one that caught it */
    int64_t start_ms;    /* from its origin */
    uint32_t world_size; /* the same */
    bool has_origin, is_child;
    bool has_origin_file; /* by its directory's listing; once peeked at, only if that is in use */
    bool is_listed;       /* so the above can be known without asking for that file */
    bool numbered;        /* its rank came from its origin or %d */
    bool caught;          /* by a pattern or directory, and not named on its own */
    bool is_name_wild;    /* no input spells out its last part; only its own node knows */
    bool among_dumps;     /* it was not peeked at, since its name lies between two dumps' */
    bool is_foreign;      /* it was peeked at, and is no profile */
    bool is_doubtful;     /* neither its content nor its name shows that it is one */
    bool is_stream;       /* only the process that found it can read it, and only once */
    bool is_superseded;   /* by a job whose dumps an unfinished --remove has taken */

    /* Set by the plan. */
    uint32_t index; /* among all sources */
    uint32_t group; /* shared by the files of one rank */
    uint32_t owner; /* the position of the process that reads it */
} pc_input_file;

typedef PC_VECTOR(pc_input_file) pc_input_files;

void pc_input_file_pack(const pc_input_file *source, pc_buffer *out);
pc_input_file pc_input_file_unpack(pc_unpacker *in, pc_arena *arena);

static inline bool pc_input_file_is_dump(const pc_input_file *source) {
    return !source->merged && !source->is_foreign;
}

/* Whether it is no profile and is not named like one, so that it is no rank. */
static inline bool pc_input_file_is_stray(const pc_input_file *source) {
    return source->refusal.code == PC_ERR_FOREIGN;
}

/* Fails if a fault has left it open what the source is. */
bool pc_input_file_is_known(const pc_input_file *source, pc_error *err);
/* Fails with its refusal, if it has one. */
bool pc_input_file_is_readable(const pc_input_file *source, pc_error *err);
/* The ranks in `source->merged`, added to `ranks`. False if memory ran out. */
bool pc_input_file_merged_ranks(const pc_input_file *source, pc_rankset *ranks);
/* The first that can be read only once, or NULL. */
const pc_input_file *pc_input_files_find_stream(const pc_input_files *sources);
/* Where the group that starts at `first` ends. */
size_t pc_input_files_group_end(const pc_input_files *sources, size_t first);
/* Packs, of sources in the order of their owners, those whose owner is in [first, end). */
void pc_input_files_pack_owned(const pc_input_files *sources, uint32_t first, uint32_t end,
                               pc_buffer *out);
void pc_input_files_unpack(pc_input_files *sources, pc_arena *arena, pc_unpacker *in);
/* A view of the sources that `owner` reads. */
pc_input_files pc_input_files_owned(const pc_input_files *sources, uint32_t owner);
/* By directory, and then in natural order. */
void pc_input_files_sort_by_place(pc_input_files *sources);
/* Removes the sources whose `path` was set to NULL. */
void pc_input_files_sweep(pc_input_files *sources);
