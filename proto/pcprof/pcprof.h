/* Encodes and decodes the body of a .pcprof file, which is also what the reduction tree sends.
 * docs/pcprof.md specifies it. A body is a summary, a block for each of its rows, and an end. */
#pragma once

#include "merge/profile.h"
#include "proto/io/msgpack.h"
#include "proto/io/stream.h"

#define PC_PCPROF_NAME "profconcat"
enum {
    PC_PCPROF_VERSION = 2,
    PC_PCPROF_METRICS_MAX = 4096,
    PC_PCPROF_LARGEST = 64, /* self values of each rank and metric, where a file is to be small */
    PC_PCPROF_HEAD_KEYS = 4,
    PC_PCPROF_SUMMARY_KEYS = 10,
    PC_PCPROF_VALUES_KEYS = 5,
    PC_PCPROF_ROW_KEYS = 12,
    PC_PCPROF_SIZE_LEN = 9, /* the body's last value: a msgpack uint64 at its full length */
};

/* Only a sorted profile gives reproducible bytes. A failure to read the store sticks in `out`. */
void pc_pcprof_encode(const pc_profile *profile, pc_buffer *out);
/* Takes a body off `in` into the zeroed `profile`, which the caller frees either way. Keys in it
 * may repeat, so it is fit only to be merged into another profile. */
bool pc_pcprof_decode(pc_unpacker *in, pc_profile *profile, pc_error *err);
/* The same for a body that is all of `in`, but without stats, self values and blocks. */
bool pc_pcprof_decode_without_values(pc_unpacker *in, pc_profile *profile, pc_error *err);
uint32_t pc_pcprof_checksum(uint32_t so_far, pc_bytes bytes);

/* The same in steps, for bodies that are too large for memory. */

/* The blocks of one profile as they are written or read. Zero all but the first field. */
typedef struct {
    bool only_largest; /* write PC_PCPROF_LARGEST values in place of each block */
    size_t next_row;
    uint32_t checksum;
    pc_value magnitude;
    pc_scan scan;
    pc_block_writer writer;
    pc_sparse_array self;
    pc_cells largest;
} pc_pcprof_blocks;

void pc_pcprof_blocks_free(pc_pcprof_blocks *blocks);

void pc_pcprof_encode_summary(const pc_profile *profile, bool only_largest, pc_buffer *out);
/* Adds the next row's block, and after the last one the checksum of them all. */
bool pc_pcprof_encode_block(pc_pcprof_blocks *blocks, const pc_profile *profile, pc_buffer *out,
                            pc_error *err);
/* The size of the file that the body ends, or 0 if it is in none. */
void pc_pcprof_encode_size(uint64_t size, uint8_t bytes[PC_PCPROF_SIZE_LEN]);

/* Takes the keys that say what a body is. Version 1 has no `summary_len`, and gets 0. */
bool pc_pcprof_decode_head(pc_unpacker *in, pc_rankset *ranks, size_t *summary_len, pc_error *err);
/* Takes the head and the summary. `*has_blocks` is false for version 1, which ends there. */
bool pc_pcprof_decode_summary(pc_unpacker *in, pc_profile *profile, bool *has_blocks,
                              pc_error *err);
/* Checks a block whose dictionary has `counts`, and gives `row` a copy in place of its own. */
bool pc_pcprof_keep_block(pc_pcprof_blocks *blocks, const pc_id_counts *counts, pc_rank *row,
                          pc_bytes block, pc_error *err);
/* Takes what follows the summary, and gives the size that it ends in. */
bool pc_pcprof_decode_blocks(pc_stream *in, pc_profile *profile, bool keeps, uint64_t *size,
                             pc_error *err);
/* Marks the rows of a summary whose blocks are not read. */
void pc_pcprof_drop_blocks(pc_profile *profile);
