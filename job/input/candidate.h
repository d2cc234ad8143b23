/* The facts about one file that may be an input: where it is, how it was found, and what it says of
 * itself. The resolver (job/input/resolve.h) decides from these alone whether the file counts. */
#pragma once

#include "analysis/fingerprint.h"
#include "job/read/file_status.h"
#include "merge/provenance.h"

typedef enum {
    PC_NAMED,                /* outright, also by the shell or in a list */
    PC_NAMED_IN_MATCHED_DIR, /* as the plain last part of a pattern such as rank%d/prof */
    PC_CAUGHT,               /* by a wildcard or a directory */
} pc_found_by;

typedef enum {
    PC_FILE_PROFILE,   /* in a format with a signature */
    PC_FILE_FOLDED,    /* folded stacks, as their extension or their record confirms */
    PC_FILE_TEXT,      /* it parses as folded stacks, and so does much other text */
    PC_FILE_BARE_TEXT, /* the same, with no call path in it */
    PC_FILE_BROKEN,    /* empty or unreadable */
    PC_FILE_JSON,      /* of no known kind, as far as its start shows */
    PC_FILE_FOREIGN,   /* no profile */
    PC_FILE_UNKNOWN,   /* a transient error kept it from being probed */
    PC_FILE_STREAM,    /* only the process that found it can read it, and only once */
    PC_FILE_KINDS
} pc_file_kind;

typedef enum { PC_SIDE_FILE_UNKNOWN, PC_SIDE_FILE_ABSENT, PC_SIDE_FILE_PRESENT } pc_side_file;

/* What the caller of the resolver knows of a file from elsewhere. */
typedef enum {
    PC_NO_HISTORY,
    PC_IS_OUTPUT,
    PC_IN_JOURNAL,       /* an earlier --remove has merged it, or must not be followed by it */
    PC_OLDER_IN_JOURNAL, /* that run left it out as an older job's */
    PC_VANISHED,         /* the daemon has read it, and it is no longer there */
} pc_file_history;

/* Its texts belong to an arena. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): facts are grouped by their source
typedef struct {
    /* From the search */
    const char *path;   /* as the user would write it */
    const char *real;   /* to open it by, from any working directory; "-" for standard input */
    uint32_t directory; /* in the list of files, or PC_NONE */
    uint32_t node;      /* the one that must read it, or PC_NONE if all see it */
    uint32_t input;     /* the one that led to it */
    pc_found_by found_by;
    uint32_t rank;          /* from its content or %d, or PC_NONE */
    const char *host, *job; /* from its origin, or %h and %j, or "" */
    pc_side_file side_file; /* once it is probed, present only if its record is there */
    pc_file_history history;

    /* From the probe */
    pc_file_kind kind;
    bool is_probed;      /* if not, `kind` is that of the files around it */
    const char *problem; /* why it is foreign or unknown, or NULL */
    pc_file_id id;
    const char *record; /* its origin, or the marker of a merged file; or NULL */
    bool is_running;    /* its writer still is; known only after a thorough probe */
    bool
        states_rank; /* it has no record, but its profiler wrote `rank` into it, or several ranks */

    /* From its record */
    bool is_merged, has_origin, is_child, is_final;
    uint32_t world_size;
    int64_t start_ms;
    const char *array;
    pc_dump_process process;

    /* From comparing it with the files beside it */
    bool is_copy;
    const pc_fingerprint *fingerprint; /* or NULL */
} pc_candidate;

typedef PC_VECTOR(pc_candidate) pc_candidates;

/* A file that was named outright, and is not yet probed. It borrows `path`. */
pc_candidate pc_candidate_at(const char *path);
/* The candidate borrows the texts of `origin`. */
void pc_candidate_set_origin(pc_candidate *file, const pc_origin *origin);
/* Takes the rank and the host of an origin that is stated. False if memory ran out. */
bool pc_candidate_set_stated_rank(pc_candidate *file, const pc_origin *origin, pc_arena *arena);
/* Keeps a copy of `line`, and sets what follows from it. A line that is neither an origin nor a
 * marker is passed over. False if memory ran out. */
bool pc_candidate_set_record(pc_candidate *file, pc_bytes line, pc_arena *arena);
/* Fills the zeroed `provenance`, which the caller frees either way. False if memory ran out. */
bool pc_candidate_provenance(const pc_candidate *file, pc_provenance *provenance);

/* Whether its rank comes from its content, so that its name has no say. */
static inline bool pc_candidate_names_its_rank(const pc_candidate *file) {
    return file->has_origin || file->states_rank;
}

/* Whether it holds, as far as is known, the measurements of one process. */
static inline bool pc_candidate_is_dump(const pc_candidate *file) {
    return file->kind <= PC_FILE_BARE_TEXT && !file->is_merged;
}

/* Fails if a transient error has left it open what the file is. */
bool pc_candidate_is_known(const pc_candidate *file, pc_error *err);

/* By directory, by series (job/input/file_name.h), and then in natural order. For qsort. */
int pc_candidate_compare_places(const void *a, const void *b);
bool pc_candidate_same_series(const pc_candidate *a, const pc_candidate *b);
bool pc_candidate_same_stem(const pc_candidate *a, const pc_candidate *b);
/* Whether, among files sorted by their places, another is numbered like the one at `index`. */
bool pc_candidate_is_in_series(const pc_candidate *files, size_t len, size_t index);
/* A file that was named outright, has a rank or is numbered like others is never taken for a sum.
 */
static inline bool pc_candidate_may_be_sum(const pc_candidate *files, size_t len, size_t index) {
    return files[index].found_by == PC_CAUGHT && files[index].rank == PC_NONE &&
           !pc_candidate_is_in_series(files, len, index);
}
/* Files with equal keys may be outputs of one merge. The key is the list of ranks in the marker. It
 * is empty unless the file may be a sum, and its marker names several ranks and no processes. */
pc_bytes pc_candidate_merge_key(const pc_candidate *files, size_t len, size_t index);

void pc_candidate_pack(const pc_candidate *file, pc_buffer *out);
pc_candidate pc_candidate_unpack(pc_unpacker *in, pc_arena *arena);
