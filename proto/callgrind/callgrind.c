/* Reads the files of Valgrind's callgrind and cachegrind. Lines such as "fn=solve" say where the
 * costs on the lines that follow belong. */
#include "merge/annotations.h"
#include "proto/callgrind/convert.h"
#include "proto/callgrind/names.h"
#include "proto/common/text_lines.h"
#include "proto/format.h"

#include <inttypes.h>

enum { EVENTS_MAX = PC_CALLGRIND_EVENTS_MAX, POSITIONS_MAX = 3 };

typedef struct {
    pc_builder *dump;
    pc_text_lines lines;
    pc_buffer copy; /* of one line */
    pc_callgrind_graph graph;
    pc_callgrind_names objects, files, functions;
    bool is_from_callgrind, skips_lines;

    size_t position_count, line_position; /* the latter is POSITIONS_MAX if there are no lines */
    uint64_t positions[POSITIONS_MAX];
    pc_callgrind_function named;  /* by the last ob=, fl= and fn= */
    uint32_t function;            /* PC_NONE before the first fn= */
    uint32_t file;                /* of the lines, which differs in code that was inlined */
    uint32_t line;                /* in the graph: the last one that had a cost, or PC_NONE */
    pc_callgrind_function callee; /* its object and file are PC_NONE unless they were given */
    uint32_t call;                /* whose cost the next line has, or PC_NONE */

    bool is_finished; /* no cost has followed the last "totals:" */
    bool differs_from_totals;
    uint64_t sums[EVENTS_MAX]; /* since the last "totals:" */
} reader;

static bool fail(const char *cause, pc_error *err) {
    return pc_fail(err, PC_ERR_MALFORMED, "%s", cause);
}

/* Costs
 *
 * Most of a file is short lines of numbers. They are parsed where they lie, with no bounds checks,
 * since a newline follows each. The parsers give the start of the next field, or NULL. */

static const uint8_t *take_rare_number(const uint8_t *at, uint64_t *number) {
    pc_bytes text = {at, 0};
    while (at[text.len] > ' ')
        text.len++;
    bool ok =
        pc_take_prefix(&text, "0x") ? pc_take_hex(&text, number) : pc_take_decimal(&text, number);
    return ok ? text.data : NULL;
}

static inline const uint8_t *end_field(const uint8_t *at) {
    const uint8_t *start = at;
    while (*at == ' ' || *at == '\t' || *at == '\r')
        at++;
    return at > start || *at == '\n' ? at : NULL;
}

static inline const uint8_t *take_number(const uint8_t *at, uint64_t *number) {
    enum { DIGITS_THAT_FIT = 19 };
    const uint8_t *start = at;
    uint64_t value = 0;
    for (; pc_is_digit(*at); at++)
        value = value * 10 + (*at - '0');
    *number = value;
    bool is_plain = at > start && at - start <= DIGITS_THAT_FIT;
    if (is_plain && *at == ' ' && at[1] > ' ')
        return at + 1;
    if (is_plain && *at == '\n')
        return at;
    uint64_t rare = 0;
    at = take_rare_number(start, &rare);
    *number = rare;
    return at ? end_field(at) : NULL;
}

/* A position is a number, or "+2", "-2" or "*" from the last. */
static inline const uint8_t *take_position(const uint8_t *at, uint64_t *position) {
    uint8_t sign = *at;
    if (sign == '*')
        return end_field(at + 1);
    bool is_step = sign == '+' || sign == '-';
    uint64_t number;
    at = take_number(at + is_step, &number);
    *position = (is_step ? *position : 0) + (sign == '-' ? -number : number);
    return at;
}

/* Costs of 0 at the end are left out, and cachegrind may write "." for one. Gives the newline. */
static inline const uint8_t *take_costs(const uint8_t *at, size_t most, uint64_t *costs,
                                        size_t *count) {
    size_t taken = 0;
    for (; at && *at != '\n'; taken++) {
        if (taken == most)
            return NULL;
        uint64_t cost = 0;
        at = *at == '.' ? end_field(at + 1) : take_number(at, &cost);
        costs[taken] = cost;
    }
    *count = taken;
    return at;
}

/* A copy of `text` that the parsers can take, which is valid until the next. */
static const uint8_t *with_newline(reader *r, pc_bytes text) {
    r->copy.len = 0;
    pc_buffer_add_bytes(&r->copy, text);
    pc_buffer_add_byte(&r->copy, '\n');
    return r->copy.failure ? NULL : pc_buffer_bytes(&r->copy).data;
}

