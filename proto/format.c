#include "proto/format.h"

#include "merge/annotations.h"
#include "proto/io/json/document.h"
#include "proto/unsupported.h"

extern const pc_format pc_format_pstats, pc_format_pstats_py2, pc_format_pcprof, pc_format_memray,
    pc_format_vmprof, pc_format_vmprof_json, pc_format_speedscope, pc_format_pyinstrument,
    pc_format_pprof, pc_format_folded;
extern const pc_format pc_format_chrome;
extern const pc_format pc_format_perf, pc_format_tachyon, pc_format_callgrind, pc_format_caliper;

/* Firm magic numbers first, since protobuf has none and almost any text looks folded. pyinstrument
 * answers for all JSON that no other format claims. */
static const pc_format *const formats[] = {
    &pc_format_pstats,       &pc_format_pstats_py2,  &pc_format_pcprof,     &pc_format_memray,
    &pc_format_vmprof,       &pc_format_vmprof_json, &pc_format_speedscope, &pc_format_chrome,
    &pc_format_pyinstrument, &pc_format_tachyon,     &pc_format_caliper,    &pc_format_callgrind,
    &pc_format_pprof,        &pc_format_perf,        &pc_format_folded,
};

const pc_format *pc_format_at(size_t index) {
    return index < PC_COUNT(formats) ? formats[index] : NULL;
}

static bool claims(const pc_format *format, pc_bytes head, pc_error *fault) {
    if (format->json_item_keys && pc_json_sniff_items(head, format->json_item_keys, fault))
        return true;
    return format->json_keys ? pc_json_sniff(head, format->json_keys, fault)
                             : format->sniff && format->sniff(head);
}

const pc_format *pc_format_detect(pc_stream *in, pc_error *err) {
    pc_stream_fill(in, PC_HEAD_SIZE);
    pc_bytes head = {in->at, PC_MIN(pc_stream_available(in), PC_HEAD_SIZE)};
    const char *foreign = pc_unsupported_describe(head);
    for (size_t i = 0; head.len && !foreign && i < PC_COUNT(formats); i++) {
        err->code = PC_OK;
        if (claims(formats[i], head, err))
            return formats[i];
        if (err->code)
            return NULL;
    }
    if (in->failure.code)
        *err = in->failure;
    else if (!head.len)
        pc_error_set(err, PC_ERR_EMPTY, "the file is empty");
    else
        pc_error_set(err, PC_ERR_FOREIGN, "%s",
                     foreign ? foreign : "not a profile in any known format");
    return NULL;
}

bool pc_format_find_record(const pc_format *format, pc_stream *in, size_t reach, pc_buffer *record,
                           pc_error *err) {
    if (!format->peek)
        return true;
    if (format->peeks_at_tail)
        pc_stream_skip_to_tail(in, reach);
    else
        pc_stream_fill(in, reach);
    if (format->peek(pc_stream_window(in), record, err))
        return true;
    bool needs_more = err->code == PC_ERR_TRUNCATED && pc_stream_available(in) >= reach;
    return !needs_more && err->code != PC_ERR_NOMEM;
}

bool pc_format_read(const pc_format *format, pc_stream *in, const pc_read_options *options,
                    pc_builder *dump, pc_profile *profile, pc_error *err) {
    if (pc_stream_record(in).len)
        pc_origin_parse(&dump->origin, pc_stream_record(in), &(pc_error){0});
    bool ok = format->read ? format->read(in, options, dump, err)
                           : format->read_profile(in, options, profile, err);
    if (ok || err->code == PC_ERR_MALFORMED) /* damaged compression would be the real cause */
        pc_stream_verify(in);
    if (ok && format->read && in->failure.code == PC_ERR_TRUNCATED) {
        dump->partial = true;
        dump->remark = in->failure;
    } else if (in->failure.code) {
        *err = in->failure;
        return false;
    }
    if (!ok || !format->read)
        return ok;
    if (pc_values_tree(&dump->values, PC_TIME)->len)
        dump->values.traits |= PC_REAL_SECONDS;
    pc_value size = dump->origin.is_stated ? (pc_value)dump->origin.size * PC_ONE : 0;
    if (size && !pc_builder_fact(dump, PC_NOTE_WORLD_SIZE, PC_GREATEST, size, err))
        return false;
    if (!pc_builder_note(dump, PC_ROOT, PC_NOTE_FORMAT, pc_bytes_of(format->name), 0, PC_SUM,
                         PC_ONE, err))
        return false;
    return !dump->rank_values.len ||
           pc_builder_to_profile(dump, PC_KEEP_SPREAD | PC_KEEP_RANK_VALUES, profile, err);
}

bool pc_format_has_extension(const pc_format *format, const char *path) {
    size_t len = strlen(path);
    for (pc_bytes rest = pc_bytes_of(format->extensions ? format->extensions : ""); rest.len;) {
        pc_bytes extension = pc_bytes_split(&rest, ' ');
        if (len >= extension.len && strncasecmp(path + len - extension.len,
                                                (const char *)extension.data, extension.len) == 0)
            return true;
    }
    return false;
}
