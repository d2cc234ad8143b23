/* A pstats file: one or more dicts, as `cat` joins them. pstats ignores what follows a dict, so a
 * merged file has a trailer there:  \n#profconcat/1 ranks=0-63 counts=calls\n
 * A writer's dump has its origin there, after its body and its regions. */
#include "proto/pstats/pstats.h"

#include "merge/annotations.h"
#include "merge/unit_check.h"
#include "proto/common/merged_marker.h"
#include "proto/common/trailing_data.h"
#include "proto/pstats/body.h"
#include "proto/pstats/parsed_dict.h"
#include "proto/pstats/regions.h"

static const char trailer_start[] = "\n" PC_ORIGIN_START;

static bool sniff(pc_bytes head) {
    if ((head.data[0] & ~PC_MARSHAL_FLAG) != PC_MARSHAL_DICT)
        return false;
    int next = head.len > 1 ? head.data[1] & ~PC_MARSHAL_FLAG : PC_MARSHAL_DICT_END;
    return next == PC_MARSHAL_SMALL_TUPLE || next == PC_MARSHAL_TUPLE ||
           next == PC_MARSHAL_DICT_END;
}

/* Unknown fields are for later versions to add. */
static bool parse_trailer(pc_bytes line, pc_builder *dump, unsigned *traits, pc_bytes *metric,
                          pc_error *err) {
    if (!pc_merged_marker_read(line, dump, traits, err))
        return pc_fail_in(err, "its trailer is damaged");
    while (line.len) {
        pc_bytes value = pc_bytes_split(&line, ' ');
        pc_bytes key = pc_bytes_split(&value, '=');
        if (pc_bytes_is(key, "times"))
            *metric = value;
        if (pc_bytes_is(key, "counts") && pc_bytes_find(value, "samples"))
            *traits = (*traits & ~(unsigned)PC_TRACED_STATS) | PC_SAMPLED_STATS;
        if (pc_bytes_is(key, "counts") && pc_bytes_find(value, "calls"))
            *traits |= PC_TRACED_STATS;
    }
    return true;
}

/* Without its line ends; empty if there is none. */
static pc_bytes find_trailer(pc_bytes tail) {
    const uint8_t *start =
        pc_bytes_ends(tail, "\n") ? memrchr(tail.data, '\n', tail.len - 1) : NULL;
    pc_bytes line =
        start ? pc_bytes_slice(tail, (size_t)(start - tail.data), tail.len - 1) : (pc_bytes){0};
    return start && pc_bytes_starts(line, trailer_start) ? pc_bytes_slice(line, 1, line.len)
                                                         : (pc_bytes){0};
}

static bool peek(pc_bytes tail, pc_buffer *record, pc_error *err) {
    if (pc_bytes_ends(tail, "\n") && !memchr(tail.data, '\n', tail.len - 1))
        return pc_fail(err, PC_ERR_TRUNCATED, "its last line starts further back");
    pc_buffer_add_bytes(record, find_trailer(tail));
    return true;
}

/* A line end alone is padding. */
static bool ends_in_start_of(pc_stream *in, const char *start) {
    pc_stream_fill(in, strlen(start));
    pc_bytes rest = pc_stream_window(in);
    return rest.len > 1 && rest.len < strlen(start) && memcmp(rest.data, start, rest.len) == 0;
}

static void note_cut(pc_stream *in, pc_builder *dump, const char *where) {
    in->at = in->end;
    dump->partial = true;
    pc_error_set_at(&dump->remark, PC_ERR_TRUNCATED, pc_stream_offset(in), "file ends %s", where);
}

/* A dump with a body or with regions always has a trailer. */
static bool read_trailer(pc_stream *in, bool is_expected, pc_builder *dump, pc_values *values,
                         pc_bytes *metric, pc_error *err) {
    if (ends_in_start_of(in, trailer_start) || ends_in_start_of(in, PC_REGION_START) ||
        ends_in_start_of(in, PC_BODY_START) || (is_expected && !pc_stream_fill(in, 2))) {
        if (!dump->partial)
            note_cut(in, dump, "before its last line");
        return true;
    }
    if (!pc_bytes_starts(pc_stream_window(in), trailer_start))
        return true;
    in->at++;
    uint64_t start = pc_stream_offset(in);
    pc_bytes line;
    pc_stream_take_until(in, '\n', &line);
    if (pc_stream_offset(in) == start + line.len)
        note_cut(in, dump, "in its trailer");
    else if (!parse_trailer(line, dump, &values->traits, metric, err))
        return false;
    else if (!pc_origin_parse(&dump->origin, line, err) && !dump->partial)
        dump->remark = *err; /* the values are still good */
    return true;
}

