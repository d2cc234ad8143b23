/* Encodes and decodes a rank's block: its values as a list of slices. docs/pcprof.md specifies the
 * bytes, which are the same in memory, in a message and in a file. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "merge/fixed_point.h"
#include "merge/interval.h"

/* Both are stored in .pcprof files. */
typedef enum { PC_OF_FRAMES, PC_OF_NODES, PC_OF_EDGES, PC_OF_NOTES, PC_ID_KINDS } pc_id_kind;

/* A stat has one of each of these in PC_TIME and in PC_CALLS. Nodes and notes have the first. */
typedef enum {
    PC_FIELD_SELF,    /* self time, or calls */
    PC_FIELD_NESTED,  /* cumulative less self time, or calls less primitive calls */
    PC_FIELD_UNKNOWN, /* above 0 where some input did not know the times, or the calls */
    PC_FIELDS
} pc_slice_field;

/* What the values of a slice are. Only nodes are divided by unit or by interval. */
typedef struct {
    pc_id_kind kind;
    pc_slice_field field;
    uint32_t metric;
    uint32_t unit;    /* an index into the rank's units, or PC_NONE */
    int64_t interval; /* at the level of the rank's axis, or PC_WHOLE_RUN */
} pc_slice_key;

/* Of the whole rank over the whole run. */
static inline pc_slice_key pc_slice_of_rank(pc_id_kind kind, pc_slice_field field,
                                            uint32_t metric) {
    return (pc_slice_key){kind, field, metric, PC_NONE, PC_WHOLE_RUN};
}

typedef struct {
    pc_slice_key key;
    size_t len;
    uint32_t *ids;
    pc_value *values;
} pc_slice;

typedef struct {
    pc_slice_key key;
    size_t start, end; /* of its body */
} pc_written_slice;

/* Makes a block from cells and slices in any order. A zeroed one is ready. A failure sticks. */
typedef struct {
    /* The slice at hand, by id. A cell counts only if its bit is set. */
    pc_value *cells;
    uint64_t *bits;
    size_t id_limit;
    pc_ids words; /* the indexes of `bits` that are not 0 */

    PC_VECTOR(pc_written_slice) slices;
    pc_buffer bodies, remainders, block;
    bool has_failed;
} pc_block_writer;

void pc_block_writer_free(pc_block_writer *writer);
bool pc_block_writer_grow(pc_block_writer *writer, uint32_t id);

/* Adds to a cell of the slice at hand. */
static inline void pc_block_add(pc_block_writer *writer, uint32_t id, pc_value value) {
    if (id >= writer->id_limit && !pc_block_writer_grow(writer, id))
        return;
    uint64_t *word = &writer->bits[id / 64];
    uint64_t bit = 1ULL << id % 64;
    if (!*word)
        writer->words.items[writer->words.len++] = id / 64;
    writer->cells[id] = *word & bit ? writer->cells[id] + value : value;
    *word |= bit;
}

/* Ends the slice at hand. One with no cells is left out. */
void pc_block_end_slice(pc_block_writer *writer, pc_slice_key key);
/* Lends the block, which may be empty, until the writer is next used. Intervals are written as
 * their distance from `first_interval`. */
bool pc_block_finish(pc_block_writer *writer, int64_t first_interval, pc_bytes *block,
                     pc_error *err);

/* Takes the next slice off `block`. False if the bytes are damaged. */
bool pc_block_take_slice(pc_bytes *block, int64_t first_interval, pc_slice_key *key,
                         pc_bytes *body);

/* The memory of a decoded slice. A zeroed one is ready. */
typedef struct {
    pc_ids ids;
    PC_VECTOR(pc_value) values;
} pc_slice_memory;

/* Fills in the cells of `slice`, in the order of their ids. */
bool pc_slice_decode(pc_bytes body, pc_slice_memory *memory, pc_slice *slice, pc_error *err);
bool pc_fail_damaged_block(pc_error *err);
