/* Keeps those events of a trace that have a length. */
#include "proto/chrome/trace.h"

void pc_trace_free(pc_trace *trace) {
    for (size_t i = 0; i < trace->tracks.len; i++) {
        free(trace->tracks.items[i].calls.items);
        free(trace->tracks.items[i].kernels.items);
    }
    free(trace->tracks.items);
    free(trace->functions.items);
    PC_KEYS_FREE(trace->launches);
    PC_KEYS_FREE(trace->main_processes);
    pc_strings_free(&trace->spellings);
    pc_strings_free(&trace->ids);
    PC_KEYS_FREE(trace->function_keys);
    PC_KEYS_FREE(trace->track_keys);
}

/* Adds up to `most` digits to `*number`, and returns how many there were. */
static inline size_t take_digits(pc_bytes *text, size_t most, uint64_t *number) {
    size_t len = 0;
    for (most = PC_MIN(most, text->len); len < most && pc_is_digit(text->data[len]); len++)
        *number = *number * 10 + (uint64_t)(text->data[len] - '0');
    *text = pc_bytes_slice(*text, len, text->len);
    return len;
}

/* The usual form, in 64 bits: up to 16 digits, and any decimals. Parts of a nanosecond are dropped,
 * as VizTracer drops them, but 0.2999999999 is only how a double spells 0.3. */
static bool parse_plain_time(pc_bytes text, pc_value *nanoseconds) {
    static const uint64_t scales[] = {1000, 100, 10, 1};
    uint64_t number = 0;
    size_t decimals = 0;
    if (!take_digits(&text, 16, &number))
        return false;
    if (text.len && text.data[0] == '.') {
        text = pc_bytes_slice(text, 1, text.len);
        decimals = take_digits(&text, 3, &number);
        number += pc_bytes_starts(text, "999");
        take_digits(&text, text.len, &(uint64_t){0});
    }
    *nanoseconds = (pc_value)(uint64_t)(number * scales[decimals]);
    return !text.len;
}

/* Microseconds since 1970 with three decimals are more than a double holds. */
static bool parse_time(pc_json *json, const char *key, pc_bytes value, int64_t *nanoseconds) {
    if (!value.len)
        return pc_json_fail(json, PC_ERR_MALFORMED, "an event has no `%s`", key);
    pc_bytes text = pc_chrome_unquote(value);
    pc_value time = 0;
    bool ok = parse_plain_time(text, &time) || pc_value_parse(text, 1000, &time);
    if (!ok && !pc_is_decimal(text))
        return pc_json_fail(json, PC_ERR_MALFORMED, "an event's `%s` is not a number", key);
    if (!ok || pc_value_abs(time) > PC_TRACE_TIME_MAX)
        return pc_json_fail(json, PC_ERR_LIMIT, "an event's `%s` is too large to be microseconds",
                            key);
    *nanoseconds = (int64_t)time;
    return true;
}

/* False if memory ran out. */
static bool parse_id(pc_trace *trace, pc_bytes value, int64_t *id) {
    uint64_t number = 0;
    pc_bytes rest = value.len ? pc_chrome_unquote(value) : pc_bytes_of("0");
    pc_bytes text = rest;
    if (take_digits(&rest, 18, &number) && !rest.len) {
        *id = (int64_t)number;
        return true;
    }
    uint32_t word = pc_strings_intern(&trace->ids, text);
    *id = -1 - (int64_t)word;
    return word != PC_NONE;
}

static bool decode(pc_json *json, pc_bytes value, pc_bytes *text) {
    uint64_t offset = json->offset;
    *text = value.len ? value : pc_bytes_of("");
    if (!value.len || value.data[0] != '"')
        return true;
    /* PyTorch does not escape every name, so one that is not JSON is taken as it stands. */
    pc_error kept = *json->err;
    if (pc_json_decode(json, value, text) || json->err->code == PC_ERR_NOMEM)
        return !json->failed;
    *json->err = kept;
    json->failed = false;
    json->offset = offset;
    *text = pc_chrome_unquote(value);
    return true;
}

static bool name_track(pc_trace *trace, pc_json *json, pc_trace_track *track, pc_bytes value) {
    pc_bytes label;
    if (!decode(json, value, &label))
        return false;
    track->name = pc_dictionary_string(trace->dump->dictionary, pc_chrome_thread_name(label));
    return pc_json_allocated(json, track->name != PC_NONE);
}