static inline bool add_costs(uint64_t *sums, const uint64_t *costs, size_t count, pc_error *err) {
    bool overflows = false;
    for (size_t event = 0; event < count; event++)
        overflows |= __builtin_add_overflow(sums[event], costs[event], &sums[event]);
    return !overflows || pc_fail_too_large(err);
}

/* The numbers of lines in other files would be taken for the function's own. */
static bool add_to_line(reader *r, const uint64_t *costs, size_t count, pc_error *err) {
    pc_callgrind_graph *graph = &r->graph;
    uint64_t number = r->line_position < POSITIONS_MAX ? r->positions[r->line_position] : 0;
    if (!number || number > INT32_MAX || r->file != graph->functions.items[r->function].file)
        return true;
    pc_callgrind_line key = {r->function, (uint32_t)number};
    if (r->line == PC_NONE || memcmp(&graph->lines.items[r->line], &key, sizeof key) != 0) {
        r->line = PC_INTERN(graph->lines, &key);
        if (r->line == PC_NONE ||
            !PC_EXTEND(graph->line_costs, graph->lines.len * graph->metrics.len))
            return pc_fail_nomem(err);
    }
    return add_costs(&graph->line_costs.items[r->line * graph->metrics.len], costs, count, err);
}

/* Moves `*line` past its newline. */
static inline bool read_costs(reader *r, const uint8_t **line, pc_error *err) {
    pc_callgrind_graph *graph = &r->graph;
    if (r->function == PC_NONE)
        return fail("a cost comes before the first fn=", err);
    const uint8_t *at = *line;
    for (size_t i = 0; i < r->position_count; i++)
        if (!(at = take_position(at, &r->positions[i])))
            return fail("a position is no number", err);
    uint64_t costs[EVENTS_MAX];
    size_t count;
    if (!(at = take_costs(at, graph->metrics.len, costs, &count)))
        return fail("the costs are not one whole number for each event", err);
    *line = at + 1;
    r->is_finished = false;
    uint32_t call = r->call;
    r->call = PC_NONE;
    for (size_t event = 0; call == PC_NONE && event < count; event++)
        r->sums[event] += costs[event];
    uint64_t *sums = call == PC_NONE ? &graph->self.items[r->function * graph->metrics.len]
                                     : &graph->inclusive.items[call * graph->metrics.len];
    return add_costs(sums, costs, count, err) &&
           (r->skips_lines || add_to_line(r, costs, count, err));
}

/* Functions and calls */

static bool find_function(reader *r, pc_callgrind_function key, uint32_t *id, pc_error *err) {
    pc_callgrind_graph *graph = &r->graph;
    if (!graph->metrics.len)
        return fail("a function comes before the line \"events:\"", err);
    *id = PC_INTERN(graph->functions, &key);
    if (*id < graph->frames.len)
        return true;
    uint32_t frame = pc_callgrind_frame(r->dump, key, r->is_from_callgrind);
    return (*id != PC_NONE && frame != PC_NONE && PC_PUSH(graph->frames, frame) &&
            PC_EXTEND(graph->self, graph->functions.len * graph->metrics.len)) ||
           pc_fail_nomem(err);
}

static bool read_call(reader *r, pc_bytes text, pc_error *err) {
    pc_callgrind_graph *graph = &r->graph;
    uint64_t count;
    pc_skip_blanks(&text);
    if (r->function == PC_NONE || r->callee.name == PC_NONE || !pc_take_decimal(&text, &count))
        return fail("calls= needs a count, and fn= and cfn= before it", err);
    pc_callgrind_function callee = r->callee;
    callee.object = callee.object != PC_NONE ? callee.object : r->named.object;
    callee.file = callee.file != PC_NONE ? callee.file : r->file;
    r->callee.object = r->callee.file = PC_NONE;
    pc_edge edge = {.caller = r->function};
    if (!find_function(r, callee, &edge.callee, err))
        return false;
    r->call = PC_INTERN(graph->calls, &edge);
    if (r->call == PC_NONE || !PC_EXTEND(graph->counts, graph->calls.len) ||
        !PC_EXTEND(graph->inclusive, graph->calls.len * graph->metrics.len))
        return pc_fail_nomem(err);
    return add_costs(&graph->counts.items[r->call], &count, 1, err);
}

static bool read_name(reader *r, pc_callgrind_names *names, pc_bytes text, uint32_t *string,
                      pc_error *err) {
    return pc_callgrind_names_find(names, r->dump->dictionary, text, string, err);
}

static bool read_function(reader *r, pc_bytes text, pc_error *err) {
    r->file = r->named.file;
    return read_name(r, &r->functions, text, &r->named.name, err) &&
           find_function(r, r->named, &r->function, err);
}

