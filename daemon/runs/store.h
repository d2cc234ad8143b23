/* Stores runs on disk. It keeps the very bytes that were uploaded, so its format does not depend on
 * the model. docs/daemon.md has the schema. Any thread may call these; they take turns.
 *
 * A full disk is PC_ERR_LIMIT. */
#pragma once

#include "daemon/http/protocol.h"
#include "daemon/runs/snapshot.h"
#include "job/options.h"
#include "proto/format.h"

#include <math.h>

enum { PC_VM_SIZE = 33 };
enum { PC_STORED_BODY_MAX = 950000000 }; /* a row of SQLite holds 10^9 bytes */

/* What is known of a run without reading its uploads. */
typedef struct {
    int64_t id;
    char name[PC_NAME_SIZE];
    char project[PC_LABEL_SIZE];
    char vm[PC_VM_SIZE], argv[PC_LABEL_SIZE]; /* the interpreter and the command, if told */
    bool is_frozen;
    double created, updated; /* Unix time */
    uint64_t epoch;          /* how often it has changed */
    uint64_t bytes;          /* of its uploads */
    bool has_summary;
    pc_run_summary summary;
} pc_run_record;

typedef struct pc_upload_kind pc_upload_kind;

typedef struct {
    const pc_upload_kind *kind;
    uint32_t rank;
    /* The Idempotency-Key or the name of a file, or NULL. A rank's upload that has an origin has
     * "SLOT ORIGIN" here, and otherwise its `file`. */
    const char *key;
    pc_bytes body;
    const char *origin; /* the line from a header, or NULL; not stored */
    const char *file;   /* the name of the file that a rank's upload is, or NULL */
} pc_upload;

struct pc_reading;

/* What an upload is, and how it is read. upload_kinds.c lists them. A hook may be NULL. */
struct pc_upload_kind {
    const char *name;   /* in the store */
    bool replaces;      /* the earlier upload of its kind, rank and slot */
    bool is_attachment; /* it is stored, but is no profile */
    bool is_kept;       /* its body stays in memory, and a run takes only one such upload */
    /* Checks a body that is in none of the usual formats, fills the labels of `reading`, and gives
     * the format that reads it. NULL on failure. */
    const pc_format *(*describe)(pc_bytes body, uint64_t limit, struct pc_reading *reading,
                                 pc_error *err);
    /* Corrects the run's summary by what a kept body says of it. */
    void (*summarize)(pc_bytes body, pc_run_summary *summary);
    /* Reads a kept body again, with all points of its series. NULL on failure. */
    pc_snapshot *(*read_whole)(const pc_upload *upload, const pc_merge_options *merge_options,
                               pc_error *err);
};

extern const pc_upload_kind *const pc_upload_kinds[]; /* NULL follows the last */
extern const pc_upload_kind pc_rank_upload, pc_profile_upload, pc_file_upload;
#define PC_UPLOAD_RANK (&pc_rank_upload)       /* replaces its rank's dump */
#define PC_UPLOAD_PROFILE (&pc_profile_upload) /* is added as the next rank */
#define PC_UPLOAD_FILE (&pc_file_upload)       /* the same, or replaces the one that has its key */

typedef struct pc_store pc_store;

/* Makes the directory if need be, and locks it. NULL with `err` set on failure. */
pc_store *pc_store_open(const char *directory, pc_error *err);
/* `store` may be NULL. */
void pc_store_close(pc_store *store);

typedef bool pc_run_visitor(void *context, const pc_run_record *record, pc_error *err);
typedef bool pc_upload_visitor(void *context, const pc_upload *upload, pc_error *err);

/* Also gives the highest id that a run ever had. */
bool pc_store_each_run(pc_store *store, pc_run_visitor *visit, void *context, int64_t *last_id,
                       pc_error *err);
/* In the order of their arrival. Others may use the store during a visit, but not for this run. */
bool pc_store_each_upload(pc_store *store, int64_t run, pc_upload_visitor *visit, void *context,
                          pc_error *err);

/* Writes the record, with its summary, and the uploads to the disk, all or none. An upload of a
 * kind that replaces takes the place of the last one with its rank and slot. */
bool pc_store_put(pc_store *store, const pc_run_record *record, const pc_upload *uploads,
                  size_t count, pc_error *err);
bool pc_store_delete(pc_store *store, int64_t run, pc_error *err);

/* When profiling began, or else when the run was made. */
static inline double pc_run_start(const pc_run_record *record) {
    return isnan(record->summary.start) ? record->created : record->summary.start;
}
