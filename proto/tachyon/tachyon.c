#include "proto/tachyon/tachyon.h"

#include "merge/annotations.h"
#include "proto/format.h"

#include <inttypes.h>

/* Where the fields of the header and of the footer are. */
enum { VERSION = 4, INTERVAL = 20, SAMPLE_COUNT = 28, STRINGS = 40, FRAMES = 48 };
enum { COMPRESSION = 56, SETTINGS = 60, HEADER_SIZE = 64 };
enum { STRING_COUNT = 0, FRAME_COUNT = 4, FILE_SIZE = 8, FOOTER_SIZE = 32 };

enum { PLAIN, ZSTD };
/* The low bits of the settings. */
enum { MODE_CPU = 2, MODE_GIL = 3, MODE_EXCEPTION = 5, MODE_MASK = 7 };

/* In place of a frame: one of the profiler's own. */
#define OWN_FRAME (PC_NONE - 1)

typedef struct {
    pc_builder *dump;
    pc_stream *in;
    uint64_t interval, sample_count, strings_start, frames_start, compression, mode;
    pc_tachyon_samples samples;
    pc_ids strings, frames; /* the dictionary's, by the file's numbers */
    pc_ids nodes;           /* by stack */
} reader;

static uint64_t load32(const reader *r, const uint8_t *at) {
    return pc_tachyon_load(at, sizeof(uint32_t), r->samples.is_big_endian);
}

static uint64_t load64(const reader *r, const uint8_t *at) {
    return pc_tachyon_load(at, sizeof(uint64_t), r->samples.is_big_endian);
}

static bool read_header(reader *r, pc_error *err) {
    enum { INTERVAL_MAX = 1000000000 };
    pc_bytes header;
    if (!pc_stream_take(r->in, HEADER_SIZE, "its header", &header, err))
        return false;
    r->samples.is_big_endian = header.data[0] == 'T';
    uint64_t version = load32(r, header.data + VERSION);
    if (version != 1)
        return pc_fail(err, PC_ERR_UNSUPPORTED,
                       "version %" PRIu64 " of profiling.sampling's format, and only version 1 is "
                       "read; convert it with `python -m profiling.sampling replay --collapsed`",
                       version);
    r->interval = load64(r, header.data + INTERVAL);
    r->sample_count = load64(r, header.data + SAMPLE_COUNT);
    r->strings_start = load64(r, header.data + STRINGS);
    r->frames_start = load64(r, header.data + FRAMES);
    r->compression = load32(r, header.data + COMPRESSION);
    r->mode = load32(r, header.data + SETTINGS) & MODE_MASK;
    if (r->strings_start < HEADER_SIZE || r->frames_start < r->strings_start ||
        r->compression > ZSTD || r->interval > INTERVAL_MAX)
        return pc_fail(err, PC_ERR_MALFORMED,
                       "its header is damaged, or is that of a pre-release of Python 3.15");
    return true;
}

static bool read_compressed_samples(reader *r, pc_error *err) {
    if (!pc_stream_enter_part(r->in, &pc_codec_zstd, r->strings_start, err))
        return false;
    bool ok = pc_tachyon_samples_read(&r->samples, r->sample_count, err);
    if (ok && pc_stream_fill(r->in, 1))
        ok = pc_fail(err, PC_ERR_MALFORMED, "it has more samples than its header says");
    return pc_stream_leave_part(r->in, err) && ok;
}

static bool expect_offset(const reader *r, uint64_t offset, const char *what, pc_error *err) {
    if (pc_stream_offset(r->in) == offset)
        return true;
    if (!pc_stream_fill(r->in, 1) && pc_stream_offset(r->in) < offset)
        return pc_fail_at(err, PC_ERR_TRUNCATED, pc_stream_offset(r->in), "file ends in its %s",
                          what);
    return pc_fail_at(err, PC_ERR_MALFORMED, pc_stream_offset(r->in),
                      "its %s do not end where its header says", what);
}

static bool read_samples(reader *r, pc_error *err) {
    bool ok = r->compression == ZSTD && r->strings_start > HEADER_SIZE
                  ? read_compressed_samples(r, err)
                  : pc_tachyon_samples_read(&r->samples, r->sample_count, err);
    return ok && expect_offset(r, r->strings_start, "samples", err);
}

static bool read_strings(reader *r, pc_error *err) {
    while (pc_stream_offset(r->in) < r->frames_start) {
        uint64_t len;
        pc_bytes text;
        if (!pc_tachyon_take_number(r->in, "a name", &len, err) ||
            !pc_stream_take(r->in, (size_t)PC_MIN(len, UINT32_MAX), "a name", &text, err))
            return false;
        uint32_t string = pc_dictionary_string(r->dump->dictionary, text);
        if (string == PC_NONE || !PC_PUSH(r->strings, string))
            return pc_fail_nomem(err);
    }
    return expect_offset(r, r->frames_start, "names", err);
}

/* `line` is in zigzag form, in which odd numbers are negative: no line is -1. */
static uint32_t frame_of(const reader *r, uint32_t file, uint32_t name, uint64_t line) {
    pc_bytes path = pc_dictionary_text(r->dump->dictionary, file);
    if (pc_bytes_ends(path, "_sync_coordinator.py"))
        return OWN_FRAME;
    if (pc_bytes_is(path, "~")) /* <native> and <GC> */
        file = PC_EMPTY;
    return pc_builder_frame_of_ids(r->dump, file, line & 1 ? 0 : (int64_t)(line >> 1), name);
}

