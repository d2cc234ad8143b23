#include "tests/fuzz/fuzz.h"

#include "job/output/formats.h"
#include "job/read/ingest.h"
#include "proto/pcprof/pcprof.h"

pc_error fuzz_error;

void fuzz_abort(const char *file, int line, const char *property) {
    fprintf(stderr, "%s:%d: does not hold: %s\nlast error: %s\n", file, line, property,
            fuzz_error.text);
    abort();
}

/* Short vectors get no room to spare, so that ASan sees an index past the end, and a pointer that
 * is kept across a push. */
void *__real_pc_vector_grow(void *items, size_t *cap, size_t need, size_t item_size);
void *__wrap_pc_vector_grow(void *items, size_t *cap, size_t need, size_t item_size) {
    enum { SHORT = 16 };
    if (need > SHORT)
        return __real_pc_vector_grow(items, cap, need, item_size);
    void *grown = reallocarray(items, need, item_size);
    REQUIRE(grown);
    *cap = need;
    return grown;
}

/* A codec that hands its input on a few bytes at a time, so that the window moves within a small
 * file as it does within a large one. */

static bool trickle(void *state, pc_bytes *in, pc_buffer *out, bool *whole, pc_error *err) {
    enum { TRICKLED_END = 4096 };
    (void)state, (void)err;
    size_t piece = in->len > TRICKLED_END ? in->len - TRICKLED_END : 1 + in->len % 23;
    size_t len = PC_MIN(PC_MIN(in->len, piece), out->cap - out->len);
    pc_buffer_add(out, in->data, len);
    *in = pc_bytes_slice(*in, len, in->len);
    return *whole = true;
}

static void add_trickle(pc_stream *in, size_t head) {
    static const pc_codec codec = {.name = "trickled", .decode = trickle};
    pc_decoder *decoder = malloc(sizeof *decoder);
    REQUIRE(decoder);
    *decoder = (pc_decoder){.codec = &codec, .packed = *in};
    pc_buffer_add_bytes(&decoder->record, pc_stream_record(in));
    *in = (pc_stream){.fd = -1, .decoder = decoder};
    in->at = in->end = pc_buffer_room(&in->window, head);
    pc_stream_fill(in, head);
}

/* Reading */

typedef struct {
    const pc_format *format;
    pc_bytes file;
    const pc_read_options *options;
    size_t head; /* if not 0, the reader starts with so much, and the rest trickles in */
} reading;

static bool read_bytes(void *context, const pc_input_file *source, pc_builder *dump,
                       pc_profile *decoded, pc_error *err) {
    (void)source;
    const reading *r = context;
    pc_stream in;
    bool ok = pc_stream_open_bytes(&in, r->file, err);
    if (ok && r->head)
        add_trickle(&in, r->head);
    ok = ok && pc_format_read(r->format, &in, r->options, dump, decoded, err);
    pc_stream_close(&in);
    REQUIRE(ok || (err->code != PC_OK && err->code != PC_ERR_NOMEM && err->text[0]));
    return ok;
}

/* Adds the file as rank `rank`. */
static pc_outcome add_rank(pc_ingest *ingest, reading r, uint32_t rank) {
    pc_input_file source = pc_input_file_at("input", rank);
    ingest->provide = read_bytes;
    ingest->provider_context = &r;
    if (!pc_ingest_group(ingest, &source, 1, &fuzz_error))
        return PC_FAILED;
    return ingest->statuses.list.items[ingest->statuses.list.len - 1].outcome;
}

static pc_buffer sorted_body(pc_profile *profile) {
    pc_buffer body = {0};
    REQUIRE(pc_profile_canonicalize(profile, &fuzz_error));
    pc_pcprof_encode(profile, &body);
    REQUIRE(pc_buffer_finish(&body, &fuzz_error));
    return body;
}

/* Most readers look again only at a signature. Two judge the whole head, so they are given one. */
static void require_same_in_pieces(const pc_merge_options *job, reading r) {
    enum { SIGNATURE_MAX = 32 };
    const char *opening = strcmp(r.format->name, "folded") == 0         ? "a;b 1\n"
                          : strcmp(r.format->name, "pyinstrument") == 0 ? "{\"frame_records\":[]}"
                                                                        : NULL;
    pc_buffer file = {0}, bodies[2] = {0};
    if (opening)
        pc_buffer_printf(&file, "%-*s\n", PC_HEAD_SIZE, opening);
    pc_buffer_add_bytes(&file, r.file);
    r.file = pc_buffer_bytes(&file);
    for (int i = 0; i < 2; i++) {
        pc_ingest ingest;
        REQUIRE(pc_ingest_init(&ingest, job, &fuzz_error));
        pc_outcome outcome = add_rank(&ingest, r, 0);
        bodies[i] = sorted_body(&ingest.profile);
        pc_buffer_add_byte(&bodies[i], (uint8_t)outcome);
        pc_ingest_free(&ingest);
        r.head = opening ? PC_HEAD_SIZE : SIGNATURE_MAX;
    }
    REQUIRE(pc_bytes_equal(pc_buffer_bytes(&bodies[0]), pc_buffer_bytes(&bodies[1])));
    pc_buffer_free(&bodies[0]);
    pc_buffer_free(&bodies[1]);
    pc_buffer_free(&file);
}

/* Writing */

