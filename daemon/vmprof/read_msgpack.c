/* Reads vmprof-viewer's submission, a msgpack map with three blobs that are gzip of msgpack:
 *     cpu_profile    ["id", count, {state: count}, [children]]
 *     addr_name_map  {"id": name}
 *     mem_profile    [[[ids, outermost first], KiB], ...], a row for each sample */
#include "daemon/vmprof/bodies.h"
#include "proto/io/msgpack.h"

#include <time.h>

static const char *const blob_keys[PC_BLOBS] = {"cpu_profile", "addr_name_map", "mem_profile"};
enum { VERSION, MAX_MEM, PERIOD, DURATION, NUMBERS };
static const char *const number_keys[NUMBERS] = {"version", "max_mem", "period", "duration"};
static const double number_limit = 1e15;

typedef struct {
    double numbers[NUMBERS];
    pc_bytes project, top_function, start_date;
    pc_bytes blobs[PC_BLOBS];
} submission;

static bool check(const pc_unpacker *in, pc_bytes whole, const char *what, pc_error *err) {
    if (in->failure == PC_ERR_NOMEM)
        return pc_fail_nomem(err);
    return !in->failure ||
           pc_fail(err, in->failure, "%s: byte %zu: %s", what, whole.len - in->rest.len,
                   in->failure == PC_ERR_TRUNCATED ? "the msgpack data ends early"
                                                   : "not the msgpack value that belongs here");
}

static void take_field(pc_unpacker *in, pc_bytes key, submission *s) {
    pc_bytes *text = pc_bytes_is(key, "project")              ? &s->project
                     : pc_bytes_is(key, "top_level_function") ? &s->top_function
                     : pc_bytes_is(key, "start_date")         ? &s->start_date
                                                              : NULL;
    double *number = NULL;
    for (int i = 0; i < PC_BLOBS; i++)
        text = pc_bytes_is(key, blob_keys[i]) ? &s->blobs[i] : text;
    for (int i = 0; i < NUMBERS; i++)
        number = pc_bytes_is(key, number_keys[i]) ? &s->numbers[i] : number;
    if (pc_unpack_nil(in))
        return;
    if (text)
        *text = pc_unpack_bytes(in);
    else if (number)
        *number = pc_unpack_number(in);
    else
        pc_unpack_skip(in);
}

static bool parse(pc_bytes body, submission *s, pc_error *err) {
    *s = (submission){.numbers = {NAN, NAN, NAN, NAN}};
    pc_unpacker in = {.rest = body};
    for (size_t left = pc_unpack_map(&in); left && !in.failure; left--)
        take_field(&in, pc_unpack_bytes(&in), s);
    if (!check(&in, body, "the submission", err))
        return false;
    if (s->numbers[VERSION] != 1 && s->numbers[VERSION] != 2)
        return pc_fail(err, PC_ERR_UNSUPPORTED, "the submission's version must be 1 or 2");
    for (int i = 0; i < NUMBERS; i++)
        if (!(s->numbers[i] >= 0 && s->numbers[i] < number_limit))
            return pc_fail(err, PC_ERR_MALFORMED, "'%s' is missing or out of range",
                           number_keys[i]);
    for (int i = 0; i < PC_BLOBS; i++)
        if (!s->blobs[i].len)
            return pc_fail(err, PC_ERR_MALFORMED, "'%s' is missing", blob_keys[i]);
    return s->project.data || pc_fail(err, PC_ERR_MALFORMED, "'project' is missing");
}

/* Close the stream even if this fails. */
static bool open_blob(const submission *s, pc_vmprof_blob which, uint64_t limit, pc_stream *in,
                      pc_error *err) {
    if (pc_inflate_within(in, s->blobs[which], limit, err)) {
        pc_stream_load(in, SIZE_MAX);
        if (!in->failure.code)
            return true;
        *err = in->failure;
    }
    return pc_fail_in(err, "%s", blob_keys[which]);
}

/* Ids are decimal texts, or integers. */
static uint64_t take_id(pc_unpacker *in) {
    pc_unpacker as_text = *in;
    char digits[24];
    pc_label_set(digits, sizeof digits, pc_unpack_bytes(&as_text));
    if (as_text.failure)
        return pc_unpack_integer(in, &(bool){false});
    *in = as_text;
    char *end;
    uint64_t id = strtoull(digits, &end, 10);
    /* Old PyPy profiles have ids such as "jit". */
    return end > digits && !*end ? id : pc_hash_bytes(pc_bytes_of(digits), 0);
}

