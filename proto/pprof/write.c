/* Writes a profile as a pprof message in gzip. */
#include "base/log.h"
#include "base/text.h"
#include "merge/annotations.h"
#include "merge/lookup.h"
#include "proto/common/merged_marker.h"
#include "proto/common/rounding.h"
#include "proto/io/compress/codec.h"
#include "proto/pprof/pprof.h"
#include "proto/pprof/samples.h"
#include "proto/pprof/wire.h"

enum { MAPPING_ID = 1 };

typedef struct {
    const pc_profile *profile;
    const pc_write_options *options;
    pc_pprof_samples samples;
    pc_strings strings;
    bool lacks_memory;
    pc_buffer *out;
    pc_buffer entry, part, text; /* scratch */
} writer;

static void free_writer(writer *w) {
    pc_pprof_samples_free(&w->samples);
    pc_strings_free(&w->strings);
    pc_buffer_free(&w->entry);
    pc_buffer_free(&w->part);
    pc_buffer_free(&w->text);
}

/* Adds the text to the string table if it is new. The table's entries may stand between other
 * fields. Protobuf libraries refuse a string that is not UTF-8. */
static uint64_t string_of(writer *w, pc_bytes text) {
    w->text.len = 0;
    pc_text_add_valid(&w->text, text);
    size_t known = w->strings.len;
    uint32_t id = pc_strings_intern(&w->strings, pc_buffer_bytes(&w->text));
    if (id == known)
        pc_wire_add_bytes(w->out, PC_PROFILE_STRING, pc_buffer_bytes(&w->text));
    w->lacks_memory |= id == PC_NONE || w->text.failure;
    return id;
}

static void add_type(writer *w, uint64_t field, pc_bytes name, pc_bytes unit) {
    pc_wire_add_integer(&w->entry, PC_TYPE_NAME, string_of(w, name));
    pc_wire_add_integer(&w->entry, PC_TYPE_UNIT, string_of(w, unit));
    pc_wire_move(w->out, field, &w->entry);
}

/* pprof prints the comments, so that one lacks the long list of processes. */
static void add_marker(writer *w) {
    string_of(w, pc_bytes_of(""));
    pc_merged_marker_add(&w->part, w->profile, pc_profile_has_estimated_paths(w->profile));
    pc_bytes marker = pc_buffer_bytes(&w->part);
    string_of(w, marker);
    const uint8_t *processes = pc_bytes_find(marker, " processes=");
    marker.len = processes ? (size_t)(processes - marker.data) : marker.len;
    pc_wire_add_integer(w->out, PC_PROFILE_COMMENT, string_of(w, marker));
    w->lacks_memory |= w->part.failure != 0;
    w->part.len = 0;
}

/* Samples */

/* pprof sums in 64 bits. */
static bool fits(const pc_sparse_array *self, int64_t unit) {
    pc_value magnitude = 0;
    pc_value carry = 0;
    for (size_t slot = 0; slot < self->len; slot++)
        magnitude += pc_value_abs(pc_round_carrying(PC_CELLS(self, pc_value)[slot], unit, &carry));
    return magnitude <= INT64_MAX;
}

/* Times are nanoseconds, unless they add up to more than the 292 years that those can count. */
static bool add_column(writer *w, uint32_t metric, pc_error *err) {
    static const char *const time_units[] = {"nanoseconds", "microseconds", "milliseconds"};
    const pc_dictionary *dictionary = &w->profile->dictionary;
    const pc_sparse_array *self = pc_values_tree(&w->profile->values, metric);
    bool is_time = pc_metric_scale(dictionary, metric) == PC_SECOND;
    int64_t unit = is_time ? PC_NANOSECOND : PC_ONE;
    size_t coarseness = 0;
    for (; !fits(self, unit); unit *= 1000)
        if (!is_time || ++coarseness == PC_COUNT(time_units))
            return pc_fail(err, PC_ERR_LIMIT,
                           "the total of '%.*s' is too large for pprof's 64 bits; a .pcprof file "
                           "holds it",
                           PC_BYTES_ARGS(pc_metric_name(dictionary, metric)));
    add_type(w, PC_PROFILE_SAMPLE_TYPE, pc_metric_name(dictionary, metric),
             is_time ? pc_bytes_of(time_units[coarseness]) : pc_metric_unit(dictionary, metric));
    return PC_PUSH(w->samples.columns, (pc_pprof_column){.metric = metric, .unit = unit}) ||
           pc_fail_nomem(err);
}

/* Rounding a time loses less than any clock resolves. A count may be far from whole. */
static void warn_of_fractions(const pc_profile *profile, uint32_t metric) {
    if (pc_metric_scale(&profile->dictionary, metric) == PC_SECOND)
        return;
    const pc_sparse_array *self = pc_values_tree(&profile->values, metric);
    size_t rounded = 0;
    for (size_t slot = 0; slot < self->len; slot++)
        rounded += PC_CELLS(self, pc_value)[slot] % PC_ONE != 0;
    if (rounded)
        pc_log_warning("pprof cannot hold fractions: rounded '%.*s' in %zu stack%s; a .pcprof file "
                       "keeps everything",
                       PC_BYTES_ARGS(pc_metric_name(&profile->dictionary, metric)), rounded,
                       pc_plural(rounded));
}

/* The metric to show first goes last, where viewers that ignore the default look for it. */
static bool add_columns(writer *w, pc_error *err) {
    for (uint32_t metric = 0; metric < w->profile->dictionary.metrics.len; metric++)
        if (metric != w->options->metric && pc_values_have_metric(&w->profile->values, metric) &&
            !add_column(w, metric, err))
            return false;
    return add_column(w, w->options->metric, err);
}