static bool read_dict(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                      pc_values *values, pc_error *err) {
    uint64_t dict_end;
    if (!pc_pstats_read_dict(in, options, dump, values, &dict_end, err))
        return false;
    pc_bytes metric = {0};
    if (!pc_regions_read(in, dump, values, err) ||
        !read_trailer(in, pc_stream_offset(in) > dict_end, dump, values, &metric, err))
        return false;
    if (pc_values_have_stats(values, PC_TIME) && !metric.len)
        values->traits |= PC_REAL_SECONDS;
    return !metric.len ||
           pc_builder_note(dump, PC_ROOT, PC_NOTE_STATS_METRIC, metric, 0, PC_GREATEST, 0, err);
}

/* One line of text is someone's remark. Anything more may be data. */
static void report_rest(pc_stream *in, pc_builder *dump) {
    pc_trailing_data_leave_out(dump, pc_stream_offset(in));
    while (pc_stream_fill(in, 1) && (*in->at >= ' ' || *in->at == '\t'))
        in->at++;
    dump->partial = pc_trailing_data_skip_padding(in);
}

static bool read_pstats(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                        pc_error *err) {
    bool ok = read_dict(in, options, dump, &dump->values, err);
    pc_values later = {0}; /* apart, so that a broken dict adds nothing to the whole ones */
    for (bool goes_on = true; ok && goes_on && pc_trailing_data_skip_padding(in);) {
        pc_values_clear(&later);
        if (!sniff(pc_stream_window(in))) {
            goes_on = false;
            if (!dump->partial)
                report_rest(in, dump);
        } else if (read_dict(in, options, dump, &later, err)) {
            dump->origin = (pc_origin){0}; /* no one process wrote all this */
            ok = pc_values_add(&dump->values, dump->dictionary, &later, NULL) || pc_fail_nomem(err);
        } else {
            goes_on = false;
            ok = dump->partial = err->code != PC_ERR_NOMEM;
            dump->remark = *err;
        }
    }
    pc_values_free(&later);
    return ok;
}

static void add_word(pc_buffer *out, pc_bytes text) {
    for (size_t i = 0; i < text.len; i++)
        pc_buffer_add_byte(out, text.data[i] > ' ' ? text.data[i] : '_');
}

static void add_times_field(const pc_profile *profile, uint32_t metric, pc_buffer *out) {
    pc_bytes earlier = metric == PC_TIME ? pc_profile_stats_metric(profile) : (pc_bytes){0};
    if (!earlier.len && pc_metric_scale(&profile->dictionary, metric) == PC_SECOND)
        return;
    pc_buffer_add_text(out, " times=");
    add_word(out, earlier.len ? earlier : pc_metric_name(&profile->dictionary, metric));
    if (!earlier.len) {
        pc_buffer_add_byte(out, ':');
        add_word(out, pc_metric_unit(&profile->dictionary, metric));
    }
}

static bool write_file(const pc_profile *profile, uint32_t metric, bool references, pc_buffer *out,
                       pc_error *err) {
    if (!pc_pstats_write_dict(profile, metric, references, out, err))
        return false;
    const pc_values *values = &profile->values;
    bool samples = values->traits & PC_SAMPLED_STATS ||
                   (pc_values_tree(values, metric)->len && !pc_values_tree(values, PC_CALLS)->len);
    bool calls = values->traits & PC_TRACED_STATS || pc_values_tree(values, PC_CALLS)->len ||
                 !values->functions.len;
    const char *counts = calls ? "calls" : "unknown";
    if (samples)
        counts = values->traits & PC_TRACED_STATS ? "calls,samples" : "samples";
    pc_buffer_add_text(out, "\n#");
    pc_merged_marker_add(out, profile, false);
    pc_buffer_printf(out, " counts=%s", counts);
    add_times_field(profile, metric, out);
    pc_buffer_add_byte(out, '\n');
    return true;
}

static bool write_py3(const pc_profile *profile, const pc_write_options *options, pc_buffer *out,
                      pc_error *err) {
    return write_file(profile, options->metric, true, out, err);
}

static bool write_py2(const pc_profile *profile, const pc_write_options *options, pc_buffer *out,
                      pc_error *err) {
    return write_file(profile, options->metric, false, out, err);
}

const pc_format pc_format_pstats = {.name = "pstats",
                                    .extensions = ".prof .pstats",
                                    .holds = PC_HOLDS_STATS,
                                    .writes_seconds = true,
                                    .sniff = sniff,
                                    .read = read_pstats,
                                    .peek = peek,
                                    .peeks_at_tail = true,
                                    .write = write_py3};

const pc_format pc_format_pstats_py2 = {
    .name = "pstats-py2", .holds = PC_HOLDS_STATS, .writes_seconds = true, .write = write_py2};
