/* Writes one sampled profile for each metric. */
#include "base/log.h"
#include "base/text.h"
#include "merge/lookup.h"
#include "proto/common/merged_marker.h"
#include "proto/common/sample_list.h"
#include "proto/io/json/writer.h"
#include "proto/speedscope/speedscope.h"

typedef struct {
    const pc_profile *profile;
    pc_json_writer json;
    pc_sample_list samples;
    pc_ids path;
    uint32_t *index_of; /* by frame: its place in the file, or PC_NONE if no sample has it */
    pc_buffer text;
    size_t negative_stacks;
} writer;

/* Marks the nodes at which the samples of `metric` end. */
static bool mark_sampled(writer *w, uint32_t metric, bool *is_used) {
    w->samples.len = 0;
    if (!pc_sample_list_collect(w->profile, metric, &w->samples))
        return false;
    for (size_t i = 0; i < w->samples.len; i++)
        is_used[w->samples.items[i].node] |= w->samples.items[i].value >= 0;
    return true;
}

/* A profile also has frames that only its notes and series need. */
static bool number_frames(writer *w) {
    const pc_dictionary *dictionary = &w->profile->dictionary;
    bool *is_used = PC_NEW_ARRAY(bool, dictionary->nodes.len);
    bool ok = is_used && w->index_of;
    for (uint32_t metric = 0; ok && metric < dictionary->metrics.len; metric++)
        ok =
            !pc_values_have_metric(&w->profile->values, metric) || mark_sampled(w, metric, is_used);
    for (size_t node = dictionary->nodes.len; ok && --node > PC_ROOT;) {
        is_used[dictionary->nodes.items[node].parent] |= is_used[node];
        w->index_of[dictionary->nodes.items[node].frame] |= is_used[node];
    }
    for (uint32_t frame = 0, count = 0; ok && frame < dictionary->frames.len; frame++)
        w->index_of[frame] = w->index_of[frame] ? count++ : PC_NONE;
    free(is_used);
    return ok;
}

static void write_frames(const pc_dictionary *dictionary, const uint32_t *index_of,
                         pc_json_writer *json) {
    pc_json_newline(json);
    pc_json_begin_object(json, "shared");
    pc_json_begin_array(json, "frames");
    for (uint32_t frame = 0; frame < dictionary->frames.len; frame++) {
        if (index_of[frame] == PC_NONE)
            continue;
        pc_json_newline(json);
        pc_json_begin_object(json, NULL);
        pc_json_put_bytes(json, "name", pc_frame_name(dictionary, frame));
        if (pc_frame_file(dictionary, frame).len)
            pc_json_put_bytes(json, "file", pc_frame_file(dictionary, frame));
        if (dictionary->frames.items[frame].line)
            pc_json_put_integer(json, "line", dictionary->frames.items[frame].line);
        pc_json_end_object(json);
    }
    pc_json_end_array(json);
    pc_json_end_object(json);
}

/* Keeps the samples that speedscope accepts, and returns their sum. */
static pc_value drop_negative_samples(writer *w) {
    pc_value sum = 0;
    size_t kept = 0;
    for (size_t i = 0; i < w->samples.len; i++) {
        if (w->samples.items[i].value >= 0) {
            sum += w->samples.items[i].value;
            w->samples.items[kept++] = w->samples.items[i];
        }
    }
    w->negative_stacks += w->samples.len - kept;
    w->samples.len = kept;
    return sum;
}

static bool write_samples(writer *w, int64_t scale) {
    const pc_dictionary *dictionary = &w->profile->dictionary;
    pc_json_writer *json = &w->json;
    pc_json_begin_array(json, "samples");
    json->compact = true;
    for (size_t i = 0; i < w->samples.len && !json->out->failure; i++) {
        if (!pc_sample_list_path(dictionary, w->samples.items[i].node, &w->path))
            return false;
        pc_json_newline(json);
        pc_json_begin_array(json, NULL);
        for (size_t depth = 0; depth < w->path.len; depth++)
            pc_json_put_integer(json, NULL,
                                w->index_of[dictionary->nodes.items[w->path.items[depth]].frame]);
        pc_json_end_array(json);
    }
    json->compact = false;
    pc_json_end_array(json);
    pc_json_begin_array(json, "weights");
    for (size_t i = 0; i < w->samples.len; i++) {
        pc_json_newline(json);
        pc_json_put_exact(json, NULL, w->samples.items[i].value, scale);
    }
    pc_json_end_array(json);
    return true;
}