static pc_trace_track *find_track(pc_trace *trace, pc_json *json, const pc_event_text *text) {
    pc_trace_track_key key = {0};
    bool ok =
        parse_id(trace, text->process, &key.process) && parse_id(trace, text->thread, &key.thread);
    uint32_t id = ok ? PC_INTERN(trace->track_keys, &key) : PC_NONE;
    if (id < trace->tracks.len)
        return &trace->tracks.items[id];
    pc_trace_track track = {key.process, key.thread};
    bool is_word = key.thread < 0 && text->thread.len && text->thread.data[0] == '"';
    if (!pc_json_allocated(json, id != PC_NONE) ||
        (is_word && !name_track(trace, json, &track, text->thread)) ||
        !pc_json_allocated(json, PC_PUSH(trace->tracks, track)))
        return NULL;
    return &trace->tracks.items[id];
}

/* Each name is decoded only once. */
static bool find_function(pc_trace *trace, pc_json *json, pc_bytes spelling,
                          pc_event_category category, uint32_t *id) {
    pc_trace_function_key key = {.category = category};
    key.spelling = pc_strings_intern(&trace->spellings, spelling.len ? spelling : pc_bytes_of(""));
    *id = key.spelling == PC_NONE ? PC_NONE : PC_INTERN(trace->function_keys, &key);
    if (*id < trace->functions.len)
        return true;
    pc_bytes name;
    if (!pc_json_allocated(json, *id != PC_NONE) || !decode(json, spelling, &name))
        return false;
    pc_trace_function function = pc_chrome_function(trace->dump, category, name);
    return pc_json_allocated(json,
                             function.frame != PC_NONE && PC_PUSH(trace->functions, function));
}

static bool keep(pc_trace *trace, pc_json *json, const pc_event_text *text,
                 pc_event_category category, pc_trace_event event) {
    if (trace->count == PC_NONE)
        return pc_json_fail(json, PC_ERR_LIMIT, "the trace has too many events");
    pc_trace_track *track = find_track(trace, json, text);
    if (!track || !find_function(trace, json, text->name, category, &event.function))
        return false;
    if (text->correlation.len) {
        uint64_t hash = pc_hash_bytes(text->correlation, 0);
        event.launch = PC_INTERN(trace->launches, &hash);
        if (event.launch == PC_NONE)
            return pc_json_allocated(json, false);
    }
    bool is_kernel = category >= PC_CATEGORY_KERNEL && event.phase == 'X';
    pc_trace_events *list = is_kernel ? &track->kernels : &track->calls;
    track->has_begin_end |= event.phase != 'X';
    trace->first = trace->count ? PC_MIN(trace->first, event.start) : event.start;
    trace->last = trace->count ? PC_MAX(trace->last, event.end) : event.end;
    event.order = (uint32_t)trace->count++;
    return pc_json_allocated(json, PC_PUSH(*list, event));
}

static bool read_metadata(pc_trace *trace, pc_json *json, const pc_event_text *text) {
    if (pc_bytes_is(text->name, "\"thread_name\"")) {
        pc_trace_track *track = find_track(trace, json, text);
        return track && name_track(trace, json, track, text->label);
    }
    if (!pc_bytes_is(text->name, "\"process_name\"") ||
        !pc_bytes_is(text->label, "\"MainProcess\""))
        return true;
    int64_t process = 0;
    return pc_json_allocated(json, parse_id(trace, text->process, &process) &&
                                       PC_INTERN(trace->main_processes, &process) != PC_NONE);
}

bool pc_trace_read_event(pc_trace *trace, pc_json *json) {
    pc_event_text text;
    if (!pc_chrome_scan_event(json, &text))
        return false;
    pc_trace_event event = {.launch = PC_NONE};
    if (text.phase.len == strlen("\"X\"") && text.phase.data[0] == '"')
        event.phase = (char)text.phase.data[1];
    if (event.phase == 'M')
        return read_metadata(trace, json, &text);
    if (event.phase != 'X' && event.phase != 'B' && event.phase != 'E')
        return true;
    pc_event_category category = pc_chrome_category(&text);
    if (category == PC_CATEGORY_NO_WORK)
        return true;
    int64_t duration = event.phase == 'X' ? -1 : 0;
    if (!parse_time(json, "ts", text.start, &event.start))
        return false;
    if (event.phase == 'X' && text.duration.len &&
        !parse_time(json, "dur", text.duration, &duration))
        return false;
    if (duration < 0) {
        trace->unpaired++;
        return true;
    }
    event.end = event.start + duration;
    if (event.end > PC_TRACE_TIME_MAX)
        return pc_json_fail(json, PC_ERR_LIMIT, "an event's `dur` is too large to be microseconds");
    return keep(trace, json, &text, category, event);
}

void pc_trace_set_clock(pc_trace *trace) {
    const int64_t year_2001 = 1000000000000000000;
    trace->has_unix_time =
        trace->base + trace->first >= year_2001 && trace->base + trace->last <= PC_TRACE_TIME_MAX;
    trace->offset = trace->has_unix_time ? trace->base : -trace->first;
}
