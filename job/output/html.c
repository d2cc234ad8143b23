/* The page as one offline file, with the answers inside that it would ask a daemon for. Each is
 * gzipped and in base64, so that no name can end its element, and is unpacked only when wanted. */
#include "analysis/calltree/hidden_frames.h"
#include "analysis/functions/hotspots.h"
#include "analysis/memory/allocations.h"
#include "base/cancel.h"
#include "base/text.h"
#include "job/output/formats.h"
#include "merge/transform/merge_threads.h"
#include "proto/io/compress/codec.h"
#include "proto/io/json/writer.h"
#include "report/render/xml_escape.h"
#include "report/web/page.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

/* What the first metric gets; each other gets a sixth or less. docs/page.md lists these. */
enum { NODES = 16000, INVERTED_NODES = 8000, FUNCTIONS = 10000 };
enum { TIMELINES = 8, TIMELINE_ROWS = 3000, MEMORY_PLOTS = 16, FOLLOWED_FUNCTIONS = 6 };
enum { MOST_RANKS_FOR_TWO_THREADS = 50000 };
enum { LARGEST_COPY = 512 << 10, LARGEST_COPY_IDS = 200000 };

typedef struct {
    const pc_profile *profile;
    pc_analysis_cache *cache;
    pc_buffer *out;
    const pc_wait_rules *waits;
    const struct pc_source_rules *sources;
    pc_buffer formats, packed;
} page;

typedef struct {
    const char *topic, *metric;
    uint32_t limit;
    pc_page_question with;
} page_request;

static void add_attribute(pc_buffer *out, const char *name, const char *value) {
    if (!value)
        return;
    pc_buffer_printf(out, " data-%s=\"", name);
    pc_xml_add_text(out, pc_bytes_of(value));
    pc_buffer_add_byte(out, '"');
}

static void add_element(page *p, const page_request *asked) {
    pc_buffer_add_text(p->out, "<script type=\"application/gzip\"");
    add_attribute(p->out, "topic", asked->topic);
    add_attribute(p->out, "metric", asked->metric);
    add_attribute(p->out, "rank", asked->with.rank);
    add_attribute(p->out, "of", asked->with.of);
    add_attribute(p->out, "series", asked->with.series);
    add_attribute(p->out, "inverted", asked->with.inverted ? "1" : NULL);
    add_attribute(p->out, "split", asked->with.split ? "1" : NULL);
    add_attribute(p->out, "show-all", asked->with.show_all ? "1" : NULL);
    add_attribute(p->out, "leaks", asked->with.leaks ? "1" : NULL);
    pc_buffer_add_byte(p->out, '>');
    pc_text_add_base64(p->out, pc_buffer_bytes(&p->packed));
    pc_buffer_add_text(p->out, "</script>\n");
}

static void write_error(const pc_error *cause, pc_buffer *out) {
    pc_json_writer json = {out};
    pc_json_begin_object(&json, NULL);
    pc_json_put_string(&json, "error", cause->text);
    pc_json_end_object(&json);
}

/* Compresses the answer as it is made, or `cause` if that is set. */
static bool pack_answer(page *p, page_request *asked, const pc_error *cause, pc_error *err) {
    pc_report_request request = {pc_report_named(pc_bytes_of(asked->topic), true),
                                 &asked->with,
                                 {PC_AS_JSON, asked->metric, asked->limit}};
    if (p->waits)
        request.waits = *p->waits;
    pc_report_data data = {
        .cache = p->cache, .formats = pc_buffer_text(&p->formats), .sources = p->sources};
    p->packed.len = 0;
    pc_gzip_writer *gzip = pc_gzip_create("", &p->packed, err);
    if (!gzip)
        return false;
    pc_report_answer answer = {pc_gzip_input(gzip)};
    if (cause)
        write_error(cause, answer.out);
    bool ok = (cause || pc_report_render(&request, &data, &answer, err)) &&
              pc_gzip_finish(gzip, err) && pc_buffer_finish(&p->packed, err);
    pc_gzip_destroy(gzip);
    return ok;
}

/* A question that this profile cannot answer gets its error, as a daemon would give it. */
static bool embed_answer(page *p, page_request asked, pc_error *err) {
    if (!pack_answer(p, &asked, NULL, err)) {
        const pc_error cause = *err;
        if (cause.code == PC_ERR_NOMEM || !pack_answer(p, &asked, &cause, err))
            return false;
    }
    add_element(p, &asked);
    return true;
}

#define EMBED(...) embed_answer(p, (page_request){__VA_ARGS__}, err)

