/* Writes and reads what follows the summary: each row's block, a checksum and the file's size. */
#include "base/cancel.h"
#include "merge/builder.h"
#include "merge/overflow.h"
#include "merge/store/load.h"
#include "proto/pcprof/pcprof.h"

#include <errno.h>
#include <zlib.h>

enum { MSGPACK_UINT64 = 0xCF, MSGPACK_HEADER_MAX = 9 };

uint32_t pc_pcprof_checksum(uint32_t so_far, pc_bytes bytes) {
    return (uint32_t)crc32_z(so_far, bytes.data, bytes.len);
}

void pc_pcprof_blocks_free(pc_pcprof_blocks *blocks) {
    pc_scan_free(&blocks->scan);
    pc_block_writer_free(&blocks->writer);
    pc_sparse_array_free(&blocks->self);
    free(blocks->largest.items);
    *blocks = (pc_pcprof_blocks){0};
}

static bool encode_largest(pc_pcprof_blocks *blocks, const pc_profile *profile, const pc_rank *row,
                           pc_bytes *block, pc_error *err) {
    for (size_t i = 0; i < row->totals.len; i++) {
        uint32_t metric = row->totals.items[i].metric;
        if (!pc_rank_load_self(&profile->store, &profile->dictionary, row, metric, &blocks->scan,
                               &blocks->self, err))
            return false;
        if (!pc_largest_values(&blocks->self, PC_PCPROF_LARGEST, &blocks->largest))
            return pc_fail_nomem(err);
        for (size_t at = 0; at < blocks->largest.len; at++)
            pc_block_add(&blocks->writer, blocks->largest.items[at].id,
                         blocks->largest.items[at].value);
        pc_block_end_slice(&blocks->writer, pc_slice_of_rank(PC_OF_FRAMES, PC_FIELD_SELF, metric));
    }
    return pc_block_finish(&blocks->writer, 0, block, err);
}

bool pc_pcprof_encode_block(pc_pcprof_blocks *blocks, const pc_profile *profile, pc_buffer *out,
                            pc_error *err) {
    const pc_rank *row = &profile->rows.items[blocks->next_row++];
    pc_bytes block;
    if (blocks->only_largest ? !encode_largest(blocks, profile, row, &block, err)
                             : !pc_rank_store_encode(&profile->store, row, NULL, &blocks->scan,
                                                     &blocks->writer, &block, err))
        return false;
    if (block.len > UINT32_MAX)
        return pc_fail(err, PC_ERR_LIMIT, "a rank's own values take more than 4 GiB");
    pc_pack_bytes(out, block);
    blocks->checksum = pc_pcprof_checksum(blocks->checksum, block);
    if (blocks->next_row == profile->rows.len)
        pc_pack_uint(out, blocks->checksum);
    return true;
}

void pc_pcprof_encode_size(uint64_t size, uint8_t bytes[PC_PCPROF_SIZE_LEN]) {
    bytes[0] = MSGPACK_UINT64;
    memcpy(bytes + 1, &(uint64_t){htobe64(size)}, sizeof size);
}

void pc_pcprof_encode(const pc_profile *profile, pc_buffer *out) {
    pc_pcprof_blocks blocks = {0};
    pc_error err;
    pc_pcprof_encode_summary(profile, false, out);
    while (blocks.next_row < profile->rows.len && !out->failure)
        if (!pc_pcprof_encode_block(&blocks, profile, out, &err))
            out->failure = err.code == PC_ERR_NOMEM ? ENOMEM : EFBIG;
    pc_pcprof_blocks_free(&blocks);
    uint8_t size[PC_PCPROF_SIZE_LEN];
    pc_pcprof_encode_size(0, size);
    pc_buffer_add(out, size, sizeof size);
}

static bool is_allowed(const pc_slice_key *key, const pc_id_counts *counts, const pc_rank *row) {
    bool is_divided = key->unit != PC_NONE || key->interval != PC_WHOLE_RUN;
    bool is_stat = key->kind == PC_OF_EDGES || key->field != PC_FIELD_SELF ||
                   (key->kind == PC_OF_FRAMES && row->detail != PC_DETAIL_SOME);
    if (key->metric >= (is_stat ? PC_FIXED_METRICS : counts->metrics))
        return false;
    if (key->kind == PC_OF_FRAMES && key->field == PC_FIELD_UNKNOWN && key->metric == PC_TIME)
        return false; /* only an edge can lack times */
    if (key->kind == PC_OF_NODES || key->kind == PC_OF_NOTES ? is_stat : is_divided)
        return false;
    return (key->kind != PC_OF_NOTES || !is_divided) &&
           (key->unit == PC_NONE || key->unit < row->units.len) &&
           (key->interval == PC_WHOLE_RUN || key->interval < row->axis.first + row->axis.count);
}

static void weigh(pc_pcprof_blocks *blocks, const pc_slice *slice) {
    bool is_self = slice->key.kind <= PC_OF_NODES && slice->key.field == PC_FIELD_SELF &&
                   slice->key.unit == PC_NONE && slice->key.interval == PC_WHOLE_RUN;
    pc_uvalue sum = 0;
    pc_uvalue all_bits = 0;
    for (size_t i = 0; i < slice->len; i++) {
        sum += (pc_uvalue)pc_value_abs(slice->values[i]);
        all_bits |= sum | (pc_uvalue)pc_value_abs(slice->values[i]);
    }
    pc_value weight = all_bits >> 126 ? PC_SUM_LIMIT
                      : is_self       ? (pc_value)sum
                                      : pc_minor_magnitude((pc_value)sum);
    blocks->magnitude = PC_MIN(blocks->magnitude + weight, PC_SUM_LIMIT);
}