typedef struct {
    pc_dictionary *dictionary;
    pc_builder *dump; /* NULL to keep the client's ids */
    pc_vmprof_names names;
    int64_t period; /* nanoseconds */
    pc_series *series;
    size_t point_limit;
} reader;

static bool read_names(reader *r, pc_unpacker *in, pc_error *err) {
    (void)err;
    for (size_t left = pc_unpack_map(in); left && !in->failure; left--) {
        uint64_t id = take_id(in);
        if (!pc_unpack_nil(in))
            pc_unpack_allocated(in, pc_vmprof_names_add(&r->names, id, pc_unpack_bytes(in)));
    }
    return true;
}

/* All of a node up to its first child. */
static bool open_node(reader *r, pc_unpacker *in, pc_vmprof_builder *builder, pc_error *err) {
    pc_unpack_require(in, pc_unpack_array(in) == 4);
    uint32_t frame = pc_vmprof_frame(&r->names, take_id(in), false, r->dump);
    if (!pc_vmprof_enter(builder, frame, pc_unpack_number(in), err))
        return false;
    for (size_t left = pc_unpack_map(in); left && !in->failure; left--) {
        pc_bytes state = pc_unpack_bytes(in);
        if (!pc_vmprof_add_state(builder, state, pc_unpack_number(in), err))
            return false;
    }
    builder->path.items[builder->path.len - 1].unread = pc_unpack_array(in);
    return true;
}

static bool read_tree(reader *r, pc_unpacker *in, pc_error *err) {
    pc_vmprof_builder builder = {r->dump, r->period};
    bool ok = open_node(r, in, &builder, err);
    while (ok && builder.path.len && !in->failure)
        ok = builder.path.items[builder.path.len - 1].unread-- ? open_node(r, in, &builder, err)
                                                               : pc_vmprof_leave(&builder, err);
    free(builder.path.items);
    return ok;
}

static uint32_t read_stack(reader *r, pc_unpacker *in) {
    uint32_t node = PC_ROOT;
    for (size_t left = pc_unpack_array(in); left && !in->failure; left--) {
        bool is_negative;
        uint64_t id = pc_unpack_integer(in, &is_negative);
        if (!r->dump)
            node = pc_dictionary_node(
                r->dictionary, node,
                pc_dictionary_frame(r->dictionary, (pc_frame){is_negative, 0, (int64_t)id}));
        else if (!is_negative) /* else it is a line */
            node = pc_dictionary_node(r->dictionary, node,
                                      pc_vmprof_frame(&r->names, id, false, r->dump));
    }
    pc_unpack_allocated(in, node != PC_NONE);
    return node;
}

static bool read_memory(reader *r, pc_unpacker *in, pc_error *err) {
    (void)err;
    size_t rows = pc_unpack_array(in);
    if (rows && r->dump)
        r->series = pc_series_named(
            &r->dump->series, pc_dictionary_string(r->dictionary, pc_bytes_of(PC_SERIES_RESIDENT)));
    for (size_t row = 0; row < rows && !in->failure; row++) {
        pc_unpack_require(in, pc_unpack_array(in) == 2);
        uint32_t node = read_stack(r, in);
        pc_value bytes = 0;
        pc_unpack_require(in, pc_value_from_double(pc_unpack_number(in), PC_ONE << 10, &bytes));
        pc_unpack_allocated(in, r->series && pc_series_append(r->series, (int64_t)row * r->period,
                                                              bytes, node, r->point_limit));
    }
    return true;
}

static bool read_blob(reader *r, const submission *s, pc_vmprof_blob which, pc_error *err) {
    static bool (*const readers[PC_BLOBS])(reader *, pc_unpacker *,
                                           pc_error *) = {read_tree, read_names, read_memory};
    pc_stream stream;
    bool ok = open_blob(s, which, UINT64_MAX, &stream, err);
    if (ok) {
        pc_bytes blob = pc_stream_window(&stream);
        pc_unpacker in = {.rest = blob};
        ok = readers[which](r, &in, err) ? check(&in, blob, blob_keys[which], err)
                                         : pc_fail_in(err, "%s", blob_keys[which]);
    }
    pc_stream_close(&stream);
    return ok;
}

