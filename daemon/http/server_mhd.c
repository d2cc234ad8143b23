/* libmicrohttpd, driven by libuv through its epoll descriptor. A request that waits for its answer
 * is suspended, and libmicrohttpd then leaves it alone even if the client has gone: it has no
 * timeout, and still counts as a connection. A stream may wait for good, so its socket is watched
 * here. No thread but the loop's calls the library. */
#include "base/clock.h"
#include "daemon/http/server.h"
#include "daemon/work_queue.h"

#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
    SPARE_CONNECTIONS = 64,        /* beyond the limit, to say that it is reached */
    CONNECTION_MEMORY = 24 * 1024, /* all headers of a request and of its answer must fit */
    BODIES_AT_ONCE = 4,
    /* A client that is still sending misses an early answer, so a short body is let through. */
    DRAINED_SIZE = 4 << 20,
    STREAM_BLOCK = 4096,
    STREAM_BACKLOG = 1 << 20,
    FORM_BLOCK = 64 * 1024,
    SWEEP_MILLISECONDS = 1000,
};

/* An open connection. */
typedef struct client {
    LIST_ENTRY(client) link;
    int socket;
    double deadline; /* on pc_clock_now; 0 once it is trusted */
} client;

struct pc_http {
    pc_http_setup setup;
    struct MHD_Daemon *daemon;
    int stream_sockets; /* an epoll set, ready when a client hangs up */
    uv_poll_t events, hangups;
    uv_timer_t timeout, sweep;
    LIST_HEAD(, client) clients;
    uv_idle_t soon;
    size_t connections;
    uint64_t arriving; /* bytes of bodies */
};

typedef struct {
    pc_request request;
    pc_http *http;
    struct MHD_Connection *connection;
    int socket;                 /* it stays open while the request is suspended */
    uint64_t received, counted; /* bytes of the body, and how many of them `arriving` has */
    pc_buffer headers;          /* names and values, each with its NUL */
    unsigned status;            /* not 0 once it is answered */
    struct MHD_Response *response;
    bool is_handled, is_suspended, is_stream, has_ended, lacks_parameters;
    pc_buffer unsent; /* of a stream */
} exchange;

static void run(pc_http *http);

static void on_events(uv_poll_t *handle, int status, int events) {
    (void)status;
    (void)events;
    run(handle->data);
}

static void on_timeout(uv_timer_t *handle) {
    run(handle->data);
}

static void on_soon(uv_idle_t *handle) {
    run(handle->data);
}

/* The library asks for this after every resumption, and no later than its timeout. */
static void run(pc_http *http) {
    uv_idle_stop(&http->soon);
    MHD_run(http->daemon);
    MHD_UNSIGNED_LONG_LONG wait;
    if (MHD_get_timeout(http->daemon, &wait) != MHD_YES)
        uv_timer_stop(&http->timeout);
    else if (wait)
        uv_timer_start(&http->timeout, on_timeout, wait, 0);
    else
        uv_idle_start(&http->soon, on_soon);
}

/* The library's own timeout is for silence, which a byte now and then defeats. */
static void on_sweep(uv_timer_t *handle) {
    pc_http *http = handle->data;
    double now = pc_clock_now();
    run(http); /* a request may have come while the loop was held up */
    for (client *each = LIST_FIRST(&http->clients); each; each = LIST_NEXT(each, link))
        if (each->deadline && each->deadline < now)
            shutdown(each->socket, SHUT_RDWR);
}

static int socket_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* Only from the library's callbacks for a request or for its content. */
static void suspend(exchange *x) {
    x->is_suspended = true;
    MHD_suspend_connection(x->connection);
}

static void resume(exchange *x) {
    if (!x->is_suspended) /* resuming it would be undefined */
        return;
    x->is_suspended = false;
    MHD_resume_connection(x->connection);
    uv_idle_start(&x->http->soon, on_soon);
}

/* Requests */

static const char *look_up(const pc_request *request, enum MHD_ValueKind kind, const char *name) {
    return MHD_lookup_connection_value(((const exchange *)request)->connection, kind, name);
}

const char *pc_request_header(const pc_request *request, const char *name) {
    return look_up(request, MHD_HEADER_KIND, name);
}

const char *pc_request_cookie(const pc_request *request, const char *name) {
    return look_up(request, MHD_COOKIE_KIND, name);
}

bool pc_request_is_abandoned(const pc_request *request) {
    struct pollfd hangup = {((const exchange *)request)->socket, POLLRDHUP};
    return poll(&hangup, 1, 0) == 1;
}

typedef struct {
    const char *name;
    bool found;
    pc_buffer content;
} form_field;