/* Tables */

/* One mapping that claims to have all its symbols keeps pprof from looking for a binary. */
static void add_mapping(writer *w) {
    pc_wire_add_integer(&w->entry, PC_ENTRY_ID, MAPPING_ID);
    for (uint64_t field = PC_MAPPING_HAS_FUNCTIONS; field <= PC_MAPPING_HAS_INLINE_FRAMES; field++)
        pc_wire_add_integer(&w->entry, field, true);
    pc_wire_move(w->out, PC_PROFILE_MAPPING, &w->entry);
}

static void add_locations(writer *w) {
    for (size_t id = 0; id < w->samples.sites.len; id++) {
        pc_pprof_site site = w->samples.sites.items[id];
        pc_wire_add_integer(&w->entry, PC_ENTRY_ID, id + 1);
        pc_wire_add_integer(&w->entry, PC_LOCATION_MAPPING, MAPPING_ID);
        pc_wire_add_integer(&w->part, PC_LINE_FUNCTION, site.frame + 1);
        pc_wire_add_integer(&w->part, PC_LINE_NUMBER, (uint64_t)site.line);
        pc_wire_move(&w->entry, PC_LOCATION_LINE, &w->part);
        pc_wire_move(w->out, PC_PROFILE_LOCATION, &w->entry);
    }
}

/* With a system name, pprof would take "<module>" for a C++ template and strip it. */
static void add_functions(writer *w) {
    const pc_dictionary *dictionary = &w->profile->dictionary;
    bool *is_used = PC_NEW_ARRAY(bool, dictionary->frames.len);
    w->lacks_memory |= !is_used;
    for (size_t id = 0; is_used && id < w->samples.sites.len; id++)
        is_used[w->samples.sites.items[id].frame] = true;
    for (uint32_t frame = 0; is_used && frame < dictionary->frames.len; frame++) {
        if (!is_used[frame])
            continue;
        pc_wire_add_integer(&w->entry, PC_ENTRY_ID, (uint64_t)frame + 1);
        pc_wire_add_integer(&w->entry, PC_FUNCTION_NAME,
                            string_of(w, pc_frame_name(dictionary, frame)));
        pc_wire_add_integer(&w->entry, PC_FUNCTION_FILE,
                            string_of(w, pc_frame_file(dictionary, frame)));
        pc_wire_add_integer(&w->entry, PC_FUNCTION_START_LINE,
                            (uint64_t)dictionary->frames.items[frame].line);
        pc_wire_move(w->out, PC_PROFILE_FUNCTION, &w->entry);
    }
    free(is_used);
}

/* Facts */

static void add_fact(writer *w, uint64_t field, uint32_t note, int64_t unit) {
    pc_value value = pc_value_divide(pc_profile_note_value(w->profile, note), unit);
    if (value > 0 && value <= INT64_MAX)
        pc_wire_add_integer(w->out, field, (uint64_t)value);
}

static uint32_t find_fact(const writer *w, const char *name) {
    return pc_profile_find_note(w->profile, PC_ROOT, name);
}

/* pprof compares or merges only profiles whose period types are equal. */
static void add_period(writer *w) {
    const pc_dictionary *dictionary = &w->profile->dictionary;
    uint32_t events = find_fact(w, PC_NOTE_EVENT_PERIOD);
    uint32_t time = find_fact(w, PC_NOTE_PERIOD);
    if (events != PC_NONE) {
        pc_metric_label type = pc_metric_label_of(pc_note_text(dictionary, events));
        add_type(w, PC_PROFILE_PERIOD_TYPE, type.name, type.unit);
        add_fact(w, PC_PROFILE_PERIOD, events, PC_ONE);
    } else if (time != PC_NONE) {
        add_type(w, PC_PROFILE_PERIOD_TYPE, pc_bytes_of("time"), pc_bytes_of("nanoseconds"));
        add_fact(w, PC_PROFILE_PERIOD, time, PC_NANOSECOND);
    }
}

static void add_facts(writer *w) {
    add_fact(w, PC_PROFILE_TIME, find_fact(w, PC_NOTE_START), PC_NANOSECOND);
    add_fact(w, PC_PROFILE_DURATION, find_fact(w, PC_NOTE_DURATION), PC_NANOSECOND);
    add_period(w);
    pc_wire_add_integer(w->out, PC_PROFILE_DEFAULT_TYPE,
                        string_of(w, pc_metric_name(&w->profile->dictionary, w->options->metric)));
}

/* The file */

static bool write_message(writer *w, pc_error *err) {
    add_marker(w);
    if (!add_columns(w, err))
        return false;
    warn_of_fractions(w->profile, w->options->metric);
    if (!pc_pprof_samples_write(&w->samples, w->profile, w->out))
        return pc_fail_nomem(err);
    add_mapping(w);
    add_locations(w);
    add_functions(w);
    add_facts(w);
    return !w->lacks_memory || pc_fail_nomem(err);
}

bool pc_pprof_write(const pc_profile *profile, const pc_write_options *options, pc_buffer *out,
                    pc_error *err) {
    pc_gzip_writer *gzip = pc_gzip_create("", out, err);
    if (!gzip)
        return false;
    writer w = {.profile = profile, .options = options, .out = pc_gzip_input(gzip)};
    bool ok = write_message(&w, err) && pc_gzip_finish(gzip, err);
    free_writer(&w);
    pc_gzip_destroy(gzip);
    return ok;
}
