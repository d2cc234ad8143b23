/* The page as one offline file, with the answers inside that it would ask a daemon for. Each is
 * gzipped and in base64, so that no name can end its element, and is unpacked only when wanted. */
#include "analysis/calltree/hidden_frames.h"
#include "analysis/memory/allocations.h"
#include "base/text.h"
#include "job/output/formats.h"
#include "merge/transform/merge_threads.h"
#include "proto/io/compress/codec.h"
#include "proto/io/json/writer.h"
#include "report/render/xml_escape.h"
#include "report/web/endpoints.h"

#include <inttypes.h>
#include <stdio.h>

/* What the first metric gets; each other gets a sixth or less. docs/page.md lists these. */
enum { NODES = 16000, INVERTED_NODES = 8000, FUNCTIONS = 10000 };
enum { TIMELINES = 8, TIMELINE_ROWS = 3000, MEMORY_PLOTS = 16 };
enum { LARGEST_COPY = 512 << 10, LARGEST_COPY_IDS = 200000 };

typedef struct {
    const pc_profile *profile; /* the close-up, if there is one */
    pc_analysis_cache *cache;
    pc_analysis_cache
        *brief; /* for functions, whose values on every rank would make the file too large */
    pc_buffer *out;
    const pc_wait_rules *waits;
    pc_buffer plain, packed;
} filing;

static void add_attribute(pc_buffer *out, const char *name, const char *value) {
    if (!value)
        return;
    pc_buffer_printf(out, " data-%s=\"", name);
    pc_xml_add_text(out, pc_bytes_of(value));
    pc_buffer_add_byte(out, '"');
}

static void add_element(filing *f, const pc_page_question *question) {
    pc_buffer_add_text(f->out, "<script type=\"application/gzip\"");
    add_attribute(f->out, "topic", question->topic);
    add_attribute(f->out, "metric", question->metric);
    add_attribute(f->out, "rank", question->rank);
    add_attribute(f->out, "series", question->series);
    add_attribute(f->out, "inverted", question->inverted ? "1" : NULL);
    add_attribute(f->out, "split", question->split ? "1" : NULL);
    add_attribute(f->out, "show-all", question->show_all ? "1" : NULL);
    add_attribute(f->out, "leaks", question->leaks ? "1" : NULL);
    pc_buffer_add_byte(f->out, '>');
    pc_text_add_base64(f->out, pc_buffer_bytes(&f->packed));
    pc_buffer_add_text(f->out, "</script>\n");
}

/* A question that this profile cannot answer is filed with its error, as a daemon would give it. */
static bool file_answer(filing *f, pc_page_question question, pc_error *err) {
    f->plain.len = f->packed.len = 0;
    pc_analysis_cache *cache = strcmp(question.topic, "function") == 0 ? f->brief : f->cache;
    question.waits = f->waits;
    if (!pc_page_answer(cache, &question, &f->plain, err)) {
        if (err->code == PC_ERR_NOMEM)
            return false;
        f->plain.len = 0;
        pc_json_writer json = {&f->plain};
        pc_json_begin_object(&json, NULL);
        pc_json_put_string(&json, "error", err->text);
        pc_json_end_object(&json);
    }
    if (!pc_buffer_finish(&f->plain, err) ||
        !pc_gzip_compress(pc_buffer_bytes(&f->plain), &f->packed, err) ||
        !pc_buffer_finish(&f->packed, err))
        return false;
    add_element(f, &question);
    return true;
}

#define FILE_ANSWER(...) file_answer(f, (pc_page_question){__VA_ARGS__}, err)

static bool file_metric(filing *f, const char *metric, uint32_t share, pc_error *err) {
    bool ok = FILE_ANSWER("balance", metric) && FILE_ANSWER("heat", metric) &&
              FILE_ANSWER("function", metric, .limit = FUNCTIONS / share) &&
              (!pc_hidden_frames_applies(f->profile) || FILE_ANSWER("outline", metric));
    for (int split = 0; ok && split <= pc_threads_are_split(f->profile); split++)
        ok = FILE_ANSWER("tree", metric, .limit = NODES / share, .split = split) &&
             FILE_ANSWER("tree", metric, .limit = INVERTED_NODES / share, .split = split,
                         .inverted = true);
    return ok;
}

static bool file_metrics(filing *f, uint32_t first, pc_error *err) {
    const pc_dictionary *dictionary = &f->profile->dictionary;
    uint32_t count = 0;
    for (uint32_t metric = 0; metric < dictionary->metrics.len; metric++)
        count += pc_values_have_metric(&f->profile->values, metric);
    pc_buffer name = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < dictionary->metrics.len; i++) {
        uint32_t metric = (first + i) % (uint32_t)dictionary->metrics.len;
        name.len = 0;
        pc_buffer_printf(&name, "%.*s:%.*s", PC_BYTES_ARGS(pc_metric_name(dictionary, metric)),
                         PC_BYTES_ARGS(pc_metric_unit(dictionary, metric)));
        const char *text = pc_buffer_text(&name);
        ok = pc_buffer_finish(&name, err) &&
             (!pc_values_have_metric(&f->profile->values, metric) ||
              file_metric(f, text, i ? PC_MIN(PC_MAX(count - 1, 6), 100) : 1, err));
    }
    pc_buffer_free(&name);
    return ok;
}

