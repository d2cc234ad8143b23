/* Reads a file's frames and tracks, and then gives the tracks' stacks their frames and units. */
#include "base/text.h"
#include "merge/annotations.h"
#include "merge/lookup.h"
#include "proto/io/json/document.h"
#include "proto/speedscope/speedscope.h"
#include "proto/speedscope/tracks.h"

typedef struct {
    pc_json *json;
    const pc_read_options *options;
    pc_builder *dump;
    pc_tracks tracks;
    pc_ids frames; /* by index */
    bool has_frames, has_tracks, is_ours;
    int64_t active;        /* the track to show first; read only in our own files */
    uint32_t *nodes;       /* by path */
    int64_t first_process; /* the lowest id in the tracks' names, taken to be the parent's */
} reader;

static void read_frame(reader *r) {
    pc_json *json = r->json;
    pc_strings *strings = &r->dump->dictionary->strings;
    pc_frame frame = {0};
    pc_json_enter_object(json, "a frame");
    for (pc_bytes key; pc_json_next_key(json, &key);) {
        if (pc_json_take_null(json))
            continue;
        if (pc_bytes_is(key, "name"))
            pc_json_intern(json, "a frame's name", strings, &frame.name);
        else if (pc_bytes_is(key, "file"))
            pc_json_intern(json, "a frame's file", strings, &frame.file);
        else if (pc_bytes_is(key, "line"))
            pc_json_integer(json, "a frame's line", &frame.line);
        else
            pc_json_skip(json);
    }
    uint32_t id = pc_builder_frame_of_ids(r->dump, frame.file, frame.line, frame.name);
    pc_json_allocated(json, id != PC_NONE && PC_PUSH(r->frames, id));
}

static void read_shared(reader *r) {
    pc_json *json = r->json;
    pc_json_enter_object(json, "shared");
    for (pc_bytes key; pc_json_next_key(json, &key);) {
        if (!pc_bytes_is(key, "frames")) {
            pc_json_skip(json);
            continue;
        }
        r->frames.len = 0;
        for (pc_json_enter_array(json, "frames"); pc_json_next_item(json);)
            read_frame(r);
        r->has_frames = !json->failed;
    }
}

static void read_members(reader *r) {
    pc_json *json = r->json;
    pc_json_enter_object(json, "a speedscope file");
    for (pc_bytes key; pc_json_next_key(json, &key);) {
        if (pc_bytes_is(key, "profiles")) {
            r->has_tracks = true;
            pc_tracks_read(&r->tracks);
        } else if (pc_bytes_is(key, "shared")) {
            read_shared(r);
        } else if (pc_bytes_is(key, PC_SPEEDSCOPE_MARKER_KEY)) {
            r->is_ours = pc_json_take_marker(json, r->dump, &r->dump->values.traits);
        } else if (r->is_ours && pc_bytes_is(key, "activeProfileIndex")) {
            pc_json_integer(json, "activeProfileIndex", &r->active);
        } else {
            pc_json_skip(json);
        }
    }
    if (!r->has_frames || !r->has_tracks)
        pc_json_set_error(json, PC_ERR_MALFORMED, "not a speedscope file: it has no %s",
                          r->has_tracks ? "shared.frames" : "profiles");
}

/* Metrics */

/* Takes "METRIC (UNIT)" apart. */
static bool split_our_name(pc_bytes text, pc_metric_label *metric) {
    size_t at = pc_text_opening_parenthesis(text);
    if (!at)
        return false;
    *metric = (pc_metric_label){pc_bytes_slice(text, 0, at - 1),
                                pc_bytes_slice(text, at + 1, text.len - 1)};
    return true;
}

static pc_metric_label label_of(const reader *r, const pc_track *track) {
    pc_dictionary *dictionary = r->dump->dictionary;
    pc_metric_label metric = {.unit = pc_dictionary_text(dictionary, track->unit)};
    if (r->is_ours && split_our_name(pc_dictionary_text(dictionary, track->name), &metric))
        return metric;
    int64_t unused;
    pc_bytes base = pc_base_unit(metric.unit, &unused);
    metric.name = base;
    bool is_count = pc_bytes_is(metric.name, "count");
    if (is_count || pc_bytes_is(metric.name, "seconds"))
        metric.name = pc_bytes_of(is_count ? "samples" : "time");
    if (!r->options->input_metric)
        return metric;
    /* The option may be meant for other inputs, so it never overrules a unit that is stated. */
    pc_metric_label asked = pc_metric_label_of(pc_bytes_of(r->options->input_metric));
    if (!is_count && pc_bytes_equal(base, pc_base_unit(asked.unit, &unused)))
        metric.name = asked.name;
    return is_count ? asked : metric;
}

