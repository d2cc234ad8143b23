/* One input file, from the listing that finds it to the process that reads it. */
#pragma once

#include "job/receipt.h"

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
} pc_source;

typedef PC_VECTOR(pc_source) pc_sources;

void pc_source_pack(const pc_source *source, pc_buffer *out);
pc_source pc_source_unpack(pc_unpacker *in, pc_arena *arena);

static inline bool pc_source_is_dump(const pc_source *source) {
    return !source->merged && !source->is_foreign;
}

/* Whether it is no profile and is not named like one, so that it is no rank. */
static inline bool pc_source_is_stray(const pc_source *source) {
    return source->refusal.code == PC_ERR_FOREIGN;
}

/* Fails if a fault has left it open what the source is. */
bool pc_source_is_known(const pc_source *source, pc_error *err);
/* Fails with its refusal, if it has one. */
bool pc_source_is_readable(const pc_source *source, pc_error *err);
/* The ranks in `source->merged`, added to `ranks`. False if memory ran out. */
bool pc_source_merged_ranks(const pc_source *source, pc_rankset *ranks);
/* The first that can be read only once, or NULL. */
const pc_source *pc_sources_find_stream(const pc_sources *sources);
/* Where the group that starts at `first` ends. */
size_t pc_sources_group_end(const pc_sources *sources, size_t first);
/* Packs, of sources in the order of their owners, those whose owner is in [first, end). */
void pc_sources_pack_owned(const pc_sources *sources, uint32_t first, uint32_t end, pc_buffer *out);
void pc_sources_unpack(pc_sources *sources, pc_arena *arena, pc_unpacker *in);
/* A view of the sources that `owner` reads. */
pc_sources pc_sources_owned(const pc_sources *sources, uint32_t owner);
/* By directory, and then in natural order. */
void pc_sources_sort_by_place(pc_sources *sources);
/* Removes the sources whose `path` was set to NULL. */
void pc_sources_sweep(pc_sources *sources);