static void require_round_trip(pc_profile *profile) {
    pc_buffer body = sorted_body(profile);
    pc_profile decoded = {0}, again;
    REQUIRE(
        pc_pcprof_decode(&(pc_unpacker){.rest = pc_buffer_bytes(&body)}, &decoded, &fuzz_error));
    REQUIRE(pc_profile_init(&again, &fuzz_error) &&
            pc_profile_merge(&again, &decoded, NULL, &fuzz_error));
    pc_buffer second = sorted_body(&again);
    REQUIRE(pc_bytes_equal(pc_buffer_bytes(&body), pc_buffer_bytes(&second)));
    pc_buffer_free(&body);
    pc_buffer_free(&second);
    pc_profile_free(&decoded);
    pc_profile_free(&again);
}

static void require_readable(const pc_format *format, pc_bytes file, pc_value magnitude) {
    pc_stream in;
    pc_profile profile;
    static const pc_rewrite_rules defaults;
    pc_path_rewriter rewriter = {.rules = &defaults};
    pc_builder dump = {.dictionary = &profile.dictionary, .rewriter = &rewriter};
    REQUIRE(pc_profile_init(&profile, &fuzz_error) && pc_stream_open_bytes(&in, file, &fuzz_error));
    bool is_folded = strcmp(format->name, "folded") == 0;
    /* Folded stacks have no signature, and odd enough names do not look like any. */
    REQUIRE(pc_format_detect(&in, &fuzz_error) == format || is_folded);
    /* The sum of two files may be past the limit for one, which in folded stacks costs a line. */
    REQUIRE(pc_format_read(format, &in, &(pc_read_options){0}, &dump, NULL, &fuzz_error) ||
            fuzz_error.code == PC_ERR_LIMIT);
    REQUIRE(!dump.partial || (is_folded && magnitude >= PC_VALUE_LIMIT));
    pc_stream_close(&in);
    pc_builder_free(&dump);
    pc_path_rewriter_free(&rewriter);
    pc_profile_free(&profile);
}

void fuzz_write(pc_profile *profile, size_t choice) {
    static const char *const writers[] = {"pstats", "pstats-py2",  "folded", "speedscope",  "pprof",
                                          "svg",    "vmprof-json", "html",   "pyinstrument"};
    require_round_trip(profile);
    const pc_merge_options job = {.format = writers[choice % PC_COUNT(writers)], .quiet = true};
    const pc_format *format = pc_output_format(&job, "output", &fuzz_error);
    pc_buffer out = {0};
    REQUIRE(format);
    if (pc_output_write(&job, format, "output", profile, &out, &fuzz_error) && format->read &&
        out.len)
        require_readable(format, pc_buffer_bytes(&out), profile->magnitude);
    pc_buffer_free(&out);
}

/* The file's hash picks the options, the check and the writer, so that an input is just a file.
 * Most are only read, since a check costs several times as much. */
static void check_file(const pc_format *format, pc_bytes file) {
    enum { IN_PIECES, ALONE, TWICE, CHOICES = 7 };
    const uint64_t lot = pc_hash_bytes(file, 0);
    const pc_merge_options job = {
        .keep = PC_KEEP_SPREAD | (lot & 1 ? PC_KEEP_RANK_VALUES : 0),
        .read = {.split_threads = lot & 2, .timeline = lot & 4, .whole_series = lot & 8},
        .renames = {.strip_dirs = lot & 16, .strip_lines = lot & 32}};
    const reading r = {format, file, &job.read};
    size_t choice = lot % CHOICES;
    if (choice == IN_PIECES) {
        require_same_in_pieces(&job, r);
        return;
    }
    pc_ingest ingest;
    REQUIRE(pc_ingest_init(&ingest, &job, &fuzz_error));
    if (add_rank(&ingest, r, 0) != PC_FAILED &&
        (choice == ALONE || (choice == TWICE && add_rank(&ingest, r, 1) != PC_FAILED)))
        fuzz_write(&ingest.profile, lot);
    pc_ingest_free(&ingest);
}

void fuzz_file(const char *name, pc_bytes file) {
    pc_stream in;
    const pc_format *format =
        pc_stream_open_bytes(&in, file, &fuzz_error) ? pc_format_detect(&in, &fuzz_error) : NULL;
    bool is_ours = format && strcmp(format->name, name) == 0;
    pc_buffer record = {0};
    pc_arena arena = {0};
    pc_candidate candidate = pc_candidate_at("file");
    if (is_ours && pc_format_find_record(format, &in, PC_HEAD_SIZE, &record, &fuzz_error))
        pc_candidate_set_record(&candidate, pc_buffer_bytes(&record), &arena);
    pc_origin stated = {0};
    if (is_ours && format->peek_rank && format->peek_rank(&in, &stated, &fuzz_error) &&
        stated.is_stated)
        pc_candidate_set_stated_rank(&candidate, &stated, &arena);
    pc_arena_free(&arena);
    pc_buffer_free(&record);
    pc_stream_close(&in);
    if (is_ours)
        check_file(format, file);
}

pc_bytes fuzz_copy(pc_bytes bytes) {
    uint8_t *copy = malloc(PC_MAX(bytes.len, 1));
    REQUIRE(copy);
    return (pc_bytes){memcpy(copy, bytes.data, bytes.len), bytes.len};
}