static bool scale_weight(pc_value weight, int64_t scale, pc_value *value, pc_error *err) {
    if (!pc_value_from_integer(weight / PC_TRACK_ONE, scale, value))
        return pc_fail_too_large(err);
    *value += pc_value_divide(weight % PC_TRACK_ONE * scale, PC_TRACK_ONE);
    return true;
}

/* Stacks */

/* py-spy writes `Thread 24802 "halo-0"`, with an id that differs between processes. pyinstrument
 * names its one track by the command line. */
static uint32_t thread_name(pc_builder *dump, pc_bytes name) {
    const uint8_t *quote = pc_bytes_find(name, " \"");
    if (!quote || !pc_bytes_ends(name, "\"") || quote + 2 == name.data + name.len ||
        !(pc_bytes_starts(name, "Thread ") || pc_bytes_starts(name, "Process ")))
        return pc_path_rewriter_description(dump->rewriter, dump->dictionary,
                                            name.len ? name : pc_bytes_of("thread"));
    name = pc_bytes_slice(name, (size_t)(quote + 2 - name.data), name.len - 1);
    return pc_dictionary_string(dump->dictionary, name.len ? name : pc_bytes_of("thread"));
}

/* py-spy -s writes `Process 4711 Thread 4712 "name"`. Otherwise 0. */
static int64_t process_of(const reader *r, const pc_track *track) {
    pc_bytes name = pc_dictionary_text(r->dump->dictionary, track->name);
    pc_value id = 0;
    if (!pc_bytes_is(pc_bytes_split(&name, ' '), "Process") ||
        !pc_value_parse(pc_bytes_split(&name, ' '), 1, &id))
        return 0;
    return id > 0 && id <= INT32_MAX ? (int64_t)id : 0;
}

/* Several tracks are threads, except in our own files, where they are metrics. */
static bool begin_thread(reader *r, const pc_track *track, pc_error *err) {
    if (r->is_ours || r->tracks.tracks.len < 2)
        return true;
    pc_unit unit = {.process = process_of(r, track),
                    .thread = track - r->tracks.tracks.items + 1,
                    .name =
                        thread_name(r->dump, pc_dictionary_text(r->dump->dictionary, track->name)),
                    .stack = PC_NONE,
                    .peer = -1,
                    .tag = -1};
    if (unit.name == PC_NONE)
        return pc_fail_nomem(err);
    if (pc_bytes_is(pc_dictionary_text(r->dump->dictionary, unit.name), "MainThread"))
        unit.flags |= PC_UNIT_MAIN;
    if (unit.process > r->first_process)
        unit.flags |= PC_UNIT_WORKER;
    return pc_builder_begin_unit(r->dump, &unit, err);
}

static bool add_times(reader *r, const pc_track *track, uint32_t metric, int64_t scale,
                      pc_error *err) {
    if (r->is_ours || pc_metric_scale(r->dump->dictionary, metric) != PC_SECOND ||
        !pc_bytes_is(
            pc_base_unit(pc_dictionary_text(r->dump->dictionary, track->unit), &(int64_t){0}),
            "seconds"))
        return true;
    pc_sample_placing placing = {metric, scale, r->nodes, track->start / (PC_TRACK_ONE / scale), 1};
    return pc_sample_times_place(&track->times, &placing, r->dump, err);
}

static bool find_nodes(reader *r, const pc_track *track) {
    pc_dictionary *dictionary = r->dump->dictionary;
    r->nodes[track->root] = PC_ROOT;
    if (r->options->split_threads && !r->is_ours) {
        uint32_t name = thread_name(r->dump, pc_dictionary_text(dictionary, track->name));
        r->nodes[track->root] = pc_dictionary_node(
            dictionary, PC_ROOT, pc_builder_frame_of_ids(r->dump, PC_EMPTY, 0, name));
    }
    bool ok = r->nodes[track->root] != PC_NONE;
    for (uint32_t path = track->root + 1; ok && path < track->end; path++) {
        pc_node step = r->tracks.paths.items[path];
        r->nodes[path] =
            pc_dictionary_node(dictionary, r->nodes[step.parent], r->frames.items[step.frame]);
        ok = r->nodes[path] != PC_NONE;
    }
    return ok;
}

