/* Reads `perf script` text in one pass. A sample is a line, or a line with the frames of its stack
 * beneath it and a blank line after them. */
#include "base/text.h"
#include "merge/annotations.h"
#include "proto/common/sample_table.h"
#include "proto/common/text_lines.h"
#include "proto/format.h"
#include "proto/perf/stacks.h"
#include "proto/perf/syntax.h"

#include <inttypes.h>

enum { EVENTS_MAX = 4096 };
/* In nanoseconds. Smaller times count from the start of their machine, which says nothing. */
#define UNIX_TIME_MIN ((int64_t)1000000000 * 1000000000)

typedef struct {
    int64_t process, thread;
} task;

typedef enum {
    NO_SAMPLE,
    MAYBE_HEADER, /* a line with no time and no event, which is a sample if frames follow */
    HEADER,
    STACK,
} progress;

typedef struct {
    pc_builder *dump;
    const pc_read_options *options;
    pc_text_lines lines;
    pc_perf_stacks stacks;
    pc_sample_table samples;

    pc_strings event_names;
    PC_VECTOR(pc_sample_event) events; /* by name */
    PC_VECTOR(uint64_t) counts;        /* by name: its samples */
    PC_KEYS(task) tasks;
    PC_VECTOR(pc_unit) threads; /* by task */
    pc_ids roots;               /* by task: the node beneath which its stacks go */

    /* The sample being read. */
    progress progress;
    pc_sample_key key;
    task task;
    pc_buffer command;
    uint64_t period, first_line;
    bool is_padded; /* as perf prints a sample that no stack will follow */

    uint64_t bad_lines, first_bad_line;
} reader;

static void free_reader(reader *r) {
    pc_perf_stacks_free(&r->stacks);
    pc_sample_table_free(&r->samples);
    pc_strings_free(&r->event_names);
    free(r->events.items);
    free(r->counts.items);
    PC_KEYS_FREE(r->tasks);
    free(r->threads.items);
    free(r->roots.items);
    pc_buffer_free(&r->command);
}

/* Events */

static bool is_timer(pc_bytes event) {
    pc_bytes name = pc_bytes_split(&event, ':');
    name = pc_bytes_split(&name, '/');
    return pc_bytes_is(name, "cpu-clock") || pc_bytes_is(name, "task-clock");
}

static bool declare_event(reader *r, const pc_perf_header *header, pc_error *err) {
    if (r->events.len == EVENTS_MAX)
        return pc_fail(err, PC_ERR_LIMIT, "it has over %d events", EVENTS_MAX);
    pc_sample_event event = {.metric = PC_NONE};
    if (header->event.len || header->has_period) {
        pc_bytes name = header->event.len ? header->event : pc_bytes_of("period");
        const char *unit = header->has_period && is_timer(name) ? "ns" : "count";
        int64_t scale;
        event.metric = pc_builder_metric(r->dump, name, pc_bytes_of(unit), &scale);
        event.scale = scale;
        if (event.metric == PC_NONE)
            return pc_fail_nomem(err);
    }
    return (PC_PUSH(r->events, event) && PC_PUSH(r->counts, 0)) || pc_fail_nomem(err);
}

static bool find_event(reader *r, const pc_perf_header *header, pc_error *err) {
    r->key.event = pc_strings_intern(&r->event_names, header->event);
    if (r->key.event == PC_NONE)
        return pc_fail_nomem(err);
    return r->key.event < r->events.len || declare_event(r, header, err);
}

/* A timer comes before cycles, and cycles before the event with the most samples. */
static bool is_preferred(const reader *r, size_t a, size_t b) {
    pc_bytes names[] = {r->event_names.items[a], r->event_names.items[b]};
    int ranks[PC_COUNT(names)];
    for (size_t i = 0; i < PC_COUNT(names); i++)
        ranks[i] = is_timer(names[i]) ? 2 : pc_bytes_find(names[i], "cycles") != NULL;
    if (ranks[0] != ranks[1])
        return ranks[0] > ranks[1];
    /* Two timers take turns at having a sample more, and all ranks should choose alike. */
    if (ranks[0])
        return pc_bytes_compare(names[0], names[1]) < 0;
    return r->counts.items[a] > r->counts.items[b];
}

static bool choose_main_event(reader *r, pc_error *err) {
    size_t best = 0;
    for (size_t id = 1; id < r->events.len; id++)
        if (is_preferred(r, id, best))
            best = id;
    pc_sample_event *event = &r->events.items[best];
    event->is_counted = true;
    return event->metric == PC_NONE ||
           pc_builder_note(r->dump, PC_ROOT, PC_NOTE_DEFAULT_METRIC,
                           pc_metric_name(r->dump->dictionary, event->metric), 0, PC_SUM, PC_ONE,
                           err);
}

