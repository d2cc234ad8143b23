#include "proto/chrome/rank.h"

#include "base/text.h"

#define INFO_KEY "distributedInfo"

/* It holds the lists of all process groups, and the profiler's log may follow it. */
enum { TAIL_SIZE = 1 << 20 };

bool pc_chrome_take_count(pc_json *json, int64_t *count) {
    int next = pc_json_peek(json);
    if (pc_is_digit(next))
        return pc_json_integer(json, "a whole number", count);
    if (next != '"') {
        pc_json_skip(json);
        return false;
    }
    pc_bytes digits;
    return pc_json_string(json, NULL, &digits) && pc_origin_parse_number(digits, INT64_MAX, count);
}

static void read_info(pc_trace_rank *found, pc_json *json) {
    pc_json_enter_object(json, INFO_KEY);
    for (pc_bytes key; pc_json_next_key(json, &key);) {
        if (pc_bytes_is(key, "rank"))
            found->has_rank = pc_chrome_take_count(json, &found->rank);
        else if (pc_bytes_is(key, "world_size"))
            pc_chrome_take_count(json, &found->size);
        else
            pc_json_skip(json);
    }
}

void pc_trace_rank_read_member(pc_trace_rank *found, pc_json *json, pc_bytes key) {
    pc_bytes host;
    if (pc_bytes_is(key, INFO_KEY) && pc_json_peek(json) == '{')
        read_info(found, json);
    else if (!pc_bytes_is(key, "host_name") || pc_json_peek(json) != '"')
        pc_json_skip(json);
    else if (pc_json_string(json, NULL, &host))
        pc_label_set(found->host, sizeof found->host, host);
}

void pc_trace_rank_state(const pc_trace_rank *found, pc_origin *origin) {
    if (found->has_rank)
        pc_origin_state_rank(origin, found->rank, found->size, pc_bytes_of(found->host));
}

/* The comma before the last key INFO_KEY, or NULL. */
static const uint8_t *find_last_info(pc_bytes tail) {
    const uint8_t *last = NULL;
    pc_bytes rest = tail;
    for (const uint8_t *key; (key = pc_bytes_find(rest, "\"" INFO_KEY "\""));) {
        last = key;
        rest = pc_bytes_slice(rest, (size_t)(key - rest.data) + 1, rest.len);
    }
    return last ? memrchr(tail.data, ',', (size_t)(last - tail.data)) : NULL;
}

/* The key is the trace's own, and not an event's, if the file ends with the object that has it. */
static void search_tail(pc_trace_rank *found, pc_stream *in, pc_error *problem) {
    pc_stream_skip_to_tail(in, TAIL_SIZE);
    const uint8_t *comma = find_last_info(pc_stream_window(in));
    if (!comma)
        return;
    pc_stream rest = pc_stream_of_plain((pc_bytes){comma, (size_t)(in->end - comma)});
    pc_trace_rank late = *found;
    pc_json json;
    pc_json_open(&json, &rest, problem);
    for (pc_bytes key; pc_json_next_key(&json, &key);)
        pc_trace_rank_read_member(&late, &json, key);
    if (!pc_json_next_document(&json))
        *found = late;
    pc_json_close(&json);
}

bool pc_chrome_peek_rank(pc_stream *in, pc_origin *origin, pc_error *err) {
    pc_trace_rank found = {0};
    pc_error problem = {0}; /* the reader will report any damage */
    pc_json json;
    pc_json_open(&json, in, &problem);
    pc_json_next_document(&json);
    pc_json_enter_object(&json, NULL);
    for (pc_bytes key; pc_json_next_key(&json, &key) && !pc_bytes_is(key, "traceEvents");)
        pc_trace_rank_read_member(&found, &json, key);
    if (!json.failed && !found.has_rank)
        search_tail(&found, in, &problem);
    pc_json_close(&json);
    pc_trace_rank_state(&found, origin);
    return problem.code != PC_ERR_NOMEM || pc_fail_nomem(err);
}