/* Each point is a difference of rounded sums, so that the points add up to the tree exactly. */
static bool add_timeline(reader *r, const pc_track *track, int64_t scale, pc_error *err) {
    for (size_t i = track->timeline_start; i < track->timeline_end; i++) {
        pc_sample sample = r->tracks.timeline.items[i];
        pc_value *rest = &r->tracks.weights.items[sample.node];
        pc_value before;
        pc_value after;
        if (!scale_weight(*rest, scale, &before, err) ||
            !scale_weight(*rest -= sample.value, scale, &after, err))
            return false;
        if (!pc_sample_list_add_to_timeline(r->dump,
                                            (pc_sample){before - after, r->nodes[sample.node]}))
            return pc_fail_nomem(err);
    }
    return true;
}

static bool add_track(reader *r, const pc_track *track, pc_error *err) {
    pc_metric_label name = label_of(r, track);
    int64_t scale;
    uint32_t metric = pc_builder_metric(r->dump, name.name, name.unit, &scale);
    if (metric == PC_NONE || !find_nodes(r, track))
        return pc_fail_nomem(err);
    if (track - r->tracks.tracks.items == r->active && metric != PC_TIME &&
        !pc_builder_note(r->dump, PC_ROOT, PC_NOTE_DEFAULT_METRIC, name.name, 0, PC_SUM, PC_ONE,
                         err))
        return false;
    if (!begin_thread(r, track, err))
        return false;
    pc_value value;
    for (uint32_t path = track->root; path < track->end; path++) {
        pc_value weight = r->tracks.weights.items[path];
        if (weight && !(scale_weight(weight, scale, &value, err) &&
                        pc_builder_add(r->dump, metric, r->nodes[path], value, err)))
            return false;
    }
    if (!add_times(r, track, metric, scale, err) || !pc_builder_begin_unit(r->dump, NULL, err))
        return false;
    if (metric == PC_TIME && !add_timeline(r, track, scale, err))
        return false;
    if (track->is_left_open) {
        r->dump->partial = true;
        pc_error_set_at(&r->dump->remark, PC_ERR_TRUNCATED, track->offset,
                        "a profile's events end with frames still open");
    }
    return true;
}

static bool add_tracks(reader *r, pc_error *err) {
    const pc_tracks *tracks = &r->tracks;
    if (tracks->frames_needed > r->frames.len)
        return pc_fail_at(err, PC_ERR_MALFORMED, tracks->highest_index_offset,
                          "there is no frame %u; the file lists %zu frame%s",
                          tracks->frames_needed - 1, r->frames.len, pc_plural(r->frames.len));
    r->nodes = PC_NEW_ARRAY(uint32_t, tracks->paths.len);
    bool ok = r->nodes || pc_fail_nomem(err);
    r->first_process = INT64_MAX;
    for (size_t i = 0; i < tracks->tracks.len; i++)
        r->first_process = PC_MIN(r->first_process, process_of(r, &tracks->tracks.items[i]));
    for (size_t i = 0; ok && i < tracks->tracks.len; i++) {
        const pc_track *track = &tracks->tracks.items[i];
        if (track->is_whole || track->unit != PC_EMPTY)
            ok = add_track(r, track, err);
    }
    return ok;
}

static bool read_file(pc_json *json, const void *options, pc_builder *dump) {
    reader r = {.json = json, .options = options, .dump = dump, .active = -1};
    r.tracks = (pc_tracks){json, dump->dictionary, r.options->timeline, !dump->skips_breakdown};
    read_members(&r);
    pc_value before = dump->magnitude;
    bool is_cut = json->failed && json->err->code == PC_ERR_TRUNCATED && r.has_frames;
    bool ok = (!json->failed || is_cut) && add_tracks(&r, json->err) &&
              (!is_cut || dump->magnitude > before);
    pc_tracks_free(&r.tracks);
    free(r.frames.items);
    free(r.nodes);
    return ok;
}

static bool read_speedscope(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                            pc_error *err) {
    return pc_json_read_documents(in, read_file, options, dump, err);
}

static bool peek(pc_bytes head, pc_buffer *record, pc_error *err) {
    return pc_json_peek_marker(head, PC_SPEEDSCOPE_MARKER_KEY, record, err);
}

/* A long marker can fill the head, so its key counts too. */
const pc_format pc_format_speedscope = {.name = "speedscope",
                                        .extensions = ".speedscope.json",
                                        .holds = PC_HOLDS_PATHS | PC_HOLDS_METRICS,
                                        .lists_stacks = true,
                                        .json_keys = "profiles shared " PC_SPEEDSCOPE_MARKER_KEY,
                                        .read = read_speedscope,
                                        .peek = peek,
                                        .write = pc_speedscope_write};