/* Samples */

static void count_bad_line(reader *r, uint64_t number) {
    if (!r->bad_lines++)
        r->first_bad_line = number;
}

/* The rank's own process was the first to start, so it has the lowest id, whichever thread was
 * sampled first. Without `-F +pid`, all threads are taken to be of that process. */
static void find_main_threads(reader *r) {
    int64_t rank_process = 0;
    for (size_t i = 0; i < r->tasks.len; i++) {
        task own = r->tasks.items[i];
        int64_t id = own.process ? own.process : own.thread;
        if (id > 0 && (!rank_process || id < rank_process))
            rank_process = id;
    }
    for (pc_unit *thread = r->threads.items; thread < r->threads.items + r->threads.len; thread++) {
        thread->process = thread->process ? thread->process : rank_process;
        thread->flags = (thread->thread == thread->process ? PC_UNIT_MAIN : 0U) |
                        (thread->process != rank_process ? PC_UNIT_WORKER : 0U);
    }
}

static bool add_thread(reader *r) {
    pc_unit thread = {.process = r->task.process,
                      .thread = r->task.thread,
                      .stack = PC_NONE,
                      .peer = -1,
                      .tag = -1};
    uint32_t root =
        r->options->split_threads ? pc_sample_thread_node(r->dump, r->key.thread) : PC_ROOT;
    return root != PC_NONE && PC_PUSH(r->roots, root) && PC_PUSH(r->threads, thread);
}

/* A thread starts with its parent's name, so its last one counts. */
static bool find_thread(reader *r) {
    r->key.thread = PC_INTERN(r->tasks, &r->task);
    if (r->key.thread == PC_NONE || (r->key.thread == r->threads.len && !add_thread(r)))
        return false;
    uint32_t *name = &r->threads.items[r->key.thread].name;
    pc_bytes command = pc_buffer_bytes(&r->command);
    if (!pc_bytes_equal(command, pc_dictionary_text(r->dump->dictionary, *name)))
        *name = pc_dictionary_string(r->dump->dictionary, command);
    return *name != PC_NONE && !r->command.failure;
}

static bool end_sample(reader *r, pc_error *err) {
    progress reached = r->progress;
    r->progress = NO_SAMPLE;
    if (reached == MAYBE_HEADER)
        count_bad_line(r, r->first_line);
    if (reached < HEADER)
        return true;
    if (!r->stacks.frames.len && !pc_perf_stacks_push(&r->stacks, 0, pc_bytes_of("")))
        return pc_fail_nomem(err);
    if (!find_thread(r))
        return pc_fail_nomem(err);
    r->key.stack = pc_perf_stacks_node(&r->stacks, r->roots.items[r->key.thread]);
    r->counts.items[r->key.event]++;
    return (r->key.stack != PC_NONE && pc_sample_table_add(&r->samples, r->key, r->period)) ||
           pc_fail_nomem(err);
}

static bool begin_sample(reader *r, const pc_perf_header *header, progress reached, pc_error *err) {
    if (!end_sample(r, err))
        return false;
    r->progress = reached;
    r->first_line = r->lines.number;
    r->key = (pc_sample_key){.is_timed = header->has_time, .time = header->time};
    r->task = (task){header->process, header->thread};
    r->command.len = 0;
    pc_buffer_add_bytes(&r->command, header->command);
    r->period = header->has_period ? header->period : 1;
    pc_perf_stacks_begin(&r->stacks);
    if (reached == MAYBE_HEADER)
        return true;
    if (header->has_address && !pc_perf_stacks_push(&r->stacks, 0, header->place))
        return pc_fail_nomem(err);
    return find_event(r, header, err);
}

/* Lines */

static bool read_frame(reader *r, uint64_t address, pc_bytes place, pc_error *err) {
    const pc_perf_header bare = {.event = pc_bytes_of("")};
    if (r->progress < HEADER && r->samples.has_times) { /* its first line is lost or damaged */
        count_bad_line(r, r->progress == MAYBE_HEADER ? r->first_line : r->lines.number);
        return true;
    }
    if (r->progress == NO_SAMPLE && !begin_sample(r, &bare, MAYBE_HEADER, err))
        return false;
    if (r->progress == MAYBE_HEADER && !find_event(r, &bare, err))
        return false;
    if (r->progress != STACK)
        pc_perf_stacks_begin(&r->stacks);
    r->progress = STACK;
    return pc_perf_stacks_push(&r->stacks, address, place) || pc_fail_nomem(err);
}

