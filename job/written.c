#include "job/written.h"

#include "base/log.h"
#include "base/text.h"

void pc_written_free(pc_written *written) {
    pc_receipts_free(&written->receipts);
    pc_rankset_free(&written->ranks);
}

void pc_written_add_rank(pc_written *written, uint32_t rank) {
    written->count++;
    pc_rankset_add(&written->ranks, rank);
}

void pc_written_add_all(pc_written *written, const pc_written *more) {
    written->count += more->count;
    pc_rankset_unite(&written->ranks, &more->ranks);
    pc_error failure = more->failure;
    pc_receipts_add_all(&written->receipts, &more->receipts, &failure);
    if (!written->failure.code)
        written->failure = failure;
}

void pc_written_pack(const pc_written *written, pc_buffer *out) {
    pc_pack_uint(out, written->count);
    pc_pack_ranks(out, &written->ranks);
    pc_pack_error(out, &written->failure);
    pc_receipts_pack(&written->receipts, out);
}

bool pc_written_absorb(pc_written *written, pc_unpacker *in, pc_error *err) {
    pc_written more = {.count = pc_unpack_uint(in)};
    pc_unpack_ranks(in, &more.ranks);
    pc_unpack_error(in, &more.failure);
    bool ok = pc_receipts_absorb(&more.receipts, in, err);
    pc_written_add_all(written, &more);
    pc_written_free(&more);
    return ok;
}

void pc_written_warn(const pc_written *written, const pc_rankset *planned) {
    pc_rankset rest = {0};
    pc_buffer text = {0};
    if (pc_rankset_size(&written->ranks) == written->count &&
        pc_rankset_difference(&rest, planned, &written->ranks) && rest.len) {
        pc_buffer_add_text(&text, "; --ranks ");
        pc_rankset_format(&rest, &text);
        pc_buffer_add_text(&text, " takes the rest");
    }
    const char *advice = pc_buffer_text(&text);
    pc_log_warning("output is written for %zu rank%s%s", written->count, pc_plural(written->count),
                   text.failure ? "" : advice);
    pc_rankset_free(&rest);
    pc_buffer_free(&text);
}
