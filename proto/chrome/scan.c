#include "proto/chrome/scan.h"

/* The functions here return the place after what they passed, or NULL if it is not there. They may
 * stop at `end`, the window's, because more is to come. */
typedef const uint8_t *place;

#define EACH_BYTE(byte) (0x0101010101010101U * (byte))

static inline place pass_blanks(place at, place end) {
    while (at < end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

/* The lowest bit that is set is in the first quote, backslash or NUL of the eight bytes. */
static inline uint64_t find_stops(uint64_t word) {
    uint64_t quotes = word ^ EACH_BYTE('"');
    uint64_t backslashes = word ^ EACH_BYTE('\\');
    return ((quotes - EACH_BYTE(1)) | (backslashes - EACH_BYTE(1)) | (word - EACH_BYTE(1))) &
           ~word & EACH_BYTE(0x80);
}

static inline place pass_string(place at, place end) {
    for (at++; at < end;) {
        if (end - at >= 8) {
            uint64_t stops = find_stops(pc_load_le64(at));
            at += stops ? __builtin_ctzll(stops) / 8 : 8;
            if (!stops)
                continue;
        }
        if (*at == '"')
            return at + 1;
        if (*at == 0)
            return NULL;
        at += *at == '\\' && end - at > 1 ? 2 : 1;
    }
    return end;
}

/* A number, or a word. Python writes NaN and Infinity too. */
static inline place pass_scalar(place at, place end) {
    place start = at;
    while (at < end &&
           ((uint8_t)(*at - '-') <= '9' - '-' || (uint8_t)((*at | 0x20) - 'a') < 26 || *at == '+'))
        at++;
    return at > start ? at : NULL;
}

static place pass_brackets(place at, place end) {
    for (size_t depth = 0; at && at < end;) {
        uint8_t byte = *at;
        if (byte == 0)
            return NULL;
        at = byte == '"' ? pass_string(at, end) : at + 1;
        if (byte == '[' || byte == '{')
            depth++;
        else if ((byte == ']' || byte == '}') && --depth == 0)
            break;
    }
    return at;
}

static inline place pass_value(place at, place end) {
    if (*at == '"')
        return pass_string(at, end);
    return *at == '[' || *at == '{' ? pass_brackets(at, end) : pass_scalar(at, end);
}

/* Passes a key, its colon and the blanks around that. */
static inline place pass_key(place at, place end, pc_bytes *key) {
    place after = *at == '"' ? pass_string(at, end) : NULL;
    if (!after || after == end)
        return after;
    *key = (pc_bytes){at + 1, (size_t)(after - at) - 2};
    at = pass_blanks(after, end);
    if (at == end)
        return end;
    return *at == ':' ? pass_blanks(at + 1, end) : NULL;
}

#define IS(key, word)                                                                              \
    ((key).len == sizeof(word) - 1 && memcmp((key).data, word, sizeof(word) - 1) == 0)

static inline void keep_member(pc_event_text *event, pc_bytes key, pc_bytes value) {
    if (IS(key, "ph"))
        event->phase = value;
    else if (IS(key, "cat"))
        event->category = value;
    else if (IS(key, "name"))
        event->name = value;
    else if (IS(key, "pid"))
        event->process = value;
    else if (IS(key, "tid"))
        event->thread = value;
    else if (IS(key, "ts"))
        event->start = value;
    else if (IS(key, "dur"))
        event->duration = value;
}

static inline void keep_argument(pc_event_text *event, pc_bytes key, pc_bytes value) {
    if (IS(key, "correlation"))
        event->correlation = value;
    else if (IS(key, "name"))
        event->label = value;
    else if (IS(key, "stream"))
        event->names_stream = true;
}

/* NOLINTNEXTLINE(misc-no-recursion): once, from an event into its arguments */
static place pass_object(place at, place end, bool is_event, pc_event_text *event) {
    at = pass_blanks(at + 1, end);
    if (at < end && *at == '}')
        return at + 1;
    while (at < end) {
        pc_bytes key = {0};
        place value = pass_key(at, end, &key);
        if (!value || value == end)
            return value;
        bool has_arguments = is_event && *value == '{' && IS(key, "args");
        at = has_arguments ? pass_object(value, end, false, event) : pass_value(value, end);
        if (!at)
            return NULL;
        if (is_event)
            keep_member(event, key, (pc_bytes){value, (size_t)(at - value)});
        else
            keep_argument(event, key, (pc_bytes){value, (size_t)(at - value)});
        at = pass_blanks(at, end);
        if (at == end)
            break;
        if (*at != ',')
            return *at == '}' ? at + 1 : NULL;
        at = pass_blanks(at + 1, end);
    }
    return end;
}

bool pc_chrome_scan_event(pc_json *json, pc_event_text *event) {
    if (pc_json_peek(json) != '{')
        return pc_json_enter_object(json, "an event");
    pc_stream *in = json->in;
    place after;
    size_t seen;
    do {
        *event = (pc_event_text){0};
        after = pass_object(in->at, in->end, true, event);
        if (after && after < in->end) {
            in->at = after;
            return true;
        }
        seen = pc_stream_available(in);
        if (after)
            pc_stream_fill(in, 2 * seen);
    } while (pc_stream_available(in) > seen);
    /* The input ends here, or is damaged. The parser tells which, and says where. */
    uint64_t offset = json->offset;
    *event = (pc_event_text){0};
    after = pass_object(in->at, in->end, true, event);
    if (!pc_json_skip(json))
        return false;
    json->offset = offset;
    return after == in->at || pc_json_fail(json, PC_ERR_MALFORMED, "an event cannot be read");
}