static bool read_other_line(reader *r, pc_bytes line, pc_error *err) {
    pc_perf_header header;
    bool is_header = pc_perf_parse_header(line, &header);
    bool is_indented = line.data[0] == ' ' || line.data[0] == '\t';
    if (!header.has_period && pc_bytes_find(line, "PERF_RECORD_"))
        return end_sample(r, err);
    if (is_header && (header.has_time || !r->samples.has_times)) {
        r->is_padded = is_indented;
        return begin_sample(r, &header, HEADER, err);
    }
    if (pc_bytes_starts(line, "#"))
        return true;
    if (!is_indented || r->progress == NO_SAMPLE)
        return begin_sample(r, &header, MAYBE_HEADER, err);
    uint64_t address;
    pc_bytes place;
    if (pc_perf_parse_frame(line, &address, &place)) /* an editor has expanded the tabs */
        return read_frame(r, address, place, err);
    /* Source lines have two blanks. Fields such as `insn` have one, and take the blank line. */
    return pc_bytes_starts(line, "  ") || end_sample(r, err);
}

static bool read_line(reader *r, pc_bytes line, pc_error *err) {
    uint64_t address;
    pc_bytes place;
    if (pc_bytes_starts(line, "\t") && pc_perf_parse_frame(line, &address, &place))
        return read_frame(r, address, place, err);
    if (pc_bytes_starts(line, "# ") || !pc_without_blanks(line).len)
        return end_sample(r, err);
    return read_other_line(r, line, err);
}

/* A sample without a stack ends with its library, so it is whole even without its line end. A CR
 * would show that the "line" is several. */
static bool is_whole_sample(pc_bytes line) {
    pc_perf_header header;
    return pc_bytes_starts(line, " ") && pc_perf_parse_header(line, &header) &&
           pc_bytes_ends(line, ")") && !pc_bytes_find(line, "\r") &&
           (pc_bytes_find(header.place, " (/") || pc_bytes_find(header.place, " (["));
}

/* Sets `*cut` to the line at which an unfinished sample begins, or to 0. */
static bool read_lines(reader *r, uint64_t *cut, pc_error *err) {
    pc_bytes line;
    while (pc_text_lines_take(&r->lines, &line)) {
        r->lines.is_open = r->lines.is_open && !is_whole_sample(line);
        if (!r->lines.is_open && !read_line(r, line, err))
            return false;
    }
    if (r->progress == HEADER && r->is_padded && !end_sample(r, err))
        return false;
    *cut = r->progress != NO_SAMPLE ? r->first_line : r->lines.is_open ? r->lines.number : 0;
    return true;
}

/* The file */

static bool add_remark(reader *r, uint64_t cut, pc_error *err) {
    pc_error *remark = &r->dump->remark;
    bool has_samples = r->samples.keys.len;
    if (r->bad_lines)
        pc_error_set(remark, PC_ERR_MALFORMED,
                     "skipped %" PRIu64 " line%s that `perf script` does not print (from line "
                     "%" PRIu64 ")%s",
                     r->bad_lines, pc_plural(r->bad_lines), r->first_bad_line,
                     cut ? ", and the last sample, which is cut" : "");
    else if (cut)
        pc_error_set(remark, PC_ERR_TRUNCATED, "line %" PRIu64 ": file ends in a sample", cut);
    else if (!has_samples)
        pc_error_set(remark, PC_OK, "it has no samples");
    r->dump->partial = r->bad_lines || cut;
    if (has_samples || !r->dump->partial)
        return true;
    *err = *remark;
    return false;
}

static bool read_file(reader *r, pc_error *err) {
    uint64_t cut;
    if (!read_lines(r, &cut, err) || !add_remark(r, cut, err))
        return false;
    if (!r->samples.keys.len)
        return true;
    find_main_threads(r);
    bool is_unix_time = r->samples.first >= UNIX_TIME_MIN;
    pc_sample_meanings meanings = {.threads = r->threads.items,
                                   .events = r->events.items,
                                   .origin = is_unix_time ? 0 : r->samples.first};
    pc_value start = (pc_value)r->samples.first * PC_NANOSECOND;
    if (is_unix_time && !pc_builder_fact(r->dump, PC_NOTE_START, PC_LEAST, start, err))
        return false;
    return choose_main_event(r, err) &&
           pc_sample_table_finish(&r->samples, &meanings, r->dump, err);
}

static bool read_text(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                      pc_error *err) {
    reader r = {.dump = dump, .options = options, .lines = {.in = in}, .stacks = {.dump = dump}};
    r.samples.skips_intervals = dump->skips_breakdown;
    bool ok = read_file(&r, err);
    free_reader(&r);
    return ok;
}

const pc_format pc_format_perf = {.name = "perf", .sniff = pc_perf_sniff, .read = read_text};