static enum MHD_Result take_field(void *opaque, enum MHD_ValueKind kind, const char *key,
                                  const char *file, const char *type, const char *encoding,
                                  const char *data, uint64_t offset, size_t len) {
    (void)kind, (void)file, (void)type, (void)encoding, (void)offset;
    form_field *field = opaque;
    if (key && strcmp(key, field->name) == 0) {
        field->found = true;
        pc_buffer_add(&field->content, data, len);
    }
    return MHD_YES;
}

bool pc_request_unwrap_form(pc_request *request, const char *name, pc_error *err) {
    static const char multipart[] = MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA;
    const char *type = pc_request_header(request, "Content-Type");
    if (!type || strncasecmp(type, multipart, strlen(multipart)) != 0)
        return true;
    form_field field = {name};
    errno = 0;
    pc_bytes body = pc_buffer_bytes(&request->body);
    struct MHD_PostProcessor *form = MHD_create_post_processor(((exchange *)request)->connection,
                                                               FORM_BLOCK, take_field, &field);
    bool ok = form && MHD_post_process(form, (const char *)body.data, body.len) == MHD_YES;
    ok = form && MHD_destroy_post_processor(form) == MHD_YES && ok;
    pc_buffer_free(&request->body);
    request->body = field.content;
    if (errno == ENOMEM) /* the library does not say so, and may just leave out a field's name */
        return pc_fail_nomem(err);
    if (!ok || !field.found)
        return pc_fail(err, PC_ERR_MALFORMED, "the form is broken, or has no field '%s'", name);
    return pc_buffer_finish(&request->body, err);
}

/* Answers */

void pc_request_add_header(pc_request *request, const char *name, const char *value) {
    pc_buffer *headers = &((exchange *)request)->headers;
    if (!*value || strpbrk(value, "\t\r\n")) /* the library takes no such value */
        return;
    pc_buffer_add(headers, name, strlen(name) + 1);
    pc_buffer_add(headers, value, strlen(value) + 1);
}

static bool add_headers(const exchange *x, const char *type, struct MHD_Response *response) {
    if (x->headers.failure || !MHD_add_response_header(response, "Content-Type", type))
        return false;
    if (!MHD_add_response_header(response, "X-Content-Type-Options", "nosniff") ||
        !MHD_add_response_header(response, "Cache-Control", "no-store"))
        return false;
    for (pc_bytes rest = pc_buffer_bytes(&x->headers); rest.len;) {
        const char *name = (const char *)pc_bytes_split(&rest, 0).data;
        const char *value = (const char *)pc_bytes_split(&rest, 0).data;
        if (!MHD_add_response_header(response, name, value))
            return false;
    }
    return true;
}

/* With no `response` or not all of its headers, for want of memory, the connection is closed. */
static void set_answer(exchange *x, unsigned status, const char *type,
                       struct MHD_Response *response) {
    x->status = status;
    if (response && add_headers(x, type, response))
        x->response = response;
    else if (response)
        MHD_destroy_response(response);
    resume(x);
}

void pc_request_answer(pc_request *request, unsigned status, const char *type, pc_buffer *body) {
    exchange *x = (exchange *)request;
    /* What has been done must not be answered as if it had been refused. */
    bool may_answer = !body->failure || status != PC_HTTP_OK || pc_request_only_reads(request);
    if (body->failure) {
        pc_buffer_free(body);
        x->headers.len = 0;
        status = PC_HTTP_UNAVAILABLE;
    }
    struct MHD_Response *response =
        may_answer ? MHD_create_response_from_buffer(body->len, body->data, MHD_RESPMEM_MUST_FREE)
                   : NULL;
    if (!response)
        pc_buffer_free(body);
    *body = (pc_buffer){0};
    set_answer(x, status, type, response);
}

static ssize_t read_stream(void *opaque, uint64_t position, char *out, size_t room) {
    (void)position;
    exchange *x = opaque;
    size_t len = PC_MIN(x->unsent.len, room);
    if (len) {
        memcpy(out, x->unsent.data, len);
        memmove(x->unsent.data, x->unsent.data + len, x->unsent.len -= len);
    } else if (x->has_ended) {
        return MHD_CONTENT_READER_END_OF_STREAM;
    } else {
        suspend(x);
    }
    return (ssize_t)len;
}

bool pc_request_begin_stream(pc_request *request, const char *type) {
    exchange *x = (exchange *)request;
    set_answer(
        x, PC_HTTP_OK, type,
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream, x, NULL));
    struct epoll_event hangup = {EPOLLRDHUP | EPOLLONESHOT, {.ptr = x}};
    if (x->response) /* if this fails, it is the next write that notices */
        epoll_ctl(x->http->stream_sockets, EPOLL_CTL_ADD, socket_of(x->connection), &hangup);
    x->is_stream = x->response;
    return x->is_stream;
}

