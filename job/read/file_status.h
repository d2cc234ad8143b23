/* What became of each file. These statuses travel to rank 0, which alone talks to the user. */
#pragma once

#include "merge/dictionary.h"
#include "proto/io/msgpack.h"

#include <sys/stat.h>

enum { PC_METRIC_KEY_SIZE = 20 };

typedef enum {
    PC_WHOLE,
    PC_PARTIAL,  /* cut: what it had was added */
    PC_SELECTED, /* only some of its ranks were asked for */
    PC_SKIPPED,  /* rightly left out */
    PC_FAILED,
    PC_OUTCOMES,
} pc_outcome;

/* Enough to tell whether a file is still the one that was read. */
typedef struct {
    uint64_t inode, size;
    uint64_t modified; /* in nanoseconds; 0 for a stream */
} pc_file_id;

pc_file_id pc_file_id_of(const struct stat *status);
bool pc_file_id_same(pc_file_id a, pc_file_id b);
/* False also if there is no such file. */
bool pc_file_id_fits(pc_file_id id, const char *path);
void pc_file_id_pack(pc_file_id id, pc_buffer *out);
pc_file_id pc_file_id_unpack(pc_unpacker *in);

typedef struct {
    uint32_t index; /* of the file, or of the removal */
    pc_outcome outcome;
    pc_file_id id;
    const char *remark;  /* or NULL */
    const char *metrics; /* under --remove, the keys of those that it has; or NULL */
} pc_file_status;

/* A text that stands for the metric in any dictionary, and is no part of another's. */
const char *pc_metric_key(const pc_dictionary *dictionary, uint32_t metric,
                          char key[PC_METRIC_KEY_SIZE]);

static inline bool pc_file_status_is_flawed(const pc_file_status *file_status) {
    return file_status->outcome == PC_FAILED || file_status->outcome == PC_PARTIAL;
}

/* A zeroed list is empty. */
typedef struct {
    PC_VECTOR(pc_file_status) list;
    pc_arena arena;
} pc_file_statuses;

void pc_file_statuses_free(pc_file_statuses *statuses);
/* These copy the texts; an empty one becomes NULL. */
bool pc_file_statuses_add(pc_file_statuses *statuses, pc_file_status file_status, pc_error *err);
bool pc_file_statuses_add_all(pc_file_statuses *statuses, const pc_file_statuses *more,
                              pc_error *err);
void pc_file_statuses_pack(const pc_file_statuses *statuses, pc_buffer *out);
bool pc_file_statuses_absorb(pc_file_statuses *statuses, pc_unpacker *in, pc_error *err);

/* The Unix time at which the oldest of the files was written; 0 if all were streams. */
double pc_file_statuses_oldest(const pc_file_statuses *statuses);