static bool read_file_name(reader *r, pc_bytes text, pc_error *err) {
    if (!read_name(r, &r->files, text, &r->named.file, err))
        return false;
    r->file = r->named.file;
    return true;
}

/* The header */

static bool read_events(reader *r, pc_bytes text, pc_error *err) {
    pc_ids *metrics = &r->graph.metrics;
    size_t known = metrics->len;
    size_t count = 0;
    bool differs = false;
    for (pc_skip_blanks(&text); text.len; pc_skip_blanks(&text), count++) {
        if (count == EVENTS_MAX)
            return pc_fail(err, PC_ERR_LIMIT, "it has over %d events", EVENTS_MAX);
        uint32_t metric = pc_builder_metric(r->dump, pc_bytes_split(&text, ' '),
                                            pc_bytes_of("count"), &(int64_t){0});
        if (metric == PC_NONE || (!known && !PC_PUSH(*metrics, metric)))
            return pc_fail_nomem(err);
        differs |= count >= metrics->len || metrics->items[count] != metric;
    }
    if (differs || count != metrics->len)
        return pc_fail(err, PC_ERR_UNSUPPORTED,
                       "its parts have different events; give them as separate files");
    return count || fail("it names no event", err);
}

static bool read_positions(reader *r, pc_bytes text, pc_error *err) {
    r->position_count = 0;
    r->line_position = POSITIONS_MAX;
    for (pc_skip_blanks(&text); text.len; pc_skip_blanks(&text), r->position_count++) {
        if (r->position_count == POSITIONS_MAX)
            return fail("it has too many kinds of position", err);
        if (pc_bytes_is(pc_bytes_split(&text, ' '), "line"))
            r->line_position = r->position_count;
    }
    return r->position_count || fail("it names no kind of position", err);
}

static bool read_totals(reader *r, pc_bytes text, pc_error *err) {
    uint64_t totals[EVENTS_MAX] = {0};
    size_t count;
    const uint8_t *at = with_newline(r, pc_without_blanks(text));
    if (!at)
        return pc_fail_nomem(err);
    if (!take_costs(at, r->graph.metrics.len, totals, &count))
        return fail("the totals are not one whole number for each event", err);
    r->differs_from_totals |= memcmp(totals, r->sums, sizeof totals) != 0;
    memset(r->sums, 0, sizeof r->sums);
    r->is_finished = true;
    return true;
}

/* As in "desc: Trigger: dump" or "jump=1 +2". */
static bool starts_with_key(pc_bytes line) {
    size_t len = 0;
    while (len < line.len && (line.data[len] | 0x20U) - 'a' <= 'z' - 'a')
        len++;
    return len && len < line.len && (line.data[len] == ':' || line.data[len] == '=');
}

static bool read_header(reader *r, pc_bytes text, pc_error *err) {
    if (pc_take_prefix(&text, "events:"))
        return read_events(r, text, err);
    if (pc_take_prefix(&text, "positions:"))
        return read_positions(r, text, err);
    if (pc_take_prefix(&text, "totals:"))
        return read_totals(r, text, err);
    if (pc_take_prefix(&text, "version:"))
        return !pc_bytes_starts(pc_without_blanks(text), "2") ||
               pc_fail(err, PC_ERR_UNSUPPORTED, "only version 1 of callgrind's format is read");
    r->is_from_callgrind |= pc_bytes_starts(text, "creator: callgrind-");
    return starts_with_key(text) || text.data[0] == '#' || !pc_without_blanks(text).len ||
           fail("not a line of a callgrind file", err);
}

/* The file */

static bool read_key(reader *r, pc_bytes text, pc_error *err) {
    if (r->call != PC_NONE && text.data[0] != '#')
        return fail("no cost follows calls=", err);
    if (pc_take_prefix(&text, "calls="))
        return read_call(r, text, err);
    if (pc_take_prefix(&text, "cfn="))
        return read_name(r, &r->functions, text, &r->callee.name, err);
    if (pc_take_prefix(&text, "cfi=") || pc_take_prefix(&text, "cfl="))
        return read_name(r, &r->files, text, &r->callee.file, err);
    if (pc_take_prefix(&text, "cob="))
        return read_name(r, &r->objects, text, &r->callee.object, err);
    if (pc_take_prefix(&text, "fn="))
        return read_function(r, text, err);
    if (pc_take_prefix(&text, "fi=") || pc_take_prefix(&text, "fe="))
        return read_name(r, &r->files, text, &r->file, err);
    if (pc_take_prefix(&text, "fl="))
        return read_file_name(r, text, err);
    if (pc_take_prefix(&text, "ob="))
        return read_name(r, &r->objects, text, &r->named.object, err);
    /* Jumps are not kept, but their targets may give names their numbers. */
    if (pc_take_prefix(&text, "jfi="))
        return read_name(r, &r->files, text, &(uint32_t){0}, err);
    if (pc_take_prefix(&text, "jfn="))
        return read_name(r, &r->functions, text, &(uint32_t){0}, err);
    return read_header(r, text, err);
}

