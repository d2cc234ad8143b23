/* Adds up the uploads of one run. One thread uses them at a time, off the loop. */
#pragma once

#include "base/intern.h"
#include "daemon/live/partial_sums.h"
#include "daemon/runs/store.h"
#include "daemon/runs/upload_precedence.h"

/* The upload that a key stands for. */
typedef struct {
    uint32_t rank; /* that it was given, or PC_NONE if there is none yet */
    uint64_t hash; /* of its body */
} pc_key_use;

/* Set `merge_options` and zero the rest. */
typedef struct {
    const pc_merge_options *merge_options;
    pc_partial_sums *sums; /* NULL until the first upload */
    /* Of uploads, which are the partial sums's files and groups: a kind, a rank and a slot. */
    pc_strings places;
    pc_upload_precedence pushed;
    PC_VECTOR(uint64_t) sizes; /* by place */
    pc_strings keys;
    PC_VECTOR(pc_key_use) key_uses;  /* by key */
    uint32_t next_rank;              /* above PC_RANK_MAX once the numbers have run out */
    const pc_upload_kind *kept_kind; /* of the upload whose body is kept, or NULL */
    pc_buffer kept_body;
} pc_upload_set;

/* How things stood before an upload was added. */
typedef struct {
    uint32_t place, key, next_rank; /* `key` may be PC_NONE */
    uint64_t size;
    pc_key_use key_use;
    bool is_added;
} pc_undo;

/* An upload that has been read. Once it is added, `cached` is what it took the place of. */
typedef struct pc_reading {
    pc_cached_dump cached;
    pc_undo undo;
    char key[2 * PC_ORIGIN_LINE_MAX]; /* for a rank's upload that has an origin; else empty */
    char project[PC_LABEL_SIZE], vm[PC_VM_SIZE], argv[PC_LABEL_SIZE];
} pc_reading;

/* Opens `bytes` with all of them inflated. Close the stream even if this fails. */
bool pc_inflate_within(pc_stream *in, pc_bytes bytes, uint64_t limit, pc_error *err);

/* Leaves them empty, and fit for use. */
void pc_upload_set_clear(pc_upload_set *contents);

/* Fills `reading`, whose `cached` the caller frees either way. A body that inflates to more than
 * `limit` bytes is PC_ERR_LIMIT. If it is cut, `err` says where. */
bool pc_upload_set_read(pc_upload_set *contents, const pc_upload *upload, uint64_t limit,
                        pc_reading *reading, pc_error *err);
/* On failure the contents stay as they were. */
bool pc_upload_set_add(pc_upload_set *contents, const pc_upload *upload, pc_reading *reading,
                       pc_error *err);
/* Takes back the last addition that still stands. It needs no memory, and so cannot fail. */
void pc_upload_set_take_back(pc_upload_set *contents, const pc_upload *upload, pc_reading *reading);

/* The line in the key of a rank's upload, or NULL. */
const char *pc_upload_origin(const pc_upload *upload);
/* Whether one takes the place of the other. */
bool pc_upload_replaces(const pc_upload *a, const pc_upload *b);
/* The size and the state of the upload that `upload` would replace. */
bool pc_upload_set_find(pc_upload_set *contents, const pc_upload *upload, uint64_t *size,
                        pc_cached_dump_state *state, pc_error *err);
/* NULL if memory ran out. */
pc_key_use *pc_upload_set_key(pc_upload_set *contents, const char *key);

/* The sum, with `more` if that is not NULL. The caller holds it. */
pc_snapshot *pc_upload_set_sum(pc_upload_set *contents, const pc_profile *more, pc_error *err);
/* Beside the PC_KEEP_ flags of a merge: all points of the series, where a run is one upload that
 * can be read again. */
enum { PC_KEEP_WHOLE_SERIES = 1 << 15 };
/* The sum from scratch, with more PC_KEEP_ flags. NULL on failure, or with `err` untouched if it
 * would be no better. */
pc_snapshot *pc_upload_set_detail(pc_upload_set *contents, unsigned keep, const pc_profile *more,
                                  pc_error *err);
