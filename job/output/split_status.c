#include "job/output/split_status.h"

#include "base/log.h"

void pc_split_status_free(pc_split_status *written) {
    pc_file_statuses_free(&written->statuses);
    pc_rankset_free(&written->ranks);
}

void pc_split_status_add_rank(pc_split_status *written, uint32_t rank) {
    written->may_be_more |= !pc_rankset_add(&written->ranks, rank);
}

void pc_split_status_add_all(pc_split_status *written, const pc_split_status *more) {
    written->may_be_more |= more->may_be_more || !pc_rankset_unite(&written->ranks, &more->ranks);
    pc_error failure = more->failure;
    pc_file_statuses_add_all(&written->statuses, &more->statuses, &failure);
    if (!written->failure.code)
        written->failure = failure;
}

void pc_split_status_pack(const pc_split_status *written, pc_buffer *out) {
    pc_pack_uint(out, written->may_be_more);
    pc_pack_ranks(out, &written->ranks);
    pc_pack_error(out, &written->failure);
    pc_file_statuses_pack(&written->statuses, out);
}

bool pc_split_status_absorb(pc_split_status *written, pc_unpacker *in, pc_error *err) {
    pc_split_status more = {.may_be_more = pc_unpack_uint(in)};
    pc_unpack_ranks(in, &more.ranks);
    pc_unpack_error(in, &more.failure);
    bool ok = pc_file_statuses_absorb(&more.statuses, in, err);
    pc_split_status_add_all(written, &more);
    pc_split_status_free(&more);
    return ok;
}

/* Linux allows one argument 128 KiB, so a long list takes several. */
static void add_options(const pc_rankset *ranks, pc_buffer *out) {
    enum { RANGES_PER_OPTION = 4096 };
    for (size_t at = 0; at < ranks->len; at += RANGES_PER_OPTION) {
        pc_rankset part = {ranks->items + at, PC_MIN(ranks->len - at, RANGES_PER_OPTION)};
        pc_buffer_add_text(out, " --ranks ");
        pc_rankset_format(&part, out);
    }
}

void pc_split_status_warn(const pc_split_status *written, const pc_rankset *planned,
                          bool has_ranks_option) {
    pc_rankset rest = {0};
    pc_buffer text = {0};
    bool is_known = !written->may_be_more && pc_rankset_difference(&rest, planned, &written->ranks);
    pc_rankset_describe(&written->ranks, &text);
    if (rest.len) {
        pc_buffer_add_byte(&text, ';');
        add_options(&rest, &text);
        pc_buffer_printf(&text, "%s takes those that have none",
                         has_ranks_option ? ", in place of the --ranks given," : "");
    }
    const char *account = pc_buffer_text(&text);
    if (is_known && !text.failure)
        pc_log_warning("output is written for %s", account);
    else
        pc_log_warning("output may be written for some ranks");
    pc_rankset_free(&rest);
    pc_buffer_free(&text);
}
