/* Reads the Trace Event Format of Chrome, as PyTorch and VizTracer write it: an object with
 * `traceEvents`, or only that list. */
#include "base/text.h"
#include "proto/chrome/convert.h"
#include "proto/chrome/rank.h"
#include "proto/common/trailing_data.h"
#include "proto/format.h"

typedef struct {
    pc_json json;
    pc_trace trace;
    pc_trace_rank rank;
    bool has_events;
    bool is_left_open;   /* it is a list with no closing bracket */
    bool has_overflowed; /* VizTracer's buffer, which then drops its oldest events */
} reader;

/* A bare list need not be closed, and may end in a comma, so that a tracer can append to it. */
static void read_list(reader *r) {
    pc_json *json = &r->json;
    r->has_events = pc_json_enter_array(json, NULL);
    for (int next; (next = pc_json_peek(json)) != PC_JSON_END;) {
        if (next == ',' || next == ']')
            json->in->at++;
        else
            pc_trace_read_event(&r->trace, json);
        if (next == ']')
            return;
    }
    r->is_left_open = !json->failed;
}

static void read_base(reader *r) {
    int64_t base;
    if (pc_chrome_take_count(&r->json, &base) && base <= PC_TRACE_TIME_MAX)
        r->trace.base = base;
}

static void read_viztracer_metadata(reader *r) {
    pc_json *json = &r->json;
    pc_json_enter_object(json, "viztracer_metadata");
    for (pc_bytes key; pc_json_next_key(json, &key);) {
        if (pc_bytes_is(key, "baseTimeNanoseconds")) {
            read_base(r);
            continue;
        }
        r->has_overflowed |= pc_bytes_is(key, "overflow") && pc_json_peek(json) == 't';
        pc_json_skip(json);
    }
}

static void read_object(reader *r) {
    pc_json *json = &r->json;
    pc_json_enter_object(json, "a Chrome trace");
    for (pc_bytes key; pc_json_next_key(json, &key);) {
        if (pc_bytes_is(key, "traceEvents")) {
            r->has_events = pc_json_enter_array(json, "traceEvents");
            while (pc_json_next_item(json))
                pc_trace_read_event(&r->trace, json);
        } else if (pc_bytes_is(key, "baseTimeNanoseconds")) {
            read_base(r);
        } else if (pc_bytes_is(key, "viztracer_metadata")) {
            read_viztracer_metadata(r);
        } else {
            pc_trace_rank_read_member(&r->rank, json, key);
        }
    }
    if (!r->has_events)
        pc_json_set_error(json, PC_ERR_MALFORMED, "not a Chrome trace: it has no traceEvents");
}

static bool add_trace(pc_trace *trace, pc_error *err) {
    uint32_t *launchers = PC_NEW_ARRAY(uint32_t, trace->launches.len);
    pc_trace_set_clock(trace);
    bool ok = (launchers && pc_trace_sort(trace)) || pc_fail_nomem(err);
    ok = ok && pc_builder_add(trace->dump, PC_TIME, PC_ROOT, 0, err) &&
         pc_chrome_add_processes(trace, err) && pc_chrome_add_threads(trace, launchers, err) &&
         pc_chrome_add_devices(trace, launchers, err);
    free(launchers);
    return ok;
}

static void add_remark(const reader *r, pc_error *remark) {
    const pc_trace *trace = &r->trace;
    if (!trace->count)
        pc_error_set(remark, PC_OK, "the trace has no complete, begin or end events");
    else if (r->has_overflowed)
        pc_error_set(remark, PC_OK,
                     "VizTracer's buffer overflowed, so the first calls are missing; record with "
                     "a larger --tracer_entries");
    else if (trace->unpaired)
        pc_error_set(remark, PC_OK, "left out %zu event%s with no beginning or no duration",
                     trace->unpaired, pc_plural(trace->unpaired));
    else if (trace->unfinished)
        pc_error_set(remark, PC_OK, "%zu unfinished call%s counted up to the end of the trace",
                     trace->unfinished, pc_plural(trace->unfinished));
}

static bool read_trace(reader *r, pc_error *err) {
    pc_json *json = &r->json;
    pc_builder *dump = r->trace.dump;
    pc_json_next_document(json);
    if (pc_json_peek(json) == '[')
        read_list(r);
    else
        read_object(r);
    if (json->failed && (err->code != PC_ERR_TRUNCATED || !r->trace.count))
        return false;
    if (json->failed) {
        dump->partial = true;
        dump->remark = *err;
    } else if (pc_trailing_data_skip_padding(json->in)) {
        pc_trailing_data_leave_out(dump, pc_stream_offset(json->in));
    }
    pc_trace_rank_state(&r->rank, &dump->origin);
    if (!add_trace(&r->trace, err))
        return false;
    if (r->is_left_open && r->trace.unfinished) {
        dump->partial = true;
        pc_error_set_at(&dump->remark, PC_ERR_TRUNCATED, pc_stream_offset(json->in),
                        "the list of events ends with calls still open");
    }
    if (!dump->partial)
        add_remark(r, &dump->remark);
    return true;
}

static bool read_chrome(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                        pc_error *err) {
    (void)options;
    dump->splits_threads_later = true;
    reader r = {.trace = {.dump = dump}};
    pc_json_open(&r.json, in, err);
    bool ok = read_trace(&r, err);
    pc_json_close(&r.json);
    pc_trace_free(&r.trace);
    return ok;
}

/* PyTorch's list of process groups can fill the head, so its keys count too. */
const pc_format pc_format_chrome = {.name = "chrome",
                                    .json_keys = "traceEvents distributedInfo deviceProperties",
                                    .json_item_keys = "ph",
                                    .read = read_chrome,
                                    .peek_rank = pc_chrome_peek_rank};