/* The timelines of the largest and the most uneven functions. */
static bool embed_function_timelines(page *p, const char *name, pc_error *err) {
    const pc_profile *profile = pc_analysis_cache_profile(p->cache, false, err);
    uint32_t metric;
    pc_call_graph graph = {0};
    pc_function_list hot = {0};
    bool ok = profile && pc_profile_choose_metric(profile, name, &metric, err) &&
              pc_call_graph_init_functions(&graph, profile, metric, err) &&
              pc_hotspots_find(&hot, profile, metric, &graph, FOLLOWED_FUNCTIONS, err);
    for (size_t i = 0; ok && i < hot.len; i++) {
        char id[24];
        snprintf(id, sizeof id, "%" PRIx64, pc_frame_key(&profile->dictionary, hot.items[i].frame));
        ok = EMBED("timeline", name, .with.of = id);
    }
    free(hot.items);
    pc_call_graph_free(&graph);
    return ok;
}

static bool embed_tables(page *p, const char *metric, uint32_t share, pc_error *err) {
    bool ok = EMBED("balance", metric) && EMBED("heat", metric) &&
              (share > 1 || EMBED("rank-details", metric)) &&
              EMBED("function", metric, .limit = FUNCTIONS / share) &&
              (!pc_hidden_frames_applies(p->profile) || EMBED("outline", metric));
    if (ok && pc_job_axis_require(p->profile, metric, &(pc_error){0}))
        ok = EMBED("timeline", metric) && (share > 1 || embed_function_timelines(p, metric, err));
    return ok;
}

static bool embed_trees(page *p, const char *metric, uint32_t share, pc_error *err) {
    bool ok = true;
    for (int split = 0; ok && split <= pc_threads_are_split(p->profile); split++)
        ok = EMBED("tree", metric, .limit = NODES / share, .with.split = split) &&
             EMBED("tree", metric, .limit = INVERTED_NODES / share, .with.split = split,
                   .with.inverted = true);
    return ok;
}

typedef bool metric_embedder(page *p, const char *metric, uint32_t share, pc_error *err);

/* Embeds the metrics from the `from`th to before the `to`th, where `first` is the 0th. */
static bool embed_metrics(page *p, uint32_t first, uint32_t from, uint32_t to,
                          metric_embedder *embed, pc_error *err) {
    const pc_dictionary *dictionary = &p->profile->dictionary;
    uint32_t count = 0;
    for (uint32_t metric = 0; metric < dictionary->metrics.len; metric++)
        count += pc_values_have_metric(&p->profile->values, metric);
    pc_buffer name = {0};
    bool ok = true;
    for (uint32_t i = from; ok && i < PC_MIN(to, dictionary->metrics.len); i++) {
        uint32_t metric = (first + i) % (uint32_t)dictionary->metrics.len;
        name.len = 0;
        pc_buffer_printf(&name, "%.*s:%.*s", PC_BYTES_ARGS(pc_metric_name(dictionary, metric)),
                         PC_BYTES_ARGS(pc_metric_unit(dictionary, metric)));
        const char *text = pc_buffer_text(&name);
        ok = pc_buffer_finish(&name, err) &&
             (!pc_values_have_metric(&p->profile->values, metric) ||
              embed(p, text, i ? PC_MIN(PC_MAX(count - 1, 6), 100) : 1, err));
    }
    pc_buffer_free(&name);
    return ok;
}

static bool embed_series(page *p, const char *series, size_t most, pc_error *err) {
    const pc_profile *profile = p->profile;
    bool is_timeline = strcmp(series, PC_SERIES_TIMELINE) == 0;
    bool ok = true;
    size_t count = 0;
    for (size_t i = 0; ok && i < profile->rows.len && count < most; i++) {
        if (!pc_rank_series(&profile->rows.items[i], &profile->dictionary, series))
            continue;
        count++;
        char rank[16];
        snprintf(rank, sizeof rank, "%" PRIu32, profile->rows.items[i].number);
        ok = is_timeline ? EMBED("outline", .with.rank = rank, .limit = TIMELINE_ROWS) &&
                               EMBED("outline", .with.rank = rank, .limit = TIMELINE_ROWS,
                                     .with.show_all = true)
                         : EMBED("memory-plot", .with.rank = rank, .with.series = series);
    }
    return ok && (is_timeline || !count || EMBED("memory-plot", .with.series = series));
}

static bool embed_memory(page *p, pc_error *err) {
    bool ok = true;
    for (int leaks = 0; ok && leaks < 2; leaks++) {
        if (!pc_memory_metrics_of(p->profile, leaks, &(pc_memory_metrics){0}, &(pc_error){0}))
            continue;
        ok = EMBED("memory-stats", .with.leaks = leaks) &&
             EMBED("memory-table", .with.leaks = leaks) &&
             (!pc_threads_are_split(p->profile) ||
              EMBED("memory-table", .with.leaks = leaks, .with.split = true));
    }
    return ok;
}

