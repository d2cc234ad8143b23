/* Keeps the partial sums in step with the files that one process owns. Changes are found by stat,
 * since inotify misses what other hosts write to Lustre and NFS. */
#pragma once

#include "base/intern.h"
#include "daemon/live/partial_sums.h"
#include "job/read/file_status.h"

typedef struct {
    pc_file_id file_id;      /* when it was last read */
    struct timespec touched; /* its ctime then, which no writer can set back */
    uint64_t born;           /* in nanoseconds; 0 if the file system does not say */
    uint64_t process;        /* that the plan takes it to be of, if its owner is to check; or 0 */
    uint32_t group;          /* in the partial sums, or PC_NONE if the plan has dropped it */
    unsigned tries;          /* failed ones, since the file id changed */
    bool has_origin_file;
    bool is_settled;   /* it need not be read again while the file id holds */
    bool is_flawed;    /* it is left out, or an older version counts */
    bool is_unplanned; /* another process has written it, so it waits for a new plan */
    bool was_named;    /* in a warning, since it was last read */
} pc_watched_file;

/* Why a sum may not be that of the files. A zeroed one knows of nothing. */
typedef struct {
    uint64_t flawed_files;
    pc_error example; /* its text names one of those */
    pc_error failure; /* of a cycle */
    uint64_t unplanned_files;
} pc_poll_errors;

/* A zeroed poller has no files. */
typedef struct {
    pc_strings paths;
    PC_VECTOR(pc_watched_file) files; /* by path */
    uint32_t groups;
    pc_ids gone, changed; /* the files that the scan at hand found so */
} pc_file_poller;

void pc_file_poller_free(pc_file_poller *poller);
/* Takes this process's part of a new plan. It changes the sources' indexes. */
bool pc_file_poller_assign(pc_file_poller *poller, pc_partial_sums *sums, pc_input_files sources,
                           pc_error *err);
/* Reads the files that are new or changed. One that is half written keeps what it had, and so does
 * one that is gone, unless it has turned up under another name. A thorough scan gets past the
 * attribute cache of NFS. */
bool pc_file_poller_scan(pc_file_poller *poller, pc_partial_sums *sums, bool is_thorough,
                         pc_error *err);
/* Whether some plain dump that counts has been rewritten. `sums` may be NULL. */
bool pc_file_poller_has_rewrites(const pc_file_poller *poller, const pc_partial_sums *sums);
/* Sets what `errors` says of files. */
void pc_file_poller_find_flaws(const pc_file_poller *poller, pc_poll_errors *errors);
