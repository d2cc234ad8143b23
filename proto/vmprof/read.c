/* A vmprof dump: five words, then records that are a marker byte and a body with no length.
 * docs/formats/vmprof.md lists them. */
#include "proto/common/sample_times.h"
#include "proto/common/trailing_data.h"
#include "proto/format.h"
#include "proto/vmprof/v0_stacks.h"

#include <inttypes.h>

enum { SAMPLE = 1, SYMBOL, TRAILER, INTERPRETER, HEADER, START_TIME, META, NATIVE_SYMBOL };
enum { MODE_MEMORY = 1, MODE_LINES = 2, MODE_TAGGED = 8, MODE_REAL_TIME = 16 };
/* The version that brought each change. */
enum { THREAD_IDS = 1, MEMORY_ONLY = 3, MODE_BYTE = 4, END_TIME = 5, SAMPLE_TIMES = 7, NEWEST = 7 };
enum { PREAMBLE_WORDS = 5, TIME_SIZE = 24, DEPTH_MAX = 1 << 16, STRING_MAX = 1 << 24 };

#define PERIOD_MAX_US (UINT64_C(1) << 40)
#define KIB_MAX (INT64_C(1) << 54)
#define MICROSECOND (PC_SECOND / 1000000)
/* A longer gap between two samples is a stopped process, not work. In nanoseconds. */
#define GAP_MAX UINT64_C(1000000000)

typedef struct {
    pc_value value;
    bool is_set;
} optional_time;

typedef struct {
    pc_stream *in;
    const pc_read_options *options;
    pc_error *err;

    size_t word, address; /* sizes in bytes */
    int64_t period;       /* in nanoseconds */
    bool has_header;      /* without one, stacks are machine stacks */
    bool is_pypy;
    unsigned version, mode;
    pc_vmprof_layout layout;
    optional_time start, end;

    uint64_t record_at;
    uint64_t samples;
    PC_KEYS(uint64_t) threads;
    PC_VECTOR(optional_time)
    clocks; /* the last sample's time: by thread in real time, else just one */
    pc_buffer widened;
    pc_vmprof_names names;
    pc_vmprof_v0_stacks machine;
    pc_vmprof_sample_tree *tree;
    pc_series resident, timeline;

    bool keeps_times;
    uint32_t thread;                  /* of the last sample */
    pc_value sampled;                 /* the time of all samples so far */
    optional_time first_clock;        /* the time in the first sample */
    PC_VECTOR(pc_sample_times) times; /* by thread, with the tree's numbers for stacks */
} reader;

static void free_reader(reader *r) {
    PC_KEYS_FREE(r->threads);
    free(r->clocks.items);
    for (size_t i = 0; i < r->times.len; i++)
        pc_sample_times_free(&r->times.items[i]);
    free(r->times.items);
    pc_buffer_free(&r->widened);
    pc_vmprof_names_free(&r->names);
    pc_vmprof_v0_stacks_free(&r->machine);
    pc_vmprof_sample_tree_destroy(r->tree);
    free(r->resident.points.items);
    free(r->timeline.points.items);
}

#define malformed(r, ...) pc_fail_at((r)->err, PC_ERR_MALFORMED, (r)->record_at, __VA_ARGS__)

static inline uint64_t load(const uint8_t *at, size_t size) {
    return size == sizeof(uint64_t) ? pc_load_le64(at) : pc_load_le32(at);
}

static inline bool take_number(reader *r, size_t size, const char *what, uint64_t *number) {
    pc_bytes bytes;
    if (!pc_stream_take(r->in, size, what, &bytes, r->err))
        return false;
    *number = load(bytes.data, size);
    return true;
}

static bool take_string(reader *r, const char *what, pc_bytes *text) {
    uint64_t len;
    return take_number(r, r->word, what, &len) &&
           (len <= STRING_MAX || malformed(r, "%s claims to have %" PRIu64 " bytes", what, len)) &&
           pc_stream_take(r->in, len, what, text, r->err);
}

/* The preamble: 0, 3, 0, the period, and whether this is 64-bit Windows */