static bool starts_cost(uint8_t first) {
    return pc_is_digit(first) || first == '+' || first == '-' || first == '*';
}

/* A last line with no end may have lost digits, unless it has the totals, which can be checked. */
static bool read_any_line(reader *r, pc_error *err) {
    pc_bytes line;
    if (!pc_text_lines_take(&r->lines, &line) || !line.len)
        return true;
    if (r->lines.is_open && !pc_bytes_starts(line, "totals: ") &&
        !pc_bytes_starts(line, "summary: ") && (r->is_from_callgrind || r->lines.in->failure.code))
        return true;
    if (!starts_cost(line.data[0]))
        return read_key(r, line, err);
    const uint8_t *copy = with_newline(r, line);
    return copy ? read_costs(r, &copy, err) : pc_fail_nomem(err);
}

/* The whole lines in the stream's window, or else the line that begins there. */
static bool read_window(reader *r, pc_error *err) {
    pc_stream *in = r->lines.in;
    const uint8_t *last = memrchr(in->at, '\n', pc_stream_available(in));
    if (!last)
        return read_any_line(r, err);
    bool ok = true;
    while (ok && in->at <= last) {
        bool is_cost = starts_cost(*in->at);
        r->lines.number += is_cost;
        ok = is_cost ? read_costs(r, &in->at, err) : read_any_line(r, err);
    }
    return ok;
}

static bool read_lines(reader *r, pc_error *err) {
    while (pc_stream_fill(r->lines.in, 1))
        if (!read_window(r, err))
            return err->code != PC_ERR_NOMEM && pc_fail_in(err, "line %" PRIu64, r->lines.number);
    return true;
}

static bool check_end(reader *r, pc_error *err) {
    pc_error *remark = &r->dump->remark;
    bool is_cut = r->call != PC_NONE || (r->is_from_callgrind && !r->is_finished) ||
                  (r->differs_from_totals && r->lines.is_open) || !r->graph.metrics.len;
    if (is_cut)
        pc_error_set(remark, PC_ERR_TRUNCATED, "line %" PRIu64 ": file ends before its totals",
                     r->lines.number);
    else if (r->differs_from_totals && r->is_from_callgrind)
        pc_error_set(remark, PC_ERR_MALFORMED, "its costs do not add up to its totals");
    else
        return true;
    r->dump->partial = true;
    if (!r->graph.functions.len)
        *err = *remark;
    return r->graph.functions.len;
}

static bool read_graph(reader *r, pc_error *err) {
    if (!read_lines(r, err) || !check_end(r, err))
        return false;
    pc_bytes first = pc_metric_name(r->dump->dictionary, r->graph.metrics.items[0]);
    return pc_builder_note(r->dump, PC_ROOT, PC_NOTE_DEFAULT_METRIC, first, 0, PC_SUM, PC_ONE,
                           err) &&
           pc_callgrind_graph_add(&r->graph, r->dump, err);
}

static bool read_file(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                      pc_error *err) {
    reader r = {.dump = dump,
                .lines = {.in = in},
                .skips_lines = options->skips_lines,
                .position_count = 1,
                .function = PC_NONE,
                .line = PC_NONE,
                .callee = {PC_NONE, PC_NONE, PC_NONE},
                .call = PC_NONE};
    bool ok = read_graph(&r, err);
    pc_buffer_free(&r.copy);
    pc_callgrind_graph_free(&r.graph);
    pc_callgrind_names_free(&r.objects);
    pc_callgrind_names_free(&r.files);
    pc_callgrind_names_free(&r.functions);
    return ok;
}

/* Only newer files name their format. The others have a header with events, and then a function. */
static bool sniff(pc_bytes head) {
    pc_stream in = pc_stream_of_plain(head);
    pc_text_lines lines = {.in = &in};
    bool has_events = false;
    for (pc_bytes line; pc_text_lines_take(&lines, &line);) {
        if (pc_bytes_is(line, "# callgrind format") || (has_events && pc_bytes_starts(line, "fn=")))
            return true;
        if (line.len && line.data[0] != '#' && !starts_with_key(line))
            return false;
        has_events |= pc_bytes_starts(line, "events:");
    }
    return false;
}

const pc_format pc_format_callgrind = {.name = "callgrind", .sniff = sniff, .read = read_file};