void pc_request_send(pc_request *request, pc_bytes bytes) {
    exchange *x = (exchange *)request;
    x->has_ended |= x->unsent.len > STREAM_BACKLOG || x->unsent.failure;
    if (!x->has_ended)
        pc_buffer_add_bytes(&x->unsent, bytes);
    resume(x);
}

void pc_request_end_stream(pc_request *request) {
    ((exchange *)request)->has_ended = true;
    resume((exchange *)request);
}

static void on_hangup(uv_poll_t *handle, int status, int events) {
    (void)status;
    (void)events;
    const pc_http *http = handle->data;
    for (struct epoll_event hangup; epoll_wait(http->stream_sockets, &hangup, 1, 0) == 1;)
        pc_request_end_stream(hangup.data.ptr);
}

/* Receiving a request */

static enum MHD_Result add_parameter(void *opaque, enum MHD_ValueKind kind, const char *name,
                                     const char *value) {
    (void)kind;
    exchange *x = opaque;
    x->lacks_parameters |= *name && !PC_PUSH(x->request.parameters, (pc_parameter){name, value});
    return MHD_YES;
}

static void stop_counting(exchange *x) {
    x->http->arriving -= x->counted;
    x->counted = 0;
}

/* Refuses a body that has `len` bytes so far, of which `more` are not counted yet. */
static void check_size(exchange *x, uint64_t len, uint64_t more) {
    const pc_http_setup *setup = &x->http->setup;
    if (x->status || !len)
        return;
    if (len > setup->body_limit)
        setup->refuse(&x->request, PC_HTTP_TOO_LARGE, "the body is larger than --max-body");
    else if ((x->http->arriving + more) / BODIES_AT_ONCE > setup->body_limit)
        setup->refuse(&x->request, PC_HTTP_TOO_MANY, "too many uploads are arriving at once");
    else if (x->request.body.failure)
        setup->refuse(&x->request, PC_HTTP_UNAVAILABLE, "out of memory");
}

static enum MHD_Result queue_answer(exchange *x) {
    return x->response ? MHD_queue_response(x->connection, x->status, x->response) : MHD_NO;
}

static enum MHD_Result take_headers(exchange *x) {
    const pc_http_setup *setup = &x->http->setup;
    pc_request *request = &x->request;
    const char *length = pc_request_header(request, "Content-Length");
    uint64_t len = length ? strtoull(length, NULL, 10) : 0;
    MHD_get_connection_values(x->connection, MHD_GET_ARGUMENT_KIND, add_parameter, x);
    if (x->http->connections > setup->connection_limit) {
        pc_request_add_header(request, "Connection", "close");
        setup->refuse(request, PC_HTTP_UNAVAILABLE, "there are more than --max-connections");
    } else if (x->lacks_parameters) {
        setup->refuse(request, PC_HTTP_UNAVAILABLE, "out of memory");
    } else {
        setup->admit(request);
    }
    client *from =
        MHD_get_connection_info(x->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (from && request->is_trusted)
        from->deadline = 0;
    check_size(x, len, len);
    return x->status && (len > DRAINED_SIZE || pc_request_header(request, "Expect"))
               ? queue_answer(x)
               : MHD_YES;
}

static enum MHD_Result take_body(exchange *x, const char *data, size_t len) {
    x->received += len;
    if (!x->status && x->request.keeps_body)
        pc_buffer_add(&x->request.body, data, len);
    check_size(x, x->received, len);
    if (!x->status && x->request.keeps_body) {
        x->counted += len;
        x->http->arriving += len;
        return MHD_YES;
    }
    /* No answer can be sent in mid-body, so the rest is dropped, unless it will not end. */
    pc_buffer_free(&x->request.body);
    stop_counting(x);
    return x->received <= 2 * x->http->setup.body_limit + DRAINED_SIZE ? MHD_YES : MHD_NO;
}

static enum MHD_Result on_request(void *opaque, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *len, void **state) {
    (void)version;
    pc_http *http = opaque;
    exchange *x = *state;
    if (!x) {
        if (!(*state = x = malloc(sizeof *x)))
            return MHD_NO;
        *x = (exchange){
            {http->setup.context, method, path}, http, connection, socket_of(connection)};
        return take_headers(x);
    }
    size_t arrived = *len;
    *len = 0;
    if (arrived)
        return take_body(x, data, arrived);
    stop_counting(x);
    if (!x->status && !x->is_handled)
        http->setup.handle(&x->request);
    x->is_handled = true;
    if (x->status)
        return queue_answer(x);
    suspend(x);
    return MHD_YES;
}

static void on_completed(void *opaque, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason) {
    (void)reason;
    pc_http *http = opaque;
    exchange *x = *state;
    if (!x)
        return;
    if (x->is_stream) {
        epoll_ctl(http->stream_sockets, EPOLL_CTL_DEL, socket_of(connection), NULL);
        http->setup.closed(&x->request);
    }
    if (x->response)
        MHD_destroy_response(x->response);
    stop_counting(x);
    pc_buffer_free(&x->request.body);
    pc_buffer_free(&x->headers);
    pc_buffer_free(&x->unsent);
    free(x->request.parameters.items);
    free(x);
    *state = NULL;
}

static void on_connection(void *opaque, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event) {
    pc_http *http = opaque;
    if (event != MHD_CONNECTION_NOTIFY_STARTED) {
        client *gone = *state;
        http->connections--;
        if (gone)
            LIST_REMOVE(gone, link);
        free(gone);
        return;
    }
    http->connections++;
    client *added = *state = malloc(sizeof *added); /* without it, only silence ends this one */
    if (!added)
        return;
    added->socket = socket_of(connection);
    added->deadline = pc_clock_now() + http->setup.idle_limit;
    LIST_INSERT_HEAD(&http->clients, added, link);
}

static struct MHD_Daemon *start_daemon(pc_http *http) {
    const pc_http_setup *setup = &http->setup;
    struct MHD_OptionItem tls[] = {{MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)setup->certificate},
                                   {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)setup->key},
                                   {MHD_OPTION_END}};
    unsigned flags = MHD_USE_EPOLL | MHD_USE_TURBO | MHD_ALLOW_SUSPEND_RESUME |
                     (setup->certificate ? MHD_USE_TLS : 0);
    return MHD_start_daemon(
        flags, 0, NULL, NULL, on_request, http, MHD_OPTION_LISTEN_SOCKET, setup->socket,
        MHD_OPTION_CONNECTION_LIMIT, setup->connection_limit + SPARE_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)(setup->idle_limit + 0.999),
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, http, MHD_OPTION_NOTIFY_CONNECTION,
        on_connection, http, MHD_OPTION_ARRAY, setup->certificate ? tls : tls + 2, MHD_OPTION_END);
}