/* The whole profile, if it is small, so that any other format can be made from the page. */
static bool embed_copy(page *p, const pc_profile *profile, const pc_write_options *options,
                       pc_error *err) {
    const pc_dictionary *dictionary = &profile->dictionary;
    size_t ids = dictionary->frames.len + dictionary->edges.len + dictionary->nodes.len;
    size_t block_bytes = 0;
    for (size_t i = 0; i < profile->rows.len; i++)
        block_bytes += pc_blob_len(profile->rows.items[i].block);
    if (ids + profile->rows.len >= LARGEST_COPY_IDS || block_bytes > 2 * (size_t)LARGEST_COPY)
        return true;
    const pc_format *pcprof = pc_output_format(&(pc_merge_options){.format = "pcprof"}, "", err);
    p->packed.len = 0;
    if (!pcprof || !pcprof->write(profile, options, &p->packed, err) ||
        !pc_buffer_finish(&p->packed, err))
        return false;
    if (p->packed.len <= LARGEST_COPY)
        add_element(p, &(page_request){"pcprof"});
    return true;
}

static bool open_page(page *p, const pc_profile *profile, const pc_write_options *options,
                      pc_error *err) {
    *p = (page){profile, pc_analysis_cache_create(profile), NULL, options->waits, options->sources};
    pc_output_list_formats(&p->formats);
    return (p->cache || pc_fail_nomem(err)) && pc_buffer_finish(&p->formats, err);
}

static void close_page(page *p) {
    pc_analysis_cache_destroy(p->cache);
    pc_buffer_free(&p->packed);
    pc_buffer_free(&p->formats);
}

/* Two threads take these in turn, the slowest first. */
enum { TREES, FIRST_TABLES, OTHER_TABLES, THE_REST, PARTS };

typedef struct {
    const pc_profile *profile;
    const pc_write_options *options;
    _Atomic int next;
    pc_buffer parts[PARTS];
} page_job;

typedef struct {
    page_job *job;
    pc_error err;
    bool ok;
} page_writer;

static bool embed_part(page *p, int part, const pc_write_options *options, pc_error *err) {
    if (part == TREES)
        return embed_metrics(p, options->metric, 0, PC_NONE, embed_trees, err);
    if (part == FIRST_TABLES)
        return EMBED("summary") && embed_metrics(p, options->metric, 0, 1, embed_tables, err);
    if (part == OTHER_TABLES)
        return embed_metrics(p, options->metric, 1, PC_NONE, embed_tables, err);
    return embed_series(p, PC_SERIES_TIMELINE, TIMELINES, err) &&
           embed_series(p, PC_SERIES_RESIDENT, MEMORY_PLOTS, err) &&
           embed_series(p, PC_SERIES_HEAP, MEMORY_PLOTS, err) && embed_memory(p, err) &&
           embed_copy(p, p->profile, options, err);
}

static void *write_parts(void *opaque) {
    page_writer *w = opaque;
    page_job *job = w->job;
    page p;
    w->ok = open_page(&p, job->profile, job->options, &w->err);
    for (int part; w->ok && (part = job->next++) < PARTS;) {
        p.out = &job->parts[part];
        w->ok = embed_part(&p, part, job->options, &w->err) && pc_buffer_finish(p.out, &w->err);
    }
    close_page(&p);
    return NULL;
}

static bool write_html(const pc_profile *profile, const pc_write_options *options, pc_buffer *out,
                       pc_error *err) {
    page_job job = {profile, options};
    page_writer own = {&job};
    page_writer other = {&job, .ok = true};
    pthread_t thread;
    /* A cancellation reaches only the thread that it was set for, and each thread needs memory by
     * rank. */
    bool has_thread = !pc_cancel_is_possible() && profile->rows.len <= MOST_RANKS_FOR_TWO_THREADS &&
                      pthread_create(&thread, NULL, write_parts, &other) == 0;
    write_parts(&own);
    if (has_thread)
        pthread_join(thread, NULL);
    pc_page_begin(out, true);
    for (int part = 0; part < PARTS; part++) {
        pc_buffer_add_bytes(out, pc_buffer_bytes(&job.parts[part]));
        pc_buffer_free(&job.parts[part]);
    }
    pc_page_end(out);
    if (!own.ok || !other.ok)
        *err = own.ok ? other.err : own.err;
    return own.ok && other.ok;
}

const pc_format pc_format_html = {
    .name = "html",
    .extensions = ".html .htm",
    .holds = PC_HOLDS_STATS | PC_HOLDS_PATHS | PC_HOLDS_METRICS | PC_HOLDS_NOTES,
    .keep = PC_KEEP_SPREAD | PC_KEEP_SELF_VALUES,
    .write = write_html,
};