/* The size of a word if `head` starts with the words 0, 3 and 0, else 0. */
static size_t word_size(pc_bytes head, bool big_endian) {
    for (size_t word = sizeof(uint32_t); word <= sizeof(uint64_t); word *= 2) {
        uint8_t magic[3 * sizeof(uint64_t)] = {0};
        magic[big_endian ? 2 * word - 1 : word] = 3;
        if (head.len >= 3 * word && memcmp(head.data, magic, 3 * word) == 0)
            return word;
    }
    return 0;
}

static bool sniff(pc_bytes head) {
    return word_size(head, false) || word_size(head, true);
}

static bool read_preamble(reader *r) {
    r->record_at = pc_stream_offset(r->in);
    r->word = word_size(pc_stream_window(r->in), false);
    if (!r->word)
        return pc_fail(r->err, PC_ERR_UNSUPPORTED,
                       "a big-endian vmprof dump, which vmprof itself cannot read either");
    pc_bytes words;
    if (!pc_stream_take(r->in, PREAMBLE_WORDS * r->word, "its header", &words, r->err))
        return false;
    uint64_t period = load(words.data + 3 * r->word, r->word);
    uint64_t is_win64 = load(words.data + 4 * r->word, r->word);
    if (period > PERIOD_MAX_US || is_win64 > 1)
        return malformed(r, "the header is damaged");
    r->period = (int64_t)period * 1000;
    r->address = is_win64 ? sizeof(uint64_t) : r->word;
    return true;
}

/* Records other than samples */

static bool read_interpreter(reader *r) {
    pc_bytes bytes;
    if (!pc_stream_take(r->in, 1, "the interpreter's name", &bytes, r->err) ||
        !pc_stream_take(r->in, bytes.data[0], "the interpreter's name", &bytes, r->err))
        return false;
    r->is_pypy = pc_bytes_is(bytes, "pypy");
    return true;
}

static bool read_header(reader *r) {
    if (r->has_header || r->samples)
        return malformed(r, "a header in the middle of the dump");
    pc_bytes bytes;
    if (!pc_stream_take(r->in, 2, "its header", &bytes, r->err))
        return false;
    r->version = (unsigned)bytes.data[0] << 8 | bytes.data[1];
    if (r->version > NEWEST)
        return pc_fail(r->err, PC_ERR_UNSUPPORTED,
                       "vmprof format version %u; this profconcat reads versions 0 to %d",
                       r->version, NEWEST);
    if (r->version < MODE_BYTE)
        r->mode = r->version == MEMORY_ONLY ? MODE_MEMORY : 0;
    else if (pc_stream_take(r->in, 1, "its header", &bytes, r->err))
        r->mode = bytes.data[0];
    else
        return false;
    if (!read_interpreter(r))
        return false;
    r->has_header = true;
    if (r->is_pypy || r->mode & MODE_TAGGED)
        r->layout = PC_VMPROF_TAGGED;
    else if (r->mode & MODE_LINES)
        r->layout = PC_VMPROF_LINES;
    return true;
}

static bool read_time(reader *r, const char *what, optional_time *time) {
    pc_bytes bytes;
    if (!pc_stream_take(r->in, TIME_SIZE, what, &bytes, r->err))
        return false;
    pc_value microseconds = (pc_value)(int64_t)pc_load_le64(bytes.data) * 1000000 +
                            (int64_t)pc_load_le64(bytes.data + sizeof(int64_t));
    time->is_set =
        microseconds > 0 && pc_value_from_integer(microseconds, MICROSECOND, &time->value);
    return true;
}

static bool read_symbol(reader *r) {
    uint64_t id;
    pc_bytes name;
    return take_number(r, r->address, "a name", &id) && take_string(r, "a name", &name) &&
           (pc_vmprof_names_add(&r->names, id, name) || pc_fail_nomem(r->err));
}

static bool skip_meta(reader *r) {
    pc_bytes text;
    return take_string(r, "a metadata key", &text) && take_string(r, "a metadata value", &text);
}

/* Samples */

static bool widen(reader *r, pc_bytes *words) {
    r->widened.len = 0;
    for (size_t at = 0; at < words->len; at += sizeof(uint32_t)) {
        uint64_t word = htole64(pc_load_le32(words->data + at));
        pc_buffer_add(&r->widened, &word, sizeof word);
    }
    *words = pc_buffer_bytes(&r->widened);
    return !r->widened.failure || pc_fail_nomem(r->err);
}