static bool write_profile(writer *w, uint32_t metric) {
    const pc_dictionary *dictionary = &w->profile->dictionary;
    pc_bytes unit = pc_metric_unit(dictionary, metric);
    int64_t scale = pc_metric_scale(dictionary, metric);
    w->samples.len = 0;
    if (!pc_sample_list_collect(w->profile, metric, &w->samples))
        return false;
    pc_buffer_add_bytes(&w->text, pc_metric_name(dictionary, metric));
    pc_buffer_printf(&w->text, " (%.*s)", PC_BYTES_ARGS(unit));
    bool is_known = pc_bytes_is(unit, "seconds") || pc_bytes_is(unit, "bytes");
    pc_json_newline(&w->json);
    pc_json_begin_object(&w->json, NULL);
    pc_json_put_string(&w->json, "type", "sampled");
    pc_json_put_buffer(&w->json, "name", &w->text);
    pc_json_put_bytes(&w->json, "unit", is_known ? unit : pc_bytes_of("none"));
    pc_json_put_integer(&w->json, "startValue", 0);
    pc_json_put_exact(&w->json, "endValue", drop_negative_samples(w), scale);
    bool ok = write_samples(w, scale);
    pc_json_end_object(&w->json);
    return ok;
}

static bool write_profiles(writer *w, uint32_t active) {
    size_t written = 0;
    size_t active_index = 0;
    pc_json_newline(&w->json);
    pc_json_begin_array(&w->json, "profiles");
    for (uint32_t metric = 0; metric < w->profile->dictionary.metrics.len; metric++) {
        if (metric == active)
            active_index = written;
        else if (!pc_values_have_metric(&w->profile->values, metric))
            continue;
        written++;
        if (!write_profile(w, metric))
            return false;
    }
    pc_json_end_array(&w->json);
    pc_json_newline(&w->json);
    pc_json_put_integer(&w->json, "activeProfileIndex", active_index);
    return true;
}

bool pc_speedscope_write(const pc_profile *profile, const pc_write_options *options, pc_buffer *out,
                         pc_error *err) {
    uint32_t *index_of = PC_NEW_ARRAY(uint32_t, profile->dictionary.frames.len);
    writer w = {.profile = profile, .json = {out}, .index_of = index_of};
    bool is_estimated = pc_profile_has_estimated_paths(profile);
    pc_json_begin_object(&w.json, NULL);
    pc_json_put_string(&w.json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    pc_json_newline(&w.json);
    pc_merged_marker_add(&w.text, profile, is_estimated);
    pc_json_put_buffer(&w.json, PC_SPEEDSCOPE_MARKER_KEY, &w.text);
    pc_json_newline(&w.json);
    pc_sample_list_describe(profile, is_estimated, &w.text);
    pc_json_put_buffer(&w.json, "name", &w.text);
    bool ok = number_frames(&w);
    if (ok)
        write_frames(&profile->dictionary, w.index_of, &w.json);
    ok = ok && write_profiles(&w, options->metric) && !w.text.failure;
    pc_json_end_object(&w.json);
    if (ok && w.negative_stacks)
        pc_log_warning("speedscope cannot hold negative values: left out %zu stack%s; a .pcprof "
                       "file keeps everything",
                       w.negative_stacks, pc_plural(w.negative_stacks));
    free(w.samples.items);
    free(w.path.items);
    free(index_of);
    pc_buffer_free(&w.text);
    return ok || pc_fail_nomem(err);
}
