/* Server-sent events: a run's totals, at once and then with each change. */
#include "daemon/api/api.h"

#include <inttypes.h>

static void send_totals(const pc_server *server, pc_request *stream, pc_run *run) {
    pc_buffer event = {0};
    pc_buffer_printf(&event, "id: %" PRIu64 "\ndata: ", run->record.epoch);
    pc_totals_add_json(server, run, &event);
    pc_buffer_add_text(&event, "\n");
    if (event.failure) /* a client that comes back gets the totals at once */
        pc_request_end_stream(stream);
    else
        pc_request_send(stream, pc_buffer_bytes(&event));
    pc_buffer_free(&event);
}

static void begin(pc_request *request, const pc_task *task, pc_run *run) {
    (void)task;
    pc_server *server = request->context;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): a vector of pointers */
    if (!PC_RESERVE(server->streams, server->streams.len + 1)) {
        pc_refuse(request, PC_HTTP_UNAVAILABLE, "out of memory");
    } else if (pc_request_begin_stream(request, "text/event-stream")) {
        server->streams.items[server->streams.len++] = request;
        send_totals(server, request, run);
    }
}

void pc_api_events(pc_server *server, pc_request *request) {
    pc_answer_when_loaded(server, request, begin);
}

void pc_events_publish(pc_server *server, pc_run *run) {
    for (size_t i = 0; i < server->streams.len; i++) {
        pc_request *stream = server->streams.items[i];
        if (!pc_bytes_is(stream->captures[0], run->record.name))
            continue;
        if (run->snapshot) {
            send_totals(server, stream, run);
        } else if (!pc_run_is_shown(run)) {
            pc_request_send(stream, pc_bytes_of("event: deleted\ndata: {}\n\n"));
            pc_request_end_stream(stream);
        }
    }
}

void pc_events_keep_alive(pc_server *server) {
    for (size_t i = 0; i < server->streams.len; i++)
        pc_request_send(server->streams.items[i], pc_bytes_of(":\n\n"));
}

void pc_events_end(pc_server *server) {
    for (size_t i = 0; i < server->streams.len; i++)
        pc_request_end_stream(server->streams.items[i]);
}

void pc_events_forget(pc_request *request) {
    pc_server *server = request->context;
    for (size_t i = 0; i < server->streams.len; i++)
        if (server->streams.items[i] == request)
            server->streams.items[i] = server->streams.items[--server->streams.len];
}