static void watch(pc_http *http, uv_loop_t *loop, uv_poll_t *handle, int epoll_set,
                  uv_poll_cb on_ready) {
    handle->data = http;
    /* libuv refuses only what epoll cannot watch, or what it watches already. */
    uv_poll_init(loop, handle, epoll_set);
    uv_poll_start(handle, UV_READABLE, on_ready);
}

pc_http *pc_http_start(uv_loop_t *loop, const pc_http_setup *setup, pc_error *err) {
    pc_http *http = malloc(sizeof *http);
    int stream_sockets = epoll_create1(EPOLL_CLOEXEC);
    if (http)
        *http = (pc_http){*setup, .stream_sockets = stream_sockets};
    if (!http || stream_sockets < 0 || !(http->daemon = start_daemon(http))) {
        pc_error_set(err, PC_ERR_IO, "cannot start the HTTP server%s",
                     setup->certificate ? ": are --tls-cert and --tls-key a pair of PEM files, and "
                                          "does libmicrohttpd have TLS?"
                                        : "");
        if (stream_sockets >= 0)
            close(stream_sockets);
        free(http);
        return NULL;
    }
    watch(http, loop, &http->events,
          MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, on_events);
    watch(http, loop, &http->hangups, stream_sockets, on_hangup);
    http->timeout.data = http->sweep.data = http->soon.data = http;
    uv_timer_init(loop, &http->timeout);
    uv_timer_init(loop, &http->sweep);
    if (setup->idle_limit)
        uv_timer_start(&http->sweep, on_sweep, SWEEP_MILLISECONDS, SWEEP_MILLISECONDS);
    uv_idle_init(loop, &http->soon);
    uv_idle_start(&http->soon, on_soon);
    return http;
}

void pc_http_flush(pc_http *http) {
    enum { PASSES = 8 }; /* each takes a connection one step further */
    for (int i = 0; i < PASSES; i++)
        MHD_run(http->daemon);
}

void pc_http_finish(pc_http *http) {
    pc_http_flush(http);
    pc_loop_finish(http->events.loop); /* libuv must let go of a descriptor before it is closed */
    MHD_stop_daemon(http->daemon);     /* which allows no suspended connection */
    close(http->stream_sockets);
    free(http);
}

size_t pc_http_connections(const pc_http *http) {
    return http->connections;
}