static bool read_frame(reader *r, pc_stream *table, pc_error *err) {
    enum { FILE_NAME, NAME, LINE, LAST_LINE, COLUMN, LAST_COLUMN, FIELDS };
    uint64_t fields[FIELDS];
    pc_bytes opcode;
    bool ok = true;
    for (size_t i = 0; ok && i < FIELDS; i++)
        ok = pc_tachyon_take_number(table, "a frame", &fields[i], err);
    if (!ok || !pc_stream_take(table, 1, "a frame", &opcode, err) ||
        fields[FILE_NAME] >= r->strings.len || fields[NAME] >= r->strings.len)
        return pc_fail(err, PC_ERR_MALFORMED, "frame %zu is damaged", r->frames.len);
    uint32_t frame = frame_of(r, r->strings.items[fields[FILE_NAME]],
                              r->strings.items[fields[NAME]], fields[LINE]);
    return (frame != PC_NONE && PC_PUSH(r->frames, frame)) || pc_fail_nomem(err);
}

/* Only the footer says how many frames there are, and statistics may lie between. */
static bool read_frames(reader *r, pc_error *err) {
    enum { TABLE_MAX = 1 << 28 };
    if (!pc_stream_load(r->in, TABLE_MAX))
        return pc_fail(err, PC_ERR_LIMIT, "its frames take over %d MiB", TABLE_MAX >> 20);
    pc_bytes rest = pc_stream_window(r->in);
    uint64_t size = pc_stream_offset(r->in) + rest.len;
    if (rest.len < FOOTER_SIZE || load64(r, r->in->end - FOOTER_SIZE + FILE_SIZE) != size)
        return pc_fail_at(err, PC_ERR_TRUNCATED, size,
                          "file ends without its footer: it is cut, or something was appended");
    const uint8_t *footer = r->in->end - FOOTER_SIZE;
    if (load32(r, footer + STRING_COUNT) != r->strings.len)
        return pc_fail(err, PC_ERR_MALFORMED, "it has not as many names as its footer says");
    pc_stream table = pc_stream_of_plain(pc_bytes_slice(rest, 0, rest.len - FOOTER_SIZE));
    for (uint64_t count = load32(r, footer + FRAME_COUNT); count; count--)
        if (!read_frame(r, &table, err))
            return false;
    return true;
}

static bool name_stack(reader *r, pc_node stack, uint32_t *node, pc_error *err) {
    uint32_t parent = r->nodes.items[stack.parent];
    if (r->samples.splits_threads && stack.parent == PC_ROOT)
        *node = pc_sample_thread_node(r->dump, stack.frame);
    else if (stack.frame >= r->frames.len)
        return pc_fail(err, PC_ERR_MALFORMED, "a sample refers to frame %u, which it lacks",
                       stack.frame);
    else if (r->frames.items[stack.frame] == OWN_FRAME)
        *node = parent;
    else
        *node = pc_dictionary_node(r->dump->dictionary, parent, r->frames.items[stack.frame]);
    return *node != PC_NONE || pc_fail_nomem(err);
}

/* Samples with an empty stack are left out, as Python's own reports do. */
static bool name_stacks(reader *r, pc_error *err) {
    size_t count = r->samples.stacks.len;
    if (!PC_EXTEND(r->nodes, count))
        return pc_fail_nomem(err);
    for (size_t id = 1; id < count; id++)
        if (!name_stack(r, r->samples.stacks.items[id], &r->nodes.items[id], err))
            return false;
    const pc_node *nodes = r->dump->dictionary->nodes.items;
    for (size_t id = 0; id < count; id++) {
        uint32_t node = r->nodes.items[id];
        if (node == PC_ROOT || (r->samples.splits_threads && nodes[node].parent == PC_ROOT))
            r->nodes.items[id] = PC_NONE;
    }
    return true;
}

static bool add_samples(reader *r, pc_error *err) {
    pc_bytes name = pc_bytes_of(r->mode == MODE_CPU         ? "cpu"
                                : r->mode == MODE_GIL       ? "gil"
                                : r->mode == MODE_EXCEPTION ? "exception"
                                                            : "time");
    int64_t microsecond;
    pc_sample_event event = {.is_counted = true};
    event.metric = pc_builder_metric(r->dump, name, pc_bytes_of("us"), &microsecond);
    if (event.metric == PC_NONE)
        return pc_fail_nomem(err);
    event.scale = (pc_value)r->interval * microsecond;
    pc_sample_meanings meanings = {
        .threads = r->samples.units.items, .events = &event, .nodes = r->nodes.items};
    return pc_builder_note(r->dump, PC_ROOT, PC_NOTE_DEFAULT_METRIC, name, 0, PC_SUM, PC_ONE,
                           err) &&
           pc_builder_fact(r->dump, PC_NOTE_PERIOD, PC_GREATEST, event.scale, err) &&
           pc_sample_table_finish(&r->samples.table, &meanings, r->dump, err);
}

static bool read_file(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                      pc_error *err) {
    reader r = {
        .dump = dump, .in = in, .samples = {.in = in, .splits_threads = options->split_threads}};
    r.samples.table.skips_intervals = dump->skips_breakdown;
    bool ok = read_header(&r, err) && read_samples(&r, err) && read_strings(&r, err) &&
              read_frames(&r, err) && name_stacks(&r, err) && add_samples(&r, err);
    pc_tachyon_samples_free(&r.samples);
    free(r.strings.items);
    free(r.frames.items);
    free(r.nodes.items);
    return ok;
}

/* The magic number is in the machine's byte order. A version follows, so it is no text. */
static bool sniff(pc_bytes head) {
    return (pc_bytes_starts(head, "HCAT") || pc_bytes_starts(head, "TACH")) &&
           memchr(head.data, 0, PC_MIN(head.len, VERSION + sizeof(uint32_t)));
}

const pc_format pc_format_tachyon = {.name = "tachyon", .sniff = sniff, .read = read_file};
