/* Holds bytes that never change, for any number of holders on any thread.
 *
 * Blobs are in memory up to a budget for the whole process. The rest go to one temporary file that
 * has no name, and whose space is used again as blobs are released. */
#pragma once

#include "base/buffer.h"

#define PC_BLOB_BUDGET_SETTING "PROFCONCAT_STORE_MB"
#define PC_BLOB_FOLDER_SETTING "PROFCONCAT_TMPDIR"

typedef struct pc_blob pc_blob;

/* Sets the budget from the environment. A program that never calls this keeps all in memory. */
bool pc_blob_configure(pc_error *err);

/* A copy of `bytes`, of which the caller is the one holder. NULL with `err` set on failure. A disk
 * that is full or broken gives PC_ERR_NOMEM too, since no input is to blame for it. */
pc_blob *pc_blob_create(pc_bytes bytes, pc_error *err);
/* These take NULL, which stands for no bytes. */
pc_blob *pc_blob_hold(pc_blob *blob);
void pc_blob_release(pc_blob *blob);
size_t pc_blob_len(const pc_blob *blob);
/* Lends the content, which may be read into `scratch` and is valid as long as both are. */
bool pc_blob_read(const pc_blob *blob, pc_buffer *scratch, pc_bytes *bytes, pc_error *err);