/* ISO 8601, in UTC unless it has an offset. */
static bool parse_date(pc_bytes bytes, double *seconds) {
    char text[64];
    pc_label_set(text, sizeof text, bytes);
    struct tm date = {0};
    char *rest = strptime(text, "%Y-%m-%d", &date);
    if (rest && *rest)
        rest = strptime(rest + 1, "%H:%M:%S", &date);
    double fraction = rest && *rest == '.' ? strtod(rest, &rest) : 0;
    if (rest && *rest)
        rest = strptime(rest, "%z", &date);
    long offset = date.tm_gmtoff;
    *seconds = (double)(timegm(&date) - offset) + fraction;
    return rest && !*rest;
}

static bool add_fact(pc_builder *dump, const char *name, pc_rule rule, double microseconds,
                     pc_error *err) {
    pc_value value;
    return !pc_value_from_double(microseconds, PC_SECOND / 1000000, &value) ||
           pc_builder_fact(dump, name, rule, value, err);
}

static bool add_facts(const submission *s, pc_builder *dump, pc_error *err) {
    double start = NAN;
    if (s->numbers[VERSION] > 1 && s->start_date.len && !parse_date(s->start_date, &start))
        return pc_fail(err, PC_ERR_MALFORMED, "'start_date' is not an ISO 8601 date");
    return add_fact(dump, PC_NOTE_START, PC_LEAST, round(start * 1e6), err) &&
           add_fact(dump, PC_NOTE_PERIOD, PC_GREATEST, s->numbers[PERIOD], err) &&
           add_fact(dump, PC_NOTE_DURATION, PC_SUM, s->numbers[DURATION], err);
}

static bool read_submission(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                            pc_error *err) {
    submission s;
    if (!parse(pc_stream_window(in), &s, err))
        return false;
    reader r = {.dictionary = dump->dictionary,
                .dump = dump,
                .period = llround(s.numbers[PERIOD] * 1e3),
                .point_limit = options->whole_series ? 0 : PC_SERIES_POINTS};
    static const pc_vmprof_blob order[] = {PC_BLOB_NAMES, PC_BLOB_TREE, PC_BLOB_MEMORY};
    bool ok = true;
    for (size_t i = 0; ok && i < PC_COUNT(order); i++)
        ok = read_blob(&r, &s, order[i], err);
    pc_vmprof_names_free(&r.names);
    return ok && add_facts(&s, dump, err);
}

const pc_format *pc_vmprof_describe_submission(pc_bytes body, uint64_t limit, pc_reading *reading,
                                               pc_error *err) {
    static const pc_format format = {.name = "vmprof", .read = read_submission};
    submission s;
    bool ok = parse(body, &s, err);
    for (int which = 0; ok && which < PC_BLOBS && limit != UINT64_MAX; which++) {
        pc_stream in;
        ok = open_blob(&s, which, limit, &in, err);
        pc_stream_close(&in);
    }
    pc_label_set(reading->project, PC_LABEL_SIZE, s.project);
    return ok ? &format : NULL;
}

void pc_vmprof_summarize_submission(pc_bytes body, pc_run_summary *summary) {
    submission s;
    if (!parse(body, &s, &(pc_error){0}))
        return;
    summary->peak_memory = fmax(summary->peak_memory, s.numbers[MAX_MEM] * 1024);
    if (s.top_function.len)
        pc_label_set(summary->top_function, PC_LABEL_SIZE, s.top_function);
}

bool pc_vmprof_find_blob(pc_bytes body, pc_vmprof_blob which, pc_bytes *blob, pc_error *err) {
    submission s;
    bool ok = parse(body, &s, err);
    *blob = s.blobs[which];
    return ok;
}

bool pc_vmprof_read_memory(pc_bytes body, pc_dictionary *dictionary, pc_series *series,
                           pc_error *err) {
    submission s;
    if (!pc_dictionary_init(dictionary))
        return pc_fail_nomem(err);
    reader r = {.dictionary = dictionary, .series = series};
    return parse(body, &s, err) && read_blob(&r, &s, PC_BLOB_MEMORY, err);
}