/* Timer signals get lost, so a sample with a time stands for all that passed since the last one. */
static void weigh(optional_time *clock, int64_t time, pc_vmprof_sample *sample) {
    if (clock->is_set && time <= clock->value)
        return;
    if (clock->is_set)
        sample->weight = PC_MAX(sample->weight, PC_MIN(time - clock->value, (pc_value)GAP_MAX));
    *clock = (optional_time){time, true};
}

/* `fields` follow the stack: the thread, the memory and the time, as far as the dump has them. */
static bool read_thread_and_time(reader *r, pc_bytes fields, pc_vmprof_sample *sample) {
    bool is_timed = r->version >= SAMPLE_TIMES && r->period;
    bool has_own_clock = is_timed && r->mode & MODE_REAL_TIME;
    uint32_t thread = 0;
    if (r->version >= THREAD_IDS &&
        (has_own_clock || r->options->split_threads || r->keeps_times)) {
        uint64_t id = load(fields.data, r->address);
        if ((thread = PC_INTERN(r->threads, &id)) == PC_NONE)
            return pc_fail_nomem(r->err);
        sample->thread = r->options->split_threads ? thread + 1 : 0;
    }
    r->thread = thread;
    if (!is_timed)
        return true;
    size_t clock = has_own_clock ? thread : 0;
    if (!PC_EXTEND(r->clocks, clock + 1))
        return pc_fail_nomem(r->err);
    weigh(&r->clocks.items[clock],
          (int64_t)pc_load_le64(fields.data + fields.len - sizeof(int64_t)), sample);
    return true;
}

static pc_value resident_bytes(const reader *r, pc_bytes fields) {
    uint64_t stored = load(fields.data + r->address, r->address);
    int64_t kib = r->address == sizeof(int32_t) ? (int32_t)stored : (int64_t)stored;
    return kib > 0 && kib < KIB_MAX ? (pc_value)kib * 1024 * PC_ONE : 0; /* -1 if unknown */
}

static bool plot(reader *r, pc_bytes fields, pc_value weight, uint32_t node) {
    int64_t index = (int64_t)r->samples++;
    if (r->mode & MODE_MEMORY) {
        int64_t at;
        if (__builtin_mul_overflow(index, r->period, &at))
            at = INT64_MAX;
        if (!pc_series_append(&r->resident, at, resident_bytes(r, fields), node,
                              r->options->whole_series ? 0 : PC_SERIES_POINTS))
            return pc_fail_nomem(r->err);
    }
    return !r->options->timeline || !r->period ||
           pc_series_append(&r->timeline, index, weight * PC_NANOSECOND, node, 0) ||
           pc_fail_nomem(r->err);
}

/* A sample follows the one before: in real time that of its thread, and else that of any. Only in
 * real time is the time in a sample that of the wall clock. */
static bool note_time(reader *r, pc_value weight, uint32_t node) {
    if (!r->keeps_times || !r->period || !r->has_header)
        return true;
    if (!PC_EXTEND(r->times, (size_t)r->thread + 1))
        return pc_fail_nomem(r->err);
    pc_sample_times *times = &r->times.items[r->thread];
    pc_value from = r->mode & MODE_REAL_TIME ? times->end : r->sampled;
    if (r->mode & MODE_REAL_TIME && r->version >= SAMPLE_TIMES) {
        optional_time now = r->clocks.items[r->thread];
        r->first_clock = r->first_clock.is_set ? r->first_clock : now;
        from =
            PC_MAX(from, (now.value - r->first_clock.value + r->period - weight) * PC_NANOSECOND);
    }
    r->sampled = PC_MAX(r->sampled, from + weight * PC_NANOSECOND);
    return pc_sample_times_add(times, node, from, weight * PC_NANOSECOND) || pc_fail_nomem(r->err);
}

static bool count_sample(reader *r, const pc_vmprof_sample *sample, uint32_t *node) {
    if (!r->has_header)
        return pc_vmprof_v0_stacks_add(&r->machine, sample, r->is_pypy, node, r->err);
    return pc_vmprof_sample_tree_add(r->tree, sample, node, r->err) ||
           pc_fail_in(r->err, "byte %" PRIu64, r->record_at);
}

