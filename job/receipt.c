#include "job/receipt.h"

pc_stamp pc_stamp_of(const struct stat *status) {
    if (!S_ISREG(status->st_mode))
        return (pc_stamp){0};
    /* Plus one, since archives date files to the very start of 1970. */
    uint64_t modified =
        (uint64_t)status->st_mtim.tv_sec * 1000000000U + (uint64_t)status->st_mtim.tv_nsec + 1;
    return (pc_stamp){status->st_ino, (uint64_t)status->st_size, modified};
}

pc_stamp pc_stamp_at(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? pc_stamp_of(&status) : (pc_stamp){0};
}

bool pc_stamp_same(pc_stamp a, pc_stamp b) {
    return a.inode == b.inode && a.size == b.size && a.modified == b.modified;
}

bool pc_stamp_fits(pc_stamp stamp, const char *path) {
    return stamp.modified && pc_stamp_same(stamp, pc_stamp_at(path));
}

void pc_stamp_pack(pc_stamp stamp, pc_buffer *out) {
    pc_pack_uint(out, stamp.inode);
    pc_pack_uint(out, stamp.size);
    pc_pack_uint(out, stamp.modified);
}

pc_stamp pc_stamp_unpack(pc_unpacker *in) {
    pc_stamp stamp;
    stamp.inode = pc_unpack_uint(in);
    stamp.size = pc_unpack_uint(in);
    stamp.modified = pc_unpack_uint(in);
    return stamp;
}

void pc_receipts_free(pc_receipts *receipts) {
    free(receipts->list.items);
    pc_arena_free(&receipts->arena);
    *receipts = (pc_receipts){0};
}

bool pc_receipts_add(pc_receipts *receipts, pc_receipt receipt, pc_error *err) {
    bool has_remark = receipt.remark && *receipt.remark;
    receipt.remark =
        has_remark ? pc_arena_copy(&receipts->arena, pc_bytes_of(receipt.remark)) : NULL;
    return ((receipt.remark || !has_remark) && PC_PUSH(receipts->list, receipt)) ||
           pc_fail_nomem(err);
}

bool pc_receipts_add_all(pc_receipts *receipts, const pc_receipts *more, pc_error *err) {
    for (size_t i = 0; i < more->list.len; i++)
        if (!pc_receipts_add(receipts, more->list.items[i], err))
            return false;
    return true;
}

void pc_receipts_pack(const pc_receipts *receipts, pc_buffer *out) {
    pc_pack_array(out, receipts->list.len);
    for (size_t i = 0; i < receipts->list.len; i++) {
        const pc_receipt *receipt = &receipts->list.items[i];
        pc_pack_uint(out, receipt->index);
        pc_pack_uint(out, receipt->outcome);
        pc_stamp_pack(receipt->stamp, out);
        pc_pack_string(out, receipt->remark);
    }
}

bool pc_receipts_absorb(pc_receipts *receipts, pc_unpacker *in, pc_error *err) {
    for (size_t left = pc_unpack_array(in); left && !in->failure; left--) {
        pc_receipt receipt;
        receipt.index = pc_unpack_below(in, PC_NONE);
        receipt.outcome = pc_unpack_below(in, PC_OUTCOMES);
        receipt.stamp = pc_stamp_unpack(in);
        receipt.remark = pc_unpack_optional_string(in, &receipts->arena);
        pc_unpack_allocated(in, PC_PUSH(receipts->list, receipt));
    }
    return pc_unpack_finish(in, err);
}