static bool file_series(filing *f, const char *series, size_t most, pc_error *err) {
    const pc_profile *profile = f->profile;
    bool is_timeline = strcmp(series, PC_SERIES_TIMELINE) == 0;
    bool ok = true;
    size_t count = 0;
    for (size_t i = 0; ok && i < profile->rows.len && count < most; i++) {
        if (!pc_rank_series(&profile->rows.items[i], &profile->dictionary, series))
            continue;
        count++;
        char rank[16];
        snprintf(rank, sizeof rank, "%" PRIu32, profile->rows.items[i].number);
        ok = is_timeline ? FILE_ANSWER("outline", .rank = rank, .limit = TIMELINE_ROWS) &&
                               FILE_ANSWER("outline", .rank = rank, .limit = TIMELINE_ROWS,
                                           .show_all = true)
                         : FILE_ANSWER("memory-plot", .rank = rank, .series = series);
    }
    return ok && (is_timeline || !count || FILE_ANSWER("memory-plot", .series = series));
}

static bool file_memory(filing *f, pc_error *err) {
    bool ok = true;
    for (int leaks = 0; ok && leaks < 2; leaks++) {
        if (!pc_memory_metrics_of(f->profile, leaks, &(pc_memory_metrics){0}, &(pc_error){0}))
            continue;
        ok = FILE_ANSWER("memory-stats", .leaks = leaks) &&
             FILE_ANSWER("memory-table", .leaks = leaks) &&
             (!pc_threads_are_split(f->profile) ||
              FILE_ANSWER("memory-table", .leaks = leaks, .split = true));
    }
    return ok;
}

/* The whole profile, if it is small, so that any other format can be made from the page. */
static bool file_copy(filing *f, const pc_profile *profile, const pc_write_options *options,
                      pc_error *err) {
    const pc_dictionary *dictionary = &profile->dictionary;
    size_t ids = dictionary->frames.len + dictionary->edges.len + dictionary->nodes.len;
    for (size_t i = 0; i < profile->rows.len; i++) /* what only reports may keep fits no file */
        ids += profile->rows.items[i].kept ? LARGEST_COPY_IDS : profile->rows.items[i].largest.len;
    if (ids >= LARGEST_COPY_IDS)
        return true;
    const pc_format *native = pc_output_format(&(pc_merge_options){.format = "pcprof"}, "", err);
    f->packed.len = 0;
    if (!native || !native->write(profile, options, &f->packed, err) ||
        !pc_buffer_finish(&f->packed, err))
        return false;
    if (f->packed.len <= LARGEST_COPY)
        add_element(f, &(pc_page_question){"pcprof"});
    return true;
}

static bool write_html(const pc_profile *profile, const pc_write_options *options, pc_buffer *out,
                       pc_error *err) {
    const pc_profile *shown = options->closeup ? options->closeup : profile;
    filing state = {shown, pc_analysis_cache_create(shown), pc_analysis_cache_create(profile), out,
                    options->waits};
    filing *f = &state;
    pc_buffer formats = {0};
    pc_output_list_formats(&formats);
    pc_page_begin(out, true);
    bool ok = ((f->cache && f->brief) || pc_fail_nomem(err)) &&
              FILE_ANSWER("summary", .formats = pc_buffer_text(&formats)) &&
              pc_buffer_finish(&formats, err) && file_metrics(f, options->metric, err) &&
              file_series(f, PC_SERIES_TIMELINE, TIMELINES, err) &&
              file_series(f, PC_SERIES_RESIDENT, MEMORY_PLOTS, err) &&
              file_series(f, PC_SERIES_HEAP, MEMORY_PLOTS, err) && file_memory(f, err) &&
              file_copy(f, profile, options, err);
    pc_page_end(out);
    pc_analysis_cache_destroy(f->cache);
    pc_analysis_cache_destroy(f->brief);
    pc_buffer_free(&f->plain);
    pc_buffer_free(&f->packed);
    pc_buffer_free(&formats);
    return ok;
}

const pc_format pc_format_html = {
    .name = "html",
    .extensions = ".html .htm",
    .holds = PC_HOLDS_STATS | PC_HOLDS_PATHS | PC_HOLDS_METRICS | PC_HOLDS_NOTES,
    .keep = PC_KEEP_SPREAD,
    .write = write_html,
};
