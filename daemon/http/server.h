/* Serves HTTP on a libuv loop. All of it is used from the loop's thread. */
#pragma once

#include "daemon/http/protocol.h"
#include "job/options.h"

#include <uv.h>

typedef struct pc_http pc_http;

typedef struct {
    const char *name, *value; /* decoded; the value is NULL if there is no "=" */
} pc_parameter;

/* It lives at least until it is answered. A stream lives until `closed` is called. */
typedef struct {
    void *context; /* the server's */
    const char *method, *path;
    PC_VECTOR(pc_parameter) parameters;
    pc_buffer body;

    /* For the handlers. */
    const struct pc_route *route;
    pc_bytes captures[2];
    bool keeps_body; /* set by `admit`; any other body is dropped */
    bool is_trusted; /* set by `admit`; a connection with no such request lasts only `idle_limit` */
} pc_request;

typedef struct {
    int socket;                    /* listening; the server takes it over */
    const char *certificate, *key; /* PEM texts, or NULL */
    uint64_t body_limit; /* bytes of one body; all that are arriving may be 4 times that */
    uint32_t connection_limit;
    double idle_limit; /* seconds */

    void *context;
    /* When the headers are in. If it answers, the body is not kept. */
    void (*admit)(pc_request *request);
    /* When the body is in. It may answer later. */
    void (*handle)(pc_request *request);
    /* Answers for the server, when a limit is reached. */
    void (*refuse)(pc_request *request, unsigned status, const char *cause);
    /* When a stream has ended. */
    void (*closed)(pc_request *request);
} pc_http_setup;

/* NULL with `err` set on failure. */
pc_http *pc_http_start(uv_loop_t *loop, const pc_http_setup *setup, pc_error *err);
/* Sends what it can at once. */
void pc_http_flush(pc_http *http);
/* Every request that waited must have its answer, and every stream be ended. Flushes, and finishes
 * the loop. */
void pc_http_finish(pc_http *http);
size_t pc_http_connections(const pc_http *http);

/* These are NULL if absent. A parameter without a value is "". */
const char *pc_request_header(const pc_request *request, const char *name);
const char *pc_request_cookie(const pc_request *request, const char *name);

/* Whether the client has closed the connection. Any thread may ask, until the request is answered.
 */
bool pc_request_is_abandoned(const pc_request *request);

static inline const char *pc_request_parameter(const pc_request *request, const char *name) {
    for (size_t i = 0; i < request->parameters.len; i++)
        if (strcmp(request->parameters.items[i].name, name) == 0)
            return request->parameters.items[i].value ? request->parameters.items[i].value : "";
    return NULL;
}

static inline bool pc_request_only_reads(const pc_request *request) {
    return strcmp(request->method, "GET") == 0 || strcmp(request->method, "HEAD") == 0;
}

/* If the body is a multipart form, replaces it by the field `name`. */
bool pc_request_unwrap_form(pc_request *request, const char *name, pc_error *err);

/* Adds a header to the answer that follows. */
void pc_request_add_header(pc_request *request, const char *name, const char *value);
/* Takes `body` over. */
void pc_request_answer(pc_request *request, unsigned status, const char *type, pc_buffer *body);

/* Answers with a body that has no end yet. */
bool pc_request_begin_stream(pc_request *request, const char *type);
/* A client that falls far behind, or that hangs up, is dropped. */
void pc_request_send(pc_request *request, pc_bytes bytes);
void pc_request_end_stream(pc_request *request);
