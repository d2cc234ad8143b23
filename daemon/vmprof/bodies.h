/* Reads the bodies that older vmprof clients upload in place of a dump: the msgpack submission
 * of vmprof-viewer, and the JSON tree of vmprof 0.3. */
#pragma once

#include "daemon/runs/uploads.h"
#include "proto/vmprof/names.h"

typedef enum { PC_BLOB_TREE, PC_BLOB_NAMES, PC_BLOB_MEMORY, PC_BLOBS } pc_vmprof_blob;

/* These check a body, fill the labels of `reading`, and give the format that reads it; or NULL. */
const pc_format *pc_vmprof_describe_submission(pc_bytes body, uint64_t limit, pc_reading *reading,
                                               pc_error *err);
const pc_format *pc_vmprof_describe_tree(pc_bytes body, uint64_t limit, pc_reading *reading,
                                         pc_error *err);
/* Takes the peak of memory and the top function from a submission that has been checked. */
void pc_vmprof_summarize_submission(pc_bytes body, pc_run_summary *summary);
/* Takes "VM" and "argv" from a JSON object. */
bool pc_vmprof_describe_runtime(pc_bytes body, pc_reading *reading, pc_error *err);

/* A blob as it was sent. */
bool pc_vmprof_find_blob(pc_bytes body, pc_vmprof_blob which, pc_bytes *blob, pc_error *err);
/* Fills the zeroed `dictionary` and `series`, which the caller frees either way, with all rows of
 * a submission's memory profile. A frame of `dictionary` is only the client's id: its
 * `line` has the bits, and its `file` is not 0 if the id is negative. */
bool pc_vmprof_read_memory(pc_bytes body, pc_dictionary *dictionary, pc_series *series,
                           pc_error *err);

/* Builds a dump from a tree whose nodes have inclusive counts. Set `dump` and `period`. */
typedef struct {
    uint32_t node;
    pc_value self; /* its count, less that of its children so far */
    size_t unread; /* children; for the caller's use */
} pc_vmprof_branch;

typedef struct {
    pc_builder *dump;
    int64_t period; /* nanoseconds, or 0 if it is not known */
    PC_VECTOR(pc_vmprof_branch) path;
} pc_vmprof_builder;

bool pc_vmprof_enter(pc_vmprof_builder *builder, uint32_t frame, double count, pc_error *err);
/* Of the node that was entered last. */
bool pc_vmprof_add_state(pc_vmprof_builder *builder, pc_bytes state, double count, pc_error *err);
bool pc_vmprof_leave(pc_vmprof_builder *builder, pc_error *err);