/* Checks every id against its table, so that no scan need distrust a block. */
static bool check_block(pc_pcprof_blocks *blocks, const pc_id_counts *counts, pc_rank *row,
                        pc_bytes block, pc_error *err) {
    while (block.len) {
        pc_slice slice = {0};
        pc_bytes body;
        if (!pc_block_take_slice(&block, row->axis.first, &slice.key, &body) ||
            !is_allowed(&slice.key, counts, row))
            return pc_fail_damaged_block(err);
        if (!pc_slice_decode(body, &blocks->scan.memory, &slice, err))
            return false;
        if (!slice.len || slice.ids[slice.len - 1] >= counts->ids[slice.key.kind])
            return pc_fail_damaged_block(err);
        row->id_kinds |= 1U << slice.key.kind;
        weigh(blocks, &slice);
    }
    return blocks->magnitude < PC_SUM_LIMIT || pc_fail_too_large(err);
}

bool pc_pcprof_keep_block(pc_pcprof_blocks *blocks, const pc_id_counts *counts, pc_rank *row,
                          pc_bytes block, pc_error *err) {
    pc_blob_release(row->block);
    row->block = NULL;
    if (!block.len)
        return true;
    if (!check_block(blocks, counts, row, block, err))
        return false;
    row->block = pc_blob_create(block, err);
    return row->block;
}

static bool fail_at(const pc_stream *in, pc_code code, pc_error *err) {
    return pc_fail_at(err, code, pc_stream_offset(in), "the .pcprof data %s",
                      code == PC_ERR_TRUNCATED ? "ends early" : "is damaged");
}

/* The window grows until it holds the bin, so a false length costs no memory. */
static bool take_bin(pc_stream *in, pc_bytes *bytes, pc_error *err) {
    for (;;) {
        size_t available = pc_stream_available(in);
        pc_unpacker window = {.rest = pc_stream_window(in)};
        *bytes = pc_unpack_bytes(&window);
        if (!window.failure) {
            in->at = window.rest.data;
            return true;
        }
        if (window.failure == PC_ERR_TRUNCATED)
            pc_stream_load(in, 2 * available);
        if (pc_stream_available(in) == available)
            return fail_at(in, window.failure, err);
    }
}

static bool take_number(pc_stream *in, uint64_t *number, pc_error *err) {
    pc_stream_fill(in, MSGPACK_HEADER_MAX);
    pc_unpacker window = {.rest = pc_stream_window(in)};
    *number = pc_unpack_uint(&window);
    if (window.failure)
        return fail_at(in, window.failure, err);
    in->at = window.rest.data;
    return true;
}

static bool decode_block(pc_pcprof_blocks *blocks, pc_stream *in, pc_profile *profile, bool keeps,
                         pc_error *err) {
    pc_rank *row = &profile->rows.items[blocks->next_row++];
    pc_bytes block;
    if (!take_bin(in, &block, err))
        return false;
    blocks->checksum = pc_pcprof_checksum(blocks->checksum, block);
    const pc_id_counts counts = pc_id_counts_of(&profile->dictionary);
    if (keeps && !pc_pcprof_keep_block(blocks, &counts, row, block, err))
        return false;
    if (blocks->next_row < profile->rows.len)
        return true;
    /* The rows' own values are added in place of the sums, or not at all. */
    profile->magnitude = PC_MAX(profile->magnitude, blocks->magnitude);
    uint64_t checksum;
    if (!take_number(in, &checksum, err))
        return false;
    return checksum == blocks->checksum ||
           pc_fail(err, PC_ERR_MALFORMED, "the .pcprof data is damaged: its checksum is wrong");
}

void pc_pcprof_drop_blocks(pc_profile *profile) {
    for (size_t i = 0; i < profile->rows.len; i++) {
        pc_rank *row = &profile->rows.items[i];
        row->detail = PC_DETAIL_NONE;
        row->traits = 0;
        row->axis = (pc_time_axis){0};
    }
}

bool pc_pcprof_decode_blocks(pc_stream *in, pc_profile *profile, bool keeps, uint64_t *size,
                             pc_error *err) {
    pc_pcprof_blocks blocks = {0};
    bool ok = true;
    while (ok && blocks.next_row < profile->rows.len)
        ok = pc_may_continue(err) && decode_block(&blocks, in, profile, keeps, err);
    pc_pcprof_blocks_free(&blocks);
    if (!keeps)
        pc_pcprof_drop_blocks(profile);
    if (ok && pc_stream_fill(in, 1) && *in->at != MSGPACK_UINT64)
        return fail_at(in, PC_ERR_MALFORMED, err);
    return ok && take_number(in, size, err);
}

bool pc_pcprof_decode(pc_unpacker *in, pc_profile *profile, pc_error *err) {
    bool has_blocks;
    if (!pc_pcprof_decode_summary(in, profile, &has_blocks, err))
        return false;
    pc_stream rest = pc_stream_of_plain(in->rest);
    uint64_t size = 0;
    bool ok = !has_blocks || pc_pcprof_decode_blocks(&rest, profile, true, &size, err);
    in->rest = pc_stream_window(&rest);
    return ok && (!size || fail_at(&rest, PC_ERR_MALFORMED, err));
}