static bool read_sample(reader *r) {
    uint64_t count;
    uint64_t depth;
    if (!take_number(r, r->word, "a sample", &count) ||
        !take_number(r, r->word, "a sample", &depth))
        return false;
    if (count != 1)
        return malformed(r, "a sample has the count %" PRIu64 ", not 1", count);
    if (depth > DEPTH_MAX || (r->layout != PC_VMPROF_PLAIN && depth % 2))
        return malformed(r, "a sample has the impossible depth %" PRIu64, depth);
    size_t stack_size = depth * r->address;
    size_t size = stack_size + (r->version >= THREAD_IDS ? r->address : 0) +
                  (r->mode & MODE_MEMORY ? r->address : 0) +
                  (r->version >= SAMPLE_TIMES ? sizeof(int64_t) : 0);
    pc_bytes body;
    if (!pc_stream_take(r->in, size, "a sample", &body, r->err))
        return false;
    pc_bytes fields = pc_bytes_slice(body, stack_size, size);
    pc_vmprof_sample sample = {.words = pc_bytes_slice(body, 0, stack_size),
                               .layout = r->layout,
                               .weight = PC_MAX(r->period, 1)};
    uint32_t node;
    return (r->address == PC_VMPROF_WORD || widen(r, &sample.words)) &&
           read_thread_and_time(r, fields, &sample) && count_sample(r, &sample, &node) &&
           (node == PC_NONE ||
            (plot(r, fields, sample.weight, node) && note_time(r, sample.weight, node)));
}

/* A dump */

static bool read_record(reader *r, uint8_t marker) {
    switch (marker) {
    case SAMPLE:
        return read_sample(r);
    case SYMBOL:
    case NATIVE_SYMBOL:
        return read_symbol(r);
    case TRAILER:
        return r->version < END_TIME || read_time(r, "its trailer", &r->end);
    case INTERPRETER:
        return read_interpreter(r);
    case HEADER:
        return read_header(r);
    case START_TIME:
        return read_time(r, "its start time", &r->start);
    case META:
        return skip_meta(r);
    default:
        return malformed(r, "no vmprof record starts with 0x%02x", marker);
    }
}

/* True if the dump is whole. */
static bool read_records(reader *r) {
    for (uint8_t marker = 0; marker != TRAILER;) {
        r->record_at = pc_stream_offset(r->in);
        if (!pc_stream_fill(r->in, 1))
            return pc_fail_at(r->err, PC_ERR_TRUNCATED, r->record_at,
                              "file ends with no trailer, as when the program is killed or still "
                              "runs, so functions may lack their names");
        marker = *r->in->at++;
        if (!read_record(r, marker))
            return false;
    }
    return true;
}

static bool add_facts(const reader *r, pc_builder *dump) {
    bool has_duration = r->start.is_set && r->end.is_set && r->end.value >= r->start.value;
    return (!r->period || pc_builder_fact(dump, PC_NOTE_PERIOD, PC_GREATEST,
                                          (pc_value)r->period * PC_NANOSECOND, r->err)) &&
           (!r->start.is_set ||
            pc_builder_fact(dump, PC_NOTE_START, PC_LEAST, r->start.value, r->err)) &&
           (!has_duration ||
            pc_builder_fact(dump, PC_NOTE_DURATION, PC_SUM, r->end.value - r->start.value, r->err));
}

/* The first thread to be sampled is taken for the main one. */
static bool begin_thread(const reader *r, size_t thread, pc_builder *dump) {
    const pc_sample_times *times = &r->times.items[thread];
    const uint32_t *nodes = pc_vmprof_sample_tree_nodes(r->tree);
    pc_unit unit = {.thread = (int64_t)thread + 1,
                    .flags = thread ? 0 : PC_UNIT_MAIN,
                    .stack = PC_NONE,
                    .peer = -1,
                    .tag = -1};
    if (!pc_builder_begin_unit(dump, &unit, r->err))
        return false;
    for (size_t at = 0; at < times->lengths.len; at++)
        if (!pc_builder_add_to_unit(dump, PC_TIME, nodes[times->keys.items[at].stack],
                                    times->lengths.items[at]))
            return pc_fail_nomem(r->err);
    return true;
}

