#include "daemon/client/client.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "proto/io/json/parser.h"

#include <unistd.h>

void pc_url_add_run(pc_buffer *out, const char *name) {
    pc_buffer_add_text(out, "/api/v1/runs/");
    pc_text_add_percent_encoded(out, name ? name : PC_DEFAULT_RUN);
}

static bool fail_with_answer(const pc_connection *connection, const pc_call *call, pc_error *err) {
    pc_stream in = pc_stream_of_plain(pc_buffer_bytes(call->answer));
    pc_json json;
    pc_error not_json;
    pc_bytes text;
    pc_json_open(&json, &in, &not_json);
    if (pc_json_enter_object(&json, "an error") && pc_json_next_key(&json, &text) &&
        pc_json_string(&json, "its cause", &text))
        pc_error_set(err, PC_ERR_IO, "%.*s (HTTP %ld from %s)", PC_BYTES_ARGS(text), call->status,
                     connection->url);
    else
        pc_error_set(err, PC_ERR_IO, "HTTP %ld from %s", call->status, connection->url);
    pc_json_close(&json);
    return false;
}

bool pc_client_call(const pc_connection *connection, pc_call *call, double retry_seconds,
                    pc_error *err) {
    static const double longest_pause = 4;
    double deadline = pc_clock_now() + retry_seconds;
    /* The process id keeps many clients from all coming back at once. */
    double pause = 0.1 + (getpid() % 100) * 1e-3;
    while (true) {
        call->answer->len = 0;
        bool is_answered = pc_transport_call(connection, call, err);
        if (is_answered && call->status == PC_HTTP_OK)
            return true;
        bool is_transient =
            is_answered ? call->status == PC_HTTP_TOO_MANY || call->status == PC_HTTP_UNAVAILABLE
                        : err->code == PC_ERR_TIMEOUT;
        if (!is_transient || pc_clock_now() + pause > deadline)
            return is_answered ? fail_with_answer(connection, call, err) : false;
        pc_clock_sleep(pause);
        pause = PC_MIN(2 * pause, longest_pause);
    }
}

void pc_client_warn_of_staleness(const pc_call *call) {
    if (*call->warning)
        pc_log_warning("%s", call->warning);
    if (*call->stale_ranks)
        pc_log_warning("stale ranks of the daemon: %s, since %.0f s ago; what they read is old",
                       call->stale_ranks, pc_clock_wall() - call->stale_since);
}
