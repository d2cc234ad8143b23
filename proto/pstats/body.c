#include "proto/pstats/body.h"

#include "proto/pcprof/pcprof.h"

enum { SIZE_DIGITS_MAX = 10 };

bool pc_body_follows(pc_stream *in) {
    return pc_stream_fill(in, strlen(PC_BODY_START)) &&
           pc_bytes_starts(pc_stream_window(in), PC_BODY_START);
}

static bool take_size(pc_stream *in, size_t *size, pc_error *err) {
    in->at += strlen(PC_BODY_START);
    *size = 0;
    for (int digits = 0; digits <= SIZE_DIGITS_MAX; digits++) {
        pc_bytes next;
        if (!pc_stream_take(in, 1, "the size of its call paths", &next, err))
            return false;
        if (digits && *next.data == '\n')
            return true;
        if (!pc_is_digit(*next.data))
            break;
        *size = *size * 10 + (size_t)(*next.data - '0');
    }
    return pc_fail_at(err, PC_ERR_MALFORMED, pc_stream_offset(in),
                      "the size of its call paths is damaged");
}

static bool fail_cut(pc_stream *in, pc_error *err) {
    in->at = in->end;
    return pc_fail_at(err, PC_ERR_TRUNCATED, pc_stream_offset(in), "file ends in its call paths");
}

static bool decode(pc_stream *in, size_t size, bool skips_values, pc_profile *profile,
                   pc_error *err) {
    pc_stream_load(in, size);
    if (pc_stream_available(in) < size)
        return fail_cut(in, err);
    pc_unpacker body = {.rest = {in->at, size}};
    in->at += size;
    if (!(skips_values ? pc_pcprof_decode_without_values : pc_pcprof_decode)(&body, profile, err))
        return pc_fail_in(err, "its call paths are left out");
    if (body.rest.len || profile->rows.len != 1 || profile->values.traits & PC_UNATTRIBUTED)
        return pc_fail(err, PC_ERR_MALFORMED, "its call paths are not those of one process");
    return true;
}

static bool add(pc_builder *dump, const pc_profile *profile, pc_error *err) {
    dump->magnitude += profile->magnitude;
    if (dump->magnitude >= PC_VALUE_LIMIT)
        return pc_fail_too_large(err);
    pc_remap remap;
    bool ok = pc_remap_import(&remap, dump->dictionary, &profile->dictionary, dump->rewriter) ||
              pc_fail_nomem(err);
    ok = ok && pc_builder_add_row(dump, profile, &profile->rows.items[0], &remap, err);
    pc_remap_free(&remap);
    return ok;
}

bool pc_body_read(pc_stream *in, const pc_read_options *options, pc_builder *dump, bool *is_added,
                  pc_error *err) {
    bool is_wanted = !options->stats_only;
    pc_profile profile = {0};
    size_t size;
    bool is_whole = take_size(in, &size, err);
    if (is_whole && is_wanted)
        is_whole = decode(in, size, options->skips_values, &profile, err);
    else if (is_whole)
        is_whole = pc_stream_skip(in, size) || fail_cut(in, err);
    *is_added = is_whole && is_wanted;
    bool ok = is_whole ? !is_wanted || add(dump, &profile, err) : err->code != PC_ERR_NOMEM;
    if (!is_whole) {
        dump->partial = true;
        dump->remark = *err;
    }
    pc_profile_free(&profile);
    return ok;
}