/* Samples that have no time of the wall clock are spread evenly over the run. */
static bool add_times(const reader *r, pc_builder *dump) {
    pc_sample_placing placing = {PC_TIME, PC_SECOND, pc_vmprof_sample_tree_nodes(r->tree),
                                 r->start.is_set ? r->start.value : 0, 1};
    if (!r->first_clock.is_set && r->start.is_set && r->end.is_set &&
        r->end.value > r->start.value && r->sampled)
        placing.stretch = (double)(r->end.value - r->start.value) / (double)r->sampled;
    for (size_t thread = 0; thread < r->times.len; thread++)
        if ((r->times.len > 1 && !begin_thread(r, thread, dump)) ||
            !pc_sample_times_place(&r->times.items[thread], &placing, dump, r->err))
            return false;
    return pc_builder_begin_unit(dump, NULL, r->err);
}

/* Facts come first: a look-up after the tree's notes would hash them all. Of several dumps in one
 * file, the first that has a series gives it. */
static bool fill_dump(reader *r, pc_builder *dump) {
    if (!add_facts(r, dump) ||
        !pc_vmprof_v0_stacks_count(&r->machine, &r->names, r->tree, &r->timeline, r->err) ||
        !pc_vmprof_sample_tree_convert(r->tree, &r->names, r->period, dump, r->err) ||
        !add_times(r, dump))
        return false;
    pc_vmprof_sample_tree_place(r->tree, &r->resident);
    pc_vmprof_sample_tree_place(r->tree, &r->timeline);
    return pc_builder_take_series(dump, PC_SERIES_RESIDENT, &r->resident, r->err) &&
           pc_builder_take_series(dump, PC_SERIES_TIMELINE, &r->timeline, r->err);
}

/* Decides what a failure means. What came before it is kept if the file was cut, or has samples. */
static bool keep_partial(reader *r, bool has_samples, pc_builder *dump) {
    pc_code code = r->err->code;
    if (code == PC_ERR_NOMEM || (!has_samples && (code != PC_ERR_TRUNCATED || !r->address))) {
        if (code == PC_ERR_MALFORMED && r->address && !r->has_header && !r->names.ids.len)
            pc_error_add_context(r->err, "a damaged vmprof dump, or a gperftools profile (which "
                                         "`pprof -proto` converts)");
        return false;
    }
    dump->partial = true;
    dump->remark = *r->err;
    return true;
}

/* Whether another dump follows, as when `cat` joined them. */
static bool find_next(const reader *r, pc_builder *dump) {
    pc_stream *in = r->in;
    pc_stream_fill(in, PREAMBLE_WORDS * sizeof(uint64_t));
    if (r->version < END_TIME && !sniff(pc_stream_window(in)))
        while (pc_stream_fill(in, 1) && *in->at) /* the text of the process's memory map */
            in->at++;
    pc_stream_fill(in, PREAMBLE_WORDS * sizeof(uint64_t));
    if (sniff(pc_stream_window(in)))
        return true;
    uint64_t end = pc_stream_offset(in);
    if (pc_trailing_data_skip_padding(in))
        pc_trailing_data_leave_out(dump, end);
    return false;
}

static bool read_vmprof(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                        pc_error *err) {
    bool ok = true;
    bool has_samples = false;
    for (bool more = true; more;) {
        reader r = {.in = in,
                    .options = options,
                    .err = err,
                    .tree = pc_vmprof_sample_tree_create(),
                    .keeps_times = !dump->skips_breakdown};
        bool whole = r.tree ? read_preamble(&r) && read_records(&r) : pc_fail_nomem(err);
        has_samples |= r.samples > 0;
        ok = (whole || keep_partial(&r, has_samples, dump)) && fill_dump(&r, dump);
        more = ok && whole && find_next(&r, dump);
        free_reader(&r);
    }
    if (!ok || has_samples)
        return ok;
    if (dump->remark.text[0])
        pc_error_add_context(&dump->remark, "no samples");
    else
        pc_error_set(&dump->remark, PC_OK,
                     "no samples: the program may have run for less than one sampling period");
    return true;
}

const pc_format pc_format_vmprof = {.name = "vmprof", .sniff = sniff, .read = read_vmprof};
