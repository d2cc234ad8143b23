/* What became of each file. Receipts travel to rank 0, which alone talks to the user. */
#pragma once

#include "proto/pack.h"

#include <sys/stat.h>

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
} pc_stamp;

pc_stamp pc_stamp_of(const struct stat *status);
/* Zero if there is no such file. */
pc_stamp pc_stamp_at(const char *path);
bool pc_stamp_same(pc_stamp a, pc_stamp b);
/* False also if there is no such file. */
bool pc_stamp_fits(pc_stamp stamp, const char *path);
void pc_stamp_pack(pc_stamp stamp, pc_buffer *out);
pc_stamp pc_stamp_unpack(pc_unpacker *in);

typedef struct {
    uint32_t index; /* of the source, or of the claim */
    pc_outcome outcome;
    pc_stamp stamp;
    const char *remark; /* or NULL */
} pc_receipt;

static inline bool pc_receipt_is_flawed(const pc_receipt *receipt) {
    return receipt->outcome == PC_FAILED || receipt->outcome == PC_PARTIAL;
}

/* A zeroed list is empty. */
typedef struct {
    PC_VECTOR(pc_receipt) list;
    pc_arena arena;
} pc_receipts;

void pc_receipts_free(pc_receipts *receipts);
/* These copy the remarks; an empty one becomes NULL. */
bool pc_receipts_add(pc_receipts *receipts, pc_receipt receipt, pc_error *err);
bool pc_receipts_add_all(pc_receipts *receipts, const pc_receipts *more, pc_error *err);
void pc_receipts_pack(const pc_receipts *receipts, pc_buffer *out);
bool pc_receipts_absorb(pc_receipts *receipts, pc_unpacker *in, pc_error *err);
